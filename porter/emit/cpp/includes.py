"""Replaces a file's torch includes with the headers that its ported text needs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from porter.emit.cpp.helpers import choose
from porter.emit.cpp.words import Names, included
from porter.model.headers import header_family
from porter.model.native import Edit
from porter.model.tokens import Tokens

# torch's headers bring in much of the standard library, and sources come to rely on that.
_STANDARD = {
    "algorithm": r"std::(min|max|(stable_|partial_)?sort|fill|copy|find|\w+_element|reverse)",
    "any": r"std::any(_cast)?",
    "array": r"std::array",
    "atomic": r"std::atomic(_\w+)?",
    "bitset": r"std::bitset",
    "cassert": r"assert",
    "cfloat": r"(FLT|DBL)_(MAX|MIN|EPSILON)",
    "chrono": r"std::chrono::.*",
    "climits": r"U?(INT|LONG)_(MAX|MIN)",
    "cmath": r"(std::)?(sqrt|exp|log|pow|floor|ceil|fabs|round|cos|sin|isnan)f?|INFINITY|M_PI",
    "complex": r"std::complex",
    "condition_variable": r"std::condition_variable",
    "cstdint": r"(std::)?u?int(8|16|32|64|ptr)_t",
    "cstdio": r"f?printf",
    "cstring": r"(std::)?mem(cpy|set)",
    "deque": r"std::deque",
    "filesystem": r"std::filesystem::.*",
    "fstream": r"std::[io]?fstream",
    "functional": r"std::(function|greater|less|multiplies)",
    "future": r"std::(future|promise|async)",
    "iomanip": r"std::set(w|precision|fill)",
    "iostream": r"(std::)?c(out|err)",
    "iterator": r"std::(back_inserter|distance|advance)",
    "limits": r"(std::)?numeric_limits",
    "list": r"std::list",
    "map": r"std::map",
    "memory": r"std::(make_|)(unique|shared)(_ptr)?",
    "mutex": r"std::((recursive_)?mutex|lock_guard|(unique|scoped)_lock|call_once|once_flag)",
    "numeric": r"std::(iota|accumulate|partial_sum)",
    "optional": r"std::(optional|nullopt)",
    "queue": r"std::(priority_)?queue",
    "random": r"std::(mt19937(_64)?|random_device|default_random_engine|\w+_distribution)",
    "regex": r"std::(regex\w*|smatch)",
    "set": r"std::set",
    "shared_mutex": r"std::shared_(mutex|lock)",
    "sstream": r"std::[io]?stringstream",
    "stack": r"std::stack",
    "stdexcept": r"std::(runtime_error|invalid_argument)",
    "string": r"std::(string|to_string)",
    "string_view": r"std::string_view",
    "thread": r"std::(thread|this_thread)(::.*)?",
    "tuple": r"std::(tuple|make_tuple|tie)",
    "type_traits": r"std::(is_same|enable_if|conditional|decay)(_[tv])?",
    "unordered_map": r"std::unordered_map",
    "unordered_set": r"std::unordered_set",
    "variant": r"std::(variant|visit|holds_alternative)",
    "vector": r"(std::)?vector",
}
_WITH_DEVICE = "algorithm cassert cfloat climits cmath cstdint cstdio iostream limits string vector"
_IMPLIED = {
    "port/device.h": _WITH_DEVICE.split(),
    "port/tensor.h": f"{_WITH_DEVICE} functional map memory optional sstream tuple".split(),
}
_C_NAMES = {"cassert", "cfloat", "climits", "cmath", "cstdint", "cstdio", "cstring"}


def include_edits(
    tokens: Tokens, names: Names, own: Sequence[str], relied_on_torch: bool
) -> list[Edit]:
    """``own`` lists the includes that name the project's files, however like torch's they look."""
    lines = included(tokens)
    torch = [i for i, name in lines.items() if name not in own and header_family(name) == "torch"]
    wanted = [f'"{name}"' for name in choose.includes(names)]
    if not wanted and any(re.search("cuda|THC", lines[index]) for index in torch):
        wanted = ['"port/device.h"']  # for the CUDA runtime, which these bring in
    if relied_on_torch:
        implied = [name for header in wanted for name in _IMPLIED.get(header.strip('"'), ())]
        wanted = [*_standard(names, [*lines.values(), *implied]), *wanted]
    elif not wanted:  # older standard libraries brought this along with any other header
        qualified = {name for name in names if name[0] == "std"}
        wanted = [each for each in _standard(qualified, [*lines.values()]) if each == "<cstdint>"]
    block = "".join(f"#include {header}\n" for header in wanted)
    edits = [Edit(*_line(tokens, index), "") for index in torch]
    head = _head(tokens)
    if torch and torch[0] in head:
        edits[0] = edits[0]._replace(text=block)
    elif block:
        opening = [index for index in head if index in lines]
        if opening:
            offset = _line(tokens, opening[-1])[1]
        else:
            after = tokens.directives[head[-1]] + 1 if head else 0
            offset, block = _start_of_comment(tokens, after), block + "\n"
        edits.append(Edit(offset, offset, block))
    return edits


def _standard(used: Names, included: Sequence[str]) -> list[str]:
    words = {"::".join(name) for name in used}
    return [
        f"<{header}>"
        for header, names in _STANDARD.items()
        if header not in included
        and not (header in _C_NAMES and f"{header[1:]}.h" in included)
        and any(map(re.compile(names).fullmatch, words))
    ]


def _head(tokens: Tokens) -> list[int]:
    """The include guard and the includes that open the file."""
    head, index = [], 0
    while tokens[index].directive == index:
        word, last = tokens[index + 1].text, tokens.directives[index]
        is_guard = word == "ifndef" and tokens[last + 2].text == "define"
        if is_guard and tokens[last + 3].text == tokens[last].text and _encloses(tokens, index):
            head.append(index)
            index = last + 1
        elif word not in ("include", "pragma"):
            break
        head.append(index)
        index = tokens.directives[index] + 1
    return head


def _encloses(tokens: Tokens, opening: int) -> bool:
    """Whether this conditional lasts to the end of the file."""
    depth = 0
    for first, last in tokens.directives.items():
        if first >= opening:
            word = tokens[first + 1].text
            depth += word.startswith("if") - (word == "endif")
            if depth == 0:
                return last == len(tokens) - 1
    return False


def _line(tokens: Tokens, directive: int) -> tuple[int, int]:
    """The span of a preprocessor line, with its line end unless a block comment runs over that."""
    start = tokens[directive].start
    end = tokens[tokens.directives[directive]].end
    indent = len(tokens.text[:start]) - len(tokens.text[:start].rstrip(" \t"))
    rest = re.compile(r"[ \t]*(//.*|/\*.*?\*/[ \t]*)?\n").match(tokens.text, end)
    return start - indent, rest.end() if rest else end


def _start_of_comment(tokens: Tokens, index: int) -> int:
    """Where the token's line starts, or the comment on it unless that opens the file."""
    start = tokens[index - 1].end if index else 0
    gap = tokens.text[start : tokens[index].start]
    if index == 0 or "/*" in gap:
        return tokens[index].start
    blank = re.search(r".*\n\s*\n|.*?\n", gap, re.DOTALL)
    return start + blank.end() if blank else tokens[index].start
