"""Keeps the cache within its limit, and shows and clears it.

An entry's lock file is truncated whenever the entry is asked for, so it tells the last use.
"""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from porter.build.driver import cache_folder
from porter.diagnostics import PorterError

_DEFAULT_GB = 3
_GRACE = 3600  # seconds; an installed port's build announces nothing but the entry that it writes
_INTERVAL = 600  # seconds between two automatic trims


@dataclass(frozen=True, order=True)
class Entry:
    used: float
    path: Path
    size: int


def limit() -> float:
    """In bytes."""
    text = os.environ.get("PORTER_CACHE_GB") or str(_DEFAULT_GB)
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise PorterError(f"PORTER_CACHE_GB is {text!r}.", "Give a number of gigabytes, or inf.")


@functools.cache
def hold(folder: Path) -> None:
    """Until this process ends, nothing that it uses is evicted. Then it trims the cache."""
    allowed = limit()
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder / "runs")
    fcntl.flock(descriptor, fcntl.LOCK_SH)

    @atexit.register
    def release() -> None:
        with contextlib.suppress(OSError):
            stamp = folder / "trimmed"
            if not stamp.exists() or stamp.stat().st_mtime < time.time() - _INTERVAL:
                stamp.touch()
                trim(folder, allowed, _GRACE)
            os.remove(name)


def entries(folder: Path) -> list[Entry]:
    """The least recently used first."""
    found = []
    for mark in [*folder.glob("*/*.sum"), *folder.glob("headers/*/paddle/*.sum")]:
        path = mark.with_suffix("")
        with contextlib.suppress(OSError):  # another process is evicting it
            files = (each for each in (path, *path.rglob("*")) if each.is_file())
            size = sum(each.stat().st_size for each in files)
            found.append(Entry(os.path.getmtime(f"{path}.lock"), path, size))
    return sorted(found)


def trim(folder: Path, allowed: float, grace: float) -> None:
    """Spares what was used in the last ``grace`` seconds, or since a running porter started."""
    listed = entries(folder)
    if any(map(_is_locked, folder.glob("*/*.lock"))):
        grace = _GRACE
    spared = min([time.time() - grace, *_starts(folder)])
    total = sum(each.size for each in listed)
    for entry in listed:
        if total > allowed and _evict(entry.path, spared):
            total -= entry.size


def _starts(folder: Path) -> Iterator[float]:
    for run in folder.glob("runs/*"):
        with contextlib.suppress(OSError):
            started = run.stat().st_mtime
            if _is_locked(run):
                yield started
            elif started < time.time() - _GRACE:  # it was killed
                run.unlink()


def _is_locked(path: Path) -> bool:
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _evict(path: Path, spared: float) -> bool:
    """The lock file stays, since another process may be waiting on it."""
    with contextlib.suppress(OSError), open(f"{path}.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(lock.fileno()).st_mtime < spared:
            os.remove(f"{path}.sum")
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            return True
    return False


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all that no running build needs.")
    ] = False,
) -> None:
    """Show what the cache holds, or clear it."""
    folder, allowed = cache_folder(), limit()
    if clear:
        trim(folder, -1, 0)
    sizes: Counter[str] = Counter()
    for entry in entries(folder):
        sizes[entry.path.relative_to(folder).parts[0]] += entry.size
    print(f"{folder}: {sizes.total() / 1e9:.2f} GB, of at most {allowed / 1e9:g} GB")
    for kind, size in sizes.most_common():
        print(f"  {size / 1e6:8.1f} MB  {kind}")
    if clear and sizes:
        print("A running build may still need these.")
