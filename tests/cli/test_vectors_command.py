"""`tcemu vectors`, and the Verilog example. tests/c/test_vectors.c checks the results."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLE = sorted((Path(__file__).resolve().parents[2] / "examples/verilog").glob("*.v"))
H100 = "vectors --gpu h100 --count 56"
BOTH = "-o vectors.hex --layout vectors.vh"


def words(text):
    return [line for line in text.splitlines() if not line.startswith("//")]


def item(text, label):
    """What the comments say under a label, as a list of words."""
    return re.search(rf"^// {label}:(.*(\n// {{12}}.*)*)", text, re.M)[1].replace("//", "").split()


def test_the_comments_give_the_unit_and_say_that_it_is_emulated(tcemu):
    text = tcemu(H100, "--in bf16 --seed 7 --set fraction_bits=20").stdout
    assert "EMULATED" in text.splitlines()[0]
    assert item(text, "Unit") == ["hopper", "wgmma.m64n8k16.f32.bf16.bf16,", "changed"]
    assert "assumed" in item(text, "Evidence")
    assert "recorded" in item(tcemu(H100).stdout, "Evidence")
    assert [item(text, label) for label in ("Seed", "Count", "Products")] == [["7"], ["56"], ["16"]]
    # The parameters alone make the same unit.
    Path("unit.json").write_text(json.dumps(dict(w.split("=") for w in item(text, "Parameters"))))
    own = tcemu.json("vectors --unit unit.json --count 1 -o own.hex")
    changed = tcemu.json(H100, "--in bf16 --set fraction_bits=20 -o changed.hex")
    assert own["unit"] == changed["unit"]
    assert own["unit"]["fraction_bits"] == 20


@pytest.mark.parametrize(
    ("unit", "fields"),
    [
        ("--gpu mi300x --in e4m3fnuz", "kind a b c d"),
        ("--gpu b200 --in e3m2 --products 3", "kind a b c d"),
        ("--gpu b200 --in nvfp4", "kind a b scale_a scale_b c d"),
        ("--gpu a100 --instruction mma.sp --in s4", "kind a b stored c d"),
    ],
)
def test_the_report_and_the_layout_file_describe_the_lines(tcemu, unit, fields):
    report = tcemu.json("vectors --count 30", unit, BOTH)
    assert report["emulated"] is True
    assert list(report["fields"]) == fields.split()
    constants = dict(re.findall(r"VECTORS_(\w+) = (\d+)", Path("vectors.vh").read_text()))
    lines = words(Path("vectors.hex").read_text())
    assert int(constants["COUNT"]) == report["count"] == len(lines) == 30
    assert int(constants["WIDTH"]) == report["width"] == 4 * len(lines[0].replace("_", ""))
    assert {int(line[:2], 16) for line in lines} == set(report["kinds"].values())
    for place, (name, field) in enumerate(report["fields"].items()):
        for key in ("lsb", "elements", "bits"):
            assert int(constants[f"{name}_{key}".upper()]) == field[key]
        for line in lines:
            shifted = int(line, 16) >> field["lsb"]
            value = shifted % 2 ** (field["elements"] * field["bits"])
            assert value == int(line.split("_")[place], 16)


def test_a_vector_depends_only_on_the_seed_and_its_case(tcemu):
    lines = words(tcemu(H100, "--count 700").stdout)
    varied = {line for line in lines if line[:2] != "0b"}  # There are few cases of largest terms.
    assert len(varied) == 650
    assert words(tcemu(H100).stdout) == lines[:56]
    assert not set(words(tcemu(H100, "--seed 1").stdout)) & varied
    some = words(tcemu(H100, "--kind rounding-ties,normal --kind overflow --count 150").stdout)
    assert some == [line for line in lines if line[:2] in ("01", "07", "0e")]
    # A changed unit gets the same inputs, so that two files can be compared.
    changed = words(tcemu(H100, "--set rounding=up").stdout)
    assert changed != lines[:56]
    assert [line[:-8] for line in changed] == [line[:-8] for line in lines[:56]]


def test_fnuz_cases_have_zeros_and_few_nans(tcemu):
    lines = words(tcemu("vectors --gpu mi300x --in e4m3fnuz --kind signed-zeros --count 50").stdout)
    operands = b"".join(bytes.fromhex("".join(line.split("_")[1:3])) for line in lines)
    assert operands.count(0) > len(operands) / 3
    assert 0x80 not in operands


@pytest.mark.parametrize(
    ("unit", "products"),
    [
        ("--gpu v100", 16),
        ("--gpu v100 --instruction mma", 4),
        ("--gpu h100 --set block_size=8", 16),
        ("--gpu h100 --set block_size=32", 32),
        ("--gpu b200 --in mxfp8 --set scale_block=64", 64),
        ("--gpu exact", 16),
    ],
)
def test_a_vector_has_the_instructions_products_or_a_whole_step(tcemu, unit, products):
    assert tcemu.json("vectors --count 1 -o v.hex", unit)["products"] == products


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ("", "give --gpu"),
        ("--gpu v100 --in bf16", "f16"),
        ("--gpu h100 --count 0", "--count takes"),
        ("--gpu h100 --products 257", "from 1 to 256"),
        ("--gpu h100 --set block_size=256,blocks_per_step=2", "512 products"),
        ("--gpu h100 --instruction mma.sp --products 6", "multiple of 4"),
        ("--gpu b200 --in mxfp8 --products 48", "multiple of 32"),
        ("--gpu h100 --in s8 --set a_format=s32", "s32 inputs"),
        ("--gpu h100 --kind ties", "rounding-ties"),
        ("--gpu h100 --in s8 --kind underflow", "integers have only"),
        ("--gpu h100 --json", "needs -o"),
        ("--gpu h100 --layout v.vh", "needs -o"),
        ("--gpu h100 -o v.safetensors", "$readmemh"),
        ("--gpu h100 -o v.hex --layout v.hex", "same file"),
        ("--gpu h100 -o v.hex --layout absent/v.vh", "absent/v.vh"),
    ],
)
def test_bad_requests_write_nothing(tcemu, arguments, saying):
    tcemu.refuses("vectors", arguments, saying=saying)
    assert not list(Path().iterdir())


def test_only_a_file_of_the_same_kind_is_replaced(tcemu):
    tcemu(H100, BOTH)
    tcemu(H100, BOTH, "--seed 1")
    Path("unit.v").write_text("// My design.\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert item(before[Path("vectors.vh")].decode(), "Seed") == ["1"]
    for outputs in (
        "unit.v",
        "vectors.vh",
        "vectors.hex --layout unit.v",
        "x --layout vectors.hex",
    ):
        tcemu.refuses(H100, "-o", outputs, saying="would be lost")
    # As on a full disk, which must also stop the drawing.
    tcemu(
        "vectors --gpu h100 --count 1000000000",
        BOTH,
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)),
    )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["validate", "fit"])
@pytest.mark.parametrize("name", ["v.hex", "v.safetensors", "v.jsonl", "d_V100_fp32.txt"])
@pytest.mark.parametrize("written", ["vectors.hex", "vectors.vh"])
def test_vectors_never_pass_for_a_recording(tcemu, command, name, written):
    tcemu(H100, BOTH)
    shutil.copy(written, name)
    tcemu.refuses(command, name, saying=[name, "its results are emulated"])
    assert "compared" not in tcemu(command, ".", status=2).stdout


def test_record_does_not_take_vectors_either(tcemu):
    tcemu(H100, BOTH)
    mock = {"LD_LIBRARY_PATH": str(tcemu.path.parent / "tests/mock")}
    card = os.environ | mock | {"MOCK_SM": "90", "MOCK_MODEL": "hopper"}
    done = tcemu("record vectors.hex -o out", status=2, env=card)
    assert "its results are emulated" in done.stderr
    assert not Path("out").exists()


def simulate(*parameters):
    """Runs the example under Icarus Verilog."""
    if not shutil.which("iverilog"):
        pytest.skip("needs iverilog")
    options = [f"-Ptestbench.{each}" for each in parameters]
    subprocess.run(["iverilog", "-o", "testbench", *options, *EXAMPLE], check=True)
    return subprocess.run(["vvp", "testbench"], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("gpu", "block", "bits"), [("v100", 4, 23), ("a100", 8, 24), ("h100", 16, 25)]
)
def test_the_verilog_unit_passes_and_one_bit_fewer_fails(tcemu, gpu, block, bits):
    tcemu("vectors --count 700 --in f16 --gpu", gpu, BOTH)
    done = simulate(f"BLOCK_SIZE={block}", f"FRACTION_BITS={bits}")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "all 700 vectors passed")
    tcemu("vectors --count 28 --in f16 --kind cancellation --gpu", gpu, BOTH)
    done = simulate(f"BLOCK_SIZE={block}", f"FRACTION_BITS={bits - 1}")
    assert done.returncode == 1
    assert "(cancellation): got" in done.stdout


def test_the_testbench_fails_on_a_file_that_is_cut_short(tcemu):
    tcemu(H100, BOTH)
    tcemu(H100, "--count 20 -o vectors.hex")
    done = simulate()
    assert (done.returncode, "vector 20 was not loaded" in done.stdout) == (1, True)


def test_a_files_name_stays_a_string_in_verilog(tcemu):
    tcemu(H100, "--layout vectors.vh -o", Path('a"; `x \\n %d (*.hex'))
    assert "all 56 vectors passed" in simulate().stdout
