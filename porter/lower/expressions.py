"""Evaluates Python expressions to values, emitting the C++ that computes them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from porter.lower import coerce, indexing, library, numbers, sequences, state
from porter.lower.bound import call_binding
from porter.lower.primitives import negate
from porter.lower.scopes import Assigned, Found, Scopes
from porter.lower.tensors import Tensors
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Const,
    Context,
    Definition,
    Form,
    Global,
    Method,
    NotLowerable,
    Open,
    Retype,
    Scalar,
    Seq,
    Slice,
    Table,
    Tensor,
    Value,
    describe,
    freeze,
    type_of,
)
from porter.model.kernel import has_code
from porter.model.operator import ModuleVariable
from porter.model.source import Wrapper
from porter.read.python.source import bound, loaded

SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.LShift: "<<", ast.RShift: ">>",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
_FORMS: dict[type, Form] = {ast.Tuple: "tuple", ast.List: "list", ast.Set: "set"}
Keywords = dict[str, Value]
CONSTANT_OUTPUTS = "non differentiable"  # its place in the context, which no attribute can have


class Expressions:
    """``statements.Interpreter`` completes it with ``invoke`` and ``assign``."""

    def __init__(self, trace: Trace, tensors: Tensors, scopes: Scopes, module: Wrapper) -> None:
        self.trace, self.tensors, self.scopes, self.module = trace, tensors, scopes, module
        self.module_variables: list[ModuleVariable] = []  # those read, each time
        self._importing = False  # the expression runs when its module is imported

    def invoke(self, function: Definition, args: list[Value], keywords: Keywords) -> Value:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Value) -> None:
        raise NotImplementedError

    def evaluate(self, node: ast.expr | None) -> Value:
        if node is None:
            return NONE
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise NotLowerable(f"`{ast.unparse(node):.50}` has no C++ form")
        return self.trace.path.resolve(handler(node))

    def condition(self, node: ast.expr) -> bool | Scalar:
        if isinstance(node, ast.BoolOp):
            return self._connected(isinstance(node.op, ast.And), node.values)
        return coerce.truth(self.trace, self.evaluate(node))

    def branch(self, flag: bool | Scalar, a: Callable[[], Value], b: Callable[[], Value]) -> Value:
        if isinstance(flag, bool):
            return a() if flag else b()
        return self.trace.fork(flag, a, b)

    def _connected(self, conjunction: bool, operands: list[ast.expr]) -> bool | Scalar:
        first = self.condition(operands[0])
        if len(operands) == 1 or first is (not conjunction):
            return first
        if isinstance(first, bool):
            return self._connected(conjunction, operands[1:])
        seen: list[bool | Scalar] = []

        def rest() -> Value:
            seen.append(self._connected(conjunction, operands[1:]))
            return coerce.flag_value(seen[0])

        size = len(self.trace.block)
        go_on = first if conjunction else negate(first)
        joined = self.trace.fork(go_on, rest, lambda: Const(not conjunction))
        if len(self.trace.block) == size and seen:
            joined = numbers.connect(self.trace, "&&" if conjunction else "||", first, seen[0])
        return coerce.truth(self.trace, joined)

    def _Constant(self, node: ast.Constant) -> Value:
        return Const(node.value)

    def _Name(self, node: ast.Name) -> Value:
        if node.id in self.trace.path.variables:
            return self.trace.path.variables[node.id]
        return self._global(self.module, node.id, self.scopes.lookup(self.module, node.id))

    def _global(self, module: Wrapper | None, name: str, found: Found) -> Value:
        """``found`` is what ``name`` in ``module`` stands for."""
        found = self.scopes.followed(found)
        if isinstance(found, Assigned):
            value = self.at_import(found.node, found.module, name)
            if module and module.path and not self._importing:
                self.module_variables += state.watched(module, name, value)
            return value
        if isinstance(found, Definition):
            return found
        origin = found.origin
        if origin.kind == "external":
            return library.constant(origin.module) or found
        return self.scopes.constants.get((origin.module, origin.attribute or ""), found)

    def at_import(self, node: ast.expr, module: Wrapper, name: str) -> Value:
        """The value of a global or a default, which every call shares."""
        function = ast.Lambda(ast.arguments([], [], None, [], [], None, []), node)
        outer, self._importing, size = self._importing, True, len(self.trace.block)
        try:
            value = self.invoke(Definition(function, module), [], {})
        finally:
            self._importing = outer
        if has_code(tuple(self.trace.block[size:])):
            raise NotLowerable(f"`{name}` lives on from one call to the next", state.PASS_IT)
        freeze(value)
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        owner = self.trace.present(self.evaluate(node.value))
        return self.trace.each(owner, lambda side: self._attribute(side, node.attr))

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Global):
            module = self.scopes.modules.get(owner.origin.module)
            return self._global(module, name, self.scopes.member(owner.origin, name))
        if isinstance(owner, Context):
            if name in self.trace.path.context:
                return self.trace.path.context[name]
            if name == "needs_input_grad":
                return Seq(tuple(self.trace.needs.values()))
            if name == "saved_variables":
                return self._attribute(owner, "saved_tensors")
            return Method(owner, name)
        if isinstance(owner, Definition) and isinstance(owner.node, ast.ClassDef):
            if name == "apply":
                raise NotLowerable(f"it calls `{owner.node.name}.apply`, which records a graph")
            for member in owner.node.body:
                if isinstance(member, ast.FunctionDef) and member.name == name:
                    return Definition(member, owner.module)
            if (node := self.scopes.class_constant(owner.node, name)) is None:
                raise NotLowerable(f"`{owner.node.name}.{name}` is no static method or constant")
            value = self.at_import(node, owner.module, path := f"{owner.node.name}.{name}")
            if owner.module.path and not self._importing:
                self.module_variables += state.watched(owner.module, path, value)
            return value
        if isinstance(owner, Scalar) and owner.type == "place":
            return library.device_attribute(owner, name)
        if isinstance(owner, Seq | Table | Const) or type_of(owner) in ("ints", "int_or_ints"):
            return Method(owner, name)
        if isinstance(owner, Open | Scalar) and name in ("lower", "upper", "strip"):
            raise NotLowerable(f"the string method `{name}` has no C++ form")
        return self.tensors.attribute(coerce.as_tensor(self.trace, owner), name)

    def _Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> Value:
        value, form = self._spread(node.elts), _FORMS[type(node)]
        if isinstance(value, Seq):
            return self.trace.sequence(value.items, form)
        if form == "set":
            raise NotLowerable("a set has a length that is known only at run time")
        return replace(coerce.as_ints(self.trace, value), form=form)

    _List = _Set = _Tuple

    def _spread(self, nodes: list[ast.expr]) -> Value:
        """A sequence, which is of run-time length if a starred part is."""
        result: Value = Seq(())
        for node in nodes:
            if isinstance(node, ast.Starred):
                part = self.trace.present(self.evaluate(node.value))
                if isinstance(part, Seq):
                    part = Seq(coerce.as_items(self.trace, part))
                else:
                    part = coerce.as_ints(self.trace, part)
            else:
                part = Seq((self.evaluate(node),))
            empty = result == Seq(())
            result = part if empty else numbers.arithmetic(self.trace, "+", result, part)
        return result

    def _Dict(self, node: ast.Dict) -> Value:
        keys = [self.evaluate(key) if key else Seq(()) for key in node.keys]
        if not all(isinstance(key, Const) for key in keys):
            raise NotLowerable("a dict has keys that are not constants")
        values = map(self.evaluate, node.values)
        return Table(tuple({k.value: v for k, v in zip(keys, values, strict=True)}.items()))  # type: ignore[union-attr]

    def _Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Value:
        defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
        if loaded(defaults) & set(self.trace.path.variables):
            raise NotLowerable("the default of an inner function is a variable")
        return Definition(node, self.module, self.trace.frame)

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        if len(node.generators) != 1 or any(isinstance(n, ast.Lambda) for n in ast.walk(node)):
            raise NotLowerable("a comprehension is nested")
        loop, outer, items = node.generators[0], dict(self.trace.path.variables), []
        inner = [each.node for each in outer.values() if isinstance(each, Definition)]
        if loaded(inner) & set(bound(loop.target)):
            raise NotLowerable("a comprehension hides a variable that an inner function reads")
        for member in coerce.as_items(self.trace, self.evaluate(loop.iter)):
            self.assign(loop.target, member)
            keep = [self.condition(test) for test in loop.ifs]
            if not all(isinstance(flag, bool) for flag in keep):
                raise NotLowerable("a comprehension filters on a run-time value")
            if all(keep):
                items.append(self.evaluate(node.elt))
        self.trace.path.variables = outer
        return self.trace.sequence(items, "list" if isinstance(node, ast.ListComp) else "iterator")

    _GeneratorExp = _ListComp

    def _IfExp(self, node: ast.IfExp) -> Value:
        flag = self.condition(node.test)
        return self.branch(
            flag, lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse)
        )

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        first = self.evaluate(node.values[0])
        others = ast.BoolOp(node.op, node.values[1:]) if node.values[2:] else node.values[1]
        sides = [lambda: self.evaluate(others), lambda: first]
        flag = coerce.truth(self.trace, first)
        return self.branch(flag, *(sides if isinstance(node.op, ast.And) else sides[::-1]))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return numbers.logical_not(coerce.flag_value(self.condition(node.operand)))
        value = self.trace.present(self.evaluate(node.operand))
        if isinstance(node.op, ast.UAdd) and isinstance(value, Tensor):
            return value
        if isinstance(node.op, ast.Invert):
            return self.tensors.call("bitwise_not", [coerce.as_tensor(self.trace, value)], {})
        if isinstance(value, Tensor):
            return self.tensors.call("neg", [value], {}, method=True)
        sign = Const(1 if isinstance(node.op, ast.UAdd) else -1)
        return numbers.arithmetic(self.trace, "*", sign, value)

    def _BinOp(self, node: ast.BinOp) -> Value:
        left = self.evaluate(node.left)
        return self.binary(SYMBOLS[type(node.op)], left, self.evaluate(node.right))

    def binary(self, symbol: str, left: Value, right: Value) -> Value:
        left, right = self.trace.present(left), self.trace.present(right)
        if isinstance(left, Tensor) or isinstance(right, Tensor) or symbol == "@":
            return self.tensors.binary(symbol, left, right)
        return numbers.arithmetic(self.trace, symbol, left, right)

    def _Compare(self, node: ast.Compare) -> Value:
        values = [self.evaluate(operand) for operand in (node.left, *node.comparators)]
        results = list(map(self._compare, node.ops, values, values[1:]))
        if len(results) == 1:
            return results[0]
        return numbers.connect(self.trace, "&&", *(coerce.truth(self.trace, x) for x in results))

    def _compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(kind, ast.Is | ast.IsNot):
            if right == NONE:
                same = coerce.is_none(self.trace, left)
            elif isinstance(right, Const) and isinstance(right.value, bool):
                same = self.trace.each(left, lambda side: self._is_flag(side, right))
            else:
                raise NotLowerable("`is` compares objects")
            return same if isinstance(kind, ast.Is) else numbers.logical_not(same)
        if isinstance(kind, ast.In | ast.NotIn):
            among = replace(right, form="tuple") if isinstance(right, Seq) else right  # or a set
            members = coerce.as_items(self.trace, among)
            equal = [numbers.compare(self.trace, "==", left, member) for member in members]
            same = numbers.connect(self.trace, "||", *(coerce.truth(self.trace, x) for x in equal))
            return same if isinstance(kind, ast.In) else numbers.logical_not(same)
        if NONE not in (left, right) and Tensor in (type(left), type(right)):
            return self.tensors.binary(SYMBOLS[type(kind)], left, right)
        return numbers.compare(self.trace, SYMBOLS[type(kind)], left, right)

    def _is_flag(self, value: Value, flag: Const) -> Value:
        """``value is True``, or ``is False``."""
        if isinstance(value, Const):
            return Const(value.value is flag.value)
        if not isinstance(value, Open | Scalar):
            return Const(False)
        truth = coerce.as_flag(self.trace, value)
        assert isinstance(value, Scalar)
        self.trace.ask(value, "bool")
        if value.type != "bool" and not value.given:
            raise NotLowerable("`is` compares objects")
        return numbers.compare(self.trace, "==", truth, flag)

    def _Slice(self, node: ast.Slice) -> Value:
        return Slice(*map(self.evaluate, (node.lower, node.upper, node.step)))

    def _Subscript(self, node: ast.Subscript) -> Value:
        owner, key = self.trace.present(self.evaluate(node.value)), self.evaluate(node.slice)
        if isinstance(owner, Open):
            raise Retype("tensor" if isinstance(key, Seq | Tensor) else "ints", owner.name)
        if isinstance(owner, Tensor):
            return indexing.get(self.tensors, owner, key)
        return self.trace.each(owner, lambda side: sequences.subscript(self.trace, side, key))

    def _Call(self, node: ast.Call) -> Value:
        function = self.trace.present(self.evaluate(node.func))
        spread = self._spread(node.args)
        args: list[Value] = list(spread.items) if isinstance(spread, Seq) else [spread]
        if not isinstance(spread, Seq) and not library.takes_sizes(function):
            raise NotLowerable("a sequence of run-time length is spread into a call")
        if any(keyword.arg is None for keyword in node.keywords):
            raise NotLowerable("a call passes **keywords")
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        return self.trace.each(function, lambda side: self.call(side, args, keywords))

    def call(self, function: Value, args: list[Value], keywords: Keywords) -> Value:
        if isinstance(function, Definition):
            return self.invoke(function, args, keywords)
        if isinstance(function, Method):
            if isinstance(function.owner, Tensor):
                return self.tensors.method(function.owner, function.name, args, keywords)
            if isinstance(function.owner, Context):
                return self._context_call(function.name, args)
            return sequences.method(self.trace, function.owner, function.name, args)
        if not isinstance(function, Global):
            raise NotLowerable(f"{describe(function)} is called")
        origin = function.origin
        binding = self.scopes.bindings.get((origin.module, origin.attribute or ""))
        if binding is not None:
            return call_binding(self.trace, binding, args, keywords)
        if origin.module == "builtins.map" and len(args) == 2:
            members = coerce.as_items(self.trace, args[1])
            return Seq(tuple(self.call(args[0], [member], {}) for member in members), "iterator")
        if origin.kind != "external":
            raise NotLowerable(f"`{origin.attribute}` is not a function of the extension")
        if self._importing and (folded := state.folded(origin.module, args)) and not keywords:
            return folded
        return library.call(self.tensors, origin.module, args, keywords)

    def _context_call(self, name: str, args: list[Value]) -> Value:
        context = self.trace.path.context
        if name == "save_for_backward":
            for value in args:
                if isinstance(value, Open):
                    coerce.as_tensor(self.trace, value)
            context["saved_tensors"] = Seq(tuple(args))
        elif name == "mark_non_differentiable":
            context[CONSTANT_OUTPUTS] = Seq(tuple(coerce.as_tensor(self.trace, x) for x in args))
        elif name != "set_materialize_grads" or args != [Const(True)]:
            raise NotLowerable(f"`ctx.{name}` has no counterpart in an operator")
        return NONE
