"""Runs a kernel's programs, one after another, on the program's tensors."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _internals as of_pytorch
from .._mode import thread_mode
from .._products import Emulator
from .._recording import unrepeatable
from . import _internals
from ._builder import Builder
from ._internals import Handle, as_constant, tl, unwrapped_tensor
from ._launch import Compiled, Launch
from ._semantic import Semantic
from ._walker import Walker

_LARGEST_GRID = 2**31 - 1, 65535, 65535
_SUBNORMAL = math.ulp(0.0)


def _pointer(semantic: Any, takes_host_tensors: bool, value: Any, kind: str) -> Any:
    builder, dtype = semantic.builder, _internals.type_named(kind)
    tensor = unwrapped_tensor(value)
    if isinstance(tensor, torch.Tensor):
        card = builder.launch.emulator.device
        is_hosts = card and not (takes_host_tensors or card.holds(tensor) or tensor.is_pinned())
        if not of_pytorch.is_cpu(tensor) or (is_hosts and tensor.numel()):
            raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
        builder.memory.allow(tensor)
    else:
        builder.memory.allow_all_tensors()
    address = np.array([value if isinstance(value, int) else value.data_ptr()], np.uint64)
    return tl.tensor(Handle(address, dtype.to_ir(builder)), dtype)


def _argument(semantic: Any, pointer: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, tuple):
        parts = [_argument(semantic, pointer, *each) for each in zip(value, kind, strict=True)]
        types = tl.tuple_type([x.type for x in parts], getattr(value, "_fields", None))
        return tl.tuple(parts, types)
    if kind == "constexpr":
        return as_constant(value)
    if kind.startswith("*"):
        return pointer(value, kind)
    if kind.startswith("tensordesc"):
        return _internals.host_descriptor(value, semantic, pointer)
    dtype = _internals.type_named(kind)
    constant = getattr(semantic.builder, f"get_{dtype.name}")(value)
    return tl.tensor(Handle(constant.data, constant.dtype), dtype)


def run_grid(
    emulator: Emulator,
    function: Any,
    compiled: Compiled,
    grid: Sequence[int],
    arguments: dict[str, tuple[Any, Any]],
    *,
    takes_host_tensors: bool,
) -> None:
    """`arguments` holds each parameter's value, and the name that the compiler gives its type."""
    unrepeatable()
    launch = Launch(emulator, function.__name__, compiled)
    if function.is_gluon():
        raise launch.unsupported("Gluon")
    grid = [*map(int, grid), 1, 1][:3]
    if any(length > most for length, most in zip(grid, _LARGEST_GRID, strict=True)):
        raise RuntimeError(f"{launch.where()}: a grid is at most {_LARGEST_GRID}, not {grid}")
    if emulator.chooser.vendor != "NVIDIA":
        launch.doubt("only its dots are this card's, and the rest is NVIDIA's arithmetic")
    elif not launch.is_recorded_card:
        launch.doubt("Triton's code for this card is not confirmed")
    if any(getattr(compiled.options, name, None) for name in ("ir_override", "ptx_options")):
        launch.doubt("its compilation is changed by an option")
    if not _SUBNORMAL * 2:
        launch.doubt("this thread flushes subnormals")
    builder = Builder(launch, _internals.make_backend(compiled.target))
    semantic, scopes = Semantic(builder), dict[int, dict[str, Any]]()
    pointer = functools.partial(_pointer, semantic, takes_host_tensors)
    builder.set_grid_dim(*grid)
    with np.errstate(all="ignore"):
        given = {name: _argument(semantic, pointer, *each) for name, each in arguments.items()}
        with of_pytorch.swapped(thread_mode(), None):
            for z, y, x in itertools.product(*map(range, grid[::-1])):
                builder.set_grid_idx(x, y, z)
                Walker(semantic, function, scopes).run(given)
