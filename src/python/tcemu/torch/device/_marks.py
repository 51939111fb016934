"""The mark on a storage that says where it is. Views, `.data` and saved tensors share it."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, UntypedStorage, nn

from ._internals import TensorBase, parts_of, without_torch_function
from ._memory import Memory
from ._state import HOST, cards

_storage_of = TensorBase.untyped_storage
_PLAIN = Tensor, nn.Parameter

# An unmarked storage is the CPU's.
UntypedStorage.tcemu_mark = None  # type: ignore[attr-defined]


class Allocation:
    """The mark of a storage on the card. It counts as memory in use for as long as that lives."""

    __slots__ = ("index", "memory", "requested", "size")

    def __init__(self, memory: Memory, requested: int) -> None:
        self.size = 0  # In case there is no room.
        self.memory, self.index, self.requested = memory, memory.index, requested
        self.size = requested and memory.allocate(requested)

    def __del__(self) -> None:
        if self.size:
            self.memory.free(self.size)


@dataclass(frozen=True, slots=True)
class Undecided:
    """The mark of a tensor that C++ has made "like" another, which to C++ is always the CPU's.

    It goes with whichever tensors it meets in the call that made it, or in a backward pass.
    """

    index: int  # Where it counts as being meanwhile.
    call: Any
    rounded_by: str = ""  # An operator that the CPU has run on it meanwhile, and that may round.


def storages(tensor: Tensor) -> list[Any]:
    try:
        if type(tensor) in _PLAIN:
            return [_storage_of(tensor)]
        with without_torch_function():
            return [_storage_of(tensor)]
    except RuntimeError:
        return [storage for part in parts_of(tensor) for storage in storages(part)]


def mark_of(tensor: Tensor) -> Allocation | Undecided | None:
    if type(tensor) in _PLAIN:
        try:
            return _storage_of(tensor).tcemu_mark  # type: ignore[no-any-return]
        except RuntimeError:
            pass  # It is made of several.
    for storage in storages(tensor):
        return storage.tcemu_mark  # type: ignore[no-any-return]
    return None


def place_of(tensor: Tensor) -> int:
    """Its device's index, or HOST."""
    mark = mark_of(tensor)
    return HOST if mark is None else mark.index


def common_place(tensors: list[Tensor]) -> int | None:
    """None if they are in several places, or if one's is undecided."""
    index = None
    for x in tensors:
        mark = mark_of(x)
        own = HOST if mark is None else mark.index
        if type(mark) is Undecided or index not in (None, own):
            return None
        index = own
    return index


def put_storage(storage: Any, index: int) -> None:
    """Also counts a storage again that has been resized."""
    mark, size = storage.tcemu_mark, storage.nbytes()
    if type(mark) is not Allocation or mark.index != index or mark.requested != size:
        storage.tcemu_mark = None if index == HOST else Allocation(cards[-1].memory[index], size)


def put(tensor: Tensor, index: int) -> Tensor:
    """Says that a tensor is there, without copying it."""
    for storage in storages(tensor):
        put_storage(storage, index)
    return tensor
