"""Convolutions and their gradients. The library chooses the kernel, and these lay out its call."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._c import ConvolutionPass
from .._internals import suggest_memory_format
from .._products import Operation, require
from .._registry import KERNELS, aten, implements
from .._switches import allows_tf32


class Layer(NamedTuple):
    """A call's settings, with a value for each dimension."""

    stride: list[int]
    padding: list[int]
    dilation: list[int]
    transposed: bool
    groups: int
    layout: torch.memory_format
    output_shape: tuple[int, ...]

    def empty(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """CUDA runs one dimension as two, and lays its results out so."""
        if len(shape) == 3:
            return self.empty((*shape[:2], 1, shape[2]), like).squeeze(2)
        return torch.empty(shape, dtype=like.dtype, memory_format=self.layout)


def _check_tensors(x: Tensor, weight: Tensor, transposed: bool, groups: int) -> None:
    shapes = f"input of shape {tuple(x.shape)} and weight of shape {tuple(weight.shape)}"
    require(3 <= weight.dim() == x.dim() <= 5, f"convolution: wrong dimensions in {shapes}")
    require(
        groups > 0 and len(weight) % groups == 0 and weight.numel() > 0,
        f"convolution: {shapes} do not make {groups} groups",
    )
    channels = len(weight) if transposed else weight.shape[1] * groups
    require(x.shape[1] == channels, f"convolution: expected {channels} channels, with {shapes}")
    require(
        x.dtype == weight.dtype,
        f"convolution: input type ({x.dtype}) and weight type ({weight.dtype}) should be the same",
    )


def _layout(x: Tensor, weight: Tensor) -> torch.memory_format:
    """cuDNN puts the channels last if either operand does. In one dimension x is copied first."""
    if x.dtype is torch.float64 or not torch.backends.cudnn.enabled:
        return torch.contiguous_format
    operands = [weight.unsqueeze(2)] if x.dim() == 3 else [x, weight]
    layouts = set(map(suggest_memory_format, operands)) - {torch.contiguous_format}
    return layouts.pop() if layouts else torch.contiguous_format


def _describe(
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Layer:
    _check_tensors(x, weight, transposed, groups)
    rank = x.dim() - 2
    settings = [v * rank if len(v) == 1 else v for v in (stride, padding, dilation, output_padding)]
    require(
        all(len(each) == rank for each in settings),
        f"convolution: stride, padding and dilation need 1 or {rank} values",
    )
    shape = [len(x), weight.shape[1] * groups if transposed else len(weight)]
    for size, taps, step, pad, spacing, extra in zip(
        x.shape[2:], weight.shape[2:], *settings, strict=True
    ):
        require(
            step > 0 and spacing > 0 and pad >= 0 and 0 <= extra < max(step, spacing),
            "convolution: stride and dilation must be positive, padding not negative, "
            "and output padding smaller than either stride or dilation",
        )
        require(max(step, spacing, pad) < 2**31, "convolution: a setting does not fit 32 bits")
        reach = (taps - 1) * spacing + 1 - 2 * pad
        shape.append(
            (size - 1) * step + reach + extra if transposed else (size - reach) // step + 1
        )
        require(min(size, shape[-1]) > 0, "convolution: the input is too small for the kernel")
    stride, padding, dilation, _ = settings
    return Layer(stride, padding, dilation, transposed, groups, _layout(x, weight), tuple(shape))


def _is_finite(tensor: Tensor) -> bool:
    return all(map(math.isfinite, map(float, torch.aminmax(tensor))))


def _launch(
    op: Operation,
    layer: Layer,
    result: Tensor,
    given: Tensor,
    weight: Tensor,
    output: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    """Computes `result`, which is the layer's input `given`, its `weight` or its `output`."""
    if not result.numel():
        return result
    x, y = (output, given) if layer.transposed else (given, output)
    groups, cudnn = layer.groups, torch.backends.cudnn
    filters, windows = len(weight) // groups, y.numel() // len(weight)
    if result is y:
        computes, loops = ConvolutionPass.CONVOLUTION_FORWARD, (filters, windows, weight[0].numel())
    elif result is weight:
        computes, loops = ConvolutionPass.CONVOLUTION_WEIGHT, (filters, weight[0].numel(), windows)
    else:
        taps = -(-math.prod(weight.shape[2:]) // math.prod(layer.stride))
        computes = ConvolutionPass.CONVOLUTION_DATA
        loops = weight.shape[1], x.numel() // x.shape[1], filters * taps
    call = op.launch(
        "convolution",
        product=True,
        loops=(groups, *loops),
        computes=computes,
        x=x,
        weight=weight,
        y=y,
        bias=bias,
        groups=groups,
        stride=layer.stride,
        padding=layer.padding,
        dilation=layer.dilation,
        transposed=layer.transposed,
        channels_last=layer.layout is not torch.contiguous_format,
        allow_tf32=allows_tf32(op.origin.within or op.name, op.emulator.chooser.vendor),
        deterministic=cudnn.deterministic or torch.are_deterministic_algorithms_enabled(),
        benchmark=cudnn.benchmark,
        library_disabled=not cudnn.enabled,
    )
    # cuDNN fills a weight's rows, its groups and a stride's gaps with zeros, which plans leave out.
    if call.evidence == "recorded" and call.source.startswith("cuDNN") and result is not weight:
        filled = groups > 1 or (result is x and max(layer.stride) > 1)
        if not _is_finite(result) and (filled or not _is_finite(weight)):
            op.emulator.doubt(op.name, "an infinity or a NaN may meet zeros that cuDNN adds")
    return result


@implements(aten.convolution.default, aten._convolution.default)
def convolution(
    op: Operation, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    layer = _describe(x, weight, *settings[:6])
    if bias is not None:
        channels = layer.output_shape[1]
        require(
            bias.shape == (channels,) and bias.dtype == x.dtype,
            f"convolution: expected a bias of {channels} elements of {x.dtype}, "
            f"but got shape {tuple(bias.shape)} of {bias.dtype}",
        )
    y = layer.empty(layer.output_shape, x)
    return _launch(op, layer, y, x, weight, y, bias)


def _bias_gradient(op: Operation, grad: Tensor) -> Tensor:
    axes = [0, *range(2, grad.dim())]
    if op.emulator.chooser.vendor == "NVIDIA":
        total = KERNELS[aten.sum.dim_IntList].run(op.emulator.operation("sum"), grad, axes)
        if isinstance(total, Tensor):
            return total
    op.emulator.doubt("sum", "the CPU summed the gradient of a convolution's bias")
    return grad.sum(axes)


@implements(aten.convolution_backward.default)
def convolution_backward(
    op: Operation, grad: Tensor, x: Tensor, weight: Tensor, _bias_sizes: Any, *settings: Any
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    layer, wanted = _describe(x, weight, *settings[:6]), settings[6]
    require(
        grad.shape == layer.output_shape and grad.dtype == x.dtype,
        f"convolution: expected a gradient of shape {layer.output_shape} of {x.dtype}",
    )
    grad_x = grad_weight = None
    if wanted[0]:
        grad_x = layer.empty(x.shape, x)
        _launch(op, layer, grad_x, grad_x, weight, grad)
    if wanted[1]:
        grad_weight = layer.empty(weight.shape, x)
        _launch(op, layer, grad_weight, x, grad_weight, grad)
    return grad_x, grad_weight, _bias_gradient(op, grad) if wanted[2] else None
