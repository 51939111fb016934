"""Puts a question to the library's resolver, which decides on the unit and the plan."""

import contextlib
import ctypes
import functools
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _c
from ._formats import FormatLike, as_format, format_number, optional_format
from ._library import encode
from ._plans import Plan
from ._units import InputFormats, Instruction, Unit, evidence_name, instruction_of, pair_of

PlanTables = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


def _paths(tables: PlanTables) -> list[Path]:
    return [Path(tables)] if isinstance(tables, str | os.PathLike) else list(map(Path, tables))


@contextlib.contextmanager
def _table_text(path: Path) -> Iterator[bytes]:
    """An error in the block names the file."""
    try:
        yield path.read_bytes()
    except ValueError as error:
        raise type(error)(f"{path}: {error}") from None


class Card:
    """A tcemu_card, which `create` makes from `arguments`. It is passed to C as its handle."""

    def __init__(self, create: Callable[..., None], *arguments: Any) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        create(*arguments, self._as_parameter_)
        weakref.finalize(self, _c.card_free, self._as_parameter_).atexit = False

    def facts(self) -> tuple[_c.CardFacts | None, bool]:
        """What CUDA reports of an NVIDIA card, and whether that is this card's own."""
        own = ctypes.c_bool()
        found = _c.card_properties(self, own)
        return found[0] if found else None, own.value


_built_in = functools.lru_cache(maxsize=32)(Card)


def card(gpu: str, tables: PlanTables = ()) -> Card:
    """A card, with any tables of plans that a user has recorded."""
    paths = _paths(tables)
    made = (Card if paths else _built_in)(_c.card_create, encode(gpu))
    for path in paths:
        with _table_text(path) as text:
            _c.card_add_table(made, text, len(text))
    return made


def cards_of_tables(tables: PlanTables) -> Iterator[Card]:
    """The card that each table names, with that table."""
    for path in _paths(tables):
        with _table_text(path) as text:
            made = Card(_c.card_of_table, text, len(text))
        yield made


def handles(cards: Iterable[Card]) -> ctypes.Array[ctypes.c_void_p]:
    """A C array that ends with NULL. It does not keep the cards alive."""
    values = [each._as_parameter_ for each in cards]
    return (ctypes.c_void_p * (len(values) + 1))(*values)


def share_tables(gpus: Iterable[str], tables: PlanTables) -> dict[str, list[Path]]:
    """For each GPU of a comparison, the tables that are for it. One that is for none is refused."""
    cards = {gpu: card(gpu) for gpu in gpus}
    shares: dict[str, list[Path]] = {gpu: [] for gpu in cards}
    for path in _paths(tables):
        chosen = (ctypes.c_bool * len(cards))()
        with _table_text(path) as text:
            _c.cards_for_table(text, len(text), handles(cards.values()), len(cards), chosen)
        for gpu in itertools.compress(cards, chosen):
            shares[gpu].append(path)
    return shares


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
