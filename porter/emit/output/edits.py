"""What the user has written into a port."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from porter.diagnostics import PorterError
from porter.emit.cpp.glue import GLUE_FILE
from porter.emit.output.write import hand_edits
from porter.model.manifest import read_manifest
from porter.model.tokens import Tokens
from porter.read.text import read_source

IN_GRADIENTS = "<gradients>"


def written_by_hand(ports: Iterable[Path], source: Path) -> dict[str, str]:
    """The edited lines of those ports that were made from ``source``, by file.

    Those that lie in the kernels of gradient operators are given once more, as ``IN_GRADIENTS``.
    """
    texts = {}
    for port in ports:
        with contextlib.suppress(PorterError, OSError):  # writing reports what is wrong with it
            manifest = read_manifest(port)
            if manifest.target == "package" or (port / manifest.source).resolve() == source:
                for name, edited in hand_edits(port.resolve(), manifest).items():
                    text = read_source(port / name)
                    texts[name] = _lines(text, edited)
                    if Path(name).name == GLUE_FILE:
                        texts[IN_GRADIENTS] = _lines(text, edited & set(_gradient_lines(text)))
    return texts


def _lines(text: str, numbers: set[int]) -> str:
    return "".join(f"{line}\n" for at, line in enumerate(text.split("\n"), 1) if at in numbers)


def _gradient_lines(text: str) -> Iterator[int]:
    tokens = Tokens(text)
    for index, token in enumerate(tokens.items):
        if token.text.endswith("Backward") and tokens[index + 1].text == "(":
            opening = tokens.partner.get(index + 1, index) + 1
            end = tokens[tokens.partner.get(opening, opening)].end
            yield from range(tokens.line(tokens[opening].start) + 1, tokens.line(end))
