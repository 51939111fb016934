"""One output's sum, step by step."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from . import _c
from ._arrays import ArrayLike
from ._faults import Faults, fault_arguments
from ._library import encode
from ._operands import choose
from ._report import load, plain, read

# A float wherever that is exact.
Number: TypeAlias = float | Fraction


@dataclass(frozen=True)
class TraceTerm:
    """One term of a step.

    Attributes:
        origin: "product", "c", "bias", "zero", or "step" for the result of step number `step`.
        a: With `b`, the factors of product `k` as the unit read them.
        stored_a: With `stored_b`, the same as they were given.
        factor: What it was multiplied by: block scales, alpha and the like.
        value: With that factor.
        kept: What the adder took of it.
        faulty: Whether a fault has changed it.
    """

    __module__ = "tcemu"

    origin: str
    k: int | None
    step: int | None
    a: float | None
    b: float | None
    stored_a: float | None
    stored_b: float | None
    factor: float
    value: Number
    kept: Number
    faulty: bool


@dataclass(frozen=True)
class TraceStep:
    """One addition, multiplication or cast.

    Attributes:
        operation: In the unit, "align", "sum" or "fault". In the plan, "load", "multiply", "add",
            "round" or "store".
        exponent: For "align", what the terms were aligned to. They are cut below 2^`last_bit`.
        sum: Before rounding to `format`, which is None if the sum goes on as it is.
        events: Pairs of a kind and a flow, as in `tcemu.exceptions`.
    """

    __module__ = "tcemu"

    operation: str
    site: str
    block: int | None
    first_k: int | None
    last_k: int | None
    terms: tuple[TraceTerm, ...]
    exponent: int | None
    last_bit: int | None
    sum: Number
    result: Number
    format: str | None
    fraction_bits: int | None
    rounding: str | None
    events: tuple[tuple[str, str], ...]


class Trace:
    """How one output was computed. `print` draws it.

    Attributes:
        value: The output, as `matmul` gives it.
        bits: Its code.
        blocks: How many blocks the unit ran for it.
    """

    __module__ = "tcemu"

    def __init__(self, handle: ctypes.c_void_p, d_format: int) -> None:
        self._handle = handle
        weakref.finalize(self, _c.trace_free, handle)
        self.bits: int = _c.trace_result(handle)
        self.value: float = _c.code_to_double(d_format, self.bits)
        self.blocks: int = _c.trace_blocks(handle)

    @functools.cached_property
    def steps(self) -> tuple[TraceStep, ...]:
        """In order. The last is the store to D."""
        return tuple(load(TraceStep, step) for step in read(_c.report_trace, self._handle)["steps"])

    def draw(self, blocks: int | Iterable[int] | str | None = None) -> str:
        """Draws some blocks bit by bit, and gives the rest a line each.

        Args:
            blocks: Their numbers, or "all", "none" or text such as "0-3,7". By default all of up
                to four, and of more, the first with an overflow, a NaN, a flush or a fault, or
                else block 0.
        """
        if blocks is not None and not isinstance(blocks, str):
            numbers = blocks if isinstance(blocks, Iterable) else [blocks]
            blocks = ",".join(str(operator.index(each)) for each in numbers) or "none"
        text = ctypes.c_void_p()
        _c.trace_draw(self._handle, encode(blocks), text)
        try:
            return ctypes.string_at(text).decode().rstrip("\n")
        finally:
            _c.trace_text_free(text)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        numbers = {name: plain(getattr(self, name)) for name in ("value", "bits", "blocks")}
        return numbers | {"steps": list(plain(self.steps))}

    def __str__(self) -> str:
        return self.draw()

    def __repr__(self) -> str:
        return f"<tcemu.Trace of {self.value!r}, in {self.blocks} blocks>"


def _place(at: int | Iterable[int] | None, shape: tuple[int, ...], a: Any, b: Any) -> list[int]:
    """An index into D as matrices, from one into those or into matmul's result."""
    if at is None:
        at = [0] * len(shape)
    given = [operator.index(i) for i in (at if isinstance(at, Iterable) else [at])]
    index = list(given)
    if len(index) < len(shape):
        if np.ndim(getattr(b, "elements", b)) == 1:
            index.append(0)
        if np.ndim(getattr(a, "elements", a)) == 1:
            index.insert(-1, 0)
    if len(index) != len(shape) or not all(-n <= i < n for i, n in zip(index, shape, strict=True)):
        raise IndexError(f"there is no output {tuple(given)} in a product of shape {shape}")
    return [i % n for i, n in zip(index, shape, strict=True)]


def trace(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpu: str = "v100",
    *,
    at: int | Iterable[int] | None = None,
    faults: Faults = (),
    **options: Any,
) -> Trace:
    """Follows one output of `matmul`, whose options it takes, through the unit and the plan.

    Args:
        at: Its index in the result. By default the first.
    """
    _, chosen, how = choose(a, b, c, gpu, options, shows_overflow=True)
    d = chosen.fields.args.d
    *leading, row, column = _place(at, tuple(d.shape[: d.rank]), a, b)
    batch = int(np.ravel_multi_index(leading, d.shape[: d.rank - 2])) if leading else 0
    unit, args, handle = chosen.fields.unit, chosen.flat(None, how), ctypes.c_void_p()
    _c.trace_create(unit, args, batch, row, column, *fault_arguments(faults), handle)
    return Trace(handle, d.format)
