"""Lists the convolutions of timm's, torchvision's and transformers' networks. It needs no card.

    python layers.py timm --part 0/4 >> layers.jsonl

A line is one network at one input size. A layer is [channels, filters, groups, sizes, taps,
stride, padding, dilation, channels last, transposed], as it is called with a batch of one.
"""

import argparse
import functools
import json
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
Builder = Callable[[], tuple[Callable[[torch.Tensor], Any], list[tuple[int, ...]]]]
IMAGE_SIZES = [224, 128, 64, 32]
AUDIO_LENGTHS = [16000, 8000, 4000, 32000, 48000, 80000, 160000]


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
        reach = [(t - 1) * d + 1 - 2 * p for t, d, p in zip(weight.shape[2:], dilation, padding)]
        sizes = [
            (n - 1) * s + r + e if transposed else (n - r) // s + 1
            for n, s, r, e in zip(x.shape[2:], stride, reach, extra)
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
    return [(1, 3, side, side) for side in dict.fromkeys([size, *IMAGE_SIZES])]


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

    for module in timm.list_modules():
        names = timm.list_models(module=module, pretrained=True)
        names = sorted({name.split(".")[0] for name in names})
        random.Random(0).shuffle(names)
        yield from (
            (f"{i:03} {name}", functools.partial(build, name)) for i, name in enumerate(names)
        )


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
            return model, [(1, length) for length in AUDIO_LENGTHS[:4]]
        size = getattr(config, "image_size", 224)
        return lambda x: model(pixel_values=x), images(size if isinstance(size, int) else 224)

    for task in "IMAGE_CLASSIFICATION", "CTC", "SEMANTIC_SEGMENTATION", "IMAGE", "DEPTH_ESTIMATION":
        for names in getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES").values():
            name = names if isinstance(names, str) else names[0]
            yield (
                f"{task[:7] != 'IMAGE_C' and task != 'CTC':d} {name}",
                functools.partial(build, name),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["timm", "torchvision", "transformers"])
    parser.add_argument("--part", default="0/1")
    parser.add_argument("--skip")
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    done = set(open(options.skip).read().split()) if options.skip else set()
    torch.set_flush_denormal(True)
    networks = sorted(globals()[f"{options.library}_networks"](), key=lambda item: item[0])
    for name, build in [n for n in networks if n[0].split()[-1] not in done][part::parts]:
        if any(
            word in name.lower()
            for word in ("huge", "giant", "xlarge", "enormous", "_h_", "128gf", "7b", "so400")
        ):
            continue
        try:
            model, shapes = build()
        except Exception:  # Some need a download, or a configuration of their own.
            continue
        for shape in shapes:
            if shape[-1] > 400 and len(shape) == 4:
                continue
            layers = Layers()
            try:
                with torch.no_grad(), layers:
                    model(torch.zeros(shape))
            except Exception:  # Many take one size only.
                pass
            line = {
                "library": options.library,
                "name": name.split()[-1],
                "input": shape,
                "layers": layers.found,
            }
            print(json.dumps(line, separators=(",", ":")), flush=True)


if __name__ == "__main__":
    main()
