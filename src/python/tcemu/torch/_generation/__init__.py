"""tcemu.torch.compare_generation. docs/guides/generation.md is the manual."""
