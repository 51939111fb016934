"""Checksums of the special-function unit and of CUDA's math functions, over all 2^32 arguments.

    python validate/math/math_checksums.py record | gzip > FILE    # needs a card and nvcc
    python validate/math/math_checksums.py check FILE [NAME ...]

A function has 512 checksums, one for each value t of the argument's sign and exponent. With y(i)
the result's bits for the argument `t << 23 | i`, it is the sum of y(i) (2i + 1), modulo 2^64.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

NAMES = """
    rsqrtf expf exp2f expm1f logf log2f log10f log1pf sinf cosf tanf asinf acosf atanf sinhf coshf
    tanhf asinhf acoshf atanhf erff erfcf erfinvf __expf __logf __log2f
"""
FUNCTIONS = NAMES.split()

PROGRAM = r"""
#include <cstdio>
__managed__ unsigned long long sums[512];

template <typename Function> __global__ void add_up(Function function)
{
    unsigned long long sum = 0;
    for (unsigned i = threadIdx.x; i < 1 << 23; i += blockDim.x)
        sum += __float_as_uint(function(__uint_as_float(blockIdx.x << 23 | i))) * (2ULL * i + 1);
    atomicAdd(&sums[blockIdx.x], sum);
}

#define RECORD(name)                                                   \
    add_up<<<512, 1024>>>([] __device__(float x) { return name(x); }); \
    if (cudaGetLastError() || cudaDeviceSynchronize())                 \
        return 1;                                                      \
    for (int t = 0; t < 512; sums[t++] = 0)                            \
        printf("%llx%c", sums[t], t < 511 ? ' ' : '\n');

int main()
{
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    printf("%s\nCUDA %d.%d\n", card.name, __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__);
    CALLS
}
"""
PIECE = 2**17  # Its arrays stay in the cache.


def record():
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "record.cu"), Path(folder, "record")
        source.write_text(PROGRAM.replace("CALLS", "".join(map("RECORD({})".format, FUNCTIONS))))
        command = ["nvcc", "-arch=native", "--extended-lambda", source, "-o", program]
        subprocess.run(command, check=True)
        device, toolkit, *lines = subprocess.check_output(program, text=True).splitlines()
    checksums = dict(zip(FUNCTIONS, map(str.split, lines), strict=True))
    recording = {"device": device, "toolkit": toolkit, "ftz": False, "checksums": checksums}
    print(json.dumps(recording, separators=(",", ":")))


def flushed(x):
    return np.where(np.abs(x) < 2.0**-126, np.copysign(np.float32(0), x), x)


def checksum(name, binade, ftz=False):
    """`ftz` is nvcc's option, with which a function takes and gives zero for a subnormal."""
    import tcemu

    # An instruction says in its name whether it flushes.
    flush = flushed if ftz and "." not in name else np.asarray
    total, steps = 0, np.arange(PIECE, dtype=np.uint32)
    weights = 2 * steps.astype(np.uint64) + 1
    for first in range(0, 2**23, PIECE):
        x = (steps + np.uint32(binade << 23 | first)).view(np.float32)
        y = flush(tcemu.cuda_math(name, flush(x), threads=1)).view(np.uint32).astype(np.uint64)
        total += int(y @ weights) + 2 * first * int(y.sum())
    return total % 2**64


def mismatches(recording, name, binades):
    def differs(binade):
        expected = int(recording["checksums"][name][binade], 16)
        return checksum(name, binade, recording["ftz"]) != expected

    with ThreadPoolExecutor() as pool:
        return [t for t, wrong in zip(binades, pool.map(differs, binades), strict=True) if wrong]


def read(path):
    return json.loads(gzip.decompress(Path(path).read_bytes()))


def check(path, *names):
    recording, failed = read(path), False
    for name in names or recording["checksums"]:
        wrong = mismatches(recording, name, range(512))
        print(f"{name}: {512 - len(wrong)} of 512 checksums match", *wrong, flush=True)
        failed |= bool(wrong)
    return failed


if __name__ == "__main__":
    sys.exit({"record": record, "check": check}[sys.argv[1]](*sys.argv[2:]))
