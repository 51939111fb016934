"""The dispatch mode of a virtual card: it sends the card's operators down `emulate`'s routes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _internals
from .._exact import why_it_may_differ
from .._generator import as_card_generator, drawing_from
from .._internals import HigherOrder, Key, Overload, has_kernel, is_wrapper, name_of
from .._mode import Mode, Route, is_split_first, route_of, run_exactly, tensors_in
from .._narrowing import Narrowing, narrowing_for
from .._placement import running
from .._products import Emulator
from .._registry import aten
from .._scope import Block, Scope
from ._distributed import COLLECTIVES, run_collective
from ._marks import Allocation, Undecided, common_place, mark_of, place_of, put, storages
from ._missing import run_missing
from ._mixing import ENGINE, calling, meeting_place
from ._refusals import Refusal, refusal_for
from ._state import CPU, HOST, cards, index_of, thread

_LIFT_FRESH, _PACK_PADDED = aten.lift_fresh.default, aten._pack_padded_sequence.default


class _Kind(NamedTuple):
    """What is worked out once for each operator."""

    func: Overload | HigherOrder
    is_alias: bool  # Its results share its argument's storage, and so its mark.
    is_split: bool  # Its parts come back to the mode, and each is placed by itself.
    is_seeded: bool
    refusal: Refusal | None
    takes_lists: bool  # It is one of the _foreach operators.
    route: Route
    narrowing: Narrowing | None


# By the operators' ids, since hashing one runs Python code.
_kinds: dict[int, _Kind] = {}


def _as_it_is(_mode: Mode, _emulator: Emulator, func: Overload, args: Any, kwargs: Any) -> Any:
    return run_exactly(func, args, kwargs)


def _collective(_mode: Mode, _emulator: Emulator, func: Overload, args: Any, kwargs: Any) -> Any:
    return run_collective(func, args, kwargs, tensors_in(args, kwargs))


def _kind(func: Overload | HigherOrder) -> _Kind:
    route = route_of(func) or _as_it_is
    if isinstance(func, HigherOrder):
        return _Kind(func, False, True, False, None, False, route, None)
    is_view = _internals.is_view(func) and not has_kernel(func, Key.CompositeImplicitAutograd)
    takes_storage = name_of(func) == "set_" and func is not aten.set_.default
    return _Kind(
        func,
        (is_view and func is not _LIFT_FRESH) or takes_storage,
        is_split_first(func) or _internals.is_custom(func),
        torch.Tag.nondeterministic_seeded in func.tags,
        refusal_for(func),
        name_of(func).startswith("_foreach_"),
        _collective if func.namespace in COLLECTIVES else route,
        narrowing_for(func),
    )


def _place_of_new() -> int | Undecided:
    """For an operator that has no tensors to go by."""
    if running.index is not None:
        return running.index
    call = calling()
    return Undecided(thread.last if call == ENGINE else HOST, call)


def locate(
    func: Overload, args: Any, kwargs: Any, tensors: list[Tensor]
) -> tuple[int | Undecided, Sequence[Tensor]]:
    """Where an operator runs, and which of its tensors are the CPU's if that is on the card."""
    device = kwargs.get("device")
    if device is not None and device.type != "cpu":
        index = index_of(device)
        if index is not None:
            kwargs["device"] = CPU
        return HOST if index is None else index, ()
    if thread.making is not None:
        return thread.making, ()
    if not tensors or (func is _LIFT_FRESH and running.index is not None):
        return _place_of_new(), ()
    if (index := common_place(tensors)) is not None:
        return index, ()
    return meeting_place(func, args, kwargs, tensors, lenient=running.index is not None)


def on_card(
    index: int | None, hosts: Sequence[Tensor], seeded: bool, run: Callable[..., Any], *args: Any
) -> Any:
    """Runs a handler, to which the tensors are the CPU tensors that they really are."""
    before = running.index, running.host_tensors
    running.index, running.host_tensors = index, hosts and [x for x in hosts if not x.dim()]
    try:
        if index is None or not seeded:
            return run(*args)
        with drawing_from(cards[-1].generators[index]):
            return run(*args)
    finally:
        running.index, running.host_tensors = before


def as_the_script(function: Callable[..., Any], *args: Any) -> Any:
    """Runs the script's code from within a handler."""
    return on_card(None, (), False, function, *args)


def _check_room(index: int, args: Any, kwargs: Any) -> None:
    """Before the CPU tries to make a tensor that even the card could not hold."""
    if args and type(args[0]) is list and all(type(length) is int for length in args[0]):
        dtype = kwargs.get("dtype") or torch.get_default_dtype()
        cards[-1].memory[index].check_room(math.prod(args[0]) * dtype.itemsize)


def _on_host(func: Overload, args: Any, kwargs: Any, kind: _Kind) -> Any:
    if kind.is_seeded and (generator := kwargs.get("generator")) and as_card_generator(generator):
        raise RuntimeError("Expected a 'cpu' device type for generator but found 'cuda'")
    return _internals.call(func, args, kwargs)


def _element_by_element(mode: "CardMode", func: Overload, args: Any, kwargs: Any) -> Any:
    """A list may hold tensors of several devices."""
    results = [
        mode.__torch_dispatch__(
            func, (), [[x[i]] if isinstance(x, list) else x for x in args], kwargs
        )
        for i in range(len(args[0]))
    ]
    return results[0] and [each for result in results for each in result]


class _CardScope(Scope):
    """A card belongs to the whole process. `emulate` may use this scope once the card has gone."""

    def innermost(self) -> Block | None:
        return cards[-1].block if cards else super().innermost()


class CardMode(Mode):
    def __init__(self) -> None:
        super().__init__(_CardScope())

    @_internals.uncompiled
    def __torch_dispatch__(
        self, func: Overload, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kind = _kinds.get(id(func)) or _kinds.setdefault(id(func), _kind(func))
        kwargs = kwargs or {}
        if not cards or _internals.mode_count():
            return super().__torch_dispatch__(func, types, args, kwargs)
        if types and any(map(is_wrapper, types)):
            return NotImplemented
        if kind.is_alias:
            return _internals.call(func, args, kwargs)
        tensors = tensors_in(args, kwargs)
        if kind.is_split:
            return self._split(func, args, kwargs, tensors)
        if kind.takes_lists and _is_mixed_list(args):
            return _element_by_element(self, func, args, kwargs)
        place, elsewhere = locate(func, args, kwargs, tensors)
        index = thread.last = place if isinstance(place, int) else place.index
        if kind.narrowing:
            args = kind.narrowing(args, kwargs)
        if index == HOST or (elsewhere and _is_blocking_copy(func, args)):
            result = _on_host(func, args, kwargs, kind)
        else:
            result = self._emulate(index, elsewhere, kind, func, args, kwargs, tensors)
        if type(place) is Undecided and index == HOST:
            results = tensors_in([result], {})
            if why_it_may_differ(func, args, kwargs, tensors + results):
                place = Undecided(index, place.call, name_of(func))
        if place != HOST:
            _mark_results(place, func, result, tensors)
        return result

    def _split(self, func: Any, args: Any, kwargs: Any, tensors: list[Tensor]) -> Any:
        if isinstance(func, Overload) and _internals.is_custom(func):
            is_cuda = any(place_of(x) != HOST for x in tensors)
            if is_cuda and has_kernel(func, Key.CUDA):
                with self.pushed():
                    return _internals.run_kernel(func, Key.CUDA, *args, **kwargs)
        return super().__torch_dispatch__(func, (), args, kwargs)

    def _emulate(
        self,
        index: int,
        hosts: Sequence[Tensor],
        kind: _Kind,
        func: Overload,
        args: Any,
        kwargs: Any,
        tensors: list[Tensor],
    ) -> Any:
        card = cards[-1]
        card.use(index)
        if kind.refusal is not None:
            kind.refusal(args, kwargs)
        if not tensors:
            _check_room(index, args, kwargs)
        given = self, card.block.emulator, func, args, kwargs
        try:
            return on_card(index, hosts, kind.is_seeded, kind.route, *given)
        except NotImplementedError as error:
            return run_missing(error, func, args, kwargs)


def _is_blocking_copy(func: Overload, args: Any) -> bool:
    """Between devices, the CPU does its conversion."""
    return name_of(func) in ("copy_", "_foreach_copy_") and not any(args[2:])


def _is_mixed_list(args: Any) -> bool:
    return bool(args) and type(args[0]) is list and len(set(map(place_of, args[0]))) > 1


def _mark_results(place: int | Undecided, func: Overload, result: Any, given: list[Tensor]) -> None:
    if type(result) is Tensor and type(place) is int and id(result) not in map(id, given):
        put(result, place)
        return
    results = tensors_in([result], {})
    if func is _PACK_PADDED:
        del results[1:]  # The batch sizes are the CPU's.
    # An argument stays on the CPU. lift_fresh's is a new tensor that no operator has made.
    staying = () if func is _LIFT_FRESH else set(map(id, given))
    for y in results:
        if id(y) in staying and mark_of(y) is None:
            continue
        if isinstance(place, int):
            put(y, place)
            continue
        for storage in storages(y):
            if type(storage.tcemu_mark) is not Allocation:
                storage.tcemu_mark = place
