"""Writes a file so that nobody ever finds half of it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Gives a new file, which takes the place of `path` if the block ends well."""
    path = path.resolve()
    new = path.with_name(f".tcemu-{os.urandom(8).hex()}")
    try:
        with new.open("xb") as file:
            yield file
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)
