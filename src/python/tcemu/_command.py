"""The package's `tcemu` command. `run` and `generate` are its own, and the rest the C program's."""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from . import _c
from ._units import model

BAD_INPUT = 2
# Holds the options, for the Python processes that the script starts.
INHERITED = "TCEMU_VIRTUAL_CARD"


def fail(message: object) -> NoReturn:
    print(f"tcemu: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fail(f"{message}\nSee {self.prog} --help.")


def setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"takes KEY=VALUE, not '{text}'")
    return key, value


def parser() -> argparse.ArgumentParser:
    """src/cli/run.c has the same options, for the C program's help."""
    made = Parser(
        prog="tcemu run",
        usage="%(prog)s --gpu NAME [OPTION]... SCRIPT [ARGUMENT]...",
        description="Runs a PyTorch script that was written for CUDA, on a virtual card.",
    )
    add = made.add_argument
    add("--gpu", metavar="NAME", help="an NVIDIA card or architecture, such as H100 or T4")
    add("--devices", type=int, metavar="N", help="how many: 1, or torchrun's count of processes")
    add("-m", "--module", action="store_true", help="SCRIPT is the name of a module")
    add("--check", action="store_true", help="compare each operator with this machine's card")
    add("--out", metavar="FOLDER", default="tcemu-check", help="for --check's reproductions")
    add("--strict", action="store_true", help="fail rather than run a matrix product natively")
    add("--instruction", metavar="NAME", help="use this instruction in place of the library's")
    add("--recipe", metavar="NAME[,OPTION]...", help="multiply linear layers in FP8 or FP4")
    add("--in", dest="inputs", metavar="FORMAT[,FORMAT]", help="multiply in these formats")
    add("--acc", metavar="FORMAT", help="use the instruction that has this accumulator")
    add("--unit", type=os.path.abspath, metavar="FILE", help="change the units by a JSON file")
    settings: dict[str, Any] = {"type": setting, "action": "append", "default": []}
    add("--set", metavar="KEY=VALUE", help="change a parameter of the units", **settings)
    add("--plan", help="use this plan for products, in place of the library's")
    tables: dict[str, Any] = {**settings, "type": os.path.abspath}
    add("--plan-table", metavar="FILE", help="plans recorded on this card", **tables)
    add("--operator-plan", metavar="NAME.KEY=VALUE", help="change an operator's plan", **settings)
    add("--threads", type=int, metavar="N", help="the most to use")
    add("--exceptions", action="store_true", help="report NaNs, overflows and flushes in products")
    add("--table", action="store_true", help="list every kind of call, with its evidence")
    add("--json", action="store_true", help="give the verdict as JSON")
    add("-q", "--quiet", action="store_true", help="give no verdict")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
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


def _find_script(name: str) -> str:
    """A command that is written in Python, such as torchrun, is a script too."""
    beside_python = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    found = name if os.path.exists(name) else shutil.which(name, path=beside_python)
    if found is None or not os.path.isfile(found):
        fail(f"{name}: no such script")
    if _is_compiled(found):
        fail(f"{found} is not a Python script: name the script itself, as in `tcemu run train.py`")
    return found


def _run(arguments: list[str]) -> NoReturn:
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
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        fail("`tcemu run` needs PyTorch: pip install 'tcemu[torch]'")
    sys.exit((_script.check if given.check else _script.run)(given, options, command))


def _is_compiled(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def main() -> NoReturn:
    from . import _command_generate

    arguments = sys.argv[1:]
    if arguments[:1] == ["generate"]:
        _command_generate.main(arguments[1:])
    if arguments[:1] == ["run"]:
        _run(arguments[1:])
    # This command may come first on the PATH, and must not hide the program.
    for folder in os.get_exec_path():
        if (program := shutil.which("tcemu", path=folder)) and _is_compiled(program):
            os.execv(program, [program, *arguments])
    if arguments == ["--version"]:
        print("tcemu", _c.version().decode())
    elif arguments in (["--help"], ["-h"], ["help"], ["help", "run"], ["help", "generate"]):
        helps = {"run": parser, "generate": _command_generate.parser}
        print("\n".join(helps[name]().format_help() for name in arguments[1:] or helps), end="")
    else:
        fail(
            "the Python package has the commands `run` and `generate`. The others are the C "
            "program's, which is not on the PATH: docs/install.md tells how to build it"
        )
    sys.exit(0)
