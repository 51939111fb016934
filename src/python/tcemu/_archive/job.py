"""What every step is given."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from .report import Finding


@dataclasses.dataclass(frozen=True)
class Job:
    folder: Path  # with the archive's files
    device: str
    seed: int
    # A step calls this whenever it has got further, since it may be stopped at any moment.
    tell: Callable[[Finding], None] = lambda _: None
    deadline: float = float("inf")  # by time.monotonic
    cases: int = 0  # the tiles to record of each instruction
    workers: int = 0  # for the sweep
