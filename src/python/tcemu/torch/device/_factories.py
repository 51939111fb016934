"""Functions that make tensors: `device=`, default devices and `pin_memory=`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._internals import attribute_set
from .._narrowing import refilled
from ._internals import CONSTRUCTORS, MAKE_WRAPPER, Device, default_device
from ._marks import place_of, put
from ._state import CPU, HOST, changes, index_of, making, stands_in
from ._tensors import moved, pinned

Original = Callable[..., Any]

# They fill a tensor on the CPU, and then copy it to its device.
_SPARSE = "coo", "compressed", "csr", "csc", "bsr", "bsc"
_FROM_DATA = "tensor", "as_tensor", "asarray", *(f"sparse_{each}_tensor" for each in _SPARSE)
_NEW = {name for name, each in vars(torch).items() if callable(each) and each in CONSTRUCTORS}
_LIKE = [f"{name}_like" for name in ["empty", "zeros", "ones", "full", "rand", "randn", "randint"]]
_METHODS = [f"new_{name}" for name in ["empty", "empty_strided", "zeros", "ones", "full"]]


def _make(original: Original, device: Any, args: Any, kwargs: Any) -> Any:
    index = index_of(device)
    if index is None:
        return original(*args, **kwargs)
    pins = kwargs.pop("pin_memory", False)
    if pins and index != HOST:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    result = making(index, original, *args, **{**kwargs, "device": CPU})
    return pinned(result) if pins else result


def _asked_for(kwargs: Any, otherwise: Any = None) -> Any:
    device = kwargs.get("device")
    if device is None:
        device = default_device() if otherwise is None else otherwise
    return device


@stands_in(torch, *sorted(_NEW.difference(_FROM_DATA)))
@stands_in(torch.fft, "fftfreq", "rfftfreq")
def _new(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    device, out = _asked_for(kwargs), kwargs.get("out")
    if device is None:
        device = CPU if out is None else out.device
    return _make(original, device, args, kwargs)


@stands_in(torch, *_LIKE, "normal")
@stands_in(Tensor, *_METHODS)
def _like(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device")
    if device is None and kwargs.get("pin_memory"):
        device = args[0].device if args and isinstance(args[0], Tensor) else CPU
    return original(*args, **kwargs) if device is None else _make(original, device, args, kwargs)


def _last_tensor(args: Any, kwargs: Any) -> Tensor | None:
    return next((x for x in reversed((*args, *kwargs.values())) if isinstance(x, Tensor)), None)


def _data_in(args: Any, kwargs: Any) -> Any:
    given = next((x for x in args if not isinstance(x, Tensor)), None)
    return kwargs.get("data", kwargs.get("obj", given))


def _from_data(original: Original, device: Any, args: Any, kwargs: Any, *, copies: bool) -> Any:
    index = index_of(device)
    if index is None:
        return original(*args, **kwargs)
    if kwargs.get("pin_memory") and index != HOST:
        raise RuntimeError("Can't pin tensor constructed for a cuda device")
    # The card converts data that it has already, and the CPU any other.
    data = _last_tensor(args, kwargs)
    is_there = data is not None and place_of(data) == index
    result = _make(original, device if is_there else CPU, args, kwargs)
    refilled(result, _data_in(args, kwargs))
    if copies:
        return put(result, index)
    if place_of(result) == index:
        return result
    # The result may share the data, or be the leaf that was asked for.
    if kwargs.get("requires_grad") and result.is_leaf:
        return moved(result.detach(), index).requires_grad_()
    return moved(result, index)


@stands_in(torch, *_FROM_DATA)
def _filled(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    device = _asked_for(kwargs)
    if device is None:
        data = _last_tensor(args, kwargs)
        device = CPU if data is None else data.device
    return _from_data(original, device, args, kwargs, copies=original.__name__ == "tensor")


@stands_in(torch.nested, "nested_tensor")
def _nested(original: Original, tensors: Any, /, **kwargs: Any) -> Any:
    if kwargs.get("layout") is torch.jagged:  # That kind is made in Python.
        return original(tensors, **kwargs)
    device = _asked_for(kwargs)
    if device is None:
        device = tensors[0].device if len(tensors) and isinstance(tensors[0], Tensor) else CPU
    return _from_data(original, device, (tensors,), kwargs, copies=False)


@stands_in(Tensor, "new_tensor")
def _new_tensor(original: Original, x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    return _from_data(original, _asked_for(kwargs, x.device), (x, *args), kwargs, copies=True)


@stands_in(Tensor, "new")
def _legacy_new(original: Original, x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    index = place_of(x)
    if index == HOST:
        return original(x, *args, **kwargs)
    kwargs.pop("device", None)
    y = refilled(making(HOST, original, x, *args, **kwargs), _data_in(args, kwargs))
    shares = args and isinstance(args[0], (Tensor, torch.UntypedStorage, torch.TypedStorage))
    return y if shares else put(y, index)


def _wrappers_on_the_card() -> Any:
    """A subclass that wraps a tensor copies its device, which to C++ must stay the CPU."""
    original = getattr(*MAKE_WRAPPER)

    def make_wrapper(*args: Any, **kwargs: Any) -> Any:
        device = next((each for each in args if type(each) is Device), kwargs.get("device"))
        index = None if device is None else index_of(device)
        if index is None or index == HOST:
            return original(*args, **kwargs)
        if "device" in kwargs:
            kwargs["device"] = CPU
        return put(original(*(CPU if each is device else each for each in args), **kwargs), index)

    return attribute_set(*MAKE_WRAPPER, staticmethod(make_wrapper))


changes.changes.append(_wrappers_on_the_card)
