"""Lets a script repeat a converted layer's product. Both operands are quantised anew each time."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _c
from ..._arrays import as_array, stored_format
from ..._formats import format_number
from ..._quantize import Parts, Quantizer, joint_scale
from .._launch import address_word
from .._recording import Recording, new_tensor, unrepeatable


class Operand(NamedTuple):
    values: Tensor
    k: int  # Its axis.
    quantizer: Quantizer


class _Quantizing(ctypes.Structure):
    """The arguments of tcemu_quantize_blocks."""

    _fields_ = (
        ("values", ctypes.c_void_p),
        ("format", ctypes.c_int),
        ("rule", ctypes.c_int),
        ("blocks", _c.Blocks),
    )


class _Arguments(ctypes.Structure):
    """The product comes first, so that its words keep their numbers."""

    _fields_ = (("product", _c.MatmulArgs), ("a", _Quantizing), ("b", _Quantizing))


def _run(
    multiply: Callable[[Any, Any], None],
    alpha: float,
    recorded_alpha: float,
    args: _Arguments,
    context: _c.Context,
) -> None:
    """Each run sets the fields that it changes, and no two threads share `args`."""
    tensor_scales, pointer = [], ctypes.pointer(context)
    for each in args.a, args.b:
        blocks = each.blocks
        blocks.tensor_scale, blocks.context = 0, pointer
        _c.quantize_blocks(each.values, each.format, each.rule, blocks)
        tensor_scales.append(blocks.tensor_scale)
    alpha *= joint_scale(*tensor_scales)
    if (alpha == 1) != (recorded_alpha == 1):
        raise ValueError("the plan may be another, so the handler must run")
    args.product.alpha = alpha
    multiply(args.product, context)


def note_quantizing(
    recording: Recording, operands: Sequence[Operand], results: Sequence[Parts], alpha: float
) -> None:
    """Puts it ahead of the product that was noted last. `alpha` lacks the tensors' scales."""
    call, tensors = recording.take_last_call()
    args = _Arguments(call.args)
    for name, (values, k, quantizer), parts in zip("ab", operands, results, strict=True):
        # Anything else takes several calls of the library, or a copy.
        if values.dim() != 2 or not (values.numel() and any(values.stride())):
            unrepeatable()
            return
        each, matrix = getattr(args, name), as_array(values).swapaxes(k, -1)
        each.format, each.rule = format_number(stored_format(matrix)), quantizer.rule
        each.blocks = _c.Blocks()
        quantizer.describe(matrix, each.blocks)
        tensors[address_word(args, name) + address_word(each, "values")] = values
        of_blocks = address_word(args, name) + address_word(each, "blocks")
        for array, field, read_as in (
            (parts.elements, "elements", name),
            (parts.scales, "scales", f"scale_{name}"),
        ):
            room = new_tensor((array.nbytes,), (1,), torch.uint8)
            tensors[of_blocks + address_word(each.blocks, field)] = room
            tensors[address_word(call.args, read_as)] = room
    function = functools.partial(_run, call.function, alpha, args.product.alpha)
    owner = call.owner, [each.quantizer for each in operands]
    recording.note(dataclasses.replace(call, function=function, args=args, owner=owner), tensors)
