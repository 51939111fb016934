"""Runs the lines of device_idioms.jsonl: what CUDA scripts do around their arithmetic.

In each, G is the tensor [1, 2, 3] on the card, and H is the same on the CPU. On a machine with a
card, `python device_cases.py` prints that file again with the card's outcomes.
"""

import ast
import copy
import io
import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

RECORDING = Path(__file__).with_name("device_idioms.jsonl")


def recorded():
    """Each line of code, and its outcome. The file's first line says where it was recorded."""
    return dict(map(json.loads, RECORDING.read_text().splitlines()[1:]))


def saved(value):
    torch.save(value, file := io.BytesIO())
    file.seek(0)
    return file


def inside(context, function):
    with context:
        return function()


def deterministic(function):
    torch.use_deterministic_algorithms(True)
    try:
        return function()
    finally:
        torch.use_deterministic_algorithms(False)


def operators(function):
    """Those that a function is split into, other than views."""
    names = []

    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func.namespace == "aten" and not func.is_view:
                names.append(func.__name__)
            return func(*args, **(kwargs or {}))

    inside(Listing(), function)
    return names


MODULES = copy, io, pickle, torch
FUNCTIONS = ThreadPoolExecutor, checkpoint, deterministic, inside, operators, saved
NAMES = {each.__name__: each for each in MODULES + FUNCTIONS}
NAMES.update(np=np, nn=nn, F=nn.functional)


def outcome(code):
    """The repr of the last expression, or the first line of the error."""
    names = {**NAMES, "G": torch.tensor([1.0, 2, 3], device="cuda"), "H": torch.tensor([1.0, 2, 3])}
    *statements, last = map(ast.unparse, ast.parse(code).body)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            exec("\n".join(statements), names)
            return repr(eval(last, names))
        except Exception as error:
            return f"{type(error).__name__}: {str(error).splitlines()[0][:200]}"
        finally:
            names.clear()


if __name__ == "__main__":
    print(json.dumps({"device": torch.cuda.get_device_name(), "torch": torch.__version__}))
    for each in recorded():
        print(json.dumps([each, outcome(each)]), flush=True)
