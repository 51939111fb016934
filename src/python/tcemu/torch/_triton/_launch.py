"""One launch of a kernel: what its operations need to know, and where they report."""

import functools
from collections.abc import Collection
from typing import Any, TypeVar

from ..._library import UnsupportedError
from .._products import Emulator
from ._internals import RECORDED_RELEASE, RELEASE, assemble
from ._ptx import Ptx
from ._sites import Site
from ._tapes import Tapes
from ._ttgir import GpuIr

_Choice = TypeVar("_Choice")

RECORDED_TARGET = 90


class Compiled:
    """What the compiler made of a kernel. `stages` are its texts, by their extensions."""

    def __init__(self, stages: dict[str, Any], options: Any, target: Any) -> None:
        self.options, self.target = options, target
        self.gpu_ir = GpuIr(stages.get("ttgir", ""))
        for_card = functools.partial(assemble, arch=target.arch)
        is_recorded = target.arch == RECORDED_TARGET and RELEASE == RECORDED_RELEASE
        self.ptx = Ptx(
            stages.get("ptx", ""), options.enable_fp_fusion, for_card if is_recorded else None
        )
        self.exists, self.tapes = bool(stages), Tapes()


class Launch:
    def __init__(self, emulator: Emulator, name: str, compiled: Compiled) -> None:
        self.emulator, self.name, self.compiled = emulator, name, compiled
        self.origin = emulator.origin(name, ())
        self.is_recorded_card = (
            emulator.chooser.vendor == "NVIDIA" and compiled.target.arch == RECORDED_TARGET
        )
        self.is_recorded_release = RELEASE == RECORDED_RELEASE
        self.node: Any = None  # The expression or statement that is running.
        self.calls: Site = ()  # The places of the calls that lead to it.
        # Changes at each branch and loop, across which LLVM fuses nothing.
        self.stretch = 0
        self.dots: dict[tuple[Any, ...], Any] = {}  # The choices so far, by formats and shapes.
        self._doubts: set[str] = set()

    @property
    def site(self) -> Site:
        return self.node.tcemu_place, *self.calls

    def doubt(self, reason: str) -> None:
        if reason not in self._doubts:
            self._doubts.add(reason)
            self.emulator.doubt(self.name, reason)

    def relies_on_compiler(self) -> None:
        """The bits depend on a choice that another release of the compiler may make otherwise."""
        if not self.is_recorded_release:
            self.doubt("compiled by another Triton than {}.{}".format(*RECORDED_RELEASE))

    def only(self, choices: Collection[_Choice] | None, otherwise: str) -> _Choice | None:
        """The compiler may copy an operation, or merge it with another. Its copies must agree."""
        first = next(iter(choices or ()), None)
        if first is None or len(choices or ()) > 1:
            self.doubt(otherwise)
        return first

    def where(self) -> str:
        line = f", line {self.node.tcemu_place[0]} of {self.node.tcemu_file}" if self.node else ""
        return f"the Triton kernel {self.name}{line}"

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{self.where()}: tcemu cannot run {what}")
