"""The layering that docs/architecture.md describes."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from porter.diagnostics import reference_page

ROOT = Path(__file__).parent.parent
STAGES = ["rules", "read", "analyze", "emit", "build", "verify"]
# Modules that drive the stages. All other top-level modules are shared, and import no stage.
DRIVERS = {"__init__", "__main__", "cli", "conversion", "pipeline", "doctor", "loading"}
MODULES = sorted((ROOT / "porter").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part(path):
    return path.relative_to(ROOT / "porter").parts[0].removesuffix(".py")


def level(name):
    return STAGES.index(name) if name in STAGES else len(STAGES) if name in DRIVERS else -1


def test_imports_run_one_way():
    backwards = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in MODULES
        for name in imports(path)
        if name.startswith("porter.") and level(name.split(".")[1]) > level(part(path))
    ]
    assert backwards == []


@pytest.mark.parametrize(
    ("library", "allowed"),
    [("clang", "read/"), ("torch", "verify/workers/"), ("paddle", "verify/workers/|builder.py")],
)
def test_heavy_libraries_stay_behind_one_boundary(library, allowed):
    users = [
        path.relative_to(ROOT / "porter").as_posix()
        for path in MODULES
        if any(name.split(".")[0] == library for name in imports(path))
    ]
    assert users
    assert [user for user in users if not re.match(allowed, user)] == []


def test_the_command_line_starts_without_heavy_imports():
    script = "import sys, porter.cli; print(*sorted(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"clang", "libcst", "numpy", "torch", "paddle"} & set(loaded)


def test_the_architecture_page_names_every_part():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    parts = {part(path) for path in MODULES} - {"__init__", "__main__"}
    assert [name for name in sorted(parts) if not re.search(rf"`{name}(\.py|/)`", page)] == []
    for name in re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", page):
        assert any((folder / name).exists() for folder in (ROOT, ROOT / "porter")), name


def test_the_diagnostics_page_is_current():
    assert (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8") == reference_page()


def test_links_between_pages_resolve():
    broken = []
    for page in (*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")):
        prose = re.sub(
            r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            text = target.read_text(encoding="utf-8") if target.is_file() else ""
            headings = re.findall(r"^#+ (.*)", text.lower(), flags=re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
