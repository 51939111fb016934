"""Prints random cases of attention's gradients, for `cases.py record`."""

from __future__ import annotations

import argparse
import json
import random

from tcemu._recorder.operators import Case

HEAD_SIZES = 8, 16, 24, 32, 32, 40, 48, 64, 64, 64, 72, 80, 96, 104, 128, 128, 136, 160, 192, 256
KINDS = (
    *(("CUDNN_ATTENTION", dtype) for dtype in ("f16", "bf16")),
    *(("FLASH_ATTENTION", dtype) for dtype in ("f16", "bf16")),
    *(("EFFICIENT_ATTENTION", dtype) for dtype in ("f16", "bf16", "f32", "f32")),
)


def length(rng: random.Random) -> int:
    return rng.choice((rng.randint(2, 64), rng.randint(2, 300), rng.choice((32, 64, 128, 256))))


def draw(seed: int) -> Case:
    rng = random.Random(seed)
    back_end, dtype = KINDS[seed % len(KINDS)]
    is_flash, is_efficient = back_end.startswith("FLASH"), back_end.startswith("EFFICIENT")
    batch, shared = rng.choice((1, 1, 2)), rng.randint(1, 3)
    heads = shared * (1 if is_efficient else rng.choice((1, 1, 2, 3, 6)))
    size, keys = rng.choice(HEAD_SIZES), length(rng)
    value_size = rng.choice(HEAD_SIZES) if not is_flash and rng.random() < 0.15 else size
    mask = rng.choice(("", "causal") if is_flash else ("", "causal", "causal", "float", "bool"))
    queries = keys if rng.random() < 0.6 or (is_flash and mask) else length(rng)
    shapes = [
        [batch, heads, queries, size],
        [batch, shared, keys, size],
        [batch, shared, keys, value_size],
        [batch, heads, queries, value_size],
    ]
    options, leaves, given = [], "q, k, v", "a, b, c"
    if mask == "causal":
        options.append("is_causal=True")
    elif mask:
        shapes.append([batch, rng.choice((1, heads)), queries, keys])
        options.append("e < 1" if mask == "bool" else "e")
        if is_efficient and shapes[-1][1] == heads and mask == "float":
            options, leaves, given = ["m"], "q, k, v, m", "a, b, c, e"
    options += [f"dropout_p={rng.choice((0.1, 0.25, 0.5))}"] * (rng.random() < 0.25)
    options += [f"scale={rng.choice((0.05, 0.3))}"] * (rng.random() < 0.2)
    options += ["enable_gqa=True"] * (heads > shared)
    call = ", ".join([f"{back_end!r}, q, k, v", *options])
    code = f"gradients(lambda {leaves}: attend({call}), {given}, d)"
    return {"group": "backward", "code": code, "shapes": shapes, "dtype": dtype, "seed": seed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first case's seed")
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    for seed in range(options.first, options.first + options.count):
        print(json.dumps(draw(seed)))


if __name__ == "__main__":
    main()
