"""Finds other people's recordings, which are not in the repository, for every folder of tests."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def find_shared():
    """$TCEMU_SHARED, or the nearest `shared` in or above the checkout, if it has recordings."""
    named = os.environ.get("TCEMU_SHARED")
    folders = [Path(named)] if named else [place / "shared" for place in (ROOT, *ROOT.parents)]
    return next((each.resolve() for each in folders if (each / "recordings").is_dir()), None)


SHARED = find_shared()


@pytest.fixture(scope="session")
def shared():
    if SHARED is None:
        pytest.skip("no shared/recordings in or above the checkout: set TCEMU_SHARED")
    return SHARED


@pytest.fixture(scope="session")
def published(shared):
    folder = shared / "recordings/published"
    assert folder.is_dir(), f"{folder} is missing"
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and SHARED and {"shared", "published"} & set(item.fixturenames):
        report.outcome = "failed"
        report.longrepr = f"{SHARED} is there, so this may not be skipped: {report.longrepr}"
    return report
