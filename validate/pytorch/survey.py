"""Records cuBLAS's choice for millions of calls of networks' sizes, by asking its heuristic.

python validate/pytorch/survey.py lines.json.xz --workers 4            # small networks' layers
python validate/pytorch/survey.py draws.json.xz --seed 1 --workers 4   # random calls
python validate/pytorch/build_table.py lines.json.xz draws.json.xz --extend card.txt -o card.txt

It needs what record.py needs, tcemu and nvcc, and has PyTorch's workspace sizes for Hopper built
in. An answer of cuBLASLt's heuristic takes about 10 microseconds in f32. One captured call names
the kernels of each algorithm, and one call in a thousand is captured as a check.
"""

from __future__ import annotations

import argparse
import base64
import functools
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import survey_calls
from heuristic import Heuristic, compile_asker, with_sizes
from tcemu._recorder import recording, session, worker
from tcemu._recorder.calls import Call
from tcemu._recorder.driver import CardError
from tcemu._recorder.kernel_recipes import Launch
from tcemu._recorder.sweep import FORMATS, Line

CALLS_IN_A_DRAW = 20000  # for a share of 1
CHECK_ONE_IN = 1000
SHARE_FOR_CHOICES = 0.75


class Draw(NamedTuple):
    kind: Call
    seed: int
    size: int


class Answer(NamedTuple):
    launches: list[Launch]
    indices: np.ndarray
    examples: list[Call]  # one for each launch
    checks: Counter[bool]  # whether a captured call had the order that the heuristic foretold


@functools.cache
def heuristic(asker: Path) -> Heuristic:
    return Heuristic(worker.observer(), asker)


def answer(asker: Path, task: Line | Draw) -> Answer:
    if isinstance(task, Line):
        kind, sizes = task.call.kind, survey_calls.line_sizes(task)
    else:
        kind, sizes = task.kind.kind, survey_calls.draw(*task)
    launches, indices = heuristic(asker).launches(kind, sizes)
    examples = np.empty((len(launches), 4), np.int32)
    # The last call of a launch stays: a random one, which if it can be is small enough to witness.
    is_small = survey_calls.largest_operands(sizes) <= recording.WITNESS_ELEMENTS
    order = np.argsort(is_small + np.random.default_rng(0).random(len(sizes)))
    examples[indices[order]] = sizes[order]
    checks: Counter[bool] = Counter()
    for i in range(random.randrange(CHECK_ONE_IN), len(sizes), CHECK_ONE_IN):
        call = with_sizes(kind, sizes[i])
        both = launches[indices[i]], worker.observer().observe(call)
        if both[0].is_stream_k:
            continue
        agree = worker.order_of(call, both[0]) == worker.order_of(call, both[1])
        checks[agree] += 1
        if not agree:
            print(f"{call}: the heuristic gave {both[0]}, and PyTorch's call {both[1]}")
    return Answer(launches, indices, [with_sizes(kind, row) for row in examples], checks)


class Survey(recording.Recording):
    def __init__(self) -> None:
        super().__init__()
        self.draws: list[dict[str, Any]] = []
        self.checks: Counter[bool] = Counter()

    def add(self, task: Line | Draw, found: Answer) -> None:
        self.checks += found.checks
        if isinstance(task, Line):
            launches = map(found.launches.__getitem__, found.indices.tolist())
            self.add_line(task, dict(zip(task.points, launches, strict=True)))
            return
        numbers = np.array([self.launch_number(each) for each in found.launches], "<u2")
        coded = base64.b16encode(numbers[found.indices].tobytes()).decode()
        self.draws.append(
            {**task.kind.record(), "seed": task.seed, "size": task.size, "got": coded}
        )
        # A tree's plans are at most inferred, for which one split of each kernel will do.
        for launch, call in zip(found.launches, found.examples, strict=True):
            if launch.splits in (1, 3) or "splitKreduce" not in launch.kernels[-1]:
                self.consider_witness(call, launch)


def tasks_of(arguments: argparse.Namespace) -> list[Line | Draw]:
    if arguments.seed is None:
        return [*survey_calls.lines()]
    kinds = [x for x in survey_calls.kinds() if x[0].format in arguments.formats] * arguments.rounds
    return [
        Draw(kind, arguments.seed << 16 | number, round(share * CALLS_IN_A_DRAW))
        for number, (kind, share) in enumerate(kinds)
    ]


def ask_all(pool: Pool, tasks: list[Line | Draw], deadline: float, survey: Survey) -> None:
    """Stops at the deadline, and leaves the pool with no more than one task for each worker."""
    with tempfile.TemporaryDirectory() as folder:
        ask = functools.partial(answer_until, compile_asker(Path(folder)), deadline)
        chunk = 16 if isinstance(tasks[0], Line) else 1
        for task, found in zip(tasks, pool.imap(ask, tasks, chunk), strict=True):
            if found:
                survey.add(task, found)
    print(f"{len(survey.lines) + len(survey.draws)} of {len(tasks)} lines or draws")
    print(f"{survey.checks[True]} of {survey.checks.total()} captured calls agree")


def answer_until(asker: Path, deadline: float, task: Line | Draw) -> Answer | None:
    return answer(asker, task) if time.monotonic() < deadline else None


def take_survey(arguments: argparse.Namespace) -> None:
    start, survey = time.monotonic(), Survey()
    with multiprocessing.get_context("fork").Pool(arguments.workers) as pool:
        card = pool.apply_async(worker.inspect_card)
        deadline = start + SHARE_FOR_CHOICES * arguments.seconds
        tasks = tasks_of(arguments)
        about = {"device": card.get()[0].name, "torch": str(torch.__version__)}
        about |= {"cublas": pool.apply(worker.library_version), "script": "survey.py"}
        ask_all(pool, tasks, deadline, survey)
        try:
            session.record_witnesses(pool, start + arguments.seconds, survey)
            print(f"{len(survey.witnesses)} witnesses")
        finally:
            more = {"arguments": sys.argv[1:], "draws": survey.draws}
            more["checks"] = [survey.checks[True], survey.checks[False]]
            survey.save(arguments.output, about | more)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the recording to write, as .json.xz")
    parser.add_argument("--seed", type=int, help="draw random calls, in place of the dense lines")
    parser.add_argument("--rounds", type=int, default=20, help="of draws, for each kind of call")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS, help="to draw")
    parser.add_argument("--workers", type=int, default=1, help="each takes 4 GiB of the card")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop about then")
    try:
        take_survey(parser.parse_args())
    except (CardError, OSError) as error:
        sys.exit(f"survey.py: {error}")


if __name__ == "__main__":
    main()
