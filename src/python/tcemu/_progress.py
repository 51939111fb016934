"""Lets Ctrl-C, and any exception from a callback, stop a long C call."""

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


def _serve(
    function: Callable[[Any], object] | None,
    replies: tuple[Any, Any],
    failures: list[BaseException],
) -> Generator[Any, Any, None]:
    go_on, stop = replies
    try:
        while True:
            argument = yield go_on
            if function is not None:
                function(argument)
    except GeneratorExit:
        raise
    except BaseException as failure:
        failures.append(failure)
    while True:
        yield stop


@contextlib.contextmanager
def called_back(
    resume: Any, function: Callable[[Any], object] | None, go_on: Any, stop: Any
) -> Iterator[tuple[Any, int]]:
    """Yields a C callback and its context, which call `function` and reply `go_on`.

    If that raises they reply `stop`, and the exception is raised on leaving. `resume` is a
    generator's `send`, with the callback's type.
    """
    failures: list[BaseException] = []
    server = _serve(function, (go_on, stop), failures)
    next(server)
    try:
        yield resume, id(server)
    except CancelledError:
        if not failures:
            raise
    if failures:
        raise failures.pop()


def interruptible(
    progress: Progress | None = None,
) -> contextlib.AbstractContextManager[tuple[Any, int]]:
    """Gives a tcemu_progress and its context."""
    return called_back(_resume, progress, go_on=True, stop=False)
