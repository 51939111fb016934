"""Pointwise operators, against a card's digests of validate/pytorch/pointwise.txt."""

import itertools

import pytest
import torch

import pointwise
import tcemu.torch
from conftest import ROOT

RECORDING = ROOT / "validate/recordings/math/pointwise-h200.json"

# These differ from the card in some format or release of PyTorch, so the verdict must list them.
NOT_MODELLED = {
    'a.clamp(min=float("nan"))': "clamp",
    'a.clamp(max=float("nan"))': "clamp",
    "b[1024:].double().abs().sqrt()": "sqrt",
    "a.double() * b.double()": "mul",
    "a.double() - b.double()": "sub",
    "a.ldexp(b.view(torch.int16)[: len(a)] % 9)": "ldexp",
    "a.nextafter(b)": "nextafter",
    "torch.addr(x[0, 0], y[0, 0, :, 0], y[0, 1, 0], beta=0.3, alpha=0.7)": "addr",
}
# Later releases saturate.
TO_E4M3 = ["a.to(torch.float8_e4m3fn)", "a.to(torch.float8_e4m3fn).to(a.dtype)"]
MODELLED = [x for x in pointwise.expressions() if x not in (*NOT_MODELLED, *TO_E4M3)]


def listed(run):
    return set(itertools.chain(*run.verdict.reasons.values()))


def test_each_expression_in_f32_and_some_in_narrow_formats():
    narrow = zip(MODELLED[::3], itertools.cycle(["f16", "bf16"]))
    calls = [*itertools.product(MODELLED, ["f32"]), *narrow]
    assert pointwise.differences(RECORDING, calls)[0] == []


@pytest.mark.slow
def test_each_expression_in_every_format():
    calls = itertools.product(MODELLED, pointwise.DTYPES)
    assert pointwise.differences(RECORDING, calls)[0] == []


@pytest.mark.parametrize(("expression", "operator"), NOT_MODELLED.items())
def test_the_verdict_lists_what_is_not_modelled(expression, operator):
    with tcemu.torch.emulate("h100") as run:
        pointwise.evaluate(expression, "bf16", "cpu")
    assert listed(run) == {operator}


@pytest.mark.parametrize("expression", TO_E4M3)
def test_e4m3_overflows_as_on_the_card_or_is_listed(expression):
    wrong, _ = pointwise.differences(RECORDING, [(expression, "f16")])
    with tcemu.torch.emulate("h100") as run:
        pointwise.evaluate(expression, "f16", "cpu")
    assert listed(run) == ({"_to_copy"} if wrong else set())


def test_a_number_that_overflows_f16_is_refused():
    with tcemu.torch.emulate("h100"), pytest.raises(RuntimeError, match="without overflow"):
        pointwise.evaluate("torch.where(b > 0, a, -1e9)", "f16", "cpu")


def test_plain_arithmetic_on_finite_f64_is_claimed():
    x = torch.tensor([5.0, -0.0], dtype=torch.float64)
    with tcemu.torch.emulate("h100") as run:
        assert (x * x / 3 + 1).tolist() == [25 * (1 / 3) + 1, 1]
        assert run.verdict
        x.relu()
    assert listed(run) == {"relu"}


def test_autograd_notices_a_foreach_operator_in_place():
    x = torch.ones(3, requires_grad=True)
    with tcemu.torch.emulate("h100"):
        y = x.exp()
        with torch.no_grad():
            torch._foreach_mul_([y], 2)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def test_a_foreach_operator_in_place_narrows_an_f64_result():
    x = torch.ones(2)
    with tcemu.torch.emulate("h100"):
        torch._foreach_add_([x], [torch.full((2,), 0.5, dtype=torch.float64)])
    assert x.tolist() == [1.5, 1.5]
