"""`tcemu record`, with a mock driver whose card is one of the models."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

BUILD = Path(os.environ.get("TCEMU_BUILD", Path(__file__).parents[2] / "build")).resolve()
VOLTA = "mma.m8n8k4.f32.f16.f16.f32"
CARDS = {70: "volta", 75: "turing", 80: "ampere", 90: "hopper", 120: "rtx-blackwell"}


@pytest.fixture
def record(tmp_path):
    def run(*arguments, sm=70, model=None, fault=None, driver=True):
        environment = {
            **os.environ,
            "LD_LIBRARY_PATH": str(BUILD / "tests" / "mock") if driver else "",
            "MOCK_SM": str(sm),
            "MOCK_MODEL": model or CARDS.get(sm, "volta"),
        }
        if fault:
            environment["MOCK_KEY"], environment["MOCK_VALUE"] = fault.split("=")
        command = [BUILD / "tcemu", "record", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return run


def tcemu(*arguments):
    return subprocess.run(
        [BUILD / "tcemu", *arguments], capture_output=True, text=True, check=False
    )


def test_without_a_card_it_says_so(record, tmp_path):
    done = record(sm=0)
    assert done.returncode == 2
    assert "no NVIDIA GPU found" in done.stderr
    assert not list(tmp_path.iterdir())


def test_without_a_driver_it_says_so(record):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has a driver")
    done = record(driver=False)
    assert (done.returncode, "no NVIDIA driver found" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "sm", "words"),
    [
        ([], 61, "no tensor cores"),
        (["--device", "3"], 70, "no such GPU"),
        (["--instruction", "wgmma"], 70, "no instruction 'wgmma'"),
        (["--stream", "-5"], 70, "--stream takes"),
        (["--stream", "1", "x.safetensors"], 70, "input files"),
        (["--set", "colour=1"], 70, "colour"),
        (["--stream", "1"], 73, "no model"),
        (["-o", "/dev/null/x"], 70, "/dev/null/x"),
    ],
)
def test_bad_requests_name_their_cause(record, arguments, sm, words):
    done = record(*arguments, sm=sm)
    assert done.returncode == 2
    assert words in done.stderr


def test_the_cublas_recorder_tells_a_v100s_owner_what_to_install(tmp_path):
    """No PyTorch can run on the mock driver, whichever build this is."""
    script = Path(__file__).parents[2] / "validate/cublas/record.py"
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "tests" / "mock"), "MOCK_SM": "70"}
    command = [sys.executable, script, "card.json.xz"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "record.py: cannot record on this Mock GPU:" in done.stderr
    assert done.stderr.endswith("install its cu126 wheel\n")


def test_recordings_describe_themselves_and_replay(record, tmp_path):
    report = json.loads(record("--json", "--cases", "14", "--seed", "7").stdout)
    assert (report["model"], report["mismatches"], len(report["instructions"])) == ("volta", 0, 15)
    path = tmp_path / "mock-gpu" / f"{VOLTA}.safetensors"
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        shapes = {name: file.get_tensor(name).shape for name in "abcd"}
    assert shapes == {"a": (14, 8, 4), "b": (14, 4, 8), "c": (14, 8, 8), "d": (14, 8, 8)}
    assert "seed 7" in metadata.pop("source")
    assert metadata.pop("driver")
    assert metadata == {
        "version": "1",
        "device": "Mock GPU",
        "arch": "volta",
        "instruction": VOLTA,
        "toolkit": "12.4",
    }
    assert tcemu("validate", path.parent).returncode == 0


def test_the_seed_alone_decides_the_inputs(record, tmp_path):
    for folder, seed in [("x", "1"), ("y", "1"), ("z", "2")]:
        assert record("-o", folder, "--seed", seed, "--instruction", VOLTA).returncode == 0
    x, y, z = (load_file(tmp_path / f / f"{VOLTA}.safetensors")["a"].tobytes() for f in "xyz")
    assert x == y != z


@pytest.mark.parametrize(
    ("sm", "patterns"),
    [
        (
            90,
            [
                "mma.*.e4m3.e5m2*",
                "mma*tf32*",
                "mma.sp*k32*f16",
                "*k64*s4.u4*",
                "mma.m8*b1*",
                "*k4.rm*",
            ],
        ),
        (120, ["mma.m*e2m1.e3m2*", "mma.m*mxf4*"]),
    ],
)
def test_every_kind_of_operand_reaches_the_card_intact(record, tmp_path, sm, patterns):
    chosen = [f"--instruction={pattern}" for pattern in patterns]
    done = record("--cases", "14", *chosen, sm=sm)
    assert done.returncode == 0, done.stdout
    assert tcemu("validate", tmp_path / "mock-gpu").returncode == 0


def test_a_card_without_a_model_is_still_recorded(record, tmp_path):
    report = json.loads(record("--json", "--instruction", VOLTA, sm=73).stdout)
    assert report["model"] is None
    assert report["instructions"][0]["mismatches"] is None
    with safe_open(tmp_path / report["instructions"][0]["file"], "numpy") as file:
        assert file.metadata()["arch"] == "sm_73"


def test_an_instruction_that_fails_does_not_stop_the_rest(record):
    done = record("--json", "--cases", "1", sm=75, model="volta")
    rows = json.loads(done.stdout)["instructions"]
    assert done.returncode == 2
    assert sum("file" in row for row in rows) == 15
    assert sum("cannot compile" in row.get("error", "") for row in rows) == len(rows) - 15


def test_a_stream_that_agrees_stores_nothing(record, tmp_path):
    done = record("--json", "--stream", "1e5", "--threads", "3", "--instruction", VOLTA)
    report = json.loads(done.stdout)
    assert (done.returncode, report["mismatches"]) == (0, 0)
    assert 1e5 <= report["results"] < 2e5
    assert not list(tmp_path.iterdir())


def test_a_stream_keeps_mismatches_reduced_to_the_fewest_terms(record, tmp_path):
    stream = ["--stream", "1", "--keep", "20", "--instruction", VOLTA]
    assert record(*stream, fault="nan=quiet").returncode == 1
    path = tmp_path / "mock-gpu" / f"{VOLTA}.mismatches.safetensors"
    kept = load_file(path)
    assert kept["d"].view(np.uint32).ravel().tolist() == [0x7FC00000] * 20
    # One term makes a NaN, unless it takes two infinities.
    a, b, c = kept["a"][:, 0, :], kept["b"][:, :, 0], kept["c"][:, 0, :]
    with np.errstate(invalid="ignore"):
        terms = np.hstack([a.astype(np.float64) * b, c])
    wanted = np.where(np.isnan(terms).any(axis=1), 1, 2)
    assert ((terms != 0).sum(axis=1) == wanted).all()
    assert tcemu("validate", path).returncode == 1
    assert record(*stream, "--set", "nan=quiet", fault="nan=quiet").returncode == 0


def test_given_inputs_of_any_shape_are_run_and_never_overwritten(record, tmp_path):
    inputs = {
        "a": np.array([[[1, 2]], [[3, 4]]], np.float16),
        "b": np.array([[[5], [6]], [[7], [8]]], np.float16),
        "c": np.array([[[0.5]], [[-1]]], np.float32),
        "d": np.zeros((2, 1, 1), np.float32),
    }
    save_file(inputs, tmp_path / "asked.safetensors", {"instruction": VOLTA})
    assert record("-o", "out", "asked.safetensors").returncode == 0
    assert load_file(tmp_path / "out" / "asked.safetensors")["d"].ravel().tolist() == [17.5, 52]
    refused = record("-o", ".", "asked.safetensors")
    assert (refused.returncode, "exists already" in refused.stderr) == (2, True)
    assert not load_file(tmp_path / "asked.safetensors")["d"].any()
