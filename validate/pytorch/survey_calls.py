"""The calls of a survey: random draws for the trees, rules to be tested, and dense lines."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tcemu._recorder import sweep
from tcemu._recorder.calls import Call
from tcemu._recorder.sweep import FREE, Line
from tcemu._recorder.workloads import TRANSFORMERS, VISION_LAYERS

M, N, K, BATCH = range(4)
# The draws stay within these sizes, and so do the trees. The largest operand fits the arena.
LIMITS = 16384, 65536, 16384, 1024
SWEPT_LIMITS = 65536, 152064, 16384, 1
MOST_ELEMENTS = 1 << 28
# nvjet's heuristic takes twenty times as long as the others, and mostly confirms a rule.
SHARE_OF_NVJET = 0.02
SHARE_OF_THIN = 0.1
FIRST_SPLIT_DEPTH = 2560
MOST_FEW_ROWS = 16  # Up to here, f32 products may get the gemmSN kernels.


class Condition(NamedTuple):
    """A size is at most a number (<), above it (>) or a multiple of it (%)."""

    axis: int
    relation: str
    number: int

    def holds(self, sizes: np.ndarray) -> np.ndarray:
        size = sizes[:, self.axis]
        if self.relation == "%":
            return size % self.number == 0
        return (size <= self.number) == (self.relation == "<")


def all_hold(conditions: list[Condition], sizes: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([each.holds(sizes) for each in conditions])


def domain(kind: Call, *, of_rule: bool = False) -> list[Condition]:
    """The calls that a kind's trees answer for. A rule rests on the sweep's larger layers too."""
    largest = SWEPT_LIMITS if of_rule and kind.batch == 1 else LIMITS
    limits = [Condition(axis, "<", limit) for axis, limit in enumerate(largest)]
    # Too few thin calls are drawn to tell anything.
    wide = (N, K, M) if kind.layout[0] == "t" and kind.batch == 1 else (N, K)
    limits += (Condition(axis, ">", 1) for axis in wide)
    return [Condition(BATCH, ">" if kind.batch > 1 else "<", 1), *limits]


def aligned(kind: Call) -> list[Condition]:
    """Every operand's rows are whole loads of 16 bytes, if its elements have 16 bits."""
    axes = {N, M if kind.layout[0] == "t" else K, K if kind.layout[1] == "t" else N}
    return [Condition(axis, "%", 8) for axis in sorted(axes)]


def depends_on_card(kind: Call, sizes: np.ndarray) -> np.ndarray:
    """Cards with one chip choose alike, but for Hopper's own kernels: nvjet's and tf32 ones.

    An H100 and an H200 agreed in all 221,756 other calls of the sweep that both were asked. For the
    splits of aligned 16-bit calls, the H100's nearest call is right more often than a tree.
    """
    if kind.out_dtype.itemsize == 2:
        return all_hold(aligned(kind), sizes)
    return np.full(len(sizes), kind.format == "tf32")


def rule(kind: Call) -> list[Condition]:
    """Calls thought to share one order. The table says so only if all that are asked do."""
    deep = Condition(K, ">", 1)
    if kind.out_dtype.itemsize == 2:
        shallow = [] if kind.batch > 1 else [Condition(K, "<", FIRST_SPLIT_DEPTH - 1)]
        return [deep, *aligned(kind), *shallow]
    if kind.format == "f32" and kind.batch > 1:
        return [deep, Condition(M, ">", MOST_FEW_ROWS), Condition(N, ">", 1)]
    return []


def kinds() -> Iterator[tuple[Call, float]]:
    """Each kind of call, whose batch is 1 or 2 for more, and its share of the draws."""
    alone = {"plain/nt": 6, "bias/nt": 6, "plain/nn": 3, "bias/nn": 2, "plain/tn": 3}
    alone |= {"plain/tt": 0.3, "bias/tn": 0.3, "bias/tt": 0.3}
    for format, weight in {"f32": 0.8, "tf32": 0.3, "bf16": 1, "f16": 1}.items():
        for name, share in alone.items():
            yield Call(FREE, FREE, FREE, format, *name.split("/")), weight * share
        for layout, share in {"nt": 1, "nn": 1, "tn": 0.5, "tt": 0.2}.items():
            yield Call(FREE, FREE, FREE, format, "plain", layout, 2), weight * share


def mixture(rng: np.random.RandomState, count: int, parts: list[tuple[int, ...]]) -> np.ndarray:
    """A part is its weight, and sizes that are log-uniform between two limits, in some step."""
    weights, lows, highs, steps = np.array(parts).T
    part = rng.choice(len(parts), count, p=weights / weights.sum())
    sizes = np.exp(rng.uniform(np.log(lows[part]), np.log(highs[part] + steps[part])))
    return sizes.astype(np.int64) // steps[part] * steps[part]


WIDTHS = [
    (10, 256, 8192, 256), (28, 64, 4096, 64), (20, 32, 2048, 32), (10, 16, 1536, 16),
    (12, 8, 3072, 8), (3, 4, 2048, 4), (3, 2, 2048, 2), (8, 64, 4096, 1), (3, 2, 64, 1),
    (2, 4096, 16384, 64), (1, 4096, 65536, 1),
]  # fmt: skip
ROWS = [(6, 1, 1, 1), (12, 2, 32, 1), (46, 16, 1024, 1), (12, 8, 1024, 8), (12, 32, 4096, 32),
        (8, 512, 4096, 1), (2, 4096, 16384, 1), (2, 4096, 16384, 64)]  # fmt: skip
LENGTHS = [(70, 8, 512, 1), (8, 2, 16, 1), (12, 8, 1024, 8), (10, 512, 4096, 1)]
HEAD_SIZES = [(45, 32, 128, 32), (25, 16, 256, 16), (18, 8, 256, 8), (12, 2, 256, 1)]
BATCHES = [(70, 2, 32, 1), (15, 4, 128, 4), (15, 32, 1024, 1)]


def layer_sizes(rng: np.random.RandomState, kind: Call, count: int) -> list[np.ndarray]:
    rows, outputs, inputs = (mixture(rng, count, parts) for parts in (ROWS, WIDTHS, WIDTHS))
    sizes = [outputs, inputs, rows] if kind.layout == "tn" else [rows, outputs, inputs]
    return [*sizes, np.ones_like(rows)]


def attention_sizes(rng: np.random.RandomState, kind: Call, count: int) -> list[np.ndarray]:
    keys, others, head, batch = (
        mixture(rng, count, parts) for parts in (LENGTHS, LENGTHS, HEAD_SIZES, BATCHES)
    )
    queries = np.choose(rng.choice(3, count, p=(0.5, 0.25, 0.25)), (keys, others, 1))
    scores, mix = (queries, keys, head), (queries, head, keys)
    roles = {"nt": (scores, scores), "nn": (scores, mix)}.get(
        kind.layout, ((keys, head, queries), (head, keys, queries))
    )
    sizes = np.where(rng.rand(count) < 0.5, *roles)
    return [*np.where(rng.rand(count) < 0.1, layer_sizes(rng, kind, count)[:3], sizes), batch]


def largest_operands(sizes: np.ndarray) -> np.ndarray:
    m, n, k, batch = sizes.T.astype(np.int64)
    return batch * np.maximum.reduce([m * n, m * k, n * k])


def draw(kind: Call, seed: int, count: int) -> np.ndarray:
    """At most `count` rows of m, n, k and batch. Sorted, their answers compress well."""
    rng = np.random.RandomState(seed)
    sizes = np.column_stack((attention_sizes if kind.batch > 1 else layer_sizes)(rng, kind, count))
    share = np.where(sizes[:, K] == 1, SHARE_OF_THIN, 1.0)
    if kind.out_dtype.itemsize == 2:
        share[all_hold(aligned(kind), sizes)] = 10 * SHARE_OF_NVJET
        share[all_hold(rule(kind), sizes)] = SHARE_OF_NVJET
    fits = largest_operands(sizes) <= MOST_ELEMENTS
    sizes = sizes[(rng.rand(count) < share) & fits & (sizes <= LIMITS).all(1)]
    return sizes[np.lexsort(sizes.T[[M, BATCH, N, K]])].astype(np.int32)


def up_to(limit: int) -> tuple[int, ...]:
    return tuple(range(1, limit + 1))


def by_power_of_two(points: tuple[int, ...]) -> tuple[int, ...]:
    """For a size that decides an operand's alignment."""
    return tuple(sorted(points, key=lambda point: (-min(8, point & -point), point)))


def layer_lines(pairs: set[tuple[int, int]], formats: tuple[str, ...], rows: int) -> Iterator[Line]:
    for (n, k), format in itertools.product(sorted(pairs), formats):
        for mode, layout in itertools.product(("plain", "bias"), ("nt", "nn")):
            yield Line(Call(FREE, n, k, format, mode, layout), up_to(rows))
        yield Line(Call(FREE, k, n, format, layout="nn"), up_to(rows))
        if format == "f32" or n % 8 or k % 8:
            yield Line(Call(n, k, FREE, format, layout="tn"), up_to(rows)[1:])


def small_networks() -> set[tuple[int, int]]:
    largest = max(width for width, *_ in TRANSFORMERS.values() if width <= 1024)
    layers = {(n, k) for n, k in sweep.known_layers() if min(n, k) <= largest >= k // 6}
    classifiers = itertools.product((2, 10, 100, 1000), (64, 128, 256, 384, 512, 768, 1024, 1280))
    return layers | set(VISION_LAYERS) | set(classifiers)


def attention_lines() -> Iterator[Line]:
    keys = by_power_of_two(up_to(512)[1:])
    batches = (1, 2, 3, 4, 6, 8, 9, 12, 16, 24, 32, 48)
    for format, batch, head in itertools.product(("f32", "bf16", "f16"), batches, (32, 64, 128)):
        for queries in (1, FREE):
            for layout in ("nt", "nn"):
                yield Line(Call(queries, FREE, head, format, layout=layout, batch=batch), keys)
            yield Line(Call(queries, head, FREE, format, layout="nn", batch=batch), keys)


def ruled_out(line: Line) -> Line:
    """The line less the calls that a rule covers."""
    if not (conditions := rule(line.call)):
        return line
    left = np.array(line.points)[~all_hold(conditions, line_sizes(line))]
    return Line(line.call, tuple(left.tolist()))


def line_sizes(line: Line) -> np.ndarray:
    fixed = np.array([line.call.m, line.call.n, line.call.k, line.call.batch])
    return np.where(fixed == FREE, np.array(line.points)[:, None], fixed).astype(np.int32)


def lines() -> list[Line]:
    """Every number of rows, for the layers of small networks and for f32 layers of common sizes."""
    common = [size for size in sweep.COMMON if 32 <= size <= 1024] + [1536, 2048, 3072, 4096]
    found: dict[Call, Line] = {}
    for line in itertools.chain(
        layer_lines(small_networks(), ("f32", "bf16", "f16"), 512),
        attention_lines(),
        layer_lines(set(itertools.product(common, common)), ("f32",), 256),
    ):
        found.setdefault(line.call, ruled_out(line))
    return [line for line in found.values() if line.points]
