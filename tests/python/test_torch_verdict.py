"""The verdict claims the card's bytes only where everything that ran was recorded."""

import pytest
import torch
from torch.nn import functional

import tcemu
from tcemu.torch import emulate


@pytest.fixture
def x():
    return torch.randn(4, 768, generator=torch.Generator().manual_seed(0)).bfloat16()


def test_recorded_operators_give_a_claim_in_the_first_line(x):
    w = x[:1].expand(768, 768).clone()
    with emulate("h100") as run:
        functional.gelu(functional.linear(x[:1], w)).softmax(-1).t().flip(0).sum()
    assert run.verdict
    assert str(run).splitlines()[0] == (
        "These are the bytes that the NVIDIA H100 80GB HBM3 gives with PyTorch 2.11."
    )
    assert run.emulated == {"mm": 1}
    assert {call.operator for call in run.operators} == {"gelu", "_softmax", "sum"}


@pytest.mark.parametrize(
    ("work", "operator", "reason"),
    [
        (lambda x: torch.special.airy_ai(x.float()), "special_airy_ai", "run by the CPU"),
        (lambda x: torch.linalg.qr(x.float()), "linalg_qr", "run by the CPU"),
        (lambda x: torch.fft.rfft(x.float()), "_fft_r2c", "run by the CPU"),
        (lambda x: x.long() @ x.long().T, "mm", "run by the CPU"),
        (lambda x: torch.randperm(5), "randperm", "drawn from the CPU's generator"),
    ],
)
def test_what_the_cpu_computes_is_listed(x, work, operator, reason):
    with emulate("h100") as run:
        work(x)
    assert run.verdict.reasons == {reason: (operator,)}
    assert f"{operator} ({reason})" in str(run).splitlines()[0]


@pytest.mark.parametrize(
    ("gpu", "name"),
    [
        ("t4", "Tesla T4"),
        ("mi300x", "MI300X"),
        ("AMD Instinct MI300X VF", "AMD Instinct MI300X VF"),
        ("hopper", "hopper architecture"),
        ("gfx942", "cdna3 architecture"),
        ("exact", "exact reference"),
    ],
)
def test_the_verdict_names_the_gpu_as_its_maker_would(gpu, name):
    assert f"the bytes that the {name} gives" in str(emulate(gpu).verdict)


def test_integers_and_moves_raise_no_doubt(x):
    with emulate("h100") as run:
        rows = torch.arange(8) * 3 % 4
        torch.cat([x[rows], x.masked_fill(x > 0, 1)]).tril().repeat(2, 1)[0, 0].item()
    assert run.verdict


@pytest.mark.parametrize("gpu", ["H100 PCIe", "hopper", "a100", "t4", "mi300x", "exact"])
def test_no_other_card_gets_a_claim(x, gpu):
    with emulate(gpu) as run:
        x.sum(-1)
    assert not run.verdict
    assert str(run.verdict).startswith("These may not be")


def test_a_backward_pass_after_the_block_is_judged_too():
    x = torch.linspace(1, 2, 16).view(4, 4).requires_grad_()
    with emulate("h100") as run:
        loss = (x @ x).tanh().sum()
    loss.backward()
    assert "tanh_backward" in {call.operator for call in run.operators}


def test_a_derivative_that_a_mode_changes_is_listed():
    x = torch.linspace(1, 2, 6).requires_grad_()
    with emulate("h100") as run:
        x.cumprod(0).sum().backward()
    assert run.verdict.reasons["another formula than the card's"] == ("CumprodBackward0",)


def test_gather_and_scatter_keep_a_nans_bits():
    x, index = torch.full((4, 64), 0x7FC1, dtype=torch.int16), torch.arange(64).repeat(4, 1)
    with emulate("h100"):
        y = x.view(torch.bfloat16).gather(1, index)
        y = torch.zeros_like(y).scatter_(1, index, y)
    assert torch.equal(y.view(torch.int16), x)


def test_a_changed_plan_changes_bits_and_is_assumed():
    x = torch.randn(8, 4096, generator=torch.Generator().manual_seed(0))
    with emulate("h100") as run:
        own = x.sum(-1)
    (call,) = run.operators
    assert call.plan == tcemu.OperatorPlan("reduce", **call.plan)
    with emulate("h100", operator_plans={"reduce": call.plan}) as pinned:
        assert torch.equal(x.sum(-1), own)
    assert pinned.verdict
    with emulate("h100", operator_plans={"reduce": {"width": 4}}) as changed:
        assert not torch.equal(x.sum(-1), own)
    assert changed.verdict.reasons == {"order assumed": ("sum",)}


@pytest.mark.parametrize(
    ("plans", "message"),
    [({"sum": {}}, "unknown operator 'sum'; choose"), ({"reduce": {"lanes?": 1}}, "parameter")],
)
def test_a_bad_plan_is_refused_at_once(plans, message):
    with pytest.raises(ValueError, match=message):
        emulate("h100", operator_plans=plans)
