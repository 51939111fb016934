"""Every private name of PyTorch that tcemu uses, so that a new release can break only this file."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

import torch
from torch import Tensor, _ops, _prims_common
from torch._C._dynamo import eval_frame, guards
from torch._higher_order_ops.utils import _in_hop_compile
from torch.autograd import forward_ad
from torch.utils import _python_dispatch, _pytree

Overload: TypeAlias = _ops.OpOverload
HigherOrder: TypeAlias = _ops.HigherOrderOperator
Key: TypeAlias = torch._C.DispatchKey
CpuGenerator: TypeAlias = torch._C.Generator

_Function = TypeVar("_Function", bound=Callable[..., Any])

EXTENSION_FILE = torch._C.__file__

tree_leaves = _pytree.tree_leaves
tree_map = _pytree.tree_map
tree_map_only = _pytree.tree_map_only
suggest_memory_format = _prims_common.suggest_memory_format
attention_priority = torch._C._get_sdp_priority_order
# Where torch.backends.cuda asks whether a back end takes a call.
CAN_USE_FLASH = torch._C, "_can_use_flash_attention"
CAN_USE_EFFICIENT = torch._C, "_can_use_mem_efficient_attention"
mkldnn_enabled = torch._C._get_mkldnn_enabled
set_mkldnn_enabled = torch._C._set_mkldnn_enabled

# Operators


def name_of(operator: Overload | HigherOrder) -> str:
    return str(operator.__name__.partition(".")[0])


def is_view(overload: Overload) -> bool:
    """`reshape` and the like count as views even where they copy."""
    return overload.is_view or name_of(overload) == "_unsafe_view"


def forms_of(overload: Overload) -> Iterator[Overload]:
    """Itself, and the overloads that do the same in place or into `out`."""

    def inputs(each: Overload) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in each._schema.arguments if not x.is_out]

    in_place = getattr(torch.ops.aten, name_of(overload) + "_", None)
    for packet in filter(None, (overload.overloadpacket, in_place)):
        forms = (getattr(packet, name) for name in packet.overloads())
        yield from (form for form in forms if inputs(form) == inputs(overload))


def out_names(overload: Overload) -> tuple[str, ...]:
    return tuple(argument.name for argument in overload._schema.arguments if argument.is_out)


def named_arguments(overload: Overload, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The dispatcher leaves out the last arguments where they have their defaults."""
    given = zip(overload._schema.arguments, args, strict=False)
    return {argument.name: value for argument, value in given} | kwargs


def generator_address(generator: CpuGenerator) -> int:
    return int(generator._cdata)  # type: ignore[attr-defined]


def written_arguments(overload: Overload, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    given = named_arguments(overload, args, kwargs)
    # Batch norm's schemas do not say that it updates its running statistics.
    return [
        given.get(x.name)
        for x in overload._schema.arguments
        if (x.alias_info and x.alias_info.is_write) or x.name in ("running_mean", "running_var")
    ]


def result_names(overload: Overload) -> list[str]:
    return [result.name for result in overload._schema.returns]


def has_kernel(overload: Overload, key: Key) -> bool:
    name = overload.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


def run_kernel(overload: Overload, key: Key, /, *args: Any, **kwargs: Any) -> Any:
    return overload._op_dk(key, *args, **kwargs)


def call(overload: Overload, args: Any, kwargs: dict[str, Any]) -> Any:
    """A mode gets TorchScript's traced sizes as numbers, which most operators refuse."""
    try:
        # Calling a plain overload adds only a Python frame.
        return (overload._op if type(overload) is Overload else overload)(*args, **kwargs)
    except RuntimeError as error:
        if "Expected a value of type 'Tensor'" not in str(error):
            raise
    kinds = (argument.type for argument in overload._schema.arguments)
    given = (
        torch.as_tensor(x) if isinstance(kind, torch.TensorType) else x
        for x, kind in zip(args, kinds, strict=False)
    )
    return overload(*given, **kwargs)


def is_custom(overload: Overload) -> bool:
    """Whether it comes from torch.library.custom_op."""
    return overload._schema.name in torch._library.custom_ops.OPDEFS


def operators_with_kernel(key: str, pattern: str = "") -> Iterator[Overload]:
    """Those of aten in whose names the regular expression is found."""
    for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
        if name.startswith("aten::") and re.search(pattern, name):
            yield torch._library.utils.lookup_op(name)


@contextlib.contextmanager
def kernels_registered(key: str, kernels: list[tuple[Overload, Any]]) -> Iterator[None]:
    """Like Library.impl, but quicker, and it may cover a kernel that exists."""
    libraries: dict[str, Any] = {}
    try:
        for overload, kernel in kernels:
            space = overload.namespace
            if space not in libraries:
                libraries[space] = torch._C._dispatch_library("IMPL", space, "", __file__, 0)
            libraries[space].impl(overload.name(), key, kernel, True)
            overload._dispatch_cache.clear()
        yield
    finally:
        for library in libraries.values():
            library.reset()
        # The compiler's dispatcher remembers which kernels it found.
        for overload, _ in kernels:
            overload._dispatch_cache.clear()


def continue_below(overload: Overload, key: Key, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """From a kernel at `key`, which was given `keys`, goes on as if there were none."""
    return overload.redispatch(keys & torch._C._dispatch_keyset_full_after(key), *args, **kwargs)


def kernel_at(overload: Overload, key: str) -> Callable[..., Any]:
    """The one that is registered now. Like ours, it takes the dispatch keys first."""
    return cast(Callable[..., Any], torch.library.get_kernel(overload, key).call_boxed)


def dense_kernel(operator: HigherOrder) -> tuple[Callable[..., Any], bool]:
    """Also tells whether the kernel insists that no mode is active, as torch.cond's does."""
    kernel = operator.py_kernels[_ops.resolve_key(operator, Key.CPU)]
    return kernel, "_get_current_dispatch_mode" in inspect.unwrap(kernel).__code__.co_names


@contextlib.contextmanager
def attribute_set(owner: Any, name: str, value: Any) -> Iterator[None]:
    had, before = name in vars(owner), vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before) if had else delattr(owner, name)


# Dispatch

mode_stack = _python_dispatch._get_current_dispatch_mode_stack
push_mode = _python_dispatch._push_mode
pop_mode: Callable[[], Any] = _python_dispatch._pop_mode
without_modes = _python_dispatch._disable_current_modes
without_dispatch = torch._C._DisableTorchDispatch
# Within `__torch_dispatch__`, gives back the dispatch keys that the operator's caller had.
as_called = torch._C._RestorePythonTLSSnapshot  # type: ignore[attr-defined]
mode_count = torch._C._len_torch_dispatch_stack
mode_at = torch._C._get_dispatch_stack_at


def uncompiled(function: _Function) -> _Function:
    """Like torch.compiler.disable, but it costs a call nothing."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


class DispatchMode(_python_dispatch.TorchDispatchMode):
    """Its `__torch_dispatch__` must be `uncompiled`."""

    __init__: Callable[..., None]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def swap_modes(old: DispatchMode | None, new: DispatchMode | None) -> None:
    """The new one goes beneath the user's, and sets none of the flags that threads would share."""
    others = [pop_mode() for _ in range(mode_count() if old is not new else 0)]
    for each in new, *reversed(others):
        if each is not None and each is not old:
            push_mode(each)


@contextlib.contextmanager
def swapped(old: DispatchMode | None, new: DispatchMode | None) -> Iterator[None]:
    swap_modes(old, new)
    try:
        yield
    finally:
        swap_modes(new, old)


def is_faking() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def is_capturing() -> bool:
    """Whether torch.export, or torch.cond and its kin, are using the compiler to get a graph."""
    return torch.compiler.is_exporting() or _in_hop_compile()


def scripted_as(wrapper: Any, original: Any) -> None:
    """Has TorchScript compile the original in place of its wrapper."""
    wrapper.__prepare_scriptable__ = lambda: original


def compiler_stance_class() -> type:
    """Its field `stance` is what torch.compiler.set_stance sets."""
    from torch._dynamo.eval_frame import DynamoStance

    return DynamoStance


def compiled_entry() -> tuple[Any, str]:
    """Where a function from torch.compile finds what it calls first, with its compiler."""
    from torch._dynamo import eval_frame as frames

    return frames, "_callback_from_stance"


def is_wrapper(kind: type[Tensor]) -> bool:
    """Whether this subclass of Tensor runs its operators itself."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


# Autocast

_AUTOCAST = torch._C.DispatchKeySet(Key.AutocastCPU) | torch._C.DispatchKeySet(Key.AutocastCUDA)
# Where custom_fwd finds its function of a value, a device type and a dtype.
CUSTOM_CAST = torch.amp.autocast_mode, "_cast"
SCALER_ENABLED = "_enabled"


def without_autocast() -> contextlib.AbstractContextManager[Any]:
    return torch._C._ExcludeDispatchKeyGuard(_AUTOCAST)


@contextlib.contextmanager
def autocast_as_called() -> Iterator[None]:
    """Autocast is off in `__torch_dispatch__`. This gives it the state that the caller had."""
    with as_called():
        cpu, cuda = map(torch.is_autocast_enabled, ("cpu", "cuda"))
    exclude = torch._C._SetExcludeDispatchKeyGuard
    with exclude(Key.AutocastCPU, not cpu), exclude(Key.AutocastCUDA, not cuda):
        yield


def custom_cuda_casts() -> Iterator[tuple[Overload, torch.dtype]]:
    """What has been given to torch.library.register_autocast."""
    for definition in list(torch._library.custom_ops.OPDEFS.values()):
        if dtype := (
            definition._autocast_dtype.get("cuda")
            if hasattr(definition, "_autocast_dtype")
            else definition._autocast_cuda_dtype
        ):
            yield definition._opoverload, dtype


# Autograd

# Where backward() and autograd.grad find the function that starts the engine.
ENGINE = torch.autograd, "_engine_run_backward"
# The modules whose code runs an autograd.Function, a checkpoint or a dispatch mode for a node.
NODE_MODULES = r"torch\.(autograd\.function|utils\.checkpoint|_compile)"
running_node: Callable[[], Any] = torch._C._current_autograd_node
# Runs a function when the backward pass in progress has finished. If that fails, it is dropped.
after_backward = torch.autograd.Variable._execution_engine.queue_callback


# A virtual card replaces Tensor's own with a slower one.
is_cpu: Callable[[Tensor], bool] = vars(torch._C.TensorBase)["is_cpu"].__get__
# Takes a shape and strides, both plain tuples, and a dtype. The dispatcher does not see it.
allocate: Callable[..., Tensor] = guards._empty_strided_cpu  # type: ignore[attr-defined]


def base_of(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


share_storage: Callable[..., bool] = torch._C._is_alias_of  # type: ignore[attr-defined]


def is_transforming() -> bool:
    """Whether vmap, its kin or forward differentiation is at work, on tensors that look plain."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def has_forward_hooks(module: torch.nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def has_storage(tensor: torch.Tensor) -> bool:
    """Sparse tensors have none, nor have the wrappers of torch.func."""
    return torch._C._has_storage(tensor) and not torch._C._functorch.is_functorch_wrapped_tensor(
        tensor
    )
