"""Names the port's package, and each module on both sides."""

from __future__ import annotations

import ast
import keyword
import re
import sys
from collections.abc import Collection
from pathlib import Path

from porter.read.python.links import Linker
from porter.read.python.select import Selection

_RESERVED = ("_build", "_compat", "_ops", "_runtime", "csrc")


def identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"_{name}"


class Layout:
    def __init__(self, linker: Linker, selection: Selection, derived: Collection[str]) -> None:
        self._linker = linker
        inside = [path for path in selection.parts if path.is_relative_to(selection.root)]
        inside = [path for path in inside if str(path) not in linker.generated]
        files = sorted({*selection.whole, *selection.indexes, *inside})
        self._reached = self._relative_reach(selection)
        folder, name = self._home(selection.root, [] if selection.has_only_scripts else files)
        self.package = identifier(name)
        if self.package in sys.stdlib_module_names or self.package in ("paddle", "torch", "numpy"):
            self.package += "_ops"
        self._taken = {f"{self.package}.{name}" for name in _RESERVED}
        self.modules: dict[Path, str] = {}
        for path in files:
            parts = [identifier(part) for part in path.relative_to(folder).with_suffix("").parts]
            if parts[-1] == "__init__" or (len(files) == 1 and path.parent == folder == self._lone):
                self.modules[path] = ".".join([self.package, *parts[:-1]])
            else:
                self.modules[path] = self._claim(".".join([self.package, *parts]))
        self.packages = {self.package} | {
            name.rsplit(".", up)[0]
            for name in self.modules.values()
            for up in range(1, name.count("."))
        }
        self.packages |= {name for path, name in self.modules.items() if path.stem == "__init__"}
        self._taken |= self.packages
        for path in sorted(selection.parts.keys() - set(inside)):
            stem = path.parent.name if path.stem == "__init__" else path.stem
            self.modules[path] = self._claim(f"{self.package}.{identifier(stem)}")
        self.extensions = {
            module: self._claim(self._extension_name(module))
            for module, functions in sorted(linker.functions.items())
            if functions or module in derived
        }
        self.natives = {m: self._claim(f"{self.extensions[m]}_native") for m in sorted(derived)}

    def _home(self, root: Path, files: list[Path]) -> tuple[Path, str]:
        """The folder that becomes the package, and the package's name."""
        self._lone = None
        if (root / "__init__.py").is_file():
            return root, root.name
        tops = set()
        for path in files:
            inside = [f for f in path.parents if f.is_relative_to(root)]
            packages = [f for f in inside if (f / "__init__.py").is_file()]
            tops.add(packages[-1] if packages else path)
        if len(tops) == 1:
            top = tops.pop()
            if top not in files:
                if root not in self._reached and top.name not in ("functions", "modules"):
                    return top, top.name
            else:
                self._lone = top.parent
                return top.parent, top.stem
        return root, self._linker.project.name

    def _relative_reach(self, selection: Selection) -> set[Path]:
        """The folders that relative imports treat as packages."""
        return {
            source.path.parents[node.level - 1]
            for source in filter(None, map(self._linker.source, (*selection.whole, *selection.cut)))
            for node in source.imports
            if isinstance(node, ast.ImportFrom) and 0 < node.level < len(source.path.parents)
        }

    def _claim(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _extension_name(self, module: str) -> str:
        owner, _, last = module.rpartition(".")
        if owner == "torch.ops":
            return f"{self.package}.{identifier(last)}_ops"
        homes = [
            port.rpartition(".")[0] if port not in self.packages else port
            for path, port in self.modules.items()
            if self.original(path.with_name("__init__.py")) == owner
        ]
        name = f"{homes[0] if homes else self.package}.{identifier(last)}"
        # A function of the same name, once the package exports it, would hide the module.
        hidden = last in self._linker.functions[module] or last == self.package
        return f"{name}_ext" if name in self._taken or hidden else name

    def original(self, path: Path) -> str:
        """The dotted name under which the original imports a file."""
        project = self._linker.project
        heads = {e.name.partition(".")[0] for e in project.extensions if "." in e.name}
        top = path
        for folder in path.parents:
            within = folder.is_relative_to(self._linker.top) and folder != self._linker.top
            marked = (folder / "__init__.py").is_file() or folder.name in heads
            shown = folder in self._reached or folder in self._linker.namespace_packages
            if (within and marked) or shown:
                top = folder
        parts = path.relative_to(top.parent).with_suffix("").parts
        if top in self._linker.hidden:
            parts = (f"{parts[0]}_package", *parts[1:])
        return ".".join(identifier(part) for part in parts if part != "__init__")
