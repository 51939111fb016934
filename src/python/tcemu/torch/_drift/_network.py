"""Runs a model again and again, each time from the same state."""

import contextlib
import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from ..._arrays import Array
from ..._progress import Progress
from .._internals import tree_map
from .._layers import LayerChoice, Visitor, chosen_modules, layers_shown
from .._products import Emulator, Step
from .._run import Run
from .._wording import counted, listed, model_name, model_type, type_name
from ._trace import Trace

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]


def _fresh(given: Any) -> Any:
    # deepcopy refuses a tensor that a differentiable operator has made.
    if isinstance(given, Tensor):
        return given.detach().clone().requires_grad_(given.requires_grad)
    return given if isinstance(given, nn.Module) else copy.deepcopy(given)


def _is_batch(given: Any) -> bool:
    """Whether it has rows: a tensor, or a list of texts."""
    if isinstance(given, Tensor):
        return given.dim() > 0
    return isinstance(given, list) and bool(given) and all(isinstance(x, str) for x in given)


def _batches_in(given: Any) -> Iterator[Any]:
    if _is_batch(given):
        yield given
    elif isinstance(given, (Mapping, tuple, list)):
        for each in given.values() if isinstance(given, Mapping) else given:
            yield from _batches_in(each)


def _mask_in(given: Arguments) -> Array | None:
    """A tokenizer's, among the keyword arguments or in a mapping that is one argument."""
    for each in given[1], *given[0], *given[1].values():
        mask = each.get("attention_mask") if isinstance(each, Mapping) else None
        if isinstance(mask, Tensor) and mask.dim() == 2:
            return (mask != 0).numpy()
    return None


def _with_rows(given: Any, rows: list[int], count: int) -> Any:
    """Takes these rows of everything in the arguments that has `count` of them."""
    if _is_batch(given):
        if len(given) != count:
            return given
        return given[rows] if isinstance(given, Tensor) else [given[i] for i in rows]
    if isinstance(given, Mapping):
        return {name: _with_rows(each, rows, count) for name, each in given.items()}
    if type(given) in (tuple, list):
        return type(given)(_with_rows(each, rows, count) for each in given)
    return given


class Network:
    """A model and its inputs. Every pass starts from the same state, and leaves it so."""

    def __init__(
        self, model: Callable[..., Any], inputs: Any, layers: Iterable[LayerChoice]
    ) -> None:
        self._model, self._arguments = model, self._as_arguments(inputs)
        owner = getattr(model, "__self__", model)
        self._chosen = chosen_modules(owner, layers)
        # The outermost modules. Those that a function calls are found as they run.
        self.roots = [owner] if isinstance(owner, nn.Module) else []
        self.first_input = next(_batches_in(self._arguments), None)
        self.rows = 0 if self.first_input is None else len(self.first_input)
        self.result_types: Counter[torch.dtype] = Counter()  # Elements that products have made.
        self._buffers: list[tuple[Tensor, Tensor]] = []
        self._multiplications = 0

    @staticmethod
    def _as_arguments(inputs: Any) -> Arguments:
        if isinstance(inputs, Mapping):
            return (), dict(inputs)
        return inputs if type(inputs) is tuple else (inputs,), {}

    def modules(self) -> Iterator[nn.Module]:
        return (module for root in self.roots for module in root.modules())

    def has_fast_paths(self) -> bool:
        """PyTorch takes these only while nobody watches the layers, and they give other bytes."""
        return any(isinstance(x, nn.MultiheadAttention) and not x.training for x in self.modules())

    def mask(self, trace: Trace) -> Array | None:
        """It is false at the input's padding."""
        given = _mask_in(self._arguments)
        return trace.mask if given is None else given

    def batches(self, size: int) -> list[list[int]]:
        """All the rows, `size` at a time. The last batch is filled up with the first rows."""
        starts = range(0, self.rows, size)
        return [[i % self.rows for i in range(start, start + size)] for start in starts]

    def trace(self, follows: Trace | None = None) -> Trace:
        return Trace(self._found, follows)

    def _found(self, root: nn.Module) -> None:
        if all(root is not each for each in self.modules()):
            self.roots.append(root)
            self._keep_buffers(root)

    def _keep_buffers(self, root: nn.Module) -> None:
        self._buffers += [(buffer, buffer.clone()) for buffer in root.buffers()]

    @contextlib.contextmanager
    def _state_kept(self) -> Iterator[None]:
        for root in self.roots:
            self._keep_buffers(root)
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            while self._buffers:
                buffer, before = self._buffers.pop()
                if not buffer.is_inference() and not torch.equal(buffer, before):
                    buffer.copy_(before)

    def run(
        self,
        run: Run,
        progress: Progress,
        *,
        visit: Visitor | None = None,
        between: Emulator | None = None,
        trace: Trace | None = None,
        rows: list[int] | None = None,
    ) -> Any:
        """Returns the model's output. `between` runs the operators that lie between layers."""
        matrices = sum(weight.dim() > 1 for root in self.roots for weight in root.parameters())
        done = products = 0

        def count(step: Step, proceed: Callable[[], None]) -> None:
            nonlocal done, products
            proceed()
            done, products = done + math.prod(step.call.shape), products + 1
            # Until one pass has told the work, a product for each weight is the best guess.
            total = self._multiplications
            progress(min(done / total if total else products / (matrices or products + 1), 1))

        given = self._arguments if rows is None else _with_rows(self._arguments, rows, self.rows)
        args, kwargs = tree_map(_fresh, given)
        emulator = run._emulator
        # An observer slows every product down, so a pass that shows no layers has none.
        emulator.observers[:] = [count] if visit else []
        with torch.no_grad(), self._state_kept(), contextlib.ExitStack() as stack:
            if visit:
                shown = layers_shown(emulator, self._chosen, visit, between, self.result_types)
                stack.enter_context(shown)
            stack.enter_context(run)
            if trace:
                stack.enter_context(trace.of(emulator))
            output = self._model(*args, **kwargs)
        self._multiplications = self._multiplications or done
        progress(1)
        return output

    def working_type(self) -> torch.dtype | None:
        """That of most of the products' results, which under autocast is not the weights'."""
        return max(self.result_types, key=self.result_types.__getitem__, default=None)

    def describe_model(self) -> str:
        weighty = [root for root in self.roots if model_type(root)] or self.roots
        if weighty:
            return listed(dict.fromkeys(map(model_name, weighty)), most=2)
        name = getattr(getattr(self._model, "func", self._model), "__name__", "")
        return name if name.isidentifier() else "A function"

    def describe_type(self) -> str:
        working, stored = self.working_type(), model_type(nn.ModuleList(self.roots))
        if working and stored and working != stored:
            return f"{type_name(working)} (weights in {type_name(stored)})"
        return type_name(working or stored or torch.get_default_dtype())

    def describe_input(self, trace: Trace) -> str:
        given = self.first_input
        if isinstance(given, list):
            return counted(len(given), "text")
        if given is not None and (given.is_floating_point() or not trace.lookups):
            return f"an input of {' x '.join(map(str, given.shape))}"
        tokens = next(iter(trace.lookups.values()), None) if given is None else given
        if tokens is None:
            return "its own input"
        mask = self.mask(trace)
        count = (
            math.prod(tokens.shape)
            if mask is None or mask.shape != tokens.shape
            else int(mask.sum())
        )
        several = tokens.ndim == 2 and len(tokens) > 1
        return counted(count, "token") + (f" in {len(tokens):,} rows" if several else "")
