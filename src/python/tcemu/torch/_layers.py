"""Cuts one pass of a model into layers, and shows each layer's results to a visitor."""

import contextlib
import fnmatch
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import torch
from torch import Tensor, nn

from .._arrays import Array, as_array
from ._internals import attribute_set, is_wrapper, tree_leaves
from ._mode import is_strided_on_cpu
from ._products import Emulator, Operation
from .ops.attention import ATTENTION

# A pattern for modules' names, or their class.
LayerChoice: TypeAlias = str | type[nn.Module]

# The names of layers whose module has none.
NO_MODULE, WHOLE_MODEL = "(no module)", "(model)"


class LayerKey(NamedTuple):
    """What finds a layer again in another pass."""

    module: str | None
    operator: str  # Or the class of a chosen module.
    backward: bool
    call: int  # From 1.

    def name(self) -> str:
        words = [self.module or (NO_MODULE if self.module is None else WHOLE_MODEL)]
        words += ["backward"] * self.backward + [f"#{self.call}"] * (self.call > 1)
        return " ".join(words)


# The arrays are views of the layer's results, so a visitor can overwrite them.
Visitor: TypeAlias = Callable[[LayerKey, list[Array]], None]


def _chooses(choice: LayerChoice, name: str, module: nn.Module) -> bool:
    if isinstance(choice, str):
        return name == choice or fnmatch.fnmatchcase(name, choice)
    return isinstance(module, choice)


def chosen_modules(model: object, choices: Iterable[LayerChoice]) -> dict[str, nn.Module]:
    """Recurrent layers are always among them: a GPU runs each as one kernel."""
    modules = dict(model.named_modules()) if isinstance(model, nn.Module) else {}
    chosen = {name: each for name, each in modules.items() if _chooses(nn.RNNBase, name, each)}
    for choice in choices:
        if not isinstance(choice, str | type):
            raise TypeError(f"layers holds patterns of names and classes, not {choice!r}")
        if not modules:
            raise TypeError("layers needs a model that is a torch.nn.Module")
        found = {name: each for name, each in modules.items() if _chooses(choice, name, each)}
        if not found:
            raise ValueError(f"no module of the model matches {choice!r}: see its named_modules()")
        chosen.update(found)
    return chosen


def is_plain(x: Any) -> TypeGuard[Tensor]:
    """Whether it is a tensor whose values lie in its own memory."""
    return isinstance(x, Tensor) and not is_wrapper(type(x)) and is_strided_on_cpu(x)


def layer_operator(name: str) -> str:
    """Attention has one name under every back end."""
    return "attention" if ATTENTION in name else name.removesuffix("_backward")


@contextlib.contextmanager
def layers_shown(
    emulator: Emulator,
    modules: dict[str, nn.Module],
    visit: Visitor,
    between: Emulator | None,
    result_types: Counter[torch.dtype],
) -> Iterator[None]:
    """A layer is a call of one of `modules`, or of an emulated product outside them.

    If there is a `between`, it runs the other operators that lie outside the layers.
    `result_types` counts the elements of all products' results.
    """
    calls: Counter[tuple[str | None, str, bool]] = Counter()
    running: list[nn.Module] = []  # Of the chosen modules. Only the outermost is a layer.
    covers_others = emulator.covers_others

    def hand_others_to(other: Emulator | None) -> None:
        emulator.for_others = other
        emulator.covers_others = other.covers_others if other else covers_others

    def numbers_in(result: Any) -> list[Tensor]:
        tensors = (each for each in tree_leaves(result) if isinstance(each, Tensor))
        return [x for x in tensors if is_strided_on_cpu(x) and x.is_floating_point()]

    def show(layer: tuple[str | None, str, bool], tensors: list[Tensor]) -> None:
        if tensors and not running:
            calls[layer] += 1
            visit(LayerKey(*layer, calls[layer]), list(map(as_array, tensors)))

    def after_operator(op: Operation, result: Any) -> None:
        if op.name == ATTENTION and isinstance(result, tuple):
            result = result[0]  # The others differ in shape from one back end to the next.
        tensors = numbers_in(result)
        if tensors:
            result_types[tensors[0].dtype] += tensors[0].numel()
        show((op.origin.module, layer_operator(op.name), op.origin.backward), tensors)

    def before_module(module: nn.Module, _args: Any) -> None:
        running.append(module)
        hand_others_to(None)

    def after_module(name: str, module: nn.Module, _args: Any, result: Any) -> None:
        del running[-1:]
        hand_others_to(None if running else between)
        show((name, type(module).__name__, False), numbers_in(result))

    with contextlib.ExitStack() as undo:
        undo.enter_context(attribute_set(emulator, "on_result", after_operator))
        undo.callback(hand_others_to, None)
        hand_others_to(between)
        for name, module in modules.items():
            undo.enter_context(module.register_forward_pre_hook(before_module))
            after = functools.partial(after_module, name)
            undo.enter_context(module.register_forward_hook(after, always_call=True))
        yield
