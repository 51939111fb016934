"""Which products `in_format` changes, and how their operands are scaled.

Formats of 8 bits or fewer follow the recipes of Transformer Engine and torchao, and wider ones
follow autocast. docs/pytorch-operators.md gives the rules.
"""

import contextlib
import threading
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .. import _amp
from .._arrays import stored_format
from .._formats import Format, as_format
from .._gemm import Gemm
from .._quantize import block_formats_in, joint_scale, quantize, quantize_tensor
from .._units import InputFormats, Unit, input_formats
from ._origin import running_modules

# The types that models are kept in, which `in_format` replaces.
_ORDINARY_TYPES = (torch.float32, torch.float16, torch.bfloat16)
ORDINARY = tuple(map(as_format, _ORDINARY_TYPES))


def _is_output_head(module: nn.Module, owner: nn.Module) -> bool:
    named = getattr(owner, "get_output_embeddings", lambda: None)()
    return module is named or module is getattr(owner, "lm_head", None)


def _is_linear_layer(operands: Sequence[Tensor], *, in_linear: bool) -> bool:
    """Outside any module nothing tells a weight, so every product of two matrices counts."""
    modules = running_modules()
    if not modules:
        return in_linear or all(x.dim() <= 2 for x in operands)
    innermost, *owners = modules
    recurrent = isinstance(innermost, nn.RNNBase | nn.RNNCellBase)
    if recurrent or any(_is_output_head(innermost, owner) for owner in owners):
        return False
    # Autocast and inference_mode hide which tensor an operand came from, but not its shape.
    weights = [sorted(x.shape[-2:]) for x in innermost.parameters(recurse=False) if x.dim() > 1]
    return in_linear or any(sorted(x.shape[-2:]) in weights for x in operands)


class _Enclosing(threading.local):
    operator: str | None = None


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
        self._enclosing = _Enclosing()

    @contextlib.contextmanager
    def within(self, operator: str) -> Iterator[None]:
        """Names the composite operator whose products follow."""
        outer, self._enclosing.operator = self._enclosing.operator, operator
        try:
            yield
        finally:
            self._enclosing.operator = outer

    def converts(self, operator: str, tensors: Sequence[Tensor]) -> bool:
        """Whether the caller's formats, and the unit that goes with them, are this operator's."""
        if not self.formats or not tensors or tensors[0].dtype not in _ORDINARY_TYPES:
            return True
        enclosing, in_f32 = self._enclosing.operator, tensors[0].dtype is torch.float32
        autocast = any(region.requested for region in _amp.state.regions)
        # What autocast has left in f32, the program wants in f32.
        if in_f32 and (enclosing == "cdist" or (autocast and enclosing != "attention")):
            return False
        if not ("mm" in operator or "mv" in operator) or enclosing == "attention":
            return not self.scales
        operands = tensors[1:3] if "add" in operator else tensors[:2]
        # An outer product sums nothing. It is how rotary embeddings turn positions into angles.
        if operands[0].shape[-1:] == (1,) and enclosing != "linear" and (in_f32 or self.scales):
            return False
        return not self.scales or _is_linear_layer(operands, in_linear=enclosing == "linear")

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
            gemm.a, scale_a = quantize_tensor(gemm.a, self.formats[0])
            columns, scale_b = quantize_tensor(gemm.b.swapaxes(-1, -2), self.formats[1])
            gemm.b = columns.swapaxes(-1, -2)
            gemm.scale_a, gemm.scale_b = np.array([[[scale_a]], [[scale_b]]], np.float32)
        return True
