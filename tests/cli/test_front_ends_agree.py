"""The command line, NumPy and PyTorch must refuse alike, and give the same bits."""

import itertools
import json
import subprocess

import numpy as np
import pytest
import torch
from raw_files import FORMATS, dtype_of, save_tensors

import tcemu as package
from tcemu.torch import emulate

GPUS = "v100", "t4", "a100", "h100", "b200", "mi300x"
STORED = "f64", "f32", "f16", "bf16", "e4m3"
IN_FORMATS = None, "f16", "tf32", "e4m3", "mxfp8", "nvfp4"
INSTRUCTIONS = None, "mma"
PLANS = None, "cublas", "triton,splits=2"


def operands(stored):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype_of(stored)) for shape in ((3, 160), (160, 8))]


def from_python(a, b, **options):
    try:
        d = package.matmul(a, b, **options)
    except ValueError:
        return None
    return d.dtype.itemsize, d.tobytes()


def from_program(tcemu, gpu, in_format, instruction, plan):
    named = {"--gpu": gpu, "--in": in_format, "--instruction": instruction, "--plan": plan}
    words = [word for pair in named.items() if pair[1] for word in pair]
    command = tcemu.command("gemm x.safetensors:a x.safetensors:b --json", *words)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 2), done.stderr
    if done.returncode:
        return None
    d = json.loads(done.stdout)["d"]
    size = dtype_of(d["format"]).itemsize
    codes = [int(code, 16) for row in d["bits"] for code in row]
    return size, np.array(codes, f"u{size}").tobytes()


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("gpu", GPUS)
def test_the_program_and_python_agree(tcemu, gpu, stored):
    a, b = operands(stored)
    kind = FORMATS[stored][1]
    save_tensors(
        "x.safetensors", {"a": (kind, a.shape, a.tobytes()), "b": (kind, b.shape, b.tobytes())}
    )
    outcomes = []
    for in_format, instruction, plan in itertools.product(IN_FORMATS, INSTRUCTIONS, PLANS):
        request = {"gpu": gpu, "in_format": in_format, "instruction": instruction, "plan": plan}
        outcomes.append(from_python(a, b, **request))
        assert from_program(tcemu, **request) == outcomes[-1], request
    # Agreeing to refuse everything would prove nothing.
    assert sum(each is not None for each in outcomes) >= len(PLANS)


@pytest.mark.parametrize("stored", ["f64", "f32", "f16", "bf16"])
@pytest.mark.parametrize("gpu", GPUS)
def test_pytorch_gets_what_the_librarys_plan_stands_for(gpu, stored):
    a, b = operands(stored)
    dtype = getattr(torch, a.dtype.name)
    x, y = (torch.from_numpy(each.view(np.uint8)).view(dtype) for each in (a, b))
    with emulate(gpu, strict=True):
        d = x @ y
    expected = from_python(a, b, gpu=gpu, plan="cublas,no-tf32")
    assert (d.element_size(), d.view(torch.uint8).numpy().tobytes()) == expected
