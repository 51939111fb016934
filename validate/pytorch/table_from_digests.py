"""Makes a plan table from calls of which only the digests and the kernels' names are known.

It tries every way in which those kernels can be launched. A call counts as recorded if exactly one
order of summation gives its digest, and as inferred if several do.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kernel_recipes
import witness
from calls import Call, read_calls, seeded_operands, sha256
from kernel_recipes import Launch
from replay import run_recipe
from table_text import table_text

MOST_SPLITS = 132
MOST_SPLITS_IN_PLACE = 16
LANES = (2, 4, 8, 16, 32, 64, 128)


def launches(names: list[str]) -> Iterator[Launch]:
    launch = kernel_recipes.summarize("", tuple((name, (0, 0)) for name in names))
    if launch.has("splitKreduce"):
        counts, schemes = range(2, MOST_SPLITS + 1), ["COMPUTE_TYPE", "OUTPUT_TYPE"]
    elif launch.has("cutlass") or launch.has("sm80_xmma"):
        counts, schemes = range(1, MOST_SPLITS_IN_PLACE + 1), ["INPLACE"]
    else:
        counts, schemes = range(1, 2), [""]
    shares = LANES if launch.has("gemvx") or launch.has("gemvNSP") else (0,)
    for splits, scheme, lanes, option in itertools.product(counts, schemes, shares, (0, 1)):
        scheme = scheme if splits > 1 else ""
        yield Launch(launch.kernels, (lanes, lanes), splits, scheme, option)


def distinct_recipes(device: str, call: Call, names: list[str]) -> list[str]:
    """The first of each group that adds a witness's operands alike."""
    corner, operands = witness.corner_operands(call, 0)
    found: dict[str, str] = {}
    for recipe in dict.fromkeys(kernel_recipes.recipe(call, launch) for launch in launches(names)):
        found.setdefault(sha256(run_recipe(device, recipe, corner, operands)), recipe)
    return list(found.values())


def matching_recipes(call: Call, record: dict[str, Any]) -> list[str]:
    device, operands = record["device"], seeded_operands(call, record["seed"], "cpu")
    return [
        recipe
        for recipe in distinct_recipes(device, call, record["kernels"])
        if sha256(run_recipe(device, recipe, call, operands)) == record["sha256"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path, help="JSON lines, as in recordings/gemms")
    parser.add_argument("-o", "--output", required=True, type=Path)
    parser.add_argument("--alias", action="append", default=[], help="another name of the card")
    parser.add_argument("--like", default="", help="the card whose table is to fill the gaps")
    arguments = parser.parse_args()
    calls = read_calls(arguments.calls)
    cards = {(record["device"], f"PyTorch {record['torch']}") for _, record in calls}
    if len(cards) != 1:
        parser.error(f"the calls must be of one card and version, not of {len(cards)}")
    lines = []
    for call, record in calls:
        recipes = matching_recipes(call, record)
        if len(recipes) != 1:
            print(f"{len(recipes)} orders give {call.record()}", flush=True)
        if recipes:
            plan = f"{'recorded' if len(recipes) == 1 else 'inferred'} {recipes[0]}"
            lines.append((dataclasses.replace(call, m=0), {call.m: plan}))
    ((device, library),) = cards
    names = [device, *arguments.alias]
    arguments.output.write_text(table_text(names, library, lines, arguments.like))
    print(f"{len(lines)} of {len(calls)} calls written to {arguments.output}")


if __name__ == "__main__":
    main()
