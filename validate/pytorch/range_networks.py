"""The same question as range_products.py, for the logits of whole networks with random weights."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tcemu.torch
from tcemu._recorder.calls import DTYPES, sha256

PROMPT, STEPS = 8, 24
VARIANTS = 4

Weights = Callable[..., torch.Tensor]


def draw_cases(seed: int) -> Iterator[dict[str, Any]]:
    """Deep and odd sizes are common here, since the others seldom drift at all on an H100."""
    rng = random.Random(seed)
    for index in itertools.count():
        case = {"format": rng.choice(("bf16", "bf16", "f16", "f16", "tf32", "f32"))}
        case |= {"batch": rng.choice((2, 4, 8, 16, 24)), "layers": rng.randint(2, 3)}
        if index % 4 == 3:
            case |= {"network": "cnn", "width": rng.choice((32, 48, 64, 96, 128))}
            case |= {"side": rng.choice((7, 8, 14)), "classes": rng.choice((100, 1000))}
        else:
            hidden = rng.choice((8, 64, 64, 1)), rng.choice((1000, 2600, 2600, 3600))
            case |= {"network": "decoder", "width": 64 * rng.randint(2, 5)}
            case |= {"hidden": (hidden[1] + rng.randint(0, 500)) // hidden[0] * hidden[0]}
            case |= {"classes": rng.choice((1000, 2048, rng.randint(500, 2000)))}
        yield case | {"seed": seed * 100_000 + index}


def weights(case: dict[str, Any], device: str) -> Weights:
    """Gives a tensor for a name and a shape, drawn when it is first asked for."""
    rng = np.random.RandomState(case["seed"])

    @functools.cache
    def draw(name: Any, *shape: int, summed: int = 1) -> torch.Tensor:
        values = torch.from_numpy(rng.standard_normal(shape) / summed**0.5)
        return values.to(DTYPES[case["format"]]).to(device)

    return draw


def decoder(case: dict[str, Any], draw: Weights, batch: int) -> torch.Tensor:
    """It reads a prompt and then one position at a time, whatever token it would have chosen."""
    width, cache, logits = case["width"], {}, []
    inputs = draw("inputs", case["batch"], PROMPT + STEPS, width)[:batch]

    def linear(x: torch.Tensor, name: Any, outputs: int) -> torch.Tensor:
        return functional.linear(x, draw(name, outputs, x.shape[-1], summed=x.shape[-1]))

    for start, end in itertools.pairwise([0, *range(PROMPT, PROMPT + STEPS)]):
        x = inputs[:, start:end].contiguous()
        for layer in range(case["layers"]):
            mixed = linear(functional.rms_norm(x, [width]), ("qkv", layer), 3 * width)
            q, *new = mixed.unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
            old = cache.get(layer)
            cache[layer] = [torch.cat(x, 2) for x in zip(old, new, strict=True)] if old else new
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
                y = functional.scaled_dot_product_attention(q, *cache[layer], is_causal=not old)
            x = x + linear(y.transpose(1, 2).flatten(2), ("out", layer), width)
            y = linear(functional.rms_norm(x, [width]), ("up", layer), case["hidden"])
            x = x + linear(functional.gelu(y), ("down", layer), width)
        logits.append(linear(functional.rms_norm(x[:, -1], [width]), "head", case["classes"])[0])
    return torch.stack(logits)


def cnn(case: dict[str, Any], draw: Weights, batch: int) -> torch.Tensor:
    width, side = case["width"], case["side"]
    x = draw("inputs", case["batch"], width, side, side)[:batch]
    for layer in range(2 * case["layers"]):
        x = functional.conv2d(
            x, draw(layer, width, width, 3, 3, summed=4 * width), padding=1
        ).relu()
    return functional.linear(x.mean((2, 3)), draw("head", case["classes"], width, summed=width))[:1]


@torch.no_grad()
def at_both_sizes(case: dict[str, Any], draw: Weights) -> list[torch.Tensor]:
    """The first sample's logits, alone and in the batch."""
    switches = torch.backends.cuda.matmul, torch.backends.cudnn
    before = [each.allow_tf32 for each in switches]
    for each in switches:
        each.allow_tf32 = case["format"] == "tf32"
    try:
        network = cnn if case["network"] == "cnn" else decoder
        return [network(case, draw, batch).cpu() for batch in (1, case["batch"])]
    finally:
        for each, value in zip(switches, before, strict=True):
            each.allow_tf32 = value


def figures(alone: torch.Tensor, batched: torch.Tensor) -> dict[str, Any]:
    alone, batched = alone.double(), batched.double()
    return {"relative": float((batched - alone).norm() / alone.norm())}


def emulated(case: dict[str, Any], gpu: str, variants: int) -> list[dict[str, Any]]:
    """The figures of the plain run, and then of each variant."""
    draw = weights(case, "cpu")
    # An architecture still has cuDNN's table, which naming the accumulator puts aside.
    runs = [tcemu.torch.emulate(gpu, acc_format="f32" if case["network"] == "cnn" else None)]
    found = []
    for run in runs:
        with run:
            logits = at_both_sizes(case, draw)
        found.append(figures(*logits))
        if not run.variant:
            runs += run.variants(variants)
    return found


def check(case: dict[str, Any], withheld: str, known: str) -> dict[str, Any]:
    logits = at_both_sizes(case, weights(case, "cuda"))
    found = {"card": figures(*logits), "withheld": emulated(case, withheld, VARIANTS)}
    return {**case, "sha256": list(map(sha256, logits)), **found}
