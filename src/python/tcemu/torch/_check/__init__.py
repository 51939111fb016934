"""tcemu run --check: runs each operator on a real card and in the emulator, and compares them."""

import contextlib
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._triton import once_imported
from ._checker import Checker
from ._record import write_recording
from ._reproduce import write_reproduction
from ._summary import summary


def check_script(
    run_script: Callable[[], object], out: Path | str, gpu: str | None = None, **options: Any
) -> bool:
    """Reports to standard error, and returns whether every operator agreed.

    `out` is a folder for the recording and the reproductions. `options` are those of `emulate`.
    """
    if not torch.cuda.is_available():
        raise RuntimeError("--check needs a real card, and PyTorch finds none")
    checker = Checker("cuda", gpu or torch.cuda.get_device_name(), options)
    return check_with(checker, run_script, Path(out))


def _checking_launches(checker: Checker) -> contextlib.AbstractContextManager[None]:
    from ._launches import checking_launches

    return checking_launches(checker)


def check_with(checker: Checker, run_script: Callable[[], object], out: Path) -> bool:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FileExistsError(f"{out} exists and is no empty folder: name another with --out")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with checker, once_imported(functools.partial(_checking_launches, checker)):
            run_script()
    finally:
        # A script that fails, or calls sys.exit, has still shown something.
        print(summary(checker), file=sys.stderr)
        for finding in checker.findings.values():
            if finding.example is not None:
                print(write_reproduction(checker, finding, out), file=sys.stderr)
        print(write_recording(checker, out), file=sys.stderr)
    return not any(finding.differ for finding in checker.findings.values())
