"""What each of cuDNN's convolution kernels does, as a plan. cudnn_draw.py checks them on a card.

Only the order of the sums matters, so a recipe leaves out what cannot matter to its call, and many
kernels share one.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from cudnn_calls import BF16, DATA, F16, FORWARD, TF32, WEIGHT, Convolution
from tcemu._recorder import kernel_recipes
from tcemu._recorder.calls import Call
from tcemu._recorder.kernel_recipes import Kernel, number

Words = dict[str, int | str]

SPLIT_BUFFERS, CLUSTER_ROWS, CLUSTER_COLUMNS = 12, 27, 28  # Of cudnnBackendKnobType_t.
NONDETERMINISTIC = 1 << 4
# How many clusters of each size run at once on 132 multiprocessors.
WAVES = {1: 132, 2: 66, 3: 39, 4: 30, 5: 22, 6: 17, 7: 15, 8: 15}
LARGE_CLUSTERS = 7
MOST_PAIRWISE = 16
HELPERS = re.compile(
    "AddPadding|init_device|Compute|[Ff]olded|convertTensor|Slice|Transpose|scale(Packed)?Tensor"
    "|setTensor|kernel_helper|kern_precompute|_helper$|Transform"
)
UNMODELLED = re.compile("fft|winograd|wgrad2d_(shmem|c1_k1)|depthwise_convolution_wgrad")


class Engine(NamedTuple):
    """One answer of cudnn_survey's."""

    index: int
    knobs: dict[int, int]
    notes: int
    kernels: list[tuple[str, tuple[int, ...]]]  # Names, with grids and blocks.
    algorithm: str  # cuBLASLt's


class Recipe(NamedTuple):
    words: str
    instruction: str = "matrix"
    knowledge: str = "confirmed"  # Or likely, or guessed.
    varies: bool = False
    wave: int = 0
    saving: int = 0
    remark: str = ""


def up(count: int, size: int) -> int:
    return -(-count // size)


def text(words: Words) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(words.items()))


class Sums(NamedTuple):
    """A call as a product. In a weight's gradient, images are channels and positions are taps."""

    filters: int
    columns: int
    channels: int
    taps: int  # That meet in one result, at most.
    step: int  # Of the matrix unit.

    @classmethod
    def of(cls, call: Convolution) -> Sums:
        channels, filters, groups, axes = call.layer
        channels, filters, step = (
            channels // groups,
            filters // groups,
            16 - 8 * (call.format > BF16),
        )
        taps, windows = math.prod(x.taps for x in axes), math.prod(x.windows for x in axes)
        if call.computes == FORWARD:
            return cls(filters, call.images * windows, channels, taps, step)
        if call.computes == WEIGHT:
            return cls(filters, channels * taps, call.images, windows, step)
        met = math.prod(up(x.taps, x.stride // math.gcd(x.stride, x.dilation)) for x in axes)
        return cls(channels, call.images * math.prod(x.size for x in axes), filters, met, step)


def simplified(call: Convolution, words: Words, instruction: str) -> Words:
    sums, words = Sums.of(call), dict(words)
    step = 1 if instruction == "ffma" else 8 if instruction.endswith("k8") else sums.step
    is_split = words.get("splits", 1) != 1 or "split_chunk" in words or "split_share" in words
    if not is_split:
        words = {k: v for k, v in words.items() if not re.match("split|aligned|red|buf|part", k)}
        if sums.channels * sums.taps % step == 0:
            words = {k: v for k, v in words.items() if k not in ("leftover", "tile")}
    if call.format != TF32 or step == 1 or words.get("tf32_rounding") == "nearest-even":
        words.pop("tf32_rounding", None)
    if not any(axis.padding for axis in call.layer.axes) and call.computes != DATA:
        words.pop("padding", None)
    chunk = int(words.get("chunk", 0))
    if call.computes == WEIGHT:
        return words
    if sums.taps == 1:
        words.pop("taps", None)
        if words.pop("chunk", 0) and words.get("split_layout") == "interleaved":
            words["split_grain"] = chunk
    elif not is_split and "load" not in words and sums.channels <= (chunk or 64):
        # One chunk takes all the channels, and only whole steps of zeros could follow them.
        if step == 1:
            words["chunk"] = 1 if sums.channels == 1 else 64
        elif chunk or sums.channels % step == 0:
            words["chunk"] = max(step, 1 << (sums.channels - 1).bit_length())
    return words


def made(call: Convolution, words: Words, instruction: str = "matrix", **rest: object) -> Recipe:
    if call.computes == WEIGHT:
        words = {"chunk": 1, **words}
    return Recipe(text(simplified(call, words, instruction)), instruction)._replace(**rest)


def guessed(call: Convolution, remark: str, instruction: str = "ffma") -> Recipe:
    return made(call, {}, instruction, knowledge="guessed", remark=remark)


def image_by_image(sums: Sums, words: Words) -> Words | None:
    """Each image is a split, so that cuBLAS's own splits must become lanes. None if they cannot."""
    splits, aligned = int(words.pop("splits", 1)), int(words.pop("aligned_grain", 0))
    grain = int(words.pop("split_grain", sums.step))
    grain = aligned if aligned and sums.taps % aligned == 0 else grain
    run = up(sums.taps, splits * grain) * grain
    if sums.taps % sums.step == run % sums.step == 0:
        words = {k: v for k, v in words.items() if k not in ("leftover", "tile")}
    if splits > 1:
        if words:
            return None
        words = {"lanes": up(sums.taps, run), "lane_run": run}
    return words | {"split_chunk": "positions"}


def cublas(call: Convolution, engine: Engine, kernels: list[Kernel]) -> Recipe:
    """A pointwise convolution. With channels first, a weight's gradient is added image by image."""
    sums = Sums.of(call)
    by_image = any("reduce_wgrad" in each.name for each in kernels)
    launch = kernel_recipes.summarize(
        engine.algorithm, tuple(each for each in kernels if "reduce_wgrad" not in each.name)
    )
    # The factors are A here. Only whether each operand's k is contiguous bears on a recipe.
    last = call.channels_last or all(axis.size == 1 for axis in call.layer.axes)
    layout = ("nn", "tn", "nt")[call.computes] if not last else ("nt", "tt", "tn")[call.computes]
    columns = sums.columns if last or call.computes == WEIGHT else sums.columns // call.images
    name = ("f16", "bf16", "tf32", "f32")[call.format]
    product = Call(sums.filters, columns, sums.channels, name, layout=layout)
    unit, *found = kernel_recipes.recipe(product, launch, kernel_recipes.Guess()).split()
    pairs = (word.split("=") for word in found if not re.match(r"\w+_join|start", word))
    words: Words = {name: int(value) if value.isdigit() else value for name, value in pairs}
    if (by_image and (words := image_by_image(sums, words)) is None) or launch.is_stream_k:
        return guessed(call, "cuBLAS's split of this call", "matrix")
    # One such split did not match. gemmk1 starts from -0, which a convolution's plan cannot.
    unsure = call.computes == WEIGHT and "nvjet" in launch.main and launch.splits > 1
    unsure |= launch.has("gemmk1")
    return made(call, words, unit, knowledge="likely" if unsure else "confirmed")


def splits_of(tiles: int, room: int, saving: int) -> int:
    """As splits_of_one_wave in src/select/cudnn/convolution_kernel.c."""
    if not saving:
        return room
    counts = range(1, min(room, MOST_PAIRWISE) + 1)
    return min(counts, key=lambda n: up(tiles, n) + saving * (n - 1).bit_length())


def persistent(call: Convolution, engine: Engine, name: str, grid: int, words: Words) -> Recipe:
    """Clusters of blocks take the results in waves. Those of a last, partial wave share their k."""
    sums = Sums.of(call)
    rows, columns, depth = map(int, re.findall(r"tilesize(\d+)x(\d+)x(\d+)", name)[0])
    cluster = engine.knobs[CLUSTER_ROWS], engine.knobs[CLUSTER_COLUMNS]
    wave = WAVES.get(math.prod(cluster), LARGE_CLUSTERS)
    # The tiles of k that one more level of adding must save. It is fitted to the recorded grids.
    saving = up(9 * 32 * rows * columns + 15 * 32 * 64 * 64, rows * columns * depth)
    width, height = rows * cluster[0], columns * cluster[1]
    along, tiles, across = (
        cluster[0] <= cluster[1],
        sums.taps * up(sums.channels, depth),
        sums.columns,
    )
    if call.computes == WEIGHT:
        width, height, along = height, width, not along
        tiles, channels = (
            up(sums.taps * sums.channels, depth),
            call.layer.channels // call.layer.groups,
        )
        across = sums.columns // channels * up(channels, columns) * columns
    if any(each.endswith("split_k_kernel__5x_cudnn") for each, _ in engine.kernels):
        saving = 0
    else:
        words["reduction"] = "pairwise"
    words.update(split_share="even", split_grain=depth)
    blocks = up(sums.filters, height) * up(across, width)
    # Groups are launched one by one, or else packed: side by side, or as one convolution.
    packed = call.layer.groups > 1 and sum(each == name for each, _ in engine.kernels) == 1
    if packed and any("tensorTransform" in each for each, _ in engine.kernels):
        blocks = up(sums.filters * call.layer.groups, height) * up(across, width)
    elif packed:
        blocks *= up(call.layer.groups, number(r"_g(\d+)_", name))
    if packed and (call.computes == WEIGHT or blocks > wave):
        return guessed(call, "the blocks of cuDNN's grouped kernel", "matrix")
    splits, odd = divmod(grid // math.prod(cluster), blocks)
    if blocks <= wave and (odd or packed):
        return made(call, words | {"splits": max(splits, 1)}, knowledge="likely")
    if blocks <= wave and splits != splits_of(tiles, wave // blocks, saving):
        return made(call, words | {"splits": splits})
    if blocks <= wave and up(across, width) != up(sums.columns, width):
        return made(call, words | {"splits": splits})
    words.update(block_rows=height, block_columns=width)
    if not along:
        words["block_order"] = "down"
    return made(call, words, wave=wave, saving=saving)


def xmma(call: Convolution, engine: Engine, name: str, grid: tuple[int, ...]) -> Recipe:
    if "ffma" in name:
        return made(call, {"chunk": 1}, "ffma")
    depth, hopper = number(r"tilesize\d+x\d+x(\d+)", name), name.startswith("sm90")
    words: Words = {"tf32_rounding": "nearest-away"}
    if hopper:
        words["tf32_rounding"] = "toward-zero" if call.computes == WEIGHT else "nearest-even"
    if call.computes == DATA and (hopper or "strided" in name):
        words["taps"] = "reversed"
    if call.computes != WEIGHT and "wo_smem" not in name:
        words["chunk"] = depth
    elif call.computes != WEIGHT and "aligna" not in name:
        words["load"] = 4 if call.format == TF32 else 8
    if "segment_k_on" in name:
        return persistent(call, engine, name, math.prod(grid[:3]), words)
    if not hopper and (slices := number(r"warpsize\d+x\d+x(\d+)", name)) > 1:
        words.update(lanes=slices, lane_run=depth // slices)
    if SPLIT_BUFFERS in engine.knobs:
        words.update(splits=grid[2], split_layout="interleaved")
        if "chunk" not in words:
            words["split_grain"] = depth
        if engine.knobs[SPLIT_BUFFERS] > 1 and grid[2] > 2:
            words.update(reduction="buffered", buffers=engine.knobs[SPLIT_BUFFERS])
    return made(call, words)


def cutlass(call: Convolution, engine: Engine, name: str, grid: tuple[int, ...]) -> Recipe:
    depth = number(r"(?:_\d+x\d+_|GemmShape<\d+, \d+, |GemmShapeILi\d+ELi\d+ELi)(\d+)", name)
    words: Words = {"tf32_rounding": "nearest-away"}
    if call.computes != WEIGHT:
        return made(call, words | {"chunk": depth})
    words.update(splits=grid[2], split_layout="interleaved", split_grain=depth)
    if call.format <= BF16 and not any("ReduceSplitK" in each for each, _ in engine.kernels):
        words["reduction"] = "serial"
    return made(call, words)


def compiled_depthwise(call: Convolution) -> Recipe:
    """The survey does not wait for these kernels, so the shape must tell which it is."""
    *others, axis = call.layer.axes
    if call.computes == WEIGHT:
        return guessed(call, "cuDNN's depthwise kernel for a weight's gradient")
    one_row = all(each.size == 1 for each in others) and not call.channels_last
    if one_row and call.format == F16 and axis.taps == 2 * axis.padding + 1 and axis.size % 2 == 0:
        return guessed(call, "cuDNN's conv1D_NCHW")
    return made(
        call, {"chunk": 1} | ({"taps": "reversed"} if call.computes == DATA else {}), "ffma"
    )


def scalar(call: Convolution, name: str, grid: tuple[int, ...]) -> Recipe:
    if re.search("convolve(Nd)?_sgemm", name):
        return made(call, {"chunk": 1}, "ffma")
    if "convolve_common_engine_float_NHWC" in name:
        return made(call, {}, "ffma")
    if "depthwise_convolution" in name:
        return compiled_depthwise(call)
    if "grouped_direct" in name:
        words: Words = {"chunk": 1, "padding": "skipped"}
        if call.computes == WEIGHT:
            words.update(lanes=32, lane_reduction="butterfly")
        return made(call, words, "ffma")
    if "wgrad_alg1_engine" in name:
        return made(call, {"split_chunk": 4096} if grid[2] > 1 else {}, "ffma")
    if "dgrad" in name:
        # Each tap's sum is added to x, in an order that depends on where the tiles end.
        sure = "confirmed" if Sums.of(call).taps == 1 and call.format > BF16 else "guessed"
        words = {"promotion": "channels", "padding": "skipped"}
        return made(
            call, words, "ffma", knowledge=sure, remark="cuDNN's dgrad_engine" * (sure == "guessed")
        )
    return guessed(call, "cuDNN's " + re.split("[ :]", re.sub("[<(].*", "", name))[-1])


def recipe(call: Convolution, engine: Engine) -> Recipe:
    work = [
        each for each in engine.kernels if not HELPERS.search(each[0]) or "wgrad_nchw" in each[0]
    ]
    if not work:
        return compiled_depthwise(call)
    name, grid = work[0]
    if unknown := next((found for each, _ in work if (found := UNMODELLED.search(each))), None):
        found = guessed(call, f"cuDNN's {unknown[0]} kernel")
    elif engine.algorithm:
        found = cublas(call, engine, [Kernel(each, size[3:]) for each, size in work])
    elif "tf32" in name and call.format <= BF16:
        found = recipe(call._replace(format=TF32), engine)._replace(instruction="tf32")
    elif "fprop_image_first_layer" in name:
        found = Recipe("chunk=4 row_grain=2", "mma.m16n8k8")
    elif "first_layer" in name:
        found = guessed(call, "cuDNN's first_layer kernel", "matrix")
    elif "xmma" in name and "depthwise" not in name:
        found = xmma(call, engine, name, grid)
    elif "cutlass" in name:
        found = cutlass(call, engine, name, grid)
    else:
        found = scalar(call, name, grid)
    return found._replace(varies=bool(engine.notes & NONDETERMINISTIC))
