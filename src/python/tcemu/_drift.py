"""One product on several GPUs, in several formats or under several plans."""

import ctypes
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _c
from ._analysis import check_count, observed_tensor, reporting, several
from ._arrays import ArrayLike
from ._card import card, share_tables
from ._drift_report import Drift, Sweep
from ._formats import as_format
from ._library import encode, listed
from ._operands import Operands, sort_options
from ._plans import Plan
from ._progress import Progress
from ._report import load, null_ended, read

_USUAL_GPUS = [name.decode() for name in listed(_c.drift_usual_gpu)]
_AXES = {
    "instructions": "instruction",
    "in_formats": "in_format",
    "acc_formats": "acc_format",
    "plans": "plan",
    "batch_sizes": "batch_size",
}


def _plan_text(plan: Plan | str | None) -> str:
    if isinstance(plan, str):
        return plan
    text = ctypes.create_string_buffer(_c.PLAN_TEXT_SIZE)
    _c.plan_describe(plan, text)
    return text.value.decode()


def _word(option: str, value: Any) -> str:
    if isinstance(value, tuple | list) and option == "in_format":
        return ",".join(_word(option, each) for each in value)
    if option == "batch_size":
        return f"batch={value}"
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


class _Comparison:
    """The arguments of tcemu_report_drift."""

    def __init__(
        self,
        arrays: tuple[ArrayLike, ArrayLike, ArrayLike],
        gpus: Sequence[str] | str | None,
        runs: Mapping[str, Mapping[str, Any]] | None,
        options: dict[str, Any],
    ) -> None:
        named = several(gpus) + several(options.pop("gpu", None))
        usual = not named and not runs
        if not named and runs and options.keys() & _AXES.keys():
            raise TypeError(f"{', '.join(_AXES)} need gpus: each of runs has its own options")
        if options.get("unit") is not None:
            raise TypeError("a unit is one run's option: runs={'mine': {'unit': unit}}")
        batch_size = options.pop("batch_size", None)
        if batch_size is not None and options.get("batch_sizes") is not None:
            raise TypeError("give batch_sizes or batch_size, not both")
        wanted = {**_combinations(_USUAL_GPUS if usual else named, options), **(runs or {})}
        sharing = [own.get("gpu") for own in wanted.values() if "plan_tables" not in own]
        self.tables = share_tables(filter(None, sharing), options.pop("plan_tables", ()))
        self.shared = sort_options(options)
        self.operands = Operands(*arrays, **self.shared.of_operands)
        self.runs: dict[str, _c.DriftRun] = {}
        for label, own in wanted.items():
            self.runs[str(label)] = self._run(arrays, {"batch_size": batch_size, **own})
            self.runs[str(label)].optional = usual

    def _run(self, arrays: tuple[ArrayLike, ArrayLike, ArrayLike], own: dict[str, Any]) -> Any:
        gpu, batch_size = own.pop("gpu", None), own.pop("batch_size")
        tables = own.pop("plan_tables", self.tables.get(gpu, ()))
        of_operands, of_request, how = sort_options(own)
        operands = self.operands
        if of_operands:
            operands = Operands(*arrays, **self.shared.of_operands | of_operands)
        of_request = self.shared.of_request | of_request
        if batch_size is not None:
            of_request["library_rows"] = check_count("batch_size", batch_size)
            if of_request.get("plan") is None:
                of_request["plan"] = "cublas"
        run = _c.DriftRun(
            request=ctypes.pointer(operands.request(**of_request)),
            threads=how.threads,
            kernel=how.kernel,
            operands=ctypes.pointer(operands.args),
        )
        if gpu is not None:
            run.pointed_to = card(gpu, tables)
            run.card = run.pointed_to._as_parameter_
        return run

    def report(
        self, samples: int | None, seed: int, progress: Progress | bool | None, k: Sequence[int]
    ) -> dict[str, Any]:
        options = _c.DriftOptions(
            samples=2**63 - 1 if samples is None else check_count("samples", samples),
            seed=check_count("seed", seed, least=0),
            sweep=(ctypes.c_size_t * len(k))(*k),
            sweep_count=len(k),
        )
        for label, run in self.runs.items():
            run.label = encode(label)
        runs, how = null_ended(_c.DriftRun, list(self.runs.values())), self.shared.context
        with reporting(how, progress, "drift"):
            return read(_c.report_drift, self.operands.args, runs, options, how)


def _as_fields(members: dict[str, Any], labels: Mapping[str, Any]) -> dict[str, Any]:
    """Python has the runs by label, and a plan as its text. `labels` are the user's, by str."""
    for run in members["runs"]:
        plan = run.get("plan")
        run["label"] = labels.get(run["label"], run["label"])
        run["plan_evidence"] = plan["evidence"] if run.get("plan_from_library") else None
        if not run["observed"]:
            run["plan"] = plan["name"] if plan else _plan_text(None)
    for pair in members["pairs"]:
        pair["labels"] = [labels.get(label, label) for label in pair["labels"]]
    return members | {"runs": {run["label"]: run for run in members["runs"]}}


def drift(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpus: Sequence[str] | str | None = None,
    *,
    runs: Mapping[str, Mapping[str, Any]] | None = None,
    observed: Mapping[str, ArrayLike] | ArrayLike | None = None,
    samples: int | None = _c.DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Drift:
    """Runs a product in several ways, and measures each against the exact result and the others.

    Args:
        gpus: By default, those of V100, T4, A100, H100, B200 and MI300X that have the formats.
            A GPU that is named is never left out: the comparison fails instead.
        runs: More runs, or without `gpus` the only ones: matmul's options under a label each.
        observed: A result from elsewhere to compare too, or several under a label each.
        samples: The most outputs to compare, or None for all. `seed` picks the rows and columns.
        progress: A function of the fraction done, or whether to draw a bar. By default there is
            one at a terminal.
        options: matmul's options, for every run. `instructions`, `in_formats`, `acc_formats`,
            `plans` and `batch_sizes` are lists, and there is a run for each combination of them
            with a GPU. With a batch size, every row of `a` gets the plan that the library takes
            for so many rows. Each of `plan_tables` serves the runs of the card that it is for.
    """
    comparison = _Comparison((a, b, c), gpus, runs, options)
    if not isinstance(observed, Mapping):
        observed = {} if observed is None else {"observed": observed}
    labels = {str(label): label for label in observed}
    for name, label in labels.items():
        if name in comparison.runs:
            raise ValueError(f"a run and an observed result are both labelled {label!r}")
        result = observed_tensor(observed[label], name)
        comparison.runs[name] = _c.DriftRun(observed=ctypes.pointer(result))
    return load(Drift, _as_fields(comparison.report(samples, seed, progress, ()), labels))


def drift_sweep(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpus: Sequence[str] | str | None = None,
    *,
    k: Iterable[int],
    runs: Mapping[str, Mapping[str, Any]] | None = None,
    samples: int | None = _c.DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Sweep:
    """`drift` of the first k columns of `a` and rows of `b`, for each k."""
    comparison = _Comparison((a, b, c), gpus, runs, options)
    if not (lengths := [check_count("k", each) for each in k]):
        raise ValueError("k must list at least one length")
    members = comparison.report(samples, seed, progress, lengths)
    return load(Sweep, members | {"sweep": [_as_fields(each, {}) for each in members["sweep"]]})
