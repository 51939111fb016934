"""Conversions, and ranges of numbers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._elementwise import FORMATS, checked, compute
from .._products import Operation
from .._registry import NATIVE, aten, implements, splits
from .._report import RAN_NATIVELY

# The card converts to a narrower integer by way of one of these, and drops the upper bits.
_WIDE_INTEGERS = {
    torch.int64: torch.int64,
    torch.uint8: torch.int64,
    torch.int32: torch.int32,
    torch.int16: torch.int32,
    torch.int8: torch.int32,
}
_WIDEN_F16 = {torch.bfloat16, torch.float32, torch.float64}


def _to_integers(x: Tensor, wide: torch.dtype) -> Tensor:
    """PTX's cvt saturates. It gives 0 for a NaN, unless either type has 64 bits."""
    limits = torch.iinfo(wide)
    of_nan = limits.min if 8 in (wide.itemsize, x.itemsize) else 0
    y = x.to(wide).masked_fill_(x >= float(limits.max + 1), limits.max)
    return y.masked_fill_(x.isnan(), of_nan)


def _needs_handling(x: Tensor, dtype: torch.dtype | None) -> bool:
    return x.is_floating_point() and dtype not in (None, x.dtype, torch.bool) and not x.is_neg()


def _convert(op: Operation, y: Tensor, x: Tensor) -> Any:
    """The CPU's conversions differ only in NaNs, and in integers that overflow."""
    if y.dtype in FORMATS and (x.dtype in FORMATS or y.dtype is not torch.float32):
        return compute(op, b"cast", y, x)
    if x.dtype is torch.float8_e5m2:
        # Its conversion multiplies the magnitude, and then restores the sign.
        signs = x.float()
        x = compute(op, b"cast", torch.empty_like(signs), x.half())
        compute(op, b"copysign", x, x, signs)
    elif x.dtype is torch.float16:
        x = compute(op, b"cast", torch.empty_like(x, dtype=torch.float32), x)
    if y.dtype in _WIDE_INTEGERS:
        x = _to_integers(x if x.itemsize == 8 else x.float(), _WIDE_INTEGERS[y.dtype])
    elif not (y.is_floating_point() or y.is_complex()):
        op.emulator.doubt(op.name, RAN_NATIVELY)
    y.copy_(x)
    if y.dtype is torch.float8_e4m3fn and ((x.float().abs() > 464) & ~y.isnan()).any():
        op.emulator.doubt(op.name, "saturated, where PyTorch 2.11 overflows to NaN")
    return y


@implements(aten._to_copy.default, any_dtype=True)
def to_copy(
    op: Operation,
    x: Tensor,
    dtype: torch.dtype | None = None,
    non_blocking: bool = False,
    **options: Any,
) -> Any:
    if not _needs_handling(x, dtype):
        return NATIVE
    y = torch.empty_like(x, dtype=dtype, **options)
    return _convert(op, y, x) if y.is_cpu else NATIVE


@implements(aten.copy_.default, any_dtype=True)
def copy(op: Operation, y: Tensor, x: Tensor, non_blocking: bool = False) -> Any:
    if not isinstance(x, Tensor) or not _needs_handling(x, y.dtype) or y.is_neg():
        return NATIVE
    try:
        return _convert(op, y, x)
    except ValueError:
        return NATIVE  # They overlap or do not broadcast, which PyTorch refuses.


def _widens_f16(tensors: Sequence[Tensor], _dim: int = 0) -> bool:
    """Whether an operator that only moves them would, which gives NaNs other bits on a card."""
    dtypes = {x.dtype for x in tensors}
    return torch.float16 in dtypes and not dtypes.isdisjoint(_WIDEN_F16)


def _widened(op: Operation, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [to_copy(op, x, torch.float32) if x.dtype is torch.float16 else x for x in tensors]


@implements(aten.cat.default, any_dtype=True, only_if=_widens_f16)
def cat(op: Operation, tensors: Sequence[Tensor], dim: int = 0) -> Any:
    return torch.cat(_widened(op, tensors), dim, out=op.out)


@implements(aten.where.self, any_dtype=True)
def where(op: Operation, condition: Tensor, x: Tensor, y: Tensor) -> Any:
    if bool(x.dim()) != bool(y.dim()) or not _widens_f16((x, y)):
        return NATIVE
    x, y = _widened(op, (x, y))
    return torch.where(condition, x, y)


@implements(aten.scalar_tensor.default, any_dtype=True)
def scalar_tensor(_op: Operation, value: float, dtype: torch.dtype | None = None, **_: Any) -> Any:
    """Only a card refuses an overflow here, as in `torch.where(mask, halves, -1e9)`."""
    if dtype in FORMATS:
        checked(value, dtype)
    return NATIVE


def _indices(count: int) -> Tensor:
    return torch.arange(count, device="cpu").float()


def _options(op: Operation, options: dict[str, Any]) -> dict[str, Any]:
    return options if op.out is None else {"dtype": op.out.dtype, "device": "cpu"}


@implements(aten.arange.out, aten.arange.start_out, any_dtype=True)
@implements(aten.arange.default, aten.arange.start, aten.arange.start_step, any_dtype=True)
def arange(op: Operation, *bounds: Any, **options: Any) -> Any:
    """The CPU finds the length and the type, and refuses what a card would."""
    y = torch.arange(*bounds, **_options(op, options))
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    if y.dtype in FORMATS:
        ramp = _indices(len(y))
        return compute(op, b"cast", y, compute(op, b"add", ramp, start, ramp, step))
    return y if not y.is_floating_point() or start % 1 == step % 1 == 0 else NotImplemented


@implements(aten.linspace.default, aten.linspace.out, any_dtype=True)
def linspace(op: Operation, start: float, end: float, steps: int, **options: Any) -> Any:
    y = torch.linspace(start, end, steps, **_options(op, options))
    if steps < 2:
        return y
    if y.dtype not in FORMATS:
        return NotImplemented
    half = steps // 2
    indices = torch.cat([_indices(half), -_indices(steps - half).flip(0)]).to(y.dtype)
    return compute(op, b"linspace", y, indices, start, end, steps - 1)


@implements(aten.logspace.default, aten.logspace.out, any_dtype=True)
def logspace(
    op: Operation, start: float, end: float, steps: int, base: float = 10, **options: Any
) -> Any:
    y = linspace(op, start, end, steps, **options) if steps > 1 else NATIVE
    return compute(op, b"pow", y, base, y) if isinstance(y, Tensor) else y


for _packet in aten.linspace, aten.logspace:
    splits(_packet.Tensor_Tensor, _packet.Tensor_Scalar, _packet.Scalar_Tensor)
for _name in "hann", "hamming", "bartlett", "blackman":
    _packet = getattr(aten, f"{_name}_window")
    splits(*(getattr(_packet, each) for each in _packet.overloads()))
