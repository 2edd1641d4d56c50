"""Turns every way of reaching an extension or a sibling file into a plain import of the port."""

from __future__ import annotations

import ast
import json
from collections.abc import Collection, Mapping

from porter.model.names import canonical_name
from porter.model.source import Origin
from porter.read.python import guards
from porter.read.python.layout import Layout
from porter.read.python.links import LOADERS, Link, Linker
from porter.read.python.preparation import preparation
from porter.read.python.roles import is_check
from porter.read.python.source import (
    Edits,
    Source,
    bound,
    dotted,
    loaded,
    local_name,
    parse,
    same_scope,
    strings,
)
from porter.rules.python.table import import_line

_REGISTRATIONS = ("register_fake", "impl_abstract", "register_autocast", "register_vmap")
_TORCH_ONLY = (
    *LOADERS,
    "torch.ops.load_library",
    "torch.classes.load_library",
    "torch.jit._overload",
    *(f"torch.library.{name}" for name in _REGISTRATIONS),
)


class Relinker:
    """Edits one file. ``origins`` collects what its imported names stand for."""

    def __init__(self, linker: Linker, layout: Layout, source: Source, port_name: str) -> None:
        self.linker, self.layout, self.source = linker, layout, source
        self.edits = Edits(source)
        self.origins: dict[str, Origin] = {}
        self.pruned: set[str] = set()  # names imported from files that stay behind
        self.absent: list[tuple[int, str]] = []  # the line and name of each import of nothing
        self.unported: list[tuple[int, str]] = []  # the same for extensions that are left out
        self.port_name = port_name
        self._links = linker.links(source)

    def relink(self, wanted: Collection[str] | None = None) -> None:
        """Rewrites the imports; ``wanted`` limits the names that they bind."""
        self._refuse_other_builds()
        for statement in self.source.tree.body:
            lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
            if not self.edits.touched(statement) and all(n not in lines for n, _ in self.unported):
                self._collapse(statement)
        for node in self.source.imports:
            self._import(node, wanted)
        for link in self._links:
            if isinstance(link.node, ast.Assign):
                self._assignment(link.node, link)
        for child in self.source.nodes:
            if isinstance(child, ast.Call) and (choice := self.linker.choices(self.source, child)):
                self.edits.expression(child, self._choice(*choice))
            elif isinstance(child, ast.Expr) and self._is_torch_only(child.value):
                self.edits.statement(child, [], comments=True)
            elif isinstance(child, ast.expr) and (version := self._own_version(child)):
                if not self.edits.touched(child):
                    self.edits.expression(child, json.dumps(version))
            elif isinstance(child, ast.Call) and self.linker.looks_for(self.source, child):
                self.edits.expression(child, "__spec__")  # any will do: the extension is there
            elif isinstance(child, ast.Call) and not self.edits.touched(child):
                module = self.linker.loaded_by(self.source, child)
                if module in self.layout.extensions:
                    self.edits.expression(child, self.alias(self.origin(module)))
                elif module in self.linker.ported:
                    self.edits.expression(child, "None")
                elif module:
                    self.edits.expression(child, self._stand_in(child, module))
        self._drop_preparation()
        self._prune_exports()
        self.edits.appended += guards.environment_checks(self.linker.project, self.source)

    def _drop_preparation(self) -> None:
        for call in self.source.nodes:
            if isinstance(call, ast.Call) and self._is_replaced_load(call):
                choice = self.linker.choices(self.source, call)
                spared = loaded([parse(choice[0])]) if choice else ()
                for step in preparation(self.source, call, spared):
                    self.edits.statement(step, [])

    def _is_replaced_load(self, call: ast.Call) -> bool:
        return self.source.qualified(call.func) in LOADERS and self.edits.touched(call)

    def _stand_in(self, node: ast.stmt | ast.expr, extension: str) -> str:
        self.unported.append((node.lineno, f"the extension {extension}"))
        return f"_compat.unsupported({json.dumps(f'The extension {extension}')})"

    def _refuse_other_builds(self) -> None:
        """A branch that loads another extension, for other environment variables, raises."""
        for branch in guards.environment_branches(self.source):
            steps = (getattr(s, "value", None) for s in branch if not self.edits.touched(s))
            calls = [step for step in steps if isinstance(step, ast.Call)]
            calls = [call for call in calls if self.source.qualified(call.func) in LOADERS]
            if calls and not any(self.linker.loaded_by(self.source, call) for call in calls):
                name = f"the extension {next(iter(strings(calls[0])), '')}".strip()
                self.unported.append((calls[0].lineno, name))
                text = json.dumps(f"These environment variables select {name}, not ported.")
                self.edits.block(branch, f"raise NotImplementedError({text})")

    def _choice(self, key: str, values: Mapping[str, str]) -> str:
        """An expression for the extension that was built for the value of ``key``."""
        modules = {
            value: self.alias(self.origin(name)) if name in self.layout.extensions else "True"
            for name, value in values.items()
        }
        table = ", ".join(f"{value}: {module}" for value, module in modules.items())
        return f'({{{table}}}.get({key}) or _compat.unsupported("A build for these values")())'

    def _own_version(self, node: ast.expr) -> str | None:
        """What a wrapper learns by asking pip about the original, which the port is not."""
        askers: tuple[str, ...] = ("importlib.metadata.version",)
        if isinstance(node, ast.Attribute) and node.attr == "version":
            node = node.value
            askers = ("importlib.metadata.distribution", "pkg_resources.get_distribution")
        match node:
            case ast.Call(func, [argument]) if self.source.qualified(func) in askers:
                names = strings(argument)
                if loaded([argument]) & {"__package__", "__name__"}:
                    names.append(self.layout.original(self.source.path).partition(".")[0])
                versions = map(self.linker.project.versions.get, map(canonical_name, names))
                return next(filter(None, versions), None)
        return None

    def origin(self, extension: str, attribute: str | None = None) -> Origin:
        derived = extension in self.layout.natives
        return Origin("wrapper" if derived else "extension", extension, attribute)

    def alias(self, origin: Origin, name: str = "") -> str:
        """A global for ``origin``, whose import the emitter adds."""
        name = name or origin.attribute or self.layout.extensions[origin.module].rpartition(".")[2]
        taken = {n.id for n in self.source.nodes if isinstance(n, ast.Name)}
        while self.origins.get(name) != origin and name in {*taken, *self.source.globals}:
            name = f"_{name}"
        self.origins[name] = origin
        return name

    def _line(self, link: Link) -> list[str]:
        """The import that stands for a link; none if its target is not in the port."""
        if link.file in self.layout.modules and link.file:
            module = self.layout.modules[link.file]
            origin = Origin("wrapper", self.layout.original(link.file), link.attribute)
        elif link.extension in self.layout.extensions and link.extension:
            module = self.layout.extensions[link.extension]
            origin = self.origin(link.extension, link.attribute)
        elif link.extension and link.extension not in self.linker.ported and self._is_used(link):
            return [f"{link.local} = {self._stand_in(link.node, link.extension)}"]
        else:
            self.pruned.add(link.local)
            return []
        if "." in link.local:
            for node in self.source.nodes:
                if isinstance(node, ast.Attribute) and dotted(node) == link.local:
                    self.edits.expression(node, self.alias(origin, link.local.replace(".", "_")))
            return []
        if link.local == "*":
            for name in self._star(link):
                self.origins.setdefault(name, Origin(origin.kind, origin.module, name))
        else:
            self.origins.setdefault(link.local, origin)
        is_package = self.port_name in self.layout.packages
        return [import_line(self.port_name, is_package, module, link.attribute, link.local)]

    def _is_used(self, link: Link) -> bool:
        names = (node for node in self.source.nodes if isinstance(node, ast.Name))
        return any(node.id == link.local and not self.edits.touched(node) for node in names)

    def _star(self, link: Link) -> list[str]:
        if link.extension:
            return list(self.linker.functions[link.extension])
        other = self.linker.source(link.file) if link.file else None
        names = (other.exported or other.globals) if other else []
        return [name for name in names if name not in self.source.globals and name[0] != "_"]

    def _import(self, node: ast.Import | ast.ImportFrom, wanted: Collection[str] | None) -> None:
        if self.edits.touched(node):
            return
        links = {link.local: link for link in self._links if link.node is node}
        lines, rest = [], []
        for alias in node.names:
            link = links.get(alias.asname or alias.name)
            if wanted is not None and local_name(alias) not in wanted:
                continue
            if link:
                lines += self._line(link)
            elif getattr(node, "level", 0) and not self._is_guarded(node):
                lines += self._absent(node, alias)
            else:
                rest.append(alias)
                if (name := local_name(alias)) in self.source.absolute and name != "*":
                    self.origins.setdefault(name, Origin("external", self.source.absolute[name]))
        if rest:
            copy = type(node)(**{**dict(ast.iter_fields(node)), "names": rest})
            lines.insert(0, ast.unparse(copy))
        if (lines := _merged(lines)) != [ast.unparse(node)]:
            self.edits.statement(node, lines)

    def _is_guarded(self, node: ast.stmt) -> bool:
        attempts = (n for n in self.source.nodes if isinstance(n, ast.Try))
        return any(node in attempt.body for attempt in attempts)

    def _absent(self, node: ast.stmt, alias: ast.alias) -> list[str]:
        """A stand-in for a relative import of nothing, which would stop the module from loading."""
        module = getattr(node, "module", None)
        name = f"{module}.{alias.name}" if module else alias.name
        self.absent.append((node.lineno, name))
        return [] if alias.name == "*" else [f'{local_name(alias)} = _compat.unsupported("{name}")']

    def _assignment(self, node: ast.Assign, link: Link) -> None:
        if self.edits.touched(node):
            return
        if link.extension in self.linker.ported - {*self.layout.extensions}:  # only torch.ops
            used = link.local in loaded([self.source.tree])
            self.edits.statement(node, [f"{link.local} = None"] if used else [])
        else:
            self.edits.statement(node, self._line(link))

    def _is_torch_only(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and self.linker.choices(self.source, node):
            return False
        while isinstance(node, ast.Call):
            node = node.func
        return self.source.qualified(node) in _TORCH_ONLY

    def _loads_library(self, statement: ast.AST) -> bool:
        functions = {s.name: s for s in self.source.tree.body if isinstance(s, ast.FunctionDef)}
        calls = [node for node in same_scope(statement) if isinstance(node, ast.Call)]
        reached = [functions[name] for c in calls if (name := dotted(c.func)) in functions]
        calls += [node for f in reached for node in ast.walk(f) if isinstance(node, ast.Call)]
        return any(self.source.qualified(call.func).endswith(".load_library") for call in calls)

    def _checks_torch_build(self, statement: ast.stmt) -> bool:
        """Whether it is a check, at import, that torch and the extension share a CUDA version."""
        nodes = list(same_scope(statement))
        return (
            isinstance(statement, ast.If)
            and any(isinstance(node, ast.Raise) for node in nodes)
            and any(self.source.qualified(node) == "torch.version.cuda" for node in nodes)
        )

    def _collapse(self, statement: ast.stmt) -> None:
        """Replaces a whole ``try``, ``if`` or loop that only finds an extension."""
        if isinstance(statement, ast.FunctionDef):
            if any(self._is_torch_only(decorator) for decorator in statement.decorator_list):
                self.edits.statement(statement, [], comments=True)
            return
        inside = {id(node) for node in same_scope(statement)}
        links = [link for link in self._links if link.extension and id(link.node) in inside]
        if links:
            if not isinstance(statement, ast.If | ast.Try):
                return
            if isinstance(statement, ast.If) and "is_available" in ast.unparse(statement.test):
                return
        elif not self._loads_library(statement) and not self._checks_torch_build(statement):
            return
        if any(link.extension not in self.linker.ported for link in links):
            return
        others = set(bound(statement)) - {link.local for link in links}
        outside = [other for other in self.source.tree.body if other is not statement]
        live = {name for other in outside for name in _free_names(other)}
        live.update(self.source.exported or ())
        if links:  # what the statement defines and does not use itself is there for other modules
            imported = {local_name(n) for n in same_scope(statement) if isinstance(n, ast.alias)}
            live |= others - imported - loaded([statement])
        if others.isdisjoint(live):
            lines = [line for link in links for line in self._line(link)]
            self.edits.statement(statement, _merged(list(dict.fromkeys(lines))), comments=True)

    def _prune_exports(self) -> None:
        names = self.source.exported or []
        for statement in self.source.tree.body:
            if self.pruned & set(names) and "__all__" in bound(statement):
                kept = [name for name in names if name not in self.pruned]
                self.edits.statement(statement, [f"__all__ = {kept!r}"])

    def _drop_compiler_choices(self, once: set[str], exported: Collection[str]) -> None:
        """In a file that only builds an extension, removes the branches that choose its flags."""
        loads = [link for link in self._links if link.node in self.source.tree.body]
        loads = [link for link in loads if isinstance(link.node, ast.Assign)]
        if not loads or any(link.local in once for link in loads):
            return
        branches = [s for s in self.source.tree.body if isinstance(s, ast.If)]
        rest = [s for s in self.source.tree.body if s not in branches and not self.edits.touched(s)]
        for branch in branches:
            names = set(bound(branch))
            fed = names & loaded(link.node for link in loads)
            if fed and names.isdisjoint({*exported, *loaded(rest)}):
                self.edits.statement(branch, [], comments=True)

    def _drop_file_checks(self, exported: Collection[str]) -> None:
        """Removes the checks of values that only served to find or build the extension."""
        body = self.source.tree.body
        calls = (node for node in self.source.nodes if isinstance(node, ast.Call))
        fed = loaded(
            call for call in calls if self._is_torch_only(call) and self.edits.touched(call)
        )
        checks = [s for s in body if is_check(self.source, s) and not self.edits.touched(s)]
        rest = [s for s in body if s not in checks and not self.edits.touched(s)]
        own = {name for statement in rest for name in _defined(statement)}
        for check in checks:
            if loaded([check]) & (fed & own) - loaded(rest) - {*exported}:
                self.edits.statement(check, [], comments=True)

    def sweep(self, exported: Collection[str]) -> None:
        """Removes the globals that only removed code used."""
        once = loaded([self.source.tree])
        self._drop_compiler_choices(once, exported)
        self._drop_file_checks(exported)
        while True:
            live = loaded([parse(self.edits.text())]) | {*exported}
            dead = [
                statement
                for statement in self.source.tree.body
                if not self.edits.touched(statement)
                and (names := _defined(statement))
                and names <= once - live
            ]
            if not dead:
                return
            for statement in dead:
                self.edits.statement(statement, [])


def _defined(statement: ast.stmt) -> set[str]:
    """The globals of a statement that does nothing but define them, if need be from a file."""
    if isinstance(statement, ast.With) and all(type(s) is ast.Assign for s in statement.body):
        return {name for inner in statement.body for name in bound(inner)}
    is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.FunctionDef)
    return set(bound(statement)) if is_plain else set()


def _free_names(statement: ast.stmt) -> set[str]:
    names = loaded([statement])
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        names -= {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    return names


def _merged(lines: list[str]) -> list[str]:
    """Joins neighbouring imports from one module."""
    merged: list[str] = []
    for line in lines:
        head, _, names = line.partition(" import ")
        if names and merged and merged[-1].startswith(f"{head} import ") and "*" not in line:
            merged[-1] += f", {names}"
        else:
            merged.append(line)
    return merged
