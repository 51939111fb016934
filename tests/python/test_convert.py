import ml_dtypes
import numpy as np
import pytest
import torch

import tcemu
from bits import assert_same_bits

NARROW = [each for each in tcemu.formats().values() if each.bits <= 16]


@pytest.mark.parametrize("narrow", NARROW, ids=str)
def test_every_code_has_the_value_that_its_numpy_type_gives_it(narrow):
    stored = np.arange(2**narrow.bits).astype(f"u{narrow.dtype.itemsize}").view(narrow.dtype)
    with np.errstate(invalid="ignore"):
        values = stored.astype(np.float64)
    numbers = ~np.isnan(values)
    assert_same_bits(tcemu.convert(stored, "f64")[numbers], values[numbers])
    assert_same_bits(tcemu.convert(values[numbers], narrow.name), stored[numbers])


def test_overflow_follows_the_named_policy():
    assert np.isnan(tcemu.convert(465.0, "e4m3"))
    assert tcemu.convert(465.0, "e4m3", overflow="saturate") == 448
    assert tcemu.convert(61440.0, "e5m2") == np.inf
    assert tcemu.convert(61440.0, "e5m2", overflow="saturate") == 57344


def test_f64_is_rounded_once():
    assert tcemu.convert(1 + 2**-8 + 2**-40, ml_dtypes.bfloat16) == 1 + 2**-7


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("nearest-even", [1024, 1026]), ("nearest-away", [1025, 1026]), ("toward-zero", [1024, 1025])],
)
def test_tf32_comes_back_as_f32(rounding, expected):
    assert_same_bits(
        tcemu.convert([1024.5, 1025.5], "tf32", rounding=rounding), np.float32(expected)
    )


def test_a_large_strided_tensor_gives_a_tensor(rng):
    x = torch.from_numpy(rng.standard_normal((1100, 1000), np.float32)).t()
    converted = tcemu.convert(x, torch.bfloat16)
    assert converted.dtype == torch.bfloat16
    assert_same_bits(converted, x.bfloat16())


def test_a_format_that_torch_lacks_gives_an_array():
    assert tcemu.convert(torch.ones(2), "e2m3").dtype == ml_dtypes.float6_e2m3fn


def test_the_first_element_takes_the_lowest_bits():
    fp4 = np.uint8([[1, 2, 3, 15]]).view(ml_dtypes.float4_e2m1fn)
    fp6 = np.uint8([1, 2, 3, 63]).view(ml_dtypes.float6_e3m2fn)
    assert tcemu.pack(fp4).tolist() == [[0x21, 0xF3]]
    assert tcemu.pack(fp4.T, axis=0).tolist() == [[0x21], [0xF3]]
    assert tcemu.pack(fp6).tobytes() == (1 | 2 << 6 | 3 << 12 | 63 << 18).to_bytes(3, "little")
    assert_same_bits(tcemu.unpack(tcemu.pack(fp4)), fp4)
    assert_same_bits(tcemu.unpack(tcemu.pack(fp6), "e3m2"), fp6)


def test_bad_arguments_name_their_cause():
    with pytest.raises(ValueError, match="nearest-even"):
        tcemu.convert([1.0], "f16", rounding="banker")
    with pytest.raises(TypeError, match="no format is stored as"):
        tcemu.convert([1.0], np.complex64)
    with pytest.raises(ValueError, match="no multiple of 2"):
        tcemu.pack(tcemu.convert([1.0], "e2m1"))
    with pytest.raises(ValueError, match="4-bit and 6-bit"):
        tcemu.pack(np.ones(2, np.float16))
    with pytest.raises(TypeError, match="uint8"):
        tcemu.unpack(np.ones(2))


def test_tensors_work_in_a_pytorch_that_has_no_packed_type(monkeypatch):
    """Hosted notebooks have such releases. Only tcemu.torch needs a newer one."""
    monkeypatch.delattr(torch, "float4_e2m1fn_x2", raising=False)
    x = torch.ones(2, 2, dtype=torch.float16)
    assert tcemu.matmul(x, x, gpu="t4").tolist() == [[2, 2], [2, 2]]
    assert tcemu.unpack(torch.tensor([0x42], dtype=torch.uint8)).tolist() == [1, 2]
