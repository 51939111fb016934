"""Views NumPy, ml_dtypes and torch arrays as NumPy arrays, and makes results of the same kind."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._formats import BY_DTYPE, BY_TYPE_NAME, Format

# A NumPy array, a torch tensor, or anything that numpy.asarray takes.
ArrayLike: TypeAlias = Any
Array: TypeAlias = NDArray[Any]

PACKED_FP4 = "float4_e2m1fn_x2"


def is_tensor(value: object) -> bool:
    # Whoever holds a tensor has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class _TensorMemory:
    """Lends a tensor's memory to NumPy.

    `Tensor.numpy` lacks the narrow types, and forbids resizing the tensor ever after.
    """

    def __init__(self, tensor: Any, size: int) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data_ptr(), False),
            "typestr": f"=u{size}",
            "shape": tuple(tensor.shape),
            "strides": tuple([stride * size for stride in tensor.stride()]),
        }


def view_tensor(tensor: Any, dtype: np.dtype[Any], name: str = "the tensor") -> Array:
    """The memory of a dense CPU tensor, read as `dtype`."""
    if not tensor.data_ptr():
        if tensor.numel():
            raise TypeError(f"{name} holds no data of its own")
        return np.empty(tuple(tensor.shape), dtype)
    return np.asarray(_TensorMemory(tensor, dtype.itemsize)).view(dtype)


def viewed_tensor(array: Array) -> Any:
    """The tensor from which `view_tensor` made this array, or None."""
    memory = getattr(array.base, "base", None)
    return memory.tensor if isinstance(memory, _TensorMemory) else None


def _from_tensor(tensor: Any, name: str) -> Array:
    if tensor.layout is not sys.modules["torch"].strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor")
    if not tensor.is_cpu or tensor.is_neg():
        tensor = tensor.detach().cpu().resolve_neg()
    stored = type_name(tensor)
    if stored in BY_TYPE_NAME:
        return view_tensor(tensor, BY_TYPE_NAME[stored].dtype, name)
    if stored == PACKED_FP4:
        raise TypeError(f"{name} holds two elements a byte: pass it through tcemu.unpack")
    return _widen(tensor.detach().numpy(force=True), name)


def _widen(array: Array, name: str) -> Array:
    """Integers and types that are no format of ours become f64, if that changes no value."""
    if array.dtype.kind == "V" and array.dtype.type is np.void:
        raise TypeError(
            f"{name} has lost its type ({array.dtype.str}), as ml_dtypes arrays do in .npy files: "
            f"restore it with, for example, {name}.view(ml_dtypes.bfloat16)"
        )
    if not np.can_cast(array.dtype, np.float64):
        raise TypeError(f"{name} has type {array.dtype}, which is not a real number format")
    if array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
        raise ValueError(f"{name} holds integers beyond 2^53, which no format holds exactly")
    return array.astype(np.float64)


def as_array(value: ArrayLike, name: str = "the array") -> Array:
    """An array in one of our formats, with strides in whole elements. A view, where one will do."""
    if type(value) is not np.ndarray:
        if is_tensor(value):
            return _from_tensor(value, name)
        if np.ma.is_masked(value):
            raise TypeError(f"{name} has masked elements: fill them first")
        value = np.asarray(value)
    array: Array = value
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in BY_DTYPE:
        return _widen(array, name)
    return array.copy() if math.gcd(*array.strides) % array.itemsize else array


def stored_format(array: Array) -> Format:
    return BY_DTYPE[array.dtype]


def address(array: Array) -> int:
    return array.ctypes.data


def empty(shape: tuple[int, ...], stored: Format, *, tensor: bool) -> tuple[ArrayLike, Array]:
    """A result to return, and a NumPy view to fill it through.

    It is a tensor if one is asked for, unless torch has no type for its elements (FP6, FP4, s4).
    """
    if tensor and BY_DTYPE[stored.dtype].bits >= 8:
        torch = sys.modules["torch"]
        result = torch.empty(shape, dtype=getattr(torch, stored.dtype.name), device="cpu")
        return result, view_tensor(result, stored.dtype)
    array = np.empty(shape, stored.dtype)
    return array, array
