"""Small language models with seeded weights, and what `generate` makes of them, without tcemu.

On a card, this prints generation_h200.json:

    PYTHONPATH=validate/pytorch python tests/python/generation_cases.py
"""

import copy
import hashlib
import json

import numpy as np
import tokenizers
import torch
import transformers

from case_builder import draw_weights
from tcemu._recorder.operators import DTYPES

END = 256
PROMPTS = ["Once upon a time", "Hi", "The café on the corner sells"]
SPECIAL = {"vocab_size": 264, "bos_token_id": END, "eos_token_id": END, "pad_token_id": None}
MODELS = {
    "llama": (
        transformers.LlamaForCausalLM,
        {"hidden_size": 128, "intermediate_size": 1536, "num_hidden_layers": 1},
        {"num_attention_heads": 2, "num_key_value_heads": 1},
    ),
    "gpt2": (
        transformers.GPT2LMHeadModel,
        {"n_embd": 64, "n_layer": 1, "n_positions": 64},
        {"n_head": 1, "tie_word_embeddings": False},
    ),
    "t5": (
        transformers.T5ForConditionalGeneration,
        {"d_model": 64, "d_ff": 128, "num_layers": 1, "decoder_start_token_id": 257},
        {"num_heads": 1},
    ),
}
# The model, its type, the batch size and the settings.
CASES = {
    # In f32, the margins show that each batch size has other kernels.
    "alone": ("llama", "f32", 1, {}),
    "two batches": ("llama", "f32", 2, {}),
    "filled": ("llama", "f32", 8, {}),
    "padded": ("llama", "bf16", 3, {}),
    "penalised": ("gpt2", "f16", 3, {"repetition_penalty": 1.3}),
    "sampled": ("llama", "bf16", 4, {"do_sample": True, "temperature": 0.7, "top_k": 20}),
    "beams": ("llama", "bf16", 3, {"num_beams": 2}),
    "encoder and decoder": ("t5", "bf16", 3, {"no_repeat_ngram_size": 1}),
}
NEW_TOKENS = 8
TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"


def make_tokenizer(**options):
    """A token for each byte, one for the end, and none for padding."""
    bytewise = tokenizers.pre_tokenizers.ByteLevel
    names = [*sorted(bytewise.alphabet()), "<end>"]
    made = tokenizers.Tokenizer(tokenizers.models.BPE({x: i for i, x in enumerate(names)}, []))
    made.pre_tokenizer = bytewise(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, eos_token="<end>", **options)


def make_model(name, dtype="bf16", **changes):
    kind, sizes, heads = MODELS[name]
    model = kind(kind.config_class(**{**SPECIAL, **sizes, **heads, **changes}))
    draw_weights(model, np.random.RandomState(0), DTYPES[dtype])
    return model.eval()


def generate(model, tokenizer, prompts, size, new_tokens=NEW_TOKENS, **settings):
    """Each prompt's new tokens and, under greedy search, their margins."""
    tokenizer, apart = copy.deepcopy(tokenizer), model.config.is_encoder_decoder
    tokenizer.pad_token, tokenizer.padding_side = "<end>", "right" if apart else "left"
    asked = {"max_new_tokens": new_tokens, "return_dict_in_generate": True, "output_scores": True}
    is_greedy, found = not settings.keys() & {"do_sample", "num_beams"}, []
    for first in range(0, len(prompts), size):
        batch = prompts[first : first + size]
        inputs = tokenizer((batch * size)[:size], padding=True, return_tensors="pt")
        ids, mask = inputs.input_ids.to(model.device), inputs.attention_mask.to(model.device)
        torch.manual_seed(0)
        output = model.generate(ids, attention_mask=mask, pad_token_id=END, **asked, **settings)
        for row in range(len(batch)):
            new = output.sequences[row, 1 if apart else ids.shape[1] :].tolist()
            new = new[: new.index(END) + 1] if END in new else new
            best = [np.sort(x[row].cpu().numpy())[-2:].tolist() for x in output.scores[: len(new)]]
            found.append((new, [first - second if is_greedy else None for second, first in best]))
    return found


def digest(found):
    return hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]


if __name__ == "__main__":
    recorded = {"card": torch.cuda.get_device_name(), "torch": torch.__version__}
    for case, (name, dtype, size, settings) in CASES.items():
        model = make_model(name, dtype).cuda()
        recorded[case] = digest(generate(model, make_tokenizer(), PROMPTS, size, **settings))
    print(json.dumps(recorded, indent=2))
