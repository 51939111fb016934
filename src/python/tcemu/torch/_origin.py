"""Where in the user's program a product comes from."""

import contextlib
import inspect
import threading
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ._internals import running_node

# An autograd node that was made in a block keeps its Origin under this key of its metadata.
MARK = "tcemu"


class Origin(NamedTuple):
    module: str | None = None  # Its name within the outermost running module, which is "".
    within: str | None = None  # The operator that it is a part of, if the GPU fuses that one.
    backward: bool = False
    converted: bool | None = None  # Whether `in_format` applies to it, once that is decided.


def running_modules() -> list[torch.nn.Module]:
    """From the innermost outward. Module hooks would change which paths PyTorch takes."""
    running = []
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, torch.nn.Module):
                running.append(owner)
        frame = frame.f_back
    return running


def _running_module() -> str | None:
    running = running_modules()
    if not running:
        return None
    names = (name for name, module in running[-1].named_modules() if module is running[0])
    return next(names, type(running[0]).__name__)


class Origins(threading.local):
    def __init__(self) -> None:
        self._within: str | None = None

    @contextlib.contextmanager
    def within(self, operator: str) -> Iterator[None]:
        outer, self._within = self._within, self._within or operator
        try:
            yield
        finally:
            self._within = outer

    def current(self, *, name_module: bool) -> Origin:
        """The origin of the operator that is being dispatched."""
        node = running_node()
        # A checkpoint runs its forward pass again inside a backward one, with gradients on.
        if node is not None and not torch.is_grad_enabled():
            made: Origin = node.metadata.get(MARK, Origin())
            return made._replace(backward=True)
        return Origin(_running_module() if name_module else None, self._within)
