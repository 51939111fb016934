"""The words that reports share: what the model is, and how far a card's figures can be trusted."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import nn

from .._formats import as_format
from .._terminal import printable
from .._units import model
from ._report import CPU_GENERATOR, ORDER_VARIES, RAN_NATIVELY
from ._run import Run

_WIDTH = 100  # Of printed prose.
_MOST_NAMED, _MOST_LABELS = 3, 8
_INFERRED = "the order of some sums is inferred"


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and c", or with `most`, "a, b and 4 more"."""
    words = list(names)
    if most is not None and len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, one: str, several: str | None = None) -> str:
    """Such as "1 token" or "1,024 tokens"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def shortened(text: str, length: int) -> str:
    """Keeps both ends, since names often differ only at one."""
    head = (length - 1) // 2
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def wrapped(prose: str, indent: str = "") -> str:
    """A paragraph for the terminal. `indent` goes before every line but the first."""
    return textwrap.fill(printable(prose), _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def model_name(module: nn.Module) -> str:
    """The name that it was loaded by, or else its class. Of a folder only the last part shows."""
    for part in module.modules():
        name = getattr(getattr(part, "config", None), "name_or_path", None)
        if name and isinstance(name, str):
            return (Path(os.path.abspath(name)).name or name) if os.path.isdir(name) else name
    return str(getattr(module, "original_name", type(module).__name__))  # TorchScript has that.


def type_name(dtype: torch.dtype) -> str:
    """Such as "bf16"."""
    return as_format(dtype).name


def model_type(module: nn.Module) -> torch.dtype | None:
    """The floating-point type that most of its weights have."""
    sizes: Counter[torch.dtype] = Counter()
    for weight in module.parameters():
        if weight.is_floating_point():
            sizes[weight.dtype] += weight.numel()
    return max(sizes, key=sizes.__getitem__, default=None)


def trust(run: Run) -> str:
    """How far the results that a run has given can be trusted, as a clause."""
    verdict, emulator = run.verdict, run._emulator
    card = model(emulator.chooser.gpu)
    if card.name in ("fma", "exact"):
        return "a reference, not a card"
    if verdict:
        return "the card's own bytes"
    used = {call.instruction for call in run.calls}
    units = {each.evidence for each in card.instructions if each.name in used}
    doubts = []
    if "assumed" in units:
        doubts.append("no card has confirmed the matrix unit")
    if run.evidence["assumed"]:
        doubts.append("the order of the library's sums is assumed")
    elif run.evidence["inferred"] or run.evidence["literature"]:
        doubts.append(_INFERRED)
    if run.native:
        doubts.append(f"the CPU ran {listed(run.native, _MOST_NAMED)}")
    others = [name for name in verdict.reasons.get(RAN_NATIVELY, ()) if name not in run.native]
    if others and card.vendor != "NVIDIA":
        doubts.append("the CPU stands in for the operators between products")
    elif others:
        doubts.append(f"tcemu has no model of {listed(others, _MOST_NAMED)}")
    if varying := verdict.reasons.get(ORDER_VARIES):
        doubts.append(f"the card does not repeat itself in {listed(varying, _MOST_NAMED)}")
    if drawn := verdict.reasons.get(CPU_GENERATOR):
        doubts.append(f"{listed(drawn, _MOST_NAMED)} drew the CPU's random numbers")
    if not doubts:
        reason, names = next(iter(verdict.reasons.items()))
        return f"perhaps the card's bytes, but for {listed(names, _MOST_NAMED)} ({reason})"
    if doubts == [_INFERRED]:
        return f"probably the card's bytes, though {_INFERRED}"
    return f"an estimate, as {listed(doubts)}"


def trust_sentences(clauses: Mapping[str, str]) -> str:
    """From each label's `trust`. Labels that have the same one share a sentence."""
    groups: dict[str, list[str]] = {}
    for label, clause in clauses.items():
        groups.setdefault(clause, []).append(label)
    return " ".join(f"{listed(whose, _MOST_LABELS)}: {how}." for how, whose in groups.items())
