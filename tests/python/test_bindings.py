"""The ctypes view of the library must be the headers', and the only one."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

from tcemu import _c

ROOT = Path(__file__).resolve().parents[2]


def test_the_committed_bindings_are_those_of_the_headers():
    command = [sys.executable, ROOT / "scripts" / "bind", "--print"]
    fresh = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert fresh == Path(_c.__file__).read_text(), "run scripts/bind"


def test_the_compiler_lays_each_struct_out_as_ctypes_does():
    claims = []
    for kind in vars(_c).values():
        if getattr(kind, "__module__", "") == _c.__name__ and issubclass(kind, ctypes.Structure):
            name = "tcemu" + re.sub("([A-Z])", r"_\1", kind.__name__).lower()
            claims.append(f"sizeof({name}) == {ctypes.sizeof(kind)}")
            for field, _ in kind._fields_:
                place = getattr(kind, field)
                claims.append(f"offsetof({name}, {field}) == {place.offset}")
                claims.append(f"sizeof((({name} *)0)->{field}) == {place.size}")
    assert any("tcemu_gemm_args, progress_context" in claim for claim in claims)
    program = "#include <tcemu/tcemu.h>\n"
    program += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [os.environ.get("CC", "cc"), "-I", ROOT / "include", "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=program, text=True, check=True)
