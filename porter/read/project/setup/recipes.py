"""What the declaration of an extension asks the compilers to do."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from porter.read.project.setup.inline import Text, inline_sources
from porter.read.project.setup.objects import Declaration, Place
from porter.read.project.setup.values import CUDA_HOME, Machine, Ref

# Flags that change what the code means or whether it compiles.
_KEPT_FLAG = re.compile(
    r"-[DU]\w.*|-f(no-)?(fast-math|openmp|permissive|strict-aliasing|wrapv|(un)?signed-char)"
    r"|-ffp-contract=\w+|-m(arch=[\w-]+|avx\w*|sse[\w.]*|fma|f16c|bmi2?|popcnt)"
    r"|--?(use_fast_math|expt-[\w-]+|extended-lambda|(fmad|ftz|prec-\w+|maxrregcount)=\w+)"
)
# Flags that porter chooses itself: optimisation, warnings, standard, architecture, host compiler.
_OWN_FLAG = re.compile(
    r"-(O\w*|g\d?|G|[wsv]|W.*|fPIC|fdiagnostics.*|fvisibility.*|pthread|[lL].*|t\d*)|[\d,]+|arch=.*"
    r"|--?(std|arch|gencode|generate-.*|code|gpu-.*|ccbin|threads|lineinfo|ptxas-options|Xptxas"
    r"|Xcompiler|compiler-options|Xfatbin|compress-all|allow-unsupported-compiler|diag-.*"
    r"|res-usage|resource-usage|extra-device-vectorization)(=.*)?"
    r"|(sm|compute)_\w+|-D(Py_LIMITED_API|_GLIBCXX_USE_CXX11_ABI|TORCH_EXTENSION_NAME)\b.*"
)
_OWN_LIBRARY = re.compile(r"m|dl|rt|gomp|pthread|stdc\+\+|cudart|c10.*|torch.*")
_LINK_FLAG = re.compile(r"-[lL].+|.*\.(a|o|so[.\d]*)")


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
    ignored: list[str] = field(default_factory=list)  # flags that are left out
    link_flags: list[str] = field(default_factory=list)
    generated: dict[Path, Text] = field(default_factory=dict)  # files that the build writes
    pinned: dict[str, str | None] = field(default_factory=dict, compare=False)
    given: dict[str, Any] = field(default_factory=dict, compare=False)  # see ``Project.arguments``

    @property
    def is_jit(self) -> bool:
        return self.kind in ("load", "load_inline")

    @property
    def macros(self) -> set[str]:
        flags = (flag[2:] for flag in self.cxx_flags + self.nvcc_flags if flag.startswith("-D"))
        return {*self.defines, *flags}

    def has(self, source: Path) -> bool:
        return source in self.generated or os.path.isfile(source)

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
                elif word.lstrip("-") == "maxrregcount":
                    word += "=" + next(words, "")
                if word.startswith("-I"):
                    self.include_dirs.append(Path(Machine(folder, True, {}).absolute(word[2:])))
                elif not _OWN_FLAG.fullmatch(word):
                    (kept if _KEPT_FLAG.fullmatch(word) else self.ignored).append(word)
        cuda_units = {path.suffix == ".cu" for path in self.sources}
        used = [self.nvcc_flags if is_cuda else self.cxx_flags for is_cuda in sorted(cuda_units)]
        used = used or [self.cxx_flags, self.nvcc_flags]  # the sources may yet be found
        cuda_units = cuda_units or {True}
        shared = [
            flag
            for flag in used[0]
            if flag.startswith("-D") and "__CUDA_NO" not in flag and flag in used[-1]
        ]
        self.defines += [flag[2:] for flag in shared]
        self.cxx_flags = [flag for flag in self.cxx_flags if flag not in shared]
        self.nvcc_flags = [f for f in self.nvcc_flags if f not in shared and True in cuda_units]

    def add_link_flags(self, flags: list[str], folder: Path) -> None:
        """Keeps the libraries, other than torch's and those that every port has."""
        words = iter(word for flag in flags for word in _words(flag))
        for word in words:
            word += next(words, "") if word in ("-l", "-L") else ""
            if not _LINK_FLAG.fullmatch(word) or word.startswith("-Wl,"):
                continue
            if word.startswith("-l"):
                self.link_flags += [word] * (not _OWN_LIBRARY.fullmatch(word[2:]))
                continue
            path = Machine(folder, True, {}).absolute(word.removeprefix("-L"))
            if not path.startswith(CUDA_HOME):
                self.link_flags.append("-L" * word.startswith("-L") + path)


def _is_short(value: Any) -> bool:
    return isinstance(value, (int, float)) or (isinstance(value, str) and len(value) < 40)


def _words(flag: str) -> list[str]:
    return [flag.strip()] if re.match(r"-[IDL]\S", flag) else flag.split()


def read_recipe(declaration: Declaration, machine: Machine) -> Recipe:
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
        given={k: v for k, v in declaration.given.items() if _is_short(v)},
    )
    if declaration.kind == "load_inline":
        recipe.generated = inline_sources(recipe.name, declaration, machine.opened)
        recipe.sources = list(recipe.generated)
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
    linked = [f"-L{folder}" for folder in strings("library_dirs")] + strings("extra_objects")
    linked += [f"-l{name}" for name in strings("libraries")]
    linked += strings("extra_link_args") + strings("extra_ldflags")
    recipe.add_link_flags(linked, machine.folder)
    return recipe
