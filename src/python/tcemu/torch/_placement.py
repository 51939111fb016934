"""What the handlers and the dispatch mode know of a virtual card. The rest is in device/."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from torch import Tensor

from ._internals import Overload


class Device(Protocol):
    """The virtual card that an emulator serves."""

    @property
    def generator(self) -> Any:
        """The default CardGenerator of the device that the running operator is on."""

    def attached(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile, this thread's operators can run on the card."""

    def holds(self, tensor: Tensor) -> bool: ...

    def holder(self, args: Any) -> Callable[[Tensor], object] | None:
        """What puts a result beside an operator's tensors, if all are on one of its devices."""

    def run_whole(self, func: Overload, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
        """Runs a composite operator's handler. NotImplemented if its tensors are the CPU's."""


class _Running(threading.local):
    """Of the operator that this thread is running on a virtual card."""

    index: int | None = None  # Its device's. None between operators, and for the CPU's.
    host_tensors: Sequence[Tensor] = ()


running = _Running()


def is_host(tensor: Tensor) -> bool:
    """Whether this argument of a virtual card's operator is a CPU tensor of no dimensions.

    CUDA's kernels take such a tensor as they take a Python number.
    """
    return id(tensor) in map(id, running.host_tensors)
