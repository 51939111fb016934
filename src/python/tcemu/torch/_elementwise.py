"""Runs a pointwise formula as TensorIterator would: its promotion, broadcasting and strides."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _c
from ._choice import REMEMBERED
from ._placement import is_host
from ._products import Operation
from ._recording import new_tensor
from ._registry import NATIVE

FORMATS = (torch.float32, torch.bfloat16, torch.float16)
# Their kernels treat a tensor that is on the host as they do a number.
_TAKE_NUMBERS = {b"add", b"mul", b"div", b"div_trunc", b"div_floor", b"pow"}
_ORDER_ZEROS = {b"maximum", b"minimum", b"fmax", b"fmin", b"clamp"}

Number = bool | int | float | complex
Operand = Tensor | Number
Sizes = tuple[int, ...]


class _Form(NamedTuple):
    dtype: torch.dtype
    shape: Sizes
    strides: Sizes


def is_dense(shape: Sizes, strides: Sizes) -> bool:
    """Whether its elements fill a stretch of memory, in any order of the axes."""
    return _runs_through(shape, strides, sorted(range(len(shape)), key=strides.__getitem__))


def _runs_through(shape: Sizes, strides: Sizes, order: Sequence[int]) -> bool:
    packed = _packed(shape, order)
    return all(
        n == 1 or own == wanted for n, own, wanted in zip(shape, strides, packed, strict=True)
    )


def _packed(shape: Sizes, order: Sequence[int]) -> Sizes:
    """Strides with no gaps. `order` has the fastest axis first."""
    strides, step = [0] * len(shape), 1
    for axis in order:
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def _result_strides(shape: Sizes, forms: Sequence[_Form]) -> Sizes:
    """fast_set_up, and else reorder_dimensions, of TensorIterator.cpp."""
    order = list(reversed(range(len(shape))))
    if all(form.shape == shape for form in forms):
        for usual in [order, [1, 3, 2, 0]] if len(shape) == 4 else [order]:
            if 0 in shape or all(_runs_through(shape, form.strides, usual) for form in forms):
                return _packed(shape, usual)
        if len({form.strides for form in forms}) == 1 and is_dense(shape, forms[0].strides):
            return forms[0].strides

    def repeated(form: _Form) -> list[int]:
        own = zip(form.shape, form.strides, shape[len(shape) - len(form.shape) :], strict=True)
        return [0] * (len(shape) - len(form.shape)) + [s if n == m else 0 for n, s, m in own]

    all_strides = list(map(repeated, forms))

    def compare(inner: int, outer: int) -> int:
        """The first operand that tells two axes apart decides. Positive if they must swap."""
        for strides in all_strides:
            verdict = strides[inner] - strides[outer] or shape[inner] > shape[outer]
            if verdict and strides[inner] and strides[outer]:
                return verdict
        return 0

    for moving in range(1, len(shape)):
        for other in reversed(range(moving)):
            verdict = compare(order[other], order[moving])
            if verdict < 0:
                break
            if verdict > 0:
                order[other], order[moving] = order[moving], order[other]
                moving = other
    return _packed(shape, order)


_OF_NUMBER = {bool: torch.bool, int: torch.int64}


def _promoted(keys: Sequence[Any], default: torch.dtype) -> torch.dtype:
    """A tensor of rank 0 counts only if it is of a higher kind, and so does a number below that."""
    ranked: list[list[torch.dtype]] = [[], [], []]
    for key in keys:
        if isinstance(key, tuple):
            ranked[0 if key[1] else 1].append(key[0])
        else:
            floating = default.to_complex() if key is complex else default
            ranked[2].append(_OF_NUMBER.get(key, floating))
    dtypes = [functools.reduce(torch.promote_types, each) for each in ranked if each]
    return functools.reduce(
        lambda low, high: torch.result_type(
            torch.empty(1, dtype=high, device="cpu"), torch.empty((), dtype=low, device="cpu")
        ),
        reversed(dtypes),
    )


@functools.lru_cache(REMEMBERED)
def _result_form(default: torch.dtype, to_float: bool, *keys: Any) -> _Form | None:
    dtype = _promoted(keys, default)
    if to_float and not (dtype.is_floating_point or dtype.is_complex):
        dtype = default
    forms = [_Form(*key) if isinstance(key, tuple) else _Form(dtype, (), ()) for key in keys]
    lengths: dict[int, int] = {}
    for form in forms:
        for axis, length in enumerate(reversed(form.shape)):
            if lengths.get(axis, 1) == 1:
                lengths[axis] = length
            elif length not in (1, lengths[axis]):
                return None
    shape = tuple(reversed(lengths.values()))
    return _Form(dtype, shape, _result_strides(shape, forms))


def result_form(operands: Sequence[Operand], to_float: bool = False) -> _Form | None:
    """None if they do not broadcast."""
    keys: list[Any] = [
        (x.dtype, x.shape, x.stride()) if isinstance(x, Tensor) else type(x) for x in operands
    ]
    return _result_form(torch.get_default_dtype(), to_float, *keys)


def empty(form: _Form) -> Tensor:
    return new_tensor(form.shape, form.strides, form.dtype)


@functools.cache
def _largest(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).max


def checked(number: Number, dtype: torch.dtype = torch.float32) -> Any:
    """A parameter that the kernel converts to `dtype`. PyTorch refuses one that does not fit."""
    if isinstance(number, complex) or _largest(dtype) < abs(number) < math.inf:
        raise RuntimeError(f"value cannot be converted to type {dtype} without overflow")
    return number


def compute(op: Operation, formula: bytes, y: Tensor, *inputs: Operand) -> Tensor:
    """Fills y, which is of one of FORMATS."""
    tensors: dict[str, Any] = {}
    numbers: list[Number] = [0] * _c.POINTWISE_INPUTS
    for i, x in enumerate(inputs):
        if not isinstance(x, Tensor):
            numbers[i] = x
        elif formula in _TAKE_NUMBERS and is_host(x):
            numbers[i] = x.item()
        else:
            # The card too takes an integer or an f64 to a narrower format by way of f32.
            tensors["abcd"[i]] = x if x.dtype in FORMATS else x.float()
    if formula == b"pow":
        op.launch("pointwise", formula=formula, **tensors, y=y, numbers=numbers)
    else:
        op.launch("pointwise", formula=formula, **tensors, y=y, varying={"numbers": tuple(numbers)})
    return y


def _agrees_in_f64(formula: bytes, values: Sequence[Operand]) -> bool:
    """Where both round correctly, a CPU still has other NaNs, and takes -0 to equal +0."""
    for value in values:
        x = torch.as_tensor(value, dtype=torch.float64, device="cpu")
        if not x.isfinite().all() or (formula in _ORDER_ZEROS and x[x == 0].signbit().any()):
            return False
    return True


def apply(
    op: Operation,
    formula: bytes,
    operands: Sequence[Operand],
    *parameters: Number,
    to_float: bool = False,
    exact_in_f64: bool = False,
) -> Any:
    """A handler's answer. `operands` are TensorIterator's, and `parameters` the kernel's own.

    The formula takes the operands and then the parameters. With `to_float`, integers give the
    default floating type. With `exact_in_f64`, the CPU's kernel rounds f64 as the card's does.
    """
    form, out = result_form(operands, to_float), op.out
    if form is None:
        return NATIVE  # Which refuses them.
    if form.dtype is torch.float64 and exact_in_f64:
        return NATIVE if _agrees_in_f64(formula, (*operands, *parameters)) else NotImplemented
    if form.dtype not in FORMATS:
        return NotImplemented if form.dtype.is_floating_point or form.dtype.is_complex else NATIVE
    values = *operands, *map(checked, parameters)
    if out is not None and out.shape == form.shape and out.dtype is form.dtype:
        try:
            return compute(op, formula, out, *values)
        except ValueError:
            return NotImplemented  # `out` overlaps, which PyTorch refuses where it can tell.
    y = compute(op, formula, empty(form), *values)
    if out is None or out.dtype is y.dtype or not (to_float or len(operands) > 1):
        return y
    if not torch.can_cast(y.dtype, out.dtype):
        return NATIVE
    if out.dtype not in FORMATS:
        return y.to(out.dtype)
    return compute(op, b"cast", torch.empty_like(y, dtype=out.dtype), y)
