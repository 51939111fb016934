"""Loads _amp as soon as the program has PyTorch. Importing PyTorch here would take seconds."""

import importlib
import sys
from typing import Any

# What _amp needs of the module `torch`, which may be half imported.
_NEEDED = {"GradScaler", "cuda", "get_autocast_dtype"}


class _Lookout:
    """An import finder that finds nothing. PyTorch's own imports give it its turn."""

    def find_spec(self, *_: Any) -> None:
        if getattr(sys.modules.get("torch"), "__dict__", {}).keys() >= _NEEDED:
            # A new list, because the import in progress is walking the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            importlib.import_module("._amp", __package__)


_lookout = _Lookout()
sys.meta_path.insert(0, _lookout)
_lookout.find_spec()
