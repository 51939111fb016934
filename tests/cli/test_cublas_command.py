"""tcemu cublas: plan tables in words."""

import json
from pathlib import Path

import pytest

TABLE = """tcemu-cublas-table 1
name Tesla T4
library cuBLAS 0.1
plan recorded matrix: turing_s1688gemm
plan recorded mma.m8n8k4 splits=4: volta_s884gemm<1, 2> + cublasLt::splitKreduce
plan assumed ffma lanes=8
points 1 8 64 512
calls f16/plain/nt f16/bias/nt
0 c2ba *x768x3072 *x*x64x12
"""


@pytest.fixture
def table(tcemu):
    Path("t4.txt").write_text(TABLE)
    return "--plan-table t4.txt"


def test_the_summary_counts_the_calls(tcemu, table):
    counts = {"calls": 16, "recorded": 12, "inferred": 0, "assumed": 4, "split": 8, "ffma": 4}
    (found,) = tcemu.json("cublas", table)["tables"]
    assert found == {
        "card": "Tesla T4",
        "library": "cuBLAS 0.1",
        "formats": {"f16": counts, "all": counts},
    }
    assert "no table" in tcemu("cublas --gpu t4").stdout
    assert tcemu.json("cublas --gpu h200")["borrows"] == "NVIDIA H100 80GB HBM3"


def test_a_table_is_read_alone_unless_a_card_is_named(tcemu):
    Path("mine.txt").write_text("tcemu-cublas-table 1\nname NVIDIA H100 80GB HBM3\nlibrary mine\n")
    assert len(tcemu.json("cublas --plan-table mine.txt")["tables"]) == 1
    assert len(tcemu.json("cublas --plan-table mine.txt --gpu h100")["tables"]) == 2


def test_one_call(tcemu, table):
    found = tcemu.json("cublas", table, "8x768x3072 f16/bias")
    assert found["instruction"] == "mma.m8n8k4.f32.f16.f16.f32"
    assert (found["plan"], found["evidence"]) == ("chain,splits=4", "recorded")
    assert found["kernel"] == "volta_s884gemm<1, 2> + cublasLt::splitKreduce"
    assert tcemu.json("cublas", table, "60x768x3072 f16")["evidence"] == "inferred"
    assert tcemu.json("cublas", table, "1x1x64x12 f16")["kernel"] is None


def test_the_dump_has_every_call(tcemu, table):
    split = "chain,splits=4 on mma.m8n8k4, by volta_s884gemm<1, 2> + cublasLt::splitKreduce"
    lines = tcemu("cublas --dump", table).stdout.splitlines()
    assert len(lines) == 12
    assert lines[:4] == [
        "f16/plain/nt n=768 k=3072 m=1: assumed, chain,lanes=8 on ffma",
        f"f16/plain/nt n=768 k=3072 m=8,64: recorded, {split}",
        "f16/plain/nt n=768 k=3072 m=512: recorded, chain on the matrix unit, by turing_s1688gemm",
        "f16/plain/nt k=64 batch=12 m=n=1: assumed, chain,lanes=8 on ffma",
    ]


@pytest.mark.parametrize(
    "call",
    [
        "256x768x768 tf32/plain/tn",
        "128x128x64x12 f16",
        "8x1024x4096 bf16/add/nn",
        "64x1x768 f32/mv",
        "64x1024x4096 e4m3",
        "64x4096x4096 e4m3/fast+bias/nt/row",
        "64x1024x4096 e4m3/promoted/nt/1x128/f32",
        "64x1024x4096 e4m3/promoted/nt/128x128",
    ],
)
def test_every_kind_of_call_finds_itself_in_the_sweep(tcemu, call):
    assert ": this call, m" in tcemu.json("cublas --gpu h100", call)["source"]


@pytest.mark.parametrize("gpu", ["h100", "h200"])
def test_the_kernel_is_the_one_that_a_profile_of_the_card_named(tcemu, recordings, gpu):
    for line in (recordings / "gemms" / f"{gpu}.jsonl").read_text().splitlines()[::12]:
        call = json.loads(line)
        kind = f"{call['format']}/{call['mode']}" + "/nt/tensor/f32" * (call["format"] == "e4m3")
        found = tcemu.json("cublas --gpu", gpu, "{m}x{n}x{k}".format(**call), kind)
        family = found["kernel"].split("<")[0].split("_")[0]
        assert any(family in name for name in call["kernels"]), call


def test_names_from_a_table_cannot_steer_the_terminal(tcemu):
    Path("t4.txt").write_text(TABLE.replace("0.1", "\x1b[2J").replace("volta_", "\x1b[2J"))
    for words in ("", "--dump", "8x768x3072 f16"):
        assert "\x1b" not in tcemu("cublas --plan-table t4.txt", words).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "give --gpu or --plan-table"),
        ("--plan-table none.txt", "none.txt"),
        ("--gpu a100 --plan-table t4.txt", "is for 'Tesla T4'"),
        ("--gpu t4 8x8x8", "sizes and its kind"),
        ("--gpu t4 8x8 f16", "MxNxK"),
        ("--gpu t4 *x8x8 f16", "all of m, n and k"),
        ("--gpu t4 8x8x8 f17", "f17"),
        ("--gpu t4 8x8x8 f16/plain/xy", "layout"),
        ("--gpu t4 8x8x8 f16/fast", "FP8"),
        ("--gpu t4 8x8x8 f16/mv", "n = 1"),
        ("--gpu t4 8x8x8 e4m3", "does not take e4m3"),
        ("--gpu t4 --dump 8x8x8 f16", "--dump"),
    ],
)
def test_bad_requests_name_their_cause(tcemu, table, arguments, words):
    tcemu.refuses("cublas", arguments, saying=words)
