"""Loads the library's reports into dataclasses. include/tcemu/report.h has their two forms."""

import ctypes
import dataclasses
import functools
import json
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from . import _c
from ._settings import Settings

_Loaded = TypeVar("_Loaded")


def null_ended(kind: Any, structs: Sequence[Any]) -> Any:
    """A C list of pointers to the structs, which ends with NULL."""
    return (ctypes.POINTER(kind) * (len(structs) + 1))(*map(ctypes.pointer, structs))


def _exact(members: dict[str, Any]) -> Any:
    """Makes a trace's number a float, or where none is exact, a Fraction. Other objects stay."""
    if "exact" not in members:
        return members
    nearest = float(members["value"])
    digits, is_finite, exponent = members["exact"].partition("p")
    whole, _, fraction = digits.partition(".")
    if not is_finite:
        return nearest
    significand, scale = int(whole + fraction, 16), int(exponent) - 4 * len(fraction)
    exact = Fraction(significand << max(scale, 0), 1 << max(-scale, 0))
    return nearest if exact == nearest else exact


def _members(report: _c.Report) -> dict[str, Any]:
    # A float would round a count beyond 2^63, which is written with a point.
    members: dict[str, Any] = json.loads(report.json, parse_float=Decimal, object_hook=_exact)
    members["_text"] = report.text.decode().removesuffix("\n")
    for each in members.get("sweep", ()):
        report = _c.report_next(report)[0]
        each["_text"] = report.text.decode().removesuffix("\n")
    return members


def read(write: Callable[..., None], *arguments: Any) -> dict[str, Any]:
    """Calls a C function that writes a report. Returns its JSON, with its text under "_text"."""
    report = ctypes.POINTER(_c.Report)()
    write(*arguments, report)
    try:
        return _members(report[0])
    finally:
        _c.report_free(report)


@functools.cache
def _loader(kind: Any) -> Callable[[Any], Any]:
    """What turns JSON into a value of this type."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        first = _loader(parts[0])
        return lambda given: None if given is None else first(given)
    if origin is tuple:
        item = _loader(parts[0])
        return lambda given: tuple(map(item, given.values() if isinstance(given, dict) else given))
    if origin in (dict, Mapping):
        return lambda given: {key: _loader(parts[1])(each) for key, each in given.items()}
    if origin is None and issubclass(kind, Settings):
        return lambda given: kind(**{name: given[name] for name in given.keys() - {"version"}})
    if hasattr(kind, "__dataclass_fields__"):
        fields = [(each.name, _loader(each.type)) for each in kind.__dataclass_fields__.values()]
        return lambda given: kind(**{name: make(given.get(name)) for name, make in fields})
    if kind is float:
        return lambda given: given if type(given) is Fraction else float(given)
    return int if kind is int else lambda given: given


def load(kind: type[_Loaded], members: Mapping[str, Any]) -> _Loaded:
    """Makes a dataclass from the members named as its fields. One that is absent is None."""
    return typing.cast(_Loaded, _loader(typing.cast(Any, kind))(members))


def plain(value: Any) -> Any:
    """Data for JSON. What it has no number for becomes text that `float` or `Fraction` reads."""
    if dataclasses.is_dataclass(value):
        names = (each.name for each in dataclasses.fields(value) if each.name != "_text")
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    is_odd = isinstance(value, Fraction) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_odd else value


class Report:
    """A dataclass whose `str` is a table."""

    def to_json(self) -> str:
        """Every figure. What JSON lacks becomes the string "inf", "-inf" or "nan"."""
        return json.dumps(plain(self), indent=2)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class LibraryReport(Report):
    """One whose table the library has written."""

    _text: str = field(compare=False, kw_only=True)

    def __str__(self) -> str:
        return self._text
