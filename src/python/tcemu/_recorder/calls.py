"""A PyTorch matrix product described by its shapes and types, and how to make it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ._internals import scaled_mm

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "tf32": torch.float32,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}
SCALE_BLOCK = 128


@dataclasses.dataclass(frozen=True)
class Call:
    """One call. The first five fields are those of a line in recordings/gemms."""

    m: int
    n: int
    k: int
    format: str
    # plain, bias (a vector), add (beta times a matrix), mv; for FP8 fast or promoted [+bias]
    mode: str = "plain"
    layout: str = "nt"  # a then b: n is row-major, t a transposed view. F.linear is nt.
    batch: int = 1
    scales: str = "one"  # FP8: one, tensor, row, 1x128 (both) or 128x128 (b; a has 1x128)
    out: str = "f32"  # FP8 only
    alpha: float = 1.0
    beta: float = 1.0
    f16_accumulation: bool = False
    specials: bool = False  # seeded operands only: x's first rows hold a NaN, infinities and zeros

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Call:
        return cls(**{f.name: record[f.name] for f in dataclasses.fields(cls) if f.name in record})

    def record(self) -> dict[str, Any]:
        """The fields for a JSON line, less the optional ones that have their default."""
        return {
            f.name: getattr(self, f.name)
            for f in dataclasses.fields(self)
            if f.name == "mode" or getattr(self, f.name) != f.default
        }

    @property
    def is_scaled(self) -> bool:
        return self.mode.startswith(("fast", "promoted"))

    @property
    def has_bias(self) -> bool:
        return self.mode.endswith("bias")

    @property
    def bias_goes_as_c(self) -> bool:
        """With one column, or one k, PyTorch passes a bias as C."""
        return self.mode == "bias" and 1 in (self.n, self.k)

    @property
    def out_dtype(self) -> torch.dtype:
        return DTYPES[self.out if self.is_scaled else self.format]

    @property
    def lead(self) -> tuple[int, ...]:
        return (self.batch,) if self.batch > 1 else ()

    @property
    def largest_operand(self) -> int:
        return self.batch * max(self.m * self.k, self.n * self.k, self.m * self.n)

    @property
    def kind(self) -> Call:
        """What is left without the sizes. A scale of one is a tensor's scale like any other."""
        scales = "tensor" if self.is_scaled and self.scales == "one" else self.scales
        return Call(0, 0, 0, self.format, self.mode, self.layout, scales=scales, out=self.out)

    def without_tf32(self) -> Call:
        """The call that it is to a card before Ampere, which ignores allow_tf32."""
        return dataclasses.replace(self, format="f32") if self.format == "tf32" else self

    def scale_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shapes of the scales of x (m, k) and of w (n, k)."""
        blocks = -(-self.k // SCALE_BLOCK)
        shapes: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
            "row": ((self.m, 1), (self.n, 1)),
            "1x128": ((self.m, blocks), (self.n, blocks)),
            "128x128": ((self.m, blocks), (-(-self.n // SCALE_BLOCK), blocks)),
        }
        return shapes.get(self.scales, ((), ()))


def read_calls(path: Path) -> list[tuple[Call, dict[str, Any]]]:
    """Each line of a JSON lines file, as a call and as it stands."""
    records = [
        json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()
    ]
    return [(Call.from_record(record), record) for record in records]


@dataclasses.dataclass
class Operands:
    a: torch.Tensor  # (m, k)
    b: torch.Tensor  # (k, n)
    addend: torch.Tensor | None = None  # the bias or the matrix
    scale_a: torch.Tensor | None = None
    scale_b: torch.Tensor | None = None


def column_major(matrix: torch.Tensor) -> torch.Tensor:
    flipped = matrix.mT
    return torch.empty(flipped.shape, dtype=matrix.dtype, device=matrix.device).copy_(flipped).mT


def row_major(matrix: torch.Tensor) -> torch.Tensor:
    return column_major(matrix.mT).mT


def arrange(call: Call, draw: Callable[[str, tuple[int, ...]], torch.Tensor]) -> Operands:
    """Asks `draw` for each operand, by name and shape, as f32; casts them and lays them out."""
    lay = {"n": row_major, "t": column_major}
    x = draw("x", (*call.lead, call.m, call.k)).to(DTYPES[call.format])
    # cuBLAS multiplies e5m2 only by e4m3.
    w = draw("w", (*call.lead, call.n, call.k)).to(DTYPES[call.format.replace("e5m2", "e4m3")])
    operands = Operands(lay[call.layout[0]](x), lay[call.layout[1]](w.mT))
    if call.has_bias:
        operands.addend = draw("bias", (call.n,)).to(call.out_dtype)
    elif call.mode == "add":
        operands.addend = draw("c", (*call.lead, call.m, call.n)).to(call.out_dtype)
    if call.scales == "one" and call.is_scaled:
        operands.scale_a = operands.scale_b = torch.ones((), device=x.device)
    elif call.is_scaled:
        shape_x, shape_w = call.scale_shapes()
        scale_x, scale_w = draw("scale_x", shape_x), draw("scale_w", shape_w)
        if "128" in call.scales:
            scale_x = column_major(scale_x)
        if call.scales == "1x128":
            scale_w = column_major(scale_w)
        operands.scale_a, operands.scale_b = scale_x, scale_w.t()
    return operands


def seeded_operands(call: Call, seed: int, device: str) -> Operands:
    """Standard normal operands from NumPy's frozen generator. Scales are uniform in [0.5, 2)."""
    rng = np.random.RandomState(seed)

    def draw(name: str, shape: tuple[int, ...]) -> torch.Tensor:
        is_scale = name.startswith("scale")
        values = rng.uniform(0.5, 2, shape) if is_scale else rng.standard_normal(shape)
        if call.specials and name == "x":
            values[..., :3, :2] = (np.nan, 0), (np.inf, 0), (np.inf, -np.inf)
            values[..., 3, :] = -0.0
        return torch.from_numpy(np.asarray(values, dtype=np.float32))

    # Cast on the CPU, whose NaNs and overflows the card's casts need not share.
    drawn = vars(arrange(call, draw))
    return Operands(**{name: x.to(device) for name, x in drawn.items() if x is not None})


def run(call: Call, x: Operands, out: torch.Tensor | None = None) -> torch.Tensor:
    switches = torch.backends.cuda.matmul
    before = switches.allow_tf32, switches.allow_fp16_accumulation
    switches.allow_tf32 = call.format == "tf32"
    switches.allow_fp16_accumulation = call.f16_accumulation
    try:
        return multiply(call, x, out)
    finally:
        switches.allow_tf32, switches.allow_fp16_accumulation = before


def multiply(call: Call, x: Operands, out: torch.Tensor | None) -> torch.Tensor:
    where: dict[str, Any] = {} if out is None else {"out": out}
    if x.scale_a is not None and x.scale_b is not None:
        return scaled_mm(
            x.a,
            x.b,
            x.scale_a,
            x.scale_b,
            bias=x.addend,
            out_dtype=call.out_dtype,
            use_fast_accum=call.mode.startswith("fast"),
            **where,
        )
    if call.mode == "mv":
        return torch.mv(x.a, x.b[:, 0], **where)
    if x.addend is None:
        return (torch.bmm if call.lead else torch.mm)(x.a, x.b, **where)
    multiply_add = torch.baddbmm if call.lead else torch.addmm
    return multiply_add(x.addend, x.a, x.b, alpha=call.alpha, beta=call.beta, **where)


def raw_bytes(tensor: torch.Tensor) -> bytes:
    return tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()


def sha256(tensor: torch.Tensor) -> str:
    return hashlib.sha256(raw_bytes(tensor)).hexdigest()
