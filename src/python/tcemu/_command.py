"""The `tcemu` command. It becomes the C program, except for the commands written in Python.

Every command passes through here, so this module imports nothing that is slow.
"""

import importlib
import os
import signal
import sys
from typing import NoReturn

from ._built import program

BAD_INPUT = 2
# Each has a module _command_NAME with a main(arguments), and a file in src/cli with its help.
# They run in this process, which keeps the options that Python was started with.
IN_PYTHON = "generate", "run"


def fail(message: object) -> NoReturn:
    print(f"tcemu: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def become_program(arguments: list[str]) -> NoReturn:
    """The exit status and the signals are then the program's own."""
    # Python ignores this signal, and the program would then complain in `tcemu ... | head`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    path = program()
    try:
        os.execve(path, [path, *arguments], {**os.environ, "TCEMU_PYTHON": sys.executable})
    except OSError as error:
        fail(
            f"{path}: {error.strerror}. Install tcemu with pip, or set TCEMU_LIBRARY to the "
            "library in a build folder that has the program"
        )


def main() -> NoReturn:
    arguments = sys.argv[1:]
    if arguments and arguments[0] in IN_PYTHON:
        command = importlib.import_module(f"._command_{arguments[0]}", __package__)
        sys.exit(command.main(arguments[1:]))
    become_program(arguments)
