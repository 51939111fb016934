"""Fits the special-function unit's coefficients to a card's outputs, and prints them as C.

    python validate/math/fit_sfu.py > src/math/sfu_tables.c

It needs a card and CuPy. src/math/sfu_tables.h has the formula. Each output confines the sum to an
interval, and a row's coefficients are the only integers that meet all of its intervals.
"""

import itertools
import textwrap
from typing import NamedTuple

import numpy as np

FRACTION = 2**23 - 1


class Shape(NamedTuple):
    c0_shift: int
    c2_shift: int
    c1_sign: int
    c2_sign: int
    bias: int
    unit: int  # The sum counts in 2 ** -unit.
    u_bits: int = 17


SHAPES = {
    "rcp": Shape(13, 0, -1, 1, 0x47E7, unit=39, u_bits=16),
    "rsqrt": Shape(14, 2, -1, 1, 0x7FFF, unit=40),
    "sqrt": Shape(15, 1, 1, -1, 0xFFFF, unit=40),
    "ex2": Shape(13, 0, 1, 1, 0x77E2, unit=38),
    "lg2": Shape(12, 1, 1, -1, 0x3345, unit=38),
    "sin": Shape(11, 0, 1, -1, 0, unit=37),
    "tanh": Shape(14, 0, 1, -1, 0, unit=40),
}
TANH_ROW_BITS = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3])  # For each binade from 2 ** -8 up.


def on_card(instruction, x):
    import cupy

    code = f'float r; asm("{instruction} %0, %1;" : "=f"(r) : "f"(x)); y = r;'
    return cupy.ElementwiseKernel("float32 x", "float32 y", code)(cupy.asarray(x)).get()


def spread(first_exponent, binades, count):
    """The bits of one random float from each of `count` equal stretches."""
    step = (binades << 23) // count
    offsets = np.random.RandomState(1).randint(0, step, count)
    return ((first_exponent + 127) << 23) + np.arange(count) * step + offsets


def floats(bits):
    return bits.astype(np.uint32).view(np.float32)


def truncated_square(u):
    bit = [u >> i & 1 for i in range(17)]
    terms = [bit[i] << 2 * i for i in range(17) if 2 * i >= 19]
    pairs = itertools.combinations(range(17), 2)
    terms += [(bit[i] & bit[j]) << i + j + 1 for i, j in pairs if i + j + 1 >= 19]
    return sum(terms) >> 19


def interval(y, unit):
    """The sums, from the first to one past the last, that are cut to |y|."""
    size = np.abs(y)
    ends = size, np.nextafter(size, np.float32(np.inf))
    return [np.ceil(np.ldexp(end.astype(np.float64), unit)).astype(np.int64) for end in ends]


def observe(name):
    """Arguments as the rows see them, and the interval of each one's sum."""
    instruction, unit = f"{name}.approx.ftz.f32", SHAPES[name].unit
    if name == "sin":
        share = (np.arange(2**17) + np.random.RandomState(3).rand(2**17)) / 2**17
        x = (share * np.pi / 2).astype(np.float32)
        turns = x.astype(np.float64) * float.fromhex("0x1.45f306p-3")
        return np.floor(turns * 2**25).astype(np.int64), *interval(on_card(instruction, x), unit)
    if name == "tanh":
        bits = spread(-9, 13, 13 * 2**15)
        y, inside = on_card("tanh.approx.f32", floats(bits)), slice(2**15, -(2**15))
        binade, fraction = np.divmod(bits[inside] - (119 << 23), 2**23)
        first_row = (np.cumsum(2**TANH_ROW_BITS) - 2**TANH_ROW_BITS)[binade]
        arguments = (first_row << 17) + (fraction >> 6 - TANH_ROW_BITS[binade])
        return arguments, *interval(y[inside], unit)
    if name == "lg2":
        bits = spread(-1, 2, 2**17)
        y = on_card(instruction, floats(bits))
        low, high = (4 * end for end in interval(y, unit - 2))
        return bits & FRACTION, *np.where(y < 0, [2**unit - high, 2**unit - low], [low, high])
    bits = spread(0, 2 if "sqrt" in name else 1, 2**16)
    y = on_card(instruction, floats(bits))
    return bits - (127 << 23), *interval(y / 2 if name == "ex2" else y, unit)


def fit_row(shape, u, low, high):
    square = truncated_square(u << 17 - shape.u_bits)
    linear, quadratic = shape.c1_sign * u, shape.c2_sign * square << shape.c2_shift
    weights = 1 / np.maximum(high - low, 1)
    basis = np.stack([np.ones_like(u), linear, quadratic], axis=1) * weights[:, None]
    _, near1, near2 = np.rint(np.linalg.lstsq(basis, (low + high) / 2 * weights)[0]).astype(int)
    found = []
    for c1, c2 in itertools.product(range(near1 - 3, near1 + 4), range(near2 - 6, near2 + 7)):
        rest = c1 * linear + c2 * quadratic + shape.bias
        first = -(-(low - rest).max() >> shape.c0_shift)
        last = (high - 1 - rest).min() >> shape.c0_shift
        found += [(c0, c1, c2) for c0 in range(first, last + 1)]
    if len(found) != 1:
        raise SystemExit(f"{len(found)} sets of coefficients fit a row of {shape}")
    return found[0]


def fit(name):
    shape = SHAPES[name]
    arguments, low, high = observe(name)
    rows, u = np.divmod(arguments, 2**shape.u_bits)
    members = (rows == row for row in range(rows.max() + 1))
    return [fit_row(shape, u[these], low[these], high[these]) for these in members]


def main():
    print("/* Written by validate/math/fit_sfu.py, from a Hopper card's outputs. */")
    print('#include "math/sfu_tables.h"\n\n/* clang-format off */')
    print("#define PAIR(c1, c2) ((c1) << SFU_C2_BITS | (c2))")
    for name in SHAPES:
        c0, c1, c2 = zip(*fit(name), strict=True)
        columns = [c0, c1, c2] if name == "tanh" else [c0, map("PAIR({},{})".format, c1, c2)]
        print(f"\nconst uint32_t tcemu_{name}_coefficients[][{len(c0)}] = {{")
        for column in columns:
            text = "{" + ", ".join(map(str, column)) + "},"
            print(textwrap.fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 5))
        print("};")
    print("/* clang-format on */")


if __name__ == "__main__":
    main()
