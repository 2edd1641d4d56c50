"""Puts generated files on disk without losing what people have changed in the port."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from porter.diagnostics import PorterError
from porter.emit.output.files import apply_changes, locked
from porter.emit.output.merge import Conflict, changed_lines, fingerprint, merge
from porter.model.manifest import FILE_NAME, Conversion, Manifest, read_manifest
from porter.read.text import decode

LINES_FILE = ".porter-lines.json"  # a digest of each generated line, for merging
_LINES_FORMAT = 1
_SHOWN_CONFLICTS = 10
_SHOWN_LINES = 12


class MergeConflict(PorterError):
    """Hand edits and the new output overlap. Nothing was written."""


def check_destination(source: Path, out: Path) -> None:
    """Refuses an output folder that cannot hold a port of ``source``."""
    real_source, real_out = Path(os.path.realpath(source)), Path(os.path.realpath(out))
    if real_out.is_relative_to(real_source):
        raise PorterError(f"The output {out} is inside the source folder.", "Choose one beside it.")
    if real_source.is_relative_to(real_out):
        raise PorterError(f"The output {out} holds the source folder.", "Choose one beside it.")
    existing = next(path for path in (real_out, *real_out.parents) if os.path.lexists(path))
    if not os.path.isdir(existing):
        raise PorterError(f"{existing} is not a folder.", "Choose another output folder.")


def write_port(
    out: Path,
    files: Mapping[str, str],
    manifest: Manifest,
    *,
    check: bool = False,
    force: bool = False,
    beside: Mapping[Path, bytes] | None = None,
) -> Conversion:
    """Brings ``out`` up to date with ``files``, whose keys are POSIX paths below it.

    Files that porter did not generate are left alone. ``beside`` holds files of a surrounding
    project that must change together with the port.
    """
    out = Path(os.path.realpath(out))
    check_destination(out / manifest.source, out)
    files = dict(sorted(files.items()))
    manifest = dataclasses.replace(manifest, files={n: _digest(t) for n, t in files.items()})
    try:
        with contextlib.nullcontext() if check else locked(out):
            texts, edited, conflicts = _plan(out, files, check=check, force=force)
            if conflicts and not check:
                raise MergeConflict(
                    f"Edits in {out} overlap with the new output, so nothing was changed.\n"
                    f"{_show(conflicts)}\n",
                    "Give those lines the new text and convert again, or use --force to discard "
                    "every hand edit.",
                )
            manifest = manifest.with_written(lambda n: texts.get(n) or _read(out / n) or "")
            lines = {manifest.files[name][:16]: fingerprint(text) for name, text in files.items()}
            records = {
                LINES_FILE: json.dumps({"format": _LINES_FORMAT, "lines": lines}, indent=1) + "\n",
                FILE_NAME: manifest.dumps(),  # last: until it changes, a rerun finishes the job
            }
            texts |= {name: text for name, text in records.items() if _read(out / name) != text}
            changes: dict[Path, bytes | None] = dict(beside or {})
            changes |= {out / n: None if t is None else t.encode() for n, t in texts.items()}
            if not check:
                apply_changes(out, changes)
    except OSError as error:
        raise PorterError(
            f"Cannot write the port in {out}: {error.strerror or error}. Nothing was changed.",
            "Check the free space and the permissions there.",
        ) from None
    changed = {*conflicts, *(Path(os.path.relpath(path, out)).as_posix() for path in changes)}
    if check:  # a port is usable without its line digests
        changed.discard(LINES_FILE)
    return Conversion(out, manifest, tuple(sorted(changed)), tuple(edited))


def current_manifest(out: Path) -> Manifest:
    """With the functions that were written by hand since it was converted."""
    return read_manifest(out).with_written(lambda name: _read(_inside(out.resolve(), name)) or "")


def hand_edits(out: Path, manifest: Manifest) -> dict[str, set[int]]:
    """The lines of generated files that are not as porter wrote them."""
    edits, ancestors = {}, _read_lines(out)
    for name, digest in manifest.files.items():
        text = _read(_inside(out, name))
        if text is not None and _digest(text) != digest:
            edits[name] = changed_lines(ancestors.get(digest[:16], ""), text)
    return edits


def _plan(
    out: Path, files: Mapping[str, str], *, check: bool, force: bool
) -> tuple[dict[str, str | None], list[str], dict[str, list[Conflict]]]:
    """The texts to write (``None`` to remove), the files with hand edits, and the conflicts."""
    before = _generated_before(out, files, lenient=check, force=force)
    ancestors = _read_lines(out)
    texts: dict[str, str | None] = {}
    edited, conflicts = [], {}
    for name in sorted({*files, *before}):
        current, new = _read(_inside(out, name)), files.get(name)
        if current is None and new is None:
            continue
        if current is not None and new is not None and _digest(current) == _digest(new):
            continue
        if force or current is None or _digest(current) == before.get(name):
            texts[name] = new
            continue
        edited.append(name)
        if new is None:
            conflicts[name] = [Conflict(1, ("(an edited file)",), ("(no longer generated)",))]
        elif _digest(new) != before.get(name):
            merged, overlaps = merge(ancestors.get(before.get(name, "")[:16], ""), current, new)
            if overlaps:
                conflicts[name] = overlaps
            elif merged != current:
                texts[name] = merged
    return texts, edited, conflicts


def _generated_before(
    out: Path, files: Mapping[str, str], *, lenient: bool, force: bool
) -> dict[str, str]:
    if os.path.lexists(out / FILE_NAME):
        try:
            before = read_manifest(out).files
            for name in before:
                _inside(out, name)
            return before
        except PorterError:
            if not force:
                raise
    elif out.exists() and not (force or lenient):
        expected = {name.partition("/")[0] for name in files} | {"porter_cases.py"}
        foreign = sorted(name for name in set(os.listdir(out)) - expected if name[0] != ".")
        if foreign:
            raise PorterError(
                f"{out} is not a port and already holds {foreign[0]}.",
                "Choose an empty folder, or use --force to write into this one.",
            )
    return {}


def _inside(out: Path, name: str) -> Path:
    path = out / name
    plain = name and "\0" not in name and ".." not in path.relative_to(path.anchor).parts
    if not plain or not Path(os.path.realpath(path.parent)).is_relative_to(out):
        raise PorterError(
            f"{name!r} leads out of the port {out}.",
            f"Remove the link, or restore {FILE_NAME} from version control.",
        )
    return path


def _read(path: Path) -> str | None:
    if not os.path.exists(path):
        return None
    if not path.is_file():
        raise PorterError(f"{path} is in the way of a generated file.", "Move it elsewhere.")
    return decode(path.read_bytes())


def _digest(text: str) -> str:
    return hashlib.sha256(decode(text.encode()).encode()).hexdigest()


def _read_lines(out: Path) -> dict[str, str]:
    """Without usable digests, an edited file whose generated text changed is a conflict."""
    try:
        content = json.loads(_read(out / LINES_FILE) or "")
        lines = content["lines"] if content["format"] == _LINES_FORMAT else {}
        return {key: value for key, value in lines.items() if isinstance(value, str)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _show(conflicts: Mapping[str, list[Conflict]]) -> str:
    everything = [(name, conflict) for name, found in conflicts.items() for conflict in found]
    shown = []
    for name, conflict in everything[:_SHOWN_CONFLICTS]:
        shown.append(f"{name}:{conflict.line}: conflict")
        for label, lines in (("yours", conflict.edited), ("  new", conflict.generated)):
            shown += [f"  {label} | {line}" for line in lines[:_SHOWN_LINES] or ["(nothing)"]]
            if len(lines) > _SHOWN_LINES:
                shown.append(f"  {label} | ... and {len(lines) - _SHOWN_LINES} more lines")
    if len(everything) > _SHOWN_CONFLICTS:
        shown.append(f"... and {len(everything) - _SHOWN_CONFLICTS} more conflicts")
    return "\n".join(shown)
