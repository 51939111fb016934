"""A card's archive: the one file that `tcemu record --all` saves, and `tcemu validate` checks.

docs/reference/recording-format.md defines it. The C program reads the command line, and then hands
over to command.py. Only on_card.py and on_cpu.py import PyTorch.
"""
