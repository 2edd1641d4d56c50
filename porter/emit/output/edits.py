"""What the user has written into a port."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path

from porter.diagnostics import PorterError
from porter.emit.output.write import hand_edits
from porter.model.manifest import read_manifest
from porter.read.text import read_source


def written_by_hand(ports: Iterable[Path], source: Path) -> dict[str, str]:
    """The edited lines of those ports that were made from ``source``, by file."""
    texts = {}
    for port in ports:
        with contextlib.suppress(PorterError, OSError):  # writing reports what is wrong with it
            manifest = read_manifest(port)
            if manifest.target == "package" or (port / manifest.source).resolve() == source:
                for name, edited in hand_edits(port.resolve(), manifest).items():
                    lines = enumerate(read_source(port / name).split("\n"), 1)
                    texts[name] = "".join(f"{line}\n" for at, line in lines if at in edited)
    return texts
