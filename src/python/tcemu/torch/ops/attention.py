"""scaled_dot_product_attention, through the operators that it becomes on a GPU."""

import contextlib
import contextvars
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from .._generator import card_generator
from .._origin import placed, running
from .._products import Operation, pieces, require
from .._recording import switch
from .._registry import aten, implements, intercepts
from .attention_choice import CUDNN, EFFICIENT, FLASH, NUMBERS, Request, choose_back_end

ATTENTION = "scaled_dot_product_attention"

# What PyTorch gives cuDNN for a boolean mask's False, in place of minus infinity.
_CUDNN_FALSE = -65504.0
_FLASH_HEAD_STEP = 8
_EFFICIENT_LOG_SUMS_STEP = 32
_WARP = 32

_packed = contextvars.ContextVar("packed sequences", default=False)
_is_packed = switch(_packed.get)


@contextlib.contextmanager
def packed_sequences() -> Iterator[None]:
    """Each call is then one of the sequences that the card takes together, from a nested tensor."""
    token = _packed.set(True)
    try:
        yield
    finally:
        _packed.reset(token)


class _Dropout(NamedTuple):
    chance: float = 0.0
    seed: int = 0
    offset: int = 0
    kept: Tensor | None = None  # Where there is no card's generator.

    def state(self) -> Tensor:
        if not self.chance:
            return torch.zeros(2, dtype=torch.uint64)
        return torch.tensor([self.seed, self.offset], dtype=torch.uint64)

    def saved(self) -> tuple[Tensor, Tensor]:
        """For the backward operator, to which any weights that were kept go as the seed."""
        if not self.chance:
            return torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.int64)
        seed, offset = self.state().view(torch.int64)
        return seed.clone() if self.kept is None else self.kept, offset.clone()


def _draw(back_end: SDPBackend, chance: float, query: Tensor, key: Tensor) -> _Dropout:
    """CPU tensors draw as the math back end and the CPU do."""
    if not chance:
        return _Dropout()
    shape = *query.shape[:-1], key.shape[-2]
    if (generator := card_generator()) is None:
        return _Dropout(chance, kept=torch.empty(shape, dtype=torch.bool).bernoulli_(1 - chance))
    require(chance < 1 or back_end == EFFICIENT, "attention: this kernel needs a dropout_p below 1")
    words = shape[0] * shape[1] * _WARP if back_end == FLASH else math.prod(shape)
    return _Dropout(chance, *generator.take(words))


def _check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> None:
    """Raises PyTorch's kind of exception, before the library would raise its own."""
    tensors = query, key, value
    require(
        query.dim() == key.dim() == value.dim() == 4
        and query.shape[-1] == key.shape[-1]
        and key.shape[-2] == value.shape[-2]
        and all(len(x) == len(query) and query.shape[1] % x.shape[1] == 0 for x in tensors),
        "attention: the shapes of query, key and value do not fit: "
        + ", ".join(str(tuple(x.shape)) for x in tensors),
    )
    if mask is not None:
        mask.expand(*query.shape[:-1], key.shape[-2])


def _track(op: Operation, query: Tensor, key: Tensor, value: Tensor, weights: Tensor) -> None:
    heads = query.shape[1]
    key, value = (x.repeat_interleave(heads // x.shape[1], 1) for x in (key, value))
    for piece in pieces(query.shape[:2], weights[0, 0].numel()):
        for a, b in (query[piece], key[piece].mT), (weights[piece], value[piece]):
            op.track(a, b, allow_tf32=False, bf16_alternate=False)


def _attend(
    op: Operation,
    back_end: SDPBackend,
    inputs: tuple[Tensor, Tensor, Tensor],
    out: Tensor,
    log_sums: Tensor | None,
    dropout: _Dropout,
    scale: float | None,
    **masks: Any,
) -> None:
    query, key, value = inputs
    batch, heads, queries, size = query.shape
    keys = key.shape[2]
    weights = query.new_zeros(batch, heads, queries, keys) if op.emulator.tracker else None
    op.launch(
        "attention",
        product=True,
        loops=(batch * heads, queries, keys, size),
        count=2,
        varying={"seed": dropout.seed, "offset": dropout.offset},
        query=query,
        key=key,
        value=value,
        **masks,
        log_sums=log_sums,
        weights=weights,
        out=out,
        scale=1 / math.sqrt(size) if scale is None else float(scale),
        dropout=float(dropout.chance),
        kept=dropout.kept,
        back_end=NUMBERS[back_end],
        packed=_is_packed(),
    )
    if weights is not None and weights.numel():
        _track(op, query, key, value, weights)


def _laid_out_like(query: Tensor, size: int) -> Tensor:
    if size == query.shape[-1]:
        return torch.empty_like(query)
    inner_first = sorted(range(query.dim()), key=query.stride)
    shape = *query.shape[:-1], size
    return torch.empty_permuted(shape, inner_first[::-1], dtype=query.dtype, device=query.device)


@implements(aten._scaled_dot_product_cudnn_attention.default, name=ATTENTION)
def _cudnn(
    op: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    wants_log_sums: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    _return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    _check(query, key, value, mask)
    inputs, dropout = (query, key, value), _draw(CUDNN, dropout_p, query, key)
    out = _laid_out_like(query, value.shape[-1])
    sums = torch.empty(query.shape[:-1], dtype=torch.float32) if wants_log_sums else None
    _attend(op, CUDNN, inputs, out, sums, dropout, scale, mask=mask, causal=is_causal)
    sums = sums if sums is None else sums.unsqueeze(-1)
    return out, sums, None, None, query.shape[2], key.shape[2], *dropout.saved(), None


@implements(aten._scaled_dot_product_flash_attention.default, name=ATTENTION)
def _flash(
    op: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    _return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    _check(query, key, value)
    inputs, dropout = (query, key, value), _draw(FLASH, dropout_p, query, key)
    queries, keys = query.shape[2], key.shape[2]
    by_token = query.transpose(1, 2)
    # One query's heads that share their keys are rearranged, and come back in order.
    regroups = queries == 1 and key.shape[1] < query.shape[1] and not dropout_p
    out = query.new_empty(by_token.shape) if regroups else torch.empty_like(by_token)
    out = out.transpose(1, 2)
    sums = torch.empty(query.shape[:-1], dtype=torch.float32)
    # Its causal mask ends in the bottom right corner.
    _attend(op, FLASH, inputs, out, sums, dropout, scale, causal=is_causal, diagonal=keys - queries)
    state = dropout.state() if dropout.kept is None else dropout.kept
    saved = state, torch.zeros((), dtype=torch.uint64)
    return out, sums, None, None, queries, keys, *saved, query.new_empty(0)


@implements(aten._scaled_dot_product_efficient_attention.default, name=ATTENTION)
def efficient(
    op: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    wants_log_sums: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    diagonal: int = 0,
) -> tuple[Any, ...]:
    _check(query, key, value, mask)
    require(
        mask is None or mask.dtype == query.dtype or op.emulator.device is None,
        "invalid dtype for bias - should match query's dtype",
    )
    inputs, dropout = (query, key, value), _draw(EFFICIENT, dropout_p, query, key)
    batch, heads, queries, _ = query.shape
    out = query.new_empty(batch, queries, heads, value.shape[-1]).transpose(1, 2)
    length = queries + -queries % _EFFICIENT_LOG_SUMS_STEP if wants_log_sums else 0
    padded = torch.full((batch, heads, length), math.inf, dtype=torch.float32)
    sums = padded[..., :queries] if wants_log_sums else None
    masks = {"mask": mask, "causal": is_causal, "diagonal": diagonal}
    _attend(op, EFFICIENT, inputs, out, sums, dropout, scale, **masks)
    return out, padded, *dropout.saved()


@implements(aten._scaled_dot_product_flash_attention_for_cpu.default, name=ATTENTION)
def _for_cpu(
    op: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    """torch.vmap and exported programs reach the CPU's own operator, and not `attention`."""
    if query.dtype is torch.float64 or dropout_p:
        return NotImplemented
    _check(query, key, value)
    op.emulator.doubt(ATTENTION, "split by the CPU's rules")
    inputs, out = (query, key, value), _laid_out_like(query, value.shape[-1])
    back_end = choose_back_end(
        op.emulator.chooser.gpu, Request(*inputs, attn_mask, 0, is_causal, True)
    )
    back_end = back_end if back_end in (CUDNN, FLASH) else EFFICIENT
    sums = torch.empty(query.shape[:-1], dtype=torch.float32)
    _attend(op, back_end, inputs, out, sums, _Dropout(), scale, mask=attn_mask, causal=is_causal)
    return out, sums


def _through_flash(tensors: tuple[Tensor, ...], scale: float | None, **settings: Any) -> Any:
    size = tensors[0].shape[-1]
    if size % _FLASH_HEAD_STEP == 0:
        return aten._scaled_dot_product_flash_attention(*tensors, **settings, scale=scale)[0]
    padded = tuple(torch.nn.functional.pad(x, (0, -size % _FLASH_HEAD_STEP)) for x in tensors)
    scale = 1 / math.sqrt(size) if scale is None else scale
    return _through_flash(padded, scale, **settings)[..., :size]


@switch
def _in_graph() -> bool:
    return bool(running((torch.fx.GraphModule,)))


def _through_efficient(tensors: tuple[Tensor, ...], mask: Tensor | None, **settings: Any) -> Any:
    query, key, _ = tensors
    mask = mask if mask is None else mask.expand(*query.shape[:-1], key.shape[-2])
    y = aten._scaled_dot_product_efficient_attention(*tensors, mask, True, **settings)[0]
    # A graph was captured with the CPU's layout, and its views rely on that.
    return _laid_out_like(query, y.shape[-1]).copy_(y) if _in_graph() else y


@intercepts(aten.scaled_dot_product_attention.default, repeats=True)
def attention(
    op: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Autograd then sees what it sees on the card, and so has the same derivatives and errors."""
    tensors, mask = (query, key, value), attn_mask
    if any(x.dim() < 2 or x.dtype != query.dtype or not x.numel() for x in tensors) or (
        mask is not None and mask.dtype not in (torch.bool, torch.float32, query.dtype)
    ):
        return NotImplemented  # PyTorch refuses these, or has nothing to multiply.
    require(0 <= dropout_p <= 1, f"attention: dropout_p must be from 0 to 1, not {dropout_p}")
    request = Request(*tensors, mask, dropout_p, is_causal, enable_gqa, _is_packed())
    back_end = choose_back_end(op.emulator.chooser.gpu, request)
    if mask is not None and mask.dtype is torch.bool:
        false = _CUDNN_FALSE if back_end == CUDNN else -math.inf
        mask = torch.where(mask, 0.0, query.new_full((), false))
    settings: dict[str, Any] = {"dropout_p": dropout_p, "is_causal": is_causal, "scale": scale}
    if back_end == FLASH:
        return _through_flash(tensors, **settings)
    if back_end == CUDNN:
        return aten._scaled_dot_product_cudnn_attention(*tensors, mask, True, **settings)[0]
    if back_end == EFFICIENT:
        return _through_efficient(tensors, mask, **settings)
    unfused = functools.partial(aten._scaled_dot_product_attention_math, enable_gqa=enable_gqa)
    with placed(enclosing="attention"):
        return op.as_one(lambda: unfused(*tensors, mask, **settings)[0])
