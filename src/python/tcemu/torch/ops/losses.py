"""The losses that have kernels of their own. PyTorch builds the others from plain operators."""

from typing import Any

import torch
from torch import Tensor

from ..._c import LossFunction, LossReduction, Statistic
from .._products import Operation
from .._registry import aten, implements, intercepts, splits
from .reduce import reduced
from .softmax import KERNEL_TYPES

splits(
    aten.binary_cross_entropy_with_logits.default,
    aten.soft_margin_loss.default,
    aten.soft_margin_loss_backward.default,
)

_MEAN = int(LossReduction.MEAN_LOSS)


def _have_one_type(x: Tensor, *others: Tensor | None) -> bool:
    return x.dtype in KERNEL_TYPES and all(t is None or t.dtype is x.dtype for t in others)


def _targets(x: Tensor, target: Tensor, weight: Tensor | None, ignored: int) -> Tensor | None:
    """As the library takes them, or None if the call is not one for the library."""
    if x.dim() not in (1, 2, 4) or not x.numel() or not _have_one_type(x, weight):
        return None
    classes = x.shape[x.dim() > 1]
    shapes = [x.shape[:1] + x.shape[2:]] if x.dim() > 1 else [(), (1,)]
    types = (torch.int64,) if x.dim() == 4 else (torch.int64, torch.uint8)
    if target.shape not in shapes or target.dtype not in types:
        return None
    if weight is not None and weight.shape != (classes,):
        return None
    target = target.long().contiguous()
    return None if (((target < 0) | (target >= classes)) & (target != ignored)).any() else target


@implements(aten.nll_loss_forward.default, aten.nll_loss2d_forward.default)
def nll_loss(
    op: Operation, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> Any:
    targets = _targets(x, target, weight, ignored)
    if targets is None or (x.dim() == 4) != ("2d" in op.name):
        return NotImplemented
    each = reduction == LossReduction.EACH_LOSS and x.dim() > 1
    y, total = x.new_empty(target.shape if each else ()), x.new_empty(())
    fields: dict[str, Any] = {"weights": weight, "reduction": reduction, "ignored": ignored}
    op.launch("nll_loss", x=x, targets=targets, y=y, total_weight=total, **fields)
    return y, total


@implements(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default)
def nll_loss_backward(
    op: Operation,
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: Tensor,
) -> Any:
    targets = _targets(x, target, weight, ignored)
    if targets is None or not _have_one_type(x, gradient, total_weight):
        return NotImplemented
    y = x.new_zeros(x.shape)
    if reduction != LossReduction.EACH_LOSS or x.dim() == 1:
        gradient = gradient.reshape(())
    fields: dict[str, Any] = {"weights": weight, "reduction": reduction, "ignored": ignored}
    total = total_weight.reshape(()).clone()
    op.launch(
        "nll_loss", x=x, targets=targets, y=y, total_weight=total, gradient=gradient, **fields
    )
    return y


@intercepts(aten.cross_entropy_loss.default)
def smoothed_cross_entropy(
    op: Operation,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignored: int = -100,
    smoothing: float = 0.0,
) -> Any:
    """The mean with weights and smoothing. A card sums the weights of the targets that count, but
    under a dispatch mode PyTorch would leave zeros among them, and so group the sum otherwise.
    """
    if weight is None or reduction != _MEAN or not 0 < smoothing <= 1 or x.shape == target.shape:
        return NotImplemented
    axis = int(x.dim() > 1)
    logs, counted = x.log_softmax(axis, dtype=x.dtype), target != ignored
    likelihood = aten.nll_loss_nd(logs, target, weight, reduction, ignored)
    by_class = weight.view([-1 if each == axis else 1 for each in range(x.dim())])
    spread = (logs * by_class).sum(axis).neg().masked_fill(~counted, 0).sum()
    spread = spread / weight.gather(0, target.masked_select(counted)).sum()
    return likelihood * (1 - smoothing) + spread * (smoothing / x.shape[axis])


def _each(op: Operation, y: Tensor, tensors: dict[str, Tensor | None], **fields: Any) -> Any:
    """Fills y from tensors that broadcast to it."""
    given = {name: each for name, each in tensors.items() if each is not None}
    if not y.numel() or not _have_one_type(y, *given.values()):
        return NotImplemented
    if torch.broadcast_shapes(y.shape, *(each.shape for each in given.values())) != y.shape:
        return NotImplemented
    fields.update((name, each.expand(y.shape)) for name, each in given.items())
    op.launch("loss", y=y, **fields)
    return y


def _total(op: Operation, losses: Any, reduction: int) -> Any:
    if losses is NotImplemented or reduction == LossReduction.EACH_LOSS:
        return losses
    return reduced(op, Statistic.MEAN if reduction == _MEAN else Statistic.SUM, losses)


def _register_distance(function: LossFunction, forward: Any, backward: Any) -> None:
    @implements(forward)
    def loss(
        op: Operation, x: Tensor, target: Tensor, reduction: int = _MEAN, threshold: float = 1.0
    ) -> Any:
        is_huber = function is LossFunction.HUBER
        if threshold < 0 or (is_huber and not threshold) or target.dtype is torch.bool:
            return NotImplemented
        # A difference has the type, shape and strides that PyTorch gives the losses.
        y = torch.empty_like(x) if is_huber and x.shape == target.shape else x - target
        if torch.result_type(x, target) is not y.dtype:
            return NotImplemented
        tensors: dict[str, Tensor | None] = {"x": x.to(y.dtype), "target": target.to(y.dtype)}
        return _total(op, _each(op, y, tensors, function=function, threshold=threshold), reduction)

    @implements(backward)
    def loss_backward(
        op: Operation,
        gradient: Tensor,
        x: Tensor,
        target: Tensor,
        reduction: int,
        threshold: float = 1.0,
    ) -> Any:
        tensors: dict[str, Tensor | None] = {"x": x, "target": target, "gradient": gradient}
        y = x.new_empty(x.shape)
        return _each(op, y, tensors, function=function, threshold=threshold, reduction=reduction)


_register_distance(
    LossFunction.SQUARED_ERROR, aten.mse_loss.default, aten.mse_loss_backward.default
)
_register_distance(
    LossFunction.SMOOTH_L1, aten.smooth_l1_loss.default, aten.smooth_l1_loss_backward.default
)
_register_distance(LossFunction.HUBER, aten.huber_loss.default, aten.huber_loss_backward.default)


@implements(aten.binary_cross_entropy.default)
def binary_cross_entropy(
    op: Operation, x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Any:
    if x.shape != target.shape or not all(((t >= 0) & (t <= 1)).all() for t in (x, target)):
        return NotImplemented
    tensors = {"x": x, "target": target, "weights": weight}
    losses = _each(op, torch.empty_like(x), tensors, function=LossFunction.BINARY_CROSS_ENTROPY)
    return _total(op, losses, reduction)


@implements(aten.binary_cross_entropy_backward.default)
def binary_cross_entropy_backward(
    op: Operation,
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Any:
    tensors = {"x": x, "target": target, "weights": weight, "gradient": gradient}
    function = LossFunction.BINARY_CROSS_ENTROPY
    return _each(op, torch.empty_like(x), tensors, function=function, reduction=reduction)
