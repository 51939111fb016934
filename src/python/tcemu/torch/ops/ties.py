"""Gradients at a tie, which later releases of PyTorch define otherwise than the recorded one.

Where x equals its bound, clamp passes the whole gradient on in PyTorch 2.11, and none or half of it
in 2.14. The same goes for fmax and fmin, and some of them treat a NaN differently too.
"""

from typing import Any

import torch
from torch import Tensor

from .._internals import running_node
from .._products import Operation
from .._registry import NATIVE, aten, implements

_NODES = "Clamp", "Fmax", "Fmin"


def _is_in_such_a_derivative(*_: Any) -> bool:
    node = running_node()
    return node is not None and node.name().startswith(_NODES)


def compare(op: Operation, x: Tensor, bound: Any) -> Any:
    if not ((x < bound) | (x > bound)).all():
        op.emulator.doubt(running_node().name(), "another gradient at a tie than PyTorch 2.11's")
    return NATIVE


if torch.__version__ >= "2.12":
    for _packet in aten.gt, aten.ge, aten.lt, aten.le:
        _forms = _packet.Scalar, _packet.Tensor
        implements(*_forms, any_dtype=True, only_if=_is_in_such_a_derivative)(compare)
