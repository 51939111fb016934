"""Shows tensors to kernels that number their elements along one axis."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor


def memory_order(x: Tensor) -> list[int]:
    """Its axes, from the one with the longest stride."""
    return sorted(range(x.dim()), key=x.stride, reverse=True)


def as_vector(x: Tensor, order: list[int]) -> Tensor:
    """A view if there is one, and otherwise a copy."""
    return x.permute(order).reshape(-1)


@contextlib.contextmanager
def filling(y: Tensor, order: list[int], dtype: torch.dtype | None = None) -> Iterator[Tensor]:
    """A vector to write, whose elements become y's."""
    ordered = y.permute(order)
    if ordered.is_contiguous() and dtype in (None, y.dtype):
        yield ordered.view(-1)
    else:
        vector = ordered.new_empty(y.numel(), dtype=dtype)
        yield vector
        ordered.copy_(vector.view(ordered.shape))
