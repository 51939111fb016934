"""histc of integers, which only CUDA has. Mixtures of experts count tokens with it."""

from typing import Any

import torch
from torch import Tensor

from .._products import Operation, require
from .._registry import aten, implements


@implements(aten.histc.default, any_dtype=True)
def histc(_op: Operation, x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Any:
    """The bins are those of getBin in SummaryOps.cu. The last one holds `high` too."""
    if x.is_floating_point() or x.is_complex() or x.dtype is torch.bool:
        return NotImplemented
    require(bins > 0, "bins must be > 0")
    values, low, high = x.long().flatten(), int(low), int(high)
    if low == high and x.numel():
        low, high = int(values.min()), int(values.max())
    if low == high:
        low, high = low - 1, high + 1
    require(low < high, "max must be larger than min")
    inside = values[(low <= values) & (values <= high)]
    places = ((inside - low) * bins // (high - low)).clamp_(max=bins - 1)
    return torch.bincount(places, minlength=bins).to(x.dtype)
