"""tcemu.drift and tcemu.compare, against exact fractions and NumPy."""

import json
import locale
import pickle
import subprocess
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tcemu
from bits import integers


@pytest.fixture
def wide(rng):
    return rng.standard_normal((12, 96), np.float32), rng.standard_normal((96, 10), np.float32)


@pytest.fixture
def halves(wide):
    return tuple(x.astype(np.float16) for x in wide)


def exact(a, b):
    fractions = np.vectorize(lambda x: Fraction(float(x)), otypes=[object])
    return fractions(a) @ fractions(b)


def relative(values, references):
    errors = np.vectorize(lambda x, y: float(Fraction(x) - y))(values.astype(object), references)
    return np.linalg.norm(errors) / np.linalg.norm(references.astype(float))


def ranks(x):
    bits = 8 * x.itemsize - 1
    codes = x.view(f"u{x.itemsize}").astype(object)
    return np.where(codes >> bits, -(codes % 2**bits), codes)


@pytest.mark.parametrize(
    "dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
def test_ulps_count_the_codes_between(rng, dtype):
    size = np.dtype(dtype).itemsize
    x, y = rng.integers(0, 256, (2, 2000 * size), np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    distances = sorted(abs(ranks(x) - ranks(y)))
    found = tcemu.compare(x, y)
    wanted = [distances[-(-len(x) * percent // 100) - 1] for percent in (50, 99, 100)]
    assert [found.median_ulps, found.p99_ulps, found.max_ulps] == wanted
    assert found.differing == np.count_nonzero(distances)


def test_wider_references_are_rounded_once_to_even():
    values = np.arange(0x7BFF, dtype=np.uint16).view(np.float16)
    ties = (values[1:].astype(float) + values[:-1].astype(float)) / 2
    references = np.concatenate([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    assert tcemu.compare(references.astype(np.float16), references).differing == 0


def test_the_error_is_split_by_its_source(wide):
    a, b = wide
    run = tcemu.drift(a, b, gpus="a100", in_format="bf16").runs["a100"]
    whole, rounded = exact(a, b), exact(*(x.astype(ml_dtypes.bfloat16) for x in wide))
    sums = tcemu.matmul(a, b, gpu="a100", in_format="bf16")
    output = sums.astype(ml_dtypes.bfloat16).astype(np.float32)
    wanted = {
        "accumulator": relative(sums, whole),
        "output": relative(output, whole),
        "input_rounding": relative(rounded, whole),
        "accumulation": relative(sums, rounded),
        "output_rounding": relative(output, exact(sums, np.eye(10))),
    }
    assert {name: getattr(run, name).relative for name in wanted} == pytest.approx(wanted, 1e-9)
    assert (run.accumulator.format, run.output.format) == ("f32", "bf16")


def test_pairs_agree_with_matmul_and_their_tolerances_hold(halves):
    report = tcemu.drift(*halves, gpus=["v100", "h100", "mi300x"], out_format="f32")
    assert len(report.pairs) == 3
    for pair in report.pairs:
        x, y = (tcemu.matmul(*halves, gpu=gpu) for gpu in pair.labels)
        assert pair.output.differing == np.count_nonzero(x != y) > 0
        assert np.allclose(x, y, report.rtol, report.atol)
        assert np.allclose(y, x, pair.output.rtol, pair.output.atol)
        assert not np.allclose(y, x, pair.output.rtol / 4, pair.output.atol / 4)


def test_a_small_output_one_step_off_needs_no_atol():
    found = tcemu.compare(np.float16([100, 1]), np.float16([100, 1 + 2**-10]))
    assert (found.rtol, found.atol) == (pytest.approx(1e-3), 0)


def test_truncation_shows_as_bias(wide):
    runs = tcemu.drift(*wide, gpus="h100", plans=["triton", "chain"]).runs
    assert runs["h100 triton"].input_rounding.bias < -5e-4
    assert abs(runs["h100 chain"].input_rounding.bias) < 1e-4


def test_labels_name_what_varies(wide):
    formats = [np.float16, ("e4m3", "e5m2")]
    report = tcemu.drift(*wide, gpus="h100", in_formats=formats, acc_formats=["f32", "f16"])
    assert list(report.runs) == [
        f"h100 {inputs} acc={acc}" for inputs in ("f16", "e4m3,e5m2") for acc in ("f32", "f16")
    ]
    assert report.runs["h100 e4m3,e5m2 acc=f16"].instruction == "wgmma.m64n8k32.f16.e4m3.e5m2"


def test_quantising_counts_as_input_rounding(wide):
    a, b = wide
    run = tcemu.drift(a, b, gpus="b200", in_formats=["f16", "mxfp4"]).runs["b200 mxfp4"]
    pair = tcemu.quantize(a, "mxfp4"), tcemu.quantize(b, "mxfp4", axis=-2)
    rounded = exact(*(each.dequantize() for each in pair))
    assert run.input_rounding.relative == pytest.approx(relative(rounded, exact(a, b)))
    assert tcemu.drift(*pair, gpus="b200").runs["b200"].input_rounding.differing == 0


def test_default_gpus_without_the_format_are_left_out(wide):
    report = tcemu.drift(*wide, in_format="bf16")
    assert report.left_out == ("v100", "t4")
    assert list(report.runs) == ["a100", "h100", "b200", "mi300x"]


def test_a_default_gpu_whose_fallback_would_overflow_is_left_out_and_a_named_one_refused(wide):
    a, b = wide
    a[3, 5] = 1e6
    report = tcemu.drift(a, b)
    assert report.left_out == ("v100", "t4")
    assert "Left out, as the data does not fit" in str(report)
    with pytest.raises(ValueError, match="does not fit f16"):
        tcemu.drift(a, b, gpus=["h100", "v100"])


def test_a_report_is_pickled_with_its_text_and_its_labels(halves):
    report = tcemu.drift(*halves, gpus="t4", observed={7: np.zeros((12, 10), np.float16)})
    again = pickle.loads(pickle.dumps(report))
    assert (again, str(again)) == (report, str(report))
    assert again.between("t4", 7).output.differing == 120
    assert "_text" not in json.loads(report.to_json())


def test_ulps_beyond_a_signed_integer_stay_exact():
    x = np.float64([[1e300]])
    report = tcemu.drift(x, np.ones((1, 1)), gpus="h100", observed=-x)
    assert report.pairs[0].output.max_ulps == 2 * int(x.view(np.int64).item()) > 2**63


def test_reports_ignore_a_locale_with_a_decimal_comma(halves, tmp_path, monkeypatch):
    def reports():
        found = tcemu.drift(*halves, gpus=["v100", "t4"])
        wrong = np.full((12, 10), 0.1, np.float32)
        nearest = tcemu.explain(*halves, observed=wrong, gpus="v100")
        trace = tcemu.trace(*halves)
        return found, str(found), nearest, str(nearest), trace.steps, str(trace)

    # localedef complains of the categories that are missing, and writes this one all the same.
    numeric = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    command = ["localedef", "--force", tmp_path / "comma"]
    subprocess.run(command, input=numeric, text=True, capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    wanted, before = reports(), locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert locale.localeconv()["decimal_point"] == ","
        assert reports() == wanted
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def test_own_runs_and_observed_results(halves):
    mine = {"unit": tcemu.unit("v100").replace(fraction_bits=18)}
    card = tcemu.matmul(*halves, gpu="t4", out_format="f16")
    report = tcemu.drift(*halves, gpus="t4", runs={"mine\x1b": mine}, observed={"card": card})
    assert report.runs["mine\x1b"].evidence == "assumed"
    assert report.between("card", "t4").output.differing == 0
    assert report.between("card", "mine\x1b").output.differing > 0
    assert report.runs["card"].accumulator is None
    assert "\x1b" not in str(report)
    assert json.loads(report.to_json())["runs"]["card"]["observed"]


def test_a_librarys_plan_is_chosen_for_the_output_format(rng):
    x, w = (tcemu.convert(rng.standard_normal((n, 3072)), "bf16") for n in (8, 768))
    report = tcemu.drift(
        x, w.T, gpus="h100", plans=["cublas", "chain,split_chunk=1536"], samples=64
    )
    assert report.runs["h100 cublas"].plan_evidence == "recorded"
    assert report.pairs[0].accumulator.differing == 0


def test_a_sweep_is_the_drift_of_each_first_part(halves):
    a, b = halves
    sweep = tcemu.drift_sweep(a, b, gpus=["v100", "h100"], k=[7, 96])
    each = [tcemu.drift(a[:, :k], b[:k], gpus=["v100", "h100"]) for k in (7, 96)]
    assert list(sweep) == each
    assert list(map(str, sweep)) == list(map(str, each))


def test_a_huge_product_is_sampled(rng):
    a = np.broadcast_to(integers(rng, 64), (10**6, 64))
    report = tcemu.drift(a, a.T, gpus="h100", samples=400)
    assert (report.compared, report.runs["h100"].output.differing) == (400, 0)
    assert "a sample of 400 of the 1000000000000 outputs" in str(report)


def test_batches_vectors_and_tensors(rng):
    torch = pytest.importorskip("torch")
    a, b = torch.randn(2, 1, 3, 40).half(), torch.randn(5, 40, 4).half()
    for left, right in (a, b), (a, b[0, :, 0]), (a[0, 0, 0], b):
        card = tcemu.matmul(left, right, gpu="v100")
        report = tcemu.drift(left, right, gpus="v100", out_format="f32", observed=card)
        assert (report.compared, report.pairs[0].output.differing) == (card.numel(), 0)


def test_overflow_is_counted_apart():
    a = np.full((2, 64), 100, np.float16)
    report = tcemu.drift(a, a.T, gpus="v100", acc_formats=["f16", "f32"], out_format="f32")
    assert [run.output.nonfinite for run in report.runs.values()] == [4, 0]
    assert "4 outputs differ from the exact ones by an infinity or a NaN" in str(report)


def test_progress_rises_to_one_and_may_cancel(halves):
    seen = []
    tcemu.drift(*halves, progress=seen.append)
    assert seen == pytest.approx(sorted(seen))
    assert seen[-1] == pytest.approx(1)
    with pytest.raises(ZeroDivisionError):
        tcemu.drift(*halves, progress=lambda _: 1 / 0)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"gpus": ["h100", "z80"]}, ValueError, "z80"),
        ({"gpus": "v100", "in_format": "bf16"}, ValueError, "bf16"),
        ({"plan": "nonsense"}, ValueError, "nonsense"),
        ({"plans": ["bare", "nonsense"]}, ValueError, "nonsense"),
        ({"runs": {"mine": {"gpu": "t4", "kernel": "abacus"}}}, ValueError, "abacus"),
        ({"runs": {"mine": {"gpu": "t4", "k_limit": 4}}}, TypeError, "k_limit"),
        ({"samples": 0}, ValueError, "samples"),
        ({"seed": -1}, ValueError, "seed"),
        ({"plan": "chain", "plans": ["bare"]}, TypeError, "not both"),
        ({"runs": {"mine": {}}}, ValueError, "needs a gpu"),
        ({"observed": np.zeros((10, 12))}, ValueError, "shape"),
        ({"observed": {"h100": np.zeros((12, 10))}}, ValueError, "both labelled"),
        ({"colour": 1}, TypeError, "colour"),
    ],
)
def test_bad_options_are_named(halves, options, error, words):
    with pytest.raises(error, match=words):
        tcemu.drift(*halves, **options)


def test_bad_shapes_are_named(halves):
    a, b = halves
    with pytest.raises(ValueError, match="empty"):
        tcemu.drift(a[:0], b)
    with pytest.raises(ValueError, match="from 1 to the product's, 96"):
        tcemu.drift_sweep(a, b, k=[97])
