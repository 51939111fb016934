"""Runs an operator whose arguments look like an earlier call's by that call's script.

What a handler does follows from its arguments' types, layouts and numbers, and from the switches
that it reads. So a repeat needs only new tensors and their addresses. No tensor's values are kept.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from .._gemm import runner
from ._choice import REMEMBERED
from ._internals import is_cpu
from ._openmp import dismiss_workers
from ._recording import LibraryCall, Recording, Script, thread

if TYPE_CHECKING:
    from ._products import Emulator

# The allocator aligns a new tensor at least this well.
ALIGNMENT = 256
# Recording costs as much as a few calls, and many signatures never return: Adam's numbers change.
CALLS_BEFORE_RECORDING = 2

_PLAIN_TENSORS = frozenset((Tensor, nn.Parameter))
_PLAIN_VALUES = frozenset(
    (type(None), bool, int, str, torch.dtype, torch.device, torch.layout, torch.memory_format)
)


def _describe(values: Any, key: list[Any], tensors: list[Tensor], addresses: list[int]) -> bool:
    """Adds to the three lists. False for an argument that a script cannot take."""
    for x in values:
        kind = type(x)
        if kind in _PLAIN_TENSORS:
            try:
                address, offset = x.data_ptr(), x.storage_offset()
                key += x.dtype, x.shape, x.stride(), offset and offset * x.itemsize % ALIGNMENT
            except RuntimeError:  # It is not dense.
                return False
            if not (address and is_cpu(x)) or x.is_neg():
                return False
            tensors.append(x)
            addresses.append(address)
        elif kind is float:
            key += kind, x or x.hex()  # -0.0 equals 0.0, but is another argument.
        elif kind in _PLAIN_VALUES:
            key += kind, x
        elif kind is list and (not x or type(x[0]) in (int, bool)):
            key += kind, tuple(x)
        else:
            return False
    return True


class Replays:
    """The scripts of one run. Threads share them."""

    def __init__(self) -> None:
        self._scripts: dict[tuple[Any, ...], Script] = {}
        # How often each signature without a script has come. None if it can have none.
        self._calls: dict[tuple[Any, ...], int | None] = {}

    def run(
        self,
        emulator: "Emulator",
        key: list[Any],
        args: Any,
        kwargs: Any,
        handle: Callable[..., Any],
        given: tuple[Any, ...],
        hold: Callable[[Tensor], object] | None = None,
    ) -> Any:
        """Has the effect of `handle(*given)`, which runs an operator on `args` and `kwargs`.

        `key` has the operator's id, and then anything else that bears on it. For a composite on a
        virtual card, `hold` puts there what its parts would have returned.
        """
        if thread.recording is not None:
            return thread.recording.watch(key[0], handle, *given)
        tensors: list[Tensor] = []
        addresses: list[int] = []
        key.append(torch.get_default_dtype())
        if kwargs:
            key += kwargs
            args = *args, *kwargs.values()
        if not _describe(args, key, tensors, addresses):
            return handle(*given)
        signature = tuple(key)
        script = self._scripts.get(signature)
        if script is None or ((script.switches or script.twins) and not _holds(script, tensors)):
            return self._learn(signature, tensors, handle, given, hold is not None)
        try:
            return _play(script, emulator, tensors, addresses, hold)
        except ValueError:
            pass  # The library refuses tensors that overlap. The handler knows what to make of it.
        return handle(*given)

    def _learn(
        self,
        signature: Any,
        tensors: list[Tensor],
        handle: Callable[..., Any],
        given: Any,
        on_card: bool,
    ) -> Any:
        calls = self._calls.get(signature, 0)
        if calls is None:
            return handle(*given)
        if calls < CALLS_BEFORE_RECORDING:
            _store(self._calls, signature, calls + 1)
            return handle(*given)
        recording = Recording(tensors)
        result = recording.watch(signature[0], handle, *given)
        if script := recording.script(result, held_by_card=on_card):
            _store(self._scripts, signature, script)
        _store(self._calls, signature, 0 if script else None)
        return result


def _store(table: dict[Any, Any], key: Any, value: Any) -> None:
    if len(table) >= REMEMBERED:
        table.clear()
    table[key] = value


def _holds(script: Script, tensors: list[Tensor]) -> bool:
    for read, value in script.switches:
        if read() != value:
            return False
    return not script.twins or all(tensors[i] is tensors[j] for i, j in script.twins)


def _spare(call: LibraryCall, threads: int | None) -> tuple[memoryview, Callable[[], None]]:
    args = type(call.args).from_buffer_copy(call.args)
    return memoryview(args).cast("B").cast("P"), runner(call.function, args, threads, call.work)


def _play(
    script: Script,
    emulator: "Emulator",
    tensors: list[Tensor],
    addresses: list[int],
    hold: Callable[[Tensor], object] | None,
) -> Any:
    for make in script.makers:
        made = make()
        tensors.append(made)
        addresses.append(made.data_ptr())
    for call, places in script.calls:
        try:
            words, run = spare = call.spares.pop()
        except IndexError:
            words, run = spare = _spare(call, emulator.threads)
        for word, number, offset in places:
            words[word] = addresses[number] + offset
        if call.is_product and emulator.threads != 1:
            dismiss_workers()
        run()
        call.spares.append(spare)
    for call, _ in script.calls:
        (emulator.tally if call.is_product else emulator.others).add(call.counted, call.times)
    if hold is not None:
        for number in script.of_parts:
            hold(tensors[number])
    return script.result(tensors)
