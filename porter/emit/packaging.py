"""The files that build and install a port."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any

from porter.model.manifest import Manifest
from porter.resources import render

_HOSTED = re.compile(
    r"#\s*include\s*[<\"](.*/)?(cublas|cufft|curand|cusolver|cusparse|cudnn|nvrtc|nccl)"
)
_CUDA_HEADER = re.compile(
    r"#\s*include\s*[<\"](cublasLt|cublas|cufft|cusolver|cusparse|curand(?=\.))"
)
_FOR_LIBRARIES = "  # libraries"  # ends the driver's lines that only a port with libraries needs


def emit_packaging(manifest: Manifest, package_files: Mapping[str, str]) -> dict[str, str]:
    package = manifest.package
    # Distribution names are ASCII, and begin and end with a letter or digit.
    distribution = package.encode("ascii", "ignore").decode().strip("_").replace("_", "-")
    files = {
        "pyproject.toml": render(
            "package/pyproject.toml.j2", package=package, distribution=distribution or "custom"
        )
    }
    if manifest.extensions:
        links = bool(re.search("link_flags|-fopenmp", package_files.get("build.json", "")))
        links = links or any(map(_HOSTED.search, package_files.values()))
        files[f"{package}/_build.py"] = driver_text(links)
        files["setup.py"] = render("package/setup.py.j2", package=package)
    return files


def linked_libraries(
    build: Mapping[str, Any], files: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """The link flags for every build, and those for CUDA's libraries."""
    hosted = (name for text in files.values() for name in _CUDA_HEADER.findall(text))
    flags = dict.fromkeys([*build.get("link_flags", ()), *(f"-l{name}" for name in hosted)])
    cuda = [flag for flag in flags if flag.startswith(("-lcu", "-lnv")) and flag != "-lcurl"]
    return [flag for flag in flags if flag not in cuda], cuda


def driver_text(links: bool) -> str:
    text = resources.files("porter").joinpath("build/driver.py").read_text(encoding="utf-8")
    if links:
        return text.replace(_FOR_LIBRARIES, "")
    text = re.sub(rf"(?m)^.*{_FOR_LIBRARIES}\n", "", text)
    while unused := set(_unused(text)):
        lines = enumerate(text.splitlines(keepends=True), 1)
        text = re.sub(r"\n{4,}", "\n\n\n", "".join(line for n, line in lines if n not in unused))
    return text


def _unused(text: str) -> Iterator[int]:
    """The lines of the definitions and imports that nothing in the module reads."""
    tree = ast.parse(text)
    read = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
    for node in tree.body:
        match node:
            case (
                ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) | ast.Import([ast.alias(name)])
            ):
                if name.partition(".")[0] not in read and name != "load_library":
                    first = [*getattr(node, "decorator_list", ()), node][0]
                    yield from range(first.lineno, (node.end_lineno or 0) + 1)
