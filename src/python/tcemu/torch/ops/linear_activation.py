"""addmm with ReLU or GELU in cuBLASLt's epilogue, which encoder layers run in eval mode."""

from typing import Any

import torch
from torch import Tensor

from .._elementwise import FORMATS, compute
from .._products import Operation
from .._registry import aten, implements
from .blas import addmm

_NVJET_STEP = 8  # Its rows are multiples of 16 bytes.


def _gelu_of_halves(op: Operation, bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    """GELU takes f32. nvjet gives it the sums, and other kernels store them before the bias."""
    if any(length % _NVJET_STEP for length in b.shape):
        stored = addmm(op, bias, a, b, beta=0, alpha=factors.get("alpha", 1)).float()
        sums, formula = compute(op, b"add", stored, stored, bias, 1), b"gelu_cublas"
    else:
        sums = addmm(op.as_fused(), bias.float(), a, b, torch.float32, **factors)
        formula = b"gelu_nvjet"
    return compute(op, b"cast", a.new_empty(sums.shape), compute(op, formula, sums, sums))


@implements(aten._addmm_activation.default)
def addmm_activation(
    op: Operation, bias: Tensor, a: Tensor, b: Tensor, *, use_gelu: bool = False, **factors: Any
) -> Tensor:
    """No table records these epilogues, so the product is taken to be addmm's."""
    op.emulator.doubt(op.name, "order inferred from addmm's")
    if not use_gelu:
        return addmm(op, bias, a, b, **factors).relu_()
    if op.emulator.chooser.vendor != "NVIDIA" or a.dtype not in FORMATS:
        return torch.nn.functional.gelu(addmm(op, bias, a, b, **factors), approximate="tanh")
    in_epilogue = bias.dim() == 1 and bias.dtype == a.dtype and factors.get("beta", 1) == 1
    if in_epilogue and a.element_size() == 2:
        return _gelu_of_halves(op, bias, a, b, **factors)
    d = addmm(op, bias, a, b, **factors)
    return compute(op, b"gelu_cublas" if in_epilogue else b"gelu_tanh", d, d)
