"""Operators and networks against the digests that cards gave, and the verdict against the outcome.

case_misses.txt pins the cases that are known to differ. Every other one must agree.
"""

import math

import pytest
import torch

from case_builder import title
from cases import read, replay
from conftest import ROOT

FOLDER = ROOT / "validate/recordings/pytorch"
RECORDINGS = {path.name.partition(".")[0]: read(path) for path in sorted(FOLDER.iterdir())}
# Without --slow, a sample of the operator calls that have at most so many input elements,
QUICK_ELEMENTS, QUICK_SAMPLE = 150_000, 60
# and these networks of the file h100, by their seeds.
QUICK_NETWORKS = {1301, 1307, 1310, 1313, 1315}
# PyTorch 2.16 has another formula for this gradient of binary_cross_entropy_with_logits.
LATER_MISSES = {("h100-reduce", "1746291249")}


def known_misses():
    lines = (ROOT / "tests/python/case_misses.txt").read_text().splitlines()
    misses = {tuple(line.split()[:2]) for line in lines if not line.startswith("#")}
    return misses | LATER_MISSES if torch.__version__ >= "2.15" else misses


def is_small(case):
    return "code" in case and sum(map(math.prod, case["shapes"])) <= QUICK_ELEMENTS


def parts():
    for name, recorded in RECORDINGS.items():
        cases = [case for case in recorded if case["repeats"]]
        quick = list(filter(is_small, cases))
        if name == "h100":
            quick += [case for case in cases if case["seed"] in QUICK_NETWORKS]
        else:
            quick = quick[:: len(quick) // QUICK_SAMPLE + 1]
        rest = [case for case in cases if case not in quick]
        if quick:
            yield pytest.param(name, quick, id=name)
        if rest:
            yield pytest.param(name, rest, id=f"{name}-rest", marks=pytest.mark.slow)


@pytest.mark.parametrize(("name", "cases"), list(parts()))
def test_each_outcome_is_the_pinned_one(name, cases):
    misses, surprises = known_misses(), []
    for case in cases:
        outcome = replay(case, gpu=name.split("-")[0])
        assert outcome.agrees or not outcome.claimed, f"a false verdict on {title(case)}"
        if outcome.agrees == ((name, str(case["seed"])) in misses):
            surprises.append(f"{'agrees' if outcome.agrees else 'differs'}: {title(case)}")
    assert not surprises


def test_every_pinned_miss_is_a_recorded_case():
    recorded = {(name, str(case["seed"])) for name, cases in RECORDINGS.items() for case in cases}
    assert known_misses() <= recorded
