"""tcemu.testing, on an H100's own outputs and on spoilt ones."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import tcemu
from tcemu.testing import assert_matmul, assert_same_bits

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "explain_h100.py"))


@pytest.fixture(scope="module")
def split_product():
    """A, B and what an H100 returned for them, which it summed in two halves."""
    a, b, _, d = EXAMPLE["real_product"](EXAMPLE["recorded_calls"]()[EXAMPLE["SPLIT_K"]])
    return a, b, d


def failure(assertion, *arguments, **options):
    with pytest.raises(AssertionError) as caught:
        assertion(*arguments, **options)
    return str(caught.value)


def test_the_cards_output_passes_under_its_plan_and_when_widened(split_product):
    a, b, d = split_product
    assert_matmul(d, a, b, gpu="h100", plan="cublas")
    assert_matmul(d.astype(np.float32), a, b, gpu="h100", plan="cublas", out_format="bf16")


def test_a_failure_names_the_plan_that_the_card_took(split_product):
    a, b, d = split_product
    message = failure(assert_matmul, d, a, b, gpu="h100")
    assert "(recorded) in one chain" in message
    assert "These give all 6144 outputs exactly" in message
    assert "chain,split_chunk=1536" in message


def test_one_wrong_bit_fails_and_is_shown(split_product):
    a, b, d = split_product
    wrong = EXAMPLE["perturbed"](d)
    codes = [f"(0x{x.view(np.uint16)[4, 384]:04x})" for x in (wrong, d)]
    first, second, _ = failure(
        assert_matmul, wrong, a, b, gpu="h100", plan="cublas", explain=False
    ).splitlines()
    assert first == "1 of 6144 bf16 values differ: by at most 1 ULP."
    assert second.startswith("The first, at [4, 384], is ")
    assert second.index(codes[0]) < second.index(codes[1])


def test_another_gpu_is_named_only_if_it_fits(rng):
    a, b, bias = (torch.from_numpy(rng.standard_normal(s)).half() for s in [(8, 64), (64, 8), 8])
    d = tcemu.matmul(a, b, gpu="v100", bias=bias)
    assert "volta" in failure(assert_matmul, d, a, b, gpu="h100", bias=bias)
    message = failure(assert_matmul, d, a, b, gpu="h100")
    assert "None gives every output" in message
    assert "volta" not in message


def test_a_result_that_would_broadcast_fails():
    ones = np.ones((2, 2), np.float16)
    message = failure(assert_matmul, 2 * ones[0], ones, ones, gpu="t4")
    assert message == "The result is f16 [2], not f16 [2, 2]."


@pytest.mark.parametrize(
    ("actual", "expected", "says"),
    [
        (np.float32(0.0), np.float32(-0.0), "1 only in the sign of a zero"),
        (*np.array([0x7E00, 0x7FFF], np.uint16).view(np.float16), "(0x7e00) where nan (0x7fff)"),
        (np.float32([1, 1]), np.float32([1, np.inf]), "1 where one of the two is not finite"),
        (torch.ones(2).half(), torch.ones(2).bfloat16(), "is f16 [2], not bf16 [2]"),
        (torch.ones(2).long(), torch.ones(2).double(), "is int64 [2], not f64 [2]"),
        (torch.tensor([[1, 2], [3, 4]]).T, np.array([[1, 3], [5, 4]]), "[1, 0], is 2 where 5"),
    ],
)
def test_what_differs_is_said(actual, expected, says):
    assert says in failure(assert_same_bits, actual, expected)


def test_equal_bits_pass_in_any_container_and_layout():
    x = torch.tensor([[float("nan"), -0.0], [1, 2]], dtype=torch.bfloat16, requires_grad=True)
    assert_same_bits(x.T, x.T.contiguous())
    assert_same_bits(x.float(), x.detach().float().numpy())
    assert_same_bits(np.empty((0, 3)), torch.empty(0, 3, dtype=torch.float64))
