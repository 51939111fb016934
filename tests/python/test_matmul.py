"""tcemu.matmul: the bits come from recordings, or from integer data, whose products are exact."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes
from safetensors.torch import load_file

import tcemu
from bits import assert_same_bits, integers

RECORDED = [
    "mma.m16n8k16.f16.f16.f16.f16",
    "mma.m16n8k16.f32.bf16.bf16.f32",
    "mma.m16n8k8.f32.tf32.tf32.f32",
    "mma.m16n8k4.f64.f64.f64.f64",
    "mma.m16n8k32.f32.e5m2.e5m2.f32",
    "wgmma.m64n8k32.f32.e4m3.e5m2",
]


@pytest.mark.parametrize("instruction", RECORDED)
def test_tensors_give_the_recorded_bits(recordings, instruction):
    x = load_file(recordings / "h100" / f"{instruction}.safetensors")
    d = tcemu.matmul(x["a"], x["b"], x["c"], gpu="h100", instruction=instruction)
    assert isinstance(d, torch.Tensor)
    assert d.dtype == x["d"].dtype
    assert_same_bits(d, x["d"])


@pytest.mark.parametrize("kernel", tcemu.kernels())
def test_arrays_in_any_layout_give_the_recorded_bits(recordings, kernel):
    x = load_file(recordings / "h100" / "wgmma.m64n8k16.f32.bf16.bf16.safetensors")
    a, b = (x[name].view(torch.int16).numpy().view(ml_dtypes.bfloat16) for name in "ab")
    backwards = np.asfortranarray(a[::-1, ::-1, ::-1])[::-1, ::-1, ::-1]
    spread = np.repeat(b, 3, axis=-1)[..., ::3]
    swapped = x["c"].numpy().astype(">f4")
    d = tcemu.matmul(backwards, spread, swapped, gpu="NVIDIA H100 80GB HBM3", kernel=kernel)
    assert isinstance(d, np.ndarray)
    assert_same_bits(d, x["d"])


@given(shapes.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=3))
def test_shapes_follow_numpy(drawn):
    rng = np.random.default_rng(0)
    a, b = (integers(rng, shape) for shape in drawn.input_shapes)
    c = integers(rng, drawn.result_shape)
    assert_same_bits(tcemu.matmul(a, b, c), a @ b + c)


@given(st.permutations(range(5)), st.permutations(range(5)))
def test_batches_that_no_one_stride_describes(a_order, b_order):
    rng = np.random.default_rng(0)
    a = integers(rng, (3,) * 5).transpose(a_order)
    b = integers(rng, (3,) * 5).transpose(b_order)[:, :1]
    assert_same_bits(tcemu.matmul(a, b), a @ b + 0)


def test_fields_of_a_record_array(rng):
    records = np.zeros((4, 4), [("tag", "u1"), ("x", "f4")])
    records["x"] = integers(rng, (4, 4))
    assert_same_bits(tcemu.matmul(records["x"], records["x"]), records["x"] @ records["x"] + 0)


def test_the_default_is_a_v100_that_rounds_to_f16_and_accumulates_in_f32():
    # Fasi, Higham, Mikaitis and Pranesh (PeerJ CS, 2021): the adder truncates.
    assert_same_bits(tcemu.dot([1, 1], [2, 1.5 * 2**-23]), np.float32(2))
    assert_same_bits(tcemu.dot([2049], [1], 0.5), np.float32(2048.5))


def test_the_plan_decides_how_f32_becomes_tf32():
    a, b = np.float32([[1025.5]]), np.float32([[1]])
    assert tcemu.matmul(a, b, gpu="h100") == 1025
    assert tcemu.matmul(a, b, gpu="h100", plan="tf32_rounding=nearest-even") == 1026


def test_the_epilogue(rng):
    a, b, c, bias = (integers(rng, shape) for shape in [(2, 3, 8), (8, 4), (3, 1), (4,)])
    d = tcemu.matmul(a, b, c, "a100", plan="chain", alpha=2, beta=-1, bias=bias, out_format="f16")
    assert_same_bits(d, np.float16(2 * (a @ b) - c + bias + 0))


@pytest.mark.parametrize(
    ("shape_a", "shape_b", "block"),
    [((), (), (200, 130, 200)), ((200,), (130,), (1, 1, 200)), ((200, 2), (2, 2), (1, 128, 128))],
)
def test_the_shapes_of_scales_tell_their_blocks(rng, shape_a, shape_b, block):
    a, b = integers(rng, (200, 200)), integers(rng, (200, 130))
    scale_a, scale_b = (np.float32(2.0 ** rng.integers(0, 3, s)) for s in (shape_a, shape_b))
    d = tcemu.matmul(a, b, gpu="h100", plan="deepgemm", scale_a=scale_a, scale_b=scale_b)
    if len(shape_a) < 2:
        scale_a, scale_b = scale_a.reshape(-1, 1), scale_b.reshape(1, -1)
    a *= scale_a.repeat(block[0], 0).repeat(block[2], 1)[:200, :200]
    b *= scale_b.repeat(block[2], 0).repeat(block[1], 1)[:200, :130]
    assert_same_bits(d, a @ b + 0)


def test_block_scales_choose_the_instruction_that_takes_them(shared):
    paths = sorted((shared / "recordings/published/rtx5070ti").glob("*mxf*.safetensors"))
    assert paths
    for path in paths:
        x = {name: tensor[:20] for name, tensor in load_file(path).items()}
        unit = tcemu.unit("rtx5070ti", path.stem)
        stored = {"a": unit.a_format, "b": unit.b_format}
        stored["scale_a"] = stored["scale_b"] = unit.scale_format
        typed = {key: x[key].view(torch.uint8).numpy().view(stored[key].dtype) for key in stored}
        assert_same_bits(tcemu.matmul(c=x["c"], gpu="rtx5070ti", **typed), x["d"])
        codes = {**typed, "scale_a": x["scale_a"], "scale_b": x["scale_b"]}
        assert_same_bits(tcemu.matmul(c=x["c"], unit=unit, **codes), x["d"])


def test_packed_fp4_tensors(rng):
    a, w = integers(rng, (3, 64)), integers(rng, (5, 64))
    packed_a, packed_w = (
        torch.from_numpy(tcemu.pack(tcemu.convert(x, "e2m1"))).view(torch.float4_e2m1fn_x2)
        for x in (a, w)
    )
    assert_same_bits(tcemu.matmul(packed_a, packed_w.t(), gpu="b200"), a @ w.T + 0)


def test_operands_are_neither_changed_nor_copied(rng):
    a, b, c = integers(rng, (1, 512)), integers(rng, (512, 512)).T, integers(rng, (1, 512))
    before = [x.copy() for x in (a, b, c)]
    tracemalloc.start()
    tcemu.matmul(a, b, c)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < b.nbytes // 8
    for now, then in zip((a, b, c), before, strict=True):
        assert_same_bits(now, then)


def test_a_tensor_is_left_free_to_grow_and_to_need_gradients():
    a, b = torch.ones(2, 2), torch.ones(2, 2, requires_grad=True)
    assert not tcemu.matmul(a, b).requires_grad
    assert a.resize_(100).shape == (100,)


ONES = np.ones((4, 4), np.float16)


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"b": ONES[:3]}, ValueError, r"\[4, 4\] and b has shape \[3, 4\]"),
        ({"a": 1.0}, ValueError, "at least one dimension"),
        ({"a": np.ones((2, 4, 4)), "b": np.ones((3, 4, 4))}, ValueError, "do not broadcast"),
        ({"c": np.ones(3)}, ValueError, "c has shape"),
        ({"bias": np.ones((2, 4, 4))}, ValueError, "bias has shape"),
        ({"scale_a": np.ones(3)}, ValueError, "scale_a along m"),
        ({"scale_a": np.ones((4, 2)), "scale_b": ONES}, ValueError, "scale_b along k"),
        ({"gpu": "h1000"}, ValueError, "unknown GPU.*"),
        ({"gpu": 100}, TypeError, "expected a name"),
        ({"in_format": "bf16"}, tcemu.UnsupportedError, "volta does not take bf16"),
        ({"out_format": "f17"}, ValueError, "unknown format"),
        ({"plan": "fastest"}, ValueError, "fastest"),
        ({"kernel": "none"}, ValueError, "kernel"),
        ({"threads": 0}, ValueError, "threads"),
        ({"unit": tcemu.Unit(), "in_format": "f16"}, ValueError, "its own"),
        ({"a": ONES.astype(complex)}, TypeError, "not a real"),
        ({"a": ONES.view("V2")}, TypeError, "lost its type"),
        ({"a": np.ma.masked_equal(ONES, 1)}, TypeError, "masked"),
        ({"a": np.full((4, 4), 2**53 + 1)}, ValueError, "beyond"),
        ({"a": torch.eye(4).to_sparse()}, TypeError, "dense"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, kind, words):
    with pytest.raises(kind, match=words):
        tcemu.matmul(**{"a": ONES, "b": ONES, **arguments})


def test_dot_takes_only_vectors():
    with pytest.raises(ValueError, match="two vectors"):
        tcemu.dot(ONES, ONES)


def endless(**options):
    """A product that would take hours."""
    a = np.broadcast_to(np.float16(1), (2048, 1 << 24))
    return tcemu.matmul(a, a.T, **options)


def test_ctrl_c_stops_a_long_call_while_other_threads_run():
    # The timer's thread can send the signal only if the call has released the GIL.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            endless()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_a_progress_callback_cancels_by_raising():
    seen = []

    def progress(fraction):
        seen.append(fraction)
        if len(seen) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        endless(progress=progress)
    assert 0 <= seen[0] <= seen[1] <= seen[2] < 1


def test_torch_is_imported_only_when_asked_for():
    program = "import sys, tcemu; tcemu.dot([1], [1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert callable(tcemu.torch.emulate)


@pytest.mark.parametrize(
    "arguments",
    [
        {"a": np.array([[1e5, 1.0]])},
        {"b": np.float32([[1, 1], [-7e4, 1]]).T},
        {"a": [[70000, 1]]},
        {"a": torch.tensor([[1e5, 1]], dtype=torch.bfloat16), "instruction": "mma"},
        {"a": [[1e5, 1]], "b": np.eye(2, dtype=np.float16), "gpu": "h100"},
        {"a": [[0.5, 1]], "b": np.eye(2, dtype=np.int8), "gpu": "h100"},
        {"c": 1e300},
        {"bias": [1e39, 0]},
        {"alpha": 1e39},
    ],
)
def test_a_format_that_nobody_asked_for_does_not_overflow(arguments):
    with pytest.raises(ValueError, match=r"does not fit (f16|f32|s8).*(in_format|acc_format)"):
        tcemu.matmul(**{"a": np.ones((1, 2)), "b": np.eye(2), **arguments})


def test_a_format_that_was_asked_for_overflows():
    assert tcemu.dot([1e5], [1], in_format="f16") == np.inf
    assert tcemu.dot([1], [1], 1e300, acc_format="f32") == np.inf


@pytest.mark.parametrize("gpu", ["v100", "t4", "rx7900"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_library_keeps_wide_data_where_the_matrix_unit_cannot(gpu, dtype):
    x = dtype([[100000.1]])
    assert_same_bits(tcemu.matmul(x, x, gpu=gpu, plan="cublas"), x * x)


def test_a_users_table_gives_the_librarys_plan(tmp_path):
    table = tmp_path / "a100.txt"
    table.write_text(
        "tcemu-cublas-table 1\nname A100\nlibrary a test\nplan assumed matrix splits=2\n"
        "points 2\ncalls f16/plain/nn\n0 a *x2x32\n"
    )
    # One chain loses the 1 beside 2^26. A second split cancels the large terms by themselves.
    a, b = np.zeros((2, 32), np.float16), np.full((32, 2), 2**13, np.float16)
    a[:, 0], a[:, 16], a[:, 17] = 2**-13, 2**13, -(2**13)
    assert_same_bits(tcemu.matmul(a, b, gpu="a100", plan="cublas"), np.zeros((2, 2), np.float16))
    options = {"gpu": "a100", "plan": "cublas", "plan_tables": table}
    assert_same_bits(tcemu.matmul(a, b, **options), np.ones((2, 2), np.float16))
    assert_same_bits(tcemu.exceptions(a, b, **options).result, np.ones((2, 2), np.float16))
    report = tcemu.drift(a, b, **options, runs={"without": {"gpu": "a100", "plan_tables": ()}})
    assert [run.output.max_absolute for run in report.runs.values()] == [0, 1]


@pytest.mark.parametrize(
    ("gpu", "instruction", "name"),
    [("b200", "mma", "nvfp4"), ("b200", "mma", "mxfp8"), ("h100", None, "mxfp8")],
)
def test_a_block_format_that_the_instruction_lacks_is_refused(gpu, instruction, name):
    a = np.ones((8, 64), np.float32)
    with pytest.raises(tcemu.UnsupportedError, match="no block-scaled instruction"):
        tcemu.matmul(a, a.T, gpu=gpu, instruction=instruction, in_format=name)


def test_quantised_operands_do_not_slip_onto_an_f16_unit():
    a = np.ones((8, 64), np.float32)
    operands = tcemu.quantize(a, "nvfp4"), tcemu.quantize(a.T, "nvfp4", axis=-2)
    with pytest.raises(tcemu.UnsupportedError, match="e2m1"):
        tcemu.matmul(*operands, gpu="b200", instruction="mma")
