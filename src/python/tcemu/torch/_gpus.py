"""Turns a report's `gpus` into runs of its own, each with a label."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from .._card import PlanTables, share_tables
from ._products import Emulator
from ._run import Run, emulate

# A GPU's name, or what `emulate` returns.
Gpu: TypeAlias = str | Run
Gpus: TypeAlias = Gpu | Iterable[Gpu] | Mapping[str, Gpu]


def own_run(gpu: Gpu, options: Mapping[str, Any]) -> Run:
    """A new run, so that the caller's keeps its counts. `options` are for a GPU given by name."""
    if isinstance(gpu, str):
        return emulate(gpu, **options)
    if not isinstance(gpu, Run):
        raise TypeError(f"a GPU is a name or the result of emulate(), not {gpu!r}")
    given = gpu._emulator
    return Run(Emulator(given.chooser, strict=given.strict, threads=given.threads))


def label_of(gpu: Gpu) -> str:
    return gpu._emulator.chooser.gpu if isinstance(gpu, Run) else gpu


def labelled(gpus: Gpus) -> dict[str, Gpu]:
    if isinstance(gpus, Mapping):
        pairs = [(str(label), gpu) for label, gpu in gpus.items()]
    else:
        pairs = [(label_of(gpu), gpu) for gpu in ([gpus] if isinstance(gpus, str | Run) else gpus)]
    if not pairs:
        raise ValueError("gpus is empty")
    if len(dict(pairs)) < len(pairs):
        raise ValueError("gpus names a GPU twice: pass a dict that gives each a label of its own")
    return dict(pairs)


def with_tables(gpus: Iterable[Gpu], tables: PlanTables) -> Callable[..., Run]:
    """An `own_run` for these GPUs, which gives those that are names the tables that are theirs."""
    shares = share_tables((gpu for gpu in gpus if isinstance(gpu, str)), tables)

    def run_of(gpu: Gpu, options: Mapping[str, Any]) -> Run:
        own = shares[gpu] if isinstance(gpu, str) else ()
        return own_run(gpu, {**options, "plan_tables": own})

    return run_of
