"""The dispatch mode that runs a script's operators a second time, in the emulator."""

import contextlib
import dataclasses
import re
import threading
from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _internals
from .._generator import CardGenerator, drawing_from
from .._internals import Overload, name_of
from .._mode import Mode
from .._placement import running
from .._report import Tally
from .._run import emulate
from .._scope import Block, Scope
from .._verdict import Verdict, judge
from ._invocation import Invocation, copied, first_difference

# A training loop makes the same calls at every step, and emulating them all would show no more.
CHECKS_OF_A_KIND = 4
# These give no values, or none that are defined.
_NO_VALUES = re.compile(r"empty|^resize|^set_$|record_stream|pin_memory|^is_|^sym_|^_assert|^lift")


class Comparison(NamedTuple):
    difference: str | None
    verdict: Verdict


@dataclasses.dataclass
class Finding:
    """Of one operator, on one type."""

    operator: str
    dtype: str
    calls: int = 0
    checked: int = 0
    differ: int = 0
    wrongly_claimed: int = 0  # Of those that differ: the verdict promised the card's bytes.
    doubts: set[str] = dataclasses.field(default_factory=set)
    example: Invocation | None = None  # The smallest that differs, on the CPU.
    difference: str = ""

    def add(self, invocation: Invocation | None, comparison: Comparison) -> None:
        self.checked += 1
        self.doubts.update(comparison.verdict.reasons)
        if comparison.difference is not None:
            self.differ += 1
            self.wrongly_claimed += bool(comparison.verdict)
            if self.example is None or (invocation and invocation.size() < self.example.size()):
                self.example, self.difference = invocation, comparison.difference


def _is_plain(tensor: Tensor) -> bool:
    strided = tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)
    return strided and not tensor.is_meta and not _internals.is_wrapper(type(tensor))


def _gives_values(func: Any) -> bool:
    if not isinstance(func, Overload) or func.namespace != "aten":
        return False
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    return not is_view and not _NO_VALUES.search(name_of(func))


class Checker(_internals.DispatchMode):
    """`device` is the type of the device that plays the card."""

    def __init__(self, device: str, gpu: str, options: dict[str, Any]) -> None:
        super().__init__()
        self.device, self.gpu = device, gpu
        self.findings: dict[tuple[str, str], Finding] = {}
        self.outlines: list[Invocation] = []  # One of each kind, with meta tensors.
        self._seen: Counter[tuple[Any, ...]] = Counter()
        self.options, self._emulator = options, emulate(gpu, **options)._emulator
        # The card's backward pass has threads of its own.
        self._lock = threading.Lock()

    @_internals.uncompiled
    def __torch_dispatch__(
        self, func: Overload, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        live = Invocation.of(func, args, kwargs, self.device) if _gives_values(func) else None
        finding = None if live is None else self._to_check(live)
        if live is None or finding is None:
            return _internals.call(func, args, kwargs)
        inputs = dataclasses.replace(live.copy_to("cpu"), generator_state=self._state_for(live))
        result = _internals.call(func, args, kwargs)
        with self._lock:
            finding.add(inputs, self._compare(inputs, live.outcome(result)))
        return result

    def _to_check(self, live: Invocation) -> Finding | None:
        """Counts a call of the card's, and returns its finding if it is to be checked."""
        made_there = torch.device(live.kwargs.get("device") or "cpu").type == self.device
        if not (any(live.on_card) or made_there) or not all(map(_is_plain, live.tensors)):
            return None
        first = min(live.tensors, key=lambda x: not x.is_floating_point(), default=None)
        dtype = live.kwargs.get("dtype") or "default" if first is None else first.dtype
        key = name_of(live.func), str(dtype).removeprefix("torch.")
        if (kind := live.kind()) not in self._seen:
            self.outlines.append(live.holding([copied(x, "meta") for x in live.tensors]))
        return self.count(key, kind)

    def count(self, key: tuple[str, str], kind: tuple[Any, ...]) -> Finding | None:
        with self._lock:
            finding = self.findings.setdefault(key, Finding(*key))
            finding.calls += 1
            self._seen[kind] += 1
            return finding if self._seen[kind] <= CHECKS_OF_A_KIND else None

    def _state_for(self, live: Invocation) -> Tensor | None:
        if self.device != "cuda" or torch.Tag.nondeterministic_seeded not in live.func.tags:
            return None
        leaves = _internals.tree_leaves((live.args, live.kwargs))
        given = next((each for each in leaves if isinstance(each, torch.Generator)), None)
        return torch.cuda.get_rng_state() if given is None else given.get_state()

    def _compare(self, inputs: Invocation, of_card: list[Any]) -> Comparison:
        emulator, own, mode = self._emulator, inputs.copy_to("cpu"), Mode(Scope())
        emulator.tally, emulator.others = Tally(), Tally()
        mode.scope.add(Block(emulator, threading.Event()))
        try:
            with contextlib.ExitStack() as stack:
                if inputs.generator_state is not None:
                    generator = CardGenerator("cuda:0").set_state(inputs.generator_state)
                    stack.enter_context(drawing_from(generator))
                # An operator that falls back on the CPU's generator must not disturb the script.
                stack.enter_context(torch.random.fork_rng(devices=[]))
                stack.callback(setattr, running, "host_tensors", ())
                places = zip(own.tensors, own.on_card, strict=True)
                running.host_tensors = [x for x, on_card in places if not on_card]
                stack.enter_context(mode.pushed())
                result = own.run("cpu")
            difference = first_difference(of_card, own.outcome(result))
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            emulator.doubt(name_of(inputs.func), "refused")
            difference = f"the emulator raised {type(error).__name__}: {error}".splitlines()[0]
        return Comparison(difference, judge(emulator))

    def run_on_card(self, inputs: Invocation) -> list[Any]:
        """After the script has ended. Returns the outcome."""
        there = inputs.copy_to(self.device)
        if inputs.generator_state is not None:
            torch.cuda.set_rng_state(inputs.generator_state)
        return there.outcome(there.run(self.device))

    def difference_on(self, inputs: Invocation) -> str | None:
        return self._compare(inputs, self.run_on_card(inputs)).difference
