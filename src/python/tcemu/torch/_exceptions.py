"""Exception tracking under emulate."""

import threading
from collections.abc import Callable

from .._arrays import as_array
from .._c import ConvolutionArgs
from .._exceptions import Exceptions, Tally, track
from .._gemm import Gemm
from .._unfolding import unfolded
from ._launch import Launch
from ._products import Step


class Tracker:
    """Counts from any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tally = Tally()

    def observe(self, step: Step, proceed: Callable[[], None]) -> None:
        """Tracking computes a product too. Other work is not tracked, but for convolutions."""
        if isinstance(step.work, Gemm):
            self._track(step, step.work)
            return
        proceed()
        if isinstance(step.work, Launch) and isinstance(step.work.args, ConvolutionArgs):
            prepared, x = step.work.prepared, as_array(step.work.fields["x"])
            for gemm in unfolded(prepared.choice, step.work.args, x, prepared.threads):
                self._track(step, gemm)

    def _track(self, step: Step, gemm: Gemm) -> None:
        found, operator = track(gemm), step.call.operator
        with self._lock:
            self._tally.add(*found, module=step.module, operator=operator, backward=step.backward)

    def report(self) -> Exceptions:
        with self._lock:
            return Exceptions(self._tally.records())
