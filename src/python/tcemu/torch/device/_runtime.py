"""What torch.cuda and torch.accelerator answer for the card."""

import functools
import types
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.nn.attention import SDPBackend

from ..ops.attention_choice import CUDNN, EFFICIENT, FLASH, can_use
from . import _streams
from ._internals import Device, build_settings, driver_places
from ._memory import Memory
from ._state import cards, sets, stands_in, thread
from ._streams import index_on_card

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The libraries whose kernels are modelled.
_CUDA_VERSION, _CUDNN_VERSION = "13.0", 91900
_MIB = 1 << 20


def answers(job: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for owner, name in driver_places(job):
            sets(owner, name, function)
        return function

    return register


class Properties(types.SimpleNamespace):
    """What torch.cuda.get_device_properties gives."""

    def __repr__(self) -> str:
        return (
            f"_CudaDeviceProperties(name='{self.name}', major={self.major}, minor={self.minor}, "
            f"total_memory={self.total_memory // _MIB}MB, "
            f"multi_processor_count={self.multi_processor_count}, uuid={self.uuid}, "
            f"pci_bus_id={self.pci_bus_id}, pci_device_id={self.pci_device_id}, "
            f"pci_domain_id={self.pci_domain_id}, L2_cache_size={self.L2_cache_size // _MIB}MB)"
        )


@answers("properties")
def _properties(index: int) -> Properties:
    facts = cards[-1].facts
    return Properties(
        name=facts.name.decode(),
        gcnArchName=facts.name.decode(),
        major=facts.major,
        minor=facts.minor,
        total_memory=facts.memory,
        multi_processor_count=facts.multiprocessors,
        max_threads_per_multi_processor=facts.threads_per_multiprocessor,
        shared_memory_per_block_optin=facts.shared_memory_per_block,
        shared_memory_per_multiprocessor=facts.shared_memory_per_multiprocessor,
        L2_cache_size=facts.l2_cache,
        # These are the same from Volta on.
        warp_size=32,
        max_threads_per_block=1024,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=49152,
        is_integrated=0,
        is_multi_gpu_board=0,
        # No slot holds it.
        uuid=uuid.UUID(int=index),
        pci_bus_id=index,
        pci_device_id=0,
        pci_domain_id=0,
    )


@answers("set_device")
def _set_device(index: int) -> None:
    if index >= 0:
        thread.current = index_on_card(index)


@answers("exchange_device")
def _exchange_device(index: int) -> int:
    before = thread.current
    _set_device(index)
    return before if index >= 0 else -1


def _memory(index: int) -> Memory:
    if not 0 <= index < len(cards[-1].memory):
        raise RuntimeError(f"Invalid device argument {index}")
    return cards[-1].memory[index]


@answers("memory_info")
def _memory_info(index: int) -> tuple[int, int]:
    memory = _memory(index)
    return max(0, memory.total - memory.all.reserved.current), memory.total


@answers("empty_cache")
def _empty_cache() -> None:
    for memory in cards[-1].memory:
        memory.empty_cache()


@answers("set_memory_fraction")
def _set_memory_fraction(fraction: float, index: int) -> None:
    _memory(index).fraction = fraction


@answers("nothing")
def _nothing(*_args: Any) -> None:
    pass


def _can_use(back_end: SDPBackend, given: Any, _debug: bool) -> bool:
    return given.query.is_cuda and can_use(back_end, cards[-1].block.emulator.chooser.gpu, given)


for _name, _back_end in ("flash", FLASH), ("efficient", EFFICIENT), ("cudnn", CUDNN):
    answers(f"can_use_{_name}")(functools.partial(_can_use, _back_end))

answers("yes")(lambda *_: True)
answers("no")(lambda *_: False)
answers("device_count")(lambda: len(cards[-1].memory))
answers("current_device")(lambda: thread.current)
answers("accelerator")(lambda: Device("cuda"))
answers("architectures")(lambda: f"sm_{cards[-1].facts.major}{cards[-1].facts.minor}")
answers("current_stream")(_streams.current_stream)
answers("set_stream")(_streams.set_stream)
answers("raw_stream")(lambda index: _streams.current_stream(index).cuda_stream)
answers("memory_statistics")(lambda index: _memory(index).statistics())
answers("reset_peaks")(lambda index: _memory(index).reset_peaks())
answers("reset_totals")(lambda index: _memory(index).reset_totals())
answers("memory_fraction")(lambda index: _memory(index).fraction)
answers("allocator")(lambda: "native")

_runtime = types.SimpleNamespace(
    cudaMemGetInfo=_memory_info,
    cudaProfilerStart=lambda: 0,
    cudaProfilerStop=lambda: 0,
    cudaError=types.SimpleNamespace(success=0),
)
_MARKERS = "rangePushA rangePop rangeStartA rangeEnd markA deviceRangeStart deviceRangeEnd"
_markers = types.SimpleNamespace(**dict.fromkeys(_MARKERS.split(), lambda *_: 0))
for _setting in build_settings(_CUDNN_VERSION, _runtime, _markers):
    sets(*_setting)
sets(torch.version, "cuda", torch.version.cuda or _CUDA_VERSION)
# A machine with the card is no Mac, and transformers' Trainer would prefer a Mac's own GPU.
for _module in torch.mps, torch.backends.mps:
    sets(_module, "is_available", lambda: False)


@stands_in(torch.autograd.profiler.profile, "__init__")
def _new_profiler(original: Callable[..., None], /, *args: Any, **options: Any) -> None:
    """There is no driver to time kernels."""
    options.pop("use_cuda", None)
    original(*args, **{**options, "use_device": None, "use_cpu": True})
