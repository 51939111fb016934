"""What the analyses share: lists and counts, a result from elsewhere, and shown progress."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _c
from ._arrays import ArrayLike, as_array
from ._gemm import matmul_args
from ._library import encode
from ._progress import Progress, interruptible
from ._terminal import printable, shown_progress


def several(given: Any) -> list[Any]:
    """A list from None, from one value, or from a list or tuple of them."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | range) else [given]


def check_count(name: str, count: int, least: int = 1) -> int:
    """ctypes would wrap around without a word."""
    if not least <= operator.index(count) < 2**63:
        raise ValueError(f"{name} must be from {least} to 2**63 - 1, not {count}")
    return operator.index(count)


def observed_tensor(given: ArrayLike, name: str) -> _c.Tensor:
    """It keeps its array alive."""
    holder = matmul_args({"d": np.asarray(as_array(given, name), order="C")}, 1, 1, (0, 0, 0))
    tensor: _c.Tensor = holder.d
    tensor.name = encode(printable(name))
    return tensor


@contextlib.contextmanager
def reporting(how: _c.Context, progress: Progress | bool | None, label: str) -> Iterator[None]:
    """Gives the context a progress function, through which Ctrl-C stops the work too."""
    with shown_progress(progress, label) as shown, interruptible(shown) as callback:
        how.progress, how.progress_context = callback
        yield
