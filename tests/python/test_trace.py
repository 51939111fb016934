"""trace, exceptions and inject in Python. The C suites test the library."""

import json
from fractions import Fraction

import numpy as np
import pytest

import tcemu
from tcemu import Fault

# Fasi et al., PeerJ CS 2021: a V100 gives 2, and so does a T4.
ROUNDS_DOWN = np.float16([1, 1]), np.float16([2, 3 * 2.0**-24])


def events(found):
    return [(each.site, each.kind, each.flow, each.count, each.total, each.index) for each in found]


def test_steps_hold_what_falls_off():
    for gpu, kept in ("v100", 0), ("t4", 2.0**-23):
        block, store = tcemu.trace(*ROUNDS_DOWN, gpu=gpu).steps
        assert (block.operation, block.exponent, block.format, block.rounding) == (
            "align",
            1,
            "f32",
            "toward-zero",
        )
        assert [(term.k, term.value, term.kept) for term in block.terms] == [
            (None, 0, 0),
            (0, 2, 2),
            (1, 3 * 2.0**-24, kept),
        ]
        assert (block.sum, block.result, store.terms[0].step, store.result) == (2 + kept, 2, 0, 2)


def test_a_number_beyond_f64_is_a_fraction():
    x = 1 + 2.0**-52
    trace = tcemu.trace([x], [x], gpu="fma", in_format="f64")
    assert trace.steps[0].sum == Fraction(x) ** 2
    assert trace.value == 1 + 2.0**-51
    assert Fraction(json.loads(json.dumps(trace.to_dict()))["steps"][0]["sum"]) == Fraction(x) ** 2


def test_a_term_shows_the_input_cast():
    trace = tcemu.trace(np.float32([1025.5]), np.float32([1]), gpu="h100", plan="chain")
    term = trace.steps[0].terms[1]
    assert (term.stored_a, term.a) == (1025.5, 1026)
    assert "a was 1025.5" in str(trace)


@pytest.mark.parametrize(
    "options",
    [
        {"gpu": "h100", "in_format": "bf16", "plan": "cublas", "out_format": "bf16"},
        {"gpu": "mi300x", "in_format": "e4m3fnuz", "plan": "deepgemm,splits=2", "scale_a": 0.3},
        {"gpu": "rtx 5090", "in_format": "nvfp4"},
        {"gpu": "rtx 5090", "in_format": "mxfp8"},
    ],
)
def test_any_output_of_a_broadcast_batch_is_matmuls(rng, options):
    a, b = rng.normal(size=(2, 1, 3, 160)).astype("f4"), rng.normal(size=(4, 160, 5)).astype("f4")
    options = {**options, "bias": rng.normal(size=5).astype("f4")}
    d = tcemu.matmul(a, b, **options)
    for at in (0, 0, 0, 0), (1, 2, 0, 3), (-1, -1, -1, -1):
        assert tcemu.trace(a, b, at=at, **options).bits == d.view(f"u{d.itemsize}")[at]


def test_at_indexes_the_result_of_vectors_too():
    matrix, vector = np.float16([[1, 2], [3, 4]]), np.float16([1, 10])
    assert tcemu.trace(matrix, vector, at=1).value == 43
    assert tcemu.trace(vector, matrix, at=1).value == 42
    for at in 1, (2, 0), (0, 0, 0):
        with pytest.raises(IndexError, match="no output"):
            tcemu.trace(matrix, matrix, at=at)


def test_draw_takes_block_numbers():
    trace = tcemu.trace(np.ones(40, "f2"), np.ones(40, "f2"))
    for blocks, count in (None, 1), (3, 1), (range(4), 4), ("all", 10), ([], 0):
        assert trace.draw(blocks).count("align to") == count
    with pytest.raises(ValueError, match="no block 10"):
        trace.draw(10)


def drawn_lines(trace, blocks):
    return [" ".join(line.split()) for line in trace.draw(blocks).splitlines()]


def test_a_drawing_names_the_steps_of_a_plan():
    a, plan = np.ones((1, 64), "f2"), "chain,splits=2,promotion=16"
    options = {"alpha": 0.5, "bias": np.float16([3]), "out_format": "f16"}
    assert drawn_lines(tcemu.trace(a, a.T, gpu="h100", plan=plan, **options), "none")[4:] == [
        "s4 block 3, k 48 to 63 16",
        "s5 add s3 and s4 as f32 32",
        "s6 add s2 and s5 as f32 64",
        "s7 load bias as f32 3",
        "s8 add s7 and s6 x 0.5 as f32 35",
        "s9 store s8 as f16 35",
        "",
        "D = 35 (f16 0x5060)",
    ]


def test_a_drawing_shows_faults_and_exceptions():
    # The first block gives 30, in which bit 20 is worth 2.
    a = np.float16([1, 2, 3, 4])
    lines = drawn_lines(tcemu.trace(a, a, faults=Fault("accumulator", 20)), "all")
    assert f"s1 f32 28 + 1.11{'0' * 21}| bits 0x100000 differ" in lines
    lines = drawn_lines(tcemu.trace(100 * a, 100 * a, acc_format="f16", alpha=0.5), "all")
    assert any(line.endswith("| overflow, infinity appeared") for line in lines)
    assert "s1 multiply s0 x 0.5 as f32 inf infinity propagated" in lines


def test_a_broadcast_operand_counts_once():
    a, b = np.ones((2, 1, 3, 8), "f4"), np.ones((4, 8, 5), "f4")
    a[1, 0, 2, 6] = 1e5
    b[3, 1, 4] = 2.0**-20
    found = tcemu.exceptions(a, b, gpu="v100")
    assert events(found) == [
        ("a", "overflow", "appeared", 1, 48, (1, 0, 2, 6)),
        ("a", "infinity", "appeared", 1, 48, (1, 0, 2, 6)),
        ("b", "subnormal", "appeared", 1, 160, (3, 1, 4)),
        ("sum", "infinity", "propagated", 20, 120, (1, 0, 2, 0)),
        ("output", "infinity", "propagated", 20, 120, (1, 0, 2, 0)),
    ]
    assert str(found.first()) == "overflow appeared in the input cast, at a[1, 0, 2, 6]"
    first = found.first(stage="sum")
    assert (first.block, first.first_k, first.last_k) == (1, 4, 7)
    assert found.count("infinity", site=("a", "sum")) == 21
    assert found.first("nan") is None
    assert np.isinf(found.result).sum() == 20
    assert json.loads(json.dumps(found.to_dict()))["first"]["site"] == "a"


def test_a_misspelt_filter_is_refused():
    found = tcemu.exceptions([1.0], [1.0])
    assert (str(found), found.result) == ("No exceptions.", 1)
    with pytest.raises(ValueError, match="kind is one of"):
        found.count("inf")
    with pytest.raises(TypeError, match="no field"):
        found.count(where="sum")


def test_an_empty_product_has_no_exceptions():
    for a, b in ((0, 4), (4, 2)), ((2, 0), (0, 2)), ((0, 3, 2, 4), (4, 2)):
        assert not tcemu.exceptions(np.ones(a, "f2"), np.ones(b, "f2"))


def test_progress_can_cancel():
    def stop(_fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tcemu.exceptions([1.0], [1.0], progress=stop)


def test_a_fault_strikes_only_the_output_that_it_names():
    a, b = np.ones((2, 3, 2, 8), "f2"), np.ones((8, 2), "f2")
    fault = Fault("accumulator", 31, k=2, row=1, batch=4)
    wanted = np.full((2, 3, 2, 2), 8, "f4")
    wanted[1, 1, 1, 0] = -4 + 4
    assert np.array_equal(tcemu.inject(a, b, faults=fault), wanted)
    assert np.array_equal(tcemu.exceptions(a, b, faults=[fault]).result, wanted)
    assert tcemu.trace(a, b, at=(1, 1, 1, 0), faults=fault).value == 0
    assert tcemu.trace(a, b, at=(0, 1, 1, 0), faults=fault).value == 8
    every = Fault("b", 15, stuck=1, k="all", row="all", column="all", batch="all")
    assert (tcemu.inject(a, b, faults=every) == -8).all()


def test_what_a_fault_makes_has_appeared():
    found = tcemu.exceptions([1.0], [1.0], faults=Fault("a", 14))
    assert events(found)[0] == ("sum", "infinity", "appeared", 1, 1, (0, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "sum"}, "one of a, b"),
        ({"bit": 16}, "bits 0 to 15"),
        ({"bit": 2**32}, "no bit"),
        ({"stuck": 2}, "stuck is"),
        ({"row": -1}, "index from 0"),
        ({"k": "every"}, "index from 0"),
        ({"k": 1}, "at k 1"),
        ({"batch": 1}, "at batch 1"),
    ],
)
def test_a_bad_fault_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        tcemu.inject([1.0], [1.0], faults=Fault(**{"target": "a", "bit": 0, **arguments}))
