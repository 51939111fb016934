"""Prints the digests of a plain Triton GEMM on this card, for the plan named triton."""

import itertools
import json

import torch
import triton
import triton.language as tl

from tcemu._recorder.calls import Call, seeded_operands, sha256

SIDE = 64


@triton.jit
def linear(x, w, bias, out, n, k, side: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(0) * side + tl.arange(0, side)[:, None]
    columns = tl.program_id(1) * side + tl.arange(0, side)[None, :]
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, k, depth):
        along = start + tl.arange(0, depth)
        a = tl.load(x + rows * k + along[None, :], mask=along[None, :] < k, other=0.0)
        b = tl.load(w + columns * k + along[:, None], mask=along[:, None] < k, other=0.0)
        total = tl.dot(a, b, total)
    tl.store(out + rows * n + columns, total + tl.load(bias + columns).to(tl.float32))


def main():
    formats = ("bf16", "f16", "tf32", "e4m3")
    for seed, (format, k) in enumerate(itertools.product(formats, (333, 1024))):
        call = Call(SIDE, 2 * SIDE, k, format, "fast+bias" if format == "e4m3" else "bias")
        x = seeded_operands(call, seed, "cuda")
        out = torch.empty(call.m, call.n, device="cuda")
        linear[(1, 2)](x.a, x.b, x.addend, out, call.n, k, SIDE, 64)
        line = {**call.record(), "seed": seed, "sha256": sha256(out)}
        print(json.dumps({**line, "triton": triton.__version__}))


if __name__ == "__main__":
    main()
