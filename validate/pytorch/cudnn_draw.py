"""Draws random convolutions and their gradients, as lines for cases.py to record and replay.

python cudnn_draw.py --seed 1 --count 600 [LAYERS.jsonl...] > draw.jsonl

Each result is followed by its strides, so that a digest covers them too.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudnn_calls import DATA, F32, FORWARD, WEIGHT, Axis, Convolution, random_calls, read_layers
from tcemu._recorder.operators import Case

GROUPS = {FORWARD: "convolution", DATA: "convolution data", WEIGHT: "convolution weight"}


def code_of(call: Convolution, rank: int, rng: random.Random) -> str:
    """Its tensors are x, the weight, the gradient of y, and biases for y and for x."""
    axes, groups = call.layer.axes[-rank:], call.layer.groups
    _, _, stride, padding, dilation = map(list, zip(*axes, strict=True))
    layout = f".to(memory_format=torch.channels_last{'_3d' * (rank == 3)})" * call.channels_last
    x, w, y = (name + layout for name in "abc")
    if call.computes == FORWARD:
        bias = rng.choice(["d", "None"])
        return f"F.conv{rank}d({x}, {w}, {bias}, {stride}, {padding}, {dilation}, {groups})"
    if call.computes == DATA and rng.random() < 0.3:
        extra = [(n + 2 * p - (t - 1) * d - 1) % s for n, t, s, p, d in axes]
        settings = f"{stride}, {padding}, {extra}, {groups}, {dilation}"
        return f"F.conv_transpose{rank}d({y}, {w}, {rng.choice(['e', 'None'])}, {settings})"
    wanted = [call.computes == DATA, call.computes == WEIGHT, call.computes == WEIGHT]
    settings = f"[len(b)], {stride}, {padding}, {dilation}, False, [0], {groups}, {wanted}"
    results = f"torch.ops.aten.convolution_backward({y}, {x}, {w}, {settings})"
    return f"{results}[0]" if call.computes == DATA else f"*{results}[1:]"


def case_of(call: Convolution, rng: random.Random) -> Case:
    channels, filters, groups, axes = call.layer
    rank = 1 if len(axes) == 2 and axes[0] == Axis() and not call.channels_last else len(axes)
    sizes, taps, windows = zip(*((x.size, x.taps, x.windows) for x in axes[-rank:]), strict=True)
    results = f"[z for y in [{code_of(call, rank, rng)}] for z in (y, torch.tensor(y.stride()))]"
    deterministic = call.computes != FORWARD and rng.random() < 0.5
    if deterministic or call.format == F32:
        flags = f"enabled=True, deterministic={deterministic}, allow_tf32={call.format != F32}"
        results = f"torch.backends.cudnn.flags({flags})(lambda: {results})()"
    shapes = [[call.images, channels, *sizes], [filters, channels // groups, *taps]]
    if call.computes == FORWARD:
        shapes += [[0], [filters]]
    else:
        shapes += [[call.images, filters, *windows], [0], [channels]]
    return {
        "group": GROUPS[call.computes],
        "code": results,
        "shapes": shapes,
        "dtype": ("f16", "bf16", "f32", "f32")[call.format],
        "seed": rng.randrange(1 << 30),
    }


def draw(paths: Sequence[Path], seed: int, most_products: float) -> Iterator[Case]:
    rng, layers = random.Random(seed), read_layers(paths)
    calls = [random_calls(layers, computes, rng.randrange(1 << 60)) for computes in GROUPS]
    for computes in itertools.cycle([FORWARD, FORWARD, DATA, WEIGHT]):
        for call in calls[computes]:
            channels, filters, groups, axes = call.layer
            results = call.images * filters * math.prod(axis.windows for axis in axes)
            inputs = call.images * channels * math.prod(axis.size for axis in axes)
            products = results * channels // groups * math.prod(axis.taps for axis in axes)
            # Drawing an element takes as long as some hundred products.
            if max(products, 300 * results, 300 * inputs) <= most_products:
                yield case_of(call, rng)
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path, nargs="*", help="what cudnn_layers.py wrote")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=600)
    parser.add_argument("--products", type=float, default=1e9, help="the most in one call")
    options = parser.parse_args()
    for case in itertools.islice(
        draw(options.layers, options.seed, options.products), options.count
    ):
        print(json.dumps(case))


if __name__ == "__main__":
    main()
