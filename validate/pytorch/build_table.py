"""Turns recordings from record.py and survey.py into a plan table. Needs no GPU, but tcemu[torch].

python validate/pytorch/build_table.py card.json.xz -o a100.txt

Every witness is replayed, which takes about 4 minutes of one core for an H100's whole sweep.
tcemu/_recorder/kernel_recipes.py turns a kernel's name and split into a recipe: a unit and a plan.
Where the name leaves something open, every guess is tried, and those are kept that give the bits
of all that kernel's witnesses. A kernel counts as recorded only where its recipe gave those bits.

- The names of nvjet, cutlass and xmma kernels, and of those for vectors and thin products, give the
  whole order, as the H100 showed it. Only the rounding of f32 to tf32 is found by trial.
- The names of volta_, turing_ and ampere_ kernels give the unit. The splits' grain, the place of
  the leftover, and whether the sum is rounded before C or the bias joins are found by trial.
- Those of them that are `sliced` also name their lanes. How much of k a lane takes at its turn, and
  the order in which the lanes are added, are found by trial.

A kernel with a witness that no guess explains is listed, and all its calls stay assumed. That would
be the fate of a sliced kernel that takes its leftover first, which no plan can describe. Where
several guesses remain and give different bits for a call, that call is only inferred. On the H100,
14,172 of 14,197 witnesses match, and the rest are of stream-K kernels.

A survey's random calls become rules and trees, which takes a C compiler. A survey of another card
with the same chip adds no lines, and speaks only for the calls that do not depend on the card.
"""

from __future__ import annotations

import argparse
import base64
import functools
import lzma
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import survey_calls
import table_options
import tcemu
import trees
from tcemu._recorder import table_text
from tcemu._recorder.calls import Call
from tcemu._recorder.evidence import Evidence
from tcemu._recorder.recording import read_recording
from tcemu._recorder.table import gather_lines, library_of, weigh
from tcemu._recorder.table_text import Card, Row, Tree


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
            tcemu.model(recordings[-1]["device"])
        except (OSError, EOFError, lzma.LZMAError, ValueError) as error:
            sys.exit(f"build_table.py: {path}: {error}")
    return recordings


def check_cards(recordings: list[dict[str, Any]], extended: Card | None) -> tuple[str, str]:
    """The table's card and library. To extend a table, surveys of its architecture will do."""
    cards = {(r["device"], library_of(r)) for r in recordings}
    if extended:
        device = extended.names[0]
        cards = {(device if tcemu.model(x) == tcemu.model(device) else x, y) for x, y in cards}
        same = [y for _, y in cards if y.endswith(extended.library)]
        cards.add((device, same[0] if same else extended.library))
    if len(cards) > 1:
        sys.exit(f"build_table.py: the recordings are of different cards or versions: {cards}")
    return cards.pop()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--extend", type=Path, help="a table whose lines, but not trees, are kept")
    table_options.add_options(parser)
    arguments = parser.parse_args()
    recordings = read_recordings(arguments.recordings)
    extended, rows = table_text.read_table(arguments.extend) if arguments.extend else (None, [])
    device, library = check_cards(recordings, extended)
    evidence = weigh(device, recordings)
    print(*evidence.unexplained(), "{} of {} witnesses match".format(*evidence.tally()), sep="\n")
    own = [each for each in recordings if each["device"] == device]
    rows += table_text.rows_of(gather_lines(own, evidence).items())
    surveys, grown = [each for each in recordings if "draws" in each], []
    if any(each["draws"] for each in surveys):
        grown = grow_trees(surveys, evidence, rows, has_twin=bool(arguments.twin))
    recorded_by = [[each.get("script", "record.py"), *each["arguments"]] for each in recordings]
    table_options.write(arguments, device, library, rows, recorded_by, grown, extended)
    calls = sum(len(row.points) for row in rows)
    print(f"{calls} calls and {len(grown)} trees written to {arguments.output}")


if __name__ == "__main__":
    main()
