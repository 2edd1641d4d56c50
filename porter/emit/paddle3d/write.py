"""Writes a port into a Paddle3D checkout and lists it in that project's ``custom_ops`` table."""

from __future__ import annotations

import ast
import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from porter.diagnostics import PorterError
from porter.emit.cmake import FILE_NAME as CMAKE_FILE
from porter.emit.output.write import write_port
from porter.emit.paddle3d.entry import emit_entry
from porter.emit.paddle3d.folder import emit_folder
from porter.model.manifest import FILE_NAME, Conversion, Manifest, read_manifest

_IMPORT = "from . import {}  # noqa: E402  The loader below would leave out its Python."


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
    entry, stubs = emit_entry(name, manifest, files)
    try:
        old = table.read_bytes()
    except OSError as error:
        raise PorterError(f"Cannot read {table}: {error.strerror}.") from None
    new = _with_entry(table, old, name, entry, replace=force or (out / FILE_NAME).exists())
    new = _with_import(table, new, name, bool(manifest.offers) and not manifest.is_flat)
    everything = emit_folder(name, manifest, files) | stubs
    everything |= {CMAKE_FILE: files[CMAKE_FILE]} if CMAKE_FILE in files else {}
    beside = {table: new} if new != old else {}
    return write_port(out, everything, manifest, check=check, force=force, beside=beside)


def _entry_name(ops: Path, manifest: Manifest) -> str:
    """The name that the user gave; else where this package was written before; else its own."""
    if len(manifest.offers) == 1:
        return manifest.offers[0].name.removesuffix("_op")
    for path in sorted(ops.glob(f"*/{FILE_NAME}")):
        is_same = f'"package": "{manifest.package}"'.encode() in path.read_bytes()
        if is_same and read_manifest(path.parent).only == manifest.only:
            return path.parent.name
    if len(manifest.operators) == 1:
        return manifest.operators[0].name.removesuffix("_op")
    return manifest.package


def _with_import(path: Path, source: bytes, name: str, wanted: bool) -> bytes:
    """Right after the table, Paddle3D's import hook is not installed yet."""
    line = _IMPORT.format(name).encode()
    if not wanted or line in source:
        return source if wanted else re.sub(rb"\r?\n" + re.escape(line), b"", source)
    lines, end = source.splitlines(keepends=True), _table(path, source).end_lineno or 0
    head = b"".join(lines[:end]).rstrip(b"\r\n")
    return head + (b"\r\n" if b"\r\n" in source else b"\n") + line + source[len(head) :]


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
