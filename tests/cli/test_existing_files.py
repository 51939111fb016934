"""Writing where a file is already: nothing may be lost but what the user named."""

import json
import os
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from raw_files import load_tensors, safetensors_bytes, save_tensors

W = ("F16", [1, 2], np.float16([1.5, -2]).tobytes())
W_IN_F32 = ("F32", [1, 2], np.float32([1.5, -2]).tobytes())
OTHERS = {
    "odd": ("U8", [3], b"abc"),
    "complex": ("C64", [1], bytes(range(8))),
    "empty": ("F32", [0], b""),
    "größe": ("I64", [], b"12345678"),
}
METADATA = {"format": "pt", "note": "a\0\n\x7f\u202e", "format.odd": "e2m3"}
RECORDING = "h100/mma.m16n8k8.f16.f16.f16.f16.safetensors"


@pytest.fixture
def checkpoint(tcemu):
    save_tensors("m.safetensors", OTHERS | {"w": W}, METADATA)
    Path("a.txt").write_text("1.5 -2\n")
    return Path("m.safetensors")


def header_and_data(path):
    content = Path(path).read_bytes()
    (length,) = struct.unpack("<Q", content[:8])
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def keeps(tcemu, path, *command, saying):
    before = Path(path).read_bytes()
    assert saying in tcemu(*command, status=2).stderr
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("name", ["w", "new"])
def test_one_tensor_is_added_or_replaced(tcemu, checkpoint, name):
    tcemu(f"convert m.safetensors:w m.safetensors:{name} --to f32")
    assert load_tensors(checkpoint) == (OTHERS | {"w": W, name: W_IN_F32}, METADATA)
    header, _ = header_and_data(checkpoint)
    for each, width in {"complex": 8, "größe": 8, name: 4}.items():
        assert header[each]["data_offsets"][0] % width == 0


def test_a_replaced_tensor_loses_its_stated_format(tcemu, checkpoint):
    tcemu("convert a.txt m.safetensors:w --to tf32")
    tcemu("convert a.txt m.safetensors:w --to f32")
    assert load_tensors(checkpoint)[1] == METADATA


def test_unknown_dtypes_and_fields_are_kept(tcemu, checkpoint):
    entry = {"dtype": "F3_NEW", "shape": [1] * 20, "data_offsets": [0, 3], "more": [1]}
    checkpoint.write_bytes(safetensors_bytes({"x": entry}, b"abc"))
    tcemu("convert a.txt m.safetensors:w --to f16")
    header, data = header_and_data(checkpoint)
    assert (header["x"], data) == (entry | {"data_offsets": [4, 7]}, W[2] + b"abc")


def test_the_other_tensors_are_streamed(tcemu, checkpoint):
    size = 64 << 20
    with checkpoint.open("wb") as file:
        entry = {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}
        file.write(safetensors_bytes({"x": entry}))
        file.truncate(file.tell() + size)
    cap = tcemu.cap and (lambda: resource.setrlimit(resource.RLIMIT_DATA, (size // 2, size // 2)))
    tcemu("convert a.txt m.safetensors:w --to f16", preexec_fn=cap)
    assert header_and_data(checkpoint)[1] == bytes(size) + W[2]
    checkpoint.unlink()


def test_processes_add_to_one_file_at_once(tcemu, checkpoint):
    commands = [tcemu.command(f"convert a.txt new.safetensors:{i} --to f16") for i in range(8)]
    runs = [subprocess.Popen(each) for each in commands]
    assert [run.wait() for run in runs] == [0] * 8
    assert load_tensors("new.safetensors")[0] == dict.fromkeys("01234567", W)


@pytest.mark.parametrize(
    "command",
    [
        "convert m.safetensors:w",
        "gemm --gpu v100 a.txt a.txt --transpose-b -o",
        "exceptions --gpu v100 a.txt a.txt --transpose-b -o",
        "inject --gpu v100 a.txt a.txt --transpose-b --fault a,bit=9,k=0 -o",
    ],
)
def test_a_checkpoint_needs_a_name(tcemu, checkpoint, command):
    keeps(tcemu, checkpoint, command, checkpoint, saying="FILE:NAME")
    tcemu(command, "m.safetensors:d")
    assert load_tensors(checkpoint)[0].keys() == {*OTHERS, "w", "d"}
    for _ in range(2):
        tcemu(command, "d.safetensors")


def test_scales_replace_only_the_scales_of_earlier_elements(tcemu, checkpoint):
    for name in ["nvfp4", "nvfp4", "mxfp8"]:
        tcemu(f"convert a.txt m.safetensors:w --to {name}")
    tensors, _ = load_tensors(checkpoint)
    assert tensors.keys() == {*OTHERS, "w", "w_scale", "w_scale_2"}
    assert tensors["w_scale"][0] == "F8_E8M0"
    in_place = "convert m.safetensors:w m.safetensors:w --to mxfp4"
    keeps(tcemu, checkpoint, in_place, saying="'w_scale'")
    for others in [{}, {"layer": W}]:
        save_tensors(checkpoint, others | {"layer_scale": W})
        command = "convert a.txt m.safetensors:layer --to mxfp4"
        keeps(tcemu, checkpoint, command, saying="'layer_scale'")


@pytest.mark.parametrize("damage", [lambda x: x[:-1], lambda x: x + b"more", lambda x: x[:30]])
def test_a_damaged_checkpoint_is_left_alone(tcemu, checkpoint, damage):
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    keeps(tcemu, checkpoint, "convert a.txt m.safetensors:w", saying="cannot write")


@pytest.mark.parametrize("output", ["1.safetensors:w", "m.safetensors.index.json:w"])
def test_a_shard_keeps_its_index_true(tcemu, checkpoint, output):
    save_tensors("1.safetensors", {"w": W, "u": W})
    save_tensors("2.safetensors", {"v": W})
    shards = {"w": "1.safetensors", "u": "1.safetensors", "v": "2.safetensors"}
    index = Path("m.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {"total_size": 12, "x": 1}, "weight_map": shards}))
    tcemu("convert a.txt", output, "--to mxfp8")
    assert load_tensors("1.safetensors")[0].keys() == {"w", "w_scale", "u"}
    assert json.loads(index.read_text()) == {
        "metadata": {"total_size": 11, "x": 1},
        "weight_map": shards | {"w_scale": "1.safetensors"},
    }
    keeps(tcemu, "1.safetensors", "convert a.txt 1.safetensors:v", saying="another shard")
    keeps(tcemu, index, f"convert a.txt {index}:new", saying="no tensor is named 'new'")
    keeps(tcemu, index, f"probe --gpu v100 -o {index}", saying="would be lost")


@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.json"])
def test_no_other_kind_of_output_replaces_a_checkpoint(tcemu, checkpoint, name):
    Path(name).symlink_to(checkpoint)
    command = "probe --gpu v100 -o" if name == "x.json" else "convert a.txt"
    keeps(tcemu, checkpoint, command, name, saying="would be lost")


def test_several_arrays_in_one_npy_file_are_kept(tcemu, checkpoint):
    with open("x.npy", "wb") as file:
        np.save(file, [1])
        np.save(file, [2])
    keeps(tcemu, "x.npy", "convert a.txt x.npy", saying="several arrays")
    np.save("x.npy", [1j])
    tcemu("convert a.txt x.npy")


def test_fit_replaces_only_its_own_files(tcemu, checkpoint, recordings):
    Path("r.safetensors").write_bytes((recordings / RECORDING).read_bytes())
    for option in ["-o", "--inputs"]:
        for name in ["r.safetensors", checkpoint]:
            keeps(tcemu, name, "fit r.safetensors", option, name, saying="would be lost")
    for _ in range(2):
        tcemu("fit r.safetensors -o unit.json --inputs next.safetensors")


def test_record_does_not_replace_another_cards_recording(tcemu, recordings):
    name = Path(RECORDING).name
    Path(name).write_bytes((recordings / RECORDING).read_bytes())
    mock = tcemu.path.parent / "tests/mock"
    card = os.environ | {"LD_LIBRARY_PATH": str(mock), "MOCK_SM": "75", "MOCK_MODEL": "turing"}
    command = f"record --cases 1 --instruction {Path(name).stem} -o"
    assert "would be lost" in tcemu(command, ".", status=2, env=card).stderr
    assert Path(name).read_bytes() == (recordings / RECORDING).read_bytes()
    for _ in range(2):
        tcemu(command, "t4", env=card)


@pytest.mark.parametrize("exists", [False, True])
def test_links_are_written_through(tcemu, checkpoint, exists):
    Path("far").mkdir()
    Path("link.txt").symlink_to("far/second")
    Path("far/second").symlink_to("real")
    if exists:
        Path("far/real").touch(0o640)
    tcemu("convert a.txt link.txt", umask=0o077)
    assert Path("link.txt").is_symlink()
    assert Path("far/second").is_symlink()
    assert Path("far/real").read_text() == "1.5 -2\n"
    assert Path("far/real").stat().st_mode & 0o777 == (0o640 if exists else 0o600)


def test_a_link_that_leads_nowhere_stays(tcemu, checkpoint):
    for name, target in {"loop.npy": "loop.npy", "lost.npy": "none/x"}.items():
        Path(name).symlink_to(target)
        tcemu.refuses("convert a.txt", name, saying="cannot write")
        assert os.readlink(name) == target


def test_standard_output_is_appended_to(tcemu):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run(tcemu.command("probe --gpu v100 -o /dev/stdout"), stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\n")
    assert '"block_size": 4' in Path("log").read_text()
