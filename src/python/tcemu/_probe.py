"""Finding a unit's features from its outputs alone."""

import ctypes
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from . import _c
from ._arrays import ArrayLike, address, as_array
from ._fit import dot_products, signature_of
from ._formats import BY_NUMBER, FormatLike, as_format, optional_format
from ._progress import called_back
from ._report import load, null_ended, read
from ._units import InputFormats, Unit, input_formats, unit

# Takes a [count, k], b [count, k], c [count] and any scale_a and scale_b, and returns d [count].
BlackBox: TypeAlias = Callable[..., ArrayLike]

# A tcemu_black_box whose context is the address of a generator, for the reason that _progress
# gives. It ignores its last argument.
_WithObject = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_c.Tiles))
_resume = ctypes.cast(_WithObject(types.GeneratorType.send), _c.BlackBox)


@dataclass(frozen=True)
class Witness:
    """A dot product that the black box answered. Any scales are given for each product."""

    a: tuple[float, ...]
    b: tuple[float, ...]
    c: float
    d: float
    scale_a: tuple[float, ...] | None
    scale_b: tuple[float, ...] | None


@dataclass(frozen=True)
class Finding:
    """`value` is text, such as "4", ">=16", "yes", "toward-zero" or "unknown"."""

    question: str
    value: str
    witnesses: tuple[Witness, ...] = field(repr=False)


@dataclass(frozen=True)
class Probe:
    """What `probe` found. `closest` misses `mismatches` of the box's `results` answers."""

    block_size: int | None
    fraction_bits: int | None
    fused: bool
    results: int
    mismatches: int
    closest: Unit
    findings: Mapping[str, Finding] = field(repr=False)

    @property
    def unit(self) -> Unit | None:
        """The unit that gives every answer, or None if none was found."""
        return None if self.mismatches else self.closest


def _probe(function: Callable[..., None], *arguments: Any) -> Probe:
    found = ctypes.POINTER(_c.ProbeReport)()
    function(*arguments, found)
    try:
        members = read(_c.report_probes, null_ended(_c.Probed, [_c.Probed(found)]), False)
    finally:
        _c.probe_report_free(found)
    return load(Probe, members | {"closest": members["unit"] or members["closest"]})


def _answer(box: BlackBox, signature: _c.Signature, dots: _c.Tiles) -> None:
    answers = box(*dot_products(dots, signature).values())
    d = np.ascontiguousarray(as_array(answers, "the box's result"))
    dtype = BY_NUMBER[signature.d].dtype
    if d.dtype != dtype or d.size != dots.count:
        raise ValueError(
            f"the box must return {dots.count} results of type {dtype}, not {d.size} of {d.dtype}"
        )
    ctypes.memmove(dots.d, address(d), d.nbytes)


def _probe_box(box: BlackBox, signature: _c.Signature) -> Probe:
    def answer(tiles: Any) -> None:
        _answer(box, signature, tiles[0])

    with called_back(_resume, answer, go_on=_c.Status.OK, stop=_c.Status.CANCELLED) as callback:
        return _probe(_c.probe, signature, *callback)


def probe(
    target: str | Unit | BlackBox,
    *,
    instruction: str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    k: int | None = None,
    scale_format: FormatLike | None = None,
    scale_block: int = 0,
    sparse_group: int = 0,
) -> Probe:
    """Finds the features of a GPU's model, a unit or a function, reading only its outputs.

    A function needs `k`. It is called as `target(a, b, c)`, with `a` and `b` of shape (count, k) in
    `in_format` (f16) and `c` of shape (count,) in `acc_format` (f32), and returns the count results
    in that format. With a `scale_format`, two more arguments hold a scale for each block.
    """
    if callable(target):
        if k is None or instruction is not None:
            raise ValueError("a function needs k, the products in one result, and no instruction")
        a, b = input_formats("f16" if in_format is None else in_format)
        result = as_format("f32" if acc_format is None else acc_format)
        formats = a, b, result, result, optional_format(scale_format)
        counts = {"scale_block": scale_block, "k": k, "sparse_group": sparse_group}
        return _probe_box(target, signature_of(formats, **counts))

    if k is not None or scale_format is not None or scale_block or sparse_group:
        raise ValueError("k, scale_format, scale_block and sparse_group are only for a function")
    choices: dict[str, Any] = {"in_format": in_format, "acc_format": acc_format}
    if isinstance(target, str):
        target = unit(target, instruction, **choices)
    elif not isinstance(target, Unit):
        raise TypeError(f"expected a GPU's name, a tcemu.Unit or a function, not {target!r}")
    elif any(each is not None for each in (instruction, *choices.values())):
        raise ValueError("a unit has its own instruction, in_format and acc_format")
    return _probe(_c.probe_unit, target)
