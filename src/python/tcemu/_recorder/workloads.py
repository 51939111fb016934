"""Random calls of the kinds that real networks make."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator

from .calls import Call

# Width, feed-forward width, heads, key/value heads, vocabulary or classes.
TRANSFORMERS = {
    "minilm": (384, 1536, 12, 12, 30522),
    "bert-base": (768, 3072, 12, 12, 30522),
    "bert-large": (1024, 4096, 16, 16, 30522),
    "gpt2": (768, 3072, 12, 12, 50257),
    "gpt2-large": (1280, 5120, 20, 20, 50257),
    "gpt2-xl": (1600, 6400, 25, 25, 50257),
    "t5-small": (512, 2048, 8, 8, 32128),
    "whisper-small": (768, 3072, 12, 12, 51865),
    "vit-tiny": (192, 768, 3, 3, 1000),
    "vit-base": (768, 3072, 12, 12, 1000),
    "siglip": (1152, 4304, 16, 16, 32000),
    "smollm-135m": (576, 1536, 9, 3, 49152),
    "qwen2-0.5b": (896, 4864, 14, 2, 151936),
    "qwen2-1.5b": (1536, 8960, 12, 2, 151936),
    "qwen2-7b": (3584, 18944, 28, 4, 152064),
    "tinyllama": (2048, 5632, 32, 4, 32000),
    "llama3-1b": (2048, 8192, 32, 8, 128256),
    "llama3-3b": (3072, 8192, 24, 8, 128256),
    "llama2-7b": (4096, 11008, 32, 32, 32000),
    "llama3-8b": (4096, 14336, 32, 8, 128256),
    "llama2-13b": (5120, 13824, 40, 40, 32000),
    "phi-2": (2560, 10240, 32, 32, 51200),
}
# Outputs and inputs of ResNet's convolutions as products, and of common classifiers.
VISION_LAYERS = (
    (64, 147), (64, 576), (128, 1152), (256, 2304), (512, 4608), (256, 64), (64, 256),
    (512, 128), (128, 512), (1024, 256), (256, 1024), (2048, 512), (512, 2048), (1000, 2048),
    (1000, 512), (4096, 9216), (1000, 4096), (10, 512), (100, 512), (256, 784), (10, 128),
    (120, 400), (84, 120),
)  # fmt: skip
FORMATS = {"bf16": 40, "f16": 22, "tf32": 15, "e4m3": 15, "f32": 8}
ROLES = {"forward": 62, "input gradient": 13, "weight gradient": 13, "attention": 12}


def weighted(rng: random.Random, weights: dict[str, int]) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def log_uniform(rng: random.Random, low: int, high: int) -> int:
    return int(math.exp(rng.uniform(math.log(low), math.log(high + 1))))


def tokens(rng: random.Random) -> int:
    """A power of two, a batch of images or padded sequences, or any length at all."""
    kind = rng.random()
    if kind < 0.3:
        return 1 << rng.randint(0, 12)
    if kind < 0.45:
        return rng.randint(1, 16) * rng.choice((49, 77, 128, 196, 197, 257))
    return log_uniform(rng, 1, 4096)


def layer(rng: random.Random) -> tuple[int, int]:
    """Output and input features. A fifth are of no known network."""
    kind = rng.random()
    if kind < 0.15:
        return rng.choice(VISION_LAYERS)
    if kind < 0.35:
        step = rng.choice((8, 32, 64, 64, 128, 128))
        return step * log_uniform(rng, 2, 8192 // step), step * log_uniform(rng, 2, 8192 // step)
    width, hidden, heads, kv_heads, vocabulary = rng.choice(list(TRANSFORMERS.values()))
    kv = width // heads * kv_heads
    outputs = (width, width, kv, width + 2 * kv, hidden, 2 * hidden, vocabulary)
    return rng.choice([(n, width) for n in outputs] + 3 * [(width, hidden)])


def attention(rng: random.Random, format: str) -> Call:
    width, _, heads, _, _ = rng.choice(list(TRANSFORMERS.values()))
    keys = rng.choice((64, 77, 128, 197, 256, 512, 1024, log_uniform(rng, 8, 2048)))
    queries = rng.choice((1, keys, keys))
    batch = heads * rng.choice((1, 1, 2, 4, 8))
    if rng.random() < 0.5:
        return Call(queries, keys, width // heads, format, layout="nt", batch=batch)
    return Call(queries, width // heads, keys, format, layout="nn", batch=batch)


def scaled(rng: random.Random) -> Call:
    n, k = layer(rng)
    while n % 16 or k % 16:
        n, k = layer(rng)
    scales = rng.choice(("tensor", "tensor", "row"))
    out = rng.choice(("bf16", "bf16", "f32")) if scales == "tensor" else "bf16"
    mode = rng.choice(("fast", "promoted"))
    if out != "f32" and rng.random() < 0.3:
        mode += "+bias"
    return Call(tokens(rng), n, k, "e4m3", mode, scales=scales, out=out)


def realistic_call(rng: random.Random) -> Call:
    format, role = weighted(rng, FORMATS), weighted(rng, ROLES)
    if format == "e4m3":
        return scaled(rng)
    if role == "attention":
        return attention(rng, format)
    rows, (outputs, inputs) = tokens(rng), layer(rng)
    if role == "input gradient":
        return Call(rows, inputs, outputs, format, layout="nn")
    if role == "weight gradient":
        return Call(outputs, inputs, rows, format, layout="tn")
    layout = "nn" if rng.random() < 0.1 else "nt"  # GPT-2 stores its weights transposed
    return Call(rows, outputs, inputs, format, rng.choice(("plain", "bias")), layout)


def realistic_calls(seed: int) -> Iterator[Call]:
    """Distinct calls, small enough to replay on a CPU in a second or two each."""
    rng, seen = random.Random(seed), set()
    while True:
        call = realistic_call(rng)
        work = call.batch * call.m * call.n * call.k
        if call not in seen and call.largest_operand <= 2**26 and work <= 2**33:
            seen.add(call)
            yield call


def small_network(rng: random.Random) -> Iterator[Call]:
    """Every product of a small transformer with odd sizes, as it reads, decodes or trains."""
    heads = rng.choice((1, 2, 2, 3, 4, 4, 4, 5, 6, 6, 8, 8, 12))
    head = rng.choice((16, 24, 32, 32, 32, 40, 48, 64, 64, 64, 80, 96, 128))
    width = heads * head
    shared = head * rng.choice([heads, *(x for x in range(1, heads + 1) if heads % x == 0)])
    odd = rng.randint(8, 64) * 32, rng.randint(16, 256) * 8, rng.randint(100, 1500)
    hidden = rng.choice((4 * width, 4 * width, 2 * width, 3 * width, width // 3 * 8, *odd))
    classes = rng.choice((2, 10, 100, 512, 1000, 1024, 2048, rng.randint(500, 3000)))
    batch, common = rng.choice((1, 1, 1, 2, 2, 3, 4)), (16, 32, 48, 49, 50, 64, 128, 196, 197)
    keys = rng.choice((rng.randint(4, 80), rng.randint(4, 200), rng.choice(common)))
    format, mode = rng.choice(("f32", "f16", "bf16")), rng.choice(("plain", "bias"))
    task = rng.choice(("read", "read", "decode", "train"))
    queries = 1 if task == "decode" else keys
    rows, layout = batch * queries, rng.choices(("nt", "nn"), (9, 1))[0]
    outputs = dict.fromkeys((width, shared, hidden, classes), width)
    for n, k in *outputs.items(), (width, hidden):
        yield Call(rows, n, k, format, mode, layout)
        if task == "train":
            yield from (
                Call(rows, k, n, format, layout="nn"),
                Call(n, k, rows, format, layout="tn"),
            )
    yield Call(queries, keys, head, format, layout=rng.choice(("nt", "nn")), batch=batch * heads)
    yield Call(queries, head, keys, format, layout="nn", batch=batch * heads)
    if task == "train":
        for m, n in (keys, head), (head, keys):
            yield Call(m, n, keys, format, layout="tn", batch=batch * heads)
