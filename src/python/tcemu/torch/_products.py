"""The one place that all emulated work passes: it gets its plan, is observed and is counted."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

from .. import _c
from .._arrays import ArrayLike, as_array, viewed_tensor
from .._c import Role
from .._gemm import Gemm
from ._choice import Chooser
from ._internals import Overload, name_of
from ._launch import Launcher, Prepared, address_word
from ._openmp import dismiss_workers
from ._origin import Origin, inherited, is_backward, place, running_module
from ._placement import Device
from ._recipe import _products as recipe_products
from ._recording import LibraryCall, thread, unrepeatable
from ._registry import KERNELS, NATIVE
from ._replay import ALIGNMENT, Replays
from ._report import RAN_NATIVELY, Call, Doubt, NativeProductError, Tally
from ._switches import allows_tf32, library_switches, takes_f16_as_bf16

# Elements in one of the temporary arrays with which attention's exceptions are tracked.
_PIECE = 1 << 24

_Result = TypeVar("_Result")


class Work(Protocol):
    """A call of the C library on views of PyTorch's tensors. A product's is a Gemm."""

    def run(self) -> None: ...


@dataclass(slots=True, eq=False)
class Step:
    """Work as observers see it. The program reads its result after the last has returned."""

    call: Call
    module: str | None  # Its name within the outermost running module.
    backward: bool
    work: Work


# An observer calls `proceed` to have `step.work` run, and may look at it or change it before and
# after. The first in the list is the outermost.
Observer: TypeAlias = Callable[[Step, Callable[[], None]], None]


def require(condition: bool, message: str) -> None:
    """Refuses bad arguments with the exception that PyTorch uses."""
    if not condition:
        raise RuntimeError(message)


def pieces(shape: Sequence[int], elements: int) -> Iterator[tuple[slice, ...]]:
    """Cuts up a batch whose items have `elements` each, as little as keeps the pieces small."""
    cut = next((i for i in range(len(shape)) if math.prod(shape[i:]) * elements <= _PIECE), None)
    for index in np.ndindex(*shape[:cut]):
        yield tuple(slice(i, i + 1) for i in index)


def _alignment(*operands: ArrayLike | None) -> int:
    """As on the card, where only a view into a tensor can be badly aligned. 0 if none is."""
    offsets = 0
    for operand in operands:
        if isinstance(operand, Tensor):
            offsets |= int(operand.storage_offset()) * operand.element_size()
    return offsets & -offsets & (ALIGNMENT - 1)


class Emulator:
    """The state of one run."""

    def __init__(self, chooser: Chooser, *, strict: bool, threads: int | None) -> None:
        self.chooser = chooser
        self.strict = strict
        self.threads = threads
        self.launcher = Launcher(chooser, threads)
        self.replays = Replays()
        # Whether operators that hold no product are emulated. Only NVIDIA's are modelled.
        self.covers_others = chooser.vendor == "NVIDIA"
        # Runs those operators in this one's place, if it is set. Both may change within a block.
        self.for_others: Emulator | None = None
        self.tally = Tally()  # Of products.
        self.others = Tally()
        self.device: Device | None = None  # The virtual card that it serves, if it serves one.
        self.observers: list[Observer] = []
        # The observer that tracks exceptions, if there is one.
        self.tracker: Observer | None = None
        # Sees what each emulated operator returns, and may overwrite it.
        self.on_result: Callable[[Operation, Any], None] | None = None

    def may_repeat(self, products: bool) -> bool:
        """A script shows its products to nobody."""
        if not products:
            return self.covers_others and self.for_others is None
        return not (self.observers or self.on_result)

    def origin(self, name: str, tensors: Sequence[Tensor]) -> Origin:
        """Of the operator that is being dispatched. A derivative goes the way of its product."""
        recipe = self.chooser.recipe
        if origin := inherited():
            is_plain = not recipe.scales and origin.layer is None
            return origin if is_plain else recipe.derivative(origin, name, tensors)
        return Origin(
            running_module() if self.observers or self.on_result else None,
            place.fused,
            is_backward(),
            *recipe.converts(name, tensors),
        )

    def operation(self, name: str) -> "Operation":
        return Operation(self, name, self.origin(name, ()))

    def leave_native(self, name: str, tensors: list[Tensor]) -> None:
        if self.strict:
            kinds = {f"{x.dtype}, {x.layout}, on {x.device}" for x in tensors}
            raise NativeProductError(
                f"{name} ({'; '.join(sorted(kinds))}) is not emulated, and strict=True forbids "
                "running a matrix product natively"
            )
        unrepeatable()
        self.tally.add(name)

    def doubt(self, name: str, reason: str) -> None:
        """Lists an operator in the verdict. `reason` is a few words, such as "run eagerly"."""
        unrepeatable()
        self.others.add(Doubt(name, reason))

    def run(self, step: Step, count: int = 1) -> None:
        def proceed() -> None:
            if self.threads != 1:
                dismiss_workers()
            step.work.run()

        for observer in reversed(self.observers):
            proceed = functools.partial(observer, step, proceed)
        proceed()
        self.tally.add(step.call, count)


def _view(operand: ArrayLike | None) -> Any:
    return None if operand is None else as_array(operand)


def _as_recorded(gemm: Gemm, call: Call) -> tuple[LibraryCall, dict[int, Tensor]]:
    args = gemm.args()
    tensors = {
        address_word(args, name): viewed_tensor(array)
        for name, array in args.pointed_to.items()
        if array is not None
    }
    function = functools.partial(_c.matmul, gemm.unit, gemm.plan)
    bare, work = type(args).from_buffer_copy(args), gemm.d.size * gemm.a.shape[-1]
    return LibraryCall(function, bare, work, call, is_product=True), tensors


@dataclass(slots=True)
class Operation:
    """One call of a PyTorch operator, which may hold several products."""

    emulator: Emulator
    name: str
    origin: Origin
    out: Any = None  # What the result will be stored in: a tensor, or several.

    def finish(self, result: _Result) -> _Result:
        if self.emulator.on_result is not None:
            self.emulator.on_result(self, result)
        return result

    def as_fused(self) -> "Operation":
        """The same, for products that the GPU does not hand to its library as they stand."""
        origin = self.origin._replace(within=self.origin.within or self.name)
        return dataclasses.replace(self, origin=origin)

    def as_one(self, compute: Callable[[], _Result]) -> _Result:
        """Runs other operators, of which `on_result` sees only what they come to."""
        show, self.emulator.on_result = self.emulator.on_result, None
        try:
            result = compute()
        finally:
            self.emulator.on_result = show
        return self.finish(result)

    def call(self, overload: Overload, *args: Any) -> Any:
        """Runs another operator, which the card's kernel calls too, by its handler."""
        handler, part = KERNELS.get(overload), dataclasses.replace(self, out=None)
        result = handler.run(part, *args) if handler else NotImplemented
        if result is NotImplemented:
            self.emulator.doubt(name_of(overload), RAN_NATIVELY)
        return overload(*args) if result is NotImplemented or result is NATIVE else result

    def choose(
        self,
        kind: str,
        /,
        *,
        product: bool = False,
        loops: tuple[int, ...] | None = None,
        **fields: Any,
    ) -> Prepared:
        """Asks tcemu_`kind`_choose. The answer has the `call` that running it would count."""
        return self._prepare(kind, product, loops, fields)

    def _prepare(
        self, kind: str, product: bool, loops: tuple[int, ...] | None, fields: dict[str, Any]
    ) -> Prepared:
        pins: tuple[bool, bool] | None = None
        if product:
            alternate = self.emulator.chooser.vendor == "AMD" and takes_f16_as_bf16(self.name)
            pins = self.origin.converted, alternate
        name = self.origin.within or self.name
        return self.emulator.launcher.prepare(kind, name, pins, loops, fields)

    def launch(
        self,
        kind: str,
        /,
        *,
        varying: dict[str, Any] | None = None,
        product: bool = False,
        loops: tuple[int, ...] | None = None,
        count: int = 1,
        **fields: Any,
    ) -> Call:
        """Runs tcemu_`kind` as the card would. `fields` are those of its arguments.

        Those in `varying` do not bear on the choice. A `product` takes the run's pins, is shown to
        observers, and counts as `count` products whose shape is `loops`.
        """
        prepared = self._prepare(kind, product, loops, fields)
        work, emulator = prepared.bind(fields, varying), self.emulator
        if product:
            emulator.run(Step(prepared.call, self.origin.module, self.origin.backward, work), count)
        else:
            work.run()
            emulator.others.add(prepared.call)
        if thread.recording is not None:
            thread.recording.note(*work.as_recorded(product, count if product else 1))
        return prepared.call

    def _step(self, gemm: Gemm, role: Role, options: dict[str, int]) -> Step:
        emulator, (module, within, backward, converted, _) = self.emulator, self.origin
        name, chooser = within or self.name, emulator.chooser
        if gemm.a.dtype == np.float32:
            options.setdefault("allow_tf32", allows_tf32(name, chooser.vendor))
        elif gemm.a.dtype == np.float16 and chooser.vendor == "AMD":
            options.setdefault("bf16_alternate", takes_f16_as_bf16(name))
        call = chooser.settle(name, gemm, role=role, converted=converted, **options)
        gemm.threads = emulator.threads
        return Step(call, module, backward, gemm)

    def _multiply(self, gemm: Gemm, role: Role, options: dict[str, int]) -> None:
        step = self._step(gemm, role, options)
        self.emulator.run(step)
        if thread.recording is not None:
            thread.recording.note(*_as_recorded(gemm, step.call))

    def track(self, a: Tensor, b: Tensor, **options: int) -> None:
        """Tracks the exceptions of a product inside a launch, as one chain. It is not counted."""
        d = a.new_empty(*a.shape[:-1], b.shape[-1], dtype=torch.float32)
        if self.emulator.tracker is not None and d.numel():
            gemm = Gemm(self.emulator.chooser.placeholder, None, *map(_view, (a, b, d)))
            self.emulator.tracker(self._step(gemm, Role.ROLE_KERNEL_PART, options), gemm.run)

    def call_library(
        self,
        a: ArrayLike,
        b: ArrayLike,
        d: Tensor,
        *,
        c: Tensor | None = None,
        bias: Tensor | None = None,
        alpha: float = 1,
        beta: float = 1,
        scales: tuple[ArrayLike, ArrayLike, tuple[int, int, int]] | None = None,
        **options: Any,
    ) -> None:
        """Fills `d` as the card's GEMM library would. `options` are tcemu_library_options."""
        if not d.numel():
            return
        if (layer := self.origin.layer) is not None:
            recipe_products.multiply(self, layer, a, b, d, c, bias, alpha, beta, options)
            return
        arrays = _view(a), _view(b), _view(d), _view(c), _view(bias)
        gemm = Gemm(self.emulator.chooser.placeholder, None, *arrays, float(alpha), float(beta))
        if scales is not None:
            gemm.scale_a, gemm.scale_b = _view(scales[0]), _view(scales[1])
            gemm.scale_block = scales[2]
        options.update(library_switches(a.dtype), alignment=_alignment(a, b, bias, self.out))
        role = Role.ROLE_KERNEL_PART if self.origin.within else Role.ROLE_LIBRARY_CALL
        self._multiply(gemm, role, options)

    def chain(self, *operands: Tensor | None, matrix_unit: bool = True, **options: int) -> None:
        """One chain over k, where the GPU's own order is not known.

        `operands` are A, B and D, and then any C to start from and any bias to end with.
        """
        gemm = Gemm(self.emulator.chooser.placeholder, None, *map(_view, operands))
        if gemm.d.size:
            role = Role.ROLE_KERNEL_PART if matrix_unit else Role.ROLE_SCALAR_PART
            self._multiply(gemm, role, options)
