"""Renders the module that stands for each extension: its functions, classes and constants."""

from __future__ import annotations

import json
import keyword
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from porter.emit.layout import WIDTH, wrap_python
from porter.lower.plan import Plan
from porter.model.names import is_python_name
from porter.model.source import Binding, Enumeration, Package
from porter.resources import render
from porter.rules.python.table import import_line

_WRAPPERS = {"constructor": "_runtime.constructor({})", "static": "staticmethod({})"}


def emit_extensions(package: Package, plan: Plan) -> dict[str, str]:
    """The files, by their path in the port's package."""
    writer = _Writer(package, plan)
    return {
        "/".join(port_name.split(".")[1:]) + ".py": writer.text(module, port_name)
        for module, port_name in package.extension_modules.items()
    }


def docstring(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False)[1:-1]


class _Writer:
    def __init__(self, package: Package, plan: Plan) -> None:
        self._package = package
        self._plan = plan
        self._functions = {op.bindings[0]: op.python_name for op in plan.plain}
        self._functions |= {e.binding: e.python_name for op in plan.plain for e in op.entries}
        results = (binding.cpp_result for binding in self._functions)
        self._returned = {part.enum for result in results for part in result.parts() if part.enum}

    def text(self, module: str, port_name: str) -> str:
        groups: dict[str, list[Binding]] = defaultdict(list)
        for binding in (each for each in self._plan.bindings if each.module == module):
            groups[binding.name].append(binding)
        names, classes, missing, imports = [], [], [], []
        for name, (first, *others) in groups.items():
            if first.role == "class":
                classes.append(self._class(first, others))
            elif first.role == "constant":
                names.append(f"{_named(name)} = {first.value}")
            elif first.role == "module":
                imports += self._submodule(port_name, first)
            elif any(each in self._functions for each in groups[name]):
                names += self._function(_named(name), groups[name])
            elif first.blockers:
                missing.append((_named(name), _refusal(first)))
        inside = (b for op in self._plan.functions for b in op.bindings if b not in self._functions)
        absorbed = ", ".join(dict.fromkeys(b.name for b in inside if b.module == module))
        note = f"These run only as parts of native operators: {absorbed}." if absorbed else ""
        own = [each for each in self._package.enumerations if each.module == module]
        enumerations = [self._enum(each) for each in own if each.owner in ("", *groups)]
        code = "\n".join([*names, *classes, *enumerations])
        if used := ", ".join(each for each in ("_ops", "_runtime") if f"{each}." in code):
            imports.insert(0, f"from {'.' * port_name.count('.')} import {used}")
        return render(
            "glue/extension.py.j2",
            name=docstring(module),
            note=textwrap.wrap(note, WIDTH - 2),
            imports=imports,
            names=names,
            classes=classes,
            missing=missing,
            enumerations=enumerations,
            partial=any(binding.module == module for binding in self._package.left_out),
        )

    def _submodule(self, port_name: str, binding: Binding) -> list[str]:
        target = self._package.extension_modules.get(f"{binding.module}.{binding.name}")
        if target is None or not is_python_name(binding.name):
            return []
        return [import_line(port_name, False, target, None, binding.name)]

    def _function(self, name: str, overloads: Sequence[Binding]) -> list[str]:
        lines = wrap_python(f"{name} = {self._callable(overloads)}")
        named = (each for each in overloads if is_python_name(each.member))
        return lines + [f"{name}.{each.member} = {self._callable([each])}" for each in named]

    def _callable(self, overloads: Sequence[Binding]) -> str:
        functions = [
            f"_runtime.unported({json.dumps(_reason(each))})"
            if each.blockers
            else f"_ops.{self._functions[each]}"
            for each in overloads
        ]
        return f"_runtime.overloaded({', '.join(functions)})" if functions[1:] else functions[0]

    def _class(self, binding: Binding, members: Sequence[Binding]) -> str:
        name = binding.name if is_python_name(binding.name) else "_Class"
        bases = ", ".join(map(_named, binding.bases)) or "_runtime.Object"
        lines = [
            f"class {name}({bases}):",
            f"    _cpp_name = {json.dumps(binding.cpp_result.record)}",
        ]
        for line in self._members(members):
            lines += wrap_python(f"    {line}")
        return "\n".join(lines + [f"\n\n{_named(binding.name)} = {name}"] * (name != binding.name))

    def _members(self, members: Sequence[Binding]) -> Iterator[str]:
        groups: dict[str, dict[str, list[Binding]]] = defaultdict(lambda: defaultdict(list))
        for member in members:
            groups[member.member][member.role].append(member)
        for name, roles in groups.items():
            callables = ", ".join(map(self._callable, roles.values()))
            wrapper = "property({})" if "getter" in roles else _WRAPPERS.get(min(roles), "{}")
            target = name if is_python_name(name) else f"locals()[{json.dumps(name)}]"
            yield f"{target} = {wrapper.format(callables)}"

    def _enum(self, enumeration: Enumeration) -> str:
        """By a call, because a member may be named like a keyword, as ``None`` often is."""
        scope = f"{_named(enumeration.owner)}." * bool(enumeration.owner)
        name, members = scope + enumeration.name, dict(enumeration.members)
        lines = wrap_python(f'{name} = enum.IntEnum("{enumeration.name}", {json.dumps(members)})')
        words = (word for word in members if enumeration.exported and not keyword.iskeyword(word))
        lines += [f"{scope}{word} = {name}.{word}" for word in words]
        if enumeration.cpp_name in self._returned:
            lines.append(f"_runtime.TYPES[{json.dumps(enumeration.cpp_name)}] = {name}")
        return "\n".join(lines)


def _named(name: str) -> str:
    return name if is_python_name(name) else f"globals()[{json.dumps(name)}]"


def _reason(binding: Binding) -> str:
    cause = binding.blockers[0]
    where = f"{cause.location.file}:{cause.location.line}"
    return f"{binding.title} is not ported. {where}: {cause.code} {cause.message}"


def _refusal(binding: Binding) -> list[str]:
    parts = textwrap.wrap(_reason(binding), WIDTH - 20, drop_whitespace=False)
    return list(map(json.dumps, parts))
