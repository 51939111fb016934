"""What `drift` returns."""

from collections.abc import Iterator
from dataclasses import dataclass

from ._report import LibraryReport
from ._statistics import Difference


@dataclass(frozen=True)
class Range:
    """An output's figures over the plans that a library plausibly takes, where none is recorded.

    `share` and `relative` are the least and the most of all `cases`, which are plans or pairs of
    them. `rtol` and `atol` cover every case, on the `count` outputs that were compared: a
    sample of at most 65,536. Against an observed result, a `share` that starts at 0 means that one
    of the plans gives that result.
    """

    cases: int
    count: int
    share: tuple[float, float]
    relative: tuple[float, float]
    rtol: float
    atol: float


@dataclass(frozen=True)
class Run:
    """One way to compute the product. A result that was observed has only its `output`.

    `accumulator` and `output` are against the exact result. The last three are the parts of the
    output's error, each against the value before it. Only a library's plan has `plan_evidence`.
    Where that plan is one of several plausible ones, `range` is that of `output` over them.
    """

    label: str
    instruction: str | None = None
    evidence: str | None = None
    plan: str | None = None
    plan_evidence: str | None = None
    observed: bool = False
    accumulator: Difference | None = None
    output: Difference | None = None
    input_rounding: Difference | None = None
    accumulation: Difference | None = None
    output_rounding: Difference | None = None
    range: Range | None = None


@dataclass(frozen=True)
class Pair:
    """Two runs against each other. If there is a `range`, the rest is for one case of it."""

    labels: tuple[str, str]
    accumulator: Difference | None
    output: Difference
    range: Range | None = None


@dataclass(frozen=True, repr=False)
class Drift(LibraryReport):
    """`runs` are by label. `rtol` and `atol` cover the outputs of every pair, and its range.

    They hold for a library's results, such as PyTorch's, only if the runs have the plan "cublas".

    Each of `runs` is a `Run`, with a `tcemu.Difference` for its `accumulator` and `output`, and for
    the error's parts: `input_rounding`, `accumulation` and `output_rounding`. Each of `pairs` has
    the first two. Where a library's plan is not recorded, both also have a `range`.

    `left_out` names the default GPUs that have no instruction for the formats, or whose default
    format the data does not fit.
    """

    __module__ = "tcemu"

    batch: int
    m: int
    n: int
    k: int
    runs: dict[str, Run]
    pairs: tuple[Pair, ...]
    left_out: tuple[str, ...]
    compared: int
    rtol: float
    atol: float

    def between(self, label: str, other: str) -> Pair:
        """The pair of these two runs, in the order in which they were run."""
        for pair in self.pairs:
            if set(pair.labels) == {label, other}:
                return pair
        raise KeyError(f"{label!r} and {other!r} are not two of {list(self.runs)}")

    @property
    def sampled(self) -> bool:
        return self.compared < self.batch * self.m * self.n


@dataclass(frozen=True, repr=False)
class Sweep(LibraryReport):
    """A Drift for each k. Iterating gives them in turn."""

    __module__ = "tcemu"

    sweep: tuple[Drift, ...]

    def __iter__(self) -> Iterator[Drift]:
        return iter(self.sweep)
