"""Records which kernels this card's cuBLAS picks for PyTorch's calls, and results that show how
they add. Needs PyTorch with CUDA, and NumPy. build_table.py turns the recording into a table."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import itertools
import json
import lzma
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Iterable
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import torch

import kernel_recipes
import sweep
import witness
from calls import DTYPES, Call, raw_bytes, read_calls, run
from card import Card, CardError, check_card
from kernel_recipes import Guess, Launch
from observe import OLDEST_DRIVER, Observer
from sweep import Line

VERSION = 1
DEVICE = "cuda"
ARENA_BYTES = 2 << 30
WORKER_BYTES = 2 * ARENA_BYTES
CONTEXT_BYTES = 512 << 20  # what CUDA and cuBLAS take in each worker, beside its tensors
FIRST_WITH_TF32 = (8, 0)
FIRST_WITH_FP8 = (8, 9)
WITNESS_ELEMENTS = 1 << 26
WITNESSES_PER_KERNEL = 2
LINES_AT_A_TIME = 2000
SHARE_FOR_CHOICES = 0.75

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
            except (RuntimeError, ValueError):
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


def record_witness(numbered: tuple[int, Call]) -> tuple[Launch, dict[str, Any]]:
    seed, call = numbered
    launch = observer().observe(call)
    corner, uniform = witness.corner(call, run(call, witness.operands(call, seed, DEVICE)))
    return launch, {
        **call.record(),
        "seed": seed,
        "corner": raw_bytes(corner).hex(),
        "uniform": uniform,
    }


class Recording:
    def __init__(self) -> None:
        self.launches: dict[Launch, int] = {}
        self.point_lists: dict[tuple[int, ...], int] = {}
        self.lines: list[dict[str, Any]] = []
        self.witnesses: list[dict[str, Any]] = []
        # For each kind of call and launch, a sample of the calls that got it.
        self.samples: dict[tuple[Call, Launch], list[tuple[float, Call]]] = {}
        self.rng = random.Random(0)

    def launch_number(self, launch: Launch) -> int:
        return self.launches.setdefault(launch, len(self.launches))

    def add_line(self, line: Line, choices: Choices) -> None:
        runs = []
        for launch, group in itertools.groupby(choices, choices.get):
            points = list(group)
            runs += [len(points), self.launch_number(launch)]
            self.consider_witness(line.at(self.rng.choice(points)), launch)
        numbered = self.point_lists.setdefault(tuple(choices), len(self.point_lists))
        self.lines.append({**line.call.record(), "points": numbered, "runs": runs})

    def consider_witness(self, call: Call, launch: Launch) -> None:
        sample = self.samples.setdefault((call.kind, launch), [])
        rank = max(call.largest_operand / WITNESS_ELEMENTS, self.rng.random())
        sample[:] = sorted([*sample, (rank, call)], key=lambda s: s[0])[:WITNESSES_PER_KERNEL]

    def witness_calls(self) -> list[Call]:
        """Each launch's first before any second, in case time runs out."""
        turns = itertools.zip_longest(*self.samples.values())
        calls = (entry[1] for turn in turns for entry in turn if entry)
        return [call for call in calls if call.largest_operand <= WITNESS_ELEMENTS]

    def save(self, path: Path, about: dict[str, Any]) -> None:
        content = {
            "version": VERSION,
            **about,
            "launches": [dataclasses.asdict(launch) for launch in self.launches],
            "points": list(self.point_lists),
            "lines": self.lines,
            "witnesses": self.witnesses,
        }
        text = json.dumps(content, separators=(",", ":"))
        path.write_bytes(lzma.compress(text.encode(), preset=1))


def chosen_lines(own: list[Call], parts: list[str], card: Card) -> list[Line]:
    """Leaves out the formats that the card lacks. To such a card, a call in tf32 is one in f32."""
    swept: dict[Call, Line] = {}
    for part in parts:
        for line in sweep.PARTS[part]():
            swept.setdefault(line.call, line)
    lines = list(swept.values())
    if card.capability < FIRST_WITH_TF32:
        own = [call.without_tf32() for call in own]
        lines = [line for line in lines if line.call.format != "tf32"]
    lines = [Line(dataclasses.replace(call, m=sweep.FREE), (call.m,)) for call in own] + lines
    return [line for line in lines if card.capability >= FIRST_WITH_FP8 or not line.call.is_scaled]


def record_choices(pool: Pool, lines: list[Line], deadline: float, recording: Recording) -> None:
    for at in range(0, len(lines), LINES_AT_A_TIME):
        for line, choices in pool.imap_unordered(observe_line, lines[at : at + LINES_AT_A_TIME], 2):
            if choices:
                recording.add_line(line, choices)
        print(f"{min(at + LINES_AT_A_TIME, len(lines))} of {len(lines)} lines", flush=True)
        if time.monotonic() > deadline:
            return


def record_witnesses(pool: Pool, deadline: float, recording: Recording) -> None:
    calls = recording.witness_calls()
    for launch, found in pool.imap_unordered(record_witness, enumerate(calls), 4):
        recording.witnesses.append({**found, "launch": recording.launch_number(launch)})
        if time.monotonic() > deadline:
            break
    print(f"{len(recording.witnesses)} of {len(calls)} witnesses")


def record(arguments: argparse.Namespace) -> None:
    own = [call for path in arguments.calls for call, _ in read_calls(path)]
    if not os.access(arguments.output.parent, os.W_OK) or arguments.output.is_dir():
        raise OSError(f"cannot write {arguments.output}")
    # CUDA starts only in the workers, so they may be forked.
    forking = multiprocessing.get_context("fork")
    with forking.Pool(1) as pool:
        card, room = pool.apply(inspect_card)
    workers = min(arguments.workers, room)
    lines = chosen_lines(own, arguments.sweep, card)
    print(f"{card.name}: {len(lines)} lines of calls, {workers} workers", flush=True)

    recording, start = Recording(), time.monotonic()
    with forking.Pool(workers) as pool:
        about = {"device": card.name, "torch": str(torch.__version__), "arguments": sys.argv[1:]}
        about["cublas"] = pool.apply(library_version)
        try:
            record_choices(pool, lines, start + SHARE_FOR_CHOICES * arguments.seconds, recording)
            if not recording.lines:
                raise CardError("the card's library took none of the calls")
            record_witnesses(pool, start + arguments.seconds, recording)
        finally:
            if recording.lines:
                recording.save(arguments.output, about)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the recording to write, as .json.xz")
    parser.add_argument("--sweep", nargs="*", choices=sweep.PARTS, default=list(sweep.PARTS))
    parser.add_argument("--calls", nargs="+", type=Path, default=[], help="your own, as JSON lines")
    parser.add_argument(
        "--workers", type=int, default=1, help="at most: each takes 4 GiB of the card"
    )
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop about then")
    try:
        record(parser.parse_args())
    except (CardError, OSError) as error:
        sys.exit(f"record.py: {error}")


if __name__ == "__main__":
    main()
