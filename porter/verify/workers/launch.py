"""Starts a worker in a Python that lacks porter: ``python launch.py MODULE ARGUMENTS...``."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from types import ModuleType

_PACKAGE = "_porter_workers"
_FOLDER = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> ModuleType:
    if _PACKAGE not in sys.modules:
        spec = importlib.util.spec_from_file_location(_PACKAGE, f"{_FOLDER}/__init__.py")
        assert spec is not None
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.{name}")


if __name__ == "__main__":
    # Paddle 2.6 exports a zlib of its own, and crashes later unless Python's is loaded first.
    importlib.import_module("zlib")
    sys.path[:] = [
        entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_FOLDER)
    ]
    load("serve").serve(load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
