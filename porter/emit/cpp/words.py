"""The names that a C++ text uses, which decide its helpers and its includes."""

from __future__ import annotations

from porter.model.tokens import Tokens

Names = set[tuple[str, ...]]  # each as its parts; the last is ## where a macro completes it


def qualified_names(tokens: Tokens) -> Names:
    names, parts = set(), []
    for index, token in enumerate(tokens.items):
        if token.kind == "name":
            parts.append(token.text)
            following = tokens[index + 1].text
            if following != "::" or tokens[index + 2].kind != "name":
                names.add((*parts, *["##"] * (following == "##")))
                parts = []
    return names


def included(tokens: Tokens) -> dict[int, str]:
    """The header of each ``#include``, by the index of its ``#``."""
    return {
        first: tokens.source(first + 2, last)[1:-1]
        for first, last in tokens.directives.items()
        if tokens[first + 1].text == "include" and tokens[first + 2].kind != "name"
    }


def is_ported(tokens: Tokens, index: int) -> bool:
    """Whether one of Paddle's or the helpers' names starts at this token."""
    text = tokens[index].text
    if text in ("port", "paddle"):
        return tokens[index + 1].text == "::"
    return tokens[index].kind == "name" and text.partition("_")[0] in ("PD", "PORT")
