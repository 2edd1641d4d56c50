"""Breaks long lines of generated code."""

from __future__ import annotations

import re

from porter.model.tokens import Tokens

WIDTH = 100


def _outermost_list(line: str) -> tuple[int, list[int], int] | None:
    """The longest bracketed list that is nested least: its opening, its commas and its closing."""
    stack: list[tuple[int, list[int]]] = []
    found = []
    for _, piece, position, _, directive in Tokens(line).items:
        if directive >= 0:
            break
        if piece in ("(", "[", "{"):
            stack.append((position, []))
        elif piece == "," and stack:
            stack[-1][1].append(position)
        elif piece in (")", "]", "}") and stack:
            opening, commas = stack.pop()
            if position - opening > (0 if commas else 30):
                found.append((-len(stack), position - opening, opening, commas, position))
    return max(found)[2:] if found else None


def _parts(line: str, opening: int, commas: list[int], closing: int) -> list[str]:
    bounds = [opening, *commas, closing]
    return [line[a + 1 : b].strip() for a, b in zip(bounds, bounds[1:], strict=False)]


def wrap_cpp(line: str) -> list[str]:
    """Continues a list on further lines, indented by four, filling each."""
    found = _outermost_list(line) if len(line) > WIDTH else None
    if found is None:
        return [line]
    opening, commas, closing = found
    while not commas and line[opening + 1] in "{" and line[closing - 1] == "}":
        inner = _outermost_list(line[opening + 1 : closing])
        if inner is None or inner[0] != 0:
            break
        commas = [opening + 1 + comma for comma in inner[1]]
        opening, closing = opening + 1, closing - 1
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    parts = _parts(line, opening, commas, closing)
    parts = [f"{part}," for part in parts[:-1]] + [parts[-1] + line[closing:]]
    # A brace that opens the line keeps its first item beside it.
    alone = line[: opening + 1].strip() == "{" and opening + len(parts[0]) < WIDTH
    indent = indent[:-3] if alone else indent
    lines = [(line[: opening + 1] if alone else indent) + parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + 1 + len(part) <= WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(indent + part)
    if alone:
        return [lines[0], *(piece for each in lines[1:] for piece in wrap_cpp(each))]
    return [line[: opening + 1], *(piece for each in lines for piece in wrap_cpp(each))]


def wrap_python(line: str, width: int = WIDTH) -> list[str]:
    """Gives each member of a list its own line, as Black does."""
    found = _outermost_list(line) if len(line) > width else None
    if found is None:
        return [line]
    opening, commas, closing = found
    indent = " " * (len(line) - len(line.lstrip()))
    is_call = line[opening] != "(" or re.search(r"[\w\])]$", line[:opening])
    comma = "," if commas or is_call else ""
    parts = [part for part in _parts(line, opening, commas, closing) if part]
    inner = [piece for part in parts for piece in wrap_python(f"{indent}    {part}{comma}", width)]
    return [line[: opening + 1], *inner, indent + line[closing:]]
