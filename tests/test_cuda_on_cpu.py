"""The CPU runtime against NumPy. Where there is a GPU, the same tests hold it to real CUDA."""

import ctypes
import random
from pathlib import Path

import numpy as np
import pytest

from porter.build import builder, emulation, partial, staging
from porter.build.claims import claim_cuda
from porter.build.staging import NeedsGpu
from porter.build.tokens import Tokens

SOURCE = (Path(__file__).parent / "fixtures/cuda_on_cpu/kernels.cu").read_bytes()


def emulated(sources):
    files = {}
    for name, text in sources.items():
        tokens = Tokens(text)
        emulation.rewrite_kernels(tokens)
        emulation.rename_macros(tokens)
        files[name] = tokens.render()
    root = staging.stage(files)
    host = emulation.host_command(["-std=c++17"])
    units = [builder.Unit(n, (*host, *emulation.unit_flags(root, n, (), ()))) for n in files]
    with emulation.limits_explained():
        objects = builder.compile_units(root, units, "", lambda _: ())
    return ctypes.CDLL(str(builder.link([*objects, emulation.runtime_object()], [])))


@pytest.fixture(scope="module", params=["cpu", *(["gpu"] if builder.gpus() else [])])
def run(request):
    if request.param == "cpu":
        library = emulated({"kernels.cu": SOURCE})
    else:
        unit = builder.Unit("kernels.cu", tuple(builder.nvcc()))
        compiled = builder.compile_unit(
            staging.stage({unit.source: SOURCE}), unit, "", lambda _: ()
        )
        flags = [f"-L{builder.cuda_home()}/lib64", "-lcudart_static"]
        library = ctypes.CDLL(str(builder.link([compiled], flags)))

    def call(name, values, fails=False):
        data = np.array(values, "float32")
        entry = getattr(library, f"run_{name}")
        assert bool(library.on_device(entry, data.ctypes, data.size)) == fails
        return data

    return call


@pytest.fixture
def x():
    return np.random.default_rng(0).integers(-50, 50, 1024).astype("float32")


def test_grid_stride_loop(run, x):
    assert np.array_equal(run("scale", x[:1001]), x[:1001] * 3)


def test_three_dimensional_blocks_share_memory(run, x):
    tiles = x[:288].reshape(12, 24)
    assert np.array_equal(run("reverse", tiles), tiles[:, ::-1])


@pytest.mark.parametrize("threads", [1, 2, 64, 1024])
def test_reduction_in_dynamic_shared_memory(run, x, threads):
    assert set(run("sum", x[:threads])) == {x[:threads].sum()}


def test_barrier_ignores_threads_that_returned(run, x):
    expected = x[:100].copy()
    expected[5:70] = (x[5:70] > 0).sum()
    assert np.array_equal(run("count", x[:100]), expected)


def test_warp_exchanges(run, x):
    down, up, xor, split = x[:128].reshape(4, 32)
    lane = np.arange(32)
    expected = [
        down[np.where(lane + 3 < 32, lane + 3, lane)],
        up[np.where(lane % 8 >= 2, lane - 2, lane)],
        xor[lane ^ 5],
        np.where(lane < 16, split[7], (split[16:] > 0).sum()),
    ]
    assert np.array_equal(run("shuffle", x[:128]), np.concatenate(expected))


def test_volatile_stores_keep_a_warp_in_lockstep(run, x):
    assert np.array_equal(run("scan", x[:32]), x[:32].cumsum())


def test_atomics_constants_and_runtime_calls(run, x):
    bins = np.bincount(np.floor(x / 8).clip(0, 3).astype(int))
    assert np.array_equal(run("histogram", x / 8)[:4], 2 * bins)


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
def test_half_rounds_as_numpy_does(run):
    exact = np.arange(1 << 16, dtype="uint16").view("float16").astype("float32")
    ties = (exact[:-1] + exact[1:]) / 2
    others = np.random.default_rng(1).integers(1 << 32, size=50_000, dtype="uint32").view("float32")
    values = np.concatenate([exact, ties, others, np.float32([65519.9, 65520])])
    assert np.array_equal(run("half", values), values.astype("float16"), equal_nan=True)


def test_bfloat16_rounds_ties_to_even(run):
    assert list(run("bfloat16", [257, 259, 258.9, -1.5, np.inf])) == [256, 260, 258, -1.5, np.inf]


@pytest.mark.parametrize(("name", "size"), [("scale", 0), ("count", 1025)])
def test_invalid_configuration_is_an_error_and_runs_nothing(run, name, size):
    assert np.array_equal(run(name, np.ones(size), fails=True), np.ones(size))


def test_device_functions_and_variables_of_one_name_stay_apart():
    text = """__device__ __constant__ __align__(8) int picked[] = {%d};
    __device__ int zero;
    __device__ __noinline__ int pick() { return picked[zero]; }
    static __global__ void store(int* to) { *to = pick(); }
    extern "C" int %s() { int value; store<<<1, 1>>>(&value); return value; }"""
    library = emulated({"a.cu": (text % (1, "a")).encode(), "b.cu": (text % (2, "b")).encode()})
    assert (library.a(), library.b(), library.porter_kernel_launches()) == (1, 2, 2)


@pytest.mark.parametrize(
    "kernel",
    ["(void*)add<3>", "(const void *)&add<3>", "reinterpret_cast<void*>(add<3>)", "add<3>"],
)
def test_a_kernel_is_launched_by_its_address(kernel):
    text = """struct Scale { char unused; double factor; };
    template <int N> __global__ void __launch_bounds__(8) add(int* to, Scale scale) {
      to[blockIdx.x * 4 + threadIdx.x] = N + scale.factor * threadIdx.x;
    }
    extern "C" int run(int* to, int threads) {
      Scale scale{0, 2.5};
      void* arguments[] = {&to, &scale};
      return cudaLaunchKernel(%s, 2, threads, arguments, 0, nullptr);
    }"""
    library, seen = emulated({"address.cu": (text % kernel).encode()}), np.zeros(8, "int32")
    assert library.run(seen.ctypes, 4) == 0
    assert list(seen) == [3, 5, 8, 10] * 2
    assert library.run(seen.ctypes, 2000) != 0


def test_a_host_file_launches_a_kernel_that_it_declares_as_a_function():
    host = b"""#include <cuda_runtime.h>
    void fill(int* to, const int value);
    void callback(int& count);
    void callback(int& count) { ++count; }
    extern "C" int run(int* to, int value) {
      void* table[] = {(void*)callback, (void*)fill};
      void* arguments[] = {&to, &value};
      return cudaLaunchKernel(table[1], 1, 3, arguments, 0, nullptr);
    }"""
    kernel = b"__global__ void fill(int* to, const int value) { to[threadIdx.x] = value; }"
    library, seen = emulated({"host.cpp": host, "fill.cu": kernel}), np.zeros(4, "int32")
    assert library.run(seen.ctypes, 7) == 0
    assert list(seen) == [7, 7, 7, 0]


def test_a_thread_that_spins_for_a_later_block_is_stopped():
    text = b"""__global__ void relay(int* flag, int first) {
      if (blockIdx.x == first) atomicAdd(flag, 1);
      while (atomicAdd(flag, 0) == 0) {}
    }
    extern "C" int run(int first) try {
      int flag = 0;
      relay<<<2, 1>>>(&flag, first);
      return flag;
    } catch (const std::runtime_error& error) {
      return strstr(error.what(), "needs a GPU") ? -1 : -2;
    }"""
    library = emulated({"relay.cu": text})
    assert [library.run(first) for first in (0, 1, 0)] == [1, -1, 1]


def test_half_pairs_compile_among_foreign_operators():
    text = b"""struct Other { Other(float); unsigned short x; };
    Other operator+(Other, Other);
    #include <cuda_fp16.h>
    extern "C" int sum() { return __high2float(__hadd2(__half2{1, 2}, __half2{3, 4})); }"""
    assert emulated({"host.cpp": text}).sum() == 6


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (b"#include <cutlass/cutlass.h>", "cutlass"),
        (b"__global__ void k(int* a) { *a = __fns(1, 2, 3); }", "__fns"),
        (b'__global__ void k() { asm("brkpt;"); }', "asm"),
    ],
)
def test_what_the_runtime_lacks_needs_a_gpu(text, named):
    with pytest.raises(NeedsGpu, match=f"uses {named}, which needs a GPU"):
        emulated({"k.cu": text})


def test_a_unit_that_needs_a_gpu_spares_the_others():
    root = staging.stage(
        {
            "sort.cu": b"#include <cutlass/gemm.h>\nvoid sort() {}",
            "main.cc": b"""#include <cstring>
                #include <stdexcept>
                void sort();
                extern "C" bool refused() {
                  try { sort(); } catch (std::exception& e) { return strstr(e.what(), "cutlass"); }
                  return false;
                }""",
        }
    )
    host = emulation.host_command([])
    names = ("sort.cu", "main.cc")
    units = [builder.Unit(n, (*host, *emulation.unit_flags(root, n, (), ()))) for n in names]
    objects, reasons = partial.compile_for_cpu(root, units, "", lambda _: ())
    assert reasons == ["sort.cu uses cutlass, which needs a GPU."]
    assert ctypes.CDLL(str(partial.link(list(objects.values()), [], reasons))).refused() & 1


@pytest.mark.parametrize(
    ("framework", "before", "after"),
    [
        ("torch", "if (!x.type().is_cuda()) f();", "if (!x.device().is_cpu()) f();"),
        ("torch", "if (x.is_cpu()) f();", "if (x.is_cuda()) f();"),
        ("torch", "TORCH_CHECK(x.is_cuda());", "TORCH_CHECK(x.is_cpu());"),
        ("torch", "TORCH_CHECK(x.device().is_cpu());", None),
        ("torch", "AT_ASSERTM(!x[0].device().is_cuda());", None),
        ("torch", "assert(a.is_cpu() == b.is_cpu());", "assert(a.is_cuda() == b.is_cuda());"),
        ("torch", "x.to(at::kCPU).to(at::kCUDA)", "x.to(at::kCPU).to(at::kCPU)"),
        ("torch", "if (d == torch::kCPU) f();", "if (d == torch::kCUDA) f();"),
        ("torch", "TORCH_LIBRARY_IMPL(a, CPU, m)", "TORCH_LIBRARY_IMPL(a, CUDA, m)"),
        ("torch", 'f("x.is_cuda()"); // x.is_cuda()', None),
        (
            "torch",
            "x.pin_memory().to(o.pinned_memory(true))",
            "x.clone().to(o.pinned_memory(false))",
        ),
        ("torch", "at::zeros({n}, at::CUDA(at::kInt))", "at::zeros({n}, at::CPU(at::kInt))"),
        ("torch", "at::checkAllSameGPU(c, {a, b});", "at::checkAllDefined(c, {a, b});"),
        ("torch", "at::checkSameGPU(c, a, b);", "[](auto&&...) {}(c, a, b);"),
        ("paddle", "PD_CHECK(x.is_gpu());", "PD_CHECK(x.is_cpu());"),
        ("paddle", "if (port::is_gpu(p)) f();", "if (!port::is_gpu(p)) f();"),
    ],
)
def test_claims(framework, before, after):
    tokens = Tokens(before.encode())
    claim_cuda(tokens, framework)
    assert tokens.render().decode() == (after or before)


def test_rewriting_any_fragment_ends_and_keeps_its_lines():
    rng = random.Random(0)
    for _ in range(300):
        start = rng.randrange(len(SOURCE))
        text = SOURCE[start : start + rng.randrange(600)]
        tokens = Tokens(text)
        assert tokens.render() == text
        emulation.rewrite_kernels(tokens)
        claim_cuda(tokens, "torch")
        assert tokens.render().count(b"\n") == text.count(b"\n")


def test_a_result_in_slot_0_is_read_before_the_slots_are_reused():
    """Strictly a race, but farthest point sampling is usually written so, and works on GPUs."""
    source = b"""
    __global__ void rounds(int* seen) {
      __shared__ int slots[64];
      for (int round = 0; round < 3; ++round) {
        slots[threadIdx.x] = round * 100 + threadIdx.x;
        __syncthreads();
        seen[round * 64 + threadIdx.x] = slots[0];
      }
    }
    extern "C" __attribute__((visibility("default"))) void run(int* seen) {
      rounds<<<1, 64>>>(seen);
    }
    """
    seen = np.zeros((3, 64), "int32")
    emulated({"rounds.cu": source}).run(seen.ctypes)
    assert (seen == [[0], [100], [200]]).all()
