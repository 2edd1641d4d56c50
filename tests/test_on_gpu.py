"""What only a GPU shows: pinned memory, streams, and tensors on different devices."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter

EXAMPLES = Path(__file__).parent.parent / "examples"
pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="there is no GPU")
SCRIPT = """
import runpy, sys, zlib
import numpy as np, paddle, porter

port = porter.load(f"{sys.argv[1]}/paddle_bev_pool", device="gpu")
arguments = runpy.run_path(f"{sys.argv[1]}/torch_bev_pool/porter_cases.py")["arguments"]
arrays = arguments(np.random.default_rng(0), 2, 2, 3, 4, 5, 6, grid=(1, 3, 3))
args = [paddle.to_tensor(x) if isinstance(x, np.ndarray) else x for x in arrays]
expected = port.bev_pool_v2(*args).numpy()

class Features(paddle.io.Dataset):
    __len__ = lambda self: 2
    __getitem__ = lambda self, index: arrays[1][index]

[feat] = paddle.io.DataLoader(Features(), batch_size=2)
feat = feat[0] if isinstance(feat, list) else feat
print(feat.place, np.array_equal(port.bev_pool_v2(args[0], feat, *args[2:]).numpy(), expected))
try:
    port.bev_pool_v2(args[0].cpu(), *args[1:])
except RuntimeError as error:
    print(str(error).splitlines()[0])
print(np.array_equal(port.bev_pool_v2(*args).numpy(), expected))
"""


@pytest.mark.parametrize("name", ["bev_pool", "tanh"])
def test_pinned_inputs_and_a_side_stream_give_the_originals_results(name):
    report = porter.verify(EXAMPLES / f"paddle_{name}", device="gpu", checks=["pinned", "stream"])
    assert report.passed, list(report.problems())
    checks = [check for case in report.cases for check in case.checks]
    assert {"pinned", "stream"} <= {check.name for check in checks if check.status == "passed"}


def test_a_loaders_batch_works_and_mixed_devices_raise():
    done = subprocess.run([sys.executable, "-c", SCRIPT, EXAMPLES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    loaded, mixed, after = done.stdout.splitlines()[-3:]
    assert (loaded, after) == ("Place(gpu_pinned) True", "True")
    assert "bev_pool_v2_forward expects its tensors on one GPU, but got Place(" in mixed


PRODUCT = """
import sys, zlib
import paddle, porter

porter.load(f"{sys.argv[1]}/paddle_tanh", device="gpu")
x = paddle.to_tensor([[1.0], [2.0]], stop_gradient=False)
(x * paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])).backward()
print(x.grad.tolist())
"""


def test_a_product_with_a_constant_has_its_gradient():
    """Also where Paddle has no kernels for the GPU, and its built-in operators run on the CPU."""
    done = subprocess.run([sys.executable, "-c", PRODUCT, EXAMPLES], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[[3.0], [7.0]]"], done.stderr[-3000:]
