"""Pooling over two and three axes. PyTorch turns one axis into two, and one output into a mean."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._internals import Overload, suggest_memory_format
from .._products import Operation
from .._registry import aten, implements
from ._norm_shared import empty_in, modelled


def _each_axis(values: Sequence[int], axes: int) -> list[int]:
    return list(values) * (axes if len(values) == 1 else 1)


def _window(
    axes: int, kernel: Sequence[int], stride: Sequence[int] = (), padding: Sequence[int] = (0,)
) -> dict[str, Any]:
    arrays = {"kernel": kernel, "stride": stride or kernel, "padding": padding}
    return {name: _each_axis(values, axes) for name, values in arrays.items()}


def _average(axes: int, *args: Any) -> dict[str, Any]:
    counts_padding = args[4] if len(args) > 4 else True
    divisor = args[5] if len(args) > 5 else None
    return _window(axes, *args[:3]) | {"counts_padding": counts_padding, "divisor": divisor}


def _maximum(axes: int, *args: Any) -> dict[str, Any]:
    dilation = _each_axis(args[3] if len(args) > 3 else [1], axes)
    return _window(axes, *args[:3]) | {"dilation": dilation, "maximum": True}


def _adaptive_average(_axes: int, *_args: Any) -> dict[str, Any]:
    return {"adaptive": True}


def _adaptive_maximum(_axes: int, *_args: Any) -> dict[str, Any]:
    return {"adaptive": True, "maximum": True}


def _result_shape(func: Overload, x: Tensor, axes: int, args: Any) -> tuple[int, ...] | None:
    """PyTorch finds it on an empty batch. None if it refuses the call, or the result is empty."""
    try:
        result = func(x.new_empty(0, *x.shape[-axes - 1 :], dtype=torch.float32), *args)
    except RuntimeError:
        return None
    sizes = (result if isinstance(result, Tensor) else result[0]).shape[2:]
    return (*x.shape[:-axes], *sizes) if all(sizes) and x.shape[-axes - 1] else None


def _layout(x: Tensor, axes: int, fields: dict[str, Any]) -> torch.memory_format:
    """That of the results. Over three axes, only the plain maximum keeps channels last."""
    keeps = axes == 2 or (fields.get("maximum") and not fields.get("adaptive"))
    return suggest_memory_format(x) if keeps and x.dim() == axes + 2 else torch.contiguous_format


def _launch(
    op: Operation, axes: int, x: Tensor, y: Tensor, indices: Tensor | None, **fields: Any
) -> None:
    """y and the indices are dense, and laid out alike."""
    if indices is not None:
        fields["indices"] = indices.as_strided([indices.numel()], [1])
    batched = x.dim() == axes + 2
    op.launch("pool", x=x if batched else x[None], y=y if batched else y[None], **fields)


def _forward(func: Overload, axes: int, describe: Any, op: Operation, x: Tensor, *args: Any) -> Any:
    shape = modelled(x) and x.dim() - axes in (1, 2) and _result_shape(func, x, axes, args)
    if not shape:
        return NotImplemented
    fields = describe(axes, *args)
    layout = _layout(x, axes, fields)
    y = empty_in(layout, shape, x.dtype)
    indices = empty_in(layout, shape, torch.int64) if "maximum" in fields else None
    _launch(op, axes, x, y, indices, channels_last=layout != torch.contiguous_format, **fields)
    return y if indices is None else (y, indices)


def _backward(
    forward: Overload, axes: int, describe: Any, op: Operation, dy: Tensor, x: Tensor, *args: Any
) -> Any:
    indices = None
    if args and isinstance(args[-1], Tensor):
        indices, args = args[-1], args[:-1]
    if not (modelled(x, dy) and x.dim() - axes in (1, 2)):
        return NotImplemented
    if dy.shape != _result_shape(forward, x, axes, args or (dy.shape[-axes:],)):
        return NotImplemented
    fields = describe(axes, *args)
    layout = _layout(x, axes, fields)
    if indices is not None:
        if indices.shape != dy.shape or indices.dtype != torch.int64:
            return NotImplemented
        dy, indices = (each.contiguous(memory_format=layout) for each in (dy, indices))
    dx, channels_last = empty_in(layout, x.shape, x.dtype), layout != torch.contiguous_format
    _launch(op, axes, dx, dy, indices, backward=True, channels_last=channels_last, **fields)
    return dx


for _pattern, _describe in [
    ("avg_pool{}d", _average),
    ("max_pool{}d_with_indices", _maximum),
    ("_adaptive_avg_pool{}d", _adaptive_average),
    ("adaptive_max_pool{}d", _adaptive_maximum),
]:
    for _axes in 2, 3:
        _name = _pattern.format(_axes)
        _func, _gradient = getattr(aten, _name).default, getattr(aten, f"{_name}_backward").default
        implements(_func)(functools.partial(_forward, _func, _axes, _describe))
        implements(_gradient)(functools.partial(_backward, _func, _axes, _describe))
