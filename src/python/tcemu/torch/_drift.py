"""Runs a network on several GPUs, and measures each layer against a reference."""

import contextlib
import copy
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._arrays import Array, as_array
from .._progress import Progress
from .._statistics import Difference, compare
from .._terminal import part_of, shown_progress
from ._choice import F64Chooser
from ._drift_report import Change, GpuDrift, Layer, Measure, NetworkDrift, Pair
from ._gpus import Gpu, Gpus, label_of, labelled_runs, own_run
from ._internals import tree_leaves, tree_map
from ._layers import LayerChoice, LayerKey, Visitor, chosen_modules, layers_shown
from ._products import Emulator, Step
from ._run import Run, emulate


def _reference_run(reference: Gpu, options: dict[str, Any]) -> Run:
    shared = {name: value for name, value in options.items() if name in ("strict", "threads")}
    if reference != "f64":
        return own_run(reference, shared)
    like = emulate("fma", **shared)._emulator
    return Run(Emulator(F64Chooser(), strict=like.strict, threads=like.threads))


def _usual_logits(output: Any) -> Any:
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    # transformers' `generate` gives one tensor for each step.
    if isinstance(named, tuple) and len({x.shape for x in named}) == 1:
        named = torch.stack(named)
    tensors = (x for x in tree_leaves([named, output]) if isinstance(x, Tensor))
    return next((x for x in tensors if x.is_floating_point()), None)


def _fresh(given: Any) -> Any:
    # deepcopy refuses a tensor that a differentiable operator has made.
    if isinstance(given, Tensor):
        return given.detach().clone().requires_grad_(given.requires_grad)
    return given if isinstance(given, nn.Module) else copy.deepcopy(given)


class _Network:
    """A model and its inputs. Every pass starts from the same state, and leaves it so."""

    def __init__(
        self,
        model: Callable[..., Any],
        inputs: Any,
        layers: Iterable[LayerChoice],
        logits: Callable[[Any], Tensor] | None,
    ) -> None:
        self._model, self._logits = model, logits or _usual_logits
        self._modules = chosen_modules(model, layers)
        self._arguments: tuple[tuple[Any, ...], dict[str, Any]]
        if isinstance(inputs, Mapping):
            self._arguments = (), dict(inputs)
        else:
            self._arguments = inputs if type(inputs) is tuple else (inputs,), {}
        owner = getattr(model, "__self__", model)
        self._owner = owner if isinstance(owner, nn.Module) else nn.Module()
        self._multiplications = 0
        self.name = getattr(model, "__name__", type(model).__name__)

    @contextlib.contextmanager
    def _state_kept(self) -> Iterator[None]:
        saved = [(buffer, buffer.clone()) for buffer in self._owner.buffers()]
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            for buffer, before in saved:
                if not buffer.is_inference() and not torch.equal(buffer, before):
                    buffer.copy_(before)

    def run(self, run: Run, visit: Visitor, progress: Progress) -> Array:
        """Returns the logits."""
        matrices = sum(weight.dim() > 1 for weight in self._owner.parameters())
        done = products = 0

        def count(step: Step, proceed: Callable[[], None]) -> None:
            nonlocal done, products
            proceed()
            done, products = done + math.prod(step.call.shape), products + 1
            # Until one pass has told the work, a product for each weight is the best guess.
            total = self._multiplications
            progress(min(done / total if total else products / (matrices or products + 1), 1))

        args, kwargs = tree_map(_fresh, self._arguments)
        run._observers[:] = [count]
        # A layer gets the reference's very input only if what lies between layers is the same.
        run._emulator.covers_others = False
        shown = layers_shown(run._emulator, self._modules, visit)
        with torch.no_grad(), self._state_kept(), shown, run:
            output = self._model(*args, **kwargs)
        self._multiplications = done
        logits = self._logits(output)
        if not isinstance(logits, Tensor) or not logits.is_floating_point():
            raise TypeError(
                f"found no floating-point tensor in the model's output, a {type(output).__name__}: "
                "pass logits=, a function that picks one from it"
            )
        return as_array(logits).copy()


def _classes(logits: Array, axis: int) -> int:
    if logits.ndim and not -logits.ndim <= axis < logits.ndim:
        raise ValueError(f"logits of shape {logits.shape} have no class_axis {axis}")
    return int(logits.shape[axis]) if logits.ndim else 1


def _compare_logits(
    logits: Array, reference: Array, axis: int
) -> tuple[Difference | None, tuple[Change, ...]]:
    if logits.shape != reference.shape:
        return None, ()
    changes = []
    if _classes(reference, axis) > 1:
        wide = np.promote_types(reference.dtype, np.float32)
        rows, wanted = (np.moveaxis(each.astype(wide), axis, -1) for each in (logits, reference))
        # argmax takes a NaN for the largest, as PyTorch's does.
        new, old = rows.argmax(-1), wanted.argmax(-1)
        for index in map(tuple, np.argwhere(new != old).tolist()):
            was, now = int(old[index]), int(new[index])
            margin = float(wanted[index][was]) - float(wanted[index][now])
            changes.append(Change(index, was, now, margin))
    return compare(logits, reference), tuple(changes)


class _Study:
    """The reference's pass, and the figures of the GPUs that have been held against it."""

    def __init__(
        self, network: _Network, reference: Run, labels: list[str], progress: Progress
    ) -> None:
        self._network, self._labels = network, labels
        self._expected: dict[LayerKey, list[Array]] = {}
        self.layers: dict[LayerKey, Layer] = {}
        self.logits = network.run(reference, self._keep, progress)
        if not self.layers:
            native = ", ".join(reference.native)
            raise ValueError(
                "the model ran no matrix product that can be emulated"
                + f": {native} ran natively. Keep it on the CPU, in real types" * bool(native)
            )

    def _keep(self, key: LayerKey, arrays: list[Array]) -> None:
        self._expected[key] = [each.copy() for each in arrays]
        errors = dict.fromkeys(self._labels), dict.fromkeys(self._labels)
        self.layers[key] = Layer(key.name(), key.operator, arrays[0].shape, *errors)

    def measure(self, measure: Measure, label: str, run: Run, progress: Progress) -> Array:
        """Compares each layer's first result with the reference's, and returns the logits."""

        def visit(key: LayerKey, arrays: list[Array]) -> None:
            # A backward operator has more results on some cards than on others.
            pairs = list(zip(arrays, self._expected.get(key, []), strict=False))
            # A model that routes by its values can take another way than the reference did.
            if pairs and all((x.shape, x.dtype) == (y.shape, y.dtype) for x, y in pairs):
                getattr(self.layers[key], measure)[label] = compare(*pairs[0])
                # With each result put back, every layer gets the reference's input.
                for array, wanted in pairs if measure == "added" else ():
                    array[...] = wanted

        return self._network.run(run, visit, progress)


def drift(
    model: Callable[..., Any],
    inputs: Any,
    gpus: Gpus = ("v100", "t4", "a100", "h100", "mi300x"),
    *,
    reference: Gpu = "f64",
    layers: LayerChoice | Iterable[LayerChoice] = (),
    logits: Callable[[Any], Tensor] | None = None,
    class_axis: int = -1,
    progress: Progress | bool | None = None,
    **options: Any,
) -> NetworkDrift:
    """Measures the error that each layer adds on each GPU, and the error that has built up.

    The model runs once for the reference and twice for each GPU. docs/network-drift.md is the
    manual.

    Args:
        model: A module on the CPU, or any function.
        inputs: Its argument, a tuple of its arguments, or a mapping of its keyword arguments.
        gpus: Names, or results of `emulate`. A mapping gives them labels.
        reference: One more of those, or "f64" for the same model with every product summed in f64.
        layers: Modules to take whole, by class or by a pattern such as "encoder.layer.*". Every
            product outside them is a layer by itself.
        logits: Picks the final tensor from the model's output. By default that is its `logits`, or
            else its first floating-point tensor.
        class_axis: A prediction is the largest logit along this axis.
        progress: A function of the fraction done, or whether to show a bar. By default there is
            one at a terminal.
        options: Those of `emulate`, for the GPUs that are given by name.
    """
    if not callable(model):
        raise TypeError(f"model must be a torch.nn.Module or a function, not {model!r}")
    runs, reference_run = labelled_runs(gpus, options), _reference_run(reference, options)
    choices = [layers] if isinstance(layers, str | type) else layers
    network = _Network(model, inputs, choices, logits)
    outputs, found, count = {}, {}, 2 * len(runs) + 1
    with shown_progress(progress, "drift") as shown:
        passes = (part_of(shown, i / count, 1 / count) for i in range(count))
        study = _Study(network, reference_run, list(runs), next(passes))
        classes = _classes(study.logits, class_axis)
        for label, run in runs.items():
            outputs[label] = study.measure("built_up", label, run, next(passes))
            instructions = tuple(sorted({call.instruction for call in run.calls}))
            difference, changes = _compare_logits(outputs[label], study.logits, class_axis)
            evidence, native = dict(run.evidence), dict(run.native)
            found[label] = GpuDrift(label, difference, changes, instructions, evidence, native)
            if study.measure("added", label, run, next(passes)).tobytes() != study.logits.tobytes():
                warnings.warn(
                    "the model gives other results from the same inputs and random numbers, so its "
                    "own changes count as drift",
                    stacklevel=2,
                )
        shown(1)
    pairs = []
    for first, second in itertools.combinations(outputs, 2):
        difference, changes = _compare_logits(outputs[second], outputs[first], class_axis)
        pairs.append(Pair(first, second, difference, len(changes)))
    predictions = study.logits.size // classes if classes > 1 else 0
    every_layer = tuple(study.layers.values())
    return NetworkDrift(
        network.name, label_of(reference), predictions, every_layer, found, (*pairs,)
    )
