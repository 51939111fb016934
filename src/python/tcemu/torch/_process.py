"""Closes the ways around a dispatch mode. These changes last while any thread is emulating."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from . import _autocast, _internals
from ._internals import Key, Overload
from ._mode import Mode, current_mode, run_composite
from ._registry import COMPOSITES
from ._switches import RECURRENT


def _under(mode: Mode, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with mode.pushed():
        return work(*args, **kwargs)


def _inheriting_start(original: Callable[..., None]) -> Callable[..., None]:
    def start(thread: Any) -> None:
        if mode := current_mode():
            thread.run = functools.partial(_under, mode, thread.run)
        original(thread)

    return start


def _inheriting_submit(original: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        mode = current_mode()
        if mode is None:
            return original(pool, work, *args, **kwargs)
        # The task inherits the mode. A worker started for it serves others too, so it must not.
        with _internals.without_modes():
            return original(pool, _under, mode, work, *args, **kwargs)

    return submit


def _whole(func: Overload, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel above autograd, where attention and recurrent layers are still one operator."""
    if mode := current_mode():
        return run_composite(mode, func, args, kwargs)
    return _internals.run_kernel(func, Key.CompositeImplicitAutograd, *args, **kwargs)


def _register_kernels(undo: contextlib.ExitStack) -> None:
    library = torch.library.Library("aten", "IMPL")
    undo.callback(_internals.close_library, library)
    layers = [getattr(torch.ops.aten, name) for name in RECURRENT]
    for func in *COMPOSITES, *(layer.input for layer in layers), *(layer.data for layer in layers):
        library.impl(func, functools.partial(_whole, func), "AutogradCPU")
    for func, kernel in _autocast.kernels():
        library.impl(func, kernel, "AutocastCPU")


def _install(undo: contextlib.ExitStack) -> None:
    # Both lead to fused CPU operators, inside which nothing can be seen.
    for enabled, enable in (
        (torch.backends.mha.get_fastpath_enabled, torch.backends.mha.set_fastpath_enabled),
        (_internals.mkldnn_enabled, _internals.set_mkldnn_enabled),
    ):
        undo.callback(enable, enabled())
        enable(False)
    for owner, name, wrap in (
        (threading.Thread, "start", _inheriting_start),
        (ThreadPoolExecutor, "submit", _inheriting_submit),
        (torch.autocast, "__init__", _autocast.autocast_on_cpu),
        (torch.GradScaler, "__init__", _autocast.scaler_on_cpu),
    ):
        original = getattr(owner, name)
        undo.callback(setattr, owner, name, original)
        setattr(owner, name, functools.wraps(original)(wrap(original)))
    _register_kernels(undo)


class _Shared:
    """Installs the changes for the first user, and undoes them after the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                with contextlib.ExitStack() as undo:
                    _install(undo)
                    self._undo = undo.pop_all()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


bypasses_closed = _Shared()
