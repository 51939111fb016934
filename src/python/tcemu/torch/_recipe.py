"""Which products `in_format` changes, and how their operands are scaled.

Formats of 8 bits or fewer follow the recipes of Transformer Engine and torchao, and wider ones
follow autocast. docs/pytorch-operators.md gives the rules.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .. import _amp
from .._arrays import stored_format
from .._formats import Format, as_format
from .._gemm import Gemm
from .._quantize import block_formats_in, joint_scale, quantize, quantize_fp8
from .._units import InputFormats, Unit, input_formats
from ._internals import base_of
from ._origin import is_backward, place, running

# The types that models are kept in, which `in_format` replaces.
_ORDINARY_TYPES = (torch.float32, torch.float16, torch.bfloat16)
ORDINARY = tuple(map(as_format, _ORDINARY_TYPES))


def _output_head(owner: Any) -> object:
    with contextlib.suppress(AttributeError):
        if (named := owner.get_output_embeddings()) is not None:
            return named
    return getattr(owner, "lm_head", None)


def _is_one_matrix(x: Tensor) -> bool:
    return x.dim() < 3 or x.stride(0) == 0 or (len(x) == 1 and place.enclosing == "einsum")


def _weights_in_shape(a: Tensor, b: Tensor, module: nn.Module) -> list[nn.Parameter]:
    """A cast, such as autocast's, hides which tensor an operand came from, but not its shape."""
    shapes = [sorted(x.shape[-2:]) for x in (a, b)]
    matrices = [shape for x, shape in zip((a, b), shapes, strict=True) if _is_one_matrix(x)]
    if is_backward() and a.dim() == 2:
        # An autograd.Function computes a weight's gradient without the weight.
        matrices.append(sorted((len(a), b.shape[-1])))
    # Stacked experts are met one or several at a time, and einsum flattens a weight.
    sizes = list(map(math.prod, matrices)) if place.enclosing == "einsum" else []
    return [w for w in module.parameters() if sorted(w.shape) in matrices] + [
        w
        for w in module.parameters(recurse=False)
        if w.dim() > 2 and (sorted(w.shape[-2:]) in shapes or w.numel() in sizes)
    ]


def _is_linear_layer(a: Tensor, b: Tensor) -> bool:
    owners, in_linear = running((nn.Module, Optimizer)), place.enclosing == "linear"
    # An optimizer's own products are no layer's, but it may call a closure that runs the model.
    if owners and isinstance(owners[0], Optimizer) and not torch.is_grad_enabled():
        return False
    modules = list(dict.fromkeys(each for each in owners if isinstance(each, nn.Module)))
    if not modules:
        # Nothing tells a weight here, so every product with one matrix counts.
        return in_linear or _is_one_matrix(a) or _is_one_matrix(b)
    heads = [each for each in map(_output_head, modules) if isinstance(each, nn.Module)]
    if isinstance(modules[0], nn.RNNBase | nn.RNNCellBase) or any(x in modules for x in heads):
        return False
    viewed = [x for x in map(base_of, (a, b)) if isinstance(x, nn.Parameter) and x.dim() > 1]
    held = set(map(id, modules[0].parameters()))
    # LoRA multiplies two weights to make one, and a parametrization is handed the one it changes.
    if not in_linear and (len(viewed) == 2 or not held.issuperset(map(id, viewed))):
        return False
    # A head also shows by its weight, which is often the table of the input's embeddings.
    heads += [x for near in modules[:2] for x in near.modules() if isinstance(x, nn.Embedding)]
    tables = {id(w) for head in heads for w in head.parameters()}
    weights = viewed or _weights_in_shape(a, b, modules[0])
    return any(id(w) not in tables for w in weights) if weights else in_linear


class Recipe:
    def __init__(self, in_format: InputFormats | None = None, unit: Unit | None = None) -> None:
        self._blocks = block_formats_in(in_format)
        # Of A and B in the products that are converted. Empty if none is.
        self.formats: tuple[Format, ...] = tuple(
            [each.element for each in self._blocks]
            if self._blocks
            else filter(None, (unit.a_format, unit.b_format) if unit else input_formats(in_format))
        )
        self.scales = any(each.bits <= 8 for each in self.formats)

    def converts(self, operator: str, tensors: Sequence[Tensor]) -> bool:
        """Whether the caller's formats, and the unit that goes with them, are this operator's."""
        if not self.formats or not tensors or tensors[0].dtype not in _ORDINARY_TYPES:
            return True
        enclosing, in_f32 = place.enclosing, tensors[0].dtype is torch.float32
        autocast = any(region.requested for region in _amp.state.stack)
        # What autocast has left in f32, the program wants in f32.
        if in_f32 and (enclosing == "cdist" or (autocast and enclosing != "attention")):
            return False
        if not ("mm" in operator or "mv" in operator) or enclosing == "attention":
            return not self.scales
        operands = tensors[1:3] if "add" in operator else tensors[:2]
        # An outer product sums nothing. It is how rotary embeddings turn positions into angles.
        if operands[0].shape[-1:] == (1,) and enclosing != "linear" and (in_f32 or self.scales):
            return False
        return not self.scales or (len(operands) == 2 and _is_linear_layer(*operands))

    def quantize(self, gemm: Gemm) -> bool:
        """Gives `gemm` the operands that a recipe would hand to _scaled_mm, if it needs any."""
        if not self.scales or stored_format(gemm.a) not in ORDINARY:
            return False
        if self._blocks:
            # OCP's own rule clips a block's largest values, so the recipes round the scale up.
            a, b = (
                quantize(x, to.name, axis=k, rule="rceil" if to.scale.name == "ue8m0" else None)
                for x, to, k in zip((gemm.a, gemm.b), self._blocks, (-1, -2), strict=True)
            )
            gemm.a, gemm.b, gemm.scale_a, gemm.scale_b = a.elements, b.elements, a.scales, b.scales
            gemm.scale_block = 1, 1, self._blocks[0].block
            gemm.alpha *= joint_scale(a, b)
        else:
            gemm.a, gemm.scale_a = quantize_fp8(gemm.a, self.formats[0], (0, 0))
            gemm.b, gemm.scale_b = quantize_fp8(gemm.b, self.formats[1], (0, 0), axis=-2)
        return True
