"""Reductions and scans, in the order in which the card's threads and warps carry them out."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Array
from ._fusion import UNKNOWN_FUSION
from ._launch import Launch
from ._layouts import Order
from ._numbers import fma, same_bits, with_card_nans
from ._values import PRODUCT, values

# One array for each of the blocks that are folded together.
Group: TypeAlias = list[Array]
Combine: TypeAlias = Callable[[Group, Group], Group]

THREADS_DIFFER = "the threads of a reduction get different results"
UNKNOWN_ORDER = "the order of a reduction or scan is not known"


def order_of(launch: Launch, length: int, *, matters: bool) -> Order:
    """Where the order does not matter, or is not known, it is a tree of neighbours."""
    steps = tuple(1 << bit for bit in range(length.bit_length() - 1))
    if matters and steps:
        launch.relies_on_compiler()
        order = launch.only(launch.compiled.gpu_ir.orders.get(launch.site), UNKNOWN_ORDER)
        if order and tuple(sorted(sum(order, ()))) == steps:
            return order
        launch.doubt(UNKNOWN_ORDER)
    return Order((), steps[::-1], ())


@functools.lru_cache(maxsize=256)
def _places(order: Order) -> Array:
    index = np.zeros(1, np.intp)
    for step in *order.warps, *order.lanes, *order.registers:
        index = np.concatenate([index, index + step])
    return index.reshape([1 << len(level) for level in order])


def _dealt(x: Array, axis: int, order: Order) -> Array:
    """The axis gives way to three at the front: register, lane and warp."""
    return np.moveaxis(x, axis, 0).take(_places(order), 0)


def _at(group: Group, index: Any) -> Group:
    return [x[index] for x in group]


def _across_threads(group: Group, combine: Combine) -> Group:
    """Shuffles bring the farthest lane first. Then the same is done with the warps' results."""
    for _ in "lanes", "warps":
        while half := len(group[0]) // 2:
            group = combine(_at(group, slice(half)), _at(group, slice(half, None)))
        group = _at(group, 0)
    return group


def reduce(group: Group, axis: int, order: Order, combine: Combine, across: Combine) -> Group:
    dealt = [_dealt(x, axis, order) for x in group]
    total = _at(dealt, 0)
    for register in range(1, len(dealt[0])):
        total = combine(total, _at(dealt, register))
    return _across_threads(total, across)


def symmetric(launch: Launch, combine: Combine) -> Combine:
    """Two lanes each put their own value first, and either may end up giving the result."""

    def checked(first: Group, second: Group) -> Group:
        result = combine(first, second)
        if not all(map(same_bits, result, combine(second, first))):
            launch.doubt(THREADS_DIFFER)
        return result

    return checked


def add_up(launch: Launch, handle: Any, axis: int) -> Array:
    """A sum of floats. A thread fuses the products that it has made itself."""
    x, site = values(handle), launch.site
    order = order_of(launch, x.shape[axis], matters=True)
    ways = (ways for at, ways in launch.compiled.ptx.sums.items() if at[1:] == site)
    fusers = {how.fused_by for each in ways for how in each} - {""}

    def plus(first: Group, second: Group) -> Group:
        return [first[0] + second[0]]

    product = handle.attr.get(PRODUCT)
    if fusers and not (fusers == {"llvm"} and product and product.factors):
        launch.doubt(UNKNOWN_FUSION)
    if not (fusers and product and product.factors and (order.registers or order.lanes)):
        return with_card_nans(np.array(reduce([x], axis, order, plus, plus)[0]))
    a, b = (_dealt(np.broadcast_to(each, x.shape), axis, order) for each in product.factors)
    if order.registers:
        total = fma(a[0], b[0], a[1] * b[1])
        for register in range(2, len(a)):
            total = fma(a[register], b[register], total)
        return with_card_nans(np.array(_across_threads([total], plus)[0]))
    # Each lane fuses its one product with its partner's rounded one, so the two halves of a warp
    # can differ. The first half hands on the warp's sum, if that is not the whole.
    halves = np.split(fma(a[0], b[0], np.roll(a[0] * b[0], len(a[0]) // 2, 0)), 2)
    first, second = (with_card_nans(np.array(_across_threads([x], plus)[0])) for x in halves)
    if not order.warps and not same_bits(first, second):
        launch.doubt(THREADS_DIFFER)
    return first


def _put(group: Group, index: Any, new: Group) -> None:
    for x, each in zip(group, new, strict=True):
        x[index] = each


def _join(before: Group, group: Group, index: Any, combine: Combine) -> None:
    if (part := _at(group, index))[0].size:
        spread = [np.broadcast_to(x, y.shape) for x, y in zip(before, part, strict=True)]
        _put(group, index, combine(spread, part))


def scan(group: Group, axis: int, order: Order, combine: Combine) -> Group:
    """A thread scans its run, a warp the runs' ends, and each then adds what came before it."""
    lanes = 1 << len(order.lanes)
    run = min((*order.lanes, *order.warps), default=group[0].shape[axis])
    moved = [np.moveaxis(x, axis, 0) for x in group]
    # By turn and warp, lane, and place in the run.
    parts = [x.reshape(-1, lanes, run, *x.shape[1:]).copy() for x in moved]
    for i in range(1, run):
        _join(_at(parts, np.s_[:, :, i - 1]), parts, np.s_[:, :, i], combine)
    for distance in (1 << bit for bit in range(len(order.lanes))):
        _join(_at(parts, np.s_[:, :-distance, -1]), parts, np.s_[:, distance:, -1], combine)
    before: Group | None = None
    for warp in range(len(parts[0])):
        own = _at(parts, warp)
        if before:
            _join(before, own, np.s_[:, -1], combine)
            _join(before, own, np.s_[0, :-1], combine)
        _join(_at(own, np.s_[:-1, -1:]), own, np.s_[1:, :-1], combine)
        before = _at(own, np.s_[-1:, -1])
    return [np.moveaxis(x.reshape(y.shape), 0, axis) for x, y in zip(parts, moved, strict=True)]
