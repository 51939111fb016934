"""Lists in the verdict the code that a card would have compiled into kernels of its own."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from . import _internals
from ._mode import current_block, forbids_compiling
from ._process import process, replaced, replaces

_EAGERLY = "run eagerly"


def _entering_compiled(original: Callable[[Any], Any], compiler: Any) -> Any:
    if compiler and forbids_compiling() and (block := current_block()):
        block.emulator.doubt("torch.compile", _EAGERLY)
    return original(compiler)


def _watching_the_compiler() -> contextlib.AbstractContextManager[None]:
    return replaced(*_internals.compiled_entry(), _entering_compiled)


def _call_script(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """On a card, TorchScript fuses pointwise operators once it has seen them run."""
    result = original(*args, **kwargs)
    if block := current_block():
        card, results = block.emulator.device, _internals.tree_leaves(result)
        tensors = (x for x in results if isinstance(x, torch.Tensor) and x.is_floating_point())
        if any(card is None or card.holds(x) for x in tensors):
            block.emulator.doubt("TorchScript", _EAGERLY)
    return result


process.changes.append(_watching_the_compiler)
for _kind in "ScriptFunction", "ScriptMethod":
    if hasattr(torch, _kind):
        replaces(getattr(torch, _kind), "__call__")(_call_script)
