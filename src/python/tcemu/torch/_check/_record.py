"""Records the card on each kind of call that a script made, with inputs drawn from a seed.

The lines are those that validate/pytorch/cases.py replays, so they hold none of the user's data.
"""

import hashlib
import json
import string
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _internals
from .._exact import is_exact
from ._checker import Checker
from ._invocation import Invocation, codes, extent

_MOST_ELEMENTS = 1 << 24
_MOST_LINES = 2000
_REPEATS = 3


def _can_be_drawn(call: Invocation) -> bool:
    """Integers are mostly indices, which random values would put out of range."""
    floating = all(x.is_floating_point() for x in call.tensors) and all(call.on_card)
    small = call.size() <= _MOST_ELEMENTS and len(call.tensors) <= len(string.ascii_lowercase)
    return floating and small and bool(call.kept_results()) and not is_exact(call.func)


def _line(checker: Checker, call: Invocation, seed: int) -> dict[str, Any] | None:
    rng, lengths = np.random.RandomState(seed), [extent(x)[1] for x in call.tensors]
    drawn = [torch.from_numpy(rng.standard_normal(n).astype(np.float32)) for n in lengths]
    views = [(list(x.shape), list(x.stride()), extent(x)[0]) for x in call.tensors]
    parts = zip(drawn, call.tensors, views, strict=True)
    inputs = call.holding([flat.to(x.dtype).as_strided(*view) for flat, x, view in parts])

    def tensor_source(index: int) -> str:
        letter, dtype = string.ascii_lowercase[index], call.tensors[index].dtype
        return f"{letter}.to({dtype}, copy=True).as_strided{views[index]}"

    code, digests = call.source(tensor_source), set()
    several = len(_internals.result_names(call.func)) > 1
    for _ in range(_REPEATS):
        torch.manual_seed(seed)
        there = inputs.copy_to(checker.device)
        result = there.run(checker.device)
        kept = [i for i in call.kept_results() if several and isinstance(result[i], Tensor)]
        results = [result[i] for i in kept] if several else _internals.tree_leaves(result)
        if not all(isinstance(x, Tensor) for x in results):
            return None
        digests.add(
            hashlib.sha256(b"".join(codes(x).numpy().tobytes() for x in results)).hexdigest()
        )
    if several:
        code = f"map({code}.__getitem__, {kept})"
    line = {"group": _internals.name_of(call.func), "code": code, "shapes": [[n] for n in lengths]}
    about = {"device": checker.device, "card": checker.gpu, "pytorch": str(torch.__version__)}
    outcome = {"sha256": min(digests), "repeats": len(digests) == 1}
    return {**line, "dtype": "f32", "seed": seed, **outcome, **about}


def write_recording(checker: Checker, folder: Path) -> str:
    """Returns a line for the report."""
    calls = [call for call in checker.outlines if _can_be_drawn(call)][:_MOST_LINES]
    path, count = folder / "recording.jsonl", 0
    with path.open("x") as file:
        for seed, call in enumerate(calls):
            # Some operators check their values on the card, and a failure there is final.
            if _internals.name_of(call.func).startswith(("binary_cross", "bernoulli", "multinom")):
                continue
            try:
                line = _line(checker, call, seed)
            except RuntimeError:  # Others refuse random values in good time, as Cholesky does.
                continue
            if line is not None:
                print(json.dumps(line), file=file)
                count += 1
    return f"{path}: the card's digests for {count} kinds of call, on random inputs"
