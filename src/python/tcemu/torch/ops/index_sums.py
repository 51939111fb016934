"""Operators that add rows or elements by index: scatters, and the gradients of look-ups."""

import ctypes
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _c
from .._narrowing import through_f32
from .._products import Operation, require
from .._registry import NATIVE, aten, implements, splits

_FORMATS = torch.float16, torch.bfloat16, torch.float32
_INDEX_TYPES = torch.int32, torch.int64
_LEFT_OUT = -1
_BAG_SUM, _BAG_MEAN = 0, 1
Use = _c.IndexSumUse

splits(aten._embedding_bag_backward.default)


def _sum_rows(op: Operation, use: Use, targets: Tensor, **fields: Any) -> None:
    """The run is said to vary only if the order of the card's atomics can matter on this data."""
    fields.update(use=use, targets=targets.reshape(-1).long().contiguous(), terms=targets.numel())
    fields["deterministic"] = torch.are_deterministic_algorithms_enabled()
    prepared, order_matters = op.choose("index_sum", **fields), ctypes.c_bool()
    prepared.bind(fields, {"order_matters": ctypes.pointer(order_matters)}).run()
    op.emulator.others.add(dataclasses.replace(prepared.call, varies=order_matters.value))


def _sum_into(
    op: Operation,
    use: Use,
    y: Tensor,
    axes: Sequence[int],
    targets: Tensor,
    x: Tensor,
    **fields: Any,
) -> Tensor:
    """`targets` number y's slices across `axes`. x has the targets' axes, and then y's others."""
    front = y.movedim(tuple(axes), tuple(range(len(axes))))
    width = math.prod(front.shape[len(axes) :])
    rows = front.contiguous()
    matrix = rows.view(math.prod(front.shape[: len(axes)]), width)
    _sum_rows(op, use, targets, x=x.reshape(targets.numel(), width), y=matrix, **fields)
    if rows is not front:
        front.copy_(rows)
    return y


def _places(shape: Sequence[int], pick: Callable[[Tensor], Tensor]) -> Tensor:
    """The row-major numbers of the elements that `pick` takes from a tensor of this shape."""
    places = torch.tensor(0)
    # These grids take no memory, and indexing them makes PyTorch's own checks of the indices.
    for grid, length in zip(
        torch.meshgrid(*map(torch.arange, shape), indexing="ij"), shape, strict=True
    ):
        places = places * length + pick(grid)
    return places


def _result(op: Operation, base: Tensor, *, contiguous: bool = True) -> Tensor:
    layout = torch.contiguous_format if contiguous else torch.preserve_format
    return base if base is op.out else base.clone(memory_format=layout)


@implements(aten.index_put.default, aten._index_put_impl.default, aten._unsafe_index_put.default)
def index_put(
    op: Operation,
    base: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Any:
    if not accumulate or base.dtype not in _FORMATS or values.dtype != base.dtype:
        return NotImplemented
    axes: list[int] = []
    axis = 0
    for index in indices:
        span = index.dim() if index is not None and index.dtype not in _INDEX_TYPES else 1
        axes += [] if index is None else range(axis, axis + span)
        axis += span
    if not axes or axis > base.dim():
        return NotImplemented
    given = [index for index in indices if index is not None]
    targets = _places([base.shape[axis] for axis in axes], lambda x: aten.index.Tensor(x, given))
    # The indices' axes stand in the place of those that they index, if those are adjacent.
    place = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    others = [length for axis, length in enumerate(base.shape) if axis not in axes]
    x = values.expand((*others[:place], *targets.shape, *others[place:]))
    x = x.movedim(tuple(range(place, place + targets.dim())), tuple(range(targets.dim())))
    y = _result(op, base, contiguous=False)
    return _sum_into(op, Use.INDEX_PUT, y, axes, targets, x, slice=math.prod(others[place:]))


def _scatter_rows(
    op: Operation, y: Tensor, dim: int, index: Tensor, x: Tensor, **fields: Any
) -> Tensor:
    targets = _places([y.shape[dim]], lambda x: x.gather(0, index.long()))
    fields["slice"] = math.prod(y.shape[dim + 1 :])
    return _sum_into(op, Use.SCATTER, y, [dim], targets, x.movedim(dim, 0), **fields)


@implements(aten.index_add.default)
def index_add(
    op: Operation, base: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Any:
    if base.dtype not in _FORMATS or source.dtype != base.dtype or index.dtype not in _INDEX_TYPES:
        return NotImplemented
    if not -base.dim() <= dim < base.dim() or index.dim() > 1:
        return NotImplemented
    dim %= base.dim()
    if source.shape != (*base.shape[:dim], index.numel(), *base.shape[dim + 1 :]):
        return NotImplemented
    if alpha != 1:
        if not torch.are_deterministic_algorithms_enabled():
            # The kernel holds it in the tensors' type.
            alpha = source.new_full((), through_f32(alpha, source.dtype)).item()
        x, source = source.reshape(-1), source.new_empty(source.shape)
        op.launch("rescale", x=x, y=source.view(-1), factor=float(alpha))
    return _scatter_rows(op, _result(op, base), dim, index.reshape(-1), source)


def _scatter(op: Operation, y: Tensor, dim: int, index: Tensor, x: Tensor, **fields: Any) -> Tensor:
    x = x[tuple(map(slice, index.shape))]
    others = [axis for axis in range(y.dim()) if axis != dim]
    if all(index.stride(axis) == 0 and index.shape[axis] == y.shape[axis] for axis in others):
        return _scatter_rows(op, y, dim, index.movedim(dim, -1)[(0,) * len(others)], x, **fields)
    targets = _places(y.shape, lambda x: x.gather(dim, index))
    return _sum_into(op, Use.SCATTER, y, range(y.dim()), targets, x, slice=1, **fields)


def _has_zeros_or_nans_to_order(x: Tensor) -> bool:
    return bool((x.isnan() | (x == 0) & x.signbit()).any())


@implements(aten.scatter_reduce.two)
def scatter_reduce(
    op: Operation,
    base: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Any:
    if reduce in ("amax", "amin"):
        return NotImplemented if any(map(_has_zeros_or_nans_to_order, (base, source))) else NATIVE
    if base.dtype not in _FORMATS or source.dtype != base.dtype or index.dtype not in _INDEX_TYPES:
        return NotImplemented
    if reduce not in ("sum", "mean", "prod") or not -base.dim() <= dim < base.dim():
        return NotImplemented
    if not index.numel():
        return NATIVE
    if not base.dim() == index.dim() == source.dim() or any(
        map(int.__gt__, index.shape, source.shape)
    ):
        return NotImplemented
    dim, y = dim % base.dim(), _result(op, base)
    if not include_self:
        y.scatter_(dim, index, int(reduce == "prod"))
    _scatter(op, y, dim, index, source, multiplies=reduce == "prod")
    if reduce != "mean":
        return y
    counts = y.new_full(y.shape, int(include_self))
    _scatter(op, counts, dim, index, source.new_ones(()).expand(index.shape))
    return y.copy_(op.call(aten.div.Tensor, y, counts.masked_fill_(counts == 0, 1)))


@implements(aten.scatter_add.default)
def scatter_add(op: Operation, base: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    return scatter_reduce(op, base, dim, index, source, "sum")


@implements(aten.scatter.reduce)
def scatter(
    op: Operation, base: Tensor, dim: int, index: Tensor, source: Tensor, *, reduce: str
) -> Any:
    names = {"add": "sum", "multiply": "prod"}
    return scatter_reduce(op, base, dim, index, source, names.get(reduce, ""))


def _embedding_gradient(
    op: Operation,
    use: Use,
    grad: Tensor,
    indices: Tensor,
    rows: int,
    padding: int,
    weigh: bool,
    **fields: Any,
) -> Tensor:
    y = grad.new_zeros(rows, grad.shape[1])
    counting = _c.Counting.WEIGH_BY_COUNT if weigh else _c.Counting.IGNORE_COUNT
    targets = indices.masked_fill(indices == padding, _LEFT_OUT)
    _sum_rows(op, use, targets, x=grad, y=y, counting=counting, **fields)
    return y


@implements(aten.embedding_dense_backward.default)
def embedding_backward(
    op: Operation, grad: Tensor, indices: Tensor, rows: int, padding: int, scale_by_frequency: bool
) -> Any:
    if grad.dtype not in _FORMATS or indices.dtype not in _INDEX_TYPES:
        return NotImplemented
    x = grad.reshape(indices.numel(), grad.shape[-1])
    return _embedding_gradient(
        op, Use.EMBEDDING_GRADIENT, x, indices, rows, padding, scale_by_frequency
    )


@implements(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embedding_bag(
    op: Operation,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_by_frequency: bool = False,
    mode: int = _BAG_SUM,
    sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding: int = _LEFT_OUT,
) -> Any:
    count, bags = indices.numel(), offsets.numel() - include_last_offset
    if table.dtype not in _FORMATS or mode not in (_BAG_SUM, _BAG_MEAN) or bags < 1:
        return NotImplemented
    if (
        indices.dim() != 1
        or offsets.dim() != 1
        or not {indices.dtype, offsets.dtype} <= {*_INDEX_TYPES}
    ):
        return NotImplemented
    ends = offsets.new_full((1,), count)
    if offsets[0] != 0 or (offsets.diff(append=ends) < 0).any() or (offsets[bags:] != count).any():
        return NotImplemented
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    owners = torch.bucketize(torch.arange(count), offsets[1:bags].long().contiguous(), right=True)
    kept, y = indices != padding, table.new_zeros(bags, table.shape[1])
    counting = _c.Counting.DIVIDE_BY_COUNT if mode == _BAG_MEAN else _c.Counting.IGNORE_COUNT
    fields = {"sources": indices.long().contiguous(), "weights": weights, "counting": counting}
    _sum_rows(op, Use.BAG, owners.masked_fill(~kept, _LEFT_OUT), x=table, y=y, **fields)
    sizes = owners[kept].bincount(minlength=offsets.numel())
    return y, owners.to(dtype), sizes.to(dtype), indices.new_empty(0, dtype=dtype)


@implements(aten._embedding_bag_dense_backward.default)
def embedding_bag_backward(
    op: Operation,
    grad: Tensor,
    indices: Tensor,
    owners: Tensor,
    sizes: Tensor,
    _largest: Tensor,
    rows: int,
    scale_by_frequency: bool,
    mode: int,
    weights: Tensor | None,
    padding: int = _LEFT_OUT,
) -> Any:
    if grad.dtype not in _FORMATS or mode not in (_BAG_SUM, _BAG_MEAN):
        return NotImplemented
    require(owners.shape == indices.shape, "offset2bag must have the shape of indices")
    divisors = sizes[owners].float() if mode == _BAG_MEAN else None
    fields = {"sources": owners.long().contiguous(), "weights": weights, "divisors": divisors}
    return _embedding_gradient(
        op, Use.BAG_GRADIENT, grad, indices, rows, padding, scale_by_frequency, **fields
    )
