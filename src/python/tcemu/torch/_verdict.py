"""Decides whether a run's results are the card's bytes."""

from collections.abc import Iterator
from dataclasses import dataclass

from .. import _c
from .._library import encode
from .._terminal import printable
from .._units import model
from ._choice import Chooser
from ._products import Emulator
from ._report import ORDER_VARIES, RAN_NATIVELY, Call, Doubt

# Kernels and their choice change between releases. This is the one that was recorded.
_RECORDED_WITH = "PyTorch 2.11"
_NAMED_IN_A_LINE = 6
_BY_EVIDENCE = {
    "inferred": "order inferred from recorded neighbours",
    "literature": "order read from the source, not recorded on this card",
    "assumed": "order assumed",
}


@dataclass(frozen=True)
class Verdict:
    """It is true if the results are the card's bytes. `str` gives it in one line."""

    __module__ = "tcemu.torch"

    gpu: str
    reasons: dict[str, tuple[str, ...]]  # Each reason for doubt, and the operators that it is for.
    variant: int = 0  # If not 0, the run took made-up orders, and so claims nothing.
    recipe: str | None = None  # The bytes in question are those of this recipe, run on the card.
    kind: str = "card"  # What `gpu` names: a "card", an "architecture" or a "reference".

    def __bool__(self) -> bool:
        return not self.reasons and not self.variant

    def __str__(self) -> str:
        name = self.gpu if self.kind == "card" else f"{self.gpu} {self.kind}"
        whose = f"the bytes that the {printable(name)} gives"
        if self.recipe:
            whose += f" for the recipe {printable(self.recipe)}"
        if self.variant:
            return (
                f"These are not claimed to be {whose}: variant {self.variant} takes one of the "
                "plausible orders wherever the card's own is not recorded."
            )
        if self:
            return f"These are {whose} with {_RECORDED_WITH}."
        parts = (f"{_listed(names)} ({reason})" for reason, names in self.reasons.items())
        return f"These may not be {whose}: {'; '.join(parts)}."


def _listed(names: tuple[str, ...]) -> str:
    more = len(names) - _NAMED_IN_A_LINE
    return printable(", ".join(names[:_NAMED_IN_A_LINE])) + f" and {more} more" * (more > 0)


def _doubts(emulator: Emulator) -> Iterator[Doubt]:
    for name in emulator.tally.of(str):
        yield Doubt(name, RAN_NATIVELY)
    yield from emulator.others.of(Doubt)
    for call in *emulator.tally.of(Call), *emulator.others.of(Call):
        if call.varies:
            yield Doubt(call.operator, ORDER_VARIES)
        if call.evidence in _BY_EVIDENCE:
            yield Doubt(call.operator, _BY_EVIDENCE[call.evidence])


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _name_and_kind(chooser: Chooser) -> tuple[str, str]:
    facts, own = chooser.card.facts()
    if facts and own:
        return facts.name.decode(), "card"
    if short := _c.short_card_name(encode(chooser.gpu)):
        # A longer name than the short one tells which board it is.
        is_short = _spelling(chooser.gpu) == _spelling(short.decode())
        return short.decode() if is_short else chooser.gpu, "card"
    known = model(chooser.gpu)
    return known.name, "architecture" if known.targets else "reference"


def judge(emulator: Emulator) -> Verdict:
    reasons: dict[str, tuple[str, ...]] = {}
    for operator, reason in dict.fromkeys(_doubts(emulator)):
        reasons[reason] = (*reasons.get(reason, ()), operator)
    chooser = emulator.chooser
    name, kind = _name_and_kind(chooser)
    return Verdict(name, reasons, chooser.variant, chooser.recipe.label, kind)
