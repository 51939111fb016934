"""Faults in the matrix unit."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _c
from ._analysis import reporting
from ._arrays import ArrayLike
from ._library import listed
from ._operands import choose, new_result
from ._progress import Progress
from ._units import Unit


def names(name_of: Callable[[int], bytes]) -> tuple[str, ...]:
    """The library's names for an enumeration, by value."""
    return tuple(each.decode() for each in listed(name_of))


_PLACE = "k", "row", "column", "batch"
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
        for name in _PLACE:
            index = getattr(self, name)
            if index != "all" and (
                isinstance(index, str) or not 0 <= operator.index(index) < _c.EVERY
            ):
                raise ValueError(f"a fault's {name} is an index from 0, or 'all', not {index!r}")


Faults: TypeAlias = Fault | Iterable[Fault]


def fault_width(unit: Unit, target: str) -> int:
    """How many bits a fault's target has in this unit."""
    return int(_c.fault_width(unit, _target_number(target)))


def _struct(fault: Fault) -> _c.Fault:
    if not isinstance(fault, Fault):
        raise TypeError(f"expected a tcemu.Fault, not {fault!r}")
    place = {name: _c.EVERY if (i := getattr(fault, name)) == "all" else i for name in _PLACE}
    return _c.Fault(_target_number(fault.target), _EFFECTS[fault.stuck], fault.bit, **place)


def fault_arguments(faults: Faults) -> tuple[Any, int]:
    """An array of tcemu_fault, and its length."""
    structs = list(map(_struct, [faults] if isinstance(faults, Fault) else faults))
    return (_c.Fault * len(structs))(*structs), len(structs)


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
    operands, chosen, how = choose(a, b, c, gpu, options)
    result, d = new_result(operands, chosen)
    with reporting(how, progress, "inject"):
        _c.gemm_inject(chosen.fields.unit, chosen.flat(d, how), *fault_arguments(faults))
    return unwrapped(result)
