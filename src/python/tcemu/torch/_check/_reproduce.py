"""Shrinks a call that differs, and saves it as a small CUDA script with its data."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import _internals
from ._checker import Checker, Finding
from ._invocation import Invocation, copied

_SCRIPT = '''"""Repeats one call that differed. Run it on the card, and under `tcemu run`."""

from pathlib import Path

import torch

saved = torch.load(Path(__file__).with_suffix(".pt"), map_location="cuda")
x = [each if on_card else each.cpu() for each, on_card in zip(saved["inputs"], saved["on_card"])]
if saved["generator_state"] is not None:
    torch.cuda.set_rng_state(saved["generator_state"].cpu())

result = {call}

results = [y for part in {outcome} for y in (part if isinstance(part, list) else [part])]
for got, recorded in zip(results, saved["results"]):
    if recorded is not None:
        got, recorded = (each.cpu().contiguous().view(-1, 1) for each in (got, recorded))
        wrong = (got.view(torch.uint8) != recorded.view(torch.uint8)).any(1)
        print(int(wrong.sum()), "of", len(wrong), "elements differ from what the card gave")
'''


def _with_length(call: Invocation, old: int, new: int) -> Invocation:
    """Cuts every axis of that length, and changes the length where an argument lists it."""

    def cut(tensor: Tensor) -> Tensor:
        return tensor[tuple(slice(new if n == old else n) for n in tensor.shape)].clone()

    def relist(value: Any) -> Any:
        return [new if n == old else n for n in value] if isinstance(value, list) else value

    args, tensors = tuple(map(relist, call.args)), list(map(cut, call.tensors))
    return dataclasses.replace(call, args=args, tensors=tensors)


def _shrunk(checker: Checker, call: Invocation, difference: str) -> tuple[Invocation, str]:
    # An index that a cut has put out of range would leave the card unusable.
    if not all(x.is_floating_point() for x in call.tensors) or "raised" in difference:
        return call, difference
    for length in sorted({n for x in call.tensors for n in x.shape}, reverse=True):
        while length > 1:
            smaller, found = _with_length(call, length, length // 2), None
            with contextlib.suppress(RuntimeError, IndexError):  # The shapes may no longer fit.
                found = checker.difference_on(smaller)
            if found is None or "raised" in found:
                break
            call, difference, length = smaller, found, length // 2
    return call, difference


def _outcome_source(call: Invocation) -> str:
    """Python code for what Invocation.outcome returns."""
    several = len(_internals.result_names(call.func)) > 1
    parts = [f"result[{index}]" for index in call.kept_results()] if several else ["result"]
    return f"[{', '.join(parts + [f'x[{index}]' for index in call.written()])}]"


def write_reproduction(checker: Checker, finding: Finding, folder: Path) -> str:
    """Returns a line for the report."""
    assert finding.example is not None
    call, difference = _shrunk(checker, finding.example, finding.difference)
    results = [copied(x, "cpu") if torch.is_tensor(x) else None for x in checker.run_on_card(call)]
    path = folder / f"{finding.operator}-{finding.dtype}.py"
    saved = {"inputs": call.tensors, "on_card": call.on_card, "results": results}
    torch.save(saved | {"generator_state": call.generator_state}, path.with_suffix(".pt"))
    path.write_text(_SCRIPT.format(call=call.source("x[{}]".format), outcome=_outcome_source(call)))
    shapes = ", ".join(str(list(x.shape)) for x in call.tensors)
    return f"{path}: on {shapes or 'no tensor'}, {difference}"
