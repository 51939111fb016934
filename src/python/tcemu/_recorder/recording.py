"""A recording of cuBLAS: the launch that each call got, and the results of witnesses."""

from __future__ import annotations

import dataclasses
import itertools
import json
import lzma
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._files import replacing
from .calls import Call
from .kernel_recipes import Launch
from .sweep import Line

VERSION = 1
MOST_BYTES = 1 << 29
WITNESS_ELEMENTS = 1 << 26
WITNESSES_PER_KERNEL = 2


class Recording:
    def __init__(self) -> None:
        self.launches: dict[Launch, int] = {}
        self.point_lists: dict[tuple[int, ...], int] = {}
        self.lines: list[dict[str, Any]] = []
        self.witnesses: list[dict[str, Any]] = []
        # For each kind of call and launch, a sample of the calls that got it.
        self.samples: dict[tuple[Call, Launch], list[tuple[float, Call]]] = {}
        self.witnessed: Counter[tuple[Call, Launch]] = Counter()
        self.rng = random.Random(0)

    def launch_number(self, launch: Launch) -> int:
        return self.launches.setdefault(launch, len(self.launches))

    def add_line(self, line: Line, choices: dict[int, Launch]) -> None:
        runs = []
        for launch, group in itertools.groupby(choices, choices.__getitem__):
            points = list(group)
            runs += [len(points), self.launch_number(launch)]
            self.consider_witness(line.at(self.rng.choice(points)), launch)
        numbered = self.point_lists.setdefault(tuple(choices), len(self.point_lists))
        self.lines.append({**line.call.record(), "points": numbered, "runs": runs})

    def consider_witness(self, call: Call, launch: Launch) -> None:
        key = call.kind, launch
        wanted = WITNESSES_PER_KERNEL - self.witnessed[key]
        if wanted and call.largest_operand <= WITNESS_ELEMENTS:
            sample = self.samples.setdefault(key, [])
            rank = max(call.largest_operand / WITNESS_ELEMENTS, self.rng.random())
            sample[:] = sorted([*sample, (rank, call)], key=lambda s: s[0])[:wanted]

    def take_witness_calls(self) -> list[Call]:
        """Those not yet taken. Each launch's first is before any second, in case time runs out."""
        samples, self.samples = self.samples, {}
        self.witnessed.update({key: len(sample) for key, sample in samples.items()})
        turns = itertools.zip_longest(*samples.values())
        return [entry[1] for turn in turns for entry in turn if entry]

    def save(self, path: Path, about: dict[str, Any]) -> None:
        """An earlier file stays whole until this one is."""
        content = {
            "version": VERSION,
            **about,
            "launches": [dataclasses.asdict(launch) for launch in self.launches],
            "points": list(self.point_lists),
            "lines": self.lines,
            "witnesses": self.witnesses,
        }
        text = json.dumps(content, separators=(",", ":"))
        with replacing(path) as file:
            file.write(lzma.compress(text.encode(), preset=1))


def read_recording(path: Path) -> dict[str, Any]:
    with lzma.open(path) as file:
        text = file.read(MOST_BYTES + 1)
    if len(text) > MOST_BYTES:
        raise ValueError(f"it unpacks to more than {MOST_BYTES >> 20} MiB")
    recording: dict[str, Any] = json.loads(text)
    if recording["version"] > VERSION:
        raise ValueError(f"it has version {recording['version']}, and this tcemu reads {VERSION}")
    recording["launches"] = list(map(read_launch, recording["launches"]))
    return recording


def read_launch(fields: dict[str, Any]) -> Launch:
    fields |= {name: tuple(x) for name, x in fields.items() if isinstance(x, list)}
    return Launch(**fields)


def runs(recording: dict[str, Any], line: dict[str, Any]) -> Iterator[tuple[Launch, list[int]]]:
    """Each launch of a line, with the points that got it."""
    points, start = recording["points"][line["points"]], 0
    for count, number in zip(line["runs"][::2], line["runs"][1::2], strict=True):
        yield recording["launches"][number], points[start : start + count]
        start += count
