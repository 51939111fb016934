"""The plot of a NetworkDrift: one panel for each error, and one for the steps of a generation."""

import io
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._statistics import Difference
from ..._terminal import printable
from .._layers import NO_MODULE, WHOLE_MODEL
from .._page import Html, look
from .._wording import shortened
from ._fold import FEW_ROWS, Fold, folded, stages, steps, thinned, worst_of
from ._report import Measure, NetworkDrift
from ._words import reference_text

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
except ImportError as error:
    raise ImportError("plots and HTML reports need matplotlib: install tcemu[plot]") from error

MOST_GPUS = 10
_MOST_POINTS, _MOST_TICKS, _LONGEST_TICK, _LONGEST_LABEL = 32, 8, 22, 16
_PANEL_INCHES, _FONT_POINTS = (5.0, 4.4), 11
# Names are the user's: a dollar sign in one starts no formula.
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": _FONT_POINTS}


class _Panel(NamedTuple):
    title: str
    measure: Measure
    folds: list[Fold]
    along: str = ""  # What its folds are, if their names do not tell.


def _panels(report: NetworkDrift) -> Iterator[_Panel]:
    yield _Panel("Error that a layer adds", "added", worst_of(folded(report.layers), FEW_ROWS))
    yield _Panel("Error built up", "built_up", thinned(stages(report.layers), _MOST_POINTS))
    if report.output.sequences and len(each_step := steps(report.layers)) > 1:
        yield _Panel(
            "Error in the last layer", "built_up", thinned(each_step, _MOST_POINTS), "step"
        )


def _tick_labels(folds: list[Fold]) -> list[str]:
    """A name loses the path to its block, and more of its start if it does not fit."""
    names, labels = [fold.name for fold in folds], []
    for fold in folds:
        name = fold.name
        if name.startswith((NO_MODULE, WHOLE_MODEL)) or names.count(name) > 1:
            name = f"{name} {fold.operator}"
        name = name.partition("*.")[2] or name
        while len(name) > _LONGEST_TICK and "." in name[:-1]:
            name = name.partition(".")[2]
        labels.append(printable(shortened(name, _LONGEST_TICK)))
    # The end of a name alone may not tell two apart.
    whole = (printable(shortened(name, _LONGEST_TICK)) for name in names)
    return [x if labels.count(x) == 1 else y for x, y in zip(labels, whole, strict=True)]


def _height(found: Difference | None) -> float:
    """A logarithmic axis has no place for 0."""
    if found is None or found.nonfinite or not 0 < found.relative < math.inf:
        return math.nan
    return found.relative


def _style(index: int) -> dict[str, Any]:
    colour, marker, _ = look(index)
    return {"color": colour, "marker": marker, "markersize": 5.5, "linewidth": 1.2}


def _draw_panel(axes: Axes, report: NetworkDrift, panel: _Panel) -> None:
    """The layers that add errors stand in rows, and what builds up runs from left to right."""
    labels, count = list(report.gpus)[:MOST_GPUS], len(panel.folds)
    in_rows = panel.measure == "added"
    apart = 0.6 if in_rows else 0.45
    errors, names = (axes.xaxis, axes.yaxis) if in_rows else (axes.yaxis, axes.xaxis)
    order, seen = -1 if in_rows else 1, list[float]()
    for i, label in enumerate(labels):
        found = [fold.worst(panel.measure, label) for fold in panel.folds]
        heights = list(map(_height, found))
        seen += filter(math.isfinite, heights)
        # Side by side, so that GPUs with equal errors do not hide each other.
        places = [at + apart * ((i + 0.5) / len(labels) - 0.5) for at in range(count)]
        axes.plot(*[places, heights][::order], linestyle="" if in_rows else "-", **_style(i))
        if broken := [
            at for at, each in zip(places, found, strict=True) if each and each.nonfinite
        ]:
            edge = axes.get_yaxis_transform() if in_rows else axes.get_xaxis_transform()
            axes.plot(
                *[broken, [0.98] * len(broken)][::order], "x", color=look(i).colour, transform=edge
            )
    if not seen:
        axes.text(0.5, 0.5, "no finite error", ha="center", transform=axes.transAxes, **_AS_TEXT)
    low = math.floor(math.log10(min(seen, default=1e-8) / 1.1))
    high = math.ceil(math.log10(max(seen, default=0.5) * 1.1))
    axis, other = ("x", "y")[::-order]
    axes.set(**{f"{axis}lim": (10.0**low, 10.0**high), f"{axis}scale": "log"})
    axes.set(**{f"{other}lim": (-0.5, count - 0.5)[::order]})
    errors.set_major_locator(LogLocator(numticks=4 if in_rows else 7))
    errors.set_major_formatter(FuncFormatter(lambda error, _: f"{error:.0e}"))
    errors.set_minor_formatter(NullFormatter())
    errors.set_label_text("relative error", **_AS_TEXT)
    names.set_label_text(panel.along, **_AS_TEXT)

    every = 1 if in_rows else math.ceil(count / _MOST_TICKS)
    ticks, texts = range(count - 1, -1, -every)[::-1], _tick_labels(panel.folds)
    slanted: dict[str, Any] = (
        {} if in_rows or panel.along else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    )
    names.set_ticks(ticks, [texts[at] for at in ticks], **slanted, **_AS_TEXT)
    for at in range(0, count, 2) if in_rows else ():
        axes.axhspan(at - 0.5, at + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
    errors.grid(color="#d9d9d9", linewidth=0.6)
    axes.tick_params(labelsize=_FONT_POINTS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(panel.title, loc="left", fontweight="bold", **_AS_TEXT)


def _figure(report: NetworkDrift, panels: list[_Panel]) -> Figure:
    """Without pyplot, so that no window opens and no state is left behind."""
    labels = [printable(shortened(x, _LONGEST_LABEL)) for x in list(report.gpus)[:MOST_GPUS]]
    columns = len(panels) * (5 if max(map(len, labels)) < 7 else 2)
    height = _PANEL_INCHES[1] + 0.25 * ((len(labels) - 1) // columns)
    figure = Figure(figsize=(_PANEL_INCHES[0] * len(panels), height), dpi=120, layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_panel(axes, report, panel)
    marks = [Line2D([], [], linestyle="", **_style(i)) for i in range(len(labels))]
    spacing: dict[str, Any] = {"handletextpad": 0, "columnspacing": 0.6, "frameon": False}
    # The labels go in afterwards, because a legend leaves out those that begin with "_".
    legend = figure.legend(
        marks, ["GPU"] * len(marks), loc="outside lower center", ncols=columns, **spacing
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_AS_TEXT)
    return figure


def draw(report: NetworkDrift) -> Figure:
    figure = _figure(report, list(_panels(report)))
    title = f"{shortened(report.model, 44)} in {report.type}, against {reference_text(report)}"
    figure.suptitle(printable(title), x=0.01, ha="left", **(_AS_TEXT | {"fontsize": 13}))
    return figure


def svg_panels(report: NetworkDrift) -> Iterator[Html]:
    """One by one, so that they stack in a narrow window. The same report gives the same bytes."""
    for number, panel in enumerate(_panels(report)):
        file = io.StringIO()
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        settings: Any = {"svg.hashsalt": f"tcemu {number}", "svg.fonttype": "none"}
        with matplotlib.rc_context(settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            _figure(report, [panel]).savefig(file, format="svg", metadata=metadata)
        yield Html("<svg" + file.getvalue().partition("<svg")[2])
