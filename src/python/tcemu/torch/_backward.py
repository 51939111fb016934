"""Outside any block, the run that made a node of autograd's graph emulates its backward."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _amp
from . import _internals
from ._internals import Key, Overload, has_kernel
from ._mode import OPAQUE, Mode, current_block
from ._origin import MARK
from ._process import emulating, process, replaces
from ._products import Emulator
from ._registry import KERNELS
from ._scope import Block

# Operators that are not emulated, but whose derivatives are written with matrix products.
_ALGEBRA = "linalg|cholesky|solve|ormqr|::addr|::_sparse.*mm"


def _hold_until_backward_ends() -> None:
    hold = contextlib.ExitStack()
    hold.enter_context(process.held())
    # The engine lets go of its callbacks whether the pass succeeds or fails.
    callback = functools.partial(hold.close)
    weakref.finalize(callback, hold.close)
    _internals.after_backward(callback)


def _before_node(emulator: Emulator, _gradients: Any) -> None:
    """The engine puts the thread's modes back after each node, so this one is never popped."""
    if current_block() is None:
        _hold_until_backward_ends()
        mode = Mode()
        mode.scope.add(Block(emulator, threading.Event()))
        _internals.push_mode(mode)


def _resumed(emulator: Emulator, work: Callable[..., Any], /, *args: Any) -> Any:
    block = current_block()
    if block is not None and _amp.state.emulating:
        return work(*args)
    if _internals.running_node() is not None:
        _hold_until_backward_ends()
    with emulating(block.emulator if block else emulator):
        return work(*args)


@_internals.uncompiled
def _marking(func: Overload, _keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel just above autograd, which sees the node that autograd makes."""
    result = _internals.run_kernel(func, Key.Autograd, *args, **kwargs)
    for x in result if isinstance(result, tuple) else (result,):
        node: Any = _internals.base_of(x).grad_fn if isinstance(x, Tensor) else None
        if node is not None and (block := current_block()):
            tensors = [each for each in args if isinstance(each, Tensor)]
            node.metadata[MARK] = block.emulator.operation(func.name(), tensors=tensors).origin
            node.register_prehook(functools.partial(_before_node, block.emulator))
            break
    return result


@functools.cache
def _kernels() -> list[tuple[Overload, Any]]:
    others = _internals.operators_with_kernel("Autograd", "|".join([_ALGEBRA, *OPAQUE]))
    return [
        (func, functools.partial(_marking, func))
        for func in {*KERNELS, *others}
        if has_kernel(func, Key.Autograd) and not has_kernel(func, Key.CompositeImplicitAutograd)
    ]


@replaces(torch.autograd.function.BackwardCFunction, "__init__")
def _new_context(_original: Any, context: Any) -> None:
    """Of an autograd.Function, whose node does not exist yet. The engine calls these methods."""
    if block := current_block():
        setattr(context, MARK, True)
        for name in "apply", "apply_boxed":
            if method := getattr(type(context), name, None):
                itself = weakref.ref(context)

                def backward(*args: Any, method: Any = method, itself: Any = itself) -> Any:
                    return _resumed(block.emulator, method, itself(), *args)

                setattr(context, name, backward)


@replaces(torch.autograd.graph.saved_tensors_hooks, "__init__")
def _new_hooks(original: Callable[..., None], hooks: Any, *args: Any, **kwargs: Any) -> None:
    """A checkpoint runs its forward pass again when any node unpacks a tensor."""
    original(hooks, *args, **kwargs)
    if block := current_block():
        hooks.unpack_hook = functools.partial(_resumed, block.emulator, hooks.unpack_hook)


def has_emulated_graph(outputs: Any) -> bool:
    pending: list[Any] = [
        x.grad_fn for x in _internals.tree_leaves(outputs) if isinstance(x, Tensor)
    ]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            if MARK in node.metadata or hasattr(node, MARK):
                return True
            seen.add(node)
            pending += [each for each, _ in node.next_functions]
    return False


process.changes.append(lambda: _internals.kernels_registered("AutogradCPU", _kernels()))
