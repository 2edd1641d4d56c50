"""Reads a helper file as a series of paragraphs.

A paragraph that defines names is kept if one of them is reached; the others are the file's frame.
Helpers always qualify the functions they call, which is how a call is told from a variable. Three
marks steer the choice, and none of them reaches a port:

``// with: A B|C``
    opens a paragraph that no name leads to, such as an overload of a CUDA function. It is kept if
    A, and B or C, occur; ``A*`` is any word that starts with A.
``// arguments: 2 3``
    opens an overload that only calls with so many arguments need.
``#if PORT_USES(A|B)``
    holds the lines that are needed once the port or its helpers use A or B. Only the port
    itself counts for ``own:A``.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from porter.resources import TEMPLATES

_COMMENT = re.compile(r"//[^\n]*")
_MARK = re.compile(r"// (with|arguments): (.*)\n")
_USES = re.compile(r"^#if PORT_USES\((.*)\)$", re.MULTILINE)
DEFINITION = re.compile(
    r"^(?:#define (\w+)|(?:struct|class|enum class|using) (?:alignas\(.*\) )?(\w+)"
    r"|constexpr [\w:]+ (\w+) =|(?![\s#/}]|template|namespace)[^(\n]*?(\w+)\()",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Paragraph:
    file: str
    text: str
    code: str  # without its comments
    defines: frozenset[str]  # ``name/2`` stands for calls with two arguments
    condition: tuple[frozenset[str], ...]  # one word of each set must occur


@functools.cache
def templates() -> Mapping[str, str]:
    paths = sorted((TEMPLATES / "csrc" / "port").iterdir())
    return {f"port/{path.name}": path.read_text("utf-8") for path in paths}


@functools.cache
def questions() -> Mapping[str, frozenset[str]]:
    """Each ``#if PORT_USES`` line, with the words that it asks about."""
    found = (match for text in templates().values() for match in _USES.finditer(text))
    return {match[0]: frozenset(match[1].split("|")) for match in found}


def resolved(text: str, answers: Mapping[str, bool]) -> str:
    """Without the conditionals whose opening line has an answer, and their dead branches."""
    kept: list[str] = []
    states: list[bool | None] = []  # of each open conditional; None if it stays
    for line in text.split("\n"):
        ours = line.startswith(("#el", "#endif")) and states[-1] is not None
        if line.startswith("#if"):
            states.append(answers.get(line))
            ours = states[-1] is not None
        elif ours and line.startswith("#el"):
            states[-1] = not states[-1] and line == "#else"
        if not ours and False not in states:
            kept.append(line)
        if line.startswith("#endif"):
            states.pop()
    return "\n".join(kept)


@functools.cache
def paragraphs(file: str, text: str) -> tuple[Paragraph, ...]:
    return tuple(_read(file, text))


def _read(file: str, text: str) -> Iterator[Paragraph]:
    scope = ""
    # An indented line, or a macro that a class defines for itself, continues a paragraph.
    for body in re.split(r"\n\n(?![ \n]|#define .*\\\n.*\bfriend\b)", text.rstrip("\n")):
        if body.startswith("namespace shape"):
            scope = "shape::"
        marks: dict[str, list[str]] = {"with": [], "arguments": []}
        if mark := _MARK.match(body + "\n"):
            marks[mark[1]], body = mark[2].split(), body[mark.end() :]
        code = _COMMENT.sub("", body)
        names = [] if marks["with"] else [scope + "".join(x) for x in DEFINITION.findall(code)]
        names += [f"{name}/{count}" for name in names for count in marks["arguments"]]
        condition = tuple(frozenset(words.split("|")) for words in marks["with"])
        yield Paragraph(file, body, code, frozenset(names), condition)
