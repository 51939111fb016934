"""Puts the sweep to the card with a pool of workers, for as long as there is time."""

from __future__ import annotations

import dataclasses
import functools
import multiprocessing
import random
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from . import sweep, worker
from .calls import Call
from .card import FIRST_WITH_TF32, has_format
from .driver import Card, CardError
from .recording import Recording
from .sweep import Line

Task = TypeVar("Task")
Result = TypeVar("Result")

# In a round, each worker observes so many lines, and then the new launches get their witnesses.
LINES_IN_A_ROUND = 32
# The rest of the time is for the last round's witnesses.
SHARE_FOR_ROUNDS = 0.85
SECONDS_BETWEEN_SAVES = 30


class Extent(NamedTuple):
    """How much has been recorded."""

    lines: int
    of_lines: int
    calls: int
    witnesses: int


def chosen_lines(own: list[Call], parts: Iterable[str], card: Card) -> list[Line]:
    """The user's own calls, and then the sweep in an order in which any beginning is of use.

    It leaves out the formats that the card lacks. To such a card, a call in tf32 is one in f32.
    """
    rng, swept = random.Random(0), dict[Call, tuple[float, Line]]()
    for part in parts:
        for line in sweep.PARTS[part]():
            swept.setdefault(line.call, (rng.random() / sweep.URGENCY.get(part, 1), line))
    if card.capability < FIRST_WITH_TF32:
        own = [call.without_tf32() for call in own]
    lines = [Line(dataclasses.replace(call, m=sweep.FREE), (call.m,)) for call in own]
    lines += (line for _, line in sorted(swept.values(), key=lambda entry: entry[0]))
    return [line for line in lines if has_format(card, line.call)]


def _unless_late(deadline: float, function: Callable[[Task], Result], task: Task) -> Result | None:
    return function(task) if time.monotonic() < deadline else None


def results_until(
    pool: Pool, deadline: float, function: Callable[[Task], Result | None], tasks: Iterable[Task]
) -> Iterator[Result]:
    """In any order. The workers pass over the tasks that they meet after the deadline."""
    in_time = functools.partial(_unless_late, deadline, function)
    return (each for each in pool.imap_unordered(in_time, tasks) if each is not None)


def record_witnesses(pool: Pool, deadline: float, recording: Recording) -> None:
    numbered = enumerate(recording.take_witness_calls(), len(recording.witnesses))
    for launch, found in results_until(pool, deadline, worker.record_witness, numbered):
        recording.witnesses.append({**found, "launch": recording.launch_number(launch)})


def record_sweep(
    output: Path,
    card: Card,
    lines: list[Line],
    *,
    workers: int,
    deadline: float,
    arguments: list[str],
    saved: Callable[[Extent], None],
) -> None:
    """Saves as it goes, and when it is stopped. `arguments` are record.py's for the same work."""
    recording, last_save, observed = Recording(), time.monotonic(), 0
    last_round = last_save + SHARE_FOR_ROUNDS * (deadline - last_save)
    about: dict[str, Any] = {"device": card.name, "torch": str(torch.__version__)}

    def save() -> None:
        if recording.lines:
            recording.save(output, about)
            calls = sum(sum(line["runs"][::2]) for line in recording.lines)
            saved(Extent(observed, len(lines), calls, len(recording.witnesses)))

    # CUDA starts only in the workers, so they may be forked.
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        about |= {"arguments": arguments, "cublas": pool.apply(worker.library_version)}
        try:
            while observed < len(lines) and time.monotonic() < last_round:
                if time.monotonic() > last_save + SECONDS_BETWEEN_SAVES:
                    save()
                    last_save = time.monotonic()
                some = lines[observed : observed + LINES_IN_A_ROUND * workers]
                for line, choices in results_until(pool, last_round, worker.observe_line, some):
                    observed += 1
                    if choices:
                        recording.add_line(line, choices)
                record_witnesses(pool, deadline, recording)
        finally:
            save()
    if not recording.lines:
        reason = "the card's library took none of the calls"
        raise CardError(reason if observed or not lines else "there was no time for a single call")
