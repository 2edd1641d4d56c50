"""Picks, from ``templates/csrc/port``, the C++ helpers that a port uses.

A helper file is a series of paragraphs. One that defines names is kept if one of them is reached
from the port's own text; the others are the file's frame. A paragraph that no name leads to, such
as an overload of a CUDA function, starts with ``// with: A B|C``: it is kept if A, and B or C,
occur; ``A*`` is any word that starts with A. Helpers always qualify the functions they call, which
is how a call is told from a variable.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from porter.emit.cpp.words import Names, included, qualified_names
from porter.model.tokens import Tokens
from porter.resources import TEMPLATES

_COMMENT = re.compile(r"//[^\n]*")
_NAME = re.compile(r"\w+(?:::\w+)*")
_CAPITALISED = re.compile(r"(?<![\w:.])(k?[A-Z]\w+)")
_INCLUDE = re.compile(r'^#\s*include "(port/\w+\.h)"\n', re.MULTILINE)
_CONDITION = re.compile(r"// with: (.*)\n")
_DEFINITION = re.compile(
    r"^(?:#define (\w+)|(?:struct|class|enum class|using) (?:alignas\(.*\) )?(\w+)"
    r"|constexpr [\w:]+ (\w+) =|(?![\s#/}]|template|namespace)[^(\n]*?(\w+)\()",
    re.MULTILINE,
)
_EMPTY_FRAME = re.compile(r"^(?:namespace \w+ \{\n\n\}.*|#if.*\n\n#endif)\n\n?", re.MULTILINE)
_DEVICE_HEADERS = {
    f"port/{name}.h"
    for name in ("accessor", "atomic", "blas", "complex", "device", "half", "macros", "warp")
}
_OLD_CUB = "port/old_cub.h"  # the file that originals are built with too


@dataclass(frozen=True)
class _Paragraph:
    file: str
    text: str
    defines: frozenset[str]
    uses: frozenset[str]
    condition: tuple[frozenset[str], ...]  # one word of each set must occur


def emit_helpers(texts: Iterable[str]) -> dict[str, str]:
    """The helper files that these sources need, by their path under ``csrc``."""
    sources = list(map(Tokens, texts))
    names = {name for tokens in sources for name in qualified_names(tokens)}
    kept = _reach(_references(names), {part for name in names for part in name})
    headers = {header for tokens in sources for header in included(tokens).values()}
    files = {p.file for p in kept} | (headers & set(_files()))
    if files - {"port/shape.h", "port/dtype.h"}:
        files.add("port/device.h")  # it brings the standard and CUDA headers
    texts_by_file = {file: _assemble(file, kept, files) for file in sorted(files)}
    return texts_by_file | ({_OLD_CUB: _old_cub()} if _OLD_CUB in headers else {})


def includes(names: Names) -> list[str]:
    """The helper headers that a source with these names has to include."""
    uses_paddle = any((n[0] == "paddle" and n[1:]) or n[0].startswith("PD_") for n in names)
    files = {p.file for name in _references(names) for p in _definitions().get(name, ())}
    headers = {file for file in files if file.endswith(".h")}
    result = []
    if headers - _DEVICE_HEADERS - {"port/shape.h"} or uses_paddle:
        result.append("port/tensor.h")
    elif headers & _DEVICE_HEADERS:
        result.append("port/device.h")
    from_cub = {name[1] for name in names if name[0] == "cub" and name[1:]}
    if from_cub & {"".join(each) for each in _DEFINITION.findall(_old_cub())}:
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
                found |= {each for each in _definitions() if each.startswith(prefix)}
            case ("port", "shape", word, *_) | ("shape", word, *_):
                found.add(f"shape::{word}")
            case ("port", word, *_):
                found.add(word)
            case (word, *_) if word.startswith(("PORT_", "port_")):
                found.add(word)
    return found


@functools.cache
def _files() -> Mapping[str, tuple[_Paragraph, ...]]:
    paths = sorted((TEMPLATES / "csrc" / "port").iterdir())
    return {f"port/{p.name}": tuple(_read(f"port/{p.name}", p.read_text("utf-8"))) for p in paths}


def _read(file: str, text: str) -> Iterable[_Paragraph]:
    scope = ""
    # An indented line, or a macro that a class defines for itself, continues a paragraph.
    for body in re.split(r"\n\n(?![ \n]|#define .*\\\n.*\bfriend\b)", text.rstrip("\n")):
        if body.startswith("namespace shape"):
            scope = "shape::"
        condition: tuple[frozenset[str], ...] = ()
        if marker := _CONDITION.match(body):
            condition = tuple(frozenset(words.split("|")) for words in marker[1].split())
            body = body[marker.end() :]
        code = _COMMENT.sub("", body)
        names = [] if condition else _DEFINITION.findall(code)
        defines = frozenset(scope + "".join(groups) for groups in names)
        uses = frozenset(
            _references({tuple(name.split("::")) for name in _NAME.findall(code)})
            | set(_CAPITALISED.findall(code))
        )
        yield _Paragraph(file, body, defines, uses, condition)


@functools.cache
def _definitions() -> Mapping[str, list[_Paragraph]]:
    definitions = defaultdict(list)
    for paragraphs in _files().values():
        for paragraph in paragraphs:
            for name in paragraph.defines:
                definitions[name].append(paragraph)
    return dict(definitions)


def _reach(names: set[str], words: set[str]) -> set[_Paragraph]:
    conditional = [p for paragraphs in _files().values() for p in paragraphs if p.condition]
    kept: set[_Paragraph] = set()
    while True:
        found = {p for name in names for p in _definitions().get(name, ())}
        found |= {p for p in conditional if all(_occurs(group, words) for group in p.condition)}
        found -= kept
        if not found:
            return kept
        kept |= found
        names = {name for paragraph in found for name in paragraph.uses}
        words = words | names


def _occurs(group: frozenset[str], words: set[str]) -> bool:
    starts = tuple(each[:-1] for each in group if each.endswith("*"))
    return bool(group & words or (starts and any(word.startswith(starts) for word in words)))


def _assemble(file: str, kept: set[_Paragraph], files: set[str]) -> str:
    paragraphs = [p for p in _files()[file] if p in kept or not (p.defines or p.condition)]
    text = "\n\n".join(p.text for p in paragraphs) + "\n"
    text = re.sub(
        r'(?:^#include "port/.*\n)+',
        lambda block: "".join(f'#include "{h}"\n' for h in sorted(_present(block[0], files))),
        text,
        flags=re.MULTILINE,
    )
    text = re.sub(r"\n{3,}", "\n\n", text)
    while _EMPTY_FRAME.search(text):
        text = _EMPTY_FRAME.sub("", text)
    return text.rstrip("\n") + "\n"


def _present(text: str, files: set[str]) -> set[str]:
    """The headers that the text includes, each one left out replaced by those that it includes."""
    headers: set[str] = set()
    for header in _INCLUDE.findall(text):
        if header in files:
            headers.add(header)
        else:
            headers |= _present("".join(p.text + "\n" for p in _files()[header]), files)
    return headers
