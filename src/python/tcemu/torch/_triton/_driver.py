"""The driver that Triton finds in a block. Its card is the emulated one."""

import re
import time
import types
from typing import Any

import torch

from ..._card import card
from ..._units import model
from .._mode import current_block
from .._products import Emulator
from ._grid import run_grid
from ._internals import GPUTarget, OutOfResources, do_bench, knobs, set_launcher
from ._launch import Compiled

# It lends its facts to the references and to AMD's cards, of which tcemu keeps none.
_STAND_IN = "h100"
_REGISTERS = 65536  # Of a multiprocessor, on every NVIDIA card that is modelled.
_AMD_SHARED_MEMORY = 65536
_MOST_THREADS = 1024


class Launcher:
    """Triton calls this with the grid, what only a real driver needs, and the arguments."""

    def __init__(self, kernel: Any) -> None:
        self._source, metadata = kernel.src, kernel.metadata
        self._compiled = Compiled(kernel.asm, metadata, metadata.target)

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        _stream, _function, _packed, metadata, on_entry, on_exit, *args = rest
        function, block = getattr(self._source, "fn", None), current_block()
        if function is None:
            raise NotImplementedError("tcemu runs a Triton kernel's source, and this one has none")
        if block is None or Driver(block.emulator).get_current_target() != self._compiled.target:
            raise RuntimeError(
                f"the Triton kernel {function.__name__} was compiled for an emulated card, and "
                "can be launched only in a block for that card"
            )
        types = self._source.signature
        arguments = {
            function.arg_names[path[0]]: (value, "constexpr")
            for path, value in self._source.constants.items()
            if len(path) == 1
        }
        if len(args) != len(types):
            raise TypeError(f"{function.__name__} takes {len(types)} arguments, not {len(args)}")
        given = dict(zip(types, zip(args, types.values(), strict=True), strict=True))
        if on_entry:
            on_entry(metadata)
        run_grid(
            block.emulator,
            function,
            self._compiled,
            (x, y, z),
            given | arguments,
            takes_host_tensors=knobs.runtime.interpret,
        )
        if on_exit:
            on_exit(metadata)


class _Clock:
    """Times the emulation, for triton.testing.do_bench."""

    def __init__(self, **_: Any) -> None:
        self._time = 0.0

    def record(self) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Clock") -> float:
        return (end._time - self._time) * 1000


class Driver:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator, self._vendor = emulator, emulator.chooser.vendor
        facts = emulator.chooser.card.facts()[0] or card(_STAND_IN).facts()[0]
        assert facts is not None
        self._facts, self.utils = facts, self

    def get_current_target(self) -> Any:
        if self._vendor != "AMD":
            return GPUTarget("cuda", 10 * self._facts.major + self._facts.minor, 32)
        name = model(self._emulator.chooser.gpu).targets[0]
        return GPUTarget("hip", name, 64 if name.startswith("gfx9") else 32)

    def get_current_device(self) -> int:
        return torch.cuda.current_device() if self._emulator.device else 0

    def set_current_device(self, index: int) -> None:
        if self._emulator.device:
            torch.cuda.set_device(index)

    def get_current_stream(self, _device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        is_card = self._emulator.device is not None
        return torch.device("cuda", self.get_current_device()) if is_card else torch.device("cpu")

    def get_device_capability(self, _device: int | None = None) -> tuple[int, int]:
        return self._facts.major, self._facts.minor

    def get_device_properties(self, _device: int | None = None) -> dict[str, int]:
        is_amd = self._vendor == "AMD"
        return {
            "max_shared_mem": _AMD_SHARED_MEMORY if is_amd else self._facts.shared_memory_per_block,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": self._facts.multiprocessors,
            "warpSize": self.get_current_target().warp_size,
        }

    def get_device_interface(self) -> Any:
        if self._emulator.device:
            return torch.cuda
        return types.SimpleNamespace(Event=_Clock, synchronize=lambda: None)

    def get_benchmarker(self) -> Any:
        return do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """There is no cache to clear."""

    def clear_cache(self, _cache: None) -> None:
        pass

    def is_active(self) -> bool:
        return True

    def load(self, kernel: Any) -> None:
        """Makes a compiled kernel ready to launch, unless it needs more than the card has."""
        metadata, limit = kernel.metadata, self.get_device_properties()["max_shared_mem"]
        if metadata.shared > limit:
            raise OutOfResources(metadata.shared, limit, "shared memory")
        threads = metadata.num_warps * metadata.target.warp_size
        if threads > _MOST_THREADS:
            raise OutOfResources(threads, _MOST_THREADS, "threads")
        set_launcher(kernel, Launcher(kernel), _registers(kernel), _MOST_THREADS)


def _registers(kernel: Any) -> int:
    """A thread's. Scripts choose their grids by it. The binary notes it as attribute 0x2f."""
    noted = re.search(rb"\x04\x2f\x08\x00.{4}(.)\0\0\0", kernel.asm.get("cubin", b""), re.S)
    return noted[1][0] if noted else _REGISTERS // _MOST_THREADS
