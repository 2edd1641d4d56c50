"""Gives an extension its own copy of the files that another builds differently."""

from __future__ import annotations

import os
from dataclasses import replace

from porter.diagnostics import Location
from porter.model.source import Extension, Generated, Project, Variant
from porter.read.cpp.sources import Sources
from porter.read.python.layout import identifier


def with_own_copies(project: Project, disputed: set[str]) -> Project:
    """Each extension after the first that reads a ``disputed`` file moves to a folder of its own.

    The files are named as diagnostics name them. The copies exist only in memory.
    """
    sources = Sources(project)
    generated, extensions = dict(project.generated), []
    claimed: set[str] = set()
    for extension in project.extensions:
        variants = filter(None, (extension.build, extension.cpu_build))
        files = {
            path
            for variant in variants
            for source in variant.sources
            for path in sources.closure(sources.absolute(source), variant)
        }
        contested = {sources.shown(path) for path in files} & disputed
        if contested & claimed:
            extension = _copied(extension, sorted(files), sources, generated)
        claimed |= contested
        extensions.append(extension)
    return replace(project, extensions=tuple(extensions), generated=generated)


def _copied(
    extension: Extension, files: list[str], sources: Sources, generated: dict[str, Generated]
) -> Extension:
    top = os.path.commonpath([os.path.dirname(path) for path in files])
    home = os.path.join(top, identifier(extension.name.rpartition(".")[2]))
    while os.path.lexists(home) or any(path.startswith(f"{home}/") for path in generated):
        home += "_"

    def moved(name: str) -> str:
        path = os.path.normpath(os.path.join(home, os.path.relpath(sources.absolute(name), top)))
        return os.path.relpath(path, sources.project.base)

    def variant(old: Variant) -> Variant:
        folders = tuple(map(moved, old.include_dirs))
        return replace(old, sources=tuple(map(moved, old.sources)), include_dirs=folders)

    for path in files:
        text = sources.tokens(path).text
        lines = tuple(Location(sources.shown(path), n + 1) for n in range(text.count("\n") + 1))
        generated[sources.absolute(moved(path))] = generated.get(path) or Generated(text, lines)
    cpu = extension.cpu_build
    return replace(extension, build=variant(extension.build), cpu_build=cpu and variant(cpu))
