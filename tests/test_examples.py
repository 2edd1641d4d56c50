"""The two examples: fresh, equal to their originals and to independent references, exportable."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import porter
from porter.build import driver
from porter.build.port import build_port
from porter.model.manifest import read_manifest
from porter.verify import bench
from tests.marks import long, long_on_paddle2

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
bev_arguments = runpy.run_path(str(EXAMPLES / "torch_bev_pool" / "porter_cases.py"))["arguments"]
PRELUDE = """
import json, sys, zlib
sys.modules["torch"] = sys.modules["porter"] = None  # importing either fails
import numpy as np
import paddle
"""


@pytest.fixture(scope="module", params=["auto", "pylayer"])
def ports(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    for name in ("bev_pool", "tanh"):
        result = porter.convert(EXAMPLES / f"torch_{name}", folder / name, autograd=request.param)
        forms = [entry.form for entry in result.manifest.autograd_functions]
        assert result.complete and forms == ["native" if request.param == "auto" else "pylayer"]
    return folder


def run(python, port, script, folder):
    """Runs a script in a fresh process that can import the built port, and neither other."""
    built = build_port(port, read_manifest(port), "emulated", python)
    path = folder / "script.py"
    path.write_text(f"{PRELUDE}sys.path.insert(0, {str(built.path)!r})\n{script}")
    done = subprocess.run([python, path], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def pooled(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape, *_):
    rows = feat.reshape(-1, shape[-1]).astype("float64")
    out = np.zeros((np.prod(shape[:-1]), shape[-1]))
    np.add.at(out, ranks_bev, depth.flat[ranks_depth][:, None] * rows[ranks_feat])
    return out.reshape(shape).transpose(0, 4, 1, 2, 3)


def pooled_gradients(grad, depth, feat, ranks_depth, ranks_feat, ranks_bev, shape, *_):
    rows = feat.reshape(-1, shape[-1]).astype("float64")
    incoming = grad.transpose(0, 2, 3, 4, 1).reshape(-1, shape[-1])[ranks_bev]
    depth_grad, feat_grad = np.zeros(depth.size), np.zeros_like(rows)
    np.add.at(depth_grad, ranks_depth, (incoming * rows[ranks_feat]).sum(1))
    np.add.at(feat_grad, ranks_feat, incoming * depth.flat[ranks_depth][:, None])
    return depth_grad.reshape(depth.shape), feat_grad.reshape(feat.shape)


@pytest.mark.parametrize("name", ["bev_pool", "tanh"])
def test_the_committed_port_is_fresh(name):
    result = porter.convert(EXAMPLES / f"torch_{name}", EXAMPLES / f"paddle_{name}", check=True)
    assert (result.changed, result.edited) == ((), ())


@pytest.mark.parametrize("name", ["bev_pool", "tanh"])
@long
def test_parity(ports, paddle_python, name):
    report = porter.verify(ports / name, device="cpu", paddle_python=paddle_python)
    assert list(report.problems()) == []
    assert any(case.launches for case in report.cases)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_ports_own_driver_builds_for_a_gpu(monkeypatch):
    monkeypatch.setenv("PADDLE_CUDA_ARCH_LIST", "9.0")
    library = driver.build(EXAMPLES / "paddle_bev_pool/bev_pool", driver.installed_paddle(), True)
    assert b".nv_fatbin" in library.read_bytes()


def test_kernels_are_the_originals():
    def kernels(folder):
        [path] = [p for p in folder.rglob("*.cu") if p.parent.name != "port"]
        bodies = path.read_text().split("__global__")[1:]
        return [body[: body.index("\n}\n")] for body in bodies]

    for name in ("bev_pool", "tanh"):
        original = kernels(EXAMPLES / f"torch_{name}")
        assert len(original) == 2 and kernels(EXAMPLES / f"paddle_{name}") == original


def test_bev_pool_matches_numpy(ports, paddle_python, tmp_path):
    rng = np.random.default_rng(3)
    args = bev_arguments(rng, 3, 2, 6, 4, 5, 7, grid=(2, 5, 6))
    expected = pooled(*args)
    grad = rng.standard_normal(expected.shape, dtype="float32")
    np.savez(tmp_path / "in.npz", *args, grad)
    script = """
from bev_pool import bev_pool_v2
*args, grad = (paddle.to_tensor(array) for array in np.load("in.npz").values())
args[5] = tuple(args[5].tolist())
args[0].stop_gradient = args[1].stop_gradient = False
out = bev_pool_v2(*args)
np.savez("out.npz", *(t.numpy() for t in (out, *paddle.grad([out], args[:2], [grad]))))
"""
    run(paddle_python, ports / "bev_pool", script, tmp_path)
    results = np.load(tmp_path / "out.npz").values()
    for result, reference in zip(results, (expected, *pooled_gradients(grad, *args)), strict=True):
        assert result.shape == reference.shape
        np.testing.assert_allclose(result, reference, rtol=1e-5, atol=1e-5)


@long_on_paddle2
def test_tanh_matches_paddle_and_the_published_table(ports, paddle_python, tmp_path):
    table = json.loads((ROOT / "tests" / "data" / "tanh_published.json").read_text())
    np.save(tmp_path / "x.npy", np.array(table["x"], dtype="float32"))
    script = """
from custom_ops import tanh_op
x = paddle.to_tensor(np.load("x.npy"), stop_gradient=False)
for name, function in (("port", tanh_op), ("builtin", paddle.tanh)):
    y = function(x)
    np.save(name, [y.numpy(), paddle.grad([y], [x])[0].numpy()])
"""
    run(paddle_python, ports / "tanh", script, tmp_path)
    result = np.load(tmp_path / "port.npy")
    np.testing.assert_allclose(result, np.load(tmp_path / "builtin.npy"), atol=3e-7)
    np.testing.assert_allclose(result, [table["y"], table["grad"]], atol=3e-7)


def test_bev_pool_exports_with_unknown_point_counts(paddle_python, tmp_path):
    port = EXAMPLES / "paddle_bev_pool"
    export = """
from bev_pool import bev_pool_v2
from paddle.static import InputSpec

class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        two = paddle.nn.initializer.Constant(2.0)
        self.scale = self.create_parameter([1], default_initializer=two)

    def forward(self, depth, feat, by_depth, by_feat, by_cell, starts, lengths):
        shape = (2, 1, 4, 5, 3)
        feat = feat * self.scale
        return bev_pool_v2(depth, feat, by_depth, by_feat, by_cell, shape, starts, lengths)

specs = [InputSpec([2, 2, 4, 3, 3]), InputSpec([2, 2, 3, 3, 3])]
specs += [InputSpec([None], "int32") for _ in range(5)]
paddle.jit.save(paddle.jit.to_static(Model(), input_spec=specs, full_graph=True), "model")
"""
    infer = """
import os
from paddle import inference
from bev_pool import _build

_build.load_library()
graph = "model.json" if os.path.exists("model.json") else "model.pdmodel"
config = inference.Config(graph, "model.pdiparams")
predictor = inference.create_predictor(config)
for number in range(2):
    for name, array in zip(predictor.get_input_names(), np.load(f"in{number}.npz").values()):
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    [name] = predictor.get_output_names()
    np.save(f"out{number}", predictor.get_output_handle(name).copy_to_cpu())
"""
    rng = np.random.default_rng(5)
    calls = [bev_arguments(rng, 2, 2, 4, 3, 3, 3, grid=(1, 4, 5), kept=kept) for kept in (0.3, 0.9)]
    for number, args in enumerate(calls):
        np.savez(tmp_path / f"in{number}.npz", *args[:5], *args[6:])
    run(paddle_python, port, export, tmp_path)
    run(paddle_python, port, infer, tmp_path)
    for number, args in enumerate(calls):
        result = np.load(tmp_path / f"out{number}.npy")
        np.testing.assert_allclose(result, 2 * pooled(*args), rtol=1e-5, atol=1e-5)


@pytest.fixture(scope="module")
def trained_in_torch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for name in ("torch_bev_pool", "paddle_bev_pool"):  # recording writes into the port
        shutil.copytree(EXAMPLES / name, folder / name)
    command = [sys.executable, "-m", "porter", "record", "paddle_bev_pool", "--build", "--device"]
    command += ["cpu", "--", sys.executable, EXAMPLES / "train_bev_pool" / "in_torch.py", folder]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@long_on_paddle2
def test_a_network_trains_as_in_torch_and_is_exported(trained_in_torch, paddle_python):
    losses = np.load(trained_in_torch / "torch.npz")["losses"]
    assert len(losses) == 30 and losses[-1] < losses[0] / 4
    port = EXAMPLES / "paddle_bev_pool"
    built = build_port(port, read_manifest(port), "emulated", paddle_python)
    command = [paddle_python, EXAMPLES / "train_bev_pool" / "in_paddle.py", trained_in_torch]
    environment = {**os.environ, "PYTHONPATH": str(built.path), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0 and done.stdout.count(", ok") == 5, done.stderr[-3000:]


def test_a_step_launches_and_allocates_no_more_than_the_originals():
    cases = EXAMPLES / "torch_bev_pool" / "porter_cases.py"
    result = bench.measure(EXAMPLES / "paddle_bev_pool", device="cpu", cases=cases, seconds=0.01)
    assert not result.errors and len(result.rows) == 4
    for row in result.rows:
        assert row.port.launches == row.original.launches == 1 + (row.work != "forward")
        assert 0 < row.port.allocations <= row.original.allocations


@long_on_paddle2
def test_an_edit_of_backward_gets_the_input_that_it_names(paddle_python, tmp_path):
    port = porter.convert(EXAMPLES / "torch_tanh", tmp_path / "port").folder
    glue = port / "custom_ops/csrc/port_ops.cc"
    glue.write_text(glue.read_text().replace("::tanh_forward(x);", "::tanh_forward(x);  // of x"))
    assert not porter.convert(EXAMPLES / "torch_tanh", port, check=True).changed
    glue.write_text(glue.read_text().replace("backward(y, y_grad)", "backward(x, y_grad)"))
    porter.convert(EXAMPLES / "torch_tanh", port)
    script = """
import custom_ops
x = paddle.to_tensor([1.0, 3.0], stop_gradient=False)
custom_ops.tanh_op(x * 2).sum().backward()
assert x.grad.tolist() == [-6, -70], x.grad
"""
    run(paddle_python, port, script, tmp_path)
