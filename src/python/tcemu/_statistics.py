"""How far one array lies from another."""

import dataclasses
from dataclasses import dataclass

from . import _c
from ._arrays import ArrayLike, address, as_array, stored_format
from ._formats import BY_NUMBER, format_number


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Values x against references y.

    Attributes:
        differing: Of `count` pairs, those that are other values once y is rounded to `format`. All
            NaNs are equal, and so are both zeros.
        nonfinite: Those of them that hold an infinity or a NaN. The figures below leave them out.
        median_ulps: With `p99_ulps` and `max_ulps`, the steps of `format` from x to the rounded y.
        max_absolute: The largest |x - y|.
        relative: |x - y| / |y|, in the Frobenius norm.
        bias: sum((x - y) sign y) / sum |y|. It is negative if magnitudes shrink.
        offset: sum(x - y) / sum |y|. It is negative if values fall.
        rtol: With `atol`, such that every pair has |x - y| <= atol + rtol min(|x|, |y|).
    """

    __module__ = "tcemu"

    format: str
    count: int
    differing: int
    nonfinite: int
    median_ulps: int
    p99_ulps: int
    max_ulps: int
    max_absolute: float
    relative: float
    bias: float
    offset: float
    rtol: float
    atol: float

    @property
    def share(self) -> float:
        """The fraction of the values that differ."""
        return self.differing / self.count if self.count else 0.0


def compare(values: ArrayLike, references: ArrayLike) -> Difference:
    """Measures an array against another of its shape, in ULPs of the first one's format."""
    x, y = as_array(values, "values"), as_array(references, "references")
    if x.shape != y.shape:
        raise ValueError(f"cannot compare shapes {x.shape} and {y.shape}")
    x, y = x.ravel(), y.ravel()
    formats = format_number(stored_format(x)), format_number(stored_format(y))
    found = _c.Difference()
    _c.compare(address(x), formats[0], address(y), formats[1], x.size, found)
    figures = {each.name: getattr(found, each.name) for each in dataclasses.fields(Difference)}
    figures["format"] = BY_NUMBER[found.format].name
    return Difference(**figures)


def figure_cell(figure: float | None) -> str:
    if figure is None:
        return "-"
    return f"{figure:.1e}" if figure else "0"


def share_cell(found: Difference | None) -> str:
    return "-" if found is None else f"{100 * found.share:.3g}%"


def ulps_cell(found: Difference | None) -> str:
    return "-" if found is None else f"{found.median_ulps}/{found.p99_ulps}/{found.max_ulps}"
