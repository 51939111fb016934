"""tcemu validate, on real recordings and on ones that are changed."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from raw_files import load_tensors, save_tensors

F16 = "mma.m16n8k16.f32.f16.f16.f32.safetensors"
# 1 + 2^-24 + 2^-24 (Fasi, Higham, Mikaitis and Pranesh).
CASE = {"gpu": "v100", "instruction": "wmma", "a": [1, 1], "b": ["0x1p-24"] * 2, "c": 1, "d": 1}


def check_every_file(tcemu, folder, files):
    report = tcemu.json("validate --kernel all", folder)
    assert {Path(row["file"]) for row in report["recordings"]} == set(files)
    assert (report["mismatches"], report["failures"]) == (0, [])
    rows = [row for row in report["recordings"] if row["file"].endswith(".safetensors")]
    for row in rows:
        assert row["compared"] == np.prod(load_tensors(row["file"])[0]["d"][1])
        assert row["scalar_tiles"] > 0
    if len(tcemu.json("list --kernels")["kernels"]) > 1:
        assert all(row["vector_tiles"] > 0 for row in rows if ".f16.f16" in row["instruction"])
    return report


def test_the_projects_recordings(tcemu, recordings):
    report = check_every_file(tcemu, recordings, recordings.rglob("*.safetensors"))
    assert str(recordings / "gemms" / "h100.jsonl") in report["ignored"]


def test_published_recordings(tcemu, published):
    lines = published / "directed.jsonl"
    report = check_every_file(tcemu, published, [lines, *published.rglob("*.safetensors")])
    compared = sum(row["compared"] for row in report["recordings"] if row["file"] == str(lines))
    assert compared == len(lines.read_text().splitlines())


@pytest.fixture
def recording(tcemu, recordings):
    """Saves a copy of a recording after `change` has had its tensors and its metadata."""

    def save(change):
        tensors = safetensors.numpy.load_file(recordings / "h100" / F16)
        metadata = load_tensors(recordings / "h100" / F16)[1]
        change(tensors, metadata)
        safetensors.numpy.save_file(tensors, "r.safetensors", metadata)
        return tensors

    return save


def test_one_wrong_bit_is_found_and_shown(tcemu, recording):
    def flip(tensors, _):
        tensors["d"].view(np.uint32)[12, 3, 5] ^= 1

    tensors = recording(flip)
    assert tcemu.json("validate r.safetensors --kernel all", status=1)["mismatches"] == 1
    text = tcemu("validate r.safetensors", status=1).stdout
    assert "NVIDIA H100" in text
    assert "tile 12, row 3, column 5" in text
    for codes in tensors["a"][12, 3], tensors["b"][12, :, 5]:
        assert " ".join(f"{code:#06x}" for code in codes.view(np.uint16)) in text
    card = int(tensors["d"].view(np.uint32)[12, 3, 5])
    assert f"card    {card:#010x}" in text
    assert f"model   {card ^ 1:#010x}" in text


def test_nan_payloads_count(tcemu, recording):
    def change(tensors, _):
        tensors["d"].view(np.uint32)[np.isnan(tensors["d"])] = 0x7FC00000

    count = np.isnan(recording(change)["d"]).sum()
    assert tcemu.json("validate r.safetensors", status=1)["mismatches"] == count > 0


@pytest.mark.parametrize("option", ["--gpu a100", "--set fraction_bits=24"])
def test_another_model_does_not_fit(tcemu, recordings, option):
    assert tcemu.json("validate", recordings / "h100" / F16, option, status=1)["mismatches"] > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, m: m.update(arch="rubin", device="R100"), "R100"),
        (lambda t, m: m.update(instruction="mma.m99n9k9"), "mma.m99n9k9"),
        (lambda t, m: m.pop("instruction"), "no 'instruction'"),
        (lambda t, m: m.update(version="2"), "version 2"),
        (lambda t, m: t.pop("c"), "no tensor 'c'"),
        (lambda t, m: t.update(c=t["c"][1:]), "tensor 'c' has shape"),
        (lambda t, m: t.update(a=t["a"][0]), "[tiles, rows, columns]"),
        (lambda t, m: t.update(a=t["a"].astype(np.float32)), "holds f32"),
        (lambda t, m: t.update({name: t[name][:0] for name in t}), "no results"),
    ],
)
def test_a_file_that_cannot_be_replayed_fails_the_run(
    tcemu, recording, recordings, change, message
):
    recording(change)
    done = tcemu("validate .", recordings / "h100" / F16, status=2)
    assert "r.safetensors: " in done.stderr
    assert message in done.stderr
    assert "18432 results compared, 0 mismatches" in done.stdout


def test_a_short_k_is_padded_with_zero_products(tcemu):
    # In an IEEE chain, -0 + -0 stays -0 until a padding product of +0 is added.
    case = {"gpu": "h100", "instruction": "mma.m16n8k4.f64.f64.f64.f64", "c": "-0"}
    lines = [case | {"a": ["-0"] * k, "b": [1] * k, "d": d} for k, d in ((1, "0"), (4, "-0"))]
    Path("c.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert tcemu.json("validate c.jsonl")["compared"] == 2


def test_a_short_block_scaled_recording(tcemu):
    one = [1, 1, 1]
    tensors = {
        "a": ("U8", one, b"\x07"),
        "b": ("U8", one, b"\x03"),
        "scale_a": ("U8", one, b"\x40"),
        "scale_b": ("F8_E4M3", one, b"\x44"),
        "c": ("F32", one, np.float32(1).tobytes()),
        "d": ("F32", one, np.float32(6 * 1.5 * 2 * 3 + 1).tobytes()),
    }
    name = "mma.m16n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.f32.ue4m3"
    save_tensors("r.safetensors", tensors, {"device": "RTX 5090", "instruction": name})
    assert tcemu.json("validate r.safetensors")["compared"] == 1


def test_lines_of_single_products(tcemu):
    lines = [
        CASE,
        CASE | {"gpu": "t4"},
        CASE | {"a": [0.1, 1]},
        CASE | {"a": ["nan", 1], "d": "nan"},
    ]
    Path("c.jsonl").write_text("\r\n\r\n".join(map(json.dumps, lines)))
    report = tcemu.json("validate c.jsonl", status=2)
    assert (report["compared"], report["mismatches"]) == (3, 1)
    assert report["recordings"][1]["first_mismatch"]["line"] == 3
    assert report["failures"] == ['c.jsonl: line 5: "a" has 1 value that f16 cannot hold']


def write_matlab(folder, gpu, name, result, tensors):
    """Dot products as MATLAB-tensor-core's model_validation holds them."""
    folder.mkdir(parents=True)
    for role, suffix in ("a", name), ("b", name), ("c", "fp32"), ("d", result):
        words = tensors[role].astype(np.float32).view(np.uint32)
        form = "{:08x} " if role in "ab" else "{:032b}"
        lines = ("".join(map(form.format, row)) + "\n" for row in words.reshape(len(words), -1))
        (folder / f"{role}_{gpu}_{suffix}.txt").write_text("".join(lines))


def first_products(path, types):
    """Element (0, 0) of each tile whose operands are finite."""
    tensors = {
        name: np.frombuffer(data, types[name]).reshape(shape).astype(np.float32)
        for name, (_, shape, data) in load_tensors(path)[0].items()
    }
    a, b, c, d = (tensors[name] for name in "abcd")
    finite = np.isfinite(d[:, 0, 0])
    return {"a": a[finite, 0], "b": b[finite, :, 0], "c": c[finite, 0, 0], "d": d[finite, 0, 0]}


def test_matlab_tensor_core_folders(tcemu, recordings):
    path = recordings / "h100" / "mma.m16n8k16.f16.f16.f16.f16.safetensors"
    half = first_products(path, dict.fromkeys("abcd", np.float16))
    half["c"] = half["c"] * np.float32(1 + 2**-20)  # To be rounded back to f16.
    write_matlab(Path("mv/H100/fp16"), "H100", "fp16", "fp16", half)
    # Their FP8 results with an f32 accumulator were made with c = 0, whatever the file holds.
    fp8 = {
        "a": np.full((1, 32), 2),
        "b": np.full((1, 32), 3),
        "c": np.ones(1),
        "d": np.full(1, 192),
    }
    write_matlab(Path("mv/H200/E4M3"), "H200", "E4M3", "fp32", fp8)
    write_matlab(Path("mv/B200/E4M3"), "B200", "E4M3", "fp32", fp8 | {"d": np.full(1, 193)})

    rows = tcemu.json("validate mv")["recordings"]
    assert [(row["card"], row["instruction"], row["compared"]) for row in rows] == [
        ("B200", "mma.m16n8k32.f32.e4m3.e4m3.f32", 1),
        ("H100", "wmma.m16n16k16.f16.f16.f16.f16", len(half["d"])),
        ("H200", "wgmma.m64n8k32.f32.e4m3.e4m3", 1),
    ]
    Path("mv/B200/E4M3/b_B200_E4M3.txt").write_text("40400000 4040000g\n")
    tcemu.refuses("validate mv/B200", saying='b_B200_E4M3.txt: line 1: word 2, "4040000g"')


def test_a_folder_is_read_in_order_without_hidden_files_or_loops(tcemu, recordings):
    for name in ("top/b", "top/a/c", "top/B", "top/.hidden/d", "outside/e"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"{name}.safetensors").symlink_to(recordings / "h100" / F16)
    Path("top/a/up").symlink_to("..")
    Path("top/out").symlink_to("../outside")
    found = [row["file"] for row in tcemu.json("validate top/")["recordings"]]
    assert found == [f"top/{name}.safetensors" for name in ("B", "a/c", "b", "out/e")]
