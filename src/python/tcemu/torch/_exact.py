"""Which of PyTorch's own CPU kernels give the bytes that a card gives."""

import functools
from typing import Any

import torch
from torch import Tensor

from ._internals import HigherOrder, Overload, name_of, named_arguments, running_node
from ._report import CPU_GENERATOR, ORDER_VARIES, RAN_NATIVELY

# They make, move, pick or test values, and compute none. Names stand without a final underscore.
_EXACT = """
    empty empty_like empty_strided empty_permuted new_empty new_empty_strided zeros zeros_like
    new_zeros ones ones_like new_ones full full_like new_full scalar_tensor eye fill zero
    _efficientzerotensor lift lift_fresh lift_fresh_copy resize resize_as set _resize_output
    clone copy _to_copy _copy_from _foreach_copy _foreach_zero _local_scalar_dense _pin_memory
    is_pinned record_stream _unsafe_view unsafe_split unsafe_split_with_sizes _reshape_copy
    cat stack _chunk_cat repeat repeat_interleave flip roll rot90 tril triu diag_embed block_diag
    constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
    replication_pad2d replication_pad3d pixel_shuffle pixel_unshuffle channel_shuffle im2col
    index _unsafe_index index_select gather take embedding masked_select masked_fill masked_scatter
    masked_scatter_backward index_fill where slice_scatter select_scatter
    diagonal_scatter as_strided_scatter slice_backward select_backward diagonal_backward
    _pack_padded_sequence _new_zeros_with_same_feature_meta _has_same_storage_numel
    sign _foreach_sign sgn heaviside nan_to_num complex _conj_physical conj_physical
    eq ne lt le gt ge equal isnan isinf isposinf isneginf isin signbit is_same_size is_set_to
    logical_not logical_and logical_or logical_xor all any _is_all_true _is_any_true nonzero
    nonzero_static count_nonzero searchsorted bucketize _assert_async _assert_tensor_metadata
    _nested_tensor_from_mask_left_aligned
    _assert_scalar _linalg_check_errors sym_size sym_stride sym_numel sym_storage_offset
"""
_EXACT_NAMES = frozenset(_EXACT.split())
# Unless told to combine values, they only move them. Of two that collide, a card keeps either.
_WRITES = {"index_put", "_index_put_impl", "_unsafe_index_put", "put", "scatter", "index_copy"}
# Among equal values, the device decides which index comes out.
_BREAKS_TIES = {"sort", "topk", "kthvalue", "median", "nanmedian", "mode"}
# Nodes of autograd's graph that take another formula under a dispatch mode than they do on a card.
_OTHER_DERIVATIVES = {"CumprodBackward0", "ProdBackward0", "ProdBackward1", "MaskedFillBackward1"}
# This one has 2.11's formula in 2.14, and another in 2.16.
if torch.__version__ >= "2.15":
    _OTHER_DERIVATIVES.add("BinaryCrossEntropyWithLogitsBackward0")


def other_derivative() -> str | None:
    """The name of the running node, if it is one of those."""
    node = running_node()
    return node.name() if node is not None and node.name() in _OTHER_DERIVATIVES else None


def _base_name(func: Overload | HigherOrder) -> str:
    return name_of(func).removesuffix("_")


@functools.cache
def is_exact(func: Overload | HigherOrder) -> bool:
    """Whether it gives the card's bytes for any arguments."""
    if isinstance(func, HigherOrder) or func.namespace != "aten":
        return func.namespace in ("prim", "profiler")
    views = {torch.Tag.view_copy, torch.Tag.inplace_view}
    return func.is_view or _base_name(func) in _EXACT_NAMES or not views.isdisjoint(func.tags)


def _lost_a_value(name: str, given: dict[str, Any], result: Tensor) -> bool:
    """Reads back what an operator wrote by index."""
    values = given.get("values", given.get("src", given.get("source")))
    if values is None or values.numel() < 2 or result.layout is not torch.strided:
        return False
    index = given.get("index")
    if index is None:
        found = torch.ops.aten.index.Tensor(result, given["indices"])
    elif name == "put":
        found = result.take(index).view(values.shape)
    elif name == "index_copy":
        found = result.index_select(given["dim"], index)
    elif index.numel():
        found, values = result.gather(given["dim"], index), values[tuple(map(slice, index.shape))]
    else:
        return False
    return bool(((found != values) & ((found == found) | (values == values))).any())


def why_it_may_differ(
    func: Overload | HigherOrder, args: Any, kwargs: Any, tensors: list[Tensor]
) -> str | None:
    """For a call that ran natively. `tensors` are its arguments and its results."""
    if is_exact(func) or any(x.is_meta for x in tensors):
        return None
    name = _base_name(func)
    if isinstance(func, Overload):
        if torch.Tag.nondeterministic_seeded in func.tags:
            return CPU_GENERATOR
        given = named_arguments(func, args, kwargs) if name in _WRITES else {}
        if given and not given.get("accumulate") and not given.get("reduce"):
            races = not torch.are_deterministic_algorithms_enabled()
            return ORDER_VARIES if races and _lost_a_value(name, given, tensors[-1]) else None
    rounds = any(x.numel() and (x.is_floating_point() or x.is_complex()) for x in tensors)
    return RAN_NATIVELY if rounds or name in _BREAKS_TIES else None
