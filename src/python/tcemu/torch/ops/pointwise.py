"""Arithmetic, and functions of each element. src/ops/pointwise has the formulas."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._elementwise import FORMATS, Number, Operand, apply, checked, compute, empty, result_form
from .._placement import is_host
from .._products import Operation
from .._registry import NATIVE, aten, implements, splits

Handler = Callable[..., Any]


def plain(formula: str, **options: bool) -> Handler:
    """The handler of an operator whose arguments are the formula's inputs."""
    name = formula.encode()
    return lambda op, *operands: apply(op, name, operands, **options)


def register(name: str, handler: Handler, *overloads: str) -> None:
    packet = getattr(aten, name)
    chosen = (getattr(packet, each) for each in overloads or ["default"])
    implements(*chosen, any_dtype=True)(handler)


_FUNCTIONS = """
    exp exp2 expm1 log log2 log10 log1p rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh
    acosh atanh erf erfc erfinv
"""
for _name in _FUNCTIONS.split():
    register(_name, plain(f"{_name}f", to_float=True))
for _name in "sigmoid", "sinc", "sqrt":
    register(_name, plain(_name, to_float=True))
for _name in "neg", "floor", "ceil", "trunc", "round", "frac", "maximum", "minimum", "fmax", "fmin":
    register(_name, plain(_name, exact_in_f64=True))
for _name in "logaddexp", "logaddexp2":
    register(_name, plain(_name))
register("reciprocal", plain("reciprocal", to_float=True, exact_in_f64=True))
register("copysign", plain("copysign", to_float=True, exact_in_f64=True), "Tensor", "Scalar")
register("hypot", plain("hypotf"))
register("special_entr", plain("entr", to_float=True))
register("xlogy", plain("xlogy", to_float=True), "Tensor", "Scalar_Self", "Scalar_Other")
register(
    "special_xlog1py", plain("xlog1py", to_float=True), "default", "self_scalar", "other_scalar"
)
register("remainder", plain("remainder"), "Tensor", "Scalar", "Scalar_Tensor")
register("fmod", plain("fmod"), "Tensor", "Scalar")
splits(aten.deg2rad.default, aten.rad2deg.default)


def _is_bool(x: Operand) -> bool:
    return x.dtype is torch.bool if isinstance(x, Tensor) else isinstance(x, bool)


def _as_number(x: Operand) -> Any:
    """The number that the card's kernel is handed in place of a tensor, or None."""
    if not isinstance(x, Tensor):
        return x
    return x.item() if is_host(x) else None


@implements(aten.add.Tensor, aten.add.Scalar, any_dtype=True)
def add(op: Operation, x: Operand, y: Operand, alpha: Number = 1) -> Any:
    if isinstance(alpha, (bool, complex)):
        return NotImplemented
    return apply(op, b"add", (x, y), alpha, exact_in_f64=abs(alpha) == 1)


@implements(aten.sub.Tensor, aten.sub.Scalar, any_dtype=True)
def sub(op: Operation, x: Operand, y: Operand, alpha: Number = 1) -> Any:
    return NATIVE if _is_bool(x) or _is_bool(y) or _is_bool(alpha) else add(op, x, y, -alpha)


@implements(aten.rsub.Tensor, aten.rsub.Scalar, any_dtype=True)
def rsub(op: Operation, x: Operand, y: Operand, alpha: Number = 1) -> Any:
    return sub(op, y, x, alpha)


def _parts(x: Operand) -> tuple[Operand, Operand]:
    if isinstance(x, Tensor):
        x = x.to(torch.complex64)
    return x.real, x.imag


@implements(aten.mul.Tensor, aten.mul.Scalar, any_dtype=True)
def mul(op: Operation, x: Operand, y: Operand) -> Any:
    result = apply(op, b"mul", (x, y), exact_in_f64=True)
    form = result_form((x, y)) if result is NotImplemented else None
    if form is None or form.dtype is not torch.complex64:
        return result
    product, parts = empty(form), (*_parts(x), *_parts(y))
    compute(op, b"product_real", product.real, *parts)
    compute(op, b"product_imaginary", product.imag, *parts)
    return product


@implements(aten.abs.default, any_dtype=True)
def absolute(op: Operation, x: Tensor) -> Any:
    if x.dtype is torch.bool:
        return x.clone()  # The CPU has no kernel for it.
    if x.dtype is torch.complex64 and op.out is None:
        return compute(op, b"hypotf", torch.empty_like(x, dtype=torch.float32), x.real, x.imag)
    return apply(op, b"abs", (x,), exact_in_f64=True)


@implements(aten.polar.default)
def polar(op: Operation, length: Tensor, angle: Tensor) -> Any:
    form = result_form((length, angle))
    if form is None or not length.dtype is angle.dtype is torch.float32:
        return NotImplemented
    z = empty(form._replace(dtype=torch.complex64))
    for formula, part in (b"cosf", z.real), (b"sinf", z.imag):
        compute(op, b"mul", part, length, compute(op, formula, part, angle))
    return z


_DIVISIONS = {None: b"div", "trunc": b"div_trunc", "floor": b"div_floor"}


@implements(
    aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode, any_dtype=True
)
def div(op: Operation, x: Operand, y: Operand, rounding_mode: str | None = None) -> Any:
    if rounding_mode not in _DIVISIONS:
        return NATIVE
    true, divisor = rounding_mode is None, _as_number(y)
    exact = true and divisor is None
    result = apply(op, _DIVISIONS[rounding_mode], (x, y), to_float=true, exact_in_f64=exact)
    if result is not NotImplemented or not true or not isinstance(divisor, (int, float)):
        return result
    in_f64 = isinstance(x, Tensor) and x.dtype is torch.float64
    return x * (1 / divisor) if in_f64 and divisor and mul(op, x, 1 / divisor) is NATIVE else result


@implements(aten.floor_divide.default, aten.floor_divide.Scalar, any_dtype=True)
def floor_divide(op: Operation, x: Operand, y: Operand) -> Any:
    return div(op, x, y, "floor")


@implements(aten.addcmul.default, any_dtype=True)
def addcmul(op: Operation, x: Tensor, y: Tensor, z: Tensor, value: Number = 1) -> Any:
    return apply(op, b"addcmul", (x, y, z), value)


@implements(aten.addcdiv.default, any_dtype=True)
def addcdiv(op: Operation, x: Tensor, y: Tensor, z: Tensor, value: Number = 1) -> Any:
    if not (y.is_floating_point() or z.is_floating_point()):
        return NotImplemented
    return apply(op, b"addcdiv", (x, y, z), value)


@implements(aten.lerp.Scalar, aten.lerp.Tensor)
def lerp(op: Operation, start: Tensor, end: Tensor, weight: Operand) -> Any:
    if end.dtype is not start.dtype:
        return NotImplemented
    if not isinstance(weight, Tensor):
        return apply(op, b"lerp", (start, end), weight)
    if weight.dim() and weight.dtype is not start.dtype:
        return NotImplemented
    return apply(op, b"lerp", (start, end, weight))


@implements(aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, any_dtype=True)
def power(op: Operation, x: Tensor, exponent: Operand) -> Any:
    if isinstance(exponent, Tensor):
        return apply(op, b"pow", (x, exponent))
    if exponent in (0, 1):
        return NATIVE  # A fill, or a copy.
    if x.dtype in FORMATS and not isinstance(exponent, complex):
        return apply(op, b"pow", (x,), checked(exponent, x.dtype))
    return apply(op, b"pow", (x, exponent), exact_in_f64=exponent in (2, -1))


@implements(aten.pow.Scalar, any_dtype=True)
def power_of_number(op: Operation, base: Number, exponent: Tensor) -> Any:
    return apply(op, b"pow", (base, exponent.contiguous()))


@implements(aten.round.decimals)
def round_decimals(op: Operation, x: Tensor, decimals: int) -> Any:
    scale = 10.0 ** abs(decimals) if abs(decimals) < 39 else math.inf
    return apply(op, b"round_decimals", (x,), scale, decimals)


@implements(aten.clamp.default, aten.clamp.Tensor, any_dtype=True)
def clamp(op: Operation, x: Tensor, min: Any = None, max: Any = None) -> Any:
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds or any(isinstance(bound, complex) for bound in bounds):
        return NATIVE
    formula = b"minimum" if min is None else b"maximum" if max is None else b"clamp"
    if isinstance(bounds[0], Tensor) or not x.is_floating_point():
        return apply(op, formula, (x, *bounds), exact_in_f64=True)
    if any(map(math.isnan, bounds)):
        return NotImplemented  # PyTorch's releases differ in what they make of it.
    return apply(op, formula, (x,), *bounds, exact_in_f64=True)


register("clamp_min", clamp, "default", "Tensor")
register("clamp_max", lambda op, x, bound: clamp(op, x, None, bound), "default", "Tensor")
