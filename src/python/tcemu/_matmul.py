"""matmul and dot."""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from . import _c
from ._arrays import ArrayLike
from ._card import Choice, PlanTables, Resolution, card
from ._formats import FormatLike
from ._gemm import context, run_interruptibly
from ._operands import Operands, new_result, sort_options
from ._plans import Plan
from ._progress import Progress
from ._units import InputFormats, Unit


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

    It takes matmul's options, and reads no element of the operands. `fast_accumulation` is
    `use_fast_accum` of an FP8 product.
    """
    wanted, args = _library_call(a, b, c, fast_accumulation, options | {"plan": "cublas"})
    return Resolution(card(gpu, plan_tables), wanted, args).choice()


def plausible_plans(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    gpu: str,
    plan_tables: PlanTables = (),
    fast_accumulation: bool = False,
    **options: Any,
) -> list[Choice]:
    """`library_plan`, and unless that is recorded, the other plans that the library may take.

    Each one's `source` gives its reason. `plan` may add switches, as in "cublas,no-split-k".
    """
    wanted, args = _library_call(a, b, c, fast_accumulation, options)
    known, choices, count = card(gpu, plan_tables), list[Choice](), 1
    while len(choices) < count:
        wanted.plausible = len(choices) + 1
        resolution = Resolution(known, wanted, args)
        choices.append(resolution.choice())
        count = resolution.fields.plausible_count
    return choices


def _library_call(
    a: ArrayLike, b: ArrayLike, c: ArrayLike | None, fast: bool, options: dict[str, Any]
) -> tuple[_c.Request, _c.MatmulArgs]:
    of_operands, of_request, _ = sort_options({"plan": "cublas", **options})
    operands = Operands(a, b, c, **of_operands)
    operands.args.a.data = None  # So that no element is read.
    switches = ctypes.pointer(_c.LibraryOptions(fast_accumulation=fast))
    return operands.request(switches=switches, **of_request), operands.args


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
    plan_tables: PlanTables = (),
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

    Shapes broadcast as in `numpy.matmul`, and `c` and `bias` to the result. That is a tensor if an
    operand is one, and a NumPy array otherwise. With no plan, it is the bare instruction's: one
    chain over k that starts from `c`, in the accumulator's format.

    A `float4_e2m1fn_x2` tensor must be packed along k. Codes that were saved as integers need a
    view first, as in `x.view(ml_dtypes.bfloat16)`. Only a block-scaled `instruction` or `unit`
    reads uint8 scales as codes.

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
        plan_tables: Files of plans that you have recorded for this card, for the "cublas" plan.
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
    resolution = Resolution(card(gpu, plan_tables), wanted, operands.args)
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
