"""Opens the virtual card in a Python process that a script under `tcemu run` has started.

Python imports this module at start-up, since its folder is on PYTHONPATH. Importing PyTorch takes
seconds, so the card waits until the process does that itself.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any


class _AfterTorch:
    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "torch":
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: self.open_card(execute(module))
        return spec

    def open_card(self, _result: None) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        if "TCEMU_VIRTUAL_CARD" in os.environ and importlib.util.find_spec("tcemu"):
            importlib.import_module("._script", "tcemu.torch.device").inherit()


def _run_the_hidden_one() -> None:
    others = [path for path in sys.path if path != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _AfterTorch())
_run_the_hidden_one()
