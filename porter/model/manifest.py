"""``porter.json``: what a port holds and where it came from."""

from __future__ import annotations

import dataclasses
import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from porter.diagnostics import Diagnostic, PorterError
from porter.model.names import cpp_string
from porter.model.source import Extension

FILE_NAME = "porter.json"
FORMAT = 1


@dataclass(frozen=True)
class ModuleEntry:
    """A Python-visible module on both sides: a wrapper, an extension or ``torch.ops.<ns>``."""

    name: str  # as the original imports it
    port_name: str
    path: str  # a wrapper's file, relative to ``Manifest.base``; empty for the others
    public: tuple[str, ...] = ()
    omitted_lines: tuple[int, ...] = ()  # of the top-level statements that the port leaves out
    omitted_names: tuple[str, ...] = ()  # that the original imports, and the port does not


@dataclass(frozen=True)
class ParameterEntry:
    name: str
    kind: str
    optional: bool = False
    written: bool = False
    differentiable: bool = False


@dataclass(frozen=True)
class OperatorEntry:
    name: str  # as registered with Paddle
    function: str  # the autograd function or binding that it stands for
    module: str  # the ``ModuleEntry.name`` that defines ``function``
    parameters: tuple[ParameterEntry, ...]  # of ``function``
    bindings: tuple[str, ...]  # the bound functions that it calls
    has_gradient: bool = False
    infers_shapes: bool = True


@dataclass(frozen=True)
class FunctionEntry:
    """A bound function of the original."""

    name: str
    module: str
    portable: bool
    parameters: tuple[ParameterEntry, ...] = ()
    reason: str = ""
    by_hand: bool = False  # it reaches a ``Stub``


@dataclass(frozen=True)
class AutogradEntry:
    name: str
    module: str
    form: str  # "native" or "pylayer"
    reason: str = ""


@dataclass(frozen=True)
class Offer:
    """A function that the user has named, for Paddle3D's entry."""

    name: str
    module: str  # the ``ModuleEntry.name`` that defines ``function``
    function: str  # as the original calls it
    parameters: tuple[str, ...]  # in the original's order
    signature: tuple[str, ...]  # in the user's, with their defaults
    is_bare: bool  # the function that Paddle makes for its operator is all that it needs


@dataclass(frozen=True)
class Stub:
    """A C++ function whose body is left to the user."""

    name: str
    file: str  # in the port's package
    functions: tuple[str, ...]  # the bound functions that need it
    diagnostics: tuple[Diagnostic, ...]


def stub_marker(name: str) -> str:
    """What a stub throws. Once its file no longer holds this, it counts as written."""
    return f"(NotImplementedError) {name} is not ported"


@dataclass(frozen=True)
class Manifest:
    package: str  # the port's import name, and its folder beside this file
    source: str  # the folder that was converted, relative to this file
    base: str  # what the original's paths are relative to, itself relative to this file
    autograd: str = "auto"
    target: str = "package"
    only: tuple[str, ...] = ()
    extensions: tuple[Extension, ...] = ()
    modules: tuple[ModuleEntry, ...] = ()
    operators: tuple[OperatorEntry, ...] = ()
    functions: tuple[FunctionEntry, ...] = ()
    autograd_functions: tuple[AutogradEntry, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    files: dict[str, str] = field(default_factory=dict)  # generated path -> SHA-256
    versions: dict[str, str] = field(default_factory=dict)  # of the original's distributions
    sources: dict[str, str] = field(default_factory=dict)  # path below ``base`` -> its digest
    generated: tuple[str, ...] = ()  # files below ``base`` that only the original's build writes
    environment: dict[str, str] = field(default_factory=dict)  # that the wrappers were read with
    selective: bool = False  # of the extensions' functions, only some were asked for
    offers: tuple[Offer, ...] = ()
    stubs: tuple[Stub, ...] = ()

    @property
    def is_flat(self) -> bool:
        """Whether the folder holds the package's C++ alone, which Paddle3D builds and calls."""
        bare = {each.name for each in self.offers if each.is_bare}
        is_all = len(bare) == len(self.offers) and bare == {each.name for each in self.operators}
        return self.target == "paddle3d" and bool(bare) and is_all

    @property
    def complete(self) -> bool:
        """Whether everything was ported."""
        return not any(each.severity == "error" for each in self.diagnostics)

    def place_of(self, path: str) -> str:
        """Where a file or folder of the package lies in the port's folder."""
        is_moved = self.is_flat and path.startswith("csrc")
        return posixpath.normpath(f".{path[4:]}" if is_moved else f"{self.package}/{path}")

    def with_written(self, text_of: Callable[[str], str]) -> Manifest:
        """A function is portable once its stubs are written. ``text_of`` reads the port's files."""
        waiting = [
            stub
            for stub in self.stubs
            if cpp_string(stub_marker(stub.name)) in text_of(self.place_of(stub.file))
        ]
        reasons = {name: "" for stub in self.stubs for name in stub.functions}
        reasons |= {n: stub.diagnostics[0].message for stub in waiting for n in stub.functions}
        found = set(self.diagnostics).difference(*(stub.diagnostics for stub in self.stubs))
        found = found.union(*(stub.diagnostics for stub in waiting))
        functions = (
            replace(each, portable=not reasons[each.name], reason=reasons[each.name])
            if each.by_hand and each.name in reasons
            else each
            for each in self.functions
        )
        diagnostics = sorted(found, key=lambda each: (each.location, each.code, each.message))
        return replace(self, functions=tuple(functions), diagnostics=tuple(diagnostics))

    def dumps(self) -> str:
        content = {"format": FORMAT, **dataclasses.asdict(self)}
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


@dataclass(frozen=True)
class Conversion:
    folder: Path
    manifest: Manifest
    changed: tuple[str, ...]  # files written or removed; with ``check``, those that are stale
    edited: tuple[str, ...]  # files whose hand edits were kept

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.manifest.diagnostics

    @property
    def complete(self) -> bool:
        """Whether everything was ported."""
        return self.manifest.complete


def read_manifest(port: Path) -> Manifest:
    from pydantic import TypeAdapter, ValidationError  # slow, and not needed to show the help

    path = port / FILE_NAME
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (version := json.loads(text)["format"]) > FORMAT:
            raise PorterError(
                f"{path} has format {version}; this porter reads up to {FORMAT}.", "Upgrade porter."
            )
        manifest = TypeAdapter(Manifest).validate_json(text, strict=True)
    except (FileNotFoundError, NotADirectoryError):
        raise PorterError(
            f"{port} is not a port: it has no {FILE_NAME}.", "Run `porter convert SRC -o OUT`."
        ) from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else error
        raise PorterError(
            f"{path} is damaged: {problem}",
            "Restore it from version control, or convert again with --force.",
        ) from None
    if not manifest.package.isidentifier():
        raise PorterError(f"{path} names no valid package.", "Convert again with --force.")
    return manifest
