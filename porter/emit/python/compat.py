"""Assembles a port's ``_compat.py`` from the helpers that its wrappers use."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable
from dataclasses import replace

from porter.emit.layout import wrap_python
from porter.emit.python.library import Helper, Library, read_library
from porter.rules.python.table import autocast_types, load_python_rules

_FILES = (
    "core",
    "graphs",
    "absent",
    "writes",
    "objects",
    "devices",
    "creation",
    "shapes",
    "arithmetic",
    "elementwise",
    "matrices",
    "reductions",
    "ordering",
    "indexing",
    "functional",
    "images",
    "special",
    "complexes",
    "arranging",
    "algebra",
    "losses",
    "layers",
    "modules",
    "sampling",
    "sparse",
    "optimizers",
    "autograd",
    "precision",
    "library",
    "distributed",
)
_FOR_GLUE = {"whole", "apart", "untranslated"}  # to_static never meets these
_COMPUTING = _FILES[_FILES.index("creation") : _FILES.index("layers")]
_NO_STEPS = ("batch_norm", "total")  # one changes its arguments, and the other takes a generator
_HEADER = '''"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""
'''
_FOOTER = """# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    paddle.base.core.eval_frame_skip_file_prefix((__file__,))
"""


def _member_table(text: str) -> Helper:
    """The body of ``_members``: the rules that ``text`` quotes; for ``any_member``, all."""
    quoted = set(re.findall(r"[\"'](\w+)[\"']", text))
    wanted = "_compat.any_member" in text
    rules = [(n, rule) for n, rule in load_python_rules().members.items() if wanted or n in quoted]
    lines = []
    for attribute in (False, True):
        lines.append("{")
        for name, rule in rules:
            if rule.attribute == attribute and re.fullmatch(r"_compat\.\w+", rule.paddle):
                lines.append(f'    "{name}": {rule.paddle.removeprefix("_compat.")},')
        lines.append("},")
    same = (name for name, rule in load_python_rules().members.items() if rule.paddle == "same")
    lines.append(f"{tuple(same)},")
    body = "".join(f"        {line}\n" for line in lines)
    source = f"@functools.cache\ndef _members():\n    return (\n{body}    )"
    return Helper(source)


def _name_table(text: str) -> Helper:
    """The body of ``_names``: what lies in the modules of torch that ``text`` takes as objects."""
    modules = set(re.findall(r"_compat\.Namespace\([\"']([\w.]+)", text))
    rules = load_python_rules()
    values = {name: rule.paddle for name, rule in rules.names.items() if "{" not in rule.paddle}
    lines = [
        f'        "{name}": {value.replace("_compat.", "")},\n'
        for name, value in values.items()
        if name.rpartition(".")[0] in modules
    ]
    source = f"@functools.cache\ndef _names():\n    return {{\n{''.join(lines)}    }}"
    return Helper(source)


def _library() -> Library:
    return read_library("compat", _FILES)


def _helper(replacement: str) -> Helper | None:
    return _library().helpers.get(replacement.removeprefix("_compat."))


def has_attribute(replacement: str, name: str) -> bool:
    """Whether a helper is known to have it."""
    helper = _helper(replacement)
    body = helper.node.body if helper and isinstance(helper.node, ast.ClassDef) else []
    own = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    return helper is not None and (name.startswith("__") or name in own)


def defers(replacement: str, method: str) -> bool:
    """Whether a helper calls this method of a receiver that is no tensor."""
    helper = _helper(replacement)
    if helper is None or replacement.removeprefix("_compat.") not in _spellings(method):
        return False
    return method in ("numpy", "type") or "_method" in _library().reach(_makers(helper.node))


def _spellings(method: str) -> tuple[str, ...]:
    return method, f"tensor_{method}", f"to_{method}"


def _makers(node: ast.stmt) -> list[str]:
    """The decorators of a function, or the function whose result a variable holds."""
    value = getattr(node, "value", None)
    makers = [value.func] if isinstance(value, ast.Call) else getattr(node, "decorator_list", [])
    return list(map(ast.unparse, makers))


def _keywords(node: ast.stmt) -> frozenset[str] | None:
    if isinstance(node, ast.ClassDef):
        makers = [each for each in node.body if getattr(each, "name", "") == "__init__"]
        return _keywords(makers[0]) if makers else None
    if not isinstance(node, ast.FunctionDef) or node.args.kwarg:
        return None
    names = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
    if any(ast.unparse(mark) in ("_method", "_function") for mark in node.decorator_list):
        names |= {"axis", "keepdims"}  # which the decorator handles
    elif node.decorator_list:
        return None
    return frozenset({*names, "out"})  # which ``with_out`` handles


def keywords(name: str) -> frozenset[str] | None:
    """The keywords that a helper takes; ``None`` if that is not known."""
    helper = _helper(name)
    return _keywords(helper.node) if helper else None


def _autocasts(library: Library, used: set[str]) -> list[str]:
    """A line for each helper in use whose inputs mixed precision casts."""
    return [
        f"{name} = _autocasting({name}{f', {json.dumps(dtype)}' * bool(dtype)})"
        for operation, dtype in autocast_types().items()
        for name in (operation, f"tensor_{operation}")
        if name in used and name in library.helpers
    ]


def emit_compat(texts: Iterable[str]) -> str:
    text = "\n".join(texts)
    tables = {"_members": _member_table(text), "_names": _name_table(text)}
    library = replace(_library(), helpers={**_library().helpers, **tables})
    wanted = re.findall(r"_compat\.(\w+)", text)
    marks = not _FOR_GLUE.issuperset(wanted)
    wanted += ["_mark_helpers" if marks else "apart"]
    simpler = read_library("compat", ("untracked",)).helpers
    simpler = {name: replace(library.helpers[name], text=new.text) for name, new in simpler.items()}
    untracked = replace(library, helpers={**library.helpers, **simpler})
    library = library if "_VIEWS" in untracked.reach(wanted) else untracked
    used = library.reach(wanted)
    casts = _autocasts(library, set(wanted))
    computing = {name for name, helper in library.helpers.items() if helper.file in _COMPUTING}
    steps = computing.intersection(wanted).difference(_NO_STEPS)
    # A view that a graph returns is a copy, so where anything writes, every helper runs eagerly.
    writes = "_runtime.Loan(" in text or not used.isdisjoint(("_write", "_replace"))
    names = sorted(name for name in steps if name.islower() and not writes)
    marking = wrap_python(f"_mark_helpers({f'steps={json.dumps(names)}' * bool(names)})")
    footer = "\n".join([*casts, *[""] * bool(casts), _FOOTER.rstrip(), *marking * marks, ""])
    return library.module(_HEADER, wanted + ["_autocasting"] * bool(casts), "import paddle", footer)
