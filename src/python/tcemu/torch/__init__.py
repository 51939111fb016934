"""Runs PyTorch's matrix products on an emulated GPU. docs/pytorch.md is the manual."""

from . import _autocast, _backward, _bypasses  # noqa: F401 (each registers its changes to PyTorch)
from ._drift import drift
from ._drift_report import Change, GpuDrift, Layer, NetworkDrift, Pair
from ._report import Call, NativeProductError
from ._run import Run, emulate

__all__ = [
    "Call",
    "Change",
    "GpuDrift",
    "Layer",
    "NativeProductError",
    "NetworkDrift",
    "Pair",
    "Run",
    "drift",
    "emulate",
]
