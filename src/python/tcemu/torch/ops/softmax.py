"""Softmax and its logarithm, forward and backward."""

import math
from typing import Any

import torch
from torch import Tensor

from .._narrowing import through_f32
from .._products import Operation
from .._registry import NATIVE, aten, implements, intercepts
from .reduce import axis_of

KERNEL_TYPES = (torch.float16, torch.bfloat16, torch.float32)
# The masked kernels take no longer rows, and other calls become a plain softmax.
_LONGEST_MASKED = 1024


def _rows(x: Tensor) -> Tensor:
    return x if x.dim() else x.view(1)


def _run(
    op: Operation,
    x: Tensor,
    dim: int,
    dtype: torch.dtype,
    logarithm: bool = False,
    gradient: Tensor | None = None,
) -> Any:
    axis = axis_of(x, dim)
    if axis is None or x.dtype not in KERNEL_TYPES:
        return NotImplemented
    y = torch.empty(x.shape, dtype=dtype)
    gradient = None if gradient is None else _rows(gradient)
    op.launch("softmax", x=_rows(x), gradient=gradient, y=_rows(y), axis=axis, logarithm=logarithm)
    return y


def _forward(op: Operation, x: Tensor, dim: int, half_to_float: bool, logarithm: bool) -> Any:
    if half_to_float and x.dtype is not torch.float16:
        return NotImplemented
    return _run(op, x, dim, torch.float32 if half_to_float else x.dtype, logarithm)


@implements(aten._softmax.default)
def softmax(op: Operation, x: Tensor, dim: int, half_to_float: bool = False) -> Any:
    return _forward(op, x, dim, half_to_float, False)


@implements(aten._log_softmax.default)
def log_softmax(op: Operation, x: Tensor, dim: int, half_to_float: bool = False) -> Any:
    return _forward(op, x, dim, half_to_float, True)


def _widens_as_it_reads(x: Tensor, dtype: torch.dtype | None) -> bool:
    """CUDA does so for f16 alone, with other kernels than a copy in f32 would get."""
    return x.dtype is torch.float16 and dtype is torch.float32


def _register_widening(composite: Any, kernel: Any) -> None:
    @intercepts(composite)
    def widening(op: Operation, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
        on_cuda = op.emulator.covers_others
        takes = on_cuda and _widens_as_it_reads(x, dtype) and axis_of(x, dim) is not None
        return kernel(x, dim, True) if takes else NotImplemented


_register_widening(aten.softmax.int, aten._softmax.default)
_register_widening(aten.log_softmax.int, aten._log_softmax.default)


@implements(aten._safe_softmax.default)
def safe_softmax(op: Operation, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    widens = _widens_as_it_reads(x, dtype)
    dtype = dtype or x.dtype
    y = softmax(op, x if widens else through_f32(x, dtype).to(dtype), dim, widens)
    return y if y is NotImplemented else y.masked_fill_(x.isneginf().all(dim, keepdim=True), 0)


def _backward(
    op: Operation, gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype, logarithm: bool
) -> Any:
    fits = gradient.shape == y.shape and gradient.dtype is y.dtype
    if not fits or (dtype is not y.dtype and (dtype, y.dtype) != (torch.float16, torch.float32)):
        return NotImplemented
    return _run(op, y, dim, dtype, logarithm, gradient)


@implements(aten._softmax_backward_data.default)
def softmax_backward(
    op: Operation, gradient: Tensor, y: Tensor, dim: int, input_dtype: torch.dtype
) -> Any:
    return _backward(op, gradient, y, dim, input_dtype, False)


@implements(aten._log_softmax_backward_data.default)
def log_softmax_backward(
    op: Operation, gradient: Tensor, y: Tensor, dim: int, input_dtype: torch.dtype
) -> Any:
    return _backward(op, gradient, y, dim, input_dtype, True)


def _suits_masked_kernel(x: Tensor, dim: int) -> bool:
    return dim >= x.dim() - 1 and (not x.dim() or x.shape[-1] <= _LONGEST_MASKED)


@implements(aten._masked_softmax.default)
def masked_softmax(
    op: Operation, x: Tensor, mask: Tensor, dim: int | None = None, mask_type: int | None = None
) -> Any:
    """Mask type 0 is [queries, keys], 1 is [batch, keys], and 2 has x's shape."""
    if mask.dtype is not torch.bool or mask_type not in (0, 1, 2):
        return NotImplemented
    is_dense, dim = mask.is_contiguous(), max(x.dim() - 1, 0) if dim is None else dim
    if mask.shape != x.shape:
        if x.dim() != 4 or mask_type == 2 or x.shape[2] != x.shape[3]:
            return NotImplemented
        if mask.shape != (x.shape[0 if mask_type else 2], x.shape[3]):
            return NotImplemented
        mask = (mask[:, None, None] if mask_type else mask).expand(x.shape)
        is_dense = is_dense if mask_type else mask.is_contiguous()
    masked_kernel = is_dense and _suits_masked_kernel(x, dim)
    if masked_kernel and not x.is_contiguous():
        return NotImplemented  # The kernel pays no heed to strides.
    y = softmax(op, x.masked_fill(mask, -math.inf), dim)
    if y is not NotImplemented and masked_kernel and x.dtype is torch.float32:
        # For a row that is masked whole the kernel writes C's constant, not the card's own NaN.
        y.masked_fill_(mask.all(dim, keepdim=True), math.nan)
    return y


@implements(aten._masked_softmax_backward.default)
def masked_softmax_backward(
    op: Operation, gradient: Tensor, y: Tensor, mask: Tensor, dim: int | None = None
) -> Any:
    axis = axis_of(y, -1 if dim is None else dim)
    if axis is None or mask.dtype is not torch.bool or not gradient.shape == y.shape == mask.shape:
        return NotImplemented
    if not y.numel():
        return NATIVE
    y = y.masked_fill(mask, 0)
    if not _suits_masked_kernel(y, axis):
        return softmax_backward(op, gradient, y, axis, y.dtype)
    result = softmax_backward(op, gradient.masked_fill(mask, 0), y, axis, y.dtype)
    return result if result is NotImplemented else result.masked_fill_(mask, 0)
