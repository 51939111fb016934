"""mm and its relatives, split into library calls as aten/src/ATen/native/cuda/Blas.cpp does."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _amp
from .._internals import Key, Overload, run_kernel
from .._narrowing import through_f32
from .._origin import place, placed
from .._products import Operation, require
from .._registry import aten, implements, intercepts


def _check_operands(op: Operation, a: Tensor, b: Tensor, dims: tuple[int, int]) -> None:
    left, right = a.shape, b.shape
    if (len(left), len(right)) != dims:
        fault = f"expected {dims[0]} and {dims[1]} dimensions"
    elif left[-1] != right[-min(dims[1], 2)] or left[:-2] != right[:-2]:
        fault = "shapes cannot be multiplied"
    elif a.dtype != b.dtype:
        fault = f"expected operands of the same dtype, but got {a.dtype} and {b.dtype}"
    else:
        return
    raise RuntimeError(f"{op.name}: {fault} ({tuple(left)} and {tuple(right)})")


def _result(op: Operation, shape: tuple[int, ...], a: Tensor, out_dtype: Any) -> Tensor:
    dtype = out_dtype or a.dtype
    require(
        dtype == a.dtype or (dtype, a.element_size()) == (torch.float32, 2),
        f"{op.name}: out_dtype must be the operands' dtype, or float32 for 16-bit ones",
    )
    if op.out is not None and op.out.shape == shape:
        # The layout of the destination takes part in the choice of a plan.
        return torch.empty_like(op.out, dtype=dtype)
    return a.new_empty(shape, dtype=dtype)


def _is_bias(addend: Tensor, b: Tensor, d: Tensor, beta: float) -> bool:
    """Whether addmm hands its addend to cuBLASLt's epilogue. Otherwise it is copied, as C."""
    return (
        beta == 1
        and addend.shape == d.shape[1:]
        and addend.is_contiguous()
        and d.is_contiguous()
        and d.dtype == b.dtype
        and min(b.shape) > 1
    )


def _multiply_add(
    op: Operation, addend: Tensor | None, a: Tensor, b: Tensor, d: Tensor, beta: Any, alpha: Any
) -> Tensor:
    c = bias = None
    if addend is not None:
        if addend.dtype not in (a.dtype, d.dtype):
            raise RuntimeError(
                f"{op.name}: expected the addend to have the same dtype as the operands, "
                f"but got {addend.dtype} and {a.dtype}"
            )
        c = addend.expand(d.shape)
    # With beta = 0 the addend is not read, so its NaNs do not spread.
    if c is None or beta == 0:
        c, beta = None, 1
    if a.shape[-1] == 0:
        # Only baddbmm does not round beta to the tensors' type first.
        factor = beta if d.dim() == 3 else d.new_tensor(through_f32(beta, d.dtype)).item()
        return d.zero_() if c is None else d.copy_(c).mul_(factor)
    if b.dim() == 1:
        c = None if c is None else c[:, None]
        op.call_library(a, b[:, None], d[:, None], c=c, alpha=alpha, beta=beta, matrix_vector=True)
        return d
    if addend is not None and c is not None and d.dim() == 2 and _is_bias(addend, b, d, beta):
        c, bias = None, c
    # Rotary embeddings make their angles by such a product.
    unsigned = a.shape[-1] == 1 and not (a.signbit().any() or b.signbit().any())
    op.call_library(a, b, d, c=c, bias=bias, alpha=alpha, beta=beta, unsigned_operands=unsigned)
    return d


def _general(
    dims: tuple[int, int],
    op: Operation,
    addend: Tensor | None,
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype | None = None,
    *,
    beta: Any = 1,
    alpha: Any = 1,
) -> Tensor:
    _check_operands(op, a, b, dims)
    shape = (*a.shape[:-1], *b.shape[1:][-1:])
    return _multiply_add(op, addend, a, b, _result(op, shape, a, out_dtype), beta, alpha)


addmm = implements(aten.addmm.default, aten.addmm.dtype)(functools.partial(_general, (2, 2)))
implements(aten.baddbmm.default, aten.baddbmm.dtype)(functools.partial(_general, (3, 3)))
implements(aten.addmv.default)(functools.partial(_general, (2, 1)))
implements(aten.mm.default, aten.mm.dtype)(lambda op, *args: _general((2, 2), op, None, *args))
implements(aten.bmm.default, aten.bmm.dtype)(lambda op, *args: _general((3, 3), op, None, *args))
implements(aten.mv.default)(lambda op, *args: _general((2, 1), op, None, *args))


@implements(aten.addbmm.default)
def addbmm(
    op: Operation, addend: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """One addmm for each matrix, so the total is rounded after each."""
    _check_operands(op, a, b, (3, 3))
    total = addend.expand(a.shape[1], b.shape[2])
    if not len(a):
        a, b = a.new_empty(1, a.shape[1], 0), b.new_empty(1, 0, b.shape[2])
    for i in range(len(a)):
        total = addmm(op, total, a[i], b[i], beta=1 if i else beta, alpha=alpha)
    return total


@implements(aten.dot.default, aten.vdot.default)
def dot(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    """cuBLAS's dot uses no matrix unit."""
    _check_operands(op, a, b, (1, 1))
    d = a.new_empty(())
    op.chain(a[None], b[:, None], d[None, None], matrix_unit=False)
    return d


@implements(aten._int_mm.default, any_dtype=True)
def int_mm(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    _check_operands(op, a, b, (2, 2))
    require(a.dtype == torch.int8, f"{op.name}: expected int8 operands, but got {a.dtype}")
    d = a.new_empty(a.shape[0], b.shape[1], dtype=torch.int32)
    op.chain(a, b, d)
    return d


@intercepts(aten.matmul.default, repeats=True)
def matmul(_op: Operation, a: Tensor, b: Tensor) -> Any:
    """Under a dispatch mode, PyTorch would fold a broadcast batch that on a card stays a batch."""
    if a.dim() != 3 or b.dim() != 3 or len(a) == len(b):
        return NotImplemented
    single, many = (a, b) if len(a) == 1 else (b, a)
    if len(single) != 1 or single.requires_grad:
        return NotImplemented
    return torch.bmm(a.expand(len(many), -1, -1), b.expand(len(many), -1, -1))


def _as_recipes_take(args: Any, uncast: Sequence[Any], *, weights_only: bool) -> tuple[Any, ...]:
    """Recipes make one matrix of a layer's input, and share no cast of autocast's between calls."""
    x, weight, *bias = (
        old.to(new.dtype) if new is not old and old in _amp.state.casts else new
        for new, old in zip(args, uncast, strict=True)
    )
    return (args[0], weight, *args[2:]) if weights_only else (x.contiguous(), weight, *bias)


def _name_parts(func: Overload, op: Operation, /, *args: Any, **kwargs: Any) -> Any:
    """Recipes and `in_format` go by these operators, which their products do not show."""
    recipe = op.emulator.chooser.recipe
    if not recipe.formats:
        return NotImplemented
    uncast = place.uncast or args
    with placed(enclosing=op.name, layer=None, uncast=()):
        if recipe.scales and op.name == "linear":
            place.layer = recipe.of_linear(args[0], args[1], uncast[1])
            if place.layer is not None:
                args = _as_recipes_take(args, uncast, weights_only=recipe.weights_only)
        return run_kernel(func, Key.CompositeImplicitAutograd, *args, **kwargs)


for _func in aten.linear.default, aten.einsum.default, aten.cdist.default:
    intercepts(_func, repeats=_func is aten.linear.default)(functools.partial(_name_parts, _func))
