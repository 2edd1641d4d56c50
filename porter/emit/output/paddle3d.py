"""Writes a port into a Paddle3D checkout and lists it in that project's ``custom_ops`` table."""

from __future__ import annotations

import ast
import dataclasses
import json
import os
import posixpath
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError
from porter.emit.output.write import write_port
from porter.model.manifest import FILE_NAME, Conversion, Manifest, read_manifest
from porter.resources import render

_CUDA_HEADER = re.compile(
    r"#\s*include\s*[<\"](cublasLt|cublas|cufft|cusolver|cusparse|curand(?=\.))"
)


def operators_folder(checkout: Path) -> Path:
    folder = Path(os.path.realpath(checkout)) / "paddle3d" / "ops"
    if not os.path.isfile(folder / "__init__.py"):
        raise PorterError(
            f"{checkout} is not a Paddle3D checkout: it has no paddle3d/ops/__init__.py.",
            "With --target paddle3d, give the top folder of the checkout to -o.",
        )
    return folder


def write_paddle3d(
    checkout: Path,
    files: Mapping[str, str],
    manifest: Manifest,
    *,
    check: bool = False,
    force: bool = False,
    name: str | None = None,
) -> Conversion:
    """Like ``write_port``. The manifest's ``source`` and ``base`` are relative to ``checkout``."""
    ops = operators_folder(checkout)
    name = name or _entry_name(ops, manifest)
    out, table = ops / name, ops / "__init__.py"
    manifest = dataclasses.replace(
        manifest,
        target="paddle3d",
        source=os.path.relpath(ops.parents[1] / manifest.source, out),
        base=os.path.relpath(ops.parents[1] / manifest.base, out),
    )
    build = json.loads(files[f"{manifest.package}/build.json"])
    builds = {kind: build[kind] for kind in ("cuda", "cpu") if build[kind]}
    stubs = [_unit_stubs(manifest.package, units, kind) for kind, units in builds.items()]
    every = [unit for units in builds.values() for unit in units]
    entry = _entry(name, manifest.package, stubs, every, _libraries(build, files))
    try:
        old = table.read_bytes()
    except OSError as error:
        raise PorterError(f"Cannot read {table}: {error.strerror}.") from None
    new = _with_entry(table, old, name, entry, replace=force or (out / FILE_NAME).exists())
    init = render("paddle3d/__init__.py.j2", package=manifest.package)
    everything = {**files, **ChainMap(*stubs), "__init__.py": init}
    beside = {table: new} if new != old else {}
    return write_port(out, everything, manifest, check=check, force=force, beside=beside)


def _entry_name(ops: Path, manifest: Manifest) -> str:
    """Where this package was written before; else its only operator's name; else its own."""
    for path in sorted(ops.glob(f"*/{FILE_NAME}")):
        if (path.parent / manifest.package).is_dir():
            earlier = read_manifest(path.parent)
            if earlier.only == manifest.only:
                return path.parent.name
    if len(manifest.operators) == 1:
        return manifest.operators[0].name.removesuffix("_op")
    return manifest.package


def _unit_stubs(package: str, units: list[dict[str, Any]], kind: str) -> dict[str, str]:
    """Paddle's own ``load`` takes one set of defines and needs distinct file names."""
    stubs = {}
    for index, unit in enumerate(units):
        source = Path(unit["source"])
        defines = ["PADDLE_NO_PYTHON", "PADDLE_WITH_CUSTOM_KERNEL", *unit["defines"]]
        defines += ["PADDLE_WITH_CUDA"] if kind == "cuda" else []
        defines += [flag[2:] for flag in unit["flags"] if flag.startswith("-D")]
        pairs = (define.partition("=") for define in defines)
        macros = {macro: value if given else "1" for macro, given, value in pairs}
        path = f"units/{kind}_{index}{'.cu' if source.suffix == '.cu' else '.cc'}"
        included = f"../{package}/{source.as_posix()}"
        stubs[path] = render("paddle3d/unit.cc.j2", macros=macros, source=included)
    return stubs


def _libraries(build: Mapping[str, Any], files: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The flags for every build, and those for CUDA's libraries."""
    hosted = (name for text in files.values() for name in _CUDA_HEADER.findall(text))
    flags = dict.fromkeys([*build.get("link_flags", ()), *(f"-l{name}" for name in hosted)])
    cuda = [flag for flag in flags if flag.startswith(("-lcu", "-lnv")) and flag != "-lcurl"]
    return [flag for flag in flags if flag not in cuda], cuda


def _entry(
    name: str,
    package: str,
    stubs: list[dict[str, str]],
    units: list[dict[str, Any]],
    libraries: tuple[list[str], list[str]],
) -> str:
    def flags(cuda: bool) -> list[str]:
        chosen = [unit for unit in units if unit["source"].endswith(".cu") == cuda]
        found = [flag for unit in chosen for flag in unit["flags"] if not flag.startswith("-D")]
        return list(dict.fromkeys(["-std=c++17", *found]))

    folders = ["csrc", *(folder for unit in units for folder in unit["include_dirs"])]
    paths = [posixpath.normpath(f"{name}/{package}/{folder}") for folder in folders]
    return render(
        "paddle3d/entry.py.j2",
        name=ascii(name),
        builds=[[ascii(f"{name}/{stub}") for stub in build] for build in stubs],
        include_dirs=[ascii(path) for path in dict.fromkeys(paths)],
        cxx_flags=ascii(flags(cuda=False)),
        nvcc_flags=ascii(flags(cuda=True)),
        libraries=[ascii(each) for each in libraries] if any(libraries) else [],
    ).strip()


def _with_entry(path: Path, source: bytes, name: str, entry: str, *, replace: bool) -> bytes:
    """The table's file with this entry, and every other byte as it was."""
    table = _table(path, source)
    lines = source.splitlines(keepends=True)
    mark = 3 if source.startswith(b"\xef\xbb\xbf") else 0

    def offset(line: int | None, column: int | None) -> int:
        return (sum(map(len, lines[: (line or 1) - 1])) or mark) + (column or 0)

    newline = b"\r\n" if b"\r\n" in source else b"\n"
    text = entry.encode().replace(b"\n", newline)
    for key, value in zip(table.keys, table.values, strict=True):
        if isinstance(key, ast.Constant) and key.value == name:
            if not replace:
                raise PorterError(
                    f"{path} already has an operator {name} that porter did not write.",
                    'Set name = "..." in porter.toml to add the port beside it, or use --force to '
                    "replace the entry.",
                )
            if ast.dump(value) == ast.dump(_table(path, b"custom_ops = {%b}" % text).values[0]):
                return source  # the same entry, perhaps reformatted
            end = offset(value.end_lineno, value.end_col_offset)
            return source[: offset(key.lineno, key.col_offset)] + text + source[end:]
    # At the front, no neighbour needs a comma added.
    start = offset(table.lineno, table.col_offset) + 1
    return source[:start] + newline + b"    " + text + b"," + source[start:]


def _table(path: Path, source: bytes) -> ast.Dict:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError) as error:
        raise PorterError(f"{path} is not valid Python: {error}.", "Restore it.") from None
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name("custom_ops")], ast.Dict() as table):
                return table
            case ast.AnnAssign(ast.Name("custom_ops"), _, ast.Dict() as table):
                return table
    raise PorterError(f"{path} has no `custom_ops = {{...}}` table.", "Use --target package.")
