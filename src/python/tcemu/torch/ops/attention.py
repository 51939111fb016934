"""Attention with the roundings of a fused kernel (Dao, FlashAttention-2, arXiv 2307.08691).

Scores and the softmax stay in f32. The weights are rounded to the operands' type before they meet
the values, and the result is normalised last. Each row is taken whole, not in tiles.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._internals import is_transforming
from .._products import Operation, pieces, require
from .._registry import aten, implements, intercepts
from .._switches import fuses_attention

ATTENTION = "scaled_dot_product_attention"


@dataclass
class Attention:
    """Every tensor has the same leading dimensions."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    kept: Tensor | None  # The weights that dropout leaves.
    dropout: float
    causal: bool
    scale: float

    @property
    def _wide(self) -> torch.dtype:
        return torch.promote_types(self.query.dtype, torch.float32)

    @property
    def _boost(self) -> float:
        return 1 / (1 - self.dropout) if self.dropout < 1 else 0

    def _pieces(self) -> Any:
        return pieces(self.query.shape[:-2], self.query.shape[-2] * self.key.shape[-2])

    def _product(self, op: Operation, a: Tensor, b: Tensor) -> Tensor:
        d = a.new_empty(*a.shape[:-1], b.shape[-1], dtype=self._wide)
        op.chain(a.to(self.query.dtype), b, d)
        return d

    def _scores(self, op: Operation, piece: Any) -> Tensor:
        scores = self._product(op, self.query[piece], self.key[piece].mT).mul_(self.scale)
        if self.mask is not None and self.mask.dtype == torch.bool:
            scores.masked_fill_(~self.mask[piece], -math.inf)
        elif self.mask is not None:
            scores += self.mask[piece]
        if self.causal:
            later = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu_(1)
            scores.masked_fill_(later, -math.inf)
        return scores

    def _drop(self, weights: Tensor, piece: Any) -> Tensor:
        return weights if self.kept is None else weights * self.kept[piece]

    def forward(self, op: Operation) -> tuple[Tensor, Tensor]:
        """The result, and the logarithm of each row's sum."""
        rows = self.query.shape[:-1]
        # Fused kernels put the heads of one token side by side.
        out = self.query.new_empty(*rows[:-2], *rows[-2:][::-1], self.value.shape[-1])
        out = out.transpose(-2, -3) if len(rows) > 1 else out
        log_sums = out.new_empty(rows, dtype=self._wide)
        for piece in self._pieces():
            scores = self._scores(op, piece)
            # A row that is masked whole gives zeros.
            peak = scores.amax(-1, keepdim=True).nan_to_num_(math.nan, math.inf, 0)
            weights = scores.sub_(peak).exp_()
            total = weights.sum(-1, keepdim=True)
            total.masked_fill_(total == 0, 1)
            mixed = self._product(op, self._drop(weights, piece), self.value[piece])
            out[piece] = mixed.mul_(self._boost / total)
            log_sums[piece] = (peak + total.log()).squeeze(-1)
        return out, log_sums

    def backward(
        self, op: Operation, grad: Tensor, out: Tensor, log_sums: Tensor, *, of_mask: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """The gradients of the query, the key, the value and, if asked, the mask."""
        query, key, value = (x.new_empty(x.shape) for x in (self.query, self.key, self.value))
        mask = self.mask.new_empty(self.mask.shape) if of_mask and self.mask is not None else None
        for piece in self._pieces():
            weights = self._scores(op, piece).sub_(log_sums[piece].unsqueeze(-1)).exp_()
            dropped = self._drop(weights, piece)
            value[piece] = self._product(op, dropped.mT, grad[piece]).mul_(self._boost)
            pull = self._drop(self._product(op, grad[piece], self.value[piece].mT), piece)
            mean = (grad[piece].to(self._wide) * out[piece]).sum(-1, keepdim=True)
            scores = pull.mul_(self._boost).sub_(mean).mul_(weights)
            query[piece] = self._product(op, scores, self.key[piece]).mul_(self.scale)
            key[piece] = self._product(op, scores.mT, self.query[piece]).mul_(self.scale)
            if mask is not None:
                mask[piece] = scores
        return query, key, value, mask


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, op: Operation, settings: tuple[Any, ...], *tensors: Any) -> Tensor:
        out, log_sums = op.finish(Attention(*tensors, *settings).forward(op))
        ctx.op, ctx.settings = op, settings
        ctx.save_for_backward(out, log_sums, *tensors)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Any:
        out, log_sums, *tensors = ctx.saved_tensors
        attention = Attention(*tensors, *ctx.settings)
        op, of_mask = ctx.op.as_backward(), ctx.needs_input_grad[5]
        gradients = op.finish(attention.backward(op, grad, out, log_sums, of_mask=of_mask))
        return None, None, *gradients, None


def _check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> None:
    shapes = ", ".join(str(tuple(each.shape)) for each in (query, key, value))
    require(
        min(query.dim(), key.dim(), value.dim()) >= 2
        and query.shape[-1] == key.shape[-1]
        and key.shape[-2] == value.shape[-2],
        f"attention: the shapes of query, key and value do not fit: {shapes}",
    )
    require(
        query.dtype == key.dtype == value.dtype,
        "attention: expected query, key and value to have the same dtype, "
        f"but got {query.dtype}, {key.dtype} and {value.dtype}",
    )
    require(
        mask is None or mask.dtype in (torch.bool, torch.float32, query.dtype),
        "attention: expected attn_mask to be bool, float32 or of the query's dtype",
    )
    require(0 <= dropout <= 1, f"attention: dropout_p must be from 0 to 1, not {dropout}")


def _share_heads(x: Tensor, query: Tensor) -> Tensor:
    heads, shared = query.size(-3), x.size(-3)
    require(heads % shared == 0, f"attention: {shared} heads cannot serve {heads} query heads")
    return x if shared in (1, heads) else x.repeat_interleave(heads // shared, -3)


def _broadcast(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> list[Any]:
    batch = torch.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    if mask is not None:
        mask = mask.expand(*batch, query.shape[-2], key.shape[-2])
    return [*(x.expand(*batch, -1, -1) for x in (query, key, value)), mask]


def _scale(query: Tensor, given: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1]) if given is None else given


@intercepts(aten.scaled_dot_product_attention.default)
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
    empty = any(x is not None and not x.numel() for x in (query, key, value, attn_mask))
    if empty or is_transforming() or not fuses_attention():
        return NotImplemented
    _check(query, key, value, attn_mask, dropout_p)
    if enable_gqa:
        key, value = _share_heads(key, query), _share_heads(value, query)
    tensors = _broadcast(query, key, value, attn_mask)
    kept = None
    if dropout_p:
        shape = (*tensors[0].shape[:-1], key.shape[-2])
        kept = query.new_empty(shape, dtype=torch.bool).bernoulli_(1 - dropout_p)
    settings = dropout_p, is_causal, _scale(query, scale)
    return _Differentiable.apply(op, settings, *tensors, kept)  # type: ignore[no-untyped-call]


def _for_cpu(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Attention:
    _check(query, key, value, attn_mask, dropout_p)
    require(dropout_p == 0, "attention: the CPU's flash operator has no dropout")
    query, key, value, mask = _broadcast(
        query, _share_heads(key, query), _share_heads(value, query), attn_mask
    )
    return Attention(query, key, value, mask, None, 0, is_causal, _scale(query, scale))


@implements(aten._scaled_dot_product_flash_attention_for_cpu.default, name=ATTENTION)
def flash_for_cpu(op: Operation, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """What torch.func and exported programs call in place of `attention`."""
    return _for_cpu(*args, **kwargs).forward(op)


@implements(
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default, name=f"{ATTENTION}_backward"
)
def flash_for_cpu_backward(op: Operation, grad: Tensor, *args: Any, **kwargs: Any) -> Any:
    query, key, value, out, log_sums, *settings = args
    heads = _for_cpu(query, key, value, *settings, **kwargs)
    of_query, *of_shared = heads.backward(op, grad, out, log_sums)[:3]
    return of_query, *(each.unflatten(1, (key.shape[1], -1)).sum(2) for each in of_shared)
