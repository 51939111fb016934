"""Conversion between formats, and packing of those narrower than a byte."""

import math
from typing import Any

import numpy as np

from . import _c
from ._arrays import (
    PACKED_FP4,
    Array,
    ArrayLike,
    address,
    as_array,
    empty,
    is_tensor,
    stored_format,
    type_name,
    view_tensor,
)
from ._formats import Format, FormatLike, as_format, format_number, parse

# Python looks for Ctrl-C between pieces of this many elements.
_PIECE = 1 << 20


def convert(
    x: ArrayLike, to: FormatLike, *, rounding: str = "nearest-even", overflow: str = "ieee"
) -> Any:
    """Returns `x` in another format, each element rounded once.

    A tensor gives a tensor, except in the 4-bit and 6-bit formats, which torch cannot hold.

    Args:
        rounding: "nearest-even", "nearest-away", "toward-zero", "up" or "down".
        overflow: What a value beyond the largest becomes. "ieee": infinity, or NaN in a format
            without one, unless the rounding points toward zero. "saturate": the largest value, as
            in PTX's `cvt.satfinite`. "infinity": infinity under every rounding.
    """
    source, target = as_array(x, "x"), as_format(to)
    rules = parse("rounding", rounding), parse("overflow", overflow)
    result, destination = empty(source.shape, target, tensor=is_tensor(x))
    stored, wanted = format_number(stored_format(source)), format_number(target)
    source, destination = source.ravel(), destination.reshape(-1)
    for start in range(0, source.size, _PIECE):
        piece, into = source[start : start + _PIECE], destination[start:]
        _c.convert(address(piece), stored, address(into), wanted, piece.size, *rules, None)
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def _group(narrow: Format) -> tuple[int, int]:
    """The fewest elements that fill whole bytes, and those bytes."""
    if narrow.bits not in (4, 6):
        raise ValueError(f"only 4-bit and 6-bit formats are packed, not {narrow}")
    bits = math.lcm(narrow.bits, 8)
    return bits // narrow.bits, bits // 8


def _regroup(fields: Array, axis: int, widths: tuple[int, int], counts: tuple[int, int]) -> Array:
    """Recuts a little-endian stream of bits along `axis`, from fields of one width to another."""
    fields = np.moveaxis(fields.view(np.uint8), axis, -1)
    if fields.shape[-1] % counts[0]:
        raise ValueError(f"axis {axis} has length {fields.shape[-1]}, no multiple of {counts[0]}")
    word: type[np.unsignedinteger[Any]] = np.uint8 if widths[0] * counts[0] == 8 else np.uint32
    groups = np.zeros((*fields.shape[:-1], fields.shape[-1] // counts[0]), word)
    for i in range(counts[0]):
        field = fields[..., i :: counts[0]] & (2 ** widths[0] - 1)
        groups |= field.astype(word) << i * widths[0]
    recut = np.empty((*groups.shape[:-1], groups.shape[-1] * counts[1]), np.uint8)
    for i in range(counts[1]):
        recut[..., i :: counts[1]] = (groups >> i * widths[1]) & (2 ** widths[1] - 1)
    return np.moveaxis(recut, -1, axis)


def pack(x: ArrayLike, *, axis: int = -1) -> Array:
    """Packs 4-bit or 6-bit elements into uint8 along `axis`, the first in the lowest bits."""
    array = as_array(x, "x")
    narrow = stored_format(array)
    return _regroup(array, axis, (narrow.bits, 8), _group(narrow))


def is_packed(x: ArrayLike) -> bool:
    return is_tensor(x) and type_name(x) == PACKED_FP4


def unpack(x: ArrayLike, format: FormatLike = "e2m1", *, axis: int = -1) -> Array:
    """Undoes `pack`, for uint8 or `torch.float4_e2m1fn_x2`. The result is a NumPy array."""
    narrow = as_format(format)
    packed = view_tensor(x.cpu(), np.dtype(np.uint8), "x") if is_packed(x) else as_array(x, "x")
    if packed.dtype != np.uint8:
        stored = type_name(x) if hasattr(x, "dtype") else type(x).__name__
        raise TypeError(f"packed elements come as uint8, not {stored}")
    return _regroup(packed, axis, (8, narrow.bits), _group(narrow)[::-1]).view(narrow.dtype)
