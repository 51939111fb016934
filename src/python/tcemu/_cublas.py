"""Which plan a card's GEMM library gives a call."""

import ctypes
import functools
import os
import weakref
from collections.abc import Iterable
from pathlib import Path

from ._card import Choice as Choice
from ._gemm import GemmArgs
from ._library import checked, declare, encode
from ._plans import Plan
from ._units import evidence_name, instruction_at


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("alignment", ctypes.c_size_t),
        ("allow_tf32", ctypes.c_bool),
        ("fast_accumulation", ctypes.c_bool),
        ("f16_accumulation", ctypes.c_bool),
        ("full_precision_reduction", ctypes.c_bool),
        ("no_split_k", ctypes.c_bool),
        ("matrix_vector", ctypes.c_bool),
    )


class _Choice(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("instruction", ctypes.c_void_p),
        ("evidence", ctypes.c_int),
        ("source", ctypes.c_char * 256),
    )


_handle = ctypes.c_void_p
_create = checked("tcemu_library_create", ctypes.c_char_p, ctypes.POINTER(_handle))
_free = declare("tcemu_library_free", None, _handle)
_add_table = checked("tcemu_library_add_table", _handle, ctypes.c_char_p, ctypes.c_size_t)
_plan = checked(
    "tcemu_library_plan",
    _handle,
    ctypes.POINTER(GemmArgs),
    ctypes.POINTER(_Options),
    _handle,
    ctypes.POINTER(_Choice),
)

PlanTables = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


class Library:
    def __init__(self, gpu: str, tables: Iterable[Path] = ()) -> None:
        self._as_parameter_ = _handle()
        _create(encode(gpu), self._as_parameter_)
        weakref.finalize(self, _free, self._as_parameter_).atexit = False
        for path in tables:
            text = path.read_bytes()
            try:
                _add_table(self, text, len(text))
            except ValueError as error:
                raise type(error)(f"{path}: {error}") from None

    def choose(self, args: GemmArgs, **options: int) -> Choice:
        """`options` are the fields of tcemu_library_options."""
        plan, choice = Plan(), _Choice(ctypes.sizeof(_Choice))
        _plan(self, args, _Options(ctypes.sizeof(_Options), **options), plan, choice)
        source = choice.source.decode(errors="replace")
        return Choice(
            instruction_at(choice.instruction), plan, evidence_name(choice.evidence), source
        )


_built_in = functools.lru_cache(maxsize=32)(Library)


def library(gpu: str, tables: PlanTables = ()) -> Library:
    """A card's library, with any tables that a user has recorded."""
    paths = [Path(tables)] if isinstance(tables, str | os.PathLike) else list(map(Path, tables))
    return Library(gpu, paths) if paths else _built_in(gpu)
