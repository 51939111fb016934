"""What the commands that are written in Python share, to read their options."""

import argparse
from typing import Any, NoReturn

from ._command import become_program, fail


class Parser(argparse.ArgumentParser):
    """Its options need no help text: the C program has the one help of every command."""

    def __init__(self, command: str) -> None:
        super().__init__(prog=f"tcemu {command}")
        self.command = command

    def print_help(self, file: Any = None) -> NoReturn:
        become_program(["help", self.command])

    def error(self, message: str) -> NoReturn:
        fail(f"{message}\nSee {self.prog} --help.")


def setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"takes KEY=VALUE, not '{text}'")
    return key, value
