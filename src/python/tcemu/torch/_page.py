"""What the reports' pages share: the shell and its style, escaping, tables and colours.

Every `str` that is given to a function here is the user's text. Only `Html` is markup.
"""

import html
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from .._terminal import format_table, printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem; line-height: 1.25; margin: 0 0 .75rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .25rem }
h3 { font-size: 1rem; margin: 1.25rem 0 .25rem }
p { margin: .25rem 0 .75rem }
.verdict { background: #f1f5f9; border-left: 4px solid #0072b2; padding: .6rem 1rem .1rem;
           margin-bottom: .75rem }
.verdict > :first-child { font-size: 1.1rem; font-weight: 600 }
.note, footer { color: #555 }
footer { margin-top: 2.5rem; font-size: 13px }
.wide { overflow-x: auto; margin-bottom: .75rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums;
        overflow-wrap: normal }
th, td { padding: .2rem .6rem; text-align: left; vertical-align: top;
         border-bottom: 1px solid #e5e5e5 }
th { border-bottom-color: #888; vertical-align: bottom }
.figure { text-align: right; white-space: nowrap }
.gpu { white-space: nowrap }
.verbatim { white-space: pre-wrap; font: 13.5px/1.5 ui-monospace, monospace }
details { margin: .4rem 0 }
summary { cursor: pointer; color: #005a8e }
"""


class Look(NamedTuple):
    """How one GPU is drawn. The shape tells it apart without the colour."""

    colour: str
    marker: str  # matplotlib's.
    glyph: str


# Okabe and Ito's colours, which stay apart for colour-blind readers. Their orange, which is the
# nearest to another, comes last.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#56b4e9", "#e69f00")
_SHAPES = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("*", "★"))


def look(index: int) -> Look:
    """Of the GPU at this place in a report. The first 42 all differ."""
    return Look(_COLOURS[index % len(_COLOURS)], *_SHAPES[index % len(_SHAPES)])


class Html(str):
    """Markup. Any operation of `str` gives plain text again, so a slip is escaped, not run."""

    __slots__ = ()


def join(parts: Iterable[str]) -> Html:
    return Html("".join(x if isinstance(x, Html) else html.escape(printable(x)) for x in parts))


def tag(name: str, /, *content: str, **attributes: str) -> Html:
    """An element. An attribute's name loses a final underscore, as in `class_`."""
    pairs = ((key.removesuffix("_"), value) for key, value in attributes.items() if value)
    written = "".join(f' {key}="{html.escape(printable(value))}"' for key, value in pairs)
    return Html(f"<{name}{written}>{join(content)}</{name}>")


def verbatim(text: str) -> Html:
    """A prompt or generated text, with its spaces and lines. Other controls show as escapes."""
    kept = "\n\t\u00a0\u200c\u200d\u3000"  # Spaces and joiners that ordinary writing needs.
    shown = "".join(c if c.isprintable() or c in kept else repr(c)[1:-1] for c in text)
    return Html(f'<span class="verbatim">{html.escape(shown)}</span>')


def note(*content: str) -> Html:
    return tag("p", *content, class_="note")


def details(summary: str, *content: str) -> Html:
    """It opens on demand, without a script."""
    return tag("details", tag("summary", summary), *content)


def gpu_label(label: str, index: int) -> Html:
    """A GPU's label, after its coloured shape."""
    colour, _, glyph = look(index)
    return tag("span", tag("span", f"{glyph} ", style=f"color: {colour}"), label, class_="gpu")


class Cell(NamedTuple):
    """A table's cell that is more than text on a page. The terminal gets only `text`."""

    text: str
    html: Html | None = None
    style: str = ""
    title: str = ""


@dataclass(frozen=True)
class Table:
    """`str` gives it for the terminal. A heading that begins with ">" is aligned to the right."""

    heading: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]

    def __str__(self) -> str:
        heading = "|".join(printable(name).replace("|", "¦") for name in self.heading)
        return format_table(heading, ([_as_cell(x).text for x in row] for row in self.rows))

    def html(self) -> Html:
        classes = ["figure" * name.startswith(">") for name in self.heading]

        def line(kind: str, row: Iterable[str | Cell]) -> Html:
            cells = (
                tag(kind, cell.html or cell.text, class_=how, style=cell.style, title=cell.title)
                for cell, how in zip(map(_as_cell, row), classes, strict=True)
            )
            return Html(f"<tr>{join(cells)}</tr>\n")

        heading = line("th", (name.removeprefix(">") for name in self.heading))
        body = (line("td", row) for row in self.rows)
        return tag("div", tag("table", heading, *body), class_="wide")


def _as_cell(given: str | Cell) -> Cell:
    return given if isinstance(given, Cell) else Cell(given)


def page(title: str, verdict: Sequence[str], *sections: str, style: str = "") -> str:
    """A page that needs no other file and no script. `verdict` is its opening paragraphs."""
    opening = tag("div", *(tag("p", each) for each in verdict if each), class_="verdict")
    body = "\n".join(join([each]) for each in (tag("h1", title), opening, *sections))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
{tag("title", title)}
<style>{_STYLE}{style}</style>
</head>
<body>
{body}
<footer>Emulated on a CPU by tcemu {__version__}.</footer>
</body>
</html>
"""


def saved(text: str, path: str | os.PathLike[str] | None) -> str:
    """Returns a page, and writes it if there is a path."""
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
