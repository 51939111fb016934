"""Remembers what a program asks of autocast("cuda") and GradScaler("cuda").

Without a card, both turn themselves off when they are made, and forget what they were given. So
this listens from before tcemu.torch is imported. It wraps functions that the two classes call, and
not their methods, which TorchScript and torch.compile read.
"""

import ast
import contextlib
import dataclasses
import functools
import gc
import inspect
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

# torch.compile leaves alone a function that holds no tensor and names none of PyTorch's modules.
from torch import (
    GradScaler,
    autocast,
    autocast_decrement_nesting,
    autocast_increment_nesting,
    get_autocast_dtype,
    is_autocast_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from torch.cuda import is_available

# The attribute that keeps the arguments of an object which PyTorch has turned off. It is None if
# the object is older than this module, and may have been off from the start.
REQUEST = "tcemu_request"
TOO_EARLY = (
    'this {}("cuda") was made before tcemu was imported, and without a card PyTorch forgets '
    "whether it was enabled: import tcemu first"
)

_DEVICES = "cpu", "cuda"


@dataclasses.dataclass
class Region:
    """An autocast that has been entered, or with no owner, one device's switches outside any."""

    owner: autocast | None
    device: str
    dtype: torch.dtype
    enabled: bool
    requested: bool | None  # Whether it would be enabled on a card, if that is known.


def switches() -> list[Region]:
    states = ((each, get_autocast_dtype(each), is_autocast_enabled(each)) for each in _DEVICES)
    return [Region(None, device, dtype, on, on) for device, dtype, on in states]


class _State(threading.local):
    def __init__(self) -> None:
        self.outside: list[Region] = []  # The switches, before any region or block.
        self.regions: list[Region] = []
        self.casts: dict[torch.Tensor, torch.Tensor] = {}  # Stands in for PyTorch's cache.
        self.blocks: list[threading.Event] = []  # Those open in this thread, by their ends.

    @property
    def stack(self) -> list[Region]:
        return self.outside + self.regions

    @property
    def emulating(self) -> bool:
        return not all(ended.is_set() for ended in self.blocks)


state = _State()
# Called when autocast is turned on in a block.
on_enabled: list[Callable[[], None]] = []


def _follow_regions() -> None:
    """Sets PyTorch's switches. While emulating, "cpu" and "cuda" are two names for one device."""
    emulating, stack = state.emulating, state.stack
    for device in _DEVICES:
        own = [each for each in stack if each.device == device]
        typed = [each for each in stack if each.device == device or (emulating and each.requested)]
        enabled = bool(stack[-1].requested if emulating else own[-1].enabled)
        set_autocast_enabled(device, enabled)
        set_autocast_dtype(device, typed[-1].dtype)
    if enabled and emulating:
        for listener in on_enabled:
            listener()


def follow_switch(new: Region) -> None:
    """The program has set a switch by itself, which lasts to the end of the innermost region."""
    if state.regions:
        state.regions[-1].dtype, state.regions[-1].requested = new.dtype, new.enabled
    else:
        state.outside = [each for each in state.outside if each.device != new.device] + [new]
    _follow_regions()


def _note_switches(entered: autocast | None = None) -> None:
    """Before the first region or block. A region has set its device's switches already."""
    if not state.regions and not state.blocks:
        found = {each.device: each for each in switches()}
        if entered is not None:
            on = entered.prev
            found[entered.device] = Region(None, entered.device, entered.prev_fastdtype, on, on)
        state.outside = sorted(found.values(), key=lambda each: each.enabled)


@contextlib.contextmanager
def in_block(ended: threading.Event) -> Iterator[None]:
    # An error in a compiled graph leaves regions without their exit, but corrects this count.
    del state.regions[autocast_increment_nesting() - 1 :]
    autocast_decrement_nesting()
    if any(region.requested is None for region in state.regions):
        raise RuntimeError(TOO_EARLY.format("autocast"))
    _note_switches()
    blocks = state.blocks
    blocks.append(ended)
    try:
        _follow_regions()
        yield
    finally:
        blocks.remove(ended)
        if blocks is state.blocks:  # A generator may be closed by another thread.
            _follow_regions()


@functools.lru_cache(1024)
def _decorated_to_enable(function: Callable[..., Any], owner: autocast) -> bool | None:
    """Of a decorator that was made before tcemu was imported, only the source can tell."""
    with contextlib.suppress(OSError, TypeError, SyntaxError, ValueError):
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        for call in getattr(definition, "decorator_list", ()):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("autocast"):
                words: Any = {word.arg: ast.unparse(word.value) for word in call.keywords}
                bound = inspect.signature(type(owner)).bind(*map(ast.unparse, call.args), **words)
                if bound.arguments.get("device_type") != "'cpu'":
                    return bool(ast.literal_eval(bound.arguments.get("enabled", "True")))
    return None


def _entering(owner: autocast, frame: FrameType) -> None:
    _note_switches(owner)
    enabled = is_autocast_enabled(owner.device)
    requested: bool | None = enabled or REQUEST in vars(owner)
    if vars(owner).get(REQUEST, {}) is None:
        user = frame
        while user.f_code.co_name == "__enter__" and user.f_back:
            user = user.f_back
        function = user.f_locals["func"] if user.f_code.co_name == "decorate_autocast" else None
        requested = _decorated_to_enable(function, owner) if inspect.isfunction(function) else None
    if requested is None and (state.emulating or is_available()):
        _follow_regions()
        raise RuntimeError(TOO_EARLY.format("autocast"))
    if requested and not enabled and not state.emulating and is_available():
        # A virtual card has been opened since this was made.
        enabled = True
        set_autocast_enabled(owner.device, enabled)
    state.regions.append(Region(owner, owner.device, owner.fast_dtype, enabled, requested))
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
            isinstance(owner, autocast) and owner.device in _DEVICES
        ):
            answer = listener(owner, frame)
        return original(*args, **kwargs) if answer is None else answer

    setattr(module, name, function)


@functools.wraps(torch.clear_autocast_cache)
def _clear_caches(original: Callable[[], None] = torch.clear_autocast_cache) -> None:
    state.casts.clear()
    original()


@functools.wraps(GradScaler.load_state_dict)
def _load(scaler: Any, state_dict: Any, original: Any = GradScaler.load_state_dict) -> None:
    original(scaler, state_dict)
    if request := vars(scaler).get(REQUEST):
        request["loaded"] = dict(state_dict)


def _mark_older_objects() -> None:
    for each in gc.get_objects():
        if issubclass(type(each), (autocast, GradScaler)):
            fields = vars(each)
            if fields.get("device", fields.get("_device")) == "cuda" and not is_available():
                fields.setdefault(REQUEST, None)


_mark_older_objects()
GradScaler.load_state_dict = _load  # type: ignore[method-assign, assignment]
torch.clear_autocast_cache = _clear_caches
_listen(torch, "autocast_increment_nesting", _entering)
_listen(torch, "autocast_decrement_nesting", _leaving)
_listen(torch.cuda.amp.common, "amp_definitely_not_available", _asking_for_a_card)
_listen(torch.cuda, "is_bf16_supported", lambda *_: state.emulating or None)
