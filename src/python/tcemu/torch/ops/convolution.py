"""Convolutions as implicit GEMMs: one chain for each result, with the channel running fastest."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._internals import suggest_memory_format
from .._products import Operation, pieces, require
from .._registry import aten, implements
from .convolution_choice import Bias, Kernel, choose_kernel


class Axis(NamedTuple):
    """Along one dimension, tap t of window w reads position start + w * stride + t * dilation."""

    start: int
    stride: int
    dilation: int
    taps: int
    windows: int

    @property
    def span(self) -> int:
        return (self.windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    def exchanged(self) -> "Axis":
        """The same positions, with the taps as windows. A weight's gradient reads them so."""
        return Axis(self.start, self.dilation, self.stride, self.windows, self.taps)

    def inside(self, size: int) -> Iterator["Part"]:
        """Runs of windows, each with those of its taps that read no padding."""

        def taps_of(window: int) -> range:
            first = self.start + window * self.stride
            end = -((first - size) // self.dilation)
            return range(max(-(first // self.dilation), 0), min(end, self.taps))

        for taps, run in itertools.groupby(range(self.windows), taps_of):
            windows = list(run)
            if taps:
                start = self.start + windows[0] * self.stride + taps.start * self.dilation
                axis = self._replace(start=start, taps=len(taps), windows=len(windows))
                yield slice(windows[0], windows[-1] + 1), slice(taps.start, taps.stop), axis


# Along one dimension: some of the results, the taps that reach them, and what those read.
Part = tuple[slice, slice, Axis]
# Takes an image, the factors that its taps meet, and its axes.
Correlation = Callable[[Tensor, Tensor, Sequence[Axis]], Tensor]


def _without_padding(
    correlate: Correlation, x: Tensor, factors: Tensor, axes: Sequence[Axis], result: Tensor
) -> Tensor:
    """Padding only shows where it meets an infinity or a NaN. Then this fills `result` in parts."""
    if factors.isfinite().all():
        return correlate(x, factors, axes)
    for part in itertools.product(*map(Axis.inside, axes, x.shape[2:])):
        windows, taps, inner = zip(*part, strict=True)
        result[(..., *windows)] = correlate(x, factors[(..., *taps)], inner)
    return result


def _windows(x: Tensor, axes: Sequence[Axis], groups: int) -> Tensor:
    """A view of `x`, padded with zeros, as (image, group, *taps, channel, *windows)."""
    margins: list[int] = []
    for axis, size in zip(axes, x.shape[2:], strict=True):
        margins[:0] = [max(-axis.start, 0), max(axis.start + axis.span - size, 0)]
    if any(margins):
        x = torch.nn.functional.pad(x, margins)
    x = x[(slice(None), slice(None), *(slice(max(axis.start, 0), None) for axis in axes))]
    channels = x.shape[1] // groups
    steps = list(zip(axes, x.stride()[2:], strict=True))
    return x.as_strided(
        (len(x), groups, *(a.taps for a in axes), channels, *(a.windows for a in axes)),
        (
            x.stride(0),
            x.stride(1) * channels,
            *(axis.dilation * step for axis, step in steps),
            x.stride(1),
            *(axis.stride * step for axis, step in steps),
        ),
    )


class Convolution(NamedTuple):
    """The three products of a convolution from a wide image to a narrow one, its windows.

    A transposed convolution is the same three with the images' roles exchanged.
    """

    op: Operation
    axes: list[Axis]
    groups: int
    kernel: Kernel
    bias: Tensor | None = None  # Where it joins the sum before that is rounded.

    def _correlate(self, x: Tensor, filters: Tensor, axes: Sequence[Axis]) -> Tensor:
        """`filters` are (group, output channel, input channel, *taps)."""
        rows = filters.movedim(2, -1).flatten(2)
        sizes = [axis.windows for axis in axes]
        depth, positions = rows.shape[-1], math.prod(sizes)
        y = x.new_empty(len(x), *rows.shape[:2], positions)
        windows = _windows(x, axes, self.groups)
        for piece in pieces((len(x), self.groups), depth * positions):
            columns = windows[piece].reshape(*y[piece].shape[:-2], depth, positions)
            bias = self.bias if self.bias is None else self.bias.view(self.groups, -1, 1)[piece[1:]]
            addends = (bias, None) if self.kernel.bias is Bias.FIRST else (None, bias)
            operands = rows[piece[1:]], columns, y[piece], *addends
            self.op.chain(*operands, matrix_unit=self.kernel.matrix_unit)
        return y.view(len(x), math.prod(rows.shape[:2]), *sizes)

    def _correlate_images(self, wide: Tensor, narrow: Tensor, axes: Sequence[Axis]) -> Tensor:
        """Sums over the images too. The taps of `axes` are the positions of `narrow`."""
        rows = narrow.unflatten(1, (self.groups, -1)).movedim(0, 2).flatten(2)
        sizes = [axis.windows for axis in axes]
        channels, depth = wide.shape[1] // self.groups, rows.shape[-1]
        windows = _windows(wide, [axis.exchanged() for axis in axes], self.groups)
        windows = windows.movedim(0, len(sizes) + 2)
        gradient = wide.new_empty(self.groups, *sizes, channels, rows.shape[1])
        for piece in pieces((self.groups, *sizes), channels * depth):
            part = gradient[piece].flatten(1, -2)
            columns = windows[piece].reshape(*part.shape[:2], depth)
            self.op.chain(columns, rows[piece[:1]].mT, part, matrix_unit=self.kernel.matrix_unit)
        return gradient.movedim((-1, -2), (1, 2)).flatten(0, 1)

    def gather(self, wide: Tensor, weight: Tensor) -> Tensor:
        filters = weight.unflatten(0, (self.groups, -1))
        if self.kernel.multiplies_padding:
            return self._correlate(wide, filters, self.axes)
        narrow = wide.new_zeros(len(wide), len(weight), *(axis.windows for axis in self.axes))
        if self.bias is not None:
            narrow.movedim(1, -1).copy_(self.bias)
        return _without_padding(self._correlate, wide, filters, self.axes, narrow)

    def scatter(self, narrow: Tensor, weight: Tensor, sizes: Sequence[int]) -> Tensor:
        """Positions that are a stride apart meet the same taps, and form one correlation."""
        filters = weight.unflatten(0, (self.groups, -1)).transpose(1, 2)
        wide = narrow.new_zeros(len(narrow), weight.shape[1] * self.groups, *sizes)
        for phase in itertools.product(*map(_phases, self.axes, sizes)):
            positions, taps, axes = zip(*phase, strict=True)
            chosen = filters[(..., *taps)].flip(list(range(3, filters.dim())))
            part = wide[(..., *positions)]
            part.copy_(_without_padding(self._correlate, narrow, chosen, axes, part))
        return wide

    def weight_gradient(self, wide: Tensor, narrow: Tensor, shape: Sequence[int]) -> Tensor:
        axes = [axis.exchanged() for axis in self.axes]
        return _without_padding(self._correlate_images, wide, narrow, axes, wide.new_zeros(shape))


def _phases(axis: Axis, size: int) -> list[Part]:
    """One part for each residue of a position."""
    phases = []
    common = math.gcd(axis.stride, axis.dilation)
    for first in range(min(axis.stride, size)):
        offsets = (first - axis.start - tap * axis.dilation for tap in range(axis.taps))
        met = {tap: at // axis.stride for tap, at in enumerate(offsets) if at % axis.stride == 0}
        if met:
            count = len(range(first, size, axis.stride))
            source = Axis(met[max(met)], 1, axis.dilation // common, len(met), count)
            taps = slice(min(met), None, axis.stride // common)
            phases.append((slice(first, None, axis.stride), taps, source))
    return phases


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


def _describe(
    op: Operation,
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> tuple[Convolution, list[int]]:
    """Checks the arguments. Also returns the sizes of the output's image."""
    _check_tensors(x, weight, transposed, groups)
    rank = x.dim() - 2
    settings = [v * rank if len(v) == 1 else v for v in (stride, padding, dilation, output_padding)]
    require(
        all(len(each) == rank for each in settings),
        f"convolution: stride, padding and dilation need 1 or {rank} values",
    )
    axes, sizes = [], []
    for size, taps, step, pad, spacing, extra in zip(
        x.shape[2:], weight.shape[2:], *settings, strict=True
    ):
        require(
            step > 0 and spacing > 0 and pad >= 0 and 0 <= extra < max(step, spacing),
            "convolution: stride and dilation must be positive, padding not negative, "
            "and output padding smaller than either stride or dilation",
        )
        reach = (taps - 1) * spacing + 1 - 2 * pad
        sizes.append(
            (size - 1) * step + reach + extra if transposed else (size - reach) // step + 1
        )
        require(min(size, sizes[-1]) > 0, "convolution: the input is too small for the kernel")
        axes.append(Axis(-pad, step, spacing, taps, size if transposed else sizes[-1]))
    stride, _, dilation, _ = settings
    kernel = choose_kernel(op.emulator.chooser.gpu, x, weight, stride, dilation, transposed, groups)
    return Convolution(op, axes, groups, kernel), sizes


def _laid_out(result: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """Channels go last if they do in either operand."""
    layouts = {suggest_memory_format(x), suggest_memory_format(weight)} - {torch.contiguous_format}
    return result.contiguous(memory_format=layouts.pop() if layouts else torch.contiguous_format)


@implements(aten.convolution.default, aten._convolution.default)
def convolution(
    op: Operation, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    conv, sizes = _describe(op, x, weight, *settings[:6])
    transposed = settings[3]
    if bias is not None:
        channels = weight.shape[1] * conv.groups if transposed else len(weight)
        require(
            bias.shape == (channels,) and bias.dtype == x.dtype,
            f"convolution: expected a bias of {channels} elements of {x.dtype}, "
            f"but got shape {tuple(bias.shape)} of {bias.dtype}",
        )
        if conv.kernel.bias is not Bias.AFTER_ROUNDING:
            conv, bias = conv._replace(bias=bias), None
    y = conv.scatter(x, weight, sizes) if transposed else conv.gather(x, weight)
    if bias is not None:
        y += bias.view(-1, *[1] * len(sizes))
    return _laid_out(y, x, weight)


@implements(aten.convolution_backward.default)
def convolution_backward(
    op: Operation, grad: Tensor, x: Tensor, weight: Tensor, _bias_sizes: Any, *settings: Any
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    conv, sizes = _describe(op, x, weight, *settings[:6])
    transposed, groups, wanted = settings[3], settings[5], settings[6]
    shape = (len(x), weight.shape[1] * groups if transposed else len(weight), *sizes)
    require(grad.shape == shape, f"convolution: expected a gradient of shape {shape}")
    grad_x = grad_weight = None
    if wanted[0]:
        grad_x = (
            conv.gather(grad, weight) if transposed else conv.scatter(grad, weight, x.shape[2:])
        )
        grad_x = _laid_out(grad_x, x, weight)
    if wanted[1]:
        images = (grad, x) if transposed else (x, grad)
        grad_weight = _laid_out(conv.weight_gradient(*images, weight.shape), x, weight)
    return grad_x, grad_weight, grad.sum([0, *range(2, grad.dim())]) if wanted[2] else None
