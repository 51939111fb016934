"""The HTML page of a NetworkDrift. Every table has a limit, which keeps the page under 1 MB."""

import math
from collections.abc import Callable, Iterator

from ..._statistics import Difference, figure_cell, share_cell, ulps_cell
from .._page import Cell, Html, Table, details, join, note, page, tag
from .._wording import counted, listed, shortened
from . import _words as words
from ._fold import by_module, folded, severity, steps, thinned, worst_of
from ._plot import MOST_GPUS, svg_panels
from ._report import Measure, NetworkDrift
from ._tables import (
    Section,
    error_cell,
    label_cell,
    layer_table,
    left_out,
    sections,
)

_MOST_ROWS, _MOST_CHANGES, _MOST_FOLDS = 50, 30, 30
# For each of the two errors, in the tables that open on demand.
_MOST_UNFOLDED_CELLS, _MOST_UNFOLDED_ROWS = 1000, 200
_DECADES_SHADED = 3
_STYLE = """
.plots { display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; align-items: flex-start }
.plots svg { flex: 0 1 30rem; min-width: 0; width: 100%; height: auto }
td span:not(.verbatim) { white-space: nowrap }
td.figure:has(span), th.figure { white-space: normal }
.name, td:has(.verbatim) { min-width: 9rem; overflow-wrap: anywhere }
details details { margin-left: 1rem }
@media (max-width: 40rem) { table { font-size: 12px } th, td { padding: .2rem .3rem } }
"""
_TERMS = {
    "relative": "The norm of the difference over the norm of what it is held against.",
    "differ, ULPs, largest": "The share of values that differ; their distance in steps of the "
    "number format (median / 99th percentile / largest); and the largest absolute error. A value "
    "near 0 can be many ULPs away.",
    "first part at": "The first operator whose result is not the same on both, bit for bit.",
    "least cosine": "The cosine similarity of the embedding that has turned the most.",
    "neighbours": "An embedding's nearest neighbour is the most similar other one in the output.",
    "(assumed)": "No difference was found, but no recording of the card vouches for that.",
    "margin": "The old choice's lead over the new one, in the reference. 0 is a tie.",
    "layer": "One call of an operator that holds matrix products, named by its module. A star in a "
    "name stands for the blocks that are folded into one row.",
    "added": "A layer's error when it is given the reference's input.",
    "built up": "Its error when it is given what the layers before it made on the same GPU.",
    "-": "Not comparable: the GPU had taken another way through the model.",
}


def _html(section: Section) -> Html:
    return join([tag("h2", section.title), section.table.html(), *map(note, section.notes)])


def _shading(report: NetworkDrift, measure: Measure) -> Callable[[Difference | None], Cell]:
    """The larger an error, the darker its cell."""
    found = (each for layer in report.layers for each in getattr(layer, measure).values() if each)
    top = max(filter(math.isfinite, map(severity, found)), default=0)

    def cell(found: Difference | None) -> Cell:
        if found is None or not severity(found):
            return Cell(error_cell(found))
        decades = math.log10(top / found.relative) if math.isfinite(severity(found)) else 0
        shade = f"background:rgb(86 180 233/{0.55 * max(1 - decades / _DECADES_SHADED, 0):.2f})"
        more = f"{share_cell(found)} differ; {found.format} ULPs {ulps_cell(found)}; largest "
        style = "font-weight:bold;background:#f0e442" if found.nonfinite else shade
        return Cell(error_cell(found), None, style, more + figure_cell(found.max_absolute))

    return cell


def _layer_tables(report: NetworkDrift, measure: Measure) -> Iterator[Html]:
    labels, cell = list(report.gpus)[:MOST_GPUS], _shading(report, measure)
    every_fold = folded(report.layers)
    folds = worst_of(every_fold, _MOST_FOLDS)
    yield layer_table(folds, measure, labels, cell).html()
    yield from map(note, left_out(len(folds), len(every_fold), "kind", "the worst"))
    opened = [(fold, parts) for fold in folds if len(parts := by_module(fold.layers)) > 1]
    rows = min(_MOST_UNFOLDED_CELLS // len(labels), _MOST_UNFOLDED_ROWS)
    unfolded = []
    for fold, modules in opened:
        shown = worst_of(modules, max(rows // len(opened), 2))
        table = layer_table(shown, measure, labels, cell).html()
        notes = map(note, left_out(len(shown), len(modules), "module", "the worst"))
        summary = f"{words.name_text(fold.name)}: its {counted(len(modules), 'module')}"
        unfolded.append(details(summary, table, *notes))
    if unfolded:
        yield details("Block by block", *unfolded)
    if report.output.sequences:
        each_step = thinned(steps(report.layers), _MOST_FOLDS)
        by_step = layer_table(each_step, measure, labels, cell)
        yield details(
            "The last layer, step by step",
            Table(["from step", *by_step.heading[1:]], by_step.rows).html(),
        )


def _counts(counts: dict[str, int]) -> str:
    return listed((f"{count:,} {name}" for name, count in counts.items()), most=4) or "none"


def _evidence(report: NetworkDrift) -> Table:
    rows: list[list[str | Cell]] = [
        [
            label_cell(report, x.label),
            ", ".join(x.instructions),
            *map(_counts, (x.evidence, x.native)),
        ]
        for x in list(report.gpus.values())[:_MOST_ROWS]
    ]
    return Table(["GPU", "instructions", "plans", "run by the CPU"], rows)


def report_page(report: NetworkDrift) -> str:
    terms = (tag("p", tag("strong", term), f": {meaning}") for term, meaning in _TERMS.items())
    return page(
        f"Numerical drift of {shortened(report.model, 2 * words.LONGEST_NAME)}",
        words.opening(report),
        *map(_html, sections(report, _MOST_ROWS, _MOST_CHANGES)),
        note(words.method(report)),
        tag("h2", "Where the error comes from"),
        note(
            f"Relative errors against {words.reference_text(report)}, each in the worst of a "
            "layer's calls. A plot has no mark for an error of 0, and a cross for infinities or "
            "NaNs. Point at a table's cell for more.",
            *(f" {each}" for each in left_out(MOST_GPUS, len(report.gpus), "GPU", "the first")),
        ),
        tag("div", *svg_panels(report), class_="plots"),
        tag("h3", "Error that a layer adds"),
        *_layer_tables(report, "added"),
        tag("h2", "More"),
        details("Error built up, as tables", *_layer_tables(report, "built_up")),
        details("How the products ran", _evidence(report).html()),
        details("What the terms mean", *terms),
        style=_STYLE,
    )
