"""python -m tests.programs [--count N] [--seed N] [--shrink]"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .trial import draw, shrink, try_programs

BATCH = 100  # programs in one build

parser = argparse.ArgumentParser(description="Ports generated programs, and compares with torch.")
parser.add_argument("--count", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--shrink", action="store_true", help="cut down each wrong program")
options = parser.parse_args()

pythons = [sys.executable, *filter(None, [os.environ.get("PORTER_TEST_PADDLE2")])]
texts, counts = draw(options.count, options.seed), Counter()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary, "batch")
    for start in range(0, len(texts), BATCH):
        for outcome in try_programs(texts[start : start + BATCH], folder, pythons):
            runs = outcome.compared or outcome.form == "refused"
            counts["wrong" if outcome.problem else outcome.form if runs else "torch raises"] += 1
            if outcome.problem:
                text = shrink(outcome.text, folder, pythons) if options.shrink else outcome.text
                print(f"# Wrong, as {outcome.form}: {outcome.problem}\n{text}")
        print(", ".join(f"{count} {name}" for name, count in sorted(counts.items())), flush=True)
sys.exit(bool(counts["wrong"]))
