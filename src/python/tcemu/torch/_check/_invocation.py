"""One call of an operator, in a form that can be run again on either side."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from .. import _internals
from .._internals import Overload

# Views keep their offset from this alignment, since kernels are chosen by it.
_ALIGNMENT = 256
# Results that only a backward kernel reads, and in which the card leaves what it likes.
_SCRATCH = {"cum_seq_q", "cum_seq_k", "philox_seed", "philox_offset", "rng_state", "unused"}
_SCRATCH |= {"debug_attn_mask", "reserve"}


def extent(tensor: Tensor) -> tuple[int, int]:
    """In elements: its offset from the last aligned address, and the length from there on."""
    offset = int(tensor.storage_offset()) % (_ALIGNMENT // tensor.element_size())
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return offset, offset + reach + 1 if tensor.numel() else offset


def copied(tensor: Tensor, device: str) -> Tensor:
    """With the same strides and alignment."""
    if not tensor.numel():
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)
    offset, length = extent(tensor)
    flat = tensor.detach().as_strided([length], [1], tensor.storage_offset() - offset)
    return flat.to(device, copy=True).as_strided(tensor.shape, tensor.stride(), offset)


@dataclasses.dataclass(frozen=True)
class Slot:
    """Stands for one of an invocation's tensors among its arguments."""

    index: int


@dataclasses.dataclass(frozen=True)
class Invocation:
    func: Overload
    args: Any
    kwargs: dict[str, Any]
    tensors: list[Tensor]
    on_card: list[bool]  # A card's operator may take a CPU tensor, as a scalar or as indices.
    generator_state: Tensor | None = None

    @classmethod
    def of(cls, func: Overload, args: Any, kwargs: dict[str, Any], device: str) -> "Invocation":
        """It holds the caller's own tensors, not copies."""
        tensors: dict[int, Tensor] = {}

        def slot(tensor: Tensor) -> Slot:
            tensors.setdefault(id(tensor), tensor)
            return Slot(list(tensors).index(id(tensor)))

        args, kwargs = _internals.tree_map_only(Tensor, slot, (args, kwargs))
        found = list(tensors.values())
        return cls(func, args, kwargs, found, [x.device.type == device for x in found])

    def holding(self, tensors: list[Tensor]) -> "Invocation":
        return dataclasses.replace(self, tensors=tensors)

    def copy_to(self, device: str) -> "Invocation":
        places = (device if moves else "cpu" for moves in self.on_card)
        return self.holding(list(map(copied, self.tensors, places)))

    def size(self) -> int:
        return sum(extent(x)[1] for x in self.tensors)

    def kind(self) -> tuple[Any, ...]:
        """Calls of one kind run the same kernel. A float such as a learning rate has no say."""
        leaves = _internals.tree_leaves((self.args, self.kwargs))
        layouts = ((x.dtype, x.shape, x.stride(), extent(x)[0]) for x in self.tensors)
        others = (x for x in leaves if isinstance(x, (int, str, Slot, torch.dtype)))
        return self.func, *layouts, *others

    def run(self, device: str, generator: torch.Generator | None = None) -> Any:
        def argument(value: Any) -> Any:
            if isinstance(value, torch.device):
                return torch.device(device if value.type != "cpu" else "cpu")
            if isinstance(value, torch.Generator):
                return generator
            return self.tensors[value.index] if isinstance(value, Slot) else value

        args, kwargs = _internals.tree_map(argument, (self.args, self.kwargs))
        return _internals.call(self.func, args, kwargs)

    def kept_results(self) -> list[int]:
        names = _internals.result_names(self.func)
        return [index for index, name in enumerate(names) if name not in _SCRATCH]

    def written(self) -> list[int]:
        slots = _internals.written_arguments(self.func, self.args, self.kwargs)
        return [each.index for each in _internals.tree_leaves(slots) if each is not None]

    def outcome(self, result: Any) -> list[Any]:
        """After running: the results, and the arguments that the operator may have written to."""
        if len(_internals.result_names(self.func)) > 1:
            result = [result[index] for index in self.kept_results()]
        return [*_internals.tree_leaves(result), *(self.tensors[i] for i in self.written())]

    def source(self, tensor_source: Callable[[int], str]) -> str:
        """The call as Python code."""

        def text(value: Any) -> str:
            if isinstance(value, Slot):
                return tensor_source(value.index)
            if isinstance(value, (list, tuple)):
                return f"[{', '.join(map(text, value))}]"
            if isinstance(value, float) and not math.isfinite(value):
                return f"float('{value}')"
            if isinstance(value, torch.device):
                return f"torch.device('{value.type}')"
            return "None" if isinstance(value, torch.Generator) else repr(value)

        def words() -> Iterator[str]:
            yield from map(text, self.args)
            yield from (f"{name}={text(value)}" for name, value in self.kwargs.items())

        return f"torch.ops.{self.func}({', '.join(words())})"


def codes(tensor: Tensor) -> Tensor:
    """A row of bytes for each element, in row-major order."""
    dense = tensor.detach().cpu().resolve_conj().clone(memory_format=torch.contiguous_format)
    return dense.view(-1).view(torch.uint8).view(-1, tensor.element_size())


def _layout(tensor: Tensor) -> list[int]:
    return [step for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n > 1]


def first_difference(of_card: list[Any], emulated: list[Any]) -> str | None:
    """In words, or None if every byte agrees, and every stride."""
    for number, (wanted, got) in enumerate(zip(of_card, emulated, strict=True)):
        if not isinstance(wanted, Tensor) or not wanted.numel():
            continue
        if not isinstance(got, Tensor) or (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {number} is not {wanted.dtype} {list(wanted.shape)}, as the card's is"
        wrong = (codes(wanted) != codes(got)).any(1).nonzero().flatten()
        if len(wrong):
            first = int(wrong[0])
            card, ours = (x.detach().cpu().flatten()[first].item() for x in (wanted, got))
            where = f"{len(wrong)} of {wanted.numel()} elements of result {number} differ"
            return f"{where}; element {first} is {card!r} on the card and {ours!r} emulated"
        if _layout(wanted) != _layout(got):
            return f"result {number} has strides {got.stride()}, and the card's {wanted.stride()}"
    return None
