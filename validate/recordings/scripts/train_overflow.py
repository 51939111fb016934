"""Training in f16 from a loss scale that is too large, so that GradScaler skips steps."""

import hashlib

import torch
from torch import nn

for fused in False, True:
    torch.manual_seed(4)
    with torch.device("cuda"):
        model = nn.Sequential(nn.Linear(64, 256), nn.SiLU(), nn.Dropout(0.2), nn.Linear(256, 8))
        x, y = torch.randn(512, 64), torch.rand(512, 8)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2, weight_decay=1e-3, fused=fused)
    scaler = torch.amp.GradScaler("cuda", init_scale=2.0**21, growth_interval=2)
    for step in range(10):
        batch = torch.randperm(512, device="cuda")[:128]
        with torch.autocast("cuda", dtype=torch.float16):
            loss = nn.functional.mse_loss(model(x[batch]), y[batch])
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        print(step, loss.item(), scaler.get_scale())
    weights = b"".join(p.detach().cpu().numpy().tobytes() for p in model.parameters())
    print(hashlib.sha256(weights).hexdigest())
