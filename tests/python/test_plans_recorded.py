"""Plans and their evidence, against the digests of whole calls on real cards."""

import re
from pathlib import Path

import pytest
import torch

import digests
import tcemu
from conftest import ROOT
from tcemu._recorder import sweep
from tcemu._recorder.calls import read_calls, seeded_operands, sha256
from tcemu._recorder.products import replay_call

GEMMS = ROOT / "validate" / "recordings" / "gemms"
HOLD_OUTS = {21: "h100-holdout", 22: "h100-holdout-2", 23: "h100-holdout-3"}
EVIDENCES = ("recorded", "inferred", "assumed")
# CI replays every so many of a file's quick calls.
QUICK_STEPS = {"h100-swept": 5, "h100-options": 2, "h100-networks": 30, "h200-networks": 20}
STREAM_K = "h100-stream-k"  # None of its calls is quick.


def read_outcomes():
    """For each file, the evidence for each call's plan and whether it gave the card's digest."""
    found = {}
    for line in Path(__file__).with_name("plan_outcomes.txt").read_text().splitlines():
        if line.endswith(".jsonl"):
            outcomes = found[line.removesuffix(".jsonl")] = []
        elif line and not line.startswith("#"):
            outcomes += [(EVIDENCES["ria".index(x.lower())], x.isupper()) for x in line]
    return found


OUTCOMES = read_outcomes()


def is_quick(call):
    return call.largest_operand <= 2**20 and call.batch * call.m * call.n * call.k <= 2**27


@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", OUTCOMES)
def test_each_call_has_its_pinned_outcome(name, quick):
    calls = list(zip(read_calls(GEMMS / f"{name}.jsonl"), OUTCOMES[name], strict=True))
    if quick and name != STREAM_K:
        calls = [each for each in calls if is_quick(each[0][0])][:: QUICK_STEPS.get(name, 1)]
    assert len(calls) > 30
    if quick and name == STREAM_K:
        calls = calls[::13]
    gpu = name.partition("-")[0]
    changed = {
        call: f"{pinned} became {outcome}"
        for (call, line), pinned in calls
        if (outcome := replay_call(call, line, gpu)) != pinned
    }
    assert not changed


def score(outcomes):
    return f"{sum(same for _, same in outcomes)} of {len(outcomes)}" if outcomes else ""


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_manual_counts_the_pinned_outcomes(name):
    outcomes = OUTCOMES[name]
    assert ("recorded", False) not in outcomes
    page = (ROOT / "docs/results/cublas.md").read_text()
    (row,) = re.findall(rf"^\| `{name}` \|.* \d+ of \d+.*", page, re.MULTILINE)
    by_evidence = [score([each for each in outcomes if each[0] == word]) for word in EVIDENCES]
    assert [cell.strip(" *") for cell in row.split("|")[3:-1]] == [score(outcomes), *by_evidence]


@pytest.mark.parametrize("page", ["README.md", "docs/results/cublas.md"])
def test_the_headline_figure_is_that_of_the_hold_outs(page):
    figure = score([outcome for name in HOLD_OUTS.values() for outcome in OUTCOMES[name]])
    assert figure in (ROOT / page).read_text()


def test_the_hold_out_is_as_drawn_and_outside_the_sweep():
    for seed, name in HOLD_OUTS.items():
        calls = [call for call, _ in read_calls(GEMMS / f"{name}.jsonl")]
        assert calls == digests.drawn_calls(seed, count=200, swept=False)
    assert all(sweep.has_shape(call) for call, _ in read_calls(GEMMS / "h100-swept.jsonl"))


def test_the_h100s_calls_are_not_recorded_for_the_h200():
    calls = [each for each in read_calls(GEMMS / "h100-swept.jsonl") if is_quick(each[0])]
    calls = [each for each in calls if each[0].format == "f32" and each[0].batch == 1]
    assert {replay_call(*each, "h200")[0] for each in calls[::20]} == {"inferred"}


@pytest.mark.parametrize(("call", "line"), read_calls(GEMMS / "h100-triton.jsonl"))
def test_triton(call, line):
    x = seeded_operands(call, line["seed"], "cpu")
    y = tcemu.matmul(x.a, x.b, gpu="h100", plan="triton", bias=x.addend)
    assert y.dtype == torch.float32
    assert sha256(y) == line["sha256"]
