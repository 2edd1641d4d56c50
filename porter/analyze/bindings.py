"""Completes each binding: what it writes, what it returns, and what keeps it from being ported."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from porter import ir
from porter.analyze import shapes_values as v
from porter.analyze.calls import CallGraph
from porter.analyze.cpp_autograd import DerivedModule, autograd_users
from porter.analyze.library import Library
from porter.analyze.shapes import interpret
from porter.analyze.shapes_changes import Changes
from porter.analyze.shapes_hints import apply_hint
from porter.analyze.shapes_values import Value
from porter.analyze.writes import Writes
from porter.diagnostics import diagnose
from porter.model import Binding, Diagnostic, Location, Parameter, Result
from porter.native import Native
from porter.rules.cpp import CppRules


@dataclass(frozen=True)
class Facts:
    bindings: tuple[Binding, ...]
    derived: Mapping[str, str]  # Binding.module -> Python that stands for its C++ autograd code
    dropped: frozenset[str]  # the keys of the C++ functions that this Python replaces
    diagnostics: tuple[Diagnostic, ...]  # those that block no binding


def analyze_bindings(native: Native, rules: CppRules, config: Mapping[str, Any]) -> Facts:
    library, hints = Library(rules), config.get("shapes", {})
    extensions = {
        name: _Extension(program, library, native.blocked)
        for name, program in native.programs.items()
    }
    modules: dict[str, DerivedModule] = defaultdict(lambda: DerivedModule(native, library))
    bindings = []
    for binding in native.bindings:
        extension = extensions[native.extension_of(binding)]
        pending = [binding]
        if any(each.key in extension.autograd for each in binding.implementations):
            translated, pending = modules[binding.module].add(binding, extension.graph)
            bindings.append(translated)
        bindings += [extension.complete(each, hints.get(each.name)) for each in pending]
    unused = sorted(set(hints) - {binding.name for binding in bindings})
    return Facts(
        bindings=tuple(bindings),
        derived={name: text for name, module in modules.items() if (text := module.text())},
        dropped=frozenset(key for extension in extensions.values() for key in extension.autograd),
        diagnostics=tuple(diagnose("P304", Location("porter.toml"), name=name) for name in unused),
    )


class _Extension:
    def __init__(
        self, program: ir.Program, library: Library, blocked: Mapping[str, Sequence[Diagnostic]]
    ) -> None:
        self.graph = CallGraph(program)
        self.autograd = autograd_users(self.graph)
        self._library = library
        self._blocked = blocked
        self._writes = Writes(self.graph, library)
        self._changes = Changes(self.graph, library)
        self._problems: dict[str, list[Diagnostic]] = {}

    def complete(self, binding: Binding, hint: Mapping[str, Any] | None) -> Binding:
        if not binding.implementations:
            return binding
        keys = [implementation.key for implementation in binding.implementations]
        blockers = [*binding.blockers, *self._blockers(binding, keys)]
        functions = list(filter(None, map(self.graph.program.find, keys)))
        runs = [
            interpret(function, binding.parameters, self.graph, self._library, self._changes)
            for function in functions
        ]
        results = _results(binding, _either(result for result, _ in runs))
        if hint is not None:
            results = apply_hint(binding, results, hint)
        if results is None and not blockers:
            blockers.append(diagnose("P301", binding.location, name=binding.name))
        parameters = tuple(
            self._parameter(parameter, index, functions, _either(after[index] for _, after in runs))
            for index, parameter in enumerate(binding.parameters)
        )
        return replace(
            binding,
            parameters=parameters,
            results=results or (),
            blockers=tuple(dict.fromkeys(blockers)),
        )

    def _parameter(
        self, parameter: Parameter, index: int, functions: Sequence[ir.Function], after: Value
    ) -> Parameter:
        if parameter.kind not in ("tensor", "tensors"):
            return parameter
        try:
            summaries = [self._writes.summary(function) for function in functions]
        except RecursionError:
            return replace(parameter, written=True)
        tensor = v.present(after)
        shape = v.shape_text(tensor.shape) if isinstance(tensor, v.Tensor) else None
        resized = any(summary.resizes(index) for summary in summaries)
        resized = resized and shape != "${" + parameter.name + ".shape}"
        written = resized or any(summary.writes(index) for summary in summaries)
        return replace(
            parameter, written=written, resized=resized, shape=shape if resized else None
        )

    def _blockers(self, binding: Binding, keys: Sequence[str]) -> Iterator[Diagnostic]:
        for key in keys:
            yield from self._blocked.get(key, ())
            if self.graph.program.find(key) is None and key not in self._blocked:
                yield diagnose("P302", binding.location, callee=binding.name)
        for function in self.graph.reach(keys):
            if function.key not in self._problems:
                self._problems[function.key] = list(self._own_problems(function))
            yield from self._problems[function.key]

    def _own_problems(self, function: ir.Function) -> Iterator[Diagnostic]:
        program = self.graph.program
        yield from self._blocked.get(function.origin, ())
        for call in ir.walk(function.body):
            if isinstance(call, ir.Call) and len(call.keys) == 1:
                (key,) = call.keys
                yield from self._blocked.get(program.origins.get(key, key), ())
                plain = not (call.receiver or call.constructs or key in program.origins)
                if plain and program.find(key) is None and key not in self._blocked:
                    place = Location(function.location.file, call.line)
                    yield diagnose("P302", place, callee=call.name)


def _either(values: Iterable[Value]) -> Value:
    """What holds whichever device's implementation runs."""
    return functools.reduce(lambda a, b: v.pick(None, a, b), list(values) or [None])


def _results(binding: Binding, value: Value) -> tuple[Result, ...] | None:
    """None for a list of unknown length."""
    if binding.returns == "list":
        if not isinstance(value, v.Items):
            return None
        return tuple(_result(Result("tensor"), item) for item in value.items)
    if binding.returns == "value":
        value = v.Items((value,))
    return tuple(_result(each, v.part(value, index)) for index, each in enumerate(binding.results))


def _result(result: Result, value: Value) -> Result:
    if result.kind != "tensor":
        return result
    while isinstance(value, v.Maybe):
        result = replace(result, optional=result.optional or value.given != 1)
        if value.given == 0:  # never there, so any shape and dtype will do
            return replace(result, shape="port::Shape{0}", dtype="paddle::DataType::FLOAT32")
        value = value.value
    if not isinstance(value, v.Tensor):
        return result
    return replace(result, shape=v.shape_text(value.shape), dtype=v.dtype_text(value.dtype))
