"""The _foreach operators of optimisers and of gradient clipping.

Lists of dense tensors that agree in format and layout take one kernel, which works in f32
throughout. Other lists take the ordinary operator for each tensor. Only a few formulas differ.
"""

from typing import Any

import torch
from torch import Tensor

from .._elementwise import apply, is_dense
from .._internals import Overload, out_names
from .._products import Operation
from .._registry import KERNELS, NATIVE, aten, implements
from .._report import RAN_NATIVELY
from . import pointwise_activations, pointwise_casts  # noqa: F401 (they register what is used here)

_UNARY = """
    abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac log log10 log1p log2 neg
    reciprocal round rsqrt sigmoid sin sinh sqrt tan tanh trunc
"""
# For each operator, the ordinary one and any formula that the single kernel has in its place.
_OPERATORS: dict[str, tuple[Overload, bytes | None]] = {
    **{name: (getattr(aten, name).default, None) for name in _UNARY.split()},
    "add": (aten.add.Tensor, None),
    "sub": (aten.sub.Tensor, None),
    "mul": (aten.mul.Tensor, None),
    "div": (aten.div.Tensor, None),
    "addcmul": (aten.addcmul.default, None),
    "addcdiv": (aten.addcdiv.default, None),
    "lerp": (aten.lerp.Tensor, None),
    "pow": (aten.pow.Tensor_Tensor, b"powf"),
    "maximum": (aten.clamp_min.Tensor, b"foreach_maximum"),
    "minimum": (aten.clamp_max.Tensor, b"foreach_minimum"),
    "clamp_min": (aten.clamp_min.Tensor, b"foreach_maximum"),
    "clamp_max": (aten.clamp_max.Tensor, b"foreach_minimum"),
    "copy": (aten.copy_.default, b"cast"),
}


def _layout(x: Tensor) -> Any:
    return x.shape, [stride for stride, n in zip(x.stride(), x.shape, strict=True) if n != 1]


def _takes_one_kernel(arguments: list[Any]) -> bool:
    lists = [x for x in arguments if isinstance(x, (list, tuple)) and isinstance(x[0], Tensor)]
    dtype = lists[0][0].dtype
    return all(
        x.dtype is dtype and is_dense(x.shape, x.stride()) and _layout(x) == _layout(row[0])
        for row in zip(*lists, strict=True)
        for x in row
    )


def _one(
    op: Operation, ordinary: Overload, formula: bytes | None, row: list[Any], **options: Any
) -> Any:
    if ordinary is aten.pow.Tensor_Tensor and not isinstance(row[0], Tensor):
        ordinary = aten.pow.Scalar
    if len(row) == 4:
        *row, options["value"] = row
    if formula:
        inputs = row[1:] if formula == b"cast" else row
        divides = formula == b"foreach_div"
        result = apply(op, formula, inputs, to_float=divides, exact_in_f64=formula != b"powf")
    else:
        result = KERNELS[ordinary].run(op, *row, **options)
    if isinstance(result, Tensor):
        return result
    if result is not NATIVE:
        op.emulator.doubt(op.name, RAN_NATIVELY)
    result = ordinary.overloadpacket(*row, **options)
    casts = op.out is not None and torch.can_cast(result.dtype, op.out.dtype)
    return result.to(op.out.dtype) if casts else result


def _handler(ordinary: Overload, own_formula: bytes | None) -> Any:
    def run(op: Operation, *given: Any, **options: Any) -> Any:
        # addcmul and addcdiv also take their numbers as one tensor.
        arguments = [
            x.tolist() if i == 3 and isinstance(x, Tensor) else x for i, x in enumerate(given)
        ]
        lengths = {len(x) for x in arguments if isinstance(x, (list, tuple))}
        has_array = any(isinstance(x, Tensor) and x.dim() for x in arguments)
        if len(lengths) != 1 or 0 in lengths or has_array:
            return NATIVE  # Which refuses them.
        (count,) = lengths
        formula = own_formula if own_formula and _takes_one_kernel(arguments) else None
        columns = [x if isinstance(x, (list, tuple)) else [x] * count for x in arguments]
        results = []
        for out, *row in zip(op.out or [None] * count, *columns, strict=True):
            part = Operation(op.emulator, op.name, op.origin, out)
            results.append(_one(part, ordinary, formula, row, **options))
        if op.out is not None:
            torch.autograd.graph.increment_version(op.out)
        return results

    return run


for _name, (_ordinary, _formula) in _OPERATORS.items():
    _packet = getattr(aten, f"_foreach_{_name}" + "_" * (_name == "copy"))
    for _overload in (getattr(_packet, each) for each in _packet.overloads()):
        if not out_names(_overload):
            implements(_overload, any_dtype=True)(_handler(_ordinary, _formula))
# Only a list of numbers divides by them. One number is a product with its reciprocal, as ever.
implements(aten._foreach_div.ScalarList, any_dtype=True)(_handler(aten.div.Tensor, b"foreach_div"))
