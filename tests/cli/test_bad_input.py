"""Damaged files, bad options and failed output."""

import json
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from raw_files import load_tensors, npy_bytes, safetensors_bytes, save_tensors


def npy(descr="'<f4'", shape="(2, 2)", data=bytes(16), **options):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"
    return npy_bytes(header, data, **options)


def tensor(data=bytes(16), **changes):
    entry = {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]} | changes
    return safetensors_bytes({"x": entry}, data)


TWINS = {name: {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]} for name in "xy"}

BAD_NPY = {
    "the file is empty": b"",
    "not an npy file": b"1,2\n3,4\n5,6\n",
    "such as an npz": b"PK\x03\x04" + bytes(30),
    "ends at byte 20, inside the header": npy()[:20],
    "needs 16 bytes from byte 68 on, but 15 follow": npy()[:-1],
    "but 20 follow": npy(data=bytes(20)),
    "npy version 4": npy(version=4),
    "claims 4294967295 bytes": b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
    "needs 4000000000000 bytes": npy(shape="(1000000, 1000000)"),
    "its size overflows": npy(shape="(4294967296, 4294967296)"),
    "[0, 4294967296, 4294967296] is too large": npy(shape="(0, 4294967296, 4294967296)", data=b""),
    "a length that does not overflow": npy(shape="(99999999999999999999999,)"),
    "byte 61 of the header: expected a length": npy(shape="(-2, -2)"),
    "more than 16 dimensions": npy(shape=str((1,) * 17)),
    "dtype '<c8'": npy(descr="'<c8'"),
    "dtype '|O'": npy(descr="'|O'"),
    "structured": npy(descr="[('a', '<f4')]"),
    "only padding after": npy(shape="(2, 2)} {'shape': (4,)"),
    "lacks 'shape'": npy_bytes("{'descr': '<f4', 'fortran_order': False}"),
    "element 1 is an integer beyond 2^53": npy("'<i8'", "(2,)", struct.pack("<2q", 1, 2**53 + 1)),
}

BAD_SAFETENSORS = {
    "the file is empty": b"",
    "inside the header's length": b"\x01\x02",
    "claims a header of 18446744073709551615 bytes": b"\xff" * 16,
    "inside a header of 99999999": struct.pack("<Q", 99999999) + b"{}",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "header: bad JSON at column 5": safetensors_bytes(b'{"x":'),
    "duplicate": safetensors_bytes(b'{"x":1,"x":2}'),
    "expected a JSON object": safetensors_bytes([]),
    "more JSON values than": safetensors_bytes(b'{"x":[' + b"{}," * 3_000_000 + b"0]}"),
    "depth": safetensors_bytes(b'{"x":' + b"[" * 100_000),
    "holds no tensor": safetensors_bytes({}),
    "tensor 'x': the file is cut short": tensor(bytes(15)),
    "needs 16 bytes, but data_offsets are [0, 12]": tensor(data_offsets=[0, 12]),
    "data_offsets are [16, 0]": tensor(data_offsets=[16, 0]),
    "end at 4000000000000": tensor(shape=[10**6, 10**6], data_offsets=[0, 4 * 10**12]),
    "its size overflows": tensor(shape=[2**62, 4]),
    "shape[1] is not a whole number": tensor(shape=[2, -2]),
    "dtype C64 is not read": tensor(dtype="C64"),
    "does not fill whole bytes": tensor(dtype="F4", shape=[3], data_offsets=[0, 1]),
    "2 bytes follow its last tensor": tensor(bytes(18)),
    "overlap those of 'y'": safetensors_bytes(TWINS, bytes(4)),
}

BAD_UNITS = {
    "the file is empty": "",
    "line 2, column": '{"block_size": 4,\n}',
    "unknown unit parameter 'blocksize'": '{"blocksize": 4}',
    "block_size must be an integer from 1 to 256": '{"block_size": 4.5}',
    '"rounding" must be a string': '{"rounding": []}',
    "duplicate": '{"block_size": 4, "block_size": 8}',
    "version 2": '{"version": 2}',
    "version must be a whole number": '{"version": "new"}',
    "larger than 1 MiB": " " * (2 << 20),
}

BAD_COMMANDS = {
    "multiply": "unknown command 'multiply'",
    "gemm m.csv m.csv": "give --gpu",
    "gemm --gpu v100 m.csv": "too few operands",
    "gemm --gpu v100 m.csv m.csv m.csv m.csv": "too many operands",
    "gemm m.csv m.csv --gpu": "--gpu needs a value",
    "gemm --gpu v100 --fast m.csv m.csv": ["'--fast'", "--instruction"],
    "gemm --gpu v100 -z m.csv m.csv": "'-z'",
    "gemm --gpu v100 --json=1 m.csv m.csv": "--json takes no value",
    "gemm --gpu z80 m.csv m.csv": ["z80", "V100"],
    "gemm --gpu v100 --in bf16 m.csv m.csv": ["bf16", "f16"],
    "gemm --gpu v100 --in f17 m.csv m.csv": ["--in", "f17", "e4m3", "nvfp4"],
    "gemm --gpu v100 --in f16,f16,f16 m.csv m.csv": "A,B",
    "gemm --gpu v100 --acc f64 m.csv m.csv": ["f64", "f32"],
    "gemm --gpu v100 --instruction wgmma m.csv m.csv": ["wgmma", "wmma.m16n16k16"],
    "gemm --gpu v100 --set block_size m.csv m.csv": "KEY=VALUE",
    "gemm --gpu v100 --set block_size=0 m.csv m.csv": "from 1 to 256",
    "gemm --gpu v100 --threads -1 m.csv m.csv": "--threads takes a whole number",
    "gemm --gpu v100 --threads 2x m.csv m.csv": "'2x'",
    "gemm --gpu v100 --kernel mmx m.csv m.csv": ["mmx", "scalar"],
    "gemm --gpu v100 --beta x m.csv m.csv m.csv": "--beta takes a number",
    "gemm --gpu v100 --stored f17 m.csv m.csv": ["--stored", "f17", "e2m1x2"],
    "gemm --gpu v100 --beta 2 m.csv m.csv": "no C is given",
    "gemm --gpu v100 --alpha m.csv m.csv m.csv": "does not hold one float",
    "gemm --gpu v100 --plan fastest m.csv m.csv": ["--plan", "fastest"],
    "gemm --gpu v100 --plan triton, m.csv m.csv": ["--plan", "comma"],
    "gemm --gpu v100 --plan-table m.csv m.csv m.csv": "needs --plan cublas",
    "gemm --gpu v100 m.csv wide.csv wide.csv --transpose-b": ["[2, 2]", "[2, 3]", "without"],
    "gemm --gpu v100 m.csv m.csv wide.csv": ["wide.csv has shape [2, 3]", "[2, 2]"],
    "gemm --gpu v100 m.csv m.csv --bias wide.csv": ["wide.csv has shape [2, 3]", "broadcast"],
    "gemm --gpu v100 m.csv m.csv --scale-a wide.csv": ["along k: 3 scales", "--scale-block"],
    "gemm --gpu v100 m.csv m.csv --scale-rule ceil": "block format",
    "gemm --gpu h100 none.csv m.csv --in nvfp4": ["no block-scaled instruction", "blackwell"],
    "gemm --gpu b200 m.csv m.csv --in nvfp4 --acc f16": "with these options",
    "gemm --gpu b200 m.csv m.csv --in nvfp4,mxfp4": "scales of one kind",
    "gemm --gpu b200 m.csv m.csv --instruction mxf4nvf4": "--scale-a",
    "gemm --gpu v100 m.csv none.npy": "none.npy: No such file",
    "gemm --gpu v100 m.csv .": "is a folder",
    "gemm --gpu v100 m.csv /dev/zero": "byte 0 is zero",
    "gemm --gpu v100 none.csv m.csv -o d.bin": ".safetensors, .csv",
    "gemm --gpu v100 m.csv m.csv -o none/d.npy": "none/d.npy: cannot write",
    "convert m.csv --rounding sideways": "nearest-even",
    "convert m.csv --in bf16": "--to names",
    "convert m.csv a.npy -o b.npy": "once",
    "convert m.csv --to mxfp6": "mxfp6-e3m2",
    "convert m.csv --to nvfp4 --scale-rule ceil": "no choice of scale rule",
    "convert m.csv --to nvfp4 --tensor-scale -1": "tensor scale",
    "convert m.csv a.npy --to e2m1 --packed": "only a .safetensors file",
    "list z80": "z80",
    "validate m.csv": "not a recording",
    "validate .": "holds no recording",
    "validate none": "none: No such file",
    "validate . --kernel mmx": "mmx",
    "validate . --set blocksize=1": "blocksize",
}


@pytest.mark.parametrize("message", BAD_NPY)
def test_bad_npy(tcemu, message):
    Path("x.npy").write_bytes(BAD_NPY[message])
    tcemu.refuses("convert x.npy", saying=["x.npy: ", message])


@pytest.mark.parametrize("message", BAD_SAFETENSORS)
def test_bad_safetensors(tcemu, message):
    Path("x.safetensors").write_bytes(BAD_SAFETENSORS[message])
    tcemu.refuses("convert x.safetensors:x", saying=["x.safetensors: ", message])


@pytest.mark.parametrize("message", BAD_UNITS)
def test_bad_unit_file(tcemu, message):
    Path("m.csv").write_text("1")
    Path("u.json").write_text(BAD_UNITS[message])
    tcemu.refuses("gemm --gpu v100 --unit u.json m.csv m.csv", saying=["u.json: ", message])


@pytest.mark.parametrize("command", BAD_COMMANDS)
def test_bad_command(tcemu, command):
    Path("m.csv").write_text("1,2\n3,4\n")
    Path("wide.csv").write_text("1,2,3\n4,5,6\n")
    tcemu.refuses(command, saying=BAD_COMMANDS[command])
    assert sorted(os.listdir()) == ["m.csv", "wide.csv"]


def test_text_past_the_limit_is_refused_unread(tcemu):
    with open("huge.csv", "wb") as file:
        file.truncate(2 << 30)
    tcemu.refuses("convert huge.csv", saying="larger than 256 MiB")


def test_a_result_too_large_for_memory(tcemu):
    if not tcemu.cap:
        return
    np.save("a.npy", np.zeros((100_000, 1), np.float16))
    tcemu.refuses("gemm --gpu v100 a.npy a.npy --transpose-b -o d.npy", saying="[100000, 100000]")


@pytest.mark.parametrize("control", "\x1b\r\n\x7f\x9b\u202e\u2066\u2028\udc9b", ids=ascii)
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_names_cannot_steer_the_terminal(tcemu, recordings, control, options):
    name = f"<{control}>"
    inner = name.encode(errors="replace").decode()  # JSON holds only UTF-8.
    Path("x.safetensors").write_bytes(safetensors_bytes({inner: {}, "b": {}}))
    Path(f"{name}.csv").write_text("title\n0.1\n")
    Path("key.json").write_text(json.dumps({inner: 1}))
    Path("gpu.json").write_text(json.dumps({"gpu": inner}))
    Path("all").mkdir()
    Path(f"all/{name}.txt").touch()
    Path(f"all/{name}.jsonl").write_text(json.dumps(dict.fromkeys("abcd", 1) | {"gpu": inner}))
    tensors, metadata = load_tensors(recordings / "h100/mma.m16n8k8.f16.f16.f16.f16.safetensors")
    save_tensors(f"all/{name}.safetensors", tensors, metadata | {"device": inner})
    for command in [
        ["convert", "x.safetensors"],
        ["convert", f"{name}.npy"],
        ["convert", f"{name}.csv", f"{name}.npy", "--to", "f16"],
        ["convert", f"{name}.csv", "x.safetensors"],
        ["gemm", "--gpu", "v100", "--unit", "key.json", f"{name}.csv", f"{name}.csv"],
        ["gemm", "--unit", "gpu.json", f"{name}.csv", f"{name}.csv"],
        ["validate", "all", "--set", "fraction_bits=10"],
    ]:
        done = subprocess.run([tcemu.path, *command, *options], capture_output=True)
        output = done.stdout + done.stderr
        assert os.fsencode(name) not in output
        assert output.decode().replace("\n", "").isprintable()
        assert output


@pytest.mark.parametrize("name", ["d.npy", "d.safetensors", "d.csv"])
def test_a_full_disk_leaves_the_old_file(tcemu, name):
    np.save("a.npy", np.ones((100, 100), np.float32))
    Path(name).write_text("old")
    done = tcemu(
        f"convert a.npy {name}",
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert f"{name}: cannot write" in done.stderr
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == ["a.npy", name]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_the_old_file(tcemu, rng, number):
    np.save("a.npy", rng.standard_normal((1500, 1500)))
    Path("d.csv").write_text("old")
    with subprocess.Popen(
        tcemu.command("convert a.npy d.csv"),
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while len(os.listdir()) == 2 and process.poll() is None:
            os.sched_yield()
        process.send_signal(number)
    assert process.returncode == -number
    assert Path("d.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["a.npy", "d.csv"]


def test_a_full_standard_output_is_an_error(tcemu):
    with open("/dev/full", "w") as full:
        done = subprocess.run(tcemu.command("list"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "standard output" in done.stderr) == (2, True)
