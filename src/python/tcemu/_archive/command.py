"""Takes over from src/cli/record.c and validate.c, which have checked the options."""

from pathlib import Path

from .._command import fail
from .._recorder.driver import CardError
from .._terminal import printable
from . import record, validate
from .layout import ArchiveError
from .report import Report


def main(command: str, style: str, output: str, *more: str) -> int:
    """`style` is "text", "quiet" or "json". An empty `output` is none."""
    report, place = Report(style), Path(output) if output else None
    try:
        if command == "validate":
            return validate.validate(Path(more[0]), place, report)
        seconds, seed, cases = map(int, more)
        return record.record(place, report, seconds=seconds, seed=seed, cases=cases)
    except (ArchiveError, CardError, OSError) as error:
        fail(printable(error))
    except KeyboardInterrupt:
        fail("interrupted")
