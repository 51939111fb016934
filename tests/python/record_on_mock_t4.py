"""Runs `tcemu record --all` twice with a mock T4 in PyTorch's place: once well, and once badly.

The instructions need the mock driver. One process does both, because PyTorch is slow to start.
"""

import contextlib
import os
import signal
import time
from pathlib import Path

import torch

import mock_card
import tcemu.torch
from tcemu._archive import draws, instructions, on_card, record
from tcemu._archive.report import Report
from tcemu._recorder import worker
from tcemu._recorder.calls import Call

# The last one's kernel has an order that no recipe describes.
CALLS = [Call(m, 16, 1004, "f16") for m in (16, 32)]
DRAWN = draws.operator_cases


def with_mock_digest(case, work, original=on_card.with_digest):
    def on_a_t4():
        with tcemu.torch.emulate("t4"):
            return work()

    return original(case, on_a_t4)


def cause_trouble():
    """The sweep fails, the products' process dies, and the user interrupts the operators."""
    main, digests = os.getpid(), []

    def fail(*_):
        raise ImportError(f"cannot open {os.getcwd()}/lib.so")

    def hang_the_second_time(case, work):
        if digests:
            os.kill(main, signal.SIGINT)
            time.sleep(600)
        digests.append(with_mock_digest(case, work))
        return digests[0]

    worker.run = fail
    worker.product_digest = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    on_card.with_digest = hang_the_second_time


def run(style, output):
    with open(f"{style}.out", "w") as file, contextlib.redirect_stdout(file):
        status = record.record(output, Report(style), seconds=600, seed=0, cases=1)
    print(status, flush=True)


mock = mock_card.MockCard(mock_card.T4)
mock.plug_in(setattr)
mock_card.LINES[:] = [mock_card.Line(Call(0, 16, 1004, "f16"), (16, 32))]
on_card.check_card = lambda: mock.identity
on_card.with_digest = with_mock_digest
torch.backends.cudnn.version = lambda: 91000
draws.products = lambda _: iter(CALLS)
draws.operator_cases = lambda seed: [x for x in DRAWN(seed) if x["group"] == "pointwise"][:3]
instructions.MOST_STREAMED = instructions.FIRST_ROUND = 1
# What the first emulated operator imports is then inherited by every step.
with tcemu.torch.emulate("t4"):
    torch.ones(1).neg()
run("text", None)
cause_trouble()
run("json", Path("troubled.zip"))
