"""The entry in Paddle3D's ``custom_ops`` table, which says how its loader builds a port."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from porter.emit.cpp.glue import GLUE_FILE
from porter.emit.packaging import linked_libraries
from porter.model.manifest import Manifest
from porter.resources import render

_Units = Sequence[Mapping[str, Any]]  # of one build, as in build.json


def emit_entry(
    name: str, manifest: Manifest, files: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The entry's text, and the files that it lists beside the port's own."""
    build = json.loads(files[f"{manifest.package}/build.json"])
    builds = {kind: build[kind] for kind in ("cuda", "cpu") if build[kind]}
    every = [unit for units in builds.values() for unit in units]

    glue = files.get(f"{manifest.package}/csrc/{GLUE_FILE}", "")
    is_direct = bool(manifest.offers) and all(_share_flags(each, glue) for each in builds.values())
    stubs: dict[str, str] = {}
    sources = []
    for kind, units in builds.items():
        paths = [manifest.place_of(unit["source"]) for unit in units]
        if not is_direct:
            pairs = enumerate(zip(units, paths, strict=True))
            own = dict(_stub(unit, path, kind, index) for index, (unit, path) in pairs)
            stubs, paths = stubs | own, list(own)
        sources.append([ascii(f"{name}/{path}") for path in paths])

    def flags(cuda: bool) -> list[str]:
        """For each build, or one list for all."""
        chosen = [[u for u in units if _is_cuda(u) == cuda] for units in builds.values()]
        lists = (_flags(units, is_direct) for units in chosen if units)
        return list(dict.fromkeys(map(ascii, lists))) or [ascii(_flags((), False))]

    folders = ["csrc", *(folder for unit in every for folder in unit["include_dirs"])]
    libraries = linked_libraries(build, files)
    text = render(
        "paddle3d/entry.py.j2",
        name=ascii(name),
        builds=sources,
        include_dirs=[
            ascii(posixpath.normpath(f"{name}/{each}"))
            for each in dict.fromkeys(map(manifest.place_of, folders))
        ],
        cxx_flags=flags(cuda=False),
        nvcc_flags=flags(cuda=True),
        libraries=[ascii(each) for each in libraries] if any(libraries) else [],
    )
    return text.strip(), stubs


def _is_cuda(unit: Mapping[str, Any]) -> bool:
    return str(unit["source"]).endswith(".cu")


def _defines(unit: Mapping[str, Any]) -> list[str]:
    return [*unit["defines"], *(flag[2:] for flag in unit["flags"] if flag.startswith("-D"))]


def _share_flags(units: _Units, glue: str) -> bool:
    """Paddle's own ``load`` takes one set of defines for each compiler, and distinct file names."""
    paths = [PurePosixPath(unit["source"]) for unit in units]
    own = [u for u in units if not re.fullmatch(rf"csrc/({GLUE_FILE}|port/.*)", u["source"])]
    sets = {(_is_cuda(unit), tuple(_defines(unit))) for unit in own}
    defines = {define for _, each in sets for define in each}
    return (
        len({(path.stem, path.suffix == ".cu") for path in paths}) == len(paths)
        and all(re.fullmatch(r"[\w/.-]+\.(cc|cpp|cu)", str(path), re.ASCII) for path in paths)
        and len(sets) == len(dict(sets))
        and all(re.fullmatch(r"\w+(=[\w.+-]*)?", define) for define in defines)
        and not {each.partition("=")[0] for each in defines} & set(re.findall(r"\w+", glue))
    )


def _flags(units: _Units, with_defines: bool) -> list[str]:
    flags = [flag for unit in units for flag in unit["flags"] if not flag.startswith("-D")]
    defines = ["PADDLE_NO_PYTHON", *(each for unit in units for each in _defines(unit))]
    return list(dict.fromkeys(["-std=c++17", *flags, *(f"-D{d}" for d in defines if with_defines)]))


def _stub(unit: Mapping[str, Any], path: str, kind: str, index: int) -> tuple[str, str]:
    defines = ["PADDLE_NO_PYTHON", "PADDLE_WITH_CUSTOM_KERNEL", *_defines(unit)]
    defines += ["PADDLE_WITH_CUDA"] * (kind == "cuda")
    pairs = (define.partition("=") for define in defines)
    macros = {macro: value if given else "1" for macro, given, value in pairs}
    text = render("paddle3d/unit.cc.j2", macros=macros, source=f"../{path}")
    return f"units/{kind}_{index}{'.cu' if _is_cuda(unit) else '.cc'}", text
