"""Cards for the cuBLAS recorder, with tcemu in their place.

No V100, T4 or A100 ran any of this. The kernels' names are real, and what they do is made up.
"""

import dataclasses

import torch

import tcemu
from tcemu._recorder import sweep, worker
from tcemu._recorder.calls import Call
from tcemu._recorder.driver import Card
from tcemu._recorder.kernel_recipes import Kernel, summarize
from tcemu._recorder.sweep import FREE, Line

V100 = Card("Tesla V100-SXM2-16GB", (7, 0), (12, 4))
T4 = Card("Tesla T4", (7, 5), (13, 0))
A100 = Card("NVIDIA A100-SXM4-40GB", (8, 0), (13, 0))
REDUCER = Kernel("void cublasLt::splitKreduce_kernel<32, 16>(int)")


@dataclasses.dataclass
class MockKernel:
    name: str
    instruction: str
    plan: str
    log: str = "algoId=1"
    reduces: bool = False
    grid_depth: int = 1
    evidence: str = "recorded"


def cutlass(name):
    return f"void cutlass::Kernel2<{name}>({name}::Params)"


SGEMMS = {
    ("f32", 8): MockKernel(
        "volta_sgemm_32x32_sliced1x4_tn",
        "ffma",
        "splits=3,split_grain=32,lanes=4,lane_run=8",
        "reductionScheme=REDUCTION_SCHEME_COMPUTE_TYPE numSplitsK=3",
        reduces=True,
    ),
    ("f32", 16): MockKernel(
        "volta_sgemm_128x32_tn",
        "ffma",
        "splits=2,split_grain=8,reduction=serial",
        log="",
        grid_depth=2,
    ),
}
# For each format and m, the kernel and what it really does.
KERNELS = {
    V100: {
        **SGEMMS,
        ("bf16", 8): MockKernel("void magma_sgemmEx_kernel<float, __nv_bfloat16>(int)", "ffma", ""),
        ("f16", 8): MockKernel(
            "volta_fp16_s884gemm_fp16_64x64_sliced1x4_ldg8_f2f_tn",
            "mma.m8n8k4",
            "lanes=4,lane_run=16,lane_reduction=pairwise",
        ),
        ("f16", 16): MockKernel(
            "volta_fp16_s884gemm_fp16_128x64_ldg8_f2f_tn",
            "mma.m8n8k4",
            "splits=2,split_grain=64,reduction=serial",
            "reductionScheme=REDUCTION_SCHEME_INPLACE numSplitsK=2",
        ),
        ("f16", 32): MockKernel(
            cutlass("cutlass_70_tensorop_f16_s884gemm_f16_128x64_tn_align2"),
            "mma.m8n8k4",
            "leftover=first",
        ),
    },
    T4: {
        **SGEMMS,
        ("f16", 8): MockKernel(
            "turing_fp16_s1688gemm_fp16_128x64_sliced1x2_ldg8_f2f_tn",
            "mma.m16n8k8",
            "lanes=2,lane_run=32,bias_join=rounded",
        ),
        ("f16", 16): MockKernel("volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_tn", "mma.m8n8k4", ""),
        ("f16", 32): MockKernel(
            "turing_fp16_s1688gemm_fp16_256x128_ldg8_f2f_stages_32x1_tn",
            "mma.m16n8k8",
            "promotion=128",
            evidence="assumed",
        ),
    },
    A100: {
        ("tf32", 8): MockKernel(
            cutlass("cutlass_80_tensorop_s1688gemm_64x64_16x6_tn_align4"),
            "mma.m16n8k8",
            "leftover=first,tile=16,tf32_rounding=nearest-away",
        ),
        ("bf16", 8): MockKernel(
            "ampere_bf16_s16816gemm_bf16_128x64_ldg8_f2f_stages_64x3_tn",
            "mma.m16n8k16",
            "leftover=first,tile=64",
        ),
    },
}
ROWS = (8, 16, 32)
LINES = [
    Line(Call(FREE, 16, k, format, mode), ROWS)
    for format in ("f16", "bf16", "tf32", "f32")
    for k, mode in ((1004, "plain"), (520, "bias"))
] + [Line(Call(FREE, 16, 512, "e4m3", "promoted", scales="tensor"), ROWS)]


class MockCard:
    def __init__(self, identity):
        self.identity, self.asked = identity, set()

    def kernel(self, call):
        has_tf32 = self.identity.capability >= (8, 0)
        format = "f32" if call.format == "tf32" and not has_tf32 else call.format
        return KERNELS[self.identity].get((format, call.m))

    def library_version(self):
        return "12.6.4"

    def observe(self, call):
        self.asked.add(call.format)
        if not (kernel := self.kernel(call)):
            raise RuntimeError("CUBLAS_STATUS_NOT_SUPPORTED")
        main = Kernel(kernel.name, grid_depth=kernel.grid_depth)
        return summarize(kernel.log, (main, REDUCER) if kernel.reduces else (main,))

    def run(self, call, x):
        kernel = self.kernel(call)
        unit = {"gpu": self.identity.name, "instruction": kernel.instruction}
        if kernel.instruction == "ffma":
            unit = {"gpu": "fma", "in_format": "f32"}
        plan = f"chain,{kernel.plan}".rstrip(",")
        out = call.without_tf32().format
        return tcemu.matmul(x.a, x.b, bias=x.addend, plan=plan, out_format=out, **unit)

    def plug_in(self, set_attribute):
        """Gives the recorder this card, with room for three workers, and a small sweep."""
        set_attribute(worker, "check_card", lambda _: self.identity)
        set_attribute(torch.cuda, "mem_get_info", lambda: (15 << 30, 15 << 30))
        set_attribute(worker, "observer", lambda: self)
        set_attribute(worker, "run", self.run)
        set_attribute(worker, "DEVICE", "cpu")
        set_attribute(sweep, "PARTS", {"few": lambda: LINES})
