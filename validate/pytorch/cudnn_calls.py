"""Writes the convolutions that cudnn_survey asks about, one a line.

python cudnn_calls.py table LAYERS.jsonl... > calls        those of the table's rows
python cudnn_calls.py random LAYERS.jsonl... --seed 1 --count 500000 > calls        for its trees
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

FORWARD, DATA, WEIGHT = range(3)
F16, BF16, TF32, F32 = range(4)
BATCHES = 1, 2, 4, 8, 3, 16, 32, 64, 128, 256
# The table has the gradients, and f32 without TF32, of so many of the most used layers.
FULLY_RECORDED = 1900
# It has these batches of the rest, up to so many layers.
SMALL_BATCHES, RECORDED = (1, 2, 4, 8), 26000
# Networks that were listed at 224 x 224 are also scaled to these sizes, at so much of their weight.
OTHER_SIZES = {256: 0.15, 128: 0.08, 64: 0.05, 32: 0.05, 160: 0.03, 192: 0.03, 384: 0.03}
# The channels, filters, size and taps of LeNet and its like, on MNIST and CIFAR.
TUTORIALS = [(1, 6, 28, 5), (1, 6, 32, 5), (3, 6, 32, 5), (6, 16, 14, 5), (6, 16, 12, 5)]
TUTORIALS += [(1, 10, 28, 5), (10, 20, 12, 5), (1, 20, 28, 5), (20, 50, 12, 5), (32, 64, 26, 3)]
TUTORIALS += [(32, 64, 13, 3), (16, 32, 13, 3), (32, 64, 15, 3), (64, 64, 6, 3), (32, 64, 12, 5)]
LIBRARY_WEIGHTS = {"transformers": 10, "torchvision": 2, "timm": 1}


class Axis(NamedTuple):
    size: int = 1
    taps: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def windows(self) -> int:
        reach = (self.taps - 1) * self.dilation + 1
        return (self.size + 2 * self.padding - reach) // self.stride + 1


class Layer(NamedTuple):
    channels: int
    filters: int
    groups: int
    axes: tuple[Axis, ...]  # Two or three: cuDNN is given one as two.

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.channels > 1

    @property
    def is_pointwise(self) -> bool:
        return self.groups == 1 and all(axis.taps == axis.stride == 1 for axis in self.axes)


class Convolution(NamedTuple):
    computes: int
    format: int
    channels_last: int
    images: int
    layer: Layer

    def __str__(self) -> str:
        *counts, axes = self.layer
        settings = itertools.chain(*zip(*[Axis(), *axes][-3:], strict=True))
        return " ".join(map(str, (*self[:4], *counts, len(axes), *settings)))

    @classmethod
    def parse(cls, line: str) -> Convolution:
        n = [*map(int, line.split())]
        axes = tuple(Axis(*n[first::3]) for first in range(11 - n[7], 11))
        return cls(n[0], n[1], n[2], n[3], Layer(n[4], n[5], n[6], axes))


def square(channels: int, filters: int, size: int, taps: int, stride: int, padding: int) -> Layer:
    return Layer(channels, filters, 1, (Axis(size, taps, stride, padding),) * 2)


def common_layers() -> Iterator[tuple[Layer, float]]:
    """What people's own networks are made of, and the layers of Mamba and Whisper."""
    widths = 16, 32, 48, 64, 96, 128, 192, 256, 320, 384, 512, 640, 1024
    pairs = [(c, c * times // 4) for c in widths for times in (1, 2, 4, 8, 16)]
    pairs += itertools.product((1, 3), (6, 8, 16, 32, 64, 128))
    for (c, k), size in itertools.product(pairs, (4, 7, 8, 14, 16, 28, 32, 40, 56, 64)):
        small = (c <= 128 and c * 2 >= k >= c) or c <= 3
        weight = 20 if small and size in (8, 14, 16, 28, 32) else 0.1
        for taps, stride, padding in (3, 1, 1), (3, 2, 1), (1, 1, 0), (5, 1, 2), (3, 1, 0):
            if small or (taps, padding) in ((3, 1), (1, 0)):
                yield square(c, k, size, taps, stride, padding), weight
    for channels, filters, size, taps in TUTORIALS:
        yield square(channels, filters, size, taps, 1, 0), 20
    widths = 128, 256, 384, 512, 640, 768, 1024, 1536, 1792, 2048, 4096
    for width, length, taps in itertools.product(widths, (5, 8, 16, 31, 32, 64, 128, 512), (3, 4)):
        yield Layer(width, width, width, (Axis(), Axis(length, taps, 1, taps - 1))), 1
    for width, length in itertools.product((384, 512, 768, 1024, 1280), (3000, 600)):
        for c, stride in (80, 1), (128, 1), (width, 1), (width, 2):
            yield Layer(c, width, 1, (Axis(), Axis(length, 3, stride, 1))), 2


def read_layers(paths: Sequence[Path]) -> list[tuple[tuple[Layer, int], float]]:
    """Each layer with its forward pass, and how much it is used, the most used first."""
    weights: Counter[tuple[Layer, int]] = Counter()
    for layer, weight in common_layers():
        weights[layer, FORWARD] += weight
    for line in itertools.chain(*(path.read_text().splitlines() for path in paths)):
        network = json.loads(line)
        usual = network["input"][-1] in (224, 256, 16000)
        for channels, filters, groups, *settings, _, transposed, _ in network["layers"]:
            axes = [Axis(*each) for each in zip(*settings, strict=True)]
            layer = Layer(channels, filters, groups, (Axis(),) * (len(axes) == 1) + tuple(axes))
            weight = LIBRARY_WEIGHTS[network["library"]] * (1 if usual else 0.3)
            weights[layer, DATA if transposed else FORWARD] += weight
            if network["input"][-1] == 224 and all(axis.size % 7 == 0 for axis in layer.axes):
                for size, share in OTHER_SIZES.items():
                    scaled = tuple(axis._replace(size=axis.size * size // 224) for axis in axes)
                    if min(axis.windows for axis in scaled) > 0 and not transposed:
                        weights[layer._replace(axes=scaled), FORWARD] += weight * share
    return sorted(weights.items(), key=lambda item: (-round(item[1], 6), item[0]))


def table_calls(layers: Sequence[tuple[tuple[Layer, int], float]]) -> Iterator[Convolution]:
    for rank, ((layer, forward), _) in enumerate(layers[:RECORDED]):
        full = rank < FULLY_RECORDED
        for computes in (FORWARD, DATA, WEIGHT) if full else (forward,):
            formats = (F16, BF16, TF32, F32) if full and computes == forward else (F16, BF16, TF32)
            for each in itertools.product(formats, (0, 1), BATCHES if full else SMALL_BATCHES):
                # PyTorch runs these depthwise ones itself. One dimension has no channels last.
                own = layer.is_depthwise and forward != DATA and not each[1] and each[0] != F16
                if not own and not (each[1] and layer.axes[0].size < 2 <= layer.axes[1].size):
                    yield Convolution(computes, *each, layer)


def any_layer(rng: random.Random) -> Layer:
    pick = rng.choice

    def width() -> int:
        return pick([2 ** rng.randint(4, 9)] * 3 + [8 * rng.randint(1, 40), rng.randint(2, 100)])

    channels, filters, groups, kind = width(), width(), 1, rng.random()
    taps, stride = pick([1, 1, 3, 3, 3, 3, 5, 2, 7, 4]), pick([1, 1, 1, 2])
    size = pick([7, 8, 14, 16, 28, 32, 56, 64, rng.randint(4, 70)])
    if kind < 0.15:
        channels, size = pick([1, 3, 3, 3, 4]), pick([28, 32, 64, 128, 224])
        taps = pick([3, 3, 7, 5, 4, 16])
    elif kind < 0.22:
        filters = groups = channels
    elif kind < 0.32:
        groups = pick([2, 4, 8, 16, 32])
        channels = groups * pick([2, 4, 8, 16, 24, 32, 64])
        filters = pick([channels, channels, groups * pick([4, 8, 16, 32])])
    dilation = pick([2, 4]) if taps > 1 and rng.random() < 0.07 else 1
    axis = Axis(size, taps, stride, dilation * (taps // 2) * (rng.random() < 0.85), dilation)
    if taps % 2 == 0 and rng.random() < 0.8:
        axis = Axis(size, taps, taps)
    line = Axis(), axis._replace(size=size * pick([4, 16, 50]))
    solid = (Axis(min(size, 16), min(taps, 3), stride, min(axis.padding, 1)),) * 3
    return Layer(channels, filters, groups, pick([(axis, axis)] * 16 + [line] * 3 + [solid]))


def layer_like(rng: random.Random, layer: Layer) -> Layer:
    """The same on another size of image, or in a narrower or wider network."""
    channels, filters, groups, axes = layer
    if rng.random() < 0.7:
        by = rng.choice(
            [1 / 8, 1 / 4, 1 / 2, 1 / 2, 3 / 4, 5 / 4, 3 / 2, 2, 2, 2 ** rng.uniform(-3, 1.5)]
        )
        by *= rng.choice([1, 1, 8 / 7])
        stretch = 2 ** rng.uniform(-1, 1) if rng.random() < 0.1 else 1
        scales = 1, by * stretch, by
        axes = tuple(
            axis._replace(size=math.ceil(axis.size * scale - 1e-6)) if axis.size > 1 else axis
            for axis, scale in zip(axes, scales[-len(axes) :], strict=True)
        )
    if rng.random() < 0.5:
        by = rng.choice(
            [1 / 8, 1 / 4, 1 / 2, 1 / 2, 3 / 4, 5 / 4, 3 / 2, 2, 2 ** rng.uniform(-2, 1)]
        )
        grain = rng.choice([8, 8, 16, 32])

        def scaled(count: int, factor: float) -> int:
            return max(grain, round(count * factor / grain) * grain)

        if groups == 1:
            channels = scaled(channels, by) if channels > 4 else rng.choice([channels, channels, 1])
            filters = scaled(filters, by if rng.random() < 0.7 else 2 ** rng.randint(-2, 2))
        else:
            count = scaled(groups, by) if layer.is_depthwise else max(2, round(groups * by))
            channels, filters, groups = channels // groups * count, filters // groups * count, count
    return Layer(channels, filters, groups, axes)


def random_calls(
    layers: Sequence[tuple[tuple[Layer, int], float]], computes: int, seed: int
) -> Iterator[Convolution]:
    rng = random.Random(seed)
    # Kernels for pointwise and depthwise layers differ less in their sums.
    shares = [w**0.7 / (1 + x.is_pointwise + 4 * x.is_depthwise) for (x, _), w in layers]
    totals = list(itertools.accumulate(shares))
    while True:
        (known, _), _ = rng.choices(layers, cum_weights=totals)[0]
        layer = any_layer(rng) if rng.random() < 0.15 else layer_like(rng, known)
        images = rng.choice([1, 1, 2, 2, 4, *BATCHES, 128, rng.randint(1, 16), rng.randint(1, 256)])
        elements = images * max(layer[:2]) * math.prod(axis.size for axis in layer.axes)
        if min(axis.windows for axis in layer.axes) > 0 and elements < 3e8:
            last = rng.random() < 0.35 and layer.axes[0].size > 1
            number = rng.choice([F16, F16, F16, BF16, BF16, BF16, *[TF32] * 5, F32])
            yield Convolution(computes, number, int(last), images, layer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["table", "random"])
    parser.add_argument("layers", type=Path, nargs="+", help="what cudnn_layers.py wrote")
    parser.add_argument("--computes", type=int, default=FORWARD, help="0, 1 or 2, for y, x or w")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int)
    options = parser.parse_args()
    layers = read_layers(options.layers)
    calls = table_calls(layers)
    if options.kind == "random":
        calls = random_calls(layers, options.computes, options.seed)
    for call in itertools.islice(calls, options.count):
        print(call)


if __name__ == "__main__":
    main()
