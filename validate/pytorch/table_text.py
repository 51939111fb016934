"""Writes a plan table. docs/plans.md describes the text."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import shlex
import string
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from calls import Call
from kernel_recipes import Launch

VERSION = 1
Item = TypeVar("Item")

# Each call, whose free sizes are 0, and for each of its points the text of a plan.
Lines = Iterable[tuple[Call, Mapping[int, str]]]


@dataclasses.dataclass(frozen=True)
class Card:
    """The head of a table."""

    names: Sequence[str]
    library: str
    like: str = ""
    comments: Sequence[str] = ()


def plan_text(evidence: str, recipe: str, launch: Launch) -> str:
    """What matters of a kernel's template arguments is in the recipe."""
    kernels = " + ".join(name.partition("<")[0] for name in launch.kernels)
    return f"{evidence} {recipe}: {kernels}"


def kind_text(call: Call) -> str:
    kind = call.kind
    mode = "add" if call.bias_goes_as_c else kind.mode
    parts = [kind.format, mode, kind.layout]
    return "/".join(parts + ([kind.scales, kind.out] if kind.is_scaled else []))


def sizes_text(sizes: tuple[int, ...]) -> str:
    return "x".join(str(size or "*") for size in (sizes if sizes[3] > 1 else sizes[:3]))


def letters(number: int) -> str:
    number, last = divmod(number, 26)
    text = string.ascii_lowercase[last]
    while number:
        number, digit = divmod(number, 26)
        text = string.ascii_uppercase[digit] + text
    return text


def runs_of(plans: Iterable[str]) -> tuple[tuple[int, str], ...]:
    return tuple((len(list(run)), plan) for plan, run in itertools.groupby(plans))


def most_used_first(uses: Iterable[Item]) -> dict[Item, int]:
    return {item: number for number, (item, _) in enumerate(Counter(uses).most_common())}


def table_text(card: Card, lines: Lines) -> str:
    """Kinds of call, and then sizes, that had the same runs share a line."""
    kinds = defaultdict(list)
    for call, plans in lines:
        sizes = call.m, call.n, call.k, call.batch
        kinds[sizes, tuple(plans), runs_of(plans.values())].append(kind_text(call))
    shared = defaultdict(list)
    for (sizes, points, runs), its_kinds in kinds.items():
        shared[" ".join(sorted(its_kinds)), points, runs].append(sizes)

    point_lists = most_used_first(points for _, points, _ in shared)
    plans_used = most_used_first(plan for _, _, runs in shared for _, plan in runs)
    text = [f"tcemu-cublas-table {VERSION}", *(f"name {name}" for name in card.names)]
    text += [f"like {card.like}"] if card.like else []
    text += [f"library {card.library}", *(f"# {comment}" for comment in card.comments)]
    text += [f"plan {plan}" for plan in plans_used]
    text += ["points " + " ".join(map(str, points)) for points in point_lists]
    in_order = sorted(shared, key=lambda key: (key[0], min(shared[key])))
    for section, keys in itertools.groupby(in_order, lambda key: key[0]):
        text.append(f"calls {section}")
        for key in keys:
            _, points, runs = key
            coded = "".join(f"{n if n > 1 else ''}{letters(plans_used[plan])}" for n, plan in runs)
            all_sizes = " ".join(map(sizes_text, sorted(shared[key])))
            text.append(f"{point_lists[points]} {coded} {all_sizes}")
    return "\n".join(text) + "\n"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path)
    parser.add_argument("--alias", action="append", default=[], help="another name of the card")
    parser.add_argument("--like", default="", help="the card whose table is to fill the gaps")


def write(
    options: argparse.Namespace,
    device: str,
    library: str,
    lines: Lines,
    earlier_commands: Sequence[list[str]] = (),
) -> None:
    """The table says how it is remade: by the earlier commands, and then this script's own."""
    commands = [*earlier_commands, [Path(sys.argv[0]).name, *sys.argv[1:]]]
    comments = [
        "The plans that cuBLAS chose on this card. docs/plans.md describes the text.",
        "To read it in words: tcemu cublas --plan-table THIS_FILE [MxNxK KIND | --dump]",
        "It is generated, so do not edit it. To remake it, from the project's root:",
        *(
            " ".join(f"python validate/pytorch/{shlex.join(each)}".splitlines())
            for each in commands
        ),
    ]
    card = Card([device, *options.alias], library, options.like, comments)
    options.output.write_text(table_text(card, lines), "utf-8")
