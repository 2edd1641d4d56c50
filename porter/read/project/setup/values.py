"""The values of an evaluated build script, and the few library functions that it may use.

A value is plain data (``str``, ``list``, ``PurePosixPath`` and so on), a ``Ref`` or ``UNKNOWN``.
Nothing here writes a file, starts a process or reads the real environment.
"""

from __future__ import annotations

import ast
import fnmatch
import itertools
import math
import operator
import os
import posixpath
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from porter.diagnostics import PorterError
from porter.read.limits import MAX_SCRIPT_VALUE
from porter.read.text import read_source
from porter.read.tree import HEADERS, UNITS, walk


@dataclass(frozen=True)
class Ref:
    """Something imported or built in, known by its dotted name only."""

    name: str


UNKNOWN = Ref("?")


@dataclass(frozen=True)
class Method:
    receiver: Any
    name: str


@dataclass(frozen=True)
class Opened:
    """What ``open`` returns."""

    path: str


@dataclass(frozen=True)
class Options:
    """The parsed command line of a script that is given no arguments."""


class OverLimit(Exception):
    """The script computes more than a build script should."""


class ScriptRaise(Exception):
    """The script raises or exits."""


def parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds. Raises ``OverLimit`` if it is huge or holds itself."""
    pending, size = [value], 0
    while pending:
        item = pending.pop()
        yield item
        if isinstance(item, (list, tuple, set, dict)):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
            size += len(item)
        elif isinstance(item, (str, PurePosixPath)):
            size += len(str(item))
        if size > MAX_SCRIPT_VALUE or (isinstance(item, int) and item.bit_length() > 128):
            raise OverLimit


def known(value: Any) -> bool:
    data = (str, int, float, list, tuple, set, dict, PurePosixPath, type(None))
    return all([isinstance(item, data) for item in parts(value)])


def weight(value: Any) -> int:
    """How many steps it costs to handle a value of this size."""
    return sum(1 + len(item) // 256 if isinstance(item, str) else 1 for item in parts(value)) // 8


def _version(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text.partition("+")[0]))


def _product(*factors: Any) -> list[Any]:
    if math.prod(map(len, factors)) > MAX_SCRIPT_VALUE:
        raise OverLimit
    return list(itertools.product(*factors))


def _listed(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    def call(*args: Any, **keywords: Any) -> list[Any]:
        return list(itertools.islice(function(*args, **keywords), MAX_SCRIPT_VALUE + 1))

    return call


# These only rearrange their arguments, which may therefore hold unknown items.
_STRUCTURAL: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (list, tuple, dict, len)},
    **{kind.__name__: _listed(kind) for kind in (enumerate, zip, reversed, range)},
    "itertools.chain": _listed(itertools.chain),
    "itertools.chain.from_iterable": _listed(itertools.chain.from_iterable),
    "itertools.product": _product,
}
_PURE: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (str, int, float, bool, set, sorted, any, all, min, max)},
    **{
        f"os.path.{name}": getattr(posixpath, name)
        for name in ("join", "dirname", "basename", "split", "splitext", "normpath", "isabs")
    },
    "os.fspath": os.fspath,
    "open": lambda path, *_, **__: Opened(os.fspath(path)),
    "textwrap.dedent": textwrap.dedent,
    "pathlib.Path": PurePosixPath,
    "pathlib.PurePath": PurePosixPath,
    "fnmatch.fnmatch": fnmatch.fnmatchcase,
    "platform.system": lambda: "Linux",
    "platform.machine": lambda: "x86_64",
    "torch.__config__.parallel_info": str,
    "torch.backends.mps.is_available": bool,
    "torch.xpu.is_available": bool,
    "torch.utils.cpp_extension.include_paths": lambda *_, **__: [],
}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_VERSION_PARSERS = ("parse_version", "version.parse", "Version", "digit_version")
_CONSTANTS = {
    "os.name": "posix",
    "os.sep": "/",
    "os.path.sep": "/",
    "os.pathsep": ":",
    "os.curdir": ".",
    "os.path.curdir": ".",
    "os.pardir": "..",
    "os.path.pardir": "..",
    "sys.platform": "linux",
    "sys.version_info": (3, 10, 0),
    "torch.__version__": "2.9.0",
    "torch.version.hip": None,
    "torch.utils.cpp_extension.ROCM_HOME": None,
    "torch.utils.cpp_extension.IS_HIP_EXTENSION": False,
    "torch.utils.cpp_extension.IS_WINDOWS": False,
}
_METHODS = {
    str: "format join split rsplit splitlines partition rpartition strip lstrip rstrip lower upper "
    "replace startswith endswith removeprefix removesuffix find count isdigit",
    list: "append extend insert remove pop copy index count sort reverse",
    tuple: "index count",
    dict: "get items keys values update setdefault pop copy",
    set: "add update discard union difference",
    PurePosixPath: "joinpath relative_to with_name with_suffix as_posix match is_absolute",
}
_PATH_FUNCTIONS = {
    "resolve": "os.path.abspath",
    "open": "open",
    "absolute": "os.path.abspath",
    "exists": "os.path.exists",
    "is_file": "os.path.isfile",
    "is_dir": "os.path.isdir",
}
CUDA_HOME = "/cuda-toolkit"  # stands for wherever the toolkit is installed
WIDE_FORMAT = re.compile(r"[%:][^%{}a-z]{0,4}(\d{4}|\*|\{)")


@dataclass
class Machine:
    """The Linux machine that a script believes it runs on."""

    folder: Path  # the working directory
    cuda: bool
    environment: Mapping[str, Any]
    asked: dict[str, Any] = field(default_factory=dict)  # environment variables, and the answers
    stored: dict[str, Any] = field(default_factory=dict)  # those that the script sets
    options: dict[str, Any] = field(default_factory=dict)  # the defaults of its command line
    opened: list[Path] = field(default_factory=list)  # the C++ files that it reads

    def constant(self, name: str) -> Any:
        if name == "torch.utils.cpp_extension.CUDA_HOME":
            return CUDA_HOME if self.cuda else None
        if name == "torch.has_cuda":
            return self.cuda
        if name == "torch.version.cuda":
            return "12.0" if self.cuda else None
        return _CONSTANTS.get(name, Ref(name))

    def getenv(self, key: str, default: Any = None) -> Any:
        if key in self.stored:
            return self.stored[key]
        self.asked[key] = self.environment.get(key, default)
        return CUDA_HOME if key in ("CUDA_HOME", "CUDA_PATH") and self.cuda else self.asked[key]

    def _set_default(self, key: str, default: Any) -> Any:
        return self.stored.setdefault(key, self.getenv(key, default))

    def _read(self, name: Any) -> Any:
        """The text of a C++ file. No other file can matter to what is compiled."""
        path = Path(self.absolute(name))
        try:
            text = read_source(path) if path.suffix in UNITS + HEADERS else UNKNOWN
        except PorterError:
            return UNKNOWN
        self.opened += [path] * isinstance(text, str)
        return text

    def _parser(self, method: str, args: list[Any], keywords: dict[str, Any]) -> Any:
        if method == "add_argument":
            flag = max(args, key=len).lstrip("-").replace("-", "_")
            absent = {"store_true": False, "store_false": True}.get(keywords.get("action", ""))
            self.options[keywords.get("dest", flag)] = keywords.get("default", absent)
        return {"parse_args": Options(), "parse_known_args": (Options(), [])}.get(method, UNKNOWN)

    def absolute(self, path: Any) -> str:
        return posixpath.normpath(posixpath.join(self.folder.as_posix(), path))

    def call(self, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
        if name in ("exit", "quit", "sys.exit"):
            raise ScriptRaise
        if name in _STRUCTURAL:
            return _STRUCTURAL[name](*args, **keywords)
        if name.startswith("subprocess.") and not self.cuda and "nvcc" in list(parts(args)):
            raise ScriptRaise
        if name == "argparse.ArgumentParser":
            return Options()
        if name.endswith(".add_argparse_args"):  # a framework adds options of its own
            return args[0]
        if name == "hasattr" and args[0] in (Ref("torch"), Ref("torch.backends")):
            return args[1] in ("cuda", "version", "ops", "library")
        if not known([args, keywords]):
            return UNKNOWN
        if name.endswith(_VERSION_PARSERS):
            return _version(*args)
        function = _PURE.get(name) or self._functions().get(name)
        return function(*args, **keywords) if function else UNKNOWN

    def _functions(self) -> dict[str, Callable[..., Any]]:
        here = self.absolute
        return {
            "os.getenv": self.getenv,
            "os.environ.get": self.getenv,
            "os.environ.setdefault": self._set_default,
            "importlib.resources.files": self._package,
            "pkg_resources.resource_filename": lambda name, file: str(self._package(name) / file),
            "os.getcwd": lambda: here("."),
            "pathlib.Path.cwd": lambda: PurePosixPath(here(".")),
            "os.path.abspath": here,
            "os.path.realpath": here,
            "os.path.relpath": lambda path, start=".": posixpath.relpath(here(path), here(start)),
            "os.path.exists": lambda path: os.path.exists(here(path)),
            "os.path.isfile": lambda path: os.path.isfile(here(path)),
            "os.path.isdir": lambda path: os.path.isdir(here(path)),
            "os.listdir": lambda path=".": sorted(os.listdir(here(path))),
            "os.walk": self._walk,
            "glob.glob": self._glob,
            "glob.iglob": self._glob,
            "shutil.which": lambda tool: tool if self.cuda and tool == "nvcc" else None,
            "torch.cuda.is_available": lambda: self.cuda,
            "torch.cuda.device_count": lambda: int(self.cuda),
            "torch.backends.cuda.is_built": lambda: self.cuda,
        }

    def _package(self, name: str) -> PurePosixPath:
        """The folder of the package that the script lies in, or of one beside it."""
        places = (
            folder.joinpath(*name.split(".")) for folder in (self.folder, *self.folder.parents)
        )
        return PurePosixPath(next(filter(Path.is_dir, places), self.folder / name))

    def _walk(self, top: Any) -> list[tuple[str, list[str], list[str]]]:
        start = Path(self.absolute(top))
        return [
            (posixpath.join(top, *folder.relative_to(start).parts), folders, files)
            for folder, folders, files in walk(start)
        ]

    def _glob(self, pattern: str, recursive: bool = False) -> list[str]:
        found = ["/" if pattern.startswith("/") else ""]
        # The project's own path is literal even if it holds brackets.
        if pattern.startswith(prefix := self.folder.as_posix() + "/"):
            found, pattern = [prefix], pattern.removeprefix(prefix)
        for part in filter(None, pattern.split("/")):
            found = [match for path in found for match in self._matches(path, part, recursive)]
            known(found)
        return sorted({path for path in found if os.path.exists(self.absolute(path))})

    def _matches(self, path: str, part: str, recursive: bool) -> list[str]:
        if not os.path.isdir(self.absolute(path)):
            return []
        if part == "**" and recursive:
            return [folder for folder, _, _ in self._walk(path)]
        if not re.search(r"[*?[]", part):
            return [posixpath.join(path, part)]
        names = fnmatch.filter(os.listdir(self.absolute(path)), part)
        return [posixpath.join(path, name) for name in names if not name.startswith(".")]

    def attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, Ref):
            too_long = value == UNKNOWN or len(value.name) > 200
            return UNKNOWN if too_long else self.constant(f"{value.name}.{name}")
        if isinstance(value, Options) and not name.startswith(("add_", "parse_")):
            return self.options.get(name, UNKNOWN)
        if isinstance(value, PurePosixPath):
            if name in ("parent", "name", "stem", "suffix", "parts"):
                return getattr(value, name)
            if name == "parents":
                return list(value.parents)
        return Method(value, name)

    def call_method(self, method: Method, args: list[Any], keywords: dict[str, Any]) -> Any:
        value, name = method.receiver, method.name
        if isinstance(value, Options):
            return self._parser(name, args, keywords)
        if isinstance(value, Opened) and name == "read":
            return self._read(value.path)
        if isinstance(value, PurePosixPath):
            if name == "read_text":
                return self._read(value)
            if name in _PATH_FUNCTIONS:
                result = self.call(_PATH_FUNCTIONS[name], [value], {})
                return PurePosixPath(result) if isinstance(result, str) else result
            if name in ("glob", "rglob", "iterdir"):
                pattern = value.joinpath("**" if name == "rglob" else "", *(args or ["*"]))
                return [PurePosixPath(path) for path in self._glob(str(pattern), recursive=True)]
        if not any(
            type(value) is kind and name in names.split() for kind, names in _METHODS.items()
        ):
            return UNKNOWN
        if isinstance(value, str):
            if not known([args, keywords]) or (name == "format" and not _plain_format(value)):
                return UNKNOWN
            if name in ("replace", "join", "format") and len(value) * len(str(args)) > 10**8:
                raise OverLimit
        elif name == "extend" and isinstance(args[0], Ref):
            args = [[UNKNOWN]]
        result = getattr(value, name)(*args, **keywords)
        if isinstance(value, list) and len(value) > MAX_SCRIPT_VALUE:
            raise OverLimit
        return list(result) if name in ("items", "keys", "values") else result


def _plain_format(template: str) -> bool:
    """Whether the fields neither reach into attributes nor ask for a huge width."""
    return not re.search(r"\{[^{}:]*[.[]", template) and not WIDE_FORMAT.search(template)
