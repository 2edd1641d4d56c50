"""`--cmake`: the library builds and registers its operators without Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter
from tests.marks import long

ROOT = Path(__file__).parents[1]
CMAKE = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
SERVER = """#include <iostream>
#include "paddle/phi/api/ext/op_meta_info.h"
int main() {
  for (const auto& each : paddle::OpMetaInfoMap::Instance().GetMap()) {
    std::cout << each.first << " ";
  }
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.24)
project(server CXX)
add_subdirectory("the port")
add_executable(server server.cc)
target_compile_features(server PRIVATE cxx_std_17)
target_include_directories(server PRIVATE ${PADDLE_INCLUDE} ${PADDLE_INCLUDE}/third_party)
file(GLOB PADDLE ${PADDLE_LIB}/base/libpaddle.so ${PADDLE_LIB}/libs/libphi_core.so
     ${PADDLE_LIB}/libs/libcommon.so)
find_package(Python REQUIRED COMPONENTS Development.Embed)  # for the wheel's libpaddle.so
target_link_libraries(server operators ${PADDLE} Python::Python)
target_link_options(server PRIVATE LINKER:--allow-shlib-undefined)
"""
PREDICT = """
import glob, zlib
import numpy as np, paddle
from paddle.utils.cpp_extension import extension_utils as utilities
[library] = glob.glob("build/*/libpicking_ops.so")
names = utilities.load_op_meta_info_and_register_op(library)
ops = utilities._generate_python_module("m", names, ".")

class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        first = paddle.nn.initializer.Assign([2.0, 5.0])
        self.x = self.create_parameter([2], default_initializer=first)
    def forward(self, weight):
        return ops.picking_pick_op(self.x, weight, weight.astype("int32"), 3)

paddle.jit.save(Net(), "model", [paddle.static.InputSpec([None])])
graph = glob.glob("model.json") or ["model.pdmodel"]
predictor = paddle.inference.create_predictor(paddle.inference.Config(*graph, "model.pdiparams"))
given = predictor.get_input_handle(predictor.get_input_names()[0])
given.copy_from_cpu(np.array([0.5, 1.5], "float32"))
predictor.run()
out = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
assert out.tolist() == [3, 22.5], out
"""


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def build(python, source, folder, *options):
    script = (
        "import importlib.util as u; print(u.find_spec('paddle').submodule_search_locations[0])"
    )
    paddle = run(python, "-c", script, folder=folder).strip()
    run(CMAKE, "-S", source, "-B", "build", f"-DPADDLE_LIB={paddle}", *options, folder=folder)
    run(CMAKE, "--build", "build", "-j2", folder=folder)


def test_it_is_written_only_on_request(tmp_path):
    source = ROOT / "tests/fixtures/named"
    assert "CMakeLists.txt" in porter.convert(source, tmp_path, cmake=True).changed
    assert "CMakeLists.txt" in porter.convert(source, tmp_path).changed
    assert not (tmp_path / "CMakeLists.txt").exists()


@long
def test_a_program_that_links_the_library_has_the_operators(tmp_path, paddle_python):
    porter.convert(ROOT / "tests/fixtures/named", tmp_path / "the port", cmake=True)
    for name, text in {"server.cc": SERVER, "CMakeLists.txt": PROJECT, "run.py": PREDICT}.items():
        (tmp_path / name).write_text(text)
    build(paddle_python, ".", tmp_path)
    assert "picking_pick_op" in run("build/server", folder=tmp_path).split()
    assert " Py" not in run("nm", "-Du", "build/the port/libpicking_ops.so", folder=tmp_path)
    run(paddle_python, "run.py", folder=tmp_path)


@long
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", ["bev_pool", "tanh"])
def test_cuda_kernels_compile_and_link(tmp_path, name):
    porter.convert(ROOT / f"examples/torch_{name}", tmp_path / "port", cmake=True)
    build(sys.executable, "port", tmp_path, "-DCMAKE_CUDA_ARCHITECTURES=90")
    [library] = tmp_path.glob("build/*.so")
    assert "_kernel" in run("nm", "-C", library, folder=tmp_path)
