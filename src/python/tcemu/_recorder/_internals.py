"""The private names of PyTorch that the recorder uses, which works without tcemu.torch."""

import torch

scaled_mm = torch._scaled_mm


def demangle(symbol: str) -> str:
    return str(torch._C._demangle(symbol))
