"""One device's memory counters, after the rules of c10/cuda/CUDACachingAllocator.cpp."""

from dataclasses import asdict, dataclass
from typing import Any

import torch

_MIB = 1 << 20
_BLOCK = 512  # Every request is rounded up to this.
_SMALL, _LARGE = _MIB, 10 * _MIB
_SEGMENT, _MEDIUM_SEGMENT = 2 * _MIB, 20 * _MIB
_POOLS = "small_pool", "large_pool"
_EVENTS = "num_alloc_retries num_sync_all_streams num_device_alloc num_device_free"


def _rounded(size: int, step: int) -> int:
    return -(-size // step) * step


def _in_units(size: float) -> str:
    for unit, bytes_each in ("GiB", 1 << 30), ("MiB", _MIB), ("KiB", 1 << 10):
        if size > bytes_each:
            return f"{size / bytes_each:.2f} {unit}"
    return f"{size:.0f} bytes"


@dataclass(slots=True)
class _Count:
    current: int = 0
    peak: int = 0
    allocated: int = 0
    freed: int = 0

    def add(self, amount: int) -> None:
        self.current += amount
        self.allocated += amount
        if self.current > self.peak:
            self.peak = self.current

    def take(self, amount: int) -> None:
        self.current -= amount
        self.freed += amount


class _Pool:
    """Free blocks are not followed, so a pool is as if it never fragmented."""

    def __init__(self) -> None:
        self.blocks, self.bytes, self.reserved = _Count(), _Count(), _Count()


class Memory:
    def __init__(self, index: int, total: int) -> None:
        self.index, self.total, self.fraction = index, total, 1.0
        self.failures = 0
        self.all, self.small, self.large = _Pool(), _Pool(), _Pool()

    def check_room(self, size: int) -> None:
        used = self.all.bytes.current
        if used + size > self.total * self.fraction:
            self.failures += 1
            raise torch.OutOfMemoryError(
                f"CUDA out of memory. Tried to allocate {_in_units(size)}. GPU {self.index} has a "
                f"total capacity of {_in_units(self.total)} of which "
                f"{_in_units(self.total - used)} is free."
            )

    def allocate(self, requested: int) -> int:
        """Returns the size of the block."""
        size = _rounded(requested, _BLOCK)
        self.check_room(size)
        pool = self.small if size <= _SMALL else self.large
        segment = 0
        if pool.bytes.current + size > pool.reserved.current:
            segment = _MEDIUM_SEGMENT if _SMALL < size < _LARGE else _rounded(size, _SEGMENT)
        for each in pool, self.all:
            each.blocks.add(1)
            each.bytes.add(size)
            if segment:
                each.reserved.add(segment)
        return size

    def free(self, size: int) -> None:
        for each in self.small if size <= _SMALL else self.large, self.all:
            each.blocks.take(1)
            each.bytes.take(size)

    def empty_cache(self) -> None:
        for pool in self.small, self.large:
            idle = pool.reserved.current - _rounded(pool.bytes.current, _SEGMENT)
            pool.reserved.take(idle)
            self.all.reserved.take(idle)

    def _counts(self) -> list[_Count]:
        pools = self.all, self.small, self.large
        return [count for pool in pools for count in vars(pool).values()]

    def reset_peaks(self) -> None:
        for count in self._counts():
            count.peak = count.current

    def reset_totals(self) -> None:
        self.failures = 0
        for count in self._counts():
            count.allocated = count.freed = 0

    def statistics(self) -> dict[str, Any]:
        """As torch.cuda.memory_stats_as_nested_dict has them. Those that are not kept are zero."""
        pools = dict(zip(("all", *_POOLS), (self.all, self.small, self.large), strict=True))
        kept = {
            "allocation active": "blocks",
            "allocated_bytes active_bytes requested_bytes": "bytes",
            "reserved_bytes": "reserved",
            "segment inactive_split inactive_split_bytes": "",
        }
        return {
            "num_ooms": self.failures,
            "max_split_size": -1,
            **dict.fromkeys(_EVENTS.split(), 0),
            **{f"oversize_{kind}": asdict(_Count()) for kind in ("allocations", "segments")},
            **{
                name: {key: asdict(getattr(pool, field, _Count())) for key, pool in pools.items()}
                for names, field in kept.items()
                for name in names.split()
            },
        }
