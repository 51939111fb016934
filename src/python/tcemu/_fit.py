"""Finding the units that reproduce recorded results."""

import ctypes
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _c
from ._arrays import Array, ArrayLike, address, as_array, stored_format
from ._formats import BY_NUMBER, Format, FormatLike, format_number, optional_format
from ._report import load, read
from ._units import InputFormats, Unit, input_formats


def signature_of(formats: tuple[Format | None, ...], **counts: int) -> _c.Signature:
    """`formats` are those of a, b, c, d and the scales."""
    for name, count in counts.items():
        if not 0 <= count < 2**31:
            raise ValueError(f"{name} is out of range: {count}")
    return _c.Signature(*map(format_number, formats), **counts)


def dot_products(tiles: _c.Tiles, signature: _c.Signature) -> dict[str, Array]:
    """Copies of the inputs of tiles with m = n = 1, a dot product to a row."""
    shapes = {"a": (tiles.count, tiles.k), "b": (tiles.count, tiles.k), "c": (tiles.count,)}
    if signature.scale:
        blocks = -(-tiles.k // signature.scale_block)
        shapes |= {"scale_a": (tiles.count, blocks), "scale_b": (tiles.count, blocks)}
    arrays = {}
    for name, shape in shapes.items():
        dtype = BY_NUMBER[getattr(signature, name.partition("_")[0])].dtype
        data = ctypes.string_at(getattr(tiles, name), math.prod(shape) * dtype.itemsize)
        arrays[name] = np.frombuffer(data, dtype).reshape(shape).copy()
    return arrays


@dataclass(frozen=True)
class OpenParameter:
    """Values that fit, such as "4 to 16", and whether an input was found to tell them apart."""

    values: str
    separable: bool


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit` found. `closest` misses `mismatches` of the `results`.

    `candidates` miss none. `inputs` are keyword arguments for `matmul`: on product i, candidate
    i + 1 differs from the first.
    """

    results: int
    mismatches: int
    closest: Unit
    candidates: tuple[Unit, ...]
    open: Mapping[str, OpenParameter]
    inputs: Mapping[str, Array]

    @property
    def unit(self) -> Unit | None:
        """The first candidate, or None if nothing fits."""
        return None if self.mismatches else self.closest


def _format_of(name: str, array: Array, stated: Format | None) -> Format:
    """A recording is bits, so nothing is converted. Bytes may hold any format that fits one."""
    if stated is None:
        return stored_format(array)
    if array.dtype != stated.dtype and (array.dtype != np.uint8 or stated.dtype.itemsize != 1):
        raise TypeError(f"{name} has type {array.dtype}, and {stated} is stored as {stated.dtype}")
    return stated


def _check_shapes(arrays: dict[str, Array]) -> None:
    if arrays["a"].ndim < 2 or arrays["b"].ndim < 2:
        raise ValueError("a and b must be matrices, or batches of them")
    *batch, m, k = arrays["a"].shape
    n = arrays["b"].shape[-1]
    shapes = {"b": (k, n), "c": (m, n), "d": (m, n)}
    if ("scale_a" in arrays) != ("scale_b" in arrays):
        raise ValueError("give both scale_a and scale_b, or neither")
    if "scale_a" in arrays:
        blocks = arrays["scale_a"].shape[-1] if arrays["scale_a"].ndim else 0
        if not blocks or k % blocks:
            raise ValueError(f"{blocks} scales in a row do not suit {k} products")
        shapes |= {"scale_a": (m, blocks), "scale_b": (blocks, n)}
    for name, shape in shapes.items():
        if arrays[name].shape != (*batch, *shape):
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {(*batch, *shape)}")


def _read(found: _c.FitReport, signature: _c.Signature) -> Fit:
    members = read(_c.report_fit, found, None, None)
    rows = dot_products(found.inputs, signature) if found.inputs.count else {}
    axes: dict[str, Any] = {"a": 1, "scale_a": 1, "b": 2, "scale_b": 2, "c": (1, 2)}
    inputs = {name: np.expand_dims(array, axes[name]) for name, array in rows.items()}
    return load(Fit, members | {"closest": members["unit"] or members["closest"], "inputs": inputs})


def fit(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    d: ArrayLike,
    *,
    in_format: InputFormats | None = None,
    k: int | None = None,
    scale_a: ArrayLike | None = None,
    scale_b: ArrayLike | None = None,
    scale_format: FormatLike | None = None,
    sparse_group: int = 0,
) -> Fit:
    """Finds the units for which `d = a @ b + c` bit for bit, with any batch dimensions.

    The formats are the arrays' own, unless `in_format` or `scale_format` reads the same bits as
    another, such as tf32. `k` is the instruction's, if it had zero products beyond those given.
    """
    given = {"a": a, "b": b, "c": c, "d": d, "scale_a": scale_a, "scale_b": scale_b}
    arrays = {
        name: np.require(as_array(value, name), requirements="C")
        for name, value in given.items()
        if value is not None or not name.startswith("scale")
    }
    _check_shapes(arrays)
    stated = dict(zip("ab", input_formats(in_format), strict=True), c=None, d=None)
    stated |= dict.fromkeys(("scale_a", "scale_b"), optional_format(scale_format))
    formats = {name: _format_of(name, array, stated[name]) for name, array in arrays.items()}
    if formats.get("scale_a") is not formats.get("scale_b"):
        raise TypeError("scale_a and scale_b must have one format")

    *batch, m, depth = arrays["a"].shape
    signature = signature_of(
        tuple(formats.get(name) for name in ("a", "b", "c", "d", "scale_a")),
        scale_block=depth // arrays["scale_a"].shape[-1] if "scale_a" in arrays else 0,
        k=depth if k is None else k,
        sparse_group=sparse_group,
    )
    pointers = {name: address(array) for name, array in arrays.items()}
    tiles = _c.Tiles(math.prod(batch), m, arrays["b"].shape[-1], depth, **pointers)
    found = ctypes.POINTER(_c.FitReport)()
    _c.fit(signature, tiles, 1, found)
    try:
        return _read(found[0], signature)
    finally:
        _c.fit_report_free(found)
