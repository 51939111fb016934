"""Keeps PyTorch's idle workers off the cores while tcemu's threads multiply."""

import contextlib
import ctypes
from collections.abc import Iterator

from ._internals import EXTENSION_FILE

# Its symbols include those of the OpenMP runtime that PyTorch was linked with.
_runtime = ctypes.CDLL(EXTENSION_FILE)


@contextlib.contextmanager
def workers_sleeping() -> Iterator[None]:
    """LLVM's and Intel's workers spin for 200 ms after each operator. GCC's have no such call.

    The setting belongs to the calling thread.
    """
    with contextlib.ExitStack() as undo:
        if hasattr(_runtime, "kmp_set_blocktime"):
            undo.callback(_runtime.kmp_set_blocktime, _runtime.kmp_get_blocktime())
            _runtime.kmp_set_blocktime(0)
        yield
