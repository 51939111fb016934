"""Plans: what a GEMM kernel does around the instruction."""

from typing import Any

from . import _c
from ._library import encode, listed
from ._settings import Functions, Settings


class Plan(Settings):
    """A plan, as an immutable mapping. docs/reference/plans.md defines its keys.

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
