"""In a block, autocast and GradScaler treat CPU tensors as a card's, wherever they were made."""

import contextlib
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import autocast_cases
from bits import assert_same_bits
from tcemu.torch import _autocast, _internals, emulate

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available", "ignore::FutureWarning")

RECORDED = autocast_cases.recorded()
RMS_NORM = torch.ops.aten.rms_norm.default
X = torch.full((2, 2), 300.0)  # Its square overflows f16.


def product_type():
    return (X @ X).dtype


def operand_formats(run):
    return {call.formats[0] for call in run.calls}


@pytest.mark.parametrize("code", RECORDED)
def test_types_are_the_cards(code):
    expected = RECORDED[code]
    if "rms_norm" in code and _internals.has_kernel(RMS_NORM, _internals.Key.AutocastCUDA):
        # Its rule came after the recording's release: see ATen/autocast_mode.h.
        expected = "f32 f32 f32 f64 f32 f32 f32 f64"
    if "polar" in code and torch.__version__ >= "2.12":
        # So did its f16 kernel.
        expected = "etc --- etc etc etc --- etc etc"
    with emulate("h200"):
        assert autocast_cases.outcomes(code, "cpu") == expected


def test_no_product_falls_under_the_rule_for_unlisted_operators():
    ruled = _internals.operators_with_kernel("AutocastCUDA", "conv|mm|matmul|attention|cell|dot")
    assert _autocast._in_f32 not in map(_autocast._cuda_rule, ruled)


def test_cross_entropy_rounds_its_logarithms_as_cuda_has_no_rule_for_it():
    x, labels = torch.linspace(-3, 3, 16).view(2, 8).half(), torch.tensor([1, 2])
    with emulate("t4"), torch.autocast("cuda"):
        loss = functional.cross_entropy(x, labels)
    assert_same_bits(loss, functional.nll_loss(x.log_softmax(1).float(), labels))


def test_packed_sequences_follow_autocast():
    packed = nn.utils.rnn.pack_sequence([torch.ones(3, 4), torch.ones(2, 4)])
    with emulate("turing", strict=True) as run, torch.autocast("cuda"):
        assert nn.LSTM(4, 4)(packed)[0].data.dtype == torch.float16
    assert (set(run.emulated), operand_formats(run)) == ({"lstm"}, {"f16"})


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: torch.autocast("cuda"), torch.float16),
        (lambda: torch.autocast("cuda", torch.bfloat16), torch.bfloat16),
        (lambda: torch.cuda.amp.autocast(), torch.float16),
        (lambda: torch.cuda.amp.autocast(False), torch.float32),
        (lambda: torch.autocast("cuda", enabled=False), torch.float32),
    ],
)
def test_it_does_not_matter_where_an_autocast_is_made_or_entered(make, dtype):
    early, decorated = make(), make()(product_type)
    with emulate("h100"):
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            late = make()
        with early:
            assert product_type() == dtype
        assert late(product_type)() == decorated() == dtype
        assert product_type() == torch.float32
    with early:
        with emulate("h100"):
            assert product_type() == dtype
        assert product_type() == torch.float32
    assert late(product_type)() == decorated() == torch.float32


def test_both_devices_answer_for_the_region():
    def state():
        devices = "cuda", "cpu"
        return [torch.is_autocast_enabled(d) and torch.get_autocast_dtype(d) for d in devices]

    with emulate("h100"):
        with torch.autocast("cuda"):
            assert torch.is_autocast_enabled()
            assert state() == [torch.float16] * 2
            for device in "cuda", X.device.type:
                with torch.autocast(device_type=device, enabled=False):
                    assert (state(), product_type()) == ([False] * 2, torch.float32)
                    with torch.autocast("cuda"):
                        assert product_type() == torch.float16
                assert state() == [torch.float16] * 2
        assert state() == [False] * 2
        with torch.autocast("cpu"):
            assert state() == [torch.bfloat16] * 2


@torch.autocast("cuda", enabled=False)
def square_in_f32(a):
    return a.float() @ a.float()


class Square(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, a):
        return a @ a


@torch.library.custom_op("tcemu_tests::wide_square", mutates_args=())
def wide_square(a: torch.Tensor) -> torch.Tensor:
    return a @ a


wide_square.register_autocast("cuda", torch.float32)


@pytest.mark.parametrize("square", [square_in_f32, Square.apply, wide_square])
def test_opting_out_invents_no_overflow(square):
    with emulate("h100"), torch.autocast("cuda"):
        assert square(X.half())[0, 0].item() == square(X)[0, 0].item() == 180000


class Product(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda")
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a @ b

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        return grad @ b.T, a.T @ grad


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "product",
    [
        Product.apply,
        lambda a, b: checkpoint(torch.mm, a, b, use_reentrant=True),
        lambda a, b: checkpoint(lambda: (a @ b).relu(), use_reentrant=False),
    ],
)
def test_backward_runs_under_the_autocast_of_its_forward(product, late):
    a, run = torch.ones(8, 8, requires_grad=True), emulate("turing", strict=True)
    with run, torch.autocast("cuda"):
        y = product(a, a)
    with contextlib.nullcontext() if late else run:
        y.sum().backward()
    assert (a.grad[0, 0], operand_formats(run)) == (16, {"f16"})
    assert run.emulated.total() == (3 if product == Product.apply else 4)
    assert product_type() == torch.float32


@pytest.mark.filterwarnings("error")
def test_a_checkpoint_that_a_product_unpacks_after_the_block_follows_cudas_rules():
    a, types = torch.ones(8, 8, requires_grad=True), []

    def segment():
        types.append((a @ a).sum().dtype)
        return a @ a

    with emulate("t4"), torch.autocast("cuda"):
        y = checkpoint(segment, use_reentrant=False)
    y.sum().backward()
    assert types == [torch.float32] * 2


@pytest.mark.parametrize(("cached", "expected"), [(True, 2048), (False, 2049)])
def test_a_weight_is_cast_once(cached, expected):
    """An H200 gave these sums."""
    w, x = torch.ones(1, 1, requires_grad=True), torch.ones(1, 1)
    with emulate("h200"), torch.autocast("cuda", cache_enabled=cached):
        (2048 * torch.mm(w, x).float() + torch.einsum("ij,jk", w, x).float()).backward()
    assert w.grad.item() == expected


def test_a_cast_does_not_outlive_its_region():
    w = torch.ones(1, 1, requires_grad=True)
    for expected in 1, 4:
        with torch.autocast("cuda"), emulate("h100"):
            assert (w @ w).item() == expected
        w.data *= 2


def test_a_suspended_generator_keeps_its_autocast_to_itself():
    def types():
        with torch.autocast("cuda"):
            yield product_type()
            yield product_type()

    def in_a_block():
        with emulate("h100"):
            yield from types()

    for steps in emulate("h100")(types)(), in_a_block():
        assert [(each, product_type()) for each in steps] == [(torch.float16, torch.float32)] * 2
    assert not torch.is_autocast_enabled("cpu")


def test_other_threads_keep_the_cpus_rules():

    def types():
        with torch.autocast("cpu"):
            x = X.bfloat16()
            return product_type(), x.sum().dtype, x.trace().dtype

    with ThreadPoolExecutor(1) as pool:
        submit, before = pool.submit, pool.submit(types).result()
        with emulate("h100"):
            assert submit(types).result() == before


@pytest.mark.parametrize("make", [torch.GradScaler, torch.cuda.amp.GradScaler])
@pytest.mark.parametrize("late", [False, True])
def test_a_scaler_made_outside_scales_what_is_emulated(make, late):
    scaler, off, layer = make(init_scale=2.0**20), make(enabled=False), nn.Linear(2, 2)
    optimizer, run = torch.optim.SGD(layer.parameters(), 1), emulate("t4")
    assert scaler.scale(layer(X)).equal(layer(X)) == (not torch.cuda.is_available())
    with run, torch.autocast("cuda"):
        loss = layer(X).sum()
    with contextlib.nullcontext() if late else run:
        assert off.scale(loss) is loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    # The gradient overflowed f16, so the step was skipped.
    assert scaler.get_scale() == 2.0**19
    assert layer.weight.isfinite().all()


def test_a_scaler_made_inside_takes_a_new_scale():
    with emulate("t4"):
        scaler = torch.GradScaler("cuda", 4)
        assert scaler.scale(X)[0, 0] == 1200
        scaler.update(torch.tensor(2.0))
    assert scaler.get_scale() == 2


EARLY = """
import {first}
import torch
from torch.cuda.amp import autocast

@torch.autocast("cuda")
def narrow(x): return x @ x

@autocast(False)
def wide(x): return x @ x

@autocast()
def old(x): return x @ x

objects = torch.autocast("cuda"), torch.GradScaler()

import tcemu
region, scaler, x = torch.autocast("cuda"), torch.GradScaler(init_scale=8), torch.ones(2, 2)
with region, tcemu.torch.emulate("t4"):
    print((x @ x).dtype, wide(x).dtype, scaler.get_scale())
with tcemu.torch.emulate("t4"):
    print(narrow(x).dtype, wide(x).dtype, old(x).dtype)
    for use in objects[0](lambda: (x @ x).dtype), objects[1].get_scale:
        try:
            print(use())
        except RuntimeError as error:
            print(str(error).split(": ")[-1])
    print((x @ x).dtype)
"""


@pytest.mark.parametrize("first", ["torch", "tcemu"])
def test_what_was_made_before_the_import_is_followed_or_refused(first, tmp_path):
    (tmp_path / "early.py").write_text(EARLY.format(first=first))
    output = subprocess.check_output([sys.executable, tmp_path / "early.py"], text=True)
    early = ["import tcemu first"] * 2 if first == "torch" else ["float16", "65536.0"]
    followed = ["float16 float32 8", "float16 float32 float16"]
    assert output.replace("torch.", "").splitlines() == [*followed, *early, "float32"]


def test_switches_that_are_set_by_hand_are_followed():
    with emulate("h100"):
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        torch.set_autocast_enabled("cuda", True)
        assert product_type() == torch.bfloat16
        with torch.autocast("cuda", torch.float16):
            torch.set_autocast_enabled(False)
            assert product_type() == torch.float32
        assert product_type() == torch.bfloat16
    assert (torch.is_autocast_enabled("cuda"), product_type()) == (True, torch.float32)
    with emulate("h100"):
        assert product_type() == torch.bfloat16
        torch.set_autocast_enabled("cuda", False)
        torch.set_autocast_dtype("cuda", torch.float16)
        assert product_type() == torch.float32
    assert not torch.is_autocast_enabled("cuda")
    assert torch.get_autocast_dtype("cpu") == torch.bfloat16


def test_a_scaler_keeps_the_state_that_it_loaded_before_the_block():
    with emulate("t4"):
        saved = torch.GradScaler("cuda", 16, growth_interval=9).state_dict()
    saved["_growth_tracker"], scaler = 3, torch.GradScaler("cuda")
    scaler.load_state_dict(saved)
    with emulate("t4"):
        assert scaler.state_dict() == saved
