"""`tcemu run`: reads the options, finds the script, and hands over to the virtual card."""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from ._command import fail
from ._command_line import Parser, setting
from ._units import model

# Holds the options, for the Python processes that the script starts.
INHERITED = "TCEMU_VIRTUAL_CARD"


def parser() -> argparse.ArgumentParser:
    """src/cli/run.c has the same options, with their help."""
    made = Parser("run")
    add = made.add_argument
    add("--gpu")
    add("--devices", type=int)
    add("-m", "--module", action="store_true")
    add("--check", action="store_true")
    add("--out", default="tcemu-check")
    add("--strict", action="store_true")
    add("--instruction")
    add("--recipe")
    add("--in", dest="inputs")
    add("--acc")
    add("--unit", type=os.path.abspath)
    settings: dict[str, Any] = {"type": setting, "action": "append", "default": []}
    add("--set", **settings)
    add("--plan")
    tables: dict[str, Any] = {**settings, "type": os.path.abspath}
    add("--plan-table", **tables)
    add("--operator-plan", **settings)
    add("--threads", type=int)
    add("--exceptions", action="store_true")
    add("--table", action="store_true")
    add("--json", action="store_true")
    add("-q", "--quiet", action="store_true")
    add("command", nargs=argparse.REMAINDER)
    return made


def _read_unit_file(path: str) -> dict[str, Any]:
    try:
        settings = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(settings, dict) or settings.pop("version", 1) != 1:
        raise ValueError(f"{path}: a unit file is a JSON object, of version 1")
    settings.pop("comment", None)
    return settings


def emulation_options(given: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `emulate` that the command line has set."""
    unit = _read_unit_file(given.unit) if given.unit else {}
    gpu, instruction = unit.pop("gpu", None), unit.pop("instruction", None)
    plans: dict[str, dict[str, str]] = {}
    for key, value in given.operator_plan:
        name, _, parameter = key.partition(".")
        plans.setdefault(name, {})[parameter] = value
    inputs = given.inputs and given.inputs.split(",")
    options = {
        "gpu": given.gpu or gpu,
        "strict": given.strict,
        "instruction": given.instruction or instruction,
        "recipe": given.recipe,
        "in_format": inputs[0] if inputs and len(inputs) == 1 else inputs,
        "acc_format": given.acc,
        "unit_changes": unit | dict(given.set),
        "plan": given.plan,
        "plan_tables": given.plan_table,
        "operator_plans": plans,
        "threads": given.threads,
        "exceptions": given.exceptions,
    }
    return {name: value for name, value in options.items() if value}


def _is_compiled(path: str) -> bool:
    """Unlike Python's source, a program for Linux or macOS has a NUL in its first bytes."""
    with open(path, "rb") as file:
        return b"\0" in file.read(16)


def _find_script(name: str) -> str:
    """A command that is written in Python, such as torchrun, is a script too."""
    beside_python = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    found = name if os.path.exists(name) else shutil.which(name, path=beside_python)
    if found is None or not os.path.isfile(found):
        fail(f"{name}: no such script")
    if _is_compiled(found):
        fail(f"{found} is not a Python script: name the script itself, as in `tcemu run train.py`")
    return found


def main(arguments: list[str]) -> NoReturn:
    given = parser().parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not command:
        parser().error("name a script to run")
    try:
        options = emulation_options(given)
        if "gpu" in options:
            model(options["gpu"])
        elif not given.check:
            parser().error("give --gpu NAME, or --check on a machine with a card")
        if not given.module:
            command[0] = _find_script(command[0])
    except (OSError, ValueError) as error:
        fail(error)
    os.environ.pop(INHERITED, None)
    try:
        from .torch.device import _script
    except ImportError as error:
        if error.name != "torch":
            raise
        is_missing = isinstance(error, ModuleNotFoundError)
        fail("`tcemu run` needs PyTorch: pip install torch" if is_missing else error)
    sys.exit((_script.check if given.check else _script.run)(given, options, command))
