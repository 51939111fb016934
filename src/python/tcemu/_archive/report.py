"""What each step found: as lines for the terminal and the summary, as JSON, and as a status."""

import contextlib
import dataclasses
import json
import re
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from .._recorder.driver import CardError
from .._terminal import printable

OK, DIFFERS, UNCHECKED, FAILED = "ok", "DIFFERS", "unchecked", "FAILED"
SHOWN_DETAILS = 8


@dataclasses.dataclass(frozen=True)
class Finding:
    """What a step has found so far. It DIFFERS if tcemu claimed bits that the card did not give."""

    status: str
    text: str
    details: tuple[str, ...] = ()
    facts: dict[str, str] = dataclasses.field(default_factory=dict)  # versions, mostly

    def lines(self, step: str, most_details: int | None = None) -> list[str]:
        shown = self.details[:most_details]
        more = [f"and {len(self.details) - len(shown)} more"] * (shown != self.details)
        return [
            f"{step:17}{self.status:11}{self.text}",
            *(f"    {each}" for each in (*shown, *more)),
        ]


class StepError(Exception):
    """A step cannot go on, for a reason that the message gives in full."""


def public(message: str) -> str:
    """A message up to its first absolute path, which might name the user."""
    return re.sub(r"(?<![\w.])[/~].*", "...", " ".join(message.split()))


def after_failure(earlier: Finding | None, reason: str) -> Finding:
    """A failure never hides a difference."""
    if earlier is None:
        return Finding(FAILED, reason)
    status = DIFFERS if earlier.status == DIFFERS else FAILED
    return dataclasses.replace(earlier, status=status, text=f"{earlier.text}; then {reason}")


def reason_of(error: Exception) -> str:
    kind = "" if isinstance(error, StepError | CardError) else f"{type(error).__name__}: "
    return public(f"{kind}{error}")[:400]


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    """A recording goes on if its terminal has gone."""
    with contextlib.suppress(OSError):
        print(*map(printable, lines), sep="\n", file=stream, flush=True)


class Report:
    def __init__(self, style: str) -> None:
        self.style = style
        self.facts: dict[str, Any] = {}
        self.findings: dict[str, Finding] = {}

    def say(self, *lines: str) -> None:
        if self.style != "json":
            _write(sys.stdout, lines)

    def progress(self, line: str) -> None:
        if self.style == "text":
            _write(sys.stderr, [line])

    def add(self, step: str, finding: Finding) -> None:
        self.findings[step] = finding
        self.facts |= finding.facts

    def show(self, step: str) -> None:
        self.say(*self.findings[step].lines(step, SHOWN_DETAILS))

    def steps_that(self, *statuses: str) -> list[str]:
        return [step for step, finding in self.findings.items() if finding.status in statuses]

    def heading(self) -> str:
        others = (f"{name} {value}" for name, value in self.facts.items() if name != "device")
        return f"{self.facts['device']}: {', '.join(others)}"

    def conclusion(self) -> list[str]:
        said = {
            DIFFERS: "The card gave other bits than tcemu claims in",
            UNCHECKED: "Not compared",
            FAILED: "Not finished",
        }
        lines = [
            f"{text}: {', '.join(x)}." for key, text in said.items() if (x := self.steps_that(key))
        ]
        if self.steps_that(OK) and not self.steps_that(DIFFERS):
            lines.insert(0, "In all that was compared, the card gave the bits that tcemu claims.")
        return lines

    def summary(self) -> str:
        rows = (line for step, finding in self.findings.items() for line in finding.lines(step))
        lines = self.heading(), "", *rows, "", *self.conclusion()
        return "".join(printable(line) + "\n" for line in lines)

    def as_dict(self) -> dict[str, Any]:
        steps = [
            {"step": step, "status": each.status, "text": each.text, "details": each.details}
            for step, each in self.findings.items()
        ]
        return {"facts": self.facts, "steps": steps}

    def finish(self, advice: list[str], failing: tuple[str, ...], **more: Any) -> int:
        """Returns the exit status: 2 if a step has one of the `failing` statuses."""
        self.say("", *self.conclusion(), *advice)
        if self.style == "json":
            print(json.dumps(self.as_dict() | more, indent=2))
        return 2 if self.steps_that(*failing) else int(bool(self.steps_that(DIFFERS)))
