"""Where in the user's program a product comes from."""

import contextlib
import inspect
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ._internals import newest_node_number, running_node_number

# Forward products remembered for their backward pass, in each thread.
_REMEMBERED = 1 << 16


class Origin(NamedTuple):
    module: str | None = None  # Its name within the outermost running module, which is "".
    within: str | None = None  # The operator that it is a part of, if the GPU fuses that one.
    backward: bool = False


def _running_module() -> str | None:
    """Read from the call stack, because module hooks would change which paths PyTorch takes."""
    running = []
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, torch.nn.Module):
                running.append(owner)
        frame = frame.f_back
    if not running:
        return None
    names = (name for name, module in running[-1].named_modules() if module is running[0])
    return next(names, type(running[0]).__name__)


class Origins(threading.local):
    def __init__(self) -> None:
        self._within: str | None = None
        self._by_node: OrderedDict[int, Origin] = OrderedDict()

    @contextlib.contextmanager
    def within(self, operator: str) -> Iterator[None]:
        outer, self._within = self._within, self._within or operator
        try:
            yield
        finally:
            self._within = outer

    def current(self, *, name_module: bool) -> Origin:
        """The origin of the operator that is being dispatched."""
        node = running_node_number()
        # A checkpoint runs its forward pass again inside a backward one, with gradients on.
        if node is not None and not torch.is_grad_enabled():
            return self._by_node.get(node, Origin())._replace(backward=True)
        origin = Origin(_running_module() if name_module else None, self._within)
        if origin != Origin() and torch.is_grad_enabled():
            # Autograd has just made this operator's node, if it needs one.
            self._by_node.setdefault(newest_node_number(), origin)
            if len(self._by_node) > _REMEMBERED:
                self._by_node.popitem(last=False)
        return origin
