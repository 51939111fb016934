"""Runs a script's Triton kernels a second time, in the emulator, on copies of their tensors."""

import contextlib
import copy
import threading
from typing import Any

import torch
from torch import Tensor

from .. import _internals
from .._process import replaced
from .._run import emulate
from .._triton._internals import LAUNCH, WRAPPERS, TritonError
from ._checker import Checker, Comparison

_thread = threading.local()


class _Copies:
    """Arguments that share a storage on the card share its copy."""

    def __init__(self) -> None:
        self.storages: dict[int, tuple[Tensor, Tensor]] = {}  # The card's bytes, and the copy.

    def of(self, value: Any) -> Any:
        if isinstance(value, WRAPPERS):
            wrapper = copy.copy(value)
            wrapper.base = self.of(value.base)
            return wrapper
        if not isinstance(value, Tensor):
            return value
        storage = value.untyped_storage()
        if storage.data_ptr() not in self.storages:
            whole = value.new_empty(0, dtype=torch.uint8).set_(storage)
            self.storages[storage.data_ptr()] = whole, whole.to("cpu", copy=True)
        place = value.storage_offset(), value.shape, value.stride()
        copied = self.storages[storage.data_ptr()][1].untyped_storage()
        return torch.empty(0, dtype=value.dtype, device="cpu").set_(copied, *place)

    def difference(self) -> str | None:
        differ = sum(int((of_card.cpu() != own).sum()) for of_card, own in self.storages.values())
        return f"{differ} bytes of its tensors differ" if differ else None


def checking_launches(checker: Checker) -> contextlib.AbstractContextManager[None]:
    def emulated(kernel: Any, copies: _Copies, args: Any, kwargs: Any) -> Comparison:
        _thread.is_emulating = True
        with emulate(checker.gpu, **checker.options) as run:
            try:
                kernel.run(*args, **kwargs)
                refusal = None
            except (RuntimeError, ValueError, TritonError) as error:
                run._emulator.doubt(kernel.__name__, "refused")
                refusal = f"the emulator raised {type(error).__name__}: {error}".splitlines()[0]
            finally:
                _thread.is_emulating = False
        return Comparison(refusal or copies.difference(), run.verdict)

    def launch(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs["warmup"] or getattr(_thread, "is_emulating", False):
            return original(kernel, *args, **kwargs)
        leaves = _internals.tree_leaves((args, kwargs))
        kind = [(x.dtype, x.shape, x.stride()) for x in leaves if isinstance(x, Tensor)]
        finding = checker.count((kernel.__name__, "Triton"), (kernel.fn, *kind))
        if finding is None:
            return original(kernel, *args, **kwargs)
        copies = _Copies()
        with _internals.without_modes():
            own_args, own_kwargs = _internals.tree_map_only(object, copies.of, (args, kwargs))
        result = original(kernel, *args, **kwargs)
        with _internals.without_modes():
            finding.add(None, emulated(kernel, copies, own_args, own_kwargs))
        return result

    return replaced(*LAUNCH, launch)
