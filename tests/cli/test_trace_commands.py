"""tcemu trace, exceptions and inject."""

import numpy as np
import pytest

OPERANDS = "--gpu v100 a.npy b.npy"


def save(a, b):
    np.save("a.npy", np.float16(a))
    np.save("b.npy", np.float16(b))


def test_trace_reports_what_falls_off(tcemu):
    # Fasi et al., PeerJ CS 2021: a V100 gives 2.
    save([1, 1], [2, 3 * 2.0**-24])
    report = tcemu.json("trace", OPERANDS)
    assert report["d"] == {"format": "f32", "value": 2, "bits": "0x40000000"}
    term = report["steps"][0]["terms"][2]
    assert (term["k"], term["value"]["exact"], term["kept"]["value"]) == (1, "0x1.8p-23", 0)


@pytest.mark.parametrize(
    "options",
    [
        "--gpu h100 --plan cublas",
        "--gpu mi300x --plan splits=3 --alpha 0.3",
        "--gpu sm_120 --in nvfp4",
    ],
)
def test_trace_ends_in_gemms_bits(tcemu, rng, options):
    save(rng.normal(size=(2, 3, 96)), rng.normal(size=(96, 4)))
    d = tcemu.json("gemm a.npy b.npy", options)["d"]["bits"]
    assert tcemu.json("trace a.npy b.npy --at 1,2,3", options)["d"]["bits"] == d[1][2][3]


def test_an_operand_that_is_broadcast_over_part_of_the_batch_counts_once(tcemu):
    a = np.ones((2, 1, 3, 8))
    a[1, 0, 2, 6] = np.inf
    save(a, np.ones((4, 8, 5)))
    first = tcemu.json("exceptions", OPERANDS)["first"]
    assert [first[key] for key in ("site", "count", "total", "batch")] == ["a", 1, 48, 4]


def test_exceptions_reports_the_first_place_and_writes_the_result(tcemu):
    a = np.zeros((2, 3, 8))
    a[1, 2] = 100
    save(a, np.full((8, 4), 100))
    report = tcemu.json("exceptions", OPERANDS, "--acc f16 -o d.npy")
    assert report["first"] == report["records"][0]
    assert report["first"] == {
        "site": "sum",
        "stage": "sum",
        "kind": "overflow",
        "flow": "appeared",
        "count": 4,
        "total": 24,
        "batch": 1,
        "row": 2,
        "column": 0,
        "block": 1,
        "first_k": 4,
        "last_k": 7,
    }
    assert np.isinf(np.load("d.npy")).sum() == 4
    assert tcemu("exceptions", OPERANDS).stdout.endswith("No exceptions.\n")


def test_inject_lists_the_outputs_that_change(tcemu):
    save(np.ones((3, 2)), np.ones((2, 2)))
    report = tcemu.json(
        "inject", OPERANDS, "--fault b,bit=15,k=1,column=1,row=all --show 2 -o d.npy"
    )
    assert (report["changed"], report["outputs"]) == (3, 6)
    assert [(each["row"], each["faulty"]["value"]) for each in report["changes"]] == [
        (0, 0),
        (1, 0),
    ]
    assert np.load("d.npy").tolist() == [[2, 0]] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trace --at 1", "ROW,COLUMN"),
        ("trace --at 0,1", "no output"),
        ("trace --draw 1", "no block 1"),
        ("inject", "give a --fault"),
        ("inject --fault a", "which bit"),
        ("inject --fault c,bit=1", "accumulator"),
        ("inject --fault a,bit", "name=value"),
        ("inject --fault a,bit=1,stuck=2", "stuck"),
        ("exceptions --fault a,bit=1,lane=2", "column"),
        ("exceptions --fault a,bit=1,row=1", "at row 1"),
    ],
)
def test_bad_usage_is_refused(tcemu, line, message):
    save([1, 1], [1, 1])
    tcemu.refuses(line, OPERANDS, saying=message)
