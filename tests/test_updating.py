"""`convert` from end to end, on sources that were saved differently or have changed."""

import random
import re
import shutil
from pathlib import Path

import pytest

import porter

EXAMPLES = Path(__file__).parents[1] / "examples"
CPP = (".cpp", ".cu")
TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|\w+|\S')


def copy(example, folder):
    """The example in ``folder/src``, with a Chinese comment in each file."""
    source = folder / "src"
    shutil.copytree(EXAMPLES / example, source, ignore=shutil.ignore_patterns("__pycache__"))
    for path in files(source):
        comment = "// 体素池化的梯度\n" if path.suffix in CPP else "# 体素池化的梯度\n"
        path.write_text(comment + path.read_text("utf-8"), "utf-8")
    return source


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def converted(source):
    out = source.parent / "out"
    assert porter.convert(source, out).complete
    return {path.relative_to(out).as_posix(): path.read_bytes().decode() for path in files(out)}


def code(port):
    """The tokens of the port's C++ and Python, without comments and layout."""
    return {
        name: TOKEN.findall(re.sub(r"//.*|/\*.*?\*/", "", text))
        for name, text in port.items()
        if name.endswith((*CPP, ".cc", ".h", ".py"))
    }


def replace(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.fixture(scope="module", params=["torch_tanh", "torch_bev_pool"])
def clean(request, tmp_path_factory):
    return request.param, converted(copy(request.param, tmp_path_factory.mktemp("clean")))


@pytest.mark.parametrize("seed", range(2))
def test_how_sources_are_saved_changes_no_byte(clean, tmp_path, seed):
    (example, expected), rng = clean, random.Random(seed)
    source = copy(example, tmp_path / "我的 算子 [1]")
    originals = files(source)
    shutil.copytree(source, source / "build" / "lib", ignore=shutil.ignore_patterns("build"))
    for path in originals:
        encoding = rng.choice(["utf-8-sig", "gbk", "utf-16"])
        path.write_text(path.read_text("utf-8"), encoding, newline=rng.choice(["\r\n", "\n"]))
        if rng.random() < 0.5:
            path.symlink_to(path.rename(tmp_path / path.name))
    assert converted(source) == expected


@pytest.mark.parametrize("seed", range(2))
def test_reformatting_changes_no_token(clean, tmp_path, seed):
    (example, expected), rng = clean, random.Random(seed)
    source = copy(example, tmp_path)

    def spread(match):
        before, after = rng.choices(["", " ", "\n\t"], k=2)
        return before + match[0].replace(";", "; /* 注 */") + after

    for path in (path for path in files(source) if path.suffix in CPP):
        lines = [
            line
            if re.search(r'[#"\\]|//|while', line)
            else re.sub(r"[(),;]|\.(?=[a-z])", spread, line)
            for line in path.read_text("utf-8").split("\n")
        ]
        path.write_text("\n".join(lines), "utf-8")
    assert code(converted(source)) == code(expected)


@pytest.mark.parametrize("seed", range(2))
def test_renaming_changes_only_the_names(clean, tmp_path, seed):
    (example, expected), rng = clean, random.Random(seed)
    source = copy(example, tmp_path)
    old = ["kThreads", "blocks_for", "intervals", "y_grad", "tanh_forward_cuda", "pool_kernel"]
    new = {name: "q" + "".join(rng.choices("bcdfghjk", k=len(name) - 1)) for name in old}
    for path in files(source):
        text = re.sub(r"\w+", lambda word: new.get(word[0], word[0]), path.read_text("utf-8"))
        path.write_text(text, "utf-8")
    port = converted(source)
    for name, renamed in new.items():
        port = {path: text.replace(renamed, name) for path, text in port.items()}
    assert code(port) == code(expected)


def test_upstream_changes_while_the_port_is_edited(tmp_path):
    source, out = copy("torch_tanh", tmp_path), tmp_path / "out"
    porter.convert(source, out)
    upstream, (ported,) = source / "tanh_cuda.cu", out.rglob("tanh_cuda.cu")

    replace(ported, "kThreads = 256", "kThreads = 128")
    assert not porter.convert(source, out, check=True).changed
    replace(upstream, "std::tanh(x[i])", "tanh(x[i])")
    assert porter.convert(source, out, check=True).changed
    assert porter.convert(source, out).edited == (ported.relative_to(out).as_posix(),)
    merged = ported.read_text("utf-8")
    assert "kThreads = 128" in merged and "= tanh(x[i])" in merged

    replace(upstream, "kThreads = 256", "kThreads = 512")
    with pytest.raises(porter.PorterError, match="kThreads = 512"):
        porter.convert(source, out)
    assert ported.read_text("utf-8") == merged
    porter.convert(source, out, force=True)
    assert "kThreads = 512" in ported.read_text("utf-8")
