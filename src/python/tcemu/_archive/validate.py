"""tcemu validate FILE.zip: unpacks an archive, and makes its comparisons again on this CPU."""

import contextlib
import dataclasses
import functools
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import layout, needs, steps
from .job import Job
from .layout import ArchiveError
from .report import FAILED, UNCHECKED, Report, after_failure, reason_of
from .steps import Step


def _job_of(about: dict[str, Any], folder: Path, archive: Path) -> Job:
    match about:
        case {"facts": {"device": str(device), "seed": int(seed)}, "steps": list()}:
            return Job(folder, device, seed)
    raise ArchiveError(
        f"{archive}: its {layout.ABOUT} lacks the card's name, the seed or the steps"
    )


def _unfinished(about: dict[str, Any]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for entry in about["steps"]:
        match entry:
            case {"step": str(step), "status": status, "text": str(text)} if status == FAILED:
                by_reason[text].append(step)
    for reason, names in by_reason.items():
        yield from (f"Not finished on the card: {', '.join(names)}.", f"    {reason}")


def _check(step: Step, job: Job, report: Report) -> None:
    tell = functools.partial(report.add, step.name)
    if step in steps.COMPARISONS and (lack := needs.to_compare(job.device)):
        tell(step.left_out(lack))
        return
    try:
        step.run(dataclasses.replace(job, tell=tell))
    except Exception as error:  # A damaged file may cause any.
        tell(after_failure(report.findings.get(step.name), reason_of(error)))
    if step.name not in report.findings:
        tell(step.left_out("it has nothing to compare"))


def _advice(archive: Path, job: Job, *, is_kept: bool) -> list[str]:
    plans = job.folder / layout.PLANS
    if not is_kept:
        return [
            f"To keep its files and plans: tcemu validate {shlex.quote(str(archive))} -o FOLDER"
        ]
    use = shlex.join(["tcemu", "run", "--gpu", job.device, "--plan-table", str(plans)])
    return [
        f"Its files are in {job.folder}.",
        *[f"To use its plans: {use} SCRIPT"] * plans.exists(),
    ]


def validate(archive: Path, output: Path | None, report: Report) -> int:
    if output and output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise ArchiveError(f"{output} exists and is no empty folder: give another with -o")
    with contextlib.ExitStack() as cleanup:
        folder = output or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tcemu-")))
        about = layout.unpack(archive, folder)
        job = _job_of(about, folder, archive)
        report.facts = about["facts"]
        report.say(report.heading(), *_unfinished(about), "")
        for step in steps.CHECKING:
            is_done = step == steps.PLANS and (folder / layout.PLANS).exists()
            if step.has_input(job) and not is_done:
                report.progress(f"    ({step.name}...)")
                _check(step, job, report)
                report.show(step.name)
        if not report.findings:
            raise ArchiveError(f"{archive}: it holds no recording")
        return report.finish(_advice(archive, job, is_kept=bool(output)), (FAILED, UNCHECKED))
