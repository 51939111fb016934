"""tcemu record --all: runs the steps within the time, and keeps the archive up to date."""

import dataclasses
import itertools
import json
import os
import platform
import re
import shlex
import shutil
import signal
import tempfile
import time
from pathlib import Path

from .. import _c
from .._recorder import OLDEST_TORCH
from .._recorder.driver import Card, ask_apart, ask_driver, dotted
from . import layout, needs, steps
from .child import STOP_SIGNALS, Child
from .job import Job
from .layout import ArchiveError
from .report import FAILED, OK, Finding, Report, after_failure
from .steps import Step

SECONDS_BETWEEN_SAVES = 30
SECONDS_TO_START_CUDA = 120
# Variables that change the libraries' choices. A plan table is for PyTorch's defaults.
TUNING = re.compile(
    "CUBLAS|CUDNN|DISABLE_ADDMM|NVIDIA_TF32|PYTORCH_TUNABLEOP|TORCH_(ALLOW_TF32|BLAS|CUDNN)"
)


class Recorder:
    def __init__(self, job: Job, report: Report, output: Path) -> None:
        self.job, self.report, self.output = job, report, output
        self.last_save, self.interrupted = time.monotonic(), False

    def interrupt(self, *_: object) -> None:
        self.interrupted = True

    def save(self) -> None:
        """If the archive cannot be written, the folder still has everything."""
        about = {"format": layout.FORMAT, "version": layout.VERSION, **self.report.as_dict()}
        folder = self.job.folder
        try:
            (folder / layout.ABOUT).write_text(json.dumps(about, indent=2) + "\n", "utf-8")
            (folder / layout.SUMMARY).write_text(self.report.summary(), "utf-8")
            layout.pack(folder, self.output)
        except OSError as error:
            message = f"cannot write {self.output}: {error.strerror}. Its files are in {folder}"
            raise ArchiveError(message) from None
        self.last_save = time.monotonic()

    def watch(self, step: Step, child: Child, deadline: float) -> None:
        while child.is_running() and time.monotonic() < deadline and not self.interrupted:
            if time.monotonic() > self.last_save + SECONDS_BETWEEN_SAVES:
                if child.finding:
                    self.report.add(step.name, child.finding)
                self.save()
                left = self.job.deadline - time.monotonic()
                self.report.progress(
                    f"    ({step.name}: saved so far, with {left:.0f} s left in all)"
                )

    def run(self, step: Step) -> None:
        now = time.monotonic()
        job = dataclasses.replace(self.job, deadline=now + step.share * (self.job.deadline - now))
        finding = None
        if now < job.deadline:
            child = Child(step, job)
            try:
                self.watch(step, child, job.deadline)
            finally:
                child.end()
            finding = child.finding
        if self.interrupted:
            finding = after_failure(finding, "interrupted")
        self.report.add(step.name, finding or step.left_out("time ran out"))
        self.save()
        self.report.show(step.name)

    def run_all(self, lacks: dict[Step, str]) -> None:
        for step in steps.RECORDING:
            self.report.add(step.name, step.left_out(lacks.get(step) or "not reached"))
        self.save()
        for step in steps.RECORDING:
            if not step.has_input(self.job):
                del self.report.findings[step.name]
            elif not (lacks.get(step) or self.interrupted):
                self.run(step)
        self.save()


def _inspect_pytorch(job: Job) -> Finding:
    if lack := needs.pytorch(OLDEST_TORCH):
        return Finding(FAILED, lack)
    child, deadline = Child(steps.INSPECT, job), time.monotonic() + SECONDS_TO_START_CUDA
    try:
        while child.is_running() and time.monotonic() < deadline:
            pass
    finally:
        child.end()
    return child.finding or Finding(FAILED, "PyTorch does not answer when it starts CUDA")


def _lacks(card: Card, pytorch: Finding) -> dict[Step, str]:
    """What keeps each step from running on this machine."""
    lacks = {steps.STREAM: needs.known("sm_{}{}".format(*card.capability))}
    if pytorch.status == OK:
        lacks[steps.SWEEP] = pytorch.text
        lacks |= dict.fromkeys(steps.COMPARISONS, needs.to_compare(card.name))
    else:
        lacks |= {each: pytorch.text for each in steps.RECORDING if each.module == "on_card"}
    return lacks


def _free_name(card: Card) -> Path:
    stem = re.sub("[^a-z0-9]+", "-", card.name.lower())
    paths = (Path(f"{stem}-{n}.zip" if n > 1 else f"{stem}.zip") for n in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _begin(card: Card, job: Job, report: Report) -> tuple[Job, dict[Step, str]]:
    """Finds out what the machine can do, and says so."""
    for name in filter(TUNING.match, list(os.environ)):
        del os.environ[name]
    pytorch = _inspect_pytorch(job)
    report.facts |= pytorch.facts
    lacks = _lacks(card, pytorch)
    report.say(report.heading())
    for lack in filter(None, dict.fromkeys(lacks.values())):
        names = ", ".join(step.name for step in steps.RECORDING if lacks.get(step) == lack)
        report.say(f"Left out: {names}.", f"    {lack}")
    return dataclasses.replace(job, workers=int(pytorch.facts.get("workers", 0))), lacks


def _advice(output: Path) -> list[str]:
    name = shlex.quote(str(output))
    return [
        f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB). It names the card and the "
        "versions above, and nothing of yours.",
        "Please download it and send it to tcemu's maintainers, above all if something differs.",
        f"On any machine, `tcemu validate {name} -o FOLDER` checks and unpacks it.",
    ]


def record(output: Path | None, report: Report, *, seconds: int, seed: int, cases: int) -> int:
    deadline = time.monotonic() + seconds
    card = ask_apart(ask_driver)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It too must remove the empty file.
    output = output or _free_name(card)
    try:
        output.open("x").close()
    except FileExistsError:
        raise ArchiveError(f"{output} exists already: give another name with -o") from None
    report.facts = {
        "device": card.name,
        "capability": dotted(card.capability),
        "driver's CUDA": dotted(card.driver),
        "tcemu": _c.version().decode(),
        "Python": platform.python_version(),
        "seed": seed,
    }
    job = Job(
        Path(tempfile.mkdtemp(prefix="tcemu-")), card.name, seed, deadline=deadline, cases=cases
    )
    try:
        job, lacks = _begin(card, job, report)
    except BaseException:
        output.unlink()
        job.folder.rmdir()
        raise
    report.say(
        f"Recording to {output} for up to {seconds} s. You can interrupt it and keep what it has.",
        "",
    )
    recorder = Recorder(job, report, output)
    for number in STOP_SIGNALS:
        signal.signal(number, recorder.interrupt)
    recorder.run_all(lacks)
    is_empty = layout.names_in(job.folder) == [layout.ABOUT, layout.SUMMARY]
    shutil.rmtree(job.folder)
    if is_empty:
        output.unlink()
        return report.finish(["Nothing was recorded, so no file is saved."], (FAILED,), file=None)
    return report.finish(_advice(output), (FAILED,), file=str(output))
