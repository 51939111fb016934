"""Number formats, and the NumPy and torch types that store them."""

import ctypes
import functools
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from . import _c
from ._library import encode, listed

# A format's name or alias, a Format, or a NumPy, ml_dtypes or torch type.
FormatLike: TypeAlias = Any

# Where two formats share a type, an array of that type is taken to hold the first.
_STORAGE = {
    "f64": np.float64,
    "f32": np.float32,
    "tf32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "ue4m3": ml_dtypes.float8_e4m3fn,
    "s32": np.int32,
    "s8": np.int8,
    "u8": np.uint8,
    "s4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "b1": np.uint8,
}


@dataclass(frozen=True, eq=False)
class Format:
    """A number format. An integer one has no exponent bits. `dtype` is how NumPy stores it.

    Where torch has a type for the format, it has the same name as `dtype`.
    """

    name: str
    sign_bits: int
    exponent_bits: int
    fraction_bits: int
    bias: int
    dtype: np.dtype[Any]
    _number: int = field(repr=False)  # Its tcemu_format.

    @property
    def bits(self) -> int:
        """The bits that carry the value: 19 for tf32, 4 for e2m1."""
        return self.sign_bits + self.exponent_bits + self.fraction_bits

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_format, (self.name,)


def _describe(number: int, info: _c.FormatInfo) -> Format:
    name = info.name.decode()
    layout = info.sign_bits, info.exponent_bits, info.fraction_bits, info.bias
    return Format(name, *layout, np.dtype(_STORAGE[name]), number)


BY_NUMBER = {
    number: _describe(number, info.contents)
    for number, info in enumerate(listed(_c.format_describe, 1), 1)
}
BY_DTYPE = {each.dtype: each for each in reversed(BY_NUMBER.values())}
# torch and ml_dtypes give their types the same names.
BY_TYPE_NAME = {dtype.name: each for dtype, each in BY_DTYPE.items()}


def formats() -> dict[str, Format]:
    """Every format, by name."""
    return {each.name: each for each in BY_NUMBER.values()}


@functools.lru_cache(maxsize=256)
def parse(kind: str, name: str) -> int:
    """The value of the C enumeration `tcemu_<kind>` that has this name."""
    number = ctypes.c_int()
    getattr(_c, f"{kind}_parse")(encode(name) or b"", number)
    return number.value


def as_format(given: FormatLike) -> Format:
    if isinstance(given, Format):
        return given
    if isinstance(given, str):
        return BY_TYPE_NAME.get(given) or BY_NUMBER[parse("format", given)]
    is_torch = type(given).__module__ == "torch"
    name = str(given).removeprefix("torch.") if is_torch else np.dtype(given).name
    if given is None or name not in BY_TYPE_NAME:
        raise TypeError(f"no format is stored as {given}; the formats are {', '.join(formats())}")
    return BY_TYPE_NAME[name]


def optional_format(given: FormatLike | None) -> Format | None:
    return None if given is None else as_format(given)


def format_number(given: Format | None) -> int:
    """The tcemu_format, or TCEMU_NO_FORMAT for None."""
    return _c.Format.NO_FORMAT if given is None else given._number
