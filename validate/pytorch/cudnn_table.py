"""Builds a table for models/cudnn from surveys. It needs no card.

    python cudnn_table.py CALLS ANSWERS [CALLS ANSWERS]... > models/cudnn/convolutions.txt

The calls that have a row in the table are recorded there, and a tree for each pass is fitted to all
calls. src/select/cudnn/convolution_table.c reads the result, and describes its lines.
"""

from __future__ import annotations

import argparse
import functools
import math
import re
import string
import subprocess
import sys
from collections import defaultdict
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


def table_lines(card: str, choices: dict[Convolution, Choice]) -> Iterator[str]:
    numbers: dict[Choice, int] = {}
    for first, repeating in choices.values():
        numbers.setdefault((repeating, repeating), len(numbers) + 1)
        numbers.setdefault((first, repeating), len(numbers) + 1)
    yield from ("tcemu cudnn table 1", f"card {card}")
    for (first, repeating), number in numbers.items():
        instead = numbers[repeating, repeating] if first.varies else 0
        yield (
            f"k{number} {first.knowledge} {first.instruction} {instead} {first.wave} {first.saving}"
            f" |{first.words}|{first.remark}"
        )

    rows: dict[tuple[int, Layer], list[list[int]]] = defaultdict(
        lambda: [[0] * 8 for _ in range(8)]
    )
    for call, choice in choices.items():
        if call.images in BATCHES:
            row = rows[call.computes, call.layer][2 * call.format + call.channels_last]
            row[BATCHES.index(call.images)] = numbers[choice]
    patterns: dict[tuple[int, ...], int] = {(0,) * len(BATCHES): 0}
    for (computes, layer), row in sorted(rows.items()):
        if sum(map(np.count_nonzero, row)) >= LEAST_IN_A_ROW:
            found = [patterns.setdefault(tuple(each), len(patterns)) for each in row]
            yield re.sub("( 0)*$", "", f"{key(computes, layer)}: {' '.join(map(str, found))}")
    yield from (f"b{number} {' '.join(map(str, each))}" for each, number in patterns.items())

    for computes, leaf_cost in enumerate(LEAF_COSTS):
        calls = [call for call in choices if call.computes == computes]
        table = np.array([features(call) for call in calls], np.int32)
        yield f"t{'yxw'[computes]}"
        yield from tree_lines(table, np.array([numbers[choices[x]] for x in calls]), leaf_cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="calls, their answers, and so on")
    files = parser.parse_args().files
    cards, choices = set(), {}
    for calls, answers in zip(files[::2], files[1::2], strict=True):
        lines = answers.read_text().splitlines()
        cards.add(lines[0].removeprefix("#card "))
        choices.update(read_survey(map(Convolution.parse, calls.read_text().splitlines()), lines))
    if len(cards) > 1:
        sys.exit(f"the surveys are of several cards: {'; '.join(sorted(cards))}")
    print(*table_lines(cards.pop(), choices), sep="\n")


if __name__ == "__main__":
    main()
