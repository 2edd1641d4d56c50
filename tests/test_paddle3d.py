"""Named operators, called through the loader of Paddle3D 1.0.0."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import porter
from tests.marks import long, long_on_paddle2

ROOT = Path(__file__).parents[1]
PICKING = ROOT / "tests/fixtures/named"
BEV = """[operators.BevPoolV2]
name = "bev_pool_v2"
arguments = ["depth", "feat", "ranks_depth", "ranks_feat", "ranks_bev",
             "interval_lengths", "interval_starts", "bev_feat_shape"]
"""
BARE = '[operators.Pick]\nname = "take_at"\narguments = ["index", "weight", "x", "times"]\n'
MIXED = '[operators.Pick]\nname = "take_at"\narguments = ["index", "times", "weight", "x"]\n'
CALL = """
import sys, zlib
sys.modules["torch"] = sys.modules["porter"] = None
import numpy as np, paddle
{before}
from paddle3d.ops import take_at

def loss(x, weight):
    index = (weight * 2).astype("int32")  # from a tensor that is trained
    return (take_at.take_at({arguments}) * paddle.to_tensor([1.0, 2.0, 3.0])).sum()

for function in (loss, paddle.jit.to_static(loss, full_graph=True)):
    x = paddle.to_tensor([1.0, 2.0, 4.0, 8.0], stop_gradient=False)
    weight = paddle.to_tensor([1.75, 0.25, 1.5], stop_gradient=False)
    value = function(x * 1, weight * 1)
    value.backward()
    assert float(value) == 3 * (8 * 1.75 + 2 * 0.25 + 3 * 8 * 1.5), value
    assert x.grad.tolist() == [1.5, 0, 0, 18.75], x.grad
    assert weight.grad.tolist() == [24, 6, 72], weight.grad
"""
# From Python 3.12 on, nothing asks a finder for `find_module`.
WITHOUT_HOOK = "import paddle3d.ops; del sys.meta_path[0]"


@pytest.fixture
def checkout(tmp_path):
    """Paddle3D's own table and loader, without the models and all that they import."""
    if not (spec := importlib.util.find_spec("paddle3d")):
        pytest.skip("scripts/setup --tests installs paddle3d")
    package = tmp_path / "Paddle3D/paddle3d"
    files = {
        "__init__.py": "",
        "env.py": f"TMP_HOME = {str(tmp_path)!r}",
        "utils/logger.py": "import logging as logger",
        "ops/__init__.py": (Path(spec.origin).parent / "ops/__init__.py").read_text(),
    }
    for name, text in files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    return package.parent


def convert(source, settings, checkout, **options):
    copy = checkout.parent / "source"
    shutil.copytree(source, copy, dirs_exist_ok=True)
    (copy / "porter.toml").write_text(settings)
    return porter.convert(copy, checkout, target="paddle3d", **options)


def run(python, script, checkout):
    (checkout / "script.py").write_text(script)
    environment = {**os.environ, "PADDLE_EXTENSION_DIR": str(checkout.parent / "built")}
    done = subprocess.run(
        [python, "script.py"], cwd=checkout, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]


def test_a_named_operator_is_small_enough_to_review(checkout):
    result = convert(ROOT / "examples/torch_bev_pool", BEV, checkout)
    assert result.folder == checkout / "paddle3d/ops/bev_pool_v2"
    texts = [p.read_text() for p in result.folder.rglob("*.*") if p.suffix != ".json"]
    assert len(texts) <= 8 and sum(text.count("\n") for text in texts) <= 600
    assert [each.code for each in result.diagnostics] == ["P122"]
    assert convert(ROOT / "examples/torch_bev_pool", BEV, checkout).changed == ()


@long_on_paddle2
@pytest.mark.parametrize("settings", [BARE, pytest.param(MIXED, marks=long)], ids=["bare", "mixed"])
def test_the_entry_offers_the_function_in_the_users_order(checkout, paddle_python, settings):
    result = convert(PICKING, settings, checkout)
    assert result.manifest.is_flat == (settings == BARE)
    arguments = ", ".join(result.manifest.offers[0].signature).replace("times", "3")
    for before in ("", WITHOUT_HOOK):
        run(paddle_python, CALL.format(before=before, arguments=arguments), checkout)


@long
def test_a_pylayer_can_be_named_too(checkout, paddle_python):
    convert(PICKING, MIXED, checkout, autograd="pylayer")
    run(paddle_python, CALL.format(before="", arguments="index, 3, weight, x"), checkout)


@long
@pytest.mark.parametrize("settings", [BARE, MIXED], ids=["bare", "mixed"])
def test_verify_checks_the_folder_as_it_is(checkout, settings):
    folder = convert(PICKING, settings, checkout).folder
    assert porter.verify(folder).verdict == "PARITY"
    [source] = folder.rglob("picking.cpp")
    source.write_text(source.read_text().replace("] += scaled", "] = scaled"))
    assert porter.verify(folder, checks=["values"]).verdict == "NO PARITY"
    assert convert(PICKING, settings, checkout).edited == (str(source.relative_to(folder)),)


def test_the_table_follows_the_settings(checkout):
    table = checkout / "paddle3d/ops/__init__.py"
    convert(PICKING, BARE, checkout)
    bare = table.read_text()
    convert(PICKING, MIXED, checkout)
    assert table.read_text().count("from . import take_at") == 1
    folder = convert(PICKING, BARE, checkout).folder
    assert table.read_text() == bare and not (folder / "picking").exists()


def test_tensors_come_first_unless_the_order_is_given(checkout):
    [offer] = convert(PICKING, '[operators.Pick]\nname = "take_at"', checkout).manifest.offers
    assert offer.signature == ("x", "weight", "index", "times") and offer.is_bare


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('name = "tanh"', "as an operator of Paddle's is"),
        ('name = "take_grad"', "without _grad"),
        ('name = "take_"', "lower-case words"),
        ('name = "a(b)"', "lower-case words"),
        ('name = "same"\n[operators.pick]\nname = "same"', "as another operator is"),
        ('arguments = ["x", "weight", "index"]', "each parameter once"),
        ('arguments = ["x", "x", "times", "weight", "index"]', "each parameter once"),
    ],
)
def test_bad_settings_are_refused(checkout, settings, message):
    with pytest.raises(porter.PorterError, match=message):
        convert(PICKING, f"[operators.Pick]\n{settings}", checkout)
    assert os.listdir(checkout / "paddle3d/ops") == ["__init__.py"]


def test_every_built_in_name_is_known(paddle_python):
    script = "import zlib, paddle\n"
    script += "print(*paddle.base.framework.OpProtoHolder.instance().op_proto_map)"
    names = subprocess.check_output([paddle_python, "-c", script], text=True).split()
    listed = (ROOT / "porter/rules/paddle_operators.txt").read_text().split()
    assert {name for name in names if "_grad" not in name and name[-1] != "_"} <= set(listed)
