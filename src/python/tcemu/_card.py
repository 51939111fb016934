"""Puts a question to the library's resolver, which decides on the unit and the plan."""

import ctypes
import functools
import os
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _c
from ._formats import FormatLike, as_format, format_number, optional_format
from ._library import encode
from ._plans import Plan
from ._units import InputFormats, Instruction, Unit, evidence_name, instruction_of, pair_of

PlanTables = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


class Card:
    """A tcemu_card. It is passed to C functions as its handle."""

    def __init__(self, gpu: str, tables: Iterable[Path] = ()) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        _c.card_create(encode(gpu), self._as_parameter_)
        weakref.finalize(self, _c.card_free, self._as_parameter_).atexit = False
        for path in tables:
            text = path.read_bytes()
            try:
                _c.card_add_table(self, text, len(text))
            except ValueError as error:
                raise type(error)(f"{path}: {error}") from None

    def facts(self) -> tuple[_c.CardFacts | None, bool]:
        """What CUDA reports of an NVIDIA card, and whether that is this card's own."""
        own = ctypes.c_bool()
        found = _c.card_properties(self, own)
        return found[0] if found else None, own.value


_built_in = functools.lru_cache(maxsize=32)(Card)


def card(gpu: str, tables: PlanTables = ()) -> Card:
    """A card, with any tables of plans that a user has recorded."""
    paths = [Path(tables)] if isinstance(tables, str | os.PathLike) else list(map(Path, tables))
    return Card(gpu, paths) if paths else _built_in(gpu)


def _format_name(given: FormatLike | None) -> bytes | None:
    """C knows the block formats too, so it gets a name as it is."""
    return encode(given if given is None or isinstance(given, str) else as_format(given).name)


def request(
    *,
    instruction: str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    out_format: FormatLike | None = None,
    unit: Unit | None = None,
    plan: Plan | str | None = None,
    **fields: Any,
) -> _c.Request:
    """The usual keyword arguments as a tcemu_request. `fields` are any more of that struct's."""
    if not isinstance(unit, Unit | None):
        raise TypeError(f"unit must be a tcemu.Unit, not {unit!r}")
    if not isinstance(plan, Plan | str | None):
        raise TypeError(f"plan must be a tcemu.Plan or a name, not {plan!r}")
    made = _c.Request(
        instruction=encode(instruction),
        in_format=tuple(map(_format_name, pair_of(in_format))),
        acc_format=format_number(optional_format(acc_format)),
        out_format=format_number(optional_format(out_format)),
        unit=None if unit is None else unit._as_parameter_,
        plan=plan._as_parameter_ if isinstance(plan, Plan) else None,
        plan_text=encode(plan) if isinstance(plan, str) else None,
        **fields,
    )
    made.pointed_to = unit, plan
    return made


@dataclass(frozen=True)
class Choice:
    """What runs for a call.

    `evidence` is its plan's: "recorded", "literature", "inferred" or "assumed". `source` says what
    that rests on, such as the recorded call whose plan was taken.
    """

    instruction: Instruction
    plan: Plan
    evidence: str
    source: str


class Resolution:
    """Owns a tcemu_choice, whose fields are in `fields`. It is passed to C as its pointer."""

    def __init__(self, gpu: Card | None, wanted: _c.Request, args: _c.MatmulArgs | None) -> None:
        self._as_parameter_ = ctypes.POINTER(_c.Choice)()
        _c.resolve(gpu, wanted, args, self._as_parameter_)
        weakref.finalize(self, _c.choice_free, self._as_parameter_).atexit = False
        self.fields: _c.Choice = self._as_parameter_[0]
        self._args = args  # The choice points into their arrays.

    def choice(self) -> Choice:
        """A copy that outlives this. A unit that was given stands as the instruction "custom"."""
        made = self.fields
        if made.instruction:
            instruction = instruction_of(made.instruction)
        else:
            about = evidence_name(made.evidence), made.source.decode()
            instruction = Instruction("custom", (0, 0, 0), Unit._copy_of(made.unit), *about)
        about = evidence_name(made.plan_evidence), made.plan_source.decode(errors="replace")
        return Choice(instruction, Plan._copy_of(made.plan), *about)

    def flat(self, d: int | None = None, context: _c.Context | None = None) -> _c.GemmArgs:
        """The arguments that an analysis takes, with the result at the address `d`."""
        args = _c.GemmArgs()
        _c.choice_flatten(self, d, context, args)
        args.pointed_to = self, context
        return args
