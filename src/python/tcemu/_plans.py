"""Plans: what a GEMM kernel does around the instruction."""

import functools
from typing import Any

from . import _c
from ._library import encode, listed
from ._settings import Functions, Settings

# This one depends on the call, so it is no Plan until there is one.
LIBRARY_PLAN = "cublas"


class Plan(Settings):
    """A plan, as an immutable mapping. docs/plans.md defines its keys.

    It starts from the bare instruction. `text` holds a name from `tcemu.plans()`, settings, or
    both, as in `Plan("triton,splits=4")`, which is also `Plan("triton", splits=4)`.
    """

    __module__ = "tcemu"
    _functions = Functions("plan")

    def __init__(self, text: str | None = None, /, **parameters: Any) -> None:
        self._create(None, {})
        if text is not None:
            _c.plan_apply(self, encode(text))
        self._change(parameters)


def plans() -> dict[str, Plan]:
    """The named plans. "cublas" is not among them, because it depends on the call."""
    return {name.decode(): Plan(name.decode()) for name in listed(_c.plan_name)}


_from_text = functools.lru_cache(maxsize=256)(Plan)


def is_library_plan(given: object) -> bool:
    return isinstance(given, str) and given.lower() == LIBRARY_PLAN


def choose_plan(given: Plan | str | None) -> Plan | None:
    if given is None or isinstance(given, Plan):
        return given
    if not isinstance(given, str):
        raise TypeError(f"plan must be a tcemu.Plan or a name, not {given!r}")
    return _from_text(given)
