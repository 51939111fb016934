"""Makes a plan table from calls of which only the digests and the kernels' names are known.

It tries every way in which those kernels can be launched. A call counts as recorded if exactly one
order of summation gives its digest, and as inferred if several do. The H200's table began so.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import table_options
from tcemu._recorder import kernel_recipes, table_text
from tcemu._recorder.calls import Call, read_calls, seeded_operands, sha256
from tcemu._recorder.kernel_recipes import Kernel, Launch
from tcemu._recorder.replay import as_run_on, distinct_recipes, run_recipe

MOST_SPLITS = 132
MOST_SPLITS_IN_PLACE = 16
LANES = (2, 4, 8, 16, 32, 64, 128)


def launches(names: list[str]) -> Iterator[Launch]:
    launch = kernel_recipes.summarize("", tuple(Kernel(name) for name in names))
    if launch.has("splitKreduce"):
        counts, schemes = range(2, MOST_SPLITS + 1), ["COMPUTE_TYPE", "OUTPUT_TYPE"]
    elif launch.has("cutlass") or launch.has("sm80_xmma") or launch.is_legacy:
        counts, schemes = range(1, MOST_SPLITS_IN_PLACE + 1), ["INPLACE"]
    else:
        counts, schemes = range(1, 2), [""]
    shares = LANES if launch.has("gemvx") or launch.has("gemvNSP") else (0,)
    for splits, scheme, lanes, option in itertools.product(counts, schemes, shares, (0, 1)):
        scheme = scheme if splits > 1 else ""
        yield Launch(launch.kernels, (lanes, lanes), splits, scheme, option)


def matching_plans(call: Call, record: dict[str, Any]) -> list[tuple[str, Launch]]:
    """The recipes that give the digest, each with a launch that has it."""
    device, operands = record["device"], seeded_operands(call, record["seed"], "cpu")
    candidates: dict[str, Launch] = {}
    for launch in launches(record["kernels"]):
        for guess in kernel_recipes.guesses(launch):
            candidates.setdefault(kernel_recipes.recipe(call, launch, guess), launch)
    return [
        (recipe, candidates[recipe])
        for recipe in distinct_recipes(device, call, candidates)
        if sha256(run_recipe(device, recipe, call, operands)) == record["sha256"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path, help="JSON lines, as in recordings/gemms")
    table_options.add_options(parser)
    arguments = parser.parse_args()
    calls = read_calls(arguments.calls)
    cards = {(record["device"], f"PyTorch {record['torch']}") for _, record in calls}
    if len(cards) != 1:
        parser.error(f"the calls must be of one card and version, not of {len(cards)}")
    ((device, library),) = cards
    lines = []
    for asked, record in calls:
        call = as_run_on(device, asked)
        found = matching_plans(call, record)
        if len(found) != 1:
            print(f"{len(found)} orders give {call.record()}", flush=True)
        if found:
            plan = table_text.plan_text("recorded" if len(found) == 1 else "inferred", *found[0])
            lines.append((dataclasses.replace(call, m=0), {call.m: plan}))
    table_options.write(arguments, device, library, table_text.rows_of(lines))
    print(f"{len(lines)} of {len(calls)} calls written to {arguments.output}")


if __name__ == "__main__":
    main()
