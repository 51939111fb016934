"""Makes autocast and GradScaler treat CPU tensors as they would the GPU's.

The rules are CUDA's, from ATen/autocast_mode.h and ATen/cudnn/AutocastRNN.cpp. Under `emulate`,
tcemu._amp keeps the CPU's switches equal to CUDA's, and these rules replace the CPU's. On a virtual
card each device keeps its own switches and rules, for its own tensors.

The tests replay the types that an H200 gave, from tests/python/autocast_h200.txt.
"""

import contextlib
import functools
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _amp
from . import _internals
from ._backward import emulator_of
from ._bypasses import LAYERS
from ._internals import Key, Overload, has_kernel, name_of
from ._mode import current_block, tensors_in, thread_mode
from ._origin import placed
from ._placement import Device
from ._process import process, reads_field, replaces
from ._products import require
from ._registry import aten

# The dispatcher tells which operators have a rule on CUDA. Those not named here run in f32.
_LOWERED = """_convolution convolution conv1d conv2d conv3d conv_tbc conv_transpose1d
    conv_transpose2d conv_transpose3d cudnn_convolution cudnn_convolution_transpose prelu addmm
    addmv addr matmul einsum mm mv linalg_vecdot linear addbmm baddbmm bmm chain_matmul
    linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell _thnn_fused_lstm_cell
    _thnn_fused_gru_cell scaled_dot_product_attention _scaled_dot_product_flash_attention"""
_PROMOTED = """addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot
    scatter_add"""
# These are told to give f32, and read their 16-bit input as it is.
_GIVE_F32 = "prod softmax log_softmax cumprod cumsum linalg_vector_norm linalg_matrix_norm sum"

# CUDA has no rule for these, but the CPU has no 16-bit kernels. On CUDA, trace is a sum, in f32.
_WIDENED = re.compile("fft_.*|stft|trace|avg_pool3d")

# Gives the type to cast an operator's arguments to, if any.
Rule = Callable[[list[Any]], torch.dtype | None]


def _card() -> Device | None:
    block = current_block()
    return None if block is None else block.emulator.device


def _is_eligible(x: Any) -> bool:
    if not (isinstance(x, Tensor) and x.is_floating_point() and x.itemsize < 8):
        return False
    card = _card()
    return x.is_cpu if card is None else card.holds(x)


def _narrow() -> torch.dtype:
    return torch.get_autocast_dtype("cpu" if _card() is None else "cuda")


def _lowered(_arguments: list[Any]) -> torch.dtype:
    return _narrow()


def _recurrent(arguments: list[Any]) -> torch.dtype:
    """cuDNN's layers run in f16 even under autocast to bf16."""
    return torch.float16 if torch.backends.cudnn.enabled else _lowered(arguments)


def _in_f32(arguments: list[Any]) -> torch.dtype | None:
    """An explicit dtype stands."""
    return None if any(isinstance(each, torch.dtype) for each in arguments) else torch.float32


def _giving_f32(arguments: list[Any]) -> torch.dtype | None:
    return _in_f32(arguments) if _is_eligible(arguments[0]) else None


def _promoted(arguments: list[Any]) -> torch.dtype:
    narrow = _lowered(arguments)
    other = next((x.dtype for x in filter(_is_eligible, arguments) if x.dtype != narrow), narrow)
    require(other in (narrow, torch.float32), f"autocast to {narrow} cannot promote {other}")
    return other


def _fixed(dtype: torch.dtype, _arguments: list[Any]) -> torch.dtype:
    return dtype


def _banned(_arguments: list[Any]) -> None:
    raise RuntimeError(
        "torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast.\n"
        "Use binary_cross_entropy_with_logits or BCEWithLogitsLoss."
    )


def _cuda_rule(func: Overload) -> Rule | None:
    if not has_kernel(func, Key.AutocastCUDA):
        widened = _WIDENED.fullmatch(name_of(func))
        return _in_f32 if widened else _recurrent if func in LAYERS else None
    lists = (
        (_LOWERED, _lowered),
        (_PROMOTED, _promoted),
        (_GIVE_F32, _giving_f32),
        ("binary_cross_entropy", _banned),
    )
    return next((rule for names, rule in lists if name_of(func) in names.split()), _in_f32)


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A weight is cast once in a region, so its gradients are summed in the narrow type."""
    if not (
        x.requires_grad
        and x.is_leaf
        and (x.dtype, dtype) == (torch.float32, _narrow())
        and _internals.base_of(x) is x
        and torch.is_autocast_cache_enabled()
        and not torch.is_inference_mode_enabled()
    ):
        return x.to(dtype)
    if x not in _amp.state.casts:
        with torch.enable_grad():
            _amp.state.casts[x] = x.to(dtype)
    return _amp.state.casts[x]


def _cast_all(values: Any, dtype: torch.dtype) -> list[Any]:
    """From the last to the first, as on the card: that sets the order in which gradients add."""
    cast = list(values)
    for i, x in reversed(list(enumerate(cast))):
        if isinstance(x, list):
            cast[i] = _cast_all(x, dtype)
        elif isinstance(x, Tensor) and x.dtype is not dtype and _is_eligible(x):
            cast[i] = _cast(x, dtype)
    return cast


def _follow(rule: Rule, func: Overload, args: Any, kwargs: Any) -> Any:
    with _internals.without_autocast():
        dtype = rule([*args, *kwargs.values()])
        if dtype is None:
            return func(*args, **kwargs)
        if rule is _giving_f32:
            return func(*args, **kwargs, dtype=dtype)
        if name_of(func) in ("linear", "addmm", "mm", "matmul"):  # Recipes want the f32 weight.
            with placed(uncast=args):
                return func(*_cast_all(args, dtype), **kwargs)
        result = func(*_cast_all(args, dtype), **kwargs)
        # CUDA's kernel sums in f32 too, and then rounds.
        return result.to(args[0].dtype) if func is aten.avg_pool3d.default else result


def _holds_any(card: Device, args: Any) -> bool:
    return any(map(card.holds, tensors_in(args, {})))


@_internals.uncompiled
def _cpu_kernel(
    func: Overload, rule: Rule | None, own: Any, keys: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """`own` is the kernel that the CPU has for the operator, if it has one."""
    block = current_block()
    if block is not None and (card := block.emulator.device):
        if own is not None and not _holds_any(card, args):
            return own(keys, *args, **kwargs)
        rule = None
    # While it captures a graph, the compiler takes the mode away.
    elif block is None and not (_amp.state.emulating and thread_mode() is None):
        # The switch may be on only for another task of this thread.
        regions = (each for each in _amp.state.stack if each.device == "cpu")
        if own is not None and (not _amp.state.emulating or any(r.enabled for r in regions)):
            return own(keys, *args, **kwargs)
        rule = None
    if rule is None:
        return _internals.continue_below(func, Key.AutocastCPU, keys, *args, **kwargs)
    return _follow(rule, func, args, kwargs)


@_internals.uncompiled
def _cuda_kernel(func: Overload, rule: Rule, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (card := _card()) and _holds_any(card, args):
        return _follow(rule, func, args, kwargs)
    return _internals.continue_below(func, Key.AutocastCUDA, keys, *args, **kwargs)


def _cpu_kernel_for(func: Overload, rule: Rule | None) -> tuple[Overload, Any]:
    own = _internals.kernel_at(func, "AutocastCPU") if has_kernel(func, Key.AutocastCPU) else None
    return func, functools.partial(_cpu_kernel, func, rule, own)


@functools.cache
def _aten_kernels() -> dict[str, list[tuple[Overload, Any]]]:
    """By their dispatch key."""
    ruled = (_internals.operators_with_kernel(key) for key in ("AutocastCPU", "AutocastCUDA"))
    rules = {func: _cuda_rule(func) for func in set(LAYERS).union(*ruled)}
    kernels = {
        "AutocastCPU": [_cpu_kernel_for(func, rule) for func, rule in rules.items()],
        "AutocastCUDA": [
            (func, functools.partial(_cuda_kernel, func, rule))
            for func, rule in rules.items()
            if rule is not None
        ],
    }
    # PyTorch warns, once, that a kernel covers another.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        with _internals.kernels_registered("AutocastCPU", kernels["AutocastCPU"]):
            return kernels


def _kernels_registered() -> contextlib.AbstractContextManager[None]:
    custom = [
        _cpu_kernel_for(func, functools.partial(_fixed, to))
        for func, to in _internals.custom_cuda_casts()
    ]
    return _internals.kernels_registered("AutocastCPU", _aten_kernels()["AutocastCPU"] + custom)


def card_rules() -> contextlib.AbstractContextManager[None]:
    """For as long as a virtual card is open."""
    process.make(_kernels_registered)
    return _internals.kernels_registered("AutocastCUDA", _aten_kernels()["AutocastCUDA"])


@replaces(*_internals.CUSTOM_CAST)
def _custom_cast(original: Callable[..., Any], value: Any, device: str, dtype: Any) -> Any:
    is_emulated = device == "cuda" and current_block() and _card() is None
    return original(value, "cpu" if is_emulated else device, dtype)


def _set_switch(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """PyTorch's own callers only put back what they found, or are followed as regions."""
    before = _amp.switches()
    original(*args, **kwargs)
    caller = sys._getframe(2).f_globals.get("__name__", "")
    if current_block() and _card() is None and not caller.startswith("torch."):
        for old, new in zip(before, _amp.switches(), strict=True):
            if new != old:
                _amp.follow_switch(new)


for _switch in "enabled", "dtype", "cpu_enabled", "cpu_dtype", "gpu_dtype":
    if hasattr(torch, f"set_autocast_{_switch}"):
        replaces(torch, f"set_autocast_{_switch}")(_set_switch)


def _turn_on(scaler: torch.GradScaler) -> None:
    require(vars(scaler)[_amp.REQUEST] is not None, _amp.TOO_EARLY.format("GradScaler"))
    request = {**vars(scaler).pop(_amp.REQUEST), "device": "cpu" if _card() is None else "cuda"}
    loaded = request.pop("loaded", None)
    torch.GradScaler.__init__(scaler, **request)
    if loaded:
        torch.GradScaler.load_state_dict(scaler, loaded)


def _is_enabled(scaler: torch.GradScaler) -> bool:
    if _amp.REQUEST in vars(scaler) and current_block():
        _turn_on(scaler)
    return bool(vars(scaler)[_internals.SCALER_ENABLED])


@functools.wraps(torch.GradScaler.scale)
@_internals.uncompiled
def _scale(scaler: torch.GradScaler, outputs: Any, original: Any = torch.GradScaler.scale) -> Any:
    """A loss may be scaled after the block that made it, so this change is never undone."""
    if _amp.REQUEST in vars(scaler) and emulator_of(outputs):
        _turn_on(scaler)
    return original(scaler, outputs)


torch.GradScaler.scale = _scale  # type: ignore[method-assign, assignment]
reads_field(lambda: torch.GradScaler, _internals.SCALER_ENABLED, _is_enabled)
# Registering takes milliseconds, so it waits until a block uses autocast.
_amp.on_enabled.append(lambda: process.make(_kernels_registered))
