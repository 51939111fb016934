"""Which kind of kernel PyTorch 2.11 gives a convolution (aten/src/ATen/native/Convolution.cpp).

An H200 has confirmed the choice and where each kernel adds its bias.
"""

import enum
from typing import NamedTuple

import torch
from torch import Tensor

from ..._units import model
from .._internals import suggest_memory_format


class Bias(enum.Enum):
    FIRST = enum.auto()  # The sum starts from it.
    LAST = enum.auto()  # It joins the sum in f32.
    AFTER_ROUNDING = enum.auto()  # PyTorch adds it to the rounded result.


class Kernel(NamedTuple):
    matrix_unit: bool
    bias: Bias
    multiplies_padding: bool = True


def _library_runs(gpu: str, dtype: torch.dtype) -> bool:
    """cuDNN has no bf16 on a card whose matrix unit has none, and MIOpen has no f64."""
    card = model(gpu)
    if dtype is torch.bfloat16 and card.vendor == "NVIDIA":
        return any(each.unit.a_format.name == "bf16" for each in card.instructions)
    return dtype is not torch.float64 or card.vendor != "AMD"


def _cudnn_takes_depthwise(
    x: Tensor, weight: Tensor, stride: list[int], dilation: list[int]
) -> bool:
    """It takes those with their channels last, and the f16 shapes at which it is faster."""
    layouts = {suggest_memory_format(x), suggest_memory_format(weight)}
    if layouts != {torch.contiguous_format} and x.dtype is not torch.float64:
        return True
    (batch, channels, *_, width), taps, step = x.shape, weight.shape[-1], stride[-1]
    if x.dtype is not torch.float16 or x.dim() > 4 or channels < 32 or max(dilation) > 1:
        return False
    one_row = x.dim() == 3 or x.shape[2] == 1
    if one_row and step == 1:
        return True
    square = weight.shape[2:] in ((taps, taps), (1,)) and (one_row or stride[0] == step)
    if not square or taps not in (1, 3, 5) or width < 7 or step > 2:
        return False
    if step == 1:
        return True
    if taps == 1:
        return width <= 28 if batch == 1 else batch <= 16 and channels >= 128 and width == 7
    return batch == 1 or channels >= 512 or (channels >= 256 and width >= 28)


def choose_kernel(
    gpu: str,
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    dilation: list[int],
    transposed: bool,
    groups: int,
) -> Kernel:
    library = torch.backends.cudnn.enabled and _library_runs(gpu, x.dtype)
    depthwise = 1 < groups == x.shape[1]
    if depthwise and library and not transposed and model(gpu).vendor != "AMD":
        library = _cudnn_takes_depthwise(x, weight, stride, dilation)
    if library or transposed:
        return Kernel(not depthwise, Bias.AFTER_ROUNDING)
    if depthwise:
        return Kernel(False, Bias.FIRST if x.dim() < 5 else Bias.LAST, multiplies_padding=False)
    return Kernel(True, Bias.LAST)  # PyTorch unfolds the image, and calls the GEMM library.
