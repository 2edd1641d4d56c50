"""Whether the original is still what a port, or saved results, were made from."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path

from porter.diagnostics import PorterError
from porter.emit.cmake import FILE_NAME as CMAKE_FILE
from porter.model.source import Extension
from porter.read.project.find import read_project
from porter.read.text import source_digest
from porter.read.tree import relative
from porter.verify.target import Target

_NAMED = 3  # files


def current_digests(target: Target) -> dict[str, str]:
    base = Path(os.path.normpath(target.port / target.manifest.base))
    names = {*target.manifest.sources, relative(target.source / "porter.toml", base)}
    return {name: source_digest(base / name) for name in sorted(names) if (base / name).is_file()}


def staleness(target: Target) -> str:
    """What has changed since the conversion, with the remedy. Empty if nothing has."""
    manifest = target.manifest
    changed = differing(manifest.sources, current_digests(target)) if manifest.sources else []
    try:
        now = read_project(target.source, manifest.only).extensions
        linked = any(each.build.link_flags for each in manifest.extensions)
        if _settings(now, linked) != _settings(manifest.extensions, linked):
            changed.append("how its extensions are built")
    except PorterError as error:
        changed.append(f"it cannot be read now ({error.message})")
    if not changed:
        return ""
    out = target.port
    words = ["porter", "convert", os.path.relpath(target.source), "-o", os.path.relpath(out)]
    words += ["--autograd", manifest.autograd] * (manifest.autograd != "auto")
    words += [word for name in manifest.only for word in ("--only", name)]
    words += ["--cmake"] * (CMAKE_FILE in manifest.files)
    update = f"Run `{shlex.join(words)}`" if manifest.target == "package" else "Convert it again"
    return (
        f"The port is stale. The original has changed since it was converted: {listed(changed)}. "
        f"{update}, which keeps hand edits."
    )


def differing(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in before.items() ^ now.items()})


def listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _settings(extensions: tuple[Extension, ...], linked: bool) -> list[object]:
    """Without ``linked``, libraries do not count: older ports did not record them."""
    return [
        (each.name, build if linked or not build else replace(build, link_flags=()))
        for each in extensions
        for build in (each.build, each.cpu_build)
    ]
