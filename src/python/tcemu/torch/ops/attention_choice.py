"""Which back end gets an attention call: the library knows the rules, and PyTorch the switches."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from ... import _c
from ..._card import card
from ..._library import UnsupportedError, listed
from .._choice import REMEMBERED
from .._internals import attention_priority
from .._launch import describe
from .._recording import switch
from .._switches import must_be_deterministic

CUDNN, FLASH = SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION
EFFICIENT, MATH = SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH

NUMBERS = {
    CUDNN: _c.AttentionBackEnd.ATTENTION_CUDNN,
    FLASH: _c.AttentionBackEnd.ATTENTION_FLASH,
    EFFICIENT: _c.AttentionBackEnd.ATTENTION_EFFICIENT,
    MATH: _c.AttentionBackEnd.ATTENTION_MATH,
}
_IS_ENABLED: dict[SDPBackend, Callable[[], bool]] = {
    CUDNN: torch.backends.cuda.cudnn_sdp_enabled,
    FLASH: torch.backends.cuda.flash_sdp_enabled,
    EFFICIENT: torch.backends.cuda.mem_efficient_sdp_enabled,
    MATH: torch.backends.cuda.math_sdp_enabled,
}
_UNTOUCHED_PRIORITY = FLASH, EFFICIENT, MATH, CUDNN

_known_needs: dict[tuple[Any, ...], str] = {}


class Request(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    dropout: float
    causal: bool
    shares_heads: bool  # enable_gqa.
    packed: bool = False


def _ask(gpu: str, call: Request, settings: dict[str, Any]) -> str:
    args = _c.AttentionArgs(**settings)
    for name, tensor in zip(Request._fields, call[:4], strict=False):
        if tensor is not None:
            describe(getattr(args, name), tensor, 0)
    try:
        _c.attention_accepts(card(gpu), args)
    except UnsupportedError as refusal:
        return str(refusal)
    return ""


def unmet_needs(back_end: SDPBackend, gpu: str, call: Request) -> str:
    """Such as "needs no mask", or nothing if the back end accepts the call."""
    settings = {
        "back_end": NUMBERS[back_end],
        "dropout": call.dropout,
        "causal": call.causal,
        "packed": call.packed,
        "trains": torch.is_grad_enabled() and any(x.requires_grad for x in call[:3]),
        "trains_mask": call.mask is not None and call.mask.requires_grad,
        "deterministic": must_be_deterministic(),
    }
    layouts = (x if x is None else (x.dtype, x.shape, x.stride()) for x in call[:4])
    key = gpu, *settings.values(), *layouts
    if (needs := _known_needs.get(key)) is None:
        if len(_known_needs) >= REMEMBERED:
            _known_needs.clear()
        needs = _known_needs[key] = _ask(gpu, call, settings)
    if needs or back_end == MATH or call.shares_heads or len({x.shape[1] for x in call[:3]}) == 1:
        return needs
    return "needs a key and a value for each head"


@functools.cache
def _own_order(gpu: str) -> tuple[SDPBackend, ...]:
    by_number: dict[int, SDPBackend] = {number: name for name, number in NUMBERS.items()}
    return tuple(by_number[x] for x in listed(_c.attention_back_ends(card(gpu)).__getitem__))


@switch
def _switches() -> tuple[Any, ...]:
    enabled = [is_enabled() for is_enabled in _IS_ENABLED.values()]
    return tuple(attention_priority()), os.environ.get("TORCH_CUDNN_SDPA_DEPRIORITIZED"), *enabled


@functools.lru_cache(REMEMBERED)
def _order(
    gpu: str, priority: tuple[int, ...], demoted: str | None, *enabled: bool
) -> list[SDPBackend]:
    """That of `sdpa_kernel(..., set_priority=True)`, unless the card puts cuDNN first."""
    chosen = tuple(each for each in map(SDPBackend, priority) if each in NUMBERS)
    stays = chosen != _UNTOUCHED_PRIORITY or demoted == "1" or _own_order(gpu)[0] != CUDNN
    is_on = dict(zip(_IS_ENABLED, enabled, strict=True))
    return [each for each in (chosen if stays else _own_order(gpu)) if is_on[each]]


def choose_back_end(gpu: str, call: Request) -> SDPBackend:
    refusals = []
    for back_end in _order(gpu, *_switches()):
        needs = unmet_needs(back_end, gpu, call)
        if not needs:
            return back_end
        refusals.append(f"{back_end.name} {needs}")
    reasons = "; ".join(refusals) or "every back end is turned off"
    raise RuntimeError(f"No available kernel for this attention on {gpu}: {reasons}")


def can_use(back_end: SDPBackend, gpu: str, given: Any) -> bool:
    """For torch.backends.cuda.can_use_flash_attention and the like, whose SDPAParams it takes."""
    tensors = given.query, given.key, given.value, given.attn_mask
    call = Request(*tensors, given.dropout, given.is_causal, given.enable_gqa)
    return _IS_ENABLED[back_end]() and not unmet_needs(back_end, gpu, call)
