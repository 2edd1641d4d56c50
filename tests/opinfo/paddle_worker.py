"""Runs ported samples on Paddle, and writes a verdict for each. It outlives their crashes.

Usage: python -m tests.opinfo.paddle_worker FOLDER [static]
"""

import importlib
import json
import os
import pickle
import signal
import sys
import warnings
import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.
from pathlib import Path

import paddle

from tests.opinfo.samples import difference, on_paddle

PATIENCE = 15  # seconds for one sample


def verdict(function, sample, values):
    try:
        actual = on_paddle(function, sample)
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        return "raised", f"{type(error).__name__}: {' '.join(lines[-3:])[:300]}"
    found = difference(actual, sample, values)
    return "wrong" if found else "right", found


def run(module, jobs, static, log):
    for name, sample, values in jobs:
        signal.alarm(PATIENCE)
        function = getattr(module, name)
        function = paddle.jit.to_static(function, full_graph=True) if static else function
        print(json.dumps(verdict(function, sample, values)), file=log, flush=True)


def main(folder, static):
    warnings.simplefilter("ignore")
    sys.path.insert(0, str(folder / "port"))
    module = importlib.import_module("samples")
    jobs = pickle.loads((folder / "jobs.pickle").read_bytes())
    path = folder / "verdicts.jsonl"
    path.write_text("")
    with path.open("a") as log:
        while (done := path.read_text().count("\n")) < len(jobs):
            if not os.fork():
                run(module, jobs[done:], static, log)
                os._exit(0)
            if status := os.wait()[1]:
                print(json.dumps(["crashed", f"wait status {status}"]), file=log, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["static"])
