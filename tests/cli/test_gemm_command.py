"""tcemu gemm, convert and list. Small whole numbers make every product exact."""

import hashlib
import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from raw_files import bits, dtype_of, load_tensors


@pytest.fixture
def whole(rng):
    def save(name, *shape, dtype=np.float16):
        array = rng.integers(-4, 5, shape)
        np.save(name, array.astype(dtype))
        return array

    return save


@pytest.mark.parametrize(
    "name",
    [
        "mma.m16n8k16.f16.f16.f16.f16",
        "mma.m16n8k8.f32.tf32.tf32.f32",
        "mma.m16n8k8.f64.f64.f64.f64",
        "mma.m16n8k32.f32.e4m3.e4m3.f32",
        "wgmma.m64n8k32.f32.e4m3.e5m2",
    ],
)
def test_a_recordings_operands_give_the_cards_bits(tcemu, recordings, name):
    path = recordings / "h100" / f"{name}.safetensors"
    operands = [Path(f"{path}:{each}") for each in "abc"]
    tcemu(f"gemm --gpu H100 --instruction {name} -o d.safetensors", *operands)
    assert load_tensors("d.safetensors")[0] == {"d": load_tensors(path)[0]["d"]}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 5), (5, 2)),
        ((5,), (5, 2)),
        ((3, 5), (5,)),
        ((5,), (5,)),
        ((2, 3, 5), (5, 4)),
        ((5,), (2, 5, 4)),
        ((2, 3, 5), (5,)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((3, 1), (1, 2)),
        ((3, 0), (0, 2)),
        ((0, 4), (4, 2)),
        ((0, 2, 4), (4, 2)),
    ],
)
def test_shapes_are_those_of_numpy_matmul(tcemu, whole, a, b):
    product = whole("a.npy", *a) @ whole("b.npy", *b)
    c = whole("c.npy", *product.shape, dtype=np.float32)
    tcemu("gemm --gpu v100 a.npy b.npy c.npy -o d.npy")
    d = np.load("d.npy")
    assert (d.dtype, d.shape) == (np.float32, product.shape)
    assert np.array_equal(d, product + c)


def test_batches_must_broadcast(tcemu, whole):
    whole("a.npy", 2, 3, 3)
    whole("b.npy", 4, 3, 3)
    tcemu.refuses("gemm --gpu v100 a.npy b.npy", saying="b.npy has shape [4, 3, 3]")
    tcemu.refuses("gemm --gpu v100 a.npy a.npy -o d.csv", saying="holds one matrix")


def test_transposes_factors_and_bias(tcemu, whole):
    a, b, c = whole("a.npy", 2, 5, 3), whole("b.npy", 4, 5), whole("c.npy", 3, 1)
    np.savetxt("bias.txt", bias := np.arange(4))
    command = "gemm --gpu a100 a.npy b.npy c.npy --transpose-a --transpose-b --bias bias.txt"
    result = tcemu.values(command, "--alpha 0.5,4 --beta -3 --out f16")
    assert np.array_equal(result, 2 * a.swapaxes(1, 2) @ b.T - 3 * c + bias)


def test_scales_by_tensor_row_and_block(tcemu, whole):
    a, w = whole("a.npy", 3, 200), whole("w.npy", 130, 200)
    command = "gemm --gpu h100 --in e4m3 a.npy w.npy --transpose-b"
    rows = whole("rows.npy", 3, dtype=np.float32)
    result = tcemu.values(command, "--scale-a rows.npy --scale-b 0.5")
    assert np.array_equal(result, rows[:, None] * (a @ w.T) / 2)

    sa, sw = whole("sa.npy", 3, 2, dtype=np.float32), whole("sw.npy", 2, 2, dtype=np.float32)
    result = tcemu.values(command, "--scale-a sa.npy --scale-b sw.npy")
    scaled_w = w * sw.repeat(128, 0).repeat(128, 1)[:130, :200]
    assert np.array_equal(result, (a * sa.repeat(128, 1)[:, :200]) @ scaled_w.T)


@pytest.mark.parametrize(
    ("gpu", "dtype", "expected"),
    [
        ("v100", np.float32, "f16"),
        ("a100", np.float32, "tf32"),
        ("a100", np.float64, "f64"),
        ("a100", np.int64, "f64"),
        ("v100", np.int32, "f16"),
        ("a100", np.int8, "s8"),
    ],
)
def test_the_format_follows_the_data(tcemu, whole, gpu, dtype, expected):
    a = whole("a.npy", 3, 3, dtype=dtype)
    report = tcemu.json(f"gemm --gpu {gpu} a.npy a.npy")
    assert report["unit"]["a_format"] == expected
    assert report["d"]["values"] == (a @ a).tolist()
    assert ("notes" in report) == (dtype not in (np.float64, np.int8))


def test_text_is_f16_and_rounding_is_reported(tcemu):
    Path("a.csv").write_text("0.1,1e-9,1e6,1\n")
    Path("b.csv").write_text("0.1,1e-9,1e4,1\n")
    assert "multiplied as f16" in tcemu("gemm --gpu h100 b.csv b.csv --transpose-b").stderr
    tcemu.refuses(
        "gemm --gpu h100 b.csv a.csv --transpose-b", saying=["a.csv holds 1000000", "f16", "--in"]
    )
    done = tcemu("gemm --gpu h100 --in f16 a.csv a.csv --transpose-b")
    assert "3 of 4 values rounded to f16, 1 from beyond its range, 1 too small" in done.stderr
    assert "hopper wgmma.m64n8k16.f32.f16.f16 (recorded" in done.stderr
    assert done.stdout == "inf\n"
    assert tcemu("gemm -q --gpu h100 b.csv b.csv --transpose-b").stderr == ""


@pytest.fixture
def small_terms(tcemu):
    """1 + 2^-24 + 2^-24, which a T4 keeps and a V100 loses (Fasi, Higham, Mikaitis and Pranesh)."""
    Path("a.txt").write_text("1 1 1\n")
    Path("b.txt").write_text("1\n0x1p-24\n0x1p-24\n")
    return "gemm a.txt b.txt"


def test_a_changed_unit_is_used_and_is_not_called_recorded(tcemu, small_terms):
    assert tcemu(small_terms, "--gpu v100 --bits").stdout == "0x3f800000\n"
    assert tcemu(small_terms, "--gpu t4 --hex").stdout == "0x1.000002p+0\n"
    report = tcemu.json(small_terms, "--gpu v100 --set fraction_bits=24")
    assert (report["d"]["bits"], report["evidence"]) == ([["0x3f800001"]], "assumed")
    assert tcemu.json(small_terms, "--gpu v100 --set fraction_bits=23")["evidence"] == "recorded"


def test_unit_files(tcemu, small_terms):
    unit = json.loads(tcemu("list t4 --instruction wmma").stdout)
    bare = {key: value for key, value in unit.items() if key not in ("gpu", "instruction")}
    for content in unit, bare, {"gpu": "v100", "fraction_bits": 24}:
        Path("u.json").write_text("\ufeff" + json.dumps(content))
        assert tcemu.values(small_terms, "--unit u.json") == 1 + 2**-23
        assert tcemu.values(small_terms, "--unit u.json --set fraction_bits=23") == 1


def test_plans_by_name_parameter_and_file(tcemu):
    # PyTorch's TF32 GEMMs round to nearest even, and the instruction truncates.
    np.save("a.npy", np.float32([[1025.5]]))
    np.save("b.npy", np.float32([[1]]))
    command = "gemm --gpu h100 a.npy b.npy"
    assert tcemu.values(command) == 1025
    assert tcemu.values(command, "--plan triton") == 1025
    report = tcemu.json(command, "--plan triton --plan tf32_rounding=nearest-even")
    assert (report["d"]["values"], report["plan"]["evidence"]) == ([[1026]], "assumed")
    Path("p.json").write_text(json.dumps(report["plan"]["parameters"]))
    assert tcemu.values(command, "--plan p.json") == 1026


@pytest.mark.parametrize("mode", ["plain", "bias", "fast", "promoted"])
def test_the_library_plan_gives_pytorchs_bits(tcemu, recordings, mode):
    lines = (recordings / "gemms" / "h100.jsonl").read_text().splitlines()
    calls = [c for c in map(json.loads, lines) if c["mode"] == mode and c["reproduced_by"]]
    call = min((c for c in calls if c["format"] != "tf32"), key=lambda c: c["m"] * c["n"] * c["k"])
    m, n, k, name = (call[key] for key in ("m", "n", "k", "format"))
    rng = np.random.RandomState(call["seed"])
    for file, shape in ("x", (m, k)), ("w", (n, k)), ("bias", n):
        np.save(file, rng.standard_normal(shape).astype(np.float32).astype(dtype_of(name)))
    extra = {"bias": "--bias bias.npy", "fast": "--plan cublas,fast-accumulation"}.get(mode, "")
    tcemu(f"gemm --gpu h100 --in {name} x.npy w.npy --transpose-b --plan cublas -o y.npy", extra)
    assert hashlib.sha256(np.load("y.npy").tobytes()).hexdigest() == call["sha256"]


@pytest.mark.parametrize("name", ["f16", "bf16", "e4m3", "e5m2", "e4m3fnuz", "e3m2", "e2m1"])
def test_convert_rounds_as_ml_dtypes_does(tcemu, rng, name):
    values = (rng.standard_normal(4000) * 2.0 ** rng.integers(-26, 18, 4000)).astype(np.float32)
    safetensors.numpy.save_file({"x": values}, "x.safetensors")
    report = tcemu.json(f"convert x.safetensors -o y.npy --to {name}")
    with np.errstate(over="ignore"):
        expected = values.astype(dtype_of(name))
    assert np.array_equal(bits(np.load("y.npy")), bits(expected))
    assert report["rounded"] == np.count_nonzero(expected.astype(np.float32) != values)


def test_convert_policies(tcemu):
    np.save("x.npy", np.float32([[465, 1.0625], [-1.0625, 0]]))
    assert tcemu("convert x.npy --to e4m3").stdout == "nan 1\n-1 0\n"
    options = "--overflow saturate --rounding down --transpose"
    assert tcemu("convert x.npy --to e4m3", options).stdout == "448 -1.125\n1 0\n"


def test_list(tcemu):
    models = {model["model"]: model for model in tcemu.json("list")["models"]}
    assert "V100" in models["volta"]["cards"]
    instructions = tcemu.json("list sm_70")["instructions"]
    assert len(instructions) == models["volta"]["instructions"]
    assert all(each["instruction"] in tcemu("list v100").stdout for each in instructions[:2])
    lists = tcemu.json("list --formats --parameters --plans --kernels")
    largest = {each["format"]: each["largest"] for each in lists["formats"]}
    assert largest["e5m2fnuz"] == float(ml_dtypes.finfo(ml_dtypes.float8_e5m2fnuz).max)
    assert lists["block_formats"][-1] == {
        "format": "nvfp4",
        "element": "e2m1",
        "scale": "ue4m3",
        "block": 16,
    }
    plans = {each["plan"]: each for each in lists["plans"]}
    assert "promotion=128" in plans["deepgemm"]["parameters"]
    assert plans["bare"]["evidence"].startswith("assumed")
    assert lists["kernels"][-1] == {"kernel": "scalar"}
    assert {each["parameter"] for each in lists["parameters"]} < instructions[0]["unit"].keys()


def test_version_and_usage(tcemu):
    assert re.fullmatch(r"tcemu \d+\.\d+\.\d+\n", tcemu("--version").stdout)
    assert tcemu(status=2).stderr == tcemu("--help").stdout


def test_the_man_page_has_every_command_and_option(tcemu):
    page = tcemu("--man").stdout
    plain = re.sub(r"\\&", "", page).replace("\\-", "-")
    commands = re.findall(r"^  (\w+)  +[A-Z]", tcemu("--help").stdout, re.MULTILINE)
    assert {"list", "gemm", "convert", "validate"} <= set(commands)
    assert commands == re.findall(r"^\.SS (\w+)", plain, re.MULTILINE)
    for command in commands:
        help_text = tcemu(command, "--help").stdout
        assert help_text == tcemu("help", command).stdout
        options = re.findall(r"^  ((?:-\w, )?--[\w-]+)", help_text, re.MULTILINE)
        assert len(set(options)) == len(options)
        assert options[-1] == "-h, --help"
        section = plain.split(f".SS {command}\n")[1].split("\n.S")[0]
        assert re.findall(r"^\.B ((?:-\w, )?--[\w-]+)", section, re.MULTILINE) == options[:-3]
