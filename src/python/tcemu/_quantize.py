"""Quantisers that make scaled operands: MX, NVFP4, and FP8 with a scale for the tensor."""

import ctypes
import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _c
from ._arrays import Array, ArrayLike, address, as_array, stored_format
from ._formats import BY_NUMBER, Format, FormatLike, as_format, format_number, parse
from ._library import encode, listed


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


def _scales_shape(shape: tuple[int, ...], kind: BlockFormat) -> tuple[int, ...]:
    return *shape[:-1], -(-shape[-1] // kind.block)


def _describe(kind: BlockFormat, elements: Array, scales: Array, tensor_scale: float) -> _c.Blocks:
    """The arrays are contiguous, with their blocks along the last axis."""
    shape = math.prod(elements.shape[:-1]), elements.shape[-1]
    return _c.Blocks(kind.pointer, *shape, address(elements), address(scales), tensor_scale)


@dataclass(frozen=True, eq=False)
class Quantized:
    """NumPy arrays that stand for `elements * scales * tensor_scale`, in blocks along `axis`."""

    format: str
    elements: Array = field(repr=False)
    scales: Array = field(repr=False)
    tensor_scale: float = 1.0
    axis: int = -1

    def dequantize(self, to: FormatLike = "f32") -> Array:
        """The values, rounded once to nearest even. In f64 all are exact."""
        kind, target = block_format(self.format), as_format(to)
        elements, scales = (
            np.ascontiguousarray(np.moveaxis(as_array(x), self.axis, -1))
            for x in (self.elements, self.scales)
        )
        wanted = kind.element.dtype, kind.scale.dtype, _scales_shape(elements.shape, kind)
        if (elements.dtype, scales.dtype, scales.shape) != wanted:
            raise ValueError(
                f"{kind.name} has {kind.element} elements, and a {kind.scale} scale for each "
                f"{kind.block} of them"
            )
        values = np.empty(elements.shape, target.dtype)
        blocks = _describe(kind, elements, scales, self.tensor_scale)
        _c.dequantize_blocks(blocks, address(values), format_number(target))
        return np.moveaxis(values, -1, self.axis)


def quantize(
    x: ArrayLike,
    format: str,
    *,
    axis: int = -1,
    rule: str | None = None,
    tensor_scale: float | None = None,
) -> Quantized:
    """Returns `x` in one of `tcemu.block_formats()`.

    Args:
        axis: The one that blocks lie along, which must be k: -1 for A, and -2 for B.
        rule: How an MX scale is chosen: "floor" (OCP's, the default), "ceil", "even" or "rceil".
        tensor_scale: NVFP4's second level, which multiplies. By default it is chosen from `x`.
    """
    kind = block_format(format)
    if tensor_scale == 0:
        raise ValueError("tensor_scale must be positive, or None to have it chosen")
    values = np.ascontiguousarray(np.moveaxis(as_array(x, "x"), axis, -1))
    elements = np.empty(values.shape, kind.element.dtype)
    scales = np.empty(_scales_shape(values.shape, kind), kind.scale.dtype)
    blocks = _describe(kind, elements, scales, tensor_scale or 0)
    rule_number = 0 if rule is None else parse("scale_rule", rule)
    _c.quantize_blocks(address(values), format_number(stored_format(values)), rule_number, blocks)
    arrays = np.moveaxis(elements, -1, axis), np.moveaxis(scales, -1, axis)
    return Quantized(kind.name, *arrays, blocks.tensor_scale, axis % values.ndim - values.ndim)


def quantize_tensor(x: Array, element: Format) -> tuple[Array, float]:
    """Row-major elements, and the one scale that multiplies them."""
    values, elements = np.ascontiguousarray(x), np.empty(x.shape, element.dtype)
    source = address(values), format_number(stored_format(x)), x.size
    scale = ctypes.c_double()
    _c.quantize_tensor(*source, address(elements), format_number(element), scale)
    return elements, scale.value


def joint_scale(*operands: Quantized) -> float:
    """The product of their tensor scales, in f32 as PyTorch forms it for the epilogue's alpha."""
    return float(math.prod(np.float32(each.tensor_scale) for each in operands))
