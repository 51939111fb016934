"""PyTorch's own CUDA switches, which a build without CUDA keeps too."""

import os

import torch

from ._internals import running_node
from ._recording import switch

RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


def _library_of(operator: str) -> str:
    """Which of cuDNN's parts, or MIOpen's, runs this operator. Otherwise the GEMM library does."""
    if torch.backends.cudnn.enabled and operator.startswith("conv"):
        return "conv"
    return "rnn" if torch.backends.cudnn.enabled and operator in RECURRENT else "matmul"


@switch
def uses_cudnn() -> bool:
    return bool(torch.backends.cudnn.enabled)


@switch
def must_be_deterministic() -> bool:
    return (
        torch.are_deterministic_algorithms_enabled()
        and not torch.is_deterministic_algorithms_warn_only_enabled()
    )


@switch
def allows_tf32(operator: str, vendor: str) -> bool:
    """`allow_tf32` and `set_float32_matmul_precision` both write through to `fp32_precision`."""
    part = _library_of(operator)
    setting = getattr(torch.backends.cuda if part == "matmul" else torch.backends.cudnn, part)
    # On ROCm, MIOpen is not told of cuDNN's switches. A reference model follows none.
    follows = vendor == "NVIDIA" or (vendor == "AMD" and part == "matmul")
    return follows and bool(setting.fp32_precision == "tf32")


@switch
def takes_f16_as_bf16(operator: str) -> bool:
    """Whether an MI200 would use its alternate implementation (PyTorch's numerical_accuracy.rst).

    Its matrix unit flushes f16's subnormals, which is where gradients lie.
    """
    convolves = _library_of(operator) == "conv"
    library = "MIOPEN_DEBUG_CONVOLUTION_ATTRIB" if convolves else "ROCBLAS_INTERNAL"
    setting = os.environ.get(f"{library}_FP16_ALT_IMPL")
    return running_node() is not None if setting is None else setting != "0"


@switch
def library_switches(dtype: torch.dtype) -> dict[str, bool]:
    """The fields of tcemu_library_options that PyTorch's settings give for operands of `dtype`."""
    if dtype not in (torch.float16, torch.bfloat16):
        return {}
    matmul = torch.backends.cuda.matmul
    reduction = f"allow_{'fp16' if dtype is torch.float16 else 'bf16'}_reduced_precision_reduction"
    return {
        "f16_accumulation": dtype is torch.float16 and matmul.allow_fp16_accumulation,
        "full_precision_reduction": not getattr(matmul, reduction),
        "no_split_k": not getattr(matmul, f"{reduction}_split_k"),
    }
