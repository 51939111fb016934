"""The HTML page of a NetworkDrift."""

import base64
import html
import math
from collections.abc import Iterator

from .. import __version__
from .._statistics import Difference, figure_cell, share_cell, ulps_cell
from .._terminal import printable
from ._drift_plot import as_svg, draw
from ._drift_report import MEASURES, Measure, NetworkDrift, Table

_MOST_CHANGES = 20  # For each GPU.

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin-bottom: .25rem }
h2 { font-size: 1.15rem; margin: 2.25rem 0 .25rem }
p { color: #555; margin: .25rem 0 .75rem }
img { width: 100% }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums;
        overflow-wrap: normal }
th, td { padding: .2rem .7rem; text-align: left; border-bottom: 1px solid #e5e5e5 }
th { border-bottom-color: #888 }
.figure { text-align: right; white-space: nowrap }
"""
_NOTES = {
    "logits": "The share of logits that differ, their distance in ULPs (median / 99th percentile / "
    "largest), the largest and the relative error, and the changed predictions.",
    "changes": "The margin is the reference's lead of its own class over the new one.",
    "plot": "Relative errors are in the Frobenius norm. A gap is a layer with no error, and a "
    "cross one with infinities or NaNs.",
    "added": "Each layer is given the reference's input. Point at a cell for its other figures.",
    "built_up": "Each layer is given what the layers before it made on the same GPU.",
    "evidence": "Only a recorded plan gives the card's bytes, and operators other than products "
    "are the CPU's. So these figures show the size of a card's errors, not its very bits.",
}

# Attributes of the cells, by row and column.
Marks = dict[tuple[int, int], str]


def _text(text: str) -> str:
    return html.escape(printable(text))


def _section(table: Table, note: str, marks: Marks | None = None) -> str:
    if not table.rows:
        return ""
    aligned = [' class="figure"' * name.startswith(">") for name in table.heading]
    names = [_text(name.removeprefix(">")) for name in table.heading]
    lines = ["".join(f"<th{how}>{name}</th>" for how, name in zip(aligned, names, strict=True))]
    for i, row in enumerate(table.rows):
        extras = [how + (marks or {}).get((i, j), "") for j, how in enumerate(aligned)]
        cells = zip(extras, row, strict=True)
        lines.append("".join(f"<td{extra}>{_text(cell)}</td>" for extra, cell in cells))
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    heading = f"<h2>{_text(table.title)}</h2>\n" + f"<p>{note}</p>\n" * bool(note)
    return f'{heading}<div class="wide"><table>\n{body}</table></div>\n'


def _details(found: Difference) -> str:
    return _text(
        f"{share_cell(found)} of {found.count} {found.format} values differ; ULPs "
        f"{ulps_cell(found)}; largest error {figure_cell(found.max_absolute)}; bias "
        f"{figure_cell(found.bias)}"
    )


def _layer_marks(report: NetworkDrift, measure: Measure) -> Marks:
    """Shades each error by its logarithm, between the table's least and largest."""
    cells: dict[tuple[int, int], Difference] = {
        (i, j): found
        for i, layer in enumerate(report.layers)
        for j, found in enumerate(getattr(layer, measure).values(), 2)
        if found is not None
    }
    logs = {at: math.log10(x.relative) for at, x in cells.items() if 0 < x.relative < math.inf}
    low, high = min(logs.values(), default=0), max(logs.values(), default=0)
    marks = {}
    for at, found in cells.items():
        depth = 0.5 * (logs.get(at, low) - low) / max(high - low, 1)
        shade = "#f4a6a6" if found.nonfinite else f"rgb(230 159 0 / {depth:.2f})"
        marks[at] = f' style="background: {shade}" title="{_details(found)}"'
    return marks


def _change_rows(report: NetworkDrift) -> Iterator[list[str]]:
    for gpu in report.gpus.values():
        for change in gpu.changes[:_MOST_CHANGES]:
            classes = str(change.was), str(change.now)
            yield [gpu.label, str(list(change.index)), *classes, figure_cell(change.margin)]
        if len(gpu.changes) > _MOST_CHANGES:
            yield [gpu.label, f"and {len(gpu.changes) - _MOST_CHANGES} more", "", "", ""]


def page(report: NetworkDrift) -> str:
    title = f"Numerical drift of {_text(report.model)}"
    reference = _text(report.reference)
    if report.reference == "f64":
        reference = "f64: the same model, with every product summed in f64"
    image = base64.b64encode(as_svg(draw(report))).decode()
    heading = ["GPU", "index", ">was", ">now", ">margin"]
    changes = Table("Changed predictions", heading, list(_change_rows(report)))
    sections = [
        _section(report._logit_table(), _NOTES["logits"]),
        f"<h2>Layer by layer</h2>\n<p>{_NOTES['plot']}</p>\n",
        f'<img alt="A plot of the two tables of layers" src="data:image/svg+xml;base64,{image}">\n',
        _section(changes, _NOTES["changes"]),
        _section(report._pair_table(), ""),
        *(_section(report._layer_table(m), _NOTES[m], _layer_marks(report, m)) for m in MEASURES),
        _section(report._evidence_table(), _NOTES["evidence"]),
    ]
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{title}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{title}</h1>
<p>Emulated by tcemu {__version__}. The reference is {reference}.</p>
{"".join(sections)}</body>
</html>
"""
