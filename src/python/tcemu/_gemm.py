"""Describes NumPy views to C as the tensors of a product, and runs it."""

import ctypes
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from . import _c
from ._arrays import Array, address, stored_format
from ._c import GemmArgs as GemmArgs
from ._c import Matrix as Matrix
from ._formats import Format, format_number
from ._library import encode, listed
from ._plans import Plan
from ._progress import Progress, interruptible
from ._units import Unit

# With fewer multiplications than this, a call ends before anyone could interrupt it.
_BRIEF = 1 << 20
_TENSORS = "a", "b", "d", "c", "bias", "scale_a", "scale_b"


_DEFAULTS = GemmArgs()
_c.gemm_args_init(_DEFAULTS, ctypes.sizeof(GemmArgs))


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
    return _c.Context(check_threads(threads) or 0, encode(kernel))


def run_interruptibly(
    call: Callable[[_c.Context], None], how: _c.Context, products: int, progress: Progress | None
) -> None:
    """Runs work of so many products so that Ctrl-C, or `progress` by raising, can stop it."""
    if progress is None and products < _BRIEF:
        call(how)
        return
    with interruptible(progress) as (how.progress, how.progress_context):
        call(how)


def _matrix_strides(name: str, array: Array) -> tuple[int, int]:
    size, (down, across) = array.itemsize, array.strides[-2:]
    # A library tells a layout even from the stride of a single row.
    if name in ("a", "b", "d"):
        return down // size, across // size
    rows, columns = array.shape[-2:]
    return down // size if rows != 1 else 0, across // size if columns != 1 else 0


def _batch_strides(array: Array, ndim: int) -> list[int]:
    """Strides for a result of `ndim` dimensions, which are 0 where the array is broadcast."""
    own = zip(array.shape[:-2], array.strides, strict=False)
    return [0] * (ndim - array.ndim) + [step // array.itemsize if n != 1 else 0 for n, step in own]


def _merge(batch: tuple[int, ...], strides: list[list[int]]) -> list[tuple[int, list[int]]]:
    """Batch dimensions as (length, each operand's stride): as few as may be, the longest last."""
    merged: list[tuple[int, list[int]]] = []
    for axis, length in enumerate(batch):
        steps = [each[axis] for each in strides]
        if merged and merged[-1][1] == [step * length for step in steps]:
            merged[-1] = (merged[-1][0] * length, steps)
        elif length != 1:
            merged.append((length, steps))
    return sorted(merged, key=operator.itemgetter(0)) or [(1, [0] * len(strides))]


@dataclass(slots=True, eq=False)
class Gemm:
    """D = alpha (A B) + beta C + bias, on arrays of two or more dimensions that broadcast.

    C reads them by the shapes of `a` and `d` alone, so whoever makes one checks the others.
    """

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
    d_format: Format | None = None  # Where its type does not tell: tf32.
    threads: int | None = None
    kernel: str | None = None

    def _format(self, name: str, array: Array) -> int:
        told = self.d_format if name == "d" else None
        if name.startswith("scale"):
            told = self.unit.scale_format
        known = told is not None and told.dtype == array.dtype
        return format_number(told if known else stored_format(array))

    def _scalars(self) -> GemmArgs:
        args = GemmArgs.from_buffer_copy(_DEFAULTS)
        args.m, args.n = self.d.shape[-2:]
        args.k = self.a.shape[-1]
        args.alpha, args.beta = self.alpha, self.beta
        args.scale_rows, args.scale_columns, args.scale_depth = self.scale_block
        if self.plan is not None:
            args.plan = self.plan._as_parameter_
        if self.threads is not None:
            args.threads = self.threads
        if self.kernel is not None:
            args.kernel = encode(self.kernel)
        return args

    def calls(self) -> Iterator[GemmArgs]:
        """Arguments that cover D: one set, unless no single stride describes the batch.

        They point into this object's arrays and plan, and each set overwrites the last.
        """
        args = self._scalars()
        names = ("a", "b", "d", "c", "bias", "scale_a", "scale_b")
        arrays = {name: array for name in names if (array := getattr(self, name)) is not None}
        for name, array in arrays.items():
            matrix = address(array), self._format(name, array), *_matrix_strides(name, array)
            setattr(args, name, matrix)
        if self.d.ndim == 2:
            yield args
            return
        strides = [_batch_strides(array, self.d.ndim) for array in arrays.values()]
        *outer, (args.batch, batch_strides) = _merge(self.d.shape[:-2], strides)
        for index in itertools.product(*(range(length) for length, _ in outer)):
            for i, (name, array) in enumerate(arrays.items()):
                matrix = getattr(args, name)
                matrix.batch_stride = batch_strides[i]
                if index:
                    offset = sum(at * steps[i] for at, (_, steps) in zip(index, outer, strict=True))
                    matrix.data = address(array) + offset * array.itemsize
            yield args

    def args(self) -> _c.MatmulArgs:
        arrays = {name: getattr(self, name) for name in _TENSORS}
        return matmul_args(arrays, self.alpha, self.beta, self.scale_block)

    def run(self, progress: Progress | None = None) -> None:
        call = functools.partial(_c.matmul, self.unit, self.plan, self.args())
        how = context(self.threads, self.kernel)
        run_interruptibly(call, how, self.d.size * self.a.shape[-1], progress)
