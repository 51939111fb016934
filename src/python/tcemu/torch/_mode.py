"""The dispatch mode: sorts PyTorch's operators, and hands the products to their handlers."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from . import _internals, ops  # noqa: F401 (importing ops registers the handlers)
from ._internals import Key, Overload, has_kernel, is_wrapper, name_of, run_kernel, without_autocast
from ._products import Emulator, require
from ._registry import COMPOSITES, FLOATING, KERNELS
from ._switches import RECURRENT

# Their kernels call other operators for their products, where a mode does not look unless told to.
_OPAQUE = {
    "linear",
    "_trilinear",
    "_euclidean_dist",
    "affine_grid_generator",
    "conv_tbc",
    "linalg_pinv",
    "_grouped_mm",
    "_foreach_mm",
}
# A GPU runs these as kernels of their own, not as the products that the CPU splits them into.
_FUSED = {*RECURRENT, "_grouped_mm", "_foreach_mm"}
# Going by the name also catches the operators of later releases, and of other libraries.
_PRODUCT = re.compile(
    r"(^|_)(q?(linear|conv)(\dd)?|convolution|\w*(?<!cum)mm|gemm|matmul|attention|transformer|rnn"
    r"|lstm|gru|matrix_exp)(_|$)"
)
_NO_PRODUCT = re.compile(r"upsample|prepack|unpack|reorder|_cell")
_OWN_KERNELS = (
    Key.CPU,
    Key.CompositeExplicitAutogradNonFunctional,
    Key.CompositeExplicitAutograd,
)

Route = Callable[["Mode", Overload, Any, dict[str, Any]], Any]


def _tensors(args: Any, kwargs: Any) -> list[Tensor]:
    return [
        leaf for leaf in _internals.argument_leaves(*args, **kwargs) if isinstance(leaf, Tensor)
    ]


def is_dense(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested


def _leave_native(mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    tensors = _tensors(args, kwargs)
    if not any(tensor.is_meta for tensor in tensors):
        name = name_of(func) if func.namespace == "aten" else f"{func.namespace}::{name_of(func)}"
        mode.emulator.leave_native(name, tensors)
    return func(*args, **kwargs)


def _store(name: str, result: Tensor, out: Tensor, *, in_place: bool) -> Tensor:
    require(out.dtype == result.dtype, f"{name}: expected out of {result.dtype}, not {out.dtype}")
    if out.shape != result.shape:
        require(not in_place, f"{name}: self has shape {out.shape}, not {result.shape}")
        out.resize_(result.shape)
    return out.copy_(result)


def _emulate(mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    handler, tensors = KERNELS[func], _tensors(args, kwargs)
    if not all(map(is_dense, tensors)) or not (handler.any_dtype or tensors[0].dtype in FLOATING):
        return _leave_native(mode, func, args, kwargs)
    in_place = name_of(func).endswith("_")
    options = {key: value for key, value in kwargs.items() if key != "out"}
    out = args[0] if in_place else kwargs.get("out")
    op = mode.emulator.operation(handler.name, out)
    result = op.finish(handler.run(op, *args, **options))
    return result if out is None else _store(handler.name, result, out, in_place=in_place)


def _look_inside(key: Key, mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    """Runs one of an operator's kernels with the mode active again."""
    if not all(map(is_dense, _tensors(args, kwargs))):
        return (_leave_native if _is_product(func) else _pass)(mode, func, args, kwargs)
    with mode.pushed(), mode.within(name_of(func)):
        return run_kernel(func, key, *args, **kwargs)


def run_composite(mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    """Runs an operator that is made of others. The mode must be active."""
    handler, tensors = COMPOSITES.get(func), _tensors(args, kwargs)
    if (
        handler is not None
        and tensors[0].dtype in FLOATING
        and all(is_dense(x) and not is_wrapper(type(x)) for x in tensors)
    ):
        result = handler.run(mode.emulator.operation(handler.name), *args, **kwargs)
        if result is not NotImplemented:
            return result
    with mode.within(name_of(func)):
        # `decompose` would prefer the compiler's decompositions, which are not what eager runs.
        return run_kernel(func, Key.CompositeImplicitAutograd, *args, **kwargs)


def _decompose(mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    """Autograd splits `linear` and the like, so under inference_mode they arrive whole."""
    if any(tensor.is_nested for tensor in _tensors(args, kwargs)):
        return (_leave_native if _is_product(func) else _pass)(mode, func, args, kwargs)
    # The parts must meet what they would without a mode: autocast, unless it has seen the whole,
    # and the tracking of views, by which matmul tells a weight and folds its batch.
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.overrides.enable_reentrant_dispatch())
        if has_kernel(func, Key.AutocastCPU):
            stack.enter_context(without_autocast())
        stack.enter_context(mode.pushed())
        return run_composite(mode, func, args, kwargs)


def _pass(_mode: "Mode", func: Overload, args: Any, kwargs: Any) -> Any:
    return func(*args, **kwargs)


def _is_product(func: Overload) -> bool:
    return bool(_PRODUCT.search(name_of(func))) and not _NO_PRODUCT.search(name_of(func))


@functools.cache
def _route(func: Overload) -> Route | None:
    """None for an operator that holds no product."""
    name, own = name_of(func), func.namespace == "aten"
    if func in KERNELS:
        return _emulate
    key = next((key for key in _OWN_KERNELS if has_kernel(func, key)), None)
    if key is None and has_kernel(func, Key.CompositeImplicitAutograd):
        return None if func.is_view else _decompose
    # An operator from torch.library.custom_op is Python code, whose products can be seen.
    if key is not None and (_internals.is_custom(func) or (own and name in _OPAQUE)):
        return functools.partial(_look_inside, key)
    return _leave_native if _is_product(func) else None


class Mode(_internals.DispatchMode):
    def __init__(self, emulator: Emulator) -> None:
        _internals.DispatchMode.__init__(self)
        self.emulator = emulator
        # Threads that inherit the mode can outlive the block.
        self.active = True

    def __torch_dispatch__(
        self, func: Overload, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        route = _route(func)
        if route is None or not self.active:
            return func(*args, **(kwargs or {}))
        if any(map(is_wrapper, types)):
            # The subclass goes first, and its operators on plain tensors come back here.
            return NotImplemented
        return route(self, func, args, kwargs or {})

    @contextlib.contextmanager
    def pushed(self) -> Iterator[None]:
        """Like `with self`, but leaves alone the flags that PyTorch shares between threads."""
        _internals.push_mode(self)
        try:
            yield
        finally:
            _internals.pop_mode()

    def within(self, operator: str) -> contextlib.AbstractContextManager[None]:
        fused = operator in _FUSED
        return self.emulator.origins.within(operator) if fused else contextlib.nullcontext()


def current_mode() -> Mode | None:
    """The innermost emulation of this thread."""
    stack = reversed(_internals.mode_stack())
    return next((mode for mode in stack if isinstance(mode, Mode) and mode.active), None)
