"""The special-function unit, and CUDA's math functions."""

import functools
from typing import Any

import numpy as np

from . import _c
from ._arrays import Array, ArrayLike, as_array, empty, is_tensor
from ._formats import as_format
from ._gemm import context, run_interruptibly, tensor_of
from ._library import encode, listed


def cuda_math_functions() -> list[str]:
    """The names that `cuda_math` takes."""
    return [name.decode() for name in listed(_c.math_function)]


def _as_f32(value: ArrayLike, name: str) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return as_array(value, name).astype(np.float32, copy=False)


def cuda_math(
    function: str,
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    threads: int | None = None,
    kernel: str | None = None,
) -> Any:
    """Returns an NVIDIA card's f32 result for each element of `x`, or each pair from `x` and `y`.

    Args:
        function: An instruction such as "ex2.approx.ftz.f32", or a function such as "expf".
        x, y: They are rounded to f32, and broadcast together.
    """
    first, second = _as_f32(x, "x"), None if y is None else _as_f32(y, "y")
    shape = first.shape if second is None else np.broadcast_shapes(first.shape, second.shape)
    result, view = empty(shape, as_format("f32"), tensor=is_tensor(x))
    tensors = [None if each is None else tensor_of(each) for each in (first, second, view)]
    call = functools.partial(_c.math, encode(function), *tensors)
    run_interruptibly(call, context(threads, kernel), view.size, None)
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result
