"""tcemu.torch.drift, which compares a network across GPUs. docs/network-drift.md is the manual."""
