"""virtual_card, and the object that it gives."""

import atexit
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

import torch

from ..._c import CardFacts
from .. import _internals
from .._autocast import card_rules
from .._generator import CardGenerator
from .._internals import Overload, attribute_set
from .._mode import current_block, tensors_in, thread_mode
from .._openmp import workers_sleeping
from .._placement import running
from .._process import lifetime
from .._products import Emulator, require
from .._run import Run, emulate
from .._scope import Block
from ._dispatch import CardMode, as_the_script, locate, on_card
from ._internals import MAKE_FAKE, count_settings, forget_devices, meet_cuda_autocast
from ._marks import common_place, place_of, put
from ._memory import Memory
from ._state import HOST, cards, changes, cuda, stands_in, thread

MOST_DEVICES = 64


def _attach(mode: CardMode | None) -> None:
    """Lets this thread's operators run on the card, or with no mode, takes that back."""
    _internals.swap_modes(thread_mode(), mode)
    meet_cuda_autocast(mode is not None)
    thread.attached = mode is not None


@contextlib.contextmanager
def _attached() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if not thread.attached:
            _attach(CardMode())
            undo.callback(_attach, None)
            undo.enter_context(workers_sleeping())
        yield


class Card:
    """One or more devices of one kind."""

    def __init__(self, emulator: Emulator, count: int, ended: threading.Event) -> None:
        facts, _ = emulator.chooser.card.facts()
        if facts is None:
            raise ValueError(
                f"{emulator.chooser.gpu} is not an NVIDIA card, so it cannot be a cuda device: "
                "use tcemu.torch.emulate for it"
            )
        self.facts: CardFacts = facts
        self.block = Block(emulator, ended)
        self.memory: list[Memory] = [Memory(index, facts.memory) for index in range(count)]
        # torch.manual_seed seeds every device, and may have been called already.
        seed = torch.initial_seed()
        self.generators = tuple(CardGenerator(cuda(i)).manual_seed(seed) for i in range(count))
        self.is_used = False
        self.is_forked = False

    def use(self, index: int) -> int:
        """Checks that a tensor can be on that device."""
        if self.is_forked:
            raise RuntimeError(
                "Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing, "
                "you must use the 'spawn' start method"
            )
        if not 0 <= index < len(self.memory):
            raise torch.AcceleratorError("CUDA error: invalid device ordinal")
        if not thread.attached:
            _attach(CardMode())  # For good: the thread is older than the card.
        self.is_used = True
        return index

    @property
    def generator(self) -> CardGenerator:
        return self.generators[thread.current if running.index is None else running.index]

    def attached(self) -> contextlib.AbstractContextManager[None]:
        return _attached()

    def holds(self, tensor: torch.Tensor) -> bool:
        return place_of(tensor) != HOST

    def holder(self, args: Any) -> Callable[[torch.Tensor], object] | None:
        index = common_place(tensors_in(args, {}))
        if index is None or index == HOST or thread.making is not None:
            return None
        thread.last = self.use(index)
        return functools.partial(put, index=index)

    def run_whole(self, func: Overload, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
        try:
            index, hosts = locate(func, args, kwargs, tensors_in(args, kwargs))
        except RuntimeError:
            return NotImplemented  # Two devices. One of its parts will say so, as on a card.
        if not isinstance(index, int) or index == HOST:
            return NotImplemented
        return on_card(index, hosts, True, run)


def _after_fork() -> None:
    for card in cards:
        card.is_forked = card.is_used


os.register_at_fork(after_in_child=_after_fork)
changes.changes.append(card_rules)


@stands_in(torch.autograd.graph.saved_tensors_hooks, "__init__")
def _new_hooks(original: Any, hooks: Any, pack_hook: Any, unpack_hook: Any) -> None:
    """Autograd saves tensors while a composite's handler runs, and the hook is the script's."""
    original(hooks, functools.partial(as_the_script, pack_hook), unpack_hook)


@stands_in(*MAKE_FAKE)
def _make_fake(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Tracers get the CPU's tensors. With one that C++ takes for a card's, autograd would abort."""
    return on_card(thread.current, (), False, functools.partial(original, *args, **kwargs))


class VirtualCard(Run):
    """An open virtual card, and the record of what it has done. `close()` or `with` ends it."""

    __module__ = "tcemu.torch"

    def __init__(self, run: Run, devices: int) -> None:
        vars(self).update(vars(run))
        emulator = self._emulator
        with contextlib.ExitStack() as undo:
            self._card = emulator.device = Card(emulator, devices, undo.enter_context(lifetime()))
            undo.callback(forget_devices)
            undo.enter_context(changes.held())
            undo.enter_context(_attached())
            for setting in count_settings(devices):
                undo.enter_context(attribute_set(*setting))
            undo.enter_context(
                attribute_set(torch.cuda, "default_generators", self._card.generators)
            )
            undo.enter_context(attribute_set(thread, "current", 0))
            cards.append(self._card)
            undo.callback(cards.remove, self._card)
            forget_devices()
            self._undo = undo.pop_all()
        # This also keeps the card open if the caller drops it.
        atexit.register(self._undo.close)
        self._undo.callback(atexit.unregister, self._undo.close)

    @property
    def is_used(self) -> bool:
        """Whether a tensor has been on it."""
        return self._card.is_used

    def close(self) -> None:
        """Takes the card away. Its tensors become CPU tensors."""
        if self._card in cards:
            require(self._card is cards[-1], "close the virtual card that was opened last first")
            self._undo.close()

    def __enter__(self) -> "VirtualCard":
        require(self._card in cards, "this virtual card is closed: call virtual_card again")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
        if error is None:
            self._emulator.chooser.recipe.layers.check_patterns()

    def __call__(self, function: Any) -> Any:
        raise TypeError("a virtual card is no decorator: use `with virtual_card(gpu):`")


def virtual_card(gpu: str, *, devices: int = 1, **options: Any) -> VirtualCard:
    """From now on, PyTorch has a `cuda` device whose tensors get that card's arithmetic.

    It lasts until it is closed, or to the end of a `with` block. One that is opened meanwhile takes
    its place for the time.

    Args:
        gpu: An NVIDIA card or architecture.
        devices: How many of them `torch.cuda` has.
        options: Any of `emulate`'s.
    """
    if type(devices) is not int or not 1 <= devices <= MOST_DEVICES:
        raise ValueError(f"devices is a whole number from 1 to {MOST_DEVICES}, not {devices!r}")
    require(bool(cards) or current_block() is None, "a virtual card cannot be opened in `emulate`")
    return VirtualCard(emulate(gpu, **options), devices)
