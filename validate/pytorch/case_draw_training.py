"""Prints random calls of the random and training operators, for `cases.py record`.

python validate/pytorch/case_draw_training.py SEED ROUNDS > DRAW.jsonl
"""

import json
import random
import sys
from collections.abc import Iterator

# The code of a call, and the shapes of its inputs, which are named a, b, c and so on.
Call = tuple[str, list[list[int]]]

FLOATS = ["f32", "f32", "f16", "bf16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
HERE = "device=a.device"


def length(rng: random.Random, most: int) -> int:
    return round(most ** rng.random())


def view(rng: random.Random, name: str) -> str:
    """Of a tensor with three axes: dense, permuted, with gaps, or at an odd address."""
    odd = f".flatten()[{rng.choice([1, 2, 4])}:]"
    return name + rng.choice(["", "", ".permute(2, 0, 1)", ".mT", "[:, ::2]", "[..., 1:].mT", odd])


def random_calls(rng: random.Random, most: int) -> Iterator[Call]:
    def shape() -> list[int]:
        return [1 + length(rng, 8), 1 + length(rng, 64), 1 + length(rng, most // 128)]

    def filled(call: str, cast: str = "") -> Call:
        return f"{view(rng, f'a.clone(){cast}')}.{call}", [shape()]

    def number(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 3)

    integer = f".to(torch.{rng.choice(INTEGERS)})"
    yield f"torch.rand_like({view(rng, 'a')})", [shape()]
    yield f"torch.randn({shape()}, dtype=a.dtype, {HERE})", [[1]]
    yield filled(f"uniform_({number(-3, 0)}, {number(0, 9)})")
    yield filled(f"normal_({number(-3, 3)}, {number(0, 2)})")
    yield filled(f"log_normal_({number(-1, 1)}, {number(0.1, 2)})")
    yield filled(f"cauchy_({number(-1, 1)}, {number(0.1, 2)})")
    yield filled(f"exponential_({number(0.1, 4)})")
    yield filled(f"geometric_({number(0.01, 0.9)})", rng.choice(["", ".long()"]))
    yield filled(f"bernoulli_({number(0, 1)})", rng.choice(["", ".bool()", integer]))
    yield filled("random_()", rng.choice(["", ".bool()", integer]))
    yield filled(f"random_({-length(rng, 60000)}, {length(rng, 60000)})")
    yield filled(f"random_({rng.choice([-(2**63), -5, 3])}, None)", ".long()")
    yield f"torch.randint({-length(rng, 2**40)}, {length(rng, 2**40)}, {shape()}, {HERE})", [[1]]
    yield f"torch.randint({length(rng, 2**30)}, {shape()}, dtype=torch.int32, {HERE})", [[1]]
    yield f"torch.bernoulli({view(rng, 'a.abs().clamp(0, 1)')})", [shape()]
    size = shape()
    yield "a.clone().mT.bernoulli_(b.abs().clamp(0, 1).mT)", [size, rng.choice([size, size[1:]])]
    forms = ["a, 0.3", "1.7, a.abs()", "a, b.abs()"]
    yield f"torch.normal({rng.choice(forms)})", [size, size[1:]]
    yield f"torch.randperm({length(rng, most)}, {HERE})", [[1]]
    for _ in range(3):
        yield (
            f"F.dropout({view(rng, 'a')}, {number(0.01, 0.9)})",
            [[*shape()[:2], 8 * length(rng, most // 512)]],
        )
    yield f"F.dropout({view(rng, 'a')}, {number(0.01, 0.9)})", [shape()]
    yield f"gradients(lambda x: F.dropout(x.mT, {number(0.01, 0.9)}), a, b.mT)[0]", [size, size]
    kind = rng.choice(["dropout1d", "alpha_dropout", "feature_alpha_dropout"])
    yield f"F.{kind}(a, {number(0.01, 0.9)}, True)", [shape()]
    yield f"F.dropout(a.clone(), {number(0.01, 0.9)}, inplace=True)", [shape()]
    kind = rng.choice(["kaiming_uniform_", "xavier_normal_", "trunc_normal_"])
    yield f"torch.nn.init.{kind}(a.clone())", [shape()]
    yield f"torch.randn({shape()}, dtype=torch.complex64, {HERE})", [[1]]
    weights = [length(rng, 20), 3 + length(rng, 30000)][rng.randrange(2) :]
    yield "torch.multinomial(a.abs(), 1)", [weights]
    yield f"torch.multinomial(a.abs(), {length(rng, min(weights[-1], 200))})", [weights]
    yield f"torch.multinomial(a.abs(), {1 + length(rng, 3000)}, True)", [weights]


def deterministic(code: str) -> str:
    switch = "torch.use_deterministic_algorithms"
    return f"({switch}(True), {code}, {switch}(False))[1]"


def index_calls(rng: random.Random) -> Iterator[Call]:
    def indices(end: int, *shape: int) -> str:
        return f"torch.randint({end}, {list(shape)}, {HERE})"

    for least in 1, 1, 3073, 3073:
        rows, width, terms = length(rng, 3000), length(rng, 300), least + length(rng, 3000)
        options = f"padding_idx={rng.choice([None, 0])}, scale_grad_by_freq={rng.random() < 0.3}"
        code = f"gradients(lambda w: F.embedding({indices(rows, terms)}, w, {options}), a, b)"
        yield rng.choice([str, deterministic])(code), [[rows, width], [terms, width]]

    rows, width, bags, each = length(rng, 300), length(rng, 100), length(rng, 50), length(rng, 40)
    options = rng.choice(["mode='sum'", "mode='mean'", "mode='sum', per_sample_weights=c"])
    options += f", padding_idx={rng.choice([None, 0])}"
    shapes = [[rows, width], [bags, width], [bags, each]]
    yield f"F.embedding_bag({indices(rows, bags, each)}, a, {options})", shapes
    options += f", scale_grad_by_freq={rng.random() < 0.3}"
    bag = f"F.embedding_bag({indices(rows, bags, each)}, w, {options})"
    yield f"gradients(lambda w: {bag}, a, b)", shapes

    for width in 1, 1 + length(rng, 31), 32 + length(rng, 200):
        rows, terms, outer = length(rng, 40), length(rng, 2000), length(rng, 4)
        code = f"gradients(lambda x: x[:, {indices(rows, terms)}], a, b)"
        yield code, [[outer, rows, width], [outer, terms, width]]
    code = f"gradients(lambda x: x[{indices(3, terms)}, :, {indices(rows, terms)}], a, b)"
    width = length(rng, 70)
    yield code, [[3, width, rows], [terms, width]]

    rows, width, terms = length(rng, 100), length(rng, 100), length(rng, 300)
    shapes = [[rows, width], [terms, width]]
    alpha = rng.choice([1, 0.3])
    yield deterministic(f"a.index_add(0, {indices(rows, terms)}, b, alpha={alpha})"), shapes
    yield deterministic(f"a.scatter_add(0, {indices(rows, terms, width)}, b)"), shapes
    expanded = f"{indices(rows, terms, 1)}.expand_as(b)"
    yield deterministic(f"a.scatter_reduce(0, {expanded}, b, 'mean', include_self=False)"), shapes
    # No element gets more than two terms, or one if it has a value already: atomics then repeat.
    once = f"torch.randperm({rows}, {HERE})"
    shapes = [[rows, width], [2 * rows, width]]
    yield f"a.index_add(0, {once}, b[::2], alpha={alpha})", shapes
    yield f"gradients(lambda x: x.index_select(0, {once}.repeat(2)), a, b)", shapes
    spread = f"{once}.repeat(2)[:, None].repeat(1, {width})"
    yield f"gradients(lambda x: x.gather(0, {spread}), a, b)", shapes
    kind = rng.choice(["sum", "prod", "mean", "amax"])
    yield f"a.scatter_reduce(0, {spread}, b, '{kind}', include_self=False)", shapes


def optimiser_calls(rng: random.Random) -> Iterator[Call]:
    def flag() -> bool:
        return rng.random() < 0.4

    def stepped(function: str, lists: str, options: str) -> Call:
        scale = f"torch.tensor({rng.choice([3.7, 1024.0])}, {HERE})" if flag() else None
        options += f", lr={rng.uniform(0.01, 0.9):.3}, weight_decay={rng.choice([0, 0.37])}"
        step = f"torch.{function}({lists}, {options}, maximize={flag()}, grad_scale={scale})"
        start = rng.choice([0, 0, 0, 1])
        copies = "a.clone()", "b.clone()", "c.clone()", "d.abs()", "e.abs()"
        tensors = ", ".join(f"{x}[{start}:]" for x in copies)
        shape = [rng.choice([4, 4, 1]) * (1 + length(rng, 20000))]
        return f"(lambda p, g, m, v, w: ({step}, p, g, m, v, w)[1:])({tensors})", [shape] * 5

    for function in ["_fused_adam_", "_fused_adam_", "_fused_adamw_"] * 2:
        amsgrad = flag()
        steps = f"[torch.tensor({length(rng, 5000)}.0, {HERE})]"
        options = f"beta1=0.9, beta2={rng.choice([0.999, 0.95])}, eps=1e-8, amsgrad={amsgrad}"
        yield stepped(function, f"[p], [g], [m], [v], {'[w]' if amsgrad else []}, {steps}", options)
    for momentum in 0, 0, 0.9, 0.9, 0.9, 0.9:
        options = f"momentum={momentum}, dampening={rng.choice([0, 0.3])}"
        options += f", nesterov={bool(momentum) and flag()}"
        options += f", is_first_step={bool(momentum) and rng.random() < 0.2}"
        yield stepped("_fused_sgd_", f"[p], [g], {'[m]' if momentum else []}", options)


def scaler_calls(rng: random.Random) -> Iterator[Call]:
    factor = f"torch.tensor({rng.choice([1.0, 2.0**-16, 0.37])}, {HERE})"
    check = f"torch._amp_foreach_non_finite_check_and_unscale_([g], found, {factor})"
    gradient = rng.choice(
        [
            "a.clone()",
            "a.clone()[::2]",
            "a.masked_fill(a > 1, torch.inf)",
            "a.masked_fill(a > 1, torch.nan)",
        ]
    )
    code = f"(lambda g, found: ({check}, g, found)[1:])({gradient}, torch.zeros(1, {HERE}))"
    yield code, [[length(rng, 100000)]]


def main() -> None:
    seed, rounds = map(int, sys.argv[1:])
    rng = random.Random(seed)
    for number in range(rounds):
        # One round in three has tensors that are larger than the card's grid.
        most = 1_500_000 if number % 3 == 2 else 20_000
        # The numbers that come next show how far the generator moved.
        draws = [(f"({code}, torch.rand(2, {HERE}))", x) for code, x in random_calls(rng, most)]
        for group, calls, dtypes in (
            ("random", draws, [*FLOATS, "f64"]),
            ("index sums", index_calls(rng), FLOATS),
            ("optimisers", optimiser_calls(rng), FLOATS),
            ("optimisers", scaler_calls(rng), FLOATS[:-1]),
        ):
            for code, shapes in calls:
                line = {"group": group, "code": code, "shapes": shapes, "dtype": rng.choice(dtypes)}
                print(json.dumps(line | {"seed": rng.randrange(2**32), "device": "cuda"}))


if __name__ == "__main__":
    main()
