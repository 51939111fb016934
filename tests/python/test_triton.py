"""Triton's kernels in a block. Without Triton, conftest.py leaves this file out."""

import os
import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tcemu
import triton_kernels
from bits import codes
from conftest import ROOT
from record_triton import check_case, read_cases
from tcemu._recorder.calls import read_calls, seeded_operands, sha256
from tcemu.torch import NativeProductError, emulate, virtual_card
from tcemu.torch._check import check_with
from tcemu.torch._check._checker import Checker

RECORDINGS = ROOT / "validate/recordings"
RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))
IS_RECORDED_RELEASE, HAS_BLOCK_POINTERS = RELEASE == (3, 6), RELEASE < (3, 9)
pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")


def recorded_cases():
    """The quick ones hold one of each way in which the compiler's choice is read."""
    for path in sorted(RECORDINGS.glob("triton/*.txt")):
        is_quick = path.name.startswith("quick")
        for case in read_cases(path):
            marks = [] if is_quick else [pytest.mark.slow]
            yield pytest.param(*case, is_quick, marks=marks, id=f"{case[0]}-{case[1]}")


@pytest.mark.parametrize(("family", "seed", "recorded", "is_known"), list(recorded_cases()))
def test_the_cards_bytes(family, seed, recorded, is_known):
    """Another release may compile a kernel in another way, and the verdict must then say so."""
    _, about, agrees, verdict = check_case((family, seed, recorded))
    assert agrees or not verdict, about
    if is_known and IS_RECORDED_RELEASE:
        assert verdict, about


def test_the_manual_counts_the_recorded_draw():
    count = len(read_cases(RECORDINGS / "triton/fresh-h100.txt"))
    assert f"drew {count:,} launches" in (ROOT / "docs/guides/triton.md").read_text()


def test_a_whole_script_prints_what_the_card_did(capsys):
    script = RECORDINGS / "scripts/triton_matmul.py"
    with virtual_card("h100", strict=True) as card:
        runpy.run_path(str(script), run_name="__main__")
    (output,) = script.parent.glob("triton_matmul.*.txt")
    assert capsys.readouterr().out == output.read_text()
    assert bool(card.verdict) == IS_RECORDED_RELEASE
    assert card.emulated == {"matmul": 4 * 6 * 13}


def multiply(a, b, bias=None, kernel=triton_kernels.matmul, side=32, **options):
    (m, k), n = a.shape, b.shape[1]
    out, bias = a.new_empty(m, n, dtype=torch.float32), torch.zeros(n) if bias is None else bias
    sizes = {"rows": side, "columns": side, "depth": side} if side else {}
    kernel[lambda x: (triton.cdiv(m, x["rows"]), triton.cdiv(n, x["columns"]))](
        a, b, bias, out, m, n, k, *a.stride(), *b.stride(), 1.0, **sizes, style="plus",
        precision=None, imprecise=None, sums=tl.float32, epilogue="bias", **options,
    )  # fmt: skip
    return out


@pytest.fixture
def operands():
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).half() for shape in ((32, 96), (96, 32))]


def same(x, y):
    return np.array_equal(codes(x), codes(y))


def test_a_plain_matmul_is_the_recorded_plan_and_earns_the_verdict():
    call, line = next(x for x in read_calls(RECORDINGS / "gemms/h100-triton.jsonl"))
    x = seeded_operands(call, line["seed"], "cpu")
    with emulate("h100", strict=True) as run:
        y = multiply(x.a, x.b, x.addend, side=64)
    assert sha256(y) == line["sha256"]
    assert run.verdict
    ((made, count),) = run.calls.items()
    assert (made.operator, made.shape, count) == ("matmul", (1, 64, 64, 64), 12)
    assert made.instruction == "wgmma.m64n8k16.f32.bf16.bf16"


@pytest.mark.parametrize(
    ("gpu", "options", "as_if"),
    [
        ("a100", {}, {"gpu": "a100"}),
        ("t4", {}, {"gpu": "fma", "in_format": "f32"}),
        ("t4", {"instruction": "mma"}, {"gpu": "t4"}),
        ("mi300x", {}, {"gpu": "mi300x"}),
        ("h100", {"in_format": "bf16"}, {"gpu": "h100", "in_format": "bf16"}),
        (
            "h100",
            {"unit_changes": {"fraction_bits": 20}},
            {"unit": tcemu.unit("h100", in_format="f16", fraction_bits=20)},
        ),
    ],
)
def test_other_cards_and_options_apply_and_are_assumed(operands, gpu, options, as_if):
    with emulate(gpu, **options) as run:
        y = multiply(*operands)
    assert same(y, tcemu.matmul(*operands, **as_if))
    assert run.evidence == {"assumed": 3}


def test_exceptions_in_dots_are_tracked(operands):
    operands[0][0, 0] = torch.inf
    with emulate("h100", exceptions=True) as run:
        multiply(*operands)
    assert "matmul" in str(run.exceptions)


def test_the_autotuner_takes_the_first_configuration_that_fits_and_says_so(operands):
    sizes = {"rows": 32, "columns": 32}
    configs = [triton.Config(sizes, num_warps=warps) for warps in (64, 4, 2)]
    kernel = triton.heuristics({"depth": lambda x: x["k"] // 3})(triton_kernels.matmul)
    tuned = triton.autotune(configs, key=["m"])(kernel)
    with emulate("h100") as run:
        y = multiply(*operands, kernel=tuned, side=None)
    assert same(y, tcemu.matmul(*operands, gpu="h100"))
    assert run.verdict.reasons == {"the autotuner's choice is not known": ("matmul",)}
    assert (tuned.best_config, tuned.cache) == (configs[1], {})


@triton.jit
def move(source, out, offset, block: tl.constexpr):
    i = tl.arange(0, block)
    tl.store(out + i + offset, tl.load(source + i) * 2)


def test_the_driver_describes_the_card_and_a_warmed_up_kernel_launches():
    with virtual_card("h100"):
        driver, x = triton.runtime.driver.active, torch.arange(8.0, device="cuda")
        assert driver.get_active_torch_device() == x.device
        assert driver.get_current_target().arch == 90
        assert driver.utils.get_device_properties(0)["multiprocessor_count"] == 132
        kernel, y = move.warmup(x, x, 0, 8, grid=(1,)), torch.empty_like(x)
        kernel[1, 1, 1](x, y, 0, 8)
        assert y.tolist() == list(range(0, 16, 2))
        assert 0 < kernel.n_regs < 32
        assert triton.testing.do_bench(lambda: move[1,](x, y, 0, 8), warmup=1, rep=1) > 0
        with pytest.raises(ValueError, match="cpu tensor"):
            move[1,](x, torch.empty(8), 0, 8)
    with emulate("a100"), pytest.raises(RuntimeError, match="only in a block"):
        kernel[1, 1, 1](x, y, 0, 8)


def test_memory_outside_the_tensors_is_never_touched():
    x, y = torch.ones(4), torch.ones(8)
    with emulate("h100") as run:
        with pytest.raises(RuntimeError, match=r"kernel move, line \d+ of .*: illegal memory"):
            move[1,](y, y, 128, 8)
        assert run.verdict
        move[1,](x, y, 2, 8)
    assert y.tolist() == [1, 1, 2, 2, 2, 2, 0, 0]
    assert "reads outside" in str(run.verdict)
    assert "writes just past" in str(run.verdict)


def test_a_kernel_on_another_devices_tensors_is_native(monkeypatch):
    x = torch.ones(8)
    monkeypatch.setattr("tcemu.torch._internals.is_cpu", lambda _: False)
    with emulate("h100", strict=True), pytest.raises(NativeProductError, match="kernel move"):
        move[1,](x, x, 0, 8)


@triton.jit
def take_turns(lock, total, table, waits_for):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    x = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(total, tl.load(total) + tl.load(x))
    tl.atomic_xchg(lock, waits_for)


def test_locks_and_tables_of_pointers():
    lock, total = torch.zeros(1, dtype=torch.int32), torch.zeros(1)
    terms = [torch.tensor([2.0**i]) for i in range(3)]
    table = torch.tensor([x.data_ptr() for x in terms])
    with emulate("h100") as run:
        take_turns[3,](lock, total, table, 0)
        assert total.item() == 7
        with pytest.raises(tcemu.UnsupportedError, match="waits for a later program"):
            take_turns[3,](lock, total, table, 1)
    assert list(run.verdict.reasons) == ["the card's own order varies, and one was taken"]


@triton.jit
def transpose(described, out, rows, columns, side: tl.constexpr, by_block_pointer: tl.constexpr):
    for start in range(0, columns, side):
        block, shape = described.load([0, start]).T, (columns, rows)
        if by_block_pointer:
            place = tl.make_block_ptr(out, shape, (side, 1), (0, 0), (side, side), (1, 0))
            tl.store(tl.advance(place, (start, 0)), block, boundary_check=(0, 1))
        else:
            tl.make_tensor_descriptor(out, shape, (side, 1), (side, side)).store([start, 0], block)


@pytest.mark.filterwarnings("ignore:.*make_block_ptr")
@pytest.mark.parametrize("by_block_pointer", [False, True][: 1 + HAS_BLOCK_POINTERS])
def test_descriptors_and_block_pointers(operands, by_block_pointer):
    x = operands[0][:8, :24].bfloat16()
    y = torch.zeros(24, 16, dtype=x.dtype)
    with emulate("h100") as run:
        transpose[1,](TensorDescriptor.from_tensor(x, [16, 16]), y, 8, 24, 16, by_block_pointer)
    assert same(y, torch.nn.functional.pad(x.T, (0, 8)))
    assert run.verdict


@triton.jit
def integers(x, out, how: tl.constexpr):
    i = tl.arange(0, 8)
    v = tl.load(x + i)
    if how == "assembly":
        v = tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r,r", [v], tl.int32, False, 1)
    for k in range(-1, 0):
        v = v // 2 + k // 2 + (v.to(tl.uint32) >> 31).to(tl.int32) * 100
    tl.store(out + i, tl.sort(v) + v.sum() * 1000 + v.argmax(0) * 100000)


def test_integers_mean_what_they_do_on_a_card():
    x, y = torch.tensor([-3, 3, 8, -8, 0, 1, 5, -1]).int(), torch.empty(8).int()
    with emulate("h100") as run:
        integers[1,](x, y, "")
        with pytest.raises(tcemu.UnsupportedError, match="inline assembly with `%smid`"):
            integers[1,](x, y, "assembly")
    v = x.div(2, rounding_mode="trunc") + (x < 0) * 100
    assert y.tolist() == (v.sort().values + v.sum() * 1000 + v.argmax() * 100000).tolist()
    assert run.verdict


def doubled(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    torch.library.wrap_triton(move)[1,](x, y, 0, 8)
    return y


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return torch.ops.tcemu_test.doubled(x)

    @staticmethod
    def backward(_context, grad):
        y = torch.empty(8, device=grad.device)
        move[1,](grad.contiguous(), y, 0, 8)
        return y


torch.library.triton_op("tcemu_test::doubled", doubled, mutates_args=())


@pytest.mark.parametrize(("block", "device"), [(emulate, "cpu"), (virtual_card, "cuda")])
def test_kernels_in_operators_and_derivatives(block, device):
    with block("h100") as run:
        x = torch.arange(8.0, device=device, requires_grad=True)
        y = Doubled.apply(doubled(x.detach()) + x)
        y.backward(torch.ones_like(y))
        assert (y.tolist(), x.grad.tolist()) == (list(range(0, 48, 6)), [2] * 8)
    assert run.verdict


def test_a_backward_pass_after_the_block_is_still_emulated():
    x = torch.ones(8, requires_grad=True)
    with emulate("h100"):
        y = Doubled.apply(x).sum()
    y.backward()
    assert x.grad.tolist() == [2] * 8


def test_check_compares_launches(operands, tmp_path, capsys):
    """An emulated A100 plays the card."""

    def script():
        with emulate("a100"):
            multiply(*operands)
            move[1,](torch.ones(8), torch.ones(8), 0, 8)

    with emulate("a100"):
        checker = Checker("meta", "h100", {})
        assert not check_with(checker, script, tmp_path)
    assert [checker.findings[name, "Triton"].differ for name in ("matmul", "move")] == [1, 0]
    assert "Triton" in capsys.readouterr().err


def test_a_release_that_does_not_fit_stops_only_kernels(monkeypatch):
    monkeypatch.setitem(sys.modules, "tcemu.torch._triton._stand_ins", None)
    with emulate("h100") as run:
        x = torch.ones(8, 8) @ torch.ones(8, 8)
        with pytest.raises(tcemu.UnsupportedError, match="runs kernels with Triton"):
            move[1,](x, x, 0, 8)
    assert run.emulated == {"mm": 1}


def test_nothing_stays_patched():
    owners = (
        triton.JITFunction,
        triton.runtime.Autotuner,
        type(triton.runtime.driver),
        tl,
        tl.tensor,
    )
    before = [dict(vars(each)) for each in owners], list(sys.meta_path)
    with emulate("h100"):
        move[1,](torch.ones(8), torch.ones(8), 0, 8)
    assert ([dict(vars(each)) for each in owners], sys.meta_path) == before
    assert not move.device_caches


INTERPRETED = """
import sys, torch, tcemu.torch
assert "triton" not in sys.modules
with tcemu.torch.emulate("h100") as run:
    import triton, triton.language as tl

    @triton.jit
    def product(a, out, side: tl.constexpr):
        at = tl.arange(0, side)[:, None] * side + tl.arange(0, side)[None, :]
        x = tl.load(a + at)
        tl.store(out + at, tl.dot(x, x) + tl.zeros(x.shape, tl.float32) * x.max())

    x, y = torch.full((16, 16), 1 + 2**-11), torch.empty(16, 16)
    product[1,](x, y, 16)
    print(y[0, 0].item(), run.emulated["product"], "cannot compile" in str(run.verdict))
if triton.knobs.runtime.interpret:
    product[1,](x, y, 16)
    print(y[0, 0].item() > 16)
    with tcemu.torch.emulate("h100") as run:
        product[1,](x, y, 16, num_warps=2)
        print("cannot compile" in str(run.verdict))
        product[1,](x, y, 2)
    print(y[0, :5].tolist(), "cannot compile" in str(run.verdict))
"""


def test_triton_interpret_and_an_import_within_the_block(tmp_path):
    (tmp_path / "script.py").write_text(INTERPRETED)
    command = sys.executable, tmp_path / "script.py"
    settings = {"TRITON_INTERPRET": "1", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.stdout == "16.0 1 False\nTrue\nFalse\n[2.0, 2.0, 2.0, 2.0, 16.0] True\n", (
        done.stderr
    )
