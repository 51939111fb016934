"""A product as the one tcemu_gemm_args that an analysis takes."""

import dataclasses
import math
import operator
from typing import Any

import numpy as np

from ._arrays import Array, ArrayLike, as_array, hollow, stored_format
from ._gemm import Gemm, GemmArgs, Matrix


def several(given: Any) -> list[Any]:
    """A list from None, from one value, or from a list or tuple of them."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | range) else [given]


def check_count(name: str, count: int, least: int = 1) -> int:
    """ctypes would wrap around without a word."""
    if not least <= operator.index(count) < 2**63:
        raise ValueError(f"{name} must be from {least} to 2**63 - 1, not {count}")
    return operator.index(count)


def _one_batch_axis(array: Array, batch: tuple[int, ...]) -> Array:
    matrix = array.shape[-2:]
    if math.prod(array.shape[:-2]) == 1:
        return array.reshape(matrix)
    return np.broadcast_to(array, batch + matrix).reshape((math.prod(batch), *matrix))


class Whole:
    """`args` points into arrays that live as long as this does. D has no memory."""

    def __init__(self, gemm: Gemm) -> None:
        self.shape = gemm.d.shape
        batch, matrix = self.shape[:-2], self.shape[-2:]
        names = "a", "b", "c", "bias", "scale_a", "scale_b"
        given = {name: array for name in names if (array := getattr(gemm, name)) is not None}
        arrays: dict[str, Any] = {name: _one_batch_axis(x, batch) for name, x in given.items()}
        d = hollow((math.prod(batch), *matrix), stored_format(gemm.d))
        self._gemm = dataclasses.replace(gemm, d=d, **arrays)
        self.args: GemmArgs = next(self._gemm.calls())
        self._results: list[Array] = []

    def result(self, given: ArrayLike, name: str) -> Matrix:
        """A result of this product from elsewhere. Axes of length 1 do not count."""
        array = as_array(given, name)
        if [n for n in array.shape if n != 1] != [n for n in self.shape if n != 1]:
            raise ValueError(f"{name} has shape {array.shape}, but the product has {self.shape}")
        self._results.append(array.reshape(self._gemm.d.shape))
        holder = dataclasses.replace(self._gemm, d=self._results[-1], d_format=None)
        return Matrix.from_buffer_copy(next(holder.calls()).d)
