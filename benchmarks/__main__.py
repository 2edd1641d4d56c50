import argparse
import itertools
import tempfile
from pathlib import Path

from benchmarks import converting, kernel

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--library", type=Path, help="a large source tree, such as mmcv/ops")
library = parser.parse_args().library

with tempfile.TemporaryDirectory() as name:
    folders = (Path(tempfile.mkdtemp(dir=name)) for _ in itertools.count())
    rows = [converting.example(next(folders)), converting.scaling(next(folders)), kernel.kernels()]
    rows += [converting.library(next(folders), library.resolve())] if library else []
    print("| Work | Measured | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
    for row in itertools.chain(*rows):
        print(row, flush=True)
