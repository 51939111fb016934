"""Loads libtcemu, declares its functions, and turns its statuses into exceptions."""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from ._built import LIBRARY


class UnsupportedError(ValueError, NotImplementedError):
    """The request makes sense, but is not modelled or not available here."""

    __module__ = "tcemu"


class CancelledError(RuntimeError):
    """A progress callback stopped the call."""


# By the names of tcemu_status.
_RAISED = {
    "INVALID": ValueError,
    "UNSUPPORTED": UnsupportedError,
    "NO_MEMORY": MemoryError,
    "CANCELLED": CancelledError,
    "IO_ERROR": OSError,
}


def _load() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise ImportError(
            f"{error}. Install tcemu with pip, or set TCEMU_LIBRARY to a built libtcemu.so"
        ) from error


_library = _load()


def declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Returns a C function. Like every ctypes call, it releases the GIL while it runs."""
    function: Callable[..., Any] = ctypes.CFUNCTYPE(result, *arguments)((name, _library))
    return function


def raising(statuses: Any, error_type: Any) -> Callable[..., Callable[..., None]]:
    """Returns a `declare` for functions whose status is raised, and whose error is left out."""

    def checked(name: str, *arguments: Any) -> Callable[..., None]:
        function = declare(name, ctypes.c_int, *arguments, ctypes.POINTER(error_type))

        def call(*values: Any) -> None:
            error = error_type()
            if status := function(*values, error):
                raise _RAISED[statuses(status).name](error.message.decode(errors="replace"))

        return call

    return checked


class Sized(ctypes.Structure):
    """A struct that begins with its own size, which is filled in."""

    def __init__(self, *values: Any, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), *values, **fields)


def encode(text: str | None) -> bytes | None:
    """Text as a C string, or NULL for None."""
    if text is None:
        return None
    if not isinstance(text, str):
        raise TypeError(f"expected a name, not {text!r}")
    if "\0" in text:
        raise ValueError(f"a name cannot hold a NUL character: {text!r}")
    return text.encode()


def listed(item_at: Callable[[int], Any], start: int = 0) -> Iterator[Any]:
    """Walks a C list that ends with NULL."""
    return itertools.takewhile(bool, map(item_at, itertools.count(start)))


def strings(array: Any) -> tuple[str, ...]:
    """Reads a `const char *const *` that ends with NULL, or is NULL."""
    return tuple(item.decode() for item in listed(array.__getitem__)) if array else ()
