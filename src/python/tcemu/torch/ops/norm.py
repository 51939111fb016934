"""Layer, RMS, group and weight norm. Where arguments are bad, PyTorch's own kernel says so."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._c import Statistic
from .._products import Operation, require
from .._registry import aten, implements, intercepts
from ._norm_shared import flat, modelled
from .reduce import reduced


def _as_rows(x: Tensor, shape: Sequence[int], *parameters: Tensor | None) -> Tensor | None:
    """x with its normalised axes as the second, or None if the call is not modelled."""
    last = x.shape[max(x.dim() - len(shape), 0) :]
    fits = all(each is None or each.shape == last for each in parameters)
    if not (
        shape and all(shape) and fits and list(last) == list(shape) and modelled(x, *parameters)
    ):
        return None
    return x.contiguous().view(-1, math.prod(last))


def _statistic(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x.new_empty(x.shape[: -len(shape)] + (1,) * len(shape), dtype=torch.float32)


@implements(aten.native_layer_norm.default, name="layer_norm")
def layer_norm(
    op: Operation,
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Any:
    rows = _as_rows(x, shape, weight, bias)
    if rows is None:
        return NotImplemented
    y, mean, rstd = x.new_empty(x.shape), _statistic(x, shape), _statistic(x, shape)
    op.launch(
        "layer_norm",
        x=rows,
        weight=flat(weight),
        bias=flat(bias),
        mean=flat(mean),
        rstd=flat(rstd),
        y=y.view_as(rows),
        eps=eps,
    )
    return y, mean, rstd


@intercepts(aten._fused_rms_norm.default)
def keep_rms_norm_whole(
    op: Operation, x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None
) -> Any:
    """The CPU has no such kernel, and would split the operator."""
    if not (op.emulator.covers_others and modelled(x, weight)):
        return NotImplemented
    from .._backward import marking  # That module imports the handlers.

    # This takes CUDA's derivative, which the run must compute even after its block has ended.
    return marking(aten._fused_rms_norm.default, None, x, shape, weight, eps)


@implements(aten._fused_rms_norm.default, name="rms_norm")
def rms_norm(
    op: Operation, x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None
) -> Any:
    rows = _as_rows(x, shape, weight)
    if rows is None:
        return NotImplemented
    y, rstd = x.new_empty(x.shape), _statistic(x, shape)
    op.launch(
        "layer_norm",
        x=rows,
        weight=flat(weight),
        rstd=flat(rstd),
        y=y.view_as(rows),
        eps=torch.finfo(torch.float32).eps if eps is None else eps,
        rms=True,
    )
    return y, rstd


def _row_gradients(
    op: Operation,
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor | None,
    rstd: Tensor,
    weight: Tensor | None,
    wanted: Sequence[bool],
) -> Any:
    rows = _as_rows(x, shape, weight)
    if rows is None or dy.shape != x.shape or dy.dtype != x.dtype:
        return NotImplemented
    given: dict[str, Any] = {"x": rows, "dy": dy.contiguous().view_as(rows), "weight": flat(weight)}
    given |= {"mean": flat(mean), "rstd": flat(rstd)}
    blocks = int(op.choose("layer_norm_backward", **given).call.plan["row_blocks"])
    sums = (blocks, rows.shape[1]) if blocks > 1 else rows.shape[1:]
    names = dict(zip(("dweight", "dbias"), wanted[1:], strict=False))
    results: dict[str, Any] = {name: x.new_empty(sums) if names[name] else None for name in names}
    dx = torch.empty_like(rows) if wanted[0] else None
    op.launch("layer_norm_backward", **given, **results, dx=dx)

    def finish(gradient: Tensor) -> Tensor:
        total: Tensor = reduced(op, Statistic.SUM, gradient, [0]) if blocks > 1 else gradient
        return total.view(shape)

    gradients = (None if each is None else finish(each) for each in results.values())
    return None if dx is None else dx.view(x.shape), *gradients


@implements(aten.native_layer_norm_backward.default, name="layer_norm_backward")
def layer_norm_backward(
    op: Operation,
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> Any:
    if not modelled(x, bias):
        return NotImplemented
    return _row_gradients(op, dy, x, shape, mean, rstd, weight, wanted)


@implements(aten._fused_rms_norm_backward.default, name="rms_norm_backward")
def rms_norm_backward(
    op: Operation,
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    rstd: Tensor,
    weight: Tensor | None,
    wanted: Sequence[bool],
) -> Any:
    return _row_gradients(op, dy, x, shape, None, rstd, weight, wanted)


@intercepts(aten.group_norm.default)
def group_norm_as_planes(op: Operation, x: Tensor, *args: Any, **options: Any) -> Any:
    """The CPU keeps channels last, and CUDA does not."""
    if x.is_contiguous() or not op.emulator.covers_others:
        return NotImplemented
    return aten.group_norm.default(x.contiguous(), *args, **options)


def _has_groups(x: Tensor, planes: tuple[int, int, int], groups: int, *parameters: Any) -> bool:
    fits = all(each is None or each.shape == planes[1:2] for each in parameters)
    even = groups > 0 and planes[1] % groups == 0 and x.numel() == math.prod(planes)
    return fits and even and x.is_contiguous() and modelled(x, *parameters)


@implements(aten.native_group_norm.default, name="group_norm")
def group_norm(
    op: Operation,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    length: int,
    groups: int,
    eps: float,
) -> Any:
    planes = batch, channels, length
    if not _has_groups(x, planes, groups, weight, bias):
        return NotImplemented
    y, mean, rstd = x.new_empty(x.shape), x.new_empty(batch, groups), x.new_empty(batch, groups)
    op.launch(
        "group_norm",
        x=x.view(planes),
        weight=weight,
        bias=bias,
        mean=flat(mean),
        rstd=flat(rstd),
        y=y.view(planes),
        groups=groups,
        eps=eps,
    )
    return y, mean, rstd


@implements(aten.native_group_norm_backward.default, name="group_norm_backward")
def group_norm_backward(
    op: Operation,
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    batch: int,
    channels: int,
    length: int,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    planes = batch, channels, length
    if not (_has_groups(x, planes, groups, weight) and modelled(x, dy, mean, rstd)):
        return NotImplemented
    require(
        weight is not None or not any(wanted[1:]), f"{op.name}: dweight and dbias need a weight"
    )
    dx = x.new_empty(x.shape) if wanted[0] else None
    dweight, dbias = (x.new_empty(channels) if each else None for each in wanted[1:])
    op.launch(
        "group_norm_backward",
        dy=dy.reshape(planes),
        x=x.view(planes),
        weight=weight,
        mean=flat(mean),
        rstd=flat(rstd),
        dweight=dweight,
        dbias=dbias,
        dx=None if dx is None else dx.view(planes),
        groups=groups,
    )
    return dx, dweight, dbias


def _weight_rows(v: Tensor, dim: int) -> Tensor:
    return v.view(v.shape[0], -1) if dim == 0 else v.view(-1, v.shape[-1]).T


def _has_weight_rows(v: Tensor, g: Tensor, dim: int) -> bool:
    fits = v.dim() > 0 and dim in (0, v.dim() - 1) and g.numel() == v.shape[dim]
    return fits and v.numel() > 0 and v.is_contiguous() and modelled(v, g)


@implements(aten._weight_norm_interface.default, name="weight_norm")
def weight_norm(op: Operation, v: Tensor, g: Tensor, dim: int = 0) -> Any:
    if not _has_weight_rows(v, g, dim):
        return NotImplemented
    w, norms = v.new_empty(v.shape), g.new_empty(g.shape, dtype=torch.float32)
    op.launch(
        "weight_norm",
        v=_weight_rows(v, dim),
        g=flat(g),
        norms=flat(norms),
        w=_weight_rows(w, dim),
        last_axis=dim != 0,
    )
    return w, norms


@implements(aten._weight_norm_interface_backward.default, name="weight_norm_backward")
def weight_norm_backward(
    op: Operation, dw: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int
) -> Any:
    if not (_has_weight_rows(v, g, dim) and modelled(v, dw)):
        return NotImplemented
    dv, dg = v.new_empty(v.shape), g.new_empty(g.shape)
    op.launch(
        "weight_norm_backward",
        dw=_weight_rows(dw.contiguous(), dim),
        v=_weight_rows(v, dim),
        g=flat(g),
        norms=flat(norms),
        dg=flat(dg),
        dv=_weight_rows(dv, dim),
        last_axis=dim != 0,
    )
    return dv, dg
