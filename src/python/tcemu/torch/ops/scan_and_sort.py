"""Running sums and products, and where equal elements go in sorts and selections."""

from typing import Any

import torch
from torch import Tensor

from .._products import Operation
from .._registry import FLOATING, NATIVE, aten, implements
from .reduce import axis_of, doubt_nans, result_type

_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


@implements(aten.cumsum.default, aten.cumprod.default, any_dtype=True)
def scan(op: Operation, x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    axis, dtype = axis_of(x, dim), result_type(op, x, dtype)
    if axis is None or dtype not in FLOATING or x.is_complex():
        return NotImplemented
    if not x.dim() or not x.numel():
        return NATIVE
    y = torch.empty(x.shape, dtype=dtype)
    if x.dtype is not dtype:
        # A scan may copy its first element, so the card's conversion of a NaN can show.
        x = op.call(aten.copy_.default, torch.empty_like(y), x)
    multiplies, deterministic = "prod" in op.name, torch.are_deterministic_algorithms_enabled()
    op.launch("scan", x=x, y=y, axis=axis, multiplies=multiplies, deterministic=deterministic)
    if dtype is torch.float64:
        doubt_nans(op, y)
    return y


def _arrange(op: Operation, x: Tensor, axis: int, indices: Tensor, **fields: Any) -> Any:
    """Fills `indices`, and returns the values that they pick, in the same layout, and them."""
    rows, places = x.movedim(axis, -1), indices.movedim(axis, -1)
    found = places if places.is_contiguous() else torch.empty(places.shape, dtype=torch.int64)
    if x.dtype in FLOATING:
        keys: dict[str, Any] = {"x": rows}
    else:
        length = rows.shape[-1]
        keys = {"integers": rows.long().contiguous(), "rows": x.numel() // length, "length": length}
    op.launch("sort", **keys, indices=found, kept=found.shape[-1], **fields)
    places.copy_(found)
    # The CPU's gather may change the bits of a bf16 NaN.
    bits = x.view(torch.int16) if x.dtype is torch.bfloat16 else x
    values = torch.gather(bits, axis, indices, out=torch.empty_like(indices, dtype=bits.dtype))
    return values.view(x.dtype), indices


@implements(aten.sort.stable, any_dtype=True)
def sort(
    op: Operation, x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False
) -> Any:
    axis = axis_of(x, dim)
    if axis is None or x.dtype not in FLOATING + _INTEGERS:
        return NotImplemented
    if x.numel() <= 1:
        return NATIVE
    indices = torch.empty_like(x, dtype=torch.int64)
    return _arrange(op, x, axis, indices, descending=descending, stable=bool(stable))


@implements(aten.sort.default, any_dtype=True)
def unstable_sort(op: Operation, x: Tensor, dim: int = -1, descending: bool = False) -> Any:
    return sort(op, x, stable=False, dim=dim, descending=descending)


@implements(aten.topk.default, any_dtype=True)
def topk(
    op: Operation, x: Tensor, k: int, dim: int = -1, largest: bool = True, ordered: bool = True
) -> Any:
    axis = axis_of(x, dim)
    if axis is None or x.dtype not in FLOATING + _INTEGERS[1:]:
        return NotImplemented
    if x.numel() <= 1 or not 0 < k <= x.shape[axis]:
        return NATIVE
    indices = torch.empty((*x.shape[:axis], k, *x.shape[axis + 1 :]), dtype=torch.int64)
    return _arrange(op, x, axis, indices, descending=largest, selects=True, unsorted=not ordered)


def _register_rank(overload: Any, dim_at: int | None) -> None:
    """The element of a given rank is the same on any device, unless others are equal to it."""

    @implements(overload, any_dtype=True)
    def ranked(op: Operation, x: Tensor, *args: Any) -> Any:
        # The CPU's median takes a stride of 0 for 1.
        result = overload(x.contiguous(), *args)
        if dim_at is None:
            # Only a value comes out, so only the sign of a zero or the bits of a NaN are open.
            is_open = x.is_floating_point() and not result.abs() > 0
        elif x.dim():
            dim = args[dim_at] if dim_at < len(args) else -1
            values = result[0] if result[0].dim() == x.dim() else result[0].unsqueeze(dim)
            is_open = bool((x == values).sum(dim).ne(1).any())
        else:
            is_open = False
        if is_open:
            op.emulator.doubt(op.name, "the card may take another of the equal elements")
        return result


_register_rank(aten.kthvalue.default, 1)
_register_rank(aten.median.dim, 0)
_register_rank(aten.nanmedian.dim, 0)
_register_rank(aten.median.default, None)
_register_rank(aten.nanmedian.default, None)
