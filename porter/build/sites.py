"""Finds and marks the places in a port's C++ that some case ought to reach."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from porter.build import emulation
from porter.build.staging import Mark
from porter.build.tokens import Tokens

GLUE = "csrc/port_ops.cc"


@dataclass(frozen=True)
class _Definition:
    """A function, a macro or another declaration outside any function."""

    name: str
    start: int
    end: int


def is_own(name: str) -> bool:
    """Whether a file of a package came from the original's C++ or CUDA."""
    return name.startswith("csrc/") and name != GLUE and not name.startswith("csrc/port/")


def mark(files: Mapping[str, Tokens], operators: Collection[str], kernels: bool) -> list[Mark]:
    """Changes the tokens' output. A site's number is its place in the result.

    Only with ``kernels`` do the marks in them run, since those on a GPU cannot reach the list.
    """
    files = {name: files[name] for name in sorted(files) if is_own(name) or name == GLUE}
    definitions = {name: list(_definitions(tokens)) for name, tokens in files.items()}
    reach = _reach(files, definitions, operators)
    indirect = _kernels_used_as_values(files)
    marks: list[Mark] = []
    for file, tokens in files.items():
        starts = [each.start for each in definitions[file]]
        for kind, name, first, last in _places(file, tokens, indirect):
            owner = definitions[file][bisect.bisect(starts, first) - 1]
            in_macro = tokens[owner.start] == "#"
            site = f"PORTER_SITE({len(marks)}, {'__LINE__' if in_macro else 0})"
            if kind != "kernel":
                tokens.output[first] = f"({site}, {tokens.output[first]}"
                tokens.output[last] += ")"
            elif kernels:
                tokens.output[last] += f" {site};"
            users = frozenset(each for each in operators if owner.name in reach[each])
            condition = _condition(tokens, owner.start, first)
            marks.append(Mark(kind, name, file, tokens.lines[first], condition, users))
    return marks


def _places(
    file: str, tokens: Tokens, indirect: Collection[str]
) -> Iterator[tuple[Literal["launch", "kernel", "bound function"], str, int, int]]:
    for opener, closer in emulation.launches(tokens):
        start = tokens.postfix_start(opener - 1)
        if tokens[last := tokens.partner(closer + 3)]:
            yield "launch", tokens.text(start, opener), start, last
    for index in tokens.find("__global__"):
        body = next((i for i in range(index, len(tokens)) if tokens[i] in ";{"), index)
        if tokens[body] == "{" and (name := emulation.kernel_name(tokens, index)) in indirect:
            yield "kernel", name, index, body
    for index in tokens.find("::") if file == GLUE else ():  # it calls them by their full names
        end = index
        while tokens[end] == "::" and tokens[end + 1].isidentifier():
            end += 2
        is_global = tokens[index - 1] in ("return", *"(){};,=?:")
        if is_global and end > index and tokens[end] == "(":
            yield "bound function", tokens.text(index + 1, end), index, tokens.partner(end)


def _kernels_used_as_values(files: Mapping[str, Tokens]) -> set[str]:
    """The kernels that go into a macro or a pointer, so that no launch names them."""
    declared: dict[str, int] = defaultdict(int)
    for tokens in files.values():
        for index in tokens.find("__global__"):
            declared[emulation.kernel_name(tokens, index)] += 1
        for opener, _ in emulation.launches(tokens):
            for word in tokens.words[tokens.postfix_start(opener - 1) : opener]:
                declared[word] += 1
    for tokens in files.values():
        for word in tokens.words:
            if word in declared:
                declared[word] -= 1
    return {name for name, count in declared.items() if count < 0}


def _definitions(tokens: Tokens) -> Iterator[_Definition]:
    start = index = 0
    while index < len(tokens):
        word = tokens[index]
        if word == "#" and index == start:
            index += 1
            while index < len(tokens) and not tokens.starts_line(index):
                index += 1
            yield _Definition(tokens[start + 2] * (tokens[start + 1] == "define"), start, index)
            start = index
            continue
        opens_scope = word == "{" and (tokens[start] == "namespace" or tokens[index - 1] == '"C"')
        if word in ("(", "[", "{") and not opens_scope:
            index = tokens.partner(index)
        index += 1
        if word in (";", "{", "}"):
            yield _Definition(_defined_name(tokens, start, index), start, index)
            start = index
    yield _Definition("", start, index)


def _defined_name(tokens: Tokens, start: int, end: int) -> str:
    """For ``REGISTER(name, function)``, the name: what calls it may run the function."""
    for index in range(start, end):
        if tokens[index] in ("struct", "class") and tokens[index + 2] in ("{", ":", "final"):
            return tokens[index + 1]
        if tokens[index + 1] in ("(", "=") and tokens[index].isidentifier():
            is_macro = index == start and tokens[index].isupper()
            if not tokens[index].startswith("__") and tokens[index - 1] not in (
                "typename",
                "class",
            ):
                return tokens[index + 2 * is_macro]
    return ""


def _reach(
    files: Mapping[str, Tokens],
    definitions: Mapping[str, list[_Definition]],
    operators: Collection[str],
) -> dict[str, set[str]]:
    uses: dict[str, set[str]] = defaultdict(set)
    for file, tokens in files.items():
        for each in definitions[file]:
            words = tokens.words[each.start : each.end]
            if any(word.endswith(' is not ported"') for word in words):  # a stub has its comment
                words += re.findall(r"\w+", "".join(tokens.gaps[each.start : each.end]))
            uses[each.name].update(words)
    uses.pop("", None)
    reach = {}
    for operator in operators:
        found = [operator]
        for name in found:
            found += (uses.get(name, set()) & uses.keys()).difference(found)
        reach[operator] = set(found)
    return reach


def _condition(tokens: Tokens, start: int, site: int) -> str:
    for index in range(site - 1, start, -1):
        if tokens[index] == "if" and tokens[index + 1] == "(" and tokens[index - 1] != "#":
            return tokens.text(index, tokens.partner(index + 1) + 1)
        if tokens[index] == "case" and ":" in tokens.words[index:site]:
            return tokens.text(index, tokens.words.index(":", index))
    return ""
