"""Completes each binding: what it writes, what it returns, and what keeps it from being ported."""

from __future__ import annotations

import ast
import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from porter.analyze.calls import CallGraph
from porter.analyze.cpp_autograd.copies import copied_arguments
from porter.analyze.cpp_autograd.module import DerivedModule, autograd_users
from porter.analyze.cpp_autograd.recorded import Recorded
from porter.analyze.effects import changes_state, draws
from porter.analyze.library import Library
from porter.analyze.shapes import values as v
from porter.analyze.shapes.changes import Changes
from porter.analyze.shapes.hints import apply_hint
from porter.analyze.shapes.interpreter import interpret
from porter.analyze.shapes.values import Value
from porter.analyze.sharing import with_sharing
from porter.analyze.writes import Writes
from porter.diagnostics import Diagnostic, Location, diagnose
from porter.model import ir
from porter.model.dtype import DType, is_whole
from porter.model.formula import Input, Items, of_sort
from porter.model.native import Native
from porter.model.source import Binding, Package, Parameter, Result
from porter.rules.cpp.table import CppRules
from porter.rules.python.table import load_python_rules

_BY_HAND = "a body that it needs is written by hand, and no [shapes] table gives its results"


@dataclass(frozen=True)
class Facts:
    bindings: tuple[Binding, ...]
    derived: Mapping[str, str]  # Binding.module -> Python that stands for its C++ autograd code
    dropped: frozenset[str]  # the keys of the C++ functions that this Python replaces
    diagnostics: tuple[Diagnostic, ...]  # those that block no binding
    differentiable: frozenset[tuple[str, str]]  # module and name: torch derives their gradients
    places: Mapping[tuple[str, str], Location]  # of each derived class, by module and name


def analyze_bindings(
    native: Native,
    rules: CppRules,
    config: Mapping[str, Any],
    exposed: Collection[tuple[str, str]] = (),
    linking: Collection[str] = (),
) -> Facts:
    """``exposed`` are the differentiable bindings that must keep their gradient, and ``linking``
    the extensions that link libraries, which may define what their sources only declare."""
    library, hints = Library(rules), config.get("shapes", {})
    extensions = {
        name: _Extension(program, library, native, name in linking)
        for name, program in native.programs.items()
    }
    python = load_python_rules(config)
    modules: dict[str, DerivedModule] = defaultdict(lambda: DerivedModule(native, library, python))
    bindings, diagnostics = [], []
    names = Counter((binding.module, binding.name) for binding in native.bindings)
    for binding in native.bindings:
        extension = extensions[native.extension_of(binding)]
        pending = [binding]
        is_alone = binding.role == "function" and names[binding.module, binding.name] == 1
        if any(each.key in extension.autograd for each in binding.implementations):
            if not is_alone:
                reason = "it is overloaded, or belongs to a class"
                problem = diagnose("P303", binding.location, name=binding.title, reason=reason)
                bindings.append(replace(binding, implementations=(), blockers=(problem,)))
                continue
            translated, pending = modules[binding.module].add(binding, extension.graph)
            bindings.append(translated)
        bindings += [extension.complete(each, hints.get(each.name)) for each in pending]
        if (binding.module, binding.name) in exposed and not is_alone:
            if binding in extension.linked:
                diagnostics.append(diagnose("P305", binding.location, name=binding.title))
        elif (binding.module, binding.name) in exposed:
            complete = functools.partial(extension.complete_constant, hints=hints)
            module, completed = modules[binding.module], bindings[-1]
            helpers = module.add_gradient(completed, extension.graph, complete)
            bindings += helpers or ()
            copies = extension.copies(completed) if helpers is None else None
            if helpers is None and not (copies and module.add_copies(completed, copies)):
                diagnostics.append(diagnose("P305", binding.location, name=binding.name))
    bindings = [_with_helpers(each, bindings, modules.get(each.module)) for each in bindings]
    unused = sorted(set(hints) - {binding.name for binding in bindings})
    diagnostics += [diagnose("P304", Location("porter.toml"), name=name) for name in unused]
    return Facts(
        bindings=tuple(bindings),
        derived={name: text for name, module in modules.items() if (text := module.text())},
        dropped=frozenset(key for extension in extensions.values() for key in extension.autograd),
        diagnostics=tuple(diagnostics),
        differentiable=frozenset().union(*(each.differentiable for each in extensions.values())),
        places={
            (module, name): place
            for module, derived in modules.items()
            for name, place in derived.places.items()
        },
    )


def _with_helpers(
    binding: Binding, bindings: Sequence[Binding], module: DerivedModule | None
) -> Binding:
    """What became Python is stopped by whatever stops the C++ that it calls."""
    if module is None or binding.implementations:
        return binding
    called = module.natives_behind(binding.name)
    helpers = [each for each in bindings if each.module == binding.module and each.name in called]
    unwritten = tuple(dict.fromkeys(key for each in helpers for key in each.unwritten))
    blockers = (*binding.blockers, *(blocker for each in helpers for blocker in each.blockers))
    return replace(binding, blockers=tuple(dict.fromkeys(blockers)), unwritten=unwritten)


def exposed_bindings(facts: Facts, package: Package) -> frozenset[tuple[str, str]]:
    """The differentiable bindings for which no autograd function supplies the gradient."""
    definitions: dict[str, set[str]] = defaultdict(set)
    covered: list[str] = []
    for wrapper in package.wrappers if facts.differentiable else ():
        for node in ast.walk(ast.parse(wrapper.text)):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names = {getattr(n, "attr", "") or getattr(n, "id", "") for n in ast.walk(node)}
                methods = {getattr(child, "name", "") for child in node.body}
                if "backward" in methods:
                    covered += names
                elif node.name not in ("forward", "backward"):
                    definitions[node.name] |= names
    for name in covered:
        covered += definitions.pop(name, ())
    return facts.differentiable & {
        (binding.module, binding.name)
        for binding in facts.bindings
        if binding.name not in covered and not binding.blockers and not binding.internal
    }


class _Extension:
    def __init__(
        self,
        program: ir.Program,
        library: Library,
        native: Native,
        links: bool,
    ) -> None:
        self.graph = CallGraph(program)
        self.autograd = autograd_users(self.graph)
        self.differentiable: set[tuple[str, str]] = set()
        self.linked: set[Binding] = set()  # which of those that share such a name
        self._library = library
        self._blocked = native.blocked
        self._writable = native.writable
        self._links = links
        self._templates = {*program.origins, *program.origins.values()}  # with their instances
        self._writes = Writes(self.graph, library)
        self._changes = Changes(self.graph, library)
        self._recorded = Recorded(self.graph, library)
        self._problems: dict[str, list[Diagnostic]] = {}

    def complete(self, binding: Binding, hint: Mapping[str, Any] | None) -> Binding:
        if not binding.implementations:
            return binding
        blockers, functions = list(binding.blockers), []
        for implementation in (each for each in binding.implementations if each.key):
            found = self.graph.bound(binding.name, implementation.key)
            missing = () if found else [diagnose("P302", binding.location, callee=binding.name)]
            blockers += self._blocked.get(implementation.key, missing)
            functions += found
        reached = self.graph.reach(function.key for function in functions)
        for function in reached:
            if function.key not in self._problems:
                self._problems[function.key] = list(self._own_problems(function))
            blockers += self._problems[function.key]
        if binding.role not in ("function", "static"):  # its object is passed apart from the rest
            gives = binding.role == "method" and binding.cpp_result.holds_tensors
            self._note_link(binding, gives and any(self._is_linked(f, None) for f in functions))
            return replace(binding, blockers=tuple(dict.fromkeys(blockers)))
        unwritten = self._unwritten(reached, blockers) if not binding.blockers else ()
        binding = replace(binding, unwritten=unwritten)
        blockers = [] if unwritten else blockers
        runs = [
            interpret(function, binding.parameters, self.graph, self._library, self._changes)
            for function in functions
        ]
        value = _either(result for result, _ in runs)
        results = _results(binding, value)
        linked = v.is_tracked(value) or any(self._is_linked(each, results) for each in functions)
        self._note_link(binding, linked)
        if hint is not None:
            results = apply_hint(binding, results, hint)
        parameters = tuple(
            self._parameter(parameter, index, functions, _either(after[index] for _, after in runs))
            for index, parameter in enumerate(binding.parameters)
        )
        return replace(
            binding,
            parameters=parameters,
            results=results or (),
            blockers=tuple(dict.fromkeys(blockers)),
            changes_state=changes_state(reached),
            draws=any(map(draws, reached)),
            eager=binding.eager
            or _BY_HAND * bool(unwritten and hint is None)
            or _beyond_operators(parameters, results),
        )

    def _unwritten(
        self, reached: Iterable[ir.Function], blockers: Collection[Diagnostic]
    ) -> tuple[str, ...]:
        """The functions that would remove all of these blockers, if someone wrote their bodies."""
        keys = sorted({key for each in reached for key in (each.key, each.origin)} & self._writable)
        return () if set(blockers).difference(*map(self._blocked.__getitem__, keys)) else (*keys,)

    def copies(self, binding: Binding) -> dict[int, int] | None:
        """The results that get an argument's gradient as it is, if torch records no more."""
        keys = (each.key for each in binding.implementations)
        functions = [found for key in keys for found in self.graph.bound(binding.name, key)]
        try:
            return copied_arguments(functions[0], self._recorded) if len(functions) == 1 else None
        except RecursionError:
            return None

    def _note_link(self, binding: Binding, linked: bool) -> None:
        if linked and all(each.device == "any" for each in binding.implementations):
            self.differentiable.add((binding.module, binding.name))
            self.linked.add(binding)

    def complete_constant(self, binding: Binding, hints: Mapping[str, Any]) -> Binding | None:
        """As ``complete``, but None for a binding to which torch gives a gradient."""
        completed = self.complete(binding, hints.get(binding.name))
        return None if (binding.module, binding.name) in self.differentiable else completed

    def _is_linked(self, function: ir.Function, results: Sequence[Result] | None) -> bool:
        """Whether torch records a gradient in a way that the shape analysis steps over."""
        try:
            links = self._recorded.links(function)
        except RecursionError:
            return False
        floats = any(each.kind == "tensor" and not is_whole(each.dtype) for each in results or ())
        return bool(links.stored or (links.result and (floats or results is None)))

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
        shape = of_sort("shape", tensor.shape) if isinstance(tensor, v.Tensor) else None
        resized = any(summary.resizes(index) for summary in summaries)
        resized = resized and shape != Input(parameter.name, "shape", "shape")
        uses = {use for summary in summaries for use in summary.uses_of(index)}
        parameter = with_sharing(parameter, index, functions, uses, self.graph.program)
        return replace(
            parameter, written="written" in uses, resized=resized, shape=shape if resized else None
        )

    def _own_problems(self, function: ir.Function) -> Iterator[Diagnostic]:
        program = self.graph.program
        yield from self._blocked.get(function.origin, ())
        for call in function.calls:
            if len(call.keys) == 1:
                (key,) = call.keys
                yield from self._blocked.get(program.origins.get(key, key), ())
                plain = not (call.receiver or call.constructs or key in self._templates)
                is_torchs = any(each.category == "tensor" for each in (call.type, *call.parameters))
                plain = plain and (is_torchs or not self._links)
                if plain and program.find(key) is None and key not in self._blocked:
                    place = Location(function.location.file, call.line)
                    yield diagnose("P302", place, callee=call.name)


def _beyond_operators(parameters: Sequence[Parameter], results: Sequence[Result] | None) -> str:
    """What only its body tells of the reasons for ``Binding.eager``."""
    for parameter in parameters:
        if parameter.kind == "tensors" and (parameter.written or parameter.resized):
            return f"it writes into the tensors of the list `{parameter.name}`"
    return "the length of the list that it returns depends on its arguments" * (results is None)


def _either(values: Iterable[Value]) -> Value:
    """What holds whichever device's implementation runs."""
    return functools.reduce(lambda a, b: v.pick(None, a, b), list(values) or [None])


def _results(binding: Binding, value: Value) -> tuple[Result, ...] | None:
    """None for a list of unknown length."""
    if binding.returns == "list":
        if not isinstance(value, Items):
            return None
        return tuple(_result(Result("tensor"), item) for item in value.items)
    if binding.returns == "value":
        value = Items((value,))
    return tuple(_result(each, v.part(value, index)) for index, each in enumerate(binding.results))


def _result(result: Result, value: Value) -> Result:
    if result.kind != "tensor":
        return result
    while isinstance(value, v.Maybe):
        result = replace(result, optional=result.optional or value.given != 1)
        if value.given == 0:  # never there, so any shape and dtype will do
            return replace(result, shape=Items((0,)), dtype=DType.FLOAT32)
        value = value.value
    if not isinstance(value, v.Tensor):
        return result
    return replace(result, shape=of_sort("shape", value.shape), dtype=of_sort("dtype", value.dtype))
