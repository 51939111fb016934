"""Tells which products are linear layers, names them, and chooses among them by name.

A linear layer is a call of `linear`, or a product with a weight of the running module, a view of
one, or a matrix of its shape, as in transformers' Conv1D. Outside any module, it is any product in
which an operand is a single matrix.
"""

import contextlib
import itertools
import math
import re
import warnings
import weakref
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..._terminal import format_table
from .._internals import base_of
from .._origin import is_backward, place, running

_NO_MODULE = "(no module)"
# Where the weight is in a layer's product. It is the result of the product for its gradient.
A, B, RESULT = range(3)


class _Weight(NamedTuple):
    side: int
    parameter: nn.Parameter | None
    is_head: bool = False


def _output_head(owner: Any) -> object:
    with contextlib.suppress(AttributeError):
        if (named := owner.get_output_embeddings()) is not None:
            return named
    return getattr(owner, "lm_head", None)


def _is_one_matrix(x: Tensor) -> bool:
    return x.dim() < 3 or x.stride(0) == 0 or (len(x) == 1 and place.enclosing == "einsum")


def viewed_weights(a: Tensor, b: Tensor) -> list[_Weight]:
    bases = (B, base_of(b)), (A, base_of(a))
    return [_Weight(side, x) for side, x in bases if isinstance(x, nn.Parameter) and x.dim() > 1]


def _weights_in_shape(a: Tensor, b: Tensor, module: nn.Module) -> list[_Weight]:
    """A cast, such as autocast's, hides which tensor an operand came from, but not its shape."""
    shapes = {B: sorted(b.shape[-2:]), A: sorted(a.shape[-2:])}
    matrices = {side: shapes[side] for side, x in ((B, b), (A, a)) if _is_one_matrix(x)}
    if is_backward() and a.dim() == 2:
        # An autograd.Function computes a weight's gradient without the weight.
        matrices[RESULT] = sorted((len(a), b.shape[-1]))
    found = [
        _Weight(side, w)
        for side, shape in matrices.items()
        for w in module.parameters()
        if sorted(w.shape) == shape
    ]
    # Stacked experts are met one or several at a time, and einsum flattens a weight.
    flat = matrices if place.enclosing == "einsum" else {}
    return found + [
        _Weight(side, w)
        for side, shape in shapes.items()
        for w in module.parameters(recurse=False)
        if w.dim() > 2
        and (sorted(w.shape[-2:]) == shape or (side in flat and w.numel() == math.prod(shape)))
    ]


def _weight_without_module(a: Tensor, b: Tensor) -> _Weight | None:
    """Little tells a weight here, so every product with one matrix counts."""
    if place.enclosing == "linear":
        return _Weight(B, None)
    single = [_Weight(side, None) for side, x in ((B, b), (A, a)) if _is_one_matrix(x)]
    return (viewed_weights(a, b) or single)[0] if single else None


def _weight_of(a: Tensor, b: Tensor, modules: list[nn.Module]) -> _Weight | None:
    """None if the product is no linear layer. `modules` are running, from the innermost outward."""
    if isinstance(modules[0], nn.RNNBase | nn.RNNCellBase):
        return None
    viewed, in_linear = viewed_weights(a, b), place.enclosing == "linear"
    held = set(map(id, modules[0].parameters()))
    # LoRA multiplies two weights to make one, and a parametrization is handed the one it changes.
    if not in_linear and (len(viewed) == 2 or any(id(w.parameter) not in held for w in viewed)):
        return None
    weights = viewed or _weights_in_shape(a, b, modules[0])
    if in_linear:
        weights = [w for w in weights if w.side == B] or [_Weight(B, None)]
    heads = [each for each in map(_output_head, modules) if isinstance(each, nn.Module)]
    in_head = any(each in modules for each in heads)
    # A head also shows by its weight, which is often the table of the input's embeddings.
    heads += [x for near in modules[:2] for x in near.modules() if isinstance(x, nn.Embedding)]
    tables = {id(w) for head in heads for w in head.parameters()}
    weights = [w._replace(is_head=in_head or id(w.parameter) in tables) for w in weights]
    return min(weights, key=lambda w: w.is_head, default=None)


def _matches(name: str, pattern: str) -> bool:
    """A pattern covers any run of whole parts: "layers.1" does not match "layers.10.mlp"."""
    return fnmatchcase(f".{name}.", f"*.{pattern}.*")


def _without_weight(name: str) -> str:
    return "" if name == "weight" else name.removesuffix(".weight")


class Layers:
    """The linear layers that one run has met."""

    def __init__(self, only: tuple[str, ...] = (), skip: tuple[str, ...] = ()) -> None:
        self._only, self._skip = only, skip
        self._unmatched = [*only, *skip]
        self.met: dict[str, bool] = {}  # Whether each was converted.
        self._names = weakref.WeakKeyDictionary[nn.Module, Mapping[nn.Module, str]]()
        # For a module that calls `linear`: the outermost module, its weight, and the answer.
        self._known = weakref.WeakKeyDictionary[nn.Module, tuple[Any, Any, int | None]]()

    def weight_side(self, a: Tensor, b: Tensor, *, may_convert: bool) -> int | None:
        """A, B or RESULT, or None unless this is a product of a layer that is to be converted."""
        owners = running((nn.Module, Optimizer))
        # An optimizer's own products are no layer's, but it may call a closure that runs the model.
        if owners and isinstance(owners[0], Optimizer) and not torch.is_grad_enabled():
            return None
        modules = [each for each in owners if not isinstance(each, Optimizer)]
        if not modules:
            return self._choose(_weight_without_module(a, b), modules, may_convert)
        if place.enclosing != "linear" or not isinstance(b, nn.Parameter) or not may_convert:
            return self._choose_in(a, b, modules, may_convert)
        known = self._known.get(modules[0])
        if known is None or known[0]() is not modules[-1] or known[1]() is not b:
            known = weakref.ref(modules[-1]), weakref.ref(b), self._choose_in(a, b, modules)
            self._known[modules[0]] = known
        return known[2]

    def _choose_in(
        self, a: Tensor, b: Tensor, modules: list[nn.Module], may_convert: bool = True
    ) -> int | None:
        modules = list(dict.fromkeys(modules))
        return self._choose(_weight_of(a, b, modules), modules, may_convert)

    def _choose(
        self, weight: _Weight | None, modules: list[nn.Module], may_convert: bool
    ) -> int | None:
        if weight is None:
            return None
        name = self._name(weight, modules) if modules else _NO_MODULE
        wanted = any(_matches(name, x) for x in self._only) if self._only else not weight.is_head
        wanted = wanted and may_convert and not any(_matches(name, each) for each in self._skip)
        is_first, name = not self.met, name or type(modules[0]).__name__
        self.met[name] = wanted or self.met.get(name, False)
        if is_first and self._unmatched:
            # Another model may still have the name, so the error has to wait.
            warnings.warn(f"{self._complaint()}, so far", stacklevel=1)
        return weight.side if wanted else None

    def _name(self, weight: _Weight, modules: list[nn.Module]) -> str:
        """That of its weight within the outermost module, without the last ".weight"."""
        inner, root = modules[0], modules[-1]
        if inner not in self._names.get(root, {}):
            self._index(root)
        own = next((name for name, w in inner.named_parameters() if w is weight.parameter), "")
        parts = self._names[root].get(inner, type(inner).__name__), _without_weight(own)
        return ".".join(filter(None, parts))

    def _index(self, root: nn.Module) -> None:
        modules = {module: name for name, module in root.named_modules()}
        self._names[root] = weakref.WeakKeyDictionary(modules)
        names = [*modules.values(), *(_without_weight(name) for name, _ in root.named_parameters())]
        self._unmatched = [p for p in self._unmatched if not any(_matches(x, p) for x in names)]

    def _complaint(self) -> str:
        patterns = " or ".join(map(repr, self._unmatched))
        return f"the recipe names {patterns}, but no layer has such a name"

    def check_patterns(self) -> None:
        """Raises if layers have run, and a pattern fits no name in any of their models."""
        if self.met and self._unmatched:
            names = list(dict.fromkeys(name for name, _, _ in _folded(self.met)))
            raise ValueError(f"{self._complaint()}. Names are like these: {', '.join(names[:8])}")
        if self._only and self.met and not any(self.met.values()):
            chosen = " or ".join(map(repr, self._only))
            warnings.warn(f"the recipe has converted no linear layer named {chosen}", stacklevel=3)

    def table(self) -> str:
        return format_table("linear layers|>count|converted", _folded(self.met))


def _ranges(numbers: Iterable[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def _folded(met: Mapping[str, bool]) -> list[tuple[str, int, str]]:
    """Names that differ only in their numbers make one row, such as "layers.[0-29].mlp.up"."""
    groups: dict[tuple[Any, ...], list[list[str]]] = {}
    for name, converted in list(met.items()):
        parts = name.split(".")
        shape = (None if re.fullmatch("[0-9]+", part) else part for part in parts)
        groups.setdefault((converted, *shape), []).append(parts)
    rows = []
    for (converted, *_), names in groups.items():
        columns = zip(*names, strict=True)
        parts = [x[0] if len(set(x)) == 1 else f"[{_ranges(map(int, x))}]" for x in columns]
        rows.append((".".join(parts), len(names), "yes" if converted else "no"))
    return rows
