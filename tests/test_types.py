"""A parameter's type is known, or guarded, or the function stays a PyLayer."""

import json
import re
import shutil
from pathlib import Path

import pytest

import porter
from porter import PorterError
from porter.lower import function
from tests.marks import long_on_paddle2

FIXTURES = Path(__file__).parent / "fixtures"
FIXTURE = FIXTURES / "types"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    return porter.convert(FIXTURE, tmp_path_factory.mktemp("types") / "port")


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "source")


def forms(manifest):
    guarded = " ".join(each.message for each in manifest.diagnostics if each.code == "P404")
    return {
        each.name: "guarded" if f" in {each.name}." in guarded else each.form
        for each in manifest.autograd_functions
    }


def configure(source, text):
    with (source / "porter.toml").open("a") as file:
        file.write(f"\n{text}\n")


def test_only_what_is_not_known_is_guarded(port):
    assert forms(port.manifest) == {
        **dict.fromkeys(["Proved", "Annotated", "Told", "Declared", "Rows"], "native"),
        **dict.fromkeys(["Runs", "Ranges", "Asks", "Sometimes"], "guarded"),
        **dict.fromkeys(["Untold", "Kept"], "pylayer"),
    }
    assert port.complete


@long_on_paddle2
def test_every_type_gives_torchs_result(port, paddle_python):
    checks = ["values", "shapes", "static", "export"]
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())
    assert {case.status for case in report.cases} == {"passed"}
    ran = {(case.function, case.name): set(case.operators) for case in report.cases}
    for name in ("Runs", "Ranges", "Asks", "Sometimes"):  # the operator, then the PyLayer
        assert ran[f"{name}.apply", "0"] == {f"typed_{name.lower()}_op"}
        assert ran[f"{name}.apply", "1"] == {"typed_scale_op"}
    graphs = {(c.function, k.name): k.status for c in report.cases for k in c.checks}
    assert graphs["Runs.apply", "static"] == graphs["Runs.apply", "export"] == "passed"


def test_the_line_in_a_note_settles_the_type(port, source):
    for note in port.diagnostics:
        text = f"{note.message} {note.remedy}"
        if line := re.search(r"`(types = .*?)`.*(\[operators\.\w+\])", text):
            configure(source, f"{line[2]}\n{line[1]}")
    unsettled = {name for name, form in forms(porter.inspect(source)).items() if form != "native"}
    assert unsettled == {"Kept"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[operators.Runs]\ntypes = { keys = "list" }', "types must be a table of Tensor"),
        ('[operators.Runs]\ntypes = { key = "Tensor" }', "'key' is no parameter"),
        ('[operators.Runs]\nautograd = "never"', '"auto" or "pylayer"'),
        ('[operators.Runs]\ntype = "Tensor"', r"\[operators.Runs\]: unknown key 'type'"),
    ],
)
def test_a_bad_table_is_refused(source, text, problem):
    configure(source, text)
    with pytest.raises(PorterError, match=problem):
        porter.inspect(source)


def test_a_table_for_nothing_is_reported(source):
    configure(source, '[operators.Missing]\nautograd = "auto"\n[operators.scale]')
    [warning] = [each for each in porter.inspect(source).diagnostics if each.code == "P406"]
    assert "[operators.Missing]" in warning.message


def test_an_exception_in_lowering_is_reported_as_porters_bug(monkeypatch):
    monkeypatch.delenv("PORTER_DEBUG", raising=False)
    monkeypatch.setattr(function, "narrow", lambda kernels: {}["planted"])
    manifest = porter.inspect(FIXTURE)
    bugs = [each for each in manifest.diagnostics if each.code == "P405"]
    assert not manifest.complete
    assert "KeyError('planted')" in bugs[0].message and "a bug in porter" in bugs[0].message


@pytest.mark.parametrize("name", ["lowering", "library", "flow_autograd"])
def test_operators_are_registered_as_released(name, tmp_path):
    """An exported model names an operator, its inputs, its outputs and its attributes."""
    released = json.loads((FIXTURES.parent / "data" / "registrations.json").read_text())[name]
    glue = next(porter.convert(FIXTURES / name, tmp_path).folder.rglob("port_ops.cc")).read_text()
    found = re.findall(r"PD_BUILD_OP\((\w+)\)(.*?)\.SetKernelFn", glue, re.DOTALL)
    registered = {operator: re.findall(r'\.\w+|"[^"]*"', text) for operator, text in found}
    assert {op: " ".join(registered[op]).replace('"', "") for op in released} == released
