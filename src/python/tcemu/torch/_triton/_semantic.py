"""The operations that take a function of scalars: reductions, scans and tl.map_elementwise."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _folds
from ._folds import Combine, Group
from ._internals import TritonSemantic, as_jit, enclosed, tl, unwrapped
from ._numbers import extreme
from ._values import handle_of, rearranged, values
from ._walker import Diverges, Walker

# Triton's own functions whose order does not matter.
_LARGEST = {"_elementwise_max": True, "_elementwise_min": False}
_IN_ANY_ORDER = {*_LARGEST, "_xor_combine", "_or_combine"}
_OF_INTEGERS = "_sum_combine", "_prod_combine"


class Semantic(TritonSemantic):  # type: ignore[misc]
    def multiple_of(self, x: Any, _values: Any) -> Any:
        """These three are hints to the compiler."""
        return x

    max_contiguous = max_constancy = multiple_of

    def _on_arrays(self, walker: Walker, function: Any, dtypes: list[Any], group: Group) -> Group:
        """The function takes whole arrays for its scalars, unless they part at a branch."""
        launch, shape = self.builder.launch, group[0].shape
        node, calls = launch.node, launch.calls
        args = [tl.tensor(handle_of(x.reshape(-1)), t) for x, t in zip(group, dtypes, strict=True)]
        try:
            results = walker.call_JitFunction(function, args, {})
        except Diverges:
            launch.node, launch.calls = node, calls
            each = (
                self._on_arrays(walker, function, dtypes, [x.reshape(-1)[i : i + 1] for x in group])
                for i in range(group[0].size)
            )
            return [np.concatenate(parts).reshape(shape) for parts in zip(*each, strict=True)]
        blocks = map(self.to_tensor, results if isinstance(results, tl.tuple) else [results])
        return [np.broadcast_to(values(x.handle), group[0].size).reshape(shape) for x in blocks]

    def _combiner(self, inputs: Any, region: Callable[..., Any]) -> tuple[Combine, str]:
        """Also gives the function's name, if it is one of Triton's own."""
        given = enclosed(region)
        function = as_jit(unwrapped(given["combine_fn"]))
        name = function.__name__ if function.__module__ == tl.standard.__name__ else ""
        if name in _LARGEST and inputs[0].dtype.is_floating():
            pick = functools.partial(extreme, largest=_LARGEST[name], keeps_nans=False)
            return lambda first, second: [pick(first[0], second[0])], name
        dtypes = [x.dtype for x in inputs] * 2
        run = functools.partial(self._on_arrays, given["_generator"], function, dtypes)
        return lambda first, second: run(first + second), name

    @staticmethod
    def _order_matters(name: str, inputs: Any, group: Group) -> bool:
        if name.endswith("tie_break_left"):
            return bool((group[0] != group[0]).any())
        return name not in _IN_ANY_ORDER and not (name in _OF_INTEGERS and inputs[0].dtype.is_int())

    def reduction(self, inputs: Any, axis: int | None, region: Callable[..., Any]) -> Any:
        launch, handles = self.builder.launch, [x.handle for x in inputs]
        if axis is None:
            handles, axis = [rearranged(x, np.ravel) for x in handles], 0
        combine, name = self._combiner(inputs, region)
        group = list(map(values, handles))
        shape = [length for i, length in enumerate(group[0].shape) if i != axis]
        if name == "_sum_combine" and inputs[0].dtype.is_floating():
            results = [_folds.add_up(launch, handles[0], axis)]
        else:
            matters = self._order_matters(name, inputs, group)
            order = _folds.order_of(launch, group[0].shape[axis], matters=matters)
            across = _folds.symmetric(launch, combine) if matters else combine
            results = _folds.reduce(group, axis, order, combine, across)
        return tuple(
            self.wrap_tensor(handle_of(np.reshape(result, shape or 1)), x.dtype, shape)
            for result, x in zip(results, inputs, strict=True)
        )

    def associative_scan(
        self, inputs: Any, axis: int, region: Callable[..., Any], reverse: Any
    ) -> Any:
        launch, flip = self.builder.launch, (axis,) * bool(unwrapped(reverse))
        combine, name = self._combiner(inputs, region)
        group = [np.flip(values(x.handle), flip) for x in inputs]
        matters = self._order_matters(name, inputs, group)
        order = _folds.order_of(launch, group[0].shape[axis], matters=matters)
        return tuple(
            tl.tensor(handle_of(np.flip(result, flip)), x.type)
            for result, x in zip(_folds.scan(group, axis, order, combine), inputs, strict=True)
        )

    def map_elements(self, walker: Walker, function: Any, *blocks: Any, pack: Any = 1) -> Any:
        if unwrapped(pack) != 1:
            raise self.builder.launch.unsupported("tl.map_elementwise with `pack`")
        group = list(np.broadcast_arrays(*(values(x.handle) for x in blocks)))
        dtypes = [x.dtype for x in blocks]
        results = self._on_arrays(walker, function, dtypes, group)
        # Only the function's results say whether its integers have signs.
        first = [tl.tensor(handle_of(x.flat[:1]), t) for x, t in zip(group, dtypes, strict=True)]
        sample = walker.call_JitFunction(function, first, {})
        samples = sample if isinstance(sample, tl.tuple) else [sample]
        made = [
            self.wrap_tensor(handle_of(result), x.dtype, list(result.shape))
            for result, x in zip(results, samples, strict=True)
        ]
        return tl.tuple(made) if samples is sample else made[0]
