"""The options of the scripts that write a plan table, and the head that they give it."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tcemu._recorder.table_text import Card, Row, Tree, table_text


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path)
    parser.add_argument("--alias", action="append", default=[], help="another name of the card")
    parser.add_argument("--like", default="", help="the card whose table is to fill the gaps")
    parser.add_argument(
        "--twin", default="", help="so, if it chooses alike but for Hopper's kernels"
    )


def write(
    options: argparse.Namespace,
    device: str,
    library: str,
    rows: Iterable[Row],
    earlier_commands: Sequence[list[str]] = (),
    trees: Sequence[Tree] = (),
    extended: Card | None = None,
) -> None:
    """The table says how it is remade: by the earlier commands, and then this script's own."""
    commands = [*earlier_commands, [Path(sys.argv[0]).name, *sys.argv[1:]]]
    comments = [
        "The plans that cuBLAS chose on this card. docs/reference/plan-tables.md has the format.",
        "To read it in words: tcemu cublas --plan-table THIS_FILE [MxNxK KIND | --dump]",
        "It is generated, so do not edit it. To remake it, from the project's root:",
        *(each for each in (extended.comments if extended else ()) if each.startswith("python ")),
        *(
            " ".join(f"python validate/pytorch/{shlex.join(each)}".splitlines())
            for each in commands
        ),
    ]
    names, lender = (extended.names, extended.lender) if extended else ([device], "")
    if options.twin or options.like:
        lender = f"twin {options.twin}" if options.twin else f"like {options.like}"
    card = Card([*names, *options.alias], library, lender, comments)
    options.output.write_text(table_text(card, rows, trees), "utf-8")
