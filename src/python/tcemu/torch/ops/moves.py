"""The CPU's gather and scatter change a bf16 NaN's bits, and a card's copy them."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._exact import why_it_may_differ
from .._internals import Overload
from .._products import Operation
from .._registry import aten, implements


def _as_integers(func: Overload, op: Operation, /, *args: Any, **kwargs: Any) -> Any:
    floats = [x for x in args if isinstance(x, Tensor) and x.is_floating_point()]
    if args[0].dtype is not torch.bfloat16 or any(x.dtype is not args[0].dtype for x in floats):
        return NotImplemented
    codes = [x.view(torch.int16) if any(x is each for each in floats) else x for x in args]
    result = func(*codes, **kwargs)
    if reason := why_it_may_differ(func, codes, kwargs, [result]):
        op.emulator.doubt(op.name, reason)
    return result.view(torch.bfloat16)


for _func in aten.gather.default, aten.scatter.src:
    implements(_func, any_dtype=True)(functools.partial(_as_integers, _func))
