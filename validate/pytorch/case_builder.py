"""Builds the work that a line of validate/recordings/pytorch describes.

Every input comes from NumPy's legacy generator, whose stream never changes. An operator's line
holds Python code, which is run: replay only files that you trust.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tcemu._recorder.operators import DTYPES, Case, build_operator, draw

# Token numbers stay clear of the special ones, and within every vocabulary.
TOKENS = 3, 500
NEW_TOKENS = 8
TRAINING_STEPS = 3


def by_name(named: Any) -> list[tuple[str, torch.Tensor]]:
    return sorted(named, key=lambda pair: pair[0])


def draw_weights(model: torch.nn.Module, rng: np.random.RandomState, dtype: torch.dtype) -> None:
    """Sized so that activations neither die away nor overflow."""
    for name, weight in by_name(model.named_parameters()):
        values = draw(rng, weight.shape)
        if weight.dim() > 1:
            weight.data = (values * weight[0].numel() ** -0.5).to(dtype)
        else:
            weight.data = (values * 0.125 + name.endswith("weight")).to(dtype)
    for name, buffer in by_name(model.named_buffers()):
        if name.endswith(("running_mean", "running_var")):
            buffer.data = (draw(rng, buffer.shape, 0.125) + name.endswith("var")).to(dtype)
        elif buffer.is_floating_point():
            # The last bits of a table that the CPU computed depend on which CPU it was.
            buffer.data = buffer.bfloat16().to(buffer.dtype)


def build_model(case: Case, rng: np.random.RandomState) -> torch.nn.Module:
    dtype = DTYPES["f32" if case["task"] == "train" else case["dtype"]]
    if "timm" in case:
        import timm

        model = timm.create_model(case["timm"], **case.get("config", {})).to(dtype)
    else:
        import transformers

        kind = getattr(transformers, case["class"])
        attention = {"attn_implementation": case.get("attention")}
        if "pretrained" in case:
            return kind.from_pretrained(case["pretrained"], dtype=dtype, **attention)
        model = kind(kind.config_class(**case["config"], **attention))
    draw_weights(model, rng, dtype)
    return model.eval()


@torch.no_grad()
def forward(model: Any, inputs: dict[str, torch.Tensor], _dtype: torch.dtype) -> Any:
    output = model(**inputs)
    return output if isinstance(output, torch.Tensor) else output[0]


def generate(model: Any, inputs: dict[str, torch.Tensor], _dtype: torch.dtype) -> Any:
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    with_logits = {"output_logits": True, "return_dict_in_generate": True}
    return model.generate(
        **inputs, **lengths, **with_logits, do_sample=False, pad_token_id=0
    ).logits


def train(model: Any, inputs: dict[str, torch.Tensor], dtype: torch.dtype) -> Any:
    optimizer, results = torch.optim.AdamW(model.parameters(), lr=2**-10), []
    for _ in range(TRAINING_STEPS):
        with torch.autocast("cuda", dtype=dtype):
            loss = model(**inputs, labels=inputs["input_ids"]).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        results.append(loss)
    return results + [weight for _, weight in by_name(model.named_parameters())]


def build_network(case: Case, device: str) -> Callable[[], Any]:
    rng, dtype = np.random.RandomState(case["seed"]), DTYPES[case["dtype"]]
    model, inputs = build_model(case, rng), {}
    for name, shape in case["inputs"].items():
        if name.endswith("ids"):
            inputs[name] = torch.from_numpy(rng.randint(*TOKENS, shape))
        else:
            inputs[name] = draw(rng, shape).to(next(model.parameters()).dtype)
    if padding := case.get("padded"):
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        inputs["attention_mask"][-1, :padding] = 0
    model, inputs = model.to(device), {name: x.to(device) for name, x in inputs.items()}
    task = {"forward": forward, "generate": generate, "train": train}[case["task"]]
    return lambda: task(model, inputs, dtype)


def build(case: Case, device: str = "cpu") -> Callable[[], Any]:
    """Makes the inputs, and returns the work that was recorded."""
    return (build_operator if "code" in case else build_network)(case, device)


def title(case: Case) -> str:
    what = case.get("code") or f"{case['name']} ({case['task']})"
    return f"{what} {case.get('shapes', case.get('inputs'))} {case['dtype']} seed {case['seed']}"
