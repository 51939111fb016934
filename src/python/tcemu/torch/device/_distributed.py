"""Several devices: DataParallel's copies, and gloo in place of NCCL."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._internals import Overload, name_of
from ._runtime import answers
from ._state import CPU, HOST, cards, sets, stands_in

Original = Callable[..., Any]

# The namespaces of torch.distributed's operators.
COLLECTIVES = "c10d", "_c10d_functional"


@answers("scatter")
def _scatter(x: Tensor, devices: Sequence[int], sizes: Any, dim: int, _streams: Any) -> Any:
    parts = x.split(list(sizes), dim) if sizes else x.chunk(len(devices), dim)
    return [part.to(index) for part, index in zip(parts, devices, strict=False)]


@answers("gather")
def _gather(parts: Sequence[Tensor], dim: int, index: int | None) -> Tensor:
    device = CPU if index == HOST else "cuda" if index is None else index
    return torch.cat([part.to(device) for part in parts], dim)


@answers("broadcast")
def _broadcast(x: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [x.to(index) for index in devices]


@answers("broadcast_coalesced")
def _broadcast_coalesced(tensors: Sequence[Tensor], devices: Sequence[int], _size: int) -> Any:
    return [[x.to(index) for x in tensors] for index in devices]


sets(torch.cuda.nccl, "is_available", lambda _tensors: False)


def run_collective(func: Overload, args: Any, kwargs: Any, tensors: list[Tensor]) -> Any:
    """Only a reduction computes anything."""
    rounds = any(x.is_floating_point() or x.is_complex() for x in tensors)
    if rounds and "reduce" in name_of(func) and dist.get_world_size() > 1:
        reason = "summed by gloo, in an order that need not be NCCL's"
        cards[-1].block.emulator.doubt(name_of(func).strip("_"), reason)
    return func(*args, **kwargs)


def _with_gloo(backend: Any) -> Any:
    return "gloo" if backend is None or "nccl" in str(backend).lower() else backend


def _init_process_group(original: Original, backend: Any = None, *args: Any, **kw: Any) -> Any:
    if _with_gloo(backend) != backend:
        kw.pop("pg_options", None)
    if (device := kw.pop("device_id", None)) is not None:
        torch.cuda.set_device(device)
    return original(_with_gloo(backend), *args, **kw)


def _new_group(
    original: Original,
    ranks: Any = None,
    timeout: Any = None,
    backend: Any = None,
    *args: Any,
    **kw: Any,
) -> Any:
    kw.pop("device_id", None)
    return original(ranks, timeout, backend and _with_gloo(backend), *args, **kw)


def _barrier(original: Original, *args: Any, device_ids: Any = None, **kwargs: Any) -> Any:
    return original(*args[:2], **kwargs)


if dist.is_available():
    for _owner in dist, dist.distributed_c10d:
        stands_in(_owner, "init_process_group")(_init_process_group)
        stands_in(_owner, "new_group")(_new_group)
        stands_in(_owner, "barrier")(_barrier)
    sets(dist, "is_nccl_available", lambda: True)
