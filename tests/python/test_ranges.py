"""The plausible plans of calls that are not recorded, and the ranges over them."""

import itertools
import json

import numpy as np
import pytest
import torch
from torch.nn import functional

import range_products
import ranges
import tcemu
from conftest import ROOT
from tcemu._recorder.calls import sha256
from tcemu.torch import emulate, virtual_card

RECORDED = ranges.read_lines(ROOT / "validate" / "recordings" / "ranges" / "h100.jsonl.xz")


def outline(m, n, k, dtype=np.float16):
    return np.empty((m, k), dtype), np.empty((k, n), dtype)


def operands(rng, m, n, k, format="f16"):
    return [tcemu.convert(rng.standard_normal(shape), format) for shape in [(m, k), (k, n)]]


def rounds(choice):
    return choice.plan["partials"] == "output" or choice.plan["reduction"] == "serial"


def test_a_recorded_call_has_one_plan_and_any_other_starts_with_its_own():
    a, b = outline(8, 768, 3072)
    (recorded,) = tcemu.plausible_plans(a, b, gpu="h100")
    assert recorded == tcemu.library_plan(a, b, gpu="h100")
    assert recorded.evidence == "recorded"
    own, *others = tcemu.plausible_plans(a, b, gpu="a100")
    assert own == tcemu.library_plan(a, b, gpu="a100")
    assert len({(x.instruction.name, x.plan) for x in [own, *others]}) == len(others) + 1 > 10
    assert all(x.evidence == "assumed" and x.source.startswith("plausible: ") for x in others)


@pytest.mark.parametrize(
    ("gpu", "plan", "splits", "rounded"),
    [
        ("t4", "cublas", True, True),
        ("t4", "cublas,full-precision-reduction", True, False),
        ("t4", "cublas,no-split-k", False, False),
        ("mi300x", "cublas", True, False),
        ("mi300x", "cublas,no-split-k", True, False),
        ("t4", "cublas,promotion=128", False, False),
        ("fma", "cublas", False, False),
    ],
)
def test_switches_and_vendors_limit_the_plans(gpu, plan, splits, rounded):
    choices = tcemu.plausible_plans(*outline(8, 768, 3072), gpu=gpu, plan=plan)
    assert any(x.plan["splits"] > 1 for x in choices) == splits
    assert any(map(rounds, choices)) == rounded


def test_a_thin_product_may_leave_the_matrix_unit_unless_that_is_pinned():
    def units(m, **options):
        choices = tcemu.plausible_plans(*outline(m, 512, 512, np.float32), gpu="a100", **options)
        return {x.instruction.unit.a_format.name for x in choices}

    assert units(1) == {"tf32", "f32"}
    assert units(512) == units(1, instruction="mma") == {"tf32"}


def test_an_inferred_plan_has_those_of_nearby_calls():
    own, *others = tcemu.plausible_plans(*outline(37, 555, 3001), gpu="h100")
    assert own.evidence == "inferred"
    assert own.plan["splits"] > 1
    assert own.plan.replace(splits=own.plan["splits"] + 1) in [x.plan for x in others]
    assert any("nearby" in x.source for x in others)


@pytest.mark.parametrize(
    ("gpu", "format", "options"),
    [
        ("v100", "f16", {"acc_format": "f16"}),
        ("t4", "bf16", {}),
        ("t4", "s8", {}),
        ("a100", "f64", {}),
        ("a100", "f32", {"bias": np.ones(3, np.float32), "alpha": 0.3}),
        ("l4", "e4m3", {"scale_a": np.ones((1, 3), "f"), "scale_b": np.ones((3, 3), "f")}),
        ("b200", "f32", {"in_format": "nvfp4"}),
        ("mi250", "f16", {}),
        ("rx7900", "bf16", {}),
    ],
)
def test_every_plausible_plan_runs(rng, gpu, format, options):
    a, b = operands(rng, 1, 3, 384, format)
    (run,) = tcemu.drift(a, b, gpus=gpu, plan="cublas", **options).runs.values()
    assert run.range is None if format == "s8" else run.range.cases > 1


def test_a_range_is_that_of_every_pair_of_plans(rng):
    a, b = operands(rng, 8, 24, 512)
    report = tcemu.drift(a, b, gpus="t4", batch_sizes=[1, 4096])
    outputs = [
        [
            # A kernel without the matrix unit has no instruction that can be named.
            tcemu.matmul(a, b, unit=x.instruction.unit, plan=x.plan, out_format="f16")
            for x in tcemu.plausible_plans(*outline(m, 24, 512), gpu="t4")
        ]
        for m in (1, 4096)
    ]
    cases = list(itertools.product(*outputs))
    found = [tcemu.compare(x, y) for x, y in cases]
    (pair,) = report.pairs
    assert pair.output.differing == 0
    assert pair.range.cases == len(cases)
    assert pair.range.share == (0, max(x.share for x in found))
    assert pair.range.share[1] > 0.3
    assert pair.range.relative == pytest.approx((0, max(x.relative for x in found)), rel=1e-12)
    assert all(np.allclose(x, y, report.rtol, report.atol) for x, y in cases)
    assert f"0 to {100 * pair.range.share[1]:.3g}%" in str(report)
    assert "Between runs\n" not in str(report)
    assert json.loads(report.to_json())["pairs"][0]["range"]["share"] == list(pair.range.share)


def test_recorded_batch_sizes_have_no_range(rng):
    x, w = operands(rng, 2, 768, 3072, "bf16")
    b = np.asfortranarray(w)
    report = tcemu.drift(x, b, gpus="h100", batch_sizes=[1, 512])
    alone = tcemu.matmul(x[:1], b, gpu="h100", plan="cublas")
    assert report.pairs[0].range is None
    assert report.pairs[0].accumulator.differing
    observed = np.concatenate([alone, tcemu.matmul(x[1:], b, gpu="h100", plan="cublas")])
    (pair,) = tcemu.drift(x, b, gpus="h100", batch_size=1, observed=observed).pairs
    assert pair.output.differing == 0


def test_a_sweep_has_a_range_for_each_k(rng):
    sweep = tcemu.drift_sweep(*operands(rng, 20, 20, 512), gpus="t4", plan="cublas", k=[32, 512])
    short, long = (each.runs["t4"].range for each in sweep)
    assert short.cases < long.cases
    assert short.share[1] < 0.05 < long.share[1]
    assert "plausibly takes" in str(sweep)


def test_a_range_leaves_out_what_is_not_finite(rng):
    a, b = operands(rng, 4, 4, 512)
    a[0, 0], a[1, 0] = np.nan, np.inf
    (pair,) = tcemu.drift(a, b, gpus=["t4", "v100"], plan="cublas").pairs
    assert 0 < pair.range.relative[1] < 0.01
    assert pair.range.share[1] <= 0.5


@pytest.mark.parametrize("size", [0, -1, 2**31])
def test_a_bad_batch_size_is_refused(rng, size):
    with pytest.raises(ValueError, match=f"not {size}"):
        tcemu.drift(*operands(rng, 2, 2, 2), gpus="t4", batch_sizes=[1, size])


@pytest.mark.parametrize(
    ("gpu", "shape", "splits"), [("v100", (512, 512, 512), 2), ("a100", (512, 4096, 4096), 3)]
)
def test_the_published_plans_are_plausible_where_they_are_not_looked_up(gpu, shape, splits):
    m, n, k = shape
    assert tcemu.library_plan(*outline(m, n, k), gpu=gpu).plan["splits"] == splits
    choices = tcemu.plausible_plans(*outline(m - 8, n, k), gpu=gpu)
    assert choices[0].plan["splits"] == 1
    serial = tcemu.Plan("chain", splits=splits, split_grain=64, reduction="serial")
    assert serial in [x.plan for x in choices]


@pytest.mark.slow
def test_an_a100_differs_from_triton_as_published():
    """The count and the largest difference in triton issue 1481."""
    with virtual_card("a100"):
        torch.manual_seed(0)
        a, b = (torch.randn(m, 4096, device="cuda", dtype=torch.half) - 0.5 for m in (512, 4096))
        a, b, library = a.cpu(), b.cpu(), (a @ b).cpu()
    apart = (library - tcemu.matmul(a, b, gpu="a100", plan="triton", out_format="f16")).abs()
    assert ((apart > 1e-3).sum(), apart.max()) == (427383, 1.0)


def halves(rng, *shapes):
    return [torch.from_numpy(rng.standard_normal(shape)).half() for shape in shapes]


def changes_with_the_batch(run, function, x):
    with run:
        alone, batched = function(x[:1]), function(x)
    return not torch.equal(alone, batched[:1])


def test_variants_show_what_one_chain_hides(rng):
    x, w = halves(rng, (8, 1024), (1024, 1024))

    def layers(x):
        # Several, since a variant may by chance give one layer the same plan at both sizes.
        return torch.cat([functional.linear(x, w[:n]) for n in (256, 512, 768, 1024)], 1)

    run = emulate("t4")
    assert run.variants() == []
    assert not changes_with_the_batch(run, layers, x)
    assert run.unknown == run.calls
    assert run.variants(0) == []
    far, near, third = run.variants(3)
    assert changes_with_the_batch(far, layers, x)
    assert changes_with_the_batch(near, layers, x)
    assert all(map(rounds, far.calls))
    assert not any(map(rounds, near.calls))
    assert far.evidence == {"assumed": 8}
    assert "not claimed" in str(far.verdict)
    same = emulate("t4", variant=3)
    for each in third, same:
        with each:
            functional.linear(x, w)
    assert third.variant == 3
    assert third.calls == same.calls


def test_a_known_or_stated_order_has_no_variants(rng):
    x, w = halves(rng, (8, 64), (64, 64))
    for run in emulate("h100"), emulate("t4", plan="triton"):
        with run:
            functional.linear(x, w)
        assert not run.unknown
        assert run.variants() == []
    with emulate("h100", variant=1) as run:
        functional.linear(x, w)
    assert run.evidence == {"recorded": 1}
    assert not run.verdict
    with pytest.raises(ValueError, match="from 0 to 1000, not -1"):
        run.variants(-1)


@pytest.mark.parametrize(
    ("gpu", "function", "shapes"),
    [
        ("a100", functional.conv2d, [(4, 96, 4, 4), (16, 96, 3, 3)]),
        (
            "mi300x",
            lambda x, kv: functional.scaled_dot_product_attention(x, kv[: len(x)], kv[: len(x)]),
            [(4, 2, 1, 32), (4, 2, 300, 32)],
        ),
    ],
)
def test_variants_change_convolutions_and_attention(rng, gpu, function, shapes):
    x, w = halves(rng, *shapes)
    run = emulate(gpu)
    assert not changes_with_the_batch(run, lambda x: function(x, w), x)
    assert any(changes_with_the_batch(each, lambda x: function(x, w), x) for each in run.variants())


def test_a_variant_convolves_a_lone_image_without_tf32(rng):
    x, w = (each.float() / 3 for each in halves(rng, (2, 32, 4, 4), (16, 32, 3, 3)))
    with emulate("a100", variant=1) as run:
        functional.conv2d(x[:1], w)
        functional.conv2d(x, w)
    assert [call.formats[0] for call in run.calls] == ["f32", "tf32"]


def test_the_manual_has_the_recorded_figures():
    page = (ROOT / "docs/results/drift.md").read_text()
    for row in ranges.summary(RECORDED):
        assert f"| {' | '.join(row)} |" in page


def test_an_h100s_drift_lies_in_the_range_without_its_table():
    """The card's outputs come from its table, and its digests confirm them."""
    checked = 0
    for case in RECORDED:
        if "network" in case or not case["withheld"]["card"]["share"]:
            continue
        sizes = case["m"], case["other_m"]
        if case.get("batch", 1) * case["n"] * case["k"] * max(*sizes, 16) > 1e6:
            continue
        with emulate("h100"):
            outputs = [range_products.in_batches(case, size, "cpu") for size in sizes]
        assert [sha256(x)[:16] for x in outputs] == case["sha256"]
        assert ranges.product_holds(range_products.judge(case, outputs, "hopper")), case
        checked += 1
    assert checked == 15
