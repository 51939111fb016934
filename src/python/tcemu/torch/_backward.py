"""Outside any block, the run that made a node of autograd's graph emulates its backward."""

import contextlib
import functools
import itertools
import re
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .. import _amp
from . import _internals
from ._internals import Key, Overload, has_kernel
from ._mode import OPAQUE, Mode, current_block, thread_mode
from ._origin import ORIGIN, Resumed, frames, placed, running
from ._process import emulating, lifetime, process, replaces
from ._products import Emulator
from ._recipe._roles import note_gradient
from ._registry import KERNELS, is_product
from ._scope import Block, Scope

# Operators that are not emulated, but whose derivatives are written with matrix products.
_ALGEBRA = "linalg|cholesky|solve|ormqr|::addr|::_sparse.*mm"
# It holds no product, but the CPU has no kernel for its derivative.
_CUDA_ONLY = "::cudnn_batch_norm$"
# The key of a node's metadata, or the attribute of an autograd.Function's, that has its _Maker.
_MAKER = "tcemu_maker"
# What the engine calls to run a node itself. Any other Python code that it calls is a hook.
_NO_HOOK = re.compile(rf"^({__package__}|{_internals.NODE_MODULES})\b|__torch_dispatch__$")


def _hold_until_backward_ends() -> None:
    hold = contextlib.ExitStack()
    hold.enter_context(process.held())
    # The engine lets go of its callbacks whether the pass succeeds or fails.
    callback = functools.partial(hold.close)
    weakref.finalize(callback, hold.close)
    _internals.after_backward(callback)


class _Maker:
    """Stands for a run in the nodes that it has made, and lives as long as they do."""

    def __init__(self, emulator: Emulator) -> None:
        self.emulator = emulator

    def before_node(self, _gradients: Any) -> None:
        """The engine puts the thread's modes back after each node, so this one is never removed."""
        if current_block() is None:
            _hold_until_backward_ends()
            mode = Mode(Scope())
            mode.scope.add(Block(self.emulator, threading.Event()))
            _internals.swap_modes(thread_mode(), mode)


_makers: weakref.WeakValueDictionary[Emulator, _Maker] = weakref.WeakValueDictionary()


def _maker(emulator: Emulator) -> _Maker:
    return _makers.get(emulator) or _makers.setdefault(emulator, _Maker(emulator))


def emulator_of(outputs: Any) -> Emulator | None:
    """That of a run which made part of these tensors' graph."""
    roots = _internals.tree_leaves(outputs) if _makers else []
    pending = [x.grad_fn if isinstance(x, Tensor) else getattr(x, "node", None) for x in roots]
    seen = set()
    while pending:
        node: Any = pending.pop()
        if node is not None and node not in seen:
            if maker := node.metadata.get(_MAKER) or getattr(node, _MAKER, None):
                return maker.emulator  # type: ignore[no-any-return]
            seen.add(node)
            pending += [each for each, _ in node.next_functions]
    return None


@_internals.uncompiled
def marking(func: Overload, _keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel just above autograd, which sees the node that autograd makes."""
    result = _internals.run_kernel(func, Key.Autograd, *args, **kwargs)
    for x in result if isinstance(result, (tuple, list)) else (result,):
        node: Any = _internals.base_of(x).grad_fn if isinstance(x, Tensor) else None
        if node is not None and (block := current_block()):
            tensors = [each for each in args if isinstance(each, Tensor)]
            origin = block.emulator.origin(func.name(), tensors)
            maker, marks = _maker(block.emulator), node.metadata
            marks[_MAKER], marks[ORIGIN] = maker, origin._replace(backward=True)
            node.register_prehook(maker.before_node)
            if origin.layer is not None:
                node.register_prehook(note_gradient)
            break
    return result


@functools.cache
def _kernels() -> list[tuple[Overload, Any]]:
    others = _internals.operators_with_kernel("Autograd", "|".join([_ALGEBRA, _CUDA_ONLY, *OPAQUE]))
    return [
        (func, functools.partial(marking, func))
        for func in {*filter(is_product, KERNELS), *others}
        if has_kernel(func, Key.Autograd) and not has_kernel(func, Key.CompositeImplicitAutograd)
    ]


def _resuming(emulator: Emulator, work: Callable[..., Any], *, recomputes: bool) -> Any:
    """`work` for the backward pass to call: it goes on from the present run and modules."""
    modules = [weakref.ref(each) for each in running(nn.Module)]

    def resume(*args: Any) -> Any:
        block, node = current_block(), _internals.running_node()
        if emulator.chooser.recipe.scales and not recomputes:
            note_gradient(args)
        with placed(resumed=Resumed(modules, recomputes, node, sys._getframe())):
            if block is not None and _amp.state.emulating:
                return work(*args)
            if node is not None:
                _hold_until_backward_ends()
            with emulating(block.emulator if block else emulator):
                return work(*args)

    return resume


def _call_weakly(method: Callable[..., Any], owner: weakref.ref[Any], *args: Any) -> Any:
    return method(owner(), *args)


@replaces(torch.autograd.function.BackwardCFunction, "__init__")
def _new_context(_original: Any, context: Any) -> None:
    """Of an autograd.Function, whose node does not exist yet. The engine calls these methods."""
    if block := current_block():
        setattr(context, _MAKER, _maker(block.emulator))
        recomputes = "Checkpoint" in type(context).__name__
        for name in "apply", "apply_boxed":
            if method := getattr(type(context), name, None):
                work = functools.partial(_call_weakly, method, weakref.ref(context))
                setattr(context, name, _resuming(block.emulator, work, recomputes=recomputes))


@replaces(torch.autograd.graph.saved_tensors_hooks, "__init__")
def _new_hooks(original: Callable[..., None], hooks: Any, *args: Any, **kwargs: Any) -> None:
    """A checkpoint runs its forward pass again when any node unpacks a tensor."""
    original(hooks, *args, **kwargs)
    if block := current_block():
        hooks.unpack_hook = _resuming(block.emulator, hooks.unpack_hook, recomputes=True)


_run_engine = getattr(*_internals.ENGINE)


class _HookScope(Scope):
    """Its block covers a backward pass, but leaves the nodes' products to their makers."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self._block = block

    def for_other_operators(self) -> Block | None:
        return super().innermost() or self._block

    def innermost(self) -> Block | None:
        block = super().innermost()
        for frame, caller in itertools.pairwise(() if block else frames()):
            if caller.f_code is _run_engine.__code__:
                name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
                # A built-in hook has no frame, but a leaf's node multiplies nothing by itself.
                of_leaf = hasattr(_internals.running_node(), "variable")
                return self._block if of_leaf or not _NO_HOOK.search(name) else None
        return block


@functools.wraps(_run_engine)
@_internals.uncompiled
def _run_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
    """A hook can run before any node, and after the block, so this change is never undone."""
    emulator = None if current_block() else emulator_of(outputs)
    if emulator is None:
        return _run_engine(outputs, *args, **kwargs)
    with lifetime() as ended:
        mode = Mode(_HookScope(Block(emulator, ended)))
        with _internals.swapped(thread_mode(), mode):
            return _run_engine(outputs, *args, **kwargs)


setattr(*_internals.ENGINE, _run_backward)
process.changes.append(lambda: _internals.kernels_registered("AutogradCPU", _kernels()))
