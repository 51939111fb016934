"""From a survey to the trees of a table that a user loads, with a made-up heuristic."""

import sys
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import build_table
import heuristic
import survey
import survey_calls
import tcemu
import trees
from tcemu._recorder import card, recording, table_text, worker
from tcemu._recorder.calls import Call
from tcemu._recorder.kernel_recipes import Kernel, summarize
from tcemu._recorder.sweep import FREE, Line

F32, BF16 = (Call(FREE, FREE, FREE, format) for format in ("f32", "bf16"))
SIMT = "void cutlass::Kernel2<cutlass_80_simt_sgemm_128x64_8x5_tn_align1>(Params)"
NVJET = "nvjet_sm90_tst_64x8_64x16_1x1_v_bz_TNT"


def choice(table, call, gpu="hopper"):
    x, w = (
        torch.empty(*call.lead, rows, call.k, dtype=call.out_dtype) for rows in (call.m, call.n)
    )
    options = {"in_format": call.format, "out_format": call.format, "plan_tables": table}
    return tcemu.library_plan(x, w.mT, gpu=gpu, **options)


def test_the_library_walks_a_tree_as_it_was_grown(tmp_path):
    """Each measure in turn decides the splits."""
    sizes = np.random.RandomState(0).randint(2, [300, 300, 300, 5], (24, 4)).astype(np.int32)
    for letter, values in zip(trees.LETTERS, trees.measures(sizes), strict=True):
        ranks = np.unique(values, return_inverse=True)[1]
        nodes = [
            ("", f"recorded ffma splits={value + 1}")
            if feature == trees.LEAF
            else (f"{value}{letter}", "")
            for feature, value in trees.grow(values[None], ranks, leaf_cost=0.5)
        ]
        tree = table_text.Tree("f32/plain/nt", nodes, "a trial")
        table = tmp_path / f"{letter}.txt"
        table.write_text(table_text.table_text(table_text.Card(["H100 PCIe"], "none"), [], [tree]))
        found = [choice(table, heuristic.with_sizes(F32, row)).plan["splits"] for row in sizes]
        assert [int(each) for each in found] == list(ranks + 1), letter


class MockCard:
    """Splits f32 products with few tiles, and gives all bf16 ones to nvjet."""

    library = SimpleNamespace(cublasLtLoggerSetMask=lambda _: None)

    def __init__(self, name, first_split=2560):
        self.name, self.first_split = name, first_split

    def splits(self, format, m, n, k):
        few_tiles = -(-m // 32) * -(-n // 32) <= 60
        return 1 + 2 * (few_tiles & (k >= (256 if format == "f32" else self.first_split)))

    def answers(self, kind, sizes):
        found = np.zeros((len(sizes), heuristic.ATTRIBUTES), np.int32)
        found[:, heuristic.SPLITS] = self.splits(kind.format, *sizes.T[:3])
        return found

    def observe(self, call):
        log = f"numSplitsK={self.splits(call.format, call.m, call.n, call.k)}"
        return summarize(log, (Kernel(SIMT if call.format == "f32" else NVJET),))

    def logged_algorithm(self):
        return ""

    def library_version(self):
        return "13.1.0"

    def run(self, call, x):
        is_f32 = call.format == "f32"
        grains = "split_grain=4,aligned_grain=32" if is_f32 else "split_grain=64"
        plan = f"chain,splits={self.splits(call.format, call.m, call.n, call.k)},{grains}"
        unit = {"gpu": "fma", "in_format": "f32"} if is_f32 else {"gpu": "hopper"}
        return tcemu.matmul(x.a, x.b, plan=plan, out_format=call.format, **unit)


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Runs a script, with a mock card in the machine, on small calls of two kinds."""
    threads = SimpleNamespace(get_context=lambda _: SimpleNamespace(Pool=ThreadPool))
    for owner, name, value in (
        (survey, "multiprocessing", threads),
        (survey, "compile_asker", lambda _: None),
        (survey, "heuristic", survey.heuristic.__wrapped__),
        (worker, "DEVICE", "cpu"),
        (recording, "WITNESS_ELEMENTS", 1 << 18),
        (survey_calls, "kinds", lambda: [(F32, 0.5), (BF16, 1)]),
        (
            survey_calls,
            "lines",
            lambda: [Line(Call(FREE, 64, k, "bf16"), (8, 16)) for k in (64, 2560)],
        ),
        (trees, "FEWEST_FOR_A_RULE", 100),
        (trees, "FEWEST_OWN", 2),
    ):
        monkeypatch.setattr(owner, name, value)
    monkeypatch.chdir(tmp_path)

    def run_script(module, *arguments, on=None):
        if on:
            monkeypatch.setattr(
                worker, "inspect_card", lambda: (card.Card(on.name, (9, 0), (13, 0)), 1)
            )
            monkeypatch.setattr(worker, "observer", lambda: on)
            monkeypatch.setattr(worker, "run", on.run)
            monkeypatch.setattr(heuristic.Heuristic, "_answers", staticmethod(on.answers))
        monkeypatch.setattr(sys, "argv", [f"{module.__name__}.py", *arguments])
        module.main()

    return run_script


def outcome(table, *call):
    found = choice(table, Call(*call))
    return found.evidence, int(found.plan["splits"])


def test_another_cards_survey_gives_inferred_trees_and_checked_rules(script, tmp_path):
    script(survey, "lines.xz", on=MockCard("H100 PCIe"))
    script(build_table, "lines.xz", "-o", "own.txt")
    script(survey, "draws.xz", "--seed", "1", "--rounds", "1", on=MockCard("H200", 4096))
    script(build_table, "draws.xz", "--extend", "own.txt", "-o", "table.txt")
    assert outcome("table.txt", 50, 200, 900, "f32") == ("inferred", 3)
    assert outcome("table.txt", 500, 200, 900, "f32") == ("inferred", 1)
    assert "choices of the H200" in choice("table.txt", Call(50, 200, 900, "f32")).source
    assert outcome("table.txt", 37, 328, 1000, "bf16") == ("recorded", 1)
    # The other card has no say in nvjet's splits.
    assert outcome("table.txt", 8, 64, 2560, "bf16") == ("recorded", 3)
    assert outcome("table.txt", 9, 64, 2624, "bf16") == ("inferred", 3)
    assert (tmp_path / "table.txt").read_text().count("# python validate/pytorch/") == 4


def test_one_exception_ends_a_rule(script, capsys):
    script(survey, "draws.xz", "--seed", "1", "--rounds", "1", on=MockCard("H100 PCIe", 2048))
    script(build_table, "draws.xz", "-o", "table.txt")
    assert "no rule for bf16/plain/nt" in capsys.readouterr().out
    assert outcome("table.txt", 37, 328, 1000, "bf16") == ("inferred", 1)
