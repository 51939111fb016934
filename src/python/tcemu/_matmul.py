"""matmul and dot."""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from . import _c
from ._arrays import (
    Array,
    ArrayLike,
    address,
    as_array,
    check_broadcast,
    empty,
    hollow,
    is_tensor,
    stored_format,
)
from ._card import Resolution, card
from ._convert import is_packed, unpack
from ._cublas import Choice, PlanTables, library
from ._formats import BY_DTYPE, BY_NUMBER, FormatLike, as_format, format_number
from ._gemm import Gemm, context, run_interruptibly
from ._gemm import check_threads as check_threads
from ._operands import Operands
from ._plans import Plan, choose_plan, is_library_plan
from ._progress import Progress
from ._quantize import Quantized, block_format, block_formats_in, joint_scale, quantize
from ._scales import attach_scales, block_scaled_unit
from ._units import InputFormats, Unit, choose_unit


def _operand(given: ArrayLike, name: str, k_axis: int) -> Array:
    if is_packed(given):
        return unpack(given, axis=max(k_axis, -given.dim()))
    return as_array(given, name)


def _quantized(a: Any, b: Any, in_format: InputFormats | None) -> tuple[Quantized, Quantized]:
    """Both operands in block formats, with their blocks along k."""
    kinds = block_formats_in(in_format)
    pair = []
    for i, (name, given) in enumerate((("a", a), ("b", b))):
        done = isinstance(given, Quantized)
        axis = max(-1 - i, -np.ndim(given.elements if done else given))
        if not done and kinds is None:
            raise ValueError(f"quantise {name} too, or name its block format as in_format")
        if done and given.axis not in (axis, axis + given.elements.ndim):
            raise ValueError(f"the blocks of {name} must lie along k: quantise it with axis={axis}")
        pair.append(quantize(given, kinds[i].name, axis=axis) if kinds and not done else given)
    block_formats_in((pair[0].format, pair[1].format))
    return pair[0], pair[1]


def _batch_shape(a: Array, b: Array) -> tuple[int, ...]:
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("a and b need at least one dimension each")
    if a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}: their k differ")
    if b.ndim <= 2 or a.shape[:-2] == b.shape[:-2]:
        return tuple(a.shape[:-2])
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ValueError(f"the batches of {a.shape} and {b.shape} do not broadcast") from None


def _as_matrices(array: Array, has_rows: bool, has_columns: bool) -> Array:
    """Gives something shaped as the result the dimensions that vector operands took from it."""
    if array.ndim < 2:
        array = array.reshape((1,) * (has_rows + has_columns - array.ndim) + array.shape)
    if not has_columns:
        array = array[..., None]
    return array if has_rows else array[..., None, :]


def prepare(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpu: str = "v100",
    *,
    instruction: str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    out_format: FormatLike | None = None,
    unit: Unit | None = None,
    plan: Plan | str | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    bias: ArrayLike | None = None,
    scale_a: ArrayLike | None = None,
    scale_b: ArrayLike | None = None,
    scale_block: tuple[int, int, int] | None = None,
    threads: int | None = None,
    kernel: str | None = None,
    allocate: bool = True,
) -> tuple[Gemm, ArrayLike]:
    """Checks matmul's arguments. Returns the work, and the result that running it will fill.

    Without `allocate`, D has its strides but no memory, and must be neither read nor written.
    """
    tensor = is_tensor(a) or is_tensor(b) or is_tensor(c)
    if isinstance(a, Quantized) or isinstance(b, Quantized) or block_formats_in(in_format):
        if scale_a is not None or scale_b is not None:
            raise ValueError("quantised operands have their own scale_a and scale_b")
        a, b = _quantized(a, b, in_format)
        in_format, alpha = None, alpha * joint_scale(a, b)
        scale_block = 1, 1, block_format(a.format).block
        scale_a, scale_b = (
            np.atleast_2d(a.scales),
            b.scales[:, None] if b.scales.ndim == 1 else b.scales,
        )
        a, b = a.elements, b.elements
    a, b = _operand(a, "a", k_axis=-1), _operand(b, "b", k_axis=-2)
    batch = _batch_shape(a, b)
    kept = a.ndim > 1, b.ndim > 1
    shape = batch + a.shape[-2:-1] + (b.shape[-1:] if kept[1] else ())
    stored = stored_format(a), stored_format(b)
    chosen = choose_unit(stored, gpu, instruction, in_format, acc_format, unit)
    d_format = chosen.d_format if out_format is None else as_format(out_format)
    result, d = (
        empty(shape, d_format, tensor=tensor) if allocate else (None, hollow(shape, d_format))
    )
    a, b = a if kept[0] else a[None], b if kept[1] else b[:, None]

    gemm = Gemm(chosen, None, a, b, _as_matrices(d, *kept), d_format=d_format)
    gemm.alpha, gemm.beta = float(alpha), float(beta)
    gemm.threads, gemm.kernel = check_threads(threads), kernel
    for name, given in ("c", c), ("bias", bias):
        if given is not None:
            addend = as_array(given, name)
            check_broadcast(name, addend.shape, shape)
            setattr(gemm, name, _as_matrices(addend, *kept))
    if scale_a is not None and unit is None:
        gemm.unit = block_scaled_unit(gemm, gpu, instruction, as_array(scale_a, "scale_a"))
    if scale_a is not None or scale_b is not None:
        attach_scales(gemm, scale_a, scale_b, scale_block)
    if is_library_plan(plan):
        choice = _library_choice(gemm, gpu)
        gemm.plan = choice.plan
        if unit is None and instruction is None:
            gemm.unit = choice.instruction.unit
    else:
        gemm.plan = choose_plan(plan)
    return gemm, result


def _library_choice(gemm: Gemm, gpu: str, tables: PlanTables = (), **options: int) -> Choice:
    """Asks for the call that PyTorch would make on tensors in the unit's formats."""
    args = next(gemm.calls())
    for matrix, taken in (args.a, gemm.unit.a_format), (args.b, gemm.unit.b_format):
        matrix.format = format_number(BY_DTYPE[taken.dtype])
    options["allow_tf32"] = gemm.unit.a_format.name == "tf32"
    options["f16_accumulation"] = gemm.unit.acc_format.name == "f16"
    return library(gpu, tables).choose(args, **options)


def library_plan(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    gpu: str,
    plan_tables: PlanTables = (),
    fast_accumulation: bool = False,
    **options: Any,
) -> Choice:
    """The instruction and plan that `plan="cublas"` stands for, and the evidence for them.

    It takes matmul's options, and reads no element of the operands.
    """
    operands = Operands(a, b, c, **{key: options.pop(key) for key in Operands.OPTIONS & {*options}})
    operands.args.a.data = operands.args.b.data = None
    switches = ctypes.pointer(_c.LibraryOptions(fast_accumulation=fast_accumulation))
    for ignored in "plan", "threads", "kernel":
        options.pop(ignored, None)
    wanted = operands.request(plan="cublas", switches=switches, **options)
    return Resolution(card(gpu, plan_tables), wanted, operands.args).choice()


def new_result(operands: Operands, resolution: Resolution) -> tuple[ArrayLike, int]:
    """An empty result of the kind that the operands are, and its address."""
    outline = resolution.fields.result
    shape = tuple(outline.shape[: outline.rank])
    result, view = empty(shape, BY_NUMBER[outline.format], tensor=operands.has_tensor)
    return result, address(view)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    gpu: str = "v100",
    *,
    instruction: str | None = None,
    in_format: InputFormats | None = None,
    acc_format: FormatLike | None = None,
    out_format: FormatLike | None = None,
    unit: Unit | None = None,
    plan: Plan | str | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    bias: ArrayLike | None = None,
    scale_a: ArrayLike | None = None,
    scale_b: ArrayLike | None = None,
    scale_block: tuple[int, int, int] | None = None,
    threads: int | None = None,
    kernel: str | None = None,
    progress: Progress | None = None,
) -> Any:
    """Returns `alpha * (a @ b) + beta * c + bias` with the bits that `gpu` would give.

    Shapes broadcast as in `numpy.matmul`. The result is a tensor if an operand is one, and a NumPy
    array otherwise. With no plan, it is the bare instruction's: one chain over k that starts from
    `c`, in the accumulator's format.

    Args:
        gpu: A card, an architecture or a target: "V100", "hopper", "sm_89", "gfx942".
        instruction: A name from `tcemu.model(gpu).instructions`, or a part of one, such as "mma".
            By default, the one that the vendor's GEMMs use for the formats.
        in_format: The format that `a` and `b` are rounded to, or a pair. By default their own,
            except that f32 becomes tf32, or f16 on a GPU without it, and a value that would
            then overflow is refused. A block format, such as "nvfp4", quantises them along k. They
            may also come from `tcemu.quantize`.
        acc_format: The accumulator's format.
        out_format: The format that the result is rounded to. By default the accumulator's, or with
            the "cublas" plan, that of 16-bit inputs.
        unit: A unit to use in place of the GPU's instruction.
        plan: What is done around the instruction: a Plan, its text, or "cublas" for the one that
            the card's library gives this call.
        scale_a: Scales of shape (m / rows, k / depth), one for each row, or one for all.
        scale_b: Scales of shape (k / depth, n / columns), one for each column, or one for all.
        scale_block: (rows, columns, depth), where the shapes do not tell.
        threads: The most to use. By default $TCEMU_THREADS, or else the CPUs of this process.
        kernel: One of `tcemu.kernels()`. By default $TCEMU_KERNEL, or else the fastest.
        progress: Called every few milliseconds with the fraction done. It may raise to cancel.
    """
    scales = {"scale_a": scale_a, "scale_b": scale_b, "scale_block": scale_block}
    formats = {"in_format": in_format, "acc_format": acc_format, "out_format": out_format}
    operands = Operands(a, b, c, alpha=alpha, beta=beta, bias=bias, **scales)
    wanted = operands.request(instruction=instruction, unit=unit, plan=plan, **formats)
    resolution = Resolution(card(gpu), wanted, operands.args)
    result, d = new_result(operands, resolution)
    first = operands.args.a
    products = math.prod(result.shape) * first.shape[first.rank - 1]
    run = functools.partial(_c.choice_run, resolution, d)
    run_interruptibly(run, context(threads, kernel), products, progress)
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def dot(
    a: ArrayLike, b: ArrayLike, c: ArrayLike | None = None, gpu: str = "v100", **options: Any
) -> Any:
    """Returns `c + a[0] * b[0] + a[1] * b[1] + ...` for two vectors. Takes matmul's options."""
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ValueError(
            f"dot takes two vectors, not shapes {tuple(np.shape(a))} and {tuple(np.shape(b))}"
        )
    return matmul(a, b, c, gpu, **options)
