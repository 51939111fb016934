"""Runs a model of a billion parameters, and prints its weights and the process's peak, in MiB.

    large_model.py DEVICE [FOLDER]

On "cpu" it runs under `emulate`, and "cuda" is for `tcemu run`. The model is made in memory, or
else loaded from the folder, to which the DEVICE "save" writes it.
"""

import contextlib
import sys

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, logging
from transformers.initialization import no_init_weights

import tcemu
from timing import resident_mib

LLAMA_3_2_1B = LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=16,
    num_attention_heads=32,
    num_key_value_heads=8,
    tie_word_embeddings=True,
)


def made():
    with no_init_weights():
        model = AutoModelForCausalLM.from_config(LLAMA_3_2_1B, dtype=torch.bfloat16)
    model.tie_weights()
    # Drawing every weight would take longer than running the model.
    drawn = (0.02 * torch.randn(1 << 20, generator=torch.manual_seed(0))).bfloat16()
    for weight in model.parameters():
        for piece in weight.view(-1).split(len(drawn)):
            piece.copy_(drawn[: len(piece)] if weight.dim() > 1 else 1)
    return model


@torch.no_grad()
def main(device, folder=None):
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    if device == "save":
        made().save_pretrained(folder)
        return
    model = (AutoModelForCausalLM.from_pretrained(folder) if folder else made()).to(device)
    prompt = torch.randint(LLAMA_3_2_1B.vocab_size, (1, 512)).to(device)
    with tcemu.torch.emulate("h100") if device == "cpu" else contextlib.nullcontext():
        model.generate(prompt, min_new_tokens=4, max_new_tokens=4, do_sample=False)
    print(sum(weight.nbytes for weight in model.parameters()) / 2**20, resident_mib("VmHWM"))


if __name__ == "__main__":
    main(*sys.argv[1:])
