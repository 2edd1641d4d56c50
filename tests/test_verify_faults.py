"""Plants faults in good ports, and demands that verify catches each with the check meant for it.

The quick ones always run. PORTER_ALL_FAULTS=1 runs all of them, and 20 seeds of each clean port.
"""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import porter
from porter.verify.api import verify

ROOT = Path(__file__).parent.parent
SOURCES = {
    "tanh": ROOT / "examples/torch_tanh",
    "bev": ROOT / "examples/torch_bev_pool",
    "toolbox": ROOT / "tests/fixtures/verify_ops",
}
EVERYTHING = os.environ.get("PORTER_ALL_FAULTS") == "1"
GLUE, TANH, BEV = "csrc/port_ops.cc", "csrc/tanh_cuda.cu", "csrc/bev_pool_cuda.cu"


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    port: str
    caught_by: str  # a check, or "build"
    file: str
    pattern: str
    replacement: str
    quick: bool = False


def in_tanh_op(kind, name, caught_by, body, quick=False):
    """Replaces the last statement of the Python function."""
    body = body.replace("\n", "\n    ")
    edit = r"return Tanh\.apply\(x\)", f"import paddle\n    {body}"
    return Fault(kind, name, "tanh", caught_by, "__init__.py", *edit, quick)


def in_layer(kind, name, caught_by, backward):
    """Gives tanh a PyLayer whose backward pass has this body."""
    body = f"""class Layer(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.y = Tanh.apply(x).detach()
        return ctx.y.clone()
    @staticmethod
    def backward(ctx, grad):
        {backward}
return Layer.apply(x)"""
    return in_tanh_op(kind, name, caught_by, body)


FORWARD_LOOP = r"i < count(; i \+= step\) \{\s+y\[i\])"
GRAD_INPUTS = r'paddle::Grad\("out"\)\}\)'
GRAD_OUTPUTS = r'\{paddle::Grad\("depth"\), paddle::Grad\("feat"\)\}'
# fmt: off
FAULTS = [
    # The five faults of Paddle's tutorial on porting this operator.
    Fault("registration", "attribute of the wrong type", "bev", "values", GLUE,
          r'(bev_feat_shape: std::vector<)int>', r"\1float>"),
    Fault("registration", "gradient of an unknown output", "bev", "values", GLUE,
          GRAD_INPUTS, 'paddle::Grad("_out")})'),
    Fault("registration", "attribute among the gradient's inputs", "bev", "shapes", GLUE,
          GRAD_INPUTS, 'paddle::Grad("out"), "bev_feat_shape"})', quick=True),
    Fault("registration", "gradients of unknown inputs", "bev", "values", GLUE,
          GRAD_OUTPUTS, '{paddle::Grad("depth_grad"), paddle::Grad("feat_grad")}'),
    Fault("gradient shape", "gradients without the batch axis", "bev", "values", GLUE,
          r"\{port::cast\(depth_grad,",
          "{port::cast(paddle::experimental::sum(depth_grad, {0}),"),
    Fault("stale state", "the forward pass's order reused", "bev", "values", GLUE,
          r"port::order_of\(ranks_feat", "port::order_of(ranks_bev"),
    Fault("swap", "starts and lengths", "bev", "values", "_ops.py",
          r'"interval_starts": interval_starts,(\s+)"interval_lengths": interval_lengths',
          r'"interval_starts": interval_lengths,\1"interval_lengths": interval_starts', quick=True),
    Fault("swap", "two ranks in the backward launch", "bev", "values", BEV,
          r"(out_grad, depth, feat,\s+)ranks_depth,(\s+)ranks_feat,",
          r"\1ranks_feat,\2ranks_depth,"),
    Fault("swap", "result and gradient", "tanh", "values", GLUE,
          r"tanh_backward\(y, y_grad\)", "tanh_backward(y_grad, y)"),
    Fault("swap", "two outputs", "toolbox", "values", "__init__.py",
          r"(Product.apply\(a, b\)), (Product.apply\(a, a\))", r"\2, \1"),
    Fault("small error", "gradient off by 0.1%", "tanh", "values", TANH,
          r"= y_grad\[i\] \*", "= 1.001 * y_grad[i] *", quick=True),
    Fault("small error", "feature gradient off by 0.1%", "bev", "values", BEV,
          r"feat_grad\[row \+ c\] = sum", "feat_grad[row + c] = sum * 0.999f"),
    Fault("small error", "atomic sums off by 0.1%", "toolbox", "values", "csrc/toolbox.cu",
          r"bins\[i\], x\[i\]\)", "bins[i], x[i] * 1.001f)"),
    Fault("precision", "doubles computed as floats", "tanh", "values", TANH,
          r"std::tanh\(x\[i\]\)", "std::tanh(static_cast<float>(x[i]))"),
    Fault("dropped element", "the last element", "tanh", "values", TANH,
          FORWARD_LOOP, r"i < count - 1\1"),
    Fault("dropped element", "each interval's last point", "bev", "values", BEV,
          r"(interval_lengths\[interval\])(;\s+float sum)", r"\1 - 1\2"),
    Fault("zero fill", "of the output", "bev", "memory", GLUE,
          r"out = port::zeros\(", "out = port::allocate("),
    Fault("zero fill", "of the gradients", "bev", "memory", GLUE,
          r"_grad = port::zeros\(", "_grad = port::allocate("),
    Fault("inference", "a wrong size", "tanh", "shapes", GLUE,
          r"return \{x_shape\};", "auto shape = x_shape; shape.back() += 1; return {shape};",
          quick=True),
    Fault("inference", "a product of unknown sizes", "tanh", "shapes", GLUE, r"return \{x_shape\};",
          "auto shape = x_shape; shape[0] = shape[0] * shape[0] / std::abs(shape[0] | !shape[0]);"
          " return {shape};"),
    Fault("inference", "a fixed dtype", "tanh", "shapes", GLUE,
          r"return \{x_dtype\};", "return {paddle::DataType::FLOAT32};"),
    Fault("integer", "indices off by one", "toolbox", "values", "csrc/toolbox.cu",
          r"\[count\+\+\] = i;", "[count++] = i + (count > 9);"),
    Fault("layout", "two axes exchanged", "bev", "values", "bev_pool.py",
          r"0, 4, 1, 2, 3", "0, 4, 1, 3, 2"),
    Fault("lost write", "an out-parameter", "toolbox", "values", "__init__.py",
          r"bin_sum\(x, bins, sums\)", "bin_sum(x, bins, sums.clone())"),
    Fault("lost gradient", "of a weight", "toolbox", "values", "__init__.py",
          r"apply\(x, self.weight\)", "apply(x, self.weight.detach())"),
    Fault("lost gradient", "of the second order", "toolbox", "second-order", "__init__.py",
          r"Product.apply\(grad, b\)", "Product.apply(grad, b.detach())"),
    Fault("lost gradient", "through attached ranks", "bev", "subsets", GLUE,
          r"Forward<(Raising<.*?>), 2.*>", r"\1"),
    Fault("lost gradient", "when only one input needs it", "bev", "subsets", "bev_pool.py",
          r"pooled = ", "feat = feat.detach() if depth.stop_gradient else feat\n    pooled = "),
    Fault("lost check", "unequal sizes accepted", "toolbox", "values", "csrc/toolbox.cu",
          r"a.numel\(\) == b.numel\(\)", "true"),
    Fault("build", "a syntax error", "tanh", "build", TANH, r"std::tanh\(x\[i\]\);", "tanh(;"),
    in_tanh_op("lost gradient", "altogether", "values", "return Tanh.apply(x).detach()"),
    in_tanh_op("no_grad", "ignored", "subsets",
               "with paddle.enable_grad():\n    return Tanh.apply(x)", quick=True),
    in_tanh_op("dtype", "of the result", "values", "return Tanh.apply(x).astype('float64')"),
    in_tanh_op("NaN", "in saturation", "values",
               "return Tanh.apply(x) * paddle.where(x > 20, x * float('nan'), x * 0 + 1)"),
    in_tanh_op("changed input", "zeroed after use", "values",
               "y = Tanh.apply(x.clone())\nx.detach().zero_()\nreturn y"),
    in_tanh_op("strides", "a view misread", "strides",
               "return Tanh.apply(x if x.is_contiguous() else x.flip(0))"),
    in_tanh_op("graph", "other values in a graph", "static",
               "return Tanh.apply(x) * (1 if paddle.in_dynamic_mode() else 2)"),
    in_tanh_op("graph", "other values after export", "export",
               "return Tanh.apply(x) * (1 if paddle.in_dynamic_mode() else 2)", quick=True),
    in_tanh_op("graph", "other values by default", "static",
               "return Tanh.apply(x) * (1 + ('MIN_GRAPH_SIZE' in __import__('os').environ))"),
    in_tanh_op("precision", "other values under auto_cast", "amp",
               "level = paddle.base.framework._dygraph_tracer()._amp_level\n"
               "return Tanh.apply(x) * (1 + int(level))", quick=True),
    in_tanh_op("leak", "each result is kept", "leaks",
               "y = Tanh.apply(x)\nglobals().setdefault('kept', []).append(y)\nreturn y",
               quick=True),
    # The CPU runtime leaves that layout to a port that names `from_onednn`.
    Fault("oneDNN", "its layout is ignored", "bev", "export", "csrc/port/tensor.h",
          r"PD_CHECK\(input.layout\(\).*", "const int from_onednn = 0;"),
    in_tanh_op("empty", "empty input refused", "values", "assert x.shape[0]\nreturn Tanh.apply(x)"),
    in_tanh_op("crash", "the process aborts", "values", "import os\nos.abort()"),
    in_layer("retain_graph", "state freed by the first pass", "retain-graph",
             "y, ctx.y = ctx.y, ctx.y * 0; return grad * (1 - y * y)"),
    in_layer("gradient ignored", "ones assumed", "values", "return 1 - ctx.y * ctx.y"),
]
# fmt: on


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")

    def port(name):
        if not (folder / name).exists():
            porter.convert(SOURCES[name], folder / name)
        return folder / name

    return port


@pytest.mark.parametrize(
    "fault",
    [fault for fault in FAULTS if fault.quick or EVERYTHING],
    ids=lambda fault: f"{fault.kind}: {fault.name}",
)
def test_fault_is_caught(fault, ports):
    clean = ports(fault.port)
    port = shutil.copytree(clean, clean.with_name(f"fault{FAULTS.index(fault)}"))
    (package,) = (path.parent for path in port.glob("*/_ops.py"))
    text, count = re.subn(fault.pattern, fault.replacement, (package / fault.file).read_text())
    assert count, f"{fault.file} has no {fault.pattern}"
    (package / fault.file).write_text(text)

    report = verify(
        port, device="cpu", checks=[] if fault.caught_by == "build" else [fault.caught_by]
    )

    assert not report.passed
    if fault.caught_by == "build":
        assert "tanh_cuda.cu" in report.errors[0] and "error" in report.errors[0]
    else:
        failed = {
            check.name.partition(":")[0]
            for case in report.cases
            for check in case.checks
            if check.status == "failed"
        }
        assert fault.caught_by in failed, list(report.problems())


@pytest.mark.skipif(not EVERYTHING, reason="PORTER_ALL_FAULTS is not set")
@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("seed", range(1, 21))
def test_clean_port_raises_no_alarm(name, seed, ports):
    assert list(verify(ports(name), seed=seed).problems()) == []
