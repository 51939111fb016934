"""Records the FP8 recipes of recipe_reference.py on a card, and replays them with `recipe=`.

python validate/pytorch/recipes.py record RECORDING.jsonl --seed 1 --layers 200 --networks 12
python validate/pytorch/recipes.py replay RECORDING.jsonl...

A replay prints each case that differs, and the shares that agree. Its status is 1 if a verdict
claimed bytes that the card did not give.
"""

from __future__ import annotations

import argparse
import functools
import json
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import recipe_reference
from case_builder import Case, digest, draw, draw_weights
from cases import Outcome, each_of, read
from tcemu.torch import Recipe, emulate, virtual_card
from workloads import log_uniform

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
VOCABULARY = 320


def draw_recipe(rng: random.Random, name: str) -> str:
    """Half have the defaults."""
    options = {}
    if rng.random() < 0.5:
        options["scale_rule"] = rng.choice(("multiply", "power-of-two", "divide"))
        if rng.random() < 0.2:
            return str(Recipe(name, weights_only=True, **options))
        options |= rng.choice(
            ({"gradients": "e4m3"},) * 2 + ({"gradients": "e5m2"},) * 2 + ({"backward": False},)
        )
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


def draw_cases(seed: int, layers: int, networks: int) -> Iterator[Case]:
    rng, names = random.Random(seed), list(recipe_reference.TILES)
    for i in range(layers + networks):
        case = {"recipe": draw_recipe(rng, names[i % 3]), "seed": rng.randrange(10**6)}
        if i < layers:
            shape, n = draw_sizes(rng)
            case |= {
                "type": rng.choices(list(TYPES), (4, 1, 1, 4, 1))[0],
                "bias": rng.random() < 0.5,
            }
            yield case | {"group": "layer", "shape": shape, "outputs": n}
        else:
            shape = [rng.choice((1, 2)), rng.choice((32, 64, 128)), rng.choice((128, 256))]
            yield case | {
                "group": "training",
                "type": rng.choice(("bf16", "autocast")),
                "shape": shape,
            }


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


def build_training(case: Case, device: str, linear):
    """The first logits, and the weights after two steps."""
    rng, (dtype, lowered) = np.random.RandomState(case["seed"]), TYPES[case["type"]]
    model = Network(case["shape"][-1])
    draw_weights(model, rng, dtype)
    tokens = torch.from_numpy(rng.randint(VOCABULARY, size=case["shape"][:2]))
    for layer in model.modules():
        if (
            isinstance(layer, nn.Linear)
            and layer is not model.lm_head
            and linear is not functional.linear
        ):
            layer.forward = lambda x, layer=layer: linear(x, layer.weight, layer.bias)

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
    return (build_layer if case["group"] == "layer" else build_training)(case, device, linear)


def digests(results) -> list[str]:
    return [digest(each)[:DIGITS] for each in results]


def reference(case: Case):
    recipe = Recipe(case["recipe"])
    function = recipe_reference.weights_only if recipe.weights_only else recipe_reference.linear
    return functools.partial(function, recipe=recipe)


def record(case: Case) -> Case:
    first, second = (digests(build(case, "cuda", reference(case))()) for _ in range(2))
    return {**case, "sha256": first} | ({} if first == second else {"repeats": False})


def replay(case: Case, gpu: str = "h100") -> Outcome:
    """Training needs a card's optimiser, which CPU tensors do not get."""
    is_layer = case["group"] == "layer"
    work = build(case, "cpu" if is_layer else "cuda")
    with (emulate if is_layer else virtual_card)(gpu, recipe=case["recipe"]) as run:
        found = digests(work())
    differing = [i for i, each in enumerate(case["sha256"]) if found[i] != each]
    return Outcome(not differing, bool(run.verdict), f"results {differing} differ. {run.verdict}")


def record_all(options: argparse.Namespace) -> int:
    cases = list(draw_cases(options.seed, options.layers, options.networks))
    with options.output.open("x", buffering=1) as output:
        for case, line in each_of(record, cases, options.jobs):
            if isinstance(line, str):
                print(f"not recorded: {case}: {line}")
            else:
                print(json.dumps(line), file=output)
    print(f"recorded on {torch.cuda.get_device_name()} with PyTorch {torch.__version__}")
    return 0


def replay_all(options: argparse.Namespace) -> int:
    cases = [case for path in options.files for case in read(path) if case.get("repeats", True)]
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for case, result in each_of(functools.partial(replay, gpu=options.gpu), cases, options.jobs):
        agrees, claimed, verdict = (False, False, result) if isinstance(result, str) else result
        false = claimed and not agrees
        group = f"{case['group']} {case['recipe'].partition(',')[0]}"
        counts[group].update(cases=1, agree=agrees, claimed=claimed, false=false)
        if not agrees:
            print(f"{'FALSE VERDICT' if false else 'differs'}: {case}\n    {verdict}", flush=True)
    for group, count in sorted(counts.items()):
        print(f"{group:20}", *(f"{name} {number:<4}" for name, number in count.items()))
    return int(any(count["false"] for count in counts.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    recorder, replayer = commands.add_parser("record"), commands.add_parser("replay")
    recorder.add_argument("output", type=Path)
    for name, default in ("seed", 1), ("layers", 200), ("networks", 12):
        recorder.add_argument(f"--{name}", type=int, default=default)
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
