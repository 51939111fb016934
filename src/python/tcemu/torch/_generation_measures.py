"""Holds one prompt's tokens against another run's."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ._generation_decoding import Contest, Decoder, Trace
from ._generation_report import Answer, Divergence, Rival, Token

# The runners-up whose distance from the winner is followed from run to run.
_RIVALS = 3
# A variant that agrees runs for this many tokens at least, to show how far margins move.
_LEAST_FOLLOWED = 16


def first_difference(one: Trace, other: Trace) -> int | None:
    pairs = enumerate(zip(one.ids, other.ids, strict=False))
    return next((index for index, (x, y) in pairs if x != y), None)


def _shifts(there: Contest, here: Contest) -> Iterator[float]:
    winner, *rivals = there.ids[: 1 + _RIVALS].tolist()
    for rival in rivals:
        before, after = there.lead(winner, rival), here.lead(winner, rival)
        if before is not None and after is not None and math.isfinite(after - before):
            yield abs(after - before)


def _largest_shift(reference: Trace, trace: Trace) -> float | None:
    # After the first difference, the two continue different texts.
    last = first_difference(reference, trace)
    shared = zip(
        reference.contests[: None if last is None else last + 1], trace.contests, strict=False
    )
    return max((each for pair in shared for each in _shifts(*pair)), default=None)


def earliest(*indices: int | None) -> int | None:
    return min((each for each in indices if each is not None), default=None)


class Doubts:
    """What other plausible orders of sums do to one run's traces.

    Rounding noise is chaotic, so the card's own order will not flip the very tokens that these few
    do. It moves the margins about as far, and so any token whose margin lies within that may flip.
    """

    def __init__(self, traces: Sequence[Trace]) -> None:
        self._traces, self._shift = traces, -math.inf
        self._margins = [np.array([each.margin for each in x.contests]) for x in traces]
        self._flips: list[int | None] = [None] * len(traces)

    def follow(self, prompt: int, variant: Trace) -> bool:
        """Takes in a variant's newest token. Returns whether its later ones would add little."""
        own, step = self._traces[prompt], len(variant.ids) - 1
        if step < 0:
            return False
        flip = first_difference(own, variant)
        self._flips[prompt] = earliest(self._flips[prompt], flip)
        if variant.contests and flip in (None, step):
            self._shift = max([self._shift, *_shifts(own.contests[step], variant.contests[step])])
        unsure = self.unsure_from(prompt)
        is_settled = unsure is not None and step >= max(unsure, _LEAST_FOLLOWED)
        return flip is not None or variant.ended or is_settled

    def unsure_from(self, prompt: int) -> int | None:
        within = np.flatnonzero(self._margins[prompt] <= self._shift)
        return earliest(*within[:1].tolist(), self._flips[prompt])


def _tokens(decoder: Decoder, trace: Trace) -> Iterator[Token]:
    for index, (token, start) in enumerate(zip(trace.ids, decoder.starts(trace.ids), strict=True)):
        runner_up = margin = None
        if trace.contests:
            contest = trace.contests[index]
            runner_up, margin = decoder.name(int(contest.ids[1])), contest.margin
        yield Token(index, token, decoder.name(token), start, runner_up, margin)


def _divergence(
    decoder: Decoder, was: Token, now: Token, reference: Trace, trace: Trace
) -> Divergence:
    if not trace.contests:
        return Divergence(now.index, was, now, None, None, ())
    there, here = reference.contests[now.index], trace.contests[now.index]
    best = [was.id, now.id, *there.ids[:_RIVALS].tolist(), *here.ids[:_RIVALS].tolist()]
    rivals = (Rival(x, decoder.name(x), there.score(x), here.score(x)) for x in dict.fromkeys(best))
    margins = there.lead(was.id, now.id), here.lead(now.id, was.id)
    return Divergence(now.index, was, now, *margins, tuple(rivals))


def answer(
    decoder: Decoder, trace: Trace, unsure_from: int | None, reference: tuple[Trace, Answer] | None
) -> Answer:
    text, tokens = decoder.text(trace.ids), tuple(_tokens(decoder, trace))
    if reference is None:
        return Answer(text, tokens, trace.ended, None, None, unsure_from, None)
    other, theirs = reference
    divergence, doubt = None, earliest(unsure_from, theirs.unsure_from)
    if (index := first_difference(other, trace)) is not None:
        divergence = _divergence(decoder, theirs.tokens[index], tokens[index], other, trace)
        doubt = doubt if doubt is not None and doubt < index else None
    shift = _largest_shift(other, trace)
    return Answer(text, tokens, trace.ended, divergence, shift, unsure_from, doubt)
