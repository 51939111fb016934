"""Runs a network on several GPUs, and measures its output and each layer against a reference."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._progress import Progress
from ..._statistics import Difference, compare
from ..._terminal import part_of, shown_progress
from .._choice import F64Chooser
from .._gpus import Gpu, Gpus, label_of, labelled, own_run, with_tables
from .._layers import LayerChoice, LayerKey, Visitor
from .._products import Emulator
from .._run import Run, emulate
from .._variants import DEFAULT_VARIANTS, check_variants
from .._wording import trust
from . import _words as words
from ._compare import Comparison, Reading, joined, spread
from ._network import Network
from ._output import OutputReader
from ._report import Batch, Change, GpuDrift, Kind, Layer, NetworkDrift, Pair, Parting, Spread
from ._trace import Trace, as_place, digest, parting

_LARGEST_BATCH = 1 << 16
_NOT_REPEATED = (
    "the model gives other results from the same inputs and random numbers, so its own changes "
    "count as drift"
)
_OTHER_TOKENS = (
    "a later step was fed other tokens than in the reference, so its errors say little: return the "
    "generated tokens to compare only up to the first change"
)
_FAST_PATHS = (
    "PyTorch fuses this model's attention modules for inference, and the output is measured that "
    "way, but the layers with the modules taken apart"
)


def _runs(gpus: Gpus, reference: Gpu, options: dict[str, Any]) -> tuple[dict[str, Run], Run]:
    """The GPUs' by label, and the reference's."""
    named, in_f64 = labelled(gpus), reference == "f64"
    all_gpus = [*named.values()] if in_f64 else [*named.values(), reference]
    run_of = with_tables(all_gpus, options.get("plan_tables", ()))
    runs = {label: run_of(gpu, options) for label, gpu in named.items()}
    shared = {name: value for name, value in options.items() if name in ("strict", "threads")}
    if not in_f64:
        return runs, run_of(reference, shared)
    like = emulate("fma", **shared)._emulator
    return runs, Run(Emulator(F64Chooser(), strict=like.strict, threads=like.threads))


def _is_card(run: Run) -> bool:
    return run._emulator.chooser.vendor in ("NVIDIA", "AMD")


def _recipe(run: Run) -> str | None:
    recipe = run._emulator.chooser.recipe
    return recipe.label or "/".join(dict.fromkeys(each.name for each in recipe.formats)) or None


def _sizes(given: int | Iterable[int]) -> list[int]:
    numbers = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(x, int | np.integer) and 0 < x <= _LARGEST_BATCH for x in numbers):
        raise ValueError(
            f"batch_sizes takes whole numbers from 1 to {_LARGEST_BATCH:,}, not {given!r:.80}"
        )
    return list(dict.fromkeys(map(int, numbers)))


@dataclass(eq=False)
class _Side:
    """A GPU or the reference. Its first reading is in tcemu's own order, and then come variants."""

    run: Run
    trace: Trace
    readings: list[Reading]
    # The digests of its layers' results, from the reference's inputs.
    layers: dict[LayerKey, bytes] = field(default_factory=dict)


def _spread(one: _Side, other: _Side) -> Spread | None:
    """Two cards' libraries choose apart, but one card has one library."""
    orders: Iterable[tuple[Reading, Reading]] = itertools.product(one.readings, other.readings)
    same_card = len({each.run._emulator.chooser.gpu.lower() for each in (one, other)}) == 1
    if same_card and len(one.readings) == len(other.readings):
        orders = zip(one.readings, other.readings, strict=True)
    unknown = bool(one.run.unknown or other.run.unknown)
    exact = all(each.run.verdict or not _is_card(each.run) for each in (one, other))
    return spread(itertools.starmap(Comparison, orders), exact=exact, unknown=unknown)


def _parting(one: _Side, other: _Side) -> Parting:
    has_gap = one.run._emulator.covers_others != other.run._emulator.covers_others
    unknown = set(one.run.unknown), set(other.run.unknown)
    alike = (one.layers, other.layers) if has_gap else None
    return parting((one.trace, other.trace), unknown, alike)


def _shares(progress: Progress, count: int) -> Iterator[Progress]:
    return (part_of(progress, i / count, 1 / count) for i in range(count))


class _Study:
    """The reference's pass, and the figures of the GPUs that have been held against it."""

    def __init__(
        self, network: Network, reader: OutputReader, labels: list[str], variants: int
    ) -> None:
        self._network, self._reader = network, reader
        self._labels, self._variants = labels, variants
        self._expected: dict[LayerKey, list[Array]] = {}
        self.layers: dict[LayerKey, Layer] = {}
        self.notes: dict[str, None] = {}

    def begin(self, run: Run, progress: Progress) -> None:
        """Runs the reference."""

        def keep(key: LayerKey, arrays: list[Array]) -> None:
            self._expected[key] = [each.copy() for each in arrays]
            errors = dict.fromkeys(self._labels), dict.fromkeys(self._labels)
            self.layers[key] = Layer(key.name(), key.operator, arrays[0].shape, *errors)

        self.trace = self._network.trace()
        output = self._network.run(run, progress, visit=keep, trace=self.trace)
        if not self.layers:
            native = ", ".join(run.native)
            raise ValueError(
                "the model ran no matrix product that can be emulated"
                + f": {native} ran natively. Keep it on the CPU, in real types" * bool(native)
            )
        self.output = self._reader.decide(output, self._network, self.trace)
        self._by_layers = self._reader.read(output)
        if others := self._reader.passed_over(output):
            self.notes[words.about_members(self.output.name, others)] = None
        if self.output.nonfinite:
            broken = (key for key, x in self._expected.items() if not np.isfinite(x[0]).all())
            self.notes[words.about_nonfinite(self.output, as_place(next(broken, None)))] = None
        self.reference = self._side(run, self.trace, self._by_layers, lambda _: progress(1))
        self.reference.layers = {key: digest(each[0]) for key, each in self._expected.items()}

    def _side(self, run: Run, trace: Trace, reading: Reading, progress: Progress) -> _Side:
        """Completes a pass in which the layers were watched."""
        network, passes = self._network, _shares(progress, 1 + self._variants)
        if network.has_fast_paths():
            self.notes[_FAST_PATHS] = None
            run, trace = own_run(run, {}), network.trace()
            reading = self._reader.read(network.run(run, next(passes), trace=trace))
        others = (network.run(each, next(passes)) for each in run.variants(self._variants))
        return _Side(run, trace, [reading, *map(self._reader.read, others)])

    def _matched(self, key: LayerKey, arrays: list[Array]) -> list[tuple[Array, Array]]:
        # A backward operator has more results on some cards than on others.
        pairs = list(zip(arrays, self._expected.get(key, []), strict=False))
        # A model that routes by its values can take another way than the reference did.
        return pairs if all((x.shape, x.dtype) == (y.shape, y.dtype) for x, y in pairs) else []

    def _difference(self, key: LayerKey, pair: tuple[Array, Array]) -> Difference:
        return compare(*(self._reader.without_padding(key.operator, each) for each in pair))

    def _built_up(self, label: str, trace: Trace) -> Visitor:
        def visit(key: LayerKey, arrays: list[Array]) -> None:
            if trace.has_strayed:
                if not self.output.sequences:
                    self.notes[_OTHER_TOKENS] = None
            elif pairs := self._matched(key, arrays):
                self.layers[key].built_up[label] = self._difference(key, pairs[0])

        return visit

    def _added(self, label: str, digests: dict[LayerKey, bytes]) -> Visitor:
        def visit(key: LayerKey, arrays: list[Array]) -> None:
            if pairs := self._matched(key, arrays):
                self.layers[key].added[label] = self._difference(key, pairs[0])
                digests[key] = digest(arrays[0])
            # With each result put back, every layer gets the reference's input.
            for array, wanted in pairs:
                array[...] = wanted

        return visit

    def measure(self, label: str, run: Run, progress: Progress) -> _Side:
        network, trace = self._network, self._network.trace(self.trace)
        built_up, added = (part_of(progress, start, 0.25) for start in (0, 0.25))
        visit = self._built_up(label, trace)
        reading = self._reader.read(network.run(run, built_up, visit=visit, trace=trace))
        digests: dict[LayerKey, bytes] = {}
        # A layer gets the reference's very input only if what lies between layers is the same.
        between = own_run(self.reference.run, {})._emulator
        again = network.run(
            own_run(run, {}), added, visit=self._added(label, digests), between=between
        )
        if not self._reader.read(again).equals(self._by_layers):
            self.notes[_NOT_REPEATED] = None
        side = self._side(run, trace, reading, part_of(progress, 0.5, 0.5))
        side.layers = digests
        return side

    def check_rows(self) -> None:
        rows, shape = self._network.rows, self._by_layers.kept.shape
        if not rows or shape[:1] != (rows,):
            raise ValueError(
                "batch_sizes needs the rows on the first axis of the inputs and of the output, but "
                f"the first input has {rows} and the output {shape[0] if shape else 'none'}"
            )

    def _in_batches(self, run: Run, size: int, progress: Progress) -> Reading:
        batches, parts = self._network.batches(size), []
        for rows, shown in zip(batches, _shares(progress, len(batches)), strict=True):
            parts.append(self._reader.read(self._network.run(run, shown, rows=rows), rows))
        return joined(parts, self._network.rows)

    def batch(self, side: _Side, size: int, progress: Progress) -> Batch:
        run, passes = own_run(side.run, {}), _shares(progress, 1 + self._variants)
        readings = [self._in_batches(run, size, next(passes))]
        readings += [self._in_batches(x, size, next(passes)) for x in run.variants(self._variants)]
        found, rows = Comparison(side.readings[0], readings[0]), self._network.rows
        orders = _spread(side, _Side(run, side.trace, readings))
        differing = found.differing_rows() if found.fits else rows
        least_sure = run if side.run.verdict else side.run
        return Batch(
            size, found.logits, found.similarity, orders, rows, differing, trust(least_sure)
        )

    def against_reference(self, label: str, side: _Side, batches: Iterable[Batch]) -> GpuDrift:
        reference, run = self.reference, side.run
        found = Comparison(reference.readings[0], side.readings[0])
        text_of = functools.cache(self._reader.text_of)

        def named(change: Change) -> Change:
            was, now = text_of(change.was), text_of(change.now)
            return dataclasses.replace(change, was_text=was, now_text=now)

        return GpuDrift(
            label,
            found.logits,
            tuple(map(named, found.changes)),
            tuple(sorted({call.instruction for call in run.calls})),
            dict(run.evidence),
            dict(run.native),
            trust(run),
            found.similarity,
            _spread(reference, side),
            _parting(reference, side) if _is_card(reference.run) else None,
            tuple(batches),
            _recipe(run),
            self._reader.texts(side.readings[0]),
        )


def _pair(first: str, second: str, sides: dict[str, _Side]) -> Pair:
    one, other = sides[first], sides[second]
    found = Comparison(one.readings[0], other.readings[0])
    figures = found.logits, len(found.changes), found.similarity
    return Pair(first, second, *figures, _spread(one, other), _parting(one, other))


def drift(
    model: Callable[..., Any],
    inputs: Any,
    gpus: Gpus = ("v100", "t4", "a100", "h100", "mi300x"),
    *,
    reference: Gpu = "f64",
    output: Kind | None = None,
    logits: Callable[[Any], Any] | None = None,
    class_axis: int | None = None,
    layers: LayerChoice | Iterable[LayerChoice] = (),
    batch_sizes: int | Iterable[int] = (),
    variants: int = DEFAULT_VARIANTS,
    tokenizer: Any = None,
    name: str | None = None,
    progress: Progress | bool | None = None,
    **options: Any,
) -> NetworkDrift:
    """Tells how a model's output changes from GPU to GPU, and which layers add the error.

    The model runs once for the reference, twice for each GPU, and once more for each variant.
    docs/guides/network-drift.md is the manual.

    Args:
        model: A module on the CPU, or any function.
        inputs: Its argument, a tuple of its arguments, or a mapping of its keyword arguments.
        gpus: Names, or results of `emulate`. A mapping gives them labels.
        reference: One more of those, or "f64" for the same model with every product summed in f64.
            "exact" rounds each sum only once, and is about a hundred times slower.
        output: What to measure the output as: "tokens", "classes", "embeddings" or "values". By
            default that is told from the output and the model. Of `generate`, the logits are
            measured too if it gets output_logits=True and return_dict_in_generate=True.
        logits: Picks the tensor to measure from the model's output. By default that is its `logits`
            or `sentence_embedding`, or else its first floating-point tensor.
        class_axis: The axis of the classes, or of an embedding's elements. By default the last.
        layers: Modules to take whole, by class or by a pattern such as "encoder.layer.*". Every
            product outside them is a layer by itself. Of nested ones the outermost counts, and its
            first floating-point result is measured. Recurrent layers are always taken whole.
        batch_sizes: Also runs the inputs' rows in batches of these sizes, to see if they change.
            The first rows fill a short batch.
        variants: How many plausible orders of summation to try where a card's is not known.
        tokenizer: Its `decode` turns tokens into text.
        name: What the report calls the model. By default that is taken from the module that ran.
        progress: A function of the fraction done, or whether to show a bar. By default there is
            one at a terminal.
        options: Those of `emulate`, for the GPUs that are given by name. Each of `plan_tables`
            serves the card that it is for, even as the reference, which otherwise gets only
            `strict` and `threads`. To see the accumulators' error alone, give an f32 model
            in_format="f16" and reference=emulate("fma", in_format="f16", acc_format="f64").
    """
    if not callable(model):
        raise TypeError(f"model must be a torch.nn.Module or a function, not {model!r}")
    runs, reference_run = _runs(gpus, reference, options)
    sizes, variants = _sizes(batch_sizes), check_variants("variants", variants)
    network = Network(model, inputs, [layers] if isinstance(layers, str | type) else layers)
    reader = OutputReader(output, logits, class_axis, tokenizer)
    study, sides, found = _Study(network, reader, list(runs), variants), {}, {}
    with shown_progress(progress, "drift") as shown:
        first = 1 / (1 + 3 * len(runs) * (1 + len(sizes)))
        study.begin(reference_run, part_of(shown, 0, first))
        if sizes:
            study.check_rows()
        passes = _shares(part_of(shown, first, 1 - first), len(runs) * (1 + len(sizes)))
        for label, run in runs.items():
            side = sides[label] = study.measure(label, run, next(passes))
            batches = [study.batch(side, size, next(passes)) for size in sizes]
            found[label] = study.against_reference(label, side, batches)
        pairs = tuple(_pair(*labels, sides) for labels in itertools.combinations(sides, 2))
        shown(1)
    if _NOT_REPEATED in study.notes:
        warnings.warn(_NOT_REPEATED, stacklevel=2)
    expected = study.reference.readings[0]
    return NetworkDrift(
        network.describe_model() if name is None else str(name),
        network.describe_type(),
        network.describe_input(study.trace),
        label_of(reference),
        study.output,
        0 if expected.predictions is None else int(expected.kept.sum()),
        tuple(study.layers.values()),
        found,
        pairs,
        trust(study.reference.run) if _is_card(reference_run) else None,
        _recipe(reference_run),
        reader.texts(expected),
        tuple(study.notes),
    )
