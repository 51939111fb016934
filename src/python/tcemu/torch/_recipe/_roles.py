"""What each operand of a converted layer's products is: its input, its weight or a gradient."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._origin import is_backward, place
from ._layers import RESULT, A, B, viewed_weights


class Role(enum.IntEnum):
    """In a recipe's products, the earlier of two is on the left."""

    GRADIENT = 0
    INPUT = 1
    WEIGHT = 2


class Operands(NamedTuple):
    a: Role
    b: Role
    turned: bool = False  # Whether the sum runs over the weight's outputs, and not its inputs.
    uncast: Tensor | None = None  # The weight, if autocast has replaced it.
    inputs_first: bool = False  # Whether the first axis of `uncast` is the inputs, as in Conv1D.


def _memory(x: Tensor) -> int | None:
    """The same for all views of a tensor."""
    x = torch.func.debug_unwrap(x)
    if type(x) not in (Tensor, nn.Parameter) or x.layout is not torch.strided:
        return None
    return x.data_ptr() - int(x.storage_offset()) * x.element_size()


def note_gradient(gradients: Sequence[object]) -> None:
    """Before a node of the backward pass runs. No reference is kept."""
    g = gradients[0] if gradients else None
    place.gradient = (id(g), _memory(g), g.stride()[-2:]) if isinstance(g, Tensor) else None


def _find_gradient(a: Tensor, b: Tensor) -> tuple[int, bool] | None:
    """Which operand is the running node's gradient, and whether it is transposed."""
    if place.gradient is not None:
        identity, memory, strides = place.gradient
        for side, x in (A, a), (B, b):
            if memory is not None and _memory(x) == memory:
                alike = x.stride()[-2:] == strides and len(set(strides)) > 1
                return side, not (id(x) == identity or alike)
    return None


def of_layer(side: int, a: Tensor, b: Tensor) -> Operands:
    """For a product that the program has written out, with the weight at `side`."""
    if not is_backward():
        return Operands(*((Role.WEIGHT, Role.INPUT) if side == A else (Role.INPUT, Role.WEIGHT)))
    found = _find_gradient(a, b)
    gradient = found[0] if found else B if side == A else A
    # A weight that is known only by its shape may be the gradient itself.
    other = Role.INPUT if side in (RESULT, gradient) else Role.WEIGHT
    roles = (Role.GRADIENT, other) if gradient == A else (other, Role.GRADIENT)
    return Operands(*roles, turned=True)


def of_derivative(of: Operands, a: Tensor, b: Tensor) -> Operands:
    """For A B and its gradient G, autograd forms G B' or B G', and A' G or G' A."""
    if found := _find_gradient(a, b):
        side, transposed = found
        other = of.b if (side == A) != transposed else of.a
    else:
        weights = viewed_weights(a, b)
        side = B if weights and weights[0].side == A else A
        other = Role.WEIGHT if weights else Role.INPUT
    roles = (Role.GRADIENT, other) if side == A else (other, Role.GRADIENT)
    return Operands(*roles, not of.turned, of.uncast, of.inputs_first)
