"""Which virtual card is open, what a thread is doing with it, and the changes that it needs."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._internals import attribute_set
from .._placement import running
from .._process import Shared
from ._internals import Device, scripted_like

if TYPE_CHECKING:
    from ._card import Card

_Function = TypeVar("_Function", bound=Callable[..., Any])

# In place of a device's index.
HOST = -1
CPU = Device("cpu")

# Those that are open. The last is the one in use.
cards: "list[Card]" = []
# These last while any is open.
changes = Shared()


class _Thread(threading.local):
    current = 0  # The index that "cuda" stands for.
    making: int | None = None  # Where the running Python function was told to put its result.
    last = HOST  # Where the last operator ran.
    attached = False


thread = _Thread()


def sets(owner: Any, name: str, value: Any) -> None:
    """While a card is open, the attribute has this value."""
    changes.changes.append(lambda: attribute_set(owner, name, value))


def stands_in(owner: Any, *names: str) -> Callable[[_Function], _Function]:
    """While a card is open, a script gets this function, which is given the original first.

    Handlers get the original, and so does code that has kept the stand-in beyond the card's end.
    """

    def register(function: _Function) -> _Function:
        for name in names:
            changes.changes.append(functools.partial(_replaced, owner, name, function))
        return function

    return register


@functools.cache
def _stand_in(original: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if running.index is not None or not cards:
            return original(*args, **kwargs)
        return function(original, *args, **kwargs)

    scripted_like(wrapper, original)
    return wrapper


def _replaced(owner: Any, name: str, function: Any) -> contextlib.AbstractContextManager[None]:
    wrapper = _stand_in(getattr(owner, name), function)
    # Pickle finds a function by these.
    if isinstance(owner, type):
        wrapper.__module__, wrapper.__qualname__ = owner.__module__, f"{owner.__name__}.{name}"
    else:
        wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
    return attribute_set(owner, name, wrapper)


@functools.cache
def cuda(index: int) -> Device:
    return Device("cuda", index)


def index_of(device: Any) -> int | None:
    """For a `device` argument: its index on the card, HOST, or None for any other kind."""
    if type(device) is not Device:
        numbered = hasattr(device, "__index__") and not isinstance(device, bool)
        device = Device("cuda", device) if numbered else Device(device)
    if device.type != "cuda":
        return HOST if device.type == "cpu" else None
    return cards[-1].use(thread.current if device.index is None else device.index)


def making(index: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function whose operators are to run there, unless a caller has already said where."""
    if thread.making is not None:
        return function(*args, **kwargs)
    thread.making = index
    try:
        return function(*args, **kwargs)
    finally:
        thread.making = None
