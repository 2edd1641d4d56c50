"""Identifiers and literals that are safe in C++, in Python and in Paddle's registry."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable

_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """alignas alignof asm auto bitand bitor bool case catch char compl const constexpr decltype
        default delete do double enum errno explicit export extern false float friend goto inline
        int int64_t linux long mutable namespace new noexcept nullptr operator paddle port private
        protected public register short signed sizeof static std stderr stdin stdout struct
        switch template this throw true typedef typeid typename union unix unsigned using virtual
        void volatile xor""",
    )
).union(keyword.kwlist)


class Names:
    """Hands out distinct names. They are lower case because Paddle folds the case of operands."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self.stems: dict[str, str] = {}  # of each name that was handed out

    def fresh(self, wanted: str) -> str:
        stem = canonical_name(wanted).strip("_") or "value"
        if stem[0].isdigit() or stem in _RESERVED:
            stem = f"the_{stem}"
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        self.stems[name] = stem
        return name


def snake_case(name: str) -> str:
    return re.sub(
        r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name
    ).lower()


def operator_name(package: str, function: str) -> str:
    """A name that no built-in operator has, and that Paddle does not take for a gradient's."""
    stem = function if function.startswith(package.lower()) else f"{package}_{function}"
    stem = canonical_name(stem).strip("_")
    return re.sub(r"^(?=\d)", "op_", stem).replace("_grad", "_dgrad") + "_op"


def is_python_name(name: str) -> bool:
    """pybind takes any text as a function's name, but only ``getattr`` reaches the others."""
    return name.isidentifier() and not keyword.iskeyword(name)


def cpp_string(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode("utf-8", "replace")
    )
    return '"' + "".join(escaped).replace("\\042", '\\"') + '"'


def cpp_comment(text: str) -> str:
    """One line of comment. A closing backslash would swallow the next line."""
    return "// " + " ".join(text.split()).rstrip("\\ ")


def canonical_name(name: str) -> str:
    """One spelling for names that differ only in case and separators, which pip takes for one."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower())
