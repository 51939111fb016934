"""What keeps a machine from a step. Each function gives the reason, or an empty string."""

import ctypes

from .. import _c, _torch_release
from .report import reason_of


def pytorch(oldest: str) -> str:
    try:
        import torch
    except Exception as error:  # A broken installation raises all kinds.
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            return "PyTorch is not installed"
        return f"PyTorch cannot be imported: {reason_of(error)}"
    if torch.__version__ < oldest:
        return f"PyTorch {torch.__version__} is older than {oldest}"
    return ""


def known(gpu: str) -> str:
    try:
        _c.model_find(gpu.encode(errors="replace"), ctypes.POINTER(_c.Model)())
    except ValueError:
        return f"tcemu has no model for '{gpu}'"
    return ""


def to_compare(device: str) -> str:
    """For the steps of on_cpu.py."""
    return known(device) or pytorch(_torch_release.OLDEST)
