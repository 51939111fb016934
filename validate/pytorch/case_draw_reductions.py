"""Draws random calls of reductions, softmax, losses, scans and sorts, for cases.py to record.

python validate/pytorch/case_draw_reductions.py SEED COUNT [MOST_ELEMENTS] > DRAW.jsonl
"""

from __future__ import annotations

import json
import math
import random
import sys
from collections.abc import Iterator

from tcemu._recorder.operators import Case

Shape = list[int]
# An expression in a, b and so on, and their shapes.
Call = tuple[str, list[Shape]]

NAN, INF = "float('nan')", "float('inf')"
TIED = "a.to(torch.float8_e5m2).to(a.dtype)"
# Lengths at which PyTorch changes kernels.
EDGES = 32, 128, 256, 1024, 2048, 4096, 8192, 9216, 12256, 12272, 24512, 24544, 65536


class Draw(random.Random):
    most = 3_000_000
    dtype = "f32"

    def size(self, most: int) -> int:
        """Spread over the binades, and often round or next to an edge."""
        edges = [edge for edge in EDGES if edge < most]
        if edges and self.random() < 0.12:
            return self.choice(edges) + self.choice([-8, -1, 0, 0, 1, 8])
        size = int(max(most, 1) ** self.random() + 0.5)
        step = self.choice([1, 1, 2, 4, 8, 64])
        return size if size < step else size // step * step

    def flag(self, chance: float = 0.5) -> bool:
        return self.random() < chance

    def shape(self, rank: int, most: int | None = None) -> Shape:
        shape, room = [], most or self.most
        for _ in range(rank):
            shape.append(self.size(room))
            room //= shape[-1]
        self.shuffle(shape)
        return shape

    def laid_out(self, x: str, shape: Shape) -> str:
        """The same shape, at times in another order of the axes, misaligned, spread or repeated."""
        kind, axes = self.random(), list(range(len(shape)))
        if kind < 0.15:
            self.shuffle(axes)
            back = [axes.index(axis) for axis in range(len(axes))]
            return f"{x}.permute({axes}).contiguous().permute({back})"
        if kind < 0.27:
            shift = self.randint(1, 7)
            return f"F.pad({x}.flatten(), ({shift}, 0))[{shift}:].view({shape})"
        if kind < 0.34:
            left = self.choice([0, 1, 2, 4])
            return f"F.pad({x}, ({left}, {self.randint(1, 4)}))[..., {left}:{left + shape[-1]}]"
        if kind < 0.38:
            return f"{x}.repeat_interleave(2, -1)[..., ::2]"
        if kind < 0.42:
            return f"{x}.narrow({self.choice(axes)}, 0, 1).expand({shape})"
        return x

    def values(self, x: str = "a", chance: float = 0.12) -> str:
        """At times with special values."""
        if not self.flag(chance):
            return x
        special = self.choice([NAN, NAN, "-" + NAN, INF, "-" + INF, "-0.0", "1e-39", "6e-8"])
        return f"{x}.masked_fill(a > {self.choice([-9, 0, 2, 3])}, {special})"

    def zeros(self, other: str) -> str:
        """Zeros of both signs, among other values."""
        return f"{other}.masked_fill(a > 0.5, 0.0).masked_fill(a < -0.5, -0.0)"

    def reduced(self, x: str, most: int | None = None) -> tuple[str, str, Shape]:
        shape = self.shape(self.choice([1, 2, 2, 2, 3, 3, 4]), most)
        axes = self.sample(range(len(shape)), self.choice([1, 1, self.randint(1, len(shape))]))
        return self.laid_out(x, shape), f"dim={axes}, keepdim={self.flag(0.3)}", shape

    def widened(self) -> str:
        return ", dtype=torch.float32" if self.dtype.endswith("16") and self.flag(0.6) else ""

    def total(self) -> Call:
        x, where, shape = self.reduced(self.values())
        name = self.choice(["sum", "sum", "mean", "mean", "nansum"])
        return f"{x}.{name}({where}{self.widened()})", [shape]

    def product(self) -> Call:
        shape = self.shape(self.randint(1, 3))
        x = self.laid_out("(a * 2**-6 + 1)", shape)
        return f"{x}.prod({self.randrange(len(shape))}{self.widened()})", [shape]

    def moments(self) -> Call:
        x, where, shape = self.reduced(self.values())
        name = self.choice(["var", "std", "var_mean", "std_mean"])
        return f"torch.{name}({x}, {where}, correction={self.choice([0, 1, 1, 2.5])})", [shape]

    def norm(self) -> Call:
        x, where, shape = self.reduced(self.values())
        orders = [2, 2, 2, 1, 0, INF, "-" + INF] + ([] if self.dtype == "f64" else [3, 0.5, -1.5])
        name = self.choice(["linalg.vector_norm", "linalg.vector_norm", "ops.aten.norm"])
        return f"torch.{name}({x}, {self.choice(orders)}, {where}{self.widened()})", [shape]

    def list_norm(self) -> Call:
        shapes = [self.shape(self.randint(1, 2), self.most // 2) for _ in range(3)]
        names = zip([self.values(), "b", "c"], shapes, strict=True)
        tensors = ", ".join(self.laid_out(x, shape) if self.flag() else x for x, shape in names)
        order = self.choice([2, 2, 2, 1, INF, 0])
        return f"torch._foreach_norm([{tensors}], {order}{self.widened()})", shapes

    def extreme(self) -> Call:
        name, other = self.choice([("max", "(-a.abs())"), ("min", "a.abs()")])
        x, where, shape = self.reduced(self.values(self.choice([self.zeros(other), TIED]), 0.3))
        axis = self.randrange(len(shape))
        calls = [f"a{name}({where})", f"a{name}({where})", f"{name}()", f"{name}({axis})"]
        calls += [f"arg{name}({axis})", f"arg{name}()", f"aminmax(dim={axis})", "aminmax()"]
        calls += [f"cum{name}({axis})"]
        return f"{x}.{self.choice(calls)}", [shape]

    def logsumexp(self) -> Call:
        x, where, shape = self.reduced(self.values(), self.most // 8)
        return f"{x}.logsumexp({where})", [shape]

    def rows(self) -> tuple[Shape, int]:
        if self.flag(0.25):
            shape = self.shape(3, self.most // 4)
            return shape, self.randrange(3)
        length = self.size(self.most // 16) if self.flag() else self.randint(1, 30000)
        length = length if self.flag() else -(-length // 8) * 8
        return [self.size(min(self.most // 4 // length, 300)), length], 1

    def softmax(self) -> Call:
        shape, axis = self.rows()
        x = self.laid_out(self.values(), shape)
        name = self.choice(["softmax", "softmax", "log_softmax", "log_softmax", "_safe_softmax"])
        return f"torch.{name}({x}, {axis}{self.widened()})", [shape]

    def softmax_backward(self) -> Call:
        shape, axis = self.rows()
        name, widened = self.choice(["softmax", "log_softmax"]), self.widened()
        gradient = self.laid_out("b.float()" if widened else "b", shape)
        code = f"gradients(lambda x: x.{name}({axis}{widened}), {self.values()}, {gradient})"
        return code, [shape, shape]

    def masked_softmax(self) -> Call:
        kind, length = self.randrange(3), self.size(200)
        shape, axis = ([2, 2, length, length], 3) if kind < 2 else self.rows()
        mask = f"b > {self.choice([-2, 0, 1])}"
        code = f"torch._masked_softmax(x, {mask}, {axis}, {kind})"
        if kind == 2 and self.flag():
            return f"gradients(lambda x: {code}, a, c)", [shape] * 3
        return f"(lambda x: {code})(a)", [shape, [[length] * 2, [2, length], shape][kind]]

    def with_gradient(self, loss: str, shapes: list[Shape], x: str = "a") -> Call:
        """The last two shapes are those of the gradients of a reduced and an unreduced loss."""
        reduction = self.choice(["mean", "mean", "sum", "none"])
        gradient = "abcdef"[len(shapes) - (1 if reduction == "none" else 2)]
        function = f"lambda x: {loss}, reduction='{reduction}')"
        if self.flag(0.6):
            return f"({function})({x})", shapes[:-2]
        return f"gradients({function}, {x}, {gradient})", shapes

    def class_loss(self) -> Call:
        classes, most = self.size(40) + 1, self.most // 40
        rest = self.choice([[], [self.size(most)], [self.size(most)], None, None])
        if rest is None:
            rest = [self.choice([1, 2, 2, 5]), *self.shape(self.randint(1, 2), most)]
        if self.flag(0.04):
            classes, rest = 2, [1, 520, self.size(100) + 505]
        shape, axis = [*rest[:1], classes, *rest[1:]], min(len(rest), 1)
        options = f"weight={self.choice(['None', 'c.abs()', 'c.clamp(0)'])}"
        target = f"b.argmax({axis}), ignore_index={self.choice([-100, 0, 1])}"
        name = self.choice(["nll_loss", "cross_entropy"])
        if name == "cross_entropy" and self.flag(0.4):
            options += ", label_smoothing=0.1"
            target = self.choice([target, f"b.softmax({axis})"])
        return self.with_gradient(
            f"F.{name}(x, {target}, {options}", [shape, shape, [classes], [], rest]
        )

    def element_loss(self) -> Call:
        shape = self.shape(self.randint(1, 3), self.most // 16)
        target, threshold = self.laid_out("b", shape), self.choice([1.0, 0.3, 2.7])
        weight = self.choice(["None", "c"])
        x, loss = self.choice(
            [
                (self.values(), f"mse_loss(x, {target}"),
                ("a", f"l1_loss(x, {target}"),
                (self.values(), f"smooth_l1_loss(x, {target}, beta={threshold}"),
                (self.values(), f"huber_loss(x, {target}, delta={threshold}"),
                ("a.abs().clamp(0, 1)", f"binary_cross_entropy(x, b.clamp(0, 1), {weight}"),
                ("a", f"binary_cross_entropy_with_logits(x, b.clamp(0, 1), pos_weight={weight}"),
                ("a", f"kl_div(x, b.abs(), log_target={self.flag()}"),
                ("a", "soft_margin_loss(x, b.sign()"),
            ]
        )
        shapes = [shape, shape, shape[-1:], [], shape]
        return self.with_gradient(f"F.{loss}", shapes, self.laid_out(x, shape))

    def scan(self) -> Call:
        shape = self.shape(self.choice([1, 1, 2, 2, 3]), self.most // self.choice([2, 30, 300]))
        name, x = self.choice([("cumsum", self.values())] * 2 + [("cumprod", "(a * 2**-6 + 1)")])
        code = f"{self.laid_out(x, shape)}.{name}({self.randrange(len(shape))}{self.widened()})"
        if len(shape) == 1 and self.flag():
            switch = "torch.use_deterministic_algorithms"
            code = f"[{switch}(True), {code}, {switch}(False)][1]"
        return code, [shape]

    def keys(self) -> tuple[str, Shape, int]:
        shape = self.shape(self.randint(1, 3), self.most // self.choice([8, 200]))
        x = self.choice([TIED, TIED, self.zeros("a"), "(a * 2).long()", "(a * 2).int()"])
        x = x if x.endswith(("long()", "int()")) else self.values(x, 0.4)
        return self.laid_out(x, shape), shape, self.randrange(len(shape))

    def sort(self) -> Call:
        x, shape, axis = self.keys()
        name, options = self.choice(["sort", "argsort"]), f"descending={self.flag()}"
        return f"{x}.{name}(dim={axis}, stable={self.flag(0.3)}, {options})", [shape]

    def topk(self) -> Call:
        x, shape, axis = self.keys()
        k = min(self.size(shape[axis]), shape[axis])
        return f"{x}.topk({k}, {axis}, {self.flag(0.7)}, {self.flag(0.7)})", [shape]

    def rank(self) -> Call:
        x, shape, axis = self.keys()
        k = self.randint(1, shape[axis])
        calls = [f"kthvalue({k}, {axis})", f"median({axis})", f"nanmedian({axis})", "median()"]
        return f"{x}.{self.choice(calls)}", [shape]


# Each kind's weight in the draw, and whether it is modelled in f64.
KINDS = {
    "total": (20, True),
    "product": (3, True),
    "moments": (7, True),
    "norm": (7, True),
    "list_norm": (3, True),
    "extreme": (6, True),
    "logsumexp": (2, False),
    "softmax": (12, False),
    "softmax_backward": (9, False),
    "masked_softmax": (2, False),
    "class_loss": (8, False),
    "element_loss": (8, False),
    "scan": (8, True),
    "sort": (5, True),
    "topk": (5, True),
    "rank": (1, True),
}


def cases(seed: int, most: int = Draw.most) -> Iterator[Case]:
    draw = Draw(seed)
    draw.most = most
    while True:
        kind = draw.choices(list(KINDS), [weight for weight, _ in KINDS.values()])[0]
        draw.dtype = draw.choice(["f32"] * 4 + ["f16", "bf16"] * 2 + ["f64"] * KINDS[kind][1])
        code, shapes = getattr(draw, kind)()
        if max(map(math.prod, shapes)) <= most:
            line = {"group": kind, "code": code, "shapes": shapes, "dtype": draw.dtype}
            yield {**line, "scale": 3.0 if "softmax" in kind else 1.0, "seed": draw.getrandbits(31)}


if __name__ == "__main__":
    seed, count, *most = map(int, sys.argv[1:])
    for _, case in zip(range(count), cases(seed, *most), strict=False):
        print(json.dumps(case))
