"""What a run emulated, on what evidence, and what it left to the CPU."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeVar

from .._settings import Settings
from .._terminal import format_table

_Kind = TypeVar("_Kind")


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
    plan: Settings  # A product's is a tcemu.Plan.
    evidence: str
    source: str = field(repr=False)


class Tally:
    """Counts calls, and by their names the native operators, from any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[Call | str] = Counter()

    def add(self, what: Call | str) -> None:
        with self._lock:
            self._counts[what] += 1

    def of(self, kind: type[_Kind]) -> Counter[_Kind]:
        with self._lock:
            return Counter({x: count for x, count in self._counts.items() if isinstance(x, kind)})

    def table(self) -> str:
        counts: Counter[tuple[str, ...]] = Counter()
        for call, count in self.of(Call).items():
            formats = f"{' x '.join(call.formats[:-1])} -> {call.formats[-1]}"
            counts[call.operator, formats, call.instruction, call.evidence] += count
        for operator, count in self.of(str).items():
            counts[operator, "", "", "native"] += count
        rows = ((*row, count) for row, count in counts.items())
        return format_table("operator|formats|instruction|evidence|products", rows)
