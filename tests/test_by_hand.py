"""Finishing a port by hand, where porter cannot translate a function."""

import re

import numpy as np
import pytest

import porter
from porter import Case
from tests.marks import long

SOURCE = """#include <torch/extension.h>

static at::Tensor whiten(const at::Tensor& x) {
  // The factor of a one by one matrix is its root. \\

  return at::linalg_cholesky(x.reshape({-1, 1, 1})).reshape(x.sizes());
}

at::Tensor roots(at::Tensor x) { return whiten(x); }

int64_t count(at::Tensor x) { return x.numel(); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("roots", &roots);
  m.def("count", &count);
}
"""
SETTINGS = '[[extension]]\nname = "finishing"\nsources = ["a.cpp"]\n'
HINT = '[shapes.roots]\nshape = "x.shape"\ndtype = "x.dtype"\n'
X = np.arange(1, 7, dtype="float32").reshape(2, 3)


def convert(folder, source=SOURCE, settings=SETTINGS):
    (folder / "src").mkdir(exist_ok=True)
    (folder / "src/a.cpp").write_text(source)
    (folder / "src/porter.toml").write_text(settings)
    return porter.convert(folder / "src", folder / "out")


def write(folder, body):
    [path] = folder.glob("out/*/csrc/a.cpp")
    path.write_text(re.sub(r"throw std::runtime_error.*|return .*// mine", body, path.read_text()))
    return path


def test_the_place_holds_the_original_and_the_diagnostic(tmp_path):
    result = convert(tmp_path)
    assert [(f.name, f.portable) for f in result.manifest.functions] == [
        ("roots", False),
        ("count", True),
    ]
    assert not result.complete and {"P201", "P222"} <= {each.code for each in result.diagnostics}
    text = next(tmp_path.glob("out/*/csrc/a.cpp")).read_text()
    assert "// return at::linalg_cholesky(x.reshape({-1, 1, 1})).reshape(x.sizes());" in text
    assert re.search("// P201: .*linalg_cholesky", text) and "\\\n" not in text


def test_converting_again_keeps_the_body_and_adds_its_helpers(tmp_path):
    convert(tmp_path)
    path = write(tmp_path, "return port::flip(x, {0});  // mine")
    result = convert(tmp_path, "// A new first line.\n" + SOURCE.replace("numel()", "dim()"))
    assert result.complete and all(each.portable for each in result.manifest.functions)
    assert "// mine" in path.read_text() and "x.numel()" not in path.read_text()
    assert any(" flip(" in each.read_text() for each in path.parent.glob("port/*.h"))
    assert not porter.convert(tmp_path / "src", tmp_path / "out", check=True).changed
    assert not porter.convert(tmp_path / "src", tmp_path / "out", force=True).complete


def test_a_result_that_only_the_body_could_tell_gets_no_place(tmp_path):
    result = convert(tmp_path, SOURCE.replace("static at::Tensor whiten", "static auto whiten"))
    assert result.manifest.stubs == () and not result.complete


@long
@pytest.mark.parametrize("hint", ["", HINT], ids=["eager", "hinted"])
def test_verify_checks_what_was_written(tmp_path, paddle_python, hint):
    convert(tmp_path, settings=SETTINGS + hint)
    cases = [Case("count", (X,)), Case("roots", (X,))]

    def verify(cases, **options):
        return porter.verify(tmp_path / "out", cases=cases, paddle_python=paddle_python, **options)

    before = verify(cases[:1], checks=["values"])
    assert before.passed and [each.status for each in before.functions] == [
        "not ported",
        "verified",
    ]
    assert "whiten is not ported" in str(list(verify(cases, checks=["values"]).problems()))

    write(tmp_path, "return paddle::experimental::square(x);  // mine")
    assert not verify(cases[:1], checks=["values"]).passed  # it now needs a case
    assert not verify(cases, checks=["values"]).passed
    write(tmp_path, "return paddle::experimental::sqrt(x);  // mine")
    after = verify(cases, checks=["values", "static"])
    assert after.passed and {each.status for each in after.functions} == {"verified"}
    static = next(check for check in after.cases[1].checks if "static" in check.name)
    assert static.status == ("passed" if hint else "skipped")
