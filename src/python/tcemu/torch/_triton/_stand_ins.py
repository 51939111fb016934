"""These replace parts of Triton while blocks are open. They do nothing to code outside one."""

import ast
import contextlib
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _internals as of_pytorch
from .._mode import current_block, thread_mode
from .._process import replaced
from .._products import Emulator
from . import _internals
from ._driver import Driver
from ._grid import run_grid
from ._internals import as_jit, tl
from ._launch import Compiled
from ._sites import place_of

_UNKNOWN_CHOICE = "the autotuner's choice is not known"


class _Thread(threading.local):
    is_native = False  # It is launching a kernel on a real card.


_thread = _Thread()


def _emulator() -> Emulator | None:
    block = None if _thread.is_native else current_block()
    return block.emulator if block else None


def _own_state(owner: Any, name: str, emulator: Emulator, make: Callable[[], Any]) -> Any:
    """A kernel keeps what it remembers for each emulated card apart from a real card's."""
    states = vars(owner).setdefault("tcemu_states", {})
    key = name, Driver(emulator).get_current_target()
    return states[key] if key in states else states.setdefault(key, make())


def _compiled_kernels(function: Any) -> Any:
    name = _internals.COMPILED_KERNELS[1]
    if (emulator := _emulator()) is None:
        return vars(function)[name]
    return _own_state(function, name, emulator, lambda: defaultdict(function.create_binder))


def _source_hash(original: Any, source: Any) -> Any:
    """The locations in the compiled code are tcemu's, so Triton's cache must tell it apart."""
    return original(source) + ("-tcemu-1" if _emulator() else "")


def _visit(original: Any, generator: Any, node: ast.AST | None) -> Any:
    """Gives each operation the location of its own expression, in place of its last operand's."""
    if node is None or _emulator() is None:
        return original(generator, node)
    outer = vars(generator).get("tcemu_place")
    generator.tcemu_place = place_of(node, _internals.first_line(generator.jit_fn)) or outer
    try:
        result = _internals.as_compiled(original(generator, node))
    except _internals.CompilationError as error:
        raise error.with_traceback(None)  # noqa: B904 (Triton hides its own frames too)
    finally:
        generator.tcemu_place = outer
    if outer:
        generator.builder.set_loc(generator.file_name, *outer)
    # Under TRITON_INTERPRET=1, a constexpr_function gives a bare value.
    is_bare = isinstance(node, ast.Call) and isinstance(result, (int, float, tl.dtype))
    return tl.constexpr(result) if is_bare else result


def _global_names(original: Any, function: Any) -> Any:
    return {name: as_jit(value) for name, value in original(function).items()}


def _note_dependency(original: Any, finder: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    return original(finder, as_jit(value), *args, **kwargs)


def _load(original: Any, kernel: Any) -> None:
    if not _internals.is_loaded(kernel) and (emulator := _emulator()):
        Driver(emulator).load(kernel)
    elif not _internals.is_emulated(kernel):
        original(kernel)


def _real_tensors(args: Any, kwargs: Any) -> list[torch.Tensor]:
    leaves = map(_internals.unwrapped_tensor, of_pytorch.tree_leaves((args, kwargs)))
    tensors = (x for x in leaves if isinstance(x, torch.Tensor))
    return [x for x in tensors if not of_pytorch.is_cpu(x) and not x.is_meta]


def _launch(original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A kernel runs natively on a real card's tensors, or in a thread that outlives its block."""
    mode = None if _thread.is_native else thread_mode()
    block = mode and mode.scope.innermost()
    if not block or not ((tensors := _real_tensors(args, kwargs)) or block.ended.is_set()):
        return original(function, *args, **kwargs)
    block.emulator.leave_native(f"the Triton kernel {function.__name__}", tensors)
    _thread.is_native = True
    try:
        return original(function, *args, **kwargs)
    finally:
        _thread.is_native = False


def _interpret(
    original: Any, interpreted: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any
) -> Any:
    """Under TRITON_INTERPRET=1 a kernel may be Python that does not compile, and it still runs."""
    if (emulator := _emulator()) is None or _real_tensors(args, kwargs):
        return _launch(original, interpreted, *args, grid=grid, warmup=warmup, **kwargs)
    function, args = as_jit(interpreted), tuple(map(as_jit, args))
    kwargs = {name: as_jit(value) for name, value in kwargs.items()}
    if _internals.compiles(function, args, kwargs):
        return function.run(*args, grid=grid, warmup=warmup, **kwargs)
    target = Driver(emulator).get_current_target()
    named, kinds, options = _internals.signature_of(function, target, args, kwargs)
    if not warmup:
        emulator.doubt(function.__name__, "Triton cannot compile it for this card")
        arguments = dict(zip(named, zip(named.values(), kinds, strict=True), strict=True))
        lengths, compiled = grid(named) if callable(grid) else grid, Compiled({}, options, target)
        run_grid(emulator, function, compiled, lengths, arguments, takes_host_tensors=True)
    return None


def _tune(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What it chooses here is kept from a real card, in memory and on disk."""
    if (emulator := _emulator()) is None or len(tuner.configs) < 2 or _real_tensors(args, kwargs):
        return original(tuner, *args, **kwargs)
    if len(_internals.configurations(tuner, args, kwargs)) > 1:
        emulator.doubt(tuner.base_fn.__name__, _UNKNOWN_CHOICE)
    with _internals.remembering_in(_own_state(tuner, "choices", emulator, dict), tuner):
        try:
            return original(tuner, *args, **kwargs)
        finally:
            vars(tuner).pop("tcemu_decided", None)  # It holds the tensors.


def _time(original: Any, tuner: Any, /, *args: Any, config: Any, **kwargs: Any) -> Any:
    """The first configuration that fits the card wins. Timing the emulation would say nothing."""
    if (emulator := _emulator()) is None or _real_tensors(args, kwargs):
        return original(tuner, *args, config=config, **kwargs)
    # Each call of the autotuner has its own `nargs`.
    if vars(tuner).get("tcemu_decided") is tuner.nargs:
        emulator.doubt(tuner.base_fn.__name__, _UNKNOWN_CHOICE)
    elif _internals.fits(tuner, config, args, kwargs):
        tuner.tcemu_decided = tuner.nargs
        return [0.0] * 3
    return [math.inf] * 3


@contextlib.contextmanager
def installed() -> Iterator[None]:
    real_driver = getattr(*_internals.ACTIVE_DRIVER).fget

    def driver(config: Any) -> Any:
        emulator = _emulator()
        return real_driver(config) if emulator is None else Driver(emulator)

    def keep(function: Any, kernels: Any) -> None:
        vars(function)[_internals.COMPILED_KERNELS[1]] = kernels

    settings = [
        (*_internals.ACTIVE_DRIVER, property(driver)),
        (*_internals.COMPILED_KERNELS, property(_compiled_kernels, keep)),
        *_internals.left_by_the_interpreter(),
    ]
    with contextlib.ExitStack() as undo:
        for setting in settings:
            undo.enter_context(of_pytorch.attribute_set(*setting))
        undo.enter_context(replaced(*_internals.SOURCE_HASH, _source_hash))
        undo.enter_context(replaced(*_internals.VISIT, _visit))
        undo.enter_context(replaced(*_internals.GLOBAL_NAMES, _global_names))
        undo.enter_context(replaced(*_internals.NOTE_DEPENDENCY, _note_dependency))
        undo.enter_context(replaced(*_internals.LOAD, _load))
        undo.enter_context(replaced(*_internals.LAUNCH, _launch))
        undo.enter_context(replaced(*_internals.INTERPRET, _interpret))
        undo.enter_context(replaced(*_internals.TUNE, _tune))
        undo.enter_context(replaced(*_internals.TIME, _time))
        yield
