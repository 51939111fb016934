"""Calls the operators other than GEMM on tensors, and remembers what was chosen for them."""

import ctypes
import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import _c
from .._card import request
from .._formats import BY_TYPE_NAME, Format, as_format, format_number
from .._gemm import runner
from .._operator_plans import change, plan_of, unit_of
from .._units import evidence_name
from ._choice import REMEMBERED, Chooser
from ._recording import LibraryCall
from ._report import Call

# The card's allocator aligns a tensor's storage well, whatever the CPU's did. A kernel is chosen by
# an address's remainder by this, so choosing gets a made-up address with the card's remainder.
_ALIGNMENT = 32
_MADE_UP_ADDRESS = 1 << 20
_AS_THEY_ARE = frozenset((type(None), bool, int, bytes))


@functools.cache
def _format_of(dtype: torch.dtype) -> Format:
    return BY_TYPE_NAME["uint8"] if dtype is torch.bool else as_format(dtype)


def _misalignment(tensor: Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size() % _ALIGNMENT


def _signature(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, Tensor):
        return (
            value.dtype,
            value.shape,
            value.stride(),
            value.storage_offset() and _misalignment(value),
        )
    if isinstance(value, (list, tuple)):
        return tuple(map(_signature, value))
    # -0.0 equals 0.0, but is another argument.
    return value.hex() if isinstance(value, float) else value


def describe(described: _c.Tensor, tensor: Tensor, address: int) -> None:
    rank = tensor.dim()
    if rank > _c.MAX_RANK:
        raise ValueError(f"a tensor has {rank} dimensions, and the limit is {_c.MAX_RANK}")
    described.data, described.format = address, format_number(_format_of(tensor.dtype))
    described.rank, described.zero_strides_repeat = rank, True
    described.shape[:rank], described.strides[:rank] = tensor.shape, tensor.stride()


def _fill(args: ctypes.Structure, name: str, value: Any) -> None:
    field = getattr(args, name)
    if isinstance(value, Tensor):
        address = _MADE_UP_ADDRESS + _misalignment(value)
        if isinstance(field, _c.Tensor):
            describe(field, value, address)
        elif value.is_contiguous():
            ctypes.c_void_p.from_buffer(args, getattr(type(args), name).offset).value = address
        else:
            raise ValueError(f"{name} must be contiguous")
    elif isinstance(value, (list, tuple)):
        field[: len(value)] = value
    elif value is not None:
        setattr(args, name, value)


def address_word(args: ctypes.Structure, name: str) -> int:
    """The field is a tcemu_tensor, which begins with its address, or else a bare pointer."""
    return int(getattr(type(args), name).offset) // ctypes.sizeof(ctypes.c_void_p)


@dataclass(slots=True, eq=False)
class Launch:
    """One call, ready to run. `fields` are its arguments, with the tensors as tensors."""

    prepared: "Prepared"
    args: ctypes.Structure
    fields: dict[str, Any]

    def run(self) -> None:
        prepared = self.prepared
        runner(prepared.function, self.args, prepared.threads, prepared.work)()

    def as_recorded(self, is_product: bool, times: int) -> tuple[LibraryCall, dict[int, Tensor]]:
        own = self.prepared
        call = LibraryCall(own.function, self.args, own.work, own.call, is_product, times, own)
        return call, {word: self.fields[name] for name, word in own.address_words.items()}


@dataclass(slots=True, eq=False)
class Prepared:
    """A choice, and arguments that lack only their tensors' addresses."""

    function: Any  # It has been given the choice.
    choice: _c.OpChoice
    args: ctypes.Structure
    address_words: dict[str, int]  # Where in `args` each tensor's address belongs.
    call: Call
    work: int
    threads: int | None

    def bind(self, fields: dict[str, Any], varying: dict[str, Any] | None) -> Launch:
        args = type(self.args).from_buffer_copy(self.args)
        words = memoryview(args).cast("B").cast("P")
        for name, word in self.address_words.items():
            words[word] = fields[name].data_ptr()
        if varying:
            for name, value in varying.items():
                setattr(args, name, value)
        return Launch(self, args, fields)


class Launcher:
    def __init__(self, chooser: Chooser, threads: int | None) -> None:
        self._chooser, self._threads = chooser, threads
        self._known: dict[tuple[Any, ...], Prepared] = {}

    def prepare(
        self,
        kind: str,
        operator: str,
        pins: tuple[bool, bool] | None,
        loops: tuple[int, ...] | None,
        fields: dict[str, Any],
    ) -> Prepared:
        """`pins`, for a product: whether the run's options apply, and bf16_alternate."""
        key = kind, operator, pins, loops, *fields, *map(_signature, fields.values())
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= REMEMBERED:
                self._known.clear()
            known = self._known[key] = self._choose(kind, operator, pins, loops, fields)
        return known

    def _choose(
        self,
        kind: str,
        operator: str,
        pins: tuple[bool, bool] | None,
        loops: tuple[int, ...] | None,
        fields: dict[str, Any],
    ) -> Prepared:
        chooser, args = self._chooser, getattr(_c, f"{kind.title().replace('_', '')}Args")()
        for name, value in fields.items():
            _fill(args, name, value)
        words = {
            name: address_word(args, name) for name, x in fields.items() if isinstance(x, Tensor)
        }
        tensors = [fields[name] for name in words]
        numbers = [x for x in tensors if x.is_floating_point()]
        formats = [_format_of(x.dtype) for x in numbers[:1] + numbers[1:][-1:]]

        wanted, choice = None, _c.OpChoice()
        if pins is not None:
            alternate = pins[1] and formats[0].name == "f16"
            asked = chooser.asked_for(formats[0]) if pins[0] else {}
            wanted = request(bf16_alternate=alternate, plan=chooser.plan, **asked)
            wanted.variant = chooser.variant
        getattr(_c, f"{kind}_choose")(chooser.card, wanted, args, choice)
        evidence, source = evidence_name(choice.evidence), choice.source.decode(errors="replace")
        chosen = bytes(choice.plan)
        change(choice.plan, chooser.operator_plans.get(kind, {}))
        if bytes(choice.plan) != chosen:
            evidence, source = "assumed", f"changed by operator_plans from: {source}"

        instruction = ""
        if choice.unit:
            instruction, unit = unit_of(choice)
            if changed := chooser.changed(instruction, unit):
                choice.unit, unit = request(unit=changed).unit, changed
                evidence, source = "assumed", f"on a changed unit: {source}"
            formats[:-1] = unit.a_format, unit.b_format
        shape = loops or (tuple(tensors[0].shape) if tensors else ())
        names = tuple(each.name for each in formats) or ("integers",)
        plan = plan_of(kind, choice)
        about = evidence, source, choice.varies, choice.order_is_open
        call = Call(operator, shape, names, instruction, plan, *about)
        work = math.prod(shape)
        function = functools.partial(getattr(_c, kind), choice)
        return Prepared(function, choice, args, words, call, work, self._threads)
