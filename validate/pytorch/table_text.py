"""Writes a plan table. docs/plans.md describes the text."""

from __future__ import annotations

import itertools
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from calls import Call

VERSION = 1
Item = TypeVar("Item")

# Each call, whose free sizes are 0, and for each of its points the evidence, then the recipe.
Lines = Iterable[tuple[Call, Mapping[int, str]]]


def kind_text(call: Call) -> str:
    kind = call.kind
    # With one column, or one k, PyTorch passes a bias as C.
    mode = "add" if kind.mode == "bias" and 1 in (call.n, call.k) else kind.mode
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


def table_text(names: Iterable[str], library: str, lines: Lines, like: str = "") -> str:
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
    text = [f"tcemu-cublas-table {VERSION}", *(f"name {name}" for name in names)]
    text += [f"like {like}"] if like else []
    text += [f"library {library}", "# Written by validate/cublas. See docs/plans.md."]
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
