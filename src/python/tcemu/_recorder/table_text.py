"""Writes and reads a plan table. docs/reference/plan-tables.md describes the text."""

from __future__ import annotations

import dataclasses
import itertools
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from .calls import Call
from .kernel_recipes import Launch

Item = TypeVar("Item")

# Each call, whose free sizes are 0, and for each of its points the text of a plan.
Lines = Iterable[tuple[Call, Mapping[int, str]]]


class Row(NamedTuple):
    """A line of one kind and one shape."""

    kind: str
    sizes: tuple[int, ...]
    points: tuple[int, ...]
    runs: tuple[tuple[int, str], ...]


class Tree(NamedTuple):
    kind: str
    # Each node's text, less a leaf's plan; and that plan, or nothing.
    nodes: list[tuple[str, str]]
    note: str


@dataclasses.dataclass(frozen=True)
class Card:
    """The head of a table."""

    names: Sequence[str]
    library: str
    lender: str = ""  # a like or twin line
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


def rows_of(lines: Lines) -> Iterator[Row]:
    for call, plans in lines:
        sizes = call.m, call.n, call.k, call.batch
        yield Row(kind_text(call), sizes, tuple(plans), runs_of(plans.values()))


def table_text(card: Card, rows: Iterable[Row], trees: Sequence[Tree] = ()) -> str:
    """Kinds of call, and then sizes, that had the same runs share a line."""
    kinds = defaultdict(list)
    for kind, sizes, points, runs in rows:
        kinds[sizes, points, runs].append(kind)
    shared = defaultdict(list)
    for (sizes, points, runs), its_kinds in kinds.items():
        shared[" ".join(sorted(its_kinds)), points, runs].append(sizes)

    point_lists = most_used_first(points for _, points, _ in shared)
    parts = itertools.chain(*(runs for _, _, runs in shared), *(tree.nodes for tree in trees))
    plans_used = most_used_first(plan for _, plan in parts if plan)
    codes = {"": ""} | {plan: letters(number) for plan, number in plans_used.items()}
    # Version 2 brought trees and twins.
    text = [
        f"tcemu-cublas-table {2 if trees or card.lender.startswith('twin') else 1}",
        *(f"name {name}" for name in card.names),
    ]
    text += [card.lender] if card.lender else []
    text += [f"library {card.library}", *(f"# {comment}" for comment in card.comments)]
    text += [f"plan {plan}" for plan in plans_used]
    text += ["points " + " ".join(map(str, points)) for points in point_lists]
    in_order = sorted(shared, key=lambda key: (key[0], min(shared[key])))
    for section, keys in itertools.groupby(in_order, lambda key: key[0]):
        text.append(f"calls {section}")
        for key in keys:
            _, points, runs = key
            coded = "".join(f"{n if n > 1 else ''}{codes[plan]}" for n, plan in runs)
            all_sizes = " ".join(map(sizes_text, sorted(shared[key])))
            text.append(f"{point_lists[points]} {coded} {all_sizes}")
    for kind, nodes, note in trees:
        text += f"calls {kind}", f"tree {''.join(x + codes[plan] for x, plan in nodes)} {note}"
    return "\n".join(text) + "\n"


def read_table(path: Path) -> tuple[Card, list[Row]]:
    """The head and the lines of a table that this module wrote, without its trees."""
    head, plans, points, kinds, rows = defaultdict(list), dict[str, str](), [], [], list[Row]()
    for first, _, rest in (line.partition(" ") for line in path.read_text("utf-8").splitlines()):
        if first == "plan":
            plans[letters(len(plans))] = rest
        elif first == "points":
            points.append(tuple(map(int, rest.split())))
        elif first == "calls":
            kinds = rest.split()
        elif first.isdigit():
            coded, *shapes = rest.split()
            runs = tuple((int(n or 1), plans[x]) for n, x in re.findall(r"(\d*)(\D*?[a-z])", coded))
            for shape in shapes:
                sizes = (*map(int, shape.replace("*", "0").split("x")), 1)[:4]
                rows += (Row(kind, sizes, points[int(first)], runs) for kind in kinds)
        else:
            head[first].append(rest)
    lenders = [f"{word} {card}" for word in ("like", "twin") for card in head[word]]
    return Card(head["name"], head["library"][0], "".join(lenders), head["#"]), rows
