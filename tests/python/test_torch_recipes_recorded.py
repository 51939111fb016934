"""The FP8 recipes against an H100's digests of recipe_reference.py, and of torchao's own layers."""

import pytest

from cases import read
from conftest import ROOT
from recipes import replay

CASES = read(ROOT / "validate/recordings/recipes/h100.jsonl.gz")
# By their seeds: a gradient in f16, of a layer of width 1, has a plan that is only inferred.
MISSES = {884523, 795790}
# A bias after a single block, for two depths, and GPT-2 trained under autocast.
CORNERS = {139772, 539664, 697144}
QUICK = [case for case in CASES[::4] if case["group"] != "model" and case["seed"] not in CORNERS]
QUICK += [case for case in CASES if case["seed"] in CORNERS]
REST = [case for case in CASES if case not in QUICK]


@pytest.mark.parametrize(
    "cases",
    [pytest.param(QUICK, id="quick"), pytest.param(REST, id="rest", marks=pytest.mark.slow)],
)
def test_the_bytes_are_the_cards(cases):
    outcomes = [(case, replay(case)) for case in cases]
    differing = [(case, outcome) for case, outcome in outcomes if not outcome.agrees]
    assert [case for case, _ in differing] == [case for case in cases if case["seed"] in MISSES]
    assert not any(outcome.claimed for _, outcome in differing)
    assert any(outcome.claimed for _, outcome in outcomes)
