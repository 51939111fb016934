"""Work that leaves its block, or takes turns with other work, stays with its own run."""

import asyncio
import contextlib
import gc
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils import _python_dispatch
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from bits import assert_same_bits
from tcemu.torch import NativeProductError, _openmp, emulate

X = torch.ones(4, 4).half()


def multiply(times=1):
    for _ in range(times):
        torch.mm(X, X)


def counts(*runs):
    return [run.emulated.total() for run in runs]


def in_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.fixture(autouse=True)
def everything_is_put_back():
    def state():
        attention = "aten::scaled_dot_product_attention"
        return (
            torch.backends.mha.get_fastpath_enabled(),
            torch.backends.mkldnn.enabled,
            getattr(_openmp._runtime, "kmp_get_blocktime", int)(),
            threading.Thread.start,
            torch.is_autocast_enabled("cpu"),
            torch._C._len_torch_dispatch_stack(),
            _python_dispatch.is_in_torch_dispatch_mode(),
            torch._C._dispatch_has_kernel_for_dispatch_key(attention, "AutogradCPU"),
        )

    before = state()
    yield
    assert state() == before


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a):
        ctx.save_for_backward(a)
        return a @ a

    @staticmethod
    def backward(ctx, grad):
        (a,) = ctx.saved_tensors
        return grad @ a.T + a.T @ grad


def into_a_view(x):
    total = torch.zeros(2, *x.shape)
    total[0].addmm_(x, x)
    return total


GRAPHS = {
    "linear": lambda x: functional.linear(x, x, x[0]).relu_(),
    "convolution": lambda x: functional.conv1d(x[None], x[..., None]),
    "attention": lambda x: functional.scaled_dot_product_attention(*[x[None, None]] * 3),
    "recurrent": lambda x: nn.LSTM(16, 4)(x)[0],
    "bilinear": lambda x: functional.bilinear(x, x, x[None]),
    "solve": lambda x: torch.linalg.solve(x, x.T),
    "view": into_a_view,
    "function": Square.apply,
    "reentrant": lambda x: checkpoint(lambda a: (a @ a).sin(), x, use_reentrant=True),
    "checkpoint": lambda x: checkpoint(lambda a: (a @ a).sin(), x, use_reentrant=False),
    "second": lambda x: torch.autograd.grad((x @ x @ x).sum(), x, create_graph=True)[0],
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_backward_after_the_block_equals_one_inside(name):
    def gradient(where):
        torch.manual_seed(0)
        x, run = torch.randn(16, 16, requires_grad=True), emulate("a100", in_format="bf16")
        with run:
            loss = GRAPHS[name](x).square().sum()
        where(run, loss.backward)
        return x.grad, run.calls

    inside, calls = gradient(lambda run, work: run(work)())
    for where in lambda _, work: work(), lambda _, work: in_thread(work):
        after, late_calls = gradient(where)
        assert_same_bits(after, inside)
        assert late_calls == calls


def test_each_node_goes_to_the_run_that_made_it():
    w, first, second = X.clone().requires_grad_(), emulate("t4"), emulate("h100")
    y = X @ w
    with first:
        y = y @ X
    with second:
        y = y @ w
    (gradient,) = torch.autograd.grad((y @ X).sum(), w, create_graph=True)
    assert counts(first, second) == [2, 3]
    gradient.sum().backward()
    assert counts(second) > [3]


@pytest.mark.parametrize("kind", ["loss", "weight", "built-in", "accumulated", "module"])
def test_a_hook_in_a_late_backward_is_emulated(kind):
    layer, x = nn.Linear(4, 4, bias=False), torch.ones(4, 4, requires_grad=True)
    if kind == "module":
        layer.register_full_backward_hook(lambda *_: multiply())
    with emulate("t4") as run:
        y = layer(x)
    loss = checkpoint(lambda: Square.apply(y @ y).sin(), use_reentrant=False).sum()
    if kind == "accumulated":
        layer.weight.register_post_accumulate_grad_hook(lambda _: multiply())
    elif kind == "built-in":
        layer.weight.register_hook(torch.ones(4, 4).mm)
    elif kind != "module":
        (loss if kind == "loss" else layer.weight).register_hook(lambda _: multiply())
    loss.backward()
    assert counts(run) == [4]


def test_another_mode_can_watch_a_late_backward():
    with emulate("t4", strict=True) as run:
        loss = (X.clone().requires_grad_() @ X).sum()
    with FlopCounterMode(display=False) as counter:
        loss.backward()
    assert (counts(run), counter.get_total_flops()) == ([2], 2 * 4**3)


def test_a_vjp_is_emulated_after_the_block():
    with emulate("t4") as run:
        _, pull = torch.func.vjp(torch.mm, X, X)
    pull(X)
    assert counts(run) == [3]


def test_a_backward_in_a_block_belongs_to_that_block():
    with emulate("t4") as first:
        loss = (X.clone().requires_grad_() @ X).sum()
    with emulate("h100") as second:
        loss.backward()
    assert counts(first, second) == [1, 1]


def test_a_failed_backward_leaves_nothing_behind():
    w = X.clone().requires_grad_()
    with emulate("t4"):
        loss = (w @ w).sum()
    w.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_decorated_generator_is_emulated_in_any_thread():
    run = emulate("h100", strict=True)

    @run
    def stream():
        try:
            multiply((yield))
            yield
        except KeyError:
            multiply()
        return "done"

    assert inspect.isgeneratorfunction(stream)
    steps = stream()
    next(steps)
    multiply()
    in_thread(lambda: steps.send(2))
    with pytest.raises(StopIteration, match="done"):
        steps.throw(KeyError())
    assert counts(run) == [3]


def test_a_thread_that_feeds_a_decorated_generator_is_emulated_between_steps():
    run, suspended = emulate("h100", strict=True), threading.Event()

    @run
    def stream():
        thread = threading.Thread(target=lambda: suspended.wait() and multiply())
        thread.start()
        yield thread

    for thread in stream():
        suspended.set()
        thread.join()
    assert counts(run) == [1]


@pytest.mark.parametrize("hide", [lambda f: f, lambda f: lambda: f()])
def test_decorated_coroutines_and_generators_of_both_kinds(hide):
    run = emulate("h100")

    def plain():
        yield multiply()

    async def once():
        await asyncio.sleep(0)
        multiply()

    async def stream():
        try:
            yield await once()
            yield await once()
        finally:
            await once()

    async def main():
        await run(hide(once))()
        async with contextlib.aclosing(run(hide(stream))()) as steps:
            async for _ in steps:
                multiply(10)
                break

    asyncio.run(main())
    list(run(hide(plain))())
    assert counts(run) == [4]
    assert inspect.iscoroutinefunction(run(once))
    assert inspect.isasyncgenfunction(run(stream))


def test_a_block_in_a_suspended_generator_covers_only_that_generator():
    own, inner, other = emulate("t4"), emulate("v100"), emulate("h100")

    def stream():
        with own:
            yield multiply()
            yield multiply(), inner(multiply)()

    steps = stream()
    with other:
        next(steps)
        multiply(10)
    multiply(100)
    with other:
        list(steps)
        multiply(10)
    assert counts(own, inner, other) == [2, 1, 20]


def test_an_abandoned_generator_closes_its_block():
    def stream():
        with emulate("t4"):
            yield

    next(stream())
    gc.collect()


def test_a_block_that_moves_to_another_thread_says_so():
    def stream():
        with emulate("t4"):
            yield
            multiply()

    steps = stream()
    in_thread(lambda: next(steps))
    with pytest.raises(NativeProductError, match="another thread"):
        next(steps)


@pytest.fixture
def emulated(everything_is_put_back):
    with emulate("t4") as run:
        yield run


def test_a_generator_that_is_a_context_manager_covers_its_caller(emulated):
    @contextlib.contextmanager
    def on(gpu):
        with emulate(gpu) as run:
            yield run

    multiply()
    with on("h100") as run:
        multiply(2)
    assert counts(emulated, run) == [1, 2]


def test_interleaved_tasks_see_only_their_own_blocks():
    first, second = emulate("t4"), emulate("h100")

    async def work(block, steps):
        with block:
            for _ in range(steps):
                await asyncio.sleep(0)
                multiply()

    async def main():
        blocks = first, second, first, contextlib.nullcontext()
        await asyncio.gather(*map(work, blocks, (1, 2, 4, 8)))

    asyncio.run(main())
    assert counts(first, second) == [5, 2]


def test_tasks_made_in_a_block_are_emulated_to_their_end():
    run, left = emulate("t4"), threading.Event()

    async def later():
        await asyncio.sleep(0)
        await asyncio.to_thread(multiply)
        multiply()

    async def main():
        with run:
            task = asyncio.create_task(later())
        multiply(10)
        await task

    asyncio.run(main())
    with ThreadPoolExecutor(1) as pool:
        with run:
            pool.submit(lambda: left.wait() and multiply())
        left.set()
        pool.submit(multiply, 10)
    assert counts(run) == [3]


def test_new_threads_and_old_pools_inherit_the_emulation():
    with ThreadPoolExecutor(1) as old, ThreadPool(1) as other:
        old.submit(int).result()
        with emulate("h100") as run:
            thread = threading.Thread(target=multiply)
            thread.start()
            thread.join()
            old.submit(multiply).result()
            other.map(multiply, [1, 2])
    assert counts(run) == [5]


@pytest.mark.parametrize("strict", [False, True])
def test_a_thread_that_outlives_the_block_is_native_unless_it_enters_the_run(strict):
    left = threading.Event()

    def work():
        left.wait()
        with pytest.raises(NativeProductError) if strict else contextlib.nullcontext():
            multiply()
        with run:
            torch.mv(X, X[0])

    with emulate("h100", strict=strict) as run:
        thread = threading.Thread(target=work)
        thread.start()
    left.set()
    thread.join()
    assert (run.emulated, run.native) == ({"mv": 1}, {} if strict else {"mm": 1})


def test_blocks_overlap_in_two_threads():
    first, second, meeting = emulate("t4"), emulate("h100"), threading.Barrier(2, timeout=60)

    def work():
        meeting.wait()
        with second:
            meeting.wait()
            meeting.wait()
            multiply(2)

    thread = threading.Thread(target=work)
    thread.start()
    with first:
        meeting.wait()
        meeting.wait()
        multiply()
    meeting.wait()
    thread.join()
    assert counts(first, second) == [1, 2]


def test_blocks_may_be_left_out_of_order():
    first, second = emulate("t4").__enter__(), emulate("h100").__enter__()
    first.__exit__(None, None, None)
    multiply()
    second.__exit__(None, None, None)
    multiply()
    assert counts(first, second) == [0, 1]


def test_an_error_closes_every_block():
    with pytest.raises(ZeroDivisionError), emulate("h100"), emulate("a100"):
        raise ZeroDivisionError


def test_another_thread_keeps_pytorchs_fast_paths():
    def switches():
        return torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled

    with ThreadPoolExecutor(1) as pool:
        submit, before = pool.submit, switches()
        submit(int).result()
        with emulate("h100"):
            assert submit(switches).result() == before
