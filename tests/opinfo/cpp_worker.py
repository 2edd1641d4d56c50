"""Runs the checks of cpp_rules on Paddle: PORT CHECKS FIRST. Needs neither torch nor porter."""

import importlib
import json
import pickle
import sys
import warnings
import zlib  # noqa: F401  Paddle 2.6 can crash if it loads first
from dataclasses import replace
from pathlib import Path

from tests.opinfo import samples


def judged(function, sample, values):
    try:
        actual = samples.on_paddle(function, sample)
    except Exception as error:
        return "raised", f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    if not any(array.trainable for array in samples.leaves(sample.args)):
        sample = replace(sample, expected=replace(sample.expected, gradients=()))
    difference = samples.difference(actual, sample, values)
    return "wrong" if difference else "right", difference


def main(port, checks, first):
    warnings.simplefilter("ignore")
    sys.path.insert(0, port)
    package = importlib.import_module("opinfo")
    importlib.import_module("opinfo._build").load_library()
    print("\nREADY", flush=True)
    for name, sample, values in pickle.loads(Path(checks).read_bytes())[int(first) :]:
        print("\nVERDICT", json.dumps(judged(getattr(package, name), sample, values)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
