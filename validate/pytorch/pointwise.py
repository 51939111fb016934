"""Records pointwise operators on a card, on inputs that are full of special values.

    python validate/pytorch/pointwise.py record > FILE
    python validate/pytorch/pointwise.py replay FILE

pointwise.txt has an expression on each line. Each runs in f32, f16 and bf16, and its digest covers
the results' formats, shapes, strides and bits, or else says that PyTorch refused it.
"""

import functools
import hashlib
import itertools
import json
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
MAGNITUDES = [0, 1, 0.5, 2, 3, 6, 0.3, 2.5, 20, 90, 6e-8, 1e-40, 65504, 3e38, np.inf]
# A quiet NaN and a negative signalling one, with payloads.
NANS = {"f32": [0x7FC12345, -0x7EDCBB], "f16": [0x7E12, -0x3DD], "bf16": [0x7FC1, -0x7D]}


def expressions():
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@functools.cache
def inputs(name):
    """Every pair of special values, ordinary values, and in `a` every code or random ones."""
    rng, dtype = np.random.RandomState(0), DTYPES[name]
    bits = BITS[dtype.itemsize]

    def converted(values):
        return torch.from_numpy(np.asarray(values, np.float32)).to(dtype).view(bits)

    def ordinary(count):
        return converted(rng.standard_normal(count) * 2.0 ** rng.randint(-3, 4, count))

    signed = MAGNITUDES + [-float(x) for x in MAGNITUDES]
    special = torch.cat([converted(signed), torch.tensor(NANS[name], dtype=bits)])
    codes = rng.randint(0, 2**32, 2**16, np.int64) if name == "f32" else np.arange(2**16)
    pairs = np.arange(len(special) ** 2)
    picks = *np.divmod(pairs, len(special)), rng.randint(0, len(special), len(pairs))
    lasts = torch.from_numpy(codes).to(bits), ordinary(2**16), ordinary(2**16)
    return [
        torch.cat([special[pick], ordinary(2**13), last]).view(dtype)
        for pick, last in zip(picks, lasts, strict=True)
    ]


def evaluate(expression, name, device="cuda"):
    a, b, c = (x.to(device, copy=True) for x in inputs(name))

    def number(value, dtype=a.dtype):
        return torch.tensor(value, dtype=dtype, device=device)

    def host(value, dtype=torch.float32):
        return torch.tensor(value, dtype=dtype, device="cpu")

    def each(function, *arguments, **options):
        """A foreach operator, with each tensor cut in two uneven parts."""
        lists = [list(x.split(60001)) if torch.is_tensor(x) and x.dim() else x for x in arguments]
        return getattr(torch, f"_foreach_{function}")(*lists, **options) or lists[0]

    names = {"a": a, "b": b, "c": c, "number": number, "each": each, "torch": torch, "F": F}
    names.update(host=host, aten=torch.ops.aten, like={"dtype": a.dtype, "device": device})
    names.update(x=b[1024:1744].view(2, 3, 4, 30), y=c[1024:1744].view(2, 3, 4, 30))
    result = eval(expression, names)
    return [result] if torch.is_tensor(result) else list(result)


def digest(expression, name):
    try:
        results = evaluate(expression, name)
    except RuntimeError:
        return "refused"
    hashed = hashlib.sha256()
    for y in results:
        hashed.update(f"{y.dtype} {tuple(y.shape)} {y.stride()}".encode())
        hashed.update(y.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return hashed.hexdigest()[:16]


def record():
    digests = {line: [digest(line, name) for name in DTYPES] for line in expressions()}
    card = {"device": torch.cuda.get_device_name(), "torch": torch.__version__}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in (card | digests).items())
    print("{\n" + ",\n".join(lines) + "\n}")


def differences(path, calls):
    """Which of these pairs of an expression and a format differ from a recording, and the run."""
    import tcemu.torch

    recording, names = json.loads(Path(path).read_text()), list(DTYPES)
    with tcemu.torch.virtual_card(recording["device"]) as run:
        wrong = [c for c in calls if digest(*c) != recording[c[0]][names.index(c[1])]]
    return wrong, run


def replay(path):
    calls = list(itertools.product(expressions(), DTYPES))
    wrong, run = differences(path, calls)
    print(*map(" in ".join, wrong), f"{len(wrong)} of {len(calls)} differ.", run.verdict, sep="\n")


if __name__ == "__main__":
    {"record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:])
