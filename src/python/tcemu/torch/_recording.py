"""Watches a handler run, and writes down what it did as a script that can be run again.

A script allocates tensors, calls the C library on them and on the operator's arguments, and counts
those calls. Views of tensors become offsets from their addresses. If the handler does anything
else, such as copying a tensor or reading a value from one, there is no script.
"""

import ctypes
import functools
import operator
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from . import _internals
from ._internals import Overload, name_of
from ._report import Call

_Given = ParamSpec("_Given")
_Value = TypeVar("_Value")

_ALLOCATOR = re.compile("(new_)?empty(_like|_strided|_permuted)?")
_FILLERS = {"zeros", "full"}


@dataclass(slots=True)
class LibraryCall:
    function: Callable[[Any, Any], None]  # Takes `args` and a tcemu_context.
    args: ctypes.Structure
    work: int  # Its multiplications, or else its elements.
    counted: Call
    is_product: bool
    times: int = 1  # How many calls it counts as.
    owner: Any = None  # Keeps alive anything but tensors that `args` points to.
    # Copies of `args` that no thread is using: the words of each, and what runs the call on it.
    spares: list[tuple[memoryview, Callable[[], None]]] = field(default_factory=list)


# Which word of a call's `args` holds an address, in which tensor that is, and at which byte.
Address = tuple[int, int, int]
# Picks the result, or a part of it, from a script's tensors.
Giver = Callable[[list[Tensor]], Any]


@dataclass(slots=True)
class Script:
    """It numbers its tensors: the operator's arguments, and then those that it makes."""

    switches: list[tuple[Callable[[], Any], Any]]  # What the handler read, and what it found.
    twins: list[tuple[int, int]]  # Arguments that were one tensor, and so cannot be told apart.
    makers: list[Callable[[], Tensor]]
    calls: list[tuple[LibraryCall, list[Address]]]
    result: Giver
    of_parts: list[int]  # What a composite's parts returned, which a virtual card would have held.


class _Thread(threading.local):
    recording: "Recording | None" = None


thread = _Thread()


def unrepeatable() -> None:
    """Says that the running handler does something which a script would leave out."""
    if thread.recording is not None:
        thread.recording.is_spoiled = True


def switch(read: Callable[_Given, _Value]) -> Callable[_Given, _Value]:
    """For a function that reads a setting. A script holds only while it gives the same answer."""

    @functools.wraps(read)
    def noting(*args: _Given.args, **kwargs: _Given.kwargs) -> _Value:
        value = read(*args, **kwargs)
        if thread.recording is not None:
            thread.recording.switches[read, args] = functools.partial(read, *args, **kwargs), value
        return value

    return noting


def new_tensor(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Quicker than torch.empty_strided, and no default device or virtual card bears on it."""
    x = _internals.allocate(shape, strides, dtype)
    if thread.recording is not None:
        thread.recording.roots[id(x)] = x, x
    return x


def _maker_like(x: Tensor) -> Callable[[], Tensor]:
    return functools.partial(_internals.allocate, tuple(x.shape), x.stride(), x.dtype)


# A composite's script is played above autograd, where the dispatch mode is still active.


def _filled(func: Overload, args: Any, kwargs: Any) -> Any:
    with _internals.without_dispatch():
        return func(*args, **kwargs)


def _view(shape: Any, strides: Any, number: int, tensors: list[Tensor]) -> Tensor:
    with _internals.without_dispatch():
        return tensors[number].as_strided(shape, strides)


def _constant(value: Any, _tensors: list[Tensor]) -> Any:
    return value


def _each(parts: list[Giver], tensors: list[Tensor]) -> tuple[Any, ...]:
    return tuple([part(tensors) for part in parts])


def _results(result: Any) -> list[Any]:
    parts = result if type(result) is tuple else (result,)
    return [x for x in parts if x is not None and type(x) is not int]


class Recording(_internals.DispatchMode):
    """As a dispatch mode, it sees the operators that a handler calls."""

    def __init__(self, arguments: list[Tensor]) -> None:
        super().__init__()
        self.is_spoiled = False
        self.switches: dict[Any, tuple[Callable[[], Any], Any]] = {}
        self._arguments = arguments
        # For each tensor met, by its id: itself, and the argument or new tensor that it views.
        self.roots = {id(x): (x, x) for x in arguments}
        self._fillers: dict[int, Callable[[], Tensor]] = {}
        self._calls: list[tuple[LibraryCall, dict[int, Tensor]]] = []
        self._of_parts: list[Any] = []
        self._last_watched: int | None = None

    def watch(self, operator_id: int, handler: Callable[..., Any], *args: Any) -> Any:
        """Runs the operator's handler, or that of one of its parts."""
        outer, thread.recording = thread.recording, self
        _internals.push_mode(self)
        try:
            result = handler(*args)
        finally:
            _internals.pop_mode()
            thread.recording = outer
        if outer is self:
            self._of_parts += _results(result)
        self._last_watched = operator_id
        return result

    def note(self, call: LibraryCall, tensors: dict[int, Tensor]) -> None:
        """`tensors` go by the words of `call.args` that hold their addresses."""
        self._calls.append((call, tensors))

    def take_last_call(self) -> tuple[LibraryCall, dict[int, Tensor]]:
        return self._calls.pop()

    @_internals.uncompiled
    def __torch_dispatch__(
        self, func: Overload, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self._last_watched, kwargs = None, kwargs or {}
        result = _internals.call(func, args, kwargs)
        if self._last_watched != id(func) and not self._follow(func, args, kwargs, result):
            self.is_spoiled = True
        return result

    def _follow(self, func: Overload, args: Any, kwargs: Any, result: Any) -> bool:
        """Whether the operator only made a tensor or a view."""
        if type(result) is not Tensor or not _internals.is_cpu(result) or kwargs.get("pin_memory"):
            return False
        name, root = name_of(func), result
        if name in _FILLERS:
            self._fillers[id(result)] = functools.partial(_filled, func, args, kwargs)
        elif not _ALLOCATOR.fullmatch(name):
            known = self.roots.get(id(args[0])) if _internals.is_view(func) else None
            if known is None or not _internals.share_storage(result, known[1]):
                return False
            root = known[1]
        self.roots.setdefault(id(result), (result, root))
        return True

    def _root(self, x: Tensor) -> Tensor:
        return self.roots[id(x)][1]

    def script(self, result: Any, *, held_by_card: bool) -> Script | None:
        """For after the handler has returned `result`."""
        parts = result if type(result) is tuple else (result,)
        results = _results(result)
        used = [x for _, tensors in self._calls for x in tensors.values()] + results
        held = self._of_parts if held_by_card else []
        if self.is_spoiled or not self._calls or any(id(x) not in self.roots for x in used + held):
            return None
        fillers = {key: self._fillers.get(key) for key in map(id, map(self._root, used))}
        given = [id(x) for x in self._arguments]
        made = {id(x): x for x in map(self._root, used + held) if id(x) not in given}
        order = [*given, *made]

        def address(word: int, x: Tensor) -> Address:
            root = self._root(x)
            return word, order.index(id(root)), x.data_ptr() - root.data_ptr()

        givers: list[Giver] = []
        for x in parts:
            if not isinstance(x, Tensor):
                givers.append(functools.partial(_constant, x))
                continue
            root = self._root(x)
            number = order.index(id(root))
            if x is not root and not self._is_sole_view(x, results):
                return None
            if x is not root and _internals.base_of(x) is not x:
                givers.append(functools.partial(_view, tuple(x.shape), x.stride(), number))
                continue
            if x is not root:
                made[id(root)] = x  # Autograd does not know that it is a view.
            givers.append(operator.itemgetter(number))
        return Script(
            list(self.switches.values()),
            [(i, given.index(key)) for i, key in enumerate(given) if given.index(key) != i],
            [fillers.get(key) or _maker_like(x) for key, x in made.items()],
            [(call, [address(*each) for each in tensors.items()]) for call, tensors in self._calls],
            functools.partial(_each, givers) if type(result) is tuple else givers[0],
            [order.index(id(self._root(x))) for x in held],
        )

    def _is_sole_view(self, x: Tensor, results: list[Tensor]) -> bool:
        """Whether it is the whole of a tensor that was allocated, and that no other result has."""
        root = self._root(x)
        return (
            (x.dtype, x.numel(), x.storage_offset()) == (root.dtype, root.numel(), 0)
            and id(root) not in (*map(id, self._arguments), *self._fillers)
            and sum(self._root(each) is root for each in results) == 1
        )
