"""The fresh calls that an archive holds. Stored archives depend on these draws as they are."""

import random
from collections.abc import Iterator

from .._recorder import workloads
from .._recorder.calls import Call
from .._recorder.operator_draw import operators
from .._recorder.operators import Case

MOST_PRODUCTS = 200


def is_quick(call: Call) -> bool:
    """Whether two slow cores draw its operands and emulate it in about a second."""
    sizes = call.batch, call.m, call.n, call.k
    work = call.batch * call.m * call.n * call.k
    return min(sizes) > 0 and call.largest_operand <= 2**24 and work <= 2**31


def products(seed: int) -> Iterator[Call]:
    """Calls such as networks make, without end. The sweep has the sizes of some."""
    return filter(is_quick, workloads.realistic_calls(seed))


def operator_cases(seed: int) -> list[Case]:
    """The groups are mixed, in case time runs out."""
    rng = random.Random(seed)
    cases = [case | {"seed": number} for number, case in enumerate(operators(rng))]
    rng.shuffle(cases)
    return cases
