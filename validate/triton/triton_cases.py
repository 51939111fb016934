"""Seeded launches of Triton kernels. A case is a family's name and a seed."""

import hashlib
import inspect
import linecache
import random
import re

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

import triton_kernels as kernels

TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "s8": torch.int8,
    "u8": torch.uint8,
    "s16": torch.int16,
    "s32": torch.int32,
    "s64": torch.int64,
}
COMMON = "f32", "f32", "f16", "bf16"


def rounded(values, dtype):
    """PyTorch 2.11 takes f64 to a narrower float by way of f32, and 2.16 does only if asked."""
    x = torch.from_numpy(values)
    return (x.float() if dtype.is_floating_point and dtype.itemsize < 4 else x).to(dtype)


class Draw:
    """The choices and the data of one case. `about` keeps the choices."""

    def __init__(self, family, seed):
        self.seed, self.about = seed, {}
        self.random = random.Random(f"{family} {seed}")
        self.numbers = np.random.RandomState(seed)

    def choose(self, name, *options):
        self.about[name] = self.random.choice(options)
        return self.about[name]

    def in_turn(self, name, options):
        self.about[name] = options[self.seed % len(options)]
        return self.about[name]

    def normal(self, form, *shape):
        values = self.numbers.standard_normal(shape) * (30 if form == "s8" else 1)
        return rounded(values.clip(-127, 127), TYPES[form]).cuda()

    def codes(self, form, count):
        """Any bits. Those of a wide float begin with special values, and half are ordinary."""
        dtype = TYPES[form]
        raw = self.numbers.randint(0, 256, count * dtype.itemsize, np.uint8)
        values = torch.from_numpy(raw).view(dtype)
        if dtype.is_floating_point and dtype.itemsize > 1:
            values[1::2] = rounded(self.numbers.standard_normal(count // 2) * 4, dtype)
            special = [0.0, -0.0, np.inf, -np.inf, 1.0, -1.0, 0.5, 2.0, 1e-40, -1e-40, 3e38, 100.0]
            values[:256] = rounded(self.numbers.choice(special, 256), dtype)
        return values.cuda()


def empty(form, *shape):
    return torch.zeros(shape, dtype=TYPES[form], device="cuda")


def matmul(draw):
    kinds = "f16 bf16 tf32 e4m3 e5m2 ieee tf32x3 s8 f16 bf16 e4m3 e4m3*e5m2 f16*e4m3 bf16*s8 f64"
    kind = draw.in_turn("kind", [*kinds.split(), "bf16x3", "bf16x6", "tf32*f16"])
    names = kind.split("*")
    precision = names[0] if names[0] not in TYPES else None
    forms = [name if name in TYPES else "f32" for name in (names[0], names[-1])]
    is_byte, is_plain = TYPES[forms[0]].itemsize == 1, kind in ("ieee", "f64", "bf16x6")
    sides = (16, 32, 64) if is_plain else (16, 32, 64, 64, 128)
    rows, columns = draw.choose("rows", *sides), draw.choose("columns", *sides)
    depth = draw.choose("depth", *((32, 64, 128) if is_byte else (16, 32, 64)[: 3 - is_plain]))
    m, n, k = draw.choose("m", 48, 64, 77), draw.choose("n", 32, 50), draw.choose("k", 64, 333, 512)
    a = draw.normal(forms[0], m, k) if draw.choose("a", 1, 1, 0) else draw.normal(forms[0], k, m).T
    b = draw.normal(forms[1], k, n) if draw.choose("b", 1, 0) else draw.normal(forms[1], n, k).T
    is_fp8 = is_byte and kind != "s8"
    sums = {"s8": "int32", "f64": "float64"}.get(kind, "float32")
    if kind == "f16" or is_fp8:
        sums = draw.choose("sums", "float32", "float32", "float32", "float16")
    out = empty(draw.choose("out", "f32", "f32", "f32", "f16", "bf16", "e4m3"), m, n)
    kernels.matmul[triton.cdiv(m, rows), triton.cdiv(n, columns)](
        a, b, draw.normal("f32", n), out, m, n, k, *a.stride(), *b.stride(), 0.3,
        rows, columns, depth,
        draw.choose("style", "argument", "plus", "argument", "plus", "scaled"),
        precision,
        draw.choose("imprecise", None, None, None, 0, 32, depth) if is_fp8 else None,
        getattr(tl, sums),
        draw.choose("epilogue", "", "", "bias", "scale", "leaky", "silu", "gelu"),
        num_warps=draw.choose("warps", 2, 4, 4, 8),
        num_stages=draw.choose("stages", 1, 2, 3),
    )  # fmt: skip
    return [out]


def small_product(draw):
    form = draw.choose("form", "f16", "bf16", "f32", "e4m3")
    batch, side = draw.choose("shape", (1, 32), (1, 64), (1, 64), (2, 32))
    a, b, c = (draw.normal(each, batch, side, side) for each in (form, form, "f32"))
    out = torch.empty_like(c)
    style = draw.in_turn("style", ("", "plus", "minus", "twice", "both", "chained"))
    kernels.small_product[(1,)](a, b, c, out, batch, side, style)
    return [out]


def described_matmul(draw):
    form = draw.in_turn("form", ("f16", "bf16", "f32", "e4m3"))
    side, depth = draw.choose("side", 32, 64), draw.choose("depth", 32, 64)
    a, b, out = draw.normal(form, 40, 208), draw.normal(form, 48, 208), empty("f32", 40, 48)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    kernels.described_matmul[(64 // side,) * 2](a, b, out, 40, 48, 208, side, depth)
    return [out]


def scaled_product(draw):
    form, side = draw.in_turn("form", ("e4m3", "e5m2", "e2m1")), draw.choose("side", 32, 64)
    k, operands = draw.choose("k", 64, 128), []
    for _ in "ab":
        codes = draw.codes("u8", side * k // 2) if form == "e2m1" else draw.normal(form, side, k)
        scales = draw.numbers.randint(122, 132, (side, k // 32), np.uint8)
        operands += codes, torch.from_numpy(scales).cuda()
    out = empty("f32", side, side)
    kernels.scaled_product[(1,)](*operands, out, side, k, form)
    return [out]


CONVERSIONS = [
    *((x, y, None) for x in ("f32", "f16", "bf16") for y in TYPES if x != y),
    *((x, y, None) for x in ("e4m3", "e5m2", "f64", "s8", "u8", "s32", "s64") for y in COMMON[1:]),
    *(("f32", y, "rtz") for y in ("f16", "bf16", "e5m2")),
    *(("f64", y, None) for y in ("s32", "s64")),
]


def convert(draw):
    source, target, rounding = draw.in_turn("conversion", CONVERSIONS)
    out = empty(target, 1 << 16)
    kernels.convert[(16,)](draw.codes(source, 1 << 16), out, rounding, 4096)
    return [out]


def run_formula(x, y, z, out, *lines, block=1024, **options):
    source = kernels.FORMULA.format(*lines)
    name, scope = f"<formula {hashlib.sha256(source.encode()).hexdigest()}>", dict(kernels.SCOPE)
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    scope["formula"][(len(x) // block,)](x, y, z, out, 1.7, block, **options)
    return [out]


_OF_TRITON = "exp exp2 log log2 sin cos sqrt sqrt_rn rsqrt erf sigmoid floor ceil abs"
_OF_LIBDEVICE = """exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc erfinv rsqrt sqrt fast_expf fast_logf fast_log2f fast_sinf fast_cosf
    floor ceil trunc rint nearbyint round abs rcp_rn sqrt_rn saturatef"""
_OF_TWO = "pow atan2 hypot fast_dividef div_rn add_rn mul_rn fmod copysign"
_OF_ANY_TYPE = """x + y; x - y; x * y; x / y; x % y; -x; x * y + z; tl.fma(x, y, z); x * 0.1; x + s;
    tl.maximum(x, y); tl.minimum(x, y); tl.maximum(x, y, tl.PropagateNan.ALL); tl.abs(x);
    tl.clamp(x, -1.5, 2.5); tl.where(x < y, x, z); tl.where(x != y, x, z);
    tl.where(x >= 0.1, x, z)"""
_OF_F32 = "x / 3.0; x / 0.7; x / 768; 1 / x; x / s; x / y + z; x / 7.0 + z; tl.div_rn(x, y)"
FUNCTIONS = [
    *(("f32", f"tl.{name}(x)") for name in _OF_TRITON.split()),
    *(("f32", f"libdevice.{name}(x)") for name in _OF_LIBDEVICE.split()),
    *(("f32", f"libdevice.{name}(x, y)") for name in _OF_TWO.split()),
    *(("f32", each.strip()) for each in _OF_F32.split(";")),
    *((form, x.strip()) for x in _OF_ANY_TYPE.split(";") for form in ("f32", "f16", "bf16", "f64")),
    *(("f64", f"tl.{name}(x)") for name in ("exp", "sqrt")),
]


def function(draw):
    form, text = draw.in_turn("function", FUNCTIONS)
    inputs = [draw.codes(form, 1 << 16) for _ in "xyz"]
    return run_formula(*inputs, empty(form, 1 << 16), "x", text, block=2048)


def _library_functions():
    """Each name, with the types that it takes, as Triton's source lists them."""
    names = {"fp32": "f32", "fp64": "f64", "int32": "s32", "int64": "s64"}
    for body in inspect.getsource(libdevice).split("\ndef ")[1:]:
        for listed in re.findall(r'\(((?:core.dtype\("\w+"\),?\s*)+)\):', body):
            forms = [names.get(each) for each in re.findall(r'"(\w+)"', listed)]
            if all(forms) and len(forms) <= 3:
                yield body.partition("(")[0], forms


LIBRARY = sorted(_library_functions())


def library(draw):
    name, forms = draw.in_turn("function", LIBRARY)
    inputs = [draw.codes(form, 8192) for form in (forms * 3)[:3]]
    if name in ("jn", "yn"):
        inputs[0] = inputs[0] & 7
    text = f"libdevice.{name}({', '.join('xyz'[: len(forms)])})"
    codes = "t.to(tl.core.get_int_dtype(t.dtype.primitive_bitwidth, True), bitcast=True)"
    if "f64" in forms:
        codes = f"tl.where(t != t, 0, {codes})"  # Which NaN an f64 gives is not modelled.
    return run_formula(*inputs, empty("s64", 8192), text, codes, block=128)


_ASSEMBLY = (
    ("tanh.approx.f32 $0, $1;", "=f,f", "x", "float32", 1),
    ("ex2.approx.ftz.f32 $0, $1;", "=r,r", "x", "float32", 1),
    ("rcp.approx.ftz.f32 $0, $1;", "=r,r", "x", "float32", 1),
    ("cvt.rna.tf32.f32 $0, $1;", "=r,r", "x", "float32", 1),
    ("fma.rz.f32 $0, $1, $2, $3;", "=f,f,f,f", "x, y, z", "float32", 1),
    ("prmt.b32 $0, $1, $2, $3;", "=r,r,r,r", "x, y, z", "int32", 1),
    ("lop3.b32 $0, $1, $2, $3, 0xea;", "=r,r,r,r", "x, y, z", "int32", 1),
    ("cvt.rn.bf16x2.f32 $0, $2, $1;", "=r,r,r", "x", "bfloat16", 2),
    ("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", "=h,r,r", "x, y", "int16", 1),
    ("fma.rn.f16x2 $0, $1, $2, $3;", "=r,r,r,r", "x, y, z", "int32", 1),
    (
        "{.reg .pred p; setp.gt.f32 p, $1, $2; selp.f32 $0, $1, 1.5, p;}",
        "=f,f,f",
        "x, y",
        "float32",
        1,
    ),
)


def assembly(draw):
    code, constraints, args, dtype, pack = draw.in_turn("code", _ASSEMBLY)
    text = (
        f"tl.inline_asm_elementwise({code!r}, {constraints!r}, [{args}], tl.{dtype}, True, {pack})"
    )
    out = torch.zeros(8192, dtype=getattr(torch, dtype), device="cuda")
    return run_formula(*(draw.codes("f32", 8192) for _ in "xyz"), out, "x", text)


def _expression(chance, depth, leaves, calls):
    if depth == 0:
        return chance.choice(leaves)
    left = _expression(chance, depth - 1, leaves, calls)
    if calls and chance.random() < 0.2:
        return chance.choice(calls).format(left)
    right = _expression(chance, chance.randrange(depth), [*leaves, "0.3", "2.0", "s"], calls)
    return "({} {} {})".format(
        *(left, chance.choice("++--****/"), right)[:: chance.choice((1, -1))]
    )


def formula(draw):
    form = draw.choose("form", *COMMON)
    calls = ["(-{})", "tl.maximum({}, z)", "tl.where(x > 0, {}, y)"]
    if form == "f32":
        calls += ["tl.exp({})", "tl.sigmoid({})", "tl.sqrt(tl.abs({}))", "libdevice.tanh({})"]
        calls += ["tl.log(tl.abs({}))", "tl.erf({})", "{}.to(tl.bfloat16).to(tl.float32)"]
    first = draw.choose("t", _expression(draw.random, 2, list("xyz"), calls))
    last = draw.choose("result", _expression(draw.random, 3, list("xyztt"), calls))
    inputs, out = [draw.normal(form, 1024) for _ in "xyz"], empty("f32", 1024)
    block, fuses = draw.choose("block", 128, 1024), draw.choose("fuses", *[True] * 9, False)
    return run_formula(*inputs, out, first, last, block=block, enable_fp_fusion=fuses)


def fold(draw):
    ways = [
        "sum",
        "sum",
        "sum",
        "squares",
        "products",
        "max",
        "argmin",
        "moments",
        "cumsum",
        "backward",
        "decay",
    ]
    how, form = draw.in_turn("how", ways), draw.choose("form", *COMMON)
    shapes = (1, 64), (1, 1024), (1, 4096), (4, 256), (16, 16), (32, 64), (128, 8), (8, 512)
    rows, columns = draw.choose("shape", *shapes)
    width = draw.choose("width", columns, columns, columns - 3)
    axes = (1,) if rows == 1 else (0, 1, 1, None)[: 4 if how in ways[:6] else 3]
    x, y = (draw.normal(form, rows, width) for _ in "xy")
    out, wide = empty("f32", rows, columns), how == "moments" or draw.choose("wide", 1, 1, 0)
    kernels.fold[(1,)](
        x, y, out, width, rows, columns, draw.choose("axis", *axes), how, wide,
        num_warps=draw.choose("warps", 1, 2, 4, 4, 8),
    )  # fmt: skip
    return [out]


def _rows(draw):
    form, width = draw.choose("form", *COMMON), draw.choose("width", 50, 128, 768, 781, 2048)
    warps = {"num_warps": draw.choose("warps", 1, 4, 4, 8)}
    return form, width, triton.next_power_of_2(width), draw.normal(form, 8, width), warps


def softmax(draw):
    _, width, block, x, warps = _rows(draw)
    out = empty("f32", 8, width)
    kernels.softmax[(3,)](x, out, 8, width, block, **warps)
    return [out]


def rms_norm(draw):
    form, width, block, x, warps = _rows(draw)
    out = empty("f32", 8, width)
    kernels.rms_norm[(8,)](x, draw.normal(form, width), out, width, 1e-5, block, **warps)
    return [out]


def layer_norm(draw):
    form, width, block, x, warps = _rows(draw)
    weight, bias, grad = (draw.normal(form, *shape) for shape in ([width], [width], x.shape))
    out, moments, back = empty("f32", 8, width), empty("f32", 8, 2), empty("f32", 8, width)
    step = draw.choose("block", block, 256)
    kernels.layer_norm[(8,)](x, weight, bias, out, moments, width, 1e-5, step, **warps)
    if not draw.choose("backward", False, True):
        return [moments, out]
    kernels.layer_norm_backward[(8,)](x, weight, grad, moments, back, width, block, **warps)
    return [moments, back]


def attention(draw):
    form, head = draw.choose("form", "f16", "f16", "bf16", "e5m2"), draw.choose("head", 32, 64)
    rows, keys = draw.choose("rows", 32, 64, 128), draw.choose("keys", 32, 64)
    q, k, v = (draw.normal(form, 128, head) for _ in "qkv")
    out, log_sums = empty("f32", 128, head), empty("f32", 128)
    kernels.attention[(128 // rows,)](
        q, k, v, out, log_sums, 128, head**-0.5, head, rows, keys, draw.choose("causal", 0, 1),
        num_warps=draw.choose("warps", 4, 8),
    )  # fmt: skip
    return [log_sums, out]


def dropout(draw):
    x, out = draw.normal(draw.choose("form", *COMMON), 2000), empty("f32", 2000)
    kernels.dropout[(2,)](x, out, 2000, 0.3, draw.seed, draw.in_turn("normal", (0, 1)), 1024)
    return [out]


def scatter(draw):
    form, how = draw.in_turn("atomic", [(x, "add") for x in COMMON[1:]] + [("f32", "max")])
    places = draw.numbers.permutation(2048) % draw.choose("places", 2048, 2048, 16)
    x, out = (draw.codes(form, 2048) if how == "add" else draw.normal(form, 2048) for _ in "xy")
    kernels.scatter[(8,)](x, torch.from_numpy(places).cuda(), out, how, 256)
    return [out]


# Each family, and its cases in one draw.
FAMILIES = {
    matmul: 216,
    small_product: 36,
    described_matmul: 8,
    scaled_product: 6,
    convert: len(CONVERSIONS),
    function: len(FUNCTIONS),
    library: len(LIBRARY),
    assembly: len(_ASSEMBLY),
    formula: 120,
    fold: 132,
    softmax: 12,
    rms_norm: 16,
    layer_norm: 20,
    attention: 20,
    dropout: 4,
    scatter: 8,
}


def run_case(family, seed):
    """On the device `cuda`. Returns the case's choices, and the bytes of each of its results."""
    draw = Draw(family, seed)
    results = globals()[family](draw)
    return draw.about, [x.cpu().view(torch.uint8).numpy().tobytes() for x in results]


def digest(results):
    return hashlib.sha256(b"".join(results)).hexdigest()[:8]
