"""Asks the library's resolver for each product's unit and plan, and remembers its answers."""

import copy
import ctypes
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _c
from .._arrays import Array, stored_format
from .._card import PlanTables, Resolution, card, request
from .._formats import Format
from .._gemm import Gemm
from .._operator_plans import OperatorPlan
from .._plans import Plan
from .._units import InputFormats, Unit, model
from ._recipe._conversion import ORDINARY, Conversion
from ._recipe._statement import Recipe
from ._report import Call

# Choices kept for reuse. Decoding meets a new shape with every token.
REMEMBERED = 4096


def _signature(gemm: Gemm) -> tuple[Any, ...]:
    """Everything about a product that can change its plan."""
    arrays = gemm.a, gemm.b, gemm.d, gemm.c, gemm.bias, gemm.scale_a, gemm.scale_b
    layouts = [x if x is None else (x.dtype, x.shape, x.strides) for x in arrays]
    return *layouts, gemm.alpha == 1, gemm.beta == 1, gemm.scale_block


class Chooser:
    """`pins` are emulate's instruction, acc_format and unit."""

    def __init__(
        self,
        gpu: str,
        *,
        recipe: Recipe | str | None = None,
        in_format: InputFormats | None = None,
        plan: Plan | str | None = None,
        plan_tables: PlanTables = (),
        operator_plans: Mapping[str, Mapping[str, Any]] | None = None,
        unit_changes: Mapping[str, Any] | None = None,
        **pins: Any,
    ) -> None:
        self.gpu, self.vendor, self.card = gpu, model(gpu).vendor, card(gpu, plan_tables)
        self._in_format, self.plan, self._pins = in_format, plan, pins
        wanted = request(in_format=in_format, plan=plan, role=_c.Role.ROLE_LIBRARY_CALL, **pins)
        _c.request_check(self.card, wanted, None)
        self.recipe = Conversion(gpu, recipe, in_format, pins.get("unit"))
        self.recipe.check(gpu, self.card, **pins)
        self.is_pinned = any(each is not None for each in (recipe, in_format, *pins.values()))
        self._known: dict[tuple[Any, ...], tuple[Unit, Plan, Call]] = {}
        self.placeholder = Unit()
        self.stated: dict[str, Any] = {}  # The arguments that `emulate` was given.
        self.variant = 0
        self.operator_plans = {name: dict(each) for name, each in (operator_plans or {}).items()}
        for name, changes in self.operator_plans.items():
            OperatorPlan(name, **changes)
        self._unit_changes, self._changed = dict(unit_changes or {}), dict[Unit, Unit]()
        if self._unit_changes:
            self.changed(model(gpu).instructions[0].name, model(gpu).instructions[0].unit)

    def vary(self, variant: int) -> "Chooser":
        """The same, but for the made-up library with this number. Nothing is remembered."""
        other = copy.copy(self)
        other.variant, other._known = variant, {}
        return other

    def changed(self, instruction: str, unit: Unit) -> Unit | None:
        """The unit as `unit_changes` has it, if that is another. It lives as long as this does."""
        if not self._unit_changes or instruction.startswith("fma."):
            return None
        new = self._changed.setdefault(unit, unit.replace(**self._unit_changes))
        return None if new == unit else new

    def settle(self, operator: str, gemm: Gemm, **options: int) -> Call:
        """Sets the unit and the plan of `gemm`. `options` are those of `_resolve`."""
        key = (operator, *options.items(), *_signature(gemm))
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= REMEMBERED:
                self._known.clear()
            known = self._known[key] = self._resolve(operator, gemm, **options)
        gemm.unit, gemm.plan, call = known
        return call

    def asked_for(self, stored: Format) -> dict[str, Any]:
        """The fields of a request that the run's options give, for operands stored so."""
        return {**self._pins, "in_format": self._in_format if stored in ORDINARY else None}

    def _resolve(
        self,
        operator: str,
        gemm: Gemm,
        *,
        role: int,
        converted: int,
        unconfirmed: Any = None,
        bf16_alternate: int = False,
        **switches: int,
    ) -> tuple[Unit, Plan, Call]:
        wanted = request(
            plan=self.plan,
            role=role,
            switches=ctypes.pointer(_c.LibraryOptions(**switches)),
            bf16_alternate=bf16_alternate,
            variant=self.variant,
            **(self.asked_for(stored_format(gemm.a)) if converted else {}),
        )
        args = gemm.args()
        args.a.data = None  # So that no element is read.
        resolution = Resolution(self.card, wanted, args)
        choice = resolution.choice()
        unit, evidence, source = choice.instruction.unit, choice.evidence, choice.source
        if changed := self.changed(choice.instruction.name, unit):
            unit, evidence, source = changed, "assumed", f"on a changed unit: {source}"
        if unconfirmed:  # Why the plan, though the library's, may not give a card's bytes.
            evidence, source = "assumed", f"{unconfirmed}: {source}"
        shape = math.prod(gemm.d.shape[:-2]), *gemm.d.shape[-2:], gemm.a.shape[-1]
        formats = unit.a_format.name, unit.b_format.name, stored_format(gemm.d).name
        about = choice.instruction.name, choice.plan, evidence, source
        call = Call(operator, shape, formats, *about, order_is_open=resolution.fields.order_is_open)
        return unit, choice.plan, call


def _dequantized(x: Array, scales: Array, block: tuple[int, int]) -> Array:
    """A block of length 0 is a whole dimension."""
    rows, columns = (
        np.minimum(np.arange(length) // (size or length), count - 1)
        for length, size, count in zip(x.shape[-2:], block, scales.shape[-2:], strict=True)
    )
    values: Array = x.astype(np.float64) * scales.astype(np.float64)[..., rows[:, None], columns]
    return values


class F64Chooser(Chooser):
    """No GPU: every product is summed in f64, from its operands as they are."""

    def __init__(self) -> None:
        super().__init__("fma", plan="chain")

    def settle(self, operator: str, gemm: Gemm, **options: int) -> Call:
        if gemm.scale_a is not None and gemm.scale_b is not None:
            rows, columns, depth = gemm.scale_block
            gemm.a = _dequantized(gemm.a, gemm.scale_a, (rows, depth))
            gemm.b = _dequantized(gemm.b, gemm.scale_b, (depth, columns))
            gemm.scale_a = gemm.scale_b = None
        return super().settle(operator, gemm, **options)

    def asked_for(self, stored: Format) -> dict[str, Any]:
        return {"in_format": "f64"}
