"""Runs a step in a process of its own, so that it can be stopped, and a crash costs only it."""

import contextlib
import dataclasses
import multiprocessing
import os
import signal
import traceback
from multiprocessing.connection import Connection

from .._recorder.driver import CardError
from .job import Job
from .report import Finding, StepError, after_failure, reason_of
from .steps import Step

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
SECONDS_TO_STOP = 5


def _work(step: Step, job: Job, reader: Connection, writer: Connection) -> None:
    os.setsid()  # Its own processes can then be ended with it.
    reader.close()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        step.run(dataclasses.replace(job, tell=writer.send))
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    except Exception as error:
        if not isinstance(error, StepError | CardError):
            traceback.print_exc()
        writer.send(reason_of(error))
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Child:
    """It is forked, so this process must never have started CUDA."""

    def __init__(self, step: Step, job: Job) -> None:
        # Imports take seconds, so later steps inherit them. The child reports one that fails.
        with contextlib.suppress(Exception):
            step.load()
        self.finding: Finding | None = None
        self._reader, writer = multiprocessing.Pipe(duplex=False)
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=_work, args=(step, job, self._reader, writer))
        self._process.start()
        writer.close()

    def _listen(self, seconds: float) -> bool:
        """Takes one message, if one comes in time."""
        try:
            if not self._reader.poll(seconds):
                return False
            message = self._reader.recv()
        except (EOFError, OSError):
            self._process.join(seconds)
            return False
        is_failure = isinstance(message, str)
        self.finding = after_failure(self.finding, message) if is_failure else message
        return True

    def is_running(self) -> bool:
        """Waits a moment for news."""
        return self._listen(0.1) or self._process.is_alive()

    def end(self) -> None:
        """A step that is still running has a few seconds in which to save its work."""
        process, code = self._process, self._process.exitcode
        assert process.pid is not None
        if code is None:
            os.kill(process.pid, signal.SIGINT)
            process.join(SECONDS_TO_STOP)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        while self._listen(0):
            pass
        self._reader.close()
        if code:
            how = signal.strsignal(-code) if code < 0 else f"status {code}"
            self.finding = after_failure(self.finding, f"its process ended: {how}")
