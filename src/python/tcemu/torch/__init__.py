"""Runs PyTorch's operators on an emulated GPU. docs/guides/pytorch.md is the manual."""

# A process that inherits a virtual card opens it here, before any of this package is half imported.
import torch

from .._torch_release import require_release

require_release(torch.__version__)
# ruff: noqa: E402

from . import _autocast, _backward, _bypasses, _compilers, _triton  # noqa: F401 (each changes PyTorch)
from ._drift._report import Change, GpuDrift, Layer, NetworkDrift, Pair
from ._drift._study import drift
from ._generation._report import Answer, Divergence, Generation, GenerationComparison, Rival, Token
from ._generation._study import compare_generation
from ._recipe._statement import Recipe
from ._report import Call, NativeProductError
from ._run import Run, emulate
from ._verdict import Verdict
from .device import VirtualCard, virtual_card

__all__ = [
    "Answer",
    "Call",
    "Change",
    "Divergence",
    "Generation",
    "GenerationComparison",
    "GpuDrift",
    "Layer",
    "NativeProductError",
    "NetworkDrift",
    "Pair",
    "Recipe",
    "Rival",
    "Run",
    "Token",
    "Verdict",
    "VirtualCard",
    "compare_generation",
    "drift",
    "emulate",
    "virtual_card",
]
