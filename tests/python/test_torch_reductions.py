"""What the recordings do not show of reductions, softmax and sorts: errors, forms and verdicts."""

import re

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

from tcemu.torch import emulate  # noqa: E402

X = torch.arange(24.0).view(2, 3, 4).sin()
CLASSES = torch.tensor([0, 1, 4])

REFUSED = [
    lambda: X.sum(3),
    lambda: X.sum([1, -2]),
    lambda: X.long().mean(),
    lambda: X[:0].amax(0),
    lambda: torch.linalg.vector_norm(X, dtype=torch.float16),
    lambda: X.half().softmax(5, dtype=torch.float32),
    lambda: X.cumsum(-4),
    lambda: X.topk(5),
    lambda: X.sort(3),
    lambda: functional.nll_loss(X[0], CLASSES),
    lambda: functional.nll_loss(X[0], CLASSES[:2]),
    lambda: functional.binary_cross_entropy(X, X.abs()),
    lambda: functional.huber_loss(X, X, delta=0),
]


@pytest.mark.parametrize("call", REFUSED)
def test_what_pytorch_refuses_stays_refused(call):
    with pytest.raises((RuntimeError, IndexError, ValueError)) as native:
        call()
    with emulate("h100"), pytest.raises(native.type, match=re.escape(str(native.value)[:40])):
        call()


# Every order gives these the same result, so the CPU's is the card's.
WHOLE = (X * 8).round()
EXACT = [
    lambda: WHOLE[0, 0, 0].sum(0),
    lambda: WHOLE[:0].sum(0),
    lambda: WHOLE.long().sum(1),
    lambda: WHOLE.long().sum(1, dtype=torch.float32),
    lambda: torch.sum(WHOLE, [0, 2], out=torch.empty(0, dtype=torch.float64)),
    lambda: torch.neg(WHOLE.mT, out=torch.empty(0)),
    lambda: WHOLE.clone().cumsum_(1),
    lambda: WHOLE.bool().cumsum(1),
    lambda: WHOLE[0, 0, 0].softmax(0),
    lambda: WHOLE[:, :0].softmax(1),
    lambda: WHOLE.mT.sort(dim=1, stable=True).indices,
    lambda: WHOLE.bool().sort(stable=True).indices,
    lambda: WHOLE.topk(0).values,
    lambda: torch.topk(WHOLE, 2, out=(torch.empty(0), torch.empty(0, dtype=torch.long)))[0],
    lambda: torch.max(WHOLE, 1, out=(torch.empty(0), torch.empty(0, dtype=torch.long)))[1],
    lambda: functional.mse_loss(WHOLE.half(), WHOLE.flip(0), reduction="sum"),
]


@pytest.mark.parametrize("call", EXACT)
def test_edge_cases_keep_their_shapes_types_and_strides(call):
    wanted = call()
    with emulate("h100") as run:
        got = call()
    assert (got.dtype, got.shape, got.stride()) == (wanted.dtype, wanted.shape, wanted.stride())
    assert torch.equal(got, wanted)
    assert run.verdict


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("cumsum", lambda: torch.ones(5761).cumsum(0)),
        (
            "nll_loss2d",
            lambda: functional.nll_loss(X.view(3, 2, 2, 2), X.new_zeros(3, 2, 2).long()),
        ),
        ("ProdBackward", lambda: X.clone().requires_grad_().prod().backward()),
        ("median", lambda: torch.ones(3).median(0)),
        ("softmax", lambda: X.double().softmax(0)),
    ],
)
def test_the_verdict_names_what_the_card_may_give_otherwise(name, call):
    with emulate("h100") as run:
        call()
    assert not run.verdict
    assert name in str(run.verdict)
