"""Shows where a chat model's answers part on four GPUs. Writes the report as a page and as JSON."""

import argparse
from pathlib import Path

import transformers

import tcemu

PROMPTS = ["Why is the sky blue?", "What is the capital of Australia?", "Write a haiku about rain."]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=24, help="the most for each answer")
    options = parser.parse_args(arguments)

    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype="auto")
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    # The H100 comes first, as the reference, since its order of sums is recorded.
    gpus = ["H100", "A100", "T4", "MI300X"]
    report = tcemu.torch.compare_generation(
        model, tokenizer, PROMPTS, gpus, options.tokens, batch_sizes=[1, 3], chat=True
    )
    print(report)
    report.to_html("smollm2-generation.html")
    Path("smollm2-generation.json").write_text(report.to_json())


if __name__ == "__main__":
    main()
