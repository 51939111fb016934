"""Lets Ctrl-C, and any exception from a progress callback, stop a long C call."""

import contextlib
import ctypes
import types
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeAlias

from . import _c
from ._library import CancelledError

Progress: TypeAlias = Callable[[float], object]

# A tcemu_progress whose context is the address of a Python object.
_WithObject = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.py_object, ctypes.c_double)

# Python raises a pending KeyboardInterrupt as it enters a function, before any `try` in it, and
# ctypes would swallow that. A generator is entered at its `yield`, inside the `try`.
_resume = ctypes.cast(_WithObject(types.GeneratorType.send), _c.Progress)


def _watch(
    progress: Progress | None, failures: list[BaseException]
) -> Generator[bool, float, None]:
    try:
        while True:
            fraction = yield True
            if progress is not None:
                progress(fraction)
    except GeneratorExit:
        raise
    except BaseException as failure:
        failures.append(failure)
    while True:
        yield False


@contextlib.contextmanager
def interruptible(progress: Progress | None = None) -> Iterator[tuple[Any, int]]:
    """Yields a tcemu_progress and its context. What they catch is raised on leaving."""
    failures: list[BaseException] = []
    watcher = _watch(progress, failures)
    next(watcher)
    try:
        yield _resume, id(watcher)
    except CancelledError:
        if not failures:
            raise
    if failures:
        raise failures.pop()
