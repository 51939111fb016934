"""scaled_dot_product_attention, through the operators that it becomes on a GPU.

The fused back ends keep their scores and softmax in f32, round the weights to the operands' type
before they meet the values, and normalise last (Dao, FlashAttention-2, arXiv 2307.08691). Here each
row is taken whole, not in tiles, so all of them share one order.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..._convert import convert
from .._internals import Overload, named_arguments, result_names
from .._origin import placed
from .._products import Operation, pieces, require
from .._registry import aten, implements, intercepts
from .attention_choice import CUDNN, EFFICIENT, FLASH, Request, choose_back_end, device_of

ATTENTION = "scaled_dot_product_attention"

# The kernels multiply scores by log2(e), which takes any lower one to minus infinity.
_LOWEST_SCORE = torch.finfo(torch.float32).min * math.log(2)
# What PyTorch gives cuDNN for a boolean mask's False, in place of minus infinity.
_CUDNN_FALSE = -65504.0
_TF32_STEP = 8  # The k of a tf32 instruction.


def _three_tf32(rows: Tensor, parts: tuple[int, int, int]) -> Tensor:
    """Each step along k three times over, as its big (0) or small (1) part.

    The parts are rounded as in CUTLASS's mma_tensor_op_fast_f32.h.
    """
    rows = torch.nn.functional.pad(rows, (0, -rows.shape[-1] % _TF32_STEP))
    big = convert(rows, "tf32", rounding="toward-zero")
    split = big, convert(rows - big, "tf32", rounding="nearest-away")
    return torch.stack([split[i].unflatten(-1, (-1, _TF32_STEP)) for i in parts], -2).flatten(-3)


class Attention:
    """Made from the arguments of any fused operator. Every tensor gets the same batch and heads."""

    def __init__(self, given: dict[str, Any]) -> None:
        query, key, value = tensors = given["query"], given["key"], given["value"]
        require(
            query.dim() == key.dim() == value.dim() == 4
            and query.shape[-1] == key.shape[-1]
            and key.shape[-2] == value.shape[-2]
            and all(len(x) == len(query) and query.shape[1] % x.shape[1] == 0 for x in tensors),
            "attention: the shapes of query, key and value do not fit: "
            + ", ".join(str(tuple(x.shape)) for x in tensors),
        )
        heads, shape = query.shape[1], (*query.shape[:-1], key.shape[-2])
        self.query, self.key, self.value = (
            x if x.shape[1] == heads else x.repeat_interleave(heads // x.shape[1], 1)
            for x in tensors
        )
        mask, scale = given.get("attn_bias", given.get("attn_mask")), given.get("scale")
        self.mask = None if mask is None else mask.expand(shape)
        self.scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
        self.causal, dropout = given.get("is_causal"), given.get("dropout_p", 0)
        # The weights that dropout leaves, drawn as the math back end and the CPU draw them.
        self.kept = given.get("philox_seed") if dropout else None
        if dropout and self.kept is None:
            self.kept = query.new_empty(shape, dtype=torch.bool).bernoulli_(1 - dropout)
        self._boost = 1 / (1 - dropout) if dropout < 1 else 0
        self._wide = torch.promote_types(query.dtype, torch.float32)

    def _pieces(self) -> Any:
        return pieces(self.query.shape[:-2], self.query.shape[-2] * self.key.shape[-2])

    def _product(self, op: Operation, a: Tensor, b: Tensor) -> Tensor:
        d = a.new_empty(*a.shape[:-1], b.shape[-1], dtype=self._wide)
        a, chooser = a.to(self.query.dtype), op.emulator.chooser
        split = a.dtype is torch.float32 and device_of(chooser.gpu).f32_as_three_tf32
        split &= not (op.origin.converted and chooser.is_pinned)
        if split:
            a, b = _three_tf32(a, (1, 0, 0)), _three_tf32(b.mT, (0, 1, 0)).mT
        # These kernels belong to no library, and follow none of the libraries' switches.
        op.chain(a, b, d, allow_tf32=split, bf16_alternate=False)
        return d

    def _scores(self, op: Operation, piece: Any) -> Tensor:
        scores = self._product(op, self.query[piece], self.key[piece].mT).mul_(self.scale)
        if self.mask is not None:
            scores += self.mask[piece]
            scores.masked_fill_(scores < _LOWEST_SCORE, -math.inf)
        if self.causal:
            later = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu_(1)
            scores.masked_fill_(later, -math.inf)
        return scores

    def _drop(self, weights: Tensor, piece: Any) -> Tensor:
        return weights if self.kept is None else weights * self.kept[piece]

    def forward(self, op: Operation) -> tuple[Tensor, Tensor]:
        """The result, and the logarithm of each row's sum."""
        rows = self.query.shape[:-1]
        # The result has the query's layout.
        order = (0, 2, 1, 3) if self.query.stride(1) < self.query.stride(2) else (0, 1, 2, 3)
        out = torch.empty_permuted((*rows, self.value.shape[-1]), order, dtype=self.query.dtype)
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
        self, op: Operation, grad: Tensor, out: Tensor, log_sums: Tensor, *, of_mask: bool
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


def _forward(overload: Overload, op: Operation, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    attention = Attention(named_arguments(overload, args, kwargs))
    # The other results only reach the backward operator. The weights that were kept go as the seed.
    known = {"max_q": attention.query.shape[2], "max_k": attention.key.shape[2]}
    known |= {"philox_seed": attention.kept, "rng_state": attention.kept}
    found = map(known.get, result_names(overload)[2:])
    others = (torch.tensor(0) if each is None else each for each in found)
    return *attention.forward(op), *others


def _backward(overload: Overload, op: Operation, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    given, count = named_arguments(overload, args, kwargs), len(result_names(overload))
    if args[0] is None:  # No gradient has reached the result.
        return (None,) * count
    of_mask = "grad_input_mask" in given and given["grad_input_mask"][3]
    query, key, value, mask = Attention(given).backward(
        op, args[0], given["out"], given["logsumexp"], of_mask=of_mask
    )
    key, value = (
        each.unflatten(1, (given[name].shape[1], -1)).sum(2)
        for each, name in ((key, "key"), (value, "value"))
    )
    return (query, key, value, mask)[:count]


# torch.vmap and exported programs reach the CPU's own operator, without passing `attention`.
for _kind in "cudnn_attention", "flash_attention", "efficient_attention", "flash_attention_for_cpu":
    for _run, _suffix in (_forward, ""), (_backward, "_backward"):
        _overload = getattr(aten, f"_scaled_dot_product_{_kind}{_suffix}").default
        implements(_overload, name=ATTENTION + _suffix)(functools.partial(_run, _overload))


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
    """Autograd then sees what it sees on the card, and so has the same derivatives and errors."""
    tensors, mask = (query, key, value), attn_mask
    if any(x.dim() < 2 or x.dtype != query.dtype or not x.numel() for x in tensors) or (
        mask is not None and mask.dtype not in (torch.bool, torch.float32, query.dtype)
    ):
        return NotImplemented  # PyTorch refuses these, or has nothing to multiply.
    require(0 <= dropout_p <= 1, f"attention: dropout_p must be from 0 to 1, not {dropout_p}")
    request = Request(*tensors, mask, dropout_p, is_causal, enable_gqa)
    back_end = choose_back_end(op.emulator.chooser.gpu, request)
    if mask is not None and mask.dtype is torch.bool:
        false = _CUDNN_FALSE if back_end == CUDNN else -math.inf
        mask = torch.where(mask, 0.0, query.new_full((), false))
    settings = {"dropout_p": dropout_p, "is_causal": is_causal, "scale": scale}
    if back_end == FLASH:
        return aten._scaled_dot_product_flash_attention(*tensors, **settings)[0]
    if back_end == CUDNN:
        return aten._scaled_dot_product_cudnn_attention(*tensors, mask, True, **settings)[0]
    if back_end == EFFICIENT:
        return aten._scaled_dot_product_efficient_attention(*tensors, mask, True, **settings)[0]
    unfused = functools.partial(aten._scaled_dot_product_attention_math, enable_gqa=enable_gqa)
    with placed(enclosing="attention"):
        return op.as_one(lambda: unfused(*tensors, mask, **settings)[0])
