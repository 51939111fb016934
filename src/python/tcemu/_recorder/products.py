"""Compares tcemu with the digest that a card gave for a whole product of seeded operands."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .calls import Call, run, seeded_operands, sha256


def replay_call(
    call: Call, line: dict[str, Any], gpu: str, tables: Sequence[Path] = ()
) -> tuple[str, bool]:
    """The evidence for the call's plan, and whether the result has the recorded digest."""
    from ..torch import emulate  # The card's machine may be unable to import it.

    operands = seeded_operands(call, line["seed"], "cpu")
    with emulate(gpu, plan_tables=tables, strict=True) as report:
        result = run(call, operands)
    (emulated,) = report.calls
    return emulated.evidence, sha256(result) == line["sha256"]
