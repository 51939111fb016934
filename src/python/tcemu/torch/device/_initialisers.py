"""Initialisers whose draws differ among PyTorch's releases draw as in the recorded one, 2.11."""

import math
from typing import Any

import torch
from torch import Tensor

from ._internals import TRUNCATED_NORMAL
from ._marks import place_of
from ._state import HOST, stands_in


@stands_in(*TRUNCATED_NORMAL)
def _truncated_normal(
    original: Any, x: Tensor, mean: float, std: float, a: float, b: float, generator: Any = None
) -> Any:
    """By the inverse of the distribution function. Later releases draw again outside the bounds."""
    if place_of(x) == HOST:
        return original(x, mean, std, a, b, generator=generator)
    original(torch.empty(0, device="cpu"), mean, std, a, b)  # For its warnings.
    # Adding 1 and taking it away rounds as 2.11 does.
    low, high = (1 + math.erf((bound - mean) / std / math.sqrt(2)) - 1 for bound in (a, b))
    with torch.no_grad():
        x.uniform_(low, high, generator=generator).erfinv_()
        return x.mul_(std * math.sqrt(2)).add_(mean).clamp_(a, b)
