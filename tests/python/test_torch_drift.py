"""tcemu.torch.drift, against products that are made one at a time outside PyTorch."""

import io
import json
import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import tcemu
from html_page import Page
from tcemu import compare
from tcemu.torch import drift, emulate

# So short an accumulator that every layer errs, and some predictions change.
COARSE = tcemu.unit("v100", fraction_bits=5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def coarse():
    return {"coarse": emulate("v100", unit=COARSE)}


def two_layers():
    return nn.Sequential(nn.Linear(64, 64, False), nn.ReLU(True), nn.Linear(64, 8, False)).half()


def names(report):
    return [(layer.name, layer.operator) for layer in report.layers]


def in_f64(x, w):
    return (x.astype(np.float64) @ w.astype(np.float64)).astype(np.float16)


def on_coarse(x, w):
    return tcemu.matmul(x, w, unit=COARSE, out_format="f16")


def test_each_figure_is_that_of_the_products_taken_one_by_one():
    model, x = two_layers(), torch.randn(200, 64).half()
    report = drift(model, x, {**coarse(), "H100": "h100"})

    first, second = (model[i].weight.detach().numpy().T for i in (0, 2))
    hidden, own_hidden = in_f64(x.numpy(), first), on_coarse(x.numpy(), first)
    logits = in_f64(np.maximum(hidden, 0), second)
    own_logits = on_coarse(np.maximum(own_hidden, 0), second)
    assert names(report) == [("0", "mm"), ("2", "mm")]
    one, two = report.layers
    assert one.added["coarse"] == one.built_up["coarse"] == compare(own_hidden, hidden)
    assert two.added["coarse"] == compare(on_coarse(np.maximum(hidden, 0), second), logits)
    assert two.built_up["coarse"] == report.gpus["coarse"].logits == compare(own_logits, logits)
    assert two.added["coarse"] != two.built_up["coarse"]

    was, now = logits.argmax(1), own_logits.argmax(1)
    changes = [
        ((i,), was[i], now[i], float(logits[i, was[i]]) - float(logits[i, now[i]]))
        for i in np.flatnonzero(was != now)
    ]
    assert [(c.index, c.was, c.now, c.margin) for c in report.gpus["coarse"].changes] == changes
    assert changes
    assert report.predictions == 200
    (pair,) = report.pairs
    with emulate("h100"):
        on_h100 = model(x)
    assert (pair.first, pair.second, pair.logits) == (
        "coarse",
        "H100",
        compare(on_h100, own_logits),
    )
    assert pair.changed == (on_h100.argmax(1).numpy() != now).sum()


def test_a_gpu_does_not_drift_from_itself_even_in_training_mode():
    model = nn.Sequential(nn.Dropout(0.5, True), nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4))
    x, run = torch.randn(2, 4, 8), emulate("a100")
    before = [each.clone() for each in (x, torch.get_rng_state(), *model.buffers())]
    report = drift(model, x, run, reference="a100", class_axis=1)
    (layer,) = report.layers
    assert layer.added["a100"].differing == report.gpus["a100"].logits.differing == 0
    assert report.predictions == 12
    assert all(map(torch.equal, before, (x, torch.get_rng_state(), *model.buffers())))
    assert not run.calls
    assert "no finite error" in [text.get_text() for text in report.plot().axes[0].texts]


def test_options_reach_the_gpus_but_not_the_reference():
    model, x = nn.Linear(64, 8), torch.randn(8, 64)
    whole = drift(model, x, "h100", in_format="bf16").gpus["h100"]
    reference = emulate("fma", in_format="bf16", acc_format="f64")
    sums = drift(model, x, "h100", in_format="bf16", reference=reference).gpus["h100"]
    assert 2**-11 < whole.logits.relative < 2**-7
    assert 0 < sums.logits.relative < 2**-20
    assert whole.recipe == "bf16"
    assert (whole.instructions, whole.evidence) == (
        ("wgmma.m64n8k16.f32.bf16.bf16",),
        {"assumed": 1},
    )


def test_a_recipe_is_named_with_what_it_costs():
    model, x = nn.Linear(32, 16).bfloat16(), torch.randn(16, 32).bfloat16()
    report = drift(model, x, ["h100", "b200"], recipe="fp8-row", variants=0)
    assert "between h100 and b200, each with fp8-row," in report.verdict
    cost = max(gpu.logits.relative for gpu in report.gpus.values())
    assert f"{cost:.1e} (relative)" in " ".join(str(report).split())
    report = drift(model, x, "h100", reference="h100", recipe="fp8-row", variants=0)
    assert "from h100 to h100 with fp8-row," in report.verdict


def test_the_reference_takes_scaled_and_integer_products():
    a = torch.randint(-3, 4, (32, 256))
    narrow, scales = a.to(torch.float8_e4m3fn), 2.0 ** torch.randint(3, (32, 2))

    def model():
        counts = torch._int_mm(a.to(torch.int8), a.to(torch.int8).t())
        whole = torch._scaled_mm(narrow, narrow.t(), *scales[0], out_dtype=torch.float32)
        blocks = torch._scaled_mm(narrow, narrow.t(), scales, scales.t(), out_dtype=torch.float32)
        return counts + whole + blocks

    report = drift(model, (), "h100")
    assert names(report) == [("(no module)", "_scaled_mm"), ("(no module) #2", "_scaled_mm")]
    assert report.gpus["h100"].logits.differing == 0


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.blocks = nn.LSTM(64, 64), nn.ModuleList([two_layers()])

    def forward(self, x, *, twice):
        x = nn.functional.scaled_dot_product_attention(x, x, self.rnn(x)[0])
        return {"loss": x.sum(), "logits": self.blocks[0](x) + twice * self.blocks[0](x)}


def test_layers_are_operators_or_the_modules_that_are_chosen():
    model, inputs = Mixed().half(), {"x": torch.randn(5, 64).half(), "twice": 1}
    start = [("rnn", "LSTM"), ("(model)", "attention")]
    report = drift(model, inputs, coarse())
    products = [(f"blocks.0.{i}{call}", "mm") for call in ("", " #2") for i in (0, 2)]
    assert (names(report), report.predictions) == (start + products, 5)
    for layers in "blocks.?", nn.Sequential, ["blocks.*"]:
        whole = drift(model, inputs, coarse(), layers=layers)
        assert names(whole) == [*start, ("blocks.0", "Sequential"), ("blocks.0 #2", "Sequential")]
        assert whole.layers[2].built_up == report.layers[3].built_up
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())


def test_the_logits_of_every_step_of_a_generation_count():
    report = drift(lambda x: {"logits": (x @ x, x @ x, x @ x)}, torch.eye(2), "t4")
    assert report.predictions == 6


def test_a_function_can_measure_gradients():
    model = two_layers()

    def gradient(x):
        with torch.enable_grad():
            return torch.autograd.grad(model(x.requires_grad_()).sum(), x)

    report = drift(gradient, torch.randn(4, 64).half(), coarse())
    assert [layer.name for layer in report.layers] == ["0", "2", "2 backward", "0 backward"]
    assert report.layers[-1].built_up["coarse"] == report.gpus["coarse"].logits


def test_a_gpu_that_takes_another_way_has_gaps():
    x = torch.tensor([[1, 2**-8]]).half()

    def model(x):
        rows = 2 if (x @ torch.ones(2, 1).half()).item() > 1 else 1
        return x.expand(rows, 2) @ torch.eye(2).half()

    report = drift(model, x, coarse())
    assert report.layers[1].added["coarse"].differing == 0
    assert report.layers[1].built_up["coarse"] is report.gpus["coarse"].logits is None
    assert "does not even keep its shape" in report.verdict
    assert report.to_html()


def test_an_overflow_is_shown_as_one():
    x = torch.tensor([[200.0] * 16 + [-200.0] * 16]).half()
    gpus = {"f16 sums": emulate("v100", acc_format="f16")}
    report = drift(torch.mm, (x, torch.full((32, 2), 100.0).half()), gpus)
    assert report.layers[0].added["f16 sums"].nonfinite == 2
    assert "2 inf/nan" in str(report)
    assert "2 inf/nan" in report.to_html()


def test_gpus_that_overflow_alike_are_not_said_to_agree():
    x = torch.tensor([[200.0] * 16 + [-200.0] * 16]).half()
    inputs = x, torch.full((32, 2), 100.0).half()
    report = drift(torch.mm, inputs, ["v100", "t4"], acc_format="f16")
    assert report.pairs[0].logits.differing == 0
    assert "on v100 and t4 the output has infinities or NaNs" in report.verdict


def test_a_reference_that_overflows_is_called_out():
    model, x = two_layers(), torch.randn(8, 64).half()
    x[0] = torch.nan
    report = drift(model, x, "h100", output="embeddings")
    similarity, text = report.gpus["h100"].similarity, " ".join(str(report).split())
    assert (similarity.vectors, similarity.queries) == (7, 7)
    assert similarity.least_cosine > 0.99
    assert "(8 of 64 values)" in text
    assert "the first layer to give one is mm in module 0" in text
    assert "all NaNs or infinities" in drift(model, x[:1], ["h100", "t4"]).verdict


def test_a_model_that_does_not_repeat_itself_is_called_out():
    calls = iter(range(9))
    with pytest.warns(UserWarning, match="other results from the same inputs"):
        drift(lambda x: x @ x + next(calls), torch.eye(2), "t4")


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_the_page_stands_alone(tmp_path):
    name, label = '<script>"&lt;$\\frac{$', "_<b>|$\\no$\x1b"
    model = nn.Sequential()
    model.add_module(name, nn.Linear(64, 8).half())
    gpus, text = {label: coarse()["coarse"], "T4": "t4"}, "</td><b>\n\x1b"
    tokenizer = SimpleNamespace(decode=lambda _: text)
    x = torch.randn(99, 64).half()
    report = drift(model, x, gpus, output="tokens", tokenizer=tokenizer, name=f"<b>{name}")
    shown = label.replace("\x1b", "?")

    assert name in str(report)
    assert "\x1b" not in str(report)
    figure = report.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == [name]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [shown, "T4"]
    assert figure.axes[0].lines[0].get_xdata() == [report.layers[0].added[label].relative]

    report.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    # Once in each of two plots and two tables.
    assert page.texts.count(name) == 4
    assert {shown, repr(text), "Changed tokens, against the f64 reference"} <= set(page.texts)
    assert not page.tags & {"script", "b", "link"}
    assert all(link.startswith("#") for link in page.links)

    saved = json.loads(report.to_json())
    assert (saved["version"], saved["layers"][0]["name"]) == (1, name)
    assert saved["gpus"][label]["logits"]["relative"] == report.gpus[label].logits.relative
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_report_stays_small_whatever_the_model():
    found = drift(two_layers(), torch.randn(99, 64).half(), coarse())
    (gpu,), layer = found.gpus.values(), found.layers[0]
    labels = [f"{'<' * 99}{i}" for i in range(30)]
    errors = dict.fromkeys(labels, layer.added["coarse"])
    names = [
        f"{'<' * 99}.{block}.{chr(97 + kind) * 9}" for block in range(20) for kind in range(40)
    ]
    layers = tuple(replace(layer, name=x, added=errors, built_up=errors) for x in names)
    gpus = {label: replace(gpu, label=label, changes=gpu.changes * 99) for label in labels}
    report = replace(found, layers=layers, gpus=gpus)
    assert len(str(report).splitlines()) < 60
    assert len(report.to_html().encode()) < 1_000_000


def test_progress_rises_and_can_cancel():
    model, x, seen = two_layers(), torch.randn(4, 64).half(), []
    drift(model, x, ["t4", "a100"], progress=seen.append)
    assert seen == sorted(seen)
    assert len(set(seen)) >= 10
    assert seen[-1] == 1
    with pytest.raises(ZeroDivisionError):
        drift(model, x, layers="0", progress=lambda done: 1 / (done < 0.5))
    assert not model[0]._forward_hooks
    assert not torch._C._len_torch_dispatch_stack()


@pytest.mark.parametrize("terminal", [False, True])
def test_a_bar_shows_only_at_a_terminal(monkeypatch, terminal):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr("tcemu._terminal._SECONDS_BEFORE_A_BAR", 0)
    drift(nn.Linear(2, 2), torch.eye(2), "t4")
    assert ("drift:" in screen.getvalue()) == terminal


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"gpus": []}, ValueError, "empty"),
        ({"gpus": ["t4", "t4"]}, ValueError, "twice"),
        ({"gpus": ["h1"]}, ValueError, "h1"),
        ({"gpus": [100]}, TypeError, "100"),
        ({"reference": "f65"}, ValueError, "f65"),
        ({"layers": "encoder.*"}, ValueError, "no module"),
        ({"layers": [3]}, TypeError, "patterns"),
        ({"model": torch.exp, "layers": "*"}, TypeError, "torch.nn.Module"),
        ({"model": "gpt2"}, TypeError, "gpt2"),
        ({"model": torch.exp}, ValueError, "no matrix product"),
        ({"model": lambda x: (x.cfloat() @ x.cfloat()).real}, ValueError, "mm ran natively"),
        ({"model": lambda x: (x @ x).argmax()}, TypeError, "logits="),
        ({"class_axis": 2}, ValueError, "class_axis"),
        ({"output": "logits"}, ValueError, "tokens, classes, embeddings, values"),
        ({"logits": lambda y: y.argmax()}, TypeError, "floating-point"),
        ({"logits": lambda y: y[:0]}, ValueError, "empty"),
        ({"tokenizer": "gpt2"}, TypeError, "decode"),
        ({"logits": "scores"}, TypeError, "function"),
        ({"class_axis": "last"}, TypeError, "class_axis"),
        ({"batch_sizes": 10**9}, ValueError, "65,536"),
        ({"variants": -1}, ValueError, "variants"),
        ({"batch_sizes": [1, 0]}, ValueError, "batch_sizes"),
        ({"batch_sizes": 1, "logits": lambda y: y[0]}, ValueError, "first axis"),
        ({"in_fromat": "f16"}, TypeError, "in_fromat"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        drift(**{"model": nn.Linear(2, 2), "inputs": torch.eye(2), "gpus": "t4", **options})


def test_a_plan_table_serves_its_own_card_even_as_the_reference(tmp_path):
    table = tmp_path / "t4.txt"
    table.write_text(
        "tcemu-cublas-table 1\nname Tesla T4\nlibrary a test\nplan recorded matrix splits=2\n"
        "points 8\ncalls f16/plain/nt\n0 a *x8x256\n"
    )
    model, x = nn.Linear(256, 8, bias=False).half(), torch.randn(8, 256).half()
    gpus = drift(model, x, ["t4", "rtx2060", "v100"], plan_tables=table, variants=0).gpus
    assert [*gpus["t4"].evidence, *gpus["rtx2060"].evidence] == ["recorded", "assumed"]
    own = drift(model, x, "v100", reference=emulate("t4", plan_tables=table), variants=0)
    assert str(drift(model, x, "v100", reference="t4", plan_tables=table, variants=0)) == str(own)
    assert str(drift(model, x, "v100", reference="t4", variants=0)) != str(own)
    with pytest.raises(ValueError, match="'Tesla T4', which is none of the GPUs"):
        drift(model, x, ["v100", "a100"], plan_tables=table)
