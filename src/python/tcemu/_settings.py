"""What units and plans share: a C object whose parameters are read and set by name."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from . import _c
from ._formats import as_format
from ._library import encode, listed, strings

_Self = TypeVar("_Self", bound="Settings")


@dataclass(frozen=True)
class Parameter:
    """A parameter takes one of its `choices`, or an integer in `range` if that is not None."""

    name: str
    help: str
    choices: tuple[str, ...]
    range: range | None


def _describe(given: _c.Parameter) -> Parameter:
    choices = strings(given.choices) + ((given.word.decode(),) if given.word else ())
    integers = None if given.choices else range(given.minimum, given.maximum + 1)
    name = given.name.decode().replace("-", "_")
    return Parameter(name, given.help.decode(), choices, integers)


def parameters_from(item_at: Callable[[int], Any]) -> dict[str, Parameter]:
    return {each.name: each for each in (_describe(p[0]) for p in listed(item_at))}


class Functions:
    """The C functions `tcemu_<kind>_*`."""

    def __init__(self, kind: str) -> None:
        self.create, self.free, self.set, self.get, at = (
            getattr(_c, f"{kind}_{name}") for name in ("create", "free", "set", "get", "parameter")
        )
        self.parameters = parameters_from(at)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value)
    if hasattr(type(value), "__index__") and not isinstance(value, type):
        return str(operator.index(value))
    return as_format(value).name


def from_text(text: str) -> int | str:
    if text in ("false", "true"):
        return text == "true"
    return int(text) if text.removeprefix("-").isdigit() else text


class Settings(Mapping[str, int | str]):
    """An immutable mapping of parameters. It is passed to C functions as its handle."""

    _functions: ClassVar[Functions]
    _as_parameter_: ctypes.c_void_p

    def _create(self, base: Any, changes: Mapping[str, Any]) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        self._functions.create(base, self._as_parameter_)
        # At exit, a daemon thread may still be computing with it.
        weakref.finalize(self, self._functions.free, self._as_parameter_).atexit = False
        self._change(changes)

    def _change(self, changes: Mapping[str, Any]) -> None:
        """Only for one that nobody has seen yet."""
        for name, value in changes.items():
            self._functions.set(self, encode(name), encode(as_text(value)))
        self._check()

    def _check(self) -> None:
        """Raises if the parameters do not fit together."""

    @classmethod
    def _copy_of(cls: type[_Self], base: Any, changes: Mapping[str, Any] | None = None) -> _Self:
        """Copies another of its kind, or the C object at an address."""
        made = cls.__new__(cls)
        made._create(base, changes or {})
        return made

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """What can be set, with each one's help and range."""
        return dict(cls._functions.parameters)

    def replace(self: _Self, /, **changes: Any) -> _Self:
        """A copy with some parameters changed."""
        return self._copy_of(self, changes)

    @functools.cached_property
    def _values(self) -> dict[str, int | str]:
        values: dict[str, int | str] = {}
        buffer = ctypes.create_string_buffer(_c.VALUE_SIZE)
        for name in self._functions.parameters:
            self._functions.get(self, name.encode(), buffer)
            values[name] = from_text(buffer.value.decode())
        return values

    def __getitem__(self, name: str) -> int | str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @functools.cached_property
    def _hash(self) -> int:
        return hash(tuple(self._values.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self._values == other._values if isinstance(other, Settings) else NotImplemented

    def _changes(self) -> dict[str, int | str]:
        defaults = self._copy_of(None)
        return {name: value for name, value in self.items() if value != defaults[name]}

    def __repr__(self) -> str:
        changes = ", ".join(f"{name}={value!r}" for name, value in self._changes().items())
        return f"{type(self).__name__}({changes})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._values), ()
