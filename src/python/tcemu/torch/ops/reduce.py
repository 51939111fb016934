"""Sums, means, products, extremes, variances and norms, in the order of CUDA's reduce kernel.

Where a handler returns NotImplemented for bad arguments, PyTorch's own kernel raises the error.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._c import Statistic
from .._narrowing import through_f32
from .._products import Operation
from .._registry import FLOATING, NATIVE, aten, implements, splits

Dims = int | Sequence[int] | None
_NARROW = (torch.float16, torch.bfloat16)

splits(aten.logsumexp.default, aten.dist.default)


def axis_of(x: Tensor, dim: int) -> int | None:
    """Counted from 0, or None if it is out of range. A scalar has one axis, as in PyTorch."""
    rank = max(x.dim(), 1)
    return dim % rank if -rank <= dim < rank else None


def result_type(op: Operation, x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    """Where no type is asked for, an `out` decides it."""
    return dtype or (op.out.dtype if isinstance(op.out, Tensor) else x.dtype)


def doubt_nans(op: Operation, result: Tensor) -> None:
    """For where the card hands on a NaN's bits, by rules that depend on each instruction."""
    if result.isnan().any():
        op.emulator.doubt(op.name, "the bits of its NaNs are not modelled")


def _hands_on_nans(statistic: Statistic, dtype: torch.dtype, order: float) -> bool:
    if statistic in (Statistic.LARGEST, Statistic.SMALLEST):
        return dtype is torch.bfloat16  # It goes from thread to thread as an f32.
    return dtype is torch.float64 or (dtype is torch.float32 and math.isinf(order))


def _axes(x: Tensor, dims: Dims) -> set[int] | None:
    """None unless they are in range and distinct. To name none is to name all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.dim())
    axes = {axis for dim in listed if (axis := axis_of(x, dim)) is not None}
    return axes if len(axes) == len(listed) else None


def reduced(
    op: Operation,
    statistic: Statistic,
    x: Tensor,
    dims: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    *,
    with_mean: bool = False,
    **fields: Any,
) -> Any:
    """Reduces as the card does, for other handlers too. It returns a new tensor, or with the mean
    two. It returns NotImplemented for an empty x, for bad axes and for other than real types.
    """
    dtype, axes = dtype or x.dtype, _axes(x, dims)
    if axes is None or not x.numel() or dtype not in FLOATING or x.is_complex():
        return NotImplemented
    # The kernel itself widens 16 bits to f32. Any other change of type is a copy beforehand.
    if not (x.dtype in _NARROW and dtype is torch.float32):
        x = through_f32(x, dtype).to(dtype)
    kept = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
    shape = kept if keepdim else [n for axis, n in enumerate(x.shape) if axis not in axes]
    results = [torch.empty(shape, dtype=dtype) for _ in range(1 + with_mean)]
    views = results
    if not keepdim:
        steps = iter(results[0].stride())
        strides = [0 if axis in axes else next(steps) for axis in range(x.dim())]
        views = [each.as_strided(kept, strides) for each in results]
    mean = views[1] if with_mean else None
    op.launch("reduce", x=x, mean=mean, y=views[0], statistic=statistic, **fields)
    if _hands_on_nans(statistic, x.dtype, fields.get("order", 0)):
        doubt_nans(op, results[0])
    return tuple(results) if with_mean else results[0]


def _register_total(statistic: Statistic, *overloads: Any) -> None:
    @implements(*overloads, any_dtype=True)
    def total(
        op: Operation,
        x: Tensor,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        dtype: torch.dtype | None = None,
    ) -> Any:
        if statistic is Statistic.MEAN:
            if (dtype or x.dtype) not in FLOATING:
                return NotImplemented
            if not x.numel():
                nans = aten.mean.dim(x, dim, keepdim, dtype=result_type(op, x, dtype))
                return nans.fill_(math.nan)
        elif not x.numel():
            return NATIVE
        return reduced(op, statistic, x, dim, keepdim, result_type(op, x, dtype))


_register_total(Statistic.SUM, aten.sum.default, aten.sum.dim_IntList)
_register_total(Statistic.NAN_SUM, aten.nansum.default)
_register_total(Statistic.MEAN, aten.mean.default, aten.mean.dim)
_register_total(Statistic.PRODUCT, aten.prod.default, aten.prod.dim_int)


@implements(aten.trace.default)
def trace(op: Operation, x: Tensor) -> Any:
    return reduced(op, Statistic.SUM, x.diagonal()) if x.dim() == 2 else NotImplemented


@implements(aten.amax.default)
def amax(op: Operation, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Any:
    return reduced(op, Statistic.LARGEST, x, dim, keepdim)


@implements(aten.amin.default)
def amin(op: Operation, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Any:
    return reduced(op, Statistic.SMALLEST, x, dim, keepdim)


@implements(aten.max.default)
def max_of_all(op: Operation, x: Tensor) -> Any:
    return amax(op, x.contiguous())


@implements(aten.min.default)
def min_of_all(op: Operation, x: Tensor) -> Any:
    return amin(op, x.contiguous())


@implements(aten.aminmax.default)
def aminmax(op: Operation, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Any:
    x = x.contiguous() if dim is None else x
    least = amin(op, x, dim, keepdim)
    return least if least is NotImplemented else (least, amax(op, x, dim, keepdim))


@implements(aten.argmax.default, aten.argmin.default)
def first_extreme(op: Operation, *args: Any, **kwargs: Any) -> Any:
    """Both devices take the first NaN, or else the first of the equal elements."""
    return NATIVE


def _register_extreme_with_index(overload: Any) -> None:
    """The CPU picks the same elements: max and min the first, cummax and cummin the last."""

    @implements(overload)
    def extreme(op: Operation, x: Tensor, *args: Any) -> Any:
        result = overload(x, *args)
        if x.dtype is torch.bfloat16:
            doubt_nans(op, result[0])
        return result


for _overload in aten.max.dim, aten.min.dim, aten.cummax.default, aten.cummin.default:
    _register_extreme_with_index(_overload)


def _register_moments(overload: Any, statistic: Statistic, with_mean: bool) -> None:
    @implements(overload)
    def moments(
        op: Operation,
        x: Tensor,
        dim: Dims = None,
        *,
        correction: float | None = None,
        keepdim: bool = False,
    ) -> Any:
        less = 1.0 if correction is None else float(correction)
        dtype = result_type(op, x, None)
        return reduced(op, statistic, x, dim, keepdim, dtype, with_mean=with_mean, correction=less)


_register_moments(aten.var.correction, Statistic.VARIANCE, False)
_register_moments(aten.std.correction, Statistic.DEVIATION, False)
_register_moments(aten.var_mean.correction, Statistic.VARIANCE, True)
_register_moments(aten.std_mean.correction, Statistic.DEVIATION, True)


def _has_norm(x: Tensor, order: Any, dtype: torch.dtype) -> bool:
    """Whether PyTorch accepts these, and the library has the arithmetic."""
    if isinstance(order, complex) or torch.promote_types(x.dtype, dtype) is not dtype:
        return False
    return dtype is not torch.float64 or order in (0, 1, 2, math.inf, -math.inf)


@implements(aten.linalg_vector_norm.default)
def vector_norm(
    op: Operation,
    x: Tensor,
    order: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Any:
    dtype, axes = dtype or x.dtype, _axes(x, dim)
    if axes is None or not _has_norm(x, order, dtype):
        return NotImplemented
    # PyTorch takes the norm of one element to be its magnitude, unless a scalar's axis is named.
    if order and all(x.dim() and x.shape[axis] == 1 for axis in axes):
        order = 1
    return reduced(op, Statistic.NORM, x, dim, keepdim, dtype, order=float(order))


@implements(aten.norm.Scalar, aten.norm.ScalarOpt_dtype)
@implements(aten.norm.ScalarOpt_dim, aten.norm.ScalarOpt_dim_dtype)
def norm(op: Operation, x: Tensor, order: float | None = 2, *args: Any, **kwargs: Any) -> Any:
    return vector_norm(op, x, 2 if order is None else order, *args, **kwargs)


def _is_packed(x: Tensor) -> bool:
    """Whether its elements fill one run of memory, in any order of the axes."""
    return x.permute(sorted(range(x.dim()), key=x.stride, reverse=True)).is_contiguous()


@implements(aten._foreach_norm.Scalar)
def foreach_norm(
    op: Operation, tensors: list[Tensor], order: float = 2, dtype: torch.dtype | None = None
) -> Any:
    if not all(x.dtype in FLOATING and _has_norm(x, order, dtype or x.dtype) for x in tensors):
        return NotImplemented
    if not all(x.numel() for x in tensors) and not 0 <= order < math.inf:
        return NotImplemented
    together = order in (1, 2, math.inf) and all(
        x.dtype is tensors[0].dtype and _is_packed(x) for x in tensors
    )

    def one(x: Tensor) -> Any:
        wanted = dtype or x.dtype
        if not x.numel():
            return torch.zeros((), dtype=wanted)
        if not together:
            return vector_norm(op, x, order, dtype=dtype)
        flat = x.as_strided((x.numel(),), (1,))
        if wanted is torch.float64 and x.dtype is not wanted:
            # The kernel widens as it reads, so the copy must be aligned as the original is.
            shift = int(x.storage_offset()) % 4
            flat = torch.empty(shift + x.numel(), dtype=wanted)[shift:].copy_(flat)
        return reduced(op, Statistic.NORM, flat, dtype=wanted, order=float(order), in_list=True)

    return [one(x) for x in tensors]
