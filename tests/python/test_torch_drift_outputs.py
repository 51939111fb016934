"""What tcemu.torch.drift measures of an output, where cards part, and what it cannot know."""

import itertools
from dataclasses import astuple, make_dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import tcemu
from tcemu import compare
from tcemu.torch import drift, emulate

VOCABULARY, WIDTH = 96, 32


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def coarse():
    """So short an accumulator that tokens and neighbours change."""
    return emulate("v100", unit=tcemu.unit("v100", fraction_bits=3), plan="chain")


def under(run, function, *args, **kwargs):
    with run, torch.no_grad():
        return function(*args, **kwargs)


class Encoder(nn.Module):
    def __init__(self, blocks=1):
        super().__init__()
        self.table = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(blocks))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, ids, attention_mask=None):
        x = self.table(ids)
        for block in self.blocks:
            x = x + block(x)
        return self.norm(x)


class Writer(nn.Module):
    def __init__(self, blocks=1):
        super().__init__()
        self.body, self.head = Encoder(blocks), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, ids):
        return self.head(self.body(ids).cumsum(1))

    def generate(self, ids, steps=8):
        """As transformers' does, it widens the logits, and returns the prompt too."""
        logits = []
        for _ in range(steps):
            logits.append(self(ids)[:, -1].float())
            ids = torch.cat([ids, logits[-1].argmax(1, keepdim=True)], 1)
        return {"sequences": ids, "logits": tuple(logits)}


def test_a_generation_counts_up_to_the_first_changed_token():
    model, ids = Writer().bfloat16(), torch.randint(VOCABULARY, (4, 3))
    report = drift(lambda x: model.generate(x), ids, {"coarse": coarse()}, reference="h100")
    old, new = (under(run, model.generate, ids) for run in (emulate("h100"), coarse()))
    differs = (old["sequences"] != new["sequences"])[:, 3:]
    firsts = {row: int(steps.nonzero()[0]) for row, steps in enumerate(differs) if steps.any()}
    assert 0 < len(firsts) < differs.sum()

    gpu = report.gpus["coarse"]
    assert [change.index for change in gpu.changes] == [(s, row) for row, s in firsts.items()]
    kept = [(step, row) for row in range(4) for step in range(firsts.get(row, 7) + 1)]
    x, y = (torch.stack([each["logits"][s][row] for s, row in kept]) for each in (new, old))
    assert gpu.logits == compare(x.bfloat16(), y.bfloat16())
    heads = [layer for layer in report.layers if layer.name.startswith("head")]
    assert sum(x.built_up["coarse"] is not None for x in heads) == min(firsts.values()) + 1
    assert all(layer.added["coarse"] for layer in heads)
    assert report.verdict.startswith("Writer in bf16, on 12 tokens in 4 rows: from h100 to coarse")
    assert f"at token {min(firsts.values()) + 1}" in report.verdict

    for start in 0, 3:
        tokens = drift(
            lambda x, start=start: model.generate(x)["sequences"][:, start:],
            ids,
            {"coarse": coarse()},
            reference="h100",
        )
        found = [(x.index, x.was, x.now) for x in tokens.gpus["coarse"].changes]
        assert found == [(x.index, x.was, x.now) for x in gpu.changes]
        assert tokens.predictions == report.predictions == 32


def test_tokens_may_come_as_a_list():
    model, ids = Writer().bfloat16(), torch.tensor([[1, 2]])
    report = drift(lambda x: model.generate(x, 3)["sequences"][0].tolist(), ids, "h100")
    tokens = under(emulate("h100"), model.generate, ids, 3)["sequences"][0, 2:].tolist()
    assert report.gpus["h100"].texts == (" ".join(map(str, tokens)),)


def test_rows_of_attention_that_are_all_padding_add_no_error():
    x, mask = torch.randn(2, 2, 8, 64).half(), torch.arange(8) >= torch.tensor([[0], [3]])

    def attend(x, attention_mask):
        seen = attention_mask[:, None, None] & torch.ones(8, 8).tril().bool()
        return functional.scaled_dot_product_attention(x, x, x, seen).transpose(1, 2).flatten(2)

    report = drift(attend, {"x": x, "attention_mask": mask}, "h100")
    added, output = report.layers[0].added["h100"], report.gpus["h100"].logits
    assert (added.count, added.differing) == (13 * 128, output.differing)
    assert added.relative < 2**-10


def test_generated_text_is_shown_as_text():
    model, ids = Writer().bfloat16(), torch.randint(VOCABULARY, (4, 3))
    tokenizer = SimpleNamespace(decode=lambda tokens: "".join(f"<i>{x}\x1b" for x in tokens))
    report = drift(model.generate, ids, {"coarse": coarse()}, reference="h100", tokenizer=tokenizer)
    old, new = (
        tuple(map(tokenizer.decode, under(run, model.generate, ids)["sequences"][:, 3:].tolist()))
        for run in (emulate("h100"), coarse())
    )
    assert (report.reference_texts, report.gpus["coarse"].texts) == (old, new)
    changed = next(text for text in new if text not in old)
    assert repr(changed) in str(report)
    assert repr(changed)[1:-1].replace("<i>", "&lt;i&gt;") in report.to_html()


def test_blocks_and_steps_are_folded():
    model = Writer(blocks=14).half()
    report = drift(model.generate, (torch.tensor([[1]]), 3), "h100", variants=0)
    assert len(report.layers) == 45
    rows = [line.split()[:3] for line in str(report).splitlines()]
    start = rows.index(["layer", "operator", "calls"]) + 1
    assert rows[start : start + 2] == [["body.blocks.*", "addmm", "42"], ["head", "addmm", "3"]]
    page = report.to_html()
    assert page.index("<details>") < page.index(">body.blocks.13<")


def test_embeddings_get_cosines_and_neighbours_without_padding():
    model, ids = Encoder().half(), torch.randperm(VOCABULARY).view(8, 12)
    mask = torch.arange(12) < torch.randint(6, 12, (8, 1))
    old, new = (under(run, model, ids)[mask].double() for run in (emulate("h100"), coarse()))
    was, now = (
        functional.cosine_similarity(x[:, None], x, 2).fill_diagonal_(-1).argmax(1)
        for x in (old, new)
    )
    places = mask.flatten().nonzero()[:, 0]
    expected = [(places[a], places[b]) for a, b in zip(was, now, strict=True) if a != b]
    assert expected
    for inputs in {"ids": ids, "attention_mask": mask}, (ids, mask):
        report = drift(model, inputs, {"coarse": coarse()}, reference="h100")
        gpu = report.gpus["coarse"]
        assert (report.predictions, gpu.changes, gpu.logits.count) == (0, (), old.numel())
        assert report.layers[0].added["coarse"].count == old.numel()
        assert [(x.was, x.now) for x in gpu.similarity.neighbours] == expected
        least = functional.cosine_similarity(old, new).min().item()
        assert gpu.similarity.least_cosine == pytest.approx(least, abs=1e-12)
    assert "prediction" not in str(report)


@pytest.mark.parametrize(
    ("finish", "options", "kind", "name"),
    [
        (lambda m, x: m(x), {}, "tokens", ""),
        (lambda m, x: m(x), {"output": "values"}, "values", ""),
        (lambda m, x: {"logits": m(x)[:, 0, :5]}, {}, "classes", "logits"),
        (lambda m, x: {"logits": m(x)[:, 0, :1]}, {}, "values", "logits"),
        (lambda m, x: m(x).argmax(2), {}, "classes", ""),
        (lambda m, x: m(x)[None, ..., :9], {}, "values", ""),
        (lambda m, x: m.body(x).mean(1).numpy(), {}, "embeddings", ""),
        (lambda m, x: {"last_hidden_state": m(x)[None]}, {}, "values", "last_hidden_state"),
        (lambda m, x: make_dataclass("Result", ["best"])(m(x)), {}, "tokens", "best"),
        (lambda m, x: m.body(x), {"class_axis": -1}, "classes", ""),
        (lambda m, x: functional.normalize(m(x)[:, 0, :20]), {}, "embeddings", ""),
        (
            lambda m, x: {"token_embeddings": m(x), "sentence_embedding": m(x).mean(1)},
            {},
            "embeddings",
            "sentence_embedding",
        ),
        (
            lambda m, x: {"logits": m(x), "pooler_output": m(x)[:, 0]},
            {"logits": lambda y: y["pooler_output"]},
            "embeddings",
            "pooler_output",
        ),
    ],
)
def test_the_kind_of_output_is_told_and_can_be_overruled(finish, options, kind, name):
    inputs = Writer().half(), torch.randint(VOCABULARY, (3, 4))
    report = drift(finish, inputs, "h100", variants=0, **options)
    assert (report.output.kind, report.output.name) == (kind, name)
    assert f"is measured as {kind}" in str(report)


@pytest.mark.parametrize(("name", "kind"), [("body", "embeddings"), ("classifier", "classes")])
def test_pooled_features_are_no_predictions(name, kind):
    model = nn.Sequential()
    model.add_module(name, nn.Conv2d(2, 128, 1))
    report = drift(lambda x: model(x).mean((2, 3)), torch.randn(3, 2, 2, 2), "h100", variants=0)
    assert report.output.kind == kind


def test_members_that_are_passed_over_are_named():
    model, x = nn.Linear(4, 4), torch.randn(2, 4)
    (note,) = drift(lambda x: {"loss": model(x).sum(), "n": 2, "boxes": x}, x, "h100").notes
    assert "(loss) is measured, and not boxes:" in note
    assert not drift(lambda x: {"loss": x.sum(), "logits": model(x)}, x, "h100").notes


def test_ulps_are_those_of_the_type_that_the_products_have():
    model, ids = Writer(), torch.randint(VOCABULARY, (3, 4))
    cast = torch.autocast("cpu", torch.bfloat16)(lambda x: model(x).log_softmax(2))
    report = drift(cast, ids, {"coarse": coarse()}, reference="h100")
    new, old = (under(run, cast, ids) for run in (coarse(), emulate("h100")))
    found, rounded = report.gpus["coarse"].logits, compare(new.bfloat16(), old.bfloat16())
    assert (new.dtype, report.type) == (torch.float32, "bf16 (weights in f32)")
    assert (found.format, found.max_ulps) == ("bf16", rounded.max_ulps)
    assert found.relative == compare(new, old).relative


class Attends(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.block = (
            nn.RMSNorm(64),
            nn.TransformerEncoderLayer(64, 2, 64, 0, "gelu", batch_first=True),
        )

    def forward(self, x):
        return self.block(self.norm(x)).softmax(-1)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("layers", [(), nn.RMSNorm])
def test_the_output_is_that_of_emulate(fused, layers):
    model, x = Attends().train(not fused), torch.randn(2, 8, 64)
    report = drift(model, x, "h100", reference="fma", layers=layers, variants=0)
    on_card, reference = (under(emulate(gpu), model, x) for gpu in ("h100", "fma"))
    assert report.gpus["h100"].logits == compare(on_card, reference)
    assert "block.linear1" in [layer.name for layer in report.layers]
    assert bool(
        report.layers[0].name == "norm" and report.layers[0].added["h100"].differing
    ) == bool(layers)


@pytest.mark.filterwarnings("error")
def test_cards_part_at_any_operator_and_a_gap_in_the_emulator_is_called_one():
    model = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 8))
    changed = emulate("h100", operator_plans={"layer_norm": {"threads": 64}})
    gpus = {"h100": "h100", "changed": changed, "mi300x": "mi300x"}
    report = drift(model, torch.randn(16, 512), gpus, reference="h100", variants=0)
    norm, linear = ("0", "native_layer_norm"), ("1", "addmm")
    to_changed, to_amd, _ = (pair.parting for pair in report.pairs)
    assert (astuple(to_changed.at), to_changed.unmodelled) == (norm, None)
    assert (astuple(to_amd.at), astuple(to_amd.unmodelled)) == (linear, norm)
    assert "gap in tcemu" in " ".join(str(report).split())
    assert "CPU stands in" in report.gpus["mi300x"].trust
    assert report.gpus["h100"].parting.at is None
    # The product got the reference's input, and not what the changed norm made.
    (layer,) = report.layers
    assert layer.added["changed"].differing == 0 < layer.built_up["changed"].differing


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("gpu", "reference"), [("mi300x", "h100"), ("h100", "mi300x")])
def test_either_make_of_card_can_be_the_reference(gpu, reference):
    model = nn.Sequential(nn.BatchNorm2d(8), nn.GELU(), nn.Conv2d(8, 8, 1)).eval()
    found = drift(model, torch.randn(2, 8, 4, 4), gpu, reference=reference).gpus[gpu].parting
    assert found.unmodelled.name in ("0", "1")


def long_sums():
    return nn.Linear(4096, 32, False).half(), torch.randn(4, 4096).half()


def test_cards_that_got_one_assumed_order_are_not_called_the_same():
    model, x = long_sums()
    report = drift(model, x, ["t4", "a100"])
    (pair,) = report.pairs
    outputs = [
        [under(emulate(gpu, variant=i), model, x) for i in range(3)] for gpu in ("t4", "a100")
    ]
    errors = [compare(b, a).relative for a, b in itertools.product(*outputs)]
    assert pair.logits.differing == 0 < max(errors)
    assert pair.spread.relative == pytest.approx((0, 1.25 * max(errors)), rel=1e-9)
    assert (pair.parting.at, pair.parting.unknown.operator) == (None, "mm")
    assert f"up to {1.25 * max(errors):.1e}" in report.verdict
    assert "may already part at the model's own mm" in " ".join(str(report).split())

    report = drift(model, x, ["t4", "a100"], variants=0, batch_sizes=1)
    assert "not known" in report.verdict
    assert "is not known to stay the same on t4 and a100" in " ".join(str(report).split())


def test_variants_that_all_agree_show_no_zero():
    x = torch.eye(256).half()
    report = drift(torch.mm, (x[:4], x), ["t4", "v100"])
    assert report.pairs[0].spread.orders == 9
    assert "t4   v100  not known" in str(report)


def test_a_range_of_cosines_has_room_too():
    model, x = long_sums()
    found = drift(model, x, "t4", reference="h100", output="embeddings").gpus["t4"].spread
    old = under(emulate("h100"), model, x).double()
    news = (under(emulate("t4", variant=i), model, x).double() for i in range(3))
    least = min(functional.cosine_similarity(old, new).min().item() for new in news)
    assert 1 - found.cosine[0] == pytest.approx(1.25**2 * (1 - least), rel=1e-6)


def test_rows_are_held_against_themselves_in_other_batches():
    model, x = nn.Linear(1024, 64, False), torch.randn(4, 1024)
    report = drift(model, x, ["h100", "t4"], batch_sizes=[1, 3], variants=1)
    for gpu, batch in itertools.product(report.gpus, range(2)):
        found, errors = report.gpus[gpu].batches[batch], []
        for variant in 0, 1:
            run = emulate(gpu, variant=variant)
            rows = torch.arange(-(-4 // found.size) * found.size).split(found.size)
            parts = torch.cat([under(run, model, x[each % 4]) for each in rows])[:4]
            errors.append(compare(parts, whole := under(run, model, x)))
            assert variant or found.differing_rows == (parts != whole).any(1).sum()
        assert found.logits == errors[0]
        top = max(each.relative for each in errors) * (1.25 if found.spread.unknown else 1)
        assert found.spread.relative[1] == pytest.approx(top)
    on_h100, on_t4 = (gpu.batches[0] for gpu in report.gpus.values())
    assert on_h100.differing_rows
    assert on_t4.logits.differing == 0 < on_t4.spread.relative[1]


def test_a_module_that_a_function_calls_keeps_its_buffers():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    drift(lambda x: model(x), torch.randn(3, 4), "t4")
    assert not model[1].num_batches_tracked
    assert np.array_equal(model[1].running_mean, np.zeros(4))
