"""What each of cuBLAS's kernels does, as a recipe: the unit that it runs and its plan.

Nothing here is taken on trust: build_table.py replays every recipe against the card's results.
Several orders were first described by facebookexperimental/triton, in bitequiv/cublas_match.
"""

from __future__ import annotations

import dataclasses
import functools
import re

from calls import Call

Recipe = dict[str, str | int]

DOT_THREADS = 128


@dataclasses.dataclass(frozen=True)
class Launch:
    """What cuBLAS ran, less the sizes of its tiles of the output, which leave the sums alone."""

    kernels: tuple[str, ...]
    block: tuple[int, int]  # threads of the first kernel, where they share a sum
    splits: int
    scheme: str
    option: int

    @property
    def main(self) -> str:
        return self.kernels[0]

    @property
    def is_stream_k(self) -> bool:
        """Where k is cut then differs from one tile of the output to the next."""
        return "segment_k_on" in self.main

    def has(self, kernel: str) -> bool:
        return any(kernel in name for name in self.kernels)


def number(pattern: str, text: str, default: int = 0) -> int:
    found = re.search(pattern, text)
    return int(found[1]) if found else default


def short_name(kernel: str) -> str:
    kernel = re.sub(r"^(std::enable_if<.*?>::type|void) |cutlass::Kernel2?<", "", kernel)
    kernel = re.sub(r"(>\(|\(|, cublas(Gemv|Dot)).*", "", kernel)
    if kernel.startswith("nvjet"):
        return re.sub(r"_\d+x\d+_(\d+)x\d+_\d+x\d+_[hv]|_coop.|_[NT]{3}$", "", kernel)
    kernel = re.sub(r"_\d+x\d+_(\d+)x\d+", r"_k\1", kernel)
    kernel = re.sub(r"tilesize\d+x\d+x", "k", kernel)
    return re.sub(r"_\d+x\d+(?=_)|_stage\d+|_warp(group)?size\d+x\d+", "", kernel)


@functools.cache
def summarize(algorithm: str, kernels: tuple[tuple[str, tuple[int, ...]], ...]) -> Launch:
    """From cuBLASLt's log of an algorithm, and each kernel's name and block."""
    work = [(short_name(n), b) for n, b in kernels if not re.search("elementwise|scal_", n)]
    main, block = work[0] if work else ("", ())
    scheme = re.search(r"REDUCTION_SCHEME_(\w+)", algorithm)
    return Launch(
        kernels=tuple(name for name, _ in work) or ("",),
        block=(block[0], block[1]) if re.search("gemvx|gemvNSP", main) else (0, 0),
        splits=number(r"numSplitsK=(\d+)", algorithm, 1),
        scheme=scheme[1] if scheme else "",
        option=0 if "nvjet" in main else number(r"customOption=(\d+)", algorithm),
    )


def template_numbers(kernel: str) -> list[int]:
    return [int(word) for word in re.findall(r"\b\d+\b", kernel.partition("<")[2])]


def nvjet(call: Call, launch: Launch) -> Recipe:
    if launch.splits > 1:
        grain = 512 if "blk128" in launch.main else 128 if call.is_scaled else 64
        return {"split_grain": grain}
    return {"bias_join": "addend-fused", "c_join": "rounded"}


def cutlass(call: Call, launch: Launch) -> Recipe:
    recipe: Recipe = {}
    if "simt" in launch.main:
        recipe["unit"] = "ffma"
    else:
        recipe.update(leftover="first", tile=number(r"_k(\d+)", launch.main, 32))
    if "s1688gemm" in launch.main and call.format != "tf32":
        recipe["unit"] = "k8"
    if re.search("simt|75_.*_f16_|d884|80_tensorop_s1688gemm.*align1", launch.main):
        recipe.update(c_join="addend-fused", bias_join="addend-fused")
    if launch.splits > 1:
        # A chunk is whole 16-byte loads, or whole cache lines if an operand's rows along k are.
        per_line = 128 // call.out_dtype.itemsize
        recipe["split_grain"] = per_line // 8
        if call.layout != "tn":
            recipe["aligned_grain"] = per_line
    if launch.scheme == "OUTPUT_TYPE":
        recipe["partials"] = "output"
    elif launch.scheme == "INPLACE":
        recipe["reduction"] = "serial"
    return recipe


def xmma(_call: Call, launch: Launch) -> Recipe:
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
    "magma|gemmk1|sgemm": one_fma_chain,
}


def recipe(call: Call, launch: Launch) -> str:
    """The unit, and the parameters that differ from the plan named chain.

    A kernel of no known family is guessed to be one chain for each split.
    """
    family = next((f for name, f in FAMILIES.items() if re.search(name, launch.main)), None)
    found = family(call, launch) if family else {}
    if launch.splits > 1:
        found["splits"] = launch.splits
    if launch.has("splitKreduce"):
        found["c_join"] = "addend-fused"
        found["bias_join"] = "addend-fused" if "nvjet" in launch.main else "rounded"
    if launch.has("epilogue::impl"):
        found["bias_join"] = "rounded"
    unit = str(found.pop("unit", "matrix"))
    return " ".join([unit, *(f"{name}={value}" for name, value in sorted(found.items()))])
