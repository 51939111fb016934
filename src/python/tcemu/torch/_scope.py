"""Which of the open blocks a piece of code is in.

PyTorch's dispatch modes belong to a thread, but generators and tasks take turns in one. So a thread
has one mode, which asks here at each product.
"""

import contextvars
import inspect
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from ._origin import frames
from ._products import Emulator

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# Modules that use a generator as a context manager: its block is meant to cover other code.
_MANAGERS = re.compile("contextlib|pytest|pluggy")


@dataclass(eq=False)
class Block:
    emulator: Emulator
    ended: threading.Event  # A thread that inherits a block can outlive it.
    generator: FrameType | None = None  # If there is one, the block applies only while that runs.
    scope: "Scope | None" = None  # While it is open.


_of_task: contextvars.ContextVar[tuple[Block, ...]] = contextvars.ContextVar("blocks", default=())


def generator_around(opener: FrameType | None) -> FrameType | None:
    """The generator that holds the `with` statement, seen through other context managers."""
    generator = None
    for frame in frames(opener):
        if _MANAGERS.search(frame.f_globals.get("__name__", "")):
            generator = None
        elif frame.f_code.co_flags & _GENERATOR:
            generator = generator or frame
        elif frame.f_code.co_name in ("__enter__", "__aenter__"):
            generator = None
        else:
            break
    return generator


class Scope:
    """The blocks that are open in one thread."""

    def __init__(self) -> None:
        self.count = 0
        self._of_thread: list[Block] = []
        self._of_generators: list[Block] = []

    def add(self, block: Block, *, for_task: bool = False) -> None:
        if not for_task and (outer := self.innermost()):
            block.generator = block.generator or outer.generator
        block.scope = self
        self.count += 1
        if block.generator is not None:
            self._of_generators.append(block)
        elif for_task or any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame in frames()):
            _of_task.set((*(each for each in _of_task.get() if each.scope), block))
        else:
            self._of_thread.append(block)

    def remove(self, block: Block) -> None:
        block.scope = block.generator = None
        self.count -= 1
        for blocks in self._of_thread, self._of_generators:
            if block in blocks:
                blocks.remove(block)

    def visible(self) -> Iterator[Block]:
        """The blocks around the running code, from the inside."""
        if self._of_generators:
            for frame in frames():
                yield from (each for each in self._of_generators[::-1] if each.generator is frame)
        for block in reversed(_of_task.get()):
            if block.scope is self:
                yield block
        yield from reversed(self._of_thread)

    def for_other_operators(self) -> Block | None:
        """The block for an operator that holds no product."""
        return self.innermost()

    def innermost(self) -> Block | None:
        if self.count == len(self._of_thread) > 0:
            return self._of_thread[-1]
        return next(self.visible(), None)
