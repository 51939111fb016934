"""The page of a comparison of generated text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from .._page import Html, Table, details, join, note, page, tag, verbatim
from .._wording import counted, shortened
from . import _text as words
from ._report import Answer, Divergence, Generation, GenerationComparison, Token
from ._verdict import label, names

# What keeps a page under 1 MB: the bytes for all prompts, and the most that one text may take.
_BYTES, _ROWS = 700_000, 120
_TOKENS, _CONTEXT, _CHARACTERS, _PROMPT = 400, 60, 80, 4000
_OPEN = 8  # Prompts after so many start folded.
# A token is shaded if its margin is no more than one of these.
_SHADES = (("tie", 0.0), ("near", 0.25), ("close", 1.0))
_STYLE = """
.prompt, .text { border: 1px solid #ddd; border-radius: 4px; padding: .5rem .7rem; margin: .3rem 0 }
.prompt { background: #f7f7f7; max-height: 12rem; overflow-y: auto }
.shared { color: #666 }
.tie { background: #6db6e3; text-decoration: underline double }
.near { background: #a9d6f2; text-decoration: underline }
.close { background: #e0f0fa }
.first { background: #ffd9a8; outline: 2px solid #b34700; font-weight: 700; color: #000 }
.tie, .near, .close { color: #000 }
.unseen { color: #444; font-style: italic }
section { margin: 0 0 1.25rem }
td { white-space: pre }
th.figure { white-space: normal }
"""


def _shade(token: Token) -> str:
    margin = math.inf if token.margin is None else token.margin
    return next((name for name, most in _SHADES if margin <= most), "")


def _marked(token: Token, piece: str, shade: str) -> Html:
    # The end of the text, a part of a character and a bare newline would leave nothing to shade.
    name = token.text if not piece else "↵" if not piece.strip("\n") else ""
    unseen = [tag("span", shortened(name, _CHARACTERS), class_="unseen")] * bool(name)
    about = words.close_call(token) if token.runner_up is not None else f"token {token.index}"
    return tag("span", *unseen, verbatim(piece), class_=shade, title=about)


def _text(answer: Answer, focus: int) -> Html:
    """At most `_TOKENS` of it, among them the token `focus`."""
    first = answer.divergence.index if answer.divergence else None
    start = max(0, min(focus - _CONTEXT, len(answer.tokens) - _TOKENS))
    ends = [*(token.start for token in answer.tokens[1:]), len(answer.text)]
    shown = list(zip(answer.tokens, ends, strict=True))[start : start + _TOKENS]

    def kind(pair: tuple[Token, int]) -> str:
        if first is None or pair[0].index > first:
            return _shade(pair[0])
        return "first" if pair[0].index == first else _shade(pair[0]) or "shared"

    parts: list[str] = [f"({counted(start, 'token')} before) "] * (start > 0)
    for shade, pairs in groupby(shown, kind):
        pieces = [(x, shortened(answer.text[x.start : end], _CHARACTERS)) for x, end in pairs]
        if shade in ("", "shared"):
            parts.append(tag("span", verbatim("".join(x for _, x in pieces)), class_=shade))
        else:
            parts += [_marked(token, piece, shade) for token, piece in pieces]
    after = len(answer.tokens) - start - len(shown)
    parts += [f" (and {counted(after, 'token')} more)"] * (after > 0)
    return tag("div", *parts, class_="text")


def _rivals(found: Divergence, run: Generation, reference: Generation) -> Html:
    rows = [
        [words.quoted(x.text), words.figure(x.reference_score, 7), words.figure(x.score, 7)]
        for x in found.rivals
    ]
    heading = ["token", *(f">score on {label(each)}" for each in (reference, run))]
    return Table(heading, rows).html()


def _close_calls(runs: Sequence[Generation], prompt: int) -> Html:
    """The first run's, with the margin that each run had there while it had the same text."""
    calls, runs = runs[0].answers[prompt].close_calls(8), runs[:12]
    rows = []
    for call in calls:
        tokens = (run.answers[prompt].agreed[call.index : call.index + 1] for run in runs)
        margins = [
            "flips"
            if (found := run.answers[prompt].divergence) and found.index == call.index
            else words.figure(there[0].margin if there else None)
            for run, there in zip(runs, tokens, strict=True)
        ]
        rivals = words.quoted(call.text), words.quoted(call.runner_up or "")
        rows.append([str(call.index), *rivals, *margins])
    heading = [">token", "chosen", "runner-up", *(f">{label(run)}" for run in runs)]
    table = Table(heading, rows).html()
    return details("The closest calls, and their margins in each run", table) if rows else join([])


def _texts(report: GenerationComparison, prompt: int) -> Iterator[Html]:
    reference = report.reference
    found = (run.answers[prompt].divergence for run in report.runs)
    earliest = min((each.index for each in found if each), default=0)
    for runs in words.alike(report, prompt):
        answer, whose = runs[0].answers[prompt], names(runs, report.runs, 24)
        change = answer.divergence
        parts = [tag("h3", whose), _text(answer, change.index if change else earliest)]
        remarks = [words.flip(change, runs[0])] if change else []
        if said := " ".join([*remarks, words.doubt(runs, report.runs, prompt)]).strip():
            parts.append(tag("p", said))
        if change and change.rivals:
            parts.append(details("Its rivals", _rivals(change, runs[0], reference)))
        if runs[0] is reference:
            parts.append(_close_calls(report.runs, prompt))
        yield tag("section", *parts)


def _fitting(parts: Iterable[Html], room: int) -> Iterator[Html]:
    for part in parts:
        room -= len(part.encode())
        if room < 0:
            return
        yield part


def _prompt(report: GenerationComparison, prompt: int, is_open: bool) -> Html:
    given, count = report.prompts[prompt], len(words.alike(report, prompt))
    texts = list(_fitting(_texts(report, prompt), _BYTES - 20 * _PROMPT))
    more = map(note, words.left_out(count - len(texts), "text", "the JSON"))
    body = tag("div", verbatim(shortened(given, _PROMPT)), class_="prompt"), *texts, *more
    heading = f"Prompt {prompt}: {counted(count, 'text')}"
    if is_open:
        return join([tag("h2", heading), *body])
    return details(f"{heading}, {words.quoted(given, 80)}", *body)


def generation_page(report: GenerationComparison) -> str:
    order = words.most_telling(report)
    made = (_prompt(report, prompt, place < _OPEN) for place, prompt in enumerate(order))
    shown = dict(zip(order, _fitting(made, _BYTES), strict=False))
    in_order = [*sorted(order[:_OPEN]), *sorted(order[_OPEN:])]
    shades = (
        tag("span", f"{most:g} or less" if most else "a tie", class_=name) for name, most in _SHADES
    )
    key = [
        "In the texts, ",
        tag("span", "the first token that differs", class_="first"),
        " is boxed. Tokens are shaded by their margin: ",
        *(
            part
            for shade, end in zip(shades, (", ", " and ", "."), strict=True)
            for part in (shade, end)
        ),
        " Point at one to see its runner-up.",
    ]
    verdicts = (tag("p", f"{label(x)}: {shortened(x.verdict, 600)}") for x in report.runs)
    return page(
        words.title(report),
        words.opening(report, _ROWS),
        words.overview(report, _ROWS).html(),
        *map(note, words.left_out(len(report.runs) - _ROWS, "run", "the JSON")),
        note(words.legend(report)),
        note(*key),
        details("Each run's verdict in full", *_fitting(verdicts, _BYTES // 10)),
        *(shown[prompt] for prompt in in_order if prompt in shown),
        *map(note, words.left_out(len(order) - len(shown), "prompt", "the JSON")),
        style=_STYLE,
    )
