"""The C++ rows that need CUDA, run on the CPU runtime and compared with torch's own operators."""

from pathlib import Path

import numpy as np
import pytest

import porter
from tests.marks import long

pytestmark = long


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    import paddle

    port = tmp_path_factory.mktemp("cuda_rules") / "port"
    manifest = porter.convert(Path(__file__).parent / "fixtures" / "cuda_rules", port).manifest
    assert [each.name for each in manifest.functions if not each.portable] == []
    package = porter.load(port, device="cpu")

    def call(name, *tensors):
        return getattr(package, name)(*(paddle.to_tensor(t.numpy()) for t in tensors)).numpy()

    return call


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_warp_exchanges_and_device_queries(call, torch, dtype):
    x = (torch.randn(3, 20) - 9).to(getattr(torch, dtype))
    assert np.array_equal(call("row_max", x), x.amax(1).numpy())


@pytest.mark.parametrize("rows", [1, 3])
def test_cublas(call, torch, rows):
    a, b = torch.randn(rows, 5), torch.randn(5, 4)
    assert np.allclose(call("doubled_product", a, b), (2 * a @ b).numpy(), atol=1e-5)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_kernels_and_scratch_memory(call, torch, dtype):
    a, b = torch.randn(2, 21, dtype=getattr(torch, dtype))
    assert np.allclose(call("inner", a, b), torch.vdot(a, b).numpy(), atol=1e-5)


def test_random_kernels_follow_paddles_seed(call, torch):
    import paddle

    like = torch.zeros(512)
    paddle.seed(1)
    first, second = call("noise", like), call("noise", like)
    paddle.seed(1)
    assert np.array_equal(call("noise", like), first)
    assert not np.array_equal(first, second)
    assert abs(first.mean() - 0.5) < 0.06


def test_the_stable_abi(call, torch):
    for x in (torch.randn(7), torch.arange(7)):
        assert np.array_equal(call("negated", x), (-x).numpy())
    with pytest.raises(RuntimeError, match="not implemented"):
        call("negated", torch.randn(7).double())
