"""A small GPT in bf16, with fused attention, dropout, checkpointing, clipping and fused AdamW."""

import hashlib

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

WIDTH, HEADS, LENGTH, TOKENS = 128, 2, 64, 256


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, x):
        parts = self.qkv(self.before_attention(x)).split(WIDTH, -1)
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(y.transpose(1, 2).flatten(2))
        return x + self.mlp(self.before_mlp(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(TOKENS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks, self.norm = nn.ModuleList([Block(), Block()]), nn.LayerNorm(WIDTH)
        for table in self.tokens, self.places:
            nn.init.trunc_normal_(table.weight, std=0.02)

    def forward(self, ids):
        x = functional.dropout(self.tokens(ids) + self.places.weight, 0.1, self.training)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False)
        return functional.linear(self.norm(x), self.tokens.weight)


torch.manual_seed(3)
with torch.device("cuda"):
    model = GPT()
optimiser = torch.optim.AdamW(model.parameters(), 1e-3, (0.9, 0.95), weight_decay=0.1, fused=True)
for step in range(4):
    ids = torch.randint(TOKENS, (4, LENGTH + 1), device="cuda")
    with torch.autocast("cuda", dtype=torch.bfloat16):
        logits = model(ids[:, :-1])
        loss = functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    optimiser.zero_grad()
    print(step, loss.item(), norm.item())
print(torch.multinomial(logits[:, -1].float().softmax(-1), 1).tolist())
weights = b"".join(x.detach().cpu().numpy().tobytes() for x in model.parameters())
print(hashlib.sha256(weights).hexdigest())
