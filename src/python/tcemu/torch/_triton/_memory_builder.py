"""The part of the builder that has the operations on pointers and memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import Array
from . import _numbers as numbers
from ._fusion import UNKNOWN_NAN
from ._internals import Handle, InterpreterBuilder
from ._launch import Launch
from ._memory import Memory
from ._numbers import F32
from ._values import handle_of, numpy_type, signed, spread, unsigned, values

_TMA_BYTES = 16  # The tensor memory accelerator, which serves descriptors, moves so many at least.


def _array(mask: Any) -> Array:
    """Some releases give a block pointer's mask bare."""
    return np.asarray(mask.data if isinstance(mask, Handle) else mask)


def _padded_with_nans(block: Any, mask: Any) -> Any:
    x = values(block)
    return handle_of(np.where(_array(mask), x, np.array(np.nan).astype(x.dtype)))


def _atomic_add(old: Array, x: Array) -> Array:
    if old.dtype == F32:
        return numbers.with_flushing(np.add)(old, x)
    return old + x if old.dtype.kind == "i" else numbers.with_card_nans(old + x)


def _without_sign(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *args: function(*(x.view(f"u{x.itemsize}") for x in args)).view(args[0].dtype)


_ATOMICS: dict[str, Callable[..., Array]] = {
    "ADD": _atomic_add,
    "FADD": _atomic_add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "UMIN": _without_sign(np.minimum),
    "UMAX": _without_sign(np.maximum),
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "XCHG": lambda _, new: new,
    "CAS": lambda old, expected, new: np.where(
        numbers.bits(old) == numbers.bits(expected), new, old
    ),
}


class MemoryBuilder(InterpreterBuilder):  # type: ignore[misc]
    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.launch, self.memory = launch, Memory(launch)

    def create_addptr(self, pointers: Any, offsets: Any) -> Any:
        """Each is often a row or a column, repeated, and is scaled before it is repeated."""
        size, steps = numpy_type(pointers.get_element_ty()).itemsize, signed(offsets)
        steps = steps[tuple(slice(None if step else 1) for step in steps.strides)]
        return Handle(
            pointers.data + (steps.astype(np.int64) * size).view(np.uint64), pointers.dtype
        )

    def create_int_to_ptr(self, x: Any, dtype: Any) -> Any:
        self.memory.allow_all_tensors()
        return Handle(unsigned(x).astype(np.uint64), dtype.scalar)

    def create_tensor_pointer_load(
        self, pointer: Any, checked: Any, padding: Any, *rest: Any
    ) -> Any:
        block = super().create_tensor_pointer_load(pointer, checked, None, *rest)
        if padding is None or padding.name != "PAD_NAN":
            return block
        return _padded_with_nans(block, pointer.materialize_pointers(checked)[1])

    def create_descriptor_load(self, descriptor: Any, offsets: Any, *rest: Any) -> Any:
        block = super().create_descriptor_load(descriptor, offsets, *rest)
        if descriptor.padding.name != "PAD_NAN":
            return block
        self.launch.doubt(UNKNOWN_NAN)
        return _padded_with_nans(block, descriptor.materialize_pointers(offsets)[1])

    def create_descriptor_store(self, descriptor: Any, x: Any, offsets: Any) -> None:
        """On a card with a TMA, a row's last 16 bytes are written whole, even past its end."""
        pointers, mask = descriptor.materialize_pointers(offsets)
        inside, target = _array(mask), self.launch.compiled.target
        if target.backend == "cuda" and target.arch >= 90:
            pieces = inside.reshape(-1, _TMA_BYTES // x.data.itemsize)
            written = pieces[:, :1].repeat(pieces.shape[1], 1).reshape(inside.shape)
            if numbers.bits(x.data)[written & ~inside].any():
                self.launch.doubt("what a descriptor stores past the end of a row is not confirmed")
            inside = written
        self.create_masked_store(pointers, x, inside)

    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *_: Any, **__: Any) -> Any:
        dtype, shape = pointers.get_element_ty(), pointers.data.shape
        other = self.get_null_value(dtype) if other is None else other
        inside = spread(_array(mask), shape)
        return Handle(self.memory.load(pointers.data, inside, spread(other.data, shape)), dtype)

    def create_masked_store(self, pointers: Any, x: Any, mask: Any, *_: Any) -> None:
        shape = pointers.data.shape
        inside = spread(_array(mask), shape)
        self.memory.store(pointers.data, inside, spread(x.data, shape))

    def _atomic(self, name: str, pointers: Any, mask: Any, *operands: Any) -> Any:
        inside = spread(np.asarray(mask), pointers.data.shape)
        rounds = name.endswith("ADD") and operands[0].dtype.is_floating()
        is_read = not getattr(self.launch.node, "_is_unused", False)
        matters = rounds or is_read or name in ("XCHG", "CAS")
        args = list(map(values, operands))
        return handle_of(self.memory.update(pointers.data, inside, args, _ATOMICS[name], matters))

    def create_atomic_rmw(self, kind: Any, pointers: Any, x: Any, mask: Any, *_: Any) -> Any:
        return self._atomic(kind.name, pointers, mask.data, x)

    def create_atomic_cas(self, pointers: Any, expected: Any, x: Any, *_: Any) -> Any:
        return self._atomic("CAS", pointers, True, expected, x)

    def create_descriptor_reduce(self, kind: Any, descriptor: Any, x: Any, offsets: Any) -> None:
        self.launch.doubt("atomics through a tensor descriptor are not confirmed")
        pointers, mask = descriptor.materialize_pointers(offsets)
        self._atomic(kind.name, pointers, _array(mask), x)

    def create_atomic_poll(self, *_: Any) -> Any:
        raise self.launch.unsupported("tl.atomic_poll, since programs run one after another")
