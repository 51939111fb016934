"""The PyTorch that tcemu.torch needs. The rest of tcemu takes older releases' tensors too."""

import re

OLDEST = "2.11"


def _release(version: str) -> list[int]:
    """A build such as 2.11.0a0 counts as its release."""
    return [int(each) for each in re.findall(r"\d+", version)[:2]]


def require_release(version: str) -> None:
    """An older one would fail with the name of some private function that it lacks."""
    if _release(version) < _release(OLDEST):
        raise ImportError(
            f"emulating PyTorch needs its release {OLDEST} or later, and this is {version}: "
            "pip install --upgrade torch",
            name="torch",
        )
