"""The steps of recording and of checking, in their order.

Each is a function of a Job. Their modules are imported late, because most need PyTorch.
"""

import dataclasses
import importlib
from types import ModuleType

from . import layout
from .job import Job
from .report import FAILED, UNCHECKED, Finding


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    module: str
    function: str
    share: float = 1  # the most that it may take of the time that is left
    reads: str = ""  # for a comparison, the file that it has no use without

    def load(self) -> ModuleType:
        return importlib.import_module(f".{self.module}", __package__)

    def run(self, job: Job) -> None:
        getattr(self.load(), self.function)(job)

    def has_input(self, job: Job) -> bool:
        return (job.folder / self.reads).exists()

    def left_out(self, reason: str) -> Finding:
        return Finding(UNCHECKED if self.reads else FAILED, reason)


INSPECT = Step("PyTorch", "on_card", "inspect")
SWEEP = Step("cuBLAS sweep", "on_card", "record_sweep", 0.4)
PLANS = Step("plan table", "on_cpu", "build_plans", 0.7, layout.SWEEP)
STREAM = Step("stream", "instructions", "stream", 1, layout.INSTRUCTIONS)
COMPARISONS = (
    PLANS,
    Step("products check", "on_cpu", "check_products", 0.3, layout.PRODUCTS),
    Step("operators check", "on_cpu", "check_operators", 0.4, layout.OPERATORS),
)
# The comparisons come after what only the card can do, since `tcemu validate` can make them later.
RECORDING = (
    Step("instructions", "instructions", "record", 0.5),
    SWEEP,
    Step("products", "on_card", "record_products", 0.1),
    Step("operators", "on_card", "record_operators", 0.1),
    *COMPARISONS,
    STREAM,
)
CHECKING = (
    Step("instructions", "instructions", "check", reads=layout.INSTRUCTIONS),
    Step("stream", "instructions", "check_stream", reads=layout.STREAM),
    *COMPARISONS,
)
