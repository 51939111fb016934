"""Exception tracking under emulate."""

import threading
from collections.abc import Callable

from .._exceptions import Exceptions, Tally, track
from .._gemm import Gemm
from ._products import Step


class Tracker:
    """Counts from any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tally = Tally()

    def observe(self, step: Step, proceed: Callable[[], None]) -> None:
        """Tracking computes a product too. Other work is not tracked."""
        if not isinstance(step.work, Gemm):
            proceed()
            return
        found, operator = track(step.work), step.call.operator
        with self._lock:
            self._tally.add(*found, module=step.module, operator=operator, backward=step.backward)

    def report(self) -> Exceptions:
        with self._lock:
            return Exceptions(self._tally.records())
