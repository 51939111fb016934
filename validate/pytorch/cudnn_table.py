"""Builds a table for models/cudnn from surveys. It needs no card.

    python cudnn_table.py CALLS ANSWERS [CALLS ANSWERS]... > models/cudnn/convolutions.txt

The calls that have a row in the table are recorded there, and a tree for each pass is fitted to all
calls. src/select/cudnn/convolution_table.c reads the result, and describes its lines. The surveys
are of H100s and H200s, whose choices differ in a few calls.

The steps before this one are cudnn_layers.py, cudnn_calls.py and cudnn_survey, in that order.
"""

from __future__ import annotations

import argparse
import functools
import math
import re
import string
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

import trees
from cudnn_calls import BATCHES, BF16, F32, TF32, Axis, Convolution, Layer
from cudnn_recipes import Engine, Recipe, Sums, recipe, up

# The kernel that PyTorch takes, and the one that it takes when asked to be deterministic.
Choice = tuple[Recipe, Recipe]
LEAF_COSTS = 0.6, 1.1, 1.1  # For each pass: the calls that a leaf must put right to be kept.
LETTERS = string.ascii_uppercase + string.ascii_lowercase
CARDS = "#card NVIDIA H200, cuDNN 91900", "#card NVIDIA H100 80GB HBM3, cuDNN 91900"
LEAST_IN_A_ROW = 12
LINE = 4000
MULTIPROCESSORS = 132


def read_survey(calls: Iterable[Convolution], lines: Sequence[str]) -> dict[Convolution, Choice]:
    defined = [line[1:].split(" ", 1) for line in lines if line.startswith("#")]
    mangled = "\n".join(name for _, name in defined)
    plain = subprocess.run(["c++filt"], input=mangled, text=True, capture_output=True, check=True)
    names = dict(zip((key for key, _ in defined), plain.stdout.splitlines(), strict=True))

    @functools.cache
    def engine(answer: str) -> Engine:
        head, notes, *launches = answer.split()
        index, *knobs = head.split(",")
        pairs = (each.split(":") for each in launches)
        kernels = [(names[key], tuple(map(int, sizes.split(",")))) for key, sizes in pairs]
        algorithm = kernels.pop()[0] if kernels and kernels[-1][0].startswith("algo=") else ""
        settings = {int(key): int(value) for key, value in (each.split("=") for each in knobs)}
        return Engine(int(index[1:]), settings, int(notes), kernels, algorithm)

    choices = {}
    # A survey may have run out of time.
    for call, line in zip(calls, (x for x in lines if not x.startswith("#")), strict=False):
        if found := [recipe(call, engine(answer)) for answer in line.split("|")[1:]]:
            choices[call] = found[0], found[-1]
    return choices


def features(call: Convolution) -> list[int]:
    """As describe_call in convolution_table.c."""
    channels, filters, groups, axes = call.layer
    sums, (*_, height, width) = Sums.of(call), axes
    pixels, windows = math.prod(x.size for x in axes), math.prod(x.windows for x in axes)
    taps = math.prod(x.taps for x in axes)
    channels, filters, depth = channels // groups, filters // groups, sums.channels * sums.taps
    sides = (64, 64), (64, 128), (128, 128), (128, 256)
    tiles = [up(sums.filters, m) * up(sums.columns, n) * groups for m, n in sides]
    values = [call.format, call.channels_last, len(axes), call.images, channels, filters, groups]
    values += [height.size, width.size, windows, taps, width.taps, width.stride, width.padding]
    values += [width.dilation, sums.columns, depth, call.images * pixels * channels * groups]
    values += [sums.columns * sums.filters * groups, channels * filters * taps * groups]
    values += [sums.columns * sums.filters * groups * depth >> 10]
    values += [min(x & -x, 64) for x in (channels, filters, windows)]
    values += [-sums.channels % 64, -sums.filters % 64, -sums.filters % 128]
    values += [*tiles, *(-count % MULTIPROCESSORS for count in tiles)]
    values += [16 * depth // tiles[0], 16 * channels // filters, 16 * sums.columns // sums.filters]
    return [min(x, 2**31 - 1) for x in values]


def tree_lines(table: np.ndarray, labels: np.ndarray, leaf_cost: float) -> Iterator[str]:
    """It asks for the format first, so that no call gets the kernel of another."""
    words, width = [], np.maximum(table[:, 0], BF16)
    for number in BF16, TF32, F32:
        words += [f"A{number}"] * (number != F32)
        nodes = trees.grow(table[width == number].T, labels[width == number], leaf_cost)
        words += [f"{' ' if at == trees.LEAF else LETTERS[at]}{value}" for at, value in nodes]
    line = ""
    for word in words:
        if len(line) > LINE:
            yield line
            line = ""
        line += word
    yield line


def key(computes: int, layer: Layer) -> str:
    """An axis like the one before it is a '=', and one with a single position and tap a '-'."""
    words, previous = [], None
    for axis in layer.axes:
        words.append(
            "=" if axis == previous else "-" if axis == Axis() else ".".join(map(str, axis))
        )
        previous = axis
    return " ".join(map(str, ("yxw"[computes], *layer[:3], *words)))


def rows_of(numbered: dict[Convolution, int]) -> dict[str, list[list[int]]]:
    rows: dict[tuple[int, Layer], list[list[int]]] = defaultdict(
        lambda: [[0] * len(BATCHES) for _ in range(2 * (F32 + 1))]
    )
    for call, number in numbered.items():
        if call.images in BATCHES:
            row = rows[call.computes, call.layer][2 * call.format + call.channels_last]
            row[BATCHES.index(call.images)] = number
    return {key(*layer): row for layer, row in sorted(rows.items())}


def without_zeros(numbers: Iterable[int]) -> str:
    return re.sub("( 0)*$", "", " ".join(map(str, numbers)))


def table_lines(h200: dict[Convolution, Choice], h100: dict[Convolution, Choice]) -> Iterator[str]:
    numbers: dict[Choice, int] = {}
    # The commonest get the shortest numbers.
    for (first, repeating), _ in Counter([*h200.values(), *h100.values()]).most_common():
        numbers.setdefault((repeating, repeating), len(numbers) + 1)
        numbers.setdefault((first, repeating), len(numbers) + 1)
    yield "tcemu-cudnn-table 1"
    yield "# It is generated by validate/pytorch/cudnn_table.py, so do not edit it."
    for (first, repeating), number in numbers.items():
        instead = numbers[repeating, repeating] if first.varies else 0
        yield (
            f"k{number} {first.knowledge} {first.instruction} {instead} {first.wave} {first.saving}"
            f" |{first.words}|{first.remark}"
        )

    own, other = ({call: numbers[x] for call, x in each.items()} for each in (h200, h100))
    rows = rows_of(own) | {name.capitalize(): row for name, row in rows_of(other).items()}
    rows = {name: row for name, row in rows.items() if np.count_nonzero(row) >= LEAST_IN_A_ROW}
    patterns = {"0": 0}
    for name, row in rows.items():
        found = [patterns.setdefault(without_zeros(each), len(patterns)) for each in row]
        yield f"{name}: {without_zeros(found)}"
    yield from (f"b{number} {each}" for each, number in patterns.items())

    own |= other
    for computes, leaf_cost in enumerate(LEAF_COSTS):
        calls = [call for call in own if call.computes == computes]
        table = np.array([features(call) for call in calls], np.int32)
        yield f"t{'yxw'[computes]}"
        yield from tree_lines(table, np.array([own[call] for call in calls]), leaf_cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="calls, their answers, and so on")
    files = parser.parse_args().files
    surveys: dict[str, dict[Convolution, Choice]] = {card: {} for card in CARDS}
    for calls, answers in zip(files[::2], files[1::2], strict=True):
        lines = answers.read_text().splitlines()
        if lines[0] not in surveys:
            sys.exit(f"{answers} must begin with one of: {'; '.join(CARDS)}")
        asked = map(Convolution.parse, calls.read_text().splitlines())
        surveys[lines[0]].update(read_survey(asked, lines))
    print(*table_lines(*surveys.values()), sep="\n")


if __name__ == "__main__":
    main()
