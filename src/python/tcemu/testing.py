"""Bit-for-bit assertions for test suites. docs/guides/assertions.md is the manual."""

import inspect
from typing import Any

import numpy as np

from ._arrays import Array, ArrayLike, as_array, is_tensor, stored_format, type_name
from ._card import Choice
from ._convert import convert
from ._explain import Explanation, explain
from ._formats import BY_TYPE_NAME, formats
from ._matmul import matmul
from ._operands import choose
from ._statistics import compare

__all__ = ["assert_matmul", "assert_same_bits"]

# The plans that fit, of which a failure shows at most so many.
_MOST_FITS = 4
# What describes the product, as against how the emulator is to run it.
_SHARED_WITH_EXPLAIN = inspect.signature(explain).parameters.keys() - {"acc_format", "progress"}


def _codes(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _type_name(given: ArrayLike) -> str:
    """`as_array` would call wide integers and booleans f64, since it holds them as such."""
    name = type_name(given) if is_tensor(given) else np.asarray(given).dtype.name
    return str(BY_TYPE_NAME.get(name, name))


def _how_far(actual: Array, expected: Array, count: int) -> str:
    found = compare(actual, expected)
    same_value = count - found.differing
    sizes = {
        f"by at most {found.max_ulps} ULP{'s' * (found.max_ulps > 1)}": found.max_ulps,
        f"{found.nonfinite} where one of the two is not finite": found.nonfinite,
        f"{same_value} only in the sign of a zero or the bits of a NaN": same_value,
    }
    return "; ".join(text for text, size in sizes.items() if size)


def _difference(actual: ArrayLike, expected: ArrayLike) -> str | None:
    """Describes how two arrays differ, if they do."""
    pair = as_array(actual, "actual"), as_array(expected, "expected")
    name = _type_name(actual)
    found, wanted = f"{name} {list(pair[0].shape)}", f"{_type_name(expected)} {list(pair[1].shape)}"
    if found != wanted:
        return f"The result is {found}, not {wanted}."
    differs = _codes(pair[0]) != _codes(pair[1])
    if not (count := int(np.count_nonzero(differs))):
        return None
    index = tuple(map(int, np.unravel_index(np.argmax(differs), differs.shape)))
    summary = f"{count} of {differs.size} {name} values differ"
    if name in formats():
        summary += f": {_how_far(*pair, count)}"
        first = [f"{x[index].item()!r} (0x{_codes(x)[index]:0{2 * x.itemsize}x})" for x in pair]
    else:
        first = [f"{x[index]:.17g}" for x in pair]
    return f"{summary}.\nThe first, at {list(index)}, is {first[0]} where {first[1]} was expected."


def assert_same_bits(actual: ArrayLike, expected: ArrayLike) -> None:
    """Raises AssertionError unless two arrays or tensors have the same type, shape and bits."""
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if difference := _difference(actual, expected):
        raise AssertionError(difference)


def _what_ran(choice: Choice, gpu: str, options: dict[str, Any]) -> str:
    instruction, plan = choice.instruction, options.get("plan")
    ran = f"Expected is what {gpu} gives with {instruction.name} ({instruction.evidence})"
    if plan is None:
        return f"{ran} in one chain."
    if isinstance(plan, str) and plan.startswith("cublas"):
        return f"{ran} and its library's plan ({choice.evidence})."
    return f"{ran} and the plan that was named."


def _search(actual: Array, gpu: str, *operands: ArrayLike, **options: Any) -> Explanation:
    """The GPU that was named is by far the likeliest, so the others count only if they fit."""
    known = {name: options[name] for name in options.keys() & _SHARED_WITH_EXPLAIN}
    known |= {"observed": actual, "limit": _MOST_FITS, "progress": False}
    own = explain(*operands, gpus=gpu, **known)
    return own or explain(*operands, **known) or own


def assert_matmul(
    actual: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    gpu: str,
    explain: bool = True,
    **options: Any,
) -> None:
    """Raises AssertionError unless `actual` has every bit of `tcemu.matmul(a, b, c, gpu)`.

    Args:
        actual: A kernel's result, on any device. `out_format` is its format unless it is given.
        explain: On failure, search for the instructions and plans that do give `actual`.
        options: Those of `tcemu.matmul`, such as `plan`, `bias` and `scale_a`.
    """
    __tracebackhide__ = True
    found = as_array(actual, "actual")
    rounded = {**options, "out_format": options.get("out_format") or stored_format(found)}
    expected = as_array(matmul(a, b, c, gpu, **rounded))
    if found.itemsize > expected.itemsize:
        expected = as_array(convert(expected, stored_format(found)))
    difference = _difference(found, expected)
    if difference is None:
        return
    lines = [difference]
    if (found.shape, found.dtype) == (expected.shape, expected.dtype):
        rounded.pop("progress", None)
        lines.append(_what_ran(choose(a, b, c, gpu, rounded)[1].choice(), gpu, options))
        if explain:
            lines += "", str(_search(found, gpu, a, b, c, **options))
    raise AssertionError("\n".join(lines))
