"""What compare_generation finds."""

import math
import os
from dataclasses import dataclass
from typing import Any

from ..._report import Report
from ._inputs import type_named


@dataclass(frozen=True, slots=True)
class Token:
    """A new token, and its lead over the runner-up. Beam search has no runners-up."""

    __module__ = "tcemu.torch"

    index: int  # Among the new tokens, from 0.
    id: int
    text: str
    start: int  # Where it begins in its answer's text.
    runner_up: str | None
    margin: float | None  # 0 is a tie, which the lower id wins.


@dataclass(frozen=True)
class Rival:
    """A token's score in two runs. It is None where the token was not among the 64 best."""

    __module__ = "tcemu.torch"

    id: int
    text: str
    reference_score: float | None
    score: float | None


@dataclass(frozen=True)
class Divergence:
    """The first token that differs: the reference has `was`, and this run has `now`."""

    __module__ = "tcemu.torch"

    index: int
    was: Token
    now: Token
    reference_margin: float | None  # The reference's lead of `was` over `now`.
    margin: float | None  # This run's lead of `now` over `was`.
    rivals: tuple[Rival, ...]


@dataclass(frozen=True)
class Answer:
    """What one run made of one prompt."""

    __module__ = "tcemu.torch"

    text: str
    tokens: tuple[Token, ...]
    ended: bool  # By itself, and not for want of more tokens.
    # The first token that the card may choose otherwise, since its order of sums is not known.
    unsure_from: int | None
    # The rest compare it with the reference's answer.
    divergence: Divergence | None = None
    # The most that a token's lead over one of its three nearest rivals moved from the reference's,
    # while they agreed.
    shift: float | None = None
    most_shift: float | None = None  # The same, in any of the orders that were tried.
    # The first token of which either card is unsure, if that comes before any divergence.
    may_differ_from: int | None = None
    may_agree: bool = False  # There is a divergence, but the real cards may not have it.

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]

    @property
    def agreed(self) -> tuple[Token, ...]:
        """The tokens before the first that differs."""
        return self.tokens[: self.divergence.index if self.divergence else None]

    def close_calls(self, count: int = 3) -> list[Token]:
        """Those of `agreed` that came nearest to flipping, the nearest first."""
        contested = (x for x in self.agreed if x.margin is not None and math.isfinite(x.margin))
        return sorted(contested, key=lambda token: token.margin or 0)[:count]


@dataclass(frozen=True)
class Generation:
    """One GPU at one batch size in one format, with an answer for each prompt."""

    __module__ = "tcemu.torch"

    label: str
    gpu: str
    batch_size: int
    format: str
    answers: tuple[Answer, ...]
    exact: bool  # Whether `run.verdict` says that these are the card's bytes.
    trust: str  # That, in a clause.
    verdict: str  # And in full.
    variants: int  # How many other plausible orders of sums were tried.
    spread: float | None  # The most that they moved a token's lead.

    @property
    def texts(self) -> list[str]:
        return [answer.text for answer in self.answers]

    @property
    def changed(self) -> list[int]:
        """The prompts whose tokens differ from the reference's."""
        return [index for index, answer in enumerate(self.answers) if answer.divergence]

    @property
    def first_difference(self) -> int | None:
        return min((x.divergence.index for x in self.answers if x.divergence), default=None)

    @property
    def unsure_from(self) -> int | None:
        return min((x.unsure_from for x in self.answers if x.unsure_from is not None), default=None)

    @property
    def may_differ_from(self) -> int | None:
        found = (answer.may_differ_from for answer in self.answers)
        return min((index for index in found if index is not None), default=None)

    @property
    def shift(self) -> float | None:
        return max((x.shift for x in self.answers if x.shift is not None), default=None)

    @property
    def most_shift(self) -> float | None:
        return max((x.most_shift for x in self.answers if x.most_shift is not None), default=None)

    @property
    def changed_range(self) -> tuple[int, int]:
        """The fewest and the most prompts that may change on the real cards, as far as tried."""
        surely = sum(bool(x.divergence) and not x.may_agree for x in self.answers)
        perhaps = sum(bool(x.divergence) or x.may_differ_from is not None for x in self.answers)
        return surely, perhaps


@dataclass(frozen=True, repr=False)
class GenerationComparison(Report):
    """`print` gives its summary, which docs/guides/generation.md explains."""

    __module__ = "tcemu.torch"

    verdict: str  # One sentence.
    batch_verdict: str | None  # Another, which holds each GPU against its own first batch size.
    model: str
    type: str
    prompts: tuple[str, ...]
    prompt_tokens: tuple[int, ...]
    chat: bool  # Whether any prompt went through the chat template.
    max_new_tokens: int
    decoding: str
    runs: tuple[Generation, ...]  # The first is the reference.
    skipped: dict[str, str]  # Why a GPU cannot run a format, by their label.
    notes: tuple[str, ...]
    version: int = 1  # Of the JSON.

    @property
    def reference(self) -> Generation:
        return self.runs[0]

    @property
    def texts(self) -> dict[str, list[str]]:
        """Each run's text for each prompt, by its label."""
        return {run.label: run.texts for run in self.runs}

    @property
    def changed(self) -> bool:
        """Whether any run's tokens differ from the reference's."""
        return any(run.changed for run in self.runs)

    @property
    def same(self) -> bool:
        """Whether the real cards are known to agree: nothing changed, and every run is exact."""
        return not self.changed and all(run.exact for run in self.runs)

    def run(self, gpu: str, batch_size: int | None = None, format: Any = None) -> Generation:
        """The first run of that GPU, at that batch size and in that format if they are given."""
        name = format and (type_named(format) or str(format))
        for run in self.runs:
            is_wanted = batch_size in (None, run.batch_size) and name in (None, run.format)
            if is_wanted and gpu in (run.gpu, run.label):
                return run
        raise KeyError(f"no such run: choose from {'; '.join(self.texts)}")

    def __str__(self) -> str:
        from ._text import summary

        return summary(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page of under 1 MB, which needs no other file and no script."""
        from .._page import saved
        from ._page import generation_page

        return saved(generation_page(self), path)
