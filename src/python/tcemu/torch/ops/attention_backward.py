"""The backward pass of fused attention, with each row taken whole."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..._convert import convert
from .._internals import Overload, named_arguments, result_names
from .._products import Operation, pieces, require
from .._registry import aten, implements
from .attention import ATTENTION

# The kernels multiply scores by log2(e), which takes any lower one to minus infinity.
_LOWEST_SCORE = torch.finfo(torch.float32).min * math.log(2)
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
        facts = chooser.card.facts()[0]
        split = a.dtype is torch.float32 and facts is not None and facts.major >= 8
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


def _backward(overload: Overload, op: Operation, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    given, count = named_arguments(overload, args, kwargs), len(result_names(overload))
    if args[0] is None:  # No gradient has reached the result.
        return (None,) * count
    of_mask = "grad_input_mask" in given and given["grad_input_mask"][3]
    query, key, value, mask = Attention(given).backward(
        op, args[0], given["out"], given["logsumexp"].flatten(2)[..., : args[0].shape[2]].nan_to_num(neginf=0), of_mask=of_mask
    )
    key, value = (
        each.unflatten(1, (given[name].shape[1], -1)).sum(2)
        for each, name in ((key, "key"), (value, "value"))
    )
    return (query, key, value, mask)[:count]


for _kind in "cudnn_attention", "flash_attention", "efficient_attention", "flash_attention_for_cpu":
    _overload = getattr(aten, f"_scaled_dot_product_{_kind}_backward").default
    implements(_overload, name=f"{ATTENTION}_backward")(functools.partial(_backward, _overload))
