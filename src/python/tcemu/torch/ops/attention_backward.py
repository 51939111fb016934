"""The backward operators of fused attention, with what PyTorch does around their kernels."""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from ..._c import Statistic
from .._internals import Overload, named_arguments, result_names
from .._products import Operation, pieces
from .._recording import unrepeatable
from .._registry import aten, implements
from .._switches import must_be_deterministic
from .attention import ATTENTION
from .attention_choice import CUDNN, EFFICIENT, FLASH, NUMBERS
from .reduce import reduced

_GRAD_MASK_STEP = 16
_WORD = (1 << 64) - 1


def _by_tokens(like: Tensor, heads: int) -> Tensor:
    """An empty [batch, heads, tokens, size], in which the heads of a token lie together."""
    batch, _, tokens, size = like.shape
    return like.new_empty(batch, tokens, heads, size).transpose(1, 2)


def _sum(op: Operation, x: Tensor, dim: int) -> Tensor:
    is_modelled = op.emulator.chooser.vendor == "NVIDIA" and x.numel()
    total: Tensor = reduced(op, Statistic.SUM, x, dim) if is_modelled else x.sum(dim)
    return total


def _add_shared_heads(op: Operation, gradient: Tensor, like: Tensor) -> Tensor:
    if gradient.shape == like.shape:
        return gradient
    groups = gradient.transpose(1, 2).unflatten(2, (like.shape[1], -1))
    return torch.empty_like(like).copy_(_sum(op, groups, 3).transpose(1, 2))


def _empty_gradient(back_end: SDPBackend, x: Tensor, heads: int) -> Tensor:
    keeps_layout = back_end == CUDNN or (back_end == FLASH and x.shape[1] == heads)
    return torch.empty_like(x) if keeps_layout else _by_tokens(x, heads)


def _dropout(given: dict[str, Any]) -> tuple[Tensor | None, dict[str, int]]:
    """The weights that were kept, where there is no card's generator; or its seed and offset."""
    if not given["dropout_p"]:
        return None, {}
    unrepeatable()
    if (state := given["philox_seed"]).dtype is torch.bool:
        return state, {}
    seed, offset = state.tolist() if state.numel() == 2 else (state, given["philox_offset"])
    return None, {"seed": int(seed) & _WORD, "offset": int(offset) & _WORD}


def _track(op: Operation, grad: Tensor, given: dict[str, Any], made: dict[str, Tensor]) -> None:
    query, weights, pulls = given["query"], made["weights"], made["grad_scores"]
    shared = given["key"], given["value"]
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in shared)
    products = (
        (query, key.mT),
        (weights.mT, grad),
        (grad, value.mT),
        (pulls, key),
        (pulls.mT, query),
    )
    for piece in pieces(query.shape[:2], weights[0, 0].numel()):
        for a, b in products:
            op.track(a[piece], b[piece], allow_tf32=False, bf16_alternate=False)


def _backward(
    overload: Overload, back_end: SDPBackend, op: Operation, /, *args: Any, **kwargs: Any
) -> Any:
    given = named_arguments(overload, args, kwargs)
    return gradients_of(op, back_end, args[0], given, len(result_names(overload)))


def gradients_of(
    op: Operation, back_end: SDPBackend, grad: Tensor | None, given: dict[str, Any], count: int
) -> Any:
    """`given` has the operator's arguments by name, and `count` is of its results."""
    query, key, value, out = (given[x] for x in ("query", "key", "value", "out"))
    if grad is None:  # No gradient has reached the result.
        return (None,) * count
    if query.dtype is torch.float64:
        return NotImplemented
    (batch, heads, queries, size), keys = query.shape, key.shape[2]
    gradients = [_empty_gradient(back_end, x, heads) for x in (query, key, value)]
    grad_mask = row_dots = None
    if "grad_input_mask" in given and given["grad_input_mask"][3]:
        padded = keys + -keys % _GRAD_MASK_STEP
        grad_mask = query.new_empty(batch, heads, queries, padded)[..., :keys]
    if back_end == EFFICIENT and query.dtype is torch.float32:
        row_dots = _sum(op, (grad * out).transpose(1, 2).contiguous(), 3).transpose(1, 2)
    kept, state = _dropout(given)
    scale = given.get("scale")
    tracked = ("weights", "grad_scores") if op.emulator.tracker and query.numel() * keys else ()
    made = {name: query.new_empty(batch, heads, queries, keys) for name in tracked}
    op.launch(
        "attention_backward",
        product=True,
        loops=(batch * heads, queries, keys, size),
        count=5,
        varying=state,
        query=query,
        key=key,
        value=value,
        out=out,
        log_sums=given["logsumexp"].flatten(2)[..., :queries],
        mask=given.get("attn_bias", given.get("attn_mask")),
        kept=kept,
        grad_out=grad,
        row_dots=row_dots,
        grad_mask=grad_mask,
        **made,
        grad_query=gradients[0],
        grad_key=gradients[1],
        grad_value=gradients[2],
        scale=1 / math.sqrt(size) if scale is None else float(scale),
        causal=bool(given.get("is_causal")),
        diagonal=keys - queries if back_end == FLASH else given.get("diagonal", 0),
        dropout=float(given["dropout_p"]),
        back_end=NUMBERS[back_end],
        deterministic=must_be_deterministic(),
    )
    if made:
        _track(op, grad, given, made)
    added = map(functools.partial(_add_shared_heads, op), gradients, (query, key, value))
    return (*added, grad_mask)[:count]


for _kind, _back_end in {
    "cudnn_attention": CUDNN,
    "flash_attention": FLASH,
    "efficient_attention": EFFICIENT,
    "flash_attention_for_cpu": EFFICIENT,
}.items():
    _overload = getattr(aten, f"_scaled_dot_product_{_kind}_backward").default
    implements(_overload, name=f"{ATTENTION}_backward")(
        functools.partial(_backward, _overload, _back_end)
    )
