"""Classes that a script calls or compares with: generators, devices, torch.cuda.FloatTensor."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._generator import CardGenerator
from .._internals import CpuGenerator
from .._narrowing import refilled
from ._internals import Device, scripted_like
from ._marks import place_of, put
from ._state import CPU, HOST, cards, index_of, sets, stands_in, thread
from ._streams import Event, Stream

Original = Callable[..., Any]
_KINDS = ["Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double", "Bool"]


class _StandIn(type):
    """A class in place of one that C++ defines, which cannot be changed."""

    real: Any
    make: Callable[..., Any]
    includes: Callable[[Any], bool]

    def __new__(cls, name: str, bases: tuple[type, ...], fields: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, fields)
        # A subclass of a stand-in is one of the real class.
        bases = tuple(each.real if isinstance(each, _StandIn) else each for each in bases)
        return type(bases[0])(name, bases, fields)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return (cls.make if cards else cls.real)(*args, **kwargs)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real, name)

    def __instancecheck__(cls, value: Any) -> bool:
        return cls.includes(value)

    def __subclasscheck__(cls, kind: type) -> bool:
        return kind is cls or issubclass(kind, cls.real)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.real

    def __hash__(cls) -> int:
        return hash(cls.real)


def _stand_in(owner: Any, name: str, make: Any, *, also: Any = (), **fields: Any) -> Any:
    """Instances of the real class and of `also` count as its own, unless `includes` is given."""
    real = getattr(owner, name)
    fields = {"includes": lambda x: isinstance(x, (real, also)), **fields}
    fields.update(real=real, make=make, __module__=owner.__name__, __doc__=real.__doc__)
    made = _StandIn(name, (), fields)
    scripted_like(made, real)
    sets(owner, name, made)
    return made


def _generator(device: Any = "cpu") -> Any:
    if index_of(device) in (None, HOST):
        return CpuGenerator(device)
    return CardGenerator(_device(device))


def _device(*args: Any, **kwargs: Any) -> Device:
    numbered = len(args) == 1 and not kwargs and type(args[0]) is int
    return Device("cuda", *args) if numbered else Device(*args, **kwargs)


def _for_any_device(real: Any, own: Any, device: Any = None, **options: Any) -> Any:
    if device is not None and index_of(device) in (None, HOST):
        return real(device, **options)
    return own(**options) if own is Event else own(device, **options)


_stand_in(torch, "Generator", _generator)
for _own in Stream, Event:
    _make = functools.partial(_for_any_device, getattr(torch, _own.__name__), _own)
    _stand_in(torch, _own.__name__, _make, also=_own)
# Where C++ knows of no CUDA, it does not take torch.device(0) for a card.
if not torch.backends.cuda.is_built():
    _stand_in(torch, "device", _device)


def _legacy_tensor(host_type: Any, *args: Any, device: Any = None) -> Any:
    index = index_of("cuda" if device is None else device)
    if index is None or index == HOST:
        raise RuntimeError(f"legacy constructor expects device type: cuda but got {device}")
    return put(refilled(host_type(*args), args[0] if args else None), index)


def _is_legacy_tensor(dtype: torch.dtype, x: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype is dtype and x.layout is torch.strided and x.is_cuda


# Each name of a type of tensor, with its dtype and whether it is the card's.
_TYPES: dict[Any, tuple[torch.dtype, bool]] = {}
for _kind in _KINDS:
    _name = f"{_kind}Tensor"
    _host_type = getattr(torch, _name)
    _dtype = _host_type.dtype
    _card_type = _stand_in(
        torch.cuda,
        _name,
        functools.partial(_legacy_tensor, _host_type),
        includes=functools.partial(_is_legacy_tensor, _dtype),
    )
    _TYPES[_host_type] = _TYPES[f"torch.{_name}"] = _dtype, False
    _TYPES[_card_type] = _TYPES[f"torch.cuda.{_name}"] = _dtype, True


@stands_in(Tensor, "type")
def _type(original: Original, x: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    index = place_of(x)
    if dtype is None:
        return original(x) if index == HOST else original(x).replace("torch.", "torch.cuda.", 1)
    if dtype is Tensor:
        dtype = original(torch.empty(0, device=CPU))
    if dtype not in _TYPES:
        return original(x, dtype, non_blocking)
    dtype, is_cuda = _TYPES[dtype]
    device = (thread.current if index == HOST else index) if is_cuda else CPU
    return x.to(device, dtype, non_blocking)


@stands_in(torch, "set_default_tensor_type")
def _set_default_tensor_type(original: Original, kind: Any, /) -> None:
    if kind not in _TYPES:
        original(kind)
        return
    dtype, is_cuda = _TYPES[kind]
    torch.set_default_dtype(dtype)
    torch.set_default_device("cuda" if is_cuda else None)
