"""Runs Triton's kernels in a block. docs/guides/triton.md is the manual.

Triton compiles each kernel for the emulated card, and its interpreter then runs the source. Each
operation has a site, its place in the source, by which it looks up what the compiler made of it.

Only this file is imported before the program imports Triton.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..._library import UnsupportedError
from .._mode import current_block
from .._process import process, replaced


class _Lookout:
    """An import finder that leaves the work to the others, and sees Triton's import end."""

    def __init__(self, then: Callable[[], object]) -> None:
        self._then, self._is_asking = then, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "triton" or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec is not None and spec.origin is not None and (loader := spec.loader):

            def execute(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                if self in sys.meta_path:
                    self._then()

            vars(loader)["exec_module"] = execute
        return spec


@contextlib.contextmanager
def once_imported(
    change: Callable[[], contextlib.AbstractContextManager[None]],
) -> Iterator[None]:
    """Meanwhile, the change is made if the program has Triton, or as soon as it imports it."""
    with contextlib.ExitStack() as undo:
        if hasattr(sys.modules.get("triton"), "jit"):
            undo.enter_context(change())
        else:
            lookout = _Lookout(lambda: undo.enter_context(change()))
            sys.meta_path.insert(0, lookout)
            undo.callback(sys.meta_path.remove, lookout)
        yield


def _refuse(original: Any, kernel: Any, grid: Any) -> Any:
    if current_block() is not None:
        release = sys.modules["triton"].__version__
        raise UnsupportedError(f"tcemu runs kernels with Triton 3.6 to 3.9, and not with {release}")
    return original(kernel, grid)


@contextlib.contextmanager
def _installed() -> Iterator[None]:
    """PyTorch imports Triton by itself, so a release that does not fit stops only kernels."""
    with contextlib.ExitStack() as undo:
        try:
            undo.enter_context(importlib.import_module("._stand_ins", __name__).installed())
        except (ImportError, AttributeError):
            undo.enter_context(
                replaced(sys.modules["triton"].KernelInterface, "__getitem__", _refuse)
            )
        yield


process.changes.append(lambda: once_imported(_installed))
