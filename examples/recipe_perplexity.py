"""Measures a language model's perplexity on a text file, in bf16 and in each FP8 and FP4 recipe.

The manual's table is from `recipe_perplexity.py test.txt --windows 4`, which took 6 minutes of one
Zen 3 core. That text is word_language_model/data/wikitext-2/test.txt in github.com/pytorch/examples
at 77f55b912142e11fcfdf5b530231fb9c52f181e8, which has <unk> for rare words.
"""

import argparse
from pathlib import Path

import torch
import transformers

import tcemu

NAMES = tcemu.torch.Recipe.NAMES
# The first is the baseline. The second shows how far a change of card alone moves the figures.
RUNS = [
    ("H100", None),
    ("B200", None),
    *(("H100" if name.startswith("fp8") else "B200", name) for name in NAMES),
    *(("H100", f"{name},weights_only") for name in NAMES),
]
# Neighbouring tokens are not independent, so errors are estimated from the means of this many.
GROUP = 64


def measure(model, tokens, runs):
    """For each run and token: its loss, and its divergence from the baseline's prediction."""
    baseline, results = None, []
    for gpu, recipe in runs:
        with tcemu.torch.emulate(gpu, recipe=recipe, strict=True):
            logits = model(tokens[None, :-1], use_cache=False).logits[0]
        predicted = logits.float().log_softmax(-1)
        baseline = predicted if baseline is None else baseline
        loss = -predicted.gather(1, tokens[1:, None])[:, 0]
        results.append(torch.stack([loss, (baseline.exp() * (baseline - predicted)).sum(1)]))
    return torch.stack(results)


def interval(values):
    """The mean, and twice its standard error."""
    means = values.double().view(-1, GROUP).mean(1)
    return means.mean(), 2 * means.std() / len(means) ** 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a UTF-8 file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--windows", type=int, default=8, help="how many, from the text's start")
    parser.add_argument("--window", type=int, default=512, help=f"tokens, a multiple of {GROUP}")
    parser.add_argument("--run", nargs=2, action="append", metavar=("GPU", "RECIPE"))
    options = parser.parse_args()
    runs = [RUNS[0], *options.run] if options.run else RUNS
    count = options.windows * options.window
    if options.window <= 0 or options.window % GROUP or count < 2 * GROUP:
        parser.error(f"windows are multiples of {GROUP} tokens, and {2 * GROUP} or more in all")

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    # The line breaks and margins of a wrapped text would be a large share of its tokens.
    text = " ".join(options.text.read_text(encoding="utf-8-sig").split())
    tokens = tokenizer(text, return_tensors="pt", verbose=False).input_ids[0]
    if len(tokens) <= count:
        parser.error(f"{options.text} has {len(tokens)} tokens, and {count + 1} are needed")
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.bfloat16)

    windows = tokens[: count + 1].unfold(0, options.window + 1, options.window)
    with torch.no_grad():
        results = torch.cat([measure(model, window, runs) for window in windows], -1)

    print("| GPU | Recipe | Perplexity | Change, % | KL divergence |\n|---|---|---|---|---|")
    for (gpu, recipe), (loss, divergence) in zip(runs, results, strict=True):
        change, error = interval(loss - results[0, 0])
        print(
            f"| {gpu} | {f'`{recipe}`' if recipe else 'None'} | {loss.mean().exp():.2f} "
            f"| {100 * change.expm1():+.1f} ± {100 * change.exp() * error:.1f} "
            "| {:.4f} ± {:.4f} |".format(*interval(divergence))
        )


if __name__ == "__main__":
    main()
