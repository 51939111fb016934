"""Makes a call on the CPU with a given recipe, by the way that users' calls take."""

from __future__ import annotations

import dataclasses
import functools
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from .._units import model
from ..torch import emulate
from . import witness
from .calls import Call, Operands, raw_bytes, run
from .table_text import Card, rows_of, table_text


@functools.cache
def has_tf32(device: str) -> bool:
    return any(each.unit.a_format.name == "tf32" for each in model(device).instructions)


def as_run_on(device: str, call: Call) -> Call:
    return call if has_tf32(device) else call.without_tf32()


def run_recipe(device: str, recipe: str, call: Call, operands: Operands) -> torch.Tensor:
    line = dataclasses.replace(as_run_on(device, call), m=0), {call.m: f"recorded {recipe}"}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.txt"
        table.write_text(table_text(Card([device], "a trial"), rows_of([line])))
        # The architecture has no table of its own to fall back on.
        with emulate(model(device).name, plan_tables=table, strict=True):
            return run(call, operands)


def distinct_recipes(device: str, call: Call, recipes: Iterable[str]) -> list[str]:
    """The first of each group of recipes that add a witness's operands alike."""
    corner, operands = witness.corner_operands(call, 0)
    found: dict[bytes, str] = {}
    for recipe in dict.fromkeys(recipes):
        found.setdefault(raw_bytes(run_recipe(device, recipe, corner, operands)), recipe)
    return list(found.values())
