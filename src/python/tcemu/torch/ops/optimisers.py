"""GradScaler's kernels, and the optimisers with fused=True."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _c
from .._products import Operation, require
from .._registry import NATIVE, aten, implements
from ._vectors import as_vector, filling, memory_order

_FORMATS = torch.float16, torch.bfloat16, torch.float32


@implements(aten._amp_foreach_non_finite_check_and_unscale_.default)
def unscale(op: Operation, grads: Sequence[Tensor], found: Tensor, inverse_scale: Tensor) -> Any:
    if any(x.numel() != 1 or x.dtype is not torch.float32 for x in (found, inverse_scale)):
        return NotImplemented
    if op.emulator.device is not None and any(grad.dtype is torch.bfloat16 for grad in grads):
        raise NotImplementedError(
            "\"_amp_foreach_non_finite_check_and_unscale_cuda\" not implemented for 'BFloat16'"
        )
    if any(grad.dtype not in _FORMATS for grad in grads):
        return NotImplemented
    factor = {"factor": inverse_scale.item()}
    for grad in grads:
        order = memory_order(grad)
        with filling(grad, order) as y:
            x = as_vector(grad, order)
            op.launch("rescale", x=x, y=y, found_non_finite=found.view(()), varying=factor)
    return op.out


@implements(aten._amp_update_scale_.default)
def update_scale(_op: Operation, *_arguments: Any) -> Any:
    """Both devices multiply the scale in f64, and round it to f32."""
    return NATIVE


def _step(
    op: Operation,
    lists: dict[str, Sequence[Tensor]],
    steps: Sequence[Tensor] | None,
    *,
    lr: float | Tensor,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    **fields: Any,
) -> Any:
    """`lists` are named after the fields of tcemu_optimiser_step_args, `parameter` first."""
    groups = list(zip(*lists.values(), strict=True))
    if any(x.dtype not in _FORMATS or x.dtype != group[0].dtype for group in groups for x in group):
        return NotImplemented
    ordered = [[x.permute(memory_order(group[0])) for x in group] for group in groups]
    require(
        all(x.is_contiguous() and x.shape == group[0].shape for group in ordered for x in group),
        "params, grads and their states must have same dtype, device, and layout",
    )
    if found_inf is not None and found_inf.item() == 1:
        return op.out
    fields["gradient_scale"] = None if grad_scale is None else grad_scale.view(())
    for index, group in enumerate(ordered):
        vectors = {name: x.view(-1) for name, x in zip(lists, group, strict=True)}
        varying = {"lr": float(lr), "step": 0 if steps is None else steps[index].item()}
        op.launch("optimiser_step", varying=varying, **fields | vectors)
    return op.out


@implements(aten._fused_sgd_.default, aten._fused_sgd_.tensor_lr)
def sgd(
    op: Operation,
    parameters: Sequence[Tensor],
    grads: Sequence[Tensor],
    averages: Sequence[Tensor],
    **options: Any,
) -> Any:
    lists = {"parameter": parameters, "gradient": grads} | (
        {"average": averages} if averages else {}
    )
    return _step(op, lists, None, optimiser=_c.Optimiser.SGD, **options)


def _register_adam(packet: Any, optimiser: _c.Optimiser) -> None:
    @implements(packet.default, packet.tensor_lr)
    def adam(op: Operation, *lists: Sequence[Tensor], amsgrad: bool, **options: Any) -> Any:
        names = "parameter", "gradient", "average", "square_average", "largest_square"
        named = dict(zip(names if amsgrad else names[:-1], lists, strict=False))
        return _step(op, named, lists[-1], optimiser=optimiser, **options)


_register_adam(aten._fused_adam_, _c.Optimiser.ADAM)
_register_adam(aten._fused_adamw_, _c.Optimiser.ADAMW)
