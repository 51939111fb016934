"""Which back end PyTorch 2.11 gives an attention call on each card.

The rules are those of aten/src/ATen/native/transformers/cuda/sdp_utils.cpp, with cuDNN 9.19. An
H200 has confirmed them for sm_90. ROCm's two fused back ends are both AOTriton's kernels.
"""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from ..._units import model
from .._internals import attention_priority

CUDNN, FLASH = SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION
EFFICIENT, MATH = SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH

_HALVES = (torch.float16, torch.bfloat16)


class Device(NamedTuple):
    """What the rules ask about a card. The defaults are an A100's."""

    order: tuple[SDPBackend, ...] = (FLASH, EFFICIENT, MATH, CUDNN)  # Those that it has.
    efficient_dtypes: tuple[torch.dtype, ...] = (*_HALVES, torch.float32)
    f32_as_three_tf32: bool = True  # Otherwise the efficient kernel takes any head size in f32.
    flash_trains_wide_heads: bool = True  # They need more shared memory than small cards have.
    cudnn_head: int = 128
    rocm: bool = False


_CUDNN_FIRST = (CUDNN, FLASH, EFFICIENT, MATH)
# By the lowest compute capability of each kind.
_NVIDIA = {
    70: Device((EFFICIENT, MATH), (torch.float16, torch.float32), f32_as_three_tf32=False),
    80: Device(),
    86: Device(flash_trains_wide_heads=False),
    90: Device(_CUDNN_FIRST, cudnn_head=256),
    100: Device(_CUDNN_FIRST),
    110: Device(),
    120: Device(flash_trains_wide_heads=False),
}
_ROCM = Device((FLASH, EFFICIENT, MATH), f32_as_three_tf32=False, rocm=True)
_REFERENCE = Device(f32_as_three_tf32=False)


@functools.cache
def device_of(gpu: str) -> Device:
    """A card counts as the first target of its architecture."""
    targets = model(gpu).targets
    target = gpu if gpu in targets else next(iter(targets), "")
    if target.startswith("sm_"):
        capability = int(target.strip("sm_af"))
        return _NVIDIA[max(lowest for lowest in _NVIDIA if lowest <= capability)]
    if target == "gfx908":
        return _ROCM._replace(order=(MATH,))
    return _ROCM if target else _REFERENCE


class Request(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    dropout: float
    causal: bool
    shares_heads: bool  # enable_gqa.

    @property
    def trains(self) -> bool:
        return torch.is_grad_enabled() and any(x.requires_grad for x in self[:3])


# Each rule gives what its back end needs, in words, and whether the call has it.
Needs = dict[str, bool]


def _layout(call: Request, *, grouped_heads: bool, any_single: bool) -> Needs:
    """With `any_single`, the strides do not matter if a head has one element."""
    query, key, value = tensors = call[:3]
    heads = query.shape[1]
    rows = all(x.stride(-1) == 1 for x in tensors) or (any_single and query.shape[-1] == 1)
    shared = grouped_heads and call.shares_heads
    return {
        "one batch size": len(query) == len(key) == len(value),
        "a key and a value for each head": all(
            x.shape[1] == heads or (shared and heads % x.shape[1] == 0) for x in (key, value)
        ),
        "a last stride of 1": rows and (call.mask is None or call.mask.stride(-1) == 1),
    }


def _flash(device: Device, call: Request) -> Needs:
    head = call.query.shape[-1]
    most = 512 if device.rocm else 256
    wide = head > 192 and (head <= 224 or call.dropout > 0)
    return _layout(call, grouped_heads=True, any_single=True) | {
        "f16 or bf16": call.query.dtype in _HALVES,
        "no mask": call.mask is None,
        f"one head size, of at most {most}": head == call.value.shape[-1] <= most,
        "as many keys as values": call.key.shape[1] == call.value.shape[1],
        "a square causal mask": not call.causal or call.query.shape[2] == call.key.shape[2],
        "a smaller head to train": device.flash_trains_wide_heads or not (wide and call.trains),
    }


def _efficient(device: Device, call: Request) -> Needs:
    dtype, heads = call.query.dtype, (call.query.shape[-1], call.value.shape[-1])
    in_vectors = dtype in _HALVES or device.f32_as_three_tf32 or device.rocm
    step = 16 // dtype.itemsize if in_vectors else 1
    needs = _layout(call, grouped_heads=False, any_single=False) | {
        f"a type other than {dtype}": dtype in device.efficient_dtypes,
        f"head sizes that are multiples of {step}": all(head % step == 0 for head in heads),
    }
    if device.rocm:
        needs["one head size, of at most 512"] = heads[0] == heads[1] <= 512
        needs["a mask of the query's type"] = call.mask is None or call.mask.dtype in (
            torch.bool,
            dtype,
        )
    return needs


def _cudnn(device: Device, call: Request) -> Needs:
    heads, mask = (call.query.shape[-1], call.value.shape[-1]), call.mask
    strict = not torch.is_deterministic_algorithms_warn_only_enabled()
    return _layout(call, grouped_heads=True, any_single=True) | {
        "f16 or bf16": call.query.dtype in _HALVES,
        f"head sizes that are multiples of 8, up to {device.cudnn_head}": all(
            head % 8 == 0 and head <= device.cudnn_head for head in heads
        ),
        "more than one key": call.key.shape[2] > 1,
        "more than one query for dropout": call.query.shape[2] > 1 or not call.dropout,
        "a constant mask of 2 or 4 dimensions": mask is None
        or (mask.dim() in (2, 4) and not mask.requires_grad),
        "leave not to be deterministic": not (
            torch.are_deterministic_algorithms_enabled() and strict
        ),
    }


_SWITCHES = torch.backends.cuda
_BACK_ENDS: dict[SDPBackend, tuple[Callable[[], bool], Callable[[Device, Request], Needs]]] = {
    CUDNN: (_SWITCHES.cudnn_sdp_enabled, _cudnn),
    FLASH: (_SWITCHES.flash_sdp_enabled, _flash),
    EFFICIENT: (_SWITCHES.mem_efficient_sdp_enabled, _efficient),
    MATH: (_SWITCHES.math_sdp_enabled, lambda _device, _call: {}),
}


def unmet_needs(back_end: SDPBackend, device: Device, call: Request) -> list[str]:
    if back_end not in device.order:
        return ["another GPU"]
    if back_end != MATH and any(x.dim() != 4 for x in call[:3]):
        return ["4 dimensions"]
    return [need for need, met in _BACK_ENDS[back_end][1](device, call).items() if not met]


def _order(device: Device) -> tuple[SDPBackend, ...]:
    """That of `sdpa_kernel(..., set_priority=True)`, or else the card's own."""
    chosen = tuple(each for each in map(SDPBackend, attention_priority()) if each in _BACK_ENDS)
    untouched = chosen == Device().order and os.environ.get("TORCH_CUDNN_SDPA_DEPRIORITIZED") != "1"
    return _CUDNN_FIRST if untouched and device.order == _CUDNN_FIRST else chosen


def choose_back_end(gpu: str, call: Request) -> SDPBackend:
    device, refusals = device_of(gpu), []
    for back_end in _order(device):
        if _BACK_ENDS[back_end][0]():
            needs = unmet_needs(back_end, device, call)
            if not needs:
                return back_end
            refusals.append(f"{back_end.name} needs {' and '.join(needs)}")
    reasons = "; ".join(refusals) or "every back end is turned off"
    raise RuntimeError(f"No available kernel for this attention on {gpu}: {reasons}")
