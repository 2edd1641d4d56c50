"""python -m tests.programs [--count N] [--seed N] [--jobs N] [--shrink]"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .trial import draw, shrink, try_programs

BATCH = 50  # programs in one build

parser = argparse.ArgumentParser(description="Ports generated programs, and compares with torch.")
parser.add_argument("--count", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--shrink", action="store_true", help="cut down each wrong program")
parser.add_argument("--jobs", type=int, default=1, help="batches to try at once")
options = parser.parse_args()

pythons = [sys.executable, *filter(None, [os.environ.get("PORTER_TEST_PADDLE2")])]
texts, counts = draw(options.count, options.seed), Counter()


def try_batch(start):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "batch")
        outcomes = try_programs(texts[start : start + BATCH], folder, pythons)
        for each in outcomes:
            if each.problem and options.shrink:
                each.text = shrink(each.text, folder, pythons)
        return outcomes


with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
    for outcomes in pool.imap_unordered(try_batch, range(0, len(texts), BATCH)):
        for outcome in outcomes:
            runs = outcome.compared or outcome.form == "refused"
            counts["wrong" if outcome.problem else outcome.form if runs else "torch raises"] += 1
            if outcome.problem:
                print(f"# Wrong, as {outcome.form}: {outcome.problem}\n{outcome.text}")
        print(", ".join(f"{count} {name}" for name, count in sorted(counts.items())), flush=True)
sys.exit(bool(counts["wrong"]))
