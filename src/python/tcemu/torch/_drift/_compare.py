"""Holds one pass's output against another's."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._arrays import Array, stored_format
from ..._formats import Format, as_format
from ..._statistics import Difference, compare
from .._variants import HEADROOM
from ._report import Change, Kind, Similarity, Spread

# Each query is held against every vector, so this keeps the time linear in the output's size.
_MOST_QUERIES = 1024
_PIECE = 1 << 18  # Elements that are widened to f64 at a time.
_TIE = 1e-12  # Cosines that are closer than this differ only by f64's rounding.


def _pieces(count: int, width: int) -> Iterator[slice]:
    step = max(_PIECE // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def largest(logits: Array) -> Array:
    """argmax takes a NaN for the largest, as PyTorch's does."""
    wide = np.promote_types(logits.dtype, np.float32)
    return np.asarray(logits.astype(wide, copy=False).argmax(-1))


def _directions(vectors: Array) -> Array:
    """A vector of zeros stays as it is."""
    wide = vectors.astype(np.float64)
    lengths = np.linalg.norm(wide, axis=-1, keepdims=True)
    np.divide(wide, lengths, out=wide, where=lengths > 0)
    return wide


@dataclass(frozen=True, eq=False)
class Reading:
    """An output, as a vector of `values` at each position. `kept` is false at padding.

    The positions of a generation are its sequences and steps, and `chosen` has its tokens.
    """

    kind: Kind
    generated: bool
    working: torch.dtype | None
    values: Array | None
    kept: Array
    chosen: Array | None = None

    def ulps_format(self) -> Format:
        own = as_format("f64") if self.values is None else stored_format(self.values)
        is_wider = self.working is not None and self.working.itemsize < own.dtype.itemsize
        return as_format(self.working) if is_wider else own

    @functools.cached_property
    def predictions(self) -> Array | None:
        if self.chosen is not None or self.values is None:
            return self.chosen
        if self.kind == "embeddings" or self.values.shape[-1] < 2:
            return None
        return largest(self.values)

    @functools.cached_property
    def nearest(self) -> dict[int, int]:
        """For evenly spaced vectors among those kept, the one most like each."""
        vectors = _directions(_at(self, self.kept))
        count = len(vectors)
        if count < 3:
            return {}
        queries = np.linspace(0, count - 1, min(count, _MOST_QUERIES)).round().astype(int)
        found = []
        for piece in _pieces(len(queries), count // 16):
            cosines = np.nan_to_num(vectors[queries[piece]] @ vectors.T, copy=False, nan=-2)
            cosines[np.arange(len(cosines)), queries[piece]] = -np.inf
            found += cosines.argmax(1).tolist()
        return dict(zip(queries.tolist(), found, strict=True))

    def count_nonfinite(self) -> tuple[int, int]:
        """And all values. Minus infinity is how a token is ruled out, so it counts as neither."""
        with np.errstate(invalid="ignore"):
            values = _at(self, self.kept)
            return int((~(values < np.inf)).sum()), int((values != -np.inf).sum())

    def equals(self, other: "Reading") -> bool:
        """Bit for bit."""
        pairs = (self.values, other.values), (self.chosen, other.chosen)
        return all(x is None or (y is not None and x.tobytes() == y.tobytes()) for x, y in pairs)

    def _map(self, change: Callable[[str], Array]) -> "Reading":
        names = [name for name in ("values", "kept", "chosen") if getattr(self, name) is not None]
        changed: dict[str, Any] = {name: change(name) for name in names}
        return dataclasses.replace(self, **changed)

    def first_steps(self, count: int) -> "Reading":
        if self.kept.shape[1] <= count:
            return self
        return self._map(lambda name: getattr(self, name)[:, :count])


def joined(parts: Sequence[Reading], rows: int) -> Reading:
    """The first `rows` of several batches. Those that are shorter than others get padding."""

    def join(name: str) -> Array:
        arrays = [getattr(part, name) for part in parts]
        shape = np.max([x.shape for x in arrays], axis=0)
        padding = ([(0, n - m) for n, m in zip(shape, x.shape, strict=True)] for x in arrays)
        return np.concatenate(list(map(np.pad, arrays, padding)))[:rows]

    return parts[0]._map(join)


def _at(reading: Reading, where: Array) -> Array:
    """The vectors at these positions."""
    values = reading.values
    if values is None:
        return np.empty((0, 0))
    return values.reshape(where.size, values.shape[-1]) if where.all() else values[where]


def _difference(values: Array, wanted: Array, counted_in: Format) -> Difference:
    if values.dtype != wanted.dtype:
        wide = max(values.dtype, wanted.dtype, key=lambda each: each.itemsize)
        values, wanted = values.astype(wide), wanted.astype(wide)
    found = compare(values, wanted)
    if found.format == counted_in.name:
        return found
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = compare(values.astype(counted_in.dtype), wanted.astype(counted_in.dtype))
    ulps = {name: getattr(rounded, name) for name in ("median_ulps", "p99_ulps", "max_ulps")}
    return dataclasses.replace(found, format=rounded.format, **ulps)


def _errors(values: Array, wanted: Array) -> tuple[float, int]:
    """A Difference's `relative` and `nonfinite`, at a small part of its cost."""
    error, size, nonfinite = 0.0, 0.0, 0
    for piece in _pieces(len(values), values.shape[-1]):
        x, y = (each[piece].astype(np.float64).ravel() for each in (values, wanted))
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            nonfinite += int((~finite & _unequal(x, y)).sum())
            x, y = x[finite], y[finite]
        x -= y
        error, size = error + float(x @ x), size + float(y @ y)
    return math.sqrt(error / size) if size else math.inf if error else 0.0, nonfinite


def _unequal(x: Array, y: Array) -> Array:
    """Any two NaNs count as equal."""
    return np.asarray((x != y) & ((x == x) | (y == y)))


class Comparison:
    """`other` against `base`, at the positions at which they are `comparable`."""

    def __init__(self, base: Reading, other: Reading) -> None:
        if base.generated and len(base.kept) == len(other.kept):
            steps = min(base.kept.shape[1], other.kept.shape[1])
            base, other = base.first_steps(steps), other.first_steps(steps)
        self._base, self._other = base, other
        shapes = [
            (x.kept.shape, None if x.values is None else x.values.shape) for x in (base, other)
        ]
        self.fits = shapes[0] == shapes[1]
        self.comparable = base.kept & other.kept if self.fits else np.zeros_like(base.kept)
        self._differs = np.zeros_like(base.kept)
        if self.fits and base.predictions is not None:
            self._differs = self.comparable & (base.predictions != other.predictions)
        if base.generated:
            # Once a token has changed, the steps after it continue another text.
            self.comparable &= self._differs.cumsum(1) - self._differs == 0
            self._differs &= self.comparable
        self._has_values = self.fits and base.values is not None

    def _vectors(self) -> tuple[Array, Array]:
        return _at(self._other, self.comparable), _at(self._base, self.comparable)

    @functools.cached_property
    def logits(self) -> Difference | None:
        return _difference(*self._vectors(), self._base.ulps_format()) if self._has_values else None

    @functools.cached_property
    def changes(self) -> tuple[Change, ...]:
        changes, base = [], self._base
        old, new = base.predictions, self._other.predictions
        if old is None or new is None:
            return ()
        for index in map(tuple, np.argwhere(self._differs).tolist()):
            was, now = int(old[index]), int(new[index])
            logits = None if base.values is None else base.values[index]
            margin = None if logits is None else float(logits[was]) - float(logits[now])
            # A generation's index is one into its stacked logits: the step, and then the sequence.
            changes.append(Change(index[::-1] if base.generated else index, was, now, margin))
        return tuple(changes)

    @functools.cached_property
    def similarity(self) -> Similarity | None:
        if self._base.kind != "embeddings" or not self._has_values or not self.comparable.any():
            return None
        with np.errstate(invalid="ignore"):
            new, old = map(_directions, self._vectors())
            # The product of two directions would lose the small angles to rounding.
            cosines = 1 - np.square(new - old).sum(-1) / 2
        if not (finite := np.isfinite(cosines)).any():
            return None
        cosines[new.any(-1) != old.any(-1)] = 0
        nearest = self._base.nearest if (self._base.kept == self._other.kept).all() else {}
        queries = [query for query in nearest if finite[query]]
        changes = filter(None, (self._changed_neighbour(query, old) for query in queries))
        least, mean = float(cosines[finite].min()), float(cosines[finite].mean())
        return Similarity(int(finite.sum()), least, mean, len(queries), tuple(changes))

    def _changed_neighbour(self, query: int, directions: Array) -> Change | None:
        was, now = self._base.nearest[query], self._other.nearest[query]
        margin = float(directions[query] @ (directions[was] - directions[now]))
        if now == was or margin <= _TIE:
            return None
        # Vectors are numbered as in the flattened output, with its padding.
        numbers = self._numbers
        index = np.unravel_index(numbers[query], self.comparable.shape)
        return Change(tuple(map(int, index)), int(numbers[was]), int(numbers[now]), margin)

    @functools.cached_property
    def _numbers(self) -> Array:
        return np.flatnonzero(self.comparable)

    def differing_rows(self) -> int:
        differs = self._differs
        if self._has_values:
            x, y = (np.asarray(each.values) for each in (self._other, self._base))
            differs = differs | (self.comparable & _unequal(x, y).any(-1))
        return int(differs.reshape(len(differs), -1).any(1).sum())

    def figures(self) -> "_Figures":
        similarity = self.similarity
        steps = np.flatnonzero(self._differs.any(0)).tolist() if self._base.generated else []
        relative, nonfinite = _errors(*self._vectors()) if self._has_values else (None, 0)
        return _Figures(
            relative,
            nonfinite,
            similarity.least_cosine if similarity else None,
            len(similarity.neighbours) if similarity else int(self._differs.sum()),
            min(steps, default=None),
        )


class _Figures(NamedTuple):
    relative: float | None
    nonfinite: int
    cosine: float | None
    changed: int
    first_step: int | None


def _ends(figures: Iterable[float | None]) -> tuple[float, float] | None:
    found = np.array([each for each in figures if each is not None])
    return (float(found.min()), float(found.max())) if len(found) else None


def spread(comparisons: Iterable[Comparison], *, exact: bool, unknown: bool) -> Spread | None:
    """None if no two outputs had the same shape."""
    found = [each.figures() for each in comparisons if each.fits]
    if not found:
        return None
    relative, nonfinite, cosine, changed, steps = zip(*found, strict=True)
    errors, cosines = _ends(relative), _ends(cosine)
    if errors and unknown and len(found) > 1:
        errors = errors[0], HEADROOM * errors[1]
        # One minus a cosine grows as the square of a small angle.
        cosines = cosines and (max(1 - HEADROOM**2 * (1 - cosines[0]), -1), cosines[1])
    return Spread(
        exact,
        unknown,
        len(found),
        errors,
        (min(nonfinite), max(nonfinite)),
        cosines,
        (min(changed), max(changed)),
        min((step for step in steps if step is not None), default=None),
    )
