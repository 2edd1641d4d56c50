"""Blank lines and line breaks in a rewritten wrapper."""

from __future__ import annotations

import ast
from collections.abc import Collection

from porter.rules.python.table import GAP

REMOVED = "__removed_import__"
"""A statement that holds the place of an import until ``tidy`` deletes it."""

_WIDTH = 100


def first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def is_removed(statement: ast.AST) -> bool:
    value = getattr(statement, "value", None) if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Name) and value.id == REMOVED


def tidy(text: str) -> str:
    """Deletes the marks of removed lines, and evens out the blank lines that this leaves."""
    tree = ast.parse(text)
    lines: list[str | None] = list(text.split("\n"))
    quoted: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            quoted.update(range(node.lineno, node.end_lineno or 0))
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if not isinstance(block, list):
                continue
            for statement in filter(is_removed, block):
                lines[statement.lineno - 1] = None
            if block and node is not tree and all(map(is_removed, block)):
                indent = text.split("\n")[block[0].lineno - 1][: block[0].col_offset]
                lines[block[0].lineno - 1] = f"{indent}pass"
    _join_imports(tree, lines)
    blocks = (ast.FunctionDef, ast.ClassDef)
    wide = {first_line(s) - 1 for s in tree.body if isinstance(s, blocks)}
    wide |= {
        first_line(after) - 1
        for before, after in zip(tree.body, tree.body[1:], strict=False)
        if isinstance(before, blocks)
    }
    for row in sorted(wide):  # the blank lines go above the comments
        while row and (lines[row - 1] or "").startswith("#") and lines[row - 1] != GAP:
            wide.discard(row)
            wide.add(row := row - 1)
    result: list[str] = []
    blank = False
    for row, line in enumerate(lines):
        if line is None or line.strip() == GAP:
            continue
        if row in quoted or line.strip():
            if result and row not in quoted:
                result += [""] * (2 if row in wide else blank)
            result.append(line)
        blank = row not in quoted and not line.strip()
    return "".join(f"{line}\n" for line in result)


def _join_imports(tree: ast.Module, lines: list[str | None]) -> None:
    """Makes one statement of neighbouring ``from . import x`` lines."""
    first = None
    for node in tree.body:
        line = lines[node.lineno - 1]
        if line is None:
            continue
        plain = isinstance(node, ast.ImportFrom) and not node.module and line == ast.unparse(node)
        head, _, names = line.partition(" import ")
        if not plain or " as " in line:
            first = None
        elif first is not None and (joined := lines[first] or "").startswith(f"{head} import "):
            lines[first], lines[node.lineno - 1] = f"{joined}, {names}", None
        else:
            first = node.lineno - 1


def wrap_lines(text: str, original: Collection[str]) -> str:
    """Lays out the statements that rewriting left too long or badly aligned."""
    lines = text.split("\n")
    simple = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr, ast.ImportFrom)
    statements = [node for node in ast.walk(ast.parse(text)) if isinstance(node, simple)]
    for node in sorted(statements, key=lambda node: -node.lineno):
        rows = lines[node.lineno - 1 : node.end_lineno]
        indent = rows[0][: node.col_offset]
        changed = [row for row in rows if row not in original]
        shifted = len(rows) > 1 and rows[0] in changed and not rows[0].endswith("(")
        if indent.strip() or not (shifted or any(len(row) > _WIDTH for row in changed)):
            continue
        flat = " ".join(row.strip().removesuffix("\\").strip() for row in rows)
        flat = flat.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        laid_out = _broken(flat, indent)
        try:  # comments and strings can make a statement unfit for this
            same = ast.dump(ast.parse("\n".join(laid_out).lstrip()).body[0]) == ast.dump(node)
        except SyntaxError:
            same = False
        if same and "#" not in flat:
            lines[node.lineno - 1 : node.end_lineno] = laid_out
    return "\n".join(lines)


def _broken(text: str, indent: str) -> list[str]:
    """Breaks a line inside its longest outer brackets, until its parts fit."""
    if len(indent + text) <= _WIDTH:
        return [indent + text]
    if text.startswith("from ") and "(" not in text:
        text = text.replace(" import ", " import (") + ")"
    groups: list[list[int]] = []  # of each outer bracket: where it opens, its commas, its end
    depth, quote = 0, ""
    for position, character in enumerate(text):
        if quote or character in "'\"":
            quote = "" if character == quote else quote or character
        elif character in "([{":
            groups += [[position]] * (depth == 0)
            depth += 1
        elif character in ",)]}":
            if depth == 1:
                groups[-1].append(position)
            depth -= character != ","
    marks = max(groups, key=lambda group: group[-1] - group[0], default=[0])
    if marks[-1] - marks[0] < 20:
        return [indent + text]
    inner, inside = indent + "    ", text[marks[0] + 1 : marks[-1]]
    if len(inner + inside) <= _WIDTH or len(marks) == 2:
        middle = _broken(inside, inner)
    else:
        items = (text[a + 1 : b].strip() for a, b in zip(marks, marks[1:], strict=False))
        middle = [line for item in items if item for line in _broken(f"{item},", inner)]
    return [indent + text[: marks[0] + 1], *middle, indent + text[marks[-1] :]]
