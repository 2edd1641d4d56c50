"""CUDA's libraries on the CPU, against NumPy. Where there is a GPU, also the real ones."""

import ctypes
import functools
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal as equal

import porter
from porter.build import builder, emulation, partial, staging
from porter.build.tokens import Tokens
from tests.marks import long

FIXTURES = staging.read_tree(Path(__file__).parent / "fixtures/cuda_on_cpu")


def on_cpu(files, *sources):
    """The library, and why any of the sources is not in it."""
    rewritten = {}
    for name, text in files.items():
        tokens = Tokens(text)
        emulation.rewrite_kernels(tokens)
        emulation.rename_macros(tokens)
        rewritten[name] = tokens.render()
    root, host = staging.stage(rewritten), emulation.host_command(["-std=c++17"])
    units = [builder.Unit(n, (*host, *emulation.unit_flags(root, n, (), ()))) for n in sources]
    objects, reasons = partial.compile_for_cpu(root, units, "", lambda _: ())
    linked = partial.link([*objects.values(), emulation.runtime_object()], [], reasons)
    return ctypes.CDLL(str(linked)), reasons


@functools.cache
def library(source, where):
    if where != "gpu":
        loaded, reasons = on_cpu(FIXTURES, source)
        assert not reasons
        return loaded
    folder = builder.cuda_home() / "lib64"
    flags = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lcudart_static"]
    if source == "blas.cu":
        headers = (builder.cuda_home() / "include" / h for h in ("cublas_v2.h", "curand_kernel.h"))
        if not all(header.is_file() for header in headers):
            pytest.skip("the toolkit lacks cuBLAS or cuRAND")
        flags.append("-lcublas")
    unit = builder.Unit(source, (*builder.nvcc(), "-std=c++17"))
    compiled = builder.compile_unit(staging.stage(FIXTURES), unit, "", lambda _: ())
    return ctypes.CDLL(str(builder.link([compiled], flags)))


@pytest.fixture(params=["cpu", "backwards", *(["gpu"] if builder.gpus() else [])])
def run(request):
    def call(entry, values, fails=False):
        source, name = entry.split(".")
        loaded = library(f"{source}.cu", "gpu" if request.param == "gpu" else "cpu")
        if request.param != "gpu":
            loaded.porter_run_backwards(request.param == "backwards")
        data = np.array(values, "float32", order="C")
        assert bool(loaded.on_device(loaded[f"run_{name}"], data.ctypes, data.size)) == fails
        return data

    return call


@pytest.fixture
def x():
    return np.random.default_rng(0).integers(-50, 50, 1024).astype("float32")


def test_half_pairs(run):
    rows = np.random.default_rng(0).normal(size=(50, 8)).astype("float16")
    a, b = rows[:, :2], rows[:, 2:4]
    tests = [a[:, 1] > b[:, 1], (a < b).all(1), a[:, 1].view("uint16"), a[:, 0] + b[:, 0]]
    expected = np.column_stack([-(a + b)[:, ::-1] * b[:, :1], np.maximum(abs(a), b), *tests])
    equal(run("numbers.pairs", rows), expected)


def bounds(exact, dtype):
    """The nearest values at or below, and at or above."""
    near, infinity = exact.astype(dtype), np.array(np.inf, dtype)
    below = np.where(near > exact, np.nextafter(near, -infinity), near)
    return below, np.where(near < exact, np.nextafter(near, infinity), near)


@pytest.mark.filterwarnings("ignore:overflow")
def test_directed_rounding(run):
    rows = np.random.default_rng(0).normal(size=(200, 8)).astype("float32") * 9
    rows[:6, 0] = 1e6, -1e6, 1e-9, -1e-9, 2, 0
    a, b = rows[:, 0], rows[:, 1]
    low, high = bounds(a, "float16")
    under, over = bounds(a.astype("float64") * b, "float32")
    brain = (a.view("uint32") & 0xFFFF0000).view("float32")
    halves = [np.where(a > 0, low, high), low, high, brain]
    products = [under, over, np.where(a * b > 0, under, over)]
    expected = np.column_stack([*halves, *products, np.floor(b.astype("float16"))])
    equal(run("numbers.rounding", rows), expected)


@pytest.mark.parametrize(("column", "digits", "bias", "count"), [(1, 3, 7, 127), (3, 2, 15, 124)])
def test_fp8_rounds_to_even_and_saturates(run, column, digits, bias, count):
    exponent, fraction = np.divmod(np.arange(count), 1 << digits)
    exact = (fraction / 2**digits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    codes = np.r_[np.arange(count), (np.arange(count - 1) + 1) // 2 * 2, count - 1]
    rows = np.zeros((len(codes), 8))
    rows[:, 0] = -np.r_[exact, (exact[1:] + exact[:-1]) / 2, 1e9]
    equal(run("numbers.fp8", rows)[:, column : column + 2].T, [codes + 128, -exact[codes]])


def test_bit_intrinsics(run):
    rows = np.random.default_rng(0).integers(0x7F000000, size=(40, 8), dtype="uint32")
    a, b = rows[:, :1].copy(), rows[:, 1:2].copy()
    left, right = a.view("int8").astype(int), b.view("int8").astype(int)
    expected = [
        np.hstack([a, b]).view("uint8")[:, [0, 5, 2, 7]].copy().view("uint32"),
        a >> 12 | b << 20,
        (a.view("uint8") + b.view("uint8")).view("uint32"),
        (left - right).clip(-128, 127).astype("int8").view("uint32"),
        ((left * right).sum(1) + 1).astype("uint32"),
        np.maximum(a.view("uint16"), b.view("uint16")).view("uint32"),
        a.astype("uint64") * b >> 32,
        [int(f"{value:032b}"[::-1], 2) for value in a.flat],
    ]
    equal(run("numbers.bits", rows.view("float32")).view("uint32"), np.column_stack(expected))


def test_asynchronous_copy_fills_with_zeros(run, x):
    equal(run("numbers.copy", x[:8])[:4], [*x[4:7], 0])


def test_a_launch_from_a_configuration(run):
    roots = np.array([-1.5, -0.2, 0, 1e-20, 0.4, 0.6, np.inf])
    found = run("numbers.invert", list(map(math.erf, roots)))
    np.testing.assert_allclose(found, 2 * roots, rtol=1e-5)


def test_plain_ptx(run, x):
    rows = x[:256].reshape(32, 8) // 2
    a, b, c, _, _, kept = rows.T[:6]
    whole = a.astype(int)
    expected = [
        a * a + a,
        b * b + b,
        whole & 0xF0 | 3,
        whole << 8 | 7,
        range(32),
        kept,
        2**c,
        0 * c,
    ]
    np.testing.assert_allclose(run("numbers.ptx", rows).T, expected, rtol=1e-6)


def test_vector_atomics(run, x):
    rows = x[:160].reshape(20, 8)
    rows[0] = 0
    sums = run("numbers.atomics", rows)[0]
    equal([*sums[:6], *sums[6:7].view("float16")], rows.sum(0))


def test_tiles(run, x):
    own, rank = x[::8].reshape(16, 8), np.arange(8)
    expected = [
        own.sum(1, keepdims=True),
        own.max(1, keepdims=True),
        own.cumsum(1),
        own.cumsum(1) - own,
        own[:, np.where(rank < 5, rank + 3, rank)],
        own[:, 2:3],
        ((own > 0) << rank).sum(1, keepdims=True),
        np.arange(16)[:, None] % 4 * 100 + rank,
    ]
    found = run("collectives.tiles", x).reshape(16, 8, 8)
    equal(found, np.stack(np.broadcast_arrays(*expected), -1))


def test_groups_by_label(run, x):
    own, rank = x[63::-1], np.arange(64)
    label = rank // 32 * 4 + own % 4
    alike = label[:, None] == label
    expected = [alike @ own, own[(alike * rank).max(1)], np.tril(alike, -1).sum(1)]
    equal(run("collectives.labels", x[:192]).reshape(3, 64), expected)


def test_block_scan_keeps_the_order_and_carries_over(run, x):
    signs = (-1) ** np.arange(500)
    equal(run("collectives.recurrence", x[:500]), signs * (signs * x[:500]).cumsum())


def test_sums_of_blocks_and_warps(run, x):
    own, found = x[:512:8], run("collectives.sums", x[:512]).reshape(64, 8).T
    warps = own.reshape(2, 32)
    equal(found[:2, 0], [own[:50].sum(), own.argmax()])
    equal(found[2:4], [own.cumsum() - own, np.full(64, own.sum())])
    equal(found[4, ::16], own.reshape(4, 16).sum(1))
    equal(found[5:7], [(warps.cumsum(1) - warps).ravel(), warps.sum(1).repeat(32)])
    equal(found[7], warps[:, np.r_[2:32, 30, 31]].ravel())


def test_block_sort_and_exchange(run, x):
    order = np.argsort(-x[:128], kind="stable")
    equal(run("collectives.sort_tile", x[:256]), [*x[order], *order])


@long
def test_device_sorts(run, x):
    rows = x.reshape(4, 256)
    equal(run("arrays.sort", rows)[2:], rows[:2, np.argsort(rows[0], kind="stable")])
    rows[1, :4] = np.int32([0, 100, 100, 256]).view("float32")
    equal(run("arrays.sort_segments", rows)[2], [*sorted(x[:100]), *sorted(x[100:256])])
    keys = np.random.default_rng(0).integers(1 << 20, size=256, dtype="int32")
    rows[0] = keys.view("float32")
    found = run("arrays.sort_bits", rows)[2].view("int32")
    equal(found, keys[np.argsort(-(keys >> 4 & 255), kind="stable")])


@long
def test_device_scans_and_selections(run, x):
    rows = x.reshape(4, 256)
    a, b = rows[:2]
    equal(run("arrays.scan", rows)[2], a.cumsum() - a)
    assert run("arrays.smallest", rows)[2, 0] == a.min()
    equal(run("arrays.select", rows)[2, : (a > 0).sum()], a[a > 0])
    a[:] = a > 0
    starts = np.flatnonzero(np.r_[1, np.diff(a)])
    sums = np.concatenate([part.cumsum() for part in np.split(b, starts[1:])])
    equal(run("arrays.scan_by_key", rows)[2], sums)
    unique, lengths = run("arrays.runs", rows)[2:, : len(starts)]
    equal([unique, lengths.view("int32")], [a[starts], np.diff(np.r_[starts, 256])])


@long
def test_device_reductions_and_partitions(run, x):
    rows = x.reshape(4, 256)
    a, b = rows[:2]
    equal(run("arrays.sort_buffers", x)[:512], np.sort(x[:512]))
    equal(run("arrays.merge_sort", rows)[:2], rows[:2, np.argsort(-a, kind="stable")])
    assert run("arrays.sum", rows)[2, 0] == a.sum()
    equal(run("arrays.partition", rows)[2], [*a[a > 0], *a[a <= 0][::-1]])
    bins = np.histogram(a[a != 32], 8, (-32, 32))[0]
    equal(run("arrays.histogram", rows)[2, :8].view("int32"), bins)
    b[:4] = np.int32([0, 100, 100, 256]).view("float32")
    largest = [a[:100].max(), np.finfo("float32").min, a[100:].max()]
    equal(run("arrays.largest_of_each", rows)[2, :3], largest)
    a[:], b[:] = np.arange(256) // 2 % 2, x[-256:]
    equal(run("arrays.products", rows)[2:, :128], [a[::2], b[::2] * b[1::2]])
    equal(run("arrays.products_before", rows)[2], np.c_[np.ones(128), b[::2]].ravel())
    equal(run("arrays.unique", rows)[2, :128], a[::2])
    equal(run("arrays.flagged", rows)[2, :128], b[a > 0])


@long
def test_thrust_and_pipelines(run, x):
    equal(run("thrust.order", x), np.argsort(x, kind="stable")[::-1].cumsum()[::-1])
    equal(run("thrust.staged", x[:64]), x[63::-1])


def test_blas(run, x):
    data = x[:94]
    a, b, c = data[:24].reshape(2, 3, 4), data[24:64].reshape(2, 4, 5), data[64:].reshape(2, 3, 5)
    equal(run("blas.gemm", data)[64:79], (2 * a[0] @ b[0] + 3 * c[0]).ravel())
    equal(run("blas.halves", data)[64:], (2 * a @ b + 3 * c).ravel())
    equal(run("blas.gemv", data)[64:67], 6 * a[0] @ b[0, 0, :4])
    equal(run("blas.short_rows", data, fails=True), data)
    c[:] = np.nan
    equal(run("blas.transposed", data)[64:79], (2 * a[0, :, :2] @ b[0, :2]).T.ravel())


def test_philox_gives_its_published_numbers(run):
    equal(run("blas.philox", np.zeros(3)).view("uint32"), [0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])


def test_only_the_statement_that_needs_a_gpu_is_refused():
    loaded, reasons = on_cpu(FIXTURES, "beyond.cu")
    loaded.attempt.restype = ctypes.c_char_p
    said = [loaded.attempt(choice).decode() for choice in range(9)]
    lines = FIXTURES["beyond.cu"].decode().splitlines()
    expected = [
        f"beyond.cu:{number} uses {line.partition('// needs ')[2]}, which needs a GPU."
        for number, line in enumerate(lines, 1)
        if "// needs " in line
    ]
    grid = "A kernel uses a barrier across the grid, which needs a GPU."
    assert (said, reasons) == ([*expected, grid, "128", "128"], [])


@long
def test_an_extension_that_uses_the_libraries_verifies(tmp_path, paddle_python, x):
    port = porter.convert(Path(__file__).parent / "fixtures/library_kernels", tmp_path / "port")
    calls = {
        "doubled": (x[:64].astype("float16"),),
        "warp_sums": (x[:128],),
        "ascending": (x,),
        "product": (x[:12].reshape(3, 4), x[12:32].reshape(4, 5)),
        "set_bit": (x[:1],),
    }
    cases = [porter.Case(name, arguments) for name, arguments in calls.items()]
    options = {"device": "cpu", "paddle_python": paddle_python, "checks": ["values"]}
    report = porter.verify(port.folder, cases=cases, **options)
    *runnable, refused = (case.checks[0] for case in report.cases)
    assert [check.status for check in runnable] == ["passed"] * 4
    assert refused.status == "skipped" and "uses __fns, which needs a GPU" in refused.message
