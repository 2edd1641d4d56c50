"""The comparison, the stored formats and the reports, without either framework."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from porter import Case, PorterError
from porter.verify import present
from porter.verify.cases import read_calls, to_call
from porter.verify.compare import Criteria, Leeway, compare, compare_all, measure_leeway
from porter.verify.report import (
    CaseResult,
    CheckResult,
    Report,
    Subject,
    merge_reports,
    read_report,
)
from porter.verify.workers import store
from porter.verify.workers.store import Array

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
any_array = arrays.arrays(
    st.sampled_from(["float16", "float32", "float64", "int32", "int64", "bool"]),
    arrays.array_shapes(min_dims=0, min_side=0),
)


def array(values, dtype="float32"):
    return Array(np.array(values, dtype), dtype)


def held(want, got, **criteria):
    return compare("out", want, got, Criteria(**criteria))


@seeded
@given(any_array)
def test_every_array_equals_itself(data):
    result = held(array(data, data.dtype.name), array(data, data.dtype.name))
    assert result.passed and result.error == 0 and result.compared == data.size


@seeded
@given(st.integers(0, 2**32 - 1), st.integers(-20, 20), st.integers(1, 3000))
def test_rounding_passes_and_a_thousandth_fails_at_any_scale(seed, exponent, size):
    data = np.random.default_rng(seed).standard_normal(size) * 10.0**exponent
    assert held(array(data), array(data * (1 + 1e-6))).passed
    assert not held(array(data), array(data * 1.001)).passed


@pytest.mark.parametrize(
    ("want", "got", "dtype"),
    [
        ([1, 2], [1, np.nan], "float32"),
        ([1, np.nan], [1, 2], "float32"),
        ([np.nan, 1], [1, np.nan], "float32"),
        ([np.inf], [-np.inf], "float32"),
        ([0, 0], [0, 1e-30], "float32"),
        ([1e10, 1, 2, 3], [1e10, 1, 2, 3.01], "float32"),
        ([2**60], [2**60 + 1], "int64"),
        ([True], [False], "bool"),
        ([[1, 2]], [1, 2], "float32"),
    ],
)
def test_differences_fail(want, got, dtype):
    assert not held(array(want, dtype), array(got, dtype)).passed


def test_a_mismatch_names_the_worst_element_and_maps_it():
    want = np.ones((3, 130), "float32")
    got = want.copy()
    got[2, 129], got[0, 0] = 3, 1.5
    result = held(array(want), array(got))
    assert (
        "2 of 390 elements differ; the worst is [2, 129]: original 1.0, port 3.0" in result.message
    )
    assert np.argwhere(np.array(result.error_map) > 1).tolist() == [[0, 0], [2, 43]]


def test_noise_widens_the_tolerance_but_randomness_does_not():
    want, got = array([1, 1]), array([1, 1.0005])
    assert not held(want, got).passed
    assert held(want, got, leeway={"out": Leeway(noise=2e-4)}).passed
    assert "also differ" in held(want, got, leeway={"out": Leeway(noise=0.5)}).message


def test_only_uninitialised_elements_are_left_out():
    want = array([5, 0, 7])
    leeway = {"out": measure_leeway(want, [want], array([5, 3e38, 7]))}
    assert held(want, array([5, 9, 7]), leeway=leeway).undefined == 1
    assert held(want, array([5, 9, 7]), leeway=leeway).passed
    assert not held(want, array([5, 0, 8]), leeway=leeway).passed


@pytest.mark.parametrize(
    ("want", "got", "passes"),
    [
        ({"grad of arg 0": None}, {"grad of arg 0": array([0])}, True),
        ({"grad of arg 0": None}, {"grad of arg 0": array([1])}, False),
        ({"grad of arg 0": array([1])}, {}, False),
        ({"arg 0": array([2])}, {}, False),
        ({}, {"arg 0": array([2])}, False),
        ({"out[0]": 1}, {"out": 1}, False),
        ({"out": 3}, {"out": 4}, False),
        ({"out": None}, {"out": array([1])}, False),
    ],
)
def test_missing_and_extra_results(want, got, passes):
    results = compare_all(want, got, {"arg 0": array([1])}, Criteria())
    assert results and all(result.passed for result in results) == passes


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | any_array,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
        max_leaves=6,
    )
)
def test_trees_survive_storage(tmp_path_factory, tree):
    path = tmp_path_factory.getbasetemp() / "tree.npz"
    store.save(path, tree)
    assert repr(store.load(path)) == repr(tree)


@pytest.mark.parametrize("content", ["empty", "cut", "pickle", "newer", "other"])
def test_a_damaged_recording_is_refused(tmp_path, content):
    path = tmp_path / "call.npz"
    store.save(path, {"call": to_call(Case("f", (np.ones(99),)), 0)})
    if content in ("empty", "cut"):
        path.write_bytes(path.read_bytes()[: 0 if content == "empty" else 300])
    elif content == "pickle":
        np.savez(path, index=np.array([{}], dtype=object))
    elif content == "newer":
        np.savez(path, index=np.frombuffer(b'{"format": 99}', "uint8"))
    else:
        store.save(path, {"call": {"function": "f", "args": 3}})
    with pytest.raises(PorterError, match="call.npz"):
        read_calls(path, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield Case('f', np.ones(2))", "must be a tuple"),
        ("yield Case('f', (np.ones(2),), grad=(1,))", "no argument 1"),
        ("yield Case('f', (np.ones(2, int),), grad=(0,))", "not a floating-point array"),
        ("yield Case('f', (object(),))", "use NumPy arrays"),
        ("yield 3", "not a case"),
        ("yield 1 / 0", r"cases.py:4: ZeroDivisionError"),
        ("yield (", "SyntaxError"),
    ],
)
def test_bad_cases_are_explained(tmp_path, body, message):
    path = tmp_path / "cases.py"
    path.write_text(f"import numpy as np\nfrom porter import Case\ndef cases(rng):\n    {body}\n")
    with pytest.raises(PorterError, match=message):
        read_calls(path, 0)


def report_of(values, got=None, gradient=True, name="case", **fields):
    comparison = held(array(values), array(values if got is None else got))
    status = "passed" if comparison.passed else "failed"
    check = CheckResult("values", status, comparison.message, [comparison], log=name)
    case = CaseResult("f", name, [check], operators={"op": gradient})
    report = Report("p", cases=[case], operators=[Subject("op", has_gradient=True)], **fields)
    report.judge()
    return report


def test_an_operator_needs_real_values_and_a_gradient():
    assert report_of([1]).passed
    assert "nothing but zeros" in next(report_of([0]).problems())
    assert "its gradient" in next(report_of([1], gradient=False).problems())


def test_a_function_without_an_operator_is_judged_by_its_own_cases():
    report = report_of([1], functions=[Subject("f"), Subject("g")])
    assert [item.status for item in report.functions] == ["verified", "unverified"]


def test_shards_are_judged_together(tmp_path):
    shards = [report_of([n], shards=[n + 1], shard_count=2) for n in range(2)]
    assert shards[0].passed
    for number, shard in enumerate(shards):
        (tmp_path / f"{number}.json").write_text(shard.to_json())
    assert [read_report(tmp_path / f"{number}.json") for number in range(2)] == shards
    assert merge_reports(shards).passed
    assert not merge_reports(shards[1:]).passed
    with pytest.raises(PorterError, match="twice"):
        merge_reports([shards[0], shards[0]])


def test_names_stay_text_in_every_report(capsys):
    name = '<script>&"]]>[/bold]\x1b[2J\udc80中'
    report = report_of([1, 2], got=[1, np.inf], name=name)
    assert json.loads(report.to_json())["cases"][0]["name"] == name
    suite = ElementTree.fromstring(present.to_junit(report).encode())[0]
    assert suite.get("failures") == "1" and suite[0].get("name").startswith("<script>&")
    page = present.to_html(report).encode()
    assert b"<script>" not in page and b"&lt;script&gt;" in page and b'class="beyond"' in page
    present.show(report, present.new_console())
    shown = capsys.readouterr().out
    assert "[/bold]\\x1b[2J" in shown and "\x1b" not in shown


def test_doubles_that_were_summed_as_floats_may_differ_in_a_floats_last_place():
    floats = np.array([0.1, 0.7], "float32")
    nearby = array(np.nextafter(floats, 1), "float64")
    assert held(array(floats, "float64"), nearby).passed
    assert not held(array([0.1, 0.7], "float64"), array(floats, "float64")).passed
    assert not held(array(floats, "float64"), array(floats * np.float32(1.0001), "float64")).passed
    assert not held(array([1e7], "float64"), array([1e7 + 1], "float64")).passed
