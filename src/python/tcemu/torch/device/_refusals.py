"""Calls that the CPU runs and a card refuses, in the words of PyTorch 2.11 on a card."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._internals import Overload, name_of, named_arguments
from ._marks import place_of
from ._state import HOST, cards, cuda

# Is given an operator's arguments by name, and raises if the card would.
_Check = Callable[[dict[str, Any]], None]
# The same, for them as the dispatcher gives them.
Refusal = Callable[[Any, Any], None]

_TYPE_NAMES = {
    torch.bool: "Bool",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
    torch.float32: "Float",
    torch.float64: "Double",
}
# The libraries multiply no integers. Each operator has the name of the kernel that says so.
_PRODUCTS = {
    "mm": "addmm_cuda",
    "addmm": "addmm_cuda",
    "bmm": "baddbmm_cuda",
    "baddbmm": "baddbmm_cuda",
    "mv": "addmv_impl_cuda",
    "addmv": "addmv_impl_cuda",
    "dot": "dot",
}
_ONLY_ON_CPUS = {"histogram", "_histogramdd_bin_edges", "_histogramdd_from_bin_tensors", "_spdiags"}
# Kernels that add with atomics and have no other form, with the names that their errors give.
_NOT_DETERMINISTIC = {
    "_adaptive_avg_pool2d_backward": "adaptive_avg_pool2d_backward_cuda",
    "adaptive_max_pool2d_backward": "adaptive_max_pool2d_backward_cuda",
    "avg_pool3d_backward": "avg_pool3d_backward_cuda",
    "max_pool3d_with_indices_backward": "max_pool3d_with_indices_backward_cuda",
    "grid_sampler_2d_backward": "grid_sampler_2d_backward_cuda",
    "upsample_bicubic2d_backward": "upsample_bicubic2d_backward_out_cuda",
    "nll_loss2d_forward": "nll_loss2d_forward_out_cuda_template",
    "histc": "_histc_cuda with floating point input",
    "bincount": "_bincount_cuda",
    "median": "median CUDA with indices output",
}
# Which calls of some of them that is true of.
_NOT_DETERMINISTIC_IF: dict[str, Callable[[dict[str, Any]], Any]] = {
    "nll_loss2d_forward": lambda given: given["reduction"],
    "histc": lambda given: given["self"].is_floating_point(),
    "bincount": lambda given: given.get("weights") is not None,
    "median": lambda given: "dim" in given,
}


def _is_integer(x: Tensor) -> bool:
    return not (x.is_floating_point() or x.is_complex())


def _no_integers(kernel: str, given: dict[str, Any]) -> None:
    if _is_integer(x := given["self"]) and x.layout is torch.strided:
        name = _TYPE_NAMES.get(x.dtype, x.dtype)
        raise NotImplementedError(f"\"{kernel}\" not implemented for '{name}'")


def _convolution(given: dict[str, Any]) -> None:
    x, weight = (_TYPE_NAMES.get(given[each].dtype) for each in ("input", "weight"))
    if x != weight:
        raise RuntimeError(
            f"Input type (torch.cuda.{x}Tensor) and weight type (torch.cuda.{weight}Tensor) "
            "should be the same"
        )
    if _is_integer(given["input"]):
        raise RuntimeError(f"getCudnnDataTypeFromScalarType() not supported for {x}")


def _one_type(given: dict[str, Any]) -> None:
    """The CPU's layer and group norms also take f32 weights for a 16-bit input."""
    wanted = given["input"].dtype
    for x in given["weight"], given["bias"]:
        if x is not None and x.dtype != wanted:
            expected, found = (_TYPE_NAMES.get(each, each) for each in (wanted, x.dtype))
            raise RuntimeError(f"expected scalar type {expected} but found {found}")


def _lengths_on_the_cpu(given: dict[str, Any]) -> None:
    lengths = given["lengths"]
    if (index := place_of(lengths)) != HOST:
        raise RuntimeError(
            f"'lengths' argument should be a 1D CPU int64 tensor, but got {lengths.dim()}D "
            f"{cuda(index)} {_TYPE_NAMES.get(lengths.dtype)} tensor"
        )


def _needs_fp8(_given: dict[str, Any]) -> None:
    if (cards[-1].facts.major, cards[-1].facts.minor) < (8, 9):
        raise RuntimeError(
            "_scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9"
        )


def _no_kernel(name: str, _given: dict[str, Any]) -> None:
    raise NotImplementedError(f"Could not run '{name}' with arguments from the 'CUDA' backend.")


def _not_deterministic(name: str, given: dict[str, Any]) -> None:
    applies = _NOT_DETERMINISTIC_IF.get(name, bool)
    if torch.are_deterministic_algorithms_enabled() and applies(given):
        warns = torch.is_deterministic_algorithms_warn_only_enabled()
        message = (
            f"{_NOT_DETERMINISTIC[name]} does not have a deterministic implementation, but you set "
            f"'torch.use_deterministic_algorithms(True{', warn_only=True' * warns})'."
        )
        if not warns:
            raise RuntimeError(message)
        warnings.warn(message, stacklevel=2)


_CHECKS: dict[str, _Check] = {
    "convolution": _convolution,
    "native_layer_norm": _one_type,
    "native_group_norm": _one_type,
    "_scaled_mm": _needs_fp8,
    "_scaled_mm_v2": _needs_fp8,
    "_pack_padded_sequence": _lengths_on_the_cpu,
    **{name: functools.partial(_no_integers, kernel) for name, kernel in _PRODUCTS.items()},
    **{name: functools.partial(_not_deterministic, name) for name in _NOT_DETERMINISTIC},
}


def refusal_for(func: Overload) -> Refusal | None:
    name = name_of(func) if func.namespace == "aten" else ""
    check = (
        functools.partial(_no_kernel, func.name()) if name in _ONLY_ON_CPUS else _CHECKS.get(name)
    )
    if check is None:
        return None
    return lambda args, kwargs: check(named_arguments(func, args, kwargs))
