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
from kernel_recipes import Launch
from observe import Observer
from sweep import Line

VERSION = 1
ARENA_BYTES = 2 << 30
WITNESS_ELEMENTS = 1 << 26
WITNESSES_PER_KERNEL = 2
LINES_AT_A_TIME = 2000
SHARE_FOR_CHOICES = 0.75

Choices = dict[int, Launch]


@functools.cache
def observer() -> Observer:
    torch.set_num_threads(1)
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, 2 * ARENA_BYTES / total))
    return Observer(ARENA_BYTES)


def describe_card() -> dict[str, str]:
    return {
        "device": torch.cuda.get_device_name(),
        "cublas": observer().library_version(),
        "torch": str(torch.__version__),
    }


def observe_points(line: Line, points: Iterable[int]) -> Choices:
    """Leaves out calls that are too large for the arena, and those that the library refuses."""
    choices = {}
    element = max(DTYPES[line.call.format].itemsize, line.call.out_dtype.itemsize)
    for point in points:
        call = line.at(point)
        if call.largest_operand * element <= ARENA_BYTES:
            try:
                choices[point] = observer().observe(call)
            except (RuntimeError, ValueError):
                continue
    return choices


def observe_line(line: Line) -> tuple[Line, Choices]:
    scouted = observe_points(line, line.scouts)
    if (
        len({(kernel_recipes.recipe(line.call, x), x.is_stream_k) for x in set(scouted.values())})
        == 1
    ):
        return line, scouted
    return line, observe_points(line, line.points)


def record_witness(numbered: tuple[int, Call]) -> tuple[Launch, dict[str, Any]]:
    seed, call = numbered
    launch = observer().observe(call)
    corner, uniform = witness.corner(call, run(call, witness.operands(call, seed, "cuda")))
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

    def save(self, path: Path, card: dict[str, str]) -> None:
        content = {
            "version": VERSION,
            **card,
            "launches": [dataclasses.asdict(launch) for launch in self.launches],
            "points": list(self.point_lists),
            "lines": self.lines,
            "witnesses": self.witnesses,
        }
        text = json.dumps(content, separators=(",", ":"))
        path.write_bytes(lzma.compress(text.encode(), preset=1))


def chosen_lines(arguments: argparse.Namespace) -> list[Line]:
    own = [call for path in arguments.calls for call, _ in read_calls(path)]
    lines = [Line(dataclasses.replace(call, m=sweep.FREE), (call.m,)) for call in own]
    swept: dict[Call, Line] = {}
    for part in arguments.sweep:
        for line in sweep.PARTS[part]():
            swept.setdefault(line.call, line)
    return lines + list(swept.values())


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


def record(lines: list[Line], workers: int, seconds: float, output: Path) -> None:
    recording, start = Recording(), time.monotonic()
    # CUDA starts only in the workers, so they may be forked.
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        card = pool.apply(describe_card)
        try:
            record_choices(pool, lines, start + SHARE_FOR_CHOICES * seconds, recording)
            record_witnesses(pool, start + seconds, recording)
        finally:
            recording.save(output, card)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the recording to write, as .json.xz")
    parser.add_argument("--sweep", nargs="*", choices=sweep.PARTS, default=list(sweep.PARTS))
    parser.add_argument("--calls", nargs="+", type=Path, default=[], help="your own, as JSON lines")
    parser.add_argument("--workers", type=int, default=1, help="each takes 4 GiB of the card")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop about then")
    arguments = parser.parse_args()
    if torch.version.cuda is None:
        sys.exit("record.py: this PyTorch was built without CUDA")
    record(chosen_lines(arguments), arguments.workers, arguments.seconds, arguments.output)


if __name__ == "__main__":
    main()
