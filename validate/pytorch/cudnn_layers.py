"""Lists the convolutions of timm's, torchvision's and transformers' networks. It needs no card.

    python cudnn_layers.py timm > layers.jsonl

A line is one network at one input size. A layer is [channels, filters, groups, sizes, taps,
stride, padding, dilation, channels last, transposed, images], where the network has a batch of one.
"""

import argparse
import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
Builder = Callable[[], tuple[Callable[[torch.Tensor], Any], list[tuple[int, ...]]]]
IMAGE_SIZES = [224, 128, 64, 32]
LARGEST_IMAGE = 400
AUDIO_LENGTHS = [16000, 8000, 4000, 32000]
TASKS = "IMAGE_CLASSIFICATION", "CTC", "SEMANTIC_SEGMENTATION", "IMAGE", "DEPTH_ESTIMATION"
HUGE = re.compile("huge|giant|xlarge|enormous|_h_|128gf|7b|so400")


class Layers(TorchDispatchMode):
    """Notes each convolution, and skips the arithmetic of the slow operators."""

    def __init__(self) -> None:
        self.found: list[list[Any]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (aten.mm.default, aten.addmm.default, aten.bmm.default):
            return torch.zeros(*args[-2].shape[:-1], args[-1].shape[-1])
        if func in (aten.gelu.default, aten.silu.default, aten._softmax.default):
            return args[0]
        if func is aten._scaled_dot_product_flash_attention_for_cpu.default:
            return torch.zeros(*args[0].shape[:-1], args[2].shape[-1]), torch.zeros(1)
        if func is not aten.convolution.default:
            return func(*args, **kwargs or {})
        x, weight, _, stride, padding, dilation, transposed, extra, groups = args
        rank = x.dim() - 2
        stride, padding, dilation, extra = (
            v * rank if len(v) == 1 else v for v in (stride, padding, dilation, extra)
        )
        settings = zip(weight.shape[2:], dilation, padding, strict=True)
        reach = [(t - 1) * d + 1 - 2 * p for t, d, p in settings]
        sizes = [
            (n - 1) * s + r + e if transposed else (n - r) // s + 1
            for n, s, r, e in zip(x.shape[2:], stride, reach, extra, strict=True)
        ]
        last = rank == 2 and torch._prims_common.suggest_memory_format(x) is torch.channels_last
        wide = sizes if transposed else x.shape[2:]
        layer = [weight.shape[1] * groups, len(weight), groups, [*wide], [*weight.shape[2:]]]
        layer += [stride, padding, dilation, int(last), int(transposed), len(x)]
        if layer not in self.found:
            self.found.append(layer)
        shape = len(x), layer[0] if transposed else len(weight), *sizes
        layout = torch.channels_last if last else torch.contiguous_format
        return torch.empty(shape, memory_format=layout).zero_()


def images(size: int) -> list[tuple[int, ...]]:
    return [(1, 3, x, x) for x in dict.fromkeys([size, *IMAGE_SIZES]) if x <= LARGEST_IMAGE]


def unfilled(make: Callable[[], torch.nn.Module]) -> Any:
    with torch.device("meta"):
        model = make()
    model = model.to_empty(device="cpu").eval()
    for buffer in model.buffers():
        buffer.zero_()
    return model


def timm_networks() -> Iterator[tuple[str, Builder]]:
    import timm

    def build(name: str) -> Any:
        model = unfilled(lambda: timm.create_model(name))
        return model, images(model.default_cfg["input_size"][-1])[:2]

    yield from ((name, functools.partial(build, name)) for name in timm.list_models())


def torchvision_networks() -> Iterator[tuple[str, Builder]]:
    from torchvision import models

    def build(name: str) -> Any:
        return unfilled(lambda: models.get_model(name)), images(224)

    yield from ((name, functools.partial(build, name)) for name in models.list_models(models))


def transformers_networks() -> Iterator[tuple[str, Builder]]:
    import transformers
    from transformers.models.auto import modeling_auto as auto

    def build(name: str) -> Any:
        kind = getattr(transformers, name)
        config = kind.config_class()
        if isinstance(getattr(config, "num_hidden_layers", None), int):
            config.num_hidden_layers = min(config.num_hidden_layers, 4)
        model = unfilled(lambda: kind(config))
        if kind.main_input_name == "input_values":
            return model, [(1, length) for length in AUDIO_LENGTHS]
        size = getattr(config, "image_size", 224)
        return lambda x: model(pixel_values=x), images(size if isinstance(size, int) else 224)

    for task in TASKS:
        for names in getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES").values():
            name = names if isinstance(names, str) else names[0]
            yield name, functools.partial(build, name)


def describe(build: Builder) -> Iterator[dict[str, Any]]:
    # Some networks need a download or a configuration of their own, and many take one size only.
    with contextlib.suppress(Exception):
        model, shapes = build()
        for shape in shapes:
            layers = Layers()
            with contextlib.suppress(Exception), torch.no_grad(), layers:
                model(torch.zeros(shape))
            yield {"input": shape, "layers": layers.found}


def main() -> None:
    libraries = {
        "timm": timm_networks,
        "torchvision": torchvision_networks,
        "transformers": transformers_networks,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("names", nargs="*", help="only these networks, in this order")
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    networks = dict(libraries[options.library]())
    for name in options.names or (each for each in networks if not HUGE.search(each)):
        for found in describe(networks[name]):
            print(json.dumps({"library": options.library, "name": name, **found}), flush=True)


if __name__ == "__main__":
    main()
