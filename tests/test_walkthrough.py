"""docs/walkthrough.md, word for word, in a fresh copy of the checkout. It installs packages."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.marks import long

ROOT = Path(__file__).parents[1]


@long
def test_the_walkthrough_runs(tmp_path):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "walk")
    checkout = shutil.copytree(ROOT, tmp_path / "porter", ignore=left_out)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/walkthrough.md").read_text())
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["bash", "-ec", "\n".join(blocks)]
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    said = re.findall(r"(?m)^(bev_pool: [A-Z ]+|caught|trained and exported)", done.stdout)
    assert said == ["bev_pool: PARITY", "bev_pool: NO PARITY", "caught", "trained and exported"]
