"""tcemu's threads beside PyTorch's, and across fork()."""

import subprocess
import sys

import pytest
import torch

from tcemu.torch import emulate

# The parent has OpenMP workers, which its children lack. The first child imports tcemu itself.
FORKS = """
import os, signal, torch

def multiply():
    import tcemu.torch
    with tcemu.torch.emulate("h100", threads=2):
        return (a @ a).tolist()

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        os._exit(0 if work() else 1)
    assert os.waitpid(child, 0)[1] == 0

torch.set_num_threads(2)
a = torch.ones(96, 96).bfloat16()
torch.ones(1 << 20)
in_child(lambda: multiply()[0][0] == 96)
wanted = multiply()
torch.ones(1 << 20)
in_child(lambda: multiply() == wanted)
assert multiply() == wanted and torch.ones(1 << 20).sum() == 1 << 20
"""


def test_pytorch_keeps_its_threads_after_brief_work():
    before, x = torch.get_num_threads(), torch.ones(256, 256)
    torch.set_num_threads(3)
    try:
        with emulate("h100"):
            torch.cat([x, x.clone() @ x])
            with pytest.raises(RuntimeError):
                torch.cat([x, x[0]])
            assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_threads_work_on_both_sides_of_a_fork():
    subprocess.run([sys.executable, "-c", FORKS], check=True, timeout=300)
