"""Runs a user's command with the recorder loaded into each of its Python processes."""

from __future__ import annotations

import collections
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from porter.diagnostics import PorterError
from porter.resources import render
from porter.verify.cases import RECORDED
from porter.verify.process import LAUNCHER
from porter.verify.target import Progress, Sides, StrPath, find_target


@dataclass(frozen=True)
class Recording:
    status: int  # the command's
    folder: Path
    kept: dict[str, int]  # calls of each function, earlier recordings included
    new: int

    def summary(self) -> str:
        if not self.kept:
            return (
                "No call was recorded. The command must import the original under its usual name, "
                "in a Python that honours PYTHONPATH, and pass it tensors within --megabytes."
            )
        counts = ", ".join(f"{name} {count}" for name, count in self.kept.items())
        return f"Recorded {self.new} new calls. {self.folder} now holds: {counts}."


def record_calls(
    out: StrPath,
    command: Sequence[str],
    *,
    calls: int = 8,
    megabytes: float = 256,
    build_on: str | None = None,
    torch_python: StrPath | None = None,
    progress: Progress = lambda _: None,
) -> Recording:
    """With ``build_on``, a device, the command imports porter's build of the original."""
    target = find_target(out)
    folder = target.port / RECORDED
    if not os.access(target.port, os.W_OK):
        raise PorterError(f"{target.port} is not writable.", "Recordings are kept in the port.")
    staged = None
    if build_on:
        with Sides(target, build_on, {"torch": torch_python}, 1, progress) as sides:
            staged = sides.setup("torch", sides.mode)
    settings = {
        "folder": str(folder),
        "calls": calls,
        "size": megabytes * 2**20,
        "modules": [(module.name, module.public) for module in target.manifest.modules],
        "staged": staged,
    }
    before = set(folder.glob("*.npz"))
    with tempfile.TemporaryDirectory(prefix="porter-") as hooks:
        Path(hooks, "settings.json").write_text(json.dumps(settings), encoding="utf-8")
        hook = render("report/sitecustomize.py.j2", launcher=ascii(str(LAUNCHER)))
        Path(hooks, "sitecustomize.py").write_text(hook, encoding="utf-8")
        search = os.pathsep.join(filter(None, [hooks, os.environ.get("PYTHONPATH")]))
        environment = {**target.manifest.environment, **os.environ, "PYTHONPATH": search}
        if staged:
            environment.update(PYTHONDONTWRITEBYTECODE="1", PYTORCH_JIT="0")
        try:
            status = subprocess.run(command, env=environment).returncode
        except OSError as error:
            raise PorterError(
                f"{command[0]} cannot be run: {error.strerror}.",
                "Give a program after --, as in `porter record OUT -- python train.py`.",
            ) from None
    after = set(folder.glob("*.npz"))
    kept = collections.Counter(sorted(path.name.rpartition("-")[0] for path in after))
    return Recording(status if status >= 0 else 128 - status, folder, kept, len(after - before))
