"""Faults, and running a product in parts whose outputs the library can name."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _c
from ._arrays import ArrayLike
from ._gemm import Gemm
from ._library import listed
from ._matmul import prepare
from ._progress import Progress, interruptible
from ._terminal import part_of, shown_progress
from ._units import Unit

OPERANDS = ("a", "b", "c", "bias", "scale_a", "scale_b")


def names(name_of: Callable[[int], bytes]) -> tuple[str, ...]:
    """The library's names for an enumeration, by value."""
    return tuple(each.decode() for each in listed(name_of))


_TARGETS = names(_c.fault_target_name)
_EFFECTS = {None: _c.FaultEffect.FLIP, 0: _c.FaultEffect.STUCK_AT_0, 1: _c.FaultEffect.STUCK_AT_1}

Index: TypeAlias = int | Literal["all"]


def _target_number(target: str) -> int:
    if target not in _TARGETS:
        raise ValueError(f"a fault's target is one of {', '.join(_TARGETS)}, not {target!r}")
    return _TARGETS.index(target)


@dataclass(frozen=True)
class Fault:
    """A wrong bit in one output's sum. Each of k, row, column and batch may also be "all".

    Attributes:
        target: Factor "a" or "b" of product k, that "product", or the "accumulator" after the
            block that holds it.
        bit: 0 is the least significant. `tcemu.fault_width` tells how many there are.
        batch: Counts through all the leading dimensions of the result.
        stuck: 0 or 1 to hold the bit there. None flips it.
    """

    __module__ = "tcemu"

    target: str
    bit: int
    _: KW_ONLY
    k: Index = 0
    row: Index = 0
    column: Index = 0
    batch: Index = 0
    stuck: int | None = None

    def __post_init__(self) -> None:
        _target_number(self.target)
        if self.stuck not in (None, 0, 1):
            raise ValueError(f"stuck is 0, 1 or None, not {self.stuck!r}")
        if not 0 <= operator.index(self.bit) < 1 << 16:
            raise ValueError(f"there is no bit {self.bit}")
        for name in "k", "row", "column", "batch":
            index = getattr(self, name)
            if index != "all" and (
                isinstance(index, str) or not 0 <= operator.index(index) < _c.EVERY
            ):
                raise ValueError(f"a fault's {name} is an index from 0, or 'all', not {index!r}")


Faults: TypeAlias = Fault | Iterable[Fault]


def fault_width(unit: Unit, target: str) -> int:
    """How many bits a fault's target has in this unit."""
    return int(_c.fault_width(unit, _target_number(target)))


def check_faults(faults: Faults, gemm: Gemm) -> tuple[Fault, ...]:
    """The library checks the rest, but sees only a part of the batch at a time."""
    listing = (faults,) if isinstance(faults, Fault) else tuple(faults)
    count = math.prod(gemm.d.shape[:-2])
    for fault in listing:
        if not isinstance(fault, Fault):
            raise TypeError(f"expected a tcemu.Fault, not {fault!r}")
        if fault.batch != "all" and fault.batch >= count:
            raise ValueError(f"a fault is at batch {fault.batch}, but the product has only {count}")
    return listing


def faults_within(faults: tuple[Fault, ...], start: int, count: int) -> tuple[Any, int]:
    """Those that strike `count` products of the batch from `start` on, for the library."""
    structs = []
    for fault in faults:
        batch = fault.batch if fault.batch == "all" else fault.batch - start
        if batch == "all" or 0 <= batch < count:
            place = {"batch": batch, "row": fault.row, "column": fault.column, "k": fault.k}
            indices = {name: _c.EVERY if i == "all" else i for name, i in place.items()}
            target, effect = _target_number(fault.target), _EFFECTS[fault.stuck]
            structs.append(_c.Fault(target=target, effect=effect, bit=fault.bit, **indices))
    return (_c.Fault * len(structs))(*structs), len(structs)


def part_at(gemm: Gemm, index: tuple[int, ...]) -> Gemm:
    """The part of a product at an index into the first dimensions of its batch."""
    arrays = {}
    for name in "d", *OPERANDS:
        if (array := getattr(gemm, name)) is not None:
            own = zip(index[gemm.d.ndim - array.ndim :], array.shape, strict=False)
            arrays[name] = array[tuple(i if length > 1 else 0 for i, length in own)]
    return dataclasses.replace(gemm, **arrays)


def run_in_parts(
    gemm: Gemm,
    faults: tuple[Fault, ...],
    progress: Progress | None,
    run: Callable[[tuple[int, ...], _c.GemmArgs, tuple[Any, int]], None],
) -> None:
    """Calls `run(index, args, faults)` so that the library's batch is the last batch dimension."""
    outer = gemm.d.shape[:-3]
    parts = math.prod(outer)
    for done, index in enumerate(np.ndindex(*outer)):
        part = part_at(gemm, index)
        args = next(part.calls())
        with interruptible(progress and part_of(progress, done / parts, 1 / parts)) as callback:
            args.progress, args.progress_context = callback
            run(index, args, faults_within(faults, done * args.batch, args.batch))


def unwrapped(result: Any) -> Any:
    """As matmul returns it."""
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def inject(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpu: str = "v100",
    *,
    faults: Faults,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Any:
    """Returns what `matmul` would with these faults in the matrix unit. It takes matmul's options.

    Args:
        progress: A function of the fraction done, or whether to show a bar: by default, at a
            terminal.
    """
    gemm, result = prepare(a, b, c, gpu, **options)
    with shown_progress(progress, "inject") as report:
        run_in_parts(
            gemm,
            check_faults(faults, gemm),
            report,
            lambda _index, args, part: _c.gemm_inject(gemm.unit, args, *part),
        )
    return unwrapped(result)
