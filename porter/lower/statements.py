"""Follows Python statements: branches become C++ branches, loops are unrolled, calls inlined."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Sequence
from dataclasses import dataclass, replace

from porter.lower import coerce, indexing
from porter.lower.expressions import SYMBOLS, Expressions, Keywords
from porter.lower.values import (
    NONE,
    Const,
    Context,
    Definition,
    Frame,
    NotLowerable,
    Open,
    Raised,
    Scalar,
    Seq,
    Tensor,
    Value,
    freeze,
    map_members,
    members_of,
    type_of,
)
from porter.model.kernel import Comment

_MOST_STEPS = 5000
_DEEPEST_CALL = 12
_TRANSPARENT_DECORATORS = ("staticmethod", "torch.jit.script", "torch.no_grad")
_GRAPH_SWITCHES = ("torch.no_grad", "torch.cuda.device", "torch.cuda.device_of")


@dataclass(frozen=True)
class _Bind:
    """The start of one turn of an unrolled loop."""

    target: ast.expr
    value: Value


Step = ast.stmt | _Bind


class Interpreter(Expressions):
    _steps = 0
    _depth = 0
    in_backward = False
    _commented = 0  # the last line of the current function whose comment has been passed

    def invoke(self, function: Definition, args: list[Value], keywords: Keywords) -> Value:
        node = function.node
        if isinstance(node, ast.ClassDef):
            raise NotLowerable(f"it creates a `{node.name}` object")
        for decorator in getattr(node, "decorator_list", ()) if self._depth else ():
            if self.scopes.dotted(function.module, decorator) not in _TRANSPARENT_DECORATORS:
                raise NotLowerable(f"it calls a function under `@{ast.unparse(decorator)}`")
        if self._depth > _DEEPEST_CALL:
            raise NotLowerable("its calls are recursive")
        trace, caller = self.trace, self.trace.frame
        caller.variables = trace.path.variables
        seen = function.frame.variables if function.frame else {}
        if seen is None:
            raise NotLowerable("an inner function outlives the call that made it")
        outer = self.module, self._commented, trace.line
        trace.frame = frame = Frame(caller)
        trace.path.variables = dict(seen)
        self.module, self._commented = function.module, getattr(node, "lineno", 0) - 1
        self._depth += 1
        try:
            trace.path.variables.update(self._bind(node.args, args, keywords))
            value = (
                self.evaluate(node.body) if isinstance(node, ast.Lambda) else self.run(node.body)
            )
        except NotLowerable as error:
            error.line = error.line if self._depth == 1 else 0
            raise
        finally:
            self._depth -= 1
            frame.variables = None if trace.path.variables else {}
            trace.frame, trace.path.variables = caller, caller.variables
            self.module, self._commented, trace.line = outer
        for made in members_of(value):
            if isinstance(made, Seq) and made.identity and made.identity.owner is frame:
                made.identity.owner = caller
        return value

    def _bind(self, signature: ast.arguments, args: list[Value], keywords: Keywords) -> Keywords:
        names = [argument.arg for argument in signature.posonlyargs + signature.args]
        bound = dict(zip(names, args, strict=False))
        if signature.vararg:
            bound[signature.vararg.arg] = Seq(tuple(args[len(names) :]))
        only = [argument.arg for argument in signature.kwonlyargs]
        defaults = dict(zip(names[::-1], signature.defaults[::-1], strict=False))
        defaults |= {n: d for n, d in zip(only, signature.kw_defaults, strict=True) if d}
        missing = set(names + only) - set(bound) - set(keywords)
        surplus = len(args) > len(names) and not signature.vararg
        if surplus or missing - set(defaults) or set(keywords) - set(names + only):
            raise NotLowerable("a call does not match the function's parameters")
        for value in (*args, *keywords.values()):
            if isinstance(value, Seq) and value.form == "iterator":
                raise NotLowerable("a function is passed an iterator, which can be read only once")
        given = {
            name: self.at_import(defaults[name], self.module, name) for name in sorted(missing)
        }
        return bound | keywords | given

    def run(self, steps: Sequence[Step]) -> Value:
        """Follows the steps to their end, or to a ``return``, whose value is the result."""
        for position, step in enumerate(steps):
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise NotLowerable("it is too long to unroll")
            if isinstance(step, _Bind):
                self.assign(step.target, step.value)
                continue
            try:
                self._keep_comments(step)
                self.trace.line = step.lineno
                rest = steps[position + 1 :]
                if isinstance(step, ast.Return):
                    return self.evaluate(step.value)
                if isinstance(step, ast.For | ast.With):
                    return self.run([*self._unrolled(step), *rest])
                if isinstance(step, ast.If) and any(
                    isinstance(inner, ast.Return) for inner in ast.walk(step)
                ):
                    return self._if(step, rest)
                self._simple(step)
            except NotLowerable as error:
                error.line = error.line or step.lineno
                raise
        return NONE

    def _keep_comments(self, step: ast.stmt) -> None:
        last = step.lineno if hasattr(step, "body") else step.end_lineno or step.lineno
        comments = self.scopes.comments(self.module)
        for line in range(self._commented + 1, last + 1):
            if comments.get(line):
                self.trace.block.append(Comment(None, line, text=comments[line]))
        self._commented = max(self._commented, last)

    def _if(self, step: ast.If, rest: Sequence[Step] = ()) -> Value:
        return self.branch(
            self.condition(step.test),
            lambda: self.run([*step.body, *rest]),
            lambda: self.run([*step.orelse, *rest]),
        )

    def _unrolled(self, step: ast.For | ast.With) -> list[Step]:
        if isinstance(step, ast.With):
            for item in step.items:
                name = self.scopes.dotted(self.module, item.context_expr)
                if name not in _GRAPH_SWITCHES or item.optional_vars:
                    raise NotLowerable(f"`with {name}` has no C++ form")
            return list(step.body)
        turns: list[Step] = []
        members = self.evaluate(step.iter)
        freeze(members)  # the loop would see a change
        for member in coerce.as_items(self.trace, members):
            turns += [_Bind(step.target, member), *step.body]
        return [*turns, *step.orelse]

    def _simple(self, step: ast.stmt) -> None:
        if isinstance(step, ast.If):
            self._if(step)
        elif isinstance(step, ast.Assign):
            value = self.evaluate(step.value)
            for target in step.targets:
                self.assign(target, value)
                if isinstance(target, ast.Name):
                    value = self.trace.path.variables[target.id]
        elif isinstance(step, ast.AnnAssign) and step.value:
            self.assign(step.target, self.evaluate(step.value))
        elif isinstance(step, ast.AugAssign):
            self._update(step)
        elif isinstance(step, ast.Assert):
            self._assert(step)
        elif isinstance(step, ast.Raise):
            raise Raised(_exception(step.exc))
        elif isinstance(step, ast.Expr):
            self._expression(step.value)
        elif isinstance(step, ast.FunctionDef) and not step.decorator_list:
            self.trace.path.variables[step.name] = self._Lambda(step)
        elif not isinstance(step, ast.Pass) and not _deletes_names(step):
            raise NotLowerable(f"`{ast.unparse(step).splitlines()[0]:.50}` has no C++ form")

    def _assert(self, step: ast.Assert) -> None:
        flag = self.condition(step.test)
        message = f"(AssertionError) {_message(step.msg) if step.msg else ast.unparse(step.test)}"
        if flag is False:
            raise Raised(message)
        if isinstance(flag, Scalar):
            self.trace.check(flag, message)

    def _expression(self, node: ast.expr) -> None:
        match node:
            case ast.Call(ast.Attribute(ast.Name(name), "append"), [member]) if isinstance(
                owner := self.trace.path.variables.get(name), Seq
            ):
                self._change(owner, (*owner.items, self.evaluate(member)))
            case _:
                self.evaluate(node)

    def _change(self, old: Seq, items: tuple[Value, ...]) -> Seq:
        """Changes a list in place, wherever it is held."""
        if not old.identity or old.identity.owner is not self.trace.frame:
            raise NotLowerable("a list changes while a caller, a loop or a later call holds it")
        new = replace(old, items=items)

        def changed(value: Value) -> Value:
            return new if isinstance(value, Seq) and value.identity is old.identity else value

        for scope in (self.trace.path.variables, self.trace.path.context):
            scope.update({name: map_members(value, changed) for name, value in scope.items()})
        return new

    def _update(self, step: ast.AugAssign) -> None:
        symbol = SYMBOLS[type(step.op)]
        target, operand = self.trace.present(self.evaluate(step.target)), self.evaluate(step.value)
        if not isinstance(target, Tensor):
            self.assign(step.target, self._updated(target, self.binary(symbol, target, operand)))
            return
        self.tensors.binary(symbol, target, operand, in_place=True)
        if isinstance(step.target, ast.Subscript):
            owner = self.evaluate(step.target.value)
            if isinstance(owner, Tensor) and target.storage != owner.storage:
                self.assign(step.target, target)  # the subscript gave a copy

    def _updated(self, old: Value, new: Value) -> Value:
        """``+=`` changes a list in place, and makes a new tuple or number."""
        if isinstance(old, Seq) and isinstance(new, Seq) and old.form not in ("tuple", "size"):
            return self._change(old, new.items)
        form = old.form if isinstance(old, Seq | Scalar) and type_of(old) == "ints" else "tuple"
        if form in ("tuple", "size"):
            return new
        names = sum(each == old for each in self.trace.held())
        if form is None or names > 1 or self._depth > 1:
            raise NotLowerable("a list that has another name changes in place")
        return new

    def assign(self, target: ast.expr, value: Value) -> None:
        path = self.trace.path
        if isinstance(target, ast.Name):
            path.variables[target.id] = self.trace.named(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            if any(isinstance(part, ast.Starred) for part in target.elts):
                raise NotLowerable("a starred name is assigned")
            members = coerce.as_items(self.trace, value, len(target.elts))
            if any(isinstance(part, ast.Subscript) for part in target.elts):
                freeze(Seq(members))  # a later target would get a list as it was before
            for part, member in zip(target.elts, members, strict=True):
                self.assign(part, member)
        elif isinstance(target, ast.Attribute) and self.evaluate(target.value) == Context():
            if self.in_backward and target.attr in path.context and value != NONE:
                raise NotLowerable(f"`backward` changes `ctx.{target.attr}` for its next call")
            self.trace.path.context[target.attr] = self.trace.named(target.attr, value)
        elif isinstance(target, ast.Subscript):
            self._store(self.evaluate(target.value), self.evaluate(target.slice), value)
        else:
            raise NotLowerable(f"`{ast.unparse(target):.50}` is assigned")

    def _store(self, owner: Value, key: Value, value: Value) -> None:
        if isinstance(owner, Seq) and isinstance(key, Const) and isinstance(key.value, int):
            if not -len(owner.items) <= key.value < len(owner.items):
                raise Raised("index out of range")
            items = list(owner.items)
            items[key.value] = value
            self._change(owner, tuple(items))
        elif isinstance(owner, Open) or isinstance(self.trace.present(owner), Tensor):
            indexing.put(self.tensors, coerce.as_tensor(self.trace, owner), key, value)
        else:
            raise NotLowerable("an element of a run-time sequence is assigned")


def _deletes_names(step: ast.stmt) -> bool:
    return isinstance(step, ast.Delete) and not any(
        isinstance(part, ast.Subscript) for part in ast.walk(step)
    )


def _exception(node: ast.expr | None) -> str:
    """A message that starts with a built-in exception's name is raised as that one."""
    name = getattr(node.func if isinstance(node, ast.Call) else node, "id", "")
    named = name.endswith("Error") and name != "RuntimeError" and hasattr(builtins, name)
    return f"({name}) " * named + _message(node)


def _message(node: ast.expr | None) -> str:
    """The text of an exception, with any fields left as they are written."""
    if isinstance(node, ast.Call) and node.args:
        return _message(getattr(node.func, "value", None) if _is_format(node) else node.args[0])
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_message, node.values))
    if isinstance(node, ast.FormattedValue):
        return f"<{ast.unparse(node.value)}>"
    return ast.unparse(node) if node else "error"


def _is_format(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr == "format"
