"""Writing a port: repeatability, hand edits, failures half way, and the Paddle3D table."""

import ast
import errno
import json
import os
import random
from pathlib import Path

import pytest

from porter.diagnostics import PorterError
from porter.emit.output.merge import fingerprint, merge
from porter.emit.output.write import LINES_FILE, MergeConflict, write_port
from porter.emit.paddle3d.write import write_paddle3d
from porter.model.manifest import Manifest, read_manifest

MANIFEST = Manifest("pkg", "../src", "../src")
OLD = {"pkg/a.cc": "one\ntwo\nthree\nfour\n", "pkg/old/b.h": "b\n"}
NEW = {"pkg/a.cc": "one\ntwo\nthree\nFOUR\n", "pkg/new/c.h": "c\n"}


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


@pytest.fixture
def out(tmp_path):
    write_port(tmp_path / "out", OLD, MANIFEST)
    return tmp_path / "out"


def test_an_update_equals_a_fresh_port(out, tmp_path):
    assert write_port(out, OLD, MANIFEST).changed == ()
    write_port(out, NEW, MANIFEST)
    write_port(tmp_path / "fresh", NEW, MANIFEST)
    assert snapshot(out) == snapshot(tmp_path / "fresh")
    assert set(read_manifest(out).files) == set(NEW)


def test_check_reports_and_writes_nothing(out, tmp_path):
    (out / "pkg/a.cc").write_bytes(b"mine\r\ntwo\r\nthree\r\nfour\r\n")
    before = snapshot(tmp_path)
    current = write_port(out, OLD, MANIFEST, check=True)
    assert (current.changed, current.edited) == ((), ("pkg/a.cc",))
    stale = write_port(out, NEW, MANIFEST, check=True)
    assert stale.changed == ("pkg/a.cc", "pkg/new/c.h", "pkg/old/b.h", "porter.json")
    assert write_port(tmp_path / "absent", OLD, MANIFEST, check=True).changed
    assert snapshot(tmp_path) == before


def test_hand_edits_survive_several_updates(out):
    (out / "pkg/a.cc").write_text("mine\ntwo\nthree\nfour\n")
    (out / "notes.txt").write_text("notes")
    write_port(out, NEW, MANIFEST)
    write_port(out, {"pkg/a.cc": NEW["pkg/a.cc"] + "five\n"}, MANIFEST)
    assert (out / "pkg/a.cc").read_text() == "mine\ntwo\nthree\nFOUR\nfive\n"
    write_port(out, NEW, MANIFEST, force=True)
    assert (out / "pkg/a.cc").read_text() == NEW["pkg/a.cc"]
    assert (out / "notes.txt").read_text() == "notes"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"pkg/a.cc": "one\ntwo\nthree\n4\n"}, r"a.cc:4: conflict\n  yours \| 4\n    new \| FOUR"),
        ({"pkg/old/b.h": "mine\n"}, "no longer generated"),
        ({"pkg/new/c.h": "mine\n"}, "c.h:1"),
        ({"pkg/a.cc": "mine\ntwo\nthree\nfour\n", LINES_FILE: "[damaged"}, "a.cc:1"),
    ],
)
def test_a_conflict_changes_nothing(out, edits, message):
    for name, text in edits.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(text)
    before = snapshot(out)
    with pytest.raises(MergeConflict, match=message):
        write_port(out, NEW, MANIFEST)
    assert snapshot(out) == before


@pytest.mark.parametrize("seed", range(20))
def test_separate_changes_always_merge(seed):
    rng = random.Random(seed)
    base, ours, theirs, both = [], [], [], []
    for index in range(15):
        old, kept = [f"old {index}"], [f"kept {index}"]
        new = rng.choice([[], [f"new {index}"], [*old, f"more {index}"]])
        mine, generated = rng.choice([(old, old), (new, old), (old, new), (new, new)])
        base += old + kept
        ours += mine + kept
        theirs += generated + kept
        both += (generated if mine is old else mine) + kept
    ancestor, edited, generated, expected = map("\n".join, (base, ours, theirs, both))
    assert merge(fingerprint(ancestor), edited, generated) == (expected, [])


@pytest.mark.parametrize("nth", range(4))
@pytest.mark.parametrize(("owner", "name"), [(Path, "write_bytes"), (os, "replace")])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "Disk full"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_port_whole(out, monkeypatch, owner, name, nth, error):
    before, real, calls = snapshot(out), getattr(owner, name), iter(range(99))

    def failing(*args):
        if next(calls) == nth:
            raise error
        return real(*args)

    monkeypatch.setattr(owner, name, failing)
    with pytest.raises(PorterError if isinstance(error, OSError) else KeyboardInterrupt):
        write_port(out, NEW, MANIFEST)
    assert snapshot(out) == before


def test_a_run_killed_between_renames_is_finished_by_the_next(out):
    (out / "pkg/a.cc").write_text("mine\ntwo\nthree\nfour\n")
    old_manifest = (out / "porter.json").read_bytes()
    old_lines = (out / LINES_FILE).read_bytes()
    write_port(out, NEW, MANIFEST)
    finished = snapshot(out)
    (out / "porter.json").write_bytes(old_manifest)
    (out / LINES_FILE).write_bytes(old_lines)
    write_port(out, NEW, MANIFEST)
    assert snapshot(out) == finished


def test_wrong_destinations_are_refused(tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "thesis.tex").write_text("")
    before = snapshot(tmp_path)
    for folder, source, message in [
        ("src/out", "..", "inside the source"),
        ("out", "src", "holds the source"),
        ("used", "../src", "not a port"),
        ("used/thesis.tex/out", "../src", "not a folder"),
    ]:
        with pytest.raises(PorterError, match=message):
            write_port(tmp_path / folder, OLD, Manifest("pkg", source, source))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ('{"format": 99}', "Upgrade")])
def test_an_unreadable_manifest_needs_force(out, text, message):
    (out / "porter.json").write_text(text)
    with pytest.raises(PorterError, match=message):
        write_port(out, OLD, MANIFEST)
    assert write_port(out, OLD, MANIFEST, force=True).changed == ("porter.json",)


def test_nothing_outside_the_port_is_touched(out, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "b.h").write_text("b\n")
    (out / "pkg" / "new").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(PorterError, match="leads out"):
        write_port(out, NEW, MANIFEST, force=True)
    manifest = out / "porter.json"
    manifest.write_text(manifest.read_text().replace("pkg/old/", "../elsewhere/"))
    with pytest.raises(PorterError, match="leads out"):
        write_port(out, OLD, MANIFEST)
    write_port(out, OLD, MANIFEST, force=True)
    assert snapshot(tmp_path / "elsewhere") == {"b.h": b"b\n"}


TABLE = (
    "# 算子\ncustom_ops = {\n    'voxel': {'sources': ['voxel/v.cc'], 'version': '1'}\n}\nx = 1\n"
)


def port_files(*sources):
    units = [{"source": s, "include_dirs": [], "defines": ["N=2"], "flags": []} for s in sources]
    return {"pkg/build.json": json.dumps({"cuda": units, "cpu": None})}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "paddle3d/ops").mkdir(parents=True)
    (tmp_path / "paddle3d/ops/__init__.py").write_bytes(TABLE.encode())
    return tmp_path / "paddle3d/ops/__init__.py"


def entries(table):
    scope = {"__path__": [str(table.parent)]}
    exec(compile(ast.parse(table.read_bytes()), "table", "exec"), scope)
    return scope["custom_ops"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_paddle3d_gets_one_entry_and_no_other_change(tmp_path, table, newline):
    table.write_bytes(old := TABLE.replace("\n", newline).encode())
    write_paddle3d(tmp_path, port_files("csrc/k.cc"), MANIFEST)
    files = port_files("csrc/k.cc", "csrc/a/k.cc", "csrc/k.cu")
    assert "../__init__.py" in write_paddle3d(tmp_path, files, MANIFEST, check=True).changed
    write_paddle3d(tmp_path, files, MANIFEST)
    assert write_paddle3d(tmp_path, files, MANIFEST).changed == ()

    head, brace, tail = old.partition(b"{")
    assert table.read_bytes().startswith(head + brace) and table.read_bytes().endswith(tail)
    assert list(entries(table)) == ["pkg", "voxel"]
    sources = [table.parent / source for source in entries(table)["pkg"]["sources"]]
    assert len({source.stem for source in sources}) == 3
    assert all("#define N 2" in source.read_text() for source in sources)
    assert read_manifest(table.parent / "pkg").source == "../../../../src"


def test_paddle3d_refusals(tmp_path, table):
    files = port_files("csrc/k.cc")
    with pytest.raises(PorterError, match="not a Paddle3D checkout"):
        write_paddle3d(tmp_path / "paddle3d", files, MANIFEST)
    with pytest.raises(PorterError, match="already has an operator voxel"):
        write_paddle3d(tmp_path, files, MANIFEST, name="voxel")
    assert snapshot(table.parent) == {"__init__.py": TABLE.encode()}
    write_paddle3d(tmp_path, files, MANIFEST, name="voxel", force=True)
    assert entries(table)["voxel"]["sources"] == ["voxel/units/cuda_0.cc"]
