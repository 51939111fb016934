"""Finds the recipe that each kernel follows, by replaying the card's witnesses."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from typing import Any

from . import kernel_recipes, witness
from .calls import Call, raw_bytes
from .kernel_recipes import Guess, Launch
from .replay import as_run_on, distinct_recipes, run_recipe

# After so many witnesses that no guess explains, a kernel's other guesses are not worth the time.
MOST_FAILURES = 8


@dataclasses.dataclass
class Trial:
    """What one kernel's witnesses have shown so far, under every split and kind of call."""

    guesses: list[Guess]  # those that no witness has ruled out
    matches: int = 0
    failures: int = 0

    def add(self, gives_the_bits: Callable[[Guess], bool]) -> bool:
        if self.failures >= MOST_FAILURES:
            del self.guesses[1:]
        left = [guess for guess in self.guesses if gives_the_bits(guess)]
        self.guesses = left or self.guesses
        self.matches += bool(left)
        self.failures += not left
        return bool(left)


class Evidence:
    """One witness that fails discredits its kernels under every split."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.trials: dict[tuple[str, ...], Trial] = {}
        self.confirmed: set[tuple[Call, Launch]] = set()
        self.agreements: dict[tuple[Call, tuple[str, ...]], bool] = {}
        self.deadline = math.inf  # After it, recipes not yet compared are taken to disagree.

    def trial(self, launch: Launch) -> Trial:
        if launch.kernels not in self.trials:
            self.trials[launch.kernels] = Trial(kernel_recipes.guesses(launch))
        return self.trials[launch.kernels]

    def add_witness(self, record: dict[str, Any], launch: Launch) -> None:
        if launch.tiling:  # A corner is too small to be split as the whole call was.
            return
        asked = Call.from_record(record)
        call = as_run_on(self.device, asked)
        corner, operands = witness.corner_operands(asked, record["seed"])

        @functools.cache
        def replays(recipe: str) -> bool:
            try:
                result = run_recipe(self.device, recipe, corner, operands)
            except ValueError:  # a guessed recipe may be one that this GPU cannot run
                return False
            return bool(record["uniform"] and raw_bytes(result).hex() == record["corner"])

        if self.trial(launch).add(
            lambda guess: replays(kernel_recipes.recipe(call, launch, guess))
        ):
            self.confirmed.add((call.kind, launch))

    def grade(self, call: Call, launch: Launch) -> str:
        trial = self.trial(launch)
        if trial.failures or not trial.matches or launch.is_stream_k:
            return "assumed"
        return "recorded" if (call.kind, launch) in self.confirmed else "inferred"

    def recipes(self, call: Call, launch: Launch) -> tuple[str, ...]:
        """All that fit the witnesses, the likeliest first."""
        guesses = self.trial(launch).guesses
        return tuple(dict.fromkeys(kernel_recipes.recipe(call, launch, each) for each in guesses))

    def agree(self, call: Call, recipes: tuple[str, ...]) -> bool:
        """Whether the choice among the recipes makes no difference at this call's k."""
        key = witness.corner_call(call), recipes
        if key not in self.agreements and time.monotonic() < self.deadline:
            self.agreements[key] = len(distinct_recipes(self.device, call, recipes)) == 1
        return self.agreements.get(key, False)

    def tally(self) -> tuple[int, int]:
        """How many witnesses match, and how many were replayed."""
        matches = sum(trial.matches for trial in self.trials.values())
        return matches, matches + sum(trial.failures for trial in self.trials.values())

    def unexplained(self) -> list[str]:
        """A line for each kernel that has a witness which no guess explains."""
        return [
            f"not modelled, {trial.failures} of {trial.matches + trial.failures} differ: {names[0]}"
            for names, trial in sorted(self.trials.items())
            if trial.failures
        ]
