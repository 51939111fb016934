"""Records the FP8 recipes of recipe_reference.py on a card, and replays them with `recipe=`.

python validate/pytorch/recipes.py record RECORDING.jsonl --seed 1 --layers 200 --networks 12
python validate/pytorch/recipes.py replay RECORDING.jsonl...

A replay prints each case that differs, and the shares that agree. Its status is 1 if a verdict
claimed bytes that the card did not give. The figures in docs/results/operators.md are from:

record a.jsonl --seed 6 --layers 600 --networks 24
record b.jsonl --seed 6 --layers 900 --networks 30 --torchao

The second compares torchao's `tensorwise` in every type, and its `rowwise` in bf16.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import recipe_reference
from case_builder import build_network, draw_weights
from cases import Outcome, print_replay, read, write_recording
from tcemu._recorder.operators import Case, digest, draw
from tcemu._recorder.workloads import log_uniform
from tcemu.torch import Recipe, emulate, virtual_card

DIGITS = 12
MOST_PRODUCTS, MOST_WEIGHTS = 1 << 27, 1 << 22
# The type of the tensors, and the one that autocast lowers them to.
TYPES = {
    "bf16": (torch.bfloat16, None),
    "f16": (torch.float16, None),
    "f32": (torch.float32, None),
    "autocast": (torch.float32, torch.bfloat16),
    "autocast-f16": (torch.float32, torch.float16),
}
WIDTHS = 64, 128, 192, 256, 384, 512, 576, 768, 1024, 1536, 2048, 3072, 4096
TORCHAO = {"fp8-tensor": "tensorwise", "fp8-row": "rowwise"}
VOCABULARY = 528  # No layer but a head has this many outputs.
SIZES = {"hidden_size": 192, "num_attention_heads": 3, "num_hidden_layers": 2}
MODELS = {
    "LlamaForCausalLM": {"intermediate_size": 512, "num_key_value_heads": 1},
    "GPT2LMHeadModel": {"bos_token_id": 1, "eos_token_id": 2},
    "BertForMaskedLM": {"intermediate_size": 768},
}


def draw_recipe(rng: random.Random, name: str) -> str:
    """Half have the defaults."""
    options = {}
    if rng.random() < 0.5:
        options["scale_rule"] = rng.choice(("multiply", "power-of-two", "divide"))
        if rng.random() < 0.2:
            return str(Recipe(name, weights_only=True, **options))
        # functional.scaled_mm refuses e5m2 in blocks.
        formats = ["e4m3"] if name == "fp8-block" else ["e4m3", "e5m2"]
        is_plain = rng.random() < 0.2
        options |= {"backward": False} if is_plain else {"gradients": rng.choice(formats)}
        options["fused_bias"] = rng.random() < 0.6
        if name != "fp8-block":
            options["fast_accumulation"] = rng.random() < 0.5
    return str(Recipe(name, **options))


def draw_sizes(rng: random.Random) -> tuple[list[int], int]:
    """The input's shape, and the layer's outputs. Some are odd, and some long enough to split."""

    def width() -> int:
        return rng.choices(
            (rng.choice(WIDTHS), 16 * log_uniform(rng, 1, 1024), log_uniform(rng, 1, 700)),
            (6, 3, 1),
        )[0]

    while True:
        batch = rng.choice(([], [], [1], [2], [4]))
        rows = rng.choice(
            (1 << rng.randrange(14), 128 * rng.randint(1, 8), log_uniform(rng, 1, 600))
        )
        k, n = width(), width()
        if sum(batch or [1]) * rows * k * n <= MOST_PRODUCTS and k * n <= MOST_WEIGHTS:
            return [*batch, rows, k], n


def draw_layer(rng: random.Random) -> Case:
    shape, n = draw_sizes(rng)
    kind = rng.choices(list(TYPES), (4, 1, 1, 4, 1))[0]
    case = {"group": "layer", "type": kind, "shape": shape, "outputs": n}
    oddity = rng.choices((None, "transposed", "inf", "nan"), (34, 4, 1, 1))[0]
    return case | {"bias": rng.random() < 0.5} | ({"oddity": oddity} if oddity else {})


def draw_training(rng: random.Random) -> Case:
    shape = [rng.choice((1, 2)), rng.choice((32, 64, 128)), rng.choice((128, 256))]
    return {"group": "training", "type": rng.choice(("bf16", "autocast")), "shape": shape}


def draw_model(rng: random.Random) -> Case:
    """One of transformers', as case_builder.py takes it."""
    kind = rng.choice(list(MODELS))
    task = rng.choice(("forward", "train", "forward" if "Bert" in kind else "generate"))
    return {
        "group": "model",
        "class": kind,
        "config": SIZES | MODELS[kind] | {"vocab_size": VOCABULARY},
        "attention": "eager" if task == "train" else "sdpa",
        "inputs": {"input_ids": [rng.choice((1, 2)), rng.choice((16, 37, 64, 128))]},
        "dtype": "bf16" if task == "train" else rng.choice(("bf16", "f16")),
        "task": task,
    }


def draw_cases(seed: int, layers: int, networks: int) -> Iterator[Case]:
    rng, names = random.Random(seed), list(recipe_reference.TILES)
    for i, kind in enumerate([draw_layer] * layers + [draw_training, draw_model] * networks):
        recipe = draw_recipe(rng, names[i % 3])
        yield {"recipe": recipe, "seed": rng.randrange(10**6)} | kind(rng)


def suits_torchao(case: Case) -> bool:
    """It pads nothing, and with row scales it has no result but in bf16."""
    if case["group"] == "model" or case["recipe"] not in TORCHAO:
        return False
    sizes = *case["shape"][-2:], case.get("outputs", 0)
    in_bf16 = case["type"] in ("bf16", "autocast")
    return not any(size % 16 for size in sizes) and (in_bf16 or case["recipe"] != "fp8-row")


def build_layer(case: Case, device: str, linear):
    """The result, and the gradients of the input, the weight and any bias."""
    rng, (dtype, lowered) = np.random.RandomState(case["seed"]), TYPES[case["type"]]
    shape, n = case["shape"], case["outputs"]

    def uneven(shape, scale):
        """Rows and columns differ in size, and one of each is zero."""
        x = draw(rng, shape, scale).flatten(0, -2)
        x = x * 2.0 ** torch.from_numpy(
            rng.randint(-3, 4, (len(x), 1)) + rng.randint(-2, 3, shape[-1])
        )
        x[3:4], x[:, 5:6] = 0, 0
        return x.view(shape)

    leaves = [uneven(shape, 1), uneven([n, shape[-1]], 0.02), draw(rng, [n])][: 2 + case["bias"]]
    oddity = case.get("oddity")
    if oddity == "transposed":
        leaves[0] = leaves[0].transpose(0, 1).contiguous().transpose(0, 1)
    elif oddity:
        leaves[0][..., -1, -1] = float(oddity)
    leaves = [x.to(dtype).to(device).requires_grad_() for x in leaves]
    # Some gradients straddle the least magnitude that gets a scale of its own.
    is_tiny = torch.float16 not in (dtype, lowered) and case["seed"] % 4 == 0
    pull = uneven([*shape[:-1], n], 1e-13 if is_tiny else 1e-3).to(lowered or dtype).to(device)

    def work():
        with torch.autocast("cuda", lowered, enabled=lowered is not None):
            y = linear(*[*leaves, None][:3])
        return [y, *torch.autograd.grad(y, leaves, pull)]

    return work


class Network(nn.Module):
    """One block of a transformer, which calls one of its layers three times."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width, bias=False)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.shared, self.lm_head = nn.Linear(width, width), nn.Linear(width, VOCABULARY)

    def forward(self, tokens):
        x = self.shared(self.embedding(tokens))
        heads = self.qkv(self.first_norm(x)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = self.shared(x + self.out(attended.transpose(1, 2).flatten(2)))
        x = x + self.down(functional.gelu(self.up(self.second_norm(x))))
        return self.lm_head(self.shared(x))


def build_training(case: Case, device: str):
    """The first logits, and the weights after two steps."""
    rng, (dtype, lowered) = np.random.RandomState(case["seed"]), TYPES[case["type"]]
    model = Network(case["shape"][-1])
    draw_weights(model, rng, dtype)
    tokens = torch.from_numpy(rng.randint(VOCABULARY, size=case["shape"][:2]))

    def work():
        ids, outputs = tokens.to(device), []
        optimizer = torch.optim.AdamW(model.to(device, dtype).parameters(), lr=0.01)
        for _ in range(2):
            with torch.autocast("cuda", lowered, enabled=lowered is not None):
                outputs.append(model(ids))
                loss = functional.cross_entropy(outputs[-1].flatten(0, 1), ids.roll(1).flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return [outputs[0], list(model.parameters())]

    return work


def build(case: Case, device: str, linear=functional.linear):
    if case["group"] == "layer":
        return build_layer(case, device, linear)
    if case["group"] == "training":
        return build_training(case, device)
    work = build_network(case, device)
    return lambda: [work()]


@contextlib.contextmanager
def converted(linear, case: Case) -> Iterator[None]:
    """Has every linear layer but a head call `linear`."""

    def forward(layer, x):
        function = functional.linear if layer.out_features == VOCABULARY else linear
        return function(x, layer.weight, layer.bias)

    def turned(layer, x):
        return linear(x, layer.weight.T, layer.bias)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(nn.Linear, "forward", forward))
        if case["group"] == "model":
            stack.enter_context(mock.patch("transformers.pytorch_utils.Conv1D.forward", turned))
        yield


def digests(results) -> list[str]:
    return [digest(each)[:DIGITS] for each in results]


def torchao_linear(x, weight, bias, recipe: str):
    from torchao.float8.float8_linear import Float8Linear, Float8LinearConfig

    config = Float8LinearConfig.from_recipe_name(TORCHAO[recipe])
    layer = Float8Linear(*weight.shape[::-1], device="meta", config=config)
    del layer.weight, layer.bias
    layer.weight, layer.bias = weight, bias
    return layer(x)


def reference(case: Case):
    if case.get("torchao"):
        return functools.partial(torchao_linear, recipe=case["recipe"])
    recipe = Recipe(case["recipe"])
    function = recipe_reference.weights_only if recipe.weights_only else recipe_reference.linear
    return functools.partial(function, recipe=recipe)


def record(case: Case) -> Case:
    linear = reference(case)
    with converted(linear, case):
        first, second = (digests(build(case, "cuda", linear)()) for _ in range(2))
    return {**case, "sha256": first} | ({} if first == second else {"repeats": False})


def replay(case: Case, gpu: str = "h100") -> Outcome:
    """Training needs a card's optimiser, which CPU tensors do not get."""
    is_layer = case["group"] == "layer"
    work = build(case, "cpu") if is_layer else lambda: build(case, "cuda")()
    with (emulate if is_layer else virtual_card)(gpu, recipe=case["recipe"]) as run:
        found = digests(work())
    differing = [i for i, each in enumerate(case["sha256"]) if found[i] != each]
    return Outcome(not differing, bool(run.verdict), f"results {differing} differ. {run.verdict}")


def record_all(options: argparse.Namespace) -> int:
    cases = list(draw_cases(options.seed, options.layers, options.networks))
    if options.torchao:
        cases = [case | {"torchao": True} for case in cases if suits_torchao(case)]
    return write_recording(record, cases, options, str)


def group_of(case: Case) -> str:
    return f"{case['group']} {case['recipe'].partition(',')[0]}"


def replay_all(options: argparse.Namespace) -> int:
    cases = [case for path in options.files for case in read(path)]
    function = functools.partial(replay, gpu=options.gpu)
    return print_replay(function, cases, options.jobs, str, group_of)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    recorder, replayer = commands.add_parser("record"), commands.add_parser("replay")
    recorder.add_argument("output", type=Path)
    for name, default in ("seed", 1), ("layers", 200), ("networks", 12):
        recorder.add_argument(f"--{name}", type=int, default=default)
    recorder.add_argument("--torchao", action="store_true", help="record torchao's own layers")
    recorder.set_defaults(run=record_all)
    replayer.add_argument("files", type=Path, nargs="+")
    replayer.add_argument("--gpu", default="h100")
    replayer.set_defaults(run=replay_all)
    for command in recorder, replayer:
        command.add_argument("--jobs", type=int, default=1, help="processes")
    options = parser.parse_args()
    return options.run(options)


if __name__ == "__main__":
    sys.exit(main())
