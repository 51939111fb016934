"""Doubts what later releases of PyTorch define otherwise than the recorded one.

Where x equals its bound, clamp passes the whole gradient on in PyTorch 2.11, and none or half of it
in 2.14. The same goes for fmax and fmin, and some of them treat a NaN differently too.
"""

from typing import Any

import torch
from torch import Tensor

from .._internals import running_node
from .._products import Operation
from .._registry import NATIVE, aten, implements, intercepts
from .._report import OTHER_FORMULA

_NODES = "Clamp", "Fmax", "Fmin"


def _is_in_such_a_derivative(*_: Any) -> bool:
    node = running_node()
    return node is not None and node.name().startswith(_NODES)


def compare(op: Operation, x: Tensor, bound: Any) -> Any:
    if not ((x < bound) | (x > bound)).all():
        op.emulator.doubt(running_node().name(), "another gradient at a tie than PyTorch 2.11's")
    return NATIVE


def quantile(op: Operation, x: Tensor, /, *_args: Any, **_options: Any) -> Any:
    """2.11 computes the ranks in the type of x, and 2.14 in f64."""
    if x.dtype is not torch.float64:
        op.emulator.doubt(op.name, OTHER_FORMULA)
    return NotImplemented


def combinations(op: Operation, x: Tensor, /, *_args: Any) -> Any:
    """It picks the same values by other operators, so its gradient is summed in another order."""
    if x.requires_grad and torch.is_grad_enabled():
        op.emulator.doubt(op.name, OTHER_FORMULA)
    return NotImplemented


if torch.__version__ >= "2.12":
    for _packet in aten.gt, aten.ge, aten.lt, aten.le:
        _forms = _packet.Scalar, _packet.Tensor
        implements(*_forms, any_dtype=True, only_if=_is_in_such_a_derivative)(compare)
    for _packet in aten.quantile, aten.nanquantile:
        intercepts(_packet.default, _packet.scalar, _packet.out, _packet.scalar_out)(quantile)
    intercepts(aten.combinations.default)(combinations)
