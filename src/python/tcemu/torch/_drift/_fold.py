"""Folds the layers that repeat: in a model's blocks, and in the steps of a generation."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..._statistics import Difference
from ._report import Layer, Measure

FEW_ROWS = 12  # Layers are folded no further than it takes to get down to so many.

_CALL = re.compile(r" #\d+$")
_INDEX = re.compile(r"(?<![^.])\d+(?![^. ])")  # A module's place in a list.
_NUMBER = re.compile(r"\d+")


class Fold(NamedTuple):
    name: str
    operator: str
    layers: list[Layer]

    def worst(self, measure: Measure, label: str) -> Difference | None:
        found = (getattr(layer, measure)[label] for layer in self.layers)
        return max(filter(None, found), key=severity, default=None)

    def severity(self) -> float:
        """Of the largest error that it adds on any GPU."""
        found = (each for layer in self.layers for each in layer.added.values() if each)
        return max(map(severity, found), default=0)


def severity(found: Difference) -> float:
    return math.inf if found.nonfinite else found.relative


def _module(layer: Layer) -> str:
    return _CALL.sub("", layer.name)


def _grouped(layers: Iterable[Layer], pattern: Callable[[str], str]) -> list[Fold]:
    groups: dict[tuple[str, str], list[Layer]] = {}
    for layer in layers:
        groups.setdefault((pattern(_module(layer)), layer.operator), []).append(layer)
    folds = []
    for (name, operator), members in groups.items():
        modules = set(map(_module, members))
        folds.append(Fold(name if len(modules) > 1 else modules.pop(), operator, members))
    return folds


def by_module(layers: Iterable[Layer]) -> list[Fold]:
    """Folds only the calls of one module."""
    return _grouped(layers, str)


def folded(layers: Sequence[Layer]) -> list[Fold]:
    """Stars the outermost index in the names, then every index, and then every number."""
    patterns: list[Callable[[str], str]] = [
        str,
        lambda name: _INDEX.sub("*", name, count=1),
        lambda name: _INDEX.sub("*", name),
    ]
    for pattern in patterns:
        if len(folds := _grouped(layers, pattern)) <= FEW_ROWS:
            return folds
    # This also merges fc1 and fc2, so it is for blocks that are numbered in their names.
    further = _grouped(layers, lambda name: _NUMBER.sub("*", name))
    return further if 2 * len(further) <= len(folds) else folds


def worst_of(folds: list[Fold], most: int) -> list[Fold]:
    """Those that add the most error, in their order."""
    ranked = sorted(range(len(folds)), key=lambda i: -folds[i].severity())
    return [folds[i] for i in sorted(ranked[:most])]


def stages(layers: Sequence[Layer]) -> list[Fold]:
    """The way through the network: each block as its last module, or else module by module."""
    modules = by_module(layers)
    if len(modules) <= FEW_ROWS:
        return modules
    blocks: dict[str, Fold] = {}
    for fold in modules:
        index = _INDEX.search(fold.name)
        name = (
            fold.name[: index.end()] + " backward" * fold.name.endswith(" backward")
            if index
            else fold.name
        )
        blocks[name] = fold._replace(name=name)
    return list(blocks.values())


def steps(layers: Sequence[Layer]) -> list[Fold]:
    """Each call of the last layer. A generation has one for every step."""
    last = _module(layers[-1]), layers[-1].operator
    calls = [layer for layer in layers if (_module(layer), layer.operator) == last]
    return [Fold(str(number), last[1], [layer]) for number, layer in enumerate(calls, 1)]


def thinned(folds: list[Fold], most: int) -> list[Fold]:
    """Merges neighbours, under the first one's name, so that no error is lost from sight."""
    size = math.ceil(len(folds) / most)
    runs = (folds[start : start + size] for start in range(0, len(folds), size))
    return [run[0]._replace(layers=[x for fold in run for x in fold.layers]) for run in runs]
