"""Settings and fixtures for every Python test.

They test whichever tcemu can be imported: an installed one, or with PYTHONPATH=src/python and
TCEMU_LIBRARY=build/libtcemu.so, the checkout's.
"""

import contextlib
import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[2]

# Triton is optional. The builds of PyTorch that have CUDA bring it.
collect_ignore = [] if importlib.util.find_spec("triton") else ["test_triton.py"]

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def fail_if_skipped(report):
    skipped = report.skipped and not hasattr(report, "wasxfail")
    # Whether other people's recordings may be skipped is for ../conftest.py to say.
    if skipped and os.environ.get("CI") == "true" and "TCEMU_SHARED" not in report.longrepr[-1]:
        report.outcome = "failed"
        report.longrepr = f"this may not be skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def switch():
    """Sets PyTorch's switches for one test. monkeypatch cannot: they are no real attributes."""
    with contextlib.ExitStack() as undo:

        def set_switch(owner, name, value):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        yield set_switch


@pytest.fixture(scope="session")
def recordings():
    """The project's own recordings."""
    return ROOT / "validate" / "recordings"
