"""Resolves what a Python file imports or loads: another file, an extension, or neither."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from porter.model.source import Binding, Extension, Project
from porter.read.python import guards
from porter.read.python.source import Source, bound, dotted, loaded, local_name, strings
from porter.read.text import read_source
from porter.read.tree import UNITS

LOADERS = ("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline")


@dataclass(frozen=True)
class Link:
    """One name that a statement binds to a file of the project or to an extension."""

    node: ast.stmt
    local: str  # dotted for ``import a.b``; "*" for a star import
    file: Path | None = None
    extension: str | None = None
    attribute: str | None = None


class Linker:
    def __init__(self, project: Project, bindings: Iterable[Binding], derived: Iterable[str]):
        self.project = project
        self.functions: dict[str, dict[str, Binding]] = {e.name: {} for e in project.extensions}
        self.functions.update({module: {} for module in derived})
        for binding in bindings:
            self.functions.setdefault(binding.module, {})[binding.name] = binding
        self.ported = set(self.functions)
        self.functions.update({each.name: {} for each in project.left_out if each.name})
        self.generated = project.generated
        self.namespace_packages: set[Path] = set()  # folders that imports show to be packages
        self.hidden: set[Path] = set()  # packages that cannot be imported beside their namesake
        self.top = project.base
        while (self.top / "__init__.py").is_file() and self.top.parent != self.top:
            self.top = self.top.parent
        self.broken: dict[Path, Exception] = {}
        self._sources: dict[Path, Source | None] = {}
        self._links: dict[Path, list[Link]] = {}

    def source(self, path: Path) -> Source | None:
        if path not in self._sources:
            try:
                made = self.generated.get(str(path))
                self._sources[path] = Source(path, made.text if made else read_source(path))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                self.broken[path] = error
                self._sources[path] = None
        return self._sources[path]

    def links(self, source: Source) -> list[Link]:
        if source.path not in self._links:
            found = [self._import(source, n, alias) for n in source.imports for alias in n.names]
            found += [self._load(source, n) for n in source.nodes if isinstance(n, ast.Assign)]
            self._links[source.path] = [link for link in found if link]
        return self._links[source.path]

    def namespaces(self, source: Source) -> set[str]:
        """The ``torch.ops.<namespace>`` modules of this project that the file names."""
        names = (source.qualified(n) for n in source.nodes if isinstance(n, ast.Attribute))
        return {name for name in names if name.startswith("torch.ops.") and name in self.functions}

    def loaded_by(self, source: Source, call: ast.Call) -> str | None:
        """The extension that a call of torch's JIT loader builds, or that a call imports."""
        if source.qualified(call.func) == "importlib.import_module":
            return self._named_by(call)
        if source.qualified(call.func) not in LOADERS:
            return None
        words = strings(call)
        files = {PurePosixPath(word).name for word in words}

        def evidence(entry: Extension) -> tuple[bool, int, bool, bool]:
            here = self.project.base / entry.location.file == source.path
            shared = files & {PurePosixPath(name).name for name in entry.build.sources}
            on_line = call.lineno <= entry.location.line <= (call.end_lineno or 0)
            return here and on_line, len(shared), entry.name.rpartition(".")[2] in words, here

        best = max((*self.project.extensions, *self.project.left_out), key=evidence, default=None)
        names_files = any(PurePosixPath(file).suffix in UNITS for file in files)
        return best.name if best and any(evidence(best)[: 3 if names_files else 4]) else None

    def looks_for(self, source: Source, call: ast.Call) -> bool:
        """Whether a call only asks if one of the port's extensions is installed."""
        is_search = source.qualified(call.func) == "importlib.util.find_spec"
        return is_search and self._named_by(call) in self.ported

    def _named_by(self, call: ast.Call) -> str | None:
        match call.args:
            case [ast.Constant(str(name)), *_]:
                relative = (
                    each for each in self.functions if name[:1] == "." and each.endswith(name)
                )
                return name if name in self.functions else next(relative, None)
        return None

    def choices(self, source: Source, call: ast.Call) -> tuple[str, dict[str, str]] | None:
        is_load = source.qualified(call.func) in LOADERS
        return guards.choices(self.project, source, call) if is_load else None

    def _load(self, source: Source, node: ast.Assign) -> Link | None:
        """``name = load(...)``, also through a helper, which shows in how ``name`` is used."""
        target, *others = node.targets
        if others or not isinstance(target, ast.Name) or not isinstance(node.value, ast.Call):
            return None
        if self.choices(source, node.value):
            return None
        extension = self.loaded_by(source, node.value)
        if extension is None and source.qualified(node.value.func) not in LOADERS:
            used = source.attributes.get(target.id, set())
            words = {word.rpartition(".")[2] for word in strings(node.value)}
            named = [name for name in self.functions if name.rpartition(".")[2] in words]
            extension = next((name for name in named if used & set(self.functions[name])), None)
            callee = (dotted(node.value.func) or "").lower()
            if extension is None and any(word in callee for word in ("load", "import")):
                extension = named[0] if named and not used else self._offering(used)
                passed = [*node.value.args, *(keyword.value for keyword in node.value.keywords)]
                if self.project.arguments.get(extension or "") and loaded(passed):
                    return None  # the helper must see whether it was built for these
        return Link(node, target.id, extension=extension) if extension else None

    def _import(
        self, source: Source, node: ast.Import | ast.ImportFrom, alias: ast.alias
    ) -> Link | None:
        if isinstance(node, ast.Import):
            local = alias.asname or alias.name
            return self._module(source, node, local, 0, alias.name.split("."))
        parts = node.module.split(".") if node.module else []
        local = local_name(alias)
        owner = self._find(source, node.level, parts)
        if not node.level and self._is_hidden(source, owner, parts, {alias.name}):
            return Link(node, local, extension=parts[0], attribute=alias.name)
        defined = owner and self._defines(owner, alias.name, source)
        if not defined and alias.name != "*":
            whole = self._module(source, node, local, node.level, [*parts, alias.name])
            if whole:
                return whole
        if owner and (namespace := self._stands_for(owner, alias.name)):
            return Link(node, local, extension=namespace)
        if owner:
            return Link(node, local, file=owner, attribute=alias.name)
        extension = self._extension(source, node.level, parts, {a.name for a in node.names})
        return Link(node, local, extension=extension, attribute=alias.name) if extension else None

    def _stands_for(self, file: Path, name: str) -> str | None:
        """The ``torch.ops.<namespace>`` that a generated module offers under this name."""
        source = self.source(file) if str(file) in self.generated else None
        for statement in source.tree.body if source else ():
            if source and isinstance(statement, ast.Assign) and bound(statement) == [name]:
                return source.qualified(statement.value)
        return None

    def _defines(self, package: Path, name: str, asker: Source) -> bool:
        """Whether a module binds ``name`` to something other than its own submodule."""
        source = self.source(package)
        if source is None or source is asker or name not in source.globals:
            return False
        return not any(
            isinstance(node, ast.ImportFrom)
            and self._find(source, node.level, node.module.split(".") if node.module else [])
            == package
            and any(alias.name == local_name(alias) == name for alias in node.names)
            for node in source.imports
        )

    def _module(
        self, source: Source, node: ast.stmt, local: str, level: int, parts: list[str]
    ) -> Link | None:
        file = self._find(source, level, parts)
        if not level and self._is_hidden(source, file, parts, source.attributes.get(local, set())):
            return Link(node, local, extension=parts[0])
        if file and (level or ".".join(parts) not in self.functions or file != source.path):
            return Link(node, local, file=file)
        used = source.attributes.get(local, set())
        extension = self._extension(source, level, parts, used)
        return Link(node, local, extension=extension) if extension else None

    def _is_hidden(
        self, source: Source, file: Path | None, parts: list[str], used: set[str]
    ) -> bool:
        """Whether an import that seems to name the importer's own package names an extension."""
        if not file or len(parts) != 1 or not source.path.is_relative_to(file.parent):
            return False
        built = (e for e in self.project.extensions if e.location.file.endswith((".py", ".toml")))
        is_installed = any(each.name == parts[0] and not each.jit for each in built)
        if file.name != "__init__.py" or not is_installed:
            return False
        if used & {*self.functions[parts[0]], "*"}:
            self.hidden.add(file.parent)
            return True
        return False

    def _roots(self, source: Source, level: int, parts: list[str]) -> list[Path]:
        parents = list(source.path.parents)
        if level:
            return parents[level - 1 : level]
        if parts[0] in sys.stdlib_module_names or parts[0] in ("torch", "numpy"):
            return []
        inside = [folder for folder in parents if folder.is_relative_to(self.top)]
        above = [folder.parent for folder in parents if folder.name == parts[0]]
        return [*reversed(inside), self.project.base / "src", *above]

    def _find(self, source: Source, level: int, parts: list[str]) -> Path | None:
        for root in self._roots(source, level, parts):
            stem = root.joinpath(*parts)
            for path in (stem / "__init__.py", *([Path(f"{stem}.py")] if parts else [])):
                is_file = path.is_file() or str(path) in self.generated
                if is_file and (path.is_relative_to(self.top) or self._is_ours(path, source, root)):
                    folders = [f for f in path.parents if f.is_relative_to(root) and f != root]
                    self.namespace_packages.update(folders * (not level))
                    return path
        return None

    def _is_ours(self, path: Path, importer: Source, root: Path) -> bool:
        """Whether a file beyond the project lies in the namespace package of its importer."""
        package = root / path.relative_to(root).parts[0]
        return importer.path.is_relative_to(package) and not (package / ".git").exists()

    def _extension(
        self, source: Source, level: int, parts: list[str], used: set[str]
    ) -> str | None:
        roots = self._roots(source, level, parts)
        if not parts or not roots:
            return None
        spelled = [*roots[0].parts, *parts] if level else parts
        ours = level > 0 or len(parts) == 1 or any((root / parts[0]).is_dir() for root in roots)

        def agreement(name: str) -> int:
            pairs = zip(reversed(name.split(".")), reversed(spelled), strict=False)
            differ = (index for index, (a, b) in enumerate(pairs) if a != b)
            return next(differ, min(name.count(".") + 1, len(spelled)))

        names = [name for name in self.functions if not name.startswith("torch.ops.")]
        best = max(names, key=agreement, default=None)
        if best and (best == ".".join(parts) or (ours and agreement(best))):
            offered = self.functions[best]
            if best == ".".join(parts) or not used or not offered or used & {*offered, "*"}:
                return best
        return self._offering(used) if ours else None

    def _offering(self, used: set[str]) -> str | None:
        """The only extension that has all of these functions."""
        found = [name for name, offer in self.functions.items() if used and used <= set(offer)]
        return found[0] if len(found) == 1 else None
