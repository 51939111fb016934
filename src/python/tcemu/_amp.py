"""Remembers what a program asks of autocast("cuda") and GradScaler("cuda").

Without a card, both turn themselves off when they are made, and forget what they were given. So
this listens from before tcemu.torch is imported. It wraps functions that the two classes call, and
not their methods, which TorchScript and torch.compile read.
"""

import ast
import contextlib
import functools
import inspect
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import torch

# torch.compile leaves alone a function that holds no tensor and names none of PyTorch's modules.
from torch import (
    GradScaler,
    autocast,
    autocast_decrement_nesting,
    autocast_increment_nesting,
    is_autocast_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from torch.cuda import is_available

# The attribute that keeps the arguments of an object which PyTorch has turned off.
REQUEST = "tcemu_request"

_DEFAULT_DTYPES = {"cpu": torch.bfloat16, "cuda": torch.float16}


class Region(NamedTuple):
    """An autocast that has been entered."""

    owner: autocast
    enabled: bool
    requested: bool  # Whether it would be enabled on a card.


class _State(threading.local):
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.casts: dict[torch.Tensor, torch.Tensor] = {}  # Stands in for PyTorch's cache.
        self.blocks: list[threading.Event] = []  # Those open in this thread, by their ends.

    @property
    def emulating(self) -> bool:
        return not all(ended.is_set() for ended in self.blocks)


state = _State()
# Called when autocast is turned on in a block.
on_enabled: list[Callable[[], None]] = []


def _follow_regions() -> None:
    """Sets PyTorch's switches. While emulating, "cpu" and "cuda" are two names for one device."""
    emulating = state.emulating
    for device, dtype in _DEFAULT_DTYPES.items():
        enabled = False
        for region in state.regions:
            if region.owner.device == device or (emulating and region.requested):
                dtype = region.owner.fast_dtype
            if region.owner.device == device or emulating:
                enabled = region.requested if emulating else region.enabled
        set_autocast_enabled(device, enabled)
        set_autocast_dtype(device, dtype)
    if enabled and emulating:
        for listener in on_enabled:
            listener()


@contextlib.contextmanager
def in_block(ended: threading.Event) -> Iterator[None]:
    # An error in a compiled graph leaves regions without their exit, but corrects this count.
    del state.regions[autocast_increment_nesting() - 1 :]
    autocast_decrement_nesting()
    blocks = state.blocks
    blocks.append(ended)
    try:
        if state.regions:
            _follow_regions()
        yield
    finally:
        blocks.remove(ended)
        if state.regions:
            _follow_regions()


@functools.lru_cache(1024)
def _decorated_to_enable(function: Callable[..., Any], owner: autocast) -> bool:
    """Of a decorator that was made before tcemu was imported, only the source can tell."""
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        for call in getattr(definition, "decorator_list", ()):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("autocast"):
                words: Any = {word.arg: ast.unparse(word.value) for word in call.keywords}
                bound = inspect.signature(type(owner)).bind(*map(ast.unparse, call.args), **words)
                if bound.arguments.get("device_type") != "'cpu'":
                    return bool(bound.arguments.get("enabled", "True") == "True")
    return False


def _entering(owner: autocast, frame: FrameType) -> None:
    enabled = is_autocast_enabled(owner.device)
    requested = enabled or hasattr(owner, REQUEST)
    if not requested and owner.device == "cuda" and state.blocks and frame.f_back:
        user = frame.f_back
        function = user.f_locals["func"] if user.f_code.co_name == "decorate_autocast" else None
        requested = inspect.isfunction(function) and _decorated_to_enable(function, owner)
    state.regions.append(Region(owner, enabled, requested))
    if state.blocks:
        _follow_regions()


def _leaving(owner: autocast, _frame: FrameType) -> None:
    places = [i for i, region in enumerate(state.regions) if region.owner is owner]
    if places:
        del state.regions[places[-1]]
    if state.blocks:
        _follow_regions()


def _asking_for_a_card(owner: Any, frame: FrameType) -> bool | None:
    if state.emulating or not is_available():
        given = {name: frame.f_locals[name] for name in inspect.getargs(frame.f_code).args[1:]}
        setattr(owner, REQUEST, given if isinstance(owner, GradScaler) else {})
    return False if state.emulating else None


def _listen(module: Any, name: str, listener: Callable[[Any, FrameType], Any]) -> None:
    """When either class calls this function, the listener goes first, and may answer for it."""
    original = getattr(module, name)

    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe(1)
        owner, answer = frame.f_locals.get("self"), None
        if isinstance(owner, GradScaler) or (
            isinstance(owner, autocast) and owner.device in _DEFAULT_DTYPES
        ):
            answer = listener(owner, frame)
        return original(*args, **kwargs) if answer is None else answer

    setattr(module, name, function)


@functools.wraps(torch.clear_autocast_cache)
def _clear_caches(original: Callable[[], None] = torch.clear_autocast_cache) -> None:
    state.casts.clear()
    original()


torch.clear_autocast_cache = _clear_caches
_listen(torch, "autocast_increment_nesting", _entering)
_listen(torch, "autocast_decrement_nesting", _leaving)
_listen(torch.cuda.amp.common, "amp_definitely_not_available", _asking_for_a_card)
_listen(torch.cuda, "is_bf16_supported", lambda *_: state.emulating or None)
