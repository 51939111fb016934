"""The calls that are put to the card, as lines: some sizes fixed, the rest running over points.

They are the layers of known networks with 1 to 65,536 rows, forward and backward; attention's
batched products; a grid of common sizes; and unaligned and small ones.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from .calls import Call
from .workloads import TRANSFORMERS, VISION_LAYERS

FREE = 0


@dataclasses.dataclass(frozen=True)
class Line:
    call: Call  # sizes that are FREE take each point in turn
    points: tuple[int, ...]
    scouts: tuple[int, ...] = ()  # if these all get one recipe, the other points are skipped

    def at(self, point: int) -> Call:
        call = self.call
        return dataclasses.replace(call, m=call.m or point, n=call.n or point, k=call.k or point)


def steps(*pieces: tuple[int, int]) -> list[int]:
    """Multiples of each step, from the last limit up to its own."""
    found, start = list[int](), 0
    for step, limit in pieces:
        found += range(start + step, limit + 1, step)
        start = limit
    return found


def by_alignment(points: Iterable[int]) -> tuple[int, ...]:
    """Multiples of 8 often get other kernels than their neighbours, so apart they run longer."""
    return tuple(sorted(set(points), key=lambda point: (point % 8 != 0, point)))


def just_below(points: list[int]) -> list[int]:
    return [point - 1 for point in points]


ROWS = by_alignment(
    steps((1, 32), (8, 512), (32, 2048), (128, 4096), (1024, 8192), (4096, 16384), (16384, 65536))
    + just_below(steps((8, 256), (16, 512), (32, 1024), (64, 2048), (256, 4096)))
)
DEPTHS = by_alignment(
    steps((1, 16), (16, 256), (32, 1024), (64, 4096), (256, 8192), (1024, 32768), (16384, 131072))
    + just_below(steps((16, 256), (32, 1024), (64, 4096), (1024, 16384)))
)
KEYS = tuple(
    sorted(
        {*steps((1, 64), (8, 256), (32, 1024), (256, 2048), (2048, 4096)), 77, 196, 197, 257, 577}
        | {p - less for p in steps((16, 256), (64, 1024), (256, 2048)) for less in (1, 2, 4)},
        key=lambda point: (-min(8, point & -point), point),
    )
)
SCOUTS = by_alignment(
    (1, 2, 4, 7, 8, 16, 24, 32, 48, 64, 96, 127, 128, 192, 256, 384, 512, 768, 1023, 1024, 1536,
     2048, 3072, 4096, 8192, 16384)
)  # fmt: skip


def thinned(points: tuple[int, ...], format: str) -> tuple[int, ...]:
    """For layers of no known network. Kernels for f32 data have larger tiles."""
    step = 32 if format.endswith("32") else 8
    return tuple(p for p in points if p <= 16 or p % (step if p <= 1024 else 256) == 0)


FEW = (16, 64, 128, 256, 512, 768, 1024, 2048, 3072, 4096, 8192, 16384)
COMMON = (
    8, 16, 32, 64, 96, 128, 160, 192, 256, 320, 384, 448, 512, 576, 640, 768, 896, 1000, 1024, 1152,
    1280, 1408, 1536, 1600, 1792, 2048, 2304, 2560, 2816, 3072, 3584, 4096, 4608, 5120, 5632, 6144,
    7168, 8192, 9216, 10240, 11008, 12288, 13824, 14336, 16384, 20480, 24576, 28672, 32000, 65536,
)  # fmt: skip
UNALIGNED = (
    1, 2, 3, 5, 10, 17, 27, 33, 50, 65, 77, 100, 127, 147, 197, 250, 257, 300, 333, 500, 513, 769,
    1001, 1022, 1500, 1537, 2046, 2049, 3001, 4097, 5002, 8191, 10002, 16383, 30522, 50257,
)  # fmt: skip
BATCHES = (2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128, 192, 256, 512)
HEAD_SIZES = (32, 64, 72, 80, 96, 128, 256)
FORMATS = ("bf16", "f16", "tf32", "f32")


def known_layers() -> list[tuple[int, int]]:
    found = set(VISION_LAYERS)
    for width, hidden, heads, kv_heads, vocabulary in TRANSFORMERS.values():
        kv = width // heads * kv_heads
        outputs = (width, kv, 2 * width, 3 * width, width + 2 * kv, hidden, 2 * hidden, vocabulary)
        found |= {(n, width) for n in outputs} | {(width, hidden)}
    return sorted(found)


def linear(pairs: Iterable[tuple[int, int]]) -> Iterator[Line]:
    """Each layer's forward product and its two gradients, over the number of rows."""
    for (n, k), format in itertools.product(pairs, FORMATS):
        yield Line(Call(FREE, n, k, format), ROWS)
        yield Line(Call(FREE, n, k, format, "bias"), ROWS)
        yield Line(Call(FREE, k, n, format, layout="nn"), ROWS)
        yield Line(Call(n, k, FREE, format, layout="tn"), DEPTHS)


def other_layouts(pairs: Iterable[tuple[int, int]]) -> Iterator[Line]:
    for (n, k), format in itertools.product(pairs, FORMATS):
        for mode in ("plain", "bias"):
            yield Line(Call(FREE, n, k, format, mode, "nn"), ROWS)


def scaled(pairs: Iterable[tuple[int, int]], kinds: Iterable[tuple[str, str]]) -> Iterator[Line]:
    for (n, k), (scales, out) in itertools.product(pairs, kinds):
        # PyTorch lays 128x128 scales out as cuBLAS reads them only if 512 divides k.
        n_step, k_step = {"128x128": (128, 512), "1x128": (16, 128)}.get(scales, (16, 16))
        if n % n_step or k % k_step or ("128" in scales and k == 128):
            continue
        modes = ["promoted"] if "128" in scales else ["promoted", "fast"]
        for mode in modes + [mode + "+bias" for mode in modes if out != "f32"]:
            yield Line(Call(FREE, n, k, "e4m3", mode, scales=scales, out=out), ROWS, SCOUTS)


def coarsely(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        format = line.call.format
        yield Line(line.call, thinned(line.points, format), thinned(SCOUTS, format))


def layers() -> Iterator[Line]:
    yield from linear(known_layers())
    yield from other_layouts(known_layers())
    yield from scaled(known_layers(), (("tensor", "bf16"), ("tensor", "f32"), ("row", "bf16")))


def batched() -> Iterator[Line]:
    for format, batch, head in itertools.product(FORMATS, BATCHES, HEAD_SIZES):
        for queries in (1, FREE):
            yield Line(Call(queries, FREE, head, format, layout="nt", batch=batch), KEYS)
            yield Line(Call(queries, head, FREE, format, layout="nn", batch=batch), KEYS)
        yield Line(Call(FREE, head, FREE, format, layout="tn", batch=batch), KEYS)
        yield Line(Call(head, FREE, FREE, format, layout="tn", batch=batch), KEYS)
        yield Line(Call(FREE, FREE, head, format, layout="nn", batch=batch), KEYS)
    sizes = (16, 64, 77, 256, 1024, 4096)
    for format, batch, n, k, layout in itertools.product(
        FORMATS, (2, 8, 32), sizes, sizes, ("nt", "nn", "tn")
    ):
        yield Line(Call(FREE, n, k, format, layout=layout, batch=batch), SCOUTS)


def grid() -> Iterator[Line]:
    pairs = list(itertools.product(COMMON, COMMON))
    yield from coarsely(linear(pairs))
    yield from coarsely(scaled(pairs, (("tensor", "bf16"), ("tensor", "f32"))))


def unaligned() -> Iterator[Line]:
    pairs = [*itertools.product(UNALIGNED, FEW), *itertools.product(FEW, UNALIGNED)]
    yield from coarsely(linear(pairs + list(itertools.product(UNALIGNED[::2], UNALIGNED[::2]))))


def small() -> Iterator[Line]:
    """Small products get many different splits. Sizes end tiles, in each alignment."""
    rows = (1, 2, 4, *steps((8, 32), (16, 128), (32, 256), (64, 512)))
    widths, depths = steps((32, 192), (64, 384), (128, 768)), steps((32, 1024), (128, 2048))
    for n, k, format in itertools.product(widths, depths, ("bf16", "f16", "tf32")):
        short = (0, 1) if format == "tf32" else (0, 1, 2)
        for n_short, k_short, mode in itertools.product(short, short, ("plain", "bias")):
            yield Line(Call(FREE, n - n_short, k - k_short, format, mode), rows)


def rare() -> Iterator[Line]:
    pairs = list(itertools.product(FEW, FEW))
    yield from coarsely(other_layouts(pairs))
    kinds = itertools.product(("row", "1x128", "128x128"), ("bf16", "f32"))
    yield from scaled(pairs, [*kinds, ("tensor", "f16")])
    for (n, k), format in itertools.product(pairs, FORMATS):
        yield Line(Call(FREE, n, k, format, layout="tt"), SCOUTS)
        for layout in ("nt", "nn"):
            yield Line(Call(FREE, n, k, format, "add", layout), SCOUTS)
    for (n, k), layout in itertools.product(pairs, ("nt", "nn", "tn")):
        yield Line(Call(FREE, n, k, "f64", layout=layout), SCOUTS)
    for k, format, layout in itertools.product(COMMON + UNALIGNED, FORMATS, ("nt", "tt")):
        yield Line(Call(FREE, 1, k, format, "mv", layout), ROWS, SCOUTS)


PARTS: dict[str, Callable[[], Iterator[Line]]] = {
    part.__name__: part for part in (layers, batched, rare, grid, unaligned, small)
}
# A part's lines come so many times sooner than the others', for a sweep that is cut short.
URGENCY = {"layers": 12, "batched": 4}


@functools.cache
def points_by_shape() -> dict[tuple[int, ...], set[tuple[int, ...]]]:
    found: dict[tuple[int, ...], set[tuple[int, ...]]] = defaultdict(set)
    for line in itertools.chain.from_iterable(part() for part in PARTS.values()):
        found[line.call.m, line.call.n, line.call.k, line.call.batch].add(line.points + line.scouts)
    return dict(found)


def has_shape(call: Call) -> bool:
    """Whether the sweep has these sizes, in any format, mode or layout."""
    sizes = call.m, call.n, call.k
    for point in sizes:
        for shape in itertools.product(
            *({size, FREE} if size == point else {size} for size in sizes)
        ):
            if any(point in points for points in points_by_shape().get((*shape, call.batch), ())):
                return True
    return False
