"""Turns matmul's arguments into what the resolver takes."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _c
from ._arrays import Array, ArrayLike, address, as_array, empty, is_tensor
from ._card import Resolution, card, request
from ._convert import is_packed, unpack
from ._formats import BY_NUMBER
from ._gemm import context, matmul_args
from ._quantize import Quantized, block_format, joint_scale
from ._units import InputFormats, pair_of

_NAMES = "a", "b"
_OF_OPERANDS = {"alpha", "beta", "bias", "scale_a", "scale_b", "scale_block"}
_OF_REQUEST = {"instruction", "in_format", "acc_format", "out_format", "unit", "plan"}


def _factor(given: ArrayLike, index: int) -> Array:
    """Packed elements lie along k, which is A's last axis and B's last but one."""
    if is_packed(given):
        return unpack(given, axis=max(-1 - index, -given.dim()))
    return as_array(given, _NAMES[index])


def _is_plain(given: ArrayLike, array: Array) -> bool:
    """Lists and wide integers are held as f64, but suggest no format."""
    return array.dtype == np.float64 and "f" not in str(getattr(given, "dtype", ""))


def _scales_of(given: Quantized, index: int) -> Array:
    rank = given.elements.ndim
    axis = max(-1 - index, -rank)
    if given.axis not in (axis, axis + rank):
        raise ValueError(
            f"the blocks of {_NAMES[index]} must lie along k: quantise it with axis={axis}"
        )
    return given.scales if rank > 1 else np.expand_dims(given.scales, index)


class Operands:
    """`args` describes them to C, and keeps their arrays alive."""

    def __init__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike | None = None,
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        bias: ArrayLike | None = None,
        scale_a: ArrayLike | None = None,
        scale_b: ArrayLike | None = None,
        scale_block: tuple[int, int, int] | None = None,
    ) -> None:
        self.has_tensor = is_tensor(a) or is_tensor(b) or is_tensor(c)
        if scale_block is not None and not (
            len(scale_block) == 3 and all(0 < operator.index(n) < 2**62 for n in scale_block)
        ):
            raise ValueError(f"scale_block is (rows, columns, depth), all positive: {scale_block}")
        factors, scales = [a, b], [scale_a, scale_b]
        quantized = {i: each for i, each in enumerate(factors) if isinstance(each, Quantized)}
        self._block_formats = {i: each.format for i, each in quantized.items()}
        if quantized and (scale_a is not None or scale_b is not None):
            raise ValueError("quantised operands have their own scale_a and scale_b")
        if len({block_format(each.format).scale for each in quantized.values()}) > 1:
            raise ValueError(f"{a.format} and {b.format} have different scales")
        for i, each in quantized.items():
            factors[i], scales[i] = each.elements, _scales_of(each, i)
            scale_block = 1, 1, block_format(each.format).block
        alpha = alpha * joint_scale(*(each.tensor_scale for each in quantized.values()))

        arrays = {name: _factor(factors[i], i) for i, name in enumerate(_NAMES)}
        self._plain = tuple(map(_is_plain, factors, arrays.values()))
        optional = {"c": c, "bias": bias, "scale_a": scales[0], "scale_b": scales[1]}
        arrays |= {name: as_array(x, name) for name, x in optional.items() if x is not None}
        self.args = matmul_args(arrays, float(alpha), float(beta), scale_block or (0, 0, 0))

    def request(self, in_format: InputFormats | None = None, **options: Any) -> _c.Request:
        """`_card.request`, with what these operands have to say about their formats."""
        if len(self._block_formats) == 2:
            in_format = None
        elif self._block_formats:
            if in_format is None:
                raise ValueError("quantise both operands, or name a block format as in_format")
            in_format = [self._block_formats.get(i, x) for i, x in enumerate(pair_of(in_format))]
        plain = tuple(_c.Format.F64 if each else _c.Format.NO_FORMAT for each in self._plain)
        return request(in_format=in_format, plain_numbers=plain, **options)


class Options(NamedTuple):
    """matmul's options, by what takes them."""

    of_operands: dict[str, Any]
    of_request: dict[str, Any]
    context: _c.Context


def sort_options(given: Mapping[str, Any]) -> Options:
    if unknown := given.keys() - _OF_OPERANDS - _OF_REQUEST - {"threads", "kernel"}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return Options(
        {name: given[name] for name in given.keys() & _OF_OPERANDS},
        {name: given[name] for name in given.keys() & _OF_REQUEST},
        context(given.get("threads"), given.get("kernel")),
    )


def choose(
    a: ArrayLike, b: ArrayLike, c: ArrayLike | None, gpu: str, given: Mapping[str, Any], **more: Any
) -> tuple[Operands, Resolution, _c.Context]:
    """Resolves a call that has matmul's arguments. `more` are fields of tcemu_request."""
    options = dict(given)
    tables = options.pop("plan_tables", ())
    of_operands, of_request, how = sort_options(options)
    operands = Operands(a, b, c, **of_operands)
    wanted = operands.request(**of_request, **more)
    return operands, Resolution(card(gpu, tables), wanted, operands.args), how


def new_result(operands: Operands, resolution: Resolution) -> tuple[ArrayLike, int]:
    """An empty result of the kind that the operands are, and its address."""
    outline = resolution.fields.result
    shape = tuple(outline.shape[: outline.rank])
    result, view = empty(shape, BY_NUMBER[outline.format], tensor=operands.has_tensor)
    return result, address(view)
