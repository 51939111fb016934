"""Turns recordings from record.py and survey.py into a plan table. Needs no GPU, but tcemu[torch].

Every witness is replayed. A kernel counts as recorded only where its recipe gave the card's bits.
"""

from __future__ import annotations

import argparse
import base64
import dataclasses
import functools
import json
import lzma
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import survey_calls
import table_text
import tcemu
import trees
from calls import Call
from evidence import Evidence
from kernel_recipes import Launch
from replay import as_run_on
from sweep import Line
from table_text import Card, Row, Tree

VERSION = 1


def read_recording(path: Path) -> dict[str, Any]:
    recording: dict[str, Any] = json.loads(lzma.decompress(path.read_bytes()))
    if recording["version"] > VERSION:
        raise ValueError(f"it has version {recording['version']}, and this script reads {VERSION}")
    tcemu.model(recording["device"])
    recording["launches"] = [
        Launch(**{name: tuple(x) if isinstance(x, list) else x for name, x in launch.items()})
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


def answers_of(recording: dict[str, Any], evidence: Evidence) -> Iterator[tuple[Any, ...]]:
    """Each draw and each line of a survey, as trees.Answers takes them."""

    @functools.cache
    def plan(kind: Call, number: int) -> str:
        launch = recording["launches"][number]
        grade, recipes = evidence.grade(kind, launch), evidence.recipes(kind, launch)
        return table_text.plan_text(grade, recipes[0], launch)

    for draw in recording["draws"]:
        kind = Call.from_record(draw)
        got = np.frombuffer(base64.b16decode(draw["got"]), "<u2")
        numbers, indices = np.unique(got, return_inverse=True)
        sizes = survey_calls.draw(kind, draw["seed"], draw["size"])
        yield table_text.kind_text(kind), sizes, [plan(kind.kind, x) for x in numbers], indices
    yield from map(trees.unfolded, table_text.rows_of(gather_lines([recording], evidence).items()))


def grow_trees(
    surveys: list[dict[str, Any]], evidence: Evidence, rows: list[Row], *, has_twin: bool
) -> list[Tree]:
    """Another card speaks only for calls that do not depend on the card. A twin has those."""
    own, others, fit = trees.Answers(rows), trees.Answers(), trees.Answers()

    def offer(device: str, kind: str, sizes: np.ndarray, plans: Any, indices: np.ndarray) -> None:
        call = Call(0, 0, 0, *kind.split("/"))
        # Among nvjet's splits, the sweep's nearest call is right more often than a tree near it.
        speaks = device == evidence.device and (has_twin or not rows or call.format == "tf32")
        wanted = np.where(survey_calls.depends_on_card(call, sizes), speaks, not has_twin)
        fit.add(kind, sizes[wanted], plans, indices[wanted])

    for survey in surveys:
        for answers in answers_of(survey, evidence):
            offer(survey["device"], *answers)
            if survey["device"] != evidence.device:
                others.add(*answers)
            elif survey["draws"]:
                own.add(*answers)
    # The batched lines cost few leaves.
    for row in rows:
        if row.sizes[survey_calls.BATCH] > 1:
            offer(evidence.device, *trees.unfolded(row))
    asked = sorted({survey["device"] for survey in surveys})
    return trees.grow_all(own, others, fit, " and ".join(f"the {name}" for name in asked))


def read_recordings(paths: list[Path]) -> list[dict[str, Any]]:
    recordings = []
    for path in paths:
        try:
            recordings.append({"arguments": [path.name]} | read_recording(path))
        except (OSError, lzma.LZMAError, ValueError) as error:
            sys.exit(f"build_table.py: {path}: {error}")
    return recordings


def check_cards(recordings: list[dict[str, Any]], extended: Card | None) -> tuple[str, str]:
    """The table's card and library. To extend a table, surveys of its architecture will do."""
    cards = {(r["device"], f"cuBLAS {r['cublas']}, PyTorch {r['torch']}") for r in recordings}
    if extended:
        device = extended.names[0]
        cards = {(device if tcemu.model(x) == tcemu.model(device) else x, y) for x, y in cards}
        same = [y for _, y in cards if y.endswith(extended.library)]
        cards.add((device, same[0] if same else extended.library))
    if len(cards) > 1:
        sys.exit(f"build_table.py: the recordings are of different cards or versions: {cards}")
    return cards.pop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--extend", type=Path, help="a table whose lines, but not trees, are kept")
    table_text.add_options(parser)
    arguments = parser.parse_args()
    recordings = read_recordings(arguments.recordings)
    extended, rows = table_text.read_table(arguments.extend) if arguments.extend else (None, [])
    device, library = check_cards(recordings, extended)
    evidence = weigh(device, recordings)
    evidence.report()
    own = [each for each in recordings if each["device"] == device]
    rows += table_text.rows_of(gather_lines(own, evidence).items())
    surveys, grown = [each for each in recordings if "draws" in each], []
    if any(each["draws"] for each in surveys):
        grown = grow_trees(surveys, evidence, rows, has_twin=bool(arguments.twin))
    recorded_by = [[each.get("script", "record.py"), *each["arguments"]] for each in recordings]
    table_text.write(arguments, device, library, rows, recorded_by, grown, extended)
    calls = sum(len(row.points) for row in rows)
    print(f"{calls} calls and {len(grown)} trees written to {arguments.output}")


if __name__ == "__main__":
    main()
