"""Runs one product of a converted layer, as a recipe would call _scaled_mm."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..._arrays import as_array
from ..._formats import as_format
from ..._quantize import Quantizer, block_quantizer, fp8_quantizer, joint_scale
from .._recording import thread, unrepeatable
from .._registry import aten
from ._conversion import Scaling
from ._roles import Operands, Role
from ._scripts import Operand, note_quantizing

if TYPE_CHECKING:
    from .._products import Operation

# _scaled_mm takes FP8 in multiples of this, so the recipes pad with zeros.
_MULTIPLE = 16
_ROWS_WITH_BLOCKS = 4  # With scales for blocks, cuBLAS takes rows in multiples of this.
_K_OF_A, _K_OF_B = -1, -2
_BLOCKS_UNCONFIRMED = "no card has run this quantiser"


@functools.lru_cache(maxsize=64)
def _quantizer(how: Scaling) -> Quantizer:
    if how.block_format:
        return block_quantizer(how.block_format, how.rule)
    return fp8_quantizer(how.element, how.tile, how.rule, how.least)


def _source(x: Tensor, layer: Operands, k: int) -> Tensor:
    """What a weight is quantised from. Under autocast, the recipes take it before its cast."""
    if layer.uncast is not None and _once(x).numel() == layer.uncast.numel():
        has_inputs_first = (k == _K_OF_B) != layer.turned
        weight = layer.uncast if has_inputs_first == layer.inputs_first else layer.uncast.t()
        return weight if x.dim() == 2 else weight.expand(x.shape)
    return x


def _once(x: Tensor) -> Tensor:
    """One matrix, if the batch only repeats it."""
    return x[:1] if x.dim() == 3 and x.stride(0) == 0 else x


def _rounded_weight(x: Tensor, layer: Operands, k: int, how: Scaling, threads: Any) -> Tensor:
    """The values that a quantised weight stands for, in the type and the layout of `x`."""
    one = _once(x)
    inputs = (_K_OF_A + _K_OF_B - k) if layer.turned else k
    quantizer = _quantizer(how)
    parts = quantizer.run(as_array(_source(one, layer, k)), inputs, threads)
    values = quantizer.undo(parts, inputs, as_format(x.dtype), threads)
    unrepeatable()
    made = torch.from_numpy(values.view(f"i{x.element_size()}")).view(x.dtype)
    if made.stride() != one.stride():
        made = torch.empty_like(one).copy_(made)
    return made if one is x else made.expand(x.shape)


def _padded(x: Tensor, rows: int, columns: int) -> Tensor:
    """To multiples of these."""
    more = 0, -x.shape[-1] % columns, 0, -x.shape[-2] % rows
    return torch.constant_pad_nd(x, more) if any(more) else x


def _scaled_mm(
    op: "Operation", a: Tensor, b: Tensor, d: Tensor, how: tuple[Scaling, Scaling], **joins: Any
) -> None:
    """`joins` are C, the bias, alpha and beta."""
    recipe, threads = op.emulator.chooser.recipe, op.emulator.threads
    depth, whole = how[0].tile[1], d
    # One operand must keep the batch, though the gradient of a sum repeats itself too.
    a, b = (_once(a), b) if _once(b) is b else (a, _once(b))
    if not how[0].block_format and joins["c"] is None:
        a = _padded(a, _ROWS_WITH_BLOCKS if depth else 1, _MULTIPLE)
        b = _padded(b, _MULTIPLE, _MULTIPLE)
        if joins["bias"] is not None:
            joins["bias"] = _padded(joins["bias"], 1, _MULTIPLE)
        shape = *d.shape[:-2], a.shape[-2], b.shape[-1]
        whole = d if d.shape == shape and d.is_contiguous() else d.new_empty(shape)
    operands = Operand(a, _K_OF_A, _quantizer(how[0])), Operand(b, _K_OF_B, _quantizer(how[1]))
    left, right = (each.quantizer.run(as_array(each.values), each.k, threads) for each in operands)
    if not recipe.stated:
        joins["unconfirmed"] = "in_format is no recipe that a card has run"
    elif d.dim() > 2 or joins["c"] is not None or joins["alpha"] != 1:
        joins["unconfirmed"] = "_scaled_mm takes no batch, matrix to add or alpha"
    elif how[0].block_format:
        joins["unconfirmed"] = _BLOCKS_UNCONFIRMED
    alpha = joins["alpha"]
    joins["alpha"] *= joint_scale(left.tensor_scale, right.tensor_scale)
    op.call_library(
        left.elements,
        right.elements,
        whole,
        scales=(left.scales, right.scales, (how[0].tile[0] or 1, how[1].tile[0] or 1, depth)),
        # The recipes keep the slower, better sums for the gradients.
        fast_accumulation=recipe.fast_accumulation and not op.origin.backward,
        **joins,
    )
    if thread.recording is not None:
        note_quantizing(thread.recording, operands, (left, right), alpha)
    if whole is not d:
        d.copy_(whole[..., : d.shape[-2], : d.shape[-1]])


def multiply(
    op: "Operation",
    layer: Operands,
    a: Tensor,
    b: Tensor,
    d: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    alpha: float,
    beta: float,
    options: dict[str, Any],
) -> None:
    """Takes the place of `op.call_library`."""
    emulator, recipe = op.emulator, op.emulator.chooser.recipe
    op, how = dataclasses.replace(op, origin=op.origin._replace(layer=None)), recipe.scalings(layer)
    if recipe.weights_only:
        if how[0].block_format:
            emulator.doubt(how[0].block_format, _BLOCKS_UNCONFIRMED)
        if layer.a is Role.WEIGHT:
            a = _rounded_weight(a, layer, _K_OF_A, how[0], emulator.threads)
        if layer.b is Role.WEIGHT:
            b = _rounded_weight(b, layer, _K_OF_B, how[1], emulator.threads)
        op.call_library(a, b, d, c=c, bias=bias, alpha=alpha, beta=beta, **options)
        return

    a = _source(a, layer, _K_OF_A) if layer.a is Role.WEIGHT else a
    b = _source(b, layer, _K_OF_B) if layer.b is Role.WEIGHT else b
    if recipe.stated and layer.a > layer.b:
        c = bias if c is None else c
        a, b, d, how, c, bias = b.mT, a.mT, d.mT, how[::-1], c if c is None else c.mT, None
    if c is not None and beta == 1 and c.dim() == 2 and (c.stride(0) == 0 or len(c) == 1):
        c, bias = None, c
    # _scaled_mm takes no bias for a result in f32.
    is_fused = bias is not None and recipe.fused_bias and d.element_size() == 2
    fused = bias[:1] if bias is not None and is_fused else None
    op.out = None
    _scaled_mm(op, a, b, d, how, c=c, bias=fused, alpha=alpha, beta=beta)
    if bias is not None and not is_fused:
        d.copy_(op.call(aten.add.Tensor, d, bias) if emulator.covers_others else d + bias)
