"""Batch norm, by cuDNN or by PyTorch's own kernels. Instance norm is made of it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._c import Statistic
from .._internals import suggest_memory_format
from .._products import Operation
from .._registry import aten, implements, intercepts, splits
from .._switches import uses_cudnn
from ._norm_shared import modelled
from .reduce import reduced

_Parameters = dict[str, Any]


def _fits(x: Tensor, *parameters: Tensor | None) -> bool:
    """Parameters have a value for each channel, of x's type or in f32."""
    given = [each for each in parameters if each is not None]
    typed = all(each.dtype in (x.dtype, torch.float32) for each in given)
    shaped = x.dim() >= 2 and all(each.shape == x.shape[1:2] for each in given)
    return typed and shaped and modelled(x) and x.numel() > 0


def _named(x: Tensor, training: bool, *parameters: Tensor | None) -> _Parameters | None:
    """The weight, the bias and the running statistics, or None if the call is not modelled."""
    has_mean, has_var = (each is not None for each in parameters[2:])
    if not (_fits(x, *parameters) and has_mean == has_var and (training or has_mean)):
        return None
    return dict(zip(("weight", "bias", "running_mean", "running_var"), parameters, strict=True))


def _channels_last(x: Tensor) -> bool:
    return suggest_memory_format(x) != torch.contiguous_format


def _takes_cudnn(
    op: Operation, x: Tensor, parameters: _Parameters, training: bool, eps: float
) -> bool:
    enabled = uses_cudnn()
    plan = op.choose(
        "batch_norm", x=x, **parameters, y=x, eps=eps, training=training, cudnn_enabled=enabled
    ).call.plan
    return str(plan["kernel"]).startswith("cudnn")


@intercepts(aten.batch_norm.default)
def route_batch_norm(op: Operation, x: Tensor, *args: Any) -> Any:
    """On the CPU this always becomes native_batch_norm."""
    *tensors, training, momentum, eps, _ = args
    parameters = _named(x, training, *tensors)
    op = (op.emulator.for_others or op.emulator).operation(op.name)
    if not (
        parameters and op.emulator.covers_others and _takes_cudnn(op, x, parameters, training, eps)
    ):
        return NotImplemented
    x = x.contiguous(memory_format=suggest_memory_format(x))
    return aten.cudnn_batch_norm.default(x, *tensors, training, momentum, eps)[0]


def _normalise(
    op: Operation, x: Tensor, y: Tensor, parameters: _Parameters, **options: Any
) -> tuple[Tensor, Tensor, Tensor]:
    mean, rstd = (x.new_empty(x.shape[1], dtype=torch.float32) for _ in range(2))
    fields = {"x": x, **parameters, "mean": mean, "rstd": rstd, "y": y, **options}
    # A cumulative average has a new momentum at each step.
    varying = {"momentum": fields.pop("momentum")}
    if options["training"] and op.choose("batch_norm", **fields).call.plan["kernel"] == "given":
        axes = [0, *range(2, x.dim())]
        read = x.float() if x.dtype is torch.bfloat16 else x
        rstd, mean = reduced(
            op, Statistic.VARIANCE, read, axes, dtype=torch.float32, with_mean=True
        )
        fields |= {"mean": mean, "rstd": rstd}
    op.launch("batch_norm", varying=varying, **fields)
    return y, mean, rstd


@implements(
    aten.native_batch_norm.default, aten._native_batch_norm_legit.default, name="batch_norm"
)
def native_batch_norm(op: Operation, x: Tensor, *args: Any) -> Any:
    *tensors, training, momentum, eps = args
    parameters = _named(x, training, *tensors)
    if parameters is None:
        return NotImplemented
    if x.dim() > 2 and _takes_cudnn(op, x, parameters, training, eps):
        op.emulator.doubt(op.name, "if this call was made by batch_norm, the card would use cuDNN")
    y = torch.empty_like(x)
    return _normalise(op, x, y, parameters, training=training, momentum=momentum, eps=eps)


@implements(aten._native_batch_norm_legit.no_stats, name="batch_norm")
def batch_norm_without_history(
    op: Operation, x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any
) -> Any:
    return native_batch_norm(op, x, weight, bias, None, None, *options)


splits(aten._native_batch_norm_legit_no_training.default)


@implements(aten.cudnn_batch_norm.default, name="batch_norm")
def cudnn_batch_norm(op: Operation, x: Tensor, *args: Any) -> Any:
    *tensors, training, momentum, eps = args
    parameters = _named(x, training, *tensors)
    if parameters is None or not _takes_cudnn(op, x, parameters, training, eps):
        return NotImplemented
    y = torch.empty_like(x, memory_format=suggest_memory_format(x))
    options = {"training": training, "momentum": momentum, "eps": eps, "cudnn_enabled": True}
    y, mean, rstd = _normalise(op, x, y, parameters, channels_last=_channels_last(x), **options)
    saved = (mean, rstd) if training else (mean.new_empty(0), mean.new_empty(0))
    return y, *saved, x.new_empty(0, dtype=torch.uint8)


@implements(aten._batch_norm_with_update.default, name="batch_norm")
def batch_norm_with_update(op: Operation, x: Tensor, *args: Any) -> Any:
    """What the compiler makes of batch_norm in training. Its kernel chooses the library."""
    *tensors, momentum, eps = args
    result = cudnn_batch_norm(op, x, *tensors, True, momentum, eps)
    if result is not NotImplemented:
        return result
    result = native_batch_norm(op, x, *tensors, True, momentum, eps)
    return result if result is NotImplemented else (*result, x.new_empty(0, dtype=torch.uint8))


def _gradients(
    op: Operation, x: Tensor, weight: Tensor | None, wanted: Sequence[bool], **fields: Any
) -> Any:
    dweight, dbias = (
        weight.new_empty(weight.shape) if each and weight is not None else None
        for each in wanted[1:]
    )
    fields |= {"x": x, "weight": weight, "dweight": dweight, "dbias": dbias}
    dx = x.new_empty(x.shape) if wanted[0] else None
    if dx is not None and fields["training"]:
        plan = op.choose("batch_norm_backward", **fields, dx=dx).call.plan
        if not plan["one_kernel"]:
            dx = torch.empty_like(x, memory_format=suggest_memory_format(x))
    op.launch("batch_norm_backward", **fields, dx=dx)
    return dx, dweight, dbias


@implements(aten.native_batch_norm_backward.default, name="batch_norm_backward")
def native_batch_norm_backward(
    op: Operation, dy: Tensor, x: Tensor, weight: Tensor | None, *args: Any
) -> Any:
    *tensors, training, eps, wanted = args
    # Outside training, cuDNN saves empty statistics.
    tensors = [each if each is not None and each.numel() else None for each in tensors]
    if not (_fits(x, weight, *tensors) and modelled(x, dy)) or (weight is None and any(wanted[1:])):
        return NotImplemented
    statistics = dict(zip(("running_mean", "running_var", "mean", "rstd"), tensors, strict=True))
    return _gradients(op, x, weight, wanted, dy=dy, **statistics, training=training, eps=eps)


@implements(aten.cudnn_batch_norm_backward.default, name="batch_norm_backward")
def cudnn_batch_norm_backward(
    op: Operation, x: Tensor, dy: Tensor, weight: Tensor, *args: Any
) -> Any:
    _, _, mean, rstd, eps, _ = args
    if not (_fits(x, weight, mean, rstd) and modelled(x, dy)):
        return NotImplemented
    options = {"eps": eps, "training": True, "cudnn": True, "channels_last": _channels_last(x)}
    return _gradients(op, x, weight, [True] * 3, dy=dy, mean=mean, rstd=rstd, **options)


@implements(aten.batch_norm_backward.default)
def batch_norm_backward(op: Operation, dy: Tensor, x: Tensor, weight: Tensor, *args: Any) -> Any:
    """Its kernel chooses the library as if for training, and as if there were a bias."""
    *statistics, training, eps, wanted, reserve = args
    parameters = _named(x, True, weight, weight, *statistics[:2])
    if parameters is None or not _takes_cudnn(op, x, parameters, True, eps):
        return native_batch_norm_backward(op, dy, x, weight, *statistics, training, eps, wanted)
    if not training:
        return NotImplemented
    return cudnn_batch_norm_backward(op, x, dy, weight, *statistics, eps, reserve)
