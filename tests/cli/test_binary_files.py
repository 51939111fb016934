"""npy and safetensors, both ways against NumPy, ml_dtypes and the safetensors library."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from raw_files import (
    FORMATS,
    bits,
    dtype_of,
    load_tensors,
    npy_bytes,
    safetensors_bytes,
    save_tensors,
)

SAMPLE = np.arange(24).reshape(2, 3, 4) - 5


def codes_of(name):
    """Every code of a narrow format, and random ones of a wide one."""
    dtype = dtype_of(name)
    if dtype.itemsize > 1:
        return np.frombuffer(np.random.default_rng(1).bytes(512 * dtype.itemsize), dtype)
    info = ml_dtypes.iinfo(dtype) if name[0] in "su" and name[1] != "e" else ml_dtypes.finfo(dtype)
    return np.arange(1 << info.bits, dtype=np.uint8).view(dtype)


def as_f64(array):
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_goes_through_both_kinds_of_file(tcemu, name):
    array = codes_of(name).reshape(2, -1)
    np.save("in.npy", array)
    tcemu(f"convert in.npy mid.safetensors:w --in {name}")
    tensors, _ = load_tensors("mid.safetensors")
    assert tensors == {"w": (FORMATS[name][1], list(array.shape), array.tobytes())}

    tcemu("convert mid.safetensors out.npy")
    assert np.array_equal(bits(np.load("out.npy").view(array.dtype)), bits(array))
    np.testing.assert_array_equal(tcemu.values("convert mid.safetensors:w"), as_f64(array))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", ">f4", ">f8", "<i8", ">i4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_versions_byte_orders_and_layouts(tcemu, version, dtype, order):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, SAMPLE.astype(dtype, order=order), version)
    assert np.array_equal(tcemu.values("convert x.npy"), SAMPLE)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (0, 3), (2, 0), (1,) * 16])
def test_npy_is_written_as_numpy_writes_it(tcemu, shape):
    array = np.full(shape, 1.5, np.float32)
    np.save("x.npy", array)
    tcemu("convert x.npy y.npy")
    loaded = np.load("y.npy")
    assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (array.dtype, shape, array.tobytes())
    assert (Path("y.npy").stat().st_size - array.nbytes) % 64 == 0


def test_npy_from_other_writers(tcemu):
    header = '{"shape":(1L,2L),"fortran_order":False,"descr":"=f4"}'
    Path("x.npy").write_bytes(npy_bytes(header, np.float32([1, 2]).tobytes()))
    assert tcemu.values("convert x.npy").tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "view"),
    [("bf16", "V2"), ("bf16", "<u2"), ("bf16", "<i2"), ("f16", "<u2"), ("e4m3", "u1")],
)
def test_views_need_their_format_and_then_give_the_same_product(tcemu, name, view):
    matrix = SAMPLE[0, :, :3].astype(np.float32)
    np.save("x.npy", matrix.astype(dtype_of(name)).T.view(view))
    tcemu.refuses("gemm --gpu h100 x.npy x.npy", saying=["x.npy", "--in"])
    assert np.array_equal(
        tcemu.values(f"gemm --gpu h100 --in {name} x.npy x.npy"), (matrix @ matrix).T
    )


def test_an_instruction_of_one_format_tells_what_untyped_bits_are(tcemu):
    np.save("x.npy", np.full((1, 1), 3, ml_dtypes.bfloat16))
    name = "mma.m16n8k16.f32.bf16.bf16.f32"
    assert tcemu.values(f"gemm --gpu a100 --instruction {name} x.npy x.npy") == 9
    tcemu.refuses("gemm --gpu a100 --instruction mma x.npy x.npy", saying="--in")


def test_stored_tells_bits_from_values(tcemu):
    np.save("bits.npy", np.full((1, 1), 3, ml_dtypes.bfloat16).view(np.uint16))
    np.save("values.npy", np.full((1, 1), 5, np.uint16))
    command = "gemm --gpu h100 --in e4m3 bits.npy values.npy"
    tcemu.refuses(command, saying=["bits.npy", "--stored"])
    assert tcemu.values(command, "--stored bf16,integer") == 15


def test_safetensors_from_and_to_torch(tcemu):
    import safetensors.torch
    import torch

    fp4 = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    tensors = {"fp4": fp4, "fp8": torch.tensor([[-448.0, 0.5]]).to(torch.float8_e4m3fn)}
    safetensors.torch.save_file(tensors, "t.safetensors")
    assert tcemu.values("convert t.safetensors:fp4").tolist() == [[0.5, 1, 6, -6]]
    assert tcemu.values("convert t.safetensors:fp8").tolist() == [[-448, 0.5]]
    for name, tensor in tensors.items():
        tcemu(f"convert t.safetensors:{name} out.safetensors --packed")
        loaded = safetensors.torch.load_file("out.safetensors")["d"]
        assert loaded.dtype == tensor.dtype
        assert torch.equal(loaded.view(torch.uint8), tensor.view(torch.uint8))


def test_fp4_pairs_in_bytes(tcemu):
    safetensors.numpy.save_file({"w": np.uint8([[0x21, 0xF7]])}, "w.safetensors")
    assert tcemu.values("convert w.safetensors --in e2m1x2").tolist() == [[0.5, 1, 6, -6]]
    tcemu.refuses("convert w.safetensors --in e2m1", saying=["element 0 is 0x21", "e2m1x2"])


@pytest.mark.parametrize(("name", "dtype"), [("e2m3", "F6_E2M3"), ("e3m2", "F6_E3M2")])
def test_packed_fp6_has_its_first_element_in_the_low_bits(tcemu, name, dtype):
    packed = sum(code << (6 * code) for code in range(64)).to_bytes(48, "little")
    save_tensors("x.safetensors", {"x": (dtype, [64], packed)})
    assert np.array_equal(tcemu.values("convert x.safetensors"), as_f64(codes_of(name)))
    tcemu("convert x.safetensors y.safetensors --packed")
    assert load_tensors("y.safetensors")[0] == {"d": (dtype, [64], packed)}


def test_tf32_keeps_its_name_in_safetensors(tcemu):
    Path("x.txt").write_text("1025.5")
    tcemu("convert x.txt x.safetensors --to tf32")
    assert safetensors.numpy.load_file("x.safetensors")["d"] == np.float32(1026)
    assert tcemu.json("convert x.safetensors")["d"]["format"] == "tf32"


@pytest.fixture
def checkpoint(tcemu):
    """A sparse file of 6 GiB, whose last tensor is small."""
    layer = 3 << 30
    header = {
        f"model.layers.{i}.mlp.up_proj.weight": {
            "dtype": "F16",
            "shape": [3 << 15, 1 << 14],
            "data_offsets": [i * layer, (i + 1) * layer],
        }
        for i in range(2)
    }
    offsets = [2 * layer, 2 * layer + 8]
    header["lm_head.weight"] = {"dtype": "F16", "shape": [2, 2], "data_offsets": offsets}
    with open("model.safetensors", "wb") as file:
        file.write(safetensors_bytes(header))
        file.seek(2 * layer, 1)
        file.write(np.float16([[1, 2], [3, 4]]).tobytes())
    yield "model.safetensors"
    Path("model.safetensors").unlink()


def test_one_tensor_of_a_large_checkpoint(tcemu, checkpoint):
    done = tcemu(f"convert {checkpoint}:lm_head.weight --json", preexec_fn=tcemu.cap)
    assert json.loads(done.stdout)["d"]["values"] == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("given", "nearest"),
    [
        ("model.layers.1.mlp.up_prj.weight", "model.layers.1.mlp.up_proj.weight"),
        ("LM_head", "lm_head.weight"),
        ("layers.0.mlp", "model.layers.0.mlp.up_proj.weight"),
    ],
)
def test_an_unknown_name_lists_the_nearest_first(tcemu, checkpoint, given, nearest):
    tcemu.refuses(f"convert {checkpoint}:{given}", saying=[given, f"its 3: {nearest},"])


def test_several_tensors_need_a_name(tcemu, checkpoint):
    tcemu.refuses(f"convert {checkpoint}", saying=["FILE:NAME", "lm_head.weight"])


def test_a_sharded_checkpoint_through_its_index(tcemu):
    Path("m").mkdir()
    safetensors.numpy.save_file({"fc.weight": np.float32([3])}, "m/2.safetensors")
    shards = {"fc.bias": "1.safetensors", "fc.weight": "2.safetensors", "x": "../2.safetensors"}
    index = "m/model.safetensors.index.json"
    Path(index).write_text(json.dumps({"weight_map": shards}))
    assert tcemu.values(f"convert {index}:fc.weight") == 3
    tcemu.refuses(f"convert {index}:fc.wieght", saying="its 3: fc.weight,")
    tcemu.refuses(f"convert {index}:fc.bias", saying="m/1.safetensors: No such file")
    tcemu.refuses(f"convert {index}:x", saying="beside the index")


@pytest.mark.parametrize(("view", "name"), [("V2", "f16"), ("V1", "s8")])
def test_untyped_bits_are_not_taken_for_a_type_that_numpy_has(tcemu, view, name):
    np.save("x.npy", np.zeros((1, 1), view))
    tcemu.refuses(f"gemm --gpu t4 --in {name} x.npy x.npy", saying="--stored")
    assert tcemu.values(f"gemm --gpu t4 --in {name} --stored {name} x.npy x.npy") == 0


def test_any_byte_but_zero_is_true(tcemu):
    np.save("x.npy", np.uint8([0, 1, 255]).view(bool))
    save_tensors("x.safetensors", {"x": ("BOOL", [3], b"\0\1\xff")})
    for name in ["x.npy", "x.safetensors"]:
        assert tcemu.values("convert", name).tolist() == [0, 1, 1]


def test_bytes_that_were_packed_after_their_format_was_stated(tcemu):
    save_tensors("x.safetensors", {"x": ("U8", [1], b"\x21")}, {"format.x": "e2m1"})
    tcemu.refuses("convert x.safetensors", saying="more bits than e2m1")


def test_npy_under_another_name(tcemu):
    with open("x.dat", "wb") as file:
        np.save(file, SAMPLE)
    assert np.array_equal(tcemu.values("convert x.dat"), SAMPLE)
