"""Seeds, offsets and saved states of the card's generators."""

import pickle

import torch


def show(label, x):
    print(label, x.tolist())


torch.manual_seed(6)
show("first", torch.randn(3, device="cuda"))
state = torch.cuda.get_rng_state()
show("state", state)
torch.rand(5)  # The CPU's draws do not move the card's generator.
show("second", torch.rand(3, device="cuda"))
torch.cuda.set_rng_state(state)
with torch.random.fork_rng():
    show("forked", torch.rand(3, device="cuda"))
show("again", torch.rand(3, device="cuda"))

own = torch.Generator("cuda")
print(own.device, own.initial_seed(), own.get_offset())
own.manual_seed(-2)
show("own", torch.randint(100, (4,), device="cuda", generator=own))
show("order", torch.randperm(7, device="cuda", generator=own))
print(own.initial_seed(), own.get_offset(), torch.cuda.initial_seed())
own.set_offset(2**34)
for each in own.clone_state(), pickle.loads(pickle.dumps(own)), own:
    show("far", torch.empty(2, device="cuda").normal_(generator=each))
for device, generator in ("cuda", torch.Generator()), ("cpu", own):
    try:
        torch.rand(1, device=device, generator=generator)
    except RuntimeError as error:
        print(error)
