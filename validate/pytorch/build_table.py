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
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import table_text
import tcemu
from calls import Call
from evidence import Evidence
from kernel_recipes import Launch
from replay import as_run_on
from sweep import Line

VERSION = 1


def read_recording(path: Path) -> dict[str, Any]:
    recording: dict[str, Any] = json.loads(lzma.decompress(path.read_bytes()))
    if recording["version"] > VERSION:
        raise ValueError(f"it has version {recording['version']}, and this script reads {VERSION}")
    tcemu.model(recording["device"])
    recording["launches"] = [
        Launch(**{**launch, "kernels": tuple(launch["kernels"]), "block": tuple(launch["block"])})
        for launch in recording["launches"]
    ]
    return recording


def weigh(device: str, recordings: list[dict[str, Any]]) -> Evidence:
    evidence = Evidence(device)
    for recording in recordings:
        for record in recording["witnesses"]:
            evidence.add_witness(record, recording["launches"][record["launch"]])
    return evidence


def runs(recording: dict[str, Any], line: dict[str, Any]) -> Iterator[tuple[Launch, list[int]]]:
    """Each launch of a line, with the points that got it."""
    points, start = recording["points"][line["points"]], 0
    for count, number in zip(line["runs"][::2], line["runs"][1::2], strict=True):
        yield recording["launches"][number], points[start : start + count]
        start += count


def gather_lines(
    recordings: list[dict[str, Any]], evidence: Evidence
) -> dict[Call, dict[int, str]]:
    @functools.lru_cache(maxsize=1024)
    def judge(call: Call, launch: Launch) -> tuple[str, tuple[str, ...]]:
        return evidence.grade(call, launch), evidence.recipes(call, launch)

    def plans(call: Call, launch: Launch, points: list[int]) -> Iterator[tuple[int, str]]:
        grade, recipes = judge(call, launch)
        sure, unsure = (table_text.plan_text(g, recipes[0], launch) for g in (grade, "inferred"))
        is_open = grade == "recorded" and len(recipes) > 1
        for point in points:
            in_doubt = is_open and not evidence.agree(Line(call, ()).at(point), recipes)
            yield point, unsure if in_doubt else sure

    lines: dict[Call, dict[int, str]] = {}
    for recording in recordings:
        for line in recording["lines"]:
            call = as_run_on(evidence.device, Call.from_record(line))
            if call.f16_accumulation:  # A table has no kind of call for it.
                continue
            call = dataclasses.replace(call, scales=call.kind.scales, alpha=1.0, beta=1.0)
            for launch, points in runs(recording, line):
                lines.setdefault(call, {}).update(plans(call, launch, points))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    table_text.add_options(parser)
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
    evidence = weigh(device, recordings)
    evidence.report()
    lines = gather_lines(recordings, evidence)
    recorded_by = [
        ["record.py", *recording.get("arguments", [path.name])]
        for path, recording in zip(arguments.recordings, recordings, strict=True)
    ]
    table_text.write(arguments, device, library, lines.items(), recorded_by)
    print(f"{sum(map(len, lines.values()))} calls written to {arguments.output}")


if __name__ == "__main__":
    main()
