"""What each of cuBLAS's kernels does, as a recipe: the unit that it runs and its plan.

Nothing here is taken on trust: build_table.py replays every recipe against the card's results.
Several orders were first described by facebookexperimental/triton, in bitequiv/cublas_match.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from typing import Any, NamedTuple

from .calls import Call

Recipe = dict[str, str | int]

DOT_THREADS = 128
# An H100 SXM's or H200's multiprocessors, and the groups of them in which larger clusters must fit.
MULTIPROCESSORS, CLUSTER_GROUPS = 132, (18, 18, 16, 16, 16, 16, 16, 8)
# cuBLAS's own older kernels, such as volta_fp16_s884gemm_fp16_64x64_sliced1x4_ldg8_f2f_tn. Their
# source is closed and no card has run them for this project, so their order is found by trial.
LEGACY = re.compile("(volta|turing|ampere)_")
# The instruction that a name such as s884gemm stands for: an f32 sum, and m, n and k of 8, 8 and 4.
UNITS = {"s884gemm": "mma.m8n8k4", "s1688gemm": "mma.m16n8k8"}


class Kernel(NamedTuple):
    name: str
    block: tuple[int, ...] = (0, 0)  # of threads
    grid_depth: int = 1  # blocks along z, for each product of the batch


@dataclasses.dataclass(frozen=True)
class Launch:
    """What cuBLAS ran, less the sizes of its tiles of the output, which leave the sums alone."""

    kernels: tuple[str, ...]
    block: tuple[int, int]  # threads of the first kernel, where they share a sum
    splits: int
    scheme: str
    option: int
    # A stream-K kernel's tile and cluster, by columns and rows of the result, and its swizzle.
    tiling: tuple[int, ...] = ()

    @property
    def main(self) -> str:
        return self.kernels[0]

    @property
    def is_stream_k(self) -> bool:
        """Where k is cut then differs from one tile of the output to the next."""
        return "segment_k_on" in self.main

    @property
    def is_legacy(self) -> bool:
        return bool(LEGACY.match(self.main))

    @property
    def slices(self) -> int:
        """The groups of warps that share each tile of k, each with a sum of its own."""
        return number(r"sliced1x(\d+)", self.main, 1)

    def has(self, kernel: str) -> bool:
        return any(kernel in name for name in self.kernels)


@dataclasses.dataclass(frozen=True)
class Guess:
    """What a kernel's name leaves open. Only the first field applies to other than legacy ones."""

    tf32_rounding: str = "nearest-even"
    split_grain: int = 32
    leftover_tile: int = 0  # the tile of a kernel that takes the leftover first
    slice_run: int = 32
    slice_order: str = "in-order"
    c_join: str = "sum-fused"
    bias_join: str = "sum-fused"


def guesses(launch: Launch) -> list[Guess]:
    """Every way in which the kernel may work, the likeliest first."""
    choices: dict[str, tuple[Any, ...]] = {}
    if not launch.is_legacy:
        choices["tf32_rounding"] = "nearest-even", "nearest-away", "toward-zero"
    else:
        choices["split_grain"] = 32, 64, 128, 256, 16, 8, 4
        choices["c_join"] = choices["bias_join"] = "sum-fused", "rounded"
        if launch.slices == 1:
            choices["leftover_tile"] = 0, 32, 64, 16
        else:
            choices["slice_run"] = (
                (8, 4, 16, 32, 2, 1) if "sgemm" in launch.main else (32, 16, 8, 64)
            )
            choices["slice_order"] = "in-order", "pairwise", "butterfly"
    combinations = itertools.product(*choices.values())
    return [Guess(**dict(zip(choices, each, strict=True))) for each in combinations]


def number(pattern: str, text: str, default: int = 0) -> int:
    found = re.search(pattern, text)
    return int(found[1]) if found else default


def short_name(kernel: str) -> str:
    kernel = re.sub(r"^(std::enable_if<.*?>::type|void) |cutlass::Kernel2?<", "", kernel)
    kernel = re.sub(r"(>\(|\(|, cublas(Gemv|Dot)).*", "", kernel)
    if LEGACY.match(kernel):  # Its tile of the output may decide its tile of k.
        return kernel
    if kernel.startswith("nvjet"):
        return re.sub(r"_\d+x\d+_(\d+)x\d+_\d+x\d+_[hv]|_coop.|_[NT]{3}$", "", kernel)
    kernel = re.sub(r"_\d+x\d+_(\d+)x\d+", r"_k\1", kernel)
    kernel = re.sub(r"tilesize\d+x\d+x", "k", kernel)
    return re.sub(r"_\d+x\d+(?=_)|_stage\d+|_warp(group)?size\d+x\d+", "", kernel)


@functools.cache
def summarize(algorithm: str, kernels: tuple[Kernel, ...]) -> Launch:
    """From cuBLASLt's log of an algorithm, which may be empty, and the kernels of the call."""
    work = [each for each in kernels if not re.search("elementwise|scal_", each.name)]
    names = [short_name(each.name) for each in work] or [""]
    main, (_, block, grid_depth) = names[0], work[0] if work else Kernel("")
    # Where the log says nothing, a legacy kernel's grid has a layer of blocks for each split.
    unlogged_splits = grid_depth if LEGACY.match(main) and not algorithm else 1
    scheme = re.search(r"REDUCTION_SCHEME_(\w+)", algorithm)
    return Launch(
        kernels=tuple(names),
        block=(block[0], block[1]) if re.search("gemvx|gemvNSP", main) else (0, 0),
        splits=number(r"numSplitsK=(\d+)", algorithm, unlogged_splits),
        scheme=scheme[1] if scheme else "",
        option=0 if "nvjet" in main else number(r"customOption=(\d+)", algorithm),
        tiling=stream_tiling(algorithm) if "segment_k_on" in main else (),
    )


def stream_tiling(algorithm: str) -> tuple[int, ...]:
    shapes = re.findall(r"(?:TILE|CLUSTER_SHAPE)_(\d+)x(\d+)", algorithm)
    return *map(int, itertools.chain(*shapes)), number(r"ctaSwizzling=(\d+)", algorithm)


def template_numbers(kernel: str) -> list[int]:
    return [int(word) for word in re.findall(r"\b\d+\b", kernel.partition("<")[2])]


def named_unit(call: Call, launch: Launch) -> Recipe:
    """With tf32, s1688gemm is the instruction that GEMMs use anyway."""
    units = [unit for word, unit in UNITS.items() if word in launch.main and call.format != "tf32"]
    return {"unit": units[0]} if units else {}


def split_scheme(launch: Launch) -> Recipe:
    if launch.scheme == "OUTPUT_TYPE":
        return {"partials": "output"}
    return {"reduction": "serial"} if launch.scheme == "INPLACE" else {}


def legacy(call: Call, launch: Launch, guess: Guess) -> Recipe:
    recipe = named_unit(call, launch) | split_scheme(launch)
    if re.search("_[sd]gemm", launch.main):
        recipe["unit"] = "ffma"
    elif guess.leftover_tile:
        recipe.update(leftover="first", tile=guess.leftover_tile)
    if launch.slices > 1:
        recipe.update(lanes=launch.slices, lane_run=guess.slice_run)
    if launch.slices > 2 and guess.slice_order != "in-order":
        recipe["lane_reduction"] = guess.slice_order
    if launch.splits > 1:
        recipe["split_grain"] = guess.split_grain
        if not launch.scheme and not launch.has("splitKreduce"):
            recipe["reduction"] = "serial"
    # In f32 and f64 the sum has the output's format already.
    if call.out_dtype.itemsize < 4:
        takes_c = call.mode == "add" or call.bias_goes_as_c
        if takes_c and guess.c_join == "rounded":
            recipe["c_join"] = "rounded"
        elif call.has_bias and not takes_c and guess.bias_join == "rounded":
            recipe["bias_join"] = "rounded"
    return recipe


def nvjet(call: Call, launch: Launch) -> Recipe:
    if launch.splits > 1:
        grain = 512 if "blk128" in launch.main else 128 if call.is_scaled else 64
        return {"split_grain": grain}
    return {"bias_join": "addend-fused", "c_join": "rounded"}


def cutlass(call: Call, launch: Launch) -> Recipe:
    recipe = named_unit(call, launch) | split_scheme(launch)
    if "simt" in launch.main:
        recipe["unit"] = "ffma"
    else:
        recipe.update(leftover="first", tile=number(r"_k(\d+)", launch.main, 32))
    if re.search("simt|75_.*_f16_|d884|80_tensorop_s1688gemm.*align1", launch.main):
        recipe.update(c_join="addend-fused", bias_join="addend-fused")
    if launch.splits > 1:
        # A chunk is whole 16-byte loads, or whole cache lines if an operand's rows along k are.
        per_line = 128 // call.out_dtype.itemsize
        recipe["split_grain"] = per_line // 8
        if call.layout != "tn":
            recipe["aligned_grain"] = per_line
    return recipe


def stream_k(call: Call, launch: Launch) -> Recipe:
    """A block is one cluster's tiles. The library limits the splits by k: see policy.c."""
    columns, rows, *logged_cluster, _ = launch.tiling
    across, down = logged_cluster or (1, 1)
    cluster, sides = across * down, (rows * down, columns * across)
    # With both operands by rows, the kernel computes the transpose.
    is_swapped = call.layout == "nn"
    wave = MULTIPROCESSORS // cluster if cluster <= 2 else sum(x // cluster for x in CLUSTER_GROUPS)
    return {
        "wave": wave,
        "block_rows": sides[is_swapped],
        "block_columns": sides[not is_swapped],
        "block_order": "down" if is_swapped else "across",
        "split_grain": number(r"_k(\d+)", launch.main),
        "split_share": "even",
        "reduction": "pairwise",
    }


def xmma(call: Call, launch: Launch) -> Recipe:
    if launch.tiling:
        return stream_k(call, launch)
    recipe: Recipe = {"unit": "ffma"} if "ffma" in launch.main else {}
    if launch.splits > 1:
        recipe.update(split_layout="interleaved", split_grain=number(r"_k(\d+)", launch.main))
        if launch.option == 1:
            recipe["reduction"] = "buffered"
    return recipe


def gemvx(call: Call, launch: Launch) -> Recipe:
    along_k = re.findall("true|false", launch.main)[2:3] == ["true"]
    lanes = launch.block[0 if along_k else 1]
    recipe: Recipe = {"unit": "ffma", "lanes": lanes, "lane_reduction": "butterfly"}
    recipe["bias_join"] = "addend-fused"
    if launch.option % 2 == 0:
        recipe.update(lane_run="even", lane_run_limit=32 if call.format == "f64" else 64)
    return recipe


def gemv_nsp(_call: Call, launch: Launch) -> Recipe:
    return {"unit": "ffma", "lanes": launch.block[1], "lane_run": 4, "lane_reduction": "butterfly"}


def gemv2t(_call: Call, launch: Launch) -> Recipe:
    threads, lanes, unroll = template_numbers(launch.main)[:3]
    return {"unit": "ffma", "lanes": lanes, "promotion": threads * unroll // lanes}


def gemv2n(_call: Call, launch: Launch) -> Recipe:
    threads, lanes, unroll = template_numbers(launch.main)[:3]
    promotion = threads * unroll // lanes
    return {"unit": "ffma", "lanes": lanes, "lane_run": "even", "promotion": promotion}


def gemm_small_n(_call: Call, launch: Launch) -> Recipe:
    lanes = template_numbers(launch.main)[1]
    if "_TN_" in launch.main:
        return {"unit": "ffma", "lanes": lanes, "promotion": 16}
    recipe: Recipe = {"unit": "ffma", "lanes": lanes, "lane_run": "even"}
    return {**recipe, "promotion": 512 // lanes, "c_join": "addend-fused"}


def dot(call: Call, _launch: Launch) -> Recipe:
    # A thread keeps two sums where the matrix is contiguous along k.
    contiguous = call.layout[0] == "n" if call.n == 1 else call.layout[1] == "t"
    paired = (contiguous or call.m == call.n == 1) and call.format != "f64"
    lanes = DOT_THREADS * (2 if paired else 1)
    return {
        "unit": "ffma",
        "split_layout": "interleaved",
        "split_grain": lanes,
        "reduction": "block",
        "bias_join": "addend-fused",
        "lanes": lanes,
        "lane_reduction": "paired-butterfly" if paired else "butterfly",
    }


def large_k(call: Call, _launch: Launch) -> Recipe:
    order = "in-order" if call.has_bias else "serial"
    recipe: Recipe = {"unit": "ffma", "split_grain": 8, "split_share": "down"}
    return {**recipe, "reduction": order, "c_join": "addend-fused"}


def one_fma_chain(_call: Call, _launch: Launch) -> Recipe:
    return {"unit": "ffma"}


def one_product(_call: Call, _launch: Launch) -> Recipe:
    return {"unit": "ffma", "start": "minus-zero"}


FAMILIES = {
    "nvjet": nvjet,
    "cutlass": cutlass,
    "xmma": xmma,
    "gemvx": gemvx,
    "gemvNSP": gemv_nsp,
    "gemv2T": gemv2t,
    "gemv2N": gemv2n,
    "gemmSN": gemm_small_n,
    "dot_kernel": dot,
    "largek": large_k,
    "gemmk1": one_product,
    "magma|sgemm": one_fma_chain,
}


def known_family(call: Call, launch: Launch) -> Recipe:
    """A kernel of no known family is guessed to be one chain for each split."""
    family = next((f for name, f in FAMILIES.items() if re.search(name, launch.main)), None)
    recipe = family(call, launch) if family else {}
    if launch.has("splitKreduce"):
        recipe["c_join"] = "addend-fused"
        recipe["bias_join"] = "addend-fused" if "nvjet" in launch.main else "rounded"
    if launch.has("epilogue::impl"):
        recipe["bias_join"] = "rounded"
    return recipe


def recipe(call: Call, launch: Launch, guess: Guess) -> str:
    """The unit, and the parameters that differ from the plan named chain."""
    found = legacy(call, launch, guess) if launch.is_legacy else known_family(call, launch)
    unit = str(found.pop("unit", "matrix"))
    if launch.splits > 1:
        found["splits"] = launch.splits
    if call.format == "tf32" and unit != "ffma" and guess.tf32_rounding != "nearest-even":
        found["tf32_rounding"] = guess.tf32_rounding
    return " ".join([unit, *(f"{name}={value}" for name, value in sorted(found.items()))])
