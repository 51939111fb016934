"""What `recipe` or `in_format` comes to on one GPU: the products that change, and their formats.

Formats of 8 bits or fewer are scaled, and only for linear layers. Wider ones follow autocast.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _amp, _c
from ..._card import Card, request
from ..._formats import Format, as_format
from ..._library import UnsupportedError
from ..._quantize import block_format, block_formats_in
from ..._terminal import printable
from ..._units import InputFormats, Unit, input_formats, model
from .._origin import Origin, place, placed
from . import _roles
from ._layers import A, B, Layers
from ._roles import Operands, Role
from ._statement import Recipe

# The types that models are kept in, which a recipe or `in_format` replaces.
_ORDINARY_TYPES = (torch.float32, torch.float16, torch.bfloat16)
ORDINARY = tuple(map(as_format, _ORDINARY_TYPES))
# The rows and the depth along k under one scale, for an activation and a weight. 0 is all.
_FP8_TILES = {
    "fp8-tensor": ((0, 0), (0, 0)),
    "fp8-row": ((1, 0), (1, 0)),
    "fp8-block": ((1, 128), (128, 128)),
}
_LEAST = 1e-12  # torchao's EPS.


class Scaling(NamedTuple):
    """How one operand is quantised."""

    element: Format
    tile: tuple[int, int] = (0, 0)
    rule: str | None = None
    block_format: str | None = None  # Without one, the scales are f32.
    least: float = 0  # What the largest magnitude under an f32 scale counts as, at least.


def _in_blocks(name: str, rule: str | None) -> Scaling:
    kind = block_format(name)
    return Scaling(kind.element, (1, kind.block), rule, kind.name)


def _by_side(in_format: InputFormats | None, unit: Unit | None) -> list[Scaling]:
    """For A and B, or empty."""
    if blocks := block_formats_in(in_format):
        # OCP's own rule clips a block's largest values, so the recipes round the scale up.
        return [_in_blocks(x.name, "rceil" if x.scale.name == "ue8m0" else None) for x in blocks]
    formats = (unit.a_format, unit.b_format) if unit else input_formats(in_format)
    return [Scaling(each) for each in formats if each]


def _by_role(recipe: Recipe, gpu: str) -> list[Scaling]:
    """In the order of Role."""
    elements = recipe.gradients or "e4m3", "e4m3", "e4m3"
    if recipe.name not in _FP8_TILES:
        names = (f"mxfp8-{each}" if recipe.name == "mxfp8" else recipe.name for each in elements)
        return [_in_blocks(name, recipe.scale_rule) for name in names]
    # An MI300 has FP8 formats of its own. Weights alone are the same on every card.
    own = {each.unit.a_format.name for each in model(gpu).instructions}
    suffix = "fnuz" if "e4m3fnuz" in own and "e4m3" not in own and not recipe.weights_only else ""
    tiles, rule = _FP8_TILES[recipe.name], recipe.scale_rule
    return [
        Scaling(as_format(element + suffix), tiles[role is Role.WEIGHT], rule, least=_LEAST)
        for role, element in zip(Role, elements, strict=True)
    ]


def _operands(operator: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """A and B, or nothing unless it is mm or one of its relatives."""
    if not ("mm" in operator or "mv" in operator) or place.enclosing == "attention":
        return ()
    return tensors[1:3] if "add" in operator else tensors[:2]


def _stays_in_f32(x: Tensor, operator: str) -> bool:
    """What autocast has left in f32, the program wants in f32. But it has no rule for experts."""
    enclosing = place.enclosing
    is_exempt = enclosing == "attention" or (place.fused or operator).endswith("_grouped_mm")
    return x.dtype is torch.float32 and (
        enclosing == "cdist"
        or (not is_exempt and any(region.requested for region in _amp.state.stack))
    )


def _replaced(cast: Tensor, uncast: Tensor) -> Tensor | None:
    """`uncast`, if it is a plain matrix that autocast has replaced."""
    is_plain = uncast.dim() == 2 and torch.func.debug_unwrap(uncast) is uncast
    return uncast if is_plain and uncast.dtype is not cast.dtype else None


def _written_out(side: int, a: Tensor, b: Tensor) -> Operands:
    """For a layer that calls addmm, mm or matmul, with its weight at `side`."""
    layer, given = _roles.of_layer(side, a, b), place.uncast
    given = [x for x in given if isinstance(x, Tensor)][-2:]
    # With a batch on the right, matmul may swap its operands.
    if side not in (A, B) or layer.turned or len(given) < 2 or given[B].dim() > 2:
        return layer
    return layer._replace(uncast=_replaced(a, given[side]), inputs_first=side == B)


class Conversion:
    def __init__(
        self,
        gpu: str,
        recipe: Recipe | str | None = None,
        in_format: InputFormats | None = None,
        unit: Unit | None = None,
    ) -> None:
        if recipe is not None and not (in_format is None and unit is None):
            raise ValueError("a recipe has formats of its own: leave out in_format and unit")
        self.stated = stated = None if recipe is None else Recipe(recipe)
        self._scalings = _by_role(stated, gpu) if stated else _by_side(in_format, unit)
        self.formats = tuple(each.element for each in self._scalings)  # Empty if nothing changes.
        self.scales = any(each.bits <= 8 for each in self.formats)
        # What reports call it. None unless layers are quantised.
        self.label = str(stated) if stated else None
        if self.scales and not stated:
            self.label = "/".join(
                dict.fromkeys(x.block_format or x.element.name for x in self._scalings)
            )
        self.layers = Layers(stated.layers, stated.skip) if stated else Layers()
        self.weights_only = bool(stated and stated.weights_only)
        self.fused_bias = not stated or bool(stated.fused_bias)
        self.fast_accumulation = not stated or bool(stated.fast_accumulation)
        self._backward = not stated or stated.backward is not False

    def check(self, gpu: str, card: Card, **pins: Any) -> None:
        """Refuses a recipe that the card has no unit for."""
        if self.stated is None or self.weights_only:
            return
        gradient, _, weight = names = [x.block_format or x.element for x in self._scalings]
        try:
            for pair in names[1:], (gradient, weight):
                wanted = request(in_format=tuple(pair), role=_c.Role.ROLE_LIBRARY_CALL, **pins)
                _c.request_check(card, wanted, None)
        except UnsupportedError as error:
            name = self.stated.name
            raise UnsupportedError(
                f"{gpu} cannot run the recipe {name}: {error}. "
                f"Any GPU can run '{name},weights_only'"
            ) from None

    def summary(self) -> str:
        met, name = self.layers.met, printable(self.label)
        return f"{name} converted {sum(met.values())} of the {len(met)} linear layers that ran."

    def scalings(self, operands: Operands) -> tuple[Scaling, Scaling]:
        """A recipe goes by what an operand is, and `in_format` by which side it is on."""
        a, b = (operands.a, operands.b) if self.stated else (0, 1)
        return self._scalings[a], self._scalings[b]

    def of_linear(self, x: Tensor, weight: Tensor, uncast: Tensor) -> Operands | None:
        """The operands of a call of `linear`, if it is converted."""
        if x.dtype not in _ORDINARY_TYPES:
            return None
        if self.layers.weight_side(x, uncast, may_convert=not _stays_in_f32(x, "linear")) is None:
            return None
        return Operands(Role.INPUT, Role.WEIGHT, uncast=_replaced(weight, uncast))

    def treatment_of_linear(self, x: Tensor, weight: Tensor) -> tuple[bool, bool]:
        """All that bears on a call of `linear`, beyond its arguments' types and layouts."""
        with placed(enclosing="linear"):
            is_quantized = self.scales and self.of_linear(x, weight, weight) is not None
            return is_quantized, _stays_in_f32(x, "linear")

    def converts(self, operator: str, tensors: Sequence[Tensor]) -> tuple[bool, Operands | None]:
        """An operator's `converted` and `layer`, for its Origin."""
        if not self.formats or not tensors or tensors[0].dtype not in _ORDINARY_TYPES:
            return True, None
        operands, in_linear = _operands(operator, tensors), place.enclosing == "linear"
        # An outer product sums nothing. It is how rotary embeddings turn positions into angles.
        is_outer = bool(operands) and operands[0].shape[-1:] == (1,) and not in_linear
        if not self.scales:
            in_f32 = tensors[0].dtype is torch.float32
            return not (_stays_in_f32(tensors[0], operator) or (is_outer and in_f32)), None
        layer = None
        if len(operands) == 2 and in_linear:
            layer = place.layer
        elif len(operands) == 2 and not (is_outer or place.enclosing == "cdist"):
            may_convert = not _stays_in_f32(tensors[0], operator)
            side = self.layers.weight_side(*operands, may_convert=may_convert)
            layer = None if side is None else _written_out(side, *operands)
        return self._kept(layer)

    def derivative(self, of: Origin, operator: str, tensors: Sequence[Tensor]) -> Origin:
        """The origin of an operator in the derivative of another."""
        if not self.scales or not tensors or tensors[0].dtype not in _ORDINARY_TYPES:
            return of._replace(layer=None)
        operands, layer = _operands(operator, tensors), None
        if of.layer is not None and len(operands) == 2:
            layer = _roles.of_derivative(of.layer, *operands)
        converted, layer = self._kept(layer)
        return of._replace(converted=converted, layer=layer)

    def _kept(self, layer: Operands | None) -> tuple[bool, Operands | None]:
        if layer is not None and not self._backward and Role.GRADIENT in layer[:2]:
            layer = None
        return self.weights_only or layer is not None, layer
