"""Random numbers on the virtual card. CPU tensors under `emulate` keep the CPU's generator."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import _c
from .._generator import card_generator
from .._internals import CpuGenerator, Overload
from .._narrowing import through_f32
from .._products import Operation, require
from .._registry import FLOATING, aten, implements, splits
from ._vectors import as_vector, filling, memory_order

_INT64 = torch.iinfo(torch.int64)
_LAUNCH_BYTES = 2**31

# Each makes a tensor, and fills it with one of the operators below.
_FACTORIES = "rand randn randint rand_like randn_like randint_like randperm"
_COPIES = "uniform normal_functional log_normal cauchy exponential geometric random bernoulli"
for _name in f"{_FACTORIES} {_COPIES}".split():
    _packet = getattr(aten, _name)
    splits(*(getattr(_packet, each) for each in _packet.overloads()))
splits(aten.normal.float_float, aten.normal.out)


def on_card(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a handler the card's generator as its keyword `generator`, or else passes."""

    @functools.wraps(handler)
    def run(
        op: Operation, *args: Any, generator: CpuGenerator | None = None, **options: Any
    ) -> Any:
        if (found := card_generator(generator)) is None:
            return NotImplemented
        return handler(op, *args, generator=found, **options)

    return run


def draw(op: Operation, kind: str, generator: Any, **fields: Any) -> None:
    with generator.held() as argument:
        op.launch(kind, varying=argument, **fields)


def _check_span(op: Operation, y: Tensor) -> None:
    span = sum((length - 1) * stride for length, stride in zip(y.shape, y.stride(), strict=True))
    if span * y.element_size() >= _LAUNCH_BYTES and span >= y.numel():
        op.emulator.doubt(op.name, "drawn whole, though it has gaps and spans 2 GiB")


def sample(
    op: Operation, y: Tensor, distribution: _c.Distribution, *parameters: float, generator: Any
) -> Tensor:
    _check_span(op, y)
    with filling(y, memory_order(y), y.dtype if y.dtype in FLOATING else torch.float32) as vector:
        numbers = tuple(map(float, parameters))
        draw(op, "random", generator, y=vector, distribution=distribution, parameters=numbers)
    return y


def _register(overload: Overload, distribution: _c.Distribution, *defaults: float) -> None:
    is_discrete = distribution in (_c.Distribution.GEOMETRIC, _c.Distribution.BERNOULLI)
    takes_complex = distribution in (_c.Distribution.UNIFORM, _c.Distribution.NORMAL)

    @implements(overload, any_dtype=True)
    @on_card
    def fill(op: Operation, y: Tensor, *given: float, generator: Any) -> Any:
        parameters = [*given, *defaults[len(given) :]]
        overload(y.new_empty(0), *parameters)  # PyTorch's own checks of the parameters.
        real = torch.view_as_real(y) if y.is_complex() and takes_complex else y
        if real is not y and distribution is _c.Distribution.NORMAL:
            parameters[1] /= math.sqrt(2)
        if real.dtype not in FLOATING and (
            y.is_floating_point() or y.is_complex() or not is_discrete
        ):
            return NotImplemented
        if distribution is _c.Distribution.GEOMETRIC and real.dtype not in (*FLOATING, torch.int64):
            op.emulator.doubt(op.name, "converted to a narrow integer as the CPU does")
        sample(op, real, distribution, *parameters, generator=generator)
        return y


_register(aten.uniform_.default, _c.Distribution.UNIFORM, 0, 1)
_register(aten.normal_.default, _c.Distribution.NORMAL, 0, 1)
_register(aten.log_normal_.default, _c.Distribution.LOG_NORMAL, 1, 2)
_register(aten.cauchy_.default, _c.Distribution.CAUCHY, 0, 1)
_register(aten.exponential_.default, _c.Distribution.EXPONENTIAL, 1)
_register(aten.geometric_.default, _c.Distribution.GEOMETRIC)
_register(aten.bernoulli_.float, _c.Distribution.BERNOULLI, 0.5)


@implements(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
@on_card
def normal(op: Operation, mean: Tensor | float, std: Tensor | float = 1, *, generator: Any) -> Any:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    shape = torch.broadcast_shapes(*(x.shape for x in tensors))
    if isinstance(std, Tensor):
        require(bool((std >= 0).all()), "normal expects all elements of std >= 0.0")
    else:
        require(std >= 0, f"normal expects std >= 0.0, but found std {std}")
    y = op.out.resize_(shape) if op.out is not None else tensors[0].new_empty(shape)
    width = 1 if isinstance(std, Tensor) else std
    sample(op, y, _c.Distribution.NORMAL, 0, width, generator=generator)
    if isinstance(std, Tensor):
        y.copy_(op.call(aten.mul.Tensor, y, std))
    if not isinstance(mean, Tensor):
        mean = y.new_full((), through_f32(mean, y.dtype)).expand(shape)
    return y.copy_(op.call(aten.add.Tensor, y, mean))


def _shared_order(y: Tensor, p: Tensor) -> list[int]:
    """CUDA_tensor_apply2 exchanges two axes only if that suits one tensor and harms neither."""
    order = [axis for axis in range(y.dim()) if y.shape[axis] > 1]
    for i in range(len(order)):
        for j in range(i + 1, len(order)):
            gains = [x.stride(order[j]) - x.stride(order[i]) for x in (y, p)]
            if max(gains) > 0 <= min(gains):
                order[i], order[j] = order[j], order[i]
    return order + [axis for axis in range(y.dim()) if axis not in order]


@implements(aten.bernoulli_.Tensor, any_dtype=True)
@on_card
def bernoulli_by(op: Operation, y: Tensor, p: Tensor, *, generator: Any) -> Any:
    if p.dtype not in FLOATING or y.is_complex():
        return NotImplemented
    require(bool(((p >= 0) & (p <= 1)).all()), "bernoulli expects probabilities from 0 to 1")
    p = p.to(torch.float64 if y.dtype is torch.float64 else torch.float32).expand_as(y)
    order, distribution = _shared_order(y, p), _c.Distribution.BERNOULLI
    with filling(y, order, y.dtype if y.dtype in FLOATING else p.dtype) as vector:
        given = as_vector(p, order)
        draw(op, "random", generator, y=vector, distribution=distribution, probabilities=given)
    return y


@implements(aten.bernoulli.default)
def bernoulli(op: Operation, p: Tensor, *, generator: CpuGenerator | None = None) -> Any:
    if card_generator(generator) is None:
        return NotImplemented
    y = p.new_empty(p.shape) if op.out is None else op.out.resize_(p.shape)
    return bernoulli_by(op, y, p, generator=generator)


def _digits(dtype: torch.dtype) -> int:
    return 1 - round(math.log2(torch.finfo(dtype).eps))


def _largest_integer(dtype: torch.dtype) -> int:
    """Up to which the type holds every integer."""
    if dtype.is_floating_point:
        return 1 << _digits(dtype)
    return 1 if dtype is torch.bool else torch.iinfo(dtype).max


def _inward(bound: int, step: int, dtype: torch.dtype) -> int:
    """Moves a bound of random_ in the direction `step`, if rounding would take values past it."""
    if not dtype.is_floating_point:
        return bound
    rounded = int(torch.tensor(bound + step).to(dtype).item())
    if (rounded >= bound) if step > 0 else (rounded < bound):
        return bound
    return rounded + step * (1 << (abs(bound + step).bit_length() - _digits(dtype)))


def _integers(op: Operation, y: Tensor, least: int, end: int, **fields: Any) -> Tensor:
    _check_span(op, y)
    with filling(y, memory_order(y), torch.int64) as values:
        fields.update(values=values, length=y.numel(), element_bytes=y.element_size())
        draw(op, "random_integers", least=least, range=(end - least) % 2**64, **fields)
    return y


@implements(aten.random_.default, any_dtype=True)
@on_card
def any_integers(op: Operation, y: Tensor, *, generator: Any) -> Any:
    if y.is_complex():
        return NotImplemented
    return _integers(
        op, y, 0, _largest_integer(y.dtype) + 1, is_unbounded=True, generator=generator
    )


@implements(getattr(aten.random_, "from"), any_dtype=True)
@on_card
def integers_from(op: Operation, y: Tensor, least: int, end: int | None, *, generator: Any) -> Any:
    y.new_empty(0).random_(least, end)  # PyTorch's own checks of the bounds.
    if end is None and least == _INT64.min:
        wide = torch.int64, torch.float64, torch.float32, torch.bfloat16
        require(y.dtype in wide, "random_ over all 64 bits takes int64, double, float or bfloat16")
        return _integers(op, y, least, _INT64.max + 1, generator=generator)
    end = _largest_integer(y.dtype) + 1 if end is None else _inward(end, -1, y.dtype)
    return _integers(op, y, _inward(least, 1, y.dtype), end, generator=generator)


@implements(aten.random_.to, any_dtype=True)
def integers_below(op: Operation, y: Tensor, end: int, **options: Any) -> Any:
    return integers_from(op, y, 0, end, **options)


@implements(aten.randperm.generator_out, any_dtype=True)
@on_card
def randperm(op: Operation, count: int, *, generator: Any) -> Any:
    y = op.out
    require(count >= 0, f"n must be non-negative, got {count}")
    require(count - 1 <= _largest_integer(y.dtype), f"n is too large for {y.dtype}")
    with filling(y.resize_(count), [0], torch.int64) as values:
        draw(op, "permutation", generator, values=values, length=count)
    return y


@implements(aten.multinomial.default)
@on_card
def multinomial(
    op: Operation, weights: Tensor, samples: int, replacement: bool = False, *, generator: Any
) -> Any:
    require(weights.dim() in (1, 2), "prob_dist must be 1 or 2 dim")
    require(samples > 0, "cannot sample n_sample <= 0 samples")
    categories = weights.shape[-1]
    require(
        replacement or samples <= categories,
        "cannot sample n_sample > prob_dist.size(-1) samples without replacement",
    )
    require(categories <= 2**24, "number of categories cannot exceed 2^24")
    choices = weights.new_empty((*weights.shape[:-1], samples), dtype=torch.int64)
    if not choices.numel():
        return choices
    require(
        bool(((weights >= 0) & (weights < math.inf)).all()),
        "probability tensor contains either `inf`, `nan` or element < 0",
    )
    require(
        bool(weights.any(-1).all()), "invalid multinomial distribution (sum of probabilities <= 0)"
    )
    if samples == 1 or not replacement:
        # The categories race, each with an exponential waiting time.
        times = torch.empty_like(weights)
        sample(op, times, _c.Distribution.EXPONENTIAL, 1, generator=generator)
        speeds = op.call(aten.div.Tensor, weights, times)
        if samples == 1:
            return choices.copy_(op.call(aten.argmax.default, speeds, -1, True))
        return choices.copy_(op.call(aten.topk.default, speeds, samples)[1])
    if weights.dtype is torch.float64:
        return NotImplemented
    rows = weights.reshape(-1, categories).clone(memory_format=torch.contiguous_format)
    op.launch("multinomial", weights=rows)
    sums = op.call(aten.cumsum.default, rows, 1)
    fields = {"weights": rows, "running_sums": sums, "choices": choices, "samples": samples}
    draw(op, "multinomial", generator, **fields)
    return choices
