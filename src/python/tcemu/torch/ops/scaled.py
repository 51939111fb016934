"""_scaled_mm and its variants, with the scale layouts of ATen/native/cuda/ScaledBlas.cpp."""

import enum
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._arrays import Array, as_array
from ..._convert import convert, is_packed, unpack
from ..._library import UnsupportedError
from .._products import Operation, require
from .._registry import aten, implements


class ScalingType(enum.IntEnum):
    """torch.nn.functional.ScalingType."""

    TENSOR = 0
    ROW = 1
    BLOCK_16 = 2
    BLOCK_32 = 3
    BLOCK_128 = 4
    TILE_128 = 5


_DEPTHS = {
    ScalingType.BLOCK_16: 16,
    ScalingType.BLOCK_32: 32,
    ScalingType.BLOCK_128: 128,
    ScalingType.TILE_128: 128,
}
_PADDED_DEPTH = 512  # cuBLAS reads the scales of tiles in fours along k, and only v2 pads them.
_SWIZZLED = {torch.float8_e4m3fn: ScalingType.BLOCK_16, torch.float8_e8m0fnu: ScalingType.BLOCK_32}
# In the order in which _scaled_mm tries them.
_F32_PAIRS = (
    (ScalingType.TENSOR, ScalingType.TENSOR),
    (ScalingType.ROW, ScalingType.ROW),
    (ScalingType.TILE_128, ScalingType.BLOCK_128),
    (ScalingType.BLOCK_128, ScalingType.TILE_128),
    (ScalingType.BLOCK_128, ScalingType.BLOCK_128),
)


def _ceil(length: int, block: int) -> int:
    return -(-length // block)


class Side(NamedTuple):
    """An operand and its scales, with k last in both: B is transposed."""

    values: Array
    recipe: ScalingType
    scales: Tensor
    outer_scale: Tensor | None = None  # NVFP4's second level.

    @property
    def rows(self) -> int:
        return 128 if self.recipe is ScalingType.TILE_128 else 1


def _values(op: Operation, x: Tensor) -> Array:
    require(
        x.dim() >= 2 and x.dtype.is_floating_point and x.element_size() == 1,
        f"{op.name}: expected a matrix of float8 or float4, not {x.dtype} of {tuple(x.shape)}",
    )
    return unpack(x) if is_packed(x) else as_array(x)


def _grid(values: Array, recipe: ScalingType) -> tuple[int, int]:
    """How many scales there are along the rows, and along k."""
    rows, k = values.shape
    if recipe not in _DEPTHS:
        return rows if recipe is ScalingType.ROW else 1, 1
    return _ceil(rows, 128) if recipe is ScalingType.TILE_128 else rows, _ceil(k, _DEPTHS[recipe])


def _stored_count(values: Array, recipe: ScalingType, *, swizzled: bool) -> int:
    rows, blocks = _grid(values, recipe)
    return _ceil(rows, 128) * _ceil(blocks, 4) * 512 if swizzled else rows * blocks


def _unswizzle(scales: Tensor, rows: int, blocks: int) -> Tensor:
    """cuBLAS keeps tiles of 128 rows by 4 blocks, in which rows 32 apart are neighbours."""
    down, across = _ceil(rows, 128), _ceil(blocks, 4)
    tiles = scales.reshape(down, across, 32, 4, 4).permute(0, 3, 2, 1, 4)
    return tiles.reshape(down * 128, across * 4)[:rows, :blocks]


def _side(
    op: Operation, values: Array, recipe: ScalingType, scales: Tensor, *, swizzled: bool
) -> Side:
    """`scales` are swizzled, or else in the order of their grid."""
    count = _stored_count(values, recipe, swizzled=swizzled)
    dtype = next((dtype for dtype, own in _SWIZZLED.items() if own is recipe), torch.float32)
    require(
        scales.numel() == count and scales.dtype == dtype,
        f"{op.name}: an operand of shape {values.shape} needs {count} scales of {dtype} for "
        f"{recipe.name} scaling, not {scales.numel()} of {scales.dtype}",
    )
    grid = _grid(values, recipe)
    return Side(values, recipe, _unswizzle(scales, *grid) if swizzled else scales.reshape(grid))


def _multiply(
    op: Operation,
    a: Side,
    b: Side,
    d: Tensor,
    fast: bool,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    unconfirmed: str | None = None,
) -> Tensor:
    (_, k), (n, _) = a.values.shape, b.values.shape
    depth = _DEPTHS.get(a.recipe, 0)
    require(depth == _DEPTHS.get(b.recipe, 0), f"{op.name}: the two scales' blocks differ")
    require(bias is None or bias.numel() == n, f"{op.name}: the bias must have {n} elements")
    require(
        (a.outer_scale is None) == (b.outer_scale is None),
        f"{op.name}: both operands need a global scale, or neither",
    )
    if k == 0:
        return d.zero_()
    narrow = d.element_size() == 1
    if narrow or k % 16 or n % 16:
        # CUDA refuses such a shape, and no card has confirmed how an FP8 result is rounded.
        op = op.as_fused()
    wide = torch.empty_like(d, dtype=torch.float32) if narrow else d
    alpha = 1.0
    if a.outer_scale is not None and b.outer_scale is not None:
        alpha = (a.outer_scale * b.outer_scale).item()
    op.call_library(
        a.values,
        b.values.T,
        wide,
        bias=None if bias is None else bias.reshape(1, n),
        alpha=alpha,
        scales=(a.scales, b.scales.t(), (a.rows, b.rows, depth)),
        fast_accumulation=fast,
        unconfirmed=unconfirmed,
    )
    if not narrow:
        return d
    if scale_result is not None:
        wide *= scale_result.reshape(())
    return d.copy_(convert(wide, d.dtype, overflow="saturate"))


def _matrices(op: Operation, a: Tensor, b: Tensor, out_dtype: Any) -> tuple[Array, Array, Tensor]:
    require(a.dim() == b.dim() == 2, f"{op.name}: both operands must be matrices")
    rows, columns = _values(op, a), _values(op, b.t())
    require(
        rows.shape[1] == columns.shape[1],
        f"{op.name}: shapes cannot be multiplied ({tuple(a.shape)} and {tuple(b.shape)})",
    )
    dtype = out_dtype or (a.dtype if op.out is None else op.out.dtype)
    require(
        dtype.is_floating_point and dtype is not torch.float4_e2m1fn_x2,
        f"{op.name}: the result cannot be {dtype}; pass out_dtype",
    )
    return rows, columns, a.new_empty(len(rows), len(columns), dtype=dtype)


def _fits(values: Array, recipe: ScalingType, scales: Tensor) -> bool:
    return (
        scales.numel() == 1
        if recipe is ScalingType.TENSOR
        else scales.shape == _grid(values, recipe)
    )


@implements(aten._scaled_mm.default, any_dtype=True)
def scaled_mm(
    op: Operation,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    """The types and shapes of the scales tell their recipe."""
    rows, columns, d = _matrices(op, a, b, out_dtype)
    swizzled = scale_a.dtype in _SWIZZLED
    if swizzled:
        pairs = [(_SWIZZLED[scale_a.dtype],) * 2]
    else:
        scale_b = scale_b.t() if scale_b.dim() == 2 else scale_b
        pairs = [
            p for p in _F32_PAIRS if _fits(rows, p[0], scale_a) and _fits(columns, p[1], scale_b)
        ]
    require(
        bool(pairs),
        f"{op.name}: invalid scaling configuration: scales of shapes {tuple(scale_a.shape)} and "
        f"{tuple(scale_b.shape)[::-1]} are not for each tensor, row or block of 128",
    )
    is_misplaced = ScalingType.TILE_128 in pairs[0] and rows.shape[1] % _PADDED_DEPTH
    doubt = (
        f"PyTorch misplaces these scales unless {_PADDED_DEPTH} divides k" if is_misplaced else None
    )
    left = _side(op, rows, pairs[0][0], scale_a, swizzled=swizzled)
    right = _side(op, columns, pairs[0][1], scale_b, swizzled=swizzled)
    return _multiply(op, left, right, d, use_fast_accum, bias, scale_result, doubt)


def _recipe(op: Operation, scales: list[Tensor], recipes: list[int]) -> ScalingType:
    single = len(recipes) == 1 and recipes[0] in list(ScalingType)
    if not single and recipes != [ScalingType.BLOCK_16, ScalingType.TENSOR]:
        raise UnsupportedError(f"{op.name}: the scaling recipe {recipes} is not modelled")
    require(len(scales) == len(recipes), f"{op.name}: each scale needs one recipe")
    return ScalingType(recipes[0])


def _told_side(
    op: Operation, values: Array, scales: list[Tensor], recipes: list[int], swizzles: list[int]
) -> Side:
    recipe, first = _recipe(op, scales, recipes), scales[0]
    if recipe is ScalingType.TILE_128:
        # Tiles come with k first, padded to a multiple of 4.
        first = first.t()[:, : _grid(values, recipe)[1]]
    if recipe in (ScalingType.BLOCK_128, ScalingType.TILE_128):
        grid = _grid(values, recipe)
        require(first.shape == grid, f"{op.name}: {recipe.name} scales must cover a grid of {grid}")
    side = _side(op, values, recipe, first, swizzled=any(swizzles[:1]))
    return side._replace(outer_scale=scales[1]) if len(scales) == 2 else side


def _check_contraction(op: Operation, dims: Any) -> None:
    if dims and (dims[0] not in (1, -1) or dims[1] not in (0, -2)):
        raise UnsupportedError(f"{op.name}: contraction_dim {dims} is not modelled")


def _filled(args: tuple[Any, ...], count: int) -> list[Any]:
    """The dispatcher leaves out the last arguments where they have their defaults."""
    return [*args, *[None] * (count - len(args))]


@implements(aten._scaled_mm_v2.default, any_dtype=True)
def scaled_mm_v2(op: Operation, a: Tensor, b: Tensor, *args: Any) -> Tensor:
    """`args` are the scales, recipes and swizzles of A, those of B, and then the options."""
    bias, out_dtype, contraction, fast = _filled(args[6:], 4)
    _check_contraction(op, contraction)
    rows, columns, d = _matrices(op, a, b, out_dtype)
    left, right = _told_side(op, rows, *args[:3]), _told_side(op, columns, *args[3:6])
    return _multiply(op, left, right, d, bool(fast), bias)


def _groups(
    op: Operation, a: Tensor, b: Tensor, offsets: Tensor | None, dtype: torch.dtype
) -> tuple[list[tuple[Array, Array, Tensor]], Tensor]:
    """Each group's operands and result. `offsets` cut m, n or, for two matrices, k."""
    rows, columns = _values(op, a), _values(op, b.mT)
    require(
        max(a.dim(), b.dim()) <= 3 and rows.shape[-1] == columns.shape[-1],
        f"{op.name}: shapes cannot be multiplied ({tuple(a.shape)} and {tuple(b.shape)})",
    )
    require(
        (offsets is None) == (a.dim() == b.dim() == 3),
        f"{op.name}: offsets are needed with a 2-D operand, and only then",
    )
    ends = [0, *([] if offsets is None else offsets.tolist())]
    cuts: list[Any] = [slice(*pair) for pair in itertools.pairwise(ends)] or list(range(len(a)))
    require(
        ends == sorted(ends) and all(len(x) == len(cuts) for x in (a, b) if x.dim() == 3),
        f"{op.name}: offsets must rise, and there must be one for each matrix",
    )
    shape = (len(cuts),) * (a.dim() == b.dim()) + (rows.shape[-2], columns.shape[-2])
    d = a.new_zeros(shape, dtype=dtype)
    if a.dim() == b.dim() == 2:
        return [(rows[:, cut], columns[:, cut], d[i]) for i, cut in enumerate(cuts)], d
    if b.dim() == 2:
        return [(rows[i], columns[cut], d[:, cut]) for i, cut in enumerate(cuts)], d
    return [(rows[cut], columns[i], d[cut]) for i, cut in enumerate(cuts)], d


def _group_sides(
    op: Operation, groups: Any, scales: list[Tensor], recipes: list[int], swizzles: list[int]
) -> Iterator[Side]:
    """Each group's scales follow the last one's."""
    recipe, rest, swizzled = _recipe(op, scales, recipes), scales[0].flatten(), any(swizzles[:1])
    if recipe not in (ScalingType.ROW, ScalingType.BLOCK_16, ScalingType.BLOCK_32):
        raise UnsupportedError(f"{op.name}: {recipe.name} scaling is not modelled for groups")
    for i, values in enumerate(groups):
        count = _stored_count(values, recipe, swizzled=swizzled)
        side, rest = _side(op, values, recipe, rest[:count], swizzled=swizzled), rest[count:]
        yield side._replace(outer_scale=scales[1].flatten()[i]) if len(scales) == 2 else side


@implements(aten._scaled_grouped_mm_v2.default, any_dtype=True)
def scaled_grouped_mm_v2(op: Operation, a: Tensor, b: Tensor, *args: Any) -> Tensor:
    offsets, bias, out_dtype, contraction, fast = _filled(args[6:], 5)
    _check_contraction(op, contraction)
    require(bias is None, f"{op.name}: a bias is not supported")
    groups, d = _groups(op, a, b, offsets, out_dtype or torch.bfloat16)
    lefts = _group_sides(op, [group[0] for group in groups], *args[:3])
    rights = _group_sides(op, [group[1] for group in groups], *args[3:6])
    for left, right, group in zip(lefts, rights, groups, strict=True):
        _multiply(op.as_fused(), left, right, group[2], bool(fast))
    return d


@implements(aten._scaled_grouped_mm.default, any_dtype=True)
def scaled_grouped_mm(
    op: Operation, a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, *args: Any
) -> Tensor:
    offsets, bias, scale_result, out_dtype, fast = _filled(args, 5)
    require(scale_result is None, f"{op.name}: scale_result is not supported")
    told = [_SWIZZLED.get(scale_a.dtype, ScalingType.ROW)], [scale_a.dtype in _SWIZZLED]
    options = offsets, bias, out_dtype, None, fast
    return scaled_grouped_mm_v2(op, a, b, [scale_a], *told, [scale_b], *told, *options)
