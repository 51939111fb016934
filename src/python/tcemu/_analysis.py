"""What the analyses share: matmul's options, a result from elsewhere, and shown progress."""

import contextlib
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _c
from ._arrays import ArrayLike, as_array
from ._card import Resolution
from ._gemm import context, matmul_args
from ._library import encode
from ._operands import Operands, resolve
from ._progress import Progress, interruptible
from ._terminal import printable, shown_progress

_OF_REQUEST = frozenset(("instruction", "in_format", "acc_format", "out_format", "unit", "plan"))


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


class Options(NamedTuple):
    """matmul's options, by what takes them."""

    of_operands: dict[str, Any]
    of_request: dict[str, Any]
    context: _c.Context


def sort_options(given: Mapping[str, Any]) -> Options:
    if unknown := given.keys() - Operands.OPTIONS - _OF_REQUEST - {"threads", "kernel"}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return Options(
        {name: given[name] for name in given.keys() & Operands.OPTIONS},
        {name: given[name] for name in given.keys() & _OF_REQUEST},
        context(given.get("threads"), given.get("kernel")),
    )


def choose(
    a: ArrayLike, b: ArrayLike, c: ArrayLike | None, gpu: str, given: Mapping[str, Any], **more: Any
) -> tuple[Operands, Resolution, _c.Context]:
    """Resolves a call that has matmul's arguments. `more` are fields of tcemu_request."""
    options = sort_options(given)
    resolved = resolve(a, b, c, gpu, **options.of_operands, **options.of_request, **more)
    return *resolved, options.context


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
