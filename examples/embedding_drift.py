"""Asks whether all-MiniLM-L6-v2's embeddings change from a T4 to an H100, or with the batch."""

import argparse
from pathlib import Path

import torch
import transformers

import tcemu

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "How do I reset my password?",
    "I forgot my password and cannot log in.",
    "My account is locked after too many attempts.",
    "Can I change the address on my account?",
    "Where is my order?",
    "The parcel has not arrived yet.",
    "The box came, but one item was missing from it.",
    "How long does delivery take?",
    "I want my money back.",
    "Can I return shoes that do not fit?",
    "I was charged twice for one order.",
    "Which cards do you accept?",
    "The app crashes when I open the camera.",
    "The screen stays black since the last update.",
    "Is there a version for tablets?",
    "Please delete all the data that you hold about me.",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="one block and 3 sentences, not 16")
    parser.add_argument("--folder", type=Path, default=Path(), help="where the page goes")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    model = transformers.AutoModel.from_pretrained(NAME, dtype=torch.float16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    batch = tokenizer(SENTENCES[: 3 if options.small else None], padding=True, return_tensors="pt")
    if options.small:
        del model.encoder.layer[1:]

    def embed(**inputs):
        """The mean of a sentence's tokens, at a length of 1."""
        tokens = model(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(-1)
        return torch.nn.functional.normalize(tokens.sum(1))

    report = tcemu.torch.drift(embed, batch, gpus=["T4", "H100"], batch_sizes=[1], strict=True)
    print(report)
    report.to_html(options.folder / "embedding-drift.html")


if __name__ == "__main__":
    main()
