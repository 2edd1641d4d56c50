"""The C++ statements that lowering produces, with pruning and layout."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace


@dataclass
class Line:
    text: str
    defines: str | None = None  # if set, the line is dropped when nothing reads this variable
    replay: bool = False  # cheap, and a function of the operator's inputs alone
    comment: bool = False
    effect: str | None = None  # what stays in its place when it is dropped


@dataclass
class Branch:
    condition: str
    replay: bool
    then: list[Line | Branch] = field(default_factory=list)
    otherwise: list[Line | Branch] = field(default_factory=list)


Block = list[Line | Branch]

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|//.*|(?:\.|::)\w+|(\w+)')
_DECLARATION = re.compile(r"(?:const )?[\w:<>]+ (\w+)(?: =|;|\{\};)")


def identifiers(lines: Iterable[str]) -> set[str]:
    """The unqualified names that C++ text mentions."""
    return {name for line in lines for name in _TOKEN.findall(line) if name}


def count(text: str, name: str) -> int:
    return _TOKEN.findall(text).count(name)


def renamed(text: str, names: Mapping[str, str]) -> str:
    return _TOKEN.sub(lambda match: names.get(match[1] or "", match[0]), text)


def replayed(block: Block) -> Block:
    """The statements of a forward pass that its backward pass can repeat."""
    return [
        item
        if isinstance(item, Line)
        else replace(item, then=replayed(item.then), otherwise=replayed(item.otherwise))
        for item in block
        if item.replay
    ]


def prune(block: Block, live: set[str]) -> Block:
    """Drops what no later statement reads. Adds the names that remain in use to ``live``."""
    kept: Block = []
    for item in reversed(block):
        if isinstance(item, Branch):
            item = replace(item, then=prune(item.then, live), otherwise=prune(item.otherwise, live))
            if not has_code(item.then) and not has_code(item.otherwise):
                kept += reversed(item.then + item.otherwise)  # its comments
                continue
            live |= identifiers([item.condition])
        else:
            if item.defines is not None and item.defines not in live:
                if item.effect is None:
                    continue
                item = Line(item.effect)
            live |= identifiers([item.text])
        kept.append(item)
    return kept[::-1]


def declares(block: Block, code: str) -> bool:
    """Whether the block declares a variable that the expression names."""
    declared = (_DECLARATION.match(item.text) for item in block if isinstance(item, Line))
    return bool({match[1] for match in declared if match} & identifiers([code]))


def inlined(block: Block, temporaries: Collection[str], later: Iterable[str]) -> Block:
    """Moves each temporary that is read once into the statement that reads it."""
    text = "\n".join([*layout(block), *later])
    single = {name for name in temporaries if count(text, name) == 2}
    return _inline(block, single)


def _inline(block: Block, single: set[str]) -> Block:
    result: Block = []
    for item in block:
        if isinstance(item, Branch):
            then, otherwise = _inline(item.then, single), _inline(item.otherwise, single)
            result.append(replace(item, then=then, otherwise=otherwise))
            continue
        # Only the directly preceding definitions move, so that none passes a write.
        while result and isinstance(last := result[-1], Line) and last.defines in single:
            value = last.text.partition(f"auto {last.defines} = ")[2].removesuffix(";")
            if (
                not value
                or last.effect
                or last.defines not in identifiers([item.text])
                or "?" in value
            ):
                break
            item = replace(item, text=renamed(item.text, {last.defines or "": value}))
            result.pop()
        result.append(item)
    return result


def has_code(block: Block) -> bool:
    return any(isinstance(item, Branch) or not item.comment for item in block)


def layout(block: Block) -> list[str]:
    lines: list[str] = []
    for item in block:
        if isinstance(item, Line):
            lines.append(item.text)
            continue
        condition, then, otherwise = item.condition, item.then, item.otherwise
        if not has_code(then):
            condition, then, otherwise = negated(condition), otherwise, []
        lines += [f"if ({bare(condition)}) {{", *(f"  {line}" for line in layout(then))]
        if has_code(otherwise):
            lines += ["} else {", *(f"  {line}" for line in layout(otherwise))]
        lines.append("}")
    return lines


def negated(code: str) -> str:
    return code[1:] if code.startswith("!") else f"!{code}"


def bare(code: str) -> str:
    """An expression without its outer parentheses. Compound expressions always carry them."""
    if not code.startswith("("):
        return code
    depth = 0
    for position, char in enumerate(re.sub(r'"(?:\\.|[^"\\])*"', lambda m: "_" * len(m[0]), code)):
        depth += (char == "(") - (char == ")")
        if depth == 0:
            return code[1:-1] if position == len(code) - 1 else code
    return code
