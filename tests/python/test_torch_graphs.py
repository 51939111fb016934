"""Compilers, tracers, transforms and higher-order operators work in a block."""

import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.utils.flop_counter import FlopCounterMode

import tcemu.torch
from bits import assert_same_bits
from tcemu.torch import NativeProductError, emulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:flex_attention called without"
)

X = torch.linspace(-1, 1, 256).view(16, 16).cos()
YES = torch.tensor(True)


def rounding():
    """A run whose every product differs from the CPU's."""
    return emulate("a100", in_format="bf16", strict=True)


def square(x):
    return x @ x


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.recurrent = nn.Linear(16, 16), nn.GRU(16, 16)

    def forward(self, x):
        heads = self.linear(x)[None, None]
        return self.recurrent(functional.scaled_dot_product_attention(heads, heads, heads)[0, 0])[0]


SQUARES = {
    "compile": lambda x: torch.compile(square, fullgraph=True)(x),
    "cond": lambda x: torch.cond(YES, square, torch.sin, [x]),
    "closure": lambda x: torch.cond(YES, lambda: x @ x, lambda: x.sin()),
    "compiled cond": torch.compile(lambda x: torch.cond(YES, square, torch.sin, [x])),
    "while_loop": lambda x: while_loop(
        lambda i, _: i < 1, lambda i, y: (i + 1, y @ y), (torch.tensor(0), x)
    )[1],
    "map": lambda x: map_rows(square, x[None])[0],
    "scan": lambda x: scan(lambda c, y: (c @ y, y.clone()), x, x[None].clone())[0],
    "associative_scan": lambda x: associative_scan(
        torch.matmul, torch.stack([x, x]), 0, combine_mode="generic"
    )[1],
    "vmap": lambda x: torch.vmap(square)(x[None])[0],
    "jvp": lambda x: torch.func.jvp(square, (x,), (x,))[0],
    "functionalize": torch.func.functionalize(square),
    "symbolic_trace": lambda x: torch.fx.symbolic_trace(square)(x),
    "make_fx": lambda x: make_fx(square, tracing_mode="fake")(x)(x),
}
# The newest releases have no TorchScript.
SCRIPTERS = [torch.jit.script] if hasattr(torch.jit, "script") else []
TRACERS = [lambda model: torch.jit.trace(model, X, check_trace=False)] * len(SCRIPTERS)
if SCRIPTERS:
    SQUARES["script"] = lambda x: torch.jit.script(square)(x)
    SQUARES["fork"] = lambda x: torch.jit.wait(torch.jit.fork(torch.jit.script(square), x))


@pytest.mark.parametrize("name", SQUARES)
def test_the_product_inside_is_emulated(name):
    with rounding():
        assert_same_bits(SQUARES[name](X), square(X))


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("name", ["compile", "cond", "closure", *SQUARES.keys() & {"script"}])
def test_its_gradient_is_emulated(name, late):
    x, run = X.clone().requires_grad_(), rounding()
    with run:
        expected, loss = torch.autograd.grad(square(x).sum(), x)[0], SQUARES[name](x).sum()
    (loss.backward if late else run(loss.backward))()
    assert_same_bits(x.grad, expected)


def test_code_that_was_compiled_before_the_block_runs_eagerly_only_inside():
    calls = []

    def backend(graph, _inputs):
        return lambda *args: calls.append(1) or graph(*args)

    compiled = torch.compile(lambda x: x @ x, backend=backend, fullgraph=True)
    compiled(X)
    with rounding() as run:
        compiled(X)
    compiled(X)
    assert (len(calls), run.emulated) == (2, {"mm": 1})


def test_a_block_in_a_compiled_function_is_emulated():
    run = rounding()

    def work(x):
        with run:
            return square(x)

    assert_same_bits(torch.compile(work, backend="aot_eager")(X), work(X))
    assert run.emulated == {"mm": 2}


@pytest.mark.parametrize("wrap", [lambda f: f, torch.compile])
def test_flex_attention(wrap):
    q = X.view(1, 1, 16, 16)
    mask = create_block_mask(lambda b, h, i, j: i >= j, 1, 1, 16, 16, device="cpu")
    options = {"score_mod": lambda score, b, h, i, j: score + X[i, j], "block_mask": mask}
    with emulate("h100", strict=True) as run:
        result = wrap(flex_attention)(q, q, q, **options)
    assert (run.emulated, run.evidence) == ({"flex_attention": 2}, {"assumed": 2})
    torch.testing.assert_close(result, flex_attention(q, q, q, **options))


@pytest.mark.parametrize(
    "capture",
    [lambda model: torch.export.export(model, (X,)).module(), *TRACERS, *SCRIPTERS],
)
def test_a_captured_network_gives_the_eager_ones_bits(capture):
    model = Network()
    with rounding():
        expected, captured = model(X), capture(model)
        # TorchScript optimises a graph after its first runs.
        for _ in range(3):
            assert_same_bits(captured(X), expected)
    assert_same_bits(captured(X), model(X))


def test_a_branch_follows_autocast():
    with emulate("ampere", strict=True), torch.autocast("cuda"):
        result = torch.cond(YES, lambda x: square(x).sum(), lambda x: x.sum(), [X])
        assert_same_bits(result, square(X).sum())


@pytest.mark.parametrize(
    "capture",
    [lambda model: torch.export.export(model, (X[None],), strict=True).module(), *SCRIPTERS],
)
def test_an_encoder_layer_can_be_captured(capture):
    layer = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True).eval()
    with rounding():
        assert_same_bits(capture(layer)(X[None]), layer(X[None]))


def test_compiling_after_a_block_that_captured_a_graph():
    def gradient(function):
        x = X.clone().requires_grad_()
        return torch.autograd.grad(function(x), x)[0]

    def branch(x):
        with torch.autocast("cpu"):
            return (x @ X).float().sum()

    with rounding():
        gradient(lambda x: torch.cond(YES, branch, branch, [x]))
    assert_same_bits(gradient(torch.compile(branch, backend="aot_eager")), gradient(branch))


def test_strict_export_and_its_decompositions():
    model = nn.Linear(16, 16)
    with rounding():
        program = torch.export.export(model, (X,), strict=True).run_decompositions()
        assert_same_bits(program.module()(X), model(X))


def test_a_trace_of_real_values_is_whole_and_reported():
    with emulate("h100") as run:
        graph = make_fx(square)(X)
    assert run.native == {"mm": 1}
    assert_same_bits(graph(X + 1), square(X + 1))
    with rounding(), pytest.raises(NativeProductError):
        make_fx(square)(X)


def test_tensors_without_values_hold_no_product():
    with rounding() as run:
        with FakeTensorMode():
            assert Network()(torch.empty(3, 16)).shape == (3, 16)
        with FakeTensorMode(allow_non_fake_inputs=True):
            assert square(X).shape == X.shape
        assert Network().to("meta")(X.to("meta")).is_meta
    assert not run.calls


def test_a_mode_around_the_block_sees_its_products():
    with FlopCounterMode(display=False) as counter, rounding() as run:
        square(X)
    assert (counter.get_total_flops(), run.emulated) == (2 * 16**3, {"mm": 1})


def autocast_square(x):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return x @ x


@pytest.mark.parametrize(
    "wrap", [*SCRIPTERS, lambda f: torch.compile(f, backend="eager", fullgraph=True)]
)
def test_listening_to_autocast_does_not_disturb_the_compilers(wrap):
    assert_same_bits(wrap(autocast_square)(X), autocast_square(X))


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_compiler_does_not_trace_the_listeners():
    def broken(x):
        with torch.autocast("cpu"):
            torch._dynamo.graph_break()
            return x @ x

    assert_same_bits(torch.compile(broken, backend="eager")(X), autocast_square(X))


def test_private_names_of_pytorch_are_in_one_file():
    operators = r"aten\._\w+"  # Handlers must name what they handle.
    private = re.compile(
        r"\btorch[\w.]*\._[A-Za-z]\w*|from torch\S* import .*\b_[A-Za-z]\w*"
        r"|\b(?!self\b|cls\b)\w+\._[A-Za-z]\w*"
    )
    package = Path(tcemu.torch.__file__).parent
    sources = [
        *package.rglob("*.py"),
        package.parent / "_amp.py",
        *package.parent.glob("_recorder/*.py"),
    ]
    text = "\n".join(path.read_text() for path in sources if path.name != "_internals.py")
    of_python = {"_getframe", "_asdict", "_fields", "_replace"}
    own = {*of_python, *re.findall(r"(?:self\.|def )(_\w+)", text)}
    code = re.sub(rf"{operators}|from \.\S*|tcemu\._\w+", "", text)
    found = {name for name in private.findall(code) if name.rpartition(".")[2] not in own}
    assert not found
