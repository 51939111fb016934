"""Runs a script as Python would, and then reports on standard error."""

import argparse
import atexit
import builtins
import contextlib
import importlib.machinery
import json
import os
import runpy
import sys
import types
from collections.abc import Iterator
from multiprocessing import util
from pathlib import Path
from typing import Any

import torch

from ..._command import fail
from ..._command_run import INHERITED, emulation_options
from .._check import check_script
from ._card import VirtualCard, virtual_card
from ._compiled import what_cannot_run

# Its sitecustomize.py opens the card in each Python process that the script starts.
_STARTUP = Path(__file__).with_name("startup")


def _execute(command: list[str], *, is_module: bool) -> None:
    sys.argv[:] = command
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(command[0]))
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        return
    # runpy would take the module away again, before the script's threads and exit handlers end.
    path, main = os.path.abspath(command[0]), types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"] = main
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _exit_status(command: list[str], *, is_module: bool, is_virtual: bool) -> Any:
    """What Python would exit with. An error is shown as Python shows it, without these frames."""
    try:
        _execute(command, is_module=is_module)
    except SystemExit as stop:
        return stop.code
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        if is_virtual and (name := what_cannot_run(error)):
            print(
                f"tcemu: {name} needs a real card: a virtual one runs no compiled CUDA code",
                file=sys.stderr,
            )
        return 1
    return 0


def _lines(card: VirtualCard, given: argparse.Namespace) -> Iterator[str]:
    verdict, products, others = card.verdict, card.calls.total(), card.operators.total()
    if given.json:
        facts = {"gpu": verdict.gpu, "used": card.is_used, "exact": bool(verdict)}
        yield json.dumps(
            {**facts, "reasons": verdict.reasons, "products": products, "other_operators": others}
        )
        return
    name = f"tcemu (rank {os.environ['RANK']})" if "RANK" in os.environ else "tcemu"
    if not card.is_used:
        yield f"{name}: this process put no tensor on the virtual {verdict.gpu}."
        return
    yield f"{name}: {verdict}"
    yield f"{name}: emulated {products} matrix products and {others} other operators."
    if given.table:
        yield str(card).partition("\n")[2]
    elif (recipe := card._emulator.chooser.recipe).label:
        yield f"{name}: {recipe.summary()}"
    if given.exceptions:
        yield str(card.exceptions)


def _report(card: VirtualCard, given: argparse.Namespace, process: int, always: bool) -> None:
    if os.getpid() == process and (always or card.is_used) and not given.quiet:
        with contextlib.suppress(OSError, ValueError):  # The script may have closed it.
            sys.stdout.flush()
        os.write(2, "".join(f"{line}\n" for line in _lines(card, given)).encode())


def _open(
    given: argparse.Namespace, options: dict[str, Any], *, always_reports: bool
) -> VirtualCard:
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if given.devices is None else given.devices
    card = virtual_card(devices=devices, **options)
    # Exit handlers run in reverse, so the script's own are counted.
    atexit.register(_report, card, given, os.getpid(), always_reports)

    def report_at_end(_card: VirtualCard) -> None:
        """A process that multiprocessing has forked runs none of them."""
        if not card.is_used:
            util.Finalize(None, _report, (card, given, os.getpid(), False), exitpriority=0)

    util.register_after_fork(card, report_at_end)
    return card


def inherit() -> None:
    """In a process that the script has started."""
    given = argparse.Namespace(**json.loads(os.environ[INHERITED]))
    _open(given, emulation_options(given), always_reports=False)


def run(given: argparse.Namespace, options: dict[str, Any], command: list[str]) -> Any:
    try:
        card = _open(given, options, always_reports=True)
    except (OSError, ValueError, NotImplementedError) as error:
        fail(error)
    os.environ[INHERITED] = json.dumps({**vars(given), "command": None})
    paths = str(_STARTUP), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    status = _exit_status(command, is_module=given.module, is_virtual=True)
    if not status:
        try:
            card._emulator.chooser.recipe.layers.check_patterns()
        except ValueError as error:
            fail(error)
    return status


def check(given: argparse.Namespace, options: dict[str, Any], command: list[str]) -> Any:
    """The script's own status comes first. Otherwise it is 1 if an operator differed."""
    if given.recipe:
        fail("--check takes no --recipe: the real card runs the script as it is written")
    if not torch.cuda.is_available():
        fail("--check compares with a real card, and PyTorch finds none on this machine")
    statuses = []

    def run_script() -> None:
        statuses.append(_exit_status(command, is_module=given.module, is_virtual=False))

    try:
        agreed = check_script(run_script, Path(given.out).absolute(), **options)
    except (OSError, ValueError) as error:
        fail(error)
    return statuses[0] or int(not agreed)
