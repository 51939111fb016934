"""One product on several GPUs, in several formats or under several plans."""

import ctypes
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _c
from ._arrays import ArrayLike, as_array
from ._convert import is_packed
from ._drift_report import Drift, Pair, Run, Sweep
from ._formats import as_format
from ._gemm import Gemm
from ._matmul import _library_choice, prepare
from ._plans import Plan, is_library_plan
from ._progress import Progress, interruptible
from ._quantize import Quantized
from ._statistics import Difference, difference_of
from ._terminal import part_of, shown_progress
from ._units import Unit, model
from ._whole import Whole, check_count, several

USUAL_GPUS = "v100", "t4", "a100", "h100", "b200", "mi300x"
DEFAULT_SAMPLES = 2**20

# By tcemu_stage.
_STAGES = "accumulator", "output", "input_rounding", "accumulation", "output_rounding"
_OUTPUT = _STAGES.index("output")
_AXES = {
    "instructions": "instruction",
    "in_formats": "in_format",
    "acc_formats": "acc_format",
    "plans": "plan",
}
_OF_THE_PRODUCT = "alpha", "beta", "bias", "threads", "kernel"


def measure(function: Any, *arguments: Any) -> Difference:
    found = _c.Difference()
    function(*arguments, found)
    return difference_of(found)


def _plan_text(plan: Plan | str | None) -> str:
    if isinstance(plan, str):
        return plan
    text = ctypes.create_string_buffer(_c.PLAN_TEXT_SIZE)
    _c.plan_describe(plan, text)
    return text.value.decode()


def _word(option: str, value: Any) -> str:
    if isinstance(value, tuple | list) and option == "in_format":
        return ",".join(_word(option, each) for each in value)
    if option == "plan":
        return _plan_text(value)
    word = str(value) if value is None or isinstance(value, str) else as_format(value).name
    return f"acc={word}" if option == "acc_format" else word


def _combinations(gpus: list[str], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Takes the lists out of `options`. A label names the GPU, and whatever else varies."""
    axes = {"gpu": gpus}
    for plural, option in _AXES.items():
        if values := several(options.pop(plural, None)):
            if option in options:
                raise TypeError(f"give {plural} or {option}, not both")
            axes[option] = values
    runs = {}
    for chosen in itertools.product(*axes.values()):
        run = dict(zip(axes, chosen, strict=True))
        varying = [name for name in axes if name == "gpu" or len(axes[name]) > 1]
        runs[" ".join(_word(name, run[name]) for name in varying)] = run
    return runs


def _viewed(operand: ArrayLike, name: str) -> ArrayLike:
    """Runs that share their operands' memory also share their exact result."""
    as_it_is = operand is None or isinstance(operand, Quantized) or is_packed(operand)
    return operand if as_it_is else as_array(operand, name)


def _first_of_k(gemm: Gemm, k: int | None) -> Gemm:
    return dataclasses.replace(gemm, a=gemm.a[..., :k], b=gemm.b[..., :k, :])


@dataclass
class _Variant:
    """A run before it is computed. Without `rounds_as_given`, C chooses the output's format."""

    gemm: Gemm
    gpu: str | None
    plan: Plan | str | None
    rounds_as_given: bool
    keeps_unit: bool

    @classmethod
    def of(cls, operands: tuple[ArrayLike, ...], options: dict[str, Any]) -> "_Variant":
        has_unit = options.get("unit") is not None
        if not has_unit and "gpu" not in options:
            raise ValueError("a run needs a gpu or a unit")
        plan = options.get("plan")
        asks_library = is_library_plan(plan)
        if asks_library:
            options = {**options, "plan": None}
        gemm, _ = prepare(*operands, allocate=False, **options)
        has_out = options.get("out_format") is not None
        if asks_library and not has_out and gemm.unit.a_format.dtype.itemsize == 2:
            options["out_format"] = gemm.unit.a_format
            gemm, _ = prepare(*operands, allocate=False, **options)
        # Wide data that nobody asked to narrow keeps the accumulator's format, so that a GPU that
        # falls back on f16 can be held against one with tf32.
        wide = gemm.a.itemsize > 2 and options.get("in_format") is None
        keeps_unit = has_unit or options.get("instruction") is not None
        return cls(gemm, options.get("gpu"), plan, has_out or wide or asks_library, keeps_unit)

    def settle(self, label: str, k: int | None) -> tuple[Gemm, Run]:
        """The work for the first k products, and its description, with no figures yet."""
        gemm, plan_evidence = _first_of_k(self.gemm, k), None
        if is_library_plan(self.plan):
            choice = _library_choice(gemm, self.gpu or "")
            gemm.plan = choice.plan
            gemm.unit = gemm.unit if self.keeps_unit else choice.instruction.unit
            plan_evidence = choice.evidence if gemm.unit == choice.instruction.unit else "assumed"
        known = model(self.gpu).instructions if self.gpu else ()
        found = next((each for each in known if each.unit is gemm.unit), None)
        name, evidence = (found.name, found.evidence) if found else (None, "assumed")
        return gemm, Run(label, name, evidence, _plan_text(self.plan), plan_evidence)


class _Comparison:
    def __init__(
        self,
        operands: Iterable[ArrayLike],
        gpus: Sequence[str] | str | None,
        runs: Mapping[str, Mapping[str, Any]] | None,
        samples: int | None,
        seed: int,
        options: dict[str, Any],
    ) -> None:
        self.samples = 2**63 - 1 if samples is None else check_count("samples", samples)
        self.seed = check_count("seed", seed, least=0)
        given = tuple(map(_viewed, operands, "abc"))
        named = several(gpus) + several(options.pop("gpu", None))
        usual = not named and not runs
        if not named and runs and options.keys() & _AXES.keys():
            raise TypeError(f"{', '.join(_AXES)} need gpus: each of runs has its own options")
        if options.get("unit") is not None:
            raise TypeError("a unit is one run's option: runs={'mine': {'unit': unit}}")
        wanted = _combinations(list(USUAL_GPUS) if usual else named, options)
        self.variants: dict[str, _Variant] = {}
        self.left_out: list[str] = []
        for label, own in {**wanted, **(runs or {})}.items():
            try:
                self.variants[str(label)] = _Variant.of(given, {**options, **own})
            except ValueError:
                self.left_out.append(label)
                if not usual or len(self.left_out) == len(wanted):
                    raise
        self.product = self._product(given, options)

    def _product(self, operands: tuple[ArrayLike, ...], options: dict[str, Any]) -> Gemm:
        """Quantising is a run's input rounding, so the exact result is of the data as it came."""
        has_scales = any(options.get(name) is not None for name in ("scale_a", "scale_b"))
        if has_scales or any(isinstance(each, Quantized) for each in operands):
            return next(iter(self.variants.values())).gemm
        shared = {name: options[name] for name in _OF_THE_PRODUCT if name in options}
        return prepare(*operands, unit=Unit(), allocate=False, **shared)[0]

    def run(self, k: int | None, observed: Mapping[str, ArrayLike], progress: Progress) -> Drift:
        product = Whole(_first_of_k(self.product, k))
        results = [product.result(given, label) for label, given in observed.items()]
        part = 1 / (len(self.variants) + 2)
        handle, runs = ctypes.c_void_p(), []
        try:
            with interruptible(part_of(progress, 0, part)) as callback:
                product.args.progress, product.args.progress_context = callback
                _c.drift_create(product.args, self.samples, self.seed, handle)
            for i, (label, variant) in enumerate(self.variants.items(), 1):
                gemm, run = variant.settle(label, k)
                _compute(handle, gemm, variant, part_of(progress, i * part, part))
                runs.append(run)
            for label, result in zip(observed, results, strict=True):
                _c.drift_add_observed(handle, result)
                runs.append(Run(label, observed=True))
            figures = _measure(handle, runs, part_of(progress, 1 - part, part))
        finally:
            _c.drift_free(handle)
        args = product.args
        return Drift(args.batch, args.m, args.n, args.k, *figures, tuple(self.left_out))


def _compute(handle: ctypes.c_void_p, gemm: Gemm, variant: _Variant, progress: Progress) -> None:
    whole = Whole(gemm)
    if not variant.rounds_as_given:
        whole.args.d.format = 0
    with interruptible(progress) as callback:
        whole.args.progress, whole.args.progress_context = callback
        _c.drift_add(handle, gemm.unit, whole.args)


def _measure(
    handle: ctypes.c_void_p, runs: list[Run], progress: Progress
) -> tuple[dict[str, Run], tuple[Pair, ...]]:
    measured, pairs = {}, []
    for i, run in enumerate(runs):
        stages = [_OUTPUT] if run.observed else range(len(_STAGES))
        figures: dict[str, Any] = {
            _STAGES[s]: measure(_c.drift_error, handle, i, s) for s in stages
        }
        measured[run.label] = dataclasses.replace(run, **figures)
        for j, other in enumerate(runs[i + 1 :], i + 1):
            known = not (run.observed or other.observed)
            accumulator = measure(_c.drift_between, handle, i, j, 0) if known else None
            output = measure(_c.drift_between, handle, i, j, _OUTPUT)
            pairs.append(Pair((run.label, other.label), accumulator, output))
        progress((i + 1) / len(runs))
    return measured, tuple(pairs)


def drift(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpus: Sequence[str] | str | None = None,
    *,
    runs: Mapping[str, Mapping[str, Any]] | None = None,
    observed: Mapping[str, ArrayLike] | ArrayLike | None = None,
    samples: int | None = DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Drift:
    """Runs a product in several ways, and measures each against the exact result and the others.

    Args:
        gpus: By default, those of V100, T4, A100, H100, B200 and MI300X that have the formats.
        runs: More runs, or without `gpus` the only ones: matmul's options under a label each.
        observed: A result from elsewhere to compare too, or several under a label each.
        samples: The most outputs to compare, or None for all. `seed` picks the rows and columns.
        progress: A function of the fraction done, or whether to draw a bar. By default there is
            one at a terminal.
        options: matmul's options, for every run. `instructions`, `in_formats`, `acc_formats` and
            `plans` are lists, and there is a run for each combination of them with a GPU.
    """
    comparison = _Comparison((a, b, c), gpus, runs, samples, seed, options)
    if not isinstance(observed, Mapping):
        observed = {} if observed is None else {"observed": observed}
    if shared := observed.keys() & comparison.variants.keys():
        raise ValueError(f"a run and an observed result are both labelled {shared.pop()!r}")
    with shown_progress(progress, "drift") as report:
        return comparison.run(None, observed, report)


def drift_sweep(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpus: Sequence[str] | str | None = None,
    *,
    k: Iterable[int],
    runs: Mapping[str, Mapping[str, Any]] | None = None,
    samples: int | None = DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Sweep:
    """`drift` of the first k columns of `a` and rows of `b`, for each k."""
    comparison = _Comparison((a, b, c), gpus, runs, samples, seed, options)
    depths, longest = [check_count("k", each) for each in k], comparison.product.a.shape[-1]
    if not depths or max(depths) > longest:
        raise ValueError(f"k must list lengths from 1 to the product's, {longest}, not {depths}")
    total, reports = sum(depths), []
    with shown_progress(progress, "drift") as report:
        for depth, done in zip(depths, itertools.accumulate(depths), strict=True):
            part = part_of(report, (done - depth) / total, depth / total)
            reports.append(comparison.run(depth, {}, part))
    return Sweep(tuple(reports))
