"""The catalogue of numbered messages. Their texts are data, in ``porter/messages``."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from porter.resources import render

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

__all__ = ["Message", "PorterError", "catalogue", "describe", "diagnose", "tomllib"]

Severity = Literal["error", "warning", "note"]
_SECTIONS = {
    "P1": "Finding the extension",
    "P2": "C++ and CUDA",
    "P3": "Analysis",
    "P4": "Operators",
    "P5": "Python",
}


@dataclass(frozen=True, order=True)
class Location:
    """A place in the user's sources; ``file`` is a POSIX path relative to the source folder."""

    file: str
    line: int = 0


@dataclass(frozen=True)
class Diagnostic:
    code: str
    severity: Severity
    location: Location
    message: str
    remedy: str


class PorterError(Exception):
    """A job could not start or go on. The command line shows it and exits with status 2."""

    status = 2

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(f"{message} {remedy}".strip())
        self.message = message
        self.remedy = remedy


@dataclass(frozen=True)
class Message:
    severity: Severity
    message: str  # a str.format template, as is the remedy
    remedy: str


@functools.cache
def catalogue() -> Mapping[str, Message]:
    messages = {}
    for path in (Path(__file__).parent / "messages").glob("*.toml"):
        for code, row in tomllib.loads(path.read_text(encoding="utf-8")).items():
            messages[code] = Message(**row)
    return dict(sorted(messages.items()))


def diagnose(code: str, location: Location, **fields: object) -> Diagnostic:
    row = catalogue()[code]
    return Diagnostic(
        code, row.severity, location, row.message.format(**fields), row.remedy.format(**fields)
    )


def describe(diagnostic: Diagnostic) -> str:
    """The diagnostic in a compiler's layout, with the remedy on a second line."""
    place = diagnostic.location
    where = f"{place.file}:{place.line}" if place.line else place.file
    return (
        f"{where}: {diagnostic.severity} {diagnostic.code}: {diagnostic.message}\n"
        f"    remedy: {diagnostic.remedy}"
    )


def reference_page() -> str:
    """The text of ``docs/diagnostics.md``."""

    def cell(text: str) -> str:
        return re.sub(r"\{(\w+)[^}]*\}", lambda field: field[1].upper(), text).replace("|", r"\|")

    sections = [
        (title, [(code, row) for code, row in catalogue().items() if code.startswith(prefix)])
        for prefix, title in _SECTIONS.items()
    ]
    return render("docs/diagnostics.md.j2", sections=sections, cell=cell)
