"""The layering that docs/architecture.md describes."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from porter.diagnostics import reference_page

ROOT = Path(__file__).parent.parent
# Each part imports only from itself and from those before it.
ORDER = "resources progress diagnostics model rules read analyze lower emit build verify pipeline"
PARTS = [*ORDER.split(), "api", "__init__", "cli", "__main__"]
MODULES = sorted((ROOT / "porter").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part(path):
    return path.relative_to(ROOT / "porter").parts[0].removesuffix(".py")


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def imported():
    """The files of porter that each file imports, inside functions too."""
    files = {module_name(path): path for path in MODULES}
    return {
        path: {
            files.get(name) or files[name.rpartition(".")[0]]
            for name in imports(path)
            if name.startswith("porter.")
        }
        for path in MODULES
    }


def test_imports_run_one_way(imported):
    backwards = [
        f"{module_name(path)} imports {module_name(other)}"
        for path, others in imported.items()
        for other in others
        if PARTS.index(part(other)) > PARTS.index(part(path))
    ]
    assert backwards == []


def test_there_is_no_import_cycle(imported):
    assert len(list(graphlib.TopologicalSorter(imported).static_order())) == len(MODULES)


def test_no_three_files_share_a_prefix():
    prefixes = Counter((path.parent, path.stem.partition("_")[0]) for path in MODULES)
    assert [key for key, count in prefixes.items() if count > 2] == []


@pytest.mark.parametrize(
    ("library", "allowed"),
    [
        ("clang", "read/"),
        ("torch", "verify/workers/"),
        ("paddle", "verify/workers/|build/driver.py"),
    ],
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
