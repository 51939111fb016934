"""One network in f32 under each form of the common optimisers, with a schedule."""

import hashlib
from functools import partial

import torch
from torch import nn, optim

FORMS = {"single": {"foreach": False}, "foreach": {"foreach": True}, "fused": {"fused": True}}
OPTIMISERS = {
    "sgd": partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=1e-4),
    "nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
    "adam": partial(optim.Adam, lr=1e-2),
    "amsgrad": partial(optim.Adam, lr=1e-2, weight_decay=1e-2, amsgrad=True),
    "adamw": partial(optim.AdamW, lr=1e-2),
    "adagrad": partial(optim.Adagrad, lr=1e-1),
    "rmsprop": partial(optim.RMSprop, lr=1e-3, momentum=0.5),
}

torch.backends.cuda.matmul.allow_tf32 = True
for name, make in OPTIMISERS.items():
    for form, options in FORMS.items():
        if form == "fused" and name in ("adagrad", "rmsprop"):
            continue
        torch.manual_seed(5)
        with torch.device("cuda"):
            model = nn.Sequential(
                nn.Embedding(50, 16), nn.Flatten(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 16)
            )
            ids = torch.randint(50, (64, 4))
        optimiser = make(model.parameters(), **options)
        schedule = optim.lr_scheduler.StepLR(optimiser, 1, 0.7)
        for _ in range(3):
            loss = nn.functional.cross_entropy(model(ids), ids[:, 0] % 16)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        weights = b"".join(p.detach().cpu().numpy().tobytes() for p in model.parameters())
        print(name, form, loss.item(), hashlib.sha256(weights).hexdigest()[:16])
