"""Additions, and the multiplications that the compiler fuses into them."""

from typing import Any

from ..._arrays import Array
from ._launch import Launch
from ._numbers import (
    F32,
    fma,
    has_nans,
    has_other_nans,
    quotient_factors,
    same_bits,
    with_card_nans,
)
from ._ptx import Sum
from ._sites import Site
from ._values import CONSTANT, PRODUCT, Product, handle_of, values

UNKNOWN_NAN = "the bits of a NaN are not known"
UNKNOWN_FUSION = "which multiplications the compiler fuses is not known"


def _are_constant(*handles: Any) -> bool:
    return all(CONSTANT in each.attr for each in handles)


def note_nans(launch: Launch, *inputs: Any) -> None:
    """An operation that the compiler drops, such as x * 1, leaves a NaN's bits as they were."""
    compiled, site = launch.compiled, launch.site
    is_dropped = site not in compiled.ptx.sites and site not in compiled.gpu_ir.scalings
    if is_dropped and any(has_other_nans(values(x)) for x in inputs):
        launch.doubt(UNKNOWN_NAN)


def rounded(launch: Launch, result: Array, *inputs: Any, **attr: Any) -> Any:
    """The handle of an instruction's new result."""
    if has_nans(result):
        if result.itemsize == 8 or _are_constant(*inputs):
            launch.doubt(UNKNOWN_NAN)
        note_nans(launch, *inputs)
        with_card_nans(result)
    return handle_of(result, {CONSTANT: True} if _are_constant(*inputs) else attr)


def negated(launch: Launch, x: Any) -> Any:
    product = x.attr.get(PRODUCT)
    if product and product.factors:
        product = product._replace(factors=(-product.factors[0], product.factors[1]))
    if has_nans(values(x)):
        launch.doubt(UNKNOWN_NAN)
    return rounded(launch, -values(x), x, product=product)


def _is_dropped_one(launch: Launch, handle: Any) -> bool:
    """A constant may be only a loop's first value, so the compiled code has the last word."""
    is_one = CONSTANT in handle.attr and abs(float(values(handle).flat[0])) == 1
    return is_one and launch.site not in launch.compiled.gpu_ir.scalings


def multiply(launch: Launch, x: Any, y: Any) -> Any:
    for one, other in (x, y), (y, x):
        if _is_dropped_one(launch, one) and other.data.size >= one.data.size:
            return other if values(one).flat[0] > 0 else negated(launch, other)
    factors = values(x), values(y)
    product = Product(factors, launch.site, launch.stretch)
    return rounded(launch, factors[0] * factors[1], x, y, product=product)


def divide(launch: Launch, x: Any, y: Any) -> Any:
    if _is_dropped_one(launch, y):
        return multiply(launch, x, y)
    compiled = launch.compiled.ptx.by_constant.get(launch.site)
    if values(x).dtype != F32 or (not compiled and _are_constant(x, y)):
        return rounded(launch, values(x) / values(y), x, y)
    unknown = "which divisors the compiler knows to be constant is not known"
    by_constant = launch.only(compiled or {CONSTANT in y.attr}, unknown)
    factors = quotient_factors(values(x), values(y), by_constant=bool(by_constant))
    product = Product(factors, launch.site, launch.stretch, is_quotient=True)
    return rounded(launch, factors[0] * factors[1], x, y, product=product)


def _fused_side(
    launch: Launch, how: Sum, products: list[Product | None]
) -> tuple[int | None, bool]:
    """Which operand is fused, and whether that is certain."""
    if not how.fused_by:
        return None, True
    sides = {side: each for side, each in enumerate(products) if each}
    if how.fused_by == "llvm":
        fitting = [i for i, x in sides.items() if x.site != how.product and not x.is_quotient]
        if len(fitting) > 1:
            fitting = [i for i in fitting if sides[i].stretch == launch.stretch] or fitting
    else:
        fitting = [i for i, x in sides.items() if x.site == how.product]
    side = next((i for i in fitting if sides[i].factors), None)
    return side, side is not None and len(fitting) == 1 and how.fused_by != "unsure"


def _are_equal(x: Array, y: Array) -> bool:
    return same_bits(x, y) and bool(x.any())


def add(launch: Launch, x: Any, y: Any, site: Site, *, subtracts: bool = False) -> Any:
    terms = [values(x), values(y)]
    products: list[Product | None] = [x.attr.get(PRODUCT), y.attr.get(PRODUCT)]

    def summed(side: int | None) -> Array:
        if side is None or not (product := products[side]) or not product.factors:
            return terms[0] - terms[1] if subtracts else terms[0] + terms[1]
        (a, b), addend = product.factors, terms[1 - side]
        if subtracts:
            a, addend = (-a, addend) if side else (a, -addend)
        return fma(a, b, addend)

    ways = launch.compiled.ptx.sums.get(site)
    if ways:
        outcomes = [_fused_side(launch, how, products) for how, _ in ways.most_common()]
    elif any(products) and launch.compiled.options.enable_fp_fusion:
        # The compiler has merged this addition with another.
        outcomes = [(_fused_side(launch, Sum("llvm"), products)[0], False)]
    else:
        outcomes = [(None, True)]
    result = summed(outcomes[0][0])
    if any(products):
        launch.relies_on_compiler()
    others = {side for side, _ in outcomes} - {outcomes[0][0]}
    # Of two equal products the compiler makes one, which is then both fused and rounded.
    may_be_one = subtracts and all(products) and outcomes[0][0] is not None and _are_equal(*terms)
    if (
        may_be_one
        or not all(is_certain for _, is_certain in outcomes)
        or not all(same_bits(*map(with_card_nans, (result, summed(side)))) for side in others)
    ):
        launch.doubt(UNKNOWN_FUSION)
    # The compiler drops an addition of zero where it can, and the product then goes on.
    passed_on = None
    if not ways and any(products):
        passed_on = Product(None, site, launch.stretch)
    return rounded(launch, result, x, y, product=passed_on)
