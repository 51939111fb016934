"""Streams and events. Every operator has finished when it returns, so they only keep the time."""

import itertools
import threading
import time
from typing import Any

import torch

from ._state import HOST, cuda, index_of, sets, thread

_numbers = itertools.count(1)


def index_on_card(device: Any) -> int:
    index = thread.current if device is None else index_of(device)
    if index is None or index == HOST:
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return index


class Stream:
    __module__ = "torch.cuda"

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device_index, self.priority = index_on_card(device), priority
        self.device = cuda(self.device_index)
        self.stream_id = self.cuda_stream = next(_numbers)
        self._outer: list[Stream] = []

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def synchronize(self) -> None:
        pass

    def wait_event(self, event: "Event") -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> "Stream":
        self._outer.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer.pop())

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"


class Event:
    __module__ = "torch.cuda"

    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        self.enable_timing = enable_timing
        self.recorded_at: float | None = None
        self.device: torch.device | None = None

    def record(self, stream: Stream | None = None) -> None:
        self.recorded_at, self.device = time.perf_counter(), (stream or current_stream()).device

    def wait(self, stream: Stream | None = None) -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds of the emulation, which say nothing of the card's speed."""
        if not (self.enable_timing and end_event.enable_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self.recorded_at is None or end_event.recorded_at is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end_event.recorded_at - self.recorded_at) * 1e3

    def __repr__(self) -> str:
        return (
            f"<torch.cuda.Event {'uninitialized' if self.recorded_at is None else hex(id(self))}>"
        )


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}


_current = _Current()
_defaults: dict[int, Stream] = {}


def default_stream(device: Any = None) -> Stream:
    index = index_on_card(device)
    if index not in _defaults:
        stream = _defaults[index] = Stream(index)
        stream.stream_id = stream.cuda_stream = 0
    return _defaults[index]


def current_stream(device: Any = None) -> Stream:
    return _current.streams.get(index_on_card(device)) or default_stream(device)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        thread.current, _current.streams[stream.device_index] = stream.device_index, stream


def _no_graphs(*_args: Any, **_kwargs: Any) -> None:
    raise NotImplementedError("CUDA graphs (torch.cuda.CUDAGraph) cannot run on a virtual card")


for _each in Stream, Event:
    sets(torch.cuda.streams, _each.__name__, _each)
for _public in Stream, Event, default_stream, current_stream, set_stream:
    sets(torch.cuda, _public.__name__, _public)
sets(torch.cuda.CUDAGraph, "__new__", staticmethod(_no_graphs))
sets(torch.cuda, "graph_pool_handle", _no_graphs)
