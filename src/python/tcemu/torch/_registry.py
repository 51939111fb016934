"""Which handler runs which of PyTorch's operators."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

from ._internals import Overload, forms_of, name_of

aten = torch.ops.aten
FLOATING = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Handler(NamedTuple):
    run: Callable[..., Any]  # Takes an Operation, and then the operator's arguments without `out`.
    name: str  # The operator's, in reports.
    any_dtype: bool = False  # Otherwise the first tensor must be of a FLOATING type.
    in_place: bool = False


KERNELS: dict[Overload, Handler] = {}
COMPOSITES: dict[Overload, Handler] = {}


def implements(
    *overloads: Overload, name: str | None = None, any_dtype: bool = False
) -> Callable[[_Function], _Function]:
    """Registers a kernel below autograd, for these overloads and their in-place and out= forms.

    It is given dense CPU tensors only.
    """

    def register(run: _Function) -> _Function:
        for overload in overloads:
            for form in forms_of(overload):
                in_place = name_of(form).endswith("_")
                KERNELS[form] = Handler(run, name or name_of(overload), any_dtype, in_place)
        return run

    return register


def intercepts(*overloads: Overload) -> Callable[[_Function], _Function]:
    """Registers a handler that takes a composite operator whole: after autocast, above autograd.

    It is given dense CPU tensors only, and the operators that it calls are emulated. If it returns
    NotImplemented, PyTorch splits the operator as usual.
    """

    def register(run: _Function) -> _Function:
        COMPOSITES.update({each: Handler(run, name_of(each)) for each in overloads})
        return run

    return register
