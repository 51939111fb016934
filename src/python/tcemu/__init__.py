"""Bit-accurate emulation of GPU matrix units."""

import importlib
from typing import TYPE_CHECKING

from . import _on_import  # noqa: F401 (it waits for PyTorch to be imported)

if TYPE_CHECKING:
    from . import torch as torch
    from ._api import *  # noqa: F403
else:
    # Names are loaded at their first use, so that the `tcemu` command does not wait for NumPy, and
    # nobody waits for PyTorch, which may not be installed.
    def __getattr__(name: str) -> object:
        if name in ("testing", "torch"):
            return importlib.import_module(f".{name}", __name__)
        if name in ("__all__", "__version__") or not name.startswith("_"):
            api = importlib.import_module("._api", __name__)
            globals().update({each: getattr(api, each) for each in (*api.__all__, "__all__")})
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
