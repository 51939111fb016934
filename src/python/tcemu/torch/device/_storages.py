"""Storages on the card. torch.save, torch.load, pickle and deepcopy are written over them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch import Tensor, UntypedStorage, nn
from torch.multiprocessing import reductions

from .._placement import running
from ._dispatch import on_card
from ._internals import StorageBase
from ._marks import place_of, put_storage
from ._state import HOST, changes, cuda, index_of, sets

_real_device = vars(StorageBase)["device"].__get__


def _place(storage: Any) -> int:
    return HOST if storage.tcemu_mark is None else int(storage.tcemu_mark.index)


def _device(storage: Any) -> Any:
    index = HOST if running.index is not None else _place(storage)
    return _real_device(storage) if index == HOST else cuda(index)


def _new_storage(kind: type, *args: Any, **kwargs: Any) -> Any:
    index = None if kwargs.get("device") is None else index_of(kwargs["device"])
    if index is None or index == HOST:
        return StorageBase.__new__(kind, *args, **kwargs)
    return _arrived(index, StorageBase.__new__, (kind, *args))


def _arrived(index: int, make: Callable[..., Any], args: Any) -> Any:
    storage = make(*args)
    put_storage(storage, index)
    return storage


sets(UntypedStorage, "device", property(_device))
sets(UntypedStorage, "__new__", staticmethod(_new_storage))


def _send_storage(storage: Any) -> Any:
    """Another process gets the card's storage as it would the CPU's, in shared memory."""
    index, reduce = _place(storage), functools.partial(reductions.reduce_storage, storage)
    return reduce() if index == HOST else (_arrived, (index, *on_card(index, (), False, reduce)))


def _send_tensor(x: Tensor) -> Any:
    index, reduce = place_of(x), functools.partial(reductions.reduce_tensor, x)
    return reduce() if index == HOST else on_card(index, (), False, reduce)


@contextlib.contextmanager
def _shared_between_processes() -> Iterator[None]:
    ForkingPickler.register(torch.UntypedStorage, _send_storage)
    for kind in Tensor, nn.Parameter:
        ForkingPickler.register(kind, _send_tensor)
    try:
        yield
    finally:
        reductions.init_reductions()


changes.changes.append(_shared_between_processes)
