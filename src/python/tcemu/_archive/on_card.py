"""The steps that run PyTorch on the card."""

import contextlib
import json
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .._recorder import session, sweep, worker
from .._recorder.calls import Call
from .._recorder.card import check_card, has_format
from .._recorder.driver import CardError, ask_apart, ask_driver
from .._recorder.operators import build_operator, with_digest
from . import draws, layout
from .job import Job
from .report import FAILED, OK, Finding, reason_of

# A worker takes about 2 GB of the machine's own memory.
MOST_WORKERS = 8


def inspect(job: Job) -> None:
    """Fails if PyTorch cannot run on the card. Otherwise any text says what rules out the sweep."""
    facts = {"PyTorch": str(torch.__version__)}
    try:
        check_card()
    except CardError as error:
        job.tell(Finding(FAILED, reason_of(error), facts=facts))
        return
    with contextlib.suppress(RuntimeError):  # It may have found another cuDNN than its own.
        facts["cuDNN"] = str(torch.backends.cudnn.version())
    try:
        _, room = worker.inspect_card()
        facts["cuBLAS"] = worker.library_version()
        worker.observer().observe(Call(16, 16, 1024, "f16"))  # The sweep would hide its error.
    except (CardError, *worker.REFUSALS) as error:
        job.tell(Finding(OK, reason_of(error), facts=facts))
    else:
        facts["workers"] = str(min(room, len(os.sched_getaffinity(0)), MOST_WORKERS))
        job.tell(Finding(OK, "", facts=facts))


def record_sweep(job: Job) -> None:
    def saved(done: session.Extent) -> None:
        text = f"{done.calls:,} calls, {done.lines / done.of_lines:.1%} of the sweep's lines"
        job.tell(Finding(OK, f"{text}, and {done.witnesses:,} witnesses"))

    card = ask_apart(ask_driver)
    lines = session.chosen_lines([], sweep.PARTS, card)
    seconds = job.deadline - time.monotonic()
    session.record_sweep(
        job.folder / layout.SWEEP,
        card,
        lines,
        workers=job.workers,
        deadline=job.deadline - min(seconds / 10, 10),  # It has yet to save after that.
        arguments=[layout.SWEEP, "--workers", str(job.workers), "--seconds", f"{seconds:.0f}"],
        saved=saved,
    )


def _write_lines(job: Job, name: str, lines: Iterable[dict[str, Any] | Exception]) -> None:
    """An exception stands for a call that the card refused, as older cards do with many."""
    count, refusals = 0, list[Exception]()
    for line in lines:
        if isinstance(line, Exception):
            refusals.append(line.with_traceback(None))
        else:
            with (job.folder / name).open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")
            count += 1
        refused = f", and the card refused {len(refusals)}" * bool(refusals)
        job.tell(Finding(OK if count else FAILED, f"{count} calls recorded{refused}"))
    if not count:
        raise refusals[0]


def record_products(job: Job) -> None:
    card = ask_driver()

    def lines() -> Iterator[dict[str, Any] | Exception]:
        calls = (call for call in draws.products(job.seed) if has_format(card, call))
        for number, call in zip(range(draws.MOST_PRODUCTS), calls, strict=False):
            try:
                yield call.record() | {
                    "seed": number,
                    "sha256": worker.product_digest(call, number),
                }
            except worker.REFUSALS as error:
                yield error

    _write_lines(job, layout.PRODUCTS, lines())


def record_operators(job: Job) -> None:
    def lines() -> Iterator[dict[str, Any] | Exception]:
        for case in draws.operator_cases(job.seed):
            try:
                yield with_digest(case, build_operator(case, worker.DEVICE))
            except worker.REFUSALS as error:
                yield error

    warnings.simplefilter("ignore")  # PyTorch explains each refusal at length.
    _write_lines(job, layout.OPERATORS, lines())
