"""Keeps a digest of every operator's result in a pass, to find where two passes part."""

import contextlib
import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._arrays import Array
from .. import _internals
from .._exact import is_exact
from .._layers import LayerKey, is_plain, layer_operator
from .._mode import Mode
from .._origin import frames, is_backward, name_within, place, running
from .._products import Emulator, Operation, Step
from .._registry import aten, is_product
from .._report import Call
from ._report import Parting, Place

_CALLER = f"{__package__}._network"  # The frames above its own are not the model's.


def digest(array: Array) -> bytes:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return hashlib.sha1(data, usedforsecurity=False).digest()


def _first_digest(result: Any) -> bytes | None:
    """An operator's other results may be scratch, or differ from one kernel to the next."""
    first = result[0] if isinstance(result, (tuple, list)) and result else result
    if not is_plain(first):
        return None
    with _internals.without_modes():
        flat = first.detach().resolve_conj().resolve_neg().reshape(-1).contiguous()
        return digest(flat.view(torch.uint8).numpy()) if len(flat) else None


def _mask_in_use() -> Tensor | None:
    """Finds an `attention_mask` that the model was given by position, or from a closure."""
    inside = itertools.takewhile(lambda x: x.f_globals.get("__name__") != _CALLER, frames())
    named = (x.f_locals.get("attention_mask") for x in inside)
    return next((x for x in named if is_plain(x) and x.dim() == 2), None)


class Trace:
    """What one pass did. `found` is told of each outermost module before its first operator."""

    def __init__(self, found: Callable[[nn.Module], None], follows: "Trace | None") -> None:
        self.digests: dict[LayerKey, bytes] = {}
        self.products: set[LayerKey] = set()
        self.first_uses: dict[Call, int] = {}  # Each product's first place in `digests`.
        self.lookups: dict[LayerKey, Array] = {}  # The indices that embeddings were given.
        self.mask: Array | None = None
        # Whether a later step of a generation was fed other tokens than in the pass it follows.
        self.has_strayed = False
        self._found, self._follows = found, follows
        self._counts: Counter[tuple[str | None, str, bool]] = Counter()
        self._roots: set[nn.Module] = set()

    def is_stepwise(self) -> bool:
        """Whether tokens were fed in again and again, as in a generation."""
        return any(key.call > 1 for key in self.lookups)

    def running_module(self) -> str | None:
        modules = running(nn.Module)
        if not modules:
            return None
        if (root := modules[-1]) not in self._roots:
            self._roots.add(root)
            with _internals.without_modes():
                self._found(root)
        return name_within(root, modules[0])

    def _key(self, module: str | None, operator: str, backward: bool) -> LayerKey:
        layer = module, operator, backward
        self._counts[layer] += 1
        return LayerKey(*layer, self._counts[layer])

    def add(
        self, module: str | None, name: str, backward: bool, result: Any, *, product: bool
    ) -> None:
        if found := _first_digest(result):
            key = self._key(module, layer_operator(name), backward)
            self.digests[key] = found
            if product:
                self.products.add(key)

    def add_lookup(self, module: str | None, indices: Tensor) -> None:
        with _internals.without_modes():
            if not self.lookups and (mask := _mask_in_use()) is not None:
                self.mask = (mask != 0).numpy()
            key = self._key(module, "embedding", False)
            self.lookups[key] = indices.clone().numpy()
        if self._follows and key.call > 1:
            self.has_strayed |= not np.array_equal(
                self.lookups[key], self._follows.lookups.get(key, ())
            )

    @contextlib.contextmanager
    def of(self, emulator: Emulator) -> Iterator[None]:
        """Enter it inside the run, and after `on_result` has been set if it is to be."""
        show = emulator.on_result

        def after_product(op: Operation, result: Any) -> None:
            self.add(op.origin.module, op.name, op.origin.backward, result, product=True)
            if show:
                show(op, result)

        def note_call(step: Step, proceed: Callable[[], None]) -> None:
            self.first_uses.setdefault(step.call, len(self.digests))
            proceed()

        emulator.observers.append(note_call)
        with contextlib.ExitStack() as undo:
            undo.callback(emulator.observers.remove, note_call)
            if show:
                undo.enter_context(_internals.attribute_set(emulator, "on_result", after_product))
            undo.enter_context(_Watcher(self, told_of_products=show is not None))
            yield


class _Watcher(_internals.DispatchMode):
    """It lies above the emulator's mode, so it sees the operators that the CPU runs too."""

    supports_higher_order_operators = True

    def __init__(self, trace: Trace, *, told_of_products: bool) -> None:
        super().__init__()
        self._trace, self._told_of_products = trace, told_of_products

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return Mode.ignore_compile_internals()

    @_internals.uncompiled
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        trace, kwargs = self._trace, kwargs or {}
        if func is aten.embedding.default and is_plain(args[1]):
            trace.add_lookup(trace.running_module(), args[1])
        # Unfused attention is one operator, as it is on a card that fuses it.
        if is_exact(func) or (self._told_of_products and place.enclosing == "attention"):
            return _internals.call(func, args, kwargs)
        module, before = trace.running_module(), len(trace.digests)
        result = _internals.call(func, args, kwargs)
        if len(trace.digests) == before:
            name = _internals.name_of(func)
            trace.add(module, name, is_backward(), result, product=is_product(func))
        return result


def first_difference(one: dict[LayerKey, bytes], other: dict[LayerKey, bytes]) -> LayerKey | None:
    """Among the calls that both made."""
    return next((key for key, mine in one.items() if other.get(key, mine) != mine), None)


def _first_unmatched(one: Trace, other: Trace, end: LayerKey) -> LayerKey | None:
    """The CPU cuts some operators into others, whose results cannot be compared one by one."""
    for mine, theirs in zip(one.digests, other.digests, strict=False):
        if mine != theirs:
            return mine if mine not in other.digests else theirs
        if mine == end:
            break
    return None


def as_place(key: LayerKey | None) -> Place | None:
    return key and Place(key.name(), key.operator)


def parting(
    traces: tuple[Trace, Trace],
    unknown: tuple[set[Call], set[Call]],
    alike: tuple[dict[LayerKey, bytes], dict[LayerKey, bytes]] | None,
) -> Parting:
    """`alike` is given if only one of the two has a model of the operators between products.

    It holds the digests of each one's layers, from the same inputs.
    """
    one, other = traces
    at, unmodelled = first_difference(one.digests, other.digests), None
    if alike and at:
        shared = first_difference(*alike)
        if at not in one.products:
            at, unmodelled = shared, at
        elif at != shared and (cut := _first_unmatched(one, other, at)):
            at, unmodelled = shared, cut
    doubts = []
    for trace, calls in zip(traces, unknown, strict=True):
        keys = list(trace.digests)
        end = keys.index(at) if at in trace.digests else 0 if at else len(keys)
        doubts += [
            (i, keys[i]) for call, i in trace.first_uses.items() if call in calls and i < end
        ]
    first_doubt = min(doubts, key=lambda doubt: doubt[0])[1] if doubts else None
    return Parting(as_place(at), as_place(first_doubt), as_place(unmodelled))
