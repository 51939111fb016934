"""Exception tracking under emulate."""

from collections import OrderedDict

import pytest
import torch

import tcemu


def network(**weights):
    layers = OrderedDict((name, torch.nn.Linear(16, 16, bias=False)) for name in weights)
    for name, layer in layers.items():
        torch.nn.init.constant_(layer.weight, weights[name])
    return torch.nn.Sequential(layers).half()


def events(found):
    return [
        (each.module, each.site, each.kind, each.flow, each.count, each.total) for each in found
    ]


@pytest.mark.parametrize(
    ("accumulator", "site", "block"), [("f32", "output", None), ("f16", "sum", 2)]
)
def test_the_first_overflow_names_its_module_and_stage(accumulator, site, block):
    # up gives 16 x 4 = 64. down adds 64 x 100 sixteen times, and passes 65504 with the eleventh.
    model = network(up=4, down=100, head=1)
    with tcemu.torch.emulate("v100", acc_format=accumulator, exceptions=True) as run:
        model(torch.ones(3, 16).half())
    first = run.exceptions.first()
    assert (first.module, first.backward, first.kind, first.site, first.block) == (
        "down",
        False,
        "overflow",
        site,
        block,
    )
    assert events(run.exceptions.select(module="head")) == [
        ("head", each, "infinity", "propagated", 48, 48) for each in ("a", "sum", "output")
    ]


def test_flushed_gradients_are_counted_in_the_backward_pass(monkeypatch):
    monkeypatch.setenv("ROCBLAS_INTERNAL_FP16_ALT_IMPL", "0")
    model = network(only=1)
    gradient = torch.ones(4, 16).half()
    gradient[1:] = 2**-20
    for gpu, flushed in ("mi250x", 2 * 48), ("a100", 0):
        with tcemu.torch.emulate(gpu, exceptions=True) as run:
            model(torch.ones(4, 16).half().requires_grad_()).backward(gradient)
        assert not run.exceptions.select(backward=False)
        # The gradient is an operand of two products.
        assert run.exceptions.count("flushed", module="only", backward=True) == flushed


def test_counts_add_up_over_calls_and_totals_include_the_quiet_ones():
    model = network(only=1)
    x = torch.ones(2, 16).half()
    with tcemu.torch.emulate("h100", exceptions=True) as run:
        model(x)
        x[1, 5] = torch.nan
        model(x)
        model(x.flip(0))
    record = run.exceptions.first(site="sum")
    assert (record.count, record.total, record.index) == (32, 96, (1, 0))


def test_tracking_changes_no_bit():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Conv1d(6, 6, 3, padding=1, groups=2), layer).half()
    x = torch.randn(3, 6, 16).half().requires_grad_()
    results = []
    for tracked in False, True:
        with tcemu.torch.emulate("mi250x", exceptions=tracked) as run:
            y = model(x)
            results.append(
                (y, *torch.autograd.grad((y * x).sum() / 4096, [x, *model.parameters()]))
            )
    assert all(map(torch.equal, *results))
    assert {"0", "1.self_attn", "1.linear1"} <= {
        each.module for each in run.exceptions.select(backward=True)
    }


def test_a_modules_name_cannot_steer_the_terminal():
    with tcemu.torch.emulate("h100", exceptions=True) as run:
        network(**{"x\x1b[2J": 1e4})(torch.ones(1, 16).half())
    assert "x?[2J" in str(run.exceptions)
    assert "\x1b" not in str(run.exceptions)


def test_there_is_no_report_unless_asked_for():
    with pytest.raises(ValueError, match="exceptions=True"):
        _ = tcemu.torch.emulate("h100").exceptions
