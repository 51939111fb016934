"""The plans of operators other than GEMM, such as a reduction's tree or attention's blocks."""

import ctypes
import functools
from collections.abc import Iterator, Mapping
from typing import Any

from . import _c
from ._library import encode
from ._settings import Parameter, as_text, from_text, parameters_from
from ._units import Unit, instruction_of


def operators() -> tuple[str, ...]:
    """The operators that have an OperatorPlan."""
    names = (name.removesuffix("_choose") for name in vars(_c) if name.endswith("_choose"))
    return tuple(sorted(name for name in names if hasattr(_c, f"{name}_kind")))


def _kind(operator: str) -> Any:
    if operator not in operators():
        raise ValueError(f"unknown operator {operator!r}; choose from {', '.join(operators())}")
    return getattr(_c, f"{operator}_kind")()


@functools.cache
def _parameters(operator: str) -> dict[str, Parameter]:
    return parameters_from(functools.partial(_c.op_kind_parameter, _kind(operator)))


def change(plan: _c.OpPlan, changes: Mapping[str, Any]) -> None:
    for name, value in changes.items():
        _c.op_plan_set(plan, encode(name), encode(as_text(value)))


class OperatorPlan(Mapping[str, int | str]):
    """The order of one operator's arithmetic, as an immutable mapping."""

    __module__ = "tcemu"

    def __init__(self, operator: str, /, **parameters: Any) -> None:
        self.operator = operator
        plan = _c.OpPlan()
        _c.op_plan_init(_kind(operator), plan)
        change(plan, parameters)
        self._values = _read(operator, bytes(plan))

    def parameters(self) -> dict[str, Parameter]:
        """What can be set, with each one's help and range."""
        return dict(_parameters(self.operator))

    def replace(self, /, **changes: Any) -> "OperatorPlan":
        """A copy with some parameters changed."""
        return OperatorPlan(self.operator, **{**self, **changes})

    def __getitem__(self, name: str) -> int | str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(tuple(self._values.values()))

    def __repr__(self) -> str:
        values = "".join(f", {name}={value!r}" for name, value in self.items())
        return f"OperatorPlan({self.operator!r}{values})"


def plan_of(operator: str, choice: _c.OpChoice) -> OperatorPlan:
    made = OperatorPlan.__new__(OperatorPlan)
    made.operator, made._values = operator, _read(operator, bytes(choice.plan))
    return made


def unit_of(choice: _c.OpChoice) -> tuple[str, Unit]:
    """The instruction's name, which is "custom" for a unit that was given, and the unit."""
    if choice.instruction:
        known = instruction_of(choice.instruction)
        return known.name, known.unit
    return "custom", Unit._copy_of(choice.unit)


@functools.lru_cache(maxsize=1024)
def _read(operator: str, stored: bytes) -> dict[str, int | str]:
    """Many shapes share a plan, and decoding meets a new shape with every token."""
    plan, buffer = _c.OpPlan.from_buffer_copy(stored), ctypes.create_string_buffer(_c.VALUE_SIZE)
    values: dict[str, int | str] = {}
    for name in _parameters(operator):
        _c.op_plan_get(plan, name.encode(), buffer)
        values[name] = from_text(buffer.value.decode())
    return values
