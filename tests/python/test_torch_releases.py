"""Under any release of PyTorch, a result is that of a card under 2.11, or is doubted."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from bits import assert_same_bits
from tcemu.torch import emulate, virtual_card

# Each converts v, which is just above the tie between 1 and the next value of z's type. An H100
# under PyTorch 2.11 gave 1 for each: it rounds to f32 first. t is v in f64, and i is the index 0.
OPERATORS = """
    t.to(z.dtype)
    z.copy_(t)
    z.fill_(v)
    z.fill_(t[0])
    z.new_full([1], v)
    torch.full_like(t, v, dtype=z.dtype)
    torch.full([1], v, out=z)
    torch.scalar_tensor(v, dtype=z.dtype, device=z.device)
    z.__setitem__(0, v) or z
    z.__setitem__(i, v) or z
    z.__setitem__(z == 0, v) or z
    z.masked_fill(z == 0, v)
    z.masked_fill(z == 0, t[0])
    z.index_fill(0, i, v)
    z.scatter(0, i, v)
    z.slice_scatter(t)
    z.select_scatter(t[0], 0, 0)
    torch.where(z == 0, v, z)
    torch.where(z == 0, t[0], z)
    functional.pad(z, (1, -1), value=v)
    z + 1 == v
    z + 1 >= t[0]
    z[0] + 1 != t[0]
    torch.isin(z + 1, v)
    1 - torch.searchsorted(z + 1, v)
    t.sum(dtype=z.dtype)
    t.cumsum(0, dtype=z.dtype)
    z.index_add(0, i, z + 1, alpha=v)
    torch.addmm(z + 1, z.new_empty(1, 0), z.new_empty(0, 1), beta=v)
"""
# These need a device. `emulate` has none, and draws its random numbers on the CPU.
WITH_A_DEVICE = """
    torch.normal(v, z)
    t.cpu().to("cuda", z.dtype)
    t.cpu().to("cuda", z.dtype, non_blocking=True)
    t.cpu().to(z.dtype).cuda()
    t.to("cpu", z.dtype)
    z.copy_(t.cpu())
    z.cpu().copy_(t)
    torch._foreach_copy_([z], [t.cpu()]) and z
    torch.tensor(v, dtype=z.dtype, device="cuda")
    torch.tensor(data=[[v]], dtype=z.dtype, device="cuda", requires_grad=True)
    torch.tensor([t[0]], dtype=z.dtype).cuda()
    torch.tensor(np.array([v]), dtype=z.dtype, device="cuda")
    torch.as_tensor((v,), dtype=z.dtype).cuda()
    torch.asarray([v], dtype=z.dtype, device="cuda")
    z.new_tensor([v])
    z.new([v])
    z.new(1).fill_(1)
    torch.cuda.HalfTensor([v]) if z.dtype is torch.half else torch.cuda.BFloat16Tensor([v])
"""
TIES = {torch.half: 2**-11, torch.bfloat16: 2**-8}


def those_that_do_not_give_1(expressions, dtype, device):
    def value_of(expression):
        v = 1 + TIES[dtype] + 2**-40
        z = torch.zeros(1, dtype=dtype, device=device)
        t = torch.tensor([v], dtype=torch.float64, device=device)
        names = {"np": np, "torch": torch, "functional": functional}
        return eval(expression, names | {"v": v, "z": z, "t": t, "i": z.long()}).item()

    return [each for each in expressions.strip().splitlines() if value_of(each.strip()) != 1]


@pytest.mark.parametrize("dtype", TIES)
def test_f64_is_rounded_twice_under_emulate(dtype):
    with emulate("h100"):
        assert those_that_do_not_give_1(OPERATORS, dtype, "cpu") == []


@pytest.mark.filterwarnings("ignore:The torch.cuda.*DtypeTensor constructors")
@pytest.mark.parametrize("dtype", TIES)
def test_f64_is_rounded_twice_on_a_virtual_card(dtype):
    with virtual_card("h100"):
        assert those_that_do_not_give_1(OPERATORS.rstrip() + WITH_A_DEVICE, dtype, "cuda") == []


@pytest.mark.parametrize("dtype", TIES)
@pytest.mark.parametrize("source", [torch.float64, torch.float32])
def test_a_scan_converts_a_nan_as_a_cast_does(source, dtype):
    """PyTorch's source converts the input with `to` first."""
    x = torch.tensor([float("nan"), 1], dtype=source)
    with emulate("h100"):
        assert_same_bits(x.cumsum(0, dtype=dtype), x.to(dtype).cumsum(0))


@pytest.mark.parametrize("value", [65504.001, 1e39])
def test_a_number_that_is_too_large_is_still_refused(value):
    x = torch.zeros(2, dtype=torch.half)
    with emulate("h100"), pytest.raises(RuntimeError, match="without overflow"):
        x.masked_fill(x == 0, value)


def test_a_quantile_is_that_of_the_cards_release_or_is_doubted():
    """PyTorch 2.11 takes the rank in f32, where 0.1 times 10 is 1."""
    x = torch.tensor([-1.0, 0.0, *[1.0] * 9])
    for function in torch.quantile, torch.nanquantile:
        with emulate("h100") as run:
            y = function(x, 0.1)
        assert bool(run.verdict) == (y.item() == 0)


@pytest.mark.parametrize("trains", [False, True])
def test_the_gradient_of_combinations_is_doubted_where_it_has_another_order(trains):
    with emulate("h100") as run:
        y = torch.combinations(torch.ones(4, requires_grad=trains))
    # PyTorch 2.11 stacks the columns, and 2.14 indexes.
    assert bool(run.verdict) == (not trains or y.grad_fn.name() == "StackBackward0")


def test_a_derivative_that_a_later_release_changed_is_doubted():
    """PyTorch 2.11, which the cards ran, takes one sigmoid, and 2.16 takes two."""
    x = torch.zeros(4, requires_grad=True)
    with emulate("h100") as run:
        functional.binary_cross_entropy_with_logits(x, torch.ones(4)).backward()
    sigmoids = sum(count for call, count in run.operators.items() if call.operator == "sigmoid")
    assert sigmoids == 1 or not run.verdict
    assert run.verdict or torch.__version__ >= "2.15"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.clamp(0, 2),
        lambda x: x.clamp_min(torch.zeros(1)),
        lambda x: (-x).clamp_max(0).neg(),
        lambda x: x.fmax(torch.zeros(1)),
    ],
)
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_gradient_at_a_tie_is_that_of_the_cards_release_or_is_doubted(function, value):
    """PyTorch 2.11 passes it on whole. Away from a tie, so does every release."""
    x = torch.tensor([value], requires_grad=True)
    with emulate("h100") as run:
        function(x).sum().backward()
    assert bool(run.verdict) == (x.grad.item() == 1)
