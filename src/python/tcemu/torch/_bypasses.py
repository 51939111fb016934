"""Closes the ways by which PyTorch would compute out of a dispatch mode's sight."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import _fast_paths, _internals  # noqa: F401 (importing _fast_paths registers its changes)
from ._internals import Key, Overload
from ._mode import current_block, forbids_compiling, is_strided_on_cpu, run_composite, thread_mode
from ._narrowing import ROUNDS_ONCE, through_f32
from ._origin import within
from ._process import Shared, process, reads_field, replaces
from ._products import Operation
from ._registry import COMPOSITES, aten, intercepts
from ._switches import RECURRENT
from .ops.attention_choice import EFFICIENT, FLASH, can_use

LAYERS = [getattr(getattr(aten, name), form) for name in RECURRENT for form in ("input", "data")]


def _can_use(back_end: Any, original: Callable[..., bool], given: Any, debug: bool) -> bool:
    """causal_lower_right asks this, and then calls a kernel itself. A virtual card has answered."""
    block = current_block()
    if block is None or block.emulator.device is not None or not is_strided_on_cpu(given.query):
        return original(given, debug)
    return can_use(back_end, block.emulator.chooser.gpu, given)


replaces(*_internals.CAN_USE_FLASH)(functools.partial(_can_use, FLASH))
replaces(*_internals.CAN_USE_EFFICIENT)(functools.partial(_can_use, EFFICIENT))


@contextlib.contextmanager
def _onednn_off() -> Iterator[None]:
    enabled = _internals.mkldnn_enabled()
    _internals.set_mkldnn_enabled(False)
    try:
        yield
    finally:
        _internals.set_mkldnn_enabled(enabled)


_without_onednn = Shared(_onednn_off)


def _recurrent(func: Overload, op: Operation, /, *args: Any) -> Any:
    """oneDNN would run an LSTM whole. Its switch is the process's, so it is off only meanwhile."""
    with _without_onednn.held(), within(op.name):
        return _internals.run_kernel(func, Key.CompositeImplicitAutograd, *args)


for _layer in LAYERS:
    intercepts(_layer)(functools.partial(_recurrent, _layer))


@intercepts(aten.lstm_cell.default, aten.gru_cell.default)
def _cell(op: Operation, /, *_args: Any) -> Any:
    op.emulator.doubt(op.name, "split as on the CPU, where a card runs one kernel")
    return NotImplemented


@_internals.uncompiled
def _whole(func: Overload, _keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel above autograd, where attention and recurrent layers are still one operator."""
    return run_composite(func, args, kwargs)


_KERNELS = [(func, functools.partial(_whole, func)) for func in COMPOSITES]


@replaces(torch.Tensor, "__new__")
def _new_tensor(original: Callable[..., Any], kind: type, /, *args: Any, **kwargs: Any) -> Any:
    """Under any dispatch mode, PyTorch cannot make a subclass's tensor by calling the class."""
    with _internals.swapped(thread_mode(), None):
        return original(kind, *args, **kwargs)


def _set_item(original: Callable[..., None], x: torch.Tensor, index: Any, value: Any, /) -> None:
    """PyTorch converts a number before it calls any operator."""
    is_emulated = isinstance(value, float) and current_block() is not None
    original(x, index, through_f32(value, x.dtype) if is_emulated else value)


if ROUNDS_ONCE:
    replaces(torch.Tensor, "__setitem__")(_set_item)


def _stance(settings: Any) -> str:
    """Like torch.compiler.set_stance("force_eager"), but only for the code in a block."""
    return "force_eager" if forbids_compiling() else vars(settings)["stance"]


process.changes.append(lambda: _internals.kernels_registered("AutogradCPU", _KERNELS))
reads_field(_internals.compiler_stance_class, "stance", _stance)
