"""The ways in which PyTorch can slip past an emulation, or alter it, without a word."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.testing._internal.two_tensor import TwoTensor

from bits import assert_same_bits
from tcemu.torch import NativeProductError, emulate

ATTENTION = "scaled_dot_product_attention"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def bf16(*shape):
    return torch.randn(shape).bfloat16()


def operand_formats(run):
    return {call.formats[0] for call in run.calls}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: functional.linear(x, w, w[0]),
        lambda x, w: functional.linear(x.transpose(0, 1), w),
        lambda x, w: x @ w,
        lambda x, w: torch.einsum("abc,dc->abd", x, w),
        lambda x, w: functional.conv2d(x, w.view(8, 2, 2, 2)),
        lambda x, w: functional.scaled_dot_product_attention(x, w, w),
        lambda x, w: torch.linalg.matrix_power(w, 3),
    ],
)
def test_inference_mode_changes_nothing(function, autocast):
    x, w = torch.randn(2, 3, 8), torch.randn(8, 8)
    # matmul folds its batch for a weight that needs gradients, as a cast one does in no_grad only.
    w.requires_grad_(not autocast)
    outcomes = []
    for mode in torch.no_grad, torch.inference_mode:
        with mode(), emulate("h100", strict=True) as run, torch.autocast("cpu", enabled=autocast):
            outcomes.append((function(x, w), run.calls))
    assert outcomes[0][1] == outcomes[1][1] != {}
    assert_same_bits(outcomes[0][0], outcomes[1][0])


def test_the_fast_paths_of_attention_and_encoder_layers_are_emulated():
    layer = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 1).bfloat16().eval(), bf16(2, 3, 16)
    padding = torch.tensor([[False, False, True]] * 2)
    with torch.no_grad(), emulate("h100", strict=True) as run:
        y = encoder(x, src_key_padding_mask=padding)
        assert run.emulated == {"addmm": 3, ATTENTION: 4, "_addmm_activation": 1}
        encoder.layers[0].self_attn(x, x, x)
        assert (run.emulated["mm"], run.emulated["bmm"], run.emulated["addmm"]) == (1, 2, 4)
    assert not y[:, 2].any()
    assert operand_formats(run) == {"bf16"}


@pytest.mark.parametrize("options", [{"dropout_p": 0.1}, {"attn_mask": nn.Parameter(bf16(3, 3))}])
def test_attention_is_not_widened_where_the_cpu_would_take_the_math_back_end(options):
    x = bf16(1, 2, 3, 8)
    with emulate("h100", strict=True) as run:
        functional.scaled_dot_product_attention(x, x, x, **options)
    assert operand_formats(run) == {"bf16"}


def test_the_math_back_end_widens_if_asked_for_as_on_the_gpu():
    x = bf16(1, 2, 3, 8)
    with sdpa_kernel(SDPBackend.MATH), emulate("h100", strict=True) as run:
        functional.scaled_dot_product_attention(x, x, x)
    assert (run.emulated, operand_formats(run)) == ({"bmm": 2}, {"f32"})


@pytest.mark.parametrize(
    ("kind", "name"), [(nn.LSTM, "lstm"), (nn.GRU, "gru"), (nn.RNN, "rnn_tanh")]
)
def test_recurrent_layers_do_not_go_to_mkldnn(kind, name):
    layer, x = kind(4, 4), torch.randn(3, 2, 4)
    with emulate("h100", strict=True) as run:
        layer(x)[0].sum().backward()
        with torch.inference_mode():
            layer(x)
    assert set(run.emulated) == {name}
    # cuDNN runs them, with its own switch and in its own order.
    assert (operand_formats(run), set(run.evidence)) == ({"tf32"}, {"assumed"})


def test_linear_adds_its_bias_after_rounding_only_on_a_strided_input_as_on_the_gpu():
    x = torch.tensor([2048.0, 1]).half().repeat(2, 2, 1)
    w, bias = torch.ones(2, 2).half(), torch.ones(2).half()
    with emulate("h100", strict=True):
        assert (functional.linear(x, w, bias) == 2050).all()
        assert (functional.linear(x.transpose(0, 1), w, bias) == 2048).all()


def test_products_inside_other_operators_are_seen():
    @torch.library.custom_op("tcemu_tests::square", mutates_args=())
    def square(x: torch.Tensor) -> torch.Tensor:
        return x @ x

    x = torch.randn(30, 30)
    for work, count in [
        (lambda: square(x), 1),
        (lambda: torch.cdist(x, x), 1),
        (lambda: TwoTensor(x, x) @ x, 2),
        (lambda: torch.vmap(torch.mv, (None, 0))(x, x), 1),
        (lambda: torch.compile(lambda: x @ x)(), 1),
    ]:
        with emulate("h100", strict=True) as run:
            work()
        assert run.emulated.total() == count


NATIVE = {
    "mm": lambda x: x.cfloat() @ x.cfloat(),
    "bmm": lambda x: x.long()[None] @ x.long()[None],
    "addmm": lambda x: torch.addmm(x, x.to_sparse(), x),
    "linalg_matrix_exp": torch.matrix_exp,
    "_weight_int8pack_mm": lambda x: torch._weight_int8pack_mm(x, x.to(torch.int8), x[0]),
}


@pytest.mark.parametrize("name", NATIVE)
def test_a_native_product_is_reported_or_refused(name):
    with emulate("h100") as run:
        NATIVE[name](torch.eye(16))
    assert (run.native, run.emulated) == ({name: 1}, {})
    assert "native" in str(run)
    with emulate("h100", strict=True), pytest.raises(NativeProductError, match=name):
        NATIVE[name](torch.eye(16))


def test_other_operators_are_not_taken_for_products():
    x = torch.rand(1, 1, 4, 4)
    with emulate("h100", strict=True) as run:
        functional.interpolate(x, scale_factor=2, mode="bilinear").lgamma().cummax(0)
        torch.empty(2, 2, device="meta") @ torch.empty(2, 2, device="meta")
    assert not run.calls


def test_a_subclass_of_tensor_can_be_called():
    class Tagged(torch.Tensor):
        pass

    q = torch.ones(1, 1, 4, 8)
    with emulate("h100", strict=True) as run:
        assert type(Tagged([[1.0]]) @ Tagged([[2.0]])) is Tagged
        nn.functional.scaled_dot_product_attention(q[:, :, :2], q, q, causal_lower_right(2, 4))
    assert run.emulated == {"mm": 1, "scaled_dot_product_attention": 2}
    assert Tagged([3.0]).item() == 3


# The newest releases have no TorchScript.
if hasattr(torch.jit, "trace"):

    @pytest.mark.filterwarnings("ignore")
    def test_a_model_that_computes_with_its_sizes_can_be_traced():
        layer, x = nn.TransformerEncoderLayer(16, 2, 16, dropout=0), torch.randn(3, 2, 16)
        with emulate("h100"):
            assert torch.jit.trace(layer, x)(x).equal(layer(x))
