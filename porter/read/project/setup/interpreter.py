"""Evaluates a build script's syntax tree to find the extensions that it declares.

The script never runs. Only the operations of ``values`` have a result; all others give
``UNKNOWN``. A condition that cannot be decided is recorded, and the caller says which way it goes.
"""

from __future__ import annotations

import ast
import contextlib
import re
from collections import ChainMap
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError
from porter.read.limits import MAX_SCRIPT_CALL_DEPTH, MAX_SCRIPT_STEPS, MAX_SCRIPT_VALUE
from porter.read.project.setup.modules import INSTALLED, find_module, parse_script
from porter.read.project.setup.objects import (
    DECLARATIONS,
    Bound,
    Class,
    Declaration,
    Function,
    Instance,
    Place,
    Scope,
    member,
)
from porter.read.project.setup.values import (
    OPERATORS,
    UNKNOWN,
    WIDE_FORMAT,
    Machine,
    Method,
    Opened,
    OverLimit,
    Ref,
    ScriptRaise,
    known,
    weight,
)

_MAX_IMPORT_DEPTH = 2
_FAILURES = (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError)


class _Jump(Exception):
    """``return``, ``break`` or ``continue``."""

    def __init__(self, statement: ast.stmt, value: Any = None) -> None:
        self.statement, self.value = statement, value


class Interpreter:
    def __init__(self, machine: Machine, assumed_true: Collection[Place] = ()) -> None:
        self.machine = machine
        self.declarations: list[Declaration] = []
        self.setup: dict[str, Any] = {}  # the keywords of setup()
        self.undecided: dict[Place, None] = {}
        self._assumed_true = assumed_true
        self._functions: list[Function] = []
        self._modules: dict[Path, Scope] = {}
        self._steps = self._calls = self._tries = 0
        self._importing = 0
        self._as_main = True

    def run(self, path: Path, tree: ast.Module, *, as_main: bool) -> None:
        """Evaluates the module. Unless ``as_main``, also the functions that load lazily."""
        scope = ChainMap({"__file__": path.as_posix(), "__name__": "__main__" if as_main else ""})
        self._as_main = as_main
        with contextlib.suppress(ScriptRaise, _Jump):
            self._block(tree.body, scope)
        for function in [] if as_main else list(self._functions):
            if not function.called and re.search(r"load|\.cpp|\.cu\b", ast.unparse(function.node)):
                with contextlib.suppress(ScriptRaise):
                    self._call_unasked(function)

    def _call_unasked(self, function: Function) -> None:
        callee: Any = function
        if function.owner and isinstance(function.node, ast.FunctionDef):
            callee = member(self._instance(function.owner, [], {}), function.node.name)
        if not function.called and isinstance(callee, (Function, Bound)):
            self._call(callee, [], {}, (Path(), 0))

    def _step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MAX_SCRIPT_STEPS:
            raise OverLimit

    def _block(self, body: list[ast.stmt], scope: Scope) -> None:
        for statement in body:
            self._step()
            with contextlib.suppress(*_FAILURES):
                self._statement(statement, scope)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Expr(value):
                self._value(value, scope)
            case ast.Assign(targets, value):
                result = self._value(value, scope)
                for target in targets:
                    self._assign(target, result, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value, scope), scope)
            case ast.AugAssign(target, op, value):
                left = self._value(target, scope)
                result = self._binary(op, left, self._value(value, scope))
                if isinstance(left, list) and isinstance(result, list):
                    left[:] = result
                else:
                    self._assign(target, result, scope)
            case ast.If(test, body, orelse):
                self._block(body if self._truth(test, scope) else orelse, scope)
            case ast.For(target, iterable, body, orelse):
                for item in self._items(self._value(iterable, scope)):
                    self._assign(target, item, scope)
                    try:
                        self._block(body, scope)
                    except _Jump as jump:
                        if isinstance(jump.statement, ast.Return):
                            raise
                        if isinstance(jump.statement, ast.Break):
                            return
                self._block(orelse, scope)
            case ast.With(items, body):
                for entered in items:
                    if entered.optional_vars:
                        file = self._value(entered.context_expr, scope)
                        file = file if isinstance(file, Opened) else UNKNOWN
                        self._assign(entered.optional_vars, file, scope)
                self._block(body, scope)
            case ast.Try():
                self._try(node, scope)
            case ast.FunctionDef(name=function):
                scope[function] = self._define(node, scope)
            case ast.ClassDef(name=kind):
                scope[kind] = self._class(node, scope)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.Return(value):
                raise _Jump(node, value and self._value(value, scope))
            case ast.Break() | ast.Continue():
                raise _Jump(node)
            case ast.Raise():
                raise ScriptRaise
            case ast.Global(names):
                scope["<global>"] = {*scope.maps[0].get("<global>", ()), *names}
            case ast.While() | ast.Match():
                for child in ast.walk(node):
                    if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
                        scope[child.id] = UNKNOWN

    def _class(self, node: ast.ClassDef, scope: Scope) -> Class:
        bases = [base.members for base in self._values(node.bases, scope) if type(base) is Class]
        inner = scope.new_child()
        self._block(node.body, inner)
        made = Class(dict(ChainMap(inner.maps[0], *bases)), dict(ChainMap(*bases)))
        for method in inner.maps[0].values():
            if isinstance(method, Function) and method.scope is inner:
                method.scope, method.owner = scope, made
        return made

    def _instance(self, kind: Class, args: list[Any], named: dict[str, Any]) -> Instance:
        made = Instance(kind)
        if isinstance(start := member(made, "__init__"), Bound):
            self._call_function(start.function, [made, *args], named)
        return made

    def _try(self, node: ast.Try, scope: Scope) -> None:
        self._tries += 1
        try:
            self._block(node.body, scope)
            rest = node.orelse
        except ScriptRaise:
            if not node.handlers:
                raise
            rest = node.handlers[0].body
        finally:
            self._tries -= 1
        self._block(rest + node.finalbody, scope)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                scope[alias.asname or name] = self._module(name, 0, scope)
                continue
            module = self._module(node.module or alias.name, node.level, scope, alias.name)
            if alias.name != "*":
                value = self._attribute(module, alias.name) if node.module else module
                inner = f"{node.module}.{alias.name}"
                if isinstance(value, Ref) and node.module and self._file(inner, node.level, scope):
                    value = self._module(inner, node.level, scope)
                scope[alias.asname or alias.name] = value
            elif isinstance(module, Ref):
                for full in (*DECLARATIONS, "setuptools.setup"):
                    if full.rpartition(".")[0] == module.name:
                        scope[full.rpartition(".")[2]] = Ref(full)

    def _file(self, name: str, level: int, scope: Scope) -> Path | None:
        return find_module(name, level, Path(scope["__file__"]), self.machine.folder)

    def _module(self, name: str, level: int, scope: Scope, wanted: str = "*") -> Any:
        """A helper module is evaluated, and so are its own; theirs are not."""
        if not level and name.partition(".")[0] in INSTALLED:
            return Ref(name)
        path = self._file(name, level, scope)
        if path and path not in self._modules and self._importing < _MAX_IMPORT_DEPTH:
            self._modules[path] = ChainMap({"__file__": path.as_posix(), "__name__": name})
            self._importing += 1
            with contextlib.suppress(PorterError, ScriptRaise, _Jump):
                self._block(parse_script(path).body, self._modules[path])
            self._importing -= 1
        if path and path in self._modules:
            return self._modules[path]
        if self._tries and not self._file(f"{name}.{wanted}", level, scope):
            raise ScriptRaise  # an optional package, or an extension that is not built yet
        return Ref(name)

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                is_global = name in scope.maps[0].get("<global>", ())
                scope.maps[-1 if is_global else 0][name] = value
            case ast.Tuple(elements) | ast.List(elements):
                fits = isinstance(value, (list, tuple)) and len(value) == len(elements)
                for index, element in enumerate(elements):
                    self._assign(element, value[index] if fits else UNKNOWN, scope)
            case ast.Starred(rest):
                self._assign(rest, UNKNOWN, scope)
            case ast.Subscript(container, key):
                if isinstance(items := self._value(container, scope), (list, dict)):
                    items[self._value(key, scope)] = value
                    known(items)
                elif items == Ref("os.environ"):
                    self.machine.stored[self._value(key, scope)] = value
            case ast.Attribute(owner, name):
                match self._value(owner, scope):
                    case Declaration(_, table) | Instance(_, table) | Class(table):
                        table[name] = value

    def _truth(self, node: ast.expr, scope: Scope) -> bool:
        value = self._value(node, scope)
        if not isinstance(value, (Ref, Method, Instance)):
            return bool(value)
        place = (Path(scope["__file__"]), node.lineno)
        self.undecided[place] = None
        return place in self._assumed_true

    def _items(self, value: Any) -> list[Any]:
        if not isinstance(value, (list, tuple, str, dict, set)):
            return [UNKNOWN]
        self._step(len(value))
        return sorted(value, key=str) if isinstance(value, set) else list(value)

    def _values(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self._items(self._value(node.value, scope))
            else:
                values.append(self._value(node, scope))
        return values

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        self._step()
        try:
            value = self._expression(node, scope)
        except _FAILURES:
            return UNKNOWN
        if not isinstance(node, ast.Name):
            self._step(weight(value))
        return value

    def _expression(self, node: ast.expr, scope: Scope) -> Any:
        def value(child: ast.expr | None) -> Any:
            return child and self._value(child, scope)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope.get(name, Ref(name))
            case ast.Attribute(owner, name):
                return self._attribute(value(owner), name)
            case ast.List(items):
                return self._values(items, scope)
            case ast.Tuple(items):
                return tuple(self._values(items, scope))
            case ast.Set(items):
                return set(self._values(items, scope))
            case ast.Dict(keys, values):
                pairs = zip(keys, map(value, values), strict=True)
                return dict(ChainMap(*[{value(k): v} if k else v for k, v in pairs][::-1]))
            case ast.JoinedStr(pieces):
                return "".join(self._values(pieces, scope))
            case ast.FormattedValue(inner, -1 | 115, None):
                return self.machine.call("str", [value(inner)], {})
            case ast.FormattedValue(inner, -1, spec):
                template = Method("{:" + value(spec) + "}", "format")
                return self.machine.call_method(template, [value(inner)], {})
            case ast.BinOp(left, op, right):
                return self._binary(op, value(left), value(right))
            case ast.Compare(left, ops, rights):
                operands = self._values([left, *rights], scope)
                results = list(map(self._binary, ops, operands, operands[1:]))
                return UNKNOWN if UNKNOWN in results else all(results)
            case ast.BoolOp(op, operands):
                undecided = False
                for operand in operands:
                    if isinstance(result := value(operand), Ref):
                        undecided = True
                    elif bool(result) == isinstance(op, ast.Or):
                        return result
                return UNKNOWN if undecided else result
            case ast.UnaryOp(ast.Not(), operand):
                return UNKNOWN if isinstance(result := value(operand), Ref) else not result
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.IfExp(test, body, orelse):
                return value(body if self._truth(test, scope) else orelse)
            case ast.NamedExpr(target, inner):
                self._assign(target, result := value(inner), scope)
                return result
            case ast.Subscript(owner, ast.Slice(lower, upper, step)):
                return value(owner)[value(lower) : value(upper) : value(step)]
            case ast.Subscript(owner, key):
                if (container := value(owner)) == Ref("os.environ"):
                    return self._variable(value(key))
                return container[value(key)]
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self._value(item, inner) for inner in self._loop(loops, scope.new_child())]
            case ast.DictComp(key, item, loops):
                scopes = self._loop(loops, scope.new_child())
                return {self._value(key, inner): self._value(item, inner) for inner in scopes}
            case ast.Lambda():
                return self._define(node, scope)
            case ast.Call(ast.Name("super")):
                owner, receiver = scope["<method>"]
                return Instance(Class(owner.inherited, {}), receiver.attributes)
            case ast.Call(function, args, keywords):
                callee, positional = value(function), self._values(args, scope)
                named: dict[str, Any] = {}
                for keyword in keywords:
                    given = value(keyword.value)
                    if keyword.arg or isinstance(given, dict):
                        named.update({keyword.arg: given} if keyword.arg else given)
                place = Path(scope["__file__"]), node.lineno
                result = self._call(callee, positional, named, place)
                if isinstance(result, Declaration) and result.place == place:
                    result.given = {name: scope[name] for name in scope.get("<parameters>", ())}
                return result
        return UNKNOWN

    def _variable(self, name: str) -> Any:
        """``os.environ[name]``. A module may catch the error, to give it a value."""
        setting = self.machine.getenv(name, UNKNOWN)
        is_unset = setting == UNKNOWN and name not in self.machine.environment
        if is_unset and self._tries and not self._as_main:
            raise ScriptRaise
        return setting

    def _loop(self, loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        if not loops:
            yield scope
            return
        for item in self._items(self._value(loops[0].iter, scope)):
            self._assign(loops[0].target, item, scope)
            if item == UNKNOWN or all(self._truth(test, scope) for test in loops[0].ifs):
                yield from self._loop(loops[1:], scope)

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ChainMap):
            return owner.get(name, UNKNOWN)
        if isinstance(owner, Declaration):
            return owner.arguments.setdefault(name, [])
        if not isinstance(owner, (Class, Instance)):
            return self.machine.attribute(owner, name)
        found = member(owner, name)
        is_property = isinstance(found, Bound) and found.function.is_a("property")
        return self._call_function(found.function, [owner], {}) if is_property else found

    def _binary(self, op: ast.AST, left: Any, right: Any) -> Any:
        self._step(weight([left, right]))
        if isinstance(op, ast.Add) and list in (type(left), type(right)):
            return self._items(left) + self._items(right)
        if isinstance(op, (ast.In, ast.NotIn)) and right == Ref("os.environ"):
            return (self.machine.getenv(left) is None) == isinstance(op, ast.NotIn)
        if isinstance(left, Ref) or isinstance(right, Ref) or type(op) not in OPERATORS:
            return UNKNOWN
        if isinstance(op, ast.Mod) and (not known(right) or WIDE_FORMAT.search(str(left))):
            return UNKNOWN
        if isinstance(op, ast.Mult):
            for items, count in ((left, right), (right, left)):
                if isinstance(items, (str, list, tuple)) and len(items) * count > MAX_SCRIPT_VALUE:
                    raise OverLimit
        try:
            return OPERATORS[type(op)](left, right)
        except _FAILURES:
            return UNKNOWN

    def _define(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Function:
        spec = node.args
        pairs = [
            *zip(reversed(spec.posonlyargs + spec.args), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        defaults = {name.arg: self._value(default, scope) for name, default in pairs if default}
        self._functions.append(Function(node, scope, defaults))
        return self._functions[-1]

    def _call(self, callee: Any, args: list[Any], named: dict[str, Any], place: Place) -> Any:
        if isinstance(callee, Function):
            return self._call_function(callee, args, named)
        if isinstance(callee, Bound):
            return self._call_function(callee.function, [callee.receiver, *args], named)
        if isinstance(callee, Class):
            return self._instance(callee, args, named)
        if isinstance(callee, Method):
            return self.machine.call_method(callee, args, named)
        if not isinstance(callee, Ref):
            return UNKNOWN
        if callee.name in DECLARATIONS:
            arguments = dict(zip(DECLARATIONS[callee.name], args, strict=False)) | named
            self.declarations.append(Declaration(callee.name.rpartition(".")[2], arguments, place))
            return self.declarations[-1]
        if callee.name in ("setuptools.setup", "distutils.core.setup"):
            self.setup = named
        if callee.name in ("map", "filter"):
            items = self._items(args[1])
            results = [self._call(args[0], [x], {}, place) if args[0] else x for x in items]
            kept = [item for item, keep in zip(items, results, strict=True) if keep]
            return results if callee.name == "map" else kept
        return self.machine.call(callee.name, args, named)

    def _call_function(self, function: Function, args: list[Any], named: dict[str, Any]) -> Any:
        if self._calls >= MAX_SCRIPT_CALL_DEPTH:
            return UNKNOWN
        function.called = True
        spec = function.node.args
        positional = [name.arg for name in spec.posonlyargs + spec.args]
        names = positional + [name.arg for name in spec.kwonlyargs]
        given = function.defaults | dict(zip(positional, args, strict=False)) | named
        scope = function.scope.new_child({name: given.get(name, UNKNOWN) for name in names})
        if function.owner and args:
            scope["<method>"] = function.owner, args[0]
        if spec.vararg:
            scope[spec.vararg.arg] = tuple(args[len(positional) :])
        if spec.kwarg:
            scope[spec.kwarg.arg] = {key: item for key, item in named.items() if key not in names}
        scope["<parameters>"] = names
        self._calls += 1
        try:
            if isinstance(function.node, ast.Lambda):
                return self._value(function.node.body, scope)
            self._block(function.node.body, scope)
        except _Jump as jump:
            return jump.value
        finally:
            self._calls -= 1
        is_generator = any(isinstance(node, ast.Yield) for node in ast.walk(function.node))
        return UNKNOWN if is_generator else None
