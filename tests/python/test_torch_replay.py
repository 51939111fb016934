"""A repeated operator runs by a script. Nothing may tell that from its handler's running again.

Each test runs one program twice, with scripts and without. Its calls differ in one thing at a time,
so a script that overlooks that thing gives a stale answer.
"""

import contextlib
import functools
import gc
import math
import multiprocessing
import os
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import tcemu.torch
from bits import codes
from tcemu.torch import _launch, _registry, _replay

TIMES = _replay.CALLS_BEFORE_RECORDING + 3


def data(*shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(dtype)


def outcome(work):
    try:
        y = work()
    except RuntimeError as error:
        return str(error)
    facts = y.dtype, y.shape, y.stride(), y.requires_grad, y.is_inference(), y._base is None
    return type(y), y.device, *facts, codes(y.cpu().contiguous()).tobytes()


def repeated(*works):
    return [outcome(work) for work in works for _ in range(TIMES)]


def under(context, work):
    def run():
        with context():
            return work()

    return run


@contextlib.contextmanager
def setting(owner, name, value):
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@pytest.fixture
def check(monkeypatch):
    """Returns the number of scripts that were played."""

    def run_program(program, opener, gpu):
        torch.manual_seed(0)
        with opener(gpu) as run:
            results = program()
        return results, run.calls, run.operators, run.verdict

    def compare(program, opener=tcemu.torch.emulate, gpu="h100"):
        played, play = [], _replay._play
        with monkeypatch.context() as patch:
            patch.setattr(_replay, "_play", lambda *args: played.append(1) or play(*args))
            with_scripts = run_program(program, opener, gpu)
            patch.setattr(_replay, "CALLS_BEFORE_RECORDING", math.inf)
            assert with_scripts == run_program(program, opener, gpu)
        return len(played)

    return compare


def test_numbers_types_and_layouts_are_told_apart(check):
    works = [lambda n=n: data(4, 6) * n for n in (0.0, -0.0, 1, 1.5, True, math.nan)]
    works += [lambda n=n: torch.add(data(4, 6), data(4, 6), alpha=n) for n in (1, 3)]
    works += [
        lambda: data(4, 6) + data(6, 4).T,
        lambda: data(6, 4).T + data(6, 4).T,
        lambda: data(4, 6) + data(6),
        lambda: data(4, 6) + data(4, 6, dtype=torch.float16),
        lambda: data(4, 6).copy_(data(4, 6, dtype=torch.float32)),
        lambda: data(4, 6).copy_(torch._neg_view(data(4, 6, dtype=torch.float32))),
        lambda: data(4, 6) + data(4, 6).to_sparse(),
        lambda: data(4, 6).sum(0),
        lambda: data(4, 6).sum(1),
        lambda: data(4, 6).sum(1, keepdim=True),
        lambda: data(4, 6).sum(1, dtype=torch.float32),
    ]
    assert check(lambda: repeated(*works))


def test_alignment_is_told_apart(check):
    sums = [lambda i=i: data(2100, dtype=torch.float32)[i : i + 2048].sum() for i in (0, 1, 8)]
    products = [
        lambda i=i: data(600)[i : i + 512].view(8, 64) @ data(64, 16) for i in (0, 1, 4, 64)
    ]
    assert check(lambda: repeated(*sums, *products))


def test_one_tensor_given_twice_is_told_from_two(check):
    def square():
        x = data(8, 8)
        return x * x

    def of_one_storage():
        x, y = data(2, 256)
        return x.view(16, 16) - y.view(16, 16)

    works = square, lambda: data(8, 8) * data(8, 8), square
    assert check(lambda: repeated(*works, of_one_storage, lambda: data(16, 16) - data(16, 16)))


def test_overlap_is_refused_after_a_script_is_known(check):
    def in_place(start):
        x = data(512)
        return x[:256].add_(x[start : start + 256])

    assert check(lambda: repeated(lambda: in_place(256), lambda: in_place(128)))


def test_values_are_read_again(check):
    def outer(sign):
        return (data(8, 1, dtype=torch.float32).abs() * sign) @ torch.ones(1, 8)

    def extreme(value):
        return torch.full((8,), value, dtype=torch.bfloat16).amax()

    works = lambda: outer(1), lambda: outer(-1), lambda: extreme(1), lambda: extreme(math.nan)
    check(lambda: repeated(*works))


def test_a_changed_weight_and_its_version_are_seen(check):
    def program():
        layer, x = torch.nn.Linear(16, 8).bfloat16(), data(2, 3, 16)
        with torch.no_grad():
            results = repeated(lambda: (layer.weight.mul_(1.5), layer(x))[1])
        return results, layer.weight._version

    assert check(program)


MATMUL = torch.backends.cuda.matmul


@pytest.mark.parametrize(
    ("dtype", "name", "value"),
    [
        (torch.float32, "fp32_precision", "tf32"),
        (torch.float16, "allow_fp16_accumulation", True),
        (torch.bfloat16, "allow_bf16_reduced_precision_reduction", False),
    ],
)
def test_switches_of_products_are_read_again(check, dtype, name, value):
    def work():
        return functional.linear(data(8, 4096, dtype=dtype), data(8, 4096, dtype=dtype))

    assert check(lambda: repeated(work, under(lambda: setting(MATMUL, name, value), work), work))


@pytest.mark.parametrize("gpu", ["h100", "a100"])
def test_attention_chooses_again(check, gpu):
    def work(**options):
        inputs = data(1, 9, 3 * 32).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(*inputs, **options)

    kinds = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH
    works = [under(lambda kind=kind: sdpa_kernel(kind), work) for kind in kinds]
    works += [lambda: work(is_causal=True), lambda: work(dropout_p=0.5)]
    assert check(lambda: repeated(work, *works), gpu=gpu)


def test_a_layer_meets_autograd_and_autocast_after_a_script_is_known(check):
    def program():
        layer = torch.nn.Linear(16, 8)

        def work():
            return layer(data(2, 3, 16, dtype=torch.float32))

        def tangent():
            with torch.no_grad(), forward_ad.dual_level():
                x = forward_ad.make_dual(*data(2, 2, 3, 16, dtype=torch.float32).unbind())
                return forward_ad.unpack_dual(layer(x)).tangent

        def gradient():
            return torch.autograd.grad(work().square().sum(), layer.weight)[0]

        def mapped():
            return torch.vmap(layer)(data(2, 2, 3, 16, dtype=torch.float32))

        narrow = under(lambda: torch.autocast("cuda", torch.bfloat16), work)
        quiet = [under(torch.no_grad, each) for each in (work, narrow, mapped)]
        return repeated(*quiet, under(torch.inference_mode, work), work, tangent, gradient)

    assert check(program)


def test_a_mode_of_the_users_sees_a_layers_parts(check):
    class Names(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            self.seen.append(func)
            return func(*args, **kwargs or {})

    def program():
        x, weight, mode = data(2, 3, 16), data(8, 16), Names()
        mode.seen = []
        results = repeated(lambda: functional.linear(x, weight))
        with mode:
            functional.linear(x, weight)
        return results, mode.seen

    assert check(program)


def test_the_virtual_card_tells_a_number_on_the_host(check):
    def divided(device):
        return data(64, dtype=torch.float32).cuda() / torch.tensor(3.0, device=device)

    def attended():
        x = data(1, 2, 8, 16).cuda()
        return functional.scaled_dot_product_attention(x, x + 1, x + 2, dropout_p=0.5)

    def program():
        results = repeated(lambda: divided("cuda"), lambda: divided("cpu"), attended)
        return results, torch.cuda.memory_stats()

    assert check(program, tcemu.torch.virtual_card)


def test_the_virtual_card_places_and_counts_a_layers_results(check):
    def layer(device, bias=True, across=None):
        x, weight = data(3, 2, 16).to(device), data(8, 16).to(across or device)
        return functional.linear(x.transpose(0, 1)[:1], weight, weight[:, 0] if bias else None)

    def attended():
        return functional.scaled_dot_product_attention(*data(3, 1, 2, 8, 16).cuda(1))

    def program():
        works = [lambda d=d, b=b: layer(d, b) for b in (False, True) for d in (0, 1, "cpu")]
        results = repeated(*works, lambda: layer(0, False, 1), lambda: layer(0, False, "cpu"))
        return results, repeated(attended), [torch.cuda.memory_stats(i) for i in (0, 1)]

    assert check(program, lambda gpu: tcemu.torch.virtual_card(gpu, devices=2))


def test_the_cards_generator_moves_on(check):
    def attended(chance):
        return functional.scaled_dot_product_attention(*data(3, 1, 2, 8, 16).cuda(), None, chance)

    def program():
        results = repeated(lambda: attended(0), lambda: attended(0.5), lambda: attended(0))
        return results, torch.cuda.get_rng_state().tolist()

    assert check(program, tcemu.torch.virtual_card)


@pytest.mark.parametrize(
    ("opener", "device"), [(tcemu.torch.emulate, "cpu"), (tcemu.torch.virtual_card, "cuda")]
)
def test_training_is_the_same(check, opener, device):
    def program():
        model = torch.nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True).to(device)
        optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
        for _ in range(TIMES):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(data(2, 8, 16, dtype=torch.float32).to(device)).square().mean()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1, foreach=True)
            optimiser.step()
        return [(outcome(x.detach), x._version) for x in model.parameters()]

    assert check(program, opener)


@pytest.mark.parametrize(
    "options",
    [
        {"plan": "chain,splits=2"},
        {"variant": 1},
        {"operator_plans": {"reduce": {"accumulators": 2}}},
        {"in_format": "e4m3"},
        {"recipe": "fp8-row"},
        {"exceptions": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_runs_options_hold(check, options):
    def program():
        layer = torch.nn.Linear(512, 16).bfloat16()
        with torch.no_grad():
            return repeated(lambda: layer(data(16, 512)).sum(1), lambda: data(16, 512) @ data(512))

    def nested():
        outside = program()
        with tcemu.torch.emulate("h100", **options) as inner:
            inside = program()
        tracked = str(inner.exceptions) if "exceptions" in options else None
        return outside, inside, inner.calls, inner.operators, tracked, program()

    assert check(nested)


@pytest.mark.parametrize("recipe", ["fp8-tensor", "fp8-row", "mxfp8", "nvfp4"])
def test_a_converted_layer_sees_every_change_to_its_weight(check, recipe):
    def program():
        layer, x = torch.nn.Linear(64, 32, bias=False).bfloat16(), data(1, 3, 64)
        alias = layer.weight.data.view(torch.int16).numpy()

        def changed():
            alias[3] += 1 << 7  # Doubles one row, where no version counter sees it.
            return layer(x)

        def with_scales_of_one():
            layer.weight.data.zero_()
            return layer(torch.zeros_like(x))

        with torch.no_grad():
            return repeated(changed, lambda: layer(data(1, 3, 64)), with_scales_of_one)

    assert check(program, functools.partial(tcemu.torch.emulate, recipe=recipe), "b200") > 2 * TIMES


@pytest.mark.parametrize(
    ("gpu", "options"),
    [
        ("b200", {"recipe": "nvfp4,skip=1"}),
        ("h100", {"recipe": "fp8-block"}),
        ("h100", {"recipe": "mxfp4,weights_only"}),
        ("b200", {"in_format": "mxfp8"}),
        ("h100", {"in_format": "bf16"}),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("opener", "device"), [(tcemu.torch.emulate, "cpu"), (tcemu.torch.virtual_card, "cuda")]
)
def test_layers_that_look_alike_are_each_converted_their_way(check, gpu, options, opener, device):
    def program():
        layers = (torch.nn.Linear(32, 32, bias=i == 2) for i in range(3))
        model = torch.nn.Sequential(*layers).to(device)

        def work():
            return model(data(4, 32, dtype=torch.float32).to(device))

        def cast(**how):
            return under(lambda: torch.autocast("cuda", **how), work)

        with torch.no_grad():
            return repeated(work, cast(dtype=torch.bfloat16), cast(enabled=False), work)

    assert check(program, functools.partial(opener, **options), gpu) or "only" in str(options)


def test_an_observer_that_comes_later_sees_every_product():
    x, seen = data(4, 16), []
    with tcemu.torch.emulate("h100") as run:
        repeated(lambda: functional.linear(x, x))
        run._observers.append(lambda step, proceed: (seen.append(step.call), proceed()))
        repeated(lambda: functional.linear(x, x))
    assert len(seen) == TIMES


def test_the_default_type_and_device_are_seen(check):
    def work():
        return functional.linear(*data(2, 4, 16)) * torch.ones(4, dtype=torch.int32).exp()

    @contextlib.contextmanager
    def halves():
        torch.set_default_dtype(torch.float16)
        try:
            yield
        finally:
            torch.set_default_dtype(torch.float32)

    assert check(
        lambda: repeated(work, under(halves, work), under(lambda: torch.device("cpu"), work))
    )


def test_a_result_is_no_other_calls(check):
    def program():
        x = data(2, 3, 16)
        results = [functional.linear(x.neg_(), x[0], x[0, 0, :3]).exp() for _ in range(TIMES)]
        return [codes(y).tobytes() for y in results], len({y.data_ptr() for y in results})

    assert check(program)


def test_no_tensor_is_kept_alive():
    def work():
        x = data(1, 2, 8, 16)
        y = functional.scaled_dot_product_attention(x, x, functional.linear(x, data(16, 16)) * 2)
        return [weakref.ref(each.untyped_storage()) for each in (x, y)]

    gc.disable()
    try:
        with tcemu.torch.emulate("h100"):
            assert not any(each() is not None for _ in range(TIMES) for each in work())
    finally:
        gc.enable()


def test_the_tables_are_bounded(check, monkeypatch):
    def program():
        with tcemu.torch.emulate("h100") as run:
            results = repeated(*(lambda n=n: data(n) * 3 for n in [*range(1, 9)] * 2))
        emulator = run._emulator
        assert max(map(len, [*vars(emulator.replays).values(), emulator.launcher._known])) <= 3
        return results

    for module in _replay, _launch:
        monkeypatch.setattr(module, "REMEMBERED", 3)
    assert check(program)


def test_a_forked_child_plays_the_parents_scripts():
    def work():
        return outcome(lambda: functional.linear(x, weight) * 3)

    x, weight, fork = data(8, 512), data(512, 512), multiprocessing.get_context("fork")
    with tcemu.torch.emulate("h100", threads=2):
        expected = [work() for _ in range(TIMES)][0]  # noqa: RUF015
        child = fork.Process(target=lambda: os._exit(work() != expected))
        child.start()
        child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_threads_share_scripts(check):
    def program():
        weight, inputs = data(64, 64), data(64, 4, 64).unbind()
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda x: functional.linear(x, weight).tanh(), inputs)
            return [codes(y).tobytes() for y in results]

    assert check(program)


def test_repeatable_handlers_read_nothing_unseen():
    unseen = re.compile(r"torch\.backends|environ|are_deterministic|\.numpy\(|as_array")
    for name in _registry.REPEATABLE:
        source = Path(_registry.__file__).with_name("ops") / f"{name}.py"
        assert not unseen.search(source.read_text()), name
