"""``porter.convert`` and ``porter.inspect``. The stages are imported only when they run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from porter.manifest import Manifest
from porter.model import Diagnostic


@dataclass(frozen=True)
class Conversion:
    folder: Path
    manifest: Manifest
    changed: tuple[str, ...]  # files written or removed; with ``check``, those that are stale
    edited: tuple[str, ...]  # files whose hand edits were kept

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.manifest.diagnostics

    @property
    def complete(self) -> bool:
        """Whether everything was ported."""
        return self.manifest.complete


def convert(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    autograd: str = "auto",
    target: str = "package",
    only: Sequence[str] = (),
    check: bool = False,
    force: bool = False,
) -> Conversion:
    """Ports the extension in ``source`` to ``out``. Runs none of the extension's code."""
    from porter import pipeline

    return pipeline.convert(Path(source), Path(out), autograd, target, only, check, force)


def inspect(
    source: str | os.PathLike[str], *, autograd: str = "auto", only: Sequence[str] = ()
) -> Manifest:
    """What ``convert`` would find. Writes nothing."""
    from porter import pipeline

    return pipeline.inspect(Path(source), autograd, only)
