"""Where in the user's program a product comes from."""

import contextlib
import inspect
import threading
import weakref
from collections.abc import Iterator, Sequence
from operator import attrgetter
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import nn

from ._internals import running_node
from ._switches import RECURRENT

if TYPE_CHECKING:
    from ._recipe._roles import Operands

# An autograd node that was made in a block keeps its Origin under this key of its metadata.
ORIGIN = "tcemu origin"

# A GPU runs these as kernels of their own, not as the products that the CPU splits them into.
_FUSED = {*RECURRENT, "_grouped_mm", "_foreach_mm", "flex_attention"}


class Origin(NamedTuple):
    module: str | None = None  # Its name within the outermost running module, which is "".
    within: str | None = None  # The operator that it is a part of, if the GPU fuses that one.
    backward: bool = False
    converted: bool = True  # Whether `in_format`, and the instruction asked for, apply to it.
    layer: "Operands | None" = None  # What its operands are, if a recipe quantises them.


class Resumed(NamedTuple):
    """Python code that a node of the backward pass has called."""

    modules: list[weakref.ref[nn.Module]]  # Those that were running when the node was made.
    recomputes: bool  # Whether it is a checkpoint's forward pass.
    node: Any
    frame: FrameType | None


class _Place(threading.local):
    enclosing: str | None = None  # The operator being split, if it is one that `in_format` goes by.
    fused: str | None = None  # The outermost of _FUSED that is being split.
    layer: "Operands | None" = None  # Those of the `linear` that is being split.
    uncast: Sequence[Any] = ()  # The arguments that a layer's product had before autocast.
    gradient: tuple[Any, ...] | None = None  # Tells the running node's gradient from other tensors.
    resumed = Resumed([], False, None, None)


place = _Place()


@contextlib.contextmanager
def placed(**fields: Any) -> Iterator[None]:
    before = {name: getattr(place, name) for name in fields}
    vars(place).update(fields)
    try:
        yield
    finally:
        vars(place).update(before)


def within(operator: str) -> contextlib.AbstractContextManager[None]:
    """The products that follow are parts of this operator, if a GPU fuses it."""
    return placed(fused=place.fused or (operator if operator in _FUSED else None))


def frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    """The call stack, from the inside."""
    frame = frame or inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def running(kind: Any) -> list[Any]:
    """The objects of this kind whose methods are running, from the innermost outward.

    Module hooks would tell too, but they change which paths PyTorch takes.
    """
    owners, resumed = [], place.resumed
    for frame in frames():
        if frame is resumed.frame:
            owners += [each() for each in resumed.modules]
            break
        if frame.f_code.co_varnames[:1] == ("self",):
            owners.append(frame.f_locals.get("self"))
    # isinstance is slow to tell that something is no module, and it runs a proxy's code.
    return [each for each in owners if issubclass(type(each), kind)]


# For each outermost module, the names of those in it by their ids.
_names: weakref.WeakKeyDictionary[nn.Module, dict[int, str]] = weakref.WeakKeyDictionary()


def name_within(root: nn.Module, module: nn.Module) -> str:
    """A search of the whole model for every operator would take quadratic time."""
    with contextlib.suppress(KeyError, AttributeError):
        name = _names[root][id(module)]
        if module is root or attrgetter(name)(root) is module:
            return name
    names = _names[root] = {id(each): name for name, each in root.named_modules()}
    return names.get(id(module), type(module).__name__)


def running_module() -> str | None:
    modules = running(nn.Module)
    return name_within(modules[-1], modules[0]) if modules else None


def inherited() -> Origin | None:
    """In the derivative of an operator that ran in a block, that operator's origin."""
    node = running_node()
    return None if node is None or node is place.resumed.node else node.metadata.get(ORIGIN)


def is_backward() -> bool:
    """A checkpoint runs its forward pass again inside a backward one, with gradients on."""
    node, resumed = running_node(), place.resumed
    if node is None:
        return False
    return not (resumed.recomputes if node is resumed.node else torch.is_grad_enabled())
