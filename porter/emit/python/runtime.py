"""Assembles a port's ``_runtime.py`` from the parts that its Python uses."""

from __future__ import annotations

import re
from collections.abc import Iterable

from porter.emit.python.library import read_library

_HEADER = '''"""Calls this package's operators, in eager mode and in static graphs."""
'''
_IMPORTS = """import paddle
from paddle.base import core
from paddle.base.layer_helper import LayerHelper

from . import _build, _compat"""
_FOOTER = """# These functions build graphs themselves; to_static must not rewrite them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    _files = __file__, __file__.rpartition("_")[0] + "_ops.py"
    paddle.base.core.eval_frame_skip_file_prefix(_files)
"""


def emit_runtime(texts: Iterable[str]) -> str:
    library = read_library("runtime", ("calls", "values", "classes", "loans", "exchange"))
    wanted = ["call", *re.findall(r"_runtime\.(\w+)", "\n".join(texts))]
    return library.module(_HEADER, wanted, _IMPORTS, _FOOTER)
