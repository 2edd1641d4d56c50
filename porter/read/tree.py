"""Lists a source tree within limits, following links once and passing over build leftovers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from porter.diagnostics import PorterError
from porter.model.manifest import FILE_NAME
from porter.read.limits import MAX_FILES, MAX_FOLDER_DEPTH

UNITS = (".cpp", ".cc", ".cxx", ".c", ".cu")
HEADERS = (".h", ".hpp", ".hh", ".hxx", ".cuh", ".inl", ".inc")
_LEFTOVERS = ("build", "dist", "__pycache__", "node_modules", "site-packages")
_REMEDY = "Name the folder that holds just the extension."


def _is_leftover(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name.endswith((".egg-info", ".egg")):
        return True
    if folder.name in _LEFTOVERS and not os.path.exists(folder / "__init__.py"):
        return True
    return any(os.path.exists(folder / mark) for mark in (FILE_NAME, "pyvenv.cfg"))


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like ``os.walk``, sorted. A folder that is also reachable without a link is listed so."""
    top = os.path.realpath(root)
    seen, count = {top}, 0
    pending = [(root, 0)]
    while pending:
        folder, depth = pending.pop()
        if depth > MAX_FOLDER_DEPTH:
            raise PorterError(f"{root} nests more than {MAX_FOLDER_DEPTH} folders.", _REMEDY)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            entries = []
        count += len(entries)
        if count > MAX_FILES:
            raise PorterError(f"{root} holds more than {MAX_FILES:,} files.", _REMEDY)
        folders, files = [], []
        for entry in entries:
            if os.path.isfile(entry):
                files.append(entry.name)
            elif os.path.isdir(entry) and not _is_leftover(Path(entry)):
                real = os.path.realpath(entry)
                loops = entry.is_symlink() and os.path.commonpath([real, top]) in (real, top)
                if real not in seen and not loops:
                    seen.add(real)
                    folders.append(entry.name)
        yield folder, folders, files
        pending += [(folder / name, depth + 1) for name in reversed(folders)]


def list_files(root: Path) -> list[Path]:
    return [
        folder / name
        for folder, _, files in walk(root)
        for name in files
        if not name.startswith(".")
    ]


def relative(path: Path | str, folder: Path | str) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def absolute_link_flags(flags: Iterable[str], base: Path) -> list[str]:
    """The flags of a ``Variant``, whose folders and files may be relative to ``base``."""
    return [
        flag
        if flag.startswith("-l")
        else "-L" * flag.startswith("-L") + os.path.normpath(base / flag.removeprefix("-L"))
        for flag in flags
    ]
