"""Times tcemu from Python, against C, native f32 and other emulators, all in the same run."""

import argparse
import functools
import os
import re
import time
from pathlib import Path

import numpy as np

import tcemu
from tcemu import _c, _operands

# Idle BLAS and OpenMP threads spin for a while, and would be charged to whatever is timed next.
SETTLE_SECONDS = 0.3
PARTS = "matmul", "memory", "model", "peers"
PEER_SHAPE = 256, 256, 1024


def best_times(options, *works):
    """The least time that each takes. They take turns, so that a busy machine slows all alike."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    best = [float("inf")] * len(works)
    for _ in range(options.repeats):
        for i, work in enumerate(works):
            time.sleep(SETTLE_SECONDS)
            for _ in range(2):
                start = clock()
                work()
                best[i] = min(best[i], clock() - start)
    return best


def print_row(case, *cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"{case:<46}" + "".join(f"{text:>11}" for text in texts), flush=True)


def time_matmul(options, size, name):
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    x, y = tcemu.convert(a, name), tcemu.convert(b, name)
    # The same product as a C program has it: arguments ready, D allocated, and no callback.
    operands, resolution, _ = _operands.choose(x, y, None, "h100", {})
    _result, d = _operands.new_result(operands, resolution)
    in_c = functools.partial(_c.gemm, resolution.fields.unit, resolution.flat(d))
    blas, c, python = best_times(
        options, lambda: a @ b, in_c, lambda: tcemu.matmul(x, y, gpu="h100")
    )
    print_row(f"H100 {name}, {size} cubed", python * 1e3, python / c, python / blas, 3.5)


def bench_matmul(options):
    print_row("tcemu.matmul", "ms", "over C", "over BLAS", "target")
    for size in options.sizes:
        for name in "f16", "bf16", "e4m3":
            time_matmul(options, size, name)


def network_cases():
    """Each has a title, a class, a model's name, its narrow type, and what to do with it."""
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForImageClassification

    tokens = torch.randint(40000, (1, 512), generator=torch.manual_seed(0))
    images = torch.randn(8, 3, 224, 224)
    small, chat = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"

    def decode(model):
        model.generate(tokens[:, :8], min_new_tokens=16, max_new_tokens=16, do_sample=False)

    language = AutoModelForCausalLM, torch.bfloat16
    vision = AutoModelForImageClassification, torch.float16
    yield "distilgpt2, 128 tokens, bf16", *language, small, lambda model: model(tokens[:, :128])
    yield "SmolLM2-135M, 512 tokens, bf16", *language, chat, lambda model: model(tokens)
    yield "SmolLM2-135M, decoding 16 tokens, bf16", *language, chat, decode
    yield "ResNet-50, batch 8, f16", *vision, "microsoft/resnet-50", lambda m: m(images.to(m.dtype))


def bench_model(options):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    print_row(f'emulate("h100"), threads: {torch.get_num_threads()}', "ms", "f32 ms", "ratio")
    for title, kind, narrow, name, work in network_cases():
        wide, own = (
            functools.partial(work, kind.from_pretrained(name, dtype=dtype))
            for dtype in (torch.float32, narrow)
        )
        with torch.no_grad():
            native, emulated = best_times(options, wide, tcemu.torch.emulate("h100")(own))
        print_row(title, emulated * 1e3, native * 1e3, emulated / native)


def resident_mib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def bench_memory(_options):
    import torch
    from torch.nn.functional import conv2d, scaled_dot_product_attention

    head, image = torch.randn(1, 1, 16384, 64).half(), torch.randn(1, 64, 1024, 1024).half()
    weight = torch.randn(64, 64, 3, 3).half()
    cases = {
        "Attention, one head of 16,384 x 64": (scaled_dot_product_attention, head, head, head),
        "Convolution of 64 x 1024 x 1024, 3 x 3": (conv2d, image, weight, None, 1, 1),
    }
    print_row("Growth of resident memory, in f16", "MiB", "result MiB")
    with tcemu.torch.emulate("h100"):
        conv2d(image[..., :8, :8], weight)  # This reads the card's tables.
        for title, (function, *operands) in cases.items():
            Path("/proc/self/clear_refs").write_text("5")  # It resets the peak: see proc(5).
            before = resident_mib("VmRSS")
            result = function(*operands)
            print_row(title, resident_mib("VmHWM") - before, result.nbytes / 2**20)


def peer_operands(name, shape, *, tiny):
    """Normal random data. If `tiny`, rows are scaled down as far as the format's subnormals."""
    import torch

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
    from peers import PEERS

    m, n, k = PEER_SHAPE
    print(f"Peers at {m} x {n} x {k}, and their outputs of {m * n} that are not our bits")
    print_row("", "ms", "over ours", "normal", "tiny")
    for peer in PEERS:
        if not peer.is_installed():
            print(f"{peer.title}: not installed")
            continue
        for name in peer.formats:
            time_peer(options, peer, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 2048])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--cpu-time", action="store_true", help="count CPU time, for one thread on a busy machine"
    )
    options = parser.parse_args()

    kernel = os.environ.get("TCEMU_KERNEL") or tcemu.kernels()[0]
    print(f"Kernel: {kernel}. The BLAS is NumPy's, in f32, and the targets are for OpenBLAS.")
    for part, bench in zip(
        PARTS, (bench_matmul, bench_memory, bench_model, bench_peers), strict=True
    ):
        if part in options.parts:
            print()
            bench(options)


if __name__ == "__main__":
    main()
