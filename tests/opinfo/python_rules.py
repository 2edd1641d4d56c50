"""Holds the Python rules against torch's OpInfo samples: python -m tests.opinfo.python_rules

Each sample becomes a wrapper function, which porter converts and Paddle runs. The exit status is 1
if any result is wrong, if any call crashes, or if 1% of the accepted calls raise.
"""

import argparse
import collections
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.opinfo import wrappers
from tests.python_support import port_module

HEADER = "import numpy as np\nimport torch\n"
VERDICTS = ("refused", "right", "wrong", "raised", "crashed")


def convert(calls, folder):
    """Ports the calls into ``folder``, and returns those that porter does not refuse."""
    names = {source: f"f{i}" for i, source in enumerate(dict.fromkeys(c.source for c in calls))}
    parts, owners = [HEADER], [None] * (HEADER.count("\n") + 1)
    for source, name in names.items():
        parts.append(f"\n\ndef {name}{source}")
        owners += [source] * parts[-1].count("\n")
    diagnostics = port_module(folder, "".join(parts)).diagnostics
    refused = {owners[d.location.line] for d in diagnostics if d.severity == "error"}
    accepted = [call for call in calls if call.source not in refused]
    jobs = [(names[c.source], c.sample, c.name not in wrappers.ARBITRARY) for c in accepted]
    (folder / "jobs.pickle").write_bytes(pickle.dumps(jobs))
    return accepted


def run(python, folder, static=False):
    """A verdict and its reason for each call that ``convert`` accepted."""
    command = [python, "-m", "tests.opinfo.paddle_worker", folder, *["static"] * static]
    done = subprocess.run(
        command,
        cwd=Path(__file__).parents[2],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"{python} could not run the samples:\n{done.stderr[-3000:]}")
    return [json.loads(line) for line in (folder / "verdicts.jsonl").read_text().splitlines()]


def failures(accepted, verdicts, examples):
    """Lines that describe what is not right: a few examples for each operator and verdict."""
    groups = collections.defaultdict(list)
    for call, (verdict, reason) in zip(accepted, verdicts, strict=True):
        if verdict != "right":
            groups[call.name, verdict].append((call, reason))
    for (name, verdict), found in groups.items():
        yield f"{name}: {len(found)} {verdict}"
        unlike = {reason[:12] + call.sample.dtype: (call, reason) for call, reason in found}
        for call, reason in list(unlike.values())[:examples]:
            yield f"    {'; '.join(call.body)} <- {call.sample.args}: {reason}"


def passes(counts):
    accepted = counts.total() - counts["refused"]
    return not counts["wrong"] and not counts["crashed"] and counts["raised"] < accepted / 100


def _calls(name, options):
    dtypes = options.dtype or wrappers.DTYPES
    path = options.cache and options.cache / f"{name}.{options.most}.{'.'.join(dtypes)}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    calls = wrappers.calls(name, dtypes, options.most)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(calls))
    return calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators, as OpInfo names them; default: all")
    parser.add_argument("--paddle-python", action="append", help="default: both Paddle versions")
    parser.add_argument("--most", type=int, help="draw at most so many calls for each operator")
    parser.add_argument("--dtype", action="append", help="default: six real types")
    parser.add_argument("--static", action="store_true", help="run each call as a static graph")
    parser.add_argument("--cache", type=Path, help="a folder that keeps torch's results")
    parser.add_argument("--examples", type=int, default=3, help="failures shown for each operator")
    options = parser.parse_args()
    both = [sys.executable, *filter(None, [os.environ.get("PORTER_TEST_PADDLE2")])]
    names = options.names or wrappers.names()
    calls = [call for name in names for call in _calls(name, options)]
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        accepted = convert(calls, Path(folder))
        for python in options.paddle_python or both:
            verdicts = run(python, Path(folder), options.static)
            counts = collections.Counter(verdict for verdict, _ in verdicts)
            counts["refused"] = len(calls) - len(accepted)
            print(*failures(accepted, verdicts, options.examples), sep="\n")
            tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
            print(
                f"{python}: {len(names)} operators, {len(accepted)} accepted, {tally}", flush=True
            )
            passed &= passes(counts)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
