"""Changes a set of files together: all of them, or none."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path

STAGING = ".porter-staging"
_INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder and keeps other runs out. A failure leaves no new empty folder."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except BaseException:
        for path in created:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise


def apply_changes(folder: Path, changes: Mapping[Path, bytes | None]) -> None:
    """Writes each file, or removes it for ``None``, in order.

    Everything that needs disk space happens in a staging folder first. Only renames follow; they
    hold off interrupts, and are undone if one of them fails.
    """
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    if not changes:
        return
    staging.mkdir()
    try:
        for index, (path, content) in enumerate(changes.items()):
            if content is not None:
                (staging / f"{index}.new").write_bytes(content)
            if os.path.lexists(path):
                shutil.copy2(path, staging / f"{index}.old", follow_symlinks=False)
                if content is not None and path.exists():
                    shutil.copymode(path, staging / f"{index}.new")
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
        try:
            _swap(staging, changes)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for path in changes:
            _prune(path.parent, folder)


def _swap(staging: Path, changes: Mapping[Path, bytes | None]) -> None:
    done: list[Path] = []
    try:
        for index, (path, content) in enumerate(changes.items()):
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(staging / f"{index}.new", path)
            done.append(path)
    except BaseException:
        for index, path in enumerate(done):
            if os.path.lexists(old := staging / f"{index}.old"):
                os.replace(old, path)
            else:
                path.unlink()
        raise


def _prune(empty: Path, top: Path) -> None:
    with contextlib.suppress(OSError):
        while top in empty.parents:
            empty.rmdir()
            empty = empty.parent
