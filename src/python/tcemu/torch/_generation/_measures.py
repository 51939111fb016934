"""Holds one prompt's tokens against another run's."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ._decoding import Contest, Decoder, Trace
from ._report import Answer, Divergence, Rival, Token

# The runners-up whose distance from the winner is followed from run to run.
_RIVALS = 3
# A variant that agrees runs for this many tokens at least, to show how far margins move.
_LEAST_FOLLOWED = 16


def first_difference(one: Sequence[int], other: Sequence[int]) -> int | None:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (x, y) in pairs if x != y), None)


def _shifts(there: Contest, here: Contest) -> Iterator[float]:
    winner, *rivals = there.ids[: 1 + _RIVALS].tolist()
    for rival in rivals:
        before, after = there.lead(winner, rival), here.lead(winner, rival)
        if before is not None and after is not None and math.isfinite(after - before):
            yield abs(after - before)


def _largest_shift(reference: Trace, trace: Trace) -> float | None:
    # After the first difference, the two continue different texts.
    last = first_difference(reference.ids, trace.ids)
    shared = zip(
        reference.contests[: None if last is None else last + 1], trace.contests, strict=False
    )
    return max((each for pair in shared for each in _shifts(*pair)), default=None)


def earliest(*indices: int | None) -> int | None:
    return min((each for each in indices if each is not None), default=None)


class Orders(NamedTuple):
    """One prompt in one run."""

    trace: Trace
    variants: Sequence[Trace]  # In other plausible orders of sums, as far as they were followed.
    unsure: Sequence[int]  # The tokens that the card's own order may flip, in ascending order.

    @property
    def unsure_from(self) -> int | None:
        return earliest(*self.unsure[:1])


class Doubts:
    """What other plausible orders of sums do to one run's traces.

    Rounding noise is chaotic, so the card's own order will not flip the very tokens that these few
    do. It moves the margins about as far, and so any token whose margin lies within that may flip.
    """

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.spread: float | None = None  # The most that any of them has moved a lead.
        self._traces = traces
        self._margins = [np.array([each.margin for each in x.contests]) for x in traces]
        self._flips: list[set[int]] = [set() for _ in traces]
        self._variants: list[list[Trace]] = [[] for _ in traces]

    def follow(self, prompt: int, variant: Trace) -> bool:
        """Takes in a variant's newest token. Returns whether its later ones would add little."""
        own, step = self._traces[prompt], len(variant.ids) - 1
        if step < 0:
            return False
        if (flip := first_difference(own.ids, variant.ids)) is not None:
            self._flips[prompt].add(flip)
        if variant.contests and flip in (None, step):
            for shift in _shifts(own.contests[step], variant.contests[step]):
                self.spread = max(self.spread or 0.0, shift)
        unsure = self.orders(prompt).unsure_from
        is_settled = unsure is not None and step >= max(unsure, _LEAST_FOLLOWED)
        return flip is not None or variant.ended or is_settled

    def keep(self, prompt: int, variant: Trace) -> None:
        self.follow(prompt, variant)  # Beam search shows its tokens only at the end.
        self._variants[prompt].append(variant)

    def orders(self, prompt: int) -> Orders:
        reach = -math.inf if self.spread is None else self.spread
        unsure = self._flips[prompt].union(np.flatnonzero(self._margins[prompt] <= reach).tolist())
        return Orders(self._traces[prompt], self._variants[prompt], sorted(unsure))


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


def _may_agree(one: Orders, other: Orders, index: int) -> bool:
    """Whether the real cards may not part at `index`: one flips there, or both have before."""
    both_before = all(x.unsure and x.unsure[0] < index for x in (one, other))
    return both_before or index in one.unsure or index in other.unsure


def answer(decoder: Decoder, own: Orders, reference: tuple[Orders, Answer] | None) -> Answer:
    trace = own.trace
    tokens = tuple(_tokens(decoder, trace))
    alone = Answer(decoder.text(trace.ids), tokens, trace.ended, own.unsure_from)
    if reference is None:
        return alone
    other, theirs = reference
    divergence, doubt = None, earliest(own.unsure_from, other.unsure_from)
    if (index := first_difference(other.trace.ids, trace.ids)) is not None:
        divergence = _divergence(decoder, theirs.tokens[index], tokens[index], other.trace, trace)
        doubt = doubt if doubt is not None and doubt < index else None
    pairs = product([other.trace, *other.variants], [trace, *own.variants])
    shifts = [_largest_shift(*pair) for pair in pairs]
    return dataclasses.replace(
        alone,
        divergence=divergence,
        shift=shifts[0],
        most_shift=max((each for each in shifts if each is not None), default=None),
        may_differ_from=doubt,
        may_agree=index is not None and _may_agree(own, other, index),
    )
