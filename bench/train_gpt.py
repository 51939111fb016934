"""Trains a small GPT, and prints its quickest step in seconds: train_gpt.py DEVICE TYPE STEPS

It knows nothing of tcemu. The benchmark runs it on the CPU, and on "cuda" under `tcemu run`.
"""

import sys
import time

import torch
from torch import nn
from torch.nn import functional

from timing import LONG_SECONDS

LAYERS, WIDTH, HEADS, BATCH, LENGTH, TOKENS = 4, 256, 4, 8, 128, 2048


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(y.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(TOKENS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, TOKENS, bias=False)

    def forward(self, ids):
        return self.head(self.blocks(self.tokens(ids) + self.places.weight))


def main():
    device, narrow, steps = sys.argv[1], sys.argv[2] == "bf16", int(sys.argv[3])
    torch.manual_seed(0)
    model = GPT().to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        ids = torch.randint(TOKENS, (BATCH, LENGTH + 1)).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=narrow):
            loss = functional.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        times.append(time.perf_counter() - start)
        if len(times) > 1 and min(times) > LONG_SECONDS:
            break
    print(min(times))


if __name__ == "__main__":
    main()
