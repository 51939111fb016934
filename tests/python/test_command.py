"""The package's `tcemu` command is the C program, but for the commands written in Python."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tcemu
from tcemu import _built, _command

PACKAGE = sys.executable, "-m", "tcemu"


def outcome(*command, **options):
    done = subprocess.run(command, capture_output=True, timeout=60, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], 2),
        (["--help"], 0),
        (["list"], 0),
        (["gem"], 2),
        (["validate", b"no such \xff file"], 2),
        *(([name, "--help"], 0) for name in _command.IN_PYTHON),
    ],
)
def test_output_and_status_are_the_programs(arguments, status):
    found = outcome(*PACKAGE, *arguments, env={**os.environ, "PATH": ""})
    assert found == outcome(_built.program(), *arguments)
    assert found[0] == status


def test_the_programs_commands_do_not_import_numpy():
    _, _, imports = outcome(sys.executable, "-X", "importtime", "-m", "tcemu", "list")
    assert b"tcemu._command" in imports
    assert b"numpy" not in imports


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PACKAGE, "list"], stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_a_missing_program_is_named(tmp_path):
    (tmp_path / "tcemu").mkdir()
    for source in Path(tcemu.__file__).parent.glob("*.py"):
        (tmp_path / "tcemu" / source.name).write_bytes(source.read_bytes())
    status, _, message = outcome(
        *PACKAGE, "list", cwd=tmp_path, env={**os.environ, "TCEMU_LIBRARY": ""}
    )
    assert status == 2
    assert b"tcemu/tcemu: No such file or directory. Install tcemu with pip" in message


def test_names_that_are_not_loaded_yet_are_listed_and_imported():
    text = "import tcemu; assert 'matmul' in dir(tcemu); from tcemu import *; testing, __version__"
    assert outcome(sys.executable, "-c", text) == (0, b"", b"")
    assert not hasattr(tcemu, "matmull")
