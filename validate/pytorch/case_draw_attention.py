"""Draws random calls of attention's forward pass, for cases.py to record.

python validate/pytorch/case_draw_attention.py SEED COUNT > DRAW.jsonl
"""

from __future__ import annotations

import json
import random
import sys

from tcemu._recorder.operators import Case
from tcemu._recorder.workloads import log_uniform

BACK_ENDS = "default", "default", "cudnn", "flash", "flash", "efficient", "efficient", "math"
HEAD_SIZES = 32, 64, 64, 64, 80, 96, 128, 128, 256
BY_TOKEN = "{}.transpose(1, 2).contiguous().transpose(1, 2)"
MASKS = (
    "d > -1", "d > -1", "d", "d[0, 0] > -1", "d[:, :, :1] > -1", "d[..., :1].expand_as(d) > -1",
    "d.masked_fill(d < 0, -torch.inf)", "(d < 0) * torch.finfo(d.dtype).min",
)  # fmt: skip
# Infinities and NaNs in queries, keys or values, and values whose products underflow.
ODD_INPUTS = (
    "{0}.masked_fill({0} > 3.5, torch.inf)", "{0}.masked_fill({0} > 3.5, torch.nan)",
    "{0} * 1e-19 * 1e-19", "{0} * 30", "{0} * 1e19", "{0} * 0",
)  # fmt: skip


def lengths(rng: random.Random) -> tuple[int, int]:
    tokens = log_uniform(rng, 2, 600)
    decoding = 1, log_uniform(rng, 2, 5000)
    return rng.choice((decoding, (tokens, tokens), (tokens, log_uniform(rng, 2, 1500))))


def call(rng: random.Random) -> Case:
    back_end = rng.choice(BACK_ENDS)
    dtype = rng.choice(["f16", "bf16"] + ["f32"] * (back_end not in ("cudnn", "flash")))
    batch, shared, (queries, keys) = rng.choice((1, 1, 2, 3)), rng.randint(1, 4), lengths(rng)
    batch *= rng.choice((1, 1, 12)) if queries == 1 and keys < 1000 else 1
    heads = shared * (1 if back_end == "efficient" else rng.choice((1, 1, 2, 3, 8)))
    step = 1 if back_end in ("flash", "math") else 4 if dtype == "f32" else 8
    size = rng.choice((*HEAD_SIZES, *(step * rng.randint(1, 256 // step) for _ in range(4))))
    value_size = size if back_end == "flash" else rng.choice((size,) * 5 + HEAD_SIZES[:1] + (128,))
    shapes = [[batch, heads, queries, size], [batch, shared, keys, size]]
    shapes.append([batch, shared, keys, value_size])

    arguments = list("abc")
    if rng.random() < 0.12:
        odd = rng.randrange(3)
        arguments[odd] = f"({rng.choice(ODD_INPUTS).format(arguments[odd])})"
    arguments = list(map(rng.choice(("{}", BY_TOKEN)).format, arguments))
    if rng.random() < 0.4 and (queries == keys or back_end != "flash"):
        arguments.append("is_causal=True")
    elif rng.random() < 0.5 and back_end != "flash":
        mask = rng.choice(MASKS)
        arguments.append(f"({mask}).to(d.dtype)" if "finfo" in mask else mask)
        shapes.append([rng.choice((1, batch)), rng.choice((1, 1, heads)), queries, keys])
    drops = queries > 1 and rng.random() < 0.15
    arguments += [f"dropout_p={rng.choice((0.1, 0.5, round(rng.random(), 3)))}"] * drops
    arguments += [f"scale={rng.choice((1.0, round(rng.uniform(-0.1, 0.5), 3)))}"] * (
        rng.random() < 0.2
    )
    arguments += ["enable_gqa=True"] * (heads > shared)
    name = "MATH" if back_end == "math" else f"{back_end.upper()}_ATTENTION"
    function = "F.scaled_dot_product_attention(" if back_end == "default" else f"attend({name!r}, "
    code = f"{function}{', '.join(arguments)})"
    case = {"group": f"attention, {back_end}", "code": code, "shapes": shapes, "dtype": dtype}
    # The next draw shows how far the generator has moved.
    return (
        case | {"code": f"{code}, torch.rand(4, device='cuda')", "device": "cuda"}
        if drops
        else case
    )


def layer(rng: random.Random) -> Case:
    """The operators behind the fast paths of MultiheadAttention and TransformerEncoderLayer."""
    batch, tokens, heads = rng.randint(1, 4), log_uniform(rng, 2, 200), rng.choice((2, 4, 8))
    width = heads * rng.choice((12, 16, 32, 64))
    shapes = [[batch, tokens, width], [3 * width, width], [3 * width], [width, width], [width]]
    shapes.append([batch, heads, tokens, tokens])
    weights = f"{width}, {heads}, b / 16, c, d / 16, e"
    mask, kind = rng.choice(((None, None), (None, None), ("f > 1", 2), ("f[:, 0, 0] > 1", 1)))
    if rng.random() < 0.5:
        shown = rng.random() < 0.5
        options = f"{mask}, {shown}, {rng.random() < 0.5}, {kind}"
        code = f"torch._native_multi_head_attention(a, a, a, {weights}, {options})[: {1 + shown}]"
    else:
        shapes += [[4, width], [2 * width, width], [2 * width], [width, 2 * width]]
        options = f"{rng.random() < 0.5}, {rng.random() < 0.5}, 1e-5, *g, h / 16, i, j / 16, e"
        code = f"torch._transformer_encoder_layer_fwd(a, {weights}, {options}, {mask}, {kind})"
    dtype = rng.choice(("f16", "bf16", "f32"))
    return {"group": "attention layers", "code": code, "shapes": shapes, "dtype": dtype}


def main() -> None:
    seed, count = map(int, sys.argv[1:])
    rng = random.Random(seed)
    for number in range(count):
        case = layer(rng) if rng.random() < 0.08 else call(rng)
        print(json.dumps({**case, "seed": seed * 10000 + number}))


if __name__ == "__main__":
    main()
