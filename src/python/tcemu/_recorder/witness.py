"""Operands that expose a call's order of summation in a small corner of its result.

Rows and columns repeat every 16, so the corner can be replayed cheaply whatever the call's size.
In even columns the products cancel in pairs: the exact result is zero and what comes back is the
rounding error alone, which even a bf16 result shows. Odd columns show the epilogue.
"""

from __future__ import annotations

import dataclasses

import numpy as np
import torch

from .calls import DTYPES, Call, Operands, arrange

PERIOD = 16


def pattern(call: Call, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.RandomState(seed)
    shape = (2, PERIOD, call.k)
    values = np.ldexp(rng.uniform(-2, 2, shape).astype(np.float32), rng.randint(-4, 3, shape))
    if call.format == "tf32":
        values.view(np.uint32)[:, 2::4] &= 0xFFFFF000  # half of these are ties
    x, w = values
    half = call.k // 2
    order = rng.permutation(call.k)
    first, second = order[:half], order[half : 2 * half]
    x[:, second] = x[:, first]
    w[::2, second] = -w[::2, first]
    w[::2, order[2 * half :]] *= 2.0**-12
    bias = rng.uniform(-8, 8, PERIOD)
    bias[::2] *= 2.0**-16
    blocks = (call.scale_shapes()[0] or (1, 1))[1]
    scales = rng.uniform(0.5, 2, (2, PERIOD, blocks))
    if call.scales == "128x128":
        scales[1] = scales[1, :1]
    drawn = {"x": x, "w": w, "bias": bias, "scale_x": scales[0], "scale_w": scales[1]}
    if call.mode == "add":
        # An addend that nearly cancels the product shows whether the two are fused.
        rounded = torch.from_numpy(values).to(DTYPES[call.format]).double().numpy()
        product = (rounded[0][:, None] * rounded[1][None]).sum(-1).astype(np.float32)
        drawn["c"] = bias - product * (call.alpha / call.beta)
    return {name: value.astype(np.float32) for name, value in drawn.items()}


def repeat(tile: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    if not shape:
        return tile.flatten()[0].clone()
    for axis, size in enumerate(shape[-tile.dim() :]):
        if size != tile.shape[axis]:
            tile = tile.index_select(axis, torch.arange(size, device=tile.device) % PERIOD)
    return tile.expand(shape).contiguous()


def operands(call: Call, seed: int, device: str) -> Operands:
    tiles = pattern(call, seed)
    return arrange(
        call, lambda name, shape: repeat(torch.from_numpy(tiles[name]).to(device), shape)
    )


def corner_shape(call: Call) -> tuple[int, int]:
    return min(call.m, 4 if call.n >= PERIOD else PERIOD), min(call.n, PERIOD)


def corner_call(call: Call) -> Call:
    """The call that computes the corner alone."""
    m, n = corner_shape(call)
    return dataclasses.replace(call, m=m, n=n, batch=1)


def corner_operands(call: Call, seed: int) -> tuple[Call, Operands]:
    small = corner_call(call)
    return small, operands(small, seed, "cpu")


def corner(call: Call, result: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """The corner's bits, and whether every other part of the result repeats them."""
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    bits = result.view(integer[result.element_size()]).view(call.batch, call.m, call.n)
    first = bits[0, :PERIOD, :PERIOD]
    return first[: corner_shape(call)[0]], bool(torch.equal(bits, repeat(first, bits.shape)))
