"""The dispatch mode: sorts PyTorch's operators, and hands them to their handlers."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import _internals, ops  # noqa: F401 (importing ops registers the handlers)
from ._exact import is_exact, other_derivative, why_it_may_differ
from ._internals import (
    HigherOrder,
    Key,
    Overload,
    has_kernel,
    is_view,
    is_wrapper,
    name_of,
    run_kernel,
)
from ._narrowing import Narrowing, narrowing_for
from ._openmp import sparing_workers
from ._origin import Origin, inherited, place, within
from ._placement import running
from ._products import Emulator, Operation, require
from ._recording import thread
from ._registry import COMPOSITES, FLOATING, KERNELS, NATIVE, REWRITTEN, SPLIT, Handler, is_product
from ._report import OTHER_FORMULA
from ._scope import Block, Scope
from ._switches import RECURRENT

# Their kernels call other operators for their products, where a mode does not look unless told to.
OPAQUE = {
    "linear",
    "_trilinear",
    "_euclidean_dist",
    "affine_grid_generator",
    "conv_tbc",
    "linalg_pinv",
    "_grouped_mm",
    "_foreach_mm",
}
_OWN_KERNELS = (Key.CPU, Key.CompositeExplicitAutogradNonFunctional, Key.CompositeExplicitAutograd)
# Only products are told apart by where they come from.
_NO_ORIGIN = Origin()

# Takes the mode, the emulator, the operator, its arguments and its keyword arguments.
Route = Callable[["Mode", Emulator, Any, Any, Any], Any]


def tensors_in(args: Any, kwargs: Any) -> list[Tensor]:
    found = []
    for x in *args, *kwargs.values():
        if isinstance(x, Tensor):
            found.append(x)
        elif isinstance(x, (list, tuple)):
            for each in x:
                if type(each) is not int:
                    found += [each] if isinstance(each, Tensor) else tensors_in([each], {})
    return found


def is_strided_on_cpu(tensor: Tensor) -> bool:
    return _internals.is_cpu(tensor) and tensor.layout is torch.strided and not tensor.is_nested


def run_exactly(func: Overload, args: Any, kwargs: Any) -> Any:
    """For a call of which the CPU's own kernel gives the card's bytes."""
    return sparing_workers(tensors_in(args, kwargs), _internals.call, func, args, kwargs)


def _leave_native(_mode: "Mode", emulator: Emulator, func: Any, args: Any, kwargs: Any) -> Any:
    """Reports the operator if it has values, and the card's might differ."""
    tensors = tensors_in(args, kwargs)
    if _internals.is_faking() or any(x.is_meta for x in tensors):
        return _internals.call(func, args, kwargs)
    name = f"{func.namespace}::{name_of(func)}".removeprefix("aten::")
    if is_product(func):
        emulator.leave_native(name, tensors)
        return func(*args, **kwargs)
    result = _internals.call(func, args, kwargs)
    if reason := why_it_may_differ(func, args, kwargs, tensors + tensors_in([result], {})):
        emulator.doubt(name, reason)
    return result


def _store(handler: Handler, result: Any, out: Any) -> None:
    if result is out or result is None:
        return
    if not isinstance(out, Tensor):
        for each, destination in zip(result, out, strict=True):
            _store(handler, each, destination)
        return
    name = handler.name
    require(out.dtype == result.dtype, f"{name}: expected out of {result.dtype}, not {out.dtype}")
    if out.shape != result.shape:
        require(not handler.in_place, f"{name}: self has shape {out.shape}, not {result.shape}")
        # PyTorch gives an `out` that it resizes the layout of a new result.
        layout = torch.empty_like(result, device="meta").stride()
        out.resize_(result.shape).as_strided_(result.shape, layout)
    out.copy_(result)


def _suits(handler: Handler, tensors: list[Tensor], kwargs: Any) -> bool:
    if not tensors:
        return torch.device(kwargs.get("device") or "cpu").type == "cpu"
    return all(map(is_strided_on_cpu, tensors)) and (
        handler.any_dtype or tensors[0].dtype in FLOATING
    )


def _emulate(
    handler: Handler, mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any
) -> Any:
    tensors, product = tensors_in(args, kwargs), handler.is_product
    if emulator.for_others and not product:
        emulator = emulator.for_others
    if not _suits(handler, tensors, kwargs) or not (product or emulator.covers_others):
        return _leave_native(mode, emulator, func, args, kwargs)
    out, options = args[0] if handler.in_place else None, kwargs
    if handler.outs:
        options = dict(kwargs)
        outs = tuple(map(options.pop, handler.outs))
        out = outs[0] if len(outs) == 1 else outs
    if derivative := other_derivative():
        emulator.doubt(derivative, OTHER_FORMULA)
    origin = emulator.origin(handler.name, tensors) if product else _NO_ORIGIN
    op = Operation(emulator, handler.name, origin, out)
    result = sparing_workers(tensors, functools.partial(handler.run, op, *args, **options))
    if result is NATIVE:
        return run_exactly(func, args, kwargs)
    if result is NotImplemented:
        return _leave_native(mode, emulator, func, args, kwargs)
    if product:
        op.finish(result)
    if out is None:
        return result
    sparing_workers(tensors, _store, handler, result, out)
    return out if _internals.result_names(func) else None


def _repeat(
    handler: Handler, mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any
) -> Any:
    """Like `_emulate`, but by a script if there is one."""
    given, product = (handler, mode, emulator, func, args, kwargs), handler.is_product
    if running.host_tensors or not emulator.may_repeat(product):
        return _emulate(*given)
    # A recipe goes by more than a product's arguments. Only a whole `linear` has a script.
    if product and emulator.chooser.recipe.formats and thread.recording is None:
        return _emulate(*given)
    key: list[Any] = [id(func), product and place.fused]
    if _internals.running_node() is not None:
        origin = inherited() if product else None
        if other_derivative() or (origin and origin.layer):
            return _emulate(*given)
        key.append(origin)
    return emulator.replays.run(emulator, key, args, kwargs, _emulate, given)


def _if_needed(
    handler: Handler, mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any
) -> Any:
    if handler.only_if and handler.only_if(*args):
        return _emulate(handler, mode, emulator, func, args, kwargs)
    return run_exactly(func, args, kwargs)


def _look_inside(
    key: Key, mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any
) -> Any:
    """Runs one of an operator's kernels with the mode active again."""
    if not all(map(is_strided_on_cpu, tensors_in(args, kwargs))):
        return _leave_native(mode, emulator, func, args, kwargs)
    # The parts meet autocast, unless it has seen this operator or the public one that it serves.
    seen = has_kernel(func, Key.AutocastCUDA) or name_of(func).startswith("_")
    autocast = contextlib.nullcontext() if seen else _internals.autocast_as_called()
    with autocast, mode.pushed(), within(name_of(func)):
        return run_kernel(func, key, *args, **kwargs)


def _rewrite(mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any) -> Any:
    if not all(map(is_strided_on_cpu, tensors_in(args, kwargs))) or not args[0].numel():
        return _leave_native(mode, emulator, func, args, kwargs)
    with mode.pushed():
        return REWRITTEN[func](emulator, *args, **kwargs)


def _higher_order(mode: "Mode", emulator: Emulator, func: Any, args: Any, kwargs: Any) -> Any:
    """torch.cond, flex_attention and the like, whose kernels are Python code."""
    if any(is_wrapper(type(x)) for x in tensors_in(args, kwargs)):
        return _leave_native(mode, emulator, func, args, kwargs)
    kernel, refuses_modes = _internals.dense_kernel(func)
    if refuses_modes:
        inside = functools.partial(_internals.tree_map_only, callable, mode.pushed())
        return kernel(*inside(args), **kwargs)
    with mode.pushed(), within(name_of(func)):
        return kernel(*args, **kwargs)


def _are_plain(tensors: Sequence[Tensor]) -> bool:
    return all(is_strided_on_cpu(x) and not is_wrapper(type(x)) for x in tensors)


def _were_cast(args: Any) -> bool:
    """If autocast has replaced a weight, a recipe quantises one that is not among the arguments."""
    return any(new is not old for new, old in zip(args, place.uncast, strict=False))


def _take_whole(handler: Handler, emulator: Emulator, args: Any, kwargs: Any) -> Any:
    tensors = tensors_in(args, kwargs)
    if (
        tensors[0].dtype in FLOATING
        and _are_plain(tensors)
        and not any(each.is_infra_mode() for each in _internals.mode_stack())
    ):
        return handler.run(emulator.operation(handler.name), *args, **kwargs)
    return NotImplemented


def _split(func: Overload, args: Any, kwargs: Any) -> Any:
    # `decompose` would prefer the compiler's decompositions, which are not what eager runs.
    return run_kernel(func, Key.CompositeImplicitAutograd, *args, **kwargs)


def _take_or_split(
    handler: Handler, emulator: Emulator, func: Overload, args: Any, kwargs: Any
) -> Any:
    take = functools.partial(_take_whole, handler, emulator, args, kwargs)
    device = emulator.device
    result = take() if device is None else device.run_whole(func, args, kwargs, take)
    return _split(func, args, kwargs) if result is NotImplemented else result


def _parts_are_unseen(emulator: Emulator) -> bool:
    """Whether nothing but the handlers would meet a composite's parts, if they need no gradient."""
    return (
        _internals.mode_count() == 1
        and emulator.may_repeat(products=True)
        and emulator.for_others is None
        and _internals.running_node() is None
        and not _internals.is_transforming()
    )


def run_composite(func: Overload, args: Any, kwargs: Any) -> Any:
    """Runs an operator that is made of others: by its handler, if it has one that takes it."""
    if not ((handler := COMPOSITES.get(func)) and (block := current_block())):
        return _split(func, args, kwargs)
    emulator, hold = block.emulator, None
    given = handler, emulator, func, args, kwargs
    if not (handler.repeats and _parts_are_unseen(emulator)):
        return _take_or_split(*given)
    # Even with gradients off, matmul folds a batch if the other operand is a weight.
    trained = [getattr(x, "requires_grad", None) for x in args]
    if (torch.is_grad_enabled() and True in trained) or (
        emulator.device is not None and (hold := emulator.device.holder(args)) is None
    ):
        return _take_or_split(*given)
    modes = place.fused, emulator.covers_others, torch.is_inference_mode_enabled()
    key = [id(func), *modes, *trained]
    if (recipe := emulator.chooser.recipe).formats:
        if handler.name != "linear" or not _are_plain(args[:2]) or _were_cast(args):
            return _take_or_split(*given)
        key.append(recipe.treatment_of_linear(*args[:2]))
    return emulator.replays.run(emulator, key, args, kwargs, _take_or_split, given, hold)


def _decompose(mode: "Mode", emulator: Emulator, func: Overload, args: Any, kwargs: Any) -> Any:
    """Autograd splits `linear` and the like, so under inference_mode they arrive whole."""
    if any(tensor.is_nested for tensor in tensors_in(args, kwargs)):
        return _leave_native(mode, emulator, func, args, kwargs)
    # The parts must meet what they would without a mode: autocast, unless it has seen the whole,
    # and the tracking of views, by which matmul tells a weight and folds its batch.
    seen = has_kernel(func, Key.AutocastCUDA) or name_of(func) in RECURRENT
    autocast = _internals.without_autocast if seen else contextlib.nullcontext
    with _internals.as_called(), autocast(), mode.pushed():
        return run_composite(func, args, kwargs)


def route_of(func: Overload | HigherOrder) -> Route | None:
    """None for an operator that gives the same bytes on any device."""
    if isinstance(func, HigherOrder):
        return _higher_order
    if handler := KERNELS.get(func):
        way = _if_needed if handler.only_if else _repeat if handler.repeats else _emulate
        return functools.partial(way, handler)
    if func in REWRITTEN:
        return _rewrite
    key = next((key for key in _OWN_KERNELS if has_kernel(func, key)), None)
    if key is None and has_kernel(func, Key.CompositeImplicitAutograd):
        return None if func.is_view else _decompose
    # An operator from torch.library.custom_op is Python code, whose products can be seen.
    opaque = _internals.is_custom(func) or (func.namespace == "aten" and name_of(func) in OPAQUE)
    if key is not None and (opaque or func in SPLIT):
        return functools.partial(_look_inside, key)
    return None if is_exact(func) else _leave_native


@dataclass(frozen=True, slots=True)
class _Sorted:
    """What is worked out once for each operator."""

    func: Overload | HigherOrder
    route: Route | None
    moves: bool  # It needs no route, but is more than a view.
    has_handler: bool
    follows_products: bool  # It is a product, or may turn out to hold one.
    narrowing: Narrowing | None


# By the operators' ids, since hashing one runs Python code.
_sorted: dict[int, _Sorted] = {}


def _sort(func: Overload | HigherOrder) -> _Sorted:
    route, has_handler = route_of(func), func in KERNELS
    follows_products = is_product(func) or not (has_handler or route is _leave_native)
    moves = route is None and isinstance(func, Overload) and not is_view(func)
    kind = _Sorted(func, route, moves, has_handler, follows_products, narrowing_for(func))
    return _sorted.setdefault(id(func), kind)


def is_split_first(func: Overload | HigherOrder) -> bool:
    """Whether it is cut into parts before any of its tensors' devices matter."""
    return route_of(func) in (_decompose, _higher_order)


class Mode(_internals.DispatchMode):
    """Serves all the blocks of one thread."""

    supports_higher_order_operators = True

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope
        self.undo = contextlib.ExitStack()  # Closed after the last block.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return not forbids_compiling()

    @_internals.uncompiled
    def __torch_dispatch__(
        self, func: Overload, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kind, scope = _sorted.get(id(func)) or _sort(func), self.scope
        if kind.narrowing and not (types or _internals.mode_count()) and scope.innermost():
            args = kind.narrowing(args, kwargs or {})
        route = kind.route
        block = route and (
            scope.innermost() if kind.follows_products else scope.for_other_operators()
        )
        if route is None or block is None:
            run = run_exactly if kind.moves and not types else _internals.call
            return run(func, args, kwargs or {})
        if types and any(map(is_wrapper, types)) and not _internals.mode_count():
            # The subclass goes first, and its operators on plain tensors come back here.
            return NotImplemented
        # Only PyTorch's tracers lie beneath this mode, and they must see the operator itself.
        if _internals.mode_count() or (kind.has_handler and block.ended.is_set()):
            route = _leave_native
        return route(self, block.emulator, func, args, kwargs or {})

    @contextlib.contextmanager
    def pushed(self) -> Iterator[None]:
        """Makes the mode active again inside `__torch_dispatch__`."""
        _internals.push_mode(self)
        try:
            yield
        finally:
            _internals.pop_mode()


def thread_mode() -> Mode | None:
    depth = _internals.mode_count()
    while depth:
        depth -= 1
        if isinstance(mode := _internals.mode_at(depth), Mode):
            return mode
    return None


def current_block() -> Block | None:
    mode = thread_mode()
    block = mode.scope.innermost() if mode else None
    return None if block is None or block.ended.is_set() else block


def forbids_compiling() -> bool:
    """Compiled code would multiply out of sight. A graph that is only captured runs eagerly."""
    return current_block() is not None and not _internals.is_capturing()
