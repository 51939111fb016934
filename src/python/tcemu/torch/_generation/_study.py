"""Generates text on several GPUs, at several batch sizes and in several formats, and compares."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch

from ..._library import UnsupportedError
from ..._progress import Progress
from ..._terminal import part_of, shown_progress
from ..._units import model as card_model
from .._gpus import Gpus, labelled, own_run, with_tables
from .._recipe._statement import Recipe
from .._run import Run, emulate
from .._variants import DEFAULT_VARIANTS, MOST_VARIANTS
from .._wording import listed, model_name, trust, type_name
from ._decoding import Decoder, Trace
from ._inputs import (
    TYPES,
    Prompt,
    Prompts,
    check_model,
    in_type,
    read_prompts,
    type_named,
)
from ._measures import Doubts, Orders, answer
from ._report import Answer, Generation, GenerationComparison
from ._verdict import batch_verdict, verdict

# One of the types that a model is kept in, a recipe, or None for the model as it is.
ModelFormat: TypeAlias = torch.dtype | Recipe | str | None

# The part of a setting's progress that goes to its plain run, before any variants.
_PLAIN_SHARE = 0.7
# Copies fill a batch, so a slip of the keyboard could otherwise take all memory.
_LARGEST_BATCH = 4096


class _Setting(NamedTuple):
    label: str
    gpu: str
    batch_size: int
    format: str
    dtype: torch.dtype
    run: Run


def _count(name: str, given: Any, least: int, most: float = math.inf) -> int:
    if not isinstance(given, numbers.Integral) or isinstance(given, bool):
        raise TypeError(f"{name} must be a whole number, not {given!r}")
    if given < least:
        raise ValueError(f"{name} must be at least {least}, not {given}")
    if int(given) > most:
        raise ValueError(f"{name} must be at most {most}, not {given}")
    return int(given)


def _several(name: str, given: Any) -> list[Any]:
    found = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not found:
        raise ValueError(f"{name} is empty")
    return found


def _is_recipe(name: str) -> bool:
    return name.strip().lower() in Recipe.NAMES


def is_format(name: str) -> bool:
    return bool(type_named(name)) or _is_recipe(name)


def read_format(
    given: ModelFormat, own: torch.dtype
) -> tuple[str, tuple[torch.dtype, Recipe | None]]:
    """Its name, and the type and the recipe that it stands for."""
    if name := type_named(own if given is None else given):
        return name, (TYPES[name], None)
    if isinstance(given, Recipe) or (isinstance(given, str) and _is_recipe(given.split(",")[0])):
        recipe = Recipe(given)
        return str(recipe), (own, recipe)
    raise ValueError(f"unknown format {given!r}; choose from {', '.join([*TYPES, *Recipe.NAMES])}")


def _settings(
    cards: dict[str, Run], sizes: list[int], formats: dict[str, Any], samples: bool
) -> tuple[list[_Setting], dict[str, str]]:
    """What will run, with each format's runs together, and what cannot."""
    settings, skipped = [], {}
    for name, (dtype, recipe) in formats.items():
        for gpu, card in cards.items():
            in_format = f" in {name}" * (len(formats) > 1 or recipe is not None)
            stated = card._emulator.chooser.stated
            own_format = "".join(
                f" as {stated[x]}" for x in ("recipe", "in_format") if stated.get(x)
            )
            if recipe and own_format:
                raise ValueError(f"{gpu} already multiplies{own_format}, so it cannot take {name}")
            try:
                if samples and card._emulator.chooser.card.facts()[0] is None:
                    raise UnsupportedError("only NVIDIA's random numbers are modelled")
                for size in sizes:
                    label = gpu + in_format + f" at batch {size}" * (sizes != [1])
                    run = emulate(**stated | {"recipe": recipe}) if recipe else own_run(card, {})
                    settings.append(_Setting(label, gpu, size, name + own_format, dtype, run))
            except UnsupportedError as error:
                skipped[gpu + in_format] = str(error).removesuffix(".")
    if not settings:
        raise UnsupportedError("; ".join(f"{label}: {why}" for label, why in skipped.items()))
    return settings, skipped


class _Study:
    """Runs one setting after another. Of their scores, only the reference's best are kept."""

    def __init__(self, decoder: Decoder, prompts: list[Prompt], length: int, variants: int) -> None:
        self._decoder, self._prompts = decoder, prompts
        self._length, self._variants = length, variants
        self._reference: Sequence[tuple[Orders, Answer] | None] = [None] * len(prompts)

    def _traces(
        self,
        model: Any,
        run: Run,
        size: int,
        progress: Progress,
        is_enough: Callable[[int, Trace], bool],
    ) -> Iterator[Trace]:
        def watch(first: int, steps: int, traces: Sequence[Trace]) -> bool:
            progress((first + len(traces) * steps / self._length) / len(self._prompts))
            enough = [is_enough(first + row, trace) for row, trace in enumerate(traces)]
            return all(enough)

        for first in range(0, len(self._prompts), size):
            batch = self._prompts[first : first + size]
            watcher = functools.partial(watch, first)
            yield from self._decoder.generate(model, run, batch, size, watcher)

    def generation(self, model: Any, setting: _Setting, progress: Progress) -> Generation:
        run, size = setting.run, setting.batch_size
        plain = part_of(progress, 0, _PLAIN_SHARE)
        traces = list(self._traces(model, run, size, plain, lambda _prompt, _trace: False))
        doubts, variants = Doubts(traces), run.variants(self._variants)
        for index, variant in enumerate(variants):
            share = (1 - _PLAIN_SHARE) / len(variants)
            part = part_of(progress, _PLAIN_SHARE + index * share, share)
            for prompt, trace in enumerate(self._traces(model, variant, size, part, doubts.follow)):
                doubts.keep(prompt, trace)
        orders = [doubts.orders(prompt) for prompt in range(len(traces))]
        answers = tuple(map(functools.partial(answer, self._decoder), orders, self._reference))
        if self._reference[0] is None:
            self._reference = list(zip(orders, answers, strict=True))
        judged = run.verdict
        standing = bool(judged), trust(run), str(judged), len(variants), doubts.spread
        return Generation(setting.label, setting.gpu, size, setting.format, answers, *standing)


def _lacks_a_unit(setting: _Setting) -> bool:
    instructions = card_model(setting.run._emulator.chooser.gpu).instructions
    has_one = any(each.unit.a_format.name == "bf16" for each in instructions)
    return setting.dtype is torch.bfloat16 and not has_one


def _notes(lacking: Iterable[str], runs: Sequence[Generation], samples: bool) -> Iterator[str]:
    if names := listed(dict.fromkeys(lacking)):
        yield f"{names}: no matrix unit takes bf16, so PyTorch multiplies it in f32. f16 is usual."
    for run in runs:
        tokens = (token for each in run.answers for token in each.tokens)
        if broken := [x.index for x in tokens if x.margin is not None and math.isnan(x.margin)]:
            yield f"{run.label}: scores are NaN or overflow at token {min(broken)}."
    if samples and len(runs) > 1:
        yield "One seed gives other random numbers at another batch size, and on some other cards."


def compare_generation(
    model: Any,
    tokenizer: Any,
    prompts: Prompts,
    gpus: Gpus = ("H100", "A100", "T4", "MI300X"),
    max_new_tokens: int = 64,
    *,
    batch_sizes: int | Iterable[int] = 1,
    formats: ModelFormat | Iterable[ModelFormat] = None,
    chat: bool = False,
    seed: int = 0,
    variants: int = DEFAULT_VARIANTS,
    progress: Progress | bool | None = None,
    **options: Any,
) -> GenerationComparison:
    """Finds whether a model's text changes with the GPU, the batch size or the format.

    Every combination runs, and is compared with the first. docs/guides/generation.md is the manual.

    Args:
        model: A transformers model on the CPU. It is left as it is, and so is the tokenizer.
        tokenizer: The model's.
        prompts: One or several. Each is a string, or a list of messages for the chat template.
        gpus: Names, or results of `emulate`. A mapping gives them labels.
        max_new_tokens: The most to generate for each prompt.
        batch_sizes: The prompts run in batches of each size. Copies fill a short batch. They are
            padded on the left, or for an encoder on the right.
        formats: Types such as "f16", and recipes such as "fp8-row". None is the model as it is.
            A card that lacks a recipe's format is named and left out.
        chat: Put each string through the chat template, as a user's message.
        seed: With do_sample=True, each batch starts as after `torch.manual_seed(seed)`.
        variants: How many other plausible orders of sums to try, where a card's is not known.
        progress: A function of the fraction done, or whether to show a bar. By default there is
            one at a terminal.
        options: Those of `emulate`, for the GPUs that are given by name, and settings of
            `generate`, such as repetition_penalty. It samples only with do_sample=True. Each of
            `plan_tables` serves the card that it is for.
    """
    check_model(model, tokenizer)
    length, seed = _count("max_new_tokens", max_new_tokens, 1), _count("seed", seed, 0, 2**64 - 1)
    variants = _count("variants", variants, 0, MOST_VARIANTS)
    sizes = [
        _count("a batch size", x, 1, _LARGEST_BATCH) for x in _several("batch_sizes", batch_sizes)
    ]
    chosen = dict(read_format(each, model.dtype) for each in _several("formats", formats))
    named = labelled(gpus)
    run_of = with_tables(named.values(), options.pop("plan_tables", ()))
    of_emulate = {x: options.pop(x) for x in inspect.signature(emulate).parameters if x in options}
    cards = {label: run_of(gpu, of_emulate) for label, gpu in named.items()}
    decoder = Decoder(model, tokenizer, {**options, "max_new_tokens": length}, seed)
    read = read_prompts(model, tokenizer, prompts, chat, length)
    settings, skipped = _settings(cards, list(dict.fromkeys(sizes)), chosen, decoder.samples)
    lacking = [setting.gpu for setting in settings if _lacks_a_unit(setting)]

    for setting in {each.format: each for each in settings}.values():
        # A misspelt name of a layer shows only when the model has run.
        recipe = setting.run._emulator.chooser.recipe.stated
        if recipe and (recipe.layers or recipe.skip):
            decoder.generate(model, own_run(setting.run, {}), read[:1], 1, lambda *_: True)

    study, count = _Study(decoder, read, length, variants), len(settings)
    runs: list[Generation] = []
    converted = functools.lru_cache(maxsize=1)(functools.partial(in_type, model))
    with shown_progress(progress, "generate") as shown:
        while settings:
            # A run holds a record of every shape that it met, so each is let go when it is done.
            setting, part = settings.pop(0), part_of(shown, len(runs) / count, 1 / count)
            runs.append(study.generation(converted(setting.dtype), setting, part))
        shown(1)
    return GenerationComparison(
        verdict=verdict(runs),
        batch_verdict=batch_verdict(runs),
        model=model_name(model),
        type=type_name(model.dtype),
        prompts=tuple(each.text for each in read),
        prompt_tokens=tuple(len(each.ids) for each in read),
        chat=any(each.is_chat for each in read),
        max_new_tokens=length,
        decoding=str(decoder),
        runs=tuple(runs),
        skipped=skipped,
        notes=tuple(_notes(lacking, runs, decoder.samples)),
    )
