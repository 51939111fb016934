"""compare_generation and `tcemu generate`."""

import copy
import dataclasses
import json
import math
import os
import re
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
import transformers

import generation_cases as cases
from generation_cases import PROMPTS
from html_page import Page
from tcemu import UnsupportedError, _command, _command_generate
from tcemu.torch import compare_generation, emulate
from tcemu.torch._generation._decoding import Trace
from tcemu.torch._generation._inputs import in_type
from tcemu.torch._generation._measures import Orders, _may_agree

PROGRAM = Path(os.environ.get("TCEMU_BUILD", Path(__file__).parents[2] / "build")) / "tcemu"
HOSTILE = '</pre><script>alert(1)</script>"><img src=x>\x1b[2J\r\nPrompt 7: \u202e\x07&amp;'
RECORDED = json.loads(Path(__file__).with_name("generation_h200.json").read_text())


@pytest.fixture(scope="module")
def tokenizer():
    return cases.make_tokenizer()


@pytest.fixture
def model():
    return cases.make_model("gpt2")


def found_by(run):
    return [(each.ids, [token.margin for token in each.tokens]) for each in run.answers]


def as_emulated(model, tokenizer, prompts, size=1, new_tokens=4, gpu="h100", **settings):
    with emulate(gpu):
        return cases.generate(model, tokenizer, prompts, size, new_tokens, **settings)


@pytest.mark.parametrize("case", cases.CASES)
def test_tokens_and_margins_are_those_of_plain_generate_on_an_h200(case, tokenizer):
    name, dtype, size, settings = cases.CASES[case]
    given = cases.make_model(name, dtype), tokenizer, PROMPTS, "h200", cases.NEW_TOKENS
    run = compare_generation(*given, batch_sizes=size, variants=0, **settings).reference
    is_greedy = not settings.keys() & {"do_sample", "num_beams"}
    found = [(ids, margins if is_greedy else [None] * len(ids)) for ids, margins in found_by(run)]
    assert cases.digest(found) == RECORDED[case]
    assert list(RECORDED.values()).count(RECORDED[case]) == 1


@pytest.fixture(scope="module")
def changed(tokenizer):
    model, formats = cases.make_model("gpt2"), [torch.bfloat16, "nvfp4,weights_only"]
    prompts = [HOSTILE[:40], HOSTILE[28:]]
    gpus = {HOSTILE: emulate("h100")}
    return compare_generation(model, tokenizer, prompts, gpus, 8, formats=formats, batch_sizes=2)


def test_the_first_difference_has_the_scores_of_both_runs(changed, tokenizer):
    model, scores, tokens = cases.make_model("gpt2"), [], []
    padding = copy.deepcopy(tokenizer)
    padding.pad_token, padding.padding_side = "<end>", "left"
    inputs = padding(list(changed.prompts), padding=True, return_tensors="pt")
    asked = {"max_new_tokens": 8, "output_scores": True, "return_dict_in_generate": True}
    for recipe in None, "nvfp4,weights_only":
        with emulate("h100", recipe=recipe):
            output = model.generate(inputs.input_ids, attention_mask=inputs.attention_mask, **asked)
        scores.append(torch.stack(output.scores, 1))
        tokens.append(output.sequences[:, -8:])
    run = changed.run(HOSTILE, 2, "nvfp4,weights_only")
    assert changed.changed
    assert run.changed == (tokens[0] != tokens[1]).any(1).nonzero().flatten().tolist()
    for prompt in run.changed:
        index = int((tokens[0] != tokens[1])[prompt].nonzero()[0])
        was, now = (int(each[prompt, index]) for each in tokens)
        there, here = (each[prompt, index].tolist() for each in scores)
        found = run.answers[prompt].divergence
        assert (found.index, found.was.id, found.now.id) == (index, was, now)
        assert found.reference_margin == there[was] - there[now]
        assert found.margin == here[now] - here[was]
        assert [x.reference_score for x in found.rivals] == [there[x.id] for x in found.rivals]
    assert f"first at token {run.first_difference})" in changed.verdict


def test_prompts_text_and_labels_stay_text(changed, tmp_path):
    report = dataclasses.replace(changed, model=HOSTILE)
    page = Page(report.to_html(tmp_path / "page.html"))
    assert not page.tags & {"script", "img", "pre"}
    assert "<script>alert(1)</script>" in page.text
    for text in page.text, str(report):
        assert not set(text) & set("\x1b\r\x07\u202e")
    assert not re.search("^Prompt 7", str(report), re.MULTILINE)
    assert json.loads(report.to_json())["prompts"] == list(report.prompts)


@pytest.mark.parametrize(("prompts", "runs", "length"), [(300, 2, 8), (1, 150, 1), (2, 3, 400)])
def test_a_long_report_prints_briefly_and_has_a_small_page(changed, prompts, runs, length):
    def grown(run, index):
        answer = run.answers[changed.runs[1].changed[0]]
        ties = (dataclasses.replace(x, id=index, text='"' * 99, margin=0.0) for x in answer.tokens)
        answer = dataclasses.replace(answer, tokens=tuple(ties) * length, text="\x1b&" * 9999)
        return dataclasses.replace(run, answers=(answer,) * prompts, label=f"{index}{'&' * 999}")

    every = tuple(grown(changed.runs[min(index, 1)], index) for index in range(runs))
    report = dataclasses.replace(changed, prompts=('"' * 99999,) * prompts, runs=every)
    assert len(report.to_html().encode()) < 10**6
    assert len(str(report).splitlines()) < 150
    assert len(str(report)) < 20000


def test_an_unknown_order_is_never_a_bare_zero(tokenizer):
    model = cases.make_model("llama")
    for variants, row in (0, r"0 of 1 \(\?\) .* 0 \(\?\)"), (2, r"0 of 1 \(.* 0 \(to 0\.\d+\)"):
        report = compare_generation(
            model, tokenizer, "Hi", "a100", 2, batch_sizes=[1, 2], variants=variants
        )
        assert not report.changed
        assert not report.same
        assert "same" not in report.verdict
        assert re.search(f"^a100 +2 .*{row}$", str(report), re.MULTILINE)
    twice = compare_generation(model, tokenizer, "Hi", {"a": "h100", "b": "h100"}, 2)
    assert twice.same
    assert twice.verdict == "Compared with a, the text is the same on b."
    assert re.search(r"^b .* same +0 of 1 +- +[\d.]+ +0$", str(twice), re.MULTILINE)


def test_a_change_is_sure_unless_a_card_is_unsure_of_that_token(changed):
    run = changed.runs[1]
    assert run.changed_range[1] >= len(run.changed) > 0
    for ours, theirs, may_agree in (
        ([], [], False),
        ([1, 4], [], False),  # An earlier flip is a change too.
        ([1], [4], False),
        ([3], [], True),
        ([], [1, 3], True),
        ([1], [2], True),
    ):
        one, other = (Orders(Trace(), [], unsure) for unsure in (ours, theirs))
        assert _may_agree(one, other, 3) == may_agree


def test_a_tie_goes_to_the_first_token_and_may_flip_where_the_order_is_unknown(model, tokenizer):
    [(ids, _)] = as_emulated(model, tokenizer, ["Hi"])
    model.lm_head.weight.data[263] = model.lm_head.weight[ids[1]]
    report = compare_generation(model, tokenizer, "Hi", ["h100", "t4"], 4, batch_sizes=[1, 2])
    [tie] = report.reference.answers[0].close_calls(1)
    assert (tie.id, tie.margin) == (ids[1], 0)
    assert report.run("t4").may_differ_from <= 1
    assert report.run("t4").changed_range == (0, 1)
    assert "0 of 1 (0 to 1)" in str(report)
    assert re.search("the text may change on t4 .*; it is the same on h100", report.batch_verdict)
    assert "may change on t4" in report.verdict
    assert "in a tie" in str(report)
    assert "t4: no matrix unit takes bf16" in str(report)


def test_a_row_that_ends_early_has_no_padding_in_its_answer(model, tokenizer):
    (first, _), (second, _) = as_emulated(model, tokenizer, PROMPTS[:2], 2)
    model.generation_config.eos_token_id = [cases.END, first[1]]
    assert first[1] not in second
    for beams in 1, 2:
        options = {"batch_sizes": 2, "variants": 0, "num_beams": beams}
        answers = (
            compare_generation(model, tokenizer, PROMPTS[:2], "h100", 4, **options).runs[0].answers
        )
        assert cases.END not in answers[0].ids
        if beams == 1:
            assert [(x.ids, x.ended) for x in answers] == [(first[:2], True), (second, False)]
            assert answers[1].text == tokenizer.decode(second, skip_special_tokens=True)


def test_the_model_and_tokenizer_are_left_as_they_were(model, tokenizer):
    wanted = as_emulated(model, tokenizer, PROMPTS[:2], 2, repetition_penalty=1.5)
    model.train().lm_head.eval()
    model.generation_config.update(do_sample=True, temperature=2.0, repetition_penalty=1.5)

    def state():
        weights = [(x.dtype, x.data_ptr(), x._version) for x in model.parameters()]
        settings = model.generation_config.to_dict(), model.config.to_dict()
        padding = tokenizer.pad_token, tokenizer.padding_side
        modes = [x.training for x in model.modules()]
        return weights, settings, padding, modes, torch.get_rng_state().tolist()

    before, fractions, given = state(), [], emulate("h100")
    options = {"batch_sizes": 2, "formats": [None, "f16"], "progress": fractions.append}
    report = compare_generation(model, tokenizer, PROMPTS[:2], given, 4, **options)
    assert state() == before
    assert not given.calls
    assert found_by(report.reference) == wanted
    assert report.decoding == "greedy with repetition_penalty 1.5 (the model's own settings sample)"
    assert fractions == sorted(fractions)
    assert (len(fractions) > 8, fractions[-1]) == (True, 1)


def test_no_step_keeps_its_scores(model, tokenizer):
    class Recording(transformers.LogitsProcessor):
        def __call__(self, _ids, scores):
            assert sum(each().numel() for each in seen if each() is not None) == 0
            seen.append(weakref.ref(scores))
            return scores

    seen, generate = [], model.generate
    model.generate = lambda **given: generate(**given, logits_processor=[Recording()])
    compare_generation(model, tokenizer, "Hi", "h100", 3, variants=0)
    assert len(seen) == 3


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_another_type_is_what_from_pretrained_would_load(name, tmp_path):
    saved = cases.make_model(name, "f32")
    saved.save_pretrained(tmp_path)
    ours = in_type(type(saved).from_pretrained(tmp_path), torch.float16)
    theirs = type(saved).from_pretrained(tmp_path, dtype=torch.float16)
    ours, theirs = ([*each.parameters(), *each.buffers()] for each in (ours, theirs))
    assert {x.dtype for x in ours} == {torch.float16, torch.float32}
    assert [x.dtype for x in ours] == [x.dtype for x in theirs]
    assert all(map(torch.equal, ours, theirs))


def test_messages_go_through_the_chat_template(model, tokenizer):
    chatting = cases.make_tokenizer(chat_template=cases.TEMPLATE)
    wanted = as_emulated(model, tokenizer, ["[user]Hi[assistant]"], new_tokens=2)
    for prompts, chat in ("Hi", True), ([{"role": "user", "content": "Hi"}], False):
        report = compare_generation(model, chatting, prompts, "h100", 2, chat=chat, variants=0)
        assert found_by(report.reference) == wanted


def test_a_format_that_a_card_lacks_is_named_and_the_rest_run(model, tokenizer):
    report = compare_generation(model, tokenizer, "Hi", ["t4", "h100"], 1, formats="fp8-row")
    assert list(report.texts) == ["h100 in fp8-row"]
    assert "t4 in fp8-row was not run" in str(report)


@pytest.mark.filterwarnings("ignore:the recipe names")
def test_a_misspelt_layer_is_refused_after_one_token(model, tokenizer):
    passes, formats = [], [None, "fp8-row,skip=mpl"]
    model.register_forward_pre_hook(lambda *_: passes.append(1))
    with pytest.raises(ValueError, match="mpl"):
        compare_generation(model, tokenizer, PROMPTS, "h100", 8, formats=formats)
    assert len(passes) == 1


def test_scores_that_overflow_are_reported(model, tokenizer):
    model.lm_head.weight.data[5] = math.nan
    report = compare_generation(model, tokenizer, "Hi", "h100", 1)
    assert report.reference.answers[0].ids == [5]
    assert "NaN" in str(report)
    assert json.loads(report.to_json())["runs"][0]["answers"][0]["tokens"][0]["margin"] == "nan"


@pytest.mark.parametrize(
    ("given", "kind", "saying"),
    [
        ({"gpus": ["h100", "t5"]}, ValueError, "unknown GPU 't5'"),
        ({"formats": ["bf16", "fp9"]}, ValueError, "unknown format 'fp9'"),
        ({"gpus": "t4", "formats": "nvfp4"}, UnsupportedError, "t4 in nvfp4"),
        ({"gpus": "mi300x", "do_sample": True}, UnsupportedError, "random numbers"),
        ({"batch_sizes": [1, 0]}, ValueError, "at least 1"),
        ({"batch_sizes": 10**6}, ValueError, "at most 4096"),
        ({"variants": 10**6}, ValueError, "at most 1000"),
        ({"num_beams": 0}, ValueError, "at least 1"),
        ({"batch_size": 2}, TypeError, "batch_size is neither"),
        ({"max_new_tokens": 2.5}, TypeError, "whole number"),
        ({"max_new_tokens": 64}, ValueError, "65 positions. The model has 64"),
        ({"temperature": 0.5}, ValueError, "do_sample=True"),
        ({"prompt_lookup_num_tokens": 3}, ValueError, "assisted generation"),
        ({"prompts": []}, ValueError, "prompts is empty"),
        ({"prompts": ["Hi", ""]}, ValueError, "prompt 1 is empty"),
        ({"prompts": ["Hi", 3]}, TypeError, "a prompt is a string"),
        ({"chat": True}, ValueError, "no chat template"),
        ({"model": "gpt2"}, TypeError, "not a str"),
    ],
)
def test_bad_input_is_refused_before_any_work(model, tokenizer, given, kind, saying):
    model.register_forward_pre_hook(lambda *_: pytest.fail("the model ran"))
    usual = {"model": model, "tokenizer": tokenizer, "prompts": "Hi", "max_new_tokens": 2}
    with pytest.raises(kind, match=saying):
        compare_generation(**(usual | given))


def test_rotary_positions_end_where_the_model_was_made_to(tokenizer):
    model = cases.make_model("llama", max_position_embeddings=4)
    with pytest.raises(ValueError, match=r"5 positions\. The model has 4"):
        compare_generation(model, tokenizer, "Hello", "h100", 1)
    model.config.rope_parameters |= {"rope_type": "linear", "factor": 2.0}
    assert compare_generation(model, tokenizer, "Hello", "h100", 1, variants=0).prompt_tokens == (
        5,
    )


MESSAGE = {"role": "user", "content": "é"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "prompts"),
    [
        ("p.txt", "é\r\n \r\nb\u2028c\rd\n", ["é", "b\u2028c", "d"]),
        ("p.JSON", json.dumps(["a\nb", [MESSAGE]]), ["a\nb", [MESSAGE]]),
        ("p.json", json.dumps([MESSAGE, MESSAGE]), [[MESSAGE, MESSAGE]]),
        ("p.jsonl", '"é"\r\n\r\n{"id": 1, "prompt": "b"}\r\n{"text": "c"}', ["é", "b", "c"]),
        ("p.jsonl", json.dumps({"messages": [MESSAGE]}), [[MESSAGE]]),
    ],
)
def test_files_of_prompts(name, text, prompts, encoding, tmp_path):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert _command_generate._read_prompts(tmp_path / name) == prompts


def test_a_comma_parts_formats_or_a_recipes_options():
    found = _command_generate._formats(["bf16,nvfp4,weights_only,fp8-row", "f16"])
    assert found == ["bf16", "nvfp4,weights_only", "fp8-row", "f16"]


@pytest.fixture
def command(monkeypatch, capsys, tmp_path, model, tokenizer):
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    monkeypatch.chdir(tmp_path)

    def run(arguments, status):
        monkeypatch.setattr(sys, "argv", ["tcemu", "generate", *arguments.split()])
        with pytest.raises(SystemExit, match=f"^{status}$"):
            _command.main()
        return capsys.readouterr()

    return run


def test_the_command_takes_a_folder_and_a_file_as_editors_save_it(command, model, tokenizer):
    Path("p.txt").write_bytes("\ufeffcafé\r\n\r\nTwo \r\n".encode())
    options = "--gpu h100 --batch-size 3 --max-new-tokens 4 --setting repetition_penalty=2"
    printed = command(f"model --prompts p.txt Hi {options} --html r.html --json", 0).out
    report = json.loads(printed)
    assert (report["model"], report["prompts"]) == ("model", ["Hi", "café", "Two "])
    wanted = as_emulated(model, tokenizer, report["prompts"], 3, repetition_penalty=2.0)
    found = [[x["id"] for x in each["tokens"]] for each in report["runs"][0]["answers"]]
    assert found == [ids for ids, _ in wanted]
    assert report["verdict"] in Page(Path("r.html").read_text()).text


def test_a_plan_table_serves_its_own_card(command, model, tokenizer):
    Path("t4.txt").write_text(
        "tcemu-cublas-table 1\nname Tesla T4\nlibrary a test\nplan recorded ffma lanes=4\n"
        "points 1 2\ncalls f32/plain/nt\n0 2a *x264x64\n"
    )
    words = "model Hi --type f32 --max-new-tokens 4 --variants 0 --json --gpu"
    without, given = (
        [run["answers"][0]["tokens"] for run in json.loads(command(each, 0).out)["runs"]]
        for each in (f"{words} rtx2060,t4", f"{words} rtx2060,t4 --plan-table t4.txt")
    )
    assert given[0] == without[0]
    assert given[1] != without[1]
    assert "none of the GPUs" in command(f"{words} a100,h100 --plan-table t4.txt", 2).err


def test_the_command_refuses_bad_input_and_a_models_own_code(command):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    Path("model/config.json").write_text(json.dumps(config))
    Path("model/own.py").write_text("open('ran', 'w')")
    Path("p.json").write_text("[1")
    Path("p.jsonl").write_text('"a"\n\nb')
    Path("old.html").write_text("kept")
    for arguments, saying in {
        "model Hi": "--trust-remote-code",
        "model": "give a prompt",
        "./nowhere Hi": "no such folder",
        "model Hi --gpu h100,t5": "unknown GPU 't5'",
        "model Hi --format fp9": "unknown format 'fp9'",
        "model Hi --batch-size 1,x": "whole numbers",
        "model Hi --html nowhere/r.html": "cannot be written",
        "model Hi --html p.json/r.html": "cannot be written",
        "model Hi --html old.html": "cannot load the model 'model'",
        "model Hi --html new.html": "cannot load the model 'model'",
        "model --prompts old.html --html old.html": "would replace the prompts",
        "model --prompts p.json": "p.json: ",
        "model --prompts p.jsonl": "p.jsonl: line 3: ",
    }.items():
        assert saying in command(arguments, 2).err
    assert not Path("ran").exists()
    assert not Path("new.html").exists()
    assert Path("old.html").read_text() == "kept"


def test_the_program_has_the_same_options_and_hands_over():
    def run(*arguments):
        environment = {**os.environ, "TCEMU_PYTHON": sys.executable}
        command = PROGRAM, "generate", *arguments
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)

    texts = run("--help").stdout, _command_generate.parser().format_help()
    program, package = (set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", x, re.M)) for x in texts)
    assert "--gpu" in program
    assert program == package
    assert "give a prompt after the model" in run("model").stderr
