"""A recipe as the user states it: its name and options, in Python or as text."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

_FP8_RULES = "multiply", "power-of-two", "divide"
_MX_RULES = "rceil", "floor", "ceil", "even"
_FP8_GRADIENTS = "e4m3", "e5m2"
# The values that each recipe takes for an option. The first is its default, which is torchao's.
_CHOICES: dict[str, dict[str, tuple[Any, ...]]] = {
    "fp8-tensor": {
        "gradients": ("e5m2", "e4m3"),
        "scale_rule": _FP8_RULES,
        "fast_accumulation": (True, False),
    },
    "fp8-row": {
        "gradients": _FP8_GRADIENTS,
        "scale_rule": ("power-of-two", "multiply", "divide"),
        "fast_accumulation": (True, False),
    },
    "fp8-block": {"gradients": _FP8_GRADIENTS, "scale_rule": _FP8_RULES},
    "mxfp8": {"gradients": _FP8_GRADIENTS, "scale_rule": _MX_RULES},
    "mxfp4": {"scale_rule": _MX_RULES},
    "nvfp4": {},
}
_COMMON = {"weights_only": (False, True), "backward": (True, False), "fused_bias": (False, True)}
_PATTERNS = "layers", "skip"
_OPTIONS = *_PATTERNS, *_COMMON, *_CHOICES["fp8-tensor"]
_TRUTH = {"true": True, "false": False}


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    name, *settings = (part.strip() for part in text.split(","))
    if name.lower() not in _CHOICES:
        raise ValueError(f"unknown recipe '{name}': choose from {', '.join(_CHOICES)}")
    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        option = key.replace("-", "_")
        if option not in _OPTIONS:
            raise ValueError(f"a recipe has no option '{key}': choose from {', '.join(_OPTIONS)}")
        if option in _PATTERNS:
            options.setdefault(option, []).append(value)
        else:
            options[option] = _TRUTH.get(value.lower(), value) if equals else True
    return name.lower(), options


def _patterns(option: str, given: str | Iterable[str]) -> tuple[str, ...]:
    patterns = tuple(given) if isinstance(given, Iterable) and type(given) is not str else (given,)
    if not all(isinstance(each, str) and each for each in patterns):
        raise ValueError(f"{option} takes names of layers, or patterns for them, not {given!r}")
    if option == "layers" and not patterns:
        raise ValueError("layers is empty, so the recipe would convert nothing")
    return patterns


def _choices(name: str, options: dict[str, Any]) -> dict[str, tuple[Any, ...]]:
    choices = _COMMON | _CHOICES[name]
    if options.get("weights_only"):
        return {key: choices[key] for key in ("weights_only", "scale_rule") if key in choices}
    if not options.get("backward", True):
        choices.pop("gradients", None)
    return choices


@dataclass(frozen=True, init=False, repr=False)
class Recipe:
    """How linear layers are multiplied in FP8 or FP4. docs/guides/recipes.md defines each recipe.

    An FP8 scale is found in f32, from the largest magnitude under it, or from 1e-12 if that is
    more. Elements round to nearest even, and saturate. Rows and blocks run along each product's own
    sum, and sizes that `_scaled_mm` refuses are padded with zeros. Under autocast, a weight is
    quantised from f32, and an input after its cast.

    An option that does not apply to the recipe is None.

    Args:
        recipe: One of `Recipe.NAMES`, text such as "nvfp4,weights_only,skip=mlp", or a Recipe.
        weights_only: Quantise only the weights, and multiply in the model's own type. Gradients
            pass straight through the rounding.
        layers: Convert only the layers that have these names. By default, all but an output head.
        skip: Leave out the layers that have these names.
        backward: If false, the backward pass is left in the model's own type.
        gradients: Their format: "e4m3" or "e5m2".
        scale_rule: How a scale follows from the largest magnitude under it.
        fast_accumulation: `use_fast_accum` of the forward product.
        fused_bias: Add the bias before the product is rounded, and not after. `_scaled_mm` cannot
            do that for a result in f32.
    """

    __module__ = "tcemu.torch"
    NAMES: ClassVar[tuple[str, ...]] = tuple(_CHOICES)

    name: str
    weights_only: bool
    layers: tuple[str, ...]
    skip: tuple[str, ...]
    backward: bool | None
    gradients: str | None
    scale_rule: str | None
    fast_accumulation: bool | None
    fused_bias: bool | None

    def __init__(
        self,
        recipe: "str | Recipe",
        /,
        *,
        weights_only: bool | None = None,
        layers: str | Iterable[str] | None = None,
        skip: str | Iterable[str] | None = None,
        backward: bool | None = None,
        gradients: str | None = None,
        scale_rule: str | None = None,
        fast_accumulation: bool | None = None,
        fused_bias: bool | None = None,
    ) -> None:
        given = {key: x for key, x in locals().items() if key in _OPTIONS and x is not None}
        if not isinstance(recipe, str | Recipe):
            raise TypeError(f"a recipe is a name or a tcemu.torch.Recipe, not {recipe!r}")
        name, options = _parse(recipe) if isinstance(recipe, str) else recipe._stated()
        options |= given
        fields: dict[str, Any] = dict.fromkeys(_OPTIONS)
        for key in _PATTERNS:
            fields[key] = _patterns(key, options.pop(key)) if key in options else ()
        choices = _choices(name, options)
        for key, value in options.items():
            if key not in _COMMON | _CHOICES[name]:
                raise ValueError(f"{name} has no choice of {key}")
            if key not in choices:
                cause = "weights_only" if options.get("weights_only") else "backward=False"
                raise ValueError(f"{key} has no meaning with {cause}")
            if value not in choices[key]:
                valid = " or ".join(map(str, choices[key]))
                raise ValueError(f"{key} of {name} is {valid}, not {value!r}")
        defaults = {key: values[0] for key, values in choices.items()}
        vars(self).update(fields | defaults | options, name=name)

    def _stated(self) -> tuple[str, dict[str, Any]]:
        """Its name, and the options that are not at their defaults."""
        defaults = {key: values[0] for key, values in (_COMMON | _CHOICES[self.name]).items()}
        fields = dataclasses.asdict(self)
        name = fields.pop("name")
        return name, {key: x for key, x in fields.items() if x not in (None, (), defaults.get(key))}

    def __str__(self) -> str:
        name, options = self._stated()
        parts = [name]
        for key, value in options.items():
            if key in _PATTERNS:
                parts += [f"{key}={each}" for each in value]
            else:
                parts.append(key if value is True else f"{key}={str(value).lower()}")
        return ",".join(parts)

    def __repr__(self) -> str:
        return f"Recipe({str(self)!r})"
