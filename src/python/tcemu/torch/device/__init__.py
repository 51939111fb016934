"""A virtual `cuda` device. docs/guides/run.md is its manual.

Its tensors are ordinary CPU tensors whose storage carries a mark, so PyTorch's C++ and tcemu's
handlers take them as they are. What a script sees of them in Python is changed to follow the mark,
and the dispatch mode emulates an operator only if its tensors are marked.
"""

from .. import _autocast, _backward, _bypasses, _compilers  # noqa: F401 (each changes PyTorch)
from . import _distributed, _factories, _initialisers, _runtime, _storages, _tensors, _types  # noqa: F401
from ._card import VirtualCard, virtual_card

__all__ = ["VirtualCard", "virtual_card"]
