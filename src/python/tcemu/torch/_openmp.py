"""Keeps PyTorch's idle workers off the cores while tcemu's threads multiply."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ._internals import EXTENSION_FILE

# Its symbols include those of the OpenMP runtime that PyTorch was linked with.
_runtime = ctypes.CDLL(EXTENSION_FILE)
_SOFT_PAUSE = 1
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags of proc_pid_stat(5).
# One thread copies so many elements in a millisecond or two.
_BRIEF = 1 << 22


@contextlib.contextmanager
def workers_sleeping() -> Iterator[None]:
    """LLVM's and Intel's workers spin for 200 ms after each operator.

    The setting belongs to the calling thread.
    """
    with contextlib.ExitStack() as undo:
        if hasattr(_runtime, "kmp_set_blocktime"):
            undo.callback(_runtime.kmp_set_blocktime, _runtime.kmp_get_blocktime())
            _runtime.kmp_set_blocktime(0)
        yield


def _is_fork() -> bool:
    """Whether this process began as a copy of another, or may have."""
    with contextlib.suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return True


@functools.cache
def _dismissal() -> Callable[[], object]:
    pause = getattr(_runtime, "omp_pause_resource_all", None)
    # After fork(), GCC's runtime would wait for ever for the parent's workers.
    if pause is None or hasattr(_runtime, "kmp_set_blocktime") or _is_fork():
        return lambda: None
    return functools.partial(pause, _SOFT_PAUSE)


os.register_at_fork(after_in_child=_dismissal.cache_clear)


def sparing_workers(tensors: list[Tensor], work: Callable[..., Any], *args: Any) -> Any:
    """Does brief work on these tensors in this thread alone. Its bits must not depend on that.

    To start workers for a copy, and end them for the next product, takes longer than the copy: on
    a busy machine, a hundred times as long.
    """
    threads = torch.get_num_threads()
    # TorchScript would trace the method numel, but not the function.
    if threads == 1 or sum(map(torch.numel, tensors)) > _BRIEF:
        return work(*args)
    try:
        _runtime.omp_set_num_threads(1)
        return work(*args)
    finally:
        _runtime.omp_set_num_threads(threads)


def dismiss_workers() -> None:
    """GCC's workers spin for milliseconds, and cannot be told to sleep, so this ends them.

    It does nothing if there are none. PyTorch starts others when it next needs them.
    """
    _dismissal()()
