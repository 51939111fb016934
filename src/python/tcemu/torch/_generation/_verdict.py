"""The sentences that say whether generated text changes, and how surely."""

from collections.abc import Sequence
from typing import NamedTuple

from .._wording import listed, shortened
from ._measures import earliest, first_difference
from ._report import Generation

LONGEST_LABEL = 48
_MOST_NAMED = 3
_OUTCOMES = {
    "changes": "changes on {}",
    "probably changes": "probably changes on {}",
    "may change": "may change on {}",
    "same": "is the same on {}",
    "none found": "showed no change on {}, though the real cards may differ",
}


def label(run: Generation) -> str:
    return shortened(run.label, LONGEST_LABEL)


def names(runs: Sequence[Generation], among: Sequence[Generation], most: int) -> str:
    """A GPU's name stands for all of its runs."""
    others = {run.gpu for run in among if not any(run is each for each in runs)}
    found = (label(x) if x.gpu in others else shortened(x.gpu, LONGEST_LABEL) for x in runs)
    return listed(dict.fromkeys(found), most)


class Contrast(NamedTuple):
    """One run's text, against another's."""

    run: Generation
    base: Generation
    changes: dict[int, int]  # For each prompt that changed, the first token that did.

    @property
    def unsure(self) -> list[Generation]:
        return [each for each in (self.run, self.base) if each.unsure_from is not None]

    @property
    def outcome(self) -> str:
        is_known = self.run.exact and self.base.exact
        if self.changes:
            return "changes" if is_known else "probably changes"
        if self.unsure:
            return "may change"
        return "same" if is_known else "none found"


def contrast(run: Generation, base: Generation) -> Contrast:
    found = (first_difference(x.ids, y.ids) for x, y in zip(run.answers, base.answers, strict=True))
    return Contrast(run, base, {prompt: x for prompt, x in enumerate(found) if x is not None})


def _extent(alike: Sequence[Contrast]) -> str:
    if changed := {prompt for each in alike for prompt in each.changes}:
        first = min(index for each in alike for index in each.changes.values())
        prompts = len(alike[0].run.answers)
        share = f"for {len(changed):,} of {prompts:,} prompts, " * (prompts > 1)
        return f" ({share}first at token {first})"
    if unsure := [run for each in alike for run in each.unsure]:
        start = earliest(*(run.unsure_from for run in unsure))
        whose = listed(dict.fromkeys(shortened(x.gpu, LONGEST_LABEL) for x in unsure), _MOST_NAMED)
        return f" (from token {start}, as the order of sums is not recorded for {whose})"
    return ""


def _clauses(contrasts: Sequence[Contrast], among: Sequence[Generation]) -> str:
    return "; it ".join(
        words.format(names([x.run for x in alike], among, _MOST_NAMED) + _extent(alike))
        for outcome, words in _OUTCOMES.items()
        if (alike := [each for each in contrasts if each.outcome == outcome])
    )


def verdict(runs: Sequence[Generation]) -> str:
    reference, *others = runs
    if not others:
        return f"Only {label(reference)} ran, so there is nothing to compare its text with."
    clauses = _clauses([contrast(run, reference) for run in others], runs)
    return f"Compared with {label(reference)}, the text {clauses}."


def batch_verdict(runs: Sequence[Generation]) -> str | None:
    """None unless it adds to `verdict`, which holds every run against the first alone."""
    size = runs[0].batch_size
    bases = {(run.gpu, run.format): run for run in runs if run.batch_size == size}
    others = [run for run in runs if run.batch_size != size]
    if len(bases) == 1 or not others:
        return None
    clauses = _clauses([contrast(run, bases[run.gpu, run.format]) for run in others], others)
    return f"Compared with the same GPU and format at batch {size}, the text {clauses}."
