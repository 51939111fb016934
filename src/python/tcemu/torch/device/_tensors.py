"""What a script sees of a tensor's device, and how it moves tensors."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._internals import attribute_set, is_wrapper
from .._placement import running
from .._registry import aten
from ._internals import GROUP_TENSORS, LAZY_METHODS, PARSE_TO, Device, TensorBase
from ._marks import place_of, put, storages
from ._state import CPU, HOST, changes, cuda, index_of, making, sets, stands_in, thread
from ._weights import copy_of

Original = Callable[..., Any]
_to = TensorBase.to


def _seen(name: str, on_card: Callable[[int], Any]) -> None:
    """Makes a field of a tensor follow its mark."""
    real = vars(TensorBase)[name].__get__

    def read(x: Tensor) -> Any:
        index = HOST if running.index is not None else place_of(x)
        return real(x) if index == HOST else on_card(index)

    sets(Tensor, name, property(read))


_seen("device", cuda)
_seen("is_cuda", lambda _: True)
_seen("is_cpu", lambda _: False)


@stands_in(Tensor, "get_device")
@stands_in(torch, "get_device")
def _get_device(original: Original, x: Tensor) -> Any:
    index = place_of(x)
    return original(x) if index == HOST else index


def _send_back(source: int, gradients: Any, _results: Any) -> Any:
    return tuple(x if x is None or place_of(x) == source else moved(x, source) for x in gradients)


def moved(x: Tensor, index: int, dtype: Any = None, memory_format: Any = None) -> Tensor:
    """A copy there. The CPU does any conversion, as it does for a card."""
    source = place_of(x)
    if index != HOST and is_wrapper(type(x)):  # It must hear where its own tensors are to go.
        y: Tensor = aten._to_copy(x, device=cuda(index), dtype=dtype, memory_format=memory_format)
    else:
        y = put(making(HOST, copy_of, x, dtype, memory_format), index)
    if y.grad_fn is not None:
        y.grad_fn.register_hook(functools.partial(_send_back, source))
    return y


def _to_device(
    x: Tensor,
    /,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: Any = None,
) -> Any:
    index, source = index_of(device), place_of(x)
    is_moving = copy and thread.making is not None  # A subclass has passed on the call of `moved`.
    if index is None or is_moving or (index == source and not x.is_meta):
        device = device if index is None else CPU
        return _to(x, device, dtype, non_blocking, copy, memory_format=memory_format)
    if not non_blocking:
        return moved(x, index, dtype, memory_format)
    # A transfer that does not block has the card convert, and fills pinned memory.
    if source == HOST:
        return _to(moved(x, index, None, memory_format), CPU, dtype)
    y = moved(_to(x, CPU, dtype), index, None, memory_format)
    return pinned(y) if index == HOST else y


@stands_in(Tensor, "to")
def _tensor_to(original: Original, x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    first = args[0] if args else kwargs.get("device", kwargs.get("tensor"))
    if first is None or isinstance(first, torch.dtype):
        return original(x, *args, **kwargs)
    if isinstance(first, Tensor):
        kwargs.pop("tensor", None)
        args = first.device, first.dtype, *args[1:]
    return _to_device(x, *args, **kwargs)


@stands_in(Tensor, "cuda")
def _cuda(
    _original: Original, x: Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> Any:
    index = index_of("cuda" if device is None else device)
    if index is None or index == HOST:
        raise RuntimeError("Invalid device, must be cuda device")
    return _to_device(x, index, None, non_blocking, **options)


@stands_in(Tensor, "cpu")
def _cpu(_original: Original, x: Tensor, **options: Any) -> Any:
    return _to_device(x, CPU, **options)


@stands_in(Tensor, "type_as")
def _type_as(_original: Original, x: Tensor, other: Tensor) -> Any:
    return _to_device(x, other.device, other.dtype)


@stands_in(*PARSE_TO)
def _parse_to(original: Original, *args: Any, **kwargs: Any) -> Any:
    """For a module's `to`."""
    if args and isinstance(args[0], Tensor):
        args = args[0].device, args[0].dtype, *args[1:]
    elif args and type(args[0]) is int:
        args = Device("cuda", args[0]), *args[1:]
    elif type(kwargs.get("device")) is int:
        kwargs["device"] = Device("cuda", kwargs["device"])
    return original(*args, **kwargs)


@stands_in(Tensor, "numpy")
def _numpy(original: Original, x: Tensor, *, force: bool = False) -> Any:
    index = place_of(x)
    if index != HOST and not force:
        raise TypeError(
            f"can't convert {cuda(index)} device type tensor to numpy. Use Tensor.cpu() to copy "
            "the tensor to host memory first."
        )
    return original(x if index == HOST else x.detach().cpu(), force=force)


@stands_in(Tensor, "record_stream")
def _record_stream(_original: Original, _x: Tensor, _stream: Any) -> None:
    """Every operator has finished when it returns."""


def pinned(x: Tensor) -> Tensor:
    for storage in storages(x):
        storage.tcemu_pinned = True
    return x


@stands_in(Tensor, "is_pinned")
def _is_pinned(_original: Original, x: Tensor, device: Any = None) -> bool:
    return any(hasattr(storage, "tcemu_pinned") for storage in storages(x))


@stands_in(Tensor, "pin_memory")
def _pin_memory(_original: Original, x: Tensor, device: Any = None) -> Tensor:
    if not x.is_cpu:
        raise RuntimeError(f"cannot pin '{x.type()}' only dense CPU tensors can be pinned")
    return x if x.is_pinned() else pinned(x.clone())


@stands_in(torch, "ctc_loss")
def _ctc_loss(original: Original, log_probs: Tensor, *args: Any, **kwargs: Any) -> Any:
    """C++ copies the targets and their lengths to the card, where it can tell that they are not."""
    given = (x.to(log_probs.device) if isinstance(x, Tensor) else x for x in args)
    return original(log_probs, *given, **kwargs)


@stands_in(torch, "where")
def _where(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """C++ puts a number on the other operand's device. A card refuses one that overflows there."""
    for x, number in itertools.permutations(args[1:], 2):
        if isinstance(x, Tensor) and isinstance(number, (int, float)) and x.is_cuda:
            torch.scalar_tensor(number, dtype=torch.result_type(x, number), device=x.device)
    return original(*args, **kwargs)


@stands_in(*GROUP_TENSORS)
def _group_tensors(original: Original, lists: Any, with_indices: bool = False) -> Any:
    """Optimisers and gradient clipping choose their kernels by the devices in this one's keys."""
    members = defaultdict(list)
    for i, x in enumerate(lists[0] if lists else ()):
        members[HOST if x is None else place_of(x)].append(i)
    if members.keys() <= {HOST}:
        return original(lists, with_indices)
    groups = {}
    for index, chosen in members.items():
        part = [[each[i] for i in chosen] if each else [] for each in lists]
        for (device, dtype), (tensors, places) in original(part, with_indices).items():
            key = device if index == HOST else cuda(index), dtype
            groups[key] = tensors, [chosen[i] for i in places]
    return groups


def _allow_on_lazy_parameters() -> Any:
    allowed = getattr(*LAZY_METHODS)
    stand_ins = [getattr(Tensor, each.__name__, each) for each in allowed]
    return attribute_set(*LAZY_METHODS, allowed + stand_ins)


changes.changes.append(_allow_on_lazy_parameters)
