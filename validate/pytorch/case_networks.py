"""Draws one network of each of many architectures, at a random size, type and input shape."""

from __future__ import annotations

import random
from collections.abc import Iterator

from tcemu._recorder.operators import Case
from tcemu._recorder.workloads import log_uniform

DECODERS = (
    "Llama", "Mistral", "Qwen2", "Qwen3", "Gemma", "Gemma2", "Phi", "Phi3", "Olmo2", "StableLm",
    "Starcoder2", "Granite", "Cohere", "GPTNeoX", "GPTJ", "OPT", "Bloom", "Falcon", "GPTBigCode",
    "Mixtral",
)  # fmt: skip
ENCODERS = "Bert", "Roberta", "DistilBert", "Albert", "Electra", "DebertaV2", "ModernBert", "MPNet"
WITH_GROUPED_HEADS = {*DECODERS[:13], "Mixtral"}
VISION_TRANSFORMERS = "ViT", "DeiT", "Beit", "Dinov2", "CLIPVision", "SiglipVision"
CONVOLUTIONAL = {
    "ResNet": {"depths": [1, 1, 1, 1]},
    "ConvNext": {"depths": [1, 1, 2, 1]},
    "RegNet": {"depths": [1, 1, 2, 1]},
    "MobileNetV1": {},
    "Swin": {"depths": [2, 2, 2, 2]},
    "PoolFormer": {"depths": [1, 1, 2, 1]},
}
TIMM = (
    "resnet18", "resnet34", "resnet50", "resnext26ts", "seresnet18", "efficientnet_b0",
    "mobilenetv2_100", "mobilenetv3_small_100", "regnety_004", "convnext_atto", "densenet121",
    "vit_tiny_patch16_224", "deit_small_patch16_224", "mixer_s32_224",
)  # fmt: skip


def transformer_sizes(rng: random.Random) -> dict[str, int]:
    head_size, heads = rng.choice((32, 64, 64, 64, 128)), rng.choice((4, 6, 8, 12))
    width = head_size * heads
    return {
        "hidden_size": width,
        "num_attention_heads": heads,
        "intermediate_size": rng.choice((2 * width, 3 * width, 4 * width, width * 8 // 384 * 128)),
        "num_hidden_layers": 2,
    }


def language_config(rng: random.Random, family: str) -> dict[str, int]:
    config = transformer_sizes(rng)
    width, heads = config["hidden_size"], config["num_attention_heads"]
    config |= {"vocab_size": rng.choice((2048, 4096, 5000)), "pad_token_id": 0}
    config |= {"bos_token_id": 1, "eos_token_id": 2}
    if family in WITH_GROUPED_HEADS:
        config["num_key_value_heads"] = rng.choice((heads, heads // 2, 2))
    by_family = {
        "Gemma": {"head_dim": width // heads},
        "Gemma2": {"head_dim": width // heads},
        "GPTJ": {"rotary_dim": 32},
        "OPT": {"ffn_dim": 4 * width, "word_embed_proj_dim": width},
        "Mixtral": {"num_local_experts": 4},
        "ModernBert": {"cls_token_id": 1, "sep_token_id": 2},
        "T5": {"d_model": width, "d_ff": 2 * width, "num_layers": 2},
        "Bart": {"encoder_layers": 2, "decoder_layers": 2, "decoder_attention_heads": heads},
    }
    return config | by_family.get(family, {})


def language_networks(rng: random.Random) -> Iterator[Case]:
    classes = {family: f"{family}ForCausalLM" for family in DECODERS}
    classes |= {"GPT2": "GPT2LMHeadModel"}
    generating = set(classes)
    classes |= {family: f"{family}Model" for family in (*ENCODERS, "T5", "Bart")}
    for family, kind in classes.items():
        batch = rng.choice((1, 1, 2, 4))
        length = rng.choice((32, 64, 128, 256, log_uniform(rng, 8, 300), log_uniform(rng, 8, 300)))
        case = {"group": "language", "name": family.lower(), "class": kind}
        case |= {"config": language_config(rng, family), "inputs": {"input_ids": [batch, length]}}
        case |= {"dtype": rng.choice(("bf16", "bf16", "f16", "f16", "f32")), "task": "forward"}
        if family in ("T5", "Bart"):
            case["inputs"]["decoder_input_ids"] = [batch, log_uniform(rng, 4, 64)]
        if family in generating and rng.random() < 0.3:
            case["task"] = "generate"
        if batch > 1 and rng.random() < 0.5:
            case["padded"] = rng.randint(1, length // 2)
        if rng.random() < 0.15:
            case["attention"] = "eager"
        yield case


def vision_networks(rng: random.Random) -> Iterator[Case]:
    def network(name: str, argument: str, **what: object) -> Case:
        inputs = {argument: [rng.choice((1, 1, 2, 4)), 3, 224, 224]}
        case = {"group": "vision", "name": name.lower(), **what, "inputs": inputs}
        return case | {"dtype": rng.choice(("f16", "f16", "bf16", "f32")), "task": "forward"}

    transformers = {family: transformer_sizes(rng) for family in VISION_TRANSFORMERS}
    for family, config in (transformers | CONVOLUTIONAL).items():
        yield network(family, "pixel_values", **{"class": f"{family}Model", "config": config})
    for name in TIMM:
        yield network(name, "x", timm=name)
