"""The tables of a NetworkDrift, and its printed form."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._statistics import Difference, figure_cell, share_cell, ulps_cell
from .._page import Cell, Table, gpu_label, join, tag, verbatim
from .._wording import counted, listed, shortened, trust_sentences, wrapped
from . import _words as words
from ._fold import FEW_ROWS, Fold, folded, worst_of
from ._report import Measure, NetworkDrift, Parting, Spread

_LONGEST_LABEL = 24
_PRINTED_ROWS, _PRINTED_COLUMNS, _PRINTED_CHANGES = 10, 6, 5
_PRINTED_TEXT, _TEXT_ON_A_PAGE, _TEXT_BEFORE_A_CHANGE = 64, 400, 20  # Characters.


class Section(NamedTuple):
    title: str
    table: Table
    notes: Sequence[str] = ()


def label_text(label: str) -> str:
    return shortened(label, _LONGEST_LABEL)


def label_cell(report: NetworkDrift, label: str) -> Cell:
    text = label_text(label)
    return Cell(text, gpu_label(text, list(report.gpus).index(label)))


def error_cell(found: Difference | None) -> str:
    if found is not None and found.nonfinite:
        return f"{found.nonfinite} inf/nan"
    return figure_cell(found.relative if found else None)


def _range_text(ends: tuple[Any, Any], write: Callable[[Any], str]) -> str:
    return " to ".join(dict.fromkeys(map(write, ends)))


def _spread_cells(report: NetworkDrift, spread: Spread | None) -> dict[str, str]:
    """By heading. A zero that rests on a guess is never shown bare."""
    output, (total, _) = report.output, words.could_change(report)
    names = [">relative"] * bool(output.format) + [">least cosine"] * (output.kind == "embeddings")
    changed = ">neighbours changed" if output.kind == "embeddings" else ">changed"
    changed = ">texts changed" if output.sequences else changed
    names += [changed] * bool(total) + [">first at token"] * bool(output.sequences)
    cells = {}
    if spread:
        cells[changed] = f"{_range_text(spread.changed, '{:,}'.format)} of {total:,}"
        if spread.first_step is not None:
            cells[">first at token"] = f"{spread.first_step + 1:,}"
        if spread.cosine:
            cells[">least cosine"] = _range_text(spread.cosine, words.cosine_text)
        if spread.relative:
            cells[">relative"] = _range_text(spread.relative, figure_cell)
        if spread.nonfinite[1]:
            cells[">relative"] = f"{_range_text(spread.nonfinite, '{:,}'.format)} inf/nan"
        # Variants can all take one plan by chance. Tokens alone can stay though the sums change.
        is_uninformed = spread.unknown and (spread.orders == 1 or spread.relative is not None)
        if words.is_zero(spread) and is_uninformed:
            cells = dict.fromkeys(cells, "not known")
        elif words.is_zero(spread) and not spread.exact:
            cells[names[0]] += " (assumed)"
    return {name: cells.get(name, "-") for name in names}


def _breakable(cell: str | Cell) -> str | Cell:
    """In a narrow window a range may take two lines."""
    if isinstance(cell, Cell) or " to " not in cell:
        return cell
    least, _, most = cell.partition(" to ")
    return Cell(cell, join([tag("span", f"{least} to"), " ", tag("span", most)]))


def _name_cell(text: str) -> Cell:
    return Cell(text, tag("div", text, class_="name"))


def _section(title: str, rows: list[dict[str, Any]], total: int, notes: Sequence[str]) -> Section:
    """`rows` are the first of `total`, each with its cells by heading."""
    more = [f"{counted(total - len(rows), 'more row')} in to_json()."] * (total > len(rows))
    heading = [name for name in rows[0] if any(row[name] != "-" for row in rows)]
    table = Table(heading, [[_breakable(row[name]) for name in heading] for row in rows])
    return Section(title, table, [*more, *filter(None, notes)])


def _add_partings(
    report: NetworkDrift, rows: list[dict[str, Any]], given: Sequence[Parting | None]
) -> list[str]:
    """Unless the opening has said it. Returns the column's footnotes."""
    partings = [each for each in given if each]
    if set(partings) <= {words.common_parting(report)}:
        return []
    for row, parting in zip(rows, partings, strict=True):
        row["they first part at"] = _name_cell(words.parting_text(parting))
    return [f"{mark} {text}" for mark, text in words.doubts_about(partings)]


def _pairs(report: NetworkDrift, most: int) -> Section:
    pairs = report.pairs[:most]
    rows = [
        {"GPU": label_cell(report, x.first), "and": label_cell(report, x.second)}
        | _spread_cells(report, x.spread)
        for x in pairs
    ]
    notes = _add_partings(report, rows, [x.parting for x in pairs])
    return _section("Between GPUs", rows, len(report.pairs), notes)


def _against_reference(report: NetworkDrift, most: int) -> Section:
    gpus, rows = list(report.gpus.values())[:most], []
    for gpu in gpus:
        row: dict[str, Any] = {"GPU": label_cell(report, gpu.label)}
        row |= _spread_cells(report, gpu.spread)
        if report.output.format:
            found = gpu.logits
            row |= {">differ": share_cell(found), ">ULPs": ulps_cell(found)}
            if found and not found.differing and gpu.spread and not gpu.spread.exact:
                row[">differ"] += " (assumed)"
            row[">largest"] = figure_cell(found.max_absolute if found else None)
        rows.append(row)
    notes = _add_partings(report, rows, [gpu.parting for gpu in gpus])
    return _section(f"Against {words.reference_text(report)}", rows, len(report.gpus), notes)


def _batches(report: NetworkDrift, most: int) -> Section:
    batches = [(gpu, batch) for gpu in report.gpus.values() for batch in gpu.batches]
    rows, doubts = [], {}
    for gpu, batch in batches[:most]:
        is_open = batch.spread is not None and batch.spread.unknown
        differing = "not known" if is_open else f"{batch.differing_rows:,} of {batch.rows:,}"
        row = {"GPU": label_cell(report, gpu.label), ">batch": f"{batch.size:,}"}
        rows.append(row | _spread_cells(report, batch.spread) | {">rows differ": differing})
        if batch.trust != gpu.trust:
            doubts[f"{label_text(gpu.label)} at {batch.size:,}"] = batch.trust
    title = f"In batches of other sizes, against the given one of {batches[0][1].rows:,}"
    return _section(title, rows, len(batches), [trust_sentences(doubts)])


def _output_sections(report: NetworkDrift, most: int) -> Iterator[Section]:
    if words.has_nothing_to_compare(report):
        return
    if report.pairs:
        yield _pairs(report, most)
    yield _against_reference(report, most)
    if any(gpu.batches for gpu in report.gpus.values()):
        yield _batches(report, most)


def _choice_text(number: int, text: str | None) -> str:
    return str(number) if text is None else repr(words.name_text(text))


def _text_cell(text: str, rivals: Iterable[str]) -> Cell:
    """A long text is shown from a little before it and its rivals part."""
    columns = enumerate(itertools.zip_longest(*rivals))
    same = next((i for i, characters in columns if len(set(characters)) > 1), 0)

    def excerpt(length: int) -> str:
        start = max(same - _TEXT_BEFORE_A_CHANGE, 0) if len(text) > length else 0
        return "…" * bool(start) + text[start : start + length] + "…" * (len(text) > start + length)

    on_a_page = verbatim(excerpt(_TEXT_ON_A_PAGE).replace("\n", "↵"))
    return Cell(repr(excerpt(_PRINTED_TEXT)), on_a_page)


def _texts_section(report: NetworkDrift, most: int) -> Section | None:
    """Those who wrote the same share a line, and the rows that have changed come first."""
    writers = [{text: ["the reference"]} for text in report.reference_texts]
    for gpu in report.gpus.values():
        for texts, text in zip(writers, gpu.texts, strict=False):
            texts.setdefault(text, []).append(label_text(gpu.label))
    order = sorted(range(len(writers)), key=lambda row: len(writers[row]) == 1)
    lines = [(row, text, who) for row in order for text, who in writers[row].items()]
    rows = [
        {
            ">row": f"{row:,}" if len(writers) > 1 else "-",
            "from": "all" if len(who) > len(report.gpus) else listed(who, 2),
            "text": _text_cell(text, writers[row]),
        }
        for row, text, who in lines[:most]
    ]
    return _section("What was generated", rows, len(lines), []) if rows else None


def _changes_section(report: NetworkDrift, most: int) -> Section | None:
    """Every GPU's first changes come before any GPU's later ones."""
    if report.output.kind == "values":
        return None
    lists = {
        x.label: x.similarity.neighbours if x.similarity else x.changes
        for x in report.gpus.values()
    }
    each = math.ceil(most / max(sum(map(bool, lists.values())), 1))
    rows = []
    for label, change in [(x, change) for x in lists for change in lists[x][:each]][:most]:
        where = str(list(change.index))
        if report.output.sequences:
            where = f"token {change.index[0] + 1:,} of row {change.index[1]:,}"
        was, now = (
            _choice_text(change.was, change.was_text),
            _choice_text(change.now, change.now_text),
        )
        cells = label_cell(report, label), where, was, now, figure_cell(change.margin)
        rows.append(dict(zip(("GPU", "at", "was", "now", ">margin"), cells, strict=True)))
    things = "tokens" if report.output.kind == "tokens" else f"{words.could_change(report)[1]}s"
    title = f"Changed {things}, against {words.reference_text(report)}"
    return _section(title, rows, sum(map(len, lists.values())), []) if rows else None


def layer_table(
    folds: Sequence[Fold],
    measure: Measure,
    labels: Sequence[str],
    cell: Callable[[Difference | None], str | Cell] = error_cell,
) -> Table:
    heading = ["layer", "operator", ">calls", *(f">{label_text(label)}" for label in labels)]
    rows = [
        [
            _name_cell(words.name_text(fold.name)),
            words.name_text(fold.operator),
            f"{len(fold.layers):,}",
            *(cell(fold.worst(measure, label)) for label in labels),
        ]
        for fold in folds
    ]
    return Table(heading, rows)


def left_out(shown: int, total: int, thing: str, how: str) -> list[str]:
    return [f"These are {how} {shown:,} of {counted(total, thing)}."] * (shown < total)


def _layers(report: NetworkDrift) -> Section:
    folds, labels = folded(report.layers), list(report.gpus)[:_PRINTED_COLUMNS]
    added = layer_table(worst_of(folds, FEW_ROWS), "added", labels)
    built_up = layer_table([Fold("", "", list(report.layers))], "built_up", labels)
    last = ["(the most that builds up)", "", "", *built_up.rows[0][3:]]
    notes = left_out(len(added.rows), len(folds), "kind", "the worst")
    notes += left_out(len(labels), len(report.gpus), "GPU", "the first")
    title = "Relative error that a layer adds, in the worst of its calls"
    return Section(title, Table(added.heading, [*added.rows, last]), notes)


def sections(report: NetworkDrift, rows: int, changes: int) -> list[Section]:
    """All that is about the output. The numbers are the most rows that a table may have."""
    texts, changed = _texts_section(report, changes), _changes_section(report, changes)
    return list(filter(None, [texts, *_output_sections(report, rows), changed]))


def printed(report: NetworkDrift) -> str:
    blocks = list(map(wrapped, words.opening(report)))
    for title, table, notes in *sections(report, _PRINTED_ROWS, _PRINTED_CHANGES), _layers(report):
        blocks.append("\n".join([wrapped(title), str(table), *map(wrapped, notes)]))
    return "\n\n".join([*blocks, wrapped(words.method(report))])
