"""recipe=: its options, the layers that it converts, and its bytes against a card's."""

import contextlib
import pickle
import re
import types

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import recipe_reference
import tcemu
from bits import assert_same_bits
from tcemu.torch import Recipe, drift, emulate, virtual_card

FP8 = Recipe.NAMES[:3]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operands(*shapes, dtype=torch.bfloat16):
    """With magnitudes so uneven that a scale along the wrong axis shows."""
    made = (torch.randn(shape) * 2.0 ** torch.randint(-6, 6, shape) for shape in shapes)
    return [x.to(dtype).requires_grad_() for x in made]


def passes(linear, x, w, pull):
    y = linear(x, w)
    return y, *torch.autograd.grad(y, (x, w), pull)


def assert_all_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_same_bits(one, other)


def test_text_and_keywords_make_the_same_recipe():
    recipe = Recipe("fp8-row", skip=["mlp", "layers.0"], gradients="e5m2", fused_bias=True)
    assert recipe == Recipe("FP8-row, fused-bias, skip=mlp,skip=layers.0", gradients="e5m2")
    assert str(recipe) == "fp8-row,skip=mlp,skip=layers.0,gradients=e5m2,fused_bias"
    assert {recipe} == {Recipe(str(recipe)), Recipe(recipe), pickle.loads(pickle.dumps(recipe))}
    assert str(Recipe(Recipe("fp8-tensor"), backward=False)) == "fp8-tensor,backward=false"
    assert Recipe("mxfp8,weights_only=false,scale_rule=rceil") == Recipe("mxfp8")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"recipe": "fp8-rows"}, ValueError, "unknown recipe 'fp8-rows': choose from fp8-tensor"),
        ({"recipe": "nvfp4,weight_only"}, ValueError, "no option 'weight_only'.*weights_only"),
        ({"recipe": "nvfp4,gradients=e5m2"}, ValueError, "nvfp4 has no choice of gradients"),
        ({"recipe": "fp8-row,scale_rule=floor"}, ValueError, "multiply or divide, not 'floor'"),
        ({"recipe": "fp8-row,backward=no"}, ValueError, "True or False, not 'no'"),
        ({"recipe": "fp8-row,weights_only,fused_bias"}, ValueError, "no meaning with weights_only"),
        ({"recipe": "fp8-row,skip"}, ValueError, "skip takes names of layers"),
        ({"recipe": "fp8-row", "in_format": "bf16"}, ValueError, "leave out in_format"),
        ({"recipe": ["fp8-row"]}, TypeError, "a name or a tcemu.torch.Recipe"),
        ({"recipe": "nvfp4"}, tcemu.UnsupportedError, "h100 cannot run.*'nvfp4,weights_only'"),
        ({"recipe": "fp8-row", "gpu": "a100"}, tcemu.UnsupportedError, "a100 cannot run"),
    ],
)
def test_a_bad_recipe_is_refused_at_once(options, error, message):
    with pytest.raises(error, match=message):
        emulate(**{"gpu": "h100", **options})


class ByHand(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w.T

    @staticmethod
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        return g @ w, (x.T @ g).T


WAYS = {
    "linear": functional.linear,
    "matmul": lambda x, w: x @ w.T,
    "row-major weight": lambda x, w: x @ w.T.contiguous(),
    "column-major input": lambda x, w: x.T.contiguous().T @ w.T,
    "weight first": lambda x, w: (w @ x.T).T,
    "einsum": lambda x, w: torch.einsum("tk,nk->tn", x, w),
    "checkpoint": lambda x, w: checkpoint(functional.linear, x, w, use_reentrant=False),
    "by hand": ByHand.apply,
}


@pytest.mark.parametrize("name", FP8)
@pytest.mark.parametrize("way", WAYS)
def test_operands_are_told_apart_however_a_square_layer_is_written(name, way):
    recipe, (x, w, pull) = Recipe(name, gradients="e5m2"), operands(*[(144, 144)] * 3)
    w = nn.Parameter(w)
    with emulate("h100", recipe=recipe):
        found = passes(WAYS[way], x, w, pull)
    with emulate("h100"):
        expected = passes(lambda *both: recipe_reference.linear(*both, None, recipe), x, w, pull)
    assert_all_same(found, expected)


@pytest.mark.parametrize("name", ["fp8-block", "nvfp4,weights_only"])
@pytest.mark.parametrize("way", ["matmul", "row-major weight", "weight first"])
def test_autocast_leaves_the_weight_to_be_quantised_from_f32(name, way):
    x, w, pull = operands((48, 144), (144, 144), (48, 144), dtype=torch.float32)
    given = x, nn.Parameter(w), pull.bfloat16()
    with emulate("h100", recipe=name, plan="chain"), torch.autocast("cuda", torch.bfloat16):
        layer = nn.Module()
        layer.weight, layer.forward = (
            given[1],
            types.MethodType(lambda self, x, w: WAYS[way](x, w), layer),
        )
        assert_all_same(passes(layer, *given), passes(functional.linear, *given))


@pytest.mark.parametrize("name", ["mxfp8", "mxfp8,gradients=e5m2", "mxfp4", "nvfp4"])
def test_each_product_has_its_blocks_along_its_own_sum(name):
    recipe, (x, w, pull) = Recipe(name), operands((40, 96), (72, 96), (40, 72))
    rule, gradients = recipe.scale_rule, "mxfp8-e5m2" if "e5m2" in name else recipe.name

    def product(a, b, first):
        a, b = (
            tcemu.quantize(a, first, rule=rule),
            tcemu.quantize(b, recipe.name, axis=0, rule=rule),
        )
        return tcemu.matmul(a, b, gpu="b200", plan="cublas", out_format="bf16")

    with emulate("b200", recipe=recipe) as run:
        found = passes(functional.linear, x, w, pull)
    expected = (
        product(x, w.T, recipe.name),
        product(pull, w, gradients),
        product(pull.T, x, gradients),
    )
    assert_all_same(found, expected)
    assert run.evidence == {"assumed": 3}
    assert all(call.source.startswith("no card has run this quantiser") for call in run.calls)


@pytest.mark.parametrize(("name", "gpu"), [("mxfp8", "t4"), ("mxfp4", "mi100"), ("nvfp4", "h100")])
@pytest.mark.parametrize("way", ["linear", "row-major weight", "weight first"])
def test_weights_alone_are_the_plain_layer_with_rounded_weights(name, gpu, way):
    x, w, pull = operands(*[(72, 72)] * 3, dtype=torch.float16)
    recipe = Recipe(name, weights_only=True)
    rounded = tcemu.quantize(w, name, rule=recipe.scale_rule).dequantize("f16")
    with emulate(gpu, recipe=recipe):
        found = passes(WAYS[way], x, nn.Parameter(w), pull)
    with emulate(gpu):
        assert_all_same(found, passes(WAYS[way], x, nn.Parameter(torch.tensor(rounded)), pull))


@pytest.mark.parametrize("name", Recipe.NAMES)
def test_weights_alone_are_doubted_if_no_card_has_run_their_quantiser(name):
    x, w = operands((1, 768), (768, 768))
    with emulate("h100", recipe=f"{name},weights_only") as run:
        functional.linear(x, nn.Parameter(w))
    assert run.evidence == {"recorded": 1}
    assert list(run.verdict.reasons) == ["no card has run this quantiser"] * (name not in FP8)


def test_an_mi300_takes_its_own_fp8_formats():
    with emulate("mi300x", recipe="fp8-tensor") as run:
        nn.Linear(32, 16)(torch.randn(8, 32)).sum().backward()
    assert [call.formats[:2] for call in run.calls] == [("e4m3fnuz",) * 2, ("e5m2fnuz", "e4m3fnuz")]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        blocks = ({"up": nn.Linear(16, 16), "down": nn.Linear(16, 16)} for _ in range(11))
        self.layers, self.lm_head = nn.ModuleList(map(nn.ModuleDict, blocks)), nn.Linear(16, 32)

    def forward(self, x):
        for block in self.layers:
            x = block.down(block.up(x))
        return self.lm_head(x)


@pytest.mark.parametrize(
    ("options", "converted"),
    [
        ("", r"layers.*"),
        (",skip=down", r".*up"),
        (",layers=layers.1", r"layers\.1\..*"),
        (",layers=layers.[2-4],skip=3.d*", r"layers\.([24]\..*|3\.up)"),
        (",layers=lm_head,layers=10.up", r"lm_head|layers\.10\.up"),
    ],
)
def test_layers_are_chosen_by_name(options, converted):
    model = Model()
    names = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    with emulate("h100", recipe=f"fp8-row{options}") as run:
        model(torch.randn(4, 16, requires_grad=True)).sum().backward()
    assert run.layers == {name: bool(re.fullmatch(converted, name)) for name in names}
    narrow = sum(count for call, count in run.calls.items() if call.formats[0] == "e4m3")
    assert narrow == 3 * sum(run.layers.values())


def test_a_layer_that_is_left_out_keeps_its_bytes():
    model, x = nn.Sequential(nn.Linear(64, 64)).bfloat16(), torch.randn(5, 3, 64).bfloat16()
    with emulate("h100", recipe="fp8-row,skip=0"):
        found = model(x.transpose(0, 1))
    with emulate("h100"):
        assert_same_bits(found, model(x.transpose(0, 1)))


def test_the_table_folds_repeated_layers():
    with emulate("h100", recipe="fp8-row,skip=4.down") as run, torch.inference_mode():
        Model()(torch.randn(4, 16))
    assert [line.split() for line in str(run).splitlines()[-4:]] == [
        ["layers.[0-10].up", "11", "yes"],
        ["layers.[0-3,5-10].down", "10", "yes"],
        ["layers.4.down", "1", "no"],
        ["lm_head", "1", "no"],
    ]
    assert "fp8-row,skip=4.down converted 21 of the 23 linear layers" in str(run)


def test_attention_names_its_two_layers():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    with emulate("h100", recipe="fp8-row,skip=out_proj") as run, torch.no_grad():
        layer(torch.randn(2, 4, 16))
    names = "self_attn.in_proj_weight", "self_attn.out_proj", "linear1", "linear2"
    assert run.layers == {name: "out" not in name for name in names}


@pytest.mark.parametrize("start", [emulate, virtual_card])
@pytest.mark.parametrize("is_found_later", [False, True])
def test_a_pattern_must_match_in_some_model(start, is_found_later):
    device = "cpu" if start is emulate else "cuda"
    refused = pytest.raises(ValueError, match=r"'down', but no layer.*like these: \[0-1\]")
    ending = contextlib.nullcontext() if is_found_later else refused
    with ending, start("h100", recipe="fp8-row,skip=down"):
        x = torch.randn(4, 16, device=device)
        with pytest.warns(UserWarning, match="'down'"):
            nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16)).to(device)(x)
        if is_found_later:
            Model().to(device)(x)


@pytest.mark.parametrize("autocast", [False, True])
def test_stacked_experts_are_layers_of_their_own(autocast):
    class Experts(nn.Module):
        def forward(self, x, w):
            return functional.grouped_mm(x, w.mT, offs=torch.tensor([16, 48], dtype=torch.int32))

    x, w, pull = operands((48, 32), (2, 32, 32), (48, 32), dtype=torch.float32)
    experts, options = Experts(), {"recipe": "fp8-tensor", "plan": "chain"}
    experts.weight = w = nn.Parameter(w)
    with emulate("h100", **options), torch.autocast("cuda", enabled=autocast):
        found = passes(experts, x, w, pull)

    def one_by_one(x, w):
        return torch.cat([*map(functional.linear, x.split([16, 32]), w)])

    with emulate("h100", **options):
        assert_all_same(found, passes(one_by_one, x, w, pull))


def test_choosing_only_what_is_no_linear_layer_gets_a_warning():
    model = nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16))
    with (
        pytest.warns(UserWarning, match="no linear layer named '1'"),
        emulate("h100", recipe="fp8-row,layers=1"),
    ):
        model(torch.randn(4, 16))


def test_a_layer_that_the_model_keeps_in_f32_is_listed():
    class Router(nn.Linear):
        def forward(self, x):
            with torch.autocast("cuda", enabled=False):
                return super().forward(x.float())

    model = nn.Sequential(nn.Linear(16, 16), Router(16, 16))
    with emulate("h100", recipe="fp8-row") as run, torch.autocast("cuda", torch.bfloat16):
        model(torch.randn(4, 16))
    assert run.layers == {"0": True, "1": False}


@pytest.mark.parametrize(
    ("options", "work", "evidence"),
    [
        ({"recipe": "fp8-tensor"}, lambda x, w: x @ w.T, "recorded"),
        ({"recipe": "fp8-tensor", "gpu": "l4"}, lambda x, w: x @ w.T, "assumed"),
        ({"in_format": "e4m3"}, lambda x, w: x @ w.T, "assumed"),
        ({"recipe": "fp8-tensor"}, lambda x, w: torch.addmm(x, x, w.T), "assumed"),
        ({"recipe": "fp8-tensor"}, lambda x, w: torch.addmm(x[0], x, w.T, alpha=3), "assumed"),
        (
            {"recipe": "fp8-tensor"},
            lambda x, w: x.view(2, -1, 256).bmm(w.expand(2, -1, -1)),
            "assumed",
        ),
    ],
)
def test_only_calls_that_a_card_has_run_are_claimed(options, work, evidence):
    x, w = operands((16, 256), (256, 256))
    with emulate(**{"gpu": "h100", **options}) as run:
        work(x, nn.Parameter(w))
    assert run.evidence == {evidence: 1}


def test_drift_takes_a_recipe():
    model = nn.Sequential(nn.Linear(32, 32), nn.Linear(32, 32)).bfloat16()
    report = drift(model, torch.randn(8, 32).bfloat16(), "h100", recipe="fp8-row,skip=0")
    plain, converted = (layer.added["h100"].relative for layer in report.layers)
    assert plain < 1e-3 < 0.01 < converted < 0.1
