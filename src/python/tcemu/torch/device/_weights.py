"""Keeps a model from being in memory twice while it moves to the card, or back.

The card's memory is the CPU's own, and a module drops each parameter's old values once they have
been copied.
"""

import ctypes
import mmap
from typing import Any

import torch
from torch import Tensor, nn

from .._mode import is_strided_on_cpu
from ._internals import TensorBase, copy_on_write, has_storage_alone
from ._state import CPU

_LARGE = 4 << 20
_MADV_PAGEOUT = 21  # See Linux's madvise(2). macOS refuses it, which does no harm.
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _is_large_weight(x: Tensor) -> bool:
    return (
        type(x) is nn.Parameter
        and is_strided_on_cpu(x)
        and x.is_contiguous()
        and x.nbytes >= _LARGE
    )


def _owns_its_memory(x: Tensor) -> bool:
    """Otherwise something might write to it by its address, and so change a lazy copy too."""
    storage = x.untyped_storage()
    is_private = storage.resizable() and not storage.is_shared()
    return is_private and storage.nbytes() == x.nbytes and has_storage_alone(x)


def copy_of(x: Tensor, dtype: torch.dtype | None, memory_format: Any) -> Tensor:
    """A copy on the CPU, in that type and layout."""
    is_large = _is_large_weight(x)
    if is_large and dtype in (None, x.dtype) and memory_format is None and _owns_its_memory(x):
        return copy_on_write(x)  # It takes the memory over if x's values are dropped first.
    y: Tensor = TensorBase.to(x, CPU, dtype, copy=True, memory_format=memory_format)
    if is_large and not x.untyped_storage().resizable():
        # A mapped checkpoint would stay resident until its last tensor goes. This changes no value.
        skipped = -x.data_ptr() % mmap.PAGESIZE
        _madvise(x.data_ptr() + skipped, x.nbytes - skipped, _MADV_PAGEOUT)
    return y
