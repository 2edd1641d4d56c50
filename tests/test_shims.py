"""Old code compiles with today's compilers when it is given the shims, and only then."""

import shutil
import subprocess

import pytest

from porter.build import builder, shims
from tests.marks import long

OWN_LERP = """
#include <math.h>
inline float lerp(float a, float b, float t) { return a + t * t * (b - a); }
int main() { return lerp(0.f, 8.f, 0.5f) + std::lerp(0.f, 8.f, 0.5f); }
"""
LOST_INCLUDES = """
int main() { return *std::make_unique<std::uint32_t>(6) * (FLT_MAX > INT_MAX); }
"""
OLD_CUB = """
#include <cub/cub.cuh>
struct Twice { __host__ __device__ float operator()(int x) const { return 2.f * x; } };
__global__ void reduce(float* x) {
  using Reduce = cub::BlockReduce<float, 32>;
  __shared__ Reduce::TempStorage storage;
  x[0] = Reduce(storage).Reduce(x[cub::LaneId()], cub::Sum());
  cub::CTA_SYNC();
  x[1] = Reduce(storage).Reduce(x[cub::LaneId()], cub::Max{});
}
int main() {
  cub::CountingInputIterator<int> count(1);
  cub::TransformInputIterator<float, Twice, decltype(count)> twice(count, Twice());
  return cub::Sum()(twice[1], cub::Min()(2.f, 3.f));
}
"""


def status_of(folder, name, text, compiler):
    (folder / name).write_text(text)
    flags = shims.flags(folder, name, ())
    builder.run([*compiler, "-std=c++20", *flags, name, "-o", "program"], folder, name)
    return subprocess.run([folder / "program"]).returncode


@pytest.mark.parametrize("text", [OWN_LERP, LOST_INCLUDES], ids=["own lerp", "lost includes"])
def test_code_for_an_older_standard_library_builds(tmp_path, text):
    assert status_of(tmp_path, "old.cpp", text, builder.compiler()) == 6
    plain = [*builder.compiler(), "-std=c++20", "-fsyntax-only", "old.cpp"]
    with pytest.raises(builder.BuildError):
        builder.run(plain, tmp_path, "old.cpp")


@long
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_code_for_an_older_cub_builds(tmp_path):
    assert status_of(tmp_path, "old.cu", OLD_CUB + OWN_LERP.split("int main")[0], ["nvcc"]) == 6


def test_code_for_the_stable_abi_is_kept_from_the_rest_of_torch(tmp_path):
    (tmp_path / "stable.cpp").write_text("#include <torch/csrc/stable/tensor.h>\n")
    (tmp_path / "usual.cpp").write_text("#include <torch/extension.h>\n")
    assert "old_aten.h" not in shims.flags(tmp_path, "stable.cpp", ())
    assert "old_aten.h" in shims.flags(tmp_path, "usual.cpp", ())


def test_a_project_may_have_its_own_copy_of_a_thc_function(tmp_path):
    own = "template <typename T> T THCCeilDiv(T a, T b) { return (a + b - 1) / b; }"
    (tmp_path / "a.cpp").write_text(f"#include <THC/THC.h>\n{own}\nint n = THCRoundUp(5, 2);")
    for name in ("ATen/ATen.h", "ATen/cuda/CUDAContext.h", "c10/cuda/CUDAException.h"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c10/cuda/CUDACachingAllocator.h").touch()
    flags = [flag for flag in shims.flags(tmp_path, "a.cpp", ()) if flag[:2] in ("-I", "-D")]
    text = builder.run([*builder.compiler(), "-E", "-I.", *flags, "a.cpp"], tmp_path, "a.cpp")
    assert (text.count("T THCCeilDiv("), text.count("T THCRoundUp(")) == (1, 1)
