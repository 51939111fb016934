"""MultiheadAttention's and TransformerEncoder's paths for inference, cut up as CUDA cuts them.

Each is one operator to PyTorch, whose kernel calls others: transformer.cpp and cuda/attention.cu.
"""

import contextlib
import contextvars
import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import _internals
from ._mode import current_block, is_strided_on_cpu
from ._narrowing import through_f32
from ._process import process, replaces
from ._products import Emulator, require
from ._registry import aten, rewrites
from .ops.attention import packed_sequences
from .ops.attention_choice import MATH, Request, choose_back_end

_HEAD_STEP = 8  # Other head sizes do not reach a fused kernel.

_is_avoided = contextvars.ContextVar("avoids the fast paths", default=False)


def _emulator_of(x: Tensor) -> Emulator | None:
    """None for a tensor that is not emulated."""
    if (block := current_block()) is None or x.is_nested or not x.numel():
        return None
    device = block.emulator.device
    return block.emulator if (device.holds(x) if device else is_strided_on_cpu(x)) else None


@replaces(torch.backends.mha, "get_fastpath_enabled")
def _is_enabled(original: Callable[[], bool]) -> bool:
    """Drift and the recipes for 8 bits go by modules, which a fast path does not call."""
    if (block := current_block()) is None:
        return original()
    by_modules = block.emulator.on_result is not None or block.emulator.chooser.recipe.scales
    return original() and not by_modules and not _is_avoided.get()


def _by_head(x: Tensor, heads: int) -> Tensor:
    return torch.unflatten(x, -1, (heads, -1)).transpose(-3, -2)


def _can_fuse(emulator: Emulator, x: Tensor, heads: int) -> bool:
    split = _by_head(x, heads)
    request = Request(split, split, split, None, 0.0, False, False)
    return (
        split.shape[-1] % _HEAD_STEP == 0 and choose_back_end(emulator.chooser.gpu, request) != MATH
    )


def _fused(projected: Tensor, heads: int) -> Tensor:
    query, key, value = (_by_head(part, heads) for part in projected.chunk(3, -1))
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def _project(query: Tensor, key: Tensor, value: Tensor, weight: Tensor) -> Tensor:
    """One product serves the inputs that are the same tensor."""
    if key is value and query is key:
        return query @ weight.T
    width = query.shape[-1]
    inputs, widths = (
        ((query, key), [width, 2 * width]) if key is value else ((query, key, value), [width] * 3)
    )
    return torch.cat([x @ w.T for x, w in zip(inputs, weight.split(widths), strict=True)], 2)


def _unfused(
    projected: Tensor, bias: Tensor, heads: int, mask: Tensor | None, mask_type: int | None
) -> tuple[Tensor, Tensor]:
    """The attended values, and the weights."""
    dtype, batch = projected.dtype, len(projected)
    wide = torch.promote_types(dtype, torch.float32)
    query, key, value = (projected.to(wide) + bias.to(wide)).chunk(3, -1)
    size = query.shape[-1] // heads
    root = math.sqrt(size) if dtype is torch.float64 else float(np.sqrt(np.float32(size)))
    query = query * torch.tensor(through_f32(1 / root, dtype), dtype=dtype, device="cpu").item()
    query, key, value = (
        _by_head(x.to(dtype), heads).contiguous().flatten(0, 1) for x in (query, key, value)
    )
    scores = torch.bmm(query, key.mT).unflatten(0, (batch, heads))
    if mask is None:
        weights = scores.softmax(-1)
    else:
        weights = aten._masked_softmax(scores, mask.bool(), 3, mask_type)
    attended = torch.bmm(weights.flatten(0, 1), value).unflatten(0, (batch, heads))
    return attended.transpose(1, 2).contiguous().flatten(2), weights


@rewrites(aten._native_multi_head_attention.default)
def _attend(
    emulator: Emulator,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    require(
        query.dim() == 3
        and query.shape == key.shape == value.shape
        and query.shape[2] == embed_dim,
        f"attention: query, key and value must each be [batch, tokens, {embed_dim}]",
    )
    is_plain = query is key is value and mask is None and not need_weights
    if is_plain and _can_fuse(emulator, query, num_head):
        attended = _fused(functional.linear(query, qkv_weight, qkv_bias), num_head)
        return functional.linear(attended, proj_weight, proj_bias), None
    projected = _project(query, key, value, qkv_weight)
    attended, weights = _unfused(projected, qkv_bias, num_head, mask, mask_type)
    if need_weights and average_attn_weights:
        weights = weights.sum(1).div_(num_head)
    return functional.linear(attended, proj_weight, proj_bias), weights if need_weights else None


def _layer(
    x: Tensor,
    attend: Callable[[Tensor], Tensor],
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    *weights: Tensor,
) -> Tensor:
    """`weights` are a weight and a bias for each norm, and then for each linear layer."""

    def feed_forward(y: Tensor) -> Tensor:
        hidden = aten._addmm_activation(
            weights[5], y.flatten(0, -2), weights[4].T, use_gelu=use_gelu
        )
        return torch.addmm(weights[7], hidden, weights[6].T).view(y.shape)

    def norm(y: Tensor, which: int) -> Tensor:
        return functional.layer_norm(
            y, y.shape[-1:], weights[2 * which], weights[2 * which + 1], eps
        )

    steps: list[Callable[[Tensor], Tensor]] = [attend, feed_forward]
    for which, step in enumerate(steps):
        x = step(norm(x, which)).add_(x) if norm_first else norm(step(x).add_(x), which)
    return x


@rewrites(aten._transformer_encoder_layer_fwd.default)
def _encoder_layer(emulator: Emulator, x: Tensor, /, *args: Any) -> Tensor:
    mask, mask_type, *_ = *args[17:], None, None
    of_attention: tuple[Any, ...] = *args[:6], mask, False, True, mask_type

    def attend(y: Tensor) -> Tensor:
        return _attend(emulator, y, y, y, *of_attention)[0]

    return _layer(x, attend, *args[6:17])


def _packed_layer(layer: Any, tokens: Tensor, lengths: list[int]) -> Tensor:
    own = layer.self_attn

    def attend(y: Tensor) -> Tensor:
        sequences = functional.linear(y, own.in_proj_weight, own.in_proj_bias).split(lengths)
        with packed_sequences():
            attended = torch.cat([_fused(each[None], own.num_heads)[0] for each in sequences])
        return functional.linear(attended, own.out_proj.weight, own.out_proj.bias)

    parts = layer.norm1, layer.norm2, layer.linear1, layer.linear2
    weights = [each for part in parts for each in (part.weight, part.bias)]
    settings = layer.activation_relu_or_gelu == 2, layer.norm_first, layer.norm1.eps
    return _layer(tokens, attend, *settings, *weights)


def _would_pack(encoder: Any, x: Tensor) -> bool:
    return (
        torch.backends.mha.get_fastpath_enabled()
        and getattr(encoder, "use_nested_tensor", False)
        and not encoder.layers[0].training
        and x.dim() == 3
        and not torch.is_autocast_enabled()
        and not (
            torch.is_grad_enabled()
            and any(w.requires_grad for w in (x, *encoder.layers[0].parameters()))
        )
    )


def _is_stock(layer: nn.Module) -> bool:
    watched = any(map(_internals.has_forward_hooks, layer.modules()))
    return type(layer).forward is nn.TransformerEncoderLayer.forward and not (
        watched or layer.training
    )


def _encoder(
    original: Callable[..., Tensor],
    encoder: Any,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool | None = None,
) -> Tensor:
    """PyTorch drops the padding at the ends of the sequences, and puts zeros in its place."""
    as_usual = functools.partial(original, encoder, src, mask, src_key_padding_mask, is_causal)
    emulator, padding = _emulator_of(src), src_key_padding_mask
    if emulator is None or padding is None or mask is not None or not _would_pack(encoder, src):
        return as_usual()
    kept = padding.logical_not()
    is_at_ends = not (kept[:, 1:] > kept[:, :-1]).any()
    if not is_at_ends and getattr(encoder, "mask_check", True):
        return as_usual()
    lengths = kept.sum(1).tolist()
    if (
        is_at_ends
        and min(lengths) > 1
        and all(map(_is_stock, encoder.layers))
        and all(_can_fuse(emulator, src, layer.self_attn.num_heads) for layer in encoder.layers)
    ):
        tokens = src[kept]
        for layer in encoder.layers:
            tokens = _packed_layer(layer, tokens, lengths)
        y = src.new_zeros(src.shape).index_put_((kept,), tokens)
        return y if encoder.norm is None else encoder.norm(y)
    emulator.doubt("TransformerEncoder", "run with its padding, which the card drops")
    token = _is_avoided.set(True)
    try:
        return as_usual()
    finally:
        _is_avoided.reset(token)


def _replace_encoder() -> contextlib.AbstractContextManager[None]:
    """TorchScript compiles the wrapped source, and looks its names up in the wrapper's module."""
    original = nn.TransformerEncoder.forward
    stand_in = functools.partial(_encoder, original)

    def forward(*args: Any, **kwargs: Any) -> Tensor:
        return (original if torch.compiler.is_dynamo_compiling() else stand_in)(*args, **kwargs)

    wrapper = types.FunctionType(
        forward.__code__, original.__globals__, closure=forward.__closure__
    )
    return _internals.attribute_set(
        nn.TransformerEncoder, "forward", functools.wraps(original)(wrapper)
    )


process.changes.append(_replace_encoder)
