"""The list of releases, and fetching them with pip."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from porter.diagnostics import PorterError, tomllib

HERE = Path(__file__).parent
# pip runs a source release's setup.py to learn its name. These are what those scripts import.
_SETUP_TOOLS = ("setuptools<70", "wheel", "cython", "setuptools_scm<9")


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    tier: int
    source: str
    sha256: str

    @property
    def cases(self) -> Path:
        return HERE / "cases" / f"{self.name.replace('-', '_')}.py"


def releases() -> list[Release]:
    table = tomllib.loads((HERE / "releases.toml").read_text(encoding="utf-8"))
    return [Release(**row) for row in table["release"]]


def fetch(release: Release, work: Path) -> Path:
    """The folder to convert, downloaded and unpacked below ``work`` unless it is there already."""
    folder = work / "sources" / f"{release.name}-{release.version}"
    if not folder.is_dir():
        archive = _find(release, work) or _download(release, work)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
            (top,) = Path(scratch).iterdir()
            top.rename(folder)
    return folder / release.source


def _find(release: Release, work: Path) -> Path | None:
    for path in (work / "archives").glob(f"*-{release.version}.tar.gz"):
        if hashlib.sha256(path.read_bytes()).hexdigest() == release.sha256:
            return path
    return None


def _download(release: Release, work: Path) -> Path:
    tools = work / "setup-tools"
    if not tools.is_dir():
        _pip("install", "--target", str(tools), *_SETUP_TOOLS)
    # With the hash in a requirements file, pip checks it before it runs anything in the archive.
    requirement = tools / "requirement.txt"
    requirement.write_text(f"{release.name}=={release.version} --hash=sha256:{release.sha256}\n")
    # A script that sees nvcc demands a CUDA build of torch.
    path = [folder for folder in os.get_exec_path() if not shutil.which("nvcc", path=folder)]
    _pip(
        *("download", "--no-deps", "--no-build-isolation", "--no-binary", release.name),
        *("--dest", str(work / "archives"), "--requirement", str(requirement)),
        PYTHONPATH=str(tools),
        PATH=os.pathsep.join(path),
    )
    if archive := _find(release, work):
        return archive
    raise PorterError(f"The download of {release.name} does not have the listed SHA-256.")


def _pip(*arguments: str, **environment: str) -> None:
    command = [sys.executable, "-m", "pip", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise PorterError(f"pip {arguments[0]} failed:\n{done.stderr[-2000:]}")
