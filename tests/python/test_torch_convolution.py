"""A convolution's evidence, pins and tracking. Its bytes are in validate/recordings/pytorch."""

import pytest
import torch
from torch.nn import functional

import tcemu
from tcemu.torch import emulate


def layer(channels=64):
    """With 64 channels, it is one of ResNet's."""
    draws = torch.Generator().manual_seed(0)
    shapes = (1, channels, 8, 8), (64, channels, 3, 3)
    return [torch.randn(shape, generator=draws).half() for shape in shapes]


@pytest.mark.parametrize(
    ("gpu", "channels", "options", "evidence"),
    [
        ("h200", 64, {}, "recorded"),
        ("h200", 61, {}, "inferred"),
        ("H100 PCIe", 64, {}, "inferred"),
        ("a100", 64, {}, "assumed"),
        ("h200", 64, {"in_format": "bf16"}, "assumed"),
        ("h200", 64, {"operator_plans": {"convolution": {"chunk": 8}}}, "assumed"),
    ],
)
def test_only_a_surveyed_call_is_recorded(gpu, channels, options, evidence):
    x, w = layer(channels)
    with emulate(gpu, **options) as run:
        functional.conv2d(x, w, padding=1)
    assert dict(run.evidence) == {evidence: 1}
    assert bool(run.verdict) == (evidence == "recorded")


def test_a_choice_by_timing_is_assumed():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True), emulate("h200") as run:
        functional.conv2d(*layer(), padding=1)
    assert dict(run.evidence) == {"assumed": 1}


def test_an_infinite_weight_is_doubted():
    x, w = layer()
    w[0, 0, 0, 0] = torch.inf
    with emulate("h200") as run:
        functional.conv2d(x, w, padding=1)
    assert "infinity" in str(run.verdict)


def test_a_runs_plan_orders_the_sum():
    x, w = torch.randn(1, 96, 5), torch.randn(4, 96, 1)
    with emulate("h100", plan="chain,splits=3"):
        y = functional.conv1d(x, w)
    expected = tcemu.matmul(w[..., 0], x[0], gpu="h100", in_format="tf32", plan="chain,splits=3")
    assert torch.equal(y[0], expected)


def test_an_overflow_is_tracked_to_each_result():
    x, w = torch.ones(2, 4, 6).half(), torch.ones(6, 2, 3).half()
    w[0] = 30000
    with emulate("h100", exceptions=True) as run:
        y = functional.conv1d(x, w, groups=2)
    record = run.exceptions.first(kind="overflow")
    assert (record.operator, record.count, record.total) == ("convolution", 8, y.numel())


def test_an_empty_batch_has_gradients_of_zero():
    x, w = torch.ones(0, 4, 5, 5), torch.ones(2, 4, 3, 3, requires_grad=True)
    with emulate("h100"):
        functional.conv2d(x, w).sum().backward()
    assert torch.equal(w.grad, torch.zeros_like(w))


def test_a_transposed_convolution_makes_no_nan_out_of_padding():
    with emulate("h100") as run:
        y = functional.conv_transpose1d(torch.ones(1, 1, 4), torch.tensor([[[torch.inf, 1, 1]]]))
    assert y.flatten().tolist() == [torch.inf] * 4 + [2, 1]
    assert not run.verdict
