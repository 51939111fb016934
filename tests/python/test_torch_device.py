"""The virtual card, against what real cards did and printed."""

import contextlib
import io
import multiprocessing
import runpy
import threading
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from torch import nn

import device_cases
from tcemu.torch import NativeProductError, emulate, virtual_card

RECORDED = device_cases.recorded()
# The same error is raised, in other words.
OTHER_WORDS = """
F.linear(H[None], G[None], G[:1])
F.embedding(torch.tensor([0]), G[None])
G.masked_fill(H > 1, 0)
H.masked_fill(H > 1, G[0])
torch.allclose(G, H)
torch.empty(2**40, device="cuda")
torch.cdist(G[None].half(), G[None].half())
G.half()[None] @ G[:, None]
F.linear(G.half()[None], G[None], G[:1])
torch.where(G > 1, G.half(), -1e9)
nn.LSTM(3, 4).cuda()(H.expand(5, 2, 3))
""".splitlines()
# The starts of the lines in which the virtual card differs. docs/guides/run.md has them as limits.
DIFFERENT = (
    "isinstance(G, torch.cuda.FloatTensor)",
    "G.share_memory_()",
    "torch.from_dlpack(G)",
    "G.set_(H)",
    "G.grad = H",
    "G.requires_grad_().mul(2).backward(H)",
    "G.apply_(abs)",
    "torch.fft.fft(",
    "g = torch.cuda.CUDAGraph()",
)
# PyTorch itself has changed these since the release that was recorded.
CHANGED_LATER = "torch.jit.trace", 'mode="bicubic"', "F.rms_norm"
IS_RECORDED_RELEASE = torch.__version__.startswith("2.11.")


@pytest.fixture
def card():
    with virtual_card("h100") as opened:
        yield opened


def agrees(code, got, wanted):
    if code in OTHER_WORDS:
        return got.split(":")[0] == wanted.split(":")[0]
    # The card's errors go on with advice, or with the name of a generated function.
    return wanted.startswith(got.split(" (when checking")[0]) if "Error: " in got else got == wanted


def test_idioms_do_what_they_did_on_a_card():
    with virtual_card("h200"):
        outcomes = {
            code: device_cases.outcome(code)
            for code in RECORDED
            if IS_RECORDED_RELEASE or not any(each in code for each in CHANGED_LATER)
        }
    differing = {
        code: got for code, got in outcomes.items() if not agrees(code, got, RECORDED[code])
    }
    assert differing == {code: got for code, got in outcomes.items() if code.startswith(DIFFERENT)}


@pytest.mark.parametrize(
    "name",
    [
        "idioms",
        "generators",
        "train_mlp",
        "train_cnn",
        "train_gpt",
        "train_overflow",
        "train_optimisers",
        pytest.param("chat", marks=pytest.mark.slow),
    ],
)
def test_scripts_print_what_the_card_printed(name, recordings, switch):
    switch(torch.backends.cudnn, "deterministic", False)
    switch(torch.backends.cuda.matmul, "allow_tf32", False)
    (printed,) = (recordings / "scripts").glob(f"{name}.*.txt")
    with virtual_card(printed.suffixes[0][1:]), contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(recordings / "scripts" / f"{name}.py"), run_name="__main__")
    assert output.getvalue() == printed.read_text()


def test_only_the_cards_tensors_get_its_arithmetic():
    a = torch.randn(64, 512, generator=torch.Generator().manual_seed(0)).half()
    native = a @ a.T
    with emulate("v100"):
        emulated = a @ a.T
    with virtual_card("v100") as run:
        assert (a @ a.T).equal(native)
        assert not run.calls
        assert (a.cuda() @ a.cuda().T).cpu().equal(emulated)
        assert run.emulated == {"mm": 1}
    assert not emulated.equal(native)


def large_layer():
    return nn.Linear(1024, 1024, bias=False)


def test_a_large_weight_moves_without_a_copy(card):
    layer = large_layer()
    address, values = layer.weight.data_ptr(), layer.weight.detach().clone()
    assert layer.cuda().weight.is_cuda
    assert (layer.weight.data_ptr(), torch.cuda.memory_allocated()) == (address, values.nbytes)
    assert layer.cpu().weight.equal(values)
    assert (layer.weight.data_ptr(), torch.cuda.memory_allocated()) == (address, 0)


@pytest.mark.parametrize(
    "alias",
    [
        lambda x: x,
        lambda x: x.data[:],
        lambda x: x.share_memory_(),
        lambda x: torch.from_numpy(x.detach().numpy()),
        lambda x: torch.from_dlpack(x.detach()),
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_a_large_weight_and_its_copy_are_apart(card, alias, first):
    weight = nn.Parameter(torch.zeros(1024, 1024), requires_grad=False)
    both = alias(weight), weight.cuda()
    both[first].add_(1)
    both[1 - first].add_(2)
    assert (weight == 1 + first).all()
    assert (both[1] == 2 - first).all()


def test_a_large_weight_gets_its_gradient_from_the_card(card):
    weight = large_layer().weight
    (weight.cuda() * 3).sum().backward()
    assert weight.grad.equal(torch.full((1024, 1024), 3.0))


def test_a_mapped_weight_keeps_its_changes(card, tmp_path):
    torch.save(torch.zeros(1024, 1024), tmp_path / "weight")
    weight = nn.Parameter(torch.load(tmp_path / "weight", mmap=True), requires_grad=False)
    weight[::2] = 1
    assert weight.cuda().sum() == weight.sum() == weight.numel() / 2


def test_options_are_those_of_emulate():
    x = torch.tensor([[1, 2**-12, 2**-12, 0, 0, 0, 0, 0]] * 8, dtype=torch.half)
    for changes, wanted in ({}, 1), ({"fraction_bits": 24}, 1 + 2**-23):
        with virtual_card("v100", unit_changes=changes, plan="chain"):
            assert torch.mm(x.cuda(), x.cuda().T, out_dtype=torch.float32)[0, 0].item() == wanted
    q = torch.randn(1, 1, 16, 64, generator=torch.Generator().manual_seed(0)).half()
    results = []
    for changes in {}, {"fraction_bits": 10}:
        with virtual_card("h100", unit_changes=changes) as run:
            results.append(nn.functional.scaled_dot_product_attention(*[q.cuda() / 4] * 3).cpu())
    assert not results[0].equal(results[1])
    assert not run.verdict
    with pytest.raises(ValueError, match="no_such_bits"):
        virtual_card("t4", unit_changes={"no_such_bits": 1})
    with virtual_card("t4", strict=True), pytest.raises(NativeProductError):
        torch.eye(2, device="cuda").matrix_exp()


def test_closing_leaves_pytorch_as_it_was():
    owners = torch, torch.cuda, torch.version, torch.Tensor, torch.UntypedStorage
    virtual_card("t4").close()  # The first imports more of PyTorch.
    before = [dict(vars(each)) for each in owners]
    with virtual_card("t4"):
        x, zeros = torch.ones(2, device="cuda"), torch.zeros
    for owner, fields in zip(owners, before, strict=True):
        assert [name for name, each in vars(owner).items() if fields.get(name) is not each] == []
    assert x.is_cpu
    assert (x + zeros(2)).numpy().tolist() == [1, 1]


def test_a_second_card_takes_the_firsts_place_for_a_time(card):
    x = torch.ones(2, device="cuda")
    with virtual_card("v100") as second:
        assert (torch.cuda.get_device_capability(), (x + x).is_cuda) == ((7, 0), True)
        assert not torch.cuda.is_bf16_supported(including_emulation=False)
        with pytest.raises(RuntimeError, match="opened last"):
            card.close()
    assert torch.cuda.get_device_capability() == (9, 0)
    with pytest.raises(RuntimeError, match="closed"), second:
        pass


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="not an NVIDIA card"):
        virtual_card("mi300x")
    with pytest.raises(ValueError, match="devices is a whole number"):
        virtual_card("t4", devices=0)
    with emulate("t4"), pytest.raises(RuntimeError, match="cannot be opened in"):
        virtual_card("t4")
    with (
        virtual_card("t4"),
        pytest.raises(RuntimeError, match="while a virtual card"),
        emulate("t4"),
    ):
        pass
    assert torch.ones(1).device.type == "cpu"


def test_an_older_card_refuses_what_it_lacks():
    with virtual_card("v100"):
        x, one = torch.ones(1, 1, 16, 16, device="cuda").half(), torch.ones((), device="cuda")
        narrow = x[0, 0].to(torch.float8_e4m3fn)
        with pytest.raises(RuntimeError, match="compute capability"):
            torch._scaled_mm(narrow, narrow.T, one, one)
        flash = nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION)
        with flash, pytest.raises(RuntimeError, match="No available kernel"):
            nn.functional.scaled_dot_product_attention(x, x, x)


def test_several_devices_are_kept_apart():
    with virtual_card("t4", devices=2):
        first, second = torch.ones(2, device=0), torch.ones(1000, device="cuda:1")
        with pytest.raises(RuntimeError, match="cuda:1 and cuda:0"):
            first + second[:2]
        with torch.cuda.device(1):
            assert torch.ones(1, device="cuda").device == second.device
        assert [torch.cuda.memory_allocated(i) for i in (0, 1)] == [512, 4096]
        model = nn.DataParallel(nn.Linear(2, 1).cuda())
        model(torch.ones(6, 2)).sum().backward()
        assert repr(model.module.bias.grad) == "tensor([6.], device='cuda:0')"


def test_memory_runs_out_where_the_cards_does(card):
    torch.cuda.set_per_process_memory_fraction(1e-5)
    x = torch.ones(2**17, device="cuda")
    with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate 512\.00 KiB"):
        x + 1
    del x
    assert torch.cuda.memory_allocated() == 0


def test_threads_older_and_newer_than_the_card_use_it():
    opened, devices = threading.Event(), []

    def work():
        opened.wait()
        x = torch.ones(2, 2, device="cuda")
        with torch.autocast("cuda"):
            devices.append((x @ x).type())

    older = threading.Thread(target=work)
    older.start()
    with virtual_card("t4") as run:
        newer = threading.Thread(target=work)
        newer.start()
        opened.set()
        older.join()
        newer.join()
    assert devices == ["torch.cuda.HalfTensor"] * 2
    assert run.emulated == {"mm": 2}


@pytest.mark.filterwarnings("ignore:.*(CUDA|cuda).*not available")
def test_what_was_made_before_the_card_takes_effect():
    torch.manual_seed(5)
    region, scaler = torch.autocast("cuda"), torch.amp.GradScaler("cuda", init_scale=4)
    with virtual_card("t4"), region:
        x = torch.ones(2, 2, device="cuda")
        assert repr(scaler.scale((x @ x)[0, 0].float())) == "tensor(8., device='cuda:0')"
        assert ((x @ x).dtype, torch.cuda.initial_seed()) == (torch.half, 5)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_cannot_use_the_card(card):
    torch.ones(1).cuda()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(torch.ones, (1,)).tolist() == [1]
        with pytest.raises(RuntimeError, match="Cannot re-initialize CUDA in forked subprocess"):
            pool.apply(torch.ones, (1,), {"device": "cuda"})


def test_a_tensor_sent_to_a_process_stays_on_the_card(card):
    x = torch.ones(2, device="cuda")
    ForkingPickler.loads(ForkingPickler.dumps(x[1:])).add_(torch.ones(1, device="cuda"))
    assert repr(x) == "tensor([1., 2.], device='cuda:0')"


def test_compiled_code_runs_eagerly_and_is_listed_once_it_has_run(card):
    double = torch.compile(lambda x: x + x, backend="eager")
    assert card.verdict
    assert double(torch.ones(1, device="cuda")).item() == 2
    assert card.verdict.reasons == {"run eagerly": ("torch.compile",)}


def test_a_custom_operator_gets_its_cuda_kernel(card):
    @torch.library.custom_op("tcemu_test::where_it_runs", mutates_args=(), device_types="cuda")
    def where_it_runs(x: torch.Tensor) -> torch.Tensor:
        return x + torch.tensor([x.is_cuda], device=x.device)

    assert repr(where_it_runs(torch.ones(1).cuda())) == "tensor([2.], device='cuda:0')"


def test_what_cpp_allocates_is_on_the_card_under_the_scripts_own_mode(card):
    x = torch.tensor([1.0, 3, 2], device="cuda", requires_grad=True)
    assert "scatter.src" in device_cases.operators(lambda: x.topk(1).values.sum().backward())
    assert repr(x.grad) == "tensor([0., 1., 0.], device='cuda:0')"


def test_what_the_card_computes_otherwise_is_listed(card):
    x = torch.tensor([[1.0, 2, 4]], device="cuda", dtype=torch.half, requires_grad=True)
    loss = nn.functional.multi_margin_loss(x, torch.zeros(1, device="cuda", dtype=torch.long))
    assert repr(loss.detach()) == "tensor(2., device='cuda:0', dtype=torch.float16)"
    nn.functional.rrelu(-x, training=True).sum().backward()
    assert ((x.grad <= -1 / 8) & (x.grad > -0.34)).all()
    nn.GRUCell(3, 3).cuda()(x.float())
    assert "multi_margin_loss" in card.verdict.reasons["run by the CPU in f32"]
    assert "gru_cell" in str(card.verdict.reasons)


def test_what_has_only_a_compiled_kernel_is_named(card):
    with pytest.raises(NotImplementedError, match="aten::batch_norm_stats cannot run on a virtual"):
        torch.batch_norm_stats(torch.ones(2, 2, device="cuda"), 1e-5)
    with pytest.raises(NotImplementedError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()


def test_a_v100_gives_a_published_product():
    """Four rows as a V100 printed them, in triton issue 2377."""
    printed = [
        [1.1045, -36.9688, 31.4688, -11.3906, 24.4531, -32.3438],
        [6.3516, -19.6094, 34.0938, -5.8906, 5.2812, 6.8828],
        [-32.0625, 5.9531, 15.3984, -21.4062, -23.9844, -10.1328],
        [-5.7070, 7.4492, 8.2656, -10.6953, -40.0000, 17.7500],
    ]
    with virtual_card("v100") as card:
        torch.manual_seed(0)
        a, b = (torch.randn((512, 512), device="cuda", dtype=torch.float16) for _ in range(2))
        corners = (a @ b).cpu()[[0, 1, 2, -3]][:, [0, 1, 2, -3, -2, -1]]
    assert torch.equal(corners, torch.tensor(printed, dtype=torch.float16))
    assert card.evidence == {"literature": 1}


def test_a_macs_own_gpu_is_hidden(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with virtual_card("h100"):
        assert not torch.backends.mps.is_available()
    assert torch.backends.mps.is_available()
