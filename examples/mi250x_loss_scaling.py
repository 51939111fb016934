"""The MI250X reads a subnormal f16 as zero, so PyTorch runs its backward passes in bf16.

One f16 layer's weight gradient is computed on three emulated cards, and held against the same
product in f64. Loss scaling keeps the gradients that reach the layer within f16's range on every
card. It cannot give the MI250X back the three bits that bf16 lacks.
"""

import torch

import tcemu.torch

BATCH, FEATURES = 256, 64
CARDS = ("MI100", "MI250X", "MI300X")
LOSS_SCALES = (1, 256, 65536)


def weight_gradient(gpu: str, inputs: torch.Tensor, upstream: torch.Tensor) -> torch.Tensor:
    layer = torch.nn.Linear(FEATURES, FEATURES, bias=False, dtype=torch.float16)
    with tcemu.torch.emulate(gpu, strict=True):
        layer(inputs).backward(upstream)
    assert layer.weight.grad is not None
    return layer.weight.grad


def main() -> None:
    torch.manual_seed(0)
    inputs = torch.randn(BATCH, FEATURES).half()
    upstream = torch.randn(BATCH, FEATURES, dtype=torch.float64) * 1e-7
    wanted = upstream.T @ inputs.double()

    print("Relative error of the weight gradient")
    print(f"{'loss scale':>10} {'subnormal':>10}", *(f"{gpu:>9}" for gpu in CARDS))
    for scale in LOSS_SCALES:
        # Scaling the loss scales every gradient before it is rounded to f16.
        scaled = (upstream * scale).half()
        subnormal = (scaled.abs() < torch.finfo(torch.float16).smallest_normal).double().mean()
        gradients = (weight_gradient(gpu, inputs, scaled).double() / scale for gpu in CARDS)
        errors = ((gradient - wanted).norm() / wanted.norm() for gradient in gradients)
        print(f"{scale:>10} {subnormal:>10.1%}", *(f"{error:>9.2%}" for error in errors))


if __name__ == "__main__":
    main()
