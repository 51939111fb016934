"""tcemu drift and tcemu explain."""

import os
import pty
import subprocess

import numpy as np
import pytest

package = pytest.importorskip("tcemu")


@pytest.fixture
def data(tcemu, rng):
    """f16 operands in a.npy and b.npy, and the f32 ones that they came from in x.npy and y.npy."""
    x, y = rng.standard_normal((12, 160), np.float32), rng.standard_normal((160, 20), np.float32)
    arrays = {"a": x.astype(np.float16), "b": y.astype(np.float16), "x": x, "y": y}
    for name, array in arrays.items():
        np.save(name, array)
    return arrays


def test_drift_counts_what_gemm_gives(tcemu, data):
    report = tcemu.json("drift --gpu v100 --gpu h100,mi300x a.npy b.npy")
    assert [run["label"] for run in report["runs"]] == ["v100", "h100", "mi300x"]
    for pair in report["pairs"]:
        x, y = (tcemu.values(f"gemm --gpu {gpu} a.npy b.npy") for gpu in pair["labels"])
        assert pair["accumulator"]["differing"] == np.count_nonzero(x != y)
        x, y = x.astype(np.float16), y.astype(np.float16)
        assert pair["output"]["differing"] == np.count_nonzero(x != y)
        assert np.allclose(x, y, report["rtol"], report["atol"])


@pytest.mark.parametrize(
    ("arguments", "operands", "options"),
    [
        ("", "ab", {}),
        ("--samples 50 --seed 3", "xy", {"samples": 50, "seed": 3}),
        ("--gpu b200 --in f16 --in nvfp4", "xy", {"gpus": "b200", "in_formats": ["f16", "nvfp4"]}),
        ("--gpu t4,h100 --batch-size 1,64", "ab", {"gpus": ["t4", "h100"], "batch_sizes": [1, 64]}),
        ("--gpu t4 --acc f16 --acc f32", "ab", {"gpus": "t4", "acc_formats": ["f16", "f32"]}),
        ("--in bf16", "xy", {"in_format": "bf16"}),
        ("--plan cublas --plan triton", "ab", {"plans": ["cublas", "triton"]}),
        ("--gpu h100 --scale-a 0.5", "ab", {"gpus": "h100", "scale_a": 0.5}),
    ],
)
def test_drift_prints_what_python_does(tcemu, data, arguments, operands, options):
    printed = tcemu("drift", arguments, *(f"{name}.npy" for name in operands)).stdout
    assert printed == f"{package.drift(*(data[name] for name in operands), **options)}\n"


def test_a_sweep_measures_each_first_part(tcemu, data):
    runs = "--gpu h100 --in e4m3 --plan chain --plan chain,promotion=32"
    sweep = tcemu.json("drift", runs, "--sweep-k 64,160 x.npy y.npy")["sweep"]
    np.save("x", data["x"][:, :64])
    np.save("y", data["y"][:64])
    assert [each["k"] for each in sweep] == [64, 160]
    assert sweep[0]["runs"] == tcemu.json("drift", runs, "x.npy y.npy")["runs"]


def test_a_rule_for_scales_is_only_for_the_runs_that_quantise(tcemu, data):
    common = "drift --gpu b200 x.npy y.npy --in mxfp4"
    quantised, plain = tcemu.json(common, "--in bf16 --scale-rule ceil")["runs"]
    assert quantised["output"] == tcemu.json(common, "--scale-rule ceil")["runs"][0]["output"]
    assert quantised["output"] != tcemu.json(common)["runs"][0]["output"]
    assert plain["unit"]["a_format"] == "bf16"


def test_drift_takes_observed_results(tcemu, data):
    tcemu("gemm --gpu v100 a.npy b.npy -o d.npy")
    report = tcemu.json("drift --gpu v100,h100 --out f32 a.npy b.npy --observed d.npy")
    same = [pair["labels"] for pair in report["pairs"] if not pair["output"]["differing"]]
    assert same == [["v100", "d.npy"]]


def test_explain_gives_options_that_gemm_takes(tcemu, data):
    tcemu("gemm --gpu a100 --plan chain,split_chunk=48 a.npy b.npy -o d.npy")
    printed = tcemu("explain a.npy b.npy --observed d.npy").stdout
    assert printed == f"{package.explain(data['a'], data['b'], observed=np.load('d.npy'))}\n"
    (fit,) = tcemu.json("explain --gpu a100 a.npy b.npy --observed d.npy")["fits"]
    assert fit["plan_text"] == "chain,split_chunk=48"
    first = fit["instructions"][0]
    options = f"--gpu {first['model']} --instruction {first['instruction']}"
    tcemu("gemm", options, "--plan", fit["plan_text"], "a.npy b.npy -o again.npy")
    assert np.load("again.npy").tobytes() == np.load("d.npy").tobytes()


def test_explain_exits_with_1_and_shows_the_nearest(tcemu, data):
    d = package.matmul(data["a"], data["b"], gpu="v100")
    d.view(np.uint32)[7, 11] ^= 1
    np.save("d", np.asfortranarray(d))
    arguments = "explain --gpu v100,t4 a.npy b.npy --observed d.npy"
    printed = tcemu(arguments, status=1).stdout
    assert "1 of 240" in printed
    assert "first differs at [7, 11]" in printed
    report = tcemu.json(arguments, status=1)
    assert (report["fits"], report["nearest"][0]["first_mismatch"]["column"]) == ([], 11)


def test_explain_reads_text_whose_nans_have_no_bits(tcemu, data):
    data["a"][3, 5] = np.nan
    np.save("a", data["a"])
    d = package.matmul(data["a"], data["b"], gpu="v100", out_format="f16")
    np.savetxt("d.csv", d, "%.5g", ",")
    report = tcemu.json("explain --gpu v100 --out f16 a.npy b.npy --observed d.csv")
    assert report["fits"][0]["plan_text"] == "chain"


def test_explain_reads_a_result_that_lost_its_type(tcemu, data):
    d = package.matmul(data["x"], data["y"], gpu="h100", out_format="bf16")
    np.save("d", d)
    np.save("view", d.view(np.uint16))
    arguments = "explain --gpu b200 --in tf32 x.npy y.npy --observed"
    fits = tcemu.json(arguments, "d.npy")["fits"]
    assert tcemu.json(arguments, "view.npy --out bf16")["fits"] == fits
    tcemu.refuses(arguments, "view.npy", saying=["view.npy", "format with --out"])


def test_explain_reads_untyped_files_and_scales(tcemu, data):
    a, b = package.quantize(data["x"], "mxfp8"), package.quantize(data["y"], "mxfp8", axis=-2)
    for name, each in ("a", a), ("b", b):
        np.save(name, each.elements.view(np.uint8))
        np.save(f"s{name}", each.scales.view(np.uint8))
    np.save("d", package.matmul(a, b, gpu="b200", out_format="bf16"))
    files = "a.npy b.npy --scale-a sa.npy --scale-b sb.npy --observed d.npy --out bf16"
    report = tcemu.json("explain --gpu b200 --limit 1 --in mxfp8", files)
    assert report["fits"][0]["plan_text"] == "chain"
    tcemu.refuses("explain --in e4m3", files, saying=["sa.npy", "block format", "--in mxfp8"])


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ("drift --gpu h100,z80", "z80"),
        ("drift --gpu v100 --in bf16", "bf16"),
        ("drift --plan nonsense", "nonsense"),
        ("drift --plan bare --plan nonsense", "nonsense"),
        ("drift --plan ,", "comma"),
        ("drift --in e2m3 --acc f64", "e2m3"),
        ("drift --sweep-k 16,161", "--sweep-k"),
        ("drift --sweep-k 16 --observed x.npy", "cannot be swept"),
        ("drift --samples 0", "--samples"),
        ("drift --observed x.npy", "shapes do not fit"),
        ("drift --gpu " + ",".join(["t4"] * 65), "more than 64 runs"),
        ("explain", "--observed"),
        ("explain --observed missing.npy", "missing.npy"),
        ("explain --observed x.npy", "shapes do not fit"),
        ("explain --observed x.npy --gpu z80", "z80"),
    ],
)
def test_bad_input_is_named(tcemu, data, arguments, saying):
    tcemu.refuses(arguments, "a.npy b.npy", saying=saying)


@pytest.mark.parametrize("arguments", ["drift --samples all", "explain --observed a.npy"])
def test_long_work_shows_progress_at_a_terminal(tcemu, rng, arguments):
    np.save("a", rng.standard_normal((1024, 1024)).astype(np.float16))
    ours, theirs = pty.openpty()
    command = tcemu.command(arguments, "--kernel scalar --threads 1 a.npy a.npy")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        try:
            while b" s left" not in shown:
                shown += os.read(ours, 256)
        finally:
            process.kill()
            os.close(ours)
    assert f"{arguments.split()[0]}: ".encode() in shown


def test_drift_gives_no_reassuring_zero(tcemu, data):
    (pair,) = tcemu.json("drift --gpu a100,rtx3090 --plan cublas a.npy b.npy")["pairs"]
    assert pair["output"]["differing"] == 0
    assert pair["range"]["relative"][1] > 0
    assert "the plan cublas" in str(package.drift(data["a"], data["b"], gpus=["a100", "rtx3090"]))


def test_a_tolerance_that_leaves_out_the_libraries_says_so(tcemu, data):
    for plan in "", "--plan chain", "--plan cublas", "--plan bare --plan cublas":
        printed = tcemu(f"drift --gpu v100,h100 {plan} a.npy b.npy").stdout
        advice, is_warned = printed.splitlines()[-1], "cublas" not in plan
        assert ("which the plan cublas compares" in printed) == is_warned
        assert ("not of a library's results, needs rtol" in advice) == is_warned
        assert ("may need rtol" in advice) != is_warned


def test_each_command_says_what_its_own_out_is(tcemu):
    for command, saying in (
        ("gemm", "accumulator's"),
        ("drift", "bf16"),
        ("explain", "D was rounded"),
    ):
        rows = tcemu(command, "--help").stdout.split("\n  --")
        (row,) = (each for each in rows if each.startswith("out "))
        assert saying in row
