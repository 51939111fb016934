"""Asks NVIDIA's driver which card the machine has. It needs no PyTorch."""

import ctypes
import dataclasses
import multiprocessing
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import TypeVar

Version = tuple[int, int]
_Answer = TypeVar("_Answer")

# CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
CAPABILITY_ATTRIBUTES = (75, 76)


class CardError(Exception):
    """The machine cannot record. The message has a line for each thing to put right."""


@dataclasses.dataclass(frozen=True)
class Card:
    name: str
    capability: Version
    driver: Version  # the newest CUDA release that the driver supports


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def ask_driver() -> Card:
    """Asks the driver itself, since a PyTorch that does not suit the card sees none."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CardError(f"no NVIDIA driver found ({error})") from None
    device, release, major, minor = (ctypes.c_int() for _ in range(4))
    if status := driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        raise CardError(f"no NVIDIA GPU found (CUDA error {status})")
    name = ctypes.create_string_buffer(128)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDriverGetVersion(ctypes.byref(release))
    for part, attribute in zip((major, minor), CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, device)
    newest = release.value // 1000, release.value % 1000 // 10
    return Card(name.value.decode(), (major.value, minor.value), newest)


def ask_apart(question: Callable[[], _Answer]) -> _Answer:
    """In another process, since one that has started CUDA cannot fork any that use it."""
    # A multiprocessing.Pool would wait for ever for a worker that crashes or ignores SIGTERM.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(question).result()
        except BrokenProcessPool:
            raise CardError("NVIDIA's driver crashed when it was asked for the card") from None
