"""PyTorch's CUDA switches, autocast, emulate's own options, and its report."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional

import tcemu
from bits import assert_same_bits
from tcemu.torch import emulate
from tcemu.torch._products import Step

MATMUL = torch.backends.cuda.matmul


def only_call(run):
    (call,) = run.calls
    return call


def normal(*shapes, dtype=torch.float32):
    torch.manual_seed(0)
    return [torch.randn(shape).to(dtype) for shape in shapes]


def test_tf32_is_off_for_matmul_and_on_for_convolution_until_switched(switch):
    x, w = torch.eye(64) * 1025.5, torch.eye(64)

    def corners(gpu="h100"):
        with emulate(gpu):
            return (x @ w)[0, 0], functional.conv1d(x, w[..., None])[0, 0]

    assert corners() == (1025.5, 1026)
    assert corners("v100") == corners("mi300x") == corners("exact") == (1025.5, 1025.5)
    switch(MATMUL, "allow_tf32", True)
    switch(torch.backends.cudnn, "allow_tf32", False)
    assert corners() == (1026, 1025.5)
    assert corners("mi300x")[0] != 1025.5 == corners("exact")[0]


@pytest.mark.parametrize(
    ("gpu", "rounded"), [("a100", 1025), ("RTX 4090", 1025), ("h100", 1024), ("b200", 1024)]
)
def test_ampere_and_ada_round_tf32_ties_away(switch, gpu, rounded):
    switch(MATMUL, "allow_tf32", True)
    x, w = torch.eye(64) * 1024.5, torch.eye(64)
    with emulate(gpu):
        results = x @ w, functional.conv1d(x, w[..., None]), torch.conv_transpose1d(x, w[..., None])
    assert [y[0, 0] for y in results] == [rounded] * 3


def test_an_a100s_convolution_of_pytorch_issue_153698():
    x = torch.outer(torch.arange(1.0, 32), torch.arange(1.0, 68))[None]
    with emulate("a100"):
        y = torch.conv1d(x, torch.tensor([-1.0, 0, 1]).repeat(1, 31, 1))
    assert y.ravel().tolist() == [992] * 64 + [993]


def test_a_depthwise_convolution_uses_no_matrix_unit():
    with emulate("h100"):
        y = functional.conv1d(torch.full((2, 1), 1025.5), torch.ones(2, 1, 1), groups=2)
    assert (y == 1025.5).all()


def test_f16_accumulation(switch):
    switch(MATMUL, "allow_fp16_accumulation", True)
    a, b = normal((8, 64), (64, 8), dtype=torch.float16)
    with emulate("a100"):
        d = a @ b
    assert_same_bits(d, tcemu.matmul(a, b, gpu="a100", acc_format="f16"))


@pytest.mark.parametrize("gpu", ["a100", "RX 7900", "gfx1201", "mi300x"])
def test_only_cublas_follows_the_f16_accumulation_switch(switch, gpu):
    (x,) = normal((1, 2, 16, 64), dtype=torch.float16)

    def results():
        with emulate(gpu):
            attended = functional.scaled_dot_product_attention(x, x, x)
            return x @ x.mT, functional.conv1d(x[0], x[0]), attended

    before = results()
    switch(MATMUL, "allow_fp16_accumulation", True)
    assert list(map(torch.equal, before, results())) == [gpu != "a100", True, True]


@pytest.mark.parametrize(
    ("setting", "forward", "backward"), [(None, 0, 1), ("1", 1, 1), ("0", 0, 0)]
)
@pytest.mark.parametrize(
    ("variable", "layer", "shape"),
    [
        ("ROCBLAS_INTERNAL_FP16_ALT_IMPL", functional.linear, (1, 1)),
        ("MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL", functional.conv1d, (1, 1, 1)),
    ],
)
@pytest.mark.parametrize("create_graph", [False, True])
def test_an_mi200_keeps_subnormals_where_pytorchs_table_says(
    monkeypatch, setting, forward, backward, variable, layer, shape, create_graph
):
    """The table is in numerical_accuracy.rst. Cutting to bf16 drops the last of the nine bits."""
    if setting:
        monkeypatch.setenv(variable, setting)
    small = torch.full(shape, 511 * 2.0**-24, dtype=torch.float16)
    ones = [torch.ones_like(small, requires_grad=True) for _ in "xw"]
    with emulate("mi250x"):
        y = layer(small, ones[1])
        gradients = torch.autograd.grad(layer(*ones), ones, small, create_graph=create_graph)
    assert [x.item() / 2**-24 for x in (y, *gradients)] == [510 * forward, *[510 * backward] * 2]


def test_split_k_can_be_forbidden(switch):
    x, w = normal((16, 4096), (64, 4096), dtype=torch.bfloat16)
    switch(MATMUL, "allow_bf16_reduced_precision_reduction", (False, False))
    with emulate("h100"):
        y = functional.linear(x, w)
    assert_same_bits(y, tcemu.matmul(x, w.t(), gpu="h100", out_format="bf16"))


@pytest.mark.parametrize(
    ("device", "asked", "dtype"),
    [
        ("cuda", None, torch.float16),
        ("cuda", torch.bfloat16, torch.bfloat16),
        ("cpu", None, torch.bfloat16),
    ],
)
@pytest.mark.filterwarnings("error")
def test_autocast_follows_cudas_lists(device, asked, dtype):
    x, w = normal((4, 8), (8, 8))
    with emulate("h100", strict=True):
        expected = functional.linear(x.to(dtype), w.to(dtype))
        with torch.autocast(device, asked):
            y = functional.linear(x, w)
            assert torch.mv(w, x[0]).dtype == y.sum(dtype=dtype).dtype == dtype
            for wide in y.softmax(-1), y.sum(), y**2, functional.layer_norm(y, [8]), y[0].dot(x[0]):
                assert wide.dtype == torch.float32
            with torch.autocast(device, enabled=False):
                assert (x @ w).dtype == torch.float32
    assert_same_bits(y, expected)


@pytest.mark.parametrize("gpu", ["h100", "mi250x"])
def test_a_network_written_for_cuda_trains(gpu):
    (x,) = normal((32, 1, 6, 6))
    labels = (x[:, 0, :3].sum((1, 2)) > 0).long()
    network = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(64, 2))
    optimizer, losses = torch.optim.SGD(network.parameters(), 0.2, 0.9), []
    with emulate(gpu, strict=True) as run:
        scaler = torch.GradScaler("cuda", init_scale=1024)
        for _ in range(25):
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                loss = functional.cross_entropy(network(x), labels)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            losses.append(loss.item())
    assert scaler.is_enabled()
    assert losses[-1] < losses[0] / 10
    assert run.emulated == {"convolution": 25, "addmm": 25, "mm": 50, "convolution_backward": 25}
    formats = {call.operator: call.formats for call in run.calls}
    backward = "bf16" if gpu == "mi250x" else "f16"
    assert formats["convolution"] == formats["addmm"] == ("f16", "f16", "f16")
    assert formats["convolution_backward"] == formats["mm"] == (backward, backward, "f16")


@pytest.mark.parametrize(
    "options",
    [
        {"plan": "chain,splits=4"},
        {"plan": tcemu.Plan("chain", promotion=32), "acc_format": "f16"},
        {"plan": "chain", "instruction": "mma.m16n8k8"},
        {"plan": "chain", "unit": tcemu.unit("h100", fraction_bits=10)},
    ],
)
def test_a_pinned_plan_or_unit_is_used_and_called_assumed(options):
    a, b = normal((8, 512), (512, 8), dtype=torch.float16)
    with emulate("h100", **options) as run:
        d = torch.mm(a, b, out_dtype=torch.float32)
    assert_same_bits(d, tcemu.matmul(a, b, gpu="h100", out_format="f32", **options))
    assert only_call(run).evidence == "assumed"


@pytest.mark.parametrize(
    "options", [{"gpu": "h1"}, {"instruction": "mfma"}, {"in_format": "e2m1"}, {"plan": "best"}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options.values()))):
        emulate(**{"gpu": "h100", **options})


def test_a_bad_plan_table_is_named(tmp_path):
    (tmp_path / "mine.txt").write_text("no table\n")
    with pytest.raises(ValueError, match=r"mine\.txt"):
        emulate("h100", plan_tables=tmp_path / "mine.txt")


def test_the_report_and_the_innermost_run():
    x, w = normal((1, 768), (768, 768), dtype=torch.bfloat16)
    with emulate("a100") as outer, emulate("h100") as inner:
        functional.linear(x, w)
    call = only_call(inner)
    assert (call.operator, call.shape, call.instruction[:5]) == ("mm", (1, 1, 768, 768), "wgmma")
    assert str(inner).splitlines()[2].split()[-3:] == [call.instruction, call.evidence, "1"]
    assert not outer.calls


def test_work_that_is_no_product_is_reported_too():
    x, done = torch.ones(4, 10), []
    call = tcemu.torch.Call("softmax", (4, 10), ("f16", "f32"), "", tcemu.Plan(), "assumed", "")
    with emulate("h100", exceptions=True) as run:
        run._emulator.run(Step(call, None, False, SimpleNamespace(run=lambda: done.append(1))))
        x @ x.T
    assert (done, run.emulated) == ([1], {"softmax": 1, "mm": 1})
    assert str(run).splitlines()[2].split() == ["softmax", "f16", "->", "f32", "assumed", "1"]


def test_observers_see_each_product_with_its_module_and_can_change_it():
    network = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 2)))
    seen = []

    def observe(step, proceed):
        proceed()
        step.work.d[...] = 7
        seen.append((step.module, step.call.operator, step.backward))

    with emulate("h100") as run:
        run._observers.append(observe)
        y = network(torch.ones(3, 4))
        y.sum().backward()
    assert (y == 7).all()
    forward = [("0", "addmm", False), ("1.0", "addmm", False)]
    assert seen == [*forward, ("1.0", "mm", True), ("1.0", "mm", True), ("0", "mm", True)]
