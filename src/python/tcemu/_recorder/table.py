"""Gives each call of a recording its plan, with the evidence that the witnesses give for it."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Iterator
from typing import Any

from ..torch._process import lifetime
from . import table_text
from .calls import Call
from .evidence import Evidence
from .kernel_recipes import Launch
from .recording import runs
from .replay import as_run_on
from .sweep import Line


def library_of(recording: dict[str, Any]) -> str:
    return f"cuBLAS {recording['cublas']}, PyTorch {recording['torch']}"


# Most of a short replay's time would go into changing PyTorch, and changing it back.
@lifetime()
def weigh(device: str, recordings: list[dict[str, Any]], deadline: float = math.inf) -> Evidence:
    """Witnesses that there is no time for count as if the card had never run them."""
    evidence = Evidence(device)
    for recording in recordings:
        for record in recording["witnesses"]:
            if time.monotonic() > deadline:
                return evidence
            evidence.add_witness(record, recording["launches"][record["launch"]])
    return evidence


@lifetime()
def gather_lines(
    recordings: list[dict[str, Any]], evidence: Evidence
) -> dict[Call, dict[int, str]]:
    @functools.lru_cache(maxsize=1024)
    def judge(call: Call, launch: Launch) -> tuple[str, tuple[str, ...]]:
        return evidence.grade(call, launch), evidence.recipes(call, launch)

    def plans(call: Call, launch: Launch, points: list[int]) -> Iterator[tuple[int, str]]:
        grade, recipes = judge(call, launch)
        sure, unsure = (table_text.plan_text(g, recipes[0], launch) for g in (grade, "inferred"))
        is_open = grade == "recorded" and len(recipes) > 1
        for point in points:
            in_doubt = is_open and not evidence.agree(Line(call, ()).at(point), recipes)
            yield point, unsure if in_doubt else sure

    lines: dict[Call, dict[int, str]] = {}
    for recording in recordings:
        for line in recording["lines"]:
            call = as_run_on(evidence.device, Call.from_record(line))
            if call.f16_accumulation:  # A table has no kind of call for it.
                continue
            call = dataclasses.replace(call, scales=call.kind.scales, alpha=1.0, beta=1.0)
            for launch, points in runs(recording, line):
                lines.setdefault(call, {}).update(plans(call, launch, points))
    return lines
