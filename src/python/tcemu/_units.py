"""Units, and the models whose instructions have them."""

import ctypes
import functools
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _c
from ._formats import BY_NUMBER, Format, FormatLike, format_number, optional_format
from ._library import encode, listed, strings
from ._settings import Functions, Settings

# One format for both operands, or a pair.
InputFormats: TypeAlias = Any


def _operand_format(operand: _c.Operand) -> "functools.cached_property[Any]":
    return functools.cached_property(lambda unit: BY_NUMBER.get(_c.unit_format(unit, operand)))


class Unit(Settings):
    """A dot-product datapath, as an immutable mapping. docs/reference/arithmetic.md has its keys.

    `Unit(**parameters)` starts from the defaults, and `tcemu.unit(gpu)` from a GPU.
    """

    __module__ = "tcemu"
    _functions = Functions("unit")

    a_format: "functools.cached_property[Format]" = _operand_format(_c.Operand.OPERAND_A)
    b_format: "functools.cached_property[Format]" = _operand_format(_c.Operand.OPERAND_B)
    c_format: "functools.cached_property[Format]" = _operand_format(_c.Operand.OPERAND_C)
    d_format: "functools.cached_property[Format]" = _operand_format(_c.Operand.OPERAND_D)
    acc_format: "functools.cached_property[Format]" = _operand_format(
        _c.Operand.OPERAND_ACCUMULATOR
    )
    scale_format: "functools.cached_property[Format | None]" = _operand_format(
        _c.Operand.OPERAND_SCALE
    )

    def __init__(self, /, **parameters: Any) -> None:
        self._create(None, parameters)

    def _check(self) -> None:
        _c.unit_check(self)


@dataclass(frozen=True)
class Instruction:
    """`evidence` is "recorded", "literature", "inferred" or "assumed". `shape` is (m, n, k)."""

    name: str
    shape: tuple[int, int, int]
    unit: Unit = field(repr=False)
    evidence: str
    source: str = field(repr=False)


@dataclass(frozen=True)
class Model:
    """An architecture: its cards, and its matrix instructions."""

    name: str
    vendor: str
    cards: tuple[str, ...]
    targets: tuple[str, ...]
    instructions: tuple[Instruction, ...] = field(repr=False)
    like: str | None = None  # For an assumed model, the one whose units it has.

    def instruction(
        self,
        name: str | None = None,
        *,
        in_format: InputFormats | None = None,
        acc_format: FormatLike | None = None,
    ) -> Instruction:
        """The instruction with this name and these formats. Of several, the vendor's GEMMs'."""
        return find_instruction(
            self.name, name, *input_formats(in_format), optional_format(acc_format)
        )


def evidence_name(evidence: int) -> str:
    return str(_c.evidence_name(evidence).decode())


@functools.cache
def instruction_at(address: int) -> Instruction:
    given = _c.Instruction.from_address(address)
    return Instruction(
        given.name.decode(),
        (given.m, given.n, given.k),
        Unit._copy_of(given.unit),
        evidence_name(given.evidence),
        given.source.decode(),
    )


@functools.cache
def model_at(address: int) -> Model:
    given = _c.Model.from_address(address)
    instructions = listed(functools.partial(_c.model_instruction, given))
    return Model(
        given.name.decode(),
        given.vendor.decode(),
        strings(given.cards),
        strings(given.targets),
        tuple(map(instruction_of, instructions)),
        given.like and given.like.decode(),
    )


def instruction_of(pointer: Any) -> Instruction:
    """The library's instructions and models are constants, so each is read once."""
    return instruction_at(ctypes.addressof(pointer.contents))


def model_of(pointer: Any) -> Model:
    return model_at(ctypes.addressof(pointer.contents))


@functools.lru_cache(maxsize=256)
def model_pointer(gpu: str) -> Any:
    """The `const tcemu_model *` for a card, an architecture or a target."""
    found = ctypes.POINTER(_c.Model)()
    _c.model_find(encode(gpu) or b"", found)
    return found


def models() -> dict[str, Model]:
    """Every model, by its architecture's name."""
    return {each.name: each for each in map(model_of, listed(_c.model_at))}


def model(gpu: str) -> Model:
    """The model of a card, an architecture or a target: "H100", "hopper" or "sm_90"."""
    return model_of(model_pointer(gpu))


def pair_of(given: InputFormats | None) -> tuple[Any, Any]:
    """What `in_format` says for A and for B."""
    if not isinstance(given, tuple | list):
        return given, given
    if len(given) != 2:
        raise ValueError(f"in_format is one format or a pair, not {given!r}")
    return given[0], given[1]


def input_formats(given: InputFormats | None) -> tuple[Format | None, Format | None]:
    a, b = map(optional_format, pair_of(given))
    return a, b


@functools.lru_cache(maxsize=1024)
def find_instruction(
    gpu: str, name: str | None, a: Format | None, b: Format | None, accumulator: Format | None
) -> Instruction:
    found = ctypes.POINTER(_c.Instruction)()
    numbers = map(format_number, (a, b, accumulator))
    _c.instruction_find(model_pointer(gpu), encode(name), *numbers, found)
    return instruction_of(found)


def unit(
    gpu: str,
    instruction: str | None = None,
    *,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    **changes: Any,
) -> Unit:
    """The unit of one of a GPU's instructions, with any parameters changed."""
    formats = *input_formats(in_format), optional_format(acc_format)
    return find_instruction(gpu, instruction, *formats).unit.replace(**changes)
