"""The special-function unit and CUDA's math functions, against cards' checksums."""

from fractions import Fraction

import numpy as np
import pytest

import math_checksums
import tcemu
from conftest import ROOT
from tcemu import _c
from tcemu._formats import as_format, format_number, parse

RECORDINGS = {
    name: math_checksums.read(ROOT / f"validate/recordings/math/{name}.json.gz")
    for name in ("sfu-h100", "functions-h200")
}
# Most functions change their method, or walk their whole table, from 1/2 to 4.
BINADES = {"ex2.approx.ftz.f32": [383], "rsqrt.approx.ftz.f32": [127, 128], "sinf": [126, 160]}
BINADES |= {"sqrt.approx.ftz.f32": [127, 128], "expf": [389], "logf": [0], "erff": [127]}
BINADES |= {"cos.approx.ftz.f32": [128], "acoshf": [127]}
RECORDED = [(file, name) for file, each in RECORDINGS.items() for name in each["checksums"]]
QUICK = [
    (file, name)
    for file, name in RECORDED
    if "." in name or (file == "functions-h200" and name in ("expf", "logf", "erff", "sinf"))
]


@pytest.mark.parametrize(
    ("file", "name"),
    [pytest.param(*each, marks=[] if each in QUICK else pytest.mark.slow) for each in RECORDED],
)
def test_whole_binades_are_the_cards(file, name):
    assert not math_checksums.mismatches(RECORDINGS[file], name, BINADES.get(name, [126]))


def test_every_function_of_one_argument_is_recorded():
    unrecorded = set(tcemu.cuda_math_functions()) - {name for _, name in RECORDED}
    assert unrecorded == {"powf", "atan2f", "hypotf", "__fdividef"}


def test_arguments_are_rounded_and_broadcast():
    powers = tcemu.cuda_math("powf", [[2], [-0.5]], np.arange(3, dtype=np.int8)[::-1])
    assert powers.dtype == np.float32
    assert powers.tolist() == [[4, 2, 1], [0.25, -0.5, 1]]
    assert tcemu.cuda_math("logf", 1e300) == np.inf
    assert tcemu.cuda_math("logf", -1).view(np.uint32) == 0x7FFFFFFF
    assert tcemu.cuda_math("expf", np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(("exp", 1), "no math function 'exp'"), (("expf", 1, 2), "x alone"), (("powf", 1), "x and y")],
)
def test_bad_calls_are_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        tcemu.cuda_math(*arguments)


@pytest.mark.parametrize("form", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("rounding", ["nearest-even", "down"])
def test_fma_rounds_once(form, rounding, rng):
    """Exact fractions put each result nearer than its neighbours, or just below the true sum."""
    a, b = (tcemu.convert(rng.uniform(1, 2, 200), form) for _ in "ab")
    c = tcemu.convert(rng.choice([-1, 0.001, 3], 200) * a.astype(float) * b.astype(float), form)
    a[0], result = np.nan, np.empty_like(a)
    addresses = (x.ctypes.data for x in (a, b, c, result))
    _c.fma(*addresses, format_number(as_format(form)), 200, parse("rounding", rounding))
    codes = result.view(f"i{result.itemsize}")
    assert np.isnan(result[0]) if form == "f64" else codes[0] == np.iinfo(codes.dtype).max
    around = (each.view(result.dtype) for each in (codes - 1, codes + 1))
    for row in np.stack([a, b, c, result, *around], 1)[1:][result[1:] != 0].astype(float):
        x, y, z, got, *others = map(Fraction, row)
        exact = x * y + z
        if rounding == "down":
            assert got <= exact < max(others)
        else:
            assert abs(got - exact) <= min(abs(each - exact) for each in others)
