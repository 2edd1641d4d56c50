"""Renders ``CMakeLists.txt``, which builds a port's operators for a C++ program."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from porter.emit.packaging import linked_libraries
from porter.model.manifest import Manifest
from porter.resources import render

FILE_NAME = "CMakeLists.txt"


def emit_cmake(manifest: Manifest, files: Mapping[str, str]) -> str:
    """``files`` are those of the standalone port."""
    build = json.loads(files[f"{manifest.package}/build.json"])

    def source(unit: Mapping[str, Any]) -> str:
        folders = (_quoted(manifest.place_of(each))[1:] for each in unit["include_dirs"])
        flags = [*unit["flags"], *(f"-D{each}" for each in unit["defines"])]
        includes = "".join(' "-I${CMAKE_CURRENT_SOURCE_DIR}/' + each for each in folders)
        return _quoted(manifest.place_of(unit["source"])) + _listed(flags) + includes

    libraries, cuda_libraries = linked_libraries(build, files)
    return render(
        "package/CMakeLists.txt.j2",
        package=manifest.package,
        csrc=_quoted(manifest.place_of("csrc")),
        builds={kind: list(map(source, build[kind])) for kind in ("cuda", "cpu") if build[kind]},
        libraries=_listed([*libraries, *["-fopenmp"] * ("-fopenmp" in str(build))]),
        cuda_libraries=_listed(cuda_libraries),
    )


def _quoted(text: str) -> str:
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text).replace("\n", "\\n") + '"'


def _listed(texts: Iterable[str]) -> str:
    return "".join(f" {_quoted(text)}" for text in texts)
