"""Remembers what a function of Triton's language asks of the builder, for arguments of one kind.

Most of the interpreter's time goes to checking and making types, which are the same every time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ._internals import Handle, tl

_PLAIN = frozenset((type(None), bool, int, str))


class _Slot(int):
    """Stands for a handle: an argument's, or the result of an earlier step."""


class _Unrepeatable(Exception):
    pass


class _Tape(NamedTuple):
    steps: list[tuple[str, tuple[Any, ...]]]  # The builder's methods, and their arguments.
    result: int  # Its slot.
    fields: dict[str, Any]  # The resulting tensor's.


def _kind(value: Any, handles: list[Any]) -> Any:
    """All that Triton's language can see of a value. The handles that it holds are collected."""
    kind = type(value)
    if kind is tl.tensor:
        handles.append(value.handle)
        fields = vars(value.type)
        return fields.get("tcemu_name") or fields.setdefault("tcemu_name", f"tensor {value.type}")
    if kind in _PLAIN:
        return kind, value
    if kind is tl.constexpr:
        return kind, _kind(value.value, handles)
    if kind is float:
        return value.hex()
    if kind is tl.dtype:
        return kind, value.name
    if kind is tl.slice:
        return kind, *(_kind(x, handles) for x in (value.start, value.stop, value.step))
    if kind in (tl.tuple, list, tuple):
        return kind, *(_kind(x, handles) for x in value)
    raise _Unrepeatable


class _Recorder:
    """Stands in for the builder."""

    def __init__(self, builder: Any, handles: list[Any]) -> None:
        self._builder, self.handles = builder, handles
        self.steps: list[tuple[str, tuple[Any, ...]]] | None = []

    def slot_of(self, value: Any) -> Any:
        """Lists and unknown handles end the recording."""
        if type(value) not in _PLAIN:
            for i, each in enumerate(self.handles):
                if each is value:
                    return _Slot(i)
        parts = value if isinstance(value, (list, tuple)) else [value]
        if any(isinstance(x, Handle) for x in parts):
            self.steps = None
        return value

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._builder, name)
        if not callable(member):
            return member

        def record(*args: Any) -> Any:
            result = member(*args)
            if name.startswith("create_") or isinstance(result, Handle):
                step = name, tuple(map(self.slot_of, args))
                if result is not None and any(result is each for each in self.handles):
                    self.steps = None  # It has handed its operand back, perhaps only this time.
                self.handles.append(result)
                if self.steps is not None:
                    self.steps.append(step)
            return result

        return record


class Tapes:
    """Those of one compiled kernel."""

    def __init__(self) -> None:
        self._known: dict[Any, _Tape | None] = {}

    def call(self, semantic: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """`function` takes `_semantic`, and is no bound method."""
        handles: list[Any] = []
        try:
            key = function, *kwargs, *[_kind(x, handles) for x in (*args, *kwargs.values())]
        except _Unrepeatable:
            return function(*args, **kwargs, _semantic=semantic)
        if len(handles) > 1 and len(set(map(id, handles))) < len(handles):
            key = *key, *(next(i for i, x in enumerate(handles) if x is each) for each in handles)
        if key not in self._known:
            return self._record(key, semantic, handles, function, args, kwargs)
        if (tape := self._known[key]) is None:
            return function(*args, **kwargs, _semantic=semantic)
        builder = semantic.builder
        for name, given in tape.steps:
            operands = [handles[x] if type(x) is _Slot else x for x in given]
            handles.append(getattr(builder, name)(*operands))
        result = object.__new__(tl.tensor)
        vars(result).update(tape.fields, handle=handles[tape.result])
        return result

    def _record(
        self, key: Any, semantic: Any, handles: list[Any], function: Any, args: Any, kwargs: Any
    ) -> Any:
        recorder = _Recorder(semantic.builder, handles)
        result = function(*args, **kwargs, _semantic=type(semantic)(recorder))
        self._known[key] = None
        slots = [
            i for i, x in enumerate(handles) if type(result) is tl.tensor and x is result.handle
        ]
        if slots and recorder.steps is not None:
            fields = {name: x for name, x in vars(result).items() if name != "handle"}
            self._known[key] = _Tape(recorder.steps, slots[-1], fields)
        return result
