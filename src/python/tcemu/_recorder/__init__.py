"""Records what PyTorch's libraries do on a real card, and compares tcemu with that.

`tcemu record --all` and the scripts in validate/pytorch are built on it. The modules that run on
the card need PyTorch 2.7 and NumPy, and not the compiled library. Those that compare (evidence,
replay and table) need tcemu.torch.
"""

OLDEST_TORCH = "2.7"  # It brought allow_fp16_accumulation.
