"""Exception tracking."""

import ctypes
import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _c
from ._analysis import reporting
from ._arrays import ArrayLike, address
from ._card import Resolution, request
from ._faults import Faults, fault_arguments, names, unwrapped
from ._gemm import Gemm, context
from ._library import encode
from ._operands import choose, new_result
from ._progress import Progress
from ._report import load, null_ended, read
from ._terminal import printable

SITES = names(_c.site_name)
KINDS = names(_c.exception_name)
FLOWS = names(_c.flow_name)
_IN_THE_SUM = ("block", "first_k", "last_k")
_GRAVE = ("nan", "infinity", "overflow")
_CHOICES = {
    "site": SITES,
    "stage": tuple(dict.fromkeys(names(_c.site_stage))),
    "kind": KINDS,
    "flow": FLOWS,
}


@dataclass(frozen=True)
class ExceptionRecord:
    """One kind of event at one site: how often it happened, and where first.

    Attributes:
        site: An operand ("a", "b", "c", "bias", "scale_a", "scale_b"), or "sum", "epilogue" or
            "output".
        stage: "input cast", "sum", "epilogue" or "output cast".
        kind: "nan", "infinity", "subnormal", "overflow", "underflow" or "flushed".
        flow: "appeared", "propagated" or "disappeared".
        count: The operand's elements, or the outputs, that had it, out of `total`.
        index: Of the first of them, in the operand or the result. It ends with a row and a column.
        block: In the sum, that output's first block with the event. It holds `first_k` to `last_k`.
        module: Under `emulate`, the module's name: "" for the outermost, and None outside any.
    """

    __module__ = "tcemu"

    site: str
    stage: str
    kind: str
    flow: str
    count: int
    total: int
    index: tuple[int, ...]
    block: int | None
    first_k: int | None
    last_k: int | None
    module: str | None = None
    operator: str | None = None
    backward: bool = False

    def __str__(self) -> str:
        return str(read(_c.report_exception_row, _row(self))["_text"])


def _row(record: ExceptionRecord) -> _c.ExceptionRow:
    event = SITES.index(record.site), KINDS.index(record.kind), FLOWS.index(record.flow)
    where = {
        name: _c.NOWHERE if (i := getattr(record, name)) is None else i for name in _IN_THE_SUM
    }
    return _c.ExceptionRow(
        record=ctypes.pointer(_c.ExceptionRecord(*event, record.count, **where)),
        total=record.total,
        rank=len(record.index),
        index=(ctypes.c_size_t * len(record.index))(*record.index),
        module=encode(record.module and printable(record.module)),
        operation=encode(record.operator),
        backward=record.backward,
    )


@dataclass(frozen=True)
class Exceptions:
    """What was found, in the order in which it happened. `print` gives a table.

    `select`, `count` and `first` take any fields of a record, each with a value or several.

    Attributes:
        result: What `matmul` gives, or None under `emulate`.
    """

    __module__ = "tcemu"

    records: tuple[ExceptionRecord, ...]
    result: Any = field(default=None, repr=False, compare=False)

    def select(self, kind: str | Collection[str] | None = None, **fields: Any) -> "Exceptions":
        records = self.records
        for name, given in (fields if kind is None else {"kind": kind, **fields}).items():
            if name not in ExceptionRecord.__dataclass_fields__:
                raise TypeError(f"a record has no field {name!r}")
            several = (
                name != "index" and isinstance(given, Collection) and not isinstance(given, str)
            )
            wanted = tuple(given) if several else (given,)
            if wrong := [each for each in wanted if each not in _CHOICES.get(name, wanted)]:
                raise ValueError(f"{name} is one of {', '.join(_CHOICES[name])}, not {wrong[0]!r}")
            records = tuple(each for each in records if getattr(each, name) in wanted)
        return Exceptions(records, self.result)

    def count(self, kind: str | Collection[str] | None = None, **fields: Any) -> int:
        """The sum of the records' counts. A value counts at each site that it passes."""
        return sum(record.count for record in self.select(kind, **fields))

    def first(
        self, kind: str | Collection[str] | None = _GRAVE, **fields: Any
    ) -> ExceptionRecord | None:
        """The earliest record: by default, of a NaN, an infinity or an overflow."""
        return next(iter(self.select(kind, **fields)), None)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        first = self.first()
        return {
            "records": [dataclasses.asdict(record) for record in self],
            "first": first and dataclasses.asdict(first),
        }

    def __iter__(self) -> Iterator[ExceptionRecord]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __str__(self) -> str:
        rows = null_ended(_c.ExceptionRow, [_row(record) for record in self])
        return str(read(_c.report_exception_rows, rows)["_text"])


class Tally:
    """Adds records up. Of equal events, the first that is added keeps its place."""

    def __init__(self) -> None:
        self._firsts: dict[tuple[Any, ...], ExceptionRecord] = {}
        self._counts: Counter[tuple[Any, ...]] = Counter()
        self._totals: Counter[tuple[Any, ...]] = Counter()

    def add(self, records: list[ExceptionRecord], totals: Counter[str], **origin: Any) -> None:
        for site, total in totals.items():
            self._totals[(*origin.values(), site)] += total
        for record in records:
            key = (*origin.values(), record.site, record.kind, record.flow)
            self._counts[key] += record.count
            if key not in self._firsts:
                self._firsts[key] = dataclasses.replace(record, **origin)

    def records(self) -> tuple[ExceptionRecord, ...]:
        return tuple(
            dataclasses.replace(first, count=self._counts[key], total=self._totals[key[:-2]])
            for key, first in self._firsts.items()
        )


def _find(
    chosen: Resolution, d: int, faults: Faults, how: _c.Context
) -> tuple[list[ExceptionRecord], Counter[str]]:
    """The library counts through the batch, and an index here has each of the array's axes."""
    args = chosen.fields.args
    ranks = {site: getattr(args, site, args.d).rank for site in SITES}
    found = read(_c.report_exceptions, chosen, d, *fault_arguments(faults), how)
    for each in found["records"]:
        batch = np.unravel_index(each["batch"], args.d.shape[: args.d.rank - 2])
        index = *batch, each["row"], each["column"]
        each.update(index=index[-ranks[each["site"]] :], backward=False)
    return [load(ExceptionRecord, each) for each in found["records"]], Counter(found["totals"])


def track(gemm: Gemm) -> tuple[list[ExceptionRecord], Counter[str]]:
    """Runs the product. Returns records for a Tally, and how many values each site has."""
    # The library needs one stride to step through D's batch.
    d = gemm.d if gemm.d.ndim <= 3 else np.empty(gemm.d.shape, gemm.d.dtype)
    args = dataclasses.replace(gemm, d=d).args()
    chosen = Resolution(None, request(unit=gemm.unit, plan=gemm.plan), args)
    how = context(gemm.threads, gemm.kernel)
    with reporting(how, False, "exceptions"):
        found = _find(chosen, address(d), (), how)
    if d is not gemm.d:
        gemm.d[...] = d
    return found


def exceptions(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpu: str = "v100",
    *,
    faults: Faults = (),
    progress: Progress | bool | None = None,
    **options: Any,
) -> Exceptions:
    """Runs `matmul`, whose options it takes, and finds the exceptional values on the way.

    Args:
        progress: A function of the fraction done, or whether to show a bar: by default, at a
            terminal.
    """
    operands, chosen, how = choose(a, b, c, gpu, options, shows_overflow=True)
    result, d = new_result(operands, chosen)
    with reporting(how, progress, "exceptions"):
        records, _ = _find(chosen, d, faults, how)
    return Exceptions(tuple(records), unwrapped(result))
