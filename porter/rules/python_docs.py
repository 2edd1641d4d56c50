"""Prints ``docs/supported-python.md``: ``python -m porter.rules.python_docs``."""

from __future__ import annotations

from porter.resources import render
from porter.rules.python.table import TORCH_VERSION, load_python_rules


def support_page() -> str:
    rows = sorted(load_python_rules().rows, key=lambda row: row.torch[0].lower())
    tested = sum(bool(row.sample) for row in rows)
    return render("python/supported.md.j2", rows=rows, tested=tested, version=TORCH_VERSION)


if __name__ == "__main__":
    print(support_page(), end="")
