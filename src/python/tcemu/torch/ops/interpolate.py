"""The operators behind torch.nn.functional.interpolate, and their gradients."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._c import Interpolation
from .. import _internals
from .._products import Operation
from .._registry import aten, implements
from ._norm_shared import empty_in, modelled

# Each operator's mode, its count of axes, and whether its gradient keeps channels last.
_OPERATORS = {
    "upsample_nearest1d": (Interpolation.INTERPOLATE_NEAREST, 1, False),
    "upsample_nearest2d": (Interpolation.INTERPOLATE_NEAREST, 2, True),
    "upsample_nearest3d": (Interpolation.INTERPOLATE_NEAREST, 3, False),
    "_upsample_nearest_exact1d": (Interpolation.INTERPOLATE_NEAREST_EXACT, 1, False),
    "_upsample_nearest_exact2d": (Interpolation.INTERPOLATE_NEAREST_EXACT, 2, True),
    "_upsample_nearest_exact3d": (Interpolation.INTERPOLATE_NEAREST_EXACT, 3, False),
    "upsample_linear1d": (Interpolation.INTERPOLATE_LINEAR, 1, False),
    "upsample_bilinear2d": (Interpolation.INTERPOLATE_LINEAR, 2, True),
    "upsample_trilinear3d": (Interpolation.INTERPOLATE_LINEAR, 3, True),
    "upsample_bicubic2d": (Interpolation.INTERPOLATE_CUBIC, 2, False),
    "_upsample_bilinear2d_aa": (Interpolation.INTERPOLATE_LINEAR, 2, True),
    "_upsample_bicubic2d_aa": (Interpolation.INTERPOLATE_CUBIC, 2, False),
}


def _fits(name: str, given: Tensor, *sizes: Sequence[int]) -> bool:
    axes = _OPERATORS[name][1]
    positive = all(len(each) == axes and min(each) > 0 for each in sizes)
    return positive and given.dim() == axes + 2 and modelled(given)


def _launch(name: str, op: Operation, x: Tensor, y: Tensor, args: Any, **fields: Any) -> None:
    """`args` are the scales, after align_corners if the mode has that."""
    mode = _OPERATORS[name][0]
    if mode in (Interpolation.INTERPOLATE_LINEAR, Interpolation.INTERPOLATE_CUBIC):
        fields["align_corners"], *args = args
    scales = [float(max(each or 0, 0)) for each in args]
    op.launch(
        "interpolate", x=x, y=y, mode=mode, antialias=name.endswith("aa"), scales=scales, **fields
    )


def _forward(name: str, op: Operation, x: Tensor, sizes: Sequence[int], *args: Any) -> Any:
    if not _fits(name, x, sizes):
        return NotImplemented
    layout = _internals.suggest_memory_format(x)
    y = empty_in(layout, (*x.shape[:2], *sizes), x.dtype)
    _launch(name, op, x, y, args, channels_last=layout != torch.contiguous_format)
    return y


def _backward(
    name: str, op: Operation, dy: Tensor, sizes: Sequence[int], shape: Sequence[int], *args: Any
) -> Any:
    if not _fits(name, dy, sizes, shape[2:]) or dy.shape != (*shape[:2], *sizes):
        return NotImplemented
    keeps_layout = _OPERATORS[name][2]
    layout = _internals.suggest_memory_format(dy) if keeps_layout else torch.contiguous_format
    dx = empty_in(layout, shape, dy.dtype)
    _launch(name, op, dx, dy, args, backward=True)
    return dx


for _name in _OPERATORS:
    implements(getattr(aten, _name).default)(functools.partial(_forward, _name))
    implements(getattr(aten, f"{_name}_backward").default)(functools.partial(_backward, _name))
