"""Does a card's real drift between two batch sizes lie in the range that tcemu gives without its
table? This multiplies the same rows at both sizes on the card, and prints a line for each case."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import tcemu
from tcemu._recorder import workloads
from tcemu._recorder.calls import Call, Operands, arrange, run, sha256

ROWS = 16
SAMPLES = 4096
# Drawing every column of a large layer would take longer than all else.
DISTINCT_COLUMNS = 1021


def draw_cases(seed: int) -> Iterator[dict[str, Any]]:
    """Two of three are calls of real networks, and the third of a small one with odd sizes."""
    rng, realistic = random.Random(seed), workloads.realistic_calls(seed)
    for index in itertools.count():
        call = next(realistic) if index % 3 else rng.choice(list(workloads.small_network(rng)))
        other = rng.choice((1, 1, workloads.tokens(rng)))
        if other != call.m and call.mode != "mv" and call.batch * call.n * call.k <= 2**25:
            yield {**call.record(), "other_m": other, "seed": seed * 100_000 + index}


def operands(case: dict[str, Any], rows: np.ndarray) -> Operands:
    """The case's operands, with these of its rows."""
    call = dataclasses.replace(Call.from_record(case), m=len(rows))
    rng = np.random.RandomState(case["seed"])

    def draw(name: str, shape: tuple[int, ...]) -> torch.Tensor:
        picked = np.arange(shape[-2]) % DISTINCT_COLUMNS if name == "w" else rows
        repeats = name in ("x", "w", "c", "scale_x") and len(shape) > 1
        if repeats:
            shape = (*shape[:-2], picked.max() + 1 if name == "w" else ROWS, shape[-1])
        values = rng.uniform(0.5, 2, shape) if "scale" in name else rng.standard_normal(shape)
        values = np.asarray(values, np.float32)
        return torch.from_numpy(values[..., picked, :] if repeats else values)

    return arrange(call, draw)


def in_batches(case: dict[str, Any], size: int, device: str) -> torch.Tensor:
    """The case's rows, from calls that each have `size` rows."""
    call, parts = Call.from_record(case), []
    own = operands(case, np.arange(ROWS))
    own = Operands(**{name: x if x is None else x.to(device) for name, x in vars(own).items()})
    for start in range(0, ROWS, size):
        rows = (start + torch.arange(size, device=device)) % ROWS
        # FP8 has no indexing of its own.
        picked = own.a.float()[..., rows, :].to(own.a.dtype)
        a = picked.mT.contiguous().mT if call.layout[0] == "t" else picked.contiguous()
        each = dataclasses.replace(own, a=a)
        if call.mode == "add":
            each.addend = own.addend[..., rows, :]
        if call.scales == "row":
            each.scale_a = own.scale_a[rows]
        parts.append(run(call, each))
    return torch.cat(parts, -2)[..., :ROWS, :].cpu()


def judge(case: dict[str, Any], outputs: list[torch.Tensor], gpu: str) -> dict[str, Any]:
    """Sets the card's outputs at the two sizes against what `tcemu.drift` says of this GPU."""
    call, x = Call.from_record(case), operands(case, np.arange(ROWS))
    plan = "cublas" + ",no-tf32" * (call.format == "f32")
    options = {"plan": plan + ",fast-accumulation" * call.mode.startswith("fast")}
    options |= {"out_format": call.out_dtype, "scale_a": x.scale_a, "scale_b": x.scale_b}
    options |= {"bias": x.addend if call.has_bias else None, "samples": SAMPLES}
    c = x.addend if call.mode == "add" else None
    sizes, observed = [call.m, case["other_m"]], dict(zip("01", outputs, strict=True))
    report = tcemu.drift(x.a, x.b, c, gpu, batch_sizes=sizes, observed=observed, **options)
    labels = [f"{gpu} batch={size}" for size in sizes]

    def ends(label: str, other: str) -> dict[str, Any]:
        pair = report.between(label, other)
        if pair.range:
            return {"share": pair.range.share, "relative": pair.range.relative} | tolerance(
                pair.range
            )
        one = pair.output
        return {"share": [one.share] * 2, "relative": [one.relative] * 2} | tolerance(one)

    def tolerance(found: Any) -> dict[str, float]:
        return {"rtol": found.rtol, "atol": found.atol}

    card, runs = report.between("0", "1").output, [report.runs[label] for label in labels]
    return {
        "card": {"share": card.share, "relative": card.relative} | tolerance(card),
        "range": ends(*labels),
        "evidence": [each.plan_evidence for each in runs],
        "plausible_bytes": [ends(labels[i], str(i))["share"][0] == 0 for i in (0, 1)],
    }


def check(case: dict[str, Any], withheld: str, known: str) -> dict[str, Any]:
    outputs = [in_batches(case, size, "cuda") for size in (case["m"], case["other_m"])]
    found = {"withheld": judge(case, outputs, withheld)}
    with_table = judge(case, outputs, known)
    if "inferred" in with_table["evidence"]:
        found["inferred"] = with_table
    return {**case, "sha256": list(map(sha256, outputs)), **found}
