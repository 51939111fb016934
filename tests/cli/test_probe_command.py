"""`tcemu probe`, on models, on hypotheses, and on a mock card."""

import json
import os

import numpy as np
import pytest

NVIDIA = ["volta", "turing", "ampere", "ada", "hopper", "blackwell", "rtx-blackwell"]
AMD = ["cdna1", "cdna2", "cdna3", "rdna3", "rdna4"]


def values(report):
    return {name: finding["value"] for name, finding in report["findings"].items()}


@pytest.mark.parametrize(
    ("options", "block_size", "fraction_bits"),
    [
        ("--gpu v100", 4, 23),
        ("--gpu t4", 8, 24),
        ("--gpu v100 --set block_size=7 --set fraction_bits=19", 7, 19),
        ("--gpu b200 --in e2m1,e3m2", 32, 25),
        ("--gpu rtx5090 --instruction mma.m16n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.f32.ue4m3", 64, 35),
        ("--gpu rdna3 --in bf16 --acc bf16", 2, 24),
        ("--gpu b200 --in e2m1 --set c_join=after-step", 32, None),
        ("--gpu mi100", 4, None),
    ],
)
def test_json_has_the_two_numbers_at_its_top(tcemu, options, block_size, fraction_bits):
    report = tcemu.json("probe", options)
    assert (report["block_size"], report["fraction_bits"]) == (block_size, fraction_bits)
    assert report["recovered"]


def test_a_floor_that_only_scales_reach_is_found(tcemu):
    report = tcemu.json(
        "probe --gpu b200 --instruction tcgen05.m128n8k64.mxf4.2x.f32.e2m1.e2m1.ue8m0"
    )
    assert values(report)["exponent_floor"] == "-139"
    assert report["findings"]["exponent_floor"]["witnesses"][0]["scale_a"]


def test_a_proof_can_be_run_with_gemm(tcemu):
    witnesses = tcemu.json("probe --gpu v100")["findings"]["non_monotonic"]["witnesses"]
    results = []
    for each in witnesses:
        np.save("a.npy", np.float16([each["a"]]))
        np.save("b.npy", np.float16([each["b"]]).T)
        np.save("c.npy", np.float32([[each["c"]]]))
        results.append(tcemu.values("gemm --gpu v100 a.npy b.npy c.npy").item())
    assert results == [each["d"] for each in witnesses]
    assert witnesses[0]["c"] < witnesses[1]["c"]
    assert results[0] > results[1]


def test_the_unit_file_is_read_back(tcemu, rng):
    change = "--gpu v100 --set block_size=3 --set term_rounding=down"
    tcemu("probe", change, "-o unit.json")
    np.save("a.npy", rng.standard_normal((12, 12)).astype(np.float16))
    found, changed, plain = (
        tcemu.values("gemm", unit, "a.npy a.npy").tobytes()
        for unit in ("--unit unit.json", change, "--gpu v100")
    )
    assert found == changed != plain
    assert values(tcemu.json("probe --unit unit.json"))["term_rounding"] == "down"


def test_several_gpus_give_a_table(tcemu):
    rows = [line.split() for line in tcemu("probe --gpu v100,t4").stdout.splitlines()]
    assert rows[0] == ["finding", "v100", "t4"]
    assert ["block_size", "4", "8"] in rows
    report = tcemu.json("probe --gpu t4 --gpu v100 --acc f16")
    assert report["block_size"] is None
    assert [each["fraction_bits"] for each in report["probes"]] == [24, 23]


@pytest.mark.slow
@pytest.mark.parametrize("gpu", NVIDIA + AMD)
def test_every_instruction_of_every_model_is_recovered(tcemu, gpu):
    assert all(each["recovered"] for each in tcemu.json("probe --all --gpu", gpu)["probes"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--gpu v1000", "v1000"),
        ("--gpu h100 --in s8", "floating-point"),
        ("--gpu v100 --set colour=1", "colour"),
        ("--gpu v100 --all --instruction wgmma", "no floating-point instruction"),
        ("--gpu v100,t4 -o unit.json", "one unit"),
        ("--gpu v100 -o missing/unit.json", "missing"),
        ("--live --gpu v100", "--live"),
        ("--fttn --in f16", "--fttn"),
    ],
)
def test_bad_requests_name_their_cause(tcemu, options, words):
    tcemu.refuses("probe", options, saying=words)


@pytest.fixture
def live(tcemu):
    """Runs tcemu beside a mock driver, whose card computes as a model does."""

    def run(*arguments, status=0, **card):
        mock = {f"MOCK_{key.upper()}": str(value) for key, value in card.items()}
        mock["LD_LIBRARY_PATH"] = str(tcemu.path.parent / "tests" / "mock")
        return tcemu(*arguments, status=status, env=os.environ | mock)

    return run


def test_without_a_card_it_says_so(live):
    assert "no NVIDIA GPU found" in live("probe --live", status=2, sm=0).stderr


def test_a_card_that_is_its_model_passes(live):
    report = json.loads(live("probe --live --in bf16 --json", sm=90, model="hopper").stdout)
    assert (report["block_size"], report["fraction_bits"]) == (16, 25)
    assert values(report)["exponent_floor"] == "-133"
    assert report["model_mismatches"] == 0


def test_a_card_unlike_its_model_is_described(live):
    card = {"sm": 70, "model": "volta", "key": "fraction_bits", "value": 26}
    report = json.loads(live("probe --live --json", status=1, **card).stdout)
    assert (report["block_size"], report["fraction_bits"]) == (4, 26)
    assert report["model_mismatches"] > 0


def test_a_card_without_a_model_is_probed(live):
    report = json.loads(live("probe --live --json", sm=73, model="volta").stdout)
    assert (report["block_size"], report["fraction_bits"]) == (4, 23)
    assert "model" not in report


def test_a_card_settles_what_fit_leaves_open(tcemu, live):
    card = {"sm": 70, "model": "volta", "key": "nan", "value": "quiet"}
    live("record --instruction mma.m8n8k4.f32.f16.f16.f32 --cases 1 -o first", **card)
    assert "nan" in tcemu.json("fit first --inputs next.safetensors")["open"]
    live("record next.safetensors -o second", status=1, **card)
    report = tcemu.json("fit first second")
    assert "nan" not in report["open"]
    assert report["unit"]["nan"] == "quiet"
