"""Every operator, forward and backward.

On small integers every order of summation is exact, so native PyTorch gives the expected bits.
"""

import hashlib
import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.nn import functional

from bits import assert_same_bits, codes, integers
from tcemu.torch import emulate


def tensors(*shapes, dtype=torch.float32):
    rng = np.random.default_rng(0)
    return [torch.from_numpy(integers(rng, shape)).to(dtype) for shape in shapes]


def with_gradients(function, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = function(*inputs)
    (pull,) = tensors(y.shape, dtype=y.dtype)
    pull = pull.abs()
    return y, *torch.autograd.grad(y, inputs, pull)


def check_against_native(function, inputs, gpu="h100"):
    with emulate(gpu, strict=True) as run:
        actual = with_gradients(function, inputs)
    assert run.emulated
    expected = with_gradients(function, [x.double() for x in inputs])
    for ours, exact in zip(actual, expected, strict=True):
        # The sign of a zero is the unit's own.
        assert_same_bits(ours + 0, exact.to(inputs[0].dtype) + 0)
    return run


OPERATORS = {
    "mm": (torch.mm, (3, 5), (5, 4)),
    "mm of views": (lambda a, b: a.t()[::2] @ b[:, 1:], (5, 6), (5, 4)),
    "addmm": (lambda c, a, b: torch.addmm(c, a, b, beta=2, alpha=-1), (3, 1), (3, 5), (5, 4)),
    "addmm_": (lambda c, a, b: c.clone().addmm_(a, b), (3, 4), (3, 5), (5, 4)),
    "bmm": (torch.bmm, (2, 3, 5), (2, 5, 4)),
    "baddbmm": (lambda c, a, b: torch.baddbmm(c, a, b, alpha=2), (4,), (2, 3, 5), (2, 5, 4)),
    "addbmm": (lambda c, a, b: torch.addbmm(c, a, b, beta=3), (4,), (2, 3, 5), (2, 5, 4)),
    "mv": (torch.mv, (3, 5), (5,)),
    "addmv": (lambda c, a, b: torch.addmv(c, a, b, beta=-1), (3,), (3, 5), (5,)),
    "dot": (torch.dot, (5,), (5,)),
    "matmul": (torch.matmul, (2, 1, 3, 5), (3, 5, 4)),
    "linear": (functional.linear, (2, 3, 5), (4, 5), (4,)),
    "bilinear": (functional.bilinear, (2, 3), (2, 2), (4, 3, 2)),
    "einsum": (lambda a, b: torch.einsum("bhqd,bkhd->bhqk", a, b), (2, 2, 3, 4), (2, 5, 2, 4)),
    "tensordot": (torch.tensordot, (2, 3, 4), (3, 4, 2)),
    "conv2d": (functional.conv2d, (2, 2, 4, 4), (3, 2, 2, 2), (3,)),
    "unbatched conv1d": (lambda x, w: functional.conv1d(x, w, padding="same"), (2, 5), (3, 2, 3)),
    "conv_tbc": (torch.conv_tbc, (5, 2, 3), (2, 3, 4), (4,)),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", OPERATORS)
def test_forward_and_backward(name, dtype):
    function, *shapes = OPERATORS[name]
    check_against_native(function, tensors(*shapes, dtype=dtype))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", OPERATORS)
def test_without_gradients(name, mode):
    function, *shapes = OPERATORS[name]
    inputs = tensors(*shapes, dtype=torch.float16)
    with mode(), emulate("h100", strict=True) as run:
        y = function(*inputs)
    assert run.emulated
    assert_same_bits(y + 0, function(*(x.double() for x in inputs)).half() + 0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    "gpu", ["v100", "t4", "a100", "b200", "mi100", "mi250x", "mi300x", "gfx1100", "gfx1201", "fma"]
)
def test_other_gpus_run_on_assumed_plans(gpu, dtype):
    for name in "linear", "conv2d":
        function, *shapes = OPERATORS[name]
        # RDNA3 is inexact even on small integers, if their signs differ.
        run = check_against_native(function, [x.abs() for x in tensors(*shapes, dtype=dtype)], gpu)
        assert set(run.evidence) == {"assumed"}


def test_out_and_out_dtype():
    a, b = tensors((3, 5), (5, 4), dtype=torch.bfloat16)
    empty, by_columns = a.new_empty(0), a.new_empty(4, 3).t()
    with emulate("h100", strict=True):
        assert torch.mm(a, b, out=empty) is empty
        torch.matmul(a, b, out=by_columns)
        wide = torch.mm(a, b, out_dtype=torch.float32)
    for result in empty, by_columns, wide:
        assert_same_bits(result.float(), a.float() @ b.float() + 0)
    assert wide.dtype == torch.float32


def test_an_addend_with_beta_zero_is_not_read():
    a, b = tensors((2, 3, 5), (2, 5, 4))
    with emulate("h100"):
        d = torch.baddbmm(torch.full((1,), math.nan), a, b, beta=0)
    assert_same_bits(d, a @ b + 0)


def test_an_empty_addmm_rounds_beta_and_an_empty_baddbmm_does_not():
    c, a = torch.full((1, 1, 1), 9, dtype=torch.bfloat16), torch.ones(1, 1, 0, dtype=torch.bfloat16)
    with emulate("h100"):
        found = torch.addmm(c[0], a[0], a[0].T, beta=0.2), torch.baddbmm(c, a, a.mT, beta=0.2)
    assert [each.item() for each in found] == [1.8046875, 1.796875]


@pytest.mark.parametrize(("trains", "operator"), [(False, "bmm"), (True, "mm")])
def test_a_broadcast_batch_is_folded_only_for_its_gradient(trains, operator):
    a, b = tensors((4, 3, 5), (1, 5, 2))
    with emulate("h100") as run:
        y = a @ b.requires_grad_(trains)
    assert [call.operator for call in run.calls] == [operator]
    assert_same_bits(y.detach() + 0, a @ b.detach() + 0)


def test_rotary_angles_are_recorded_at_any_length():
    with emulate("h100") as run:
        torch.rand(1, 24, 1).expand(3, -1, -1) @ torch.arange(39.0).view(3, 1, 13)
    assert run.evidence == {"recorded": 1}


@pytest.mark.parametrize(("m", "n", "k"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_products(m, n, k):
    c, a, b = tensors((n,), (m, k), (k, n))
    with emulate("h100", strict=True):
        d = torch.addmm(c, a, b, beta=2)
    assert_same_bits(d, torch.addmm(c, a, b, beta=2))


def test_int8():
    a, b = tensors((32, 8), (8, 8), dtype=torch.int8)
    with emulate("h100", strict=True):
        d = torch._int_mm(a, b)
    assert_same_bits(d, a.int() @ b.int())


def test_grouped_mm():
    a, b = tensors((16, 8), (2, 8, 8), dtype=torch.bfloat16)
    with emulate("h100", strict=True) as run:
        d = torch._grouped_mm(a, b, torch.tensor([6, 16], dtype=torch.int32))
    assert run.emulated == {"_grouped_mm": 2}
    assert_same_bits(d, torch.cat([a[:6] @ b[0], a[6:] @ b[1]]) + 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x @ x,
        lambda x: x @ x.t().half(),
        lambda x: torch.addmm(x, x, x.t()),
        lambda x: torch.bmm(x, x.t()),
        lambda x: torch.mm(x, x.t(), out=x.half()),
        lambda x: functional.conv1d(x[None], x[None, :1]),
        lambda x: functional.conv1d(x[None, :, :2], x[None]),
        lambda x: functional.conv1d(x[None], x[None], x[0]),
        lambda x: functional.scaled_dot_product_attention(x, x.t(), x),
    ],
)
def test_what_pytorch_refuses_is_refused(call):
    with pytest.raises(RuntimeError):
        call(torch.ones(2, 3))
    with emulate("h100"), pytest.raises(RuntimeError):
        call(torch.ones(2, 3))


@given(st.data(), st.integers(1, 3), st.booleans(), st.integers(1, 3), st.integers(1, 2))
def test_convolutions(data, rank, transposed, groups, channels):
    def draw(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * rank))

    size, kernel = draw(1, 6), draw(1, 3)
    stride, padding, dilation = draw(1, 4), draw(0, 2), draw(1, 2)
    extra = [transposed * (wanted % step) for wanted, step in zip(draw(0, 3), stride, strict=True)]
    filters = (groups * channels, 2) if transposed else (groups * 2, channels)
    inputs = tensors((2, groups * channels, *size), (*filters, *kernel), (groups * 2,))

    def convolve(*inputs):
        return torch.convolution(*inputs, stride, padding, dilation, transposed, extra, groups)

    try:
        assume(convolve(*(x.double() for x in inputs)).numel())
    except RuntimeError:
        assume(False)
    check_against_native(convolve, inputs)


def test_a_convolution_has_a_second_derivative_and_keeps_channels_last():
    def slope(x, w):
        y = functional.conv2d(x, w)
        assert y.is_contiguous(memory_format=torch.channels_last)
        return torch.autograd.grad(y, x, y, create_graph=True)[0]

    x, w = tensors((1, 2, 3, 3), (2, 2, 2, 2))
    check_against_native(slope, [x.contiguous(memory_format=torch.channels_last), w])


def test_a_convolution_adds_its_bias_after_rounding():
    x, w = torch.tensor([[[2048.0], [1]]]).half(), torch.ones(1, 2, 1).half()
    with emulate("h100"):
        assert functional.conv1d(x, w, torch.ones(1).half()) == 2048


@pytest.mark.parametrize(
    ("gpu", "dtype", "groups", "channels", "layout", "once"),
    [
        ("t4", torch.float16, 2, 2, torch.contiguous_format, True),
        ("h100", torch.bfloat16, 32, 32, torch.contiguous_format, True),
        ("h100", torch.float16, 32, 32, torch.contiguous_format, False),
        ("h100", torch.float16, 2, 2, torch.channels_last, False),
        ("mi300x", torch.float16, 2, 2, torch.contiguous_format, False),
        ("t4", torch.bfloat16, 1, 1, torch.contiguous_format, True),
        ("a100", torch.bfloat16, 1, 1, torch.contiguous_format, False),
    ],
)
def test_pytorchs_own_kernels_round_their_bias_once(gpu, dtype, groups, channels, layout, once):
    """cuDNN and MIOpen leave the bias to PyTorch. The product's last bit shows which ran."""
    eps = torch.finfo(dtype).eps
    x = torch.full((1, channels, 8, 8), 1 + eps, dtype=dtype).contiguous(memory_format=layout)
    w, bias = x.new_full((channels, 1, 1, 1), 1 + 4 * eps), x.new_full((channels,), -1)
    with emulate(gpu):
        y = functional.conv2d(x, w, bias, groups=groups)
    assert (y.double() == 5 * eps + once * 4 * eps**2).all()


@pytest.mark.parametrize(("rank", "expected"), [(1, 0), (2, 0), (3, 1)])
def test_a_depthwise_sum_starts_from_its_bias_but_in_three_dimensions(rank, expected):
    x = torch.tensor([2.0**25, -(2.0**25)]).expand(1, 2, *[1] * (rank - 1), 2)
    with emulate("h100"):
        y = getattr(torch, f"conv{rank}d")(
            x, x.new_ones(2, 1, *x.shape[2:]), torch.ones(2), groups=2
        )
    assert (y == expected).all()


@pytest.mark.parametrize(
    ("seed", "dtype", "rank", "size", "stride", "digest"),
    [
        (1199, torch.float16, 1, 8, 1, "62f9405911c4"),
        (213, torch.bfloat16, 2, 32, 2, "78307fe65888"),
        (2092, torch.float32, 2, 8, 1, "42989159a56b"),
        (844, torch.float16, 3, 10, 1, "ea8977331d10"),
    ],
)
def test_depthwise_convolutions_give_an_h200s_bytes(seed, dtype, rank, size, stride, digest):
    draws = torch.Generator().manual_seed(seed)
    inputs = [
        (torch.randint(-(2**20), 2**20, shape, generator=draws) / 2**20).to(dtype)
        for shape in ((2, 4, *[size] * rank), (4, 1, *[3] * rank), (4,))
    ]
    with emulate("h200"):
        y = getattr(torch, f"conv{rank}d")(*inputs, stride, 1, groups=4)
    assert hashlib.sha256(codes(y).tobytes()).hexdigest().startswith(digest)


@given(st.data(), st.sampled_from(["transposed", "input", "weight", "depthwise"]))
def test_an_infinity_meets_no_padding(data, kind):
    """Against the definition: each tap of each window, if it lies in the image."""
    size, taps, stride, dilation = (data.draw(st.integers(1, most)) for most in (7, 3, 3, 2))
    padding = data.draw(st.integers(0, 3))
    windows = (size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
    assume(windows > 0)
    wide, w, narrow = (x.abs() + 1 for x in tensors((1, 2, size), (2, 1, taps), (1, 2, windows)))
    factors = narrow if kind == "weight" else w
    factors[0, 0, data.draw(st.integers(0, factors.shape[-1] - 1))] = math.inf
    sums = {"depthwise": torch.ones_like(narrow), "weight": torch.zeros_like(w)}
    sums["input"] = sums["transposed"] = torch.zeros_like(wide)
    for window, tap in itertools.product(range(windows), range(taps)):
        if 0 <= (at := window * stride + tap * dilation - padding) < size:
            sums["depthwise"][0, :, window] += wide[0, :, at] * w[:, 0, tap]
            sums["input"][0, :, at] += narrow[0, :, window] * w[:, 0, tap]
            sums["weight"][:, 0, tap] += narrow[0, :, window] * wide[0, :, at]
    extra = (size + 2 * padding - dilation * (taps - 1) - 1) % stride
    settings = stride, padding, dilation, 2
    with emulate("h100"):
        found = {
            "depthwise": functional.conv1d(wide, w, torch.ones(2), *settings),
            "input": torch.nn.grad.conv1d_input(wide.shape, w, narrow, *settings),
            "weight": torch.nn.grad.conv1d_weight(wide, w.shape, narrow, *settings),
            "transposed": torch.conv_transpose1d(
                narrow, w, None, stride, padding, extra, 2, dilation
            ),
        }
    assert_same_bits(found[kind], sums[kind])


def test_a_convolution_has_the_arithmetic_of_the_unit():
    # Fasi, Higham, Mikaitis and Pranesh (PeerJ CS, 2021): a V100 truncates the small term.
    x = torch.tensor([[[2.0], [1.5 * 2**-23]]])
    with emulate("v100", in_format="f16"):
        assert functional.conv1d(x, torch.ones(1, 2, 1)) == 2
        assert functional.conv_transpose1d(x, torch.ones(2, 1, 1)) == 2
    assert functional.conv1d(x, torch.ones(1, 2, 1)) > 2
