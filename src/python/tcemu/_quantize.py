"""Quantisers that make scaled operands: MX, NVFP4, and FP8 under f32 scales."""

import ctypes
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _c
from ._arrays import Array, ArrayLike, address, as_array, stored_format
from ._formats import BY_NUMBER, Format, FormatLike, as_format, format_number, parse
from ._gemm import context
from ._library import encode, listed

_F32_RULES = {
    "multiply": _c.ScaleRule.SCALE_DEFAULT,
    "power-of-two": _c.ScaleRule.SCALE_POWER_OF_TWO,
    "divide": _c.ScaleRule.SCALE_DIVIDE,
}


class BlockFormat(NamedTuple):
    name: str
    element: Format
    scale: Format
    block: int
    pointer: Any


def block_formats() -> tuple[str, ...]:
    """The names that `quantize` takes."""
    return tuple(each.contents.name.decode() for each in listed(_c.block_format_at))


@functools.lru_cache(maxsize=64)
def block_format(name: str) -> BlockFormat:
    found = ctypes.POINTER(_c.BlockFormat)()
    _c.block_format_find(encode(name) or b"", found)
    given = found.contents
    formats = BY_NUMBER[given.element], BY_NUMBER[given.scale]
    return BlockFormat(given.name.decode(), *formats, given.block, found)


def block_formats_in(in_format: Any) -> tuple[BlockFormat, BlockFormat] | None:
    """Those of A and B, if `in_format` names a block format or a pair of them."""
    pair = in_format if isinstance(in_format, tuple | list) else (in_format, in_format)
    if not any(isinstance(name, str) and name.lower().startswith(("mx", "nv")) for name in pair):
        return None
    if len(pair) != 2:
        raise ValueError(f"in_format is one format or a pair, not {in_format!r}")
    a, b = map(block_format, pair)
    if (a.scale, a.block) != (b.scale, b.block):
        raise ValueError(f"{a.name} and {b.name} have different scales, and cannot be multiplied")
    return a, b


@functools.lru_cache(maxsize=64)
def _with_f32_scales(element: Format, depth: int) -> BlockFormat:
    scale = as_format("f32")
    given = _c.BlockFormat(encode(element.name), *map(format_number, (element, scale)), depth)
    return BlockFormat(element.name, element, scale, depth, ctypes.pointer(given))


def _k_last(x: Array, axis: int) -> Array:
    """Its own inverse."""
    return x.swapaxes(axis, -1)


def _scales_shape(shape: tuple[int, ...], kind: BlockFormat, rows: int) -> tuple[int, ...]:
    """Here and below, k is the last axis, and a block has `rows` rows, or with 0, all of them."""
    if not rows and not kind.block:
        return (1,) * len(shape)
    across = -(-shape[-1] // kind.block) if kind.block else 1
    if rows == 1 or len(shape) == 1:
        return *shape[:-1], across
    return *shape[:-2], -(-shape[-2] // rows) if rows else 1, across


def _matrices(
    kind: BlockFormat, rows: int, threads: int | None, values: Array, elements: Array, scales: Array
) -> Iterator[tuple[Array, _c.Blocks]]:
    """The values as matrices that no block straddles. The other two arrays are contiguous."""
    if values.ndim > 2 and rows != 1 and (rows or kind.block):
        for parts in zip(values, elements, scales, strict=True):
            yield from _matrices(kind, rows, threads, *parts)
        return
    shape = math.prod(values.shape[:-1]), values.shape[-1]
    blocks = _c.Blocks(kind.pointer, *shape, address(elements), address(scales))
    blocks.block_rows, blocks.context = rows or shape[0], ctypes.pointer(context(threads))
    yield values.reshape(shape), blocks


def _quantize(
    x: Array,
    kind: BlockFormat,
    rows: int,
    axis: int,
    rule: int,
    threads: int | None,
    **fields: float,
) -> tuple[Array, Array, float]:
    """Elements with k contiguous, their scales, and the tensor's. `fields` are tcemu_blocks'."""
    values = _k_last(x, axis)
    elements = np.empty(values.shape, kind.element.dtype)
    # An empty block has no largest magnitude, and its scale is left as it is.
    scales = (np.empty if x.size else np.ones)(
        _scales_shape(values.shape, kind, rows), kind.scale.dtype
    )
    tensor_scale = 1.0
    for matrix, blocks in _matrices(kind, rows, threads, values, elements, scales):
        source = matrix if any(matrix.strides) else matrix.copy()
        blocks.row_stride, blocks.column_stride = (step // x.itemsize for step in source.strides)
        for name, value in fields.items():
            setattr(blocks, name, value)
        _c.quantize_blocks(address(source), format_number(stored_format(x)), rule, blocks)
        tensor_scale = blocks.tensor_scale
    return _k_last(elements, axis), _k_last(scales, axis), tensor_scale


def _dequantize(
    given: "Quantized", kind: BlockFormat, rows: int, to: FormatLike, threads: int | None
) -> Array:
    elements, scales = (
        np.ascontiguousarray(_k_last(as_array(x), given.axis))
        for x in (given.elements, given.scales)
    )
    wanted = kind.element.dtype, kind.scale.dtype, _scales_shape(elements.shape, kind, rows)
    if (elements.dtype, scales.dtype, scales.shape) != wanted:
        raise ValueError(
            f"{kind.name} has {kind.element} elements, and a {kind.scale} scale for each "
            f"{kind.block or 'row'} of them"
        )
    target = as_format(to)
    values = np.empty(elements.shape, target.dtype)
    for matrix, blocks in _matrices(kind, rows, threads, values, elements, scales):
        blocks.tensor_scale = given.tensor_scale
        _c.dequantize_blocks(blocks, address(matrix), format_number(target))
    return _k_last(values, given.axis)


@dataclass(frozen=True, eq=False)
class Quantized:
    """NumPy arrays that stand for `elements * scales * tensor_scale`, in blocks along `axis`."""

    format: str
    elements: Array = field(repr=False)
    scales: Array = field(repr=False)
    tensor_scale: float = 1.0
    axis: int = -1

    def dequantize(self, to: FormatLike = "f32", *, threads: int | None = None) -> Array:
        """The values, rounded once to nearest even. In f64 all are exact."""
        return _dequantize(self, block_format(self.format), 1, to, threads)


def quantize(
    x: ArrayLike,
    format: str,
    *,
    axis: int = -1,
    rule: str | None = None,
    tensor_scale: float | None = None,
    threads: int | None = None,
) -> Quantized:
    """Returns `x` in one of `tcemu.block_formats()`.

    Args:
        axis: The one that blocks lie along, which must be k: -1 for A, and -2 for B.
        rule: How an MX scale is chosen: "floor" (OCP's, the default), "ceil", "even" or "rceil".
        tensor_scale: NVFP4's second level, which multiplies. By default it is chosen from `x`.
        threads: At most. By default $TCEMU_THREADS, or else one for each core.
    """
    kind = block_format(format)
    if tensor_scale == 0:
        raise ValueError("tensor_scale must be positive, or None to have it chosen")
    values, number = as_array(x, "x"), 0 if rule is None else parse("scale_rule", rule)
    parts = _quantize(values, kind, 1, axis, number, threads, tensor_scale=tensor_scale or 0)
    return Quantized(kind.name, *parts, axis % values.ndim - values.ndim)


def quantize_fp8(
    x: Array,
    element: Format,
    block: tuple[int, int],
    *,
    axis: int = -1,
    rule: str | None = None,
    least: float = 0,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Elements, and the f32 scales that multiply them, both with the axes of `x`.

    Args:
        block: Its lengths across k and along it, where 0 is the whole axis. With (0, 0), one scale
            serves every matrix of a batch.
        axis: k, which is -1 or -2.
        rule: "multiply" (the default), "power-of-two" or "divide".
        least: What a block's largest magnitude counts as, at least.
    """
    if (number := _F32_RULES.get(rule or "multiply")) is None:
        raise ValueError(f"the rule for f32 scales is one of {', '.join(_F32_RULES)}, not {rule!r}")
    kind = _with_f32_scales(element, block[1])
    return _quantize(x, kind, block[0], axis, number, threads, least_magnitude=least)[:2]


def dequantize_fp8(
    elements: Array,
    scales: Array,
    block: tuple[int, int],
    to: FormatLike = "f32",
    *,
    axis: int = -1,
    threads: int | None = None,
) -> Array:
    """What the results of `quantize_fp8` stand for: products in f32, and then in `to`."""
    kind = _with_f32_scales(stored_format(elements), block[1])
    return _dequantize(Quantized(kind.name, elements, scales, 1, axis), kind, block[0], to, threads)


def joint_scale(*operands: Quantized) -> float:
    """The product of their tensor scales, in f32 as PyTorch forms it for the epilogue's alpha."""
    return float(math.prod(np.float32(each.tensor_scale) for each in operands))
