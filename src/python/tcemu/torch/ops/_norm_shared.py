"""What the handlers of norms, pooling and interpolation share."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MODELLED = (torch.float32, torch.float16, torch.bfloat16)


def modelled(x: Tensor, *alike: Tensor | None) -> bool:
    """Whether x has a type that is modelled and that the others have too, and is not empty, unless
    that is only for an empty first axis.
    """
    same = all(each is None or each.dtype == x.dtype for each in alike)
    return same and x.dtype in _MODELLED and all(x.shape[1:])


def flat(tensor: Tensor | None) -> Tensor | None:
    if tensor is None:
        return None
    return tensor.contiguous() if tensor.dim() == 1 else tensor.contiguous().view(-1)


def empty_in(layout: torch.memory_format, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu", memory_format=layout)
