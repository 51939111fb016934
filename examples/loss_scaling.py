"""Trains in f16 as a V100 and as a T4, with and without loss scaling.

The loss is a mean over many outputs, so each output's gradient is tiny. As the fit improves, those
gradients fall below f16's least value and round to zero, and training stalls. Scaling the loss
keeps them in range. The two cards start from the same numbers, and part in the last bits.
"""

import argparse

import torch
from torch import nn

import tcemu.torch

CARDS = ("V100", "T4")
BATCH, INPUTS, HIDDEN, OUTPUTS = 256, 16, 64, 256
SIGNAL = 0.01  # The size of the targets.


def train(gpu: str, scaling: bool, steps: int) -> list[float]:
    with tcemu.torch.virtual_card(gpu):
        torch.manual_seed(0)
        with torch.device("cuda"):
            model = nn.Sequential(
                nn.Linear(INPUTS, HIDDEN, bias=False), nn.Linear(HIDDEN, OUTPUTS, bias=False)
            )
            inputs = SIGNAL * torch.randn(BATCH, INPUTS)
            targets = inputs @ torch.randn(INPUTS, OUTPUTS) / INPUTS**0.5
        optimiser = torch.optim.Adam(
            model.parameters(), lr=0.02, betas=(0.7, 0.99), eps=1e-12, fused=True
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        scaler = torch.amp.GradScaler("cuda", enabled=scaling)
        losses = []
        for _ in range(steps):
            with torch.autocast("cuda", dtype=torch.float16):
                loss = nn.functional.mse_loss(model(inputs), targets)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            schedule.step()
            losses.append(loss.item())
    return losses


def plot(runs: dict[str, list[float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for label, losses in runs.items():
        axes.semilogy(losses, "-" if label.startswith(CARDS[0]) else "--", label=label)
    axes.set(title="Training in f16 on virtual cards", xlabel="step", ylabel="mean squared error")
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="20 steps, not 60")
    parser.add_argument("--plot", metavar="FILE", default="loss-scaling.png")
    options = parser.parse_args()
    steps = 20 if options.small else 60
    runs = {
        f"{gpu}, {'scaled' if scaling else 'unscaled'}": train(gpu, scaling, steps)
        for scaling in (False, True)
        for gpu in CARDS
    }
    shown = 0, steps // 2, steps - 1
    print(f"{'loss at step':<14}", *(f"{step:>14}" for step in shown))
    for label, losses in runs.items():
        print(f"{label:<14}", *(f"{losses[step]:>14.6e}" for step in shown))
    plot(runs, options.plot)


if __name__ == "__main__":
    main()
