"""The interpreter's handles, and what is remembered of how each came about."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ..._arrays import Array
from ._internals import Handle, storage_type, tl
from ._sites import Site

_FLOATS = {
    "fp64": np.float64,
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}
_NUMPY_TYPES = {name: np.dtype(kind) for name, kind in _FLOATS.items()}
_TRITON_TYPES = {kind: tl.dtype(name) for name, kind in _NUMPY_TYPES.items()}
_TRITON_TYPES |= {np.dtype(f"int{bits}"): tl.dtype(f"int{bits}") for bits in (8, 16, 32, 64)}
_TRITON_TYPES[np.dtype(bool)] = tl.int1
_STORED = {kind: storage_type(dtype) for kind, dtype in _TRITON_TYPES.items()}

# The keys of a handle's `attr`.
PRODUCT, CONSTANT, FROM_DOT = "product", "constant", "from a dot"


class Product(NamedTuple):
    """The factors of a value, which an addition may take in place of the rounded value."""

    factors: tuple[Array, Array] | None  # None after a library function, which may end in one.
    site: Site
    stretch: int
    is_quotient: bool = False


def numpy_type(dtype: Any) -> np.dtype[Any]:
    kind: np.dtype[Any] = np.dtype(_FLOATS.get(dtype.scalar.name) or storage_type(dtype.scalar))
    return kind


def values(handle: Any) -> Array:
    """Integers have no sign in Triton's IR, and come as signed ones."""
    kind = _NUMPY_TYPES.get(handle.dtype.name)
    data: Array = handle.data
    return data if kind is None or kind == data.dtype else data.view(kind)


def signed(handle: Any) -> Array:
    """One bit that is set is -1."""
    data: Array = handle.data
    return -data.view(np.int8) if data.dtype == bool else data


def unsigned(handle: Any) -> Array:
    data: Array = handle.data
    return data.view(f"u{data.itemsize}")


def handle_of(array: Array, attr: dict[str, Any] | None = None) -> Any:
    if array.dtype.kind == "u":
        array = array.view(f"i{array.itemsize}")
    return Handle(array.view(_STORED[array.dtype]), _TRITON_TYPES[array.dtype], attr or {})


def spread(x: Array, shape: Sequence[int]) -> Array:
    """np.broadcast_to, which is slow, for an array of that rank or of one element."""
    if x.shape == (shape := tuple(shape)):
        return x
    if not x.flags.c_contiguous or (x.size > 1 and x.ndim != len(shape)):
        return np.broadcast_to(x, shape)
    steps = [step * (n > 1) for step, n in zip(x.strides, x.shape, strict=True)]
    return np.ndarray(shape, x.dtype, x, 0, steps if x.size > 1 else [0] * len(shape))


def rearranged(handle: Any, move: Callable[[Array], Array]) -> Any:
    """The same values in other places."""
    attr = handle.attr
    if attr and (product := attr.get(PRODUCT)) and product.factors:
        factors = tuple(move(spread(x, handle.data.shape)) for x in product.factors)
        attr = {**attr, PRODUCT: product._replace(factors=factors)}
    return Handle(move(handle.data), handle.dtype, attr)


class PendingDot(Handle):  # type: ignore[misc]
    """A dot from zero. It waits until it is read, since an addition may become its accumulator."""

    def __init__(self, zeros: Any, run: Callable[..., Any]) -> None:
        self.dtype, self.attr = zeros.dtype, {FROM_DOT: True}
        self.zeros, self.run = zeros, run

    @functools.cached_property
    def data(self) -> Any:
        return self.run(self.zeros).data
