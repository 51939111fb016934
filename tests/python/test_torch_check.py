"""The engine of `tcemu run --check`. Here the CPU plays the card, so it differs from an H100."""

import json
import runpy
import sys

import pytest
import torch

import tcemu.torch
from case_builder import build
from tcemu._recorder.operators import digest
from tcemu.torch._check import check_script, check_with
from tcemu.torch._check._checker import CHECKS_OF_A_KIND, Checker


def operands(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).half() for shape in shapes]


def check(script, folder, **options):
    checker = Checker("cpu", "h100", options)
    return checker, check_with(checker, script, folder)


def test_operators_that_agree_pass_and_the_script_keeps_its_own_results(tmp_path, capsys):
    (x,), results = operands((6, 5)), []
    checker, agreed = check(lambda: results.extend(x.t().flip(0) for _ in range(9)), tmp_path)
    finding = checker.findings["flip", "float16"]
    assert (agreed, finding.calls, finding.checked) == (True, 9, CHECKS_OF_A_KIND)
    assert all(torch.equal(each, x.t().flip(0)) for each in results)
    printed = capsys.readouterr()
    assert (printed.out, printed.err[:34]) == ("", "tcemu: none of 4 checked calls dif")


def test_a_difference_is_reported_with_a_smaller_reproduction(tmp_path, capsys):
    x, w = operands((64, 512), (512, 48))
    coarse = tcemu.unit("h100", in_format="f16", fraction_bits=10)
    checker, agreed = check(lambda: x @ w, tmp_path, unit=coarse)
    finding = checker.findings["mm", "float16"]
    assert (agreed, finding.differ, finding.wrongly_claimed) == (False, 1, 0)
    assert "elements of result 0 differ" in capsys.readouterr().err
    saved = torch.load(tmp_path / "mm-float16.pt")
    assert sum(each.numel() for each in saved["inputs"]) < 1000
    assert torch.equal(saved["results"][0], torch.mm(*saved["inputs"]))
    with tcemu.torch.virtual_card("h100", unit=coarse):
        runpy.run_path(str(tmp_path / "mm-float16.py"))
    assert int(capsys.readouterr().out.split()[0]) > 0


def test_a_claim_that_the_card_contradicts_is_named(tmp_path, capsys):
    x = torch.randn(64, 1000, generator=torch.Generator().manual_seed(0))
    checker, _ = check(lambda: x.exp_(), tmp_path)
    assert checker.findings["exp_", "float32"].wrongly_claimed == 1
    assert "wrongly claimed 1" in capsys.readouterr().err


def test_the_recording_replays_and_survives_an_exit(tmp_path):
    x, w = operands((9, 40), (40, 16))

    def script():
        x[1:, 8:] @ w[8:]
        x.max(1)
        sys.exit(3)

    with pytest.raises(SystemExit, match="3"):
        check(script, tmp_path)
    lines = list(map(json.loads, (tmp_path / "recording.jsonl").read_text().splitlines()))
    assert [line["group"] for line in lines] == ["mm", "max"]
    assert [digest(build(line)()) for line in lines] == [line["sha256"] for line in lines]


def test_earlier_results_are_not_overwritten(tmp_path):
    (tmp_path / "recording.jsonl").write_text("kept")
    with pytest.raises(FileExistsError, match="--out"):
        check(pytest.fail, tmp_path)
    assert (tmp_path / "recording.jsonl").read_text() == "kept"


def test_it_needs_a_card(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="needs a real card"):
        check_script(pytest.fail, tmp_path)
