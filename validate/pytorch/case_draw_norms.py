"""Draws random calls of norms, pooling and interpolation, for cases.py to record.

python validate/pytorch/case_draw_norms.py SEED COUNT [GROWTH] > DRAW.jsonl

With a GROWTH above 1, tensors may be that many times larger.
"""

from __future__ import annotations

import json
import math
import random
import sys
from collections.abc import Callable, Iterator

import torch

from case_builder import build
from tcemu._recorder.operators import Case

Shape = list[int]
# An expression in x, and in p and q if it has parameters, with the shapes of those.
Call = tuple[str, list[Shape]]

MOST_ELEMENTS = 600_000
LAYOUTS = {4: "torch.channels_last", 5: "torch.channels_last_3d"}


class Draw(random.Random):
    growth = 1

    def size(self, most: int) -> int:
        """Spread over the binades, and often a round number."""
        size = int(most ** self.random() + 0.5)
        step = self.choice([1, 1, 2, 4, 8, 32])
        return size if size < step else size // step * step

    def maybe(self, text: str) -> str:
        return text if self.random() < 0.75 else "None"

    def flag(self) -> bool:
        return self.random() < 0.5

    def image(self, axes: int, batch: int = 8, channels: int = 96) -> Shape:
        sides = [self.size([0, 3000, 90, 20][axes]) for _ in range(axes)]
        if self.growth > 1:
            sides = [side + [0, 500, 20, 6][axes] for side in sides]
        return [self.size(batch * self.growth), self.size(channels), *sides]

    def values(self) -> str:
        """Now and then off centre, or with special values."""
        special = self.choice(["torch.nan", "torch.inf", "-torch.inf", "-0.0"])
        odd = ["(x + 3)", f"x.masked_fill(x > {self.choice([-1, 1, 3])}, {special})"]
        return self.choice(odd) if self.random() < 0.2 else "x"

    def laid_out(self, shape: Shape) -> str:
        x = self.values()
        if len(shape) in LAYOUTS and self.random() < 0.4:
            return f"{x}.contiguous(memory_format={LAYOUTS[len(shape)]})"
        return f"{x}.mT.contiguous().mT" if self.random() < 0.08 else x

    def rows(self) -> tuple[str, Shape]:
        shape = [self.size(5000), self.size(20000)]
        if self.random() < 0.02:
            shape = [65536 + self.size(9000), self.size(8)]
        shifted = "torch.cat([x.flatten()[:1], x.flatten()])[1:].view_as(x)"
        return shifted if self.random() < 0.1 else self.values(), shape

    def layer_norm(self) -> Call:
        x, shape = self.rows()
        code = f"F.layer_norm({x}, p.shape, {self.maybe('p')}, {self.maybe('q')})"
        return code, [shape, shape[1:], shape[1:]]

    def rms_norm(self) -> Call:
        x, shape = self.rows()
        code = f"F.rms_norm({x}, p.shape, {self.maybe('p')}, {self.maybe('1e-06')})"
        return code, [shape, shape[1:]]

    def group_norm(self) -> Call:
        groups, shape = self.size(32), self.image(self.choice([0, 1, 2, 2, 2, 3]), 300)
        shape[1] = groups * self.size(self.choice([16, 1000]))
        affine = self.choice(["p, q", "p, q", "p, None", "None, None", "None, q.detach()"])
        code = f"F.group_norm({self.laid_out(shape)}, {groups}, {affine})"
        return code, [shape, shape[1:2], shape[1:2]]

    def weight_norm(self) -> Call:
        shape = [self.size(600) for _ in range(self.choice([2, 3]))]
        dim = self.choice([0, len(shape) - 1])
        kept = [length if axis == dim else 1 for axis, length in enumerate(shape)]
        return f"torch._weight_norm_interface(x, p, {dim})[0]", [shape, kept]

    def _channel_norm(self, name: str, shape: Shape) -> Call:
        cast = ".float()" if self.random() < 0.7 else ""
        affine = f"p{cast}, q{cast}" if self.random() < 0.8 else "None, None"
        training, momentum = self.random() < 0.7, self.choice([0.1, 0.01, 0.7])
        running = "m, v" if not training or self.random() < 0.8 else "None, None"
        call = f"F.{name}({self.laid_out(shape)}, {running}, {affine}, {training}, {momentum})"
        fresh = f"q.detach().flip(0){cast}, p.detach().flip(0).abs(){cast}"
        return f"(lambda m, v: ({call}, m, v))({fresh})", [shape, shape[1:2], shape[1:2]]

    def batch_norm(self) -> Call:
        axes = self.choice([0, 1, 2, 2, 2, 2, 3])
        return self._channel_norm("batch_norm", self.image(axes, 256 if axes else 9000, 300))

    def instance_norm(self) -> Call:
        return self._channel_norm("instance_norm", self.image(self.choice([1, 2, 2, 3])))

    def pool(self) -> Call:
        axes, kind = self.choice([1, 2, 2, 2, 3]), self.choice(["avg", "max"])
        shape = self.image(axes)
        kernel = [self.randint(1, 5) for _ in range(axes)]
        stride = [self.randint(1, 3) for _ in range(axes)] if self.flag() else kernel
        padding = [self.randint(0, each // 2) for each in kernel]
        x, options = self.laid_out(shape), f"{kernel}, {stride}, {padding}, ceil_mode={self.flag()}"
        if kind == "max":
            x += ".round()" * self.flag()
            options += f", dilation={self.choice([1, 1, 2])}, return_indices={self.flag()}"
        elif axes > 1 and self.random() < 0.2:
            options += f", divisor_override={self.randint(1, 9)}"
        else:
            options += f", count_include_pad={self.flag()}"
        return f"F.{kind}_pool{axes}d({x}, {options})", [shape]

    def adaptive_pool(self) -> Call:
        axes, kind = self.choice([1, 2, 2, 2, 3]), self.choice(["avg", "avg", "max"])
        shape, sizes = self.image(axes), [1 + self.size(12) for _ in range(axes)]
        if self.flag():
            shape[2:] = [each * self.randint(1, 6) for each in sizes]
        indices = ", True" if kind == "max" else ""
        return f"F.adaptive_{kind}_pool{axes}d({self.laid_out(shape)}, {sizes}{indices})", [shape]

    def interpolate(self) -> Call:
        axes = self.choice([1, 2, 2, 2, 2, 3])
        smooth = [[], ["linear"], ["bilinear", "bicubic"], ["trilinear"]][axes]
        shape, mode = self.image(axes), self.choice([*smooth, *smooth, "nearest", "nearest-exact"])
        if self.flag():
            options = f"size={self.image(axes)[2:]}"
        else:
            options = f"scale_factor={self.choice([2, 2, 4, 0.5, 1.5, 0.7, 1.02, 3.3])}"
        if mode in smooth:
            options += f", align_corners={self.flag()}"
            options += ", antialias=True" if axes == 2 and self.random() < 0.3 else ""
        return f"F.interpolate({self.laid_out(shape)}, {options}, mode={mode!r})", [shape]

    def kinds(self) -> list[tuple[str, Callable[[], Call]]]:
        norms = self.layer_norm, self.rms_norm, self.group_norm, self.weight_norm
        channels = self.batch_norm, self.batch_norm, self.batch_norm, self.instance_norm
        windows = self.pool, self.pool, self.adaptive_pool, self.interpolate, self.interpolate
        return [(each.__name__, each) for each in (*norms, *channels, *windows)]


def result_shape(case: Case, most: int) -> Shape | None:
    """None if PyTorch refuses the call, or it is too large."""
    try:
        result = build({**case, "dtype": "f32"})()
    except (RuntimeError, ValueError):
        return None
    result = result if isinstance(result, torch.Tensor) else result[0]
    return list(result.shape) if result.numel() <= most else None


def as_gradients(case: Case, code: str, result: Shape) -> Case:
    """By the tensors that the result depends on."""
    names = dict(zip("xpq", "abc"[: len(case["shapes"])], strict=False))
    call = code.split(", m, v))")[0].replace("p.shape", "").replace("q.detach()", "")
    used = [name for name in names if any(f" {name}{end}" in call for end in ",.)") or name == "x"]
    if "m, v" in code or "return_indices=True" in code or "adaptive_max" in code:
        code += "[0]"
    unused = "".join(f", {name}={names[name]}" for name in names if name not in used)
    tensors = ", ".join([*(names[name] for name in used), "abcd"[len(names)]])
    code = f"gradients(lambda {', '.join(used)}{unused}: {code}, {tensors})"
    group = f"{case['group']}_backward"
    return {**case, "group": group, "code": code, "shapes": [*case["shapes"], result]}


def cases(seed: int, count: int, growth: int = 1) -> Iterator[Case]:
    draw, most = Draw(seed), MOST_ELEMENTS * growth
    draw.growth = growth
    for index in range(count):
        group, make = draw.choice(draw.kinds())
        result = None
        while result is None:
            code, shapes = make()
            names = ", ".join("xpq"[: len(shapes)]), ", ".join("abc"[: len(shapes)])
            case: Case = {"group": group, "code": f"(lambda {names[0]}: {code})({names[1]})"}
            dtype = draw.choice(["f32", "f32", "f16", "bf16"])
            case |= {"shapes": shapes, "dtype": dtype, "seed": seed * count + index}
            if draw.random() < 0.15:
                case["scale"] = draw.choice([1e-39, 1e-7, 1e-3, 100.0, 1e19])
            result = result_shape(case, most) if math.prod(shapes[0]) <= most else None
        yield as_gradients(case, code, result) if draw.random() < 0.45 else case


if __name__ == "__main__":
    for each in cases(*map(int, sys.argv[1:])):
        print(json.dumps(each))
