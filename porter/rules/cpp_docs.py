"""Writes ``docs/supported-cpp.md``: ``python -m porter.rules.cpp_docs > docs/supported-cpp.md``."""

from __future__ import annotations

from porter.resources import render
from porter.rules.cpp.table import load_cpp_rules


def support_page() -> str:
    rules = load_cpp_rules().rules
    functions = {(rule.name, rule.parameters[1:]) for rule in rules if rule.self_first}
    rules = tuple(rule for rule in rules if not (rule.self_first or rule.derived))
    return render("docs/supported-cpp.md.j2", rules=rules, functions=functions, count=len(rules))


if __name__ == "__main__":
    print(support_page(), end="")
