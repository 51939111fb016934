"""The kernels that triton_cases.py launches."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def finish(total, bias, scale, epilogue: tl.constexpr):
    if epilogue == "bias":
        total += bias
    elif epilogue == "scale":
        total = total * scale + bias
    elif epilogue == "leaky":
        total = tl.where(total >= 0, total, 0.01 * total)
    elif epilogue == "silu":
        total = total * tl.sigmoid(total)
    elif epilogue == "gelu":
        total = 0.5 * total * (1 + tl.erf(total * 0.7071067811865476))
    return total


@triton.jit
def matmul(
    a, b, bias, out, m, n, k, a_row, a_step, b_step, b_column, scale,
    rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr, style: tl.constexpr,
    precision: tl.constexpr, imprecise: tl.constexpr, sums: tl.constexpr, epilogue: tl.constexpr,
):  # fmt: skip
    i = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    j = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    total = tl.zeros((rows, columns), sums)
    for start in range(0, k, depth):
        along = start + tl.arange(0, depth)
        x = tl.load(a + i * a_row + along[None, :] * a_step, (i < m) & (along[None, :] < k), 0.0)
        y = tl.load(b + along[:, None] * b_step + j * b_column, (j < n) & (along[:, None] < k), 0.0)
        if y.dtype.primitive_bitwidth < x.dtype.primitive_bitwidth:
            y = y.to(x.dtype)
        if style == "argument":
            total = tl.dot(x, y, total, precision, max_num_imprecise_acc=imprecise, out_dtype=sums)
        elif style == "plus":
            total += tl.dot(x, y, None, precision, max_num_imprecise_acc=imprecise, out_dtype=sums)
        else:
            total += (tl.dot(x, y, input_precision=precision) * scale).to(sums)
    total = finish(total.to(tl.float32), tl.load(bias + j, j < n), scale, epilogue)
    tl.store(out + i * n + j, total, (i < m) & (j < n))


@triton.jit
def small_product(a, b, c, out, batch: tl.constexpr, side: tl.constexpr, style: tl.constexpr):
    i = tl.arange(0, side)
    at = i[:, None] * side + i[None, :]
    if batch > 1:
        at = tl.arange(0, batch)[:, None, None] * side * side + at[None, :, :]
    x, y, z = tl.load(a + at), tl.load(b + at), tl.load(c + at)
    product = tl.dot(x, y)
    if style == "plus":
        product = z + product
    elif style == "minus":
        product = z - product
    elif style == "twice":
        product = (product + z) * product
    elif style == "both":
        product += tl.dot(y, x)
    elif style == "chained":
        product = tl.dot((product * 0.125).to(x.dtype), y, z)
    tl.store(out + at, product)


@triton.jit
def described_matmul(a, b, out, m, n, k, side: tl.constexpr, depth: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [side, depth])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [side, depth])
    i, j = tl.program_id(0) * side, tl.program_id(1) * side
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, k, depth):
        total = tl.dot(left.load([i, start]), right.load([j, start]).T, total)
    tl.make_tensor_descriptor(out, [m, n], [n, 1], [side, side]).store([i, j], total)


@triton.jit
def scaled_product(
    a, a_scale, b, b_scale, out, side: tl.constexpr, k: tl.constexpr, form: tl.constexpr
):
    stored: tl.constexpr = k // 2 if form == "e2m1" else k
    i, along, groups = tl.arange(0, side), tl.arange(0, stored), tl.arange(0, k // 32)
    x = tl.load(a + i[:, None] * stored + along[None, :])
    y = tl.load(b + i[None, :] * stored + along[:, None])
    at = i[:, None] * (k // 32) + groups[None, :]
    product = tl.dot_scaled(x, tl.load(a_scale + at), form, y, tl.load(b_scale + at), form)
    tl.store(out + i[:, None] * side + i[None, :], product)


@triton.jit
def convert(x, out, rounding: tl.constexpr, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, rounding))


@triton.jit
def merge_moments(mean, squares, count, other_mean, other_squares, other_count):
    step, total = other_mean - mean, count + other_count
    share = other_count / total
    return mean + step * share, squares + other_squares + step * step * count * share, total


@triton.jit
def decay(factor, value, next_factor, next_value):
    return factor * next_factor, value * next_factor + next_value


@triton.jit
def fold(
    x, y, out, width, rows: tl.constexpr, columns: tl.constexpr, axis: tl.constexpr,
    how: tl.constexpr, wide: tl.constexpr,
):  # fmt: skip
    i, j = tl.arange(0, rows)[:, None], tl.arange(0, columns)[None, :]
    u, v = tl.load(x + i * width + j, j < width, 0.0), tl.load(y + i * width + j, j < width, 0.0)
    if wide:
        u, v = u.to(tl.float32), v.to(tl.float32)
    if how == "sum":
        result = tl.sum(u, axis, keep_dims=True)
    elif how == "squares":
        result = tl.sum(u * u, axis, keep_dims=True)
    elif how == "products":
        result = tl.sum(u * v, axis, keep_dims=True)
    elif how == "max":
        result = tl.max(u, axis, keep_dims=True)
    elif how == "argmin":
        result = tl.argmin(tl.floor(u.to(tl.float32)), axis, keep_dims=True)
    elif how == "moments":
        result = tl.reduce((u, u * 0, tl.full(u.shape, 1, u.dtype)), axis, merge_moments, True)[1]
    elif how == "cumsum":
        result = tl.cumsum(u, axis)
    elif how == "backward":
        result = tl.cumsum(u, axis, reverse=True)
    else:
        result = tl.associative_scan((u, v), axis, decay)[1]
    i, j = tl.arange(0, result.shape[0])[:, None], tl.arange(0, result.shape[1])[None, :]
    tl.store(out + i * result.shape[1] + j, result)


@triton.jit
def softmax(x, out, rows, width, block: tl.constexpr):
    j = tl.arange(0, block)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(x + row * width + j, j < width, -float("inf")).to(tl.float32)
        powers = tl.exp(values - tl.max(values, 0))
        tl.store(out + row * width + j, powers / tl.sum(powers, 0), j < width)


@triton.jit
def rms_norm(x, weight, out, width, eps, block: tl.constexpr):
    j = tl.arange(0, block)
    at = tl.program_id(0) * width + j
    values = tl.load(x + at, j < width, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / width + eps)
    tl.store(out + at, values * scale * tl.load(weight + j, j < width), j < width)


@triton.jit
def layer_norm(x, weight, bias, out, moments, width, eps, block: tl.constexpr):
    row = tl.program_id(0)
    x, out = x + row * width, out + row * width
    sums = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        j = start + tl.arange(0, block)
        sums += tl.load(x + j, j < width, 0.0).to(tl.float32)
    mean = tl.sum(sums, 0) / width
    squares = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        j = start + tl.arange(0, block)
        centred = tl.where(j < width, tl.load(x + j, j < width, 0.0).to(tl.float32) - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / width + eps)
    tl.store(moments + 2 * row, mean)
    tl.store(moments + 2 * row + 1, scale)
    for start in range(0, width, block):
        j = start + tl.arange(0, block)
        normal = (tl.load(x + j, j < width, 0.0).to(tl.float32) - mean) * scale
        result = normal * tl.load(weight + j, j < width) + tl.load(bias + j, j < width)
        tl.store(out + j, result, j < width)


@triton.jit
def layer_norm_backward(x, weight, grad, moments, out, width, block: tl.constexpr):
    row, j = tl.program_id(0), tl.arange(0, block)
    at, inside = row * width + j, j < width
    mean, scale = tl.load(moments + 2 * row), tl.load(moments + 2 * row + 1)
    normal = tl.where(inside, (tl.load(x + at, inside, 0).to(tl.float32) - mean) * scale, 0.0)
    weighted = tl.load(weight + j, inside, 0).to(tl.float32) * tl.load(grad + at, inside, 0)
    weighted = tl.where(inside, weighted, 0.0)
    along, level = tl.sum(normal * weighted, 0) / width, tl.sum(weighted, 0) / width
    tl.store(out + at, (weighted - (normal * along + level)) * scale, inside)


@triton.jit
def attention(
    q, k, v, out, log_sums, length, scale,
    head: tl.constexpr, rows: tl.constexpr, keys: tl.constexpr, causal: tl.constexpr,
):  # fmt: skip
    i, d = tl.program_id(0) * rows + tl.arange(0, rows), tl.arange(0, head)
    queries = tl.load(q + i[:, None] * head + d[None, :])
    top, weight = tl.full([rows], -float("inf"), tl.float32), tl.full([rows], 1.0, tl.float32)
    total = tl.zeros([rows, head], tl.float32)
    scale *= 1.44269504
    for start in range(0, length, keys):
        j = start + tl.arange(0, keys)
        at = j[:, None] * head + d[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + at)))
        if causal:
            scores = scores * scale + tl.where(i[:, None] >= j[None, :], 0, -1.0e6)
            new_top = tl.maximum(top, tl.max(scores, 1))
            scores -= new_top[:, None]
        else:
            new_top = tl.maximum(top, tl.max(scores, 1) * scale)
            scores = scores * scale - new_top[:, None]
        powers, shrink = tl.exp2(scores), tl.exp2(top - new_top)
        weight = weight * shrink + tl.sum(powers, 1)
        total = tl.dot(powers.to(queries.dtype), tl.load(v + at), total * shrink[:, None])
        top = new_top
    tl.store(log_sums + i, top + tl.log2(weight))
    tl.store(out + i[:, None] * head + d[None, :], total / weight[:, None])


@triton.jit
def dropout(x, out, count, share, seed, normal: tl.constexpr, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(x + i, i < count)
    if normal:
        tl.store(out + i, values + tl.randn(seed, i), i < count)
    else:
        tl.store(out + i, tl.where(tl.rand(seed, i) > share, values / (1 - share), 0.0), i < count)


@triton.jit
def scatter(x, places, out, how: tl.constexpr, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    if how == "add":
        tl.atomic_add(out + tl.load(places + i), tl.load(x + i))
    else:
        tl.atomic_max(out + tl.load(places + i), tl.load(x + i))


FORMULA = """
@triton.jit
def formula(a, b, c, out, s, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    x, y, z = tl.load(a + i), tl.load(b + i), tl.load(c + i)
    t = {}
    tl.store(out + i, {})
"""
SCOPE = {"triton": triton, "tl": tl, "libdevice": libdevice, "__name__": __name__}
