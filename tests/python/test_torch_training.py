"""Random numbers and training: what recorded digests cannot show."""

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from tcemu.torch import emulate, virtual_card


def draws():
    torch.manual_seed(0)
    x = torch.randn(50)
    return x, functional.dropout(x, 0.3), torch.randperm(9), torch.multinomial(x.abs(), 3)


def test_cpu_tensors_keep_the_cpus_generator():
    wanted = draws()
    with emulate("h100") as run:
        assert all(map(torch.equal, draws(), wanted))
    assert "drawn from the CPU's generator" in run.verdict.reasons
    with virtual_card("h100") as run:
        assert all(map(torch.equal, draws(), wanted))
    assert run.verdict


def test_cards_part_where_the_smaller_grid_ends():
    def numbers(gpu):
        with virtual_card(gpu):
            torch.manual_seed(0)
            return torch.rand(50_000, device="cuda").cpu()

    same, t4_threads = numbers("t4") == numbers("v100"), 40 * 1024
    assert same[:t4_threads].all()
    assert not same[t4_threads:].any()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_mask_again(reentrant):
    with virtual_card("h100"):
        x = torch.ones(64, device="cuda", requires_grad=True)
        y = checkpoint(lambda x: functional.dropout(x, 0.5), x, use_reentrant=reentrant)
        torch.rand(3, device="cuda")
        state = torch.cuda.get_rng_state()
        y.backward(torch.ones_like(y))
        assert torch.equal(x.grad, y)
        assert torch.equal(torch.cuda.get_rng_state(), state)


@pytest.mark.parametrize(
    ("terms", "repeats"),
    [([0.1, 0.7, 0.0], True), ([1.0, 2.0, 3.0], True), ([0.1, 0.7, 1e3], False)],
)
def test_atomics_are_doubted_only_where_their_order_can_matter(terms, repeats):
    with emulate("h100") as run:
        torch.zeros(2).index_add_(0, torch.tensor([1, 1, 1]), torch.tensor(terms))
    assert bool(run.verdict) == repeats


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: x.index_put((i, i), x[0, 0, 0], accumulate=True),
        lambda x, i: x.mT.clone().index_put_((x.mT > 5,), x[0, 0, 1], accumulate=True),
        lambda x, i: x.index_put((i[:, None] - 3, i.int()), x[0, :, :1], accumulate=True),
        lambda x, i: x.index_add(-1, i, x[..., :3], alpha=2),
        lambda x, i: x.index_add(0, i[:0], x[:0]),
        lambda x, i: torch.scatter_add(x, 1, i.expand(2, 2, 3), x, out=torch.empty(0)),
        lambda x, i: x.scatter_reduce(0, i.view(3, 1, 1), x, "prod", include_self=False),
        lambda x, i: functional.embedding_bag(i, x[0], torch.tensor([0, 0, 1]), padding_idx=0),
    ],
)
def test_exact_sums_land_where_the_cpus_do(call):
    x, i = torch.arange(36.0).view(3, 3, 4), torch.tensor([2, 0, 2])
    with emulate("h100") as run:
        found = call(x, i)
    assert torch.equal(found, call(x, i))
    assert run.verdict


@pytest.mark.parametrize(
    "write",
    [
        lambda y, i, x: y.index_put((i,), x),
        lambda y, i, x: y.scatter_(0, i, x),
        lambda y, i, x: y.index_copy(0, i, x),
        lambda y, i, x: y.put(i, x),
    ],
)
def test_writes_are_doubted_where_unequal_values_collide(write):
    for values, repeats in ([5, torch.nan, 5], True), ([5, 6, 7.0], False):
        with emulate("h100") as run:
            write(torch.zeros(3), torch.tensor([2, 0, 2]), torch.tensor(values))
        assert bool(run.verdict) == repeats


def unscale_bf16(x):
    found, factor = x.new_zeros(1), x.new_ones(1)
    torch._amp_foreach_non_finite_check_and_unscale_([x.bfloat16()], found, factor)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: x.uniform_(2, 1), "from=2 > to=1"),
        (lambda x: x.normal_(0, -1), "std >= 0"),
        (lambda x: x.long().normal_(), "not implemented for 'Long'"),
        (lambda x: x.byte().random_(0, 300), "out of bounds"),
        (lambda x: x[:1].expand(4).uniform_(), "single memory location"),
        (lambda x: torch.bernoulli(x + 1), "from 0 to 1"),
        (lambda x: torch.multinomial(-x, 1), "element < 0"),
        (lambda x: torch.multinomial(x, 5), "without replacement"),
        (lambda x: torch.randperm(3000, dtype=torch.half, device="cuda"), "too large"),
        (lambda x: x.index_add(0, x.long() + 3, x), "out of bounds"),
        (lambda x: x.scatter_add(0, -x.long(), x), "out of bounds"),
        (unscale_bf16, "not implemented for 'BFloat16'"),
    ],
)
def test_what_a_card_refuses_is_refused(call, words):
    with virtual_card("h100"), pytest.raises((RuntimeError, IndexError), match=words):
        call(torch.ones(4, device="cuda"))
