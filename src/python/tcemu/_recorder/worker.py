"""What a process that has the card does with cuBLAS: it observes calls, and runs them."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import torch

from . import kernel_recipes, witness
from .calls import DTYPES, Call, raw_bytes, run, seeded_operands, sha256
from .card import check_card
from .driver import Card, CardError
from .kernel_recipes import Guess, Launch
from .observe import OLDEST_DRIVER, Observer
from .sweep import Line

DEVICE = "cuda"
ARENA_BYTES = 2 << 30
WORKER_BYTES = 2 * ARENA_BYTES
CONTEXT_BYTES = 512 << 20  # what CUDA and cuBLAS take in each worker, beside its tensors

# What a call raises that the library refuses, that cannot be captured, or that finds no memory.
REFUSALS = RuntimeError, ValueError, OSError

Choices = dict[int, Launch]


@functools.cache
def observer() -> Observer:
    torch.set_num_threads(1)
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, WORKER_BYTES / total))
    return Observer(ARENA_BYTES)


def inspect_card() -> tuple[Card, int]:
    """The card, and how many workers its free memory holds."""
    card = check_card(OLDEST_DRIVER)
    free, _ = torch.cuda.mem_get_info()
    if free < WORKER_BYTES:
        raise CardError(f"a worker needs {WORKER_BYTES >> 30} GiB, and {free >> 20} MiB are free")
    return card, max(free // (WORKER_BYTES + CONTEXT_BYTES), 1)


def library_version() -> str:
    return observer().library_version()


def observe_points(line: Line, points: Iterable[int]) -> Choices:
    """Leaves out calls that are too large for the arena, and those that the library refuses."""
    choices, card = {}, observer()
    element = max(DTYPES[line.call.format].itemsize, line.call.out_dtype.itemsize)
    for point in points:
        call = line.at(point)
        if call.largest_operand * element <= ARENA_BYTES:
            try:
                choices[point] = card.observe(call)
            except REFUSALS:
                continue
    return choices


def order_of(call: Call, launch: Launch) -> object:
    """Equal for launches that are known to add alike."""
    if launch.is_legacy:
        return launch
    return kernel_recipes.recipe(call, launch, Guess()), launch.is_stream_k


def observe_line(line: Line) -> tuple[Line, Choices]:
    scouted = observe_points(line, line.scouts)
    if len({order_of(line.call, launch) for launch in set(scouted.values())}) == 1:
        return line, scouted
    return line, observe_points(line, line.points)


def product_digest(call: Call, seed: int) -> str:
    return sha256(run(call, seeded_operands(call, seed, DEVICE)))


def record_witness(numbered: tuple[int, Call]) -> tuple[Launch, dict[str, Any]] | None:
    """None if the call is refused, which leaves its launch unconfirmed."""
    seed, call = numbered
    try:
        launch = observer().observe(call)
        corner, uniform = witness.corner(call, run(call, witness.operands(call, seed, DEVICE)))
    except REFUSALS:
        return None
    found = {"seed": seed, "corner": raw_bytes(corner).hex(), "uniform": uniform}
    return launch, call.record() | found
