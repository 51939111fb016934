"""Makes autocast treat CPU tensors as it would the GPU's.

The lists are CUDA's, from ATen/autocast_mode.h. An operator that has a rule on the CPU keeps it.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ._internals import Key, Overload, argument_leaves, has_kernel, tree_map_only, without_autocast
from ._mode import current_mode

_LOWERED = """addmv addr einsum mv chain_matmul linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell
    rnn_relu_cell"""
_IN_F32 = """acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan
    pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar softplus layer_norm native_layer_norm rms_norm
    group_norm frobenius_norm.dim nuclear_norm nuclear_norm.dim cosine_similarity dist pdist renorm
    logsumexp upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d
    _upsample_bilinear2d_aa upsample_trilinear3d upsample_bicubic2d _upsample_bicubic2d_aa
    softmax.int log_softmax.int cumprod cumsum sum sum.dim_IntList linalg_vector_norm
    linalg_matrix_norm linalg_matrix_norm.str_ord norm.Scalar norm.ScalarOpt_dim"""
_PROMOTED = "addcdiv addcmul atan2 bilinear cross dot vdot index_put tensordot scatter_add"

_ELIGIBLE = (torch.float16, torch.bfloat16, torch.float32)

Rule = Callable[[list[Any]], torch.dtype | None]


def _lowered(_arguments: list[Any]) -> torch.dtype:
    return torch.get_autocast_dtype("cpu")


def _in_f32(arguments: list[Any]) -> torch.dtype | None:
    """An explicit dtype, as in softmax or sum, stands."""
    return None if any(isinstance(each, torch.dtype) for each in arguments) else torch.float32


def _promoted(arguments: list[Any]) -> torch.dtype:
    wide = any(isinstance(each, Tensor) and each.dtype is torch.float32 for each in arguments)
    return torch.float32 if wide else _lowered(arguments)


def _kernel(func: Overload, rule: Rule, /, *args: Any, **kwargs: Any) -> Any:
    with without_autocast():
        dtype = current_mode() and rule(argument_leaves(*args, **kwargs))
        if dtype:
            args, kwargs = tree_map_only(
                Tensor, lambda x: x.to(dtype) if x.dtype in _ELIGIBLE else x, (args, kwargs)
            )
        return func(*args, **kwargs)


def kernels() -> Iterator[tuple[Overload, Callable[..., Any]]]:
    """Kernels for the dispatch key AutocastCPU."""
    for names, rule in (_LOWERED, _lowered), (_IN_F32, _in_f32), (_PROMOTED, _promoted):
        for name in names.split():
            packet, _, overload = name.partition(".")
            func = getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)
            if func is not None and not has_kernel(func, Key.AutocastCPU):
                yield func, functools.partial(_kernel, func, rule)


def autocast_on_cpu(original: Callable[..., None]) -> Callable[..., None]:
    """Wraps `autocast.__init__`, which would turn itself off for want of CUDA."""

    def init(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda" and current_mode():
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        original(self, device_type, dtype, *args, **kwargs)

    return init


def scaler_on_cpu(original: Callable[..., None]) -> Callable[..., None]:
    """Wraps `GradScaler.__init__`, which would do the same."""

    def init(self: Any, device: str = "cuda", *args: Any, **kwargs: Any) -> None:
        original(self, "cpu" if device == "cuda" and current_mode() else device, *args, **kwargs)

    return init
