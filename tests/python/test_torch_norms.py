"""How norms, pooling and interpolation are routed. Recordings of a card check their values."""

import pytest
import torch
from torch.nn import functional

from tcemu.torch import emulate

LAST = torch.channels_last


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def batch_norm(x, weight, training=True):
    channels = x.shape[1]
    running = (torch.ones(channels, dtype=weight.dtype) for _ in range(2))
    return functional.batch_norm(x, *running, weight, weight, training)


def kernels(run):
    return [call.plan["kernel"] for call in run.operators]


@pytest.mark.parametrize(
    ("shape", "dtype", "weight_dtype", "cudnn", "kernel"),
    [
        ((4, 8, 5, 5), torch.float32, torch.float32, True, "cudnn_resident"),
        ((4, 8, 5, 5), torch.float16, torch.float32, True, "cudnn_resident"),
        ((4, 8, 5, 5), torch.float32, torch.float32, False, "planes"),
        ((4, 8, 5, 5), torch.float16, torch.float16, True, "planes"),
        ((4, 8, 5, 5), torch.bfloat16, torch.float32, True, "planes"),
        ((4, 8), torch.float32, torch.float32, True, "columns"),
    ],
)
def test_batch_norm_takes_cudnn_where_the_card_did(shape, dtype, weight_dtype, cudnn, kernel):
    x, weight = normal(*shape).to(dtype), normal(8).to(weight_dtype)
    with torch.backends.cudnn.flags(enabled=cudnn), emulate("h100") as run:
        batch_norm(x, weight)
    assert kernels(run) == [kernel]


@pytest.mark.parametrize("norm", [batch_norm, lambda x, w: functional.rms_norm(x, w.shape, w)])
def test_kernels_that_the_cpu_lacks_have_gradients_after_the_block(norm):
    leaves = normal(3, 8, 8).requires_grad_(), normal(8, seed=1).requires_grad_()
    dy = normal(3, 8, 8, seed=2)
    with emulate("h100"):
        inside = torch.autograd.grad(norm(*leaves), leaves, dy)
        y = norm(*leaves)
        with torch.inference_mode():
            assert torch.equal(norm(*leaves), y)
    assert all(map(torch.equal, torch.autograd.grad(y, leaves, dy), inside))


def test_results_have_the_layout_and_types_that_the_card_gave():
    x = normal(2, 8, 4, 4).half().contiguous(memory_format=LAST)
    with emulate("h100"):
        assert functional.group_norm(x, 2).is_contiguous()
        assert functional.max_pool2d(x, 2).is_contiguous(memory_format=LAST)
        assert functional.interpolate(x, 7, mode="bicubic").is_contiguous(memory_format=LAST)
        _, mean, rstd = torch.native_layer_norm(x, [4], None, None, 1e-5)
    assert mean.dtype == rstd.dtype == torch.float32


def test_atomic_gradients_are_listed_unless_their_order_cannot_matter():
    x = normal(1, 2, 6, 6).requires_grad_()
    for size, exact in (3, True), (4, False):
        with emulate("h100") as run:
            y = functional.adaptive_avg_pool2d(x, size)
            torch.autograd.grad(y, x, y)
        assert bool(run.verdict) == exact


@pytest.mark.parametrize(
    "call",
    [
        lambda x: functional.layer_norm(x, [5]),
        lambda x: functional.rms_norm(x, [4], x[0, 0, 0, :3]),
        lambda x: functional.group_norm(x, 3),
        lambda x: functional.batch_norm(x, None, None),
        lambda x: batch_norm(x, x[0, 0, 0]),
        lambda x: functional.avg_pool2d(x, 2, padding=2),
        lambda x: functional.max_pool2d(x, 5),
        lambda x: functional.interpolate(x, (0, 3), mode="bilinear"),
    ],
)
def test_what_pytorch_refuses_stays_refused(call):
    x = normal(2, 8, 4, 4)
    with pytest.raises((RuntimeError, ValueError)) as native:
        call(x)
    with emulate("h100"), pytest.raises(native.type) as emulated:
        call(x)
    assert str(emulated.value) == str(native.value)


def test_f64_is_listed():
    with emulate("h100") as run:
        functional.layer_norm(normal(2, 8).double(), [8])
    assert "layer_norm" in str(run.verdict)
    assert not run.verdict


def test_an_empty_batch_has_the_cards_types():
    with emulate("h100") as run:
        _, mean, _ = torch.native_layer_norm(torch.ones(0, 1).half(), [1], None, None, 1e-5)
        pooled = functional.avg_pool3d(torch.ones(0, 1, 4, 4, 4).half(), 2)
    assert (mean.dtype, pooled.shape) == (torch.float32, (0, 1, 2, 2, 2))
    assert run.verdict


def test_the_compilers_batch_norm_is_the_same_one():
    leaves = normal(3, 8, 8).requires_grad_(), normal(8, seed=1).requires_grad_()
    x, weight = leaves
    with emulate("h100"):
        running = torch.ones(8), torch.ones(8)
        fused, *_ = torch.ops.aten._batch_norm_with_update(x, weight, weight, *running, 0.1, 1e-5)
        found, wanted = (
            (y, *torch.autograd.grad(y, leaves, x)) for y in (fused, batch_norm(*leaves))
        )
    assert all(map(torch.equal, found, wanted))
