"""Every private name of PyTorch that tcemu uses, so that a new release can break only this file."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch import Tensor, _ops, _prims_common
from torch.utils import _python_dispatch, _pytree

Overload: TypeAlias = _ops.OpOverload
Key: TypeAlias = torch._C.DispatchKey
DispatchMode: TypeAlias = _python_dispatch.TorchDispatchMode

EXTENSION_FILE = torch._C.__file__

tree_leaves = _pytree.tree_leaves
tree_map = _pytree.tree_map
tree_map_only = _pytree.tree_map_only
argument_leaves = _pytree.arg_tree_leaves
suggest_memory_format = _prims_common.suggest_memory_format
mkldnn_enabled = torch._C._get_mkldnn_enabled
set_mkldnn_enabled = torch._C._set_mkldnn_enabled

# Operators


def name_of(overload: Overload) -> str:
    return str(overload.overloadpacket.__name__)


def forms_of(overload: Overload) -> Iterator[Overload]:
    """Itself, and the overloads that do the same in place or into `out`."""

    def inputs(each: Overload) -> list[str]:
        return [argument.name for argument in each._schema.arguments if argument.name != "out"]

    in_place = getattr(torch.ops.aten, name_of(overload) + "_", None)
    for packet in filter(None, (overload.overloadpacket, in_place)):
        forms = (getattr(packet, name) for name in packet.overloads())
        yield from (form for form in forms if inputs(form) == inputs(overload))


def has_kernel(overload: Overload, key: Key) -> bool:
    name = overload.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


def run_kernel(overload: Overload, key: Key, /, *args: Any, **kwargs: Any) -> Any:
    return overload._op_dk(key, *args, **kwargs)


def is_custom(overload: Overload) -> bool:
    """Whether it comes from torch.library.custom_op."""
    return overload._schema.name in torch._library.custom_ops.OPDEFS


def close_library(library: torch.library.Library) -> None:
    library._destroy()


# Dispatch

mode_stack = _python_dispatch._get_current_dispatch_mode_stack
push_mode = _python_dispatch._push_mode
pop_mode: Callable[[], Any] = _python_dispatch._pop_mode
without_modes = _python_dispatch._disable_current_modes


def is_wrapper(kind: type[Tensor]) -> bool:
    """Whether this subclass of Tensor runs its operators itself."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


def without_autocast() -> contextlib.AbstractContextManager[Any]:
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(Key.AutocastCPU))


# Autograd


def is_transforming() -> bool:
    """Under torch.func or forward-mode differentiation, which a plain autograd.Function refuses."""
    return (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


def running_node_number() -> int | None:
    """That of the autograd node whose backward is running, if one is."""
    node = torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())


def newest_node_number() -> int:
    return int(torch._C._autograd._get_sequence_nr()) - 1
