"""Turns C++ ``torch::autograd::Function`` classes into the Python that says the same.

Paddle has no C++ counterpart, but once they are Python they are lowered like any other autograd
function. The plain C++ functions that they call stay C++, and become bindings of their own.
"""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from porter.analyze.calls import CallGraph
from porter.analyze.cpp_autograd.statements import FunctionWriter
from porter.analyze.cpp_autograd.terms import (
    Untranslatable,
    has_undefined,
    identifier,
    is_apply,
    is_dispatch,
)
from porter.analyze.library import Library, never_returns
from porter.diagnostics import Diagnostic, Location, diagnose
from porter.model import ir
from porter.model.names import is_python_name
from porter.model.native import Native
from porter.model.op import Op
from porter.model.source import Binding, CppType, Implementation, Parameter, Result
from porter.resources import TEMPLATES
from porter.rules.python.table import PythonRules


def autograd_users(graph: CallGraph) -> frozenset[str]:
    """The origins of the methods of autograd classes, and of all that reaches an ``apply``.

    A call through torch's dispatcher counts as one, since it may lead to one.
    """
    functions = graph.program.functions.values()
    found = [function for function in functions if _is_autograd_method(function)]
    callers = defaultdict(list)
    for function in (each for each in functions if not each.kernel):
        calls = function.calls
        found += [function] * any(is_apply(call) or is_dispatch(call) for call in calls)
        for key in (key for call in calls for key in call.keys):
            callers[key].append(function)
    keys = {function.key for function in found}
    for function in found:
        fresh = [caller for caller in callers[function.key] if caller.key not in keys]
        keys.update(caller.key for caller in fresh)
        found += fresh
    return frozenset(function.origin for function in found)


def _is_autograd_method(function: ir.Function) -> bool:
    return any(base.endswith("autograd::Function") for base in function.bases)


@functools.cache
def _helpers() -> dict[str, str]:
    text = (TEMPLATES / "parse" / "derived.py").read_text(encoding="utf-8")
    functions = [
        node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    return {node.name: ast.get_source_segment(text, node) or "" for node in functions}


class DerivedModule:
    """The Python for one module's bindings."""

    def __init__(self, native: Native, library: Library, python: PythonRules) -> None:
        self._native = native
        self._python = python
        self._library = library
        self._definitions: dict[str, str] = {}  # by Python name, each after those that it uses
        self._names: dict[tuple[str, str], str] = {}  # by extension and C++ key or class
        self.places: dict[str, Location] = {}  # of the C++ behind each class
        self._taken = {"torch", *_helpers(), *(binding.name for binding in native.bindings)}

    def text(self) -> str:
        texts = [text for name, text in self._definitions.items() if name != "math"]
        imports = "import math\n\n" * ("math" in self._definitions) + "import torch"
        return "\n\n\n".join([imports, *texts]) + "\n" if texts else ""

    def add(self, binding: Binding, graph: CallGraph) -> tuple[Binding, list[Binding]]:
        """The binding as it is now listed, and new ones for the C++ that its Python calls."""
        before = dict(self._definitions), dict(self._names)
        job = _Translation(self, binding, graph)
        try:
            self._definitions[binding.name] = job.bound_function()
        except Untranslatable as problem:
            self._definitions, self._names = before
            place = problem.location or binding.location
            blocker = diagnose("P303", place, name=binding.name, reason=problem)
            blockers = (*binding.blockers, *(job.parse_errors or [blocker]))
            return replace(binding, implementations=(), blockers=blockers), []
        return replace(binding, implementations=()), job.natives

    def add_gradient(
        self, binding: Binding, graph: CallGraph, complete: Callable[[Binding], Binding | None]
    ) -> list[Binding] | None:
        """Gives a plain binding the gradient that torch derives from its tensor arithmetic.

        Returns the new bindings that its Python calls, or None if it cannot be translated.
        ``complete`` finishes one of them, and gives None if a part of the gradient lies in it.
        """
        before = dict(self._definitions), dict(self._names)
        job = _Translation(self, binding, graph)
        try:
            self._definitions[binding.name] = job.differentiable_function()
            helpers = list(filter(None, map(complete, job.natives)))
            if len(helpers) == len(job.natives):
                return helpers
        except Untranslatable:
            pass
        self._definitions, self._names = before
        return None

    def add_copies(self, binding: Binding, copies: Mapping[int, int]) -> bool:
        """Passes the gradient of each of these results to that argument, if Python can."""
        if any(parameter.is_result for parameter in binding.parameters):
            return True  # its caller gets the argument back
        names = [parameter.name for parameter in binding.parameters]
        if not is_python_name(binding.name) or "results" in names:
            return False
        signature = [p.name + (f"={p.default}" if p.default else "") for p in binding.parameters]
        call, link = f"_native.{binding.name}({', '.join(names)})", self.helper("_as_copy")
        body = [f"return {link}({call}, {names[copies.get(0, 0)]})"]
        if binding.returns != "value":
            body = [f"results = list({call})"]
            body += [f"results[{i}] = {link}(results[{i}], {names[j]})" for i, j in copies.items()]
            body.append("return " + ("results" if binding.returns == "list" else "tuple(results)"))
        elif binding.cpp_result.kind != "tensor":
            return False
        lines = [f"def {binding.name}({', '.join(signature)}):", *body]
        self._definitions[binding.name] = "\n    ".join(lines)
        return True

    def helper(self, name: str) -> str:
        if name not in self._definitions:
            self._definitions[name] = "" if name == "math" else _helpers()[name]
            for node in ast.walk(ast.parse(self._definitions[name])):
                if isinstance(node, ast.Name) and node.id in _helpers():
                    self.helper(node.id)
        return name

    def natives_behind(self, name: str) -> set[str]:
        """The bindings that a function of this module calls, itself or through others."""
        reached, natives = [name], set()
        for each in reached:
            text = self._definitions.get(each, "")
            natives.update(re.findall(r"\b_native\.(\w+)", text))
            reached += {*re.findall(r"\w+", text)}.intersection(self._definitions) - {*reached}
        return natives

    def claim(self, wanted: str) -> str:
        name, number = identifier(wanted), 1
        while name in self._taken:
            number += 1
            name = f"{identifier(wanted)}_{number}"
        self._taken.add(name)
        return name


class _Translation:
    """Translates one binding, and on demand what it uses. This is the writers' ``Scope``."""

    def __init__(self, module: DerivedModule, binding: Binding, graph: CallGraph) -> None:
        self.library = module._library
        self.natives: list[Binding] = []
        self.parse_errors: list[Diagnostic] = []
        self._module = module
        self._binding = binding
        self._graph = graph
        self._extension = module._native.extension_of(binding)
        self._autograd = autograd_users(graph)
        self._in_backward = False
        keys = [each.key for each in binding.implementations]
        self._has_gradient = any(key in self._autograd for key in keys)
        self.makes_undefined = any(has_undefined(each.body) for each in graph.reach(keys))

    def _name(self) -> str:
        if not is_python_name(self._binding.name):
            raise Untranslatable("Python cannot define a function of that name")
        return self._binding.name

    def bound_function(self) -> str:
        if len({each.key for each in self._binding.implementations}) > 1:
            raise Untranslatable("it has an implementation for each device")
        found = self._graph.bound(self._binding.name, self._binding.implementations[0].key)
        if len(found) != 1:
            raise Untranslatable("it has no single definition")
        writer = self._writer(found[0], recorded=True)
        return writer.bound(self._name(), self._binding.parameters)

    def differentiable_function(self) -> str:
        name, parameters = self._name(), self._binding.parameters
        function, *others = self._graph.bound(name, self._binding.implementations[0].key)
        if others or any(parameter.resized for parameter in parameters):
            raise Untranslatable("it is not one function of its arguments")
        self._has_gradient = True
        return self._writer(function, recorded=True).differentiable(name, parameters)

    def autograd_class(self, name: str) -> tuple[str, int | None, ir.Function]:
        """The class's Python name; how many tensors its forward lists, if any; that forward."""
        methods = {
            function.name.rpartition("::")[2]: function
            for function in self._graph.program.functions.values()
            if function.owner == name
        }
        if "forward" not in methods or "backward" not in methods:
            raise Untranslatable(f"`{name}` lacks a forward or a backward")
        forward = self._writer(methods["forward"], recorded=False)
        listed = forward.listed_results()
        names = self._module._names
        if (self._extension, name) not in names:
            python = names[self._extension, name] = self._module.claim(name.rpartition("::")[2])
            self._module.places[python] = forward.function.location
            backward = self._writer(methods["backward"], recorded=False)
            outer, self._in_backward = self._in_backward, False
            first, self._in_backward = forward.forward(), True
            bodies, self._in_backward = f"{first}\n\n{backward.backward(forward)}", outer
            self._module._definitions[python] = (
                f"class {python}(torch.autograd.Function):\n{bodies}"
            )
        return names[self._extension, name], listed, forward.function

    def function(self, call: ir.Call, recorded: bool) -> str:
        """What Python calls one of the user's functions.

        Where autograd is ``recorded``, tensor arithmetic has to be seen, so Python is preferred.
        """
        callee = self._find(call.keys[0], call.name)
        crosses = callee.external and callee.origin not in self._autograd and _crosses(callee)
        if crosses and not recorded:
            return self._native_function(callee)
        before = dict(self._module._definitions), dict(self._module._names), list(self.natives)
        try:
            return self._python_function(callee, recorded)
        except Untranslatable:
            if not crosses:
                raise
        self._module._definitions, self._module._names, self.natives = before
        self.parse_errors.clear()
        return self._native_function(callee)

    def operator(self, name: str, recorded: bool) -> str:
        namespace, _, own = name.rpartition("::")
        module, bindings = f"torch.ops.{namespace}", self._module._native.bindings
        found = [each for each in bindings if (each.module, each.name) == (module, own)]
        if module != self._binding.module or len(found) != 1:
            raise Untranslatable(f"it calls `{name}`, which is overloaded or of another library")
        (callee,) = found
        records = recorded or (self._in_backward and self._has_backward(callee))
        if callee.below and not records:
            names, key = self._module._names, (module, own)
            if key not in names:
                names[key] = self._module.claim(callee.below.name)
                self.natives.append(replace(callee.below, name=names[key]))
            return f"_native.{names[key]}"
        if recorded and own == self._binding.name:
            raise Untranslatable(f"`{name}` calls itself")
        is_derived = any(each.key in self._autograd for each in callee.implementations)
        return own if recorded or is_derived else f"_native.{own}"

    def _has_backward(self, binding: Binding) -> bool:
        """Whether an autograd class behind it does more in backward than to raise."""
        reached = self._graph.reach(each.key for each in binding.implementations)
        calls = (call for each in reached for call in each.calls)
        names = {f"{call.owner.arguments[0].name}::backward" for call in calls if is_apply(call)}
        functions = self._graph.program.functions.values()
        return not names or not all(_only_raises(f.body) for f in functions if f.name in names)

    def helper(self, name: str) -> str:
        return self._module.helper(name)

    def has_helper(self, name: str) -> bool:
        return name in _helpers()

    def has_python_rule(self, rule: Op, name: str) -> bool:
        python = self._module._python
        return name in python.members if rule.owner else f"torch.{name}" in python.names

    def _python_function(self, callee: ir.Function, recorded: bool) -> str:
        context = recorded, self._in_backward and callee.origin in self._autograd
        names, key = self._module._names, (callee.location.file, f"{context} {callee.key}")
        if key not in names:
            name = names[key] = self._module.claim("_" + callee.name.rpartition("::")[2])
            self._module._definitions[name] = self._writer(callee, recorded).helper(name)
        return names[key]

    def _native_function(self, callee: ir.Function) -> str:
        names, key = self._module._names, (self._extension, "native " + callee.key)
        if key not in names:
            names[key] = self._module.claim("_cpp_" + callee.name.rpartition("::")[2])
            self.natives.append(self._new_binding(names[key], callee))
        return f"_native.{names[key]}"

    def _new_binding(self, name: str, function: ir.Function) -> Binding:
        native, result = self._module._native, _cpp_type(function.result)
        on_cpu = any(
            function.key in declaration.keys
            for unit in native.units
            if unit.build == "cpu" and unit.extension == self._extension
            for declaration in unit.declarations
        )
        called = native.port_name(self._extension, function.name)
        parameters = tuple(
            Parameter(identifier(p.name), _cpp_type(p.type)) for p in function.parameters
        )
        results = [Result(each.kind, optional=each.optional) for each in result.members]
        return Binding(
            name=name,
            module=self._binding.module,
            location=function.location,
            parameters=parameters,
            cpp_result=result,
            results=tuple(results),
            implementations=(Implementation(called, "any", not on_cpu, function.key),),
            internal=True,
        )

    def _find(self, key: str, name: str) -> ir.Function:
        function = self._graph.program.find(key)
        if function is None:
            raise Untranslatable(f"`{name}` is not defined in the extension")
        return function

    def _writer(self, function: ir.Function, recorded: bool) -> FunctionWriter:
        if function.broken_lines:
            problems = self._module._native.blocked.get(function.origin, ())
            self.parse_errors += [p for p in problems if p.location.line in function.broken_lines]
            place = Location(function.location.file, function.broken_lines[0])
            raise Untranslatable("it does not parse", place)
        return FunctionWriter(function, self, recorded, recorded and self._has_gradient)


def _only_raises(body: ir.Block) -> bool:
    """Whether it starts with a check that always fails."""
    match body[:1]:
        case (ir.Call() as call,):
            return never_returns(call)
        case (ir.If(ir.Operation(operator="!", operands=(checked,)), then),):
            while isinstance(checked, ir.Operation) and checked.operator == "cast":
                checked = checked.operands[0]
            return isinstance(checked, ir.Constant) and not checked.value and _only_raises(then)
        case (ir.Loop(body=inner, body_first=True),):
            return _only_raises(inner)
    return body[:1] == (ir.Jump("throw"),)


def _crosses(function: ir.Function) -> bool:
    """Whether an operator can stand for the function, and is worth having."""
    given = [_cpp_type(parameter.type) for parameter in function.parameters]
    kinds = [type_.kind for type_ in (*given, *_cpp_type(function.result).members)]
    assigned = any(t.reference and not t.const and t.kind != "tensor" for t in given)
    plain = not {"other", "int_rows", "double_rows"} & set(kinds)
    return plain and "tensor" in kinds[: len(given)] and not assigned


def _cpp_type(type_: ir.Type) -> CppType:
    name = "vector" if type_.base_name == "ArrayRef" else type_.base_name
    count = {"vector": 1, "optional": 1, "pair": 2, "tuple": None}.get(name, 0)
    arguments = tuple(map(_cpp_type, type_.arguments[:count]))
    if name in ("", "Scalar") or (count == 1 and not arguments):
        return CppType("other")
    return CppType(name, arguments, type_.const and type_.reference, "&" if type_.reference else "")
