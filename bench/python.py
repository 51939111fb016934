"""Times tcemu from Python, against C, native PyTorch and other emulators, all in the same run."""

import argparse
import functools
import os

import numpy as np
import torch

import networks
import tcemu
from peers import PEERS
from tcemu import _c, _operands
from timing import best_times, print_row

# A GPU, its inputs' format and the result's.
PRODUCTS = [
    ("H100", "bf16", "bf16"),
    ("A100", "bf16", "bf16"),
    ("H100", "f16", "f16"),
    ("H100", "bf16", "f32"),
    ("H100", "e4m3", "f32"),
]
PEER_SHAPE = 256, 256, 1024


def time_matmul(options, size, gpu, name, result):
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    x, y = tcemu.convert(a, name), tcemu.convert(b, name)
    # The same product as a C program has it: arguments ready, D allocated, and no callback.
    operands, resolution, _ = _operands.choose(x, y, None, gpu, {"out_format": result})
    _result, d = _operands.new_result(operands, resolution)
    in_c = functools.partial(_c.gemm, resolution.fields.unit, resolution.flat(d))
    blas, c, python = best_times(
        options, lambda: a @ b, in_c, lambda: tcemu.matmul(x, y, gpu=gpu, out_format=result)
    )
    print_row(f"{gpu} {name} into {result}, {size} cubed", python * 1e3, python / c, python / blas)


def bench_matmul(options):
    print_row("tcemu.matmul, and NumPy's BLAS in f32", "ms", "over C", "over BLAS")
    for size in options.sizes:
        for product in PRODUCTS:
            time_matmul(options, size, *product)


def peer_operands(name, shape, *, tiny):
    """Normal random data. If `tiny`, rows are scaled down as far as the format's subnormals."""
    (m, n, k), rng, stored = shape, np.random.default_rng(0), tcemu.formats()[name]
    values = rng.standard_normal((m + n, k))
    if tiny:
        values *= 2.0 ** -rng.integers(0, stored.bias + stored.fraction_bits, (m + n, 1))
    return tcemu.convert(torch.from_numpy(values), name).split((m, n))


def ours(a, b):
    return tcemu.matmul(a, b.t(), gpu="h100")


def differing(multiply, operands):
    theirs, own = (each(*operands).numpy().view(np.uint32) for each in (multiply, ours))
    return int(np.count_nonzero(theirs != own))


def time_peer(options, peer, name):
    multiply = peer.load(name)
    normal, tiny = (peer_operands(name, PEER_SHAPE, tiny=tiny) for tiny in (False, True))
    theirs, own = best_times(options, lambda: multiply(*normal), lambda: ours(*normal))
    counts = differing(multiply, normal), differing(multiply, tiny)
    print_row(f"{peer.name_and_version()}, {name}", theirs * 1e3, round(theirs / own), *counts)


def bench_peers(options):
    m, n, k = PEER_SHAPE
    print(f"Peers at {m} x {n} x {k}, and their outputs of {m * n} that are not our bits")
    print_row("", "ms", "over ours", "normal", "tiny")
    for peer in PEERS:
        if not peer.is_installed():
            print(f"{peer.title}: not installed")
            continue
        for name in peer.formats:
            time_peer(options, peer, name)


PARTS = {
    "matmul": bench_matmul,
    "memory": networks.bench_memory,
    "model": networks.bench_models,
    "layers": networks.bench_layers,
    "peers": bench_peers,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="", help="time only the models whose title has this")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    print("Kernel:", os.environ.get("TCEMU_KERNEL") or tcemu.kernels()[0])
    for part in options.parts:
        print()
        PARTS[part](options)


if __name__ == "__main__":
    main()
