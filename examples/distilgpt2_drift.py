"""Compares distilgpt2 in f16 across five GPUs, and writes a plot, an HTML report and JSON."""

import argparse
from pathlib import Path

import torch
import transformers

import tcemu

NAME = "distilbert/distilgpt2"
GPUS = ["V100", "T4", "A100", "H100", "MI300X"]
# Jane Austen, Pride and Prejudice (1813).
TEXT = (
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, "
    "must be in want of a wife. However little known the feelings or views of such a man may be on "
    "his first entering a neighbourhood, this truth is so well fixed in the minds of the "
    "surrounding families, that he is considered as the rightful property of some one or other of "
    'their daughters. "My dear Mr. Bennet," said his lady to him one day, "have you heard that '
    'Netherfield Park is let at last?" Mr. Bennet replied that he had not. "But it is," returned '
    'she; "for Mrs. Long has just been here, and she told me all about it."'
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="one block and 4 tokens, not 128")
    parser.add_argument("--folder", type=Path, default=Path(), help="where the files go")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids[:, : 4 if options.small else 128]
    if options.small:
        del model.transformer.h[1:]

    report = tcemu.torch.drift(model, tokens, gpus=GPUS, tokenizer=tokenizer, strict=True)
    print(report)
    report.plot(options.folder / "distilgpt2-drift.png")
    report.to_html(options.folder / "distilgpt2-drift.html")
    (options.folder / "distilgpt2-drift.json").write_text(report.to_json())


if __name__ == "__main__":
    main()
