"""What a build script asks the compilers to do, with and without CUDA."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from porter.read.project.setup.interpreter import Declaration, Interpreter, Place, parse_script
from porter.read.project.setup.values import CUDA_HOME, Machine, OverLimit, Ref

_MAX_TRIALS = 64
_SWITCH_VALUES = ("1", "True", "true", "ON")
# Flags that change what the code means or whether it compiles.
_KEPT_FLAG = re.compile(
    r"-[DU]\w.*|-f(no-)?(fast-math|openmp|permissive|strict-aliasing|wrapv|(un)?signed-char)"
    r"|-ffp-contract=\w+|-m(arch=[\w-]+|avx\w*|sse[\w.]*|fma|f16c|bmi2?|popcnt)"
    r"|--?(use_fast_math|expt-[\w-]+|extended-lambda|(fmad|ftz|prec-\w+|maxrregcount)=\w+)"
)
# Flags that porter chooses itself: optimisation, warnings, standard, architecture, host compiler.
_OWN_FLAG = re.compile(
    r"-(O\w*|g\d?|G|[wsv]|W.*|fPIC|fdiagnostics.*|fvisibility.*|pthread|[lL].*|t\d*)|\d+|arch=.*"
    r"|--?(std|arch|gencode|generate-.*|code|gpu-.*|ccbin|threads|lineinfo|ptxas-options|Xptxas"
    r"|Xcompiler|compiler-options|Xfatbin|compress-all|allow-unsupported-compiler|diag-.*)(=.*)?"
    r"|(sm|compute)_\w+|-D(Py_LIMITED_API|_GLIBCXX_USE_CXX11_ABI|TORCH_EXTENSION_NAME)\b.*"
)
_OWN_LIBRARY = re.compile(r"m|dl|rt|gomp|pthread|stdc\+\+|cudart|c10.*|torch.*")


@dataclass
class Recipe:
    """One way to compile an extension, with absolute paths."""

    name: str
    place: Place = field(compare=False)
    sources: list[Path]
    include_dirs: list[Path] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    cxx_flags: list[str] = field(default_factory=list)
    nvcc_flags: list[str] = field(default_factory=list)
    kind: str = ""  # the function that declared it
    unknown: list[str] = field(default_factory=list)  # arguments that could not be evaluated
    ignored: list[str] = field(default_factory=list)  # flags and libraries that are left out

    @property
    def needs_cuda(self) -> bool:
        return self.kind == "CUDAExtension" or any(path.suffix == ".cu" for path in self.sources)

    @property
    def host_flags(self) -> list[str]:
        """setuptools passes on Python's own flags, which turn ``assert`` off. ``load`` does not."""
        stated = any("NDEBUG" in word for word in (*self.cxx_flags, *self.defines))
        return ["-DNDEBUG"] * (self.kind.endswith("Extension") and not stated) + self.cxx_flags

    def add_flags(self, cxx: list[str], nvcc: list[str], folder: Path) -> None:
        """Sorts raw flags into include folders, shared defines and the flags worth keeping."""
        for flags, kept in ((cxx, self.cxx_flags), (nvcc, self.nvcc_flags)):
            words = iter(word for flag in flags for word in _words(flag))
            for word in words:
                if word in ("-I", "-isystem", "-D", "-U"):
                    word = word.replace("-isystem", "-I") + next(words, "")
                if word.startswith("-I"):
                    self.include_dirs.append(Path(Machine(folder, True, {}).absolute(word[2:])))
                elif not _OWN_FLAG.fullmatch(word):
                    (kept if _KEPT_FLAG.fullmatch(word) else self.ignored).append(word)
        cuda_units = {path.suffix == ".cu" for path in self.sources}
        used = [self.nvcc_flags if is_cuda else self.cxx_flags for is_cuda in sorted(cuda_units)]
        shared = [
            flag
            for flag in (used[0] if used else [])
            if flag.startswith("-D") and "__CUDA_NO" not in flag and flag in used[-1]
        ]
        self.defines += [flag[2:] for flag in shared]
        self.cxx_flags = [flag for flag in self.cxx_flags if flag not in shared]
        self.nvcc_flags = [f for f in self.nvcc_flags if f not in shared and True in cuda_units]


def _words(flag: str) -> list[str]:
    return [flag.strip()] if re.match(r"-[ID]\S", flag) else flag.split()


@dataclass
class Script:
    """The outcome of evaluating one file."""

    with_cuda: list[Recipe] = field(default_factory=list)
    without_cuda: list[Recipe] = field(default_factory=list)
    distribution: str = ""
    version: str = ""
    switches: dict[str, str] = field(default_factory=dict)  # environment variables taken as set
    guesses: dict[Place, bool] = field(default_factory=dict)  # conditions that change the result
    over_limit: bool = False


def read_script(path: Path) -> Script:
    """Evaluates ``setup.py`` or a module that calls ``load``.

    Where the script's switches or undecidable conditions hide sources, they are set so that the
    most is built.
    """
    tree = parse_script(path)
    try:
        return _search(path, tree)
    except (OverLimit, RecursionError):
        return Script(over_limit=True)


def _search(path: Path, tree: ast.Module) -> Script:
    def run(
        switches: Mapping[str, str], true: set[Place], cuda: bool = True
    ) -> tuple[list[Recipe], Interpreter]:
        interpreter = Interpreter(Machine(path.parent, cuda, switches), true)
        interpreter.run(path, tree, as_main=path.name == "setup.py")
        declared = interpreter.declarations
        listed = interpreter.setup.get("ext_modules")
        if isinstance(listed, list) and all(isinstance(item, Declaration) for item in listed):
            declared = listed
        return [_recipe(item, interpreter.machine) for item in declared], interpreter

    def reach(recipes: list[Recipe]) -> int:
        return len({source for recipe in recipes for source in recipe.sources if source.is_file()})

    script, true = Script(), set[Place]()
    best, interpreter = run({}, true)
    tried: set[object] = set()
    for _ in range(_MAX_TRIALS):
        switches = [name for name in interpreter.machine.asked if name not in tried]
        if any(recipe.needs_cuda for recipe in best):
            switches = []
        elif best:
            switches = [name for name in switches if re.search("CUDA|GPU", str(name))]
        places = [place for place in interpreter.undecided if place not in tried]
        if places:
            tried.add(place := places[0])
            recipes, other = run(script.switches, true | {place})
            if reach([recipe for recipe in recipes if recipe not in best]):
                script.guesses[place] = reach(recipes) > reach(best)
            if reach(recipes) > reach(best):
                best, interpreter, true = recipes, other, true | {place}
        elif switches:
            tried.add(switches[0])
            for value in _SWITCH_VALUES:
                recipes, other = run(script.switches | {switches[0]: value}, true)
                if reach(recipes) > reach(best):
                    best, interpreter = recipes, other
                    script.switches[switches[0]] = value
                    break
        else:
            break
    script.with_cuda = best
    neutral = {key: v for key, v in script.switches.items() if not re.search("CUDA|GPU", key)}
    script.without_cuda = run(neutral, true, cuda=False)[0]
    if isinstance(name := interpreter.setup.get("name"), str):
        script.distribution = name
    if isinstance(version := interpreter.setup.get("version"), str):
        script.version = version
    return script


def _recipe(declaration: Declaration, machine: Machine) -> Recipe:
    arguments = declaration.arguments
    unknown: list[str] = []

    def strings(key: str, value: Any = None) -> list[str]:
        value = (arguments.get(key) if value is None else value) or []
        items = value if isinstance(value, (list, tuple)) else [value]
        found = [str(item) for item in items if isinstance(item, (str, PurePosixPath))]
        if len(found) < len(items):
            unknown.append(key)
        return [item for item in found if "\0" not in item]

    def paths(key: str) -> list[Path]:
        return [Path(machine.absolute(item)) for item in strings(key)]

    recipe = Recipe(
        "".join(strings("name")),
        declaration.place,
        list(dict.fromkeys(paths("sources"))),
        paths("include_dirs") + paths("extra_include_paths"),
        kind=declaration.kind,
        unknown=unknown,
    )
    macros = arguments.get("define_macros") or []
    for macro in macros if isinstance(macros, (list, tuple)) else [macros]:
        match macro:
            case (str(name), None) | (str(name),):
                recipe.defines.append(name)
            case (str(name), value) if not isinstance(value, Ref):
                recipe.defines.append(f"{name}={value}")
            case _:
                unknown.append("define_macros")
    extra = arguments.get("extra_compile_args") or []
    by_compiler = extra if isinstance(extra, dict) else {"cxx": extra, "nvcc": extra}
    undefined = [f"-U{name}" for name in strings("undef_macros")]
    cxx, nvcc = (
        strings("extra_compile_args", by_compiler.get(compiler) or []) + strings(key) + undefined
        for compiler, key in (("cxx", "extra_cflags"), ("nvcc", "extra_cuda_cflags"))
    )
    recipe.add_flags(cxx, nvcc, machine.folder)
    recipe.include_dirs = [p for p in recipe.include_dirs if not p.is_relative_to(CUDA_HOME)]
    link_flags = strings("extra_link_args") + strings("extra_ldflags")
    libraries = strings("libraries") + [flag[2:] for flag in link_flags if flag.startswith("-l")]
    recipe.ignored += [f"-l{name}" for name in libraries if not _OWN_LIBRARY.fullmatch(name)]
    recipe.ignored += [PurePosixPath(item).name for item in strings("extra_objects")]
    return recipe
