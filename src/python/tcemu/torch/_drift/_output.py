"""Finds what to measure in a model's output: tokens, classes, embeddings or plain values."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard, get_args

import numpy as np
import torch
from torch import Tensor, nn

from ..._arrays import Array, as_array
from ..._formats import as_format
from .._internals import tree_leaves
from ._compare import Reading, largest
from ._network import Network
from ._report import Kind, Output
from ._trace import Trace

# Members of the outputs of transformers, sentence-transformers and their like, by preference.
_STEPS = ("logits", "scores")
_EMBEDDINGS = (
    *("sentence_embedding", "text_embeds", "image_embeds", "last_hidden_state"),
    *("token_embeddings", "pooler_output", "embeddings", "embedding", "hidden_states"),
)
_UNIT_LENGTH_WITHIN = 0.02  # Enough for vectors that were normalised in bf16.
_NARROWEST_EMBEDDING = 8
_FEWEST_FEATURES = 128  # Fewer pooled channels are more likely classes.


def _member(output: Any, name: str) -> Any:
    return output.get(name) if isinstance(output, Mapping) else getattr(output, name, None)


def _is_numbers(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return bool(x.dtype.kind == "f")
    return isinstance(x, Tensor) and x.is_floating_point()


def _is_tokens(x: Any) -> TypeGuard[Tensor]:
    return isinstance(x, Tensor) and x.dtype in (torch.int64, torch.int32) and x.dim() in (1, 2)


def _sequences(output: Any) -> Array | None:
    if isinstance(output, list) and output and all(isinstance(x, int) for x in output):
        return np.array(output)
    found = output if _is_tokens(output) else _member(output, "sequences")
    return found.numpy() if _is_tokens(found) else None


def _steps(output: Any) -> tuple[str, Tensor | None]:
    """`generate` gives one tensor of logits for each step."""
    for name in _STEPS:
        steps = _member(output, name)
        is_steps = isinstance(steps, (tuple, list)) and steps and all(map(_is_numbers, steps))
        if is_steps and len({x.shape for x in steps}) == 1:
            return name, torch.stack(list(map(torch.as_tensor, steps)))
    return "", None


def _members(output: Any) -> dict[str, Any]:
    if isinstance(output, Mapping):
        return {str(name): each for name, each in output.items()}
    if dataclasses.is_dataclass(output):
        return {each.name: getattr(output, each.name) for each in dataclasses.fields(output)}
    if isinstance(output, (tuple, list)):
        names = getattr(output, "_fields", [f"item {i}" for i in range(len(output))])
        return dict(zip(names, output, strict=True))
    return {name: _member(output, name) for name in ("logits", *_EMBEDDINGS)}


def _numbers_in(output: Any) -> Iterator[Any]:
    for leaf in tree_leaves(output):
        if _is_numbers(leaf):
            yield leaf
        elif isinstance(leaf, Mapping) or dataclasses.is_dataclass(type(leaf)):
            yield from _numbers_in(_members(leaf))


def _usual_tensor(output: Any) -> Any:
    preferred = [_member(output, name) for name in ("sentence_embedding", "logits")]
    return next(_numbers_in([*preferred, output, _members(output)]), None)


def _name_of(picked: Any, output: Any) -> str:
    return next((name for name, each in _members(output).items() if each is picked), "")


def _before_the_end(tokens: Array, ends: Any) -> Array:
    """`generate` fills a sequence that has ended with one token, until all have."""
    is_filling = np.logical_and.accumulate((tokens == tokens[:, -1:])[:, ::-1], axis=1)[:, ::-1]
    has_ended = np.isin(tokens[:, :-1], [] if ends is None else ends) & is_filling[:, 1:]
    return ~np.logical_or.accumulate(np.pad(has_ended, ((0, 0), (1, 0))), axis=1)


def _are_directions(rows: Array) -> bool:
    """Probabilities can have a length of 1 too, but none is negative."""
    with np.errstate(all="ignore"):
        wide = rows.astype(np.float32)
        lengths = np.linalg.norm(wide, axis=-1)
    return bool((abs(lengths - 1) < _UNIT_LENGTH_WITHIN).all() and wide.min() < 0)


def _are_pooled_features(rows: Array, trace: Trace) -> bool:
    """A convolutional network without its head. One whose head is a convolution names it so."""
    last = next((key for key in reversed(trace.digests) if key in trace.products), None)
    if last is None or last.operator != "convolution" or "class" in (last.module or ""):
        return False
    wide = rows.astype(np.float32)
    are_probabilities = (abs(wide.sum(-1) - 1) < _UNIT_LENGTH_WITHIN).all()
    return rows.ndim == 2 and rows.shape[1] >= _FEWEST_FEATURES and not are_probabilities


def _narrowed(array: Array, working: torch.dtype | None) -> Array:
    """Logits that were only widened go back to the type that they were made in."""
    if working is None or working.itemsize >= array.itemsize:
        return array.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = array.astype(as_format(working).dtype)
    is_exact = np.array_equal(narrow.astype(array.dtype), array, equal_nan=True)
    return narrow if is_exact else array.copy()


class OutputReader:
    """It decides from the reference's output, and then reads every other in the same way."""

    def __init__(
        self,
        kind: Kind | None,
        pick: Callable[[Any], Any] | None,
        class_axis: int | None,
        tokenizer: Any,
    ) -> None:
        if kind is not None and kind not in get_args(Kind):
            raise ValueError(f"output is one of {', '.join(get_args(Kind))}, not {kind!r}")
        if tokenizer is not None and not callable(getattr(tokenizer, "decode", None)):
            raise TypeError(f"tokenizer must have a method decode, unlike {tokenizer!r}")
        if pick is not None and not callable(pick):
            raise TypeError(f"logits must be a function of the model's output, not {pick!r:.80}")
        if class_axis is not None and not isinstance(class_axis, int | np.integer):
            raise TypeError(f"class_axis must be a whole number, not {class_axis!r}")
        self._asked, self._pick, self._axis, self._tokenizer = kind, pick, class_axis, tokenizer

    def decide(self, output: Any, network: Network, trace: Trace) -> Output:
        self._network, self._working = network, network.working_type()
        # An encoder's mask says nothing of its decoder's output.
        has_decoder = self._setting("config", "is_encoder_decoder") and any(
            name.endswith("decoder") for root in network.roots for name, _ in root.named_modules()
        )
        name, picked, sequences = self._parts(output)
        self._mask = None if has_decoder else network.mask(trace)
        if picked is None and (sequences is None or self._asked in ("embeddings", "values")):
            raise TypeError(
                "found no floating-point tensor in the model's output, of type "
                f"{type(output).__name__}: pass logits=, a function that gets one from it"
                + ". For text, return its tokens and pass tokenizer="
                * isinstance(output, str)
            )
        if any(x is not None and not x.size for x in (picked, sequences)):
            raise ValueError("the model's output is empty")
        self._prompt = 0 if sequences is None else self._prompt_length(sequences, trace)
        has_steps = trace.is_stepwise() or self._prompt or _member(output, "sequences") is not None
        steps = _steps(output)[1]
        is_by_step = picked is None or (
            picked.ndim == 3 and steps is not None and picked.shape == steps.shape
        )
        self._generated = bool(has_steps and is_by_step and self._asked in (None, "tokens"))
        self.kind: Kind = (
            "tokens" if self._generated else self._asked or self._guess(name, picked, trace)
        )
        found = self.read(output)
        nonfinite, values = found.count_nonfinite()
        return Output(
            self.kind,
            self._asked is None,
            name,
            "" if found.values is None else found.ulps_format().name,
            len(found.kept) if self._generated else 0,
            int((~found.kept).sum()),
            values,
            nonfinite,
        )

    def passed_over(self, output: Any) -> list[str]:
        """The output's other members, if the one to measure was taken only for being the first."""
        if self._pick or self._generated or self._parts(output)[0] in (*_STEPS, *_EMBEDDINGS):
            return []
        holders = [
            name for name, x in _members(output).items() if any(True for _ in _numbers_in(x))
        ]
        return holders[1:]

    def _prompt_length(self, sequences: Array, trace: Trace) -> int:
        """`generate` returns the prompt too, or a decoder's first token."""
        fed = [x for key, x in trace.lookups.items() if key.call == 1]
        if _is_tokens(given := self._network.first_input):
            fed.append(given.numpy())
        if (start := self._setting("config", "decoder_start_token_id")) is not None:
            fed.append(np.full((len(sequences), 1), start))
        shorter = (x for x in fed if x.ndim == 2 and x.shape[1] < sequences.shape[1])
        prompts = (x for x in shorter if np.array_equal(x, sequences[:, : x.shape[1]]))
        return next((x.shape[1] for x in prompts), 0)

    def _parts(self, output: Any) -> tuple[str, Array | None, Array | None]:
        """The numbers to measure and their name, and the tokens that were generated."""
        name, picked = _steps(output)
        tokens = None if (given := _sequences(output)) is None else np.atleast_2d(given)
        if self._pick is not None:
            picked = self._pick(output)
            if not _is_numbers(picked):
                raise TypeError(f"logits= must give a floating-point tensor, not {picked!r:.80}")
            name = _name_of(picked, output)
        elif tokens is not None and _member(output, "beam_indices") is not None:
            name, picked = "", None  # The beams change places, so their logits do not match up.
        elif picked is None and (tokens is None or _member(output, "logits") is not None):
            picked = _usual_tensor(output)
            name = "" if picked is None else _name_of(picked, output)
        if picked is None:
            return name, None, tokens
        return name, as_array(picked), tokens

    def _setting(self, holder: str, name: str) -> Any:
        """Such as transformers' config.id2label."""
        found = (getattr(getattr(x, holder, None), name, None) for x in self._network.modules())
        return next((each for each in found if each is not None), None)

    def _guess(self, name: str, picked: Any, trace: Trace) -> Kind:
        if picked is None:
            return "classes"  # Integers that no generation made, such as an argmax.
        if not picked.ndim:
            return "values"
        rows = self._classes_last(picked)
        width, modules = rows.shape[-1], list(self._network.modules())
        tables = [x for x in modules if isinstance(x, nn.Embedding)]
        hidden = {x.embedding_dim for x in tables}
        hidden |= {
            x.normalized_shape[-1] for x in modules if isinstance(x, (nn.LayerNorm, nn.RMSNorm))
        }
        if width < 2:
            return "values"
        if name in _EMBEDDINGS:
            # The last axis of a map of features is the image's width.
            return "embeddings" if rows.ndim < 4 or self._axis is not None else "values"
        is_vocabulary = width == max((x.num_embeddings for x in tables), default=0)
        if is_vocabulary and ("logits" in name or width not in hidden):
            return "tokens"
        if "logits" in name or self._axis is not None:
            return "classes"
        if (
            width >= _NARROWEST_EMBEDDING
            and rows.ndim < 4
            and (width in hidden or _are_directions(rows) or _are_pooled_features(rows, trace))
        ):
            return "embeddings"
        # One number for each input or each row is a score, and four axes are an image.
        given = tuple(getattr(self._network.first_input, "shape", ()))
        is_like_input = picked.shape == given[: picked.ndim]
        return "values" if is_like_input or picked.ndim > 3 or not modules else "classes"

    def _classes_last(self, array: Array) -> Array:
        axis = -1 if self._axis is None else self._axis
        if array.ndim and not -array.ndim <= axis < array.ndim:
            raise ValueError(f"logits of shape {array.shape} have no class_axis {axis}")
        return np.moveaxis(array, axis, -1) if array.ndim else array.reshape(1)

    def read(self, output: Any, rows: Sequence[int] | None = None) -> Reading:
        """`rows` are those of the given batch that the model ran on, if not just all of them."""
        _, picked, sequences = self._parts(output)
        values = None if picked is None else _narrowed(self._classes_last(picked), self._working)
        reading = functools.partial(Reading, self.kind, self._generated, self._working)
        if self._generated:
            values = None if values is None else values.swapaxes(0, 1)
            tokens = self._tokens(values, sequences)
            ends = self._setting("generation_config", "eos_token_id")
            return reading(values, _before_the_end(tokens, ends), tokens)
        chosen, mask = None, self._mask
        if values is None:
            chosen = np.array(_sequences(output))
            shape = chosen.shape
        else:
            shape = values.shape[:-1]
        if mask is not None and rows is not None and len(mask) == self._network.rows:
            mask = mask[list(rows)]
        kept = mask if mask is not None and mask.shape == shape else np.ones(shape, bool)
        return reading(values, kept, chosen)

    def _tokens(self, logits: Array | None, sequences: Any) -> Array:
        """Those that were generated, which are not the largest logits if they were sampled."""
        if logits is None:
            return np.array(sequences[:, self._prompt :])
        if sequences is None or len(sequences) != len(logits):
            return largest(logits)
        return np.array(sequences[:, -logits.shape[1] :])

    def without_padding(self, operator: str, result: Array) -> Array:
        """A layer's result. Attention's back ends disagree wildly on a row that is all masked."""
        mask = self._mask
        if mask is None or mask.all():
            return result
        by_position = (
            result.swapaxes(1, 2) if operator == "attention" and result.ndim == 4 else result
        )
        if by_position.ndim > 2 and by_position.shape[:2] == mask.shape:
            return np.asarray(by_position[mask])
        return result[mask.ravel()] if result.shape[:-1] == (mask.size,) else result

    def texts(self, reading: Reading) -> tuple[str, ...]:
        """What each row of a generation came to."""
        if not self._generated or reading.chosen is None:
            return ()
        rows = (row[kept].tolist() for row, kept in zip(reading.chosen, reading.kept, strict=True))
        if self._tokenizer is None:
            return tuple(" ".join(map(str, row)) for row in rows)
        return tuple(str(self._tokenizer.decode(row)) for row in rows)

    def text_of(self, number: int) -> str | None:
        """A token, or a class's label."""
        if self.kind == "tokens":
            return None if self._tokenizer is None else str(self._tokenizer.decode([number]))
        label = self._labels.get(number)
        return None if label is None else str(label)

    @functools.cached_property
    def _labels(self) -> Mapping[int, Any]:
        labels = self._setting("config", "id2label") if self.kind == "classes" else None
        return labels if isinstance(labels, Mapping) else {}
