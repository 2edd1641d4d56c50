"""python -m tests.mutation [--port NAME] [--count N] [--seed N] [--jobs N]"""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .trial import SOURCES, Port

parser = argparse.ArgumentParser(description="Changes good ports, and verifies each changed one.")
parser.add_argument("--port", action="append", choices=SOURCES, help="default: all")
parser.add_argument("--count", type=int, default=60, help="of each port")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--jobs", type=int, default=1)
options = parser.parse_args()

counts = Counter()
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
    # One at a time: Python 3.11's parser can fail when two threads use it.
    ports = [Port(name, Path(folder)) for name in options.port or SOURCES]
    print(", ".join(f"{port.name}: {port.clean.verdict}" for port in ports), flush=True)
    work = [(port, each) for port in ports for each in port.sample(options.count, options.seed)]
    outcomes = pool.map(lambda item: item[0].outcome(item[1]), work)
    for (port, mutant), (outcome, reason) in zip(work, outcomes, strict=True):
        counts[outcome] += 1
        print(f"{outcome:<14} {port.name} {mutant}\n{'':<14} {reason:.200}".rstrip(), flush=True)
print(", ".join(f"{count} {name}" for name, count in counts.most_common()))
print("Read each survivor: it is a miss only if it changes what the port can do.")
