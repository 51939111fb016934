"""What tcemu.torch.drift finds, and its tables."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from .._report import Report
from .._statistics import Difference, figure_cell, share_cell, ulps_cell
from .._terminal import format_table, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Measure: TypeAlias = Literal["added", "built_up"]

MEASURES: dict[Measure, str] = {
    "added": "Error that the layer adds",
    "built_up": "Error built up",
}


@dataclass(frozen=True)
class Layer:
    """Its result against the reference's, by GPU. None where that GPU's pass did not come by."""

    name: str
    operator: str
    shape: tuple[int, ...]
    added: dict[str, Difference | None]  # From the reference's input.
    built_up: dict[str, Difference | None]  # From the input that the GPU has come to.


@dataclass(frozen=True)
class Change:
    """A changed prediction. `margin` is the reference's lead of `was` over `now`."""

    index: tuple[int, ...]
    was: int
    now: int
    margin: float


@dataclass(frozen=True)
class GpuDrift:
    """One GPU's logits against the reference's, or None if their shapes differ, and how it ran."""

    label: str
    logits: Difference | None
    changes: tuple[Change, ...]
    instructions: tuple[str, ...]
    evidence: dict[str, int]
    native: dict[str, int]


@dataclass(frozen=True)
class Pair:
    """The second GPU's logits against the first's, and how many predictions differ."""

    first: str
    second: str
    logits: Difference | None
    changed: int


class Table(NamedTuple):
    """A name in `heading` that begins with ">" is aligned to the right."""

    title: str
    heading: list[str]
    rows: list[list[str]]


_LOGITS = [">differ", ">ULPs", ">largest", ">relative", ">changed"]


def error_cell(found: Difference | None) -> str:
    if found is not None and found.nonfinite:
        return f"{found.nonfinite} inf/nan"
    return figure_cell(found.relative if found else None)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"


@dataclass(frozen=True, repr=False)
class NetworkDrift(Report):
    """`print` gives its tables. docs/network-drift.md defines each figure."""

    __module__ = "tcemu.torch"

    model: str
    reference: str
    predictions: int
    layers: tuple[Layer, ...]
    gpus: dict[str, GpuDrift]
    pairs: tuple[Pair, ...]
    version: int = 1  # Of the JSON.

    def _logit_cells(self, found: Difference | None, changed: int) -> list[str]:
        largest = figure_cell(found.max_absolute if found else None)
        predictions = f"{changed} of {self.predictions}" if found and self.predictions else "-"
        return [share_cell(found), ulps_cell(found), largest, error_cell(found), predictions]

    def _layer_table(self, measure: Measure) -> Table:
        rows = [
            [layer.name, layer.operator, *map(error_cell, getattr(layer, measure).values())]
            for layer in self.layers
        ]
        heading = ["layer", "operator", *(f">{label}" for label in self.gpus)]
        return Table(f"{MEASURES[measure]}, relative to {self.reference}", heading, rows)

    def _logit_table(self) -> Table:
        rows = [
            [gpu.label, *self._logit_cells(gpu.logits, len(gpu.changes))]
            for gpu in self.gpus.values()
        ]
        return Table(f"Logits and predictions, against {self.reference}", ["GPU", *_LOGITS], rows)

    def _pair_table(self) -> Table:
        rows = [[p.first, p.second, *self._logit_cells(p.logits, p.changed)] for p in self.pairs]
        return Table("Logits and predictions, between GPUs", ["GPU", "and", *_LOGITS], rows)

    def _evidence_table(self) -> Table:
        rows = [
            [gpu.label, ", ".join(gpu.instructions), _counts(gpu.evidence), _counts(gpu.native)]
            for gpu in self.gpus.values()
        ]
        return Table("How the products ran", ["GPU", "instructions", "plans", "native"], rows)

    def __str__(self) -> str:
        tables = [*map(self._layer_table, MEASURES), self._logit_table(), self._evidence_table()]
        return "\n\n".join(
            f"{printable(title)}\n{format_table(_joined(heading), rows)}"
            for title, heading, rows in tables
        )

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draws both errors, layer by layer. The suffix of `path` names the kind of file."""
        from ._drift_plot import draw

        figure = draw(self)
        if path is not None:
            figure.savefig(path)
        return figure

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page with the plot and every table, which needs no other file and no script."""
        from ._drift_page import page

        text = page(self)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text


def _joined(heading: list[str]) -> str:
    return "|".join(printable(name).replace("|", "?") for name in heading)
