"""tcemu run, from the C program and from the Python package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tcemu import _command, _command_run
from tcemu.torch.device._compiled import what_cannot_run

PROGRAM = Path(os.environ.get("TCEMU_BUILD", Path(__file__).parents[2] / "build")) / "tcemu"
PACKAGE = sys.executable, "-m", "tcemu"

DISTRIBUTED = """
import os, torch, torch.distributed as dist
rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).cuda(), device_ids=[rank])
for _ in range(2):
    model.zero_grad()
    model(torch.tensor([[1.0 + rank]])).sum().backward()
os.write(1, f"{model.module.weight.grad}\\n".encode())
dist.destroy_process_group()
"""


def run(*command, **environment):
    environment = {**os.environ, "TCEMU_PYTHON": sys.executable, **environment}
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def script(folder, text):
    (folder / "script.py").write_text(text)
    return folder / "script.py"


def test_the_scripts_arguments_output_and_status_are_its_own(tmp_path):
    (tmp_path / "beside.py").write_text("STATUS = 3")
    text = """
import atexit, sys, beside, torch
x = torch.tensor([[1, 2**-12, 2**-12, 0, 0, 0, 0, 0]] * 8, dtype=torch.half).cuda()
print(__name__, sys.argv[1:], torch.cuda.get_device_name())
atexit.register(lambda: print(torch.mm(x, x.T, out_dtype=torch.float32)[0, 0].item().hex()))
sys.exit(beside.STATUS)
"""
    options = "--gpu", "v100", "--set", "fraction_bits=24", "--plan", "chain", "--json"
    done = run(PROGRAM, "run", *options, script(tmp_path, text), "--gpu", "-h", "--")
    assert (
        done.stdout == "__main__ ['--gpu', '-h', '--'] Tesla V100-SXM2-16GB\n0x1.0000020000000p+0\n"
    )
    assert done.returncode == 3
    verdict = json.loads(done.stderr)
    assert (verdict["exact"], verdict["products"]) == (False, 1)


@pytest.mark.slow
def test_an_error_is_shown_as_python_shows_it(tmp_path):
    path = script(
        tmp_path, "raise ImportError('libcudart.so.13: cannot open', name='fast_kernels')"
    )
    done = run(*PACKAGE, "run", "--gpu", "t4", path)
    assert done.returncode == 1
    assert done.stderr.startswith(run(sys.executable, path).stderr)
    assert "tcemu: the extension fast_kernels needs a real card" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_process_that_the_script_starts_gets_the_card_and_gives_a_verdict(tmp_path, method):
    text = """
import multiprocessing, sys, torch
def work():
    print(torch.ones(1, device="cuda"))
if __name__ == "__main__":
    multiprocessing.get_context(sys.argv[1]).Process(target=work).start()
"""
    done = run(*PACKAGE, "run", "--gpu", "t4", script(tmp_path, text), method)
    assert done.stdout == "tensor([1.], device='cuda:0')\n", done.stderr
    assert done.stderr.count("These are the bytes that the Tesla T4 gives") == 1


@pytest.mark.slow
@pytest.mark.parametrize("outside", [False, True])
def test_a_distributed_script_runs_under_torchrun(tmp_path, outside):
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    commands = ["-m tcemu run --gpu a100", torchrun]
    words = " ".join(commands[::-1] if outside else commands).split()
    done = run(sys.executable, *words, script(tmp_path, DISTRIBUTED))
    wanted = [f"tensor([[1.5000]], device='cuda:{rank}')" for rank in (0, 1)]
    assert sorted(done.stdout.splitlines()) == wanted, done.stderr
    assert done.stderr.count("allreduce (summed by gloo") == 2


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ("--gpu t4", "name a script"),
        (__file__, "give --gpu NAME"),
        (f"--gpu t5 {__file__}", "t5"),
        ("--gpu t4 no-such.py", "no-such.py: no such script"),
        ("--gpu t4 sh", "is not a Python script"),
        ("--gpu t4 --set fraction_bits x.py", "takes KEY=VALUE"),
        (f"--unit {__file__} x.py", "test_run_command.py: "),
    ],
)
def test_bad_command_lines_are_refused(arguments, saying, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tcemu", "run", *arguments.split()])
    with pytest.raises(SystemExit, match="2"):
        _command.main()
    assert saying in capsys.readouterr().err


def test_a_recipe_is_reported_and_a_misspelt_layer_fails_the_run(tmp_path):
    text = "import torch; torch.nn.Sequential(torch.nn.Linear(8, 8)).cuda()(torch.ones(8).cuda())"
    options = "--gpu", "t4", "--recipe", "nvfp4,weights_only,skip=haed"
    done = run(PROGRAM, "run", *options, script(tmp_path, text))
    assert "converted 1 of the 1 linear layers" in done.stderr
    assert "tcemu: the recipe names 'haed', but no layer" in done.stderr
    assert done.returncode == 2


def test_the_program_and_the_package_have_the_same_options():
    texts = run(PROGRAM, "run", "--help").stdout, _command_run.parser().format_help()
    program, package = (set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", x, re.M)) for x in texts)
    assert "--gpu" in program
    assert program == package


def test_the_program_says_when_it_finds_no_python():
    done = run(PROGRAM, "run", "--gpu", "t4", "x.py", TCEMU_PYTHON="/no/python")
    assert done.returncode == 2
    assert "TCEMU_PYTHON" in done.stderr


def test_errors_that_come_of_compiled_code_are_told_from_others():
    missing = ImportError(
        "libtorch_cuda.so: cannot open shared object file", name="flash_attn_cuda"
    )
    wrapped = RuntimeError("no attention")
    wrapped.__cause__ = missing
    assert what_cannot_run(wrapped) == "the extension flash_attn_cuda"
    assert what_cannot_run(ImportError("libcurl.so.4: cannot open", name="pycurl")) is None


@pytest.mark.parametrize("command", ["run --gpu t4 script.py", "generate model Hi"])
def test_a_pytorch_that_is_too_old_is_named(tmp_path, command):
    script(tmp_path, "")
    (tmp_path / "torch.py").write_text("__version__ = '2.9.1+cu128'")
    words = sys.executable, "-m", "tcemu", *command.split()
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "release 2.11 or later, and this is 2.9.1+cu128" in done.stderr
