"""Runs the checks that cpp_rules left in a folder on Paddle. Needs neither torch nor porter."""

import contextlib
import importlib
import json
import multiprocessing
import pickle
import signal
import sys
import warnings
import zlib  # noqa: F401  Paddle 2.6 can crash if it loads first
from dataclasses import replace
from pathlib import Path

from tests.opinfo import samples

PATIENCE = 60  # seconds for one call


def judged(function, sample, values):
    try:
        actual = samples.on_paddle(function, sample)
    except Exception as error:
        return "raised", f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    if not any(array.trainable for array in samples.leaves(sample.args)):
        sample = replace(sample, expected=replace(sample.expected, gradients=()))
    difference = samples.difference(actual, sample, values)
    return "wrong" if difference else "right", difference


def run(package, checks, pipe):
    for name, sample, values in checks:
        signal.alarm(PATIENCE)
        pipe.send(judged(getattr(package, name), sample, values))


def main(folder):
    warnings.simplefilter("ignore")
    sys.path.insert(0, str(folder / "port"))
    package = importlib.import_module("opinfo")
    importlib.import_module("opinfo._build").load_library()
    checks, found = pickle.loads((folder / "checks.pickle").read_bytes()), []
    forks = multiprocessing.get_context("fork")  # a crash then costs no new import of Paddle
    while len(found) < len(checks):
        receiver, sender = forks.Pipe(duplex=False)
        child = forks.Process(target=run, args=(package, checks[len(found) :], sender))
        child.start()
        sender.close()
        with contextlib.suppress(EOFError):
            while True:
                found.append(receiver.recv())
        child.join()
        if len(found) < len(checks):
            found.append(("crashed", f"status {child.exitcode}"))
    (folder / "verdicts.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
