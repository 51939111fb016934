"""Runs the expressions of autocast_h200.txt under autocast("cuda").

On a machine with a card, `python autocast_cases.py` prints that file again with the card's types.
"""

import itertools
from pathlib import Path

import torch
from torch import nn

RECORDING = Path(__file__).with_name("autocast_h200.txt")
NAMES = {torch.float16: "f16", torch.bfloat16: "b16", torch.float32: "f32", torch.float64: "f64"}


def recorded():
    """Each expression, and its outcomes."""
    lines = [line for line in RECORDING.read_text().splitlines() if not line.startswith("#")]
    return {code: types for types, code in (line.split(" | ") for line in lines)}


def without_cudnn(layer, x):
    with torch.backends.cudnn.flags(enabled=False):
        return layer(x)


def outcome(code, region, given, device):
    with torch.device(device):
        w = torch.eye(8) / 2 + 0.25
        x, labels = w.to(given), torch.arange(8)
        names = {"w": w, "x": x, "v": x[0], "labels": labels, "without_cudnn": without_cudnn}
        names |= {"x3": x[None], "x4": x[None, None], "x5": x.view(1, 1, 4, 4, 4)}
        names |= {"torch": torch, "nn": nn, "F": nn.functional}
        try:
            with torch.autocast("cuda", region):
                result = eval(code, names)
        except (RuntimeError, ValueError):
            return "---"
    return NAMES.get(result.dtype, "etc")


def outcomes(code, device):
    settings = itertools.product(list(NAMES)[:2], NAMES)
    return " ".join(outcome(code, region, given, device) for region, given in settings)


if __name__ == "__main__":
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}: types of results.")
    print(
        "# The columns are x in f16, bf16, f32 and f64 under f16, then under bf16. --- is an error."
    )
    for code in recorded():
        print(outcomes(code, "cuda"), "|", code, flush=True)
