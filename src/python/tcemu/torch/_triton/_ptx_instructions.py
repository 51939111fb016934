"""PTX's scalar instructions, on arrays. Their meanings are those of the PTX ISA manual."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ..._arrays import Array
from ..._convert import convert
from . import _numbers as numbers
from ._numbers import BF16, F16, F32, F64, flushed, special, with_card_nans

Function = Callable[..., Array]

PREDICATE, U32, U64 = map(np.dtype, ("bool", "u4", "u8"))
TYPES: dict[str, np.dtype[Any]] = {
    **{f"{x}{8 * n}": np.dtype(f"{y}{n}") for x, y in ("bu", "uu", "si") for n in (1, 2, 4, 8)},
    "f16": F16,
    "bf16": BF16,
    "f32": F32,
    "f64": F64,
    "tf32": F32,
    "pred": PREDICATE,
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": numbers.E5M2,
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
}
_ROUNDINGS = {"rn": "nearest-even", "rna": "nearest-away", "rz": "toward-zero"}
_ROUNDINGS |= {"rm": "down", "rp": "up"}
_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}
_APPROXIMATE = {
    f"{x}.ftz": f"{x}.approx.ftz.f32" for x in ["ex2", "lg2", "rcp", "rsqrt", "sqrt", "sin", "cos"]
}
_APPROXIMATE |= {"ex2": "exp2f", "lg2": "__log2f", "rsqrt": "rsqrtf", "tanh": "tanh.approx.f32"}
_APPROXIMATE |= {"sin": "sin.approx.ftz.f32", "cos": "cos.approx.ftz.f32"}
_APPROXIMATE |= {"div": "__fdividef", "div.ftz": "__fdividef"}


class UnknownInstruction(Exception):
    pass


class Meaning(NamedTuple):
    function: Function
    inputs: list[np.dtype[Any]]  # The last stands for any more.


def _is_float(kind: np.dtype[Any]) -> bool:
    return kind.kind not in "iub"


def _digits(function: Callable[[str], int]) -> Function:
    """`function` takes an integer's binary digits."""
    return lambda x: np.array([function(f"{each:0{8 * x.itemsize}b}") for each in x.tolist()], U64)


def _selected(a: Array, b: Array, takes_a: Array) -> Array:
    return np.where(takes_a, a, b)


def _field(x: Array, start: Array, length: Array) -> Array:
    spare = (8 * x.itemsize - length).astype(x.dtype)
    return x >> start.astype(x.dtype) << spare >> spare  # type: ignore[no-any-return]


def _permuted(low: Array, high: Array, choice: Array) -> Array:
    both, result = low.astype(U64) | high.astype(U64) << 32, np.zeros(low.shape, U64)
    for i in range(4):
        nibble = choice >> 4 * i
        byte = both >> 8 * (nibble & 7) & 255
        result |= np.where(nibble & 8, (byte >> 7) * 255, byte) << 8 * i
    return result


def _by_table(a: Array, b: Array, c: Array, table: Array) -> Array:
    rows = ((a if i & 4 else ~a) & (b if i & 2 else ~b) & (c if i & 1 else ~c) for i in range(8))
    return functools.reduce(operator.or_, (x * (table >> i & 1) for i, x in enumerate(rows)))


def _funnel(low: Array, high: Array, by: Array, *, left: bool) -> Array:
    both, by = low.astype(U64) | high.astype(U64) << 32, by & 31
    return both << by >> 32 if left else both >> by  # type: ignore[no-any-return]


def _product(words: list[str]) -> Function:
    def multiply(a: Array, b: Array) -> Array:
        wide = object if a.itemsize == 8 else f"{a.dtype.kind}8"
        whole = a.astype(wide) * b.astype(wide)
        part = whole >> 8 * a.itemsize if "hi" in words else whole
        return (part % 2**64 if a.itemsize == 8 else part).astype(U64)  # type: ignore[no-any-return]

    return multiply


def _of_integers(words: list[str], kind: np.dtype[Any]) -> Meaning:
    name, multiply = words[0], _product(words)
    plain: dict[str, Function] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": multiply,
        "neg": np.negative,
        "abs": np.abs,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "not": np.invert,
        "min": np.minimum,
        "max": np.maximum,
        "lop3": _by_table,
        "bfe": _field,
        "sad": lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c,
        "popc": _digits(lambda x: x.count("1")),
        "clz": _digits(lambda x: len(x) - len(x.lstrip("0"))),
        "brev": _digits(lambda x: int(x[::-1], 2)),
    }
    if name in ("shl", "shr"):
        shift = np.left_shift if name == "shl" else np.right_shift
        return Meaning(lambda x, by: shift(x, np.minimum(by, 64).astype(kind)), [kind, U32])
    if name == "mad":
        return Meaning(lambda a, b, c: multiply(a, b) + c, [kind, kind, U64])
    if name == "shf" and "wrap" in words:
        return Meaning(functools.partial(_funnel, left="l" in words), [kind])
    if words == ["prmt", "b32"]:
        return Meaning(_permuted, [kind])
    if words == ["bfind", "shiftamt", "u32"]:
        return Meaning(_digits(lambda x: x.find("1") % 2**32), [kind])
    return Meaning(plain[name], [kind, U32] if name == "bfe" else [kind])


def _of_floats(words: list[str], kind: np.dtype[Any]) -> Function:
    name, rounding = words[0], next((_ROUNDINGS[x] for x in words if x in _ROUNDINGS), "")
    if "approx" in words:
        return special({F32: _APPROXIMATE}[kind][name + ".ftz" * ("ftz" in words)])
    if name == "fma":
        return functools.partial(numbers.fma, rounding=rounding)
    plain: dict[str, Function] = {"div": np.divide, "rcp": np.reciprocal, "sqrt": np.sqrt}
    if rounding not in ("", "nearest-even"):
        if name in plain and kind == F32:
            # In f64 these never round onto an f32, so a second rounding is safe.
            return lambda *xs: convert(
                plain[name](*(x.astype(F64) for x in xs)), F32, rounding=rounding
            )
        fma = functools.partial(numbers.fma, rounding=rounding)
        one, zero = np.ones(1, kind), np.array([0.0 if rounding == "down" else -0.0], kind)
        return {
            "add": lambda a, b: fma(a, one, b),
            "sub": lambda a, b: fma(b, -one, a),
            "mul": lambda a, b: fma(a, b, zero),
        }[name]
    if name in ("min", "max"):
        return functools.partial(numbers.extreme, largest=name == "max", keeps_nans="NaN" in words)
    if words == ["div", "full", "f32"]:
        return lambda a, b: np.multiply(*numbers.quotient_factors(a, b, by_constant=False))
    plain |= {"add": np.add, "sub": np.subtract, "mul": np.multiply}
    return (plain | {"neg": np.negative, "abs": np.abs})[name]


def _comparison(how: str, kind: np.dtype[Any]) -> Function:
    how = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(how, how)
    ordered: dict[str, Function] = _COMPARISONS | {
        "ne": lambda a, b: (a < b) | (a > b),
        "num": lambda a, b: (a == a) & (b == b),
    }
    if how in ordered:
        return ordered[how]
    compare = (lambda a, _: False) if how == "nan" else ordered[how.removesuffix("u")]
    return lambda a, b: compare(a, b) | (a != a) | (b != b)


def _conversion(words: list[str], target: np.dtype[Any], source: np.dtype[Any]) -> Function:
    whole = next((_TO_WHOLE[x] for x in words if x in _TO_WHOLE), np.array)
    rounding = next((_ROUNDINGS[x] for x in words if x in _ROUNDINGS), "nearest-even")
    if not _is_float(source):
        if _is_float(target):
            return lambda x: numbers.from_integer(x, target, rounding)
        return lambda x: x.astype(target)
    if not _is_float(target):
        return lambda x: numbers.to_integer(whole(x), target)
    if "tf32" in words:
        return lambda x: numbers.to_tf32(x, rounding)
    if "satfinite" in words:
        return lambda x: with_card_nans(convert(x, target, rounding=rounding, overflow="saturate"))
    return whole if source == target else lambda x: numbers.to_float(x, target, rounding)


def _finished(function: Function, words: list[str]) -> Function:
    """With .ftz and .sat, and the card's NaN."""
    flushes, saturates = "ftz" in words, "sat" in words
    keeps_nans = words[0] == "neg" or (words[0] == "cvt" and {"f64", "tf32"} & set(words))

    def run(*args: Array) -> Array:
        result = function(*(flushed(x) if flushes and x.dtype == F32 else x for x in args))
        if not _is_float(result.dtype):
            return result
        if saturates:
            result = np.where(result > 0, np.minimum(result, 1), 0).astype(result.dtype)
        result = result if keeps_nans else with_card_nans(result)
        return flushed(result) if flushes and result.dtype == F32 else result

    return run


def _in_pairs(name: str, words: list[str]) -> Meaning:
    """An instruction on two narrow floats in one register, the first of them in the low bits."""
    function, (kind, *_) = meaning_of(name.replace("x2", ""))
    takes_two = words[0] == "cvt" and not words[-1].endswith("x2")

    def run(*args: Array) -> Array:
        if takes_two:
            halves = [function(x) for x in args[::-1]]
        else:
            width = 4 if kind == TYPES["e2m1"] else 8 * kind.itemsize
            codes = [[x >> at & 2**width - 1 for x in args] for at in (0, width)]
            unsigned = f"u{kind.itemsize}"
            halves = [function(*(x.astype(unsigned).view(kind) for x in each)) for each in codes]
        low, high = (x.view(f"u{x.itemsize}").astype(U32) for x in halves)
        width = 4 if halves[0].dtype == TYPES["e2m1"] else 8 * halves[0].itemsize
        return np.asarray(low | high << width)

    return Meaning(run, [kind if takes_two else U32])


def _meaning(name: str) -> Meaning:
    words = name.split(".")
    if {"relu", "xorsign", "oob", "cc"} & set(words[1:]):
        raise KeyError(name)
    if words[-1].endswith("x2") or (words[-2].endswith("x2") and words[0] == "cvt"):
        return _in_pairs(name, words)
    kind = TYPES[words[-1]]
    if words[0] in ("mov", "cvta"):
        return Meaning(lambda x: x, [kind])
    if words[0] == "selp":
        return Meaning(_selected, [kind, kind, PREDICATE])
    if words[0] == "copysign":
        return Meaning(lambda sign, x: np.copysign(x, sign), [kind])
    if words[0] == "setp" and len(words) - ("ftz" in words) == 3:
        function = _comparison(words[1], kind)
    elif words[0] == "cvt":
        function = _conversion(words, TYPES[words[-2]], kind)
    elif _is_float(kind):
        function = _of_floats(words, kind)
    elif "sat" in words:
        raise KeyError(name)
    else:
        return _of_integers(words, kind)
    return Meaning(_finished(function, words), [kind])


@functools.cache
def meaning_of(name: str) -> Meaning:
    try:
        return _meaning(name)
    except KeyError:
        raise UnknownInstruction(name) from None
