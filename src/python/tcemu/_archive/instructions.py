"""The steps for matrix instructions, which are runs of the C program."""

import dataclasses
import json
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._built import program
from . import layout
from .job import Job
from .report import DIFFERS, FAILED, OK, UNCHECKED, Finding, StepError, after_failure, public

# Lines that src/cli/record.c prints.
_HEAD = re.compile(r".* \(sm_\d+\), driver (\S+), CUDA ")
_ROW = re.compile(r"(\S+) +(\d+) results, (?:(\d+) differ|no model|not run)(?:; FAILED: (.*))?")

FIRST_ROUND = 10**5
MOST_STREAMED = 10**9
LONGEST_ROUND_SECONDS = 120
# A round's time says little about one that is larger by more than this.
MOST_GROWTH = 30


@dataclasses.dataclass
class Tally:
    """By instruction."""

    results: Counter[str] = dataclasses.field(default_factory=Counter)
    mismatches: Counter[str] = dataclasses.field(default_factory=Counter)
    unmodelled: set[str] = dataclasses.field(default_factory=set)
    failures: set[str] = dataclasses.field(default_factory=set)
    facts: dict[str, str] = dataclasses.field(default_factory=dict)

    def add(self, name: str, results: int, mismatches: int) -> None:
        self.results[name] += results
        self.mismatches[name] += mismatches

    def read(self, line: str) -> None:
        if head := _HEAD.match(line):
            self.facts["driver"] = head[1]
        elif row := _ROW.match(line):
            name, results, mismatches, failure = row.groups()
            if failure:
                self.failures.add(f"{name}: {failure}")
            if mismatches:
                self.add(name, int(results), int(mismatches))
            elif not failure:
                self.unmodelled.add(name)

    def finding(self) -> Finding:
        wrong = +self.mismatches
        parts = [
            f"{self.results.total():,} results of {len(self.results)} instructions compared, "
            f"{wrong.total():,} differ"
        ]
        parts += [f"{len(self.unmodelled)} instructions have no model"] * bool(self.unmodelled)
        parts += [f"{len(self.failures)} failed"] * bool(self.failures)
        details = [f"{name}: {n:,} of {self.results[name]:,} differ" for name, n in wrong.items()]
        gap = FAILED if self.failures else UNCHECKED if self.unmodelled else OK
        status = DIFFERS if wrong else gap
        return Finding(status, "; ".join(parts), (*details, *sorted(self.failures)), self.facts)


def _run_record(folder: Path, tally: Tally, *options: object) -> Iterator[str]:
    """Adds each line that it prints to the tally, and yields it. Its paths are relative."""
    command = [program(), "record", "--quiet", *map(str, options)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, text=True, errors="replace", **pipes) as process:
        line = ""
        try:
            for line in process.stdout or ():
                tally.read(public(line))
                yield line
        except BaseException:
            process.kill()
            raise
    # Instructions that failed are in the tally, and the rest have had their turn.
    if process.returncode not in (0, 1) and not re.search(r"\d+ instructions failed", line):
        said = line.startswith("tcemu: ") and line.removeprefix("tcemu: ")
        raise StepError(said or f"the recorder ended with status {process.returncode}")


def record(job: Job) -> None:
    tally = Tally()
    options = "-o", layout.INSTRUCTIONS, "--seed", job.seed, "--cases", job.cases
    for _ in filter(_ROW.match, _run_record(job.folder, tally, *options)):
        job.tell(after_failure(tally.finding(), "it stopped before the last instruction"))
    job.tell(tally.finding())


def stream(job: Job) -> None:
    """In rounds that grow, so that every instruction has had its turn whenever it is stopped."""
    tally, wanted, done, seed = Tally(), FIRST_ROUND, 0, job.seed
    (job.folder / layout.MISMATCHES).mkdir()
    with (job.folder / layout.STREAM).open("x", buffering=1, encoding="utf-8") as log:
        while wanted >= FIRST_ROUND:
            seed, start = seed + 1, time.monotonic()
            print(f"# tcemu record --stream {wanted} --seed {seed}", file=log)
            options = "--stream", wanted, "--seed", seed, "-o", f"{layout.MISMATCHES}/{seed}"
            for line in _run_record(job.folder, tally, *options):
                if _HEAD.match(line) or _ROW.match(line):
                    print(line.rstrip() if "FAILED" not in line else public(line), file=log)
                if tally.results or tally.failures:
                    job.tell(tally.finding())
            now, done = time.monotonic(), done + wanted
            seconds = min(0.8 * (job.deadline - now), LONGEST_ROUND_SECONDS)
            growth = min(seconds / (now - start), MOST_GROWTH)
            wanted = min(int(wanted * growth), MOST_STREAMED - done)


def _replay(folder: Path, name: str) -> Tally:
    command = [program(), "validate", "--json", name]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if not done.stdout:
        raise StepError(done.stderr.decode(errors="replace"))
    report = json.loads(done.stdout)
    tally = Tally(failures=set(report["failures"]))
    for row in report["recordings"]:
        tally.add(row["instruction"], row["compared"], row["mismatches"])
    return tally


def check(job: Job) -> None:
    job.tell(_replay(job.folder, layout.INSTRUCTIONS).finding())


def check_stream(job: Job) -> None:
    """A stream keeps only its mismatches, so only those can be replayed."""
    tally = Tally()
    for line in (job.folder / layout.STREAM).read_text("utf-8").splitlines():
        tally.read(line)
    logged = tally.finding()
    status, text = logged.status, f"as logged on the card, {logged.text}"
    if (job.folder / layout.MISMATCHES).exists():
        kept = _replay(job.folder, layout.MISMATCHES)
        status = FAILED if status == FAILED else kept.finding().status
        text += f"; of the {kept.results.total():,} kept, {kept.mismatches.total():,} differ here"
    fewest = f"each instruction has at least {min(tally.results.values(), default=0):,} results"
    job.tell(Finding(status, text, (fewest, *logged.details)))
