"""Finding extensions: build scripts, JIT calls, porter.toml, bare folders and bad input."""

import os
import random
import shutil
import textwrap
from pathlib import Path

import pytest

from porter.diagnostics import PorterError
from porter.model.source import Variant
from porter.read import limits, tree
from porter.read.project.find import read_project
from porter.read.text import read_source

EXAMPLES = Path(__file__).parents[1] / "examples"
BINDING = (
    '#include <torch/extension.h>\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }\n'
)
HEADER = """
import glob, os, sys, torch
import os.path as osp
from pathlib import Path
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, CppExtension, CUDAExtension
"""
BOTH = ("src/op.cpp", "src/op.cu")


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return root


def with_setup(root, script, **more):
    files = {"src/op.cpp": BINDING + "#ifdef WITH_CUDA\n#endif\n", "src/op.cu": ""}
    return make(root, {**files, "setup.py": HEADER + textwrap.dedent(script), **more})


def codes(project):
    return [diagnostic.code for diagnostic in project.diagnostics]


@pytest.mark.parametrize(
    "sources",
    [
        "['src/op.cpp', './src/../src/op.cu']",
        "glob.glob('src/*.cpp') + glob.glob(osp.join('**', '*.cu'), recursive=True)",
        "[str(p) for p in sorted(Path(__file__).resolve().parent.rglob('op.c*'))]",
        "[f'src/op.{suffix}' for suffix in ('cpp', 'h', 'cu') if suffix != 'h']",
        "['%s/op.cpp' % 'src', '{}/{name}'.format('src', name='op.cu')]",
        "list(map(lambda name: osp.join(osp.dirname(__file__), 'src', name), os.listdir('src')))",
        "[osp.join(top, n) for top, _, names in os.walk('src') for n in names]",
        "[*(Path('src') / 'op.cpp').as_posix().split(), os.getenv('KERNEL', 'src/op.cu')]",
        "helpers.sources('src')",
    ],
)
def test_ways_to_list_sources(tmp_path, sources):
    script = f"import helpers\nsetup(name='my-op', ext_modules=[CUDAExtension('m', {sources})])"
    helper = "def sources(top):\n    return [top + '/op.cpp', top + '/op.cu']"
    project = read_project(with_setup(tmp_path / "a [b] 源", script, **{"helpers.py": helper}))
    assert [(e.name, e.build.sources, e.cpu_build) for e in project.extensions] == [
        ("m", BOTH, None)
    ]
    assert (project.name, codes(project)) == ("my_op", [])


def test_builds_with_and_without_cuda(tmp_path):
    script = """
        def extension():
            kind, sources, macros = CppExtension, ['src/op.cpp'], [('N', 4)]
            flags = {'cxx': ['-O3', '-std=c++14', '-DBOTH', '-fopenmp', '-I', 'src']}
            if torch.cuda.is_available() and CUDA_HOME is not None:
                kind = CUDAExtension
                sources += ['src/op.cu']
                macros.append(('WITH_CUDA', None))
                flags['nvcc'] = ['-DBOTH', '-DKERNEL=1', '-gencode', 'arch=compute_70,code=sm_70']
            return kind('m', sources, define_macros=macros, extra_compile_args=flags)
        setup(ext_modules=[extension()])
    """
    (extension,) = read_project(with_setup(tmp_path, script)).extensions
    defines = ("N=4", "WITH_CUDA", "BOTH")
    flags = ("-DNDEBUG", "-fopenmp")
    assert extension.build == Variant(BOTH, ("src",), defines, flags, ("-DKERNEL=1",))
    assert extension.cpu_build == Variant(BOTH[:1], ("src",), ("N=4", "BOTH"), flags)


TWINS = """
    setup(ext_modules=[
        CppExtension('p._op_cpu', ['src/op.cpp']),
        CUDAExtension('p._op_cuda', ['src/op.cpp', 'src/op.cu'], [], [('WITH_CUDA', None)]),
    ])
"""


def test_twins_are_one_extension(tmp_path):
    (extension,) = read_project(with_setup(tmp_path, TWINS)).extensions
    assert (extension.name, extension.cpu_build.sources) == ("p._op_cuda", BOTH[:1])


def test_a_cpu_build_that_cannot_link_is_not_offered(tmp_path):
    project = read_project(with_setup(tmp_path, TWINS, **{"src/op.cpp": BINDING}))
    assert project.extensions[0].cpu_build is None


@pytest.mark.parametrize(
    ("condition", "code"),
    [("os.getenv('WITH_OPS') == 'True'", "P103"), ("'--ops' in sys.argv", "P102")],
)
def test_switches_that_hide_the_extension_are_reported(tmp_path, condition, code):
    script = f"""
        modules = []
        if {condition}:
            modules.append(CUDAExtension('m', {BOTH}))
        setup(ext_modules=modules)
    """
    project = read_project(with_setup(tmp_path, script))
    assert (project.extensions[0].name, codes(project)) == ("m", [code])


def test_what_is_left_out_is_reported(tmp_path):
    script = f"""
        setup(ext_modules=[
            CUDAExtension('m', {BOTH}, define_macros=[('V', compute())], libraries=['cublas'],
                          include_dirs=['/usr/include'], extra_compile_args=['-fstrange']),
            CUDAExtension('lost', ['generated.cu']),
            CUDAExtension('vague', compute()),
        ])
    """
    project = read_project(with_setup(tmp_path, script))
    assert sorted(codes(project)) == ["P105", "P106", "P107", "P108", "P109"]
    assert [extension.name for extension in project.extensions] == ["m"]
    assert project.base == tmp_path


def test_a_script_further_up_gives_only_this_folders_extensions(tmp_path):
    script = f"setup(ext_modules=[CUDAExtension('a.m', {BOTH}), CppExtension('b', ['gone.cpp'])])"
    project = read_project(with_setup(tmp_path, script) / "src")
    assert [(e.name, e.location.file) for e in project.extensions] == [("a.m", "../setup.py")]
    assert (project.base, codes(project)) == (tmp_path, [])


LAZY_LOAD = """
    import os
    from torch.utils import cpp_extension
    _module = None
    def module():
        global _module
        if _module is None:
            here = os.path.dirname(__file__)
            _module = cpp_extension.load('lazy', [here + '/src/op.cpp', here + '/src/op.cu'])
        return _module
"""


def test_jit_load(tmp_path):
    make(tmp_path, {"src/op.cpp": BINDING, "src/op.cu": "", "op.py": LAZY_LOAD})
    (extension,) = read_project(tmp_path).extensions
    assert (extension.name, extension.jit, extension.build.sources) == ("lazy", True, BOTH)


def test_jit_load_through_a_helper_module(tmp_path):
    loader = """
        import torch.utils.cpp_extension
        def plugin(name, **options):
            return torch.utils.cpp_extension.load(name=name, **options)
    """
    user = f"from . import loader\ndef init():\n    loader.plugin('p', sources={BOTH})"
    make(tmp_path, {"src/op.cpp": BINDING, "src/op.cu": "", "loader.py": loader, "op.py": user})
    project = read_project(tmp_path)
    assert ([e.name for e in project.extensions], codes(project)) == (["p"], [])


def test_setup_wins_over_a_jit_fallback(tmp_path):
    script = f"setup(ext_modules=[CUDAExtension('m', {BOTH})])"
    project = read_project(with_setup(tmp_path, script, **{"op.py": LAZY_LOAD}))
    assert [(e.name, e.jit) for e in project.extensions] == [("m", False)]


def test_bare_folder(tmp_path):
    files = {
        "__init__.py": "from . import fast\nfast.f()",
        "src/op.cpp": '#include "lib/a.h"\n#ifdef WITH_CUDA\n#endif\n' + BINDING,
        "src/op.cu": '#include "part.cu"',
        "src/part.cu": "",
        "src/demo.cpp": "int main() {}",
        "include/lib/a.h": "",
        "build/temp/op.cpp": BINDING,
    }
    root = make(tmp_path / "pkg", files)
    (root / "src" / "loop").symlink_to(root)
    (root / "src" / "alias.cu").symlink_to("op.cu")
    (extension,) = read_project(root).extensions
    assert (extension.name, extension.build) == (
        "pkg.fast",
        Variant(BOTH, ("include",), ("WITH_CUDA",)),
    )


def test_bare_folder_with_two_modules(tmp_path):
    make(tmp_path, {"nms.cpp": BINDING, "nms_k.cu": "", "roi.cpp": BINDING, "roi_k.cu": ""})
    found = [extension.build.sources for extension in read_project(tmp_path).extensions]
    assert found == [("nms.cpp", "nms_k.cu"), ("roi.cpp", "roi_k.cu")]


def test_the_script_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    script = f"""
        open({str(mark)!r}, 'w').close()
        Path({str(mark)!r}).write_text('')
        os.mkdir({str(mark)!r})
        os.environ['PORTER_TEST_RAN'] = '1'
        setup(ext_modules=[CUDAExtension('m', {BOTH})])
    """
    assert read_project(with_setup(tmp_path, script)).extensions[0].name == "m"
    assert not mark.exists() and "PORTER_TEST_RAN" not in os.environ


@pytest.mark.parametrize(
    "script",
    [
        "x = 'a' * 10000000000",
        "x = ['a']\nfor i in range(99):\n    x = [x, x]",
        "x = 3\nfor i in range(99):\n    x = x * x",
        "x = []\nx.append(x)\nprint(x)",
        "def f():\n    f(); f(); f()\nf()",
        "x = [a for a in range(99999) for b in range(99999)]",
        "x = 'a' * 900000\nfor i in range(99999):\n    y = x.upper()",
    ],
)
def test_runaway_scripts_are_cut_short(tmp_path, script):
    project = read_project(with_setup(tmp_path, script))
    assert codes(project) == ["P101", "P111"]


CONFIG = """
    # 配置
    format = 1
    name = "chosen"
    [[extension]]
    name = "p.m"
    sources = ["src/op.c*"]
    cpu_sources = ["src/op.cpp"]
    cuda_defines = ["WITH_CUDA"]
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_config_replaces_the_script(tmp_path, encoding):
    with_setup(tmp_path, "not python at all")
    (tmp_path / "porter.toml").write_text(CONFIG, encoding=encoding, newline="\r\n")
    project = read_project(tmp_path)
    (extension,) = project.extensions
    assert (project.name, extension.name) == ("chosen", "p.m")
    assert extension.build == Variant(BOTH, defines=("WITH_CUDA",))
    assert extension.cpu_build == Variant(BOTH[:1])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no PyTorch extension"),
        ({"a.cpp": "// PYBIND11_MODULE\nint f();"}, "holds no PyTorch extension"),
        ({"setup.py": "\ndef ("}, "setup.py:2"),
        ({"setup.py": "x = " + "-" * 100_000 + "1"}, "setup.py"),
        ({"setup.py": HEADER + "CppExtension('m', ['gone.cpp'])"}, "gone.cpp"),
        ({"a.py": "from torch.utils.cpp_extension import *\nload_inline('m', '')"}, "P104"),
        ({"a.cpp": "\0"}, "not a text file"),
        ({"a.cpp": "x" * (limits.MAX_FILE_BYTES + 1)}, "larger than the limit"),
        ({"d/" * 70 + "a.cpp": BINDING}, "nests more than"),
        ({"porter.toml": "format = 2"}, "Upgrade porter"),
        ({"porter.toml": "format = "}, "not valid TOML"),
        ({"porter.toml": "sorces = []"}, "unknown key 'sorces'"),
        ({"porter.toml": "extension = [1]"}, "list of tables"),
        ({"porter.toml": "name = '../x'"}, "identifier"),
        ({"porter.toml": "[[extension]]\nname = 'm'\nsources = 'a.cpp'"}, "list of strings"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(PorterError, match=message):
        read_project(make(tmp_path, files))


def test_missing_folder_and_too_many_files(tmp_path, monkeypatch):
    with pytest.raises(PorterError, match="does not exist"):
        read_project(tmp_path / "nowhere")
    monkeypatch.setattr(tree, "MAX_FILES", 2)
    with pytest.raises(PorterError, match="more than 2 files"):
        read_project(make(tmp_path, {"a": "", "b": "", "c": ""}))


@pytest.mark.parametrize("seed", range(12))
def test_encoding_and_line_ends_do_not_change_the_text(tmp_path, seed):
    rng = random.Random(seed)
    words = ["// 计算梯度", "int x;", "/* 体素池化 */", "\n", "\n", '"路径"', "\\\n"]
    text = "// 中文注释\n" + " ".join(rng.choices(words, k=40))
    encoding = ["utf-8", "utf-8-sig", "gbk", "utf-16"][seed % 4]
    (tmp_path / "a.cu").write_text(text, encoding=encoding, newline=["\n", "\r\n", "\r"][seed % 3])
    assert read_source(tmp_path / "a.cu") == text


def test_a_coding_comment_is_followed_and_updated(tmp_path):
    (tmp_path / "a.py").write_text("# coding: shift_jis\nx = '勾配'\n", encoding="shift_jis")
    assert read_source(tmp_path / "a.py") == "# coding: utf-8\nx = '勾配'\n"


@pytest.mark.parametrize("seed", range(5))
def test_damaged_scripts_never_crash(tmp_path, seed):
    rng = random.Random(seed)
    root = shutil.copytree(EXAMPLES / "torch_tanh", tmp_path / "src")
    pieces = ["None", "1", "[]", "{}", "x.y", "('a', 1)", "{'cxx': 3}", "setup", "''", "[[1]]"]
    keys = ["include_dirs", "define_macros", "extra_compile_args", "libraries", "name", "sources"]
    for _ in range(20):
        given = {"name": "'m'", "sources": "['tanh.cpp']"}
        given |= {key: rng.choice(pieces) for key in rng.sample(keys, 2)}
        call = ", ".join(f"{key}={value}" for key, value in given.items())
        (root / "setup.py").write_text(f"{HEADER}setup(ext_modules=[CUDAExtension({call})])")
        assert "tanh.cpp" in read_project(root).extensions[0].build.sources


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-32", "shift_jis"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_source_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, capfd):
    declared = "# coding: shift_jis\n" if encoding == "shift_jis" else ""
    for text in ("", "x = 1\n", "x = '中文'  # 平均\n"):
        (tmp_path / "a.py").write_text(declared + text, encoding=encoding, newline=newline)
        assert read_source(tmp_path / "a.py") == declared.replace("shift_jis", "utf-8") + text
    assert capfd.readouterr().err == ""
