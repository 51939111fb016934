"""A kernel's loads, stores and atomics. Its pointers are the host's, so each one is checked."""

import bisect
import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from ..._arrays import Array
from .._internals import has_storage, is_cpu
from .._report import ORDER_VARIES
from ._launch import Launch
from ._numbers import same_bits

_GRAIN = 512  # PyTorch allocates the card's memory in multiples of this.


def _narrowed(mask: Array, kept: Array) -> Array:
    """`kept` has an element for each that is set in the mask."""
    narrowed = np.zeros(mask.shape, bool)
    narrowed[mask] = kept.ravel()
    return narrowed


class Memory:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._storages: list[torch.UntypedStorage] = []  # So that they outlive the launch.
        self._spans: list[tuple[int, int]] = [(0, 0)]
        self._has_searched = False
        self._updated: set[int] = set()  # The addresses that atomics have met.
        self.writes = 0

    def allow(self, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        self._storages.append(storage)
        bisect.insort(self._spans, (storage.data_ptr(), storage.data_ptr() + storage.nbytes()))

    def allow_all_tensors(self) -> None:
        """For a kernel that makes pointers from integers, as from a table of addresses."""
        if not self._has_searched:
            self._has_searched = True
            for each in gc.get_objects():
                is_plain = type(each) in (torch.Tensor, torch.nn.Parameter)
                if is_plain and is_cpu(each) and has_storage(each):
                    self.allow(each)

    def _are_inside(self, addresses: Array, size: int) -> Array | None:
        """Which of them are in a tensor. None if all are."""
        _, end = self._spans[bisect.bisect(self._spans, (int(addresses.min()), 1 << 64)) - 1]
        if int(addresses.max()) + size <= end:
            return None
        starts, ends = np.array(self._spans, np.uint64).T
        reach = np.maximum.accumulate(ends)[np.searchsorted(starts, addresses, "right") - 1]
        inside: Array = (addresses < reach) & (addresses + np.uint64(size) <= reach)
        return None if inside.all() else inside

    def _window(self, addresses: Array, kind: np.dtype[Any]) -> tuple[Array, Array]:
        """The memory from the first address to the last as an array, and their indices in it."""
        if int(np.bitwise_or.reduce(addresses, None)) % kind.itemsize:
            raise RuntimeError(f"{self._launch.where()}: misaligned address")
        first = addresses.min()
        indices = ((addresses - first) >> kind.itemsize.bit_length() - 1).view(np.int64)
        layout = {"shape": (int(indices.max()) + 1,), "typestr": f"|u{kind.itemsize}", "version": 3}
        described = SimpleNamespace(__array_interface__={"data": (int(first), False), **layout})
        return np.asarray(described).view(kind), indices

    def load(self, addresses: Array, mask: Array, other: Array) -> Array:
        count = np.count_nonzero(mask)
        wanted = addresses if count == mask.size else addresses[mask]
        if not count:
            return other
        if (inside := self._are_inside(wanted, other.itemsize)) is not None:
            self._launch.doubt("it reads outside its tensors, where tcemu has zeros")
            other = np.where(mask, np.zeros_like(other), other)
            return self.load(addresses, _narrowed(mask, inside), other)
        window, indices = self._window(wanted, other.dtype)
        if count == mask.size:
            return window.take(indices)
        values = other.copy()
        values[mask] = window.take(indices)
        return values

    def _writable(self, addresses: Array, mask: Array, size: int) -> Array:
        """The mask, without what falls in the padding that the card's allocator adds."""
        wanted = addresses if np.count_nonzero(mask) == mask.size else addresses[mask]
        if not wanted.size or (inside := self._are_inside(wanted, size)) is None:
            return mask
        starts, ends = np.array(self._spans, np.uint64).T
        padded = starts + (ends - starts + (_GRAIN - 1)) // _GRAIN * _GRAIN
        outside = wanted[~inside][:, None]
        if not ((outside >= ends) & (outside < padded)).any(1).all():
            raise RuntimeError(f"{self._launch.where()}: illegal memory access outside its tensors")
        self._launch.doubt("it writes just past the end of a tensor, which tcemu leaves out")
        return _narrowed(mask, inside)

    def store(self, addresses: Array, mask: Array, values: Array) -> None:
        mask = self._writable(addresses, mask, values.itemsize)
        if np.count_nonzero(mask) < mask.size:
            addresses, values = addresses[mask], values[mask]
        if addresses.size:
            window, indices = self._window(addresses, values.dtype)
            window[indices] = values
            self.writes += 1

    def update(
        self,
        addresses: Array,
        mask: Array,
        operands: list[Array],
        change: Callable[..., Array],
        order_matters: bool,
    ) -> Array:
        """An atomic, by element in turn. `change` takes the old values, and then the operands."""
        mask = self._writable(addresses, mask, operands[0].itemsize)
        flat, before = addresses.ravel(), np.zeros(addresses.size, operands[0].dtype)
        operands = [np.broadcast_to(x, addresses.shape).ravel() for x in operands]
        waiting = np.flatnonzero(mask)
        if order_matters:
            self._note_meetings(flat[waiting].tolist())
        while waiting.size:
            _, first = np.unique(flat[waiting], return_index=True)
            turn, everyone = waiting[first], np.ones(first.size, bool)
            old = before[turn] = self.load(flat[turn], everyone, before[turn])
            new = change(old, *(x[turn] for x in operands))
            if not same_bits(new, old):
                self.store(flat[turn], everyone, new)
            waiting = np.delete(waiting, first)
        return before.reshape(addresses.shape)

    def _note_meetings(self, addresses: list[int]) -> None:
        expected = len(self._updated) + len(addresses)
        self._updated.update(addresses)
        if len(self._updated) < expected:
            self._launch.doubt(ORDER_VARIES)
            self._updated.clear()
