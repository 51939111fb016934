"""Turns recordings from record.py into a plan table. Needs no GPU, but tcemu[torch].

Every witness is replayed. A kernel counts as recorded only where its recipe gave the card's bits.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import lzma
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import kernel_recipes
import witness
from calls import Call, raw_bytes
from kernel_recipes import Launch
from replay import run_recipe
from table_text import table_text

VERSION = 1


def read_recording(path: Path) -> dict[str, Any]:
    recording: dict[str, Any] = json.loads(lzma.decompress(path.read_bytes()))
    if recording["version"] > VERSION:
        raise ValueError(f"it has version {recording['version']}, and this script reads {VERSION}")
    recording["launches"] = [
        Launch(**{**launch, "kernels": tuple(launch["kernels"]), "block": tuple(launch["block"])})
        for launch in recording["launches"]
    ]
    return recording


def replays(device: str, record: dict[str, Any], launch: Launch) -> bool:
    call = Call.from_record(record)
    corner, operands = witness.corner_operands(call, record["seed"])
    try:
        result = run_recipe(device, kernel_recipes.recipe(call, launch), corner, operands)
    except ValueError:  # a guessed recipe may be one that this GPU cannot run
        return False
    return bool(record["uniform"] and raw_bytes(result).hex() == record["corner"])


class Evidence:
    """What the witnesses showed. One that fails discredits its kernels under every split."""

    def __init__(self) -> None:
        self.confirmed: set[tuple[Call, Launch]] = set()
        self.failures: dict[tuple[str, ...], list[bool]] = defaultdict(list)

    def add(self, call: Call, launch: Launch, matched: bool) -> None:
        self.failures[launch.kernels].append(not matched)
        if matched:
            self.confirmed.add((call.kind, launch))

    def of(self, call: Call, launch: Launch) -> str:
        failures = self.failures.get(launch.kernels)
        if not failures or any(failures) or launch.is_stream_k:
            return "assumed"
        return "recorded" if (call.kind, launch) in self.confirmed else "inferred"

    def report(self) -> None:
        for names, failures in sorted(self.failures.items()):
            if any(failures):
                print(f"not modelled, {sum(failures)} of {len(failures)} differ: {names[0]}")
        outcomes = [failed for failures in self.failures.values() for failed in failures]
        print(f"{outcomes.count(False)} of {len(outcomes)} witnesses match")


def weigh(recordings: list[dict[str, Any]]) -> Evidence:
    evidence = Evidence()
    for recording in recordings:
        for record in recording["witnesses"]:
            launch = recording["launches"][record["launch"]]
            matched = replays(recording["device"], record, launch)
            evidence.add(Call.from_record(record), launch, matched)
    return evidence


def gather_lines(
    recordings: list[dict[str, Any]], evidence: Evidence
) -> dict[Call, dict[int, str]]:
    @functools.cache
    def plan(call: Call, launch: Launch) -> str:
        return f"{evidence.of(call, launch)} {kernel_recipes.recipe(call, launch)}"

    lines: dict[Call, dict[int, str]] = {}
    for recording in recordings:
        for line in recording["lines"]:
            call = Call.from_record(line)
            call = dataclasses.replace(call, scales=call.kind.scales, alpha=1.0, beta=1.0)
            plans = []
            for count, number in zip(line["runs"][::2], line["runs"][1::2], strict=True):
                plans += count * [plan(call, recording["launches"][number])]
            points = recording["points"][line["points"]]
            lines.setdefault(call, {}).update(zip(points, plans, strict=True))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("-o", "--output", required=True, type=Path)
    parser.add_argument("--alias", action="append", default=[], help="another name of the card")
    parser.add_argument("--like", default="", help="the card whose table is to fill the gaps")
    arguments = parser.parse_args()
    recordings = []
    for path in arguments.recordings:
        try:
            recordings.append(read_recording(path))
        except (OSError, lzma.LZMAError, ValueError) as error:
            sys.exit(f"build_table.py: {path}: {error}")
    cards = {(r["device"], f"cuBLAS {r['cublas']}, PyTorch {r['torch']}") for r in recordings}
    if len(cards) > 1:
        sys.exit(f"build_table.py: the recordings are of different cards or versions: {cards}")
    ((device, library),) = cards
    evidence = weigh(recordings)
    evidence.report()
    lines = gather_lines(recordings, evidence)
    names = [device, *arguments.alias]
    arguments.output.write_text(table_text(names, library, lines.items(), arguments.like))
    print(f"{sum(map(len, lines.values()))} calls written to {arguments.output}")


if __name__ == "__main__":
    main()
