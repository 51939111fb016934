"""The functions of CUDA's libdevice, and inline assembly. Both run as the PTX that they are."""

import functools
import math
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..._arrays import Array
from .._report import RAN_NATIVELY
from . import _internals
from ._fusion import UNKNOWN_FUSION, UNKNOWN_NAN
from ._launch import RECORDED_TARGET, Launch
from ._numbers import F32, F64, bits, with_card_nans
from ._program import Program
from ._ptx_instructions import UnknownInstruction

Function = Callable[..., Array]


def _of_pytorch(name: str) -> Function:
    return lambda x: getattr(torch.special, name)(torch.from_numpy(x.copy())).numpy()


_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh hypot nextafter"
# By their names for f64. The CPU computes them, in f64, where their code cannot be run.
_NATIVE: dict[str, Function] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{
        f"a{x}": getattr(np, f"arc{x}")
        for x in ["sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"]
    },
    **{name: _of_pytorch(name) for name in ("erf", "erfc", "erfcx", "erfinv")},
    **{name: _of_pytorch(f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
    **{f"cyl_bessel_{name}": _of_pytorch(name) for name in ("i0", "i1")},
    **dict.fromkeys(("pow", "powi"), np.power),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: np.ldexp(x, n.astype(np.int32))),
    "lgamma": _of_pytorch("gammaln"),
    "normcdf": _of_pytorch("ndtr"),
    "normcdfinv": _of_pytorch("ndtri"),
    "erfcinv": lambda x: _of_pytorch("ndtri")(x / 2) * -math.sqrt(0.5),
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "sinpi": lambda x: np.sin(np.pi * np.fmod(x, 2)),
    "cospi": lambda x: np.cos(np.pi * np.fmod(x, 2)),
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "remainder": lambda x, y: x - y * np.rint(x / y),
    **dict.fromkeys(("logb", "ilogb"), lambda x: np.floor(np.log2(np.abs(x)))),
}
_CONFIRMED = re.compile(
    r"\w+\.approx\.ftz\.f32|tanh\.approx\.f32|cvt\.rna|griddepcontrol|lop3|prmt"
)


@functools.lru_cache(maxsize=1024)
def _function(symbol: str, types: tuple[np.dtype[Any], ...], arch: int, *options: Any) -> Program:
    names = [f"{'f' if each.kind == 'f' else 'i'}{8 * each.itemsize}" for each in types]
    return Program(_internals.library_ptx(symbol, names, arch, dict(options)))


def _check(launch: Launch, program: Program, results: list[Array]) -> None:
    if program.may_be_fused and launch.compiled.options.enable_fp_fusion:
        launch.doubt(UNKNOWN_FUSION)
    # ptxas chooses between negating a NaN's sign and making a new NaN.
    if any((x != x).any() if x.dtype == F64 else (bits(x)[x != x] == -1).any() for x in results):
        launch.doubt(UNKNOWN_NAN)


def _natively(launch: Launch, name: str, args: list[Array], result: np.dtype[Any]) -> Array:
    plain = name.removesuffix("f") if args[0].dtype == F32 else name
    if plain not in _NATIVE:
        raise launch.unsupported(f"the library function {name}")
    launch.doubt(f"{name} is {RAN_NATIVELY}")
    return with_card_nans(np.array(_NATIVE[plain](*(x.astype(F64) for x in args)), result))


def call(launch: Launch, symbol: str, args: list[Array], result: np.dtype[Any]) -> Array:
    target, options = launch.compiled.target, launch.compiled.options
    name, is_cuda = symbol.removeprefix("__nv_"), target.backend == "cuda"
    switches = {x: getattr(options, x, True) for x in ("enable_fp_fusion", "enable_reflect_ftz")}
    # A cached kernel can name the libdevice of a deleted environment. Triton then takes its own.
    named = options.extern_libs if is_cuda else ()
    libraries = "extern_libs", tuple((key, path) for key, path in named if os.path.exists(path))
    args = list(np.broadcast_arrays(*args))
    types, arch = (*(x.dtype for x in args), result), target.arch if is_cuda else RECORDED_TARGET
    program = _function(symbol, types, arch, libraries, *switches.items())
    try:
        given = {f"f_param_{i}": x.ravel() for i, x in enumerate(args)}
        computed = program.run(given, args[0].size, {"result": result})[0].reshape(args[0].shape)
    except UnknownInstruction:
        return _natively(launch, name, args, result)
    if name == "mul24":
        launch.doubt("the compiler may widen mul24")
    _check(launch, program, [computed])
    return computed


_assembled = functools.lru_cache(maxsize=1024)(Program)


def assemble(
    launch: Launch, text: str, constraints: str, args: list[Array], results: list[Any], pack: int
) -> list[Array]:
    """The code takes `pack` elements at a time, and narrow ones share registers of 32 bits."""
    shape, program = args[0].shape if args else (1,), _assembled(text)
    count, letters = -(-math.prod(shape) // pack), re.findall(r"\w", constraints)

    def registers(kind: np.dtype[Any]) -> tuple[int, np.dtype[Any]]:
        size = min(max(4, kind.itemsize), pack * kind.itemsize)
        return pack * kind.itemsize // size, np.dtype(f"u{size}")

    outputs = [registers(kind) for kind in results]
    wanted = {f"${i}": x for i, x in enumerate(kind for n, kind in outputs for _ in range(n))}
    packed = [np.resize(x, (count, pack)).view(registers(x.dtype)[1]) for x in args]
    columns = (column for x in packed for column in x.T)
    given = {f"${i}": column for i, column in enumerate(columns, len(wanted))}
    for name, letter in zip(list(given), letters[len(wanted) :], strict=False):
        if letter.isdigit():  # It shares that result's register.
            given[f"${letter}"] = given[name]
    try:
        computed = iter(program.run(given, count, wanted))
    except UnknownInstruction as error:
        raise launch.unsupported(f"inline assembly with `{error}`") from None
    if not all(_CONFIRMED.match(each.name) for each in program.statements):
        launch.doubt("inline assembly is not confirmed")
    blocks = (np.stack([next(computed) for _ in range(n)], 1) for n, _ in outputs)
    return [np.resize(x.view(kind), shape) for x, kind in zip(blocks, results, strict=True)]
