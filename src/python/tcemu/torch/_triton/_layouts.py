"""Which thread holds which element of a block, from the compiler's description of its layout."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

# For each bit of a register's, lane's or warp's number, from the lowest: the step that it makes
# in each of the block's dimensions.
Steps: TypeAlias = tuple[tuple[int, ...], ...]

_REGISTER, _LANE, _WARP = range(3)
# A Tiling lists (dimension, count, level), from the nearest elements to the farthest.
_Tiling: TypeAlias = list[tuple[int, int, int]]


class Layout(NamedTuple):
    registers: Steps
    lanes: Steps
    warps: Steps


class Order(NamedTuple):
    """The same along one axis, without the bits that make no step along it."""

    registers: tuple[int, ...]
    lanes: tuple[int, ...]
    warps: tuple[int, ...]


def order_along(layout: Layout, axis: int) -> Order:
    return Order(*(tuple(step[axis] for step in level if step[axis]) for level in layout))


def _field(text: str, name: str) -> list[int]:
    found = re.search(rf"\b{name} = (\[[][\d, ]*\]|\d+)", text)
    value = ast.literal_eval(found[1]) if found else []
    return value if isinstance(value, list) else [value]


def _tiled(tiling: _Tiling, repeats: Sequence[int], shape: Sequence[int]) -> Layout:
    """Threads past the block's edge hold copies. Registers repeat a tile that is too small."""
    levels: list[list[tuple[int, ...]]] = [[], [], []]
    covered = [1] * len(shape)

    def extend(dimension: int, count: int, level: int) -> None:
        for _ in range(count.bit_length() - 1):
            step = covered[dimension] % shape[dimension]
            levels[level].append(tuple(step * (i == dimension) for i in range(len(shape))))
            covered[dimension] *= 2

    for each in tiling:
        extend(*each)
    for dimension in repeats:
        extend(dimension, max(shape[dimension] // covered[dimension], 1), _REGISTER)
    return Layout(*map(tuple, levels))


def _blocked(text: str, shape: Sequence[int]) -> Layout:
    counts = (_field(text, name) for name in ("sizePerThread", "threadsPerWarp", "warpsPerCTA"))
    order = _field(text, "order")
    tiling = [(i, each[i], level) for level, each in enumerate(counts) for i in order]
    return _tiled(tiling, order, shape)


def _accumulator(text: str, shape: Sequence[int]) -> Layout:
    """That of mma.sync, or of wgmma, whose warps go down the rows first."""
    order, warps = range(len(shape) - 1, -1, -1), _field(text, "warpsPerCTA")
    column, row = order[:2]
    tiling = [(column, 2, _REGISTER), (column, 4, _LANE), (row, 8, _LANE), (row, 2, _REGISTER)]
    is_wgmma = _field(text, "versionMajor") == [3]
    if is_wgmma:
        tiling.append((column, _field(text, "instrShape")[1] // 8, _REGISTER))
    tiling += [(i, warps[i], _WARP) for i in (reversed(order) if is_wgmma else order)]
    return _tiled(tiling, order, shape)


def layout_of(text: str, shape: Sequence[int], aliases: Mapping[str, str]) -> Layout | None:
    """None for a kind of layout that is not modelled."""
    text = aliases.get(text, text)
    if math.prod(_field(text, "CTAsPerCGA")) > 1 or _field(text, "CGALayout"):
        return None
    if sliced := re.fullmatch(r"#ttg\.slice<{dim = (\d+), parent = (.*)}>", text):
        at = int(sliced[1])
        parent = layout_of(sliced[2], [*shape[:at], 1, *shape[at:]], aliases)
        return parent and Layout(*(tuple(x[:at] + x[at + 1 :] for x in each) for each in parent))
    if text.startswith("#ttg.blocked<"):
        return _blocked(text, shape)
    if text.startswith("#ttg.nvidia_mma<"):
        return _accumulator(text, shape)
    if text.startswith("#ttg.linear<") and not _field(text, "block"):
        levels = (_field(text, name) for name in ("register", "lane", "warp"))
        return Layout(*(tuple(map(tuple, each)) for each in levels))  # type: ignore[arg-type]
    return None


def flattened(source: Layout, shape: Sequence[int], target: Layout) -> Layout | None:
    """After a reshape to one dimension that leaves every element in its thread and register."""
    strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
    flat = Layout(
        *(tuple((sum(map(int.__mul__, step, strides)),) for step in level) for level in source)
    )
    copies = ([[any(step) for step in level] for level in each] for each in (flat, target))
    return flat if next(copies) == next(copies) else None
