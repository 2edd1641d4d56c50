"""Downloads the corpus, converts and verifies each release, and prints a Markdown table."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from corpus.releases import Release, fetch, releases
from porter.build import driver
from porter.build.frameworks import probe
from porter.diagnostics import PorterError
from porter.model.manifest import read_manifest
from porter.verify.api import verify
from porter.verify.report import CHECKS

COUNTS = ("Found", "Ported", "nvcc", "Native", "PyLayer", "Verified", "Exported")
COLUMNS = ("Release", "Tier", *COUNTS)


@dataclass
class Row:
    release: Release
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    verdict: str = "not verified"


def convert(source: Path, out: Path) -> None:
    """In a process of its own, so that one release cannot end the run."""
    command = [sys.executable, "-m", "porter", "convert", str(source), "-o", str(out), "--force"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise PorterError(f"convert failed: {done.stderr[-1000:]}")


def compile_with_nvcc(package: Path, python: str) -> None:
    """The port's own build, which links only if nothing is undefined. It needs no GPU.

    Paddle 3's wheel for CPUs has the same headers as those for GPUs, so it serves too.
    """
    driver.build(package, probe("paddle", python).root, cuda=True)


def measure(row: Row, options: argparse.Namespace) -> None:
    out = options.work / "ports" / row.release.name
    convert(fetch(row.release, options.work), out)
    manifest = read_manifest(out)
    forms = [function.form for function in manifest.autograd_functions]
    row.counts |= {
        "Found": len(manifest.functions),
        "Ported": sum(function.portable for function in manifest.functions),
        "Native": forms.count("native"),
        "PyLayer": forms.count("pylayer"),
    }
    for function in manifest.functions:
        if not function.portable:
            row.left_out[f"not ported: {function.reason}"].append(function.name)
    if options.nvcc:
        compile_with_nvcc(out / manifest.package, options.nvcc)
        row.counts["nvcc"] = row.counts["Ported"]
    if options.convert_only:
        return
    if options.save_expected:
        saved = options.save_expected / f"{row.release.name}.npz"
        saved.parent.mkdir(parents=True, exist_ok=True)
        command = ["verify", out, "--device", options.device, "--cases", row.release.cases]
        if subprocess.run(
            [sys.executable, "-m", "porter", *command, "--save-expected", saved]
        ).returncode:
            raise PorterError("The original's results could not be saved.")
        return
    report = verify(
        out,
        cases=None if options.expected else row.release.cases,
        expected=options.expected and options.expected / f"{row.release.name}.npz",
        device=options.device,
        paddle_python=options.paddle_python,
        checks=options.checks.split(","),
    )
    (options.work / f"{row.release.name}.json").write_text(report.to_json(), encoding="utf-8")
    row.counts["Verified"] = sum(function.status == "verified" for function in report.functions)
    row.counts["Exported"] = len(report.exported)
    for result in report.functions:
        if result.status in ("failed", "unverified"):
            row.left_out[result.status].append(result.name)
    for problem in (*report.faults(), *report.unseen()):
        print(f"  {problem}", file=sys.stderr)
    row.verdict = report.verdict.lower()


def table(rows: list[Row]) -> str:
    cells = [[*COLUMNS, "Verdict"], ["---"] * (len(COLUMNS) + 1)]
    notes = []
    for row in rows:
        release = row.release
        counts = [str(row.counts.get(column, "-")) for column in COUNTS]
        cells.append([f"{release.name} {release.version}", str(release.tier), *counts, row.verdict])
        for reason, names in row.left_out.items():
            notes.append(f"- {release.name}, {', '.join(f'`{name}`' for name in names)}: {reason}")
    return "\n".join([*(f"| {' | '.join(line)} |" for line in cells), "", *notes])


def main() -> int:
    known = {release.name: release for release in releases()}
    parser = argparse.ArgumentParser(prog="python -m corpus", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}")
    parser.add_argument("--tier", type=int, default=2, help="without names: the highest tier (2)")
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache" / "porter-corpus")
    parser.add_argument("--convert-only", action="store_true", help="do not verify")
    parser.add_argument("--nvcc", metavar="PYTHON", help="compile with this Python's Paddle")
    parser.add_argument("--device", choices=("auto", "gpu", "cpu"), default="auto")
    parser.add_argument("--paddle-python", help="the Python that has Paddle")
    parser.add_argument("--checks", default=",".join(CHECKS), help="as for porter verify")
    parser.add_argument("--save-expected", type=Path, metavar="DIR", help="only run the originals")
    parser.add_argument("--expected", type=Path, metavar="DIR", help="compare with saved results")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"not in the corpus: {', '.join(sorted(unknown))}")
    names = options.names or [name for name in known if known[name].tier <= options.tier]
    rows = [Row(known[name]) for name in names]
    for row in rows:
        print(f"{row.release.name} ...", file=sys.stderr, flush=True)
        try:
            measure(row, options)
        except (PorterError, OSError, driver.BuildError) as error:
            print(error, file=sys.stderr)
            row.verdict = "error"
    print(table(rows))
    return int(any(row.verdict in ("error", "no parity") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
