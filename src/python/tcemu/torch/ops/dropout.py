"""Dropout's fused kernel, and its gradient. The other kinds are made of bernoulli_ and products."""

from typing import Any

import torch
from torch import Tensor

from .._generator import card_generator
from .._internals import suggest_memory_format
from .._products import Operation, require
from .._registry import NATIVE, aten, implements, intercepts
from ._vectors import as_vector, filling, memory_order
from .random import draw, on_card


@intercepts(aten.dropout.default)
def dropout(_op: Operation, x: Tensor, p: float, train: bool) -> Any:
    if card_generator() is None or not (train and 0 < p < 1 and x.numel()):
        return NotImplemented
    return aten.native_dropout.default(x, p, train)[0]


@implements(aten.native_dropout.default)
@on_card
def native_dropout(
    op: Operation, x: Tensor, p: float, train: bool | None, *, generator: Any
) -> Any:
    if train is False or not x.numel():
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return torch.zeros_like(x), torch.zeros_like(x, dtype=torch.bool)
    require(0 <= p < 1, f"dropout probability has to be between 0 and 1, but got {p}")
    y, mask = torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)

    # A kernel that loads vectors goes through memory, and the other follows the order of the axes.
    order = memory_order(x)
    if x.permute(order).is_contiguous():
        vectors = {
            "x": as_vector(x, order),
            "y": as_vector(y, order),
            "mask": as_vector(mask, order),
        }
        fields: dict[str, Any] = {**vectors, "keep": 1 - p}
        if op.choose("dropout", **fields).call.plan["vector"] != 1:
            draw(op, "dropout", generator, **fields)
            return y, mask
    order = list(range(x.dim()))
    with filling(y, order) as values, filling(mask, order) as kept:
        fields = {"x": x.reshape(-1), "y": values, "mask": kept, "keep": 1 - p}
        draw(op, "dropout", generator, **fields, has_gaps=True)
    return y, mask


@implements(aten.native_dropout_backward.default)
def native_dropout_backward(op: Operation, grad: Tensor, mask: Tensor, scale: float) -> Any:
    require(mask.dtype is torch.bool, "Mask should be Bool Scalar Type")
    if mask.shape != grad.shape:
        return NotImplemented
    if grad.dtype is torch.float64:
        return NATIVE
    y = torch.empty_like(grad, memory_format=suggest_memory_format(grad))
    order = memory_order(y)
    vectors = {
        "x": as_vector(grad, order),
        "y": as_vector(y, order),
        "mask": as_vector(mask, order),
    }
    fields: dict[str, Any] = {**vectors, "factor": scale}
    op.launch("rescale", **fields)
    return y
