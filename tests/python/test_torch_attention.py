"""Attention: the back end that each card takes, and how each behaves.

The kernels' bits are checked by replaying validate/recordings/pytorch.
"""

import math
from pathlib import Path

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as attend

from bits import assert_same_bits
from tcemu.torch import drift, emulate
from tcemu.torch.ops import attention_choice

BACK_ENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
}
TYPES = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}


def normal(*shapes, dtype="f64"):
    torch.manual_seed(0)
    return [torch.randn(shape).to(TYPES[dtype]).requires_grad_() for shape in shapes]


def back_end_of(y):
    """A padded head is cut back to its size afterwards."""
    node = y.grad_fn.next_functions[0][0] if "Slice" in y.grad_fn.name() else y.grad_fn
    return next((name for name in BACK_ENDS if name in node.name().lower()), "math")


def recorded_choices():
    lines = Path(__file__).with_name("attention_h200.txt").read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def ones(text, dtype):
    *batch, last = map(int, text.removesuffix("t").split("x"))
    if text.endswith("t"):
        return torch.ones(*batch[:-1], last, batch[-1], dtype=dtype).mT
    return torch.ones(*batch, last, dtype=dtype)


@pytest.mark.parametrize("case", recorded_choices(), ids=" ".join)
def test_the_choice_is_an_h200s(case, request):
    name, *shapes, mask, options, accepting, chosen = case
    tensors = [ones(each, TYPES[name]).requires_grad_("grad" in options) for each in shapes]
    kind, _, shape = mask.partition(":")
    dtype = {"bool": torch.bool, "f32": torch.float32}.get(kind, TYPES[name])
    mask = ones(shape, dtype).requires_grad_(kind == "learned") if shape else None
    flags = 0.25 * ("dropout" in options), "causal" in options, "gqa" in options
    call = attention_choice.Request(*tensors, mask, *flags)
    if "deterministic" in options:
        request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
        torch.use_deterministic_algorithms(True)
    assert attention_choice.choose_back_end("h200", call).name.lower().startswith(chosen)
    for name, back_end in BACK_ENDS.items():
        unmet = attention_choice.unmet_needs(back_end, "h200", call)
        assert (not unmet) == (name in accepting)


@pytest.mark.parametrize(
    ("gpu", "f16", "bf16", "f32", "masked", "odd_head"),
    [
        ("v100", "efficient", "math", "efficient", "efficient", "math"),
        ("t4", "efficient", "math", "efficient", "efficient", "math"),
        ("a100", "flash", "flash", "efficient", "efficient", "flash"),
        ("RTX 4090", "flash", "flash", "efficient", "efficient", "flash"),
        ("h100", "cudnn", "cudnn", "efficient", "cudnn", "flash"),
        ("b200", "cudnn", "cudnn", "efficient", "cudnn", "flash"),
        ("sm_120a", "flash", "flash", "efficient", "efficient", "flash"),
        ("mi100", "math", "math", "math", "math", "math"),
        ("mi300x", "flash", "flash", "efficient", "efficient", "flash"),
    ],
)
def test_each_card_takes_the_back_end_of_pytorchs_source(gpu, f16, bf16, f32, masked, odd_head):
    def chosen(dtype, head=8, *mask):
        return back_end_of(attend(*normal(*[(1, 1, 2, head)] * 3, dtype=dtype), *mask))

    with emulate(gpu, strict=True):
        assert list(map(chosen, TYPES)) == [f16, bf16, f32, "math"]
        assert chosen("f16", 8, torch.ones(2, 2, dtype=torch.bool)) == masked
        assert chosen("f16", 6) == odd_head


@pytest.mark.parametrize(
    ("gpu", "name", "dtype", "reason"),
    [
        ("t4", "flash", "f16", "another GPU"),
        ("v100", "cudnn", "f16", "another GPU"),
        ("mi300x", "cudnn", "f16", "another GPU"),
        ("t4", "efficient", "bf16", "a type other than"),
        ("a100", "flash", "f32", "f16 or bf16"),
    ],
)
def test_a_back_end_that_the_card_lacks_is_refused(gpu, name, dtype, reason):
    refusal = pytest.raises(RuntimeError, match=f"No available kernel.*{reason}")
    with emulate(gpu), sdpa_kernel(BACK_ENDS[name]), refusal:
        attend(*normal(*[(1, 1, 2, 8)] * 3, dtype=dtype))


def test_the_programs_priority_is_followed():
    order = [BACK_ENDS["efficient"], BACK_ENDS["cudnn"]]
    with emulate("h100"), sdpa_kernel(order, set_priority=True):
        assert back_end_of(attend(*normal(*[(1, 1, 2, 8)] * 3, dtype="f16"))) == "efficient"


HEADS = (2, 4, 5, 8), (2, 4, 6, 8), (2, 4, 6, 8)
SOME = torch.arange(30).view(5, 6) % 4 * torch.arange(5)[:, None] > 0  # The first row has none.
CASES = {
    "plain": ("flash", HEADS, {}),
    "padded head": ("flash", [(*shape[:-1], 5) for shape in HEADS], {}),
    "causal": ("cudnn", HEADS, {"is_causal": True, "scale": 0.3}),
    "boolean mask": ("efficient", HEADS, {"attn_mask": SOME}),
    "constant mask": ("cudnn", HEADS, {"attn_mask": SOME.half()}),
    "learned mask": ("efficient", (*HEADS, (4, 1, 6)), {}),
    "shared heads": ("cudnn", ((2, 4, 5, 8), (2, 2, 6, 8), (2, 1, 6, 16)), {"enable_gqa": True}),
    "no batch": (None, ((5, 8), (6, 8), (6, 2)), {"attn_mask": SOME}),
    "broadcast": (None, ((3, 1, 2, 5, 8), (4, 1, 6, 8), (6, 2)), {}),
}


def results(inputs, options):
    y = attend(*inputs, **options)
    return y, *torch.autograd.grad(y.sin().sum(), inputs)


def assert_near(actual, expected, error):
    """For the mathematics alone, against PyTorch's own result in another order."""
    for x, y in zip(actual, expected, strict=True):
        assert (x.double() - y.double()).norm() <= error * y.double().norm()


@pytest.mark.parametrize("name", CASES)
def test_it_is_pytorchs_attention(name):
    back_end, shapes, options = CASES[name]
    inputs = normal(*shapes, dtype="f16" if back_end else "f64")
    with emulate("h100", strict=True) as run, sdpa_kernel(BACK_ENDS.get(back_end, SDPBackend.MATH)):
        actual = results(inputs, options)
    fused = {attend.__name__, f"{attend.__name__}_backward"}
    assert set(run.emulated) == fused if back_end else set(run.emulated) <= {"mm", "bmm"}
    with sdpa_kernel(SDPBackend.MATH):
        assert_near(actual, results(inputs, options), 2e-3 if back_end else 1e-13)


@pytest.mark.parametrize("name", BACK_ENDS)
def test_dropout_is_the_same_in_both_passes(name):
    """With one-hot values the result is the weights, and so is the values' gradient."""
    query, key = normal((1, 1, 8, 8), (1, 1, 8, 8), dtype="f16")
    value = torch.eye(8, dtype=torch.half)[None, None].requires_grad_()
    with emulate("h100", strict=True), sdpa_kernel(BACK_ENDS[name]):
        dropped, whole = attend(query, key, value, dropout_p=0.5), attend(query, key, value)
        (gradient,) = torch.autograd.grad(dropped, value, value)
    assert set((dropped / whole).round(decimals=2).flatten().tolist()) == {0, 2}
    assert torch.equal(gradient.mT == 0, dropped == 0)
    assert_near([gradient.mT], [dropped], 2e-3)


def test_scores_stay_in_f32_and_weights_are_rounded():
    # The scores are 256 and 257, which bf16 cannot tell apart.
    query, key = torch.tensor([[16.0, 1]]), torch.tensor([[16.0, 0], [16, 1]])
    value = torch.tensor([[1.0], [-0.3671875]]).repeat(1, 2)  # 1/e in bf16, so the weights cancel.
    with emulate("h100"):
        y = attend(*(x[None, None].bfloat16() for x in (query, key, value)), scale=1)
    assert torch.tensor(1 / math.e).bfloat16() == 0.3671875
    assert_same_bits(y, torch.zeros(1, 1, 1, 2).bfloat16())


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("transform", [lambda f: f, torch.vmap])
def test_torch_func_works(transform):
    gradient = transform(torch.func.grad(lambda x: attend(x, x, x, is_causal=True).sin().sum()))
    x = normal((2, *HEADS[0]), dtype="f32")[0].detach()
    x = x if transform is torch.vmap else x[0]
    with emulate("h100", strict=True) as run:
        actual = gradient(x)
    assert run.emulated
    assert_near([actual], [gradient(x)], 1e-5)


# The outcomes from here on are an H200's.


@pytest.mark.parametrize("name", BACK_ENDS)
def test_a_fused_back_end_has_no_second_derivative(name):
    (x,) = normal((1, 1, 2, 8), dtype="f16")
    refusal = pytest.raises(RuntimeError, match=f"derivative for .*{name}.* is not implemented")
    with emulate("h100"), sdpa_kernel(BACK_ENDS[name]), refusal:
        torch.autograd.functional.hessian(lambda x: attend(x, x, x).sum(), x)


def test_the_math_back_end_has_one_and_can_be_viewed_and_changed():
    def loss(x):
        return attend(x, x, x).add_(x).view(6, 4).square().sum()

    (x,) = normal((2, 3, 4))
    with emulate("h100", strict=True):
        actual = torch.autograd.functional.hessian(loss, x)
    with sdpa_kernel(SDPBackend.MATH):
        expected = torch.autograd.functional.hessian(loss, x)
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", BACK_ENDS)
@pytest.mark.parametrize("by_token", [False, True])
def test_a_fused_result_has_the_cards_layout_and_can_be_changed(name, by_token):
    (x,) = normal((2, 3, 4, 8), dtype="f16")
    x = x.transpose(1, 2) if by_token else x
    with emulate("h100"), sdpa_kernel(BACK_ENDS[name]):
        y = attend(x, x, x)
        assert_same_bits(attend(x, x, x).add_(x), y + x)
    by_token_always = x.transpose(1, 2).contiguous().transpose(1, 2)
    assert y.stride() == (by_token_always if name == "efficient" else x).stride()


@pytest.mark.parametrize(
    ("back_end", "dtype", "masked", "result", "gradient"),
    [
        (SDPBackend.MATH, "f32", None, 0, 0),
        (SDPBackend.MATH, "f32", "lowest", 1, 1 / 8),
        (SDPBackend.MATH, "bf16", -1e9, 1, 1 / 8),
        (BACK_ENDS["efficient"], "f16", None, 0, 0),
        (BACK_ENDS["efficient"], "f32", -math.inf, 0, 0),
        (BACK_ENDS["efficient"], "f32", "lowest", 0, 0),
        (BACK_ENDS["efficient"], "f32", -1e9, 1, 1),
        (BACK_ENDS["cudnn"], "bf16", "lowest", 0, 0),
        (BACK_ENDS["cudnn"], "bf16", -1e9, 1, 1),
        (BACK_ENDS["cudnn"], "bf16", None, 1, 1 / 8),
    ],
)
def test_a_row_that_is_masked_whole(back_end, dtype, masked, result, gradient):
    """None is a boolean mask. Beside -1e9, the card too loses the logarithm of the row's sum."""
    value = torch.ones(1, 1, 8, 8, dtype=TYPES[dtype], requires_grad=True)
    masked = torch.finfo(value.dtype).min if masked == "lowest" else masked
    mask = value.new_zeros(1, 8).bool() if masked is None else value.new_full((1, 8), masked)
    with emulate("h100"), sdpa_kernel(back_end):
        y = attend(value.new_zeros(1, 1, 1, 8), value.detach(), value, mask)
        y.sum().backward()
    assert (y == result).all()
    assert (value.grad == gradient).all()


@pytest.mark.parametrize(("gpu", "inputs"), [("h100", "tf32"), ("t4", "f32"), ("mi300x", "f32")])
def test_f32_keeps_its_precision_whatever_the_tf32_switch_says(switch, gpu, inputs):
    tensors = normal(*[(1, 2, 60, 20)] * 3, dtype="f32")
    with emulate(gpu):
        before = results(tensors, {})
    switch(torch.backends.cuda.matmul, "allow_tf32", True)
    with emulate(gpu) as run:
        after = results(tensors, {})
    assert {call.formats[0] for call in run.calls} == {inputs}
    for x, y, exact in zip(before, after, results([x.double() for x in tensors], {}), strict=True):
        assert_same_bits(x, y)
        assert (x - exact).norm() < 2e-6 * exact.norm()


def test_drift_finds_the_same_layer_under_every_back_end():
    (x,) = normal((1, 2, 8, 8), dtype="bf16")
    (layer,) = drift(attend, (x, x, x), ["t4", "a100", "h100"]).layers
    assert layer.operator == "attention"
    assert None not in layer.added.values()


@pytest.mark.parametrize(
    ("gpu", "dtype"),
    [
        ("h100", torch.float16),
        ("a100", torch.float16),
        ("t4", torch.float32),
        ("mi100", torch.half),
    ],
)
def test_dropout_draws_what_the_cpu_draws(gpu, dtype):
    """Equal scores and one-hot values show the weights that are kept, both ways."""

    def outcome():
        torch.manual_seed(0)
        q, v = torch.zeros(2, 2, 8, 8, dtype=dtype), torch.eye(8, dtype=dtype).repeat(2, 2, 1, 1)
        y = torch.nn.functional.scaled_dot_product_attention(q, q, v.requires_grad_(), None, 0.5)
        # The backward pass makes its weights as expf(-logf(8)), which f32 shows to be inexact.
        return y, torch.autograd.grad(y, v, v)[0].half(), torch.rand(4)

    with emulate(gpu):
        found = outcome()
    assert all(map(torch.equal, found, outcome()))


def test_exceptions_are_tracked_through_both_products():
    query, key, value = torch.ones(3, 1, 2, 4, 8, dtype=torch.half).unbind()
    key[0, 1, 3, 2], value[0, 0, 1, 5] = math.inf, math.nan
    with emulate("h100", exceptions=True) as run:
        attend(query, key, value)
    assert run.emulated == {attend.__name__: 2}
    assert run.exceptions.first("infinity").index == (0, 1, 2, 3)
    assert run.exceptions.first("nan", site="sum").index == (0, 0, 0, 5)


def test_an_exported_graph_keeps_the_layout_that_it_was_captured_with():
    class Viewing(torch.nn.Module):
        def forward(self, x):
            return attend(x, x, x).view(-1)

    x = normal((1, 2, 3, 8), dtype="f32")[0].detach()
    graph = torch.export.export(Viewing(), (x,)).module()
    with emulate("h100", strict=True):
        assert_same_bits(graph(x), attend(x, x, x).flatten())


@pytest.mark.parametrize(("dtype", "name"), [("f16", "flash"), ("f32", "efficient")])
def test_a_causal_mask_from_the_lower_right_calls_its_own_kernel(dtype, name):
    inputs, options = normal(*HEADS, dtype=dtype), {"attn_mask": causal_lower_right(5, 6)}
    with emulate("h100", strict=True) as run:
        actual = results(inputs, options)
    assert all(name in call.source.lower() for call in run.calls)
    assert_near(actual, results(inputs, options), 2e-3 if dtype == "f16" else 2e-6)
