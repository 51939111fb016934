"""The plot of a NetworkDrift."""

import io
import itertools
import math

from .._statistics import Difference
from .._terminal import printable
from ._drift_report import MEASURES, Layer, Measure, NetworkDrift

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
except ImportError as error:
    raise ImportError("plots and HTML reports need matplotlib: install tcemu[plot]") from error

_MOST_LABELS, _LONGEST_LABEL = 60, 44
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#d55e00", "#e69f00", "#009e73", "#0072b2", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
# Names are the user's: a dollar sign in one starts no formula.
_AS_TEXT = {"parse_math": False, "usetex": False}


def _shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else f"…{text[1 - _LONGEST_LABEL :]}"


def _tick_label(layer: Layer) -> str:
    unnamed = layer.name.startswith(("(model)", "(no module)"))
    return _shortened(f"{layer.name} {layer.operator}" if unnamed else layer.name)


def _legend_label(report: NetworkDrift, label: str) -> str:
    """Says where one line lies on top of an earlier one."""
    errors = [getattr(layer, measure) for layer in report.layers for measure in MEASURES]
    first = next(other for other in report.gpus if all(x[other] == x[label] for x in errors))
    return _shortened(label if first == label else f"{label} (= {first})")


def _height(found: Difference | None) -> float:
    """A logarithmic axis has no place for 0."""
    if found is None or found.nonfinite or not 0 < found.relative < math.inf:
        return math.nan
    return found.relative


def _draw_panel(axes: Axes, report: NetworkDrift, measure: Measure) -> list[Line2D]:
    lines: list[Line2D] = []
    visible = False
    styles = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    for i, (label, (colour, marker)) in enumerate(zip(report.gpus, styles, strict=False)):
        found = [getattr(layer, measure)[label] for layer in report.layers]
        heights = list(map(_height, found))
        visible |= not all(map(math.isnan, heights))
        lines += axes.plot(heights, color=colour, marker=marker, ms=4.5, mfc="none", lw=1)
        if broken := [at for at, each in enumerate(found) if each and each.nonfinite]:
            top = [0.97 - 0.03 * i] * len(broken)
            axes.plot(broken, top, "x", color=colour, transform=axes.get_xaxis_transform())
    if not visible:
        axes.set_ylim(1e-8, 1)
        axes.text(0.5, 0.5, "no finite error", ha="center", transform=axes.transAxes)
    axes.set_yscale("log")
    axes.set_title(MEASURES[measure], loc="left", fontsize=11)
    axes.set_ylabel("relative error")
    axes.grid(color="#e5e5e5", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return lines


def draw(report: NetworkDrift) -> Figure:
    """Without pyplot, so that no window opens and no state is left behind."""
    figure = Figure(figsize=(10, 7), dpi=120, layout="constrained")
    panels = figure.subplots(len(MEASURES), sharex=True)
    for axes, measure in zip(panels, MEASURES, strict=True):
        lines = _draw_panel(axes, report, measure)

    count = len(report.layers)
    ticks = range(count - 1, -1, -math.ceil(count / _MOST_LABELS))[::-1]
    names = [_tick_label(report.layers[at]) for at in ticks]
    panels[-1].set_xticks(ticks, names, rotation=90, fontsize=7.5, **_AS_TEXT)
    panels[-1].set_xlim(-0.5, count - 0.5)
    title = f"{_shortened(report.model)}, against {_shortened(report.reference)}"
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold", **_AS_TEXT)
    # The labels go in afterwards, because a legend leaves out those that begin with "_".
    legend = figure.legend(lines, ["GPU"] * len(lines), loc="outside right center", frameon=False)
    for text, label in zip(legend.get_texts(), report.gpus, strict=True):
        text.set(text=_legend_label(report, label), **_AS_TEXT)
    return figure


def as_svg(figure: Figure) -> bytes:
    """The same figure gives the same bytes."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "tcemu"}):
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
