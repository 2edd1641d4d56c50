"""Picks the helpers that a port's own text reaches."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from porter.emit.cpp.helpers.joining import DEVICE_HEADERS, joined
from porter.emit.cpp.helpers.paragraphs import (
    DEFINITION,
    Paragraph,
    paragraphs,
    questions,
    resolved,
    templates,
)
from porter.emit.cpp.words import Names, included, qualified_names
from porter.model.tokens import Tokens
from porter.resources import TEMPLATES

_WORD = re.compile(r"\w+")
_NAME = re.compile(r"\w+(?:::\w+)*")
_CAPITALISED = re.compile(r"(?<![\w:.])(k?[A-Z]\w+)")
_INCLUDE = re.compile(r'^#\s*include "(port/\w+\.h)"\n', re.MULTILINE)
_EMPTY_FRAME = re.compile(r"^(?:namespace \w+ \{\n\n\}.*|#if.*\n\n#endif)\n\n?", re.MULTILINE)
_OLD_CUB = "port/old_cub.h"  # the file that originals are built with too
_ANY_CUDA = "#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)"
_WITHOUT_CUDA = {
    _ANY_CUDA: False,
    "#ifdef PADDLE_WITH_CUDA": False,
    "#ifdef PORTER_CUDA_ON_CPU": False,
    "#ifndef PORTER_CUDA_ON_CPU": True,
}
_FEW_LINES = 700  # up to so many, two headers read more easily than a dozen


def emit_helpers(
    texts: Iterable[str],
    *,
    cuda: bool = True,
    cpu: bool = True,
    strided: bool = False,
    join: bool = True,
) -> dict[str, str]:
    """The helper files that these sources need, by their path under ``csrc``.

    ``cuda`` and ``cpu`` say which builds the port has, and ``strided`` that its operators are given
    tensors that are not dense.
    """
    sources = list(map(Tokens, texts))
    names = {name for tokens in sources for name in qualified_names(tokens)}
    wanted = _by_count(_references(names), sources)
    words = {part for name in names for part in name}
    words |= {*["restride"] * strided, *["PORT_HOST_BUILD"] * cpu}
    builds = _WITHOUT_CUDA if not cuda else {} if cpu else {_ANY_CUDA: True}
    answers: dict[str, bool] = {}
    used = words | {f"own:{word}" for word in words}
    while answers != (now := {line: _occurs(asked, used) for line, asked in questions().items()}):
        answers = now
        library = _library(frozenset((answers | builds).items()))
        kept = library.reach(wanted, words)
        used = used | {word for each in kept for word in _WORD.findall(each.code)}
    headers = {header for tokens in sources for header in included(tokens).values()}
    files = {p.file for p in kept} | (headers & set(templates()))
    if files - {"port/shape.h", "port/dtype.h"}:
        files.add("port/device.h")  # it brings the standard and CUDA headers
    result = {file: library.assemble(file, kept, files) for file in sorted(files)}
    if join and sum(text.count("\n") for text in result.values()) <= _FEW_LINES:
        result = joined(result, headers)
    # Among themselves they then need no include folder.
    result = {name: text.replace('#include "port/', '#include "') for name, text in result.items()}
    return result | ({_OLD_CUB: _old_cub()} if _OLD_CUB in headers else {})


def includes(names: Names) -> list[str]:
    """The helper headers that a source with these names has to include."""
    uses_paddle = any((n[0] == "paddle" and n[1:]) or n[0].startswith("PD_") for n in names)
    files = {p.file for name in _references(names) for p in _whole().definitions.get(name, ())}
    headers = {file for file in files if file.endswith(".h")}
    result = []
    if headers - DEVICE_HEADERS - {"port/shape.h"} or uses_paddle:
        result.append("port/tensor.h")
    elif headers & DEVICE_HEADERS:
        result.append("port/device.h")
    from_cub = {name[1] for name in names if name[0] == "cub" and name[1:]}
    if from_cub & {"".join(each) for each in DEFINITION.findall(_old_cub())}:
        result.append(_OLD_CUB)
    return result + sorted(headers & {"port/shape.h"})


@functools.cache
def _old_cub() -> str:
    return (TEMPLATES / "torch_shims" / "old_cub.h").read_text("utf-8")


def _references(names: Names) -> set[str]:
    found = set()
    for name in names:
        match name:
            case ("port", prefix, "##"):
                found |= {each for each in _whole().definitions if each.startswith(prefix)}
            case ("port", "shape", word, *_) | ("shape", word, *_):
                found.add(f"shape::{word}")
            case ("port", word, *_):
                found.add(word)
            case (word, *_) if word.startswith(("PORT_", "port_")):
                found.add(word)
    return found


def _by_count(names: set[str], sources: Sequence[Tokens]) -> set[str]:
    """An overloaded name becomes ``name/2`` where it is known to be given two arguments."""
    overloaded = names & _overloaded()
    if not overloaded:
        return names
    macros = {t[i + 2].text for t in sources for i in t.directives if t[i + 1].text == "define"}
    found, seen = names - overloaded, set()
    for tokens in sources:
        for index, token in enumerate(tokens.items):
            if token.text in overloaded and tokens[index - 2].text == "port":
                counted = f"{token.text}/{_count(tokens, index + 1, macros)}"
                found.add(counted if counted in _whole().definitions else token.text)
                seen.add(token.text)
    return found | (overloaded - seen)


def _count(tokens: Tokens, opening: int, macros: Collection[str]) -> int | None:
    if tokens[opening].text != "(" or opening not in tokens.partner:
        return None
    for index in range(opening, tokens.partner[opening]):
        word = tokens[index].text
        is_doubtful = word == "<" and index not in tokens.partner
        if is_doubtful or word in macros or word in ("...", "__VA_ARGS__", "#"):
            return None
    return len(tokens.split(opening))


@functools.cache
def _overloaded() -> set[str]:
    return {name.partition("/")[0] for name in _whole().definitions if "/" in name}


@functools.cache
def _uses(paragraph: Paragraph) -> frozenset[str]:
    names = _references({tuple(name.split("::")) for name in _NAME.findall(paragraph.code)})
    names = _by_count(names, [Tokens(paragraph.code)])
    return frozenset(names | set(_CAPITALISED.findall(paragraph.code)))


def _whole() -> _Library:
    return _library(frozenset((line, True) for line in questions()))


@functools.cache
def _library(answers: frozenset[tuple[str, bool]]) -> _Library:
    return _Library(dict(answers))


class _Library:
    """The helpers, with some of their conditionals decided."""

    def __init__(self, answers: Mapping[str, bool]) -> None:
        self.files = {
            file: paragraphs(file, resolved(text, answers)) for file, text in templates().items()
        }
        self.definitions: dict[str, list[Paragraph]] = defaultdict(list)
        for paragraph in (each for found in self.files.values() for each in found):
            for name in paragraph.defines:
                self.definitions[name].append(paragraph)

    def reach(self, names: set[str], words: set[str]) -> set[Paragraph]:
        conditional = [p for found in self.files.values() for p in found if p.condition]
        kept: set[Paragraph] = set()
        while True:
            found = {p for name in names for p in self.definitions.get(name, ())}
            found |= {p for p in conditional if all(_occurs(each, words) for each in p.condition)}
            found -= kept
            if not found:
                return kept
            kept |= found
            names = {name for paragraph in found for name in _uses(paragraph)}
            words = words | names

    def assemble(self, file: str, kept: set[Paragraph], files: set[str]) -> str:
        chosen = [p for p in self.files[file] if p in kept or not (p.defines or p.condition)]
        text = "\n\n".join(p.text for p in chosen) + "\n"

        def block(lines: re.Match[str]) -> str:
            return "".join(
                f'#include "{name}"\n' for name in sorted(self._present(lines[0], files))
            )

        text = re.sub(r'(?:^#include "port/.*\n)+', block, text, flags=re.MULTILINE)
        text = re.sub(r"\n{3,}", "\n\n", text)
        while _EMPTY_FRAME.search(text):
            text = _EMPTY_FRAME.sub("", text)
        return text.rstrip("\n") + "\n"

    def _present(self, text: str, files: set[str]) -> set[str]:
        """The headers that the text includes, each one left out replaced by its own."""
        headers: set[str] = set()
        for header in _INCLUDE.findall(text):
            if header in files:
                headers.add(header)
            else:
                headers |= self._present("".join(p.text + "\n" for p in self.files[header]), files)
        return headers


def _occurs(group: frozenset[str], words: set[str]) -> bool:
    starts = tuple(each[:-1] for each in group if each.endswith("*"))
    return bool(group & words or (starts and any(word.startswith(starts) for word in words)))
