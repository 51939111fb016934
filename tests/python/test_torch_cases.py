"""Operators and networks against the digests that cards gave, and the verdict against the outcome.

case_misses.txt pins the cases that are known to differ. Every other one must agree.
"""

import math

import pytest

from case_builder import title
from cases import read, replay
from conftest import ROOT

RECORDINGS = sorted((ROOT / "validate/recordings/pytorch").glob("*.jsonl"))
# Without --slow, a sample of the operator calls that have at most so many input elements,
QUICK_ELEMENTS, QUICK_SAMPLE = 150_000, 60
# and these networks of h100.jsonl, by their seeds.
QUICK_NETWORKS = {1301, 1307, 1310, 1313, 1315}


def known_misses():
    lines = (ROOT / "tests/python/case_misses.txt").read_text().splitlines()
    return {tuple(line.split()[:2]) for line in lines if not line.startswith("#")}


def is_small(case):
    return "code" in case and sum(map(math.prod, case["shapes"])) <= QUICK_ELEMENTS


def parts():
    for path in RECORDINGS:
        cases = [case for case in read(path) if case["repeats"]]
        quick = list(filter(is_small, cases))
        if path.name == "h100.jsonl":
            quick += [case for case in cases if case["seed"] in QUICK_NETWORKS]
        else:
            quick = quick[:: len(quick) // QUICK_SAMPLE + 1]
        rest = [case for case in cases if case not in quick]
        if quick:
            yield pytest.param(path, quick, id=path.stem)
        if rest:
            yield pytest.param(path, rest, id=f"{path.stem}-rest", marks=pytest.mark.slow)


@pytest.mark.parametrize(("path", "cases"), list(parts()))
def test_each_outcome_is_the_pinned_one(path, cases):
    misses, surprises = known_misses(), []
    for case in cases:
        outcome = replay(case, gpu=path.stem.split("-")[0])
        assert outcome.agrees or not outcome.claimed, f"a false verdict on {title(case)}"
        if outcome.agrees == ((path.stem, str(case["seed"])) in misses):
            surprises.append(f"{'agrees' if outcome.agrees else 'differs'}: {title(case)}")
    assert not surprises


def test_every_pinned_miss_is_a_recorded_case():
    recorded = {(path.stem, str(case["seed"])) for path in RECORDINGS for case in read(path)}
    assert known_misses() <= recorded
