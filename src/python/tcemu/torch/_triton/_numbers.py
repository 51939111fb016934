"""The card's scalar instructions, on NumPy arrays that have their formats' own types."""

import functools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ... import _c
from ..._arrays import Array, address, stored_format
from ..._convert import convert
from ..._formats import format_number, parse
from ..._math import cuda_math

F16, F32, F64 = map(np.dtype, ("float16", "float32", "float64"))
BF16 = np.dtype(ml_dtypes.bfloat16)
E5M2 = np.dtype(ml_dtypes.float8_e5m2)
_SMALLEST_NORMAL = np.float32(2.0**-126)
_INTEGERS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_rounding = functools.cache(functools.partial(parse, "rounding"))


def bits(x: Array) -> Array:
    return x.view(_INTEGERS[x.itemsize])


def same_bits(x: Array, y: Array) -> bool:
    return bool((bits(x) == bits(y)).all())


def has_nans(x: Array) -> bool:
    if x.itemsize == 2:  # NumPy compares these slowly.
        return bool((bits(x) & 0x7FFF).max(initial=0) > (0x7C00 if x.dtype == F16 else 0x7F80))
    return bool(np.count_nonzero(x != x))


def with_card_nans(x: Array) -> Array:
    """Changes a new result. An instruction's NaN has every bit but the sign, except in f64."""
    if x.itemsize < 8 and has_nans(x):
        bits(x)[x != x] = np.iinfo(_INTEGERS[x.itemsize]).max
    return x


def has_other_nans(x: Array) -> bool:
    """Whether there is one that is not an instruction's."""
    return x.dtype.kind not in "iub" and not same_bits(
        nans := x[x != x], with_card_nans(nans.copy())
    )


def flushed(x: Array) -> Array:
    """An f32 subnormal becomes a zero of its sign."""
    tiny = np.abs(x) < _SMALLEST_NORMAL
    return np.where(tiny, np.copysign(np.float32(0), x), x) if tiny.any() else x


def with_flushing(function: Callable[..., Array]) -> Callable[..., Array]:
    """Its .ftz form."""
    return lambda *args: flushed(with_card_nans(np.array(function(*map(flushed, args)))))


def special(name: str) -> Callable[..., Array]:
    return functools.partial(cuda_math, name, threads=1)


def fma(a: Array, b: Array, c: Array, rounding: str = "nearest-even") -> Array:
    rows = np.empty((3, *np.broadcast(a, b, c).shape), a.dtype)
    rows[0], rows[1], rows[2] = a, b, c
    start, step = address(rows), rows.strides[0]
    starts = start, start + step, start + 2 * step, start
    _c.fma(*starts, format_number(stored_format(rows)), rows.size // 3, _rounding(rounding))
    return rows[0, ...]


def extreme(x: Array, y: Array, *, largest: bool, keeps_nans: bool) -> Array:
    """PTX's max and min, to which -0 is below +0."""
    pick = ((np.fmin, np.minimum), (np.fmax, np.maximum))[largest][keeps_nans]
    result: Array = pick(x, y)
    if (equal := x == y).any():
        sign_decides = bits(x) & bits(y) if largest else bits(x) | bits(y)
        result = np.where(equal, sign_decides.view(x.dtype), result)
    return with_card_nans(result)


def quotient_factors(x: Array, y: Array, *, by_constant: bool) -> tuple[Array, Array]:
    """div.full.f32 is the product of these two. ptxas itself inverts a constant, correctly."""
    size = np.abs(y)
    if ((size > 2.0**126) | (size < _SMALLEST_NORMAL)).any():
        scale = np.select([size > 2.0**126, size < _SMALLEST_NORMAL], [0.25, 2.0**24], 1).astype(
            F32
        )
        x, y = x * scale, y * scale
    return x, np.reciprocal(y) if by_constant else special("rcp.approx.ftz.f32")(y)


def remainder(x: Array, y: Array) -> Array:
    """LLVM's formula for x % y, which unlike fmod is not exact."""
    a, b = (each if each.itemsize >= 4 else each.astype(F32) for each in (x, y))
    result = with_card_nans(fma(-np.trunc(a / b), b, a).astype(x.dtype))
    return np.where(np.isinf(b), x, result)


def to_float(x: Array, target: np.dtype[Any], rounding: str = "nearest-even") -> Array:
    """From a float. FP8 saturates, and only bf16 and f64 carry a NaN's other bits across."""
    if x.dtype == E5M2 and target == BF16:
        # Triton moves the bits and multiplies, so infinities and NaNs come out as numbers.
        moved = (x.view(np.uint8).astype(np.uint16) & 0x7F) << 5
        return np.asarray(np.copysign(moved.view(BF16).astype(F32) * 2.0**112, bits(x)), BF16)
    if x.dtype == F32 and target == E5M2 and rounding == "toward-zero":
        high_bytes: Array = (bits(to_float(x, F16, rounding)) >> 8).astype(np.uint8).view(E5M2)
        return high_bytes
    if x.itemsize < target.itemsize:
        result = x.astype(target)
    else:
        overflow = "saturate" if target.itemsize == 1 else "ieee"
        result = convert(x, target, rounding=rounding, overflow=overflow)
    return (
        result
        if F64 in (x.dtype, target) or (x.dtype, target) == (BF16, F32)
        else (with_card_nans(result))
    )


def to_tf32(x: Array, rounding: str = "nearest-away") -> Array:
    return np.where(x != x, (bits(x) & ~0x1FFF).view(F32), convert(x, "tf32", rounding=rounding))


def to_integer(x: Array, target: np.dtype[Any]) -> Array:
    """Toward zero, and saturating. Eight bits are cut from the result for sixteen."""
    wide = np.dtype(f"{target.kind}{max(target.itemsize, 2)}")
    values, limits = np.trunc(x.astype(F64)), np.iinfo(wide)
    result: Array = values.clip(limits.min).astype(wide)
    result[values >= limits.max] = limits.max
    lowest = bits(result).dtype.type(-1) << (8 * wide.itemsize - 1)
    bits(result)[values != values] = lowest if 8 in (wide.itemsize, x.itemsize) else 0
    return result.astype(target)


def from_integer(x: Array, target: np.dtype[Any], rounding: str = "nearest-even") -> Array:
    if target.itemsize >= 4 and rounding == "nearest-even":
        return x.astype(target)
    if target == F64:
        return fma((x >> 16).astype(F64), np.full(1, 2.0**16), (x & 0xFFFF).astype(F64), rounding)
    if x.itemsize == 8:
        # An f64 cannot hold the low bits of a large one, so they become one sticky bit.
        sticky = x >> 11 << 11 | ((x & 2047) != 0).astype(x.dtype) << 11
        x = np.where(np.abs(x.astype(F64)) >= 2.0**53, sticky, x)
    return to_float(x.astype(F64), target, rounding)
