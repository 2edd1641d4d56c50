"""Header libraries that a project carries with it, such as Eigen or glm.

They know nothing of torch, so they are copied as they are. Only their declarations are read:
instantiating their templates would take most of a conversion's time.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

_HOLDERS = re.compile(r"(?i)_?(third|3rd)[-_]?party|externals?|extern|vendor|deps|submodules")
_WELL_KNOWN = re.compile(r"(?i)eigen3?|glm|cutlass|cute|boost|parallel.hashmap|cub|thrust")
_LICENCE = re.compile(r"(?i)(licen[cs]e|copying).*")
_LEAST_BYTES = 300_000  # a smaller one is read as the project's own, which tells more about it
_TORCH = re.compile(r"\b(at|c10|torch|pybind11)::|include\s*[<\"](torch|ATen|c10|pybind11)/")
_PIECE = re.compile(
    r"""[{};]|//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\#(?:\\\n|[^\n])*""",
    re.DOTALL,
)
_FUNCTION_END = re.compile(r"\)[\s&]*(?:(?:const|noexcept|override|final)\s*)*$")
_NEEDS_BODY = re.compile(
    r"(?i:constexpr)|\b(?:auto|consteval)\b|\b(?:struct|class|union|enum|namespace)\b[^<>,]*$"
    r"|\b(?:struct|class)\s+\w+\s*(?:<.*>)?\s*:[^:]|\]\s*\([^()]*\)\s*$",
    re.DOTALL,
)


class Libraries:
    def __init__(self, sources: Iterable[str]) -> None:
        """``sources`` are the files that are compiled. No folder above one is a library."""
        self._own = {folder for source in sources for folder in Path(source).parents}
        self._roots: dict[Path, bool] = {}

    def holds(self, path: str, text: str) -> bool:
        folders = itertools.takewhile(lambda each: each not in self._own, Path(path).parents)
        return any(map(self._is_root, folders)) and not _TORCH.search(text)

    def _is_root(self, folder: Path) -> bool:
        if folder not in self._roots:
            is_foreign = (
                _WELL_KNOWN.fullmatch(folder.name)
                or _HOLDERS.fullmatch(folder.parent.name)
                or any(_LICENCE.fullmatch(each.name) for each in folder.glob("*"))
            )
            sizes = (each.stat().st_size for each in folder.rglob("*") if each.is_file())
            totals = itertools.accumulate(sizes) if is_foreign else ()
            self._roots[folder] = any(total >= _LEAST_BYTES for total in totals)
        return self._roots[folder]


def declarations_only(text: str) -> str:
    """The header for clang, with empty bodies but where a type or a constant may depend on one."""
    kept, head, position = ["#pragma clang system_header\n"], "", 0
    while piece := _PIECE.search(text, position):
        head += text[position : piece.start()]
        kept.append(text[position : piece.end()])
        position = piece.end()
        if piece[0] == "{" and _FUNCTION_END.search(head[-40:]) and not _NEEDS_BODY.search(head):
            position = _closing(text, position) or position
        head = "" if piece[0] in ("{", "}", ";") else head
    return "".join(kept) + text[position:]


def _closing(text: str, start: int) -> int | None:
    """Where a body ends, unless the preprocessor has a say in that or acts inside it."""
    depth, branches = 1, []
    for piece in _PIECE.finditer(text, start):
        depth += (piece[0] == "{") - (piece[0] == "}")
        word = piece[0][1:].lstrip() if piece[0][0] == "#" else "pragma"
        if word.startswith("if"):
            branches.append(depth)
        elif word.startswith(("el", "endif")) and branches and branches[-1] == depth:
            branches = branches[:-1] if word.startswith("endif") else branches
        elif not word.startswith("pragma"):
            return None
        if depth == 0:
            return None if branches else piece.start()
    return None
