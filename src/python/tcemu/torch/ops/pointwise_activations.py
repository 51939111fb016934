"""Activations, and their derivatives."""

from typing import Any

import torch
from torch import Tensor

from .._elementwise import FORMATS, apply, checked, compute, empty, result_form
from .._products import Operation
from .._registry import NATIVE, aten, implements, splits
from .pointwise import clamp, plain, register

for _name in "silu", "mish", "hardsigmoid", "hardswish":
    register(_name, plain(_name))
    register(f"{_name}_backward", plain(f"{_name}_backward"))
for _name in "sigmoid_backward", "tanh_backward":
    register(_name, plain(_name))
splits(aten.celu.default, aten.rrelu_with_noise_backward.default)

_GELUS = {"none": b"gelu", "tanh": b"gelu_tanh"}


def _share_format(x: Tensor, *others: Tensor) -> bool:
    """For the kernels that promote nothing."""
    return x.dtype in FORMATS and all(other.dtype is x.dtype for other in others)


@implements(aten.gelu.default)
def gelu(op: Operation, x: Tensor, approximate: str = "none") -> Any:
    return apply(op, _GELUS[approximate], (x,)) if approximate in _GELUS else NATIVE


@implements(aten.gelu_backward.default)
def gelu_backward(op: Operation, grad: Tensor, x: Tensor, approximate: str = "none") -> Any:
    if approximate not in _GELUS:
        return NATIVE
    return apply(op, _GELUS[approximate] + b"_backward", (grad, x))


@implements(aten.relu.default)
def relu(op: Operation, x: Tensor) -> Any:
    return apply(op, b"maximum", (x,), 0, exact_in_f64=True)


@implements(aten.hardtanh.default)
def hardtanh(op: Operation, x: Tensor, low: float = -1, high: float = 1) -> Any:
    if op.out is None:
        op.out = torch.empty_like(x)
    return clamp(op, x, low, high)


@implements(aten.hardtanh_backward.default)
def hardtanh_backward(op: Operation, grad: Tensor, x: Tensor, low: float, high: float) -> Any:
    return apply(op, b"hardtanh_backward", (grad, x), low, high, exact_in_f64=True)


@implements(aten.threshold.default)
def threshold(op: Operation, x: Tensor, limit: float, value: float) -> Any:
    parameters = checked(limit, x.dtype), checked(value, x.dtype)
    return apply(op, b"threshold", (x, x), *parameters, exact_in_f64=True)


@implements(aten.threshold_backward.default)
def threshold_backward(op: Operation, grad: Tensor, x: Tensor, limit: float) -> Any:
    return apply(op, b"threshold", (x, grad), limit, 0, exact_in_f64=True)


@implements(aten.hardshrink.default)
def hardshrink(op: Operation, x: Tensor, limit: float = 0.5) -> Any:
    return hardshrink_backward(op, x, x, limit)


@implements(aten.hardshrink_backward.default, aten.softshrink_backward.default)
def hardshrink_backward(op: Operation, grad: Tensor, x: Tensor, limit: float) -> Any:
    return apply(op, b"hardshrink", (grad, x), checked(limit, x.dtype), exact_in_f64=True)


@implements(aten.softshrink.default)
def softshrink(op: Operation, x: Tensor, limit: float = 0.5) -> Any:
    return apply(op, b"softshrink", (x,), checked(limit, x.dtype)) if limit >= 0 else NATIVE


@implements(aten.leaky_relu.default)
def leaky_relu(op: Operation, x: Tensor, slope: float = 0.01) -> Any:
    return apply(op, b"leaky_relu", (x,), slope, exact_in_f64=True)


@implements(aten.rrelu_with_noise.default)
def rrelu(
    op: Operation,
    x: Tensor,
    _noise: Tensor,
    low: float = 1 / 8,
    high: float = 1 / 3,
    training: bool = False,
    generator: Any = None,
) -> Any:
    return NotImplemented if training else leaky_relu(op, x, (low + high) / 2)


@implements(aten.leaky_relu_backward.default)
def leaky_relu_backward(
    op: Operation, grad: Tensor, x: Tensor, slope: float, is_result: bool
) -> Any:
    if is_result and slope < 0:
        return NATIVE
    return apply(op, b"leaky_relu_backward", (x, grad), slope, exact_in_f64=True)


@implements(aten._prelu_kernel.default)
def prelu(op: Operation, x: Tensor, weight: Tensor) -> Any:
    return apply(op, b"leaky_relu", (x, weight)) if _share_format(x, weight) else NotImplemented


@implements(aten._prelu_kernel_backward.default)
def prelu_backward(op: Operation, grad: Tensor, x: Tensor, weight: Tensor) -> Any:
    form = result_form((x, weight, grad))
    if form is None or not _share_format(x, weight, grad):
        return NotImplemented
    of_x = compute(op, b"prelu_backward", empty(form), x, weight, grad)
    return of_x, compute(op, b"prelu_weight_backward", empty(form), x, grad)


@implements(aten.elu.default)
def elu(
    op: Operation, x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Any:
    return apply(op, b"elu", (x,), alpha, scale, input_scale)


@implements(aten.elu_backward.default)
def elu_backward(
    op: Operation,
    grad: Tensor,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    x: Tensor,
) -> Any:
    if is_result and alpha < 0:
        return NATIVE
    formula = b"elu_result_backward" if is_result else b"elu_backward"
    return apply(op, formula, (grad, x), alpha, scale, input_scale)


@implements(aten.softplus.default)
def softplus(op: Operation, x: Tensor, beta: float = 1, limit: float = 20) -> Any:
    return apply(op, b"softplus", (x,), beta, limit)


@implements(aten.softplus_backward.default)
def softplus_backward(op: Operation, grad: Tensor, x: Tensor, beta: float, limit: float) -> Any:
    return apply(op, b"softplus_backward", (grad, x), beta, limit)


@implements(aten.logit.default, any_dtype=True)
def logit(op: Operation, x: Tensor, eps: float | None = None) -> Any:
    return apply(op, b"logit", (x,), -1 if eps is None else eps, to_float=True)


@implements(aten.logit_backward.default)
def logit_backward(op: Operation, grad: Tensor, x: Tensor, eps: float | None = None) -> Any:
    return apply(op, b"logit_backward", (grad, x), -1 if eps is None else eps)


@implements(aten.log_sigmoid_forward.default)
def log_sigmoid(op: Operation, x: Tensor) -> Any:
    if x.dtype not in FORMATS:
        return NotImplemented
    # Only the CPU's derivative needs the second result.
    return compute(op, b"log_sigmoid", torch.empty_like(x), x), x.new_empty(0)


@implements(aten.log_sigmoid_backward.default)
def log_sigmoid_backward(op: Operation, grad: Tensor, x: Tensor, _buffer: Tensor) -> Any:
    if not _share_format(x, grad) or x.shape != grad.shape:
        return NotImplemented
    return compute(op, b"log_sigmoid_backward", torch.empty_like(grad), x, grad)


def _halves(x: Tensor, dim: int) -> tuple[Tensor, ...] | None:
    return x.tensor_split(2, dim) if x.dim() and x.size(dim) % 2 == 0 else None


@implements(aten.glu.default)
def glu(op: Operation, x: Tensor, dim: int = -1) -> Any:
    halves = _halves(x, dim)
    return apply(op, b"glu", halves) if halves else NATIVE


@implements(aten.glu_backward.default)
def glu_backward(op: Operation, grad: Tensor, x: Tensor, dim: int) -> Any:
    halves = _halves(x, dim)
    if not halves or not _share_format(x, grad) or grad.shape != halves[0].shape:
        return NotImplemented
    result = x.new_empty(x.shape)
    of_values, of_gates = result.tensor_split(2, dim)
    compute(op, b"glu", of_values, grad, halves[1])
    compute(op, b"glu_gate_backward", of_gates, grad, *halves)
    return result
