"""Writes ``docs/supported-cpp.md``: ``python -m porter.rules.cpp_docs > docs/supported-cpp.md``."""

from __future__ import annotations

import itertools
import sys

from porter.model.op import Op
from porter.resources import render
from porter.rules.cpp.table import load_cpp_rules


def support_page() -> str:
    rules = load_cpp_rules().rules
    functions = {(rule.name, rule.parameters[1:]) for rule in rules if rule.self_first}
    sections = []
    for subject, group in itertools.groupby(rules, key=lambda rule: rule.subject):
        rows = [
            (_torch(rule, (rule.name, rule.parameters) in functions), _paddle(rule), _note(rule))
            for rule in group
            if not rule.self_first
        ]
        sections.append((subject, [[cell.replace("|", "\\|") for cell in row] for row in rows]))
    count = sum(len(rows) for _, rows in sections)
    return render("docs/supported-cpp.md.j2", sections=sections, count=count)


def _torch(rule: Op, also_function: bool) -> str:
    listed = ", ".join(_parameter(p.type, p.name, p.default) for p in rule.parameters)
    if rule.kind in ("type", "constant") or (rule.kind == "macro" and not listed):
        return f"`{rule.name}`"
    owner = f"{rule.owner}::" if rule.owner else ""
    call = f"`{owner}{rule.name}{'<…>' if rule.template else ''}({listed})`"
    return call + (" †" if also_function else "")


def _parameter(kind: str, name: str, default: str | None) -> str:
    text = f"{kind} {name}".strip()
    return f"[{text}]" if default else text


def _paddle(rule: Op) -> str:
    return " or ".join(f"`{pattern}`" for pattern in rule.paddle)


def _note(rule: Op) -> str:
    return " ".join(filter(None, [rule.note, "Needs CUDA." if rule.cuda else ""]))


if __name__ == "__main__":
    sys.stdout.write(support_page())
