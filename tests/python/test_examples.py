"""Runs each Python example as a user would, but small, and checks what it sets out to show."""

import json
import re
import runpy
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LARGEST_F16 = 65504


@pytest.fixture
def output(request, tmp_path):
    """What the example that the test is named after prints."""
    script = EXAMPLES / f"{request.node.name.removeprefix('test_')}.py"
    options = ["--small"] if '"--small"' in script.read_text() else []
    command = [sys.executable, script, *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rows_of(text):
    """The numbers that end each line, by the label before them."""
    rows = re.findall(r"^ *(\S.*?)  +([\d.e+% -]+)$", text, re.MULTILINE)
    return {label: np.array(cells.replace("%", "e-2").split(), float) for label, cells in rows}


def test_every_example_has_a_test():
    assert {f"test_{script.stem}" for script in EXAMPLES.glob("*.py")} <= globals().keys()


def test_dask_matmul(output):
    assert output == f"16 tiles give the same {100 * 100 * 2:,} bytes as one call\n"


def test_distilgpt2_drift(output, tmp_path):
    layers = json.loads((tmp_path / "distilgpt2-drift.json").read_text())["layers"]
    assert len(layers) == 6  # A block's four linear layers and its attention, and the head.
    for layer in layers:
        assert layer["name"] in output
        assert layer["name"] in (tmp_path / "distilgpt2-drift.html").read_text()
    # These two have one f16 unit. AMD's rounds to nearest, where NVIDIA's truncate.
    head = layers[-1]["added"]
    assert layers[0]["added"]["T4"] == layers[0]["added"]["A100"]
    assert 0 < head["MI300X"]["relative"] < head["A100"]["relative"] < 2**-11
    assert len({head[gpu]["relative"] for gpu in ("V100", "A100", "H100", "MI300X")}) == 4
    assert (tmp_path / "distilgpt2-drift.png").read_bytes().startswith(b"\x89PNG")


def test_recipe_perplexity():
    """Its measure, on a model that is small enough for every recipe."""
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    example = runpy.run_path(str(EXAMPLES / "recipe_perplexity.py"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1}
    config = transformers.LlamaConfig(num_hidden_layers=1, vocab_size=64, **sizes)
    model, tokens = transformers.LlamaForCausalLM(config).bfloat16(), torch.randint(64, (33,))
    with torch.no_grad():
        losses, divergences = example["measure"](model, tokens, example["RUNS"]).mean(-1).T
        own = model(tokens[None], labels=tokens[None]).loss
    assert losses[0].item() == pytest.approx(own.item(), rel=1e-3)
    found = dict(zip((recipe for _, recipe in example["RUNS"]), divergences, strict=True))
    assert found[None] < found["fp8-row"] < found["nvfp4,weights_only"] < found["nvfp4"]


def test_embedding_drift(tmp_path, monkeypatch, capsys):
    """In this process, since importing transformers takes longer than the example."""
    monkeypatch.setattr(sys, "argv", ["example", "--small", "--folder", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "embedding_drift.py"), run_name="__main__")
    text = " ".join(capsys.readouterr().out.split())
    assert text.startswith("sentence-transformers/all-MiniLM-L6-v2 in f16, on 31 tokens in 3 rows")
    # Rounding to f16 alone turns a vector by about 2^-12, and the cosine by half its square.
    assert 1e-9 < 1 - float(re.search(r"cosine similarity is ([\d.]+)", text)[1]) < 1e-5
    assert "none of 3 nearest neighbours changes" in (tmp_path / "embedding-drift.html").read_text()


def test_explain_h100(output):
    """The plans are those that reproduce the card's digests in gemms/h100.jsonl."""
    split, promoted, flipped = output.strip().split("\n\n")
    for text, plan in (split, "chain,split_chunk=1536"), (promoted, "chain,promotion=128"):
        assert f"These give all {8 * 768} outputs exactly" in text
        assert re.search(rf"^{plan} +\w+ +hopper +wgmma", text, re.MULTILINE)
        assert f"The H100's library runs {plan} for this shape (recorded)." in text
    assert "None gives every output" in flipped
    assert re.search(r"^1 of 6144 .* chain,promotion=128 ", flipped, re.MULTILINE)
    assert f"first differs at [{8 // 2}, {768 // 2}]" in flipped


def test_f16_overflow(output):
    in_f32, in_f16 = map(float, re.findall(r"largest score is (\w+)\.", output))
    assert in_f32 < LARGEST_F16 < in_f32 * 64**0.5
    assert "No exceptions" in output.split("\n\n")[0]
    assert in_f16 == np.inf
    # The last two large channels are 41 and 42, and a V100's blocks are of 4.
    assert re.search(r"First: overflow appeared in the sum, .* block 10 \(k 40 to 43\)", output)
    assert float(re.search(r"^  sum +([\d.]+)", output, re.MULTILINE)[1]) > LARGEST_F16


def test_fault_detection(output):
    rows = rows_of(output)
    assert len(rows) == 5
    for changed, *checksums, sums in rows.values():
        assert 150 < changed == checksums[-1] <= 200  # A CRC misses one change in 2^32.
        assert 0 < sums <= changed
    for struck_one_output in "a product flips", "an accumulator flips":
        changed, xor, fletcher, crc, sums = rows[struck_one_output]
        assert sums < changed == xor == fletcher == crc
    changed, xor, *_ = rows["a row of accumulators flips"]
    assert xor < changed


def test_fp8_promotion(output):
    normal, positive = map(rows_of, output.split("positive data"))
    for errors in normal, positive:
        chain = errors["wgmma"]  # At k = 128, 512, 2048, 8192 and 32768.
        assert all(2 * shorter < longer for shorter, longer in pairwise(chain))
        # Promotion holds the error at that of one interval.
        assert errors["promotion=128"] == pytest.approx(np.full(5, chain[0]), rel=0.25)
        assert errors["promotion=512"][1:] == pytest.approx(np.full(4, chain[1]), rel=0.25)
        assert all(errors["promotion=32"] < errors["promotion=128"] / 2)
        assert all(errors["mma"] < 1e-6)
    assert positive["wgmma"][-1] == 0.41


def test_loss_scaling(output, tmp_path):
    losses = rows_of(output)  # At the first, the middle and the last step.
    for gpu in "V100", "T4":
        assert losses[f"{gpu}, scaled"][0] == losses[f"{gpu}, unscaled"][0]
        assert losses[f"{gpu}, scaled"][-1] < losses[f"{gpu}, unscaled"][-1] / 3
    assert losses["V100, scaled"][-1] != losses["T4, scaled"][-1]
    assert losses["V100, scaled"] == pytest.approx(losses["T4, scaled"], rel=0.01)
    assert (tmp_path / "loss-scaling.png").read_bytes().startswith(b"\x89PNG")


def test_mi250x_loss_scaling(output):
    rows = rows_of(output)
    # Without scaling, rounding the gradients to f16 costs every card the same.
    assert rows["1"][1:] == pytest.approx([0.17] * 3, abs=0.005)
    subnormal, mi100, mi250x, mi300x = rows["256"]
    assert subnormal > 0.9
    assert max(mi100, mi300x) < 2**-10 < 2**-8 < mi250x < 2**-7
    _, mi100, mi250x, mi300x = rows["65536"]
    assert max(mi100, mi300x) < 2**-11 < 2**-8 < mi250x < 2**-7


def test_smollm2_generation(tmp_path, monkeypatch, capsys):
    """On a small model in its place."""
    pytest.importorskip("transformers")
    import generation_cases as cases

    monkeypatch.chdir(tmp_path)
    cases.make_model("gpt2").save_pretrained("model")
    cases.make_tokenizer(chat_template=cases.TEMPLATE).save_pretrained("model")
    example = runpy.run_path(str(EXAMPLES / "smollm2_generation.py"))
    example["main"](["--model", "model", "--tokens", "1"])
    report = json.loads(Path("smollm2-generation.json").read_text())
    assert [run["exact"] for run in report["runs"]] == [True] * 2 + [False] * 6
    for text in capsys.readouterr().out, Path("smollm2-generation.html").read_text():
        assert all(prompt in text for prompt in example["PROMPTS"])
        assert "MI300X" in text


def test_train():
    """The README shows the script, and test_docs.py runs it against an H100's output."""
    _, code = (EXAMPLES / "train.py").read_text().split("\n\n", 1)
    assert f"```py\n{code}```" in (EXAMPLES.parent / "README.md").read_text()


def test_three_tf32(output):
    errors = rows_of(output)  # At k = 128, 1024 and 8192.
    assert all(errors["TF32 alone"] > 2**-12)
    ratio = errors["big, then small into c"] / errors["small, then big"]
    assert ratio == pytest.approx([4, 4, 4], rel=0.25)
    into_c = errors["each tile into c"]
    assert into_c[1:] / into_c[:-1] == pytest.approx([8, 8], rel=0.25)
    assert all(errors["each tile from zero"] < errors["f32 FMAs"])
