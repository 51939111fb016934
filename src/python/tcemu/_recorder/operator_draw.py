"""Draws random calls of PyTorch's operators, as cases for operators.py."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

from .operators import Case
from .workloads import log_uniform

WIDTHS = 64, 96, 128, 256, 320, 384, 512, 576, 640, 768, 896, 1024, 1280, 2048, 3072, 4096, 5120
VOCABULARIES = 1000, 30522, 32000, 49152, 50257
POINTWISE = (
    "F.gelu(a)", "F.gelu(a, approximate='tanh')", "F.silu(a) * b", "a.tanh()", "a.sigmoid()",
    "a.exp()", "a.abs().log()", "a.abs().sqrt()", "a.abs().rsqrt()", "(a * 30).sin()", "a.cos()",
    "a.erf()", "a / b", "a / 1.7", "3 / a", "a * 0.37 + b", "a.add(b, alpha=0.3)", "a.pow(3)",
    "a.abs() ** 0.3", "F.mish(a)", "F.softplus(a)", "F.elu(a)", "F.hardswish(a)", "a.expm1()",
    "F.leaky_relu(a, 0.1)", "a.lerp(b, 0.1)", "a.addcmul(a, b, value=0.1)", "a.abs().log1p()",
    "F.logsigmoid(a)", "torch.atan2(a, b)",
)  # fmt: skip
REDUCTIONS = (
    "a.sum({})", "a.mean({})", "a.float().pow(2).mean({})", "a.var({})", "a.std({})",
    "a.norm(dim={})", "a.cumsum({})", "a.logsumexp({})", "a.argmax({})", "F.normalize(a, dim={})",
    "a.sum()", "a.mean()", "a.norm()", "a.round().topk(min(5, a.shape[-1]))", "a.sort({})",
)  # fmt: skip
ROWS = (
    "F.softmax(a, -1)", "F.softmax(a, -1, dtype=torch.float32)", "F.log_softmax(a, -1)",
    "F.layer_norm(a, b.shape, b, c)", "F.rms_norm(a, b.shape, b, 1e-5)",
    "F.cross_entropy(a, a.flip(0).float().argmax(-1))", "F.mse_loss(a, a.flip(0) + b)",
)  # fmt: skip
IMAGES = (
    "F.group_norm({}, 8, b, c)", "F.batch_norm({}, b, c.abs() + 1, d, e)",
    "F.batch_norm({}, None, None, d, e, True)", "F.instance_norm({}, weight=b, bias=c)",
    "F.adaptive_avg_pool2d({}, 1)", "F.adaptive_avg_pool2d({}, 3)", "F.avg_pool2d({}, 2)",
    "F.max_pool2d({}, 3, 2, 1)", "F.interpolate({}, scale_factor=2, mode='bilinear')",
    "F.interpolate({}, size=(19, 23), mode='bicubic')",
)  # fmt: skip
CHANNELS_LAST = "{}.to(memory_format=torch.channels_last)"

Call = tuple[str, list[list[int]]]


def width(rng: random.Random) -> int:
    return rng.choice((rng.choice(WIDTHS), rng.choice(WIDTHS), log_uniform(rng, 8, 10000)))


def pointwise(rng: random.Random) -> Call:
    shape = [log_uniform(rng, 1, 200), width(rng)]
    return rng.choice(POINTWISE), [shape, rng.choice((shape, shape[1:]))]


def reduction(rng: random.Random) -> Call:
    shape = [log_uniform(rng, 1, 8)] * rng.randint(0, 1) + [log_uniform(rng, 2, 300), width(rng)]
    axis = rng.choice((-1, -1, rng.randrange(len(shape))))
    return rng.choice(REDUCTIONS).format(axis), [shape]


def rows(rng: random.Random) -> Call:
    code = rng.choice(ROWS)
    if "norm" not in code and rng.random() < 0.25:
        count, length = log_uniform(rng, 1, 32), rng.choice(VOCABULARIES)
    else:
        count, length = log_uniform(rng, 1, 600), width(rng)
    return code, [[count, length], [length], [length]]


def image(rng: random.Random) -> Call:
    channels, side = 8 * log_uniform(rng, 2, 40), rng.choice((7, 8, 14, 16, 28, 32, 37, 56))
    x = CHANNELS_LAST.format("a") if rng.random() < 0.3 else "a"
    shape = [rng.choice((1, 2, 4, 8)), channels, side, side]
    return rng.choice(IMAGES).format(x), [shape] + 4 * [[channels]]


def attention(rng: random.Random) -> Call:
    batch, heads = rng.choice((1, 1, 2, 4)), rng.choice((2, 4, 6, 8, 12))
    size, keys = rng.choice((32, 64, 64, 64, 80, 96, 128, 128, 256)), log_uniform(rng, 8, 1500)
    queries = rng.choice((keys, keys, keys, 1, log_uniform(rng, 2, keys)))
    masks = ["", ", d > -1", ", d"] + 2 * [", is_causal=True"] * (queries == keys)
    options, key_heads = rng.choice(masks), heads
    backend = rng.choice((None, None, None, "FLASH_ATTENTION", "EFFICIENT_ATTENTION"))
    if backend == "FLASH_ATTENTION" and ", d" in options:
        options = ""
    if backend != "EFFICIENT_ATTENTION" and rng.random() < 0.2:
        options, key_heads = options + ", enable_gqa=True", heads // 2
    function = f"attend('{backend}', " if backend else "F.scaled_dot_product_attention("
    shapes = [[batch, heads, queries, size]] + 2 * [[batch, key_heads, keys, size]]
    return f"{function}a, b, c{options})", [*shapes, [batch, 1, queries, keys]]


def convolution(rng: random.Random) -> Call:
    usual = 16, 24, 32, 48, 64, 64, 96, 128, 128, 160, 192, 256, 256, 320, 384, 512
    inputs, outputs, batch = rng.choice(usual), rng.choice(usual), rng.choice((1, 1, 2, 4, 8))
    size, stride, groups = rng.choice((1, 1, 3, 3, 3, 5)), rng.choice((1, 1, 1, 2)), 1
    side, bias = rng.choice((7, 8, 14, 16, 20, 28, 32, 56)), rng.choice(("c", "None"))
    kind = rng.choice(("plain",) * 6 + ("first", "depthwise", "depthwise", "sequence"))
    if kind == "sequence":
        shapes = [[batch, inputs, log_uniform(rng, 50, 1500)], [outputs, inputs, size], [outputs]]
        return f"F.conv1d(a, b, {bias}, {stride}, {size // 2})", shapes
    if kind == "first":
        inputs, side = 3, rng.choice((32, 64, 128, 224))
        size, stride = rng.choice(((3, 1), (3, 2), (7, 2), (4, 4), (16, 16)))
    if kind == "depthwise":
        outputs, groups, size = inputs, inputs, rng.choice((3, 3, 5, 7))
    x, w = (CHANNELS_LAST.format(name) for name in "ab") if rng.random() < 0.35 else "ab"
    padding = size // 2 if size % 2 else 0
    shapes = [[batch, inputs, side, side], [outputs, inputs // groups, size, size], [outputs]]
    return f"F.conv2d({x}, {w}, {bias}, {stride}, {padding}, 1, {groups})", shapes


GROUPS: dict[str, tuple[Callable[[random.Random], Call], int]] = {
    "pointwise": (pointwise, 80),
    "reductions": (reduction, 100),
    "rows": (rows, 100),
    "images": (image, 80),
    "attention": (attention, 120),
    "convolution": (convolution, 120),
}


def operators(rng: random.Random) -> Iterator[Case]:
    for group, (make, count) in GROUPS.items():
        for _ in range(count):
            code, shapes = make(rng)
            dtype = rng.choice(["f16", "bf16"] + ["f32"] * ("FLASH" not in code))
            yield {"group": group, "code": code, "shapes": shapes, "dtype": dtype}
