"""Fixtures for the tests of the tcemu program: $TCEMU, or else tcemu in $TCEMU_BUILD or build/."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TCEMU_BUILD", ROOT / "build"))


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


class Program:
    """Runs tcemu. A string is cut at its blanks, and anything else is one argument."""

    def __init__(self):
        self.path = Path(os.environ.get("TCEMU", BUILD / "tcemu")).resolve()
        # A sanitizer reserves terabytes of address space.
        self.cap = None if b"__asan_init" in self.path.read_bytes() else cap_memory

    def command(self, *arguments):
        parts = (each.split() if isinstance(each, str) else [str(each)] for each in arguments)
        return [str(self.path), *(word for part in parts for word in part)]

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(
            self.command(*arguments), capture_output=True, errors="replace", timeout=120, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def values(self, *arguments):
        """The array that gemm or convert gives."""
        return np.array(self.json(*arguments)["d"]["values"], dtype=object).astype(np.float64)

    def refuses(self, *arguments, saying):
        """Bad input: exit status 2 under a cap of 1 GiB, with all of `saying` in the message."""
        done = self(*arguments, status=2, preexec_fn=self.cap)
        for words in [saying] if isinstance(saying, str) else saying:
            assert words in done.stderr
        assert done.stdout == ""


@pytest.fixture(scope="session")
def program():
    return Program()


@pytest.fixture
def tcemu(program, tmp_path, monkeypatch):
    """The program, with a scratch folder as the working one."""
    monkeypatch.chdir(tmp_path)
    return program


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def recordings():
    return ROOT / "validate" / "recordings"
