"""The efficient kernel's own operators, which causal_lower_right calls. Tokens precede heads."""

from typing import Any

from torch import Tensor

from .._internals import named_arguments
from .._products import Operation
from .._registry import aten, implements
from .attention import ATTENTION, efficient
from .attention_backward import gradients_of
from .attention_choice import EFFICIENT

_FORWARD = aten._efficient_attention_forward.default
_BACKWARD = aten._efficient_attention_backward.default
_FROM_BOTTOM_RIGHT = 2


def _by_head(op: Operation, given: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments of scaled_dot_product_attention's operator, or None if it has no such call."""
    if any(given.get(name) is not None for name in ("cu_seqlens_q", "seqlen_k", "window_size")):
        return None
    op.emulator.doubt(op.name, "order read from the source, not recorded on this card")
    names = given.keys() & {"query", "key", "value", "out"}
    kind, surplus = given["custom_mask_type"], given["key"].shape[1] - given["query"].shape[1]
    return given | {
        **{name: given[name].transpose(1, 2) for name in names},
        "attn_bias": given["bias"],
        "is_causal": bool(kind),
        "diagonal": surplus if kind == _FROM_BOTTOM_RIGHT else 0,
    }


@implements(_FORWARD, name=ATTENTION)
def _forward(op: Operation, /, *args: Any, **kwargs: Any) -> Any:
    if (given := _by_head(op, named_arguments(_FORWARD, args, kwargs))) is None:
        return NotImplemented
    query, key, value, mask = (given[name] for name in ("query", "key", "value", "bias"))
    options: dict[str, Any] = {
        name: given.get(name) for name in ("dropout_p", "is_causal", "scale", "diagonal")
    }
    out, *others = efficient(
        op, query, key, value, mask, given.get("compute_log_sumexp", False), **options
    )
    return out.transpose(1, 2), *others, query.shape[2], key.shape[2]


@implements(_BACKWARD, name=f"{ATTENTION}_backward")
def _backward(op: Operation, grad: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    if (given := _by_head(op, named_arguments(_BACKWARD, (grad, *args), kwargs))) is None:
        return NotImplemented
    given["grad_input_mask"] = True, True, True, given["bias_requires_grad"]
    *of_inputs, of_mask = gradients_of(op, EFFICIENT, grad.transpose(1, 2), given, 4)
    return *(each.transpose(1, 2) for each in of_inputs), of_mask
