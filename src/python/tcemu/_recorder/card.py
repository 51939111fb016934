"""What a recorder needs of the card's machine, checked before it starts."""

from __future__ import annotations

import re

import torch

from . import OLDEST_TORCH
from .calls import Call
from .driver import Card, CardError, Version, ask_driver, dotted

TURING, BLACKWELL = (7, 5), (10, 0)
FIRST_WITH_TF32, FIRST_WITH_FP8 = (8, 0), (8, 9)


def has_format(card: Card, call: Call) -> bool:
    if call.is_scaled:
        return card.capability >= FIRST_WITH_FP8
    return call.format != "tf32" or card.capability >= FIRST_WITH_TF32


def runs_on(target: str, capability: Version) -> bool:
    """Machine code (sm_80) serves its own generation from there on. PTX (compute_80) serves all."""
    kind, major, minor = re.findall(r"([a-z]+)_(\d+)(\d)", target)[0]
    built = int(major), int(minor)
    return built <= capability and (kind == "compute" or built[0] == capability[0])


def unsuitable_build(card: Card) -> str | None:
    """What keeps this build of PyTorch from running on the card."""
    if torch.version.cuda is None:
        return "was built without CUDA"
    if int(torch.version.cuda.split(".")[0]) > card.driver[0]:
        return f"is for CUDA {torch.version.cuda}, and the driver for {dotted(card.driver)}"
    if not torch.cuda.is_available():
        return "cannot start CUDA"
    if not any(runs_on(target, card.capability) for target in torch.cuda.get_arch_list()):
        return f"has no kernels for compute capability {dotted(card.capability)}"
    return None


def suitable_wheel(card: Card) -> str:
    """Since PyTorch 2.11, only cu126 has Volta's kernels. It runs on any driver of CUDA 12."""
    if card.capability < TURING or (card.driver < (13, 0) and card.capability < BLACKWELL):
        return "its cu126 wheel"
    return "a wheel that suits the card and the driver"


def check_card(oldest_driver: Version = (0, 0)) -> Card:
    """Raises CardError. It starts CUDA, so the process must not fork afterwards."""
    card, problems = ask_driver(), []
    if card.driver < oldest_driver:
        problems.append(
            f"the driver supports CUDA {dotted(card.driver)}, and only one of "
            f"{dotted(oldest_driver)} or later tells the names of kernels: update it"
        )
    if torch.__version__ < OLDEST_TORCH:
        problems.append(f"PyTorch {torch.__version__} is too old: install {OLDEST_TORCH} or later")
    if reason := unsuitable_build(card):
        problems.append(f"PyTorch {torch.__version__} {reason}: install {suitable_wheel(card)}")
    if problems:
        raise CardError("\n  ".join([f"cannot record on this {card.name}:", *problems]))
    return card
