"""The FP8 recipes in plain PyTorch, as a card runs them.

The libraries differ from the nearest recipes, which docs/guides/recipes.md names, as follows.

torchao 0.17, in training (float8/, and the blockwise and MXFP8 prototypes): its `rowwise` backward
    pass calls cuBLAS's kernel for one scale, which may split a long sum, and scales afterwards.
    With row scales it rounds f16 and f32 results to bf16.
torchao 0.17, in inference (quant_primitives.py): it rounds the scale to the model's type, and has
    no least magnitude.
Transformer Engine at d0067d0da (common/recipe/): it has no least magnitude, and gives an infinity
    the scale 1. Its NVFP4 has stochastic rounding, a Hadamard transform and square blocks.
vLLM at 096d3dc9d (csrc/quantization/w8a8/fp8/common.cu): its scale is a true quotient, and at least
    1 / (448 x 512). With one scale for a tensor, it multiplies by that scale's reciprocal.
DeepSeek-V3 at 062316334 (inference/kernel.py): it divides and multiplies in its own Triton kernels.
"""

import torch
from torch.nn import functional as F

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
# The rows and the depth along k under one scale, for an activation and a weight. 0 is all.
TILES = {
    "fp8-tensor": ((0, 0), (0, 0)),
    "fp8-row": ((1, 0), (1, 0)),
    "fp8-block": ((1, 128), (128, 128)),
}


def pad(x, rows, columns):
    return F.pad(x, (0, -x.shape[1] % columns, 0, -x.shape[0] % rows))


def quantize(x, dtype, tile, rule):
    (m, k), top = x.shape, torch.finfo(dtype).max
    rows, depth = tile[0] or m, tile[1] or k
    tiles = pad(x.float(), rows, depth).unflatten(1, (-1, depth)).unflatten(0, (-1, rows))
    largest = tiles.abs().amax((1, 3), keepdim=True)
    if rule == "divide":
        scale = largest.clamp(min=1e-12) / top
        tiles = tiles / scale
    else:
        factor = (top / largest.double().clamp(min=1e-12)).float()
        if rule == "power-of-two":
            factor = (factor.view(torch.int32) & 0x7F800000).view(torch.float32)
        scale, tiles = factor.reciprocal(), tiles * factor
    elements = tiles.clamp(-top, top).to(dtype).flatten(2).flatten(0, 1)
    return elements[:m, :k].contiguous(), scale[:, 0, :, 0]


def product(a, b, dtype, tiles, rule, bias=None, fast=False):
    """a @ b.T, where `dtype` is a's format."""
    (m, n), out, depth = (len(a), len(b)), a.dtype, tiles[0][1]
    a, scale_a = quantize(pad(a, 4 if depth else 1, 16), dtype, tiles[0], rule)
    b, scale_b = quantize(pad(b, 16, 16), E4M3, tiles[1], rule)
    bias = None if bias is None else F.pad(bias, (0, -n % 16))
    if depth:
        scale_a = by_columns(scale_a)
    if tiles[1] == (128, 128):  # _scaled_mm misplaces these scales unless 512 divides k.
        kinds = F.ScalingType.BlockWise1x128, F.ScalingType.BlockWise128x128
        scale_b = by_columns(pad(scale_b, 1, 4).T)
        d = F.scaled_mm(a, b.T, scale_a, kinds[0], scale_b, kinds[1], bias=bias, output_dtype=out)
    else:
        d = torch._scaled_mm(a, b.T, scale_a, scale_b.T.contiguous(), bias, None, out, fast)
    return d[:m, :n].contiguous()


def by_columns(x):
    return x.new_empty(x.shape[::-1]).T.copy_(x)


class Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, bias, recipe):
        ctx.save_for_backward(x, w)
        ctx.recipe, fast = recipe, bool(recipe.fast_accumulation)
        return product(x, w, E4M3, TILES[recipe.name], recipe.scale_rule, bias, fast)

    @staticmethod
    def backward(ctx, g):
        (x, w), recipe = ctx.saved_tensors, ctx.recipe
        if recipe.backward:
            dtype, tiles = E5M2 if recipe.gradients == "e5m2" else E4M3, TILES[recipe.name]
            dx = product(g, w.T, dtype, tiles, recipe.scale_rule)
            dw = product(g.T, x.T, dtype, (tiles[0], tiles[0]), recipe.scale_rule)
        else:
            dx, dw = g @ w.to(g.dtype), g.T @ x
        return dx, dw, g.sum(0) if ctx.needs_input_grad[2] else None, None


def linear(x, w, bias, recipe):
    """`recipe` has the attributes of a tcemu.torch.Recipe."""
    if torch.is_autocast_enabled("cuda"):
        x = x.to(torch.get_autocast_dtype("cuda"))
    bias = None if bias is None else bias.to(x.dtype)
    is_fused = recipe.fused_bias and x.dtype != torch.float32
    y = Multiply.apply(x.reshape(-1, x.shape[-1]), w, bias if is_fused else None, recipe)
    y = y if bias is None or is_fused else y + bias
    return y.view(*x.shape[:-1], -1)


class Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, w, recipe):
        (n, k), tile = w.shape, TILES[recipe.name][1]
        elements, scale = quantize(w, E4M3, tile, recipe.scale_rule)
        scale = scale.repeat_interleave(tile[0] or n, 0).repeat_interleave(tile[1] or k, 1)
        return torch.empty_like(w).copy_(elements.float() * scale[:n, :k])

    @staticmethod
    def backward(ctx, g):
        return g, None


def weights_only(x, w, bias, recipe):
    return F.linear(x, Round.apply(w, recipe), bias)
