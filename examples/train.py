"""An ordinary CUDA script. Without a GPU: tcemu run --gpu h100 examples/train.py"""

import torch

torch.manual_seed(0)
x = torch.randn(8, 64, 256, device="cuda")
model = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, device="cuda")
optimiser = torch.optim.AdamW(model.parameters())
for step in range(3):
    with torch.autocast("cuda", dtype=torch.bfloat16):
        loss = torch.nn.functional.mse_loss(model(x), x.flip(2))
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    print(step, loss.item())
