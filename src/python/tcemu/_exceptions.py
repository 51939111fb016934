"""Exception tracking."""

import ctypes
import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import _c
from ._arrays import ArrayLike
from ._faults import OPERANDS, Fault, Faults, check_faults, names, run_in_parts, unwrapped
from ._gemm import Gemm
from ._library import encode, listed
from ._matmul import prepare
from ._progress import Progress
from ._report import null_ended, read
from ._terminal import printable, shown_progress

SITES = names(_c.site_name)
KINDS = names(_c.exception_name)
FLOWS = names(_c.flow_name)
_STAGES = dict(zip(SITES, names(_c.site_stage), strict=True))
_IN_THE_SUM = ("block", "first_k", "last_k")
_GRAVE = ("nan", "infinity", "overflow")
_CHOICES = {
    "site": SITES,
    "stage": tuple(dict.fromkeys(_STAGES.values())),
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


def _record(gemm: Gemm, outer: tuple[int, ...], found: _c.ExceptionRecord) -> ExceptionRecord:
    site = SITES[found.site]
    event = site, _STAGES[site], KINDS[found.kind], FLOWS[found.flow]
    rank = getattr(gemm, site if site in OPERANDS else "d").ndim
    index = (*outer, found.batch, found.row, found.column)[-rank:]
    where = (None if (i := getattr(found, name)) == _c.NOWHERE else i for name in _IN_THE_SUM)
    return ExceptionRecord(*event, found.count, 0, index, *where)


def _is_repeated(gemm: Gemm, site: str, outer: tuple[int, ...]) -> bool:
    """Whether an earlier part of the batch has read the same operand."""
    array = getattr(gemm, site) if site in OPERANDS else None
    if array is None:
        return False
    missing = gemm.d.ndim - array.ndim
    own = zip(outer[missing:], array.shape, array.strides, strict=False)
    return any(outer[:missing]) or any(i and (n == 1 or not step) for i, n, step in own)


def track(
    gemm: Gemm, faults: tuple[Fault, ...] = (), progress: Progress | None = None
) -> tuple[list[ExceptionRecord], Counter[str]]:
    """Runs the product. Returns records for a Tally, and how many values each site has."""
    records: list[ExceptionRecord] = []
    totals: Counter[str] = Counter()

    def run(outer: tuple[int, ...], args: _c.GemmArgs, part: tuple[Any, int]) -> None:
        handle = ctypes.c_void_p()
        _c.exceptions_create(gemm.unit, args, *part, handle)
        try:
            sites = [i for i, site in enumerate(SITES) if not _is_repeated(gemm, site, outer)]
            totals.update({SITES[i]: _c.exceptions_total(handle, i) for i in sites})
            found = (each[0] for each in listed(lambda i: _c.exceptions_at(handle, i)))
            records.extend(_record(gemm, outer, each) for each in found if each.site in sites)
        finally:
            _c.exceptions_free(handle)

    run_in_parts(gemm, faults, progress, run)
    return sorted(records, key=lambda record: SITES.index(record.site)), totals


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
    gemm, result = prepare(a, b, c, gpu, **options)
    tally = Tally()
    with shown_progress(progress, "exceptions") as report:
        tally.add(*track(gemm, check_faults(faults, gemm), report))
    return Exceptions(tally.records(), unwrapped(result))
