"""The search for the GPUs and plans that give a result exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _c
from ._analysis import check_count, observed_tensor, reporting, several
from ._arrays import ArrayLike
from ._card import PlanTables, cards_of_tables, handles
from ._formats import FormatLike
from ._gemm import context
from ._operands import Operands
from ._plans import Plan
from ._progress import Progress
from ._report import LibraryReport, load, null_ended, read
from ._units import InputFormats, model_pointer


@dataclass(frozen=True)
class Match:
    """An instruction, and the evidence for its model."""

    model: str
    instruction: str
    evidence: str


@dataclass(frozen=True)
class Mismatch:
    """`batch` counts through all of the leading dimensions."""

    batch: int
    row: int
    column: int
    observed: float
    computed: float


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A plan, and the instructions with which it misses `mismatches` of `compared` outputs.

    `library_card` is a card whose library is known to run this plan for this shape.
    """

    instructions: tuple[Match, ...]
    plan_text: str
    plan: Plan
    out_format: str
    library_card: str | None
    library_evidence: str | None
    compared: int
    mismatches: int
    relative: float
    first_mismatch: Mismatch | None

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.model for each in self.instructions))

    @property
    def options(self) -> dict[str, Any]:
        """What makes `matmul` run this candidate, with its first instruction."""
        first = self.instructions[0]
        return {
            "gpu": first.model,
            "instruction": first.instruction,
            "plan": self.plan_text,
            "out_format": self.out_format,
        }


@dataclass(frozen=True, repr=False)
class Explanation(LibraryReport):
    """It is true if there are `fits`, the likeliest first. If not, it has the `nearest` few.

    Of the pairs of a unit and a plan that were `tried`, `unchecked` passed the first outputs after
    the limit was reached.
    """

    __module__ = "tcemu"

    tried: int
    unchecked: int
    fits: tuple[Candidate, ...]
    nearest: tuple[Candidate, ...]
    batch: int

    def __bool__(self) -> bool:
        return bool(self.fits)


def explain(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    observed: ArrayLike,
    gpus: Sequence[str] | str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    out_format: FormatLike | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    bias: ArrayLike | None = None,
    scale_a: ArrayLike | None = None,
    scale_b: ArrayLike | None = None,
    scale_block: tuple[int, int, int] | None = None,
    plan_tables: PlanTables = (),
    limit: int | None = None,
    threads: int | None = None,
    kernel: str | None = None,
    progress: Progress | bool | None = None,
) -> Explanation:
    """Searches the GPUs, instructions and plans for those that give every bit of `observed`.

    The result is true if any does. The product's options are those of `matmul`.

    Args:
        gpus: Search only these.
        in_format: The format in which `a` and `b` were multiplied, or a pair, if it is known.
        acc_format: The accumulator's format, if it is known.
        out_format: What the result was rounded to, if it has been widened since.
        plan_tables: Files of plans that you have recorded on a card, to try those too.
        limit: Stop after this many plans that fit. By default, only where confirming them all
            would take long.
        progress: A function of the fraction done, or whether to draw a bar. By default there is
            one at a terminal.
    """
    scales = {"scale_a": scale_a, "scale_b": scale_b, "scale_block": scale_block}
    operands = Operands(a, b, c, alpha=alpha, beta=beta, bias=bias, **scales)
    known = operands.request(in_format, acc_format=acc_format, out_format=out_format)
    models = [model_pointer(gpu)[0] for gpu in several(gpus)]
    most = 0 if limit is None else check_count("limit", limit)
    cards = list(cards_of_tables(plan_tables))
    search = _c.ExplainOptions(
        models=null_ended(_c.Model, models) if models else None, limit=most, cards=handles(cards)
    )
    result, how = observed_tensor(observed, "observed"), context(threads, kernel)
    with reporting(how, progress, "explain"):
        return load(Explanation, read(_c.report_explain, operands.args, known, result, search, how))
