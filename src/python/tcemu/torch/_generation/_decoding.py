"""Runs a model's own `generate` on an emulated GPU, and notes what decided each token."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._arrays import Array
from .._generator import CardGenerator, drawing_from
from .._run import Run
from ._inputs import Prompt, evaluating, padded_batch

# The scores that are kept of each step, so that memory does not grow with the vocabulary.
CANDIDATES = 64
# Settings that only say what `generate` returns or when it gives up. They are ours to set.
_OURS = {
    "return_dict_in_generate": True,
    "output_logits": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "num_return_sequences": 1,
    "max_length": None,
    "max_time": None,
}
# Those that change a token's score, with the value at which they do nothing.
_SHAPING = {"repetition_penalty": 1, "no_repeat_ngram_size": 0, "min_new_tokens": 0}
_SAMPLING = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "typical_p": 1}
_DEFAULT_TOP_K = 50  # Of transformers, where neither the model nor the caller sets one.


class Contest(NamedTuple):
    """One step's best tokens, the winner first, and the scores that decided among them."""

    ids: Array
    scores: Array

    def score(self, token: int) -> float | None:
        found = self.scores[self.ids == token]
        return float(found[0]) if len(found) else None

    def lead(self, token: int, over: int) -> float | None:
        ahead, behind = self.score(token), self.score(over)
        return None if ahead is None or behind is None else ahead - behind

    @property
    def margin(self) -> float:
        return float(self.scores[0]) - float(self.scores[1])


def _contest(scores: Array, winner: int) -> Contest:
    count = min(CANDIDATES, len(scores))
    best = np.argpartition(-scores, count - 1)[:count]
    best = best[best != winner]
    # Of equal scores, argmax takes the first.
    ids = np.concatenate([[winner], best[np.lexsort((best, -scores[best]))]])
    return Contest(ids.astype(np.int32), scores[ids])


@dataclass
class Trace:
    """One prompt's new tokens. Beam search decides no token by itself, and has no contests."""

    ids: list[int] = field(default_factory=list)
    contests: list[Contest] = field(default_factory=list)
    ended: bool = False


@contextlib.contextmanager
def _experts_batched(model: Any) -> Iterator[None]:
    """After the prompt, transformers runs a mixture of experts another way, unless on a CPU."""
    before: dict[str, str] = getattr(model, "get_experts_implementation", dict)()
    with contextlib.ExitStack() as undo:
        if "grouped_mm" in before.values():
            undo.callback(model.set_experts_implementation, before)
            model.set_experts_implementation(
                {key: "batched_mm" if how == "grouped_mm" else how for key, how in before.items()}
            )
        yield


# Sees the count of steps so far and a batch's traces, and says whether to stop.
Watcher = Callable[[int, Sequence[Trace]], bool]


class Decoder:
    """The model's generation config, with the caller's `settings`. It samples only if they ask."""

    def __init__(self, model: Any, tokenizer: Any, settings: Mapping[str, Any], seed: int) -> None:
        import transformers

        self._tokenizer, self._seed = tokenizer, seed
        self._is_encoder_decoder: bool = model.config.is_encoder_decoder
        config = copy.deepcopy(model.generation_config)
        if unknown := [name for name in settings if not hasattr(config, name) or name in _OURS]:
            raise TypeError(
                f"{unknown[0]} is neither an option of emulate nor a setting of generate that "
                "compare_generation passes on"
            )
        # transformers refuses 2 where it wants 2.0.
        settings = {
            name: float(x) if type(x) is int and name.endswith(("penalty", "temperature")) else x
            for name, x in settings.items()
        }
        self._would_sample = bool(config.do_sample) and "do_sample" not in settings
        self._settings = {"do_sample": False, **settings, **_OURS}
        vars(config).update(self._settings)
        self._config, self.samples = config, bool(config.do_sample)
        if not self.samples and (idle := [name for name in settings if name in _SAMPLING]):
            raise ValueError(f"{idle[0]} only acts with do_sample=True")
        if config.num_beams is not None and config.num_beams < 1:
            raise ValueError(f"num_beams must be at least 1, not {config.num_beams}")
        mode = config.get_generation_mode().value
        if mode not in ("greedy_search", "sample", "beam_search"):
            raise ValueError(
                f"the settings ask for {mode.replace('_', ' ')}. Greedy search, sampling and beam "
                "search can be compared"
            )
        self._has_contests = self._settings["output_scores"] = mode != "beam_search"
        self._is_compiled = (
            "static" in str(config.cache_implementation) and not config.disable_compile
        )
        self._ends = [] if config.eos_token_id is None else np.ravel(config.eos_token_id).tolist()
        pads = getattr(tokenizer, "pad_token_id", None), config.pad_token_id, *self._ends, 0
        known = range(model.get_input_embeddings().weight.shape[0])
        self._pad = next(each for each in pads if each is not None and each in known)
        if config.pad_token_id is None:
            self._settings["pad_token_id"] = self._pad
        self._stops = None
        if config.stop_strings:
            self._settings["tokenizer"] = tokenizer
            self._stops = transformers.StopStringCriteria(tokenizer, config.stop_strings)

    def __str__(self) -> str:
        config = self._config
        how = f"sampled from seed {self._seed}" if self.samples else "greedy"
        if not self._has_contests:
            how = f"by a search with {config.num_beams} beams"
        named = (_SAMPLING if self.samples else {}) | _SHAPING
        values = {name: getattr(config, name, None) for name in named}
        if self.samples and config.top_k is None and "top_k" not in self._settings:
            values["top_k"] = _DEFAULT_TOP_K
        acting = [f"{name} {x}" for name, x in values.items() if x not in (None, named[name])]
        how += f" with {', '.join(acting)}" * bool(acting)
        return how + " (the model's own settings sample)" * self._would_sample

    def generate(
        self, model: Any, run: Run, prompts: Sequence[Prompt], size: int, watch: Watcher
    ) -> list[Trace]:
        """One batch of `size` rows, of which the first are the prompts."""
        inputs = padded_batch(prompts, size, self._pad, on_left=not self._is_encoder_decoder)
        start = 1 if self._is_encoder_decoder else inputs["input_ids"].shape[1]
        traces = [Trace() for _ in prompts]
        generator = CardGenerator().manual_seed(self._seed)
        follower = generator.clone_state()

        # A stopping criterion is the one hook that comes after every change to the scores.
        def after_step(ids: Tensor, scores: Any, **_: Any) -> Tensor:
            if self._has_contests:
                if len(scores) == 1:
                    undo.enter_context(_experts_batched(model))
                self._note(traces, ids, scores[-1], follower)
                scores[-1].set_()  # `generate` would keep them all.
            return torch.full((len(ids),), watch(ids.shape[1] - start, traces), device=ids.device)

        drawing = drawing_from(generator) if self.samples else contextlib.nullcontext()
        if self._is_compiled:
            run._emulator.doubt("generate", "a card compiles it for a static cache")
        with evaluating(model), torch.no_grad(), run, drawing, contextlib.ExitStack() as undo:
            output = model.generate(**inputs, **self._settings, stopping_criteria=[after_step])
        if self._has_contests:
            return traces
        return [self._up_to_its_end(row, start) for row in output.sequences[: len(prompts)]]

    def _is_over(self, row: Tensor) -> bool:
        stops = self._stops
        return int(row[-1]) in self._ends or bool(stops and stops(row[None], None))

    def _note(
        self, traces: list[Trace], ids: Tensor, scores: Tensor, follower: CardGenerator
    ) -> None:
        deciding = scores.numpy()
        if self.samples:
            # multinomial takes the largest probability after division by exponential numbers.
            noise = torch.empty_like(scores).exponential_(generator=follower)
            deciding = deciding - np.log(noise.numpy())
        for trace, row, row_scores in zip(traces, ids, deciding, strict=False):
            if not trace.ended:
                trace.ids.append(int(row[-1]))
                trace.contests.append(_contest(row_scores, trace.ids[-1]))
                trace.ended = self._is_over(row)

    def _up_to_its_end(self, row: Tensor, start: int) -> Trace:
        end = next((i + 1 for i in range(start, len(row)) if self._is_over(row[: i + 1])), None)
        return Trace(row[start:end].tolist(), ended=end is not None)

    def text(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=True))

    def starts(self, ids: Sequence[int]) -> Iterator[int]:
        """Where each token begins in the text."""
        whole, start = self.text(ids), 0
        for count in range(len(ids)):
            # What ends in a part of a character, or in a space that is tidied away, is no prefix.
            if whole.startswith(before := self.text(ids[:count])):
                start = max(start, len(before))
            yield start

    def name(self, token: int) -> str:
        """A token as it reads within a text. A part of a character has its vocabulary's name."""
        # Some tokenizers drop the space that a text begins with.
        once, twice = (
            self._tokenizer.decode([token] * count, clean_up_tokenization_spaces=False)
            for count in (1, 2)
        )
        name = twice[len(once) :]
        if not name or "\ufffd" in name:
            name = self._tokenizer.convert_ids_to_tokens(token)
        return str(name or f"<{token}>")
