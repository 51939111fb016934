"""What a run emulated, on what evidence, and what it left to the CPU."""

import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from .._terminal import format_table

_Kind = TypeVar("_Kind")

_RECENT = 1024

RAN_NATIVELY = "run by the CPU"
CPU_GENERATOR = "drawn from the CPU's generator"
ORDER_VARIES = "the card's own order varies, and one was taken"
OTHER_FORMULA = "another formula than the card's"


class NativeProductError(RuntimeError):
    """With `strict=True`, a matrix product was about to run natively."""

    __module__ = "tcemu.torch"


@dataclass(frozen=True)
class Call:
    """One kind of work. `evidence` says how well its plan is known, and `source` from where."""

    operator: str
    shape: tuple[int, ...]  # The lengths of its loops. A product's are batch, m, n and k.
    formats: tuple[str, ...]  # Each input as the arithmetic takes it, and last the result.
    instruction: str
    plan: Mapping[str, int | str]  # A tcemu.Plan or a tcemu.OperatorPlan.
    evidence: str
    source: str = field(repr=False)
    varies: bool = field(default=False, repr=False)  # The card's order changes from run to run.
    order_is_open: bool = field(default=False, repr=False)  # It is not recorded: see Run.variants.


class Doubt(NamedTuple):
    """Something that may keep a run from the card's bytes, other than a Call's evidence."""

    operator: str
    reason: str


@dataclass(slots=True)
class _Count:
    value: int = 0


class Tally:
    """Counts calls, doubts, and by their names the native products, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[Call | Doubt | str, _Count] = {}
        # Hashing a Call takes longer than a small operator, so recent ones are found by their ids.
        self._recent: dict[int, tuple[Call | Doubt | str, _Count]] = {}

    def add(self, what: Call | Doubt | str, count: int = 1) -> None:
        with self._lock:
            known = self._recent.get(id(what))
            if known is None:
                if len(self._recent) >= _RECENT:
                    self._recent.clear()
                known = self._recent[id(what)] = what, self._counts.setdefault(what, _Count())
            known[1].value += count

    def of(self, kind: type[_Kind]) -> Counter[_Kind]:
        with self._lock:
            return Counter({x: n.value for x, n in self._counts.items() if isinstance(x, kind)})


def table(*tallies: Tally) -> str:
    counts: Counter[tuple[str, ...]] = Counter()
    for tally in tallies:
        for call, count in tally.of(Call).items():
            formats = f"{' x '.join(call.formats[:-1])} -> {call.formats[-1]}".removeprefix(" -> ")
            counts[call.operator, formats, call.instruction, call.evidence] += count
        for operator, count in tally.of(str).items():
            counts[operator, "", "", "native"] += count
        for (operator, reason), count in tally.of(Doubt).items():
            if reason == RAN_NATIVELY:
                counts[operator, "", "", "native"] += count
    rows = ((*row, count) for row, count in counts.items())
    return format_table("operator|formats|instruction|evidence|calls", rows)
