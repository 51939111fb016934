"""tl.dot and tl.dot_scaled, on the instructions that the compiler gives them."""

import functools
import math
from typing import Any

import numpy as np

from ..._arrays import Array, stored_format
from ..._card import Card, Resolution, card, request
from ..._convert import convert, unpack
from ..._gemm import Gemm
from ..._library import UnsupportedError
from ..._plans import Plan
from ..._units import Unit
from .._products import Step
from .._report import Call
from ._fusion import add
from ._launch import Launch
from ._numbers import BF16, F16, F32, bits, to_float, to_tf32, with_card_nans
from ._sites import Site
from ._ttgir import Dot
from ._values import FROM_DOT, PendingDot, handle_of, values

_WIDENED = {"f16": F16, "bf16": BF16}
# The pairs of parts that each scheme multiplies, in its order. Part 0 is the largest.
_PAIRS = {
    "TF32x3": ((1, 0), (0, 1), (0, 0)),
    "BF16x3": ((1, 0), (0, 1), (0, 0)),
    "BF16x6": ((1, 1), (2, 0), (0, 2), (1, 0), (0, 1), (0, 0)),
}
_SCALED_FORMATS = {"E4M3": "e4m3", "E5M2": "e5m2"}
_ONE_INSTRUCTION = 32  # The k of an FP8 wgmma.


def _compiled(launch: Launch, sites: tuple[Site, ...], a: Array, precision: str) -> Dot | None:
    """A dot can take the site of the addition that it absorbs, or of its operand."""
    dots = launch.compiled.gpu_ir.dots
    own = next((dots[site] for site in sites if site in dots), None)
    found = own or set().union(*dots.values())
    unknown = "the instruction that the compiler takes for a dot is not known"
    guess = Dot("fma", "", 0) if precision == "IEEE" and a.dtype == F32 else None
    return launch.only(found, unknown) or guess


def _question(launch: Launch, dot: Dot | None, gemm: Gemm) -> tuple[Card, dict[str, Any], bool]:
    """Which card to ask for what, and whether the run's options have changed that."""
    chooser, stored = launch.emulator.chooser, stored_format(gemm.a)
    inputs = tuple(stored_format(x).name for x in (gemm.a, gemm.b))
    asked = chooser.asked_for(stored)
    if chooser.recipe.scales:
        del asked["in_format"]  # A format that needs scales is for linear layers alone.
    pins = {name: x for name, x in asked.items() if x is not None and stored.name != "f64"}
    is_scalar = dot is not None and dot.family == "fma"
    if is_scalar and stored.name == "f32" and not pins.keys() & {"in_format", "unit"}:
        pins = {}  # As for PyTorch's products, plain f32 does not reach the matrix unit.
    if "unit" in pins:
        return chooser.card, pins, True
    if chooser.vendor == "reference":
        return chooser.card, pins, bool(pins)
    if is_scalar and not pins and gemm.d.dtype.kind != "i":
        return card("fma"), {"in_format": "f64" if stored.name == "f64" else "f32"}, False
    own: dict[str, Any] = {"in_format": "tf32" if stored.name == "f32" else inputs}
    if not pins.keys() & {"instruction", "in_format"}:
        own["acc_format"] = stored_format(gemm.d)
        own["instruction"] = dot.family if dot and not is_scalar else None
    return chooser.card, own | pins, bool(pins)


def _choose(launch: Launch, dot: Dot | None, gemm: Gemm) -> tuple[Unit, Plan, Call]:
    chooser, stored = launch.emulator.chooser, stored_format(gemm.a)
    gpu, fields, pins = _question(launch, dot, gemm)
    args = gemm.args()
    args.a.data = None  # So that no element is read.
    try:
        choice = Resolution(gpu, request(plan="bare", **fields), args).choice()
    except (ValueError, UnsupportedError) as error:
        raise UnsupportedError(f"{launch.where()}: {error}") from None
    unit, is_plain = choice.instruction.unit, stored.name in ("f16", "bf16", "s8")
    evidence, source = "recorded", "Triton 3.6's kernels on an H100"
    if changed := chooser.changed(choice.instruction.name, unit):
        unit = changed
    if pins or changed:
        evidence, source = "assumed", "changed by the run's options"
    elif not (dot and launch.is_recorded_card and (is_plain or launch.is_recorded_release)):
        evidence, source = "assumed", "what Triton compiles, which no such card has confirmed"
    shape = math.prod(gemm.d.shape[:-2]), *gemm.d.shape[-2:], gemm.a.shape[-1]
    names = unit.a_format.name, unit.b_format.name, stored_format(gemm.d).name
    call = Call(launch.name, shape, names, choice.instruction.name, choice.plan, evidence, source)
    return unit, choice.plan, call


def _in_instruction_order(dot: Dot, a: Array, b: Array) -> tuple[Array, Array]:
    """Four threads hold two runs of `k_width` values each, and mma.sync takes 32 bits of a run."""
    at_a_time, k = max(4 // a.itemsize, 1), a.shape[-1]
    if dot.k_width <= at_a_time:
        return a, b
    runs = np.arange(k).reshape(-1, min(8, k // dot.k_width), dot.k_width // at_a_time, at_a_time)
    order = runs.swapaxes(1, 2).ravel()
    return a[..., order], b[..., order, :]


def _chain(launch: Launch, dot: Dot | None, a: Array, b: Array, c: Array) -> Array:
    if dot and a.itemsize == 1 and dot.operand in _WIDENED:
        a, b = (to_float(x, _WIDENED[dot.operand]) for x in (a, b))
    if dot:
        a, b = _in_instruction_order(dot, a, b)
    emulator, result = launch.emulator, np.empty(c.shape, c.dtype)
    gemm = Gemm(emulator.chooser.placeholder, None, a, b, result, c, threads=emulator.threads)
    key = dot, a.dtype, b.dtype, c.dtype, a.shape, b.shape
    if key not in launch.dots:
        launch.dots[key] = _choose(launch, dot, gemm)
    gemm.unit, gemm.plan, call = launch.dots[key]
    emulator.run(Step(call, launch.origin.module, launch.origin.backward, gemm))
    return result


def _parts(x: Array, precision: str) -> list[Array]:
    if precision == "TF32x3":
        large = to_tf32(x)
        return [large, with_card_nans(x - large)]
    parts = [to_float(x, BF16)]
    for _ in range(2):
        x = x - parts[-1].astype(F32)
        parts.append(to_float(x, BF16))
    return parts


def _in_parts(
    launch: Launch, dot: Dot | None, a: Array, b: Array, c: Array, precision: str
) -> Array:
    left, right, total = _parts(a, precision), _parts(b, precision), np.zeros(c.shape, F32)
    for i, j in _PAIRS[precision]:
        if i == j == 0:
            total[total != total] = 0
        total = _chain(launch, dot, left[i], right[j], total)
    return total


def _run(
    launch: Launch, site: Site, a: Array, b: Array, precision: str, limit: int, c: Any, *sites: Site
) -> Any:
    dot, k, start = _compiled(launch, (site, *sites), a, precision), a.shape[-1], values(c)
    if a.dtype == F32 and precision in _PAIRS and not (dot and dot.family == "fma"):
        total = handle_of(_in_parts(launch, dot, a, b, start, precision))
        return add(
            launch, total, c, sites[0] if sites and site not in launch.compiled.ptx.sums else site
        )
    is_fp8 = a.itemsize == 1 and start.dtype == F32
    if dot and dot.family == "wgmma" and is_fp8 and limit <= k:
        step = max(-(-limit // _ONE_INSTRUCTION), 1) * _ONE_INSTRUCTION
        for at in range(0, k, step):
            pieces = a[..., at : at + step], b[..., at : at + step, :], np.zeros(start.shape, F32)
            c = add(launch, c, handle_of(_chain(launch, dot, *pieces)), site)
        return c
    return handle_of(_chain(launch, dot, a, b, start))


def dot(launch: Launch, a: Array, b: Array, c: Any, precision: str, limit: int) -> Any:
    """`limit` is max_num_imprecise_acc."""
    run = functools.partial(_run, launch, launch.site, a, b, precision, limit)
    if limit == 0 and type(c) is not PendingDot and not c.data.flat[0] and not bits(c.data).any():
        return PendingDot(c, run)
    return run(c)


def absorbed(launch: Launch, x: Any, y: Any) -> Any:
    """x + y, if the compiler makes one of them the accumulator of the other's dot."""
    if launch.site in launch.compiled.gpu_ir.sums:
        return None
    for product, other in (y, x), (x, y):
        if type(product) is PendingDot and "data" not in vars(product):
            return product.run(other, launch.site)
    if FROM_DOT in x.attr or FROM_DOT in y.attr:
        launch.doubt("whether a dot takes in the addition after it is not known")
    return None


def unscaled(data: Any, scales: Any, form: str, axis: int, packs_k: bool, wide: Any) -> Array:
    """An operand of dot_scaled as a card without block scales multiplies it. k is along `axis`."""
    x = values(data)
    if form == "E2M1":
        x = unpack(x.view(np.uint8), axis=axis if packs_k else -3 - axis)
    elif form in _SCALED_FORMATS:
        x = x.view(convert(np.float32(0), _SCALED_FORMATS[form]).dtype)
    else:
        x = x.view(BF16 if form == "BF16" else F16)
    x = with_card_nans(x.astype(F32).astype(wide))
    if scales is None:
        return x
    factors = values(scales)
    if factors.dtype.kind == "i":
        codes = factors.view(np.uint8).astype(np.uint32)
        factors = np.where(codes == 255, np.float32("nan"), (codes << 23).view(F32))
    factors = factors.astype(F32).astype(wide).repeat(x.shape[axis] // factors.shape[-1], -1)
    return with_card_nans(x * factors.swapaxes(-1, axis))
