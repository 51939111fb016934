"""Where the compiled library and program are."""

import os

from . import __path__ as _folders


def _in_package(name: str) -> str:
    """After `pip install -e`, the package has two folders: the source, and what was built."""
    paths = [os.path.join(folder, name) for folder in _folders]
    return next(filter(os.path.isfile, paths), paths[0])


LIBRARY = os.environ.get("TCEMU_LIBRARY") or _in_package("libtcemu.so")


def program() -> str:
    """A wheel has the program beside the library, and so has a build folder."""
    beside = os.path.join(os.path.dirname(os.path.abspath(LIBRARY)), "tcemu")
    return beside if os.path.isfile(beside) else _in_package("tcemu")
