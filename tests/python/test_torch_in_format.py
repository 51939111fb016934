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


class Model(nn.Module):
    """`work` is its forward pass."""

    def __init__(self, work):
        super().__init__()
        self.work, self.square = work, nn.Parameter(torch.randn(32, 32))
        self.listed = nn.ParameterList([torch.randn(32, 48), torch.randn(32, 3 * 24)])
        self.table, self.layer = nn.Embedding(99, 32), nn.Linear(32, 16)
        self.output, self.lm_head = nn.Linear(32, 99), nn.Sequential(nn.Linear(32, 7))
        self.output.weight = self.table.weight

    def forward(self, x):
        return self.work(self, x)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    ("converted", "work"),
    [
        (True, lambda m, x: x @ m.listed[0]),
        (True, lambda m, x: x @ m.layer.weight.T),
        (True, lambda m, x: x @ (m.square + 1)),
        (True, lambda m, x: torch.einsum("btd,de->bte", x, m.listed[0])),
        (False, lambda m, x: x @ x.mT),
        (False, lambda m, x: torch.einsum("bid,bjd->bij", x, x)),
        (False, lambda m, x: functional.linear(x, m.table.weight)),
        (False, lambda m, x: x @ m.table.weight.T),
        (False, lambda m, x: m.output(x)),
        (False, lambda m, x: m.lm_head(x)),
    ],
)
def test_a_layer_is_known_by_its_weight(converted, work, mode, autocast):
    model = Model(work)
    with emulate("h100", in_format="e4m3") as run, mode(), torch.autocast("cuda", enabled=autocast):
        model(torch.randn(2, 32, 32))
    assert (inputs_of(run) == ["e4m3"]) == converted


@pytest.mark.parametrize("mode", MODES)
def test_a_slice_of_a_weight_is_a_weight(mode):
    model = Model(lambda m, x: x @ m.listed[1].chunk(3, 1)[1])
    with emulate("h100", in_format="e4m3") as run, mode():
        model(torch.randn(5, 32))
    assert inputs_of(run) == ["e4m3"]


def test_making_a_weight_is_no_layer():
    merged = Model(lambda m, x: x @ (m.square @ m.listed[0]))
    normed = nn.utils.parametrizations.spectral_norm(nn.Linear(32, 48))
    for model in merged, normed:
        with emulate("h100", in_format="e4m3") as run:
            model(torch.randn(5, 32))
        *others, last = inputs_of(run)
        assert (set(others), last) == ({"f32"}, "e4m3")


def test_outside_modules_a_layer_is_a_product_with_one_matrix():
    x, w = torch.randn(2, 7, 32), torch.randn(32, 48)
    with emulate("h100", in_format="e4m3") as run:
        y = torch.einsum("btd,de->bte", x, w)
        torch.matmul(x.transpose(0, 1), w)
        torch.einsum("bid,bjd->bij", y, y)
    assert inputs_of(run) == ["e4m3", "e4m3", "f32"]


def test_an_optimizer_converts_only_its_closure():
    w = nn.Parameter(torch.randn(32, 32))
    with emulate("h100", in_format="e4m3") as run:
        torch.optim.Muon([w]).step(lambda: (torch.ones(5, 32) @ w).sum().backward())
    assert inputs_of(run) == ["e4m3", "e4m3", "bf16", "bf16"]


class ByHand(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w

    @staticmethod
    def backward(ctx, grad):
        x, w = ctx.saved_tensors
        return grad @ w.T, x.T @ grad


def rotated(m, x):
    with torch.no_grad():
        angles = torch.arange(300.0, 308)[:, None] @ torch.linspace(0.1, 1, 32)[None]
    return m.layer(x * angles.cos())


@pytest.mark.parametrize(
    "work",
    [
        rotated,
        lambda m, x: m.lm_head(x).softmax(0),
        lambda m, x: (x @ x.T).sin() @ x @ m.square,
        lambda m, x: ByHand.apply(x, m.listed[0]).sin(),
    ],
)
@pytest.mark.parametrize("way", ["create_graph", "checkpoint", "reentrant"])
def test_every_way_back_converts_the_same_products(work, way):
    def gradient(**options):
        x = torch.linspace(-1, 1, 256).view(8, 32).requires_grad_()
        with emulate("h100", in_format="e4m3"):
            loss = model(x).square().sum()
        if options:
            return torch.autograd.grad(loss, x, **options)[0]
        loss.backward()
        return x.grad

    model = Model(work)
    expected = gradient()
    if way == "create_graph":
        assert_same_bits(gradient(create_graph=True), expected)
    else:
        model.work = lambda m, x: checkpoint(work, m, x, use_reentrant=way == "reentrant")
        assert_same_bits(gradient(), expected)


@pytest.mark.parametrize(("weight", "expected"), [("square", "e4m3"), ("table.weight", "f32")])
def test_a_backward_by_hand_goes_the_way_of_its_forward(weight, expected):
    model = Model(lambda m, x: ByHand.apply(x, m.get_parameter(weight).T))
    with emulate("h100", in_format="e4m3") as run:
        model(torch.randn(8, 32, requires_grad=True)).sum().backward()
    assert (set(inputs_of(run)), run.emulated.total()) == ({expected}, 3)
