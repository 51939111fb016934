"""The special-function unit and CUDA's math functions, against cards' checksums."""

import numpy as np
import pytest

import math_checksums
import tcemu
from conftest import ROOT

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
