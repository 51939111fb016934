"""Opens and closes blocks, and keeps the changes to the process that they need."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _amp
from . import _internals
from ._mode import Mode, thread_mode
from ._openmp import workers_sleeping
from ._products import Emulator
from ._scope import Block, Scope

Change = Callable[[], contextlib.AbstractContextManager[Any]]


class Shared:
    """Makes changes for the first user, in any thread, and undoes them after the last."""

    def __init__(self, *changes: Change) -> None:
        self.changes = list(changes)
        # The garbage collector can end a block at any moment.
        self._lock = threading.RLock()
        self._users = 0
        self._extra: set[Change] = set()
        self._undo = contextlib.ExitStack()

    def make(self, change: Change) -> None:
        """Makes one more change, if it is not made yet, for as long as the others last."""
        with self._lock:
            if self._users and change not in self._extra:
                self._undo.enter_context(change())
                self._extra.add(change)
                self._undo.callback(self._extra.clear)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                with contextlib.ExitStack() as undo:
                    for change in self.changes:
                        undo.enter_context(change())
                    self._undo = undo.pop_all()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


# These last while any block is open, so each must do nothing to code that is outside one.
process = Shared()


@contextlib.contextmanager
def replaced(owner: Any, name: str, function: Callable[..., Any]) -> Iterator[None]:
    """Meanwhile, the function stands in for this one, which it is given first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return original(*args, **kwargs)
        return function(original, *args, **kwargs)

    _internals.scripted_as(wrapper, original)
    with _internals.attribute_set(owner, name, wrapper):
        yield


def replaces(owner: Any, name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The same, while blocks are open."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        process.changes.append(functools.partial(replaced, owner, name, function))
        return function

    return register


def reads_field(kind: Callable[[], type], name: str, read: Callable[[Any], Any]) -> None:
    """While blocks are open, `read` gives this field of every object of a class."""
    field = property(read, lambda self, value: vars(self).update({name: value}))
    process.changes.append(lambda: _internals.attribute_set(kind(), name, field))


@contextlib.contextmanager
def lifetime() -> Iterator[threading.Event]:
    """The time for which work belongs to a run. The event marks its end."""
    ended = threading.Event()
    with process.held():
        try:
            yield ended
        finally:
            ended.set()


@contextlib.contextmanager
def opened(block: Block, *, for_task: bool = False) -> Iterator[None]:
    """The blocks of a thread may close in any order."""
    if block.emulator.device is not None:
        with block.emulator.device.attached():
            yield
        return
    mode = thread_mode()
    if mode is None:
        mode = Mode(Scope())
        _internals.swap_modes(None, mode)
        mode.undo.callback(_internals.swap_modes, mode, None)
        mode.undo.enter_context(workers_sleeping())
    mode.scope.add(block, for_task=for_task)
    try:
        with _amp.in_block(block.ended):
            yield
    finally:
        mode.scope.remove(block)
        if not mode.scope.count and thread_mode() is mode:
            mode.undo.close()


@contextlib.contextmanager
def emulating(emulator: Emulator, *, for_task: bool = False) -> Iterator[None]:
    with lifetime() as ended, opened(Block(emulator, ended), for_task=for_task):
        yield
