"""Cuts one pass of a model into layers, and shows each layer's results to a visitor."""

import contextlib
import fnmatch
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor, nn

from .._arrays import Array, as_array
from ._internals import tree_leaves
from ._mode import is_dense
from ._products import Emulator, Operation
from .ops.attention import ATTENTION

# A pattern for modules' names, or their class.
LayerChoice: TypeAlias = str | type[nn.Module]


class LayerKey(NamedTuple):
    """What finds a layer again in another pass."""

    module: str | None
    operator: str  # Or the class of a chosen module.
    backward: bool
    call: int  # From 1.

    def name(self) -> str:
        words = [self.module or ("(no module)" if self.module is None else "(model)")]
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


@contextlib.contextmanager
def layers_shown(
    emulator: Emulator, modules: dict[str, nn.Module], visit: Visitor
) -> Iterator[None]:
    """A layer is a call of one of `modules`, or of an emulated operator outside them."""
    calls: Counter[tuple[str | None, str, bool]] = Counter()
    running: list[nn.Module] = []  # Of the chosen modules. Only the outermost is a layer.

    def show(layer: tuple[str | None, str, bool], result: Any) -> None:
        tensors = [each for each in tree_leaves(result) if isinstance(each, Tensor)]
        arrays = [as_array(x) for x in tensors if is_dense(x) and x.is_floating_point()]
        if arrays and not running:
            calls[layer] += 1
            visit(LayerKey(*layer, calls[layer]), arrays)

    def after_operator(op: Operation, result: Any) -> None:
        operator = op.name.replace(ATTENTION, "attention").removesuffix("_backward")
        if op.name == ATTENTION and isinstance(result, tuple):
            result = result[0]  # The others differ in shape from one back end to the next.
        show((op.origin.module, operator, op.origin.backward), result)

    def after_module(name: str, module: nn.Module, _args: Any, result: Any) -> None:
        del running[-1:]
        show((name, type(module).__name__, False), result)

    with contextlib.ExitStack() as undo:
        undo.callback(setattr, emulator, "on_result", emulator.on_result)
        emulator.on_result = after_operator
        for name, module in modules.items():
            undo.enter_context(module.register_forward_pre_hook(lambda x, _: running.append(x)))
            after = functools.partial(after_module, name)
            undo.enter_context(module.register_forward_hook(after, always_call=True))
        yield
