"""Which Python files a port gets, how they reach the extension, and what the rewriter reports."""

import ast
import random
import subprocess
import sys
import textwrap

import pytest
from python_support import port_module, write

from porter.diagnostics import Location, PorterError
from porter.emit.python.library import read_library
from porter.emit.python.wrappers import emit_python
from porter.model.kernel import Kernel
from porter.model.operator import Operator
from porter.model.source import (
    Binding,
    CppType,
    Extension,
    Origin,
    Parameter,
    Project,
    Result,
    Variant,
)
from porter.read.python.package import read_package
from porter.resources import TEMPLATES
from porter.rules.python.table import load_python_rules

USE = "\n\ndef run(x):\n    return ext.shift(x)\n"


def read(folder, files, extension="pkg._C", module=None, root=".", **options):
    write(folder, {name: textwrap.dedent(text) for name, text in files.items()})
    build = Variant(("pkg/csrc/shift.cpp",))
    extensions = (Extension(extension, build, build, False, Location("setup.py")),)
    tensor = CppType("Tensor")
    parameters, results = (Parameter("x", tensor),), (Result("tensor"),)
    bindings = [
        Binding(name, module or extension, Location("a.cpp"), parameters, tensor, results, ())
        for name in ("shift", "unshift")
    ]
    return read_package(Project(folder / root, folder, "dist", extensions), bindings, **options)


def port(folder, files, lowered=None, **options):
    return emit_python(read(folder, files, **options), lowered or {})


def found(output):
    return [(d.code, d.location.file, d.location.line) for d in output.diagnostics]


LOAD = "from torch.utils.cpp_extension import load\n"


@pytest.mark.parametrize(
    "loading",
    [
        "from . import _C as ext\n",
        "from pkg import _C as ext\n",
        "import pkg._C as ext\n",
        "try:\n    import pkg._C as ext\nexcept ImportError:\n    ext = None\n",
        f"import os\n{LOAD}here = os.getcwd()\next = load(\n    'x', [here + '/shift.cpp'])\n",
        f"{LOAD}if 1:\n    ext = load('_C', [])\nelse:\n    from . import _C as ext\n",
        "import importlib\next = importlib.import_module('pkg._C')\n",
        "from .loader import fetch\next = fetch('_C', ['shift'])\n",
    ],
)
def test_every_way_of_loading_becomes_one_import(tmp_path, loading):
    files = {"pkg/__init__.py": "", "pkg/api.py": loading + USE, "pkg/loader.py": "fetch = print"}
    package = read(tmp_path, files)
    api = next(wrapper for wrapper in package.wrappers if wrapper.name == "pkg.api")
    assert api.imports["ext"] == Origin("extension", "pkg._C")
    assert api.text.count("\n") == files["pkg/api.py"].count("\n")
    output = emit_python(package, {})
    assert output.files["api.py"] == "from . import _C as ext\n" + USE
    assert "loader.py" not in output.files


def test_definitions_beside_a_guarded_import_survive(tmp_path):
    text = "try:\n    from . import _C\n    fast = _C.shift\nexcept ImportError:\n    fast = None\n"
    assert port(tmp_path, {"pkg/__init__.py": "", "pkg/api.py": text}).files["api.py"] == text


def test_a_file_that_only_builds_keeps_only_the_import(tmp_path):
    flags = "import os\nif os.name == 'nt':\n    flags = ['/O2']\nelse:\n    flags = []\n"
    text = f"{LOAD}{flags}ext = load('_C', [], flags)\n"
    output = port(tmp_path, {"pkg/__init__.py": "", "pkg/backend.py": f"{text}__all__ = ['ext']\n"})
    assert output.files["backend.py"] == "from . import _C as ext\n__all__ = ['ext']\n"


def test_importers_come_along_but_tests_and_scripts_do_not(tmp_path):
    files = {
        "pkg/__init__.py": "from pkg.layer import go\n",
        "pkg/api.py": "from . import _C as ext\n" + USE,
        "pkg/layer.py": "import pkg.api\n\n\ndef go(x):\n    return pkg.api.run(x)\n",
        "pkg/unrelated.py": "import torch\n",
        "pkg/test_api.py": "from . import api\n",
        "train.py": "from pkg import _C\nprint(_C.shift(1))\n",
    }
    files = port(tmp_path, files).files
    assert sorted(files) == ["__init__.py", "_compat.py", "_runtime.py", "api.py", "layer.py"]
    assert "from . import api as pkg_api" in files["layer.py"]
    assert "return pkg_api.run(x)" in files["layer.py"]


def test_a_file_outside_the_source_lends_only_what_is_used(tmp_path):
    util = (
        "# Licence\nimport heavy\nimport math\n\nK = 2\n\n\ndef area(r):\n    return math.pi * K\n"
    )
    files = {
        "pkg/__init__.py": "",
        "pkg/util.py": util + "\n\ndef other():\n    return heavy.go()\n",
        "pkg/op/__init__.py": "",
        "pkg/op/api.py": "from .. import _C as ext, util\n\nUNIT = util.area(1)\n" + USE,
    }
    output = port(tmp_path, files, root="pkg/op")
    assert output.files["util.py"] == util.replace("import heavy\n", "")
    assert output.diagnostics == ()


def test_only_keeps_the_files_of_the_chosen_functions(tmp_path):
    files = {
        "pkg/__init__.py": "from .a import run\nfrom .b import back\n__all__ = ['run', 'back']\n",
        "pkg/a.py": "from . import _C as ext\n" + USE,
        "pkg/b.py": "from ._C import unshift as back\n",
    }
    files = port(tmp_path, files, only=["unshift"]).files
    assert "a.py" not in files
    assert files["__init__.py"].endswith("from .b import back\n__all__ = ['back']\n")


def test_a_lone_module_becomes_the_package(tmp_path):
    package = read(tmp_path, {"my_ops.py": "import native as ext\n" + USE}, extension="native")
    assert [(w.name, w.port_name, w.public) for w in package.wrappers] == [
        ("my_ops", "my_ops", ("run",))
    ]
    assert package.extension_modules == {"native": "my_ops.native"}


def test_without_wrappers_the_package_exports_the_bindings(tmp_path):
    assert "from ._C import shift, unshift" in port(tmp_path, {}).files["__init__.py"]


def test_register_autograd_becomes_a_function(tmp_path):
    text = """\
        import torch

        torch.ops.load_library("lib.so")

        def run(x):
            return torch.ops.space.shift.default(x)

        @torch.library.register_fake("space::shift")
        def _(x):
            return torch.empty_like(x)

        def back(ctx, grad):
            return torch.ops.space.unshift(grad)

        torch.library.register_autograd("space::shift", back)
        """
    output = port(tmp_path, {"pkg/__init__.py": text}, module="torch.ops.space")
    text = output.files["__init__.py"]
    assert "return ShiftFunction.apply(x)" in text
    assert "class ShiftFunction(_compat.Function)" in text
    assert "return space_ops.unshift(grad)" in text
    assert "torch" not in text and output.diagnostics == ()


def test_a_function_derived_from_cpp_is_a_wrapper(tmp_path):
    derived = {"pkg._C": "def shift(x):\n    return _native._cpp_go(x)\n"}
    files = {"pkg/__init__.py": "", "pkg/api.py": "from . import _C as ext\n" + USE}
    text = port(tmp_path, files, derived=derived).files["_C.py"]
    assert "from . import _C_native as _native" in text
    assert "unshift = _native.unshift" in text


def test_a_lowered_class_calls_its_operator(tmp_path):
    text = '''\
        import torch
        from . import _C

        class Shift(torch.autograd.Function):
            """Kept."""

            @staticmethod
            def forward(ctx, x, by=2):
                return _C.shift(torch.fft.fft(x))

            @staticmethod
            def backward(ctx, grad):
                return _C.unshift(grad), None
        '''
    body = Kernel((), (), ())
    operator = Operator("op", "op", "Shift", "pkg.a", Location(""), (), (), (), (), body, "", ())
    files = {"pkg/__init__.py": "", "pkg/a.py": text}
    output = port(tmp_path, files, {("pkg.a", "Shift"): operator})
    assert output.diagnostics == ()
    assert output.files["a.py"] == (
        'from . import _ops, _runtime\n\n\nclass Shift(_runtime.Native):\n    """Kept."""\n\n'
        "    @staticmethod\n    def apply(x, by=2):\n        return _ops.op(x, by)\n"
    )


def test_a_file_that_does_not_parse_is_reported(tmp_path):
    files = {"pkg/__init__.py": "", "pkg/api.py": "from . import _C\n\nprint 'old'\n"}
    assert found(read(tmp_path, files)) == [("P501", "pkg/api.py", 3)]


def test_an_import_of_nothing_is_reported(tmp_path):
    text = "from . import _C as ext\nfrom .version import number\n" + USE
    assert found(read(tmp_path, {"pkg/__init__.py": text})) == [("P509", "pkg/__init__.py", 2)]


UNPORTABLE = """\
import torch
from absent_framework import Base, registry

window = torch.signal.windows.nuttall(4)
FAST = registry.has("fast")


class Recurrent(torch.nn.GRU):
    pass


class Plugin(Base):
    pass


@registry.register()
def good(x):
    return x.sum() if not FAST else None


def spectrum(x):
    return torch.fft.hfft(x)


def keyword(x):
    return torch.zeros(3, names=None)


def method(x):
    return x.msort()
"""


def test_what_cannot_be_ported_is_reported_and_fails_only_when_used(tmp_path):
    output = port_module(tmp_path, UNPORTABLE)
    assert [(code, line) for code, _, line in found(output)] == [
        ("P503", 2), ("P502", 4), ("P502", 8), ("P502", 22), ("P504", 26), ("P506", 30),
    ]  # fmt: skip
    script = """\
        import samples as s, paddle, sys
        x = paddle.ones([3])
        print(int(s.good(x)), "torch" in sys.modules)
        for f in (s.spectrum, s.keyword, s.method, s.Recurrent, s.Plugin, s.window.sum):
            try:
                f(x)
            except Exception as error:
                print(type(error).__name__)
        """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=tmp_path / "port", capture_output=True, text=True)
    refused = "NotImplementedError"
    assert done.stdout.split() == ["3", "False", *[refused] * 4, "ModuleNotFoundError", refused]


def test_a_star_import_from_torch_is_an_error(tmp_path):
    assert found(port_module(tmp_path, "from torch import *\n")) == [("P508", "samples.py", 1)]


def test_users_add_rules(tmp_path):
    rows = [
        {"torch": "torch.fft.fft", "paddle": "paddle.fft.fft"},
        {"torch": "Tensor.frac", "paddle": "{0} - {0}.trunc()"},
    ]
    text = "import torch\n\n\ndef f(x):\n    return torch.fft.fft(x), (-x).frac() > 0\n"
    output = port_module(tmp_path, text, {"python": rows})
    assert output.diagnostics == ()
    assert "paddle.fft.fft(x), ((-x) - (-x).trunc()) > 0" in output.files["__init__.py"]


@pytest.mark.parametrize(
    "row", [{}, {"torch": 3}, {"torch": "a b-c"}, {"torch": "a.b", "paddle": "f("}, {"typo": ""}]
)
def test_a_bad_rule_is_refused(row):
    with pytest.raises(PorterError, match="rule"):
        load_python_rules({"python": [row]})


def test_only_the_helpers_in_use_are_copied(tmp_path):
    helpers = port_module(tmp_path, "def f(x):\n    return x.split(2)\n").files["_compat.py"]
    assert "def split(" in helpers and "def narrow(" in helpers
    assert "class Function" not in helpers and "def argsort" not in helpers


def test_known_numbers_keep_their_operators(tmp_path):
    text = "def f(x, pad: int, step=1):\n    return (x.size(0) + 2 * pad) // 2, step + 1\n"
    ported = port_module(tmp_path, text).files["__init__.py"]
    assert "(_compat.size(x, 0) + 2 * pad) // 2, _compat.add(step, 1)" in ported


def test_getattr_on_a_setting_brings_no_other_helpers(tmp_path):
    text = "def f(self, key):\n    return getattr(self.options, key), 'relu'\n"
    helpers = port_module(tmp_path, text).files["_compat.py"]
    assert "def relu(" in helpers and "def argsort" not in helpers


SPREAD = """def f(x, y, n: int):
    z = (x.view(n, -1).sum(1) + y.max(0)[0]) * torch.cat([x, y], dim=0).float()
    z[y > x] -= (x / y).clamp(min=0)
    return (z.size(0) + n, z.shape, 'a  (#) b')
"""


@pytest.mark.parametrize("seed", range(8))
def test_line_breaks_and_comments_change_nothing_and_are_kept(tmp_path, seed):
    rng, text, depth, comments = random.Random(seed), "", 0, []
    for token in SPREAD.replace("'a  (#) b'", "$"):
        text += token
        depth += (token in "([") - (token in ")]")
        if depth and token in "(,+/" and rng.random() < 0.4:
            comments += [f"# note {len(comments)}."] * (rng.random() < 0.5)
            fresh = comments and comments[-1] not in text
            text += f"  {comments[-1] if fresh else ''}\n" + " " * rng.randrange(12)
    ports = [
        port_module(tmp_path / name, f"import torch\n\n\n{source}").files["__init__.py"]
        for name, source in (("plain", SPREAD), ("spread", text.replace("$", "'a  (#) b'")))
    ]
    assert ast.dump(ast.parse(ports[0])) == ast.dump(ast.parse(ports[1]))
    assert all(comment in ports[1] for comment in comments)


@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("python/*/*.py")), ids=lambda p: p.stem)
def test_a_helper_library_is_cut_as_python_parses_it(path):
    statements = ast.parse(path.read_text()).body
    wanted = [n for n in statements if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.Assign)]
    helpers = read_library(path.parent.name, (path.stem,)).helpers.values()
    assert [ast.dump(ast.parse(each.text)) for each in helpers] == [
        ast.dump(ast.Module([node], [])) for node in wanted
    ]
