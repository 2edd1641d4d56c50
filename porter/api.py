"""``porter.convert`` and ``porter.inspect``. The stages are imported only when they run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from porter.model.manifest import Conversion, Manifest


def convert(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    autograd: str = "auto",
    target: str = "package",
    only: Sequence[str] = (),
    check: bool = False,
    force: bool = False,
    cmake: bool = False,
) -> Conversion:
    """Ports the extension in ``source`` to ``out``. Runs none of the extension's code."""
    from porter.pipeline import convert

    return convert(Path(source), Path(out), autograd, target, only, check, force, cmake)


def inspect(
    source: str | os.PathLike[str], *, autograd: str = "auto", only: Sequence[str] = ()
) -> Manifest:
    """What ``convert`` would find. Writes nothing."""
    from porter.pipeline import inspect

    return inspect(Path(source), autograd, only)
