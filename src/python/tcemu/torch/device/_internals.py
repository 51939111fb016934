"""The private names of PyTorch that only the virtual card uses, or stands in for."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch._subclasses import fake_tensor
from torch.utils import _device

from .._internals import Key, Overload

Device = torch.device
TensorBase: Any = torch._C.TensorBase
StorageBase: Any = torch._C.StorageBase
without_torch_function = torch._C.DisableTorchFunction
unsaved: Callable[[Any], Any] = torch.utils.hooks.unserializable_hook
functorch: Any = torch._C._functorch
copy_on_write = torch._lazy_clone
TRUNCATED_NORMAL = nn.init, "_no_grad_trunc_normal_"

# torch.cuda and torch.accelerator are written over these functions of torch._C. Standing in for
# them also serves a script that has bound the public ones to names of its own.
_DRIVER = {
    "device_count": "_cuda_getDeviceCount",
    "current_device": "_cuda_getDevice _accelerator_getDeviceIndex",
    "set_device": "_cuda_setDevice _accelerator_setDeviceIndex",
    "exchange_device": """_cuda_exchangeDevice _cuda_maybeExchangeDevice _accelerator_exchangeDevice
        _accelerator_maybeExchangeDevice cuda._exchange_device cuda._maybe_exchange_device""",
    "accelerator": "_get_accelerator _accelerator_getAccelerator",
    "properties": "cuda._get_device_properties",
    "architectures": "_cuda_getArchFlags",
    "current_stream": "_accelerator_getStream",
    "set_stream": "_accelerator_setStream",
    "raw_stream": "_cuda_getCurrentRawStream",
    "memory_statistics": "_cuda_memoryStats _accelerator_getDeviceStats",
    "memory_info": "_accelerator_getMemoryInfo",
    "reset_peaks": "_cuda_resetPeakMemoryStats _accelerator_resetPeakStats",
    "reset_totals": "_cuda_resetAccumulatedMemoryStats _accelerator_resetAccumulatedStats",
    "empty_cache": "_cuda_emptyCache _accelerator_emptyCache",
    "set_memory_fraction": "_cuda_setMemoryFraction",
    "memory_fraction": "_cuda_getMemoryFraction",
    "allocator": "_cuda_getAllocatorBackend",
    "can_use_flash": "_can_use_flash_attention",
    "can_use_efficient": "_can_use_mem_efficient_attention",
    "can_use_cudnn": "_can_use_cudnn_attention",
    "nothing": """_cuda_init _cuda_synchronize _cuda_ipc_collect _cuda_sleep _host_emptyCache
        _cuda_set_sync_debug_mode _cuda_clearCublasWorkspaces _accelerator_synchronizeDevice
        _accelerator_emptyHostCache _cuda_record_memory_history""",
    "yes": """_accelerator_isAllocatorInitialized _cuda_canDeviceAccessPeer cudnn._init
        _is_flash_attention_available""",
    "no": "graphs._cuda_isCurrentStreamCapturing torch._use_cudnn_rnn_flatten_weight",
    "scatter": "_scatter",
    "gather": "_gather",
    "broadcast": "_broadcast",
    "broadcast_coalesced": "_broadcast_coalesced",
}
_CUDNN: Any = sys.modules["torch.backends.cudnn"].m
_OWNERS = {
    "": torch._C,
    "torch": torch,
    "cuda": torch.cuda,
    "cudnn": _CUDNN,
    "graphs": torch.cuda.graphs,
}


def driver_places(job: str) -> Iterator[tuple[Any, str]]:
    """Where PyTorch finds the function that does this."""
    for path in _DRIVER[job].split():
        owner, _, name = path.rpartition(".")
        yield _OWNERS[owner], name


def build_settings(cudnn_version: int, runtime: Any, markers: Any) -> list[tuple[Any, str, Any]]:
    """Those of a build that has CUDA and cuDNN, and has started them."""
    return [
        (torch._C, "_has_cuda", True),
        (torch._C, "_has_cudnn", True),
        (_CUDNN, "__cudnn_version", cudnn_version),
        (torch.cuda, "_initialized", True),
        (torch.cuda, "_cudart", runtime),
        (torch.cuda.nvtx, "_nvtx", markers),
    ]


def count_settings(count: int) -> list[tuple[Any, str, Any]]:
    """What PyTorch keeps of the number of devices, and for each of them."""
    return [
        (torch.cuda, "_cached_device_count", count),
        (torch.nn.parallel._functions, "_streams", None),
    ]


def forget_devices() -> None:
    """These remember what they were told before the card came or went."""
    torch.get_device_module.cache_clear()
    torch.cuda._check_bf16_tensor_supported.cache_clear()


MODE_CALLERS = "torch._ops", "torch._compile", "torch._dynamo.eval_frame"
PARSE_TO = torch._C._nn, "_parse_to"
GROUP_TENSORS = torch._C, "_group_tensors_by_device_and_dtype"
MAKE_FAKE = fake_tensor.FakeTensorConverter, "from_real_tensor"
MAKE_WRAPPER = Tensor, "_make_wrapper_subclass"
# The methods that a lazy module's parameter allows before it has a shape.
LAZY_METHODS = vars(nn.parameter)["UninitializedTensorMixin"], "_allowed_methods"
# The functions that `with torch.device(...)` applies to. PyTorch remembers this set, so it is asked
# for before any of them is replaced.
CONSTRUCTORS: set[Callable[..., Any]] = _device._device_constructors()


def default_device() -> Any:
    """That of `with torch.device(...)` or set_default_device, or else None."""
    for depth in reversed(range(torch._C._len_torch_function_stack())):
        if isinstance(mode := torch._C._get_function_stack_at(depth), _device.DeviceContext):
            return mode.device
    return None


def scripted_like(stand_in: Any, original: Any) -> None:
    """Has TorchScript take the stand-in for the operator that the original is."""
    if operator := torch.jit._builtins._find_builtin(original):
        torch.jit._builtins._register_builtin(stand_in, operator)


def meet_cuda_autocast(meets: bool) -> None:
    """A card's tensors have this key. Here every operator of the thread gets it."""
    torch._C._dispatch_tls_set_dispatch_key_included(Key.AutocastCUDA, meets)


def written_arguments(overload: Overload) -> list[str]:
    arguments = overload._schema.arguments
    return [each.name for each in arguments if each.alias_info and each.alias_info.is_write]


def hooks_of(tensor: Tensor) -> list[Any]:
    return list((tensor._backward_hooks or {}).values())


def has_storage_alone(tensor: Tensor) -> bool:
    """Whether no view shares it. The other use is that of the storage's Python object."""
    storage = tensor.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata) == 2


def parts_of(tensor: Tensor) -> list[Tensor]:
    """The dense tensors that hold the values of one that has no storage of its own."""
    if functorch.is_functorch_wrapped_tensor(tensor):
        return [functorch.get_unwrapped(tensor)]
    with torch._C._DisableTorchDispatch(), torch._C._AutoDispatchBelowAutograd():
        if tensor.layout is torch.sparse_coo:
            return [tensor._values(), tensor._indices()]
        if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
            return [tensor.values(), tensor.crow_indices(), tensor.col_indices()]
        if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
            return [tensor.values(), tensor.ccol_indices(), tensor.row_indices()]
    return []
