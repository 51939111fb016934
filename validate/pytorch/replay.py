"""Makes a call on the CPU with a given recipe, by the way that users' calls take."""

from __future__ import annotations

import dataclasses
import tempfile
from pathlib import Path

import torch

import tcemu.torch
from calls import Call, Operands, run
from table_text import table_text


def run_recipe(device: str, recipe: str, call: Call, operands: Operands) -> torch.Tensor:
    line = dataclasses.replace(call, m=0), {call.m: f"recorded {recipe}"}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.txt"
        table.write_text(table_text([device], "a trial", [line]))
        # The architecture has no table of its own to fall back on.
        with tcemu.torch.emulate(tcemu.model(device).name, plan_tables=table, strict=True):
            return run(call, operands)
