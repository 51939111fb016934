"""The way from a mock card to a table that a user loads."""

import dataclasses
import json
import lzma
import sys
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import pytest
import torch

import build_table
import record
import tcemu
import tcemu.torch
from mock_card import A100, KERNELS, LINES, ROWS, T4, V100, MockCard
from tcemu._recorder import card, session, witness
from tcemu._recorder.calls import Call, raw_bytes, run, seeded_operands
from tcemu._recorder.evidence import Evidence
from tcemu._recorder.kernel_recipes import Launch
from tcemu._recorder.observe import OLDEST_DRIVER


@pytest.fixture
def script(tmp_path, monkeypatch):
    def run_script(module, *arguments):
        monkeypatch.setattr(sys, "argv", [f"{module.__name__}.py", *arguments])
        module.main()

    monkeypatch.chdir(tmp_path)
    return run_script


@pytest.fixture
def plug_in(monkeypatch):
    def plug(identity):
        mock = MockCard(identity)
        mock.plug_in(monkeypatch.setattr)
        threads = SimpleNamespace(get_context=lambda _: SimpleNamespace(Pool=ThreadPool))
        monkeypatch.setattr(record, "ask_apart", lambda question: question())
        monkeypatch.setattr(session, "multiprocessing", threads)
        return mock

    return plug


def check_every_call(mock, table):
    """On fresh operands, a user who loads the table gets the mock card's bytes."""
    calls = [line.at(m) for line in LINES for m in ROWS if mock.kernel(line.at(m))]
    assert calls
    for call in calls:
        x = seeded_operands(call, 1, "cpu")
        with tcemu.torch.emulate(mock.identity.name, plan_tables=table, strict=True) as report:
            y = run(call, x)
        (emulated,) = report.calls
        assert emulated.evidence == mock.kernel(call).evidence, call
        if emulated.evidence == "recorded":
            assert raw_bytes(y) == raw_bytes(mock.run(call, x)), call


@pytest.mark.parametrize("identity", KERNELS, ids=lambda identity: identity.name)
def test_a_cards_kernels_are_found_by_trial(identity, plug_in, script, tmp_path, capsys):
    mock = plug_in(identity)
    script(record, "card.json.xz", "--workers", "8")
    assert "3 workers" in capsys.readouterr().out
    assert mock.asked == {"f16", "bf16", "f32"} | ({"tf32"} if identity is A100 else set())
    script(build_table, "card.json.xz", "-o", "table.txt")
    unexplained = [line for line in capsys.readouterr().out.splitlines() if "not modelled" in line]
    assert [line.split()[-1] for line in unexplained] == [
        kernel.name for kernel in KERNELS[identity].values() if kernel.evidence == "assumed"
    ]
    check_every_call(mock, tmp_path / "table.txt")
    assert (
        "# python validate/pytorch/record.py card.json.xz --workers 8\n"
        "# python validate/pytorch/build_table.py card.json.xz -o table.txt\n"
    ) in (tmp_path / "table.txt").read_text()


def test_tf32_calls_in_a_v100s_recording_count_as_f32(plug_in, script, tmp_path, monkeypatch):
    """Release 0.1 put them to any card."""
    mock = plug_in(V100)
    tf32 = [line for line in LINES if line.call.format == "tf32"]
    monkeypatch.setattr(session, "chosen_lines", lambda *_: tf32)
    script(record, "card.json.xz")
    script(build_table, "card.json.xz", "-o", "table.txt")
    monkeypatch.setattr(sys.modules[__name__], "LINES", tf32)
    check_every_call(mock, tmp_path / "table.txt")


def test_an_order_that_the_witnesses_leave_open_is_only_inferred(plug_in, script, tmp_path):
    """A k of whole tiles does not show where the leftover goes."""
    plug_in(A100)
    calls = [json.dumps(Call(8, 16, k, "bf16").record()) for k in (512, 1024, 1004)]
    (tmp_path / "mine.jsonl").write_text("\n".join(calls))
    script(record, "card.json.xz", "--sweep", "--calls", "mine.jsonl")
    recording = json.loads(lzma.decompress((tmp_path / "card.json.xz").read_bytes()))
    recording["witnesses"] = [each for each in recording["witnesses"] if each["k"] != 1004]
    (tmp_path / "card.json.xz").write_bytes(lzma.compress(json.dumps(recording).encode()))
    script(build_table, "card.json.xz", "-o", "table.txt")

    def evidence(k):
        x, w = (torch.zeros(rows, k, dtype=torch.bfloat16) for rows in (8, 16))
        options = {"gpu": "a100", "plan_tables": "table.txt", "out_format": "bf16"}
        return tcemu.library_plan(x, w.t(), **options).evidence

    assert [evidence(k) for k in (512, 1024, 1004)] == ["recorded", "recorded", "inferred"]


def test_a_witness_shows_the_order_of_summation_even_in_bf16():
    x = witness.operands(Call(4, 16, 1024, "bf16"), 0, "cpu")
    plans = [f"chain,splits={splits},split_grain=64" for splits in (1, 2, 3, 4, 8)]
    results = [tcemu.matmul(x.a, x.b, gpu="h100", plan=p, out_format="bf16") for p in plans]
    assert len(set(map(raw_bytes, results))) == len(plans)


def test_a_result_whose_tiles_differ_is_no_witness():
    call = Call(40, 40, 1, "f32")
    result = torch.zeros(40, 40)
    assert witness.corner(call, result)[1]
    result[39, 39] = -0.0
    assert not witness.corner(call, result)[1]


@pytest.mark.parametrize(("switch", "grade"), [("off", "recorded"), ("on", "assumed")])
def test_stream_k_is_never_recorded(switch, grade):
    call = Call(4, 16, 64, "tf32")
    launch = Launch((f"sm90_xmma_gemm_segment_k_{switch}",), (0, 0), 1, "", 0)
    x = witness.operands(call, 0, "cpu")
    bits = raw_bytes(tcemu.matmul(x.a, x.b, gpu="hopper", plan="chain")).hex()
    evidence = Evidence("H100")
    evidence.add_witness({**call.record(), "seed": 0, "corner": bits, "uniform": True}, launch)
    assert evidence.grade(call, launch) == grade


def test_recordings_of_two_cards_are_not_merged(plug_in, script):
    for identity, name in ((V100, "a.xz"), (T4, "b.xz")):
        plug_in(identity)
        script(record, name)
    with pytest.raises(SystemExit, match="different cards"):
        script(build_table, "a.xz", "b.xz", "-o", "table.txt")


def test_a_damaged_recording_is_named(script, tmp_path):
    (tmp_path / "cut.json.xz").write_bytes(lzma.compress(b"{}")[:30])
    with pytest.raises(SystemExit, match=r"cut\.json\.xz"):
        script(build_table, "cut.json.xz", "-o", "table.txt")


def test_a_run_that_records_nothing_keeps_the_earlier_file(plug_in, script, tmp_path):
    plug_in(V100)
    (tmp_path / "card.json.xz").write_text("earlier")
    with pytest.raises(SystemExit, match="none of the calls"):
        script(record, "card.json.xz", "--sweep")
    assert (tmp_path / "card.json.xz").read_text() == "earlier"
    with pytest.raises(SystemExit, match="cannot write"):
        script(record, "missing/card.json.xz")


CU126 = "12.6", ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CU128 = "12.8", ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]
CU130 = "13.0", [*CU128[1], "compute_120"]


@pytest.mark.parametrize(
    ("identity", "changes", "wheel", "problems"),
    [
        (V100, {}, CU126, []),
        (T4, {}, CU130, []),
        (T4, {"capability": (8, 9)}, CU130, []),
        (V100, {}, CU128, ["no kernels for compute capability 7.0: install its cu126 wheel"]),
        (V100, {"driver": (13, 0)}, CU130, ["no kernels for compute capability 7.0.*cu126"]),
        (T4, {"driver": (12, 4)}, CU130, ["is for CUDA 13.0, and the driver for 12.4.*cu126"]),
        (T4, {"driver": (12, 2)}, CU126, ["supports CUDA 12.2, and only one of 12.3 or later"]),
        (V100, {"driver": (12, 2)}, (None, []), ["12.3 or later", "without CUDA.*cu126"]),
    ],
)
def test_what_the_machine_lacks_is_said_at_once(identity, changes, wheel, problems, monkeypatch):
    """The wheels' targets are those of PyTorch 2.11's RELEASE.md."""
    identity = dataclasses.replace(identity, **changes)
    monkeypatch.setattr(card, "ask_driver", lambda: identity)
    monkeypatch.setattr(torch.version, "cuda", wheel[0])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: wheel[1])
    if problems:
        with pytest.raises(
            card.CardError, match=":" + "".join(f"\n.*{p}.*" for p in problems) + "$"
        ):
            card.check_card(OLDEST_DRIVER)
    else:
        assert card.check_card(OLDEST_DRIVER) == identity
