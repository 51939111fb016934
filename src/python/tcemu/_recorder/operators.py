"""Builds the call of an operator that a case describes.

Every input comes from NumPy's legacy generator, whose stream never changes. A case holds Python
code, which is run: build only cases that you trust.
"""

from __future__ import annotations

import hashlib
import string
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Case = dict[str, Any]

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
REPEATS = 4


def draw(rng: np.random.RandomState, shape: Any, scale: float = 1.0) -> torch.Tensor:
    return torch.from_numpy(np.asarray(scale * rng.standard_normal(tuple(shape)), np.float32))


def attend(backend: str, *args: Any, **options: Any) -> torch.Tensor:
    with sdpa_kernel(getattr(SDPBackend, backend)):
        return functional.scaled_dot_product_attention(*args, **options)


def gradients(function: Callable[..., Any], *tensors: torch.Tensor) -> Any:
    """Of `function` by its inputs. The output's own gradient comes after them."""
    *inputs, of_output = tensors
    inputs = [each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        return torch.autograd.grad(function(*inputs), inputs, of_output)


def build_operator(case: Case, device: str) -> Callable[[], Any]:
    rng = np.random.RandomState(case["seed"])
    names = {"torch": torch, "F": functional, "attend": attend, "gradients": gradients}
    for letter, shape in zip(string.ascii_lowercase, case["shapes"], strict=False):
        values = draw(rng, shape, case.get("scale", 1.0))
        names[letter] = values.to(DTYPES[case["dtype"]]).to(device)

    @torch.no_grad()
    def run() -> Any:
        torch.manual_seed(case["seed"])
        return eval(case["code"], names)

    return run


def digest(result: Any) -> str:
    """SHA-256 of the row-major bytes of a tensor, or of several."""
    hashed = hashlib.sha256()
    for tensor in [result] if isinstance(result, torch.Tensor) else result:
        codes = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
        hashed.update(codes.numpy().data)
    return hashed.hexdigest()


def with_digest(case: Case, work: Callable[[], Any]) -> Case:
    """The case with the digest of its result, and whether that was the same every time."""
    digests = [digest(work()) for _ in range(REPEATS)]
    return {**case, "sha256": digests[0], "repeats": len(set(digests)) == 1}
