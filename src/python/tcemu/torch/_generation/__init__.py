"""tcemu.torch.compare_generation. docs/generation.md is the manual."""
