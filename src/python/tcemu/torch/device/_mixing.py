"""Decides where an operator runs, and refuses tensors that a card would not take together."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _internals
from .._internals import Overload, name_of, named_arguments
from .._mode import tensors_in
from .._origin import frames
from .._report import RAN_NATIVELY
from ._internals import MODE_CALLERS, hooks_of, unsaved, written_arguments
from ._marks import Undecided, mark_of, place_of
from ._state import HOST, cards
from ._tensors import moved

# They run where their first argument is, and their other tensors may be anywhere.
_FOLLOWERS = """
    copy_ _foreach_copy_ fill_ set_ view_as expand_as reshape_as resize_as_ is_same_size is_set_to
    narrow _has_same_storage_numel _new_zeros_with_same_feature_meta _pack_padded_sequence
"""
_FOLLOW_THE_FIRST = frozenset(_FOLLOWERS.split())
# Arguments that a card's kernels read on the CPU.
_READ_BY_THE_HOST = "scalars", "batch_sizes", "input_lengths", "target_lengths"
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_", "_unsafe_index"}
# A kernel that takes a CPU tensor of no dimensions as a number is the rule. These do not.
_TAKE_NO_SCALARS = {"cat", "stack", "index_select", "gather", "equal", "clamp", "clamp_"}

# What `calling` gives inside the autograd engine.
ENGINE = "the autograd engine"
_ENGINE_FUNCTION = _internals.ENGINE[1]
# Modules whose frames lie between a call and the dispatch modes that it reaches.
_BETWEEN = "tcemu.torch", *MODE_CALLERS


def calling() -> Any:
    """Something that stays the same during one call from the script into PyTorch's C++."""
    caller = None
    for frame in frames():
        name = frame.f_code.co_name
        if name == _ENGINE_FUNCTION:
            break
        if name == "__torch_dispatch__":  # Perhaps of the script's own mode, which passes it on.
            caller = None
        elif caller is None and not frame.f_globals.get("__name__", "").startswith(_BETWEEN):
            caller = frame
    return ENGINE if caller is None else (id(caller), caller.f_code, caller.f_lasti)


def _name(index: int) -> str:
    return "cpu" if index == HOST else f"cuda:{index}"


def _may_be_elsewhere(func: Overload, args: Any, kwargs: Any, stranger: Tensor) -> bool:
    name, named = name_of(func), named_arguments(func, args, kwargs)
    written = tensors_in([named.get(each) for each in written_arguments(func)], {})
    if place_of(stranger) != HOST or any(stranger is each for each in written):
        return False
    allowed = [*map(named.get, _READ_BY_THE_HOST), *(args[1] if name in _INDEXING else ())]
    if any(stranger is each for each in allowed):
        return True
    return stranger.dim() == 0 and name not in _TAKE_NO_SCALARS


def _follows_the_first(func: Overload, args: Any) -> bool:
    name = name_of(func)
    if name in _INDEXING and len(args) > 2 and args[2].dim() == 0:
        return {place_of(x) for x in args[1] if x is not None} <= {HOST, place_of(args[0])}
    return name in _FOLLOW_THE_FIRST


def _refusal(func: Overload, args: Any, kwargs: Any) -> RuntimeError:
    """In the words of the check that the card's operator makes."""
    name = name_of(func)
    places = [
        (argument, place_of(x))
        for argument, value in named_arguments(func, args, kwargs).items()
        for x in tensors_in([value], {})
    ]
    first = places[0][1]
    argument, other = next(each for each in places if each[1] != first)
    if name in _INDEXING and argument == "indices" and other != HOST:
        return RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor "
            f"({_name(first)})"
        )
    is_elementwise = torch.Tag.pointwise in func.tags or name.startswith("_foreach_")
    if name in _INDEXING or (is_elementwise and name not in _TAKE_NO_SCALARS):
        both = " and ".join(map(_name, sorted((first, other), reverse=True)))
        found = f"found at least two devices, {both}!"
    else:
        found = (
            f"got {argument} is on {_name(other)}, different from other tensors on {_name(first)} "
            f"(when checking argument in method {name})"
        )
    return RuntimeError(f"Expected all tensors to be on the same device, but {found}")


def _bring_home(owner: "weakref.ref[Tensor]", index: int, gradient: Tensor | None) -> Tensor | None:
    x = owner()
    index = index if x is None else place_of(x)
    return gradient if gradient is None or place_of(gradient) == index else moved(gradient, index)


def _keep_gradient_at_home(x: Tensor) -> None:
    """Autograd copies a gradient to its tensor's device, but only where it can tell them apart."""
    if x.requires_grad and _bring_home not in (getattr(each, "func", None) for each in hooks_of(x)):
        x.register_hook(unsaved(functools.partial(_bring_home, weakref.ref(x), place_of(x))))


def meeting_place(
    func: Overload, args: Any, kwargs: Any, tensors: list[Tensor], *, lenient: bool
) -> tuple[int | Undecided, Sequence[Tensor]]:
    """Where tensors of different marks meet, and those of them that are elsewhere."""
    call = calling()
    decided: list[tuple[Tensor, int]] = []
    undecided: list[Undecided] = []
    for x in tensors:
        mark = mark_of(x)
        if type(mark) is Undecided and (call in (mark.call, ENGINE) or mark.index != HOST):
            undecided.append(mark)
        else:
            decided.append((x, HOST if mark is None else mark.index))
    index = max((place for _, place in decided), default=HOST)
    if undecided and index == HOST and not any(x.dim() for x, _ in decided):
        return max(undecided, key=lambda mark: (mark.index, mark.rounded_by)), ()
    # A backward pass only repeats the meetings that its forward pass was allowed.
    lenient = lenient or call == ENGINE
    if _follows_the_first(func, args):
        index, lenient = next((place for x, place in decided if x is tensors[0]), index), True
    for mark in undecided:
        if mark.rounded_by and index != HOST:
            cards[-1].block.emulator.doubt(mark.rounded_by, RAN_NATIVELY)
    strangers = [x for x, place in decided if place != index]
    for x in strangers:
        if not (lenient or _may_be_elsewhere(func, args, kwargs, x)):
            raise _refusal(func, args, kwargs)
        _keep_gradient_at_home(x)
    return index, strangers
