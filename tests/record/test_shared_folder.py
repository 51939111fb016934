"""The tests of published recordings may be skipped only where there are none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_reads(published):
    pass

def test_gives_up(published):
    pytest.skip("for a reason of its own")
"""


@pytest.mark.parametrize(
    ("folder", "outcome"),
    [
        ("elsewhere/recordings/published", "2 skipped"),
        ("clones/shared/recordings/published", "1 failed, 1 passed"),
        ("shared/recordings/published", "1 failed, 1 passed"),
        ("shared/recordings", "2 errors"),
    ],
)
def test_a_skip_fails_where_the_recordings_are(tmp_path, folder, outcome):
    tests = tmp_path / "clones/tcemu/tests"
    tests.mkdir(parents=True)
    (tmp_path / folder).mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tests)
    (tests / "test_some.py").write_text(TESTS)
    environment = os.environ | {"TCEMU_SHARED": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=tests, env=environment, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1].startswith(outcome), run.stdout
