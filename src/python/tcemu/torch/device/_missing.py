"""Operators whose CPU kernel is missing, altogether or for a type that the card's kernel takes."""

import re
from typing import Any

import torch
from torch import Tensor

from .._internals import Overload, name_of, named_arguments, tree_map_only
from ._internals import written_arguments
from ._state import cards

_NO_KERNEL = "with arguments from the 'CPU' backend"
_NO_16_BITS = re.compile("not implemented for '(Half|BFloat16)'")
# By PyTorch's own table of types, in torch.testing. A card refuses the others as the CPU does.
_TAKE_16_BITS = re.compile(
    r"avg_pool3d|multi(label)?_margin_loss|rrelu_with_noise|_upsample_\w+_aa|trace|polygamma|round"
)
_NARROW = torch.float16, torch.bfloat16


def _in_f32(func: Overload, args: Any, kwargs: Any, narrow: torch.dtype) -> Any:
    given = named_arguments(func, args, kwargs)
    wide = tree_map_only(Tensor, lambda x: x.float() if x.dtype is narrow else x, given)
    result = func(**wide)
    written = {id(wide[name]): given[name].copy_(wide[name]) for name in written_arguments(func)}

    def rounded(y: Tensor) -> Any:
        return written.get(id(y), y.to(narrow) if y.dtype is torch.float32 else y)

    return tree_map_only(Tensor, rounded, result)


def run_missing(error: NotImplementedError, func: Overload, args: Any, kwargs: Any) -> Any:
    """After the CPU has refused the call. Raises unless there is another way to run it."""
    if _NO_KERNEL in str(error):
        raise NotImplementedError(
            f"{func.name()} cannot run on a virtual card: its only kernel is compiled CUDA code"
        ) from None
    lacking = _NO_16_BITS.search(str(error))
    if lacking is None or not _TAKE_16_BITS.match(name_of(func)):
        raise error
    cards[-1].block.emulator.doubt(name_of(func), "run by the CPU in f32")
    return _in_f32(func, args, kwargs, _NARROW[lacking[1] == "BFloat16"])
