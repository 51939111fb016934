"""Uses the package that pip has installed for this Python, as a user would, and checks its bits.

It needs nothing but the package, and the checkout's recordings.
"""

import ctypes.util
import importlib.metadata
import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import tcemu

RECORDINGS = Path(__file__).resolve().parents[2] / "validate" / "recordings"
COMMAND = Path(sysconfig.get_path("scripts"), "tcemu")
# 1 + 2^-24 + 2^-24 is 1 on a V100, whose terms keep 23 fraction bits, and 1 + 2^-23 on an H100.
A = np.array([[1, 2**-12, 2**-12, 0]], dtype=np.float16)
SUMS = {"v100": 1, "h100": 1 + 2**-23}


def run(*arguments, status=0, command=(COMMAND,)):
    """With an empty PATH, so that no other installation can be what makes it work."""
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, env={"PATH": ""})
    assert done.returncode == status, done
    return done.stdout + done.stderr


def check_products(folder):
    a, b, d = (folder / name for name in ("a.csv", "b.npy", "d.npy"))
    # Reading UTF-16 takes the system's iconv.
    a.write_text(",".join(map(str, A[0].tolist())), encoding="utf-16")
    np.save(b, A.T)
    for gpu, wanted in SUMS.items():
        assert tcemu.matmul(A, A.T, gpu=gpu).item() == wanted
        run("gemm", "--gpu", gpu, "--in", "f16", a, b, "-o", d)
        assert np.load(d).item() == wanted


def check_recordings():
    report = json.loads(run("validate", "--kernel", "all", "--json", RECORDINGS / "h100"))
    assert len(report["recordings"]) >= len(list(RECORDINGS.glob("h100/*.safetensors"))) > 0
    assert (report["mismatches"], report["failures"]) == (0, [])


def check_commands(folder):
    assert run("--version") == f"tcemu {tcemu.__version__}\n"
    assert run("--help") == run("--help", command=(sys.executable, "-m", "tcemu"))
    assert run("run", "--help") == run("help", "run")
    assert "no such script" in run("run", "--gpu", "t4", folder / "missing.py", status=2)
    assert "unknown command" in run("gem", status=2)
    if not ctypes.util.find_library("cuda"):
        assert "no NVIDIA driver found" in run("record", "-o", folder, status=2)
        assert "no NVIDIA driver found" in run("probe", "--live", status=2)


def check_licences():
    (notice,) = (x for x in importlib.metadata.files("tcemu") if x.name == "LICENSE.jansson")
    assert "Petri Lehtinen" in notice.read_text()


with tempfile.TemporaryDirectory() as scratch:
    check_products(Path(scratch))
    check_commands(Path(scratch))
check_recordings()
check_licences()
print("ok:", COMMAND)
