"""in_format: which products it changes, and how their operands are scaled."""

import contextlib

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import tcemu
from bits import assert_same_bits
from tcemu.torch import drift, emulate

RECIPES = [("h100", "e4m3"), ("b200", "mxfp8"), ("b200", "nvfp4")]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def inputs_of(run):
    """A's format in each product, in order of first use."""
    return [call.formats[0] for call in run.calls]


def relative_error(found, exact):
    return ((found.double() - exact.double()).norm() / exact.double().norm()).item()


@pytest.mark.parametrize(
    ("gpu", "name"), [("hopper", "bf16"), ("hopper", "tf32"), ("mi100", "bf16"), ("rdna3", "f16")]
)
def test_a_wide_format_is_a_plain_cast(gpu, name):
    a, b = torch.randn(2, 8, 64), torch.randn(2, 64, 8)
    with emulate(gpu, in_format=name) as run:
        d = a @ b
    assert [call.formats for call in run.calls] == [(name, name, "f32")]
    rounded = tcemu.convert(a, name), tcemu.convert(b, name)
    assert_same_bits(d, tcemu.matmul(*rounded, gpu=gpu, in_format=name))


def scaled_mm(a, b, bias=None, *, fast=False):
    """torchao's float8 product with a scale for each tensor."""
    factors = [(448 / x.abs().max().double()).float() for x in (a, b)]
    a, b = (
        (x.float() * factor).clamp(-448, 448).to(torch.float8_e4m3fn).contiguous()
        for x, factor in zip((a, b.t()), factors, strict=True)
    )
    scales = [factor.reciprocal() for factor in factors]
    return torch._scaled_mm(a, b.t(), *scales, bias, None, torch.bfloat16, fast)


def test_fp8_is_the_recipe_as_people_write_it():
    layer = nn.Linear(512, 256).bfloat16()
    x, pull = (1e4 * torch.randn(256, 512)).bfloat16(), (1e-7 * torch.randn(256, 256)).bfloat16()
    with emulate("h100", in_format="e4m3") as run:
        y = layer(x.requires_grad_())
        y.backward(pull)
    with emulate("h100"), torch.no_grad():
        assert_same_bits(y, scaled_mm(x, layer.weight.t(), layer.bias, fast=True))
        assert_same_bits(x.grad, scaled_mm(pull, layer.weight))
        assert_same_bits(layer.weight.grad, scaled_mm(pull.t(), x))
    assert run.evidence == {"assumed": 3}


def test_mx_scales_round_up_so_that_nothing_is_clipped():
    with emulate("b200", in_format="mxfp8"):
        assert functional.linear(torch.tensor([[500.0]]), torch.ones(1, 1)) == 512


@pytest.mark.parametrize(
    ("gpu", "name", "most"),
    [
        *[("h100", name, 0.1) for name in ("e4m3", "e5m2", ("e4m3", "e5m2"))],
        *[("b200", name, 0.1) for name in ("mxfp8", "e2m3", "e3m2")],
        *[("b200", name, 0.3) for name in ("nvfp4", "mxfp4", "e2m1", ("mxfp8", "mxfp4"))],
        ("mi300x", "e4m3fnuz", 0.1),
        ("rdna4", "e5m2", 0.1),
        ("RTX 4090", "e4m3", 0.1),
    ],
)
@pytest.mark.parametrize("size", [1e-12, 1e9])
def test_no_pass_flushes_or_overflows(gpu, name, most, size):
    def passes():
        y = functional.linear(x, w)
        return y, *torch.autograd.grad(y, (x, w), pull)

    x, w, pull = ((size * torch.randn(40, 40)).requires_grad_() for _ in range(3))
    with emulate(gpu, in_format=name, strict=True):
        found = passes()
    assert all(0.01 < error < most for error in map(relative_error, found, passes()))


def test_an_infinity_is_not_hidden_from_a_loss_scaler():
    with emulate("h100", in_format="e4m3"):
        assert functional.linear(torch.tensor([[torch.inf, 1]]), torch.ones(2, 2)).isnan().all()


class Projection(nn.Module):
    """Written as transformers' Conv1D is, or with a bare product."""

    def __init__(self, biased):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(32, 48))
        self.bias = nn.Parameter(torch.randn(48)) if biased else None

    def forward(self, x):
        if self.bias is None:
            return x @ self.weight
        return torch.addmm(self.bias, x.flatten(0, 1), self.weight)


LAYERS = {
    "Linear": lambda: nn.Linear(32, 48),
    "normed": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(32, 48, bias=False)),
    "Conv1D": lambda: Projection(biased=True),
    "bare": lambda: Projection(biased=False),
}
MODES = [contextlib.nullcontext, torch.no_grad, torch.inference_mode]


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
def test_every_linear_layer_is_converted(name, mode, autocast, frozen):
    layer = LAYERS[name]().requires_grad_(not frozen)
    x = torch.randn(5, 3, 32, requires_grad=True).transpose(0, 1)
    with emulate("h100", in_format="e4m3") as run:
        with mode(), torch.autocast("cuda", enabled=autocast):
            y = layer(x)
        if y.requires_grad:
            y.sum().backward()
    assert set(inputs_of(run)) == {"e4m3"}
    assert y.dtype == (torch.float16 if autocast else torch.float32)


class Others(nn.Module):
    """Every kind of product that recipes leave alone."""

    def __init__(self):
        super().__init__()
        self.convolution, self.recurrent = nn.Conv1d(8, 8, 1), nn.GRU(16, 16)
        self.lm_head = nn.Linear(16, 8)

    def forward(self, x):
        x = self.recurrent(self.convolution(x))[0]
        x = x @ x.mT @ x + x[0] @ x[0].T @ x[1]
        x = functional.scaled_dot_product_attention(*[x[None]] * 3)[0]
        return self.lm_head(x + functional.scaled_dot_product_attention(*[x[0]] * 3))


@pytest.mark.parametrize(("gpu", "name"), RECIPES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_other_products_keep_their_own_arithmetic(gpu, name, dtype):
    def passes(**options):
        with emulate(gpu, **options):
            y = model(x)
            return y, *torch.autograd.grad(y.sum(), list(model.parameters()))

    model, x = Others().to(dtype), torch.randn(2, 8, 16, dtype=dtype)
    for found, expected in zip(passes(in_format=name), passes(), strict=True):
        assert_same_bits(found, expected)


@pytest.mark.parametrize(
    "options",
    [
        *({"in_format": name} for name in ("bf16", "f16", "tf32", "e4m3")),
        {"in_format": "e4m3", "instruction": "mma.m16n8k32", "acc_format": "f16"},
        {"unit": tcemu.unit("h100", in_format="bf16")},
        {"unit": tcemu.unit("h100", in_format="e4m3")},
    ],
)
def test_what_autocast_leaves_in_f32_stays_so(options):
    positions, x = torch.arange(70000.0, 70008).view(1, 1, 8), torch.randn(30, 4)

    def products():
        with torch.autocast("cuda"), torch.autocast("cuda", enabled=False):
            opted_out = functional.linear(x, x)
        return x[None, :, :1] @ positions, x[:, :1] @ positions[0], torch.cdist(x, x), opted_out

    with emulate("h100", **options):
        found = products()
    with emulate("h100"):
        for each, expected in zip(found, products(), strict=True):
            assert_same_bits(each, expected)


def test_a_narrow_unit_is_given_scaled_operands():
    x = 1e4 * torch.randn(16, 32)
    with emulate("h100", unit=tcemu.unit("h100", in_format="e4m3", fraction_bits=10)) as run:
        y = functional.linear(x, x)
    assert [call.instruction for call in run.calls] == ["custom"]
    assert relative_error(y, x @ x.T) < 0.1


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_and_a_late_backward_change_nothing(reentrant):
    model = nn.Sequential(nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 32))
    x, y = (torch.linspace(-1, 1, 512).view(16, 32).requires_grad_() for _ in "xy")
    with emulate("h100", in_format="e4m3"):
        model(x).sum().backward()
        loss = checkpoint(model, y, use_reentrant=reentrant).sum()
    loss.backward()
    assert_same_bits(y.grad, x.grad)


def test_drift_follows_the_recipe():
    model = nn.Sequential(nn.Conv1d(4, 4, 1), nn.Linear(32, 32)).bfloat16()
    report = drift(model, 1e4 * torch.randn(2, 4, 32).bfloat16(), "h100", in_format="e4m3")
    convolution, linear = (layer.added["h100"].relative for layer in report.layers)
    assert convolution < 1e-3 < 0.01 < linear < 0.1
