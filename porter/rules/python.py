"""How torch's Python names map to Paddle."""

from __future__ import annotations

GAP = "# (removed by porter)"
"""Stands for a removed line of a wrapper, so that later lines keep their numbers."""


def import_line(
    importer: str, is_package: bool, module: str, attribute: str | None, local: str
) -> str:
    """A relative import, in the port's module ``importer``, of another of its modules."""
    here = importer.split(".") if is_package else importer.split(".")[:-1]
    target = module.split(".")
    if attribute is None:
        if len(target) == 1:
            return f"import {module}" if local == module else f"import {module} as {local}"
        attribute = target.pop()
    shared = 0
    while shared < min(len(here), len(target)) and here[shared] == target[shared]:
        shared += 1
    source = "." * (len(here) - shared + 1) + ".".join(target[shared:])
    return f"from {source} import {attribute}" + ("" if local == attribute else f" as {local}")
