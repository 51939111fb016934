"""emulate, and the object that it yields."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, TypeVar, cast

import torch

from .._card import PlanTables
from .._exceptions import Exceptions
from .._formats import FormatLike
from .._gemm import check_threads
from .._plans import Plan
from .._units import InputFormats, Unit
from ._choice import Chooser
from ._concurrency import decorate
from ._exceptions import Tracker
from ._mode import current_block, thread_mode
from ._process import lifetime, opened
from ._products import Emulator, Observer
from ._recipe._statement import Recipe
from ._report import Call, NativeProductError, table
from ._scope import Block, generator_around
from ._variants import DEFAULT_VARIANTS, check_variants, open_calls, variants_of
from ._verdict import Verdict, judge

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Run:
    """An emulation, and the record of what it has done. `print(run)` gives its verdict and a table.

    It may be entered many times, from any thread, and keeps counting. It is a decorator too.
    """

    __module__ = "tcemu.torch"

    def __init__(self, emulator: Emulator, tracker: Tracker | None = None) -> None:
        self._emulator = emulator
        self._observers: list[Observer] = emulator.observers
        self._open: dict[Block, contextlib.ExitStack] = {}
        self._tracker = tracker
        if tracker is not None:
            emulator.tracker = tracker.observe
            emulator.observers.append(tracker.observe)

    def __enter__(self) -> "Run":
        if (outer := current_block()) and outer.emulator.device:
            raise RuntimeError("`emulate` cannot be used while a virtual card is open")
        with contextlib.ExitStack() as undo:
            generator = generator_around(sys._getframe(1))
            block = Block(self._emulator, undo.enter_context(lifetime()), generator)
            undo.enter_context(opened(block))
            self._open[block] = undo.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        mode, blocks = thread_mode(), list(self._open)[::-1]
        here = [block for block in blocks if mode and block.scope is mode.scope]
        around = [block for block in mode.scope.visible() if block in here] if mode else []
        self._open.pop((around or here or blocks)[0]).close()
        if not here and error is None:
            raise NativeProductError(
                "this block was entered in another thread, so its products in this one ran "
                "natively. If it is in a generator, decorate that with the run instead"
            )
        if error is None and not self._open:
            self._emulator.chooser.recipe.layers.check_patterns()

    def __call__(self, function: _Function) -> _Function:
        return cast(_Function, decorate(self._emulator, function))

    @property
    def calls(self) -> Counter[Call]:
        """Each different product, and how often it ran."""
        return self._emulator.tally.of(Call)

    @property
    def operators(self) -> Counter[Call]:
        """The same for the emulated operators that hold no product."""
        return self._emulator.others.of(Call)

    @property
    def layers(self) -> dict[str, bool]:
        """Each linear layer that a recipe has met, by name, and whether it was converted."""
        return dict(self._emulator.chooser.recipe.layers.met)

    @property
    def verdict(self) -> Verdict:
        """Whether the results so far are the card's bytes, and if they may not be, why."""
        return judge(self._emulator)

    @property
    def unknown(self) -> Counter[Call]:
        """What ran in an order that is not recorded, where other orders are plausible too."""
        return open_calls(self._emulator)

    @property
    def variant(self) -> int:
        """Which of `variants` this is, from 1. It is 0 for any other run."""
        return self._emulator.chooser.variant

    def variants(self, count: int = DEFAULT_VARIANTS) -> list["Run"]:
        """New runs with these options, each in orders that the card's libraries plausibly take.

        There are none if nothing so far is `unknown`. The first differs much from one chain, the
        second little, and the others are drawn at random, alike every time.
        """
        tracks = self._tracker is not None
        return [Run(x, Tracker() if tracks else None) for x in variants_of(self._emulator, count)]

    def _count_by(self, field: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for call, count in self.calls.items():
            counts[getattr(call, field)] += count
        return counts

    @property
    def emulated(self) -> Counter[str]:
        """Emulated products, by operator."""
        return self._count_by("operator")

    @property
    def evidence(self) -> Counter[str]:
        """Emulated products, by the evidence for their plan: recorded, inferred or assumed."""
        return self._count_by("evidence")

    @property
    def native(self) -> Counter[str]:
        """Calls of operators that hold a matrix product and were not emulated."""
        return self._emulator.tally.of(str)

    @property
    def exceptions(self) -> Exceptions:
        """The exceptional values so far, by module, in the order in which they were first met."""
        if self._tracker is None:
            raise ValueError("exceptions are tracked only with emulate(..., exceptions=True)")
        return self._tracker.report()

    def __str__(self) -> str:
        text = f"{self.verdict}\n{table(self._emulator.tally, self._emulator.others)}"
        recipe = self._emulator.chooser.recipe
        if recipe.label:
            text += f"\n\n{recipe.summary()}"
        return f"{text}\n{recipe.layers.table()}" if self.layers else text


def emulate(
    gpu: str,
    *,
    strict: bool = False,
    recipe: Recipe | str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    instruction: str | None = None,
    unit: Unit | None = None,
    unit_changes: Mapping[str, Any] | None = None,
    plan: Plan | str | None = None,
    plan_tables: PlanTables = (),
    operator_plans: Mapping[str, Mapping[str, Any]] | None = None,
    variant: int = 0,
    threads: int | None = None,
    exceptions: bool = False,
) -> Run:
    """Within `with emulate(gpu) as run:`, operators on CPU tensors get that GPU's arithmetic.

    Args:
        gpu: A card, an architecture or a target. Only a card has recorded plans.
        strict: Raise NativeProductError rather than run a matrix product natively.
        recipe: Multiply linear layers in FP8 or FP4: a Recipe, or its text, such as "fp8-row".
        in_format: Multiply f32, f16 and bf16 operands in this format, or pair of formats. One of 8
            bits or fewer, such as "e4m3" or "nvfp4", is scaled, and only for linear layers. Like a
            recipe, it then keeps `acc_format` and `instruction` from the other products.
        acc_format: Use the instruction that has this accumulator.
        instruction: Use this instruction, such as "mma", in place of the library's.
        unit: Use this unit, and its formats, in place of the library's instruction. Its formats
            count as an `in_format`. It is not used for f64.
        unit_changes: Change these parameters of whichever matrix unit a product gets.
        plan: Use this plan in place of the library's.
        plan_tables: Files of plans recorded on this card.
        operator_plans: Changes to other operators' plans, as in {"softmax": {name: value}}.
        variant: Where an order is not recorded, take a plausible one, as that of `Run.variants`.
        threads: The most to use. By default $TCEMU_THREADS, or else `torch.get_num_threads()`.
        exceptions: Track NaNs, infinities, overflows, subnormals and flushes, in `run.exceptions`.
    """
    stated = dict(locals())
    chooser = Chooser(
        gpu,
        instruction=instruction,
        recipe=recipe,
        in_format=in_format,
        acc_format=acc_format,
        unit=unit,
        unit_changes=unit_changes,
        plan=plan,
        plan_tables=plan_tables,
        operator_plans=operator_plans,
    )
    chooser.variant = check_variants("variant", variant)
    chooser.stated = stated
    if threads is None and not os.environ.get("TCEMU_THREADS"):
        threads = torch.get_num_threads()
    emulator = Emulator(chooser, strict=strict, threads=check_threads(threads))
    return Run(emulator, Tracker() if exceptions else None)
