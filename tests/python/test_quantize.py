"""Axes, types, products and tensor scales. tests/cli has the rules of the block formats."""

import numpy as np
import pytest
import torch

import tcemu
from bits import assert_same_bits, integers
from tcemu._arrays import as_array
from tcemu._formats import as_format
from tcemu._quantize import fp8_quantizer


def one_scale(x, element):
    return fp8_quantizer(as_format(element), (0, 0)).run(x, -1, None)


@pytest.mark.parametrize(("rule", "scale", "value"), [(None, 1, 6), ("rceil", 2, 8)])
def test_a_rule_chooses_the_scale(rule, scale, value):
    x = tcemu.quantize([7.5, 0], "mxfp4", rule=rule)
    assert (x.scales.tolist(), x.dequantize().tolist()) == ([scale], [value, 0])


def test_nvfp4s_tensor_scale_multiplies():
    x = tcemu.quantize([24.0], "nvfp4", tensor_scale=2)
    assert (x.elements[0], x.scales[0], x.tensor_scale, x.dequantize()[0]) == (6, 2, 2, 24)


@pytest.mark.parametrize("name", tcemu.block_formats())
def test_blocks_lie_along_any_axis(rng, name):
    x = rng.standard_normal((2, 40, 3))
    along, last = tcemu.quantize(x, name, axis=1), tcemu.quantize(x.mT.copy(), name)
    assert_same_bits(along.scales, last.scales.mT)
    assert_same_bits(along.dequantize("f64"), last.dequantize("f64").mT)


@pytest.mark.parametrize("name", ["mxfp8", "mxfp6-e3m2", "mxfp4", ("mxfp8", "mxfp4")])
@pytest.mark.parametrize("shapes", [((2, 3, 70), (70, 5)), ((70,), (70,))])
def test_small_integers_survive_mx(rng, name, shapes):
    a, b = (integers(rng, shape) for shape in shapes)
    assert_same_bits(tcemu.matmul(a, b, gpu="b200", in_format=name), a @ b + 0)


def test_an_f32_layer_in_nvfp4(rng):
    x, w = (torch.from_numpy(rng.standard_normal((8, 64), np.float32)) for _ in "xw")
    with tcemu.torch.emulate("b200", in_format="nvfp4") as run:
        y = torch.nn.functional.linear(x, w)
    assert all("mxf4nvf4" in call.instruction for call in run.calls)
    a, b = tcemu.quantize(x, "nvfp4"), tcemu.quantize(w.t(), "nvfp4", axis=0)
    sums = tcemu.matmul(a.elements, b.elements, gpu="b200", scale_a=a.scales, scale_b=b.scales)
    assert_same_bits(y, sums * (np.float32(a.tensor_scale) * np.float32(b.tensor_scale)))
    assert_same_bits(tcemu.matmul(a, b, gpu="b200"), y)


def test_operands_that_do_not_fit_are_refused():
    x = np.ones((32, 32))
    a = tcemu.quantize(x, "mxfp4")
    for b, words in (
        (x, "quantise b"),
        (a, "axis=-2"),
        (tcemu.quantize(x, "nvfp4", axis=0), "scales"),
    ):
        with pytest.raises(ValueError, match=words):
            tcemu.matmul(a, b, gpu="b200")
    with pytest.raises(ValueError, match="for each 32"):
        tcemu.Quantized("mxfp4", a.elements, a.scales[:1]).dequantize()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz"])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_a_tensor_scale_is_that_of_torchaos_formula(rng, dtype, name, size):
    x = torch.from_numpy(size * rng.standard_normal(999)).to(dtype)
    narrow = getattr(torch, f"float8_{name}")
    top = torch.finfo(narrow).max
    factor = (top / x.abs().max().double()).float()
    elements, (scale,), _ = one_scale(as_array(x), narrow)
    assert_same_bits(elements, (x.float() * factor).clamp(-top, top).to(narrow))
    assert scale == factor.reciprocal().item()


@pytest.mark.parametrize(
    ("largest", "element", "scale"),
    [(0, 0, 1), (2.0**-140, 0, 2.0**-128), (np.inf, np.nan, np.nan), (np.nan, np.nan, np.nan)],
)
def test_a_tensor_scale_at_the_ends_of_the_range(largest, element, scale):
    elements, (found,), _ = one_scale(np.float32([largest]), "e4m3")
    np.testing.assert_array_equal([float(elements[0]), found], [element, scale])


@pytest.mark.parametrize("name", ["s8", "ue8m0", "f16"])
def test_a_tensor_scale_needs_a_narrow_float(name):
    with pytest.raises(ValueError, match=f"{name} is not a signed floating-point format"):
        one_scale(np.ones(2), name)


def _largest_in_blocks(x, rows, depth):
    """For each element, the largest magnitude in its block."""
    if not rows and not depth:
        return x.abs().max().expand_as(x)
    largest = x.abs().clone()
    for band in largest.split(rows or x.shape[-2], -2):
        for block in band.split(depth or x.shape[-1], -1):
            block[...] = block.amax((-2, -1), keepdim=True)
    return largest


@pytest.mark.parametrize("block", [(0, 0), (1, 0), (0, 32), (1, 128), (128, 128)])
@pytest.mark.parametrize("rule", ["multiply", "power-of-two", "divide"])
@pytest.mark.parametrize("axis", [-1, -2])
def test_f32_scales_follow_their_formulas(rng, block, rule, axis):
    sizes = 10.0 ** rng.integers(-16, 3, (2, 130, 1))
    x = torch.from_numpy(sizes * rng.standard_normal((2, 130, 150))).bfloat16()
    largest = _largest_in_blocks(x.float(), *block)
    if rule == "divide":
        scale = largest.clamp(min=1e-12) * (1 / 448)
        scaled = x.float() / scale
    else:
        factor = (448 / largest.double().clamp(min=1e-12)).float()
        if rule == "power-of-two":
            factor = (factor.view(torch.int32) & 0x7F800000).view(torch.float32)
        scale, scaled = factor.reciprocal(), x.float() * factor
    wanted = scaled.clamp(-448, 448).to(torch.float8_e4m3fn)

    given = as_array(x.transpose(axis, -1).contiguous())
    quantizer = fp8_quantizer(as_format("e4m3"), block, rule, least=1e-12)
    parts = quantizer.run(given, axis, None)
    assert_same_bits(parts[0].swapaxes(axis, -1), wanted)
    values = quantizer.undo(parts, axis, "bf16", None)
    assert_same_bits(values.swapaxes(axis, -1), (wanted.float() * scale).bfloat16())
