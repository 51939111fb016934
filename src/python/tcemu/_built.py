"""Where the compiled library and program are."""

import os

_PACKAGE = os.path.dirname(__file__)

LIBRARY = os.environ.get("TCEMU_LIBRARY") or os.path.join(_PACKAGE, "libtcemu.so")


def program() -> str:
    """A wheel has the program beside the library, and so has a build folder."""
    beside = os.path.join(os.path.dirname(os.path.abspath(LIBRARY)), "tcemu")
    return beside if os.path.isfile(beside) else os.path.join(_PACKAGE, "tcemu")
