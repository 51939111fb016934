"""What tcemu.torch.drift finds."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from ..._report import Report
from ..._statistics import Difference
from .._page import saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Measure: TypeAlias = Literal["added", "built_up"]
Kind: TypeAlias = Literal["tokens", "classes", "embeddings", "values"]


@dataclass(frozen=True)
class Layer:
    """Its result against the reference's, by GPU. None where the two are not comparable.

    A layer is one call of an operator that holds products, named by its module. A second call is
    "#2", and attention is one layer under every back end. In tables, "*" stands for several blocks.
    """

    name: str
    operator: str
    shape: tuple[int, ...]
    added: dict[str, Difference | None]  # From the reference's input.
    built_up: dict[str, Difference | None]  # From the input that the GPU has come to.


@dataclass(frozen=True)
class Output:
    """What was measured of the model's output."""

    kind: Kind
    guessed: bool  # Whether the caller left the kind open.
    name: str  # Of the member of the output that it is, if it has one.
    format: str  # In which ULPs are counted. Empty if the output is only tokens.
    sequences: int  # How many were generated, if it is the result of a generation.
    padding: int  # Positions that were left out.
    values: int  # How many numbers it has, without those.
    nonfinite: int  # How many of them are NaN or infinite in the reference.


@dataclass(frozen=True)
class Change:
    """A changed prediction or nearest neighbour. `margin` is the old one's lead over the new."""

    index: tuple[int, ...]
    was: int
    now: int
    margin: float | None  # None if the output is only tokens.
    was_text: str | None = None  # The token or the class's label, where that is known.
    now_text: str | None = None


@dataclass(frozen=True)
class Similarity:
    """Each embedding against its counterpart. Of `queries` vectors the neighbour was looked up.

    Those are at most 1,024, evenly spaced. With fewer than three vectors there are none.
    """

    vectors: int
    least_cosine: float
    mean_cosine: float
    queries: int
    neighbours: tuple[Change, ...]


@dataclass(frozen=True)
class Spread:
    """The least and the largest figures, over the `orders` of summation that were tried.

    Plausible orders are only sampled, so the far end of `relative` and of `cosine`'s angle is then
    a quarter above the largest that was found.
    """

    exact: bool  # Whether both sides are their cards' own bytes, or references.
    unknown: bool  # Whether a library has other plausible orders than the one that is assumed.
    orders: int
    relative: tuple[float, float] | None
    nonfinite: tuple[int, int]  # Values that differ where one of the two is not finite.
    cosine: tuple[float, float] | None  # Of the least similar embedding.
    changed: tuple[int, int]  # Predictions, generated sequences or nearest neighbours.
    first_step: int | None  # The earliest, from 0, at which a generated token changes.


@dataclass(frozen=True)
class Place:
    """One call of an operator, named as a layer is."""

    name: str
    operator: str


@dataclass(frozen=True)
class Parting:
    """Where two runs first give different bytes, and the earlier places that are in doubt."""

    at: Place | None
    unknown: Place | None  # A product whose order is not known, so that real cards may part there.
    unmodelled: Place | None  # They differ there, but the CPU stands in for one of them.


@dataclass(frozen=True)
class Batch:
    """The same rows in batches of `size`, against the batch that was given, on one GPU."""

    size: int
    logits: Difference | None
    similarity: Similarity | None
    spread: Spread | None
    rows: int
    differing_rows: int
    trust: str


@dataclass(frozen=True)
class GpuDrift:
    """One GPU's output against the reference's, and how it ran.

    `logits` is None if the shapes differ, or if the output is only tokens.
    """

    label: str
    logits: Difference | None
    changes: tuple[Change, ...]
    instructions: tuple[str, ...]
    evidence: dict[str, int]  # Emulated products, by the evidence for their plan.
    native: dict[str, int]  # Calls of operators that hold a product and were not emulated.
    trust: str  # How far the figures can be trusted, in words.
    similarity: Similarity | None
    spread: Spread | None
    parting: Parting | None  # Only from a reference that is a GPU.
    batches: tuple[Batch, ...]
    recipe: str | None  # Or its `in_format`.
    texts: tuple[str, ...]  # What it generated. Without a tokenizer, the tokens' numbers.


@dataclass(frozen=True)
class Pair:
    """The second GPU's output against the first's, and how many predictions differ."""

    first: str
    second: str
    logits: Difference | None
    changed: int
    similarity: Similarity | None
    spread: Spread | None
    parting: Parting


@dataclass(frozen=True, repr=False)
class NetworkDrift(Report):
    """`print` gives its verdict and tables, which docs/guides/network-drift.md explains.

    A `spread` holds the ranges, and all other figures are for the assumed order of summation. ULPs
    are those of the type that the model's products have, even if the output was widened.
    """

    __module__ = "tcemu.torch"

    model: str
    type: str
    input: str
    reference: str
    output: Output
    predictions: int
    layers: tuple[Layer, ...]
    gpus: dict[str, GpuDrift]
    pairs: tuple[Pair, ...]
    reference_trust: str | None  # Only of a GPU.
    reference_recipe: str | None
    reference_texts: tuple[str, ...]
    notes: tuple[str, ...]  # What else a reader must know.
    version: int = 1  # Of the JSON.

    @property
    def verdict(self) -> str:
        """The answer in one sentence."""
        from ._words import verdict

        return verdict(self)

    def __str__(self) -> str:
        from ._tables import printed

        return printed(self)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draws both errors through the network. The suffix of `path` names the kind of file."""
        from ._plot import draw

        figure = draw(self)
        if path is not None:
            figure.savefig(path)
        return figure

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page of less than 1 MB, which needs no other file and no script."""
        from ._page import report_page

        return saved(report_page(self), path)
