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


class Parts(NamedTuple):
    elements: Array
    scales: Array
    tensor_scale: float


class Quantizer(NamedTuple):
    """The fields of tcemu_blocks that do not depend on the values, and the rule for the scales."""

    kind: BlockFormat
    rows: int
    rule: int
    tensor_scale: float = 0
    least: float = 0

    def describe(self, matrix: Array, blocks: _c.Blocks) -> None:
        """Fills in all but the addresses and the context."""
        blocks.format, blocks.block_rows = self.kind.pointer, self.rows or len(matrix)
        blocks.rows, blocks.columns = matrix.shape
        blocks.row_stride, blocks.column_stride = (x // matrix.itemsize for x in matrix.strides)
        blocks.tensor_scale, blocks.least_magnitude = self.tensor_scale, self.least

    def run(self, x: Array, axis: int, threads: int | None) -> Parts:
        """`axis` is k, along which the elements then lie side by side."""
        kind, values = self.kind, _k_last(x, axis)
        elements = np.empty(values.shape, kind.element.dtype)
        # An empty block has no largest magnitude, and its scale is left as it is.
        scales = (np.empty if x.size else np.ones)(
            _scales_shape(values.shape, kind, self.rows), kind.scale.dtype
        )
        tensor_scale = 1.0
        for matrix, blocks in _matrices(kind, self.rows, threads, values, elements, scales):
            source = matrix if any(matrix.strides) else matrix.copy()
            self.describe(source, blocks)
            _c.quantize_blocks(address(source), format_number(stored_format(x)), self.rule, blocks)
            tensor_scale = blocks.tensor_scale
        return Parts(_k_last(elements, axis), _k_last(scales, axis), tensor_scale)

    def undo(self, parts: Parts, axis: int, to: FormatLike, threads: int | None) -> Array:
        """What the results of `run` stand for. A product with an f32 scale is an f32 first."""
        kind, rows = self.kind, self.rows
        elements, scales = (np.ascontiguousarray(_k_last(as_array(x), axis)) for x in parts[:2])
        wanted = kind.element.dtype, kind.scale.dtype, _scales_shape(elements.shape, kind, rows)
        if (elements.dtype, scales.dtype, scales.shape) != wanted:
            raise ValueError(
                f"{kind.name} has {kind.element} elements, and a {kind.scale} scale for each "
                f"{kind.block or 'row'} of them"
            )
        target = as_format(to)
        values = np.empty(elements.shape, target.dtype)
        for matrix, blocks in _matrices(kind, rows, threads, values, elements, scales):
            blocks.tensor_scale = parts.tensor_scale
            _c.dequantize_blocks(blocks, address(matrix), format_number(target))
        return _k_last(values, axis)


def block_quantizer(format: str, rule: str | None, tensor_scale: float = 0) -> Quantizer:
    kind = block_format(format)
    return Quantizer(kind, 1, 0 if rule is None else parse("scale_rule", rule), tensor_scale)


def fp8_quantizer(
    element: Format, block: tuple[int, int], rule: str | None = None, least: float = 0
) -> Quantizer:
    """Its scales are f32, and multiply the elements.

    Args:
        block: Its lengths across k and along it, where 0 is the whole axis. With (0, 0), one scale
            serves every matrix of a batch.
        rule: "multiply" (the default), "power-of-two" or "divide".
        least: What a block's largest magnitude counts as, at least.
    """
    if (number := _F32_RULES.get(rule or "multiply")) is None:
        raise ValueError(f"the rule for f32 scales is one of {', '.join(_F32_RULES)}, not {rule!r}")
    return Quantizer(_with_f32_scales(element, block[1]), block[0], number, least=least)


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
        parts = Parts(self.elements, self.scales, self.tensor_scale)
        return block_quantizer(self.format, None).undo(parts, self.axis, to, threads)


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
    how = block_quantizer(format, rule, tensor_scale or 0)
    if tensor_scale == 0:
        raise ValueError("tensor_scale must be positive, or None to have it chosen")
    values = as_array(x, "x")
    parts = how.run(values, axis, threads)
    return Quantized(how.kind.name, *parts, axis % values.ndim - values.ndim)


def joint_scale(*tensor_scales: float) -> float:
    """Their product, in f32 as PyTorch forms it for the epilogue's alpha."""
    return float(math.prod(map(np.float32, tensor_scales)))
