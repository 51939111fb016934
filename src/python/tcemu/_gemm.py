"""Describes NumPy views to C as the tensors of a product, and runs it."""

import ctypes
import functools
import operator
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _c
from ._arrays import Array, address, stored_format
from ._formats import format_number
from ._library import encode, listed
from ._plans import Plan
from ._progress import Progress, interruptible
from ._units import Unit

# With fewer multiplications than this, a call ends before anyone could interrupt it.
_BRIEF = 1 << 22
_TENSORS = "a", "b", "d", "c", "bias", "scale_a", "scale_b"

# Every call shares these threads. Python warns of a fork() in a process that has any.
_TEAM = ctypes.c_void_p()
_c.team_create(ctypes.byref(_TEAM))
os.register_at_fork(before=functools.partial(_c.team_end_threads, _TEAM))


def kernels() -> tuple[str, ...]:
    """The kernels that this CPU can run, fastest first. All give the same bits."""
    return tuple(name.decode() for name in listed(_c.kernel_name))


def _describe(tensor: _c.Tensor, array: Array) -> None:
    rank, size = array.ndim, array.itemsize
    if rank > _c.MAX_RANK:
        raise ValueError(f"an array has {rank} dimensions, and the limit is {_c.MAX_RANK}")
    tensor.data, tensor.format = address(array), format_number(stored_format(array))
    tensor.rank, tensor.zero_strides_repeat = rank, True
    tensor.shape[:rank] = array.shape
    tensor.strides[:rank] = [stride // size for stride in array.strides]


def tensor_of(array: Array) -> _c.Tensor:
    """The caller keeps the array alive."""
    tensor = _c.Tensor()
    _describe(tensor, array)
    return tensor


def matmul_args(
    arrays: Mapping[str, Array | None], alpha: float, beta: float, block: tuple[int, int, int]
) -> _c.MatmulArgs:
    """`arrays` go by the struct's names, and live as long as it does."""
    args = _c.MatmulArgs(alpha=alpha, beta=beta)
    args.scale_rows, args.scale_columns, args.scale_depth = block
    for name, array in arrays.items():
        if array is not None:
            _describe(getattr(args, name), array)
    args.pointed_to = arrays
    return args


def check_threads(threads: int | None) -> int | None:
    if threads is not None and not 1 <= operator.index(threads) <= _c.MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {_c.MAX_THREADS}, not {threads}")
    return threads


def context(threads: int | None = None, kernel: str | None = None) -> _c.Context:
    """A tcemu_context with no progress function yet."""
    return _c.Context(check_threads(threads) or 0, encode(kernel), team=_TEAM)


def run_interruptibly(
    call: Callable[[_c.Context], None], how: _c.Context, products: int, progress: Progress | None
) -> None:
    """Runs work of so many products so that Ctrl-C, or `progress` by raising, can stop it."""
    if progress is None and products < _BRIEF:
        call(how)
        return
    with interruptible(progress) as (how.progress, how.progress_context):
        call(how)


# The library only reads a context, so brief calls share one.
_shared_context = functools.cache(context)


def runner(
    function: Callable[[Any, _c.Context], None],
    args: ctypes.Structure,
    threads: int | None,
    products: int,
) -> Callable[[], None]:
    """Does the same with no `progress` whenever it is called, at the least cost to a brief call."""
    if products < _BRIEF:
        return functools.partial(function, args, _shared_context(threads))
    call = functools.partial(function, args)
    return lambda: run_interruptibly(call, context(threads), products, None)


@dataclass(slots=True, eq=False)
class Gemm:
    """D = alpha (A B) + beta C + bias, on arrays of two or more dimensions that broadcast."""

    unit: Unit
    plan: Plan | None
    a: Array
    b: Array
    d: Array
    c: Array | None = None
    bias: Array | None = None
    alpha: float = 1.0
    beta: float = 1.0
    scale_a: Array | None = None
    scale_b: Array | None = None
    scale_block: tuple[int, int, int] = (1, 1, 0)  # Rows, columns and depth under one scale.
    threads: int | None = None
    kernel: str | None = None

    def args(self) -> _c.MatmulArgs:
        arrays = {name: getattr(self, name) for name in _TENSORS}
        return matmul_args(arrays, self.alpha, self.beta, self.scale_block)

    def run(self, progress: Progress | None = None) -> None:
        call = functools.partial(_c.matmul, self.unit, self.plan, self.args())
        how = context(self.threads, self.kernel)
        run_interruptibly(call, how, self.d.size * self.a.shape[-1], progress)
