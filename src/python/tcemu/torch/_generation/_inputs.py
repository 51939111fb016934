"""Checks what compare_generation is given, and prepares it without changing the caller's."""

import contextlib
import copy
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import nn

from .._wording import counted

TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
_OTHER_NAMES = {"fp16": "f16", "half": "f16", "fp32": "f32", "fp64": "f64"}

# Messages, each with a "role" and a "content".
Conversation: TypeAlias = Sequence[Mapping[str, Any]]
Prompts: TypeAlias = str | Conversation | Iterable[str | Conversation]


class Prompt(NamedTuple):
    text: str
    ids: list[int]
    is_chat: bool


def check_model(model: Any, tokenizer: Any) -> None:
    if not isinstance(model, nn.Module) or not hasattr(model, "generate"):
        raise TypeError(
            "model must be a transformers model that can generate, as AutoModelForCausalLM and "
            f"AutoModelForSeq2SeqLM give, not a {type(model).__name__}"
        )
    if not callable(tokenizer) or not hasattr(tokenizer, "decode"):
        raise TypeError(f"tokenizer must be the model's, not a {type(tokenizer).__name__}")
    if elsewhere := {x.device.type for x in model.parameters()} - {"cpu"}:
        raise ValueError(f"the model must be on the CPU, and has weights on {min(elsewhere)}")


def _is_conversation(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) and bool(given)
    return is_list and all(isinstance(x, Mapping) and "role" in x for x in given)


def _tokenized(tokenizer: Any, given: Any, chat: bool) -> Prompt:
    if isinstance(given, str) and not chat:
        return Prompt(given, list(tokenizer(given)["input_ids"]), False)
    if isinstance(given, str):
        text, given = given, [{"role": "user", "content": given}]
    elif _is_conversation(given):
        text = "\n".join(f"{each['role']}: {each.get('content', '')}" for each in given)
    else:
        raise TypeError(
            f"a prompt is a string, or a list of messages with a role and a content: {given!r:.80}"
        )
    if not getattr(tokenizer, "chat_template", None):
        raise ValueError("the tokenizer has no chat template, so its prompts must be plain text")
    encoded = tokenizer.apply_chat_template(
        list(given), add_generation_prompt=True, return_dict=True
    )
    return Prompt(text, list(encoded["input_ids"]), True)


def _positions(config: Any) -> int | None:
    """How many the model was made for. Rotary ones may be stretched by a factor."""
    count = getattr(config, "max_position_embeddings", None)
    rotary = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    return None if count is None else int(count * (rotary.get("factor") or 1))


def read_prompts(
    model: Any, tokenizer: Any, given: Prompts, chat: bool, new_tokens: int
) -> list[Prompt]:
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise TypeError(f"prompts must be a string or a list, not a {type(given).__name__}")
    listed = [given] if isinstance(given, str) or _is_conversation(given) else given
    prompts = [_tokenized(tokenizer, each, chat) for each in listed]
    if not prompts:
        raise ValueError("prompts is empty")
    config, known = model.config.get_text_config(), model.get_input_embeddings().weight.shape[0]
    positions = _positions(config)
    for index, (text, ids, _) in enumerate(prompts):
        if not ids:
            why = "has no tokens: are the tokenizer's files missing?" if text else "is empty"
            raise ValueError(f"prompt {index} {why}")
        if max(ids) >= known:
            raise ValueError(
                f"prompt {index} has token {max(ids)}, and the model knows {known}: "
                "is this its tokenizer?"
            )
        apart = model.config.is_encoder_decoder
        needed = max(len(ids), new_tokens) if apart else len(ids) + new_tokens - 1
        if positions is not None and 0 < positions < needed:
            raise ValueError(
                f"prompt {index} has {counted(len(ids), 'token')}, and with max_new_tokens of "
                f"{new_tokens:,} it needs {needed:,} positions. The model has {positions:,}"
            )
    return prompts


def type_named(given: object) -> str | None:
    """Our name for one of the types that a model can be kept in, or None if it is none."""
    name = str(given).lower().removeprefix("torch.")
    spelt = {str(dtype).removeprefix("torch."): ours for ours, dtype in TYPES.items()}
    name = (spelt | _OTHER_NAMES).get(name, name)
    return name if name in TYPES else None


def in_type(model: Any, dtype: torch.dtype) -> Any:
    """The model as `from_pretrained(dtype=dtype)` would load it: a copy, unless it is so already.

    `model.to` would also round the tables that no checkpoint holds, such as rotary frequencies, and
    the layers that transformers keeps in f32.
    """
    if dtype == model.dtype:
        return model
    kept = list(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    if dtype == torch.float16:
        kept += getattr(model, "_keep_in_fp32_modules", None) or ()
    copies: dict[int, Any] = {}
    for name, x in model.state_dict(keep_vars=True).items():
        if isinstance(x, torch.Tensor) and x.is_floating_point() and id(x) not in copies:
            in_f32 = dtype.itemsize == 2 and any(re.search(each, name) for each in kept)
            values = x.detach().to(torch.float32 if in_f32 else dtype)
            is_weight = isinstance(x, nn.Parameter)
            copies[id(x)] = nn.Parameter(values, x.requires_grad) if is_weight else values
    made = copy.deepcopy(model, copies)
    made.config.dtype = dtype
    return made


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Dropout would count as a difference between cards."""
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True


def padded_batch(
    prompts: Sequence[Prompt], size: int, pad: int, *, on_left: bool
) -> dict[str, torch.Tensor]:
    """A card chooses its kernels by the batch's size, so a short one is filled with copies."""
    length = max(len(each.ids) for each in prompts)
    ids = torch.full((size, length), pad, device="cpu")
    mask = torch.zeros_like(ids)
    for row, prompt in zip(range(size), itertools.cycle(prompts)):
        columns = slice(length - len(prompt.ids), None) if on_left else slice(len(prompt.ids))
        ids[row, columns], mask[row, columns] = ids.new_tensor(prompt.ids), 1
    return {"input_ids": ids, "attention_mask": mask}
