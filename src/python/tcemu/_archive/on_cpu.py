"""The steps that compare tcemu.torch with what the card gave. They need no card.

The files may be a stranger's, so nothing in them is run, and their calls have a limit on size.
"""

import json
import time
from collections import Counter
from collections.abc import Sized
from pathlib import Path

from .._files import replacing
from .._recorder import sweep, table, table_text
from .._recorder.calls import read_calls
from .._recorder.operators import build_operator, digest
from .._recorder.products import replay_call
from .._recorder.recording import read_recording
from .._units import model
from ..torch import emulate
from . import draws, layout
from .job import Job
from .report import DIFFERS, OK, Finding, StepError

EVIDENCES = "recorded", "literature", "inferred", "assumed"
# How far into its time build_plans may replay witnesses, and compare the recipes that they leave.
SHARE_FOR_WITNESSES, SHARE_FOR_TRIALS = 0.75, 0.85


def build_plans(job: Job) -> None:
    """If time is short, fewer plans are confirmed."""
    start = time.monotonic()
    recording = read_recording(job.folder / layout.SWEEP)
    if any(each["k"] > max(sweep.DEPTHS) for each in recording["witnesses"]):
        raise StepError("a witness is longer than any call of the sweep")
    replay_until = start + SHARE_FOR_WITNESSES * (job.deadline - start)
    evidence = table.weigh(job.device, [recording], replay_until)
    was_hurried = time.monotonic() > replay_until
    evidence.deadline = start + SHARE_FOR_TRIALS * (job.deadline - start)
    rows = list(table_text.rows_of(table.gather_lines([recording], evidence).items()))
    head = table_text.Card([job.device], table.library_of(recording))
    with replacing(job.folder / layout.PLANS) as file:
        file.write(table_text.table_text(head, rows).encode())
    calls: Counter[str] = Counter()
    for count, plan in (run for row in rows for run in row.runs):
        calls[plan.partition(" ")[0]] += count
    shares = ", ".join(f"{calls[each]:,} {each}" for each in EVIDENCES if calls[each])
    text = "{:,} of {:,} witnesses match".format(*evidence.tally())
    text += ", with no time for the rest" * was_hurried + f"; plans of calls: {shares}"
    job.tell(Finding(OK, text, tuple(evidence.unexplained())))


def _tables(folder: Path) -> list[Path]:
    return [path for path in [folder / layout.PLANS] if path.exists()]


def check_products(job: Job) -> None:
    """Scores the archive's own table, and not one that tcemu already has for the card."""
    calls, tables = read_calls(job.folder / layout.PRODUCTS), _tables(job.folder)
    if len(calls) > draws.MOST_PRODUCTS or not all(draws.is_quick(call) for call, _ in calls):
        raise StepError("there are more or larger calls than tcemu records")
    gpu = model(job.device).name if tables else job.device
    made, matched, wrong = Counter[str](), Counter[str](), list[str]()
    for call, line in calls:
        evidence, same = replay_call(call, line, gpu, tables)
        made[evidence] += 1
        matched[evidence] += same
        if evidence == "recorded" and not same:
            wrong.append(f"its plan is recorded, and it differs: {json.dumps(call.record())}")
        scores = ", ".join(
            f"{each} {matched[each]} of {made[each]}" for each in EVIDENCES if made[each]
        )
        text = f"{matched.total()} of {made.total()} match ({scores})"
        text += "" if tables else ", without the card's own plans"
        job.tell(Finding(DIFFERS if wrong else OK, text + _rest(calls, made.total()), tuple(wrong)))


def _rest(everything: Sized, done: int) -> str:
    return f"; {len(everything) - done} more are not compared" * (done < len(everything))


def check_operators(job: Job) -> None:
    """A line holds code. So tcemu draws the cases again, and takes only digests from the file."""
    drawn = {json.dumps(case, sort_keys=True): case for case in draws.operator_cases(job.seed)}
    cases = []
    for number, text in enumerate((job.folder / layout.OPERATORS).read_bytes().splitlines(), 1):
        line = json.loads(text)
        expected, repeats = line.pop("sha256"), line.pop("repeats")
        if not (case := drawn.pop(json.dumps(line, sort_keys=True), None)):
            raise StepError(f"line {number} is no call that tcemu draws, so none was run")
        cases += [(case, expected)] * bool(repeats)
    count, wrong = Counter[str](), list[str]()
    for case, expected in cases:
        work = build_operator(case, "cpu")
        try:
            with emulate(job.device, plan_tables=_tables(job.folder)) as run:
                result = work()
            same, claimed = digest(result) == expected, bool(run.verdict)
        except (RuntimeError, ValueError):  # tcemu refuses what it does not model.
            same = claimed = False
        count.update(made=1, matched=same, claimed=claimed)
        if claimed and not same:
            wrong.append(f"claimed, and differs: {case['code']} {case['shapes']} {case['dtype']}")
        said = f"{count['matched']} of {count['made']} match ("
        said += f"claimed {count['claimed'] - len(wrong)} of {count['claimed']})"
        job.tell(
            Finding(DIFFERS if wrong else OK, said + _rest(cases, count["made"]), tuple(wrong))
        )
