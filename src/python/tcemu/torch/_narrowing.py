"""Conversions from f64 to a float of 16 or 8 bits, which PyTorch 2.11 makes by way of f32.

Later releases round only once, and so does an Arm CPU. There, values are rounded to f32 beforehand.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _internals
from ._internals import HigherOrder, Overload, name_of

_new_tensor = torch.tensor  # A virtual card replaces it.
# This is just above a tie, and f32 rounds it to the tie.
ROUNDS_ONCE = _new_tensor(1 + 2**-11 + 2**-40, dtype=torch.half, device="cpu").item() != 1

# They store their other operands in the type that is asked for, or else in that of their first.
_STORING = """_to_copy copy fill full full_like new_full scalar_tensor masked_fill index_fill
    scatter constant_pad_nd slice_scatter select_scatter diagonal_scatter as_strided_scatter"""
# They convert their last two operands to a common type.
_PROMOTING = "eq ne lt le gt ge isin searchsorted bucketize where"

# Takes an operator's arguments and keyword arguments, and gives the arguments to run it with.
Narrowing = Callable[[Any, Any], Any]


def _is_narrow(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4


def through_f32(x: Any, dtype: torch.dtype) -> Any:
    """A number or a tensor, made ready for PyTorch to convert it to `dtype`."""
    if not (ROUNDS_ONCE and _is_narrow(dtype)):
        return x
    if isinstance(x, Tensor):
        return x.float() if x.dtype is torch.float64 else x
    if not isinstance(x, float):
        return x
    # PyTorch must still see that a number is too large, since some operators refuse it.
    rounded = ctypes.c_float(x).value
    return x if abs(rounded) in (torch.finfo(dtype).max, math.inf) else rounded


def refilled(y: Any, data: Any) -> Any:
    """A tensor that was just made of `data`. PyTorch converts Python's numbers with no operator."""
    if not (ROUNDS_ONCE and isinstance(data, int | float | list | tuple) and _is_narrow(y.dtype)):
        return y
    if y.layout is torch.strided and not y.is_nested:
        with _internals.without_modes():
            values = _new_tensor(data, dtype=torch.float32, device="cpu")
            if values.shape == y.shape:  # The numbers may have been sizes.
                y.data.copy_(values)
    return y


def _stored(args: Any, kwargs: Any) -> Any:
    model = kwargs.get("out", args[0])
    own = model.dtype if isinstance(model, Tensor) else torch.get_default_dtype()
    return [through_f32(x, kwargs.get("dtype") or own) for x in args]


def _promoted(args: Any, _kwargs: Any) -> Any:
    dtypes = [x.dtype for x in args if isinstance(x, Tensor)]
    if not any(map(_is_narrow, dtypes)):
        return args
    dtype = torch.result_type(*args[-2:])
    return *args[:-2], *(through_f32(x, dtype) for x in args[-2:])


def _stored_in_pairs(args: Any, _kwargs: Any) -> Any:
    if len(args[0]) != len(args[1]):
        return args  # PyTorch refuses it.
    return args[0], [through_f32(x, y.dtype) for y, x in zip(*args[:2], strict=True)], *args[2:]


_NARROWINGS: dict[str, Narrowing] = {
    **dict.fromkeys(_STORING.split(), _stored),
    **dict.fromkeys(_PROMOTING.split(), _promoted),
    "_foreach_copy": _stored_in_pairs,
}


def narrowing_for(func: Overload | HigherOrder) -> Narrowing | None:
    """For the operators that would leave such a conversion to the CPU's own kernel."""
    if not ROUNDS_ONCE or isinstance(func, HigherOrder) or func.namespace != "aten":
        return None
    return _NARROWINGS.get(name_of(func).removesuffix("_"))
