"""`tcemu fit`, on cards' recordings and on made ones."""

from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

VOLTA = "mma.m8n8k4.f32.f16.f16.f32"


def numbers(report):
    return report["block_size"], report["fraction_bits"]


@pytest.fixture
def record(tcemu, rng):
    """Saves what a unit gives for ordinary numbers, and returns the tensors."""

    def run(path, unit, k=4, **metadata):
        a, b = (rng.standard_normal((1, *shape)).astype(np.float16) for shape in ((24, k), (k, 24)))
        tensors = {"a": a, "b": b, "c": rng.standard_normal((1, 24, 24)).astype(np.float32)}
        for name, tensor in tensors.items():
            np.save(f"{name}.npy", tensor)
        tcemu("gemm", unit, "a.npy b.npy c.npy -o d.npy")
        tensors["d"] = np.load("d.npy")
        save_file(tensors, path, metadata or None)
        return tensors

    return run


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("v100/wmma.m16n16k16.f32.f16.f16.f32", (4, 23)),
        ("rtx2060/mma.m16n8k8.f32.f16.f16.f32", (8, 24)),
    ],
)
def test_published_recordings_give_l_and_f_under_a_false_name(tcemu, published, name, wanted):
    path = published / f"{name}.safetensors"
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() | {"device": "NVIDIA H100", "arch": "hopper"}
    save_file(load_file(path), "x.safetensors", metadata)
    report = tcemu.json("fit x.safetensors")
    assert numbers(report) == wanted
    assert "fraction_bits" not in report["open"]


def test_the_h100s_recording_gives_its_floor_too(tcemu, recordings):
    report = tcemu.json("fit", recordings / "h100/mma.m16n8k16.f32.bf16.bf16.f32.safetensors")
    assert numbers(report) == (16, 25)
    assert report["unit"]["exponent_floor"] == -133


def test_a_nameless_recording_of_an_odd_unit_is_fitted(tcemu, record):
    unit = "--gpu v100 --set block_size=5 --set fraction_bits=21 --set rounding=nearest-even"
    tensors = record("x.safetensors", unit, k=10)
    assert numbers(tcemu.json("fit x.safetensors -o unit.json")) == (5, 21)
    tcemu("gemm --unit unit.json a.npy b.npy c.npy -o again.npy")
    assert np.load("again.npy").tobytes() == tensors["d"].tobytes()


def test_open_parameters_come_with_inputs(tcemu, record):
    record("x.safetensors", "--gpu v100", instruction=VOLTA, arch="volta")
    report = tcemu.json("fit x.safetensors --inputs next.safetensors")
    assert report["open"]["flush_inputs"] == {"values": "false, true", "separable": True}
    assert len(load_file("next.safetensors")["a"]) >= len(report["candidates"]) - 1 > 0
    for command in ("fit", "validate"):
        tcemu.refuses(command, "next.safetensors", saying="predictions")
    report = tcemu.json("validate .")
    assert (report["compared"], "./next.safetensors" in report["ignored"]) == (24 * 24, True)


def test_each_card_is_fitted_alone(tcemu, record):
    Path("all").mkdir()
    cards = {"one": 23, "two": 21}
    for name, bits in cards.items():
        unit = f"--gpu v100 --set fraction_bits={bits}"
        record(f"all/{name}.safetensors", unit, instruction=VOLTA, device=name)
    report = tcemu.json("fit all")
    assert {each["card"]: each["fraction_bits"] for each in report["groups"]} == cards
    assert numbers(report) == (4, None)
    tcemu.refuses("fit all -o unit.json", saying="one instruction of one card")


def test_it_says_when_nothing_fits(tcemu, record):
    tensors = record("x.safetensors", "--gpu v100")
    tensors["d"][0, 0, 0] += 1
    save_file(tensors, "x.safetensors")
    done = tcemu("fit x.safetensors -o unit.json", status=1)
    assert "No unit was found that fits. The closest misses 1:" in done.stdout
    assert not Path("unit.json").exists()


def test_bad_requests_name_their_cause(tcemu, record):
    tensors = record("x.safetensors", "--gpu v100")
    Path("empty").mkdir()
    save_file({name: tensors[name] for name in "abc"}, "short.safetensors")
    tcemu.refuses("fit missing.safetensors", saying="missing.safetensors")
    tcemu.refuses("fit empty", saying="no recording")
    tcemu.refuses("fit a.npy", saying="not a recording")
    tcemu.refuses("fit short.safetensors", saying="short.safetensors")
    tcemu.refuses("fit x.safetensors --inputs next.npy", saying=".safetensors")
