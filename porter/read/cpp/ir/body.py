"""Converts the statements and expressions of one function."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Set
from dataclasses import replace
from typing import Any, Protocol

from clang.cindex import Cursor, StorageClass, TypeKind
from clang.cindex import CursorKind as K

from porter.model import ir
from porter.read.cpp import cursors
from porter.read.cpp.cursors import children_of, kind_of

_NUMBERS = frozenset(
    {
        K.INTEGER_LITERAL,
        K.FLOATING_LITERAL,
        K.CHARACTER_LITERAL,
        K.CXX_BOOL_LITERAL_EXPR,
        K.CXX_UNARY_EXPR,
        K.SIZE_OF_PACK_EXPR,
    }
)
_CASTS = frozenset(
    {
        K.CSTYLE_CAST_EXPR,
        K.CXX_STATIC_CAST_EXPR,
        K.CXX_DYNAMIC_CAST_EXPR,
        K.CXX_REINTERPRET_CAST_EXPR,
        K.CXX_CONST_CAST_EXPR,
        K.CXX_FUNCTIONAL_CAST_EXPR,
    }
)
_OPERATORS = frozenset({K.BINARY_OPERATOR, K.COMPOUND_ASSIGNMENT_OPERATOR, K.UNARY_OPERATOR})
_WRAPPERS = frozenset({K.UNEXPOSED_EXPR, K.PAREN_EXPR, K.PACK_EXPANSION_EXPR})
_JUMPS = {
    K.BREAK_STMT: ir.Jump("break"),
    K.CONTINUE_STMT: ir.Jump("continue"),
    K.GOTO_STMT: ir.Jump("goto"),
    K.INDIRECT_GOTO_STMT: ir.Jump("goto"),
}
_DEEPEST = 120  # levels of statements and expressions
_BOOL = ir.Type("bool", "bool")


class Unit(Protocol):
    """What a body needs to know of its translation unit."""

    types: cursors.Types

    def is_users(self, cursor: Cursor) -> bool: ...

    def key(self, function: Cursor) -> str: ...

    def add_lambda(self, cursor: Cursor, tree: ir.Lambda) -> None: ...


class BodyReader:
    def __init__(self, unit: Unit, lost: Set[str] = frozenset()) -> None:
        """``lost`` are the names that the function uses where its tree has a gap."""
        self._lost = lost
        self._doubts: ir.Block = ()
        self._unit = unit
        self._types = unit.types
        self._variables: dict[int, ir.Variable] = {}  # by the address of the declaration
        self._names: Counter[str] = Counter()
        self._this = ir.THIS
        self._depth = 0

    def function(
        self, cursor: Cursor, children: list[Cursor]
    ) -> tuple[tuple[ir.Variable, ...], ir.Block]:
        declared = cursors.arguments_of(cursor) or _of_kind(children, K.PARM_DECL)
        parameters = tuple(self._declare(parameter) for parameter in declared)
        if cursor.semantic_parent.kind in cursors.RECORDS:
            own = self._types(cursor.semantic_parent.type)
            self._this = replace(ir.THIS, type=replace(ir.THIS.type, arguments=(own,)))
        this = ir.Operation(self._this.type.arguments[0], "*", (self._this,))
        body: list[ir.Node] = []
        for before, child in zip([cursor, *children], children, strict=False):
            if kind_of(before) == K.MEMBER_REF and _is_expression(child):  # a member initialiser
                member = self._field(this, before.referenced)
                body.append(ir.Operation(member.type, "=", (member, self.expression(child))))
            elif kind_of(child) == K.CALL_EXPR:  # of a base class's constructor
                body.append(ir.Operation(this.type, "=", (this, self.expression(child))))
        return parameters, (*body, *self._statement(children[-1]))

    def global_variable(self, cursor: Cursor) -> ir.Block:
        value = cursors.initializer_of(cursor)
        if value is None:
            return ()
        target = self._global(cursor)
        return (ir.Operation(target.type, "=", (target, self.expression(value))),)

    # Statements

    def _block(self, statements: list[Cursor]) -> ir.Block:
        block = list(self._doubts)
        for statement in statements:
            block += [*self._statement(statement), *self._doubts]
        return tuple(block)

    def _statement(self, cursor: Cursor) -> ir.Block:
        if _is_expression(cursor) or self._depth >= _DEEPEST:
            return (self.expression(cursor),)
        self._depth += 1
        block = self._compound(cursor)
        self._depth -= 1
        return block

    def _compound(self, cursor: Cursor) -> ir.Block:
        kind = kind_of(cursor)
        if kind in _JUMPS:
            return (_JUMPS[kind],)
        if kind == K.VAR_DECL:
            value = cursors.initializer_of(cursor)
            variable = self._declare(cursor)
            static = cursor.storage_class == StorageClass.STATIC and not variable.type.const
            return (ir.Declare(variable, self.expression(value) if value else None, static),)
        if kind != K.UNEXPOSED_DECL and kind.is_declaration():
            return ()
        children = children_of(cursor)
        if kind == K.UNEXPOSED_DECL:
            values = [self.expression(child) for child in children if _is_expression(child)]
            return (ir.Unpack(self._bindings(cursor), values[-1]),) if values else ()
        if kind == K.RETURN_STMT:
            return (ir.Return(self.expression(children[0]) if children else None),)
        if kind == K.IF_STMT:
            return self._if(children)
        if kind == K.FOR_STMT:
            return self._for(children)
        if kind == K.WHILE_STMT:
            first = self._block(children[:-2])
            return (*first, ir.Loop(self.expression(children[-2]), self._block(children[-1:])))
        if kind == K.DO_STMT:
            return (ir.Loop(self.expression(children[1]), self._block(children[:1]), (), True),)
        if kind == K.CXX_FOR_RANGE_STMT:
            each = children[0]
            variables = (self._declare(each),) if each.kind == K.VAR_DECL else self._bindings(each)
            items = self.expression(children[-2])
            return (ir.ForEach(variables, items, self._block(children[-1:])),)
        if kind == K.SWITCH_STMT:
            return self._switch(children)
        if kind == K.CXX_TRY_STMT:  # a handler may run whether or not the body got to its end
            handlers = self._block(children[1:])
            return (*handlers, *self._statement(children[0]), *handlers)
        if kind == K.CXX_CATCH_STMT:
            return (ir.If(ir.Opaque(_BOOL), self._block(children), ()),)
        if kind == K.ASM_STMT:
            return (ir.Opaque(ir.UNKNOWN, self._block(children)),)
        return self._block(children)

    def _if(self, children: list[Cursor]) -> ir.Block:
        at = next((i for i, child in enumerate(children) if _is_expression(child)), None)
        if at is None:
            return (ir.If(ir.Opaque(_BOOL), self._block(children), ()),)
        first, condition = self._block(children[:at]), self.expression(children[at])
        then, otherwise = self._block(children[at + 1 : at + 2]), self._block(children[at + 2 :])
        return (*first, ir.If(condition, then, otherwise))

    def _for(self, children: list[Cursor]) -> ir.Block:
        *head, body = children
        if len(head) == 3:
            first, condition = self._statement(head[0]), self.expression(head[1])
            return (*first, ir.Loop(condition, self._statement(body), self._statement(head[2])))
        # libclang omits the empty clauses without saying which, so each may run at any time.
        first = self._block(_of_kind(head, K.DECL_STMT))
        rest = self._block([clause for clause in head if clause.kind != K.DECL_STMT])
        maybe = ir.If(ir.Opaque(_BOOL), rest, ())
        return (*first, maybe, ir.Loop(ir.Opaque(_BOOL), self._statement(body), (maybe,)))

    def _switch(self, children: list[Cursor]) -> ir.Block:
        first, value, body = self._block(children[:-2]), self.expression(children[-2]), children[-1]
        cases: list[tuple[ir.Expression | None, ir.Block]] = []
        for statement in children_of(body) if body.kind == K.COMPOUND_STMT else [body]:
            while kind_of(statement) in (K.CASE_STMT, K.DEFAULT_STMT):
                *label, statement = children_of(statement)
                cases.append((self.expression(label[0]) if label else None, ()))
            if cases:
                cases[-1] = (cases[-1][0], cases[-1][1] + self._statement(statement))
            else:
                first += self._statement(statement)
        return (*first, ir.Switch(value, tuple(cases)))

    def _declare(self, cursor: Cursor) -> ir.Variable:
        name = cursor.spelling or "unnamed"
        self._names[name] += 1
        count = self._names[name]
        variable = ir.Variable(self._types.of(cursor), f"{name}#{count}" if count > 1 else name)
        self._variables.setdefault(cursor.data[0], variable)
        if name in self._lost:  # between any two statements, anything may be done with it
            anything = ir.Opaque(variable.type, (variable,))
            changed = ir.Operation(variable.type, "=", (variable, anything))
            self._doubts += (anything if variable.type.const else changed,)
        return variable

    def _bindings(self, cursor: Cursor) -> tuple[ir.Variable, ...]:
        return tuple(map(self._declare, _of_kind(children_of(cursor), K.UNEXPOSED_DECL)))

    # Expressions

    def expression(self, cursor: Cursor) -> ir.Expression:
        self._depth += 1
        tree = self._expression(cursor) if self._depth <= _DEEPEST else self._flattened(cursor)
        self._depth -= 1
        return tree

    def _flattened(self, cursor: Cursor) -> ir.Opaque:
        """Code that is nested too deeply to recurse into may do anything with what it names."""
        parts: list[ir.Node] = [self._this, ir.Jump("goto")]
        pending = [cursor]
        for each in pending:
            if kind_of(each) == K.LAMBDA_EXPR:  # it may be a binding
                BodyReader(self._unit).expression(each)
            if kind_of(each) == K.DECL_REF_EXPR and each.referenced is not None:
                parts.append(self._reference(each, self._types.of(each)))
            pending += children_of(each)
        return ir.Opaque(ir.UNKNOWN, tuple(dict.fromkeys(parts)))

    def _expression(self, cursor: Cursor) -> ir.Expression:
        kind = kind_of(cursor)
        type_ = self._types.of(cursor)
        if kind == K.DECL_REF_EXPR:
            return self._reference(cursor, type_)
        if kind == K.CALL_EXPR:
            return self._call(cursor, type_)
        if kind in _NUMBERS:
            return _number(cursor, type_)
        if kind == K.STRING_LITERAL:
            return _string(cursor, type_)
        if kind in (K.CXX_NULL_PTR_LITERAL_EXPR, K.GNU_NULL_EXPR):
            return ir.Constant(type_, None)
        if kind == K.CXX_THIS_EXPR:
            return ir.Variable(type_, ir.THIS.name)
        if kind == K.LAMBDA_EXPR:
            return self._lambda(cursor, type_)
        if kind == K.MEMBER_REF_EXPR:
            return self._member(cursor, type_)
        if kind == K.StmtExpr:
            return ir.Opaque(type_, self._block(children_of(cursor)))
        if kind == K.CXX_THROW_EXPR:
            return ir.Opaque(type_, (ir.Jump("throw"),))
        parts = tuple(map(self.expression, filter(_is_expression, children_of(cursor))))
        if (
            type_.category == "unknown"
            and _is_remnant(cursor)
            and [part.type.category for part in parts] != ["unknown"]
        ):
            return ir.Opaque(type_, parts)
        if kind in _WRAPPERS and len(parts) == 1:
            return _converted(parts[0], type_)
        if kind in _WRAPPERS and not parts:  # a default argument
            return _number(cursor, type_)
        if kind in _OPERATORS:
            return ir.Operation(type_, cursors.operator_of(cursor), parts)
        if kind == K.ARRAY_SUBSCRIPT_EXPR:
            return ir.Operation(type_, "[]", parts)
        if kind == K.CONDITIONAL_OPERATOR:
            return ir.Operation(type_, "?:", parts)
        if kind in _CASTS and parts:
            return ir.Operation(type_, "cast", parts[-1:])
        if kind in (K.INIT_LIST_EXPR, K.CXX_NEW_EXPR, K.CXX_DELETE_EXPR):
            return ir.Braces(type_, parts)
        return ir.Opaque(type_, parts)

    def _reference(self, cursor: Cursor, type_: ir.Type) -> ir.Expression:
        target = cursors.referenced(cursor)
        if target is None:  # a template's parameter, which has its argument below it
            given = [child for child in children_of(cursor) if _is_expression(child)]
            return self.expression(given[-1]) if given else ir.Opaque(type_)
        if target.data[0] in self._variables:
            return self._variables[target.data[0]]
        kind = kind_of(target)
        if kind in cursors.FUNCTIONS:
            users = self._unit.is_users(target)
            return ir.FunctionName(type_, self._unit.key(target) if users else target.spelling)
        if kind in (K.VAR_DECL, K.ENUM_CONSTANT_DECL):
            return self._global(target)
        if kind == K.OVERLOADED_DECL_REF:  # in a template, as in ``auto kernel = scale<T>;``
            options = filter(self._unit.is_users, cursors.overloads_of(target))
            keys = map(self._unit.key, options)
            return ir.Opaque(type_, tuple(ir.FunctionName(type_, key) for key in keys))
        return ir.Opaque(type_)

    def _global(self, declaration: Cursor) -> ir.Global:
        type_ = self._types.of(declaration)
        value = None
        if declaration.kind == K.ENUM_CONSTANT_DECL:
            value = declaration.enum_value
        elif type_.const and type_.category in ("bool", "int", "float"):
            value = cursors.constant_of(declaration)
        name = cursors.qualified_name(declaration)
        return ir.Global(type_, name, value, not self._unit.is_users(declaration))

    def _object(self, access: Cursor) -> ir.Expression:
        """What stands left of the dot or the arrow."""
        parts = [part for part in children_of(access) if _is_expression(part)]
        base = self.expression(parts[0]) if parts else self._this
        if base.type.category in ("pointer", "array"):
            return ir.Operation(base.type.arguments[0], "*", (base,))
        return base

    def _field(self, base: ir.Expression, field: Cursor) -> ir.Member:
        return ir.Member(self._types.of(field), base, *_name_and_owner(field))

    def _member(self, cursor: Cursor, type_: ir.Type) -> ir.Expression:
        target = cursors.referenced(cursor)
        if target is not None and target.kind == K.FIELD_DECL:
            return self._field(self._object(cursor), target)
        if target is not None and target.kind in (K.VAR_DECL, K.ENUM_CONSTANT_DECL):
            return self._global(target)
        return ir.Member(type_, self._object(cursor), cursors.member_name(cursor))

    def _lambda(self, cursor: Cursor, type_: ir.Type) -> ir.Lambda:
        children = children_of(cursor)
        parameters = tuple(self._declare(child) for child in _of_kind(children, K.PARM_DECL))
        captures: list[ir.Node] = []
        for child in _of_kind(children, K.VARIABLE_REF):
            if child.referenced.data[0] not in self._variables:  # [name = value]
                captures += self._statement(child.referenced)
        kept = [self._types.of(field) for field in cursor.type.get_fields()]
        copies = any(not each.reference and each.category != "pointer" for each in kept)
        tree = ir.Lambda(type_, parameters, (*captures, *self._statement(children[-1])), copies)
        self._unit.add_lambda(cursor, tree)
        return tree

    def _call(self, cursor: Cursor, type_: ir.Type) -> ir.Expression:
        callee = cursors.referenced(cursor)
        given = cursors.arguments_of(cursor)
        is_library = callee is not None and not self._unit.is_users(callee)
        arguments = [self.expression(x) for x in given if not (is_library and _is_default(x))]
        # Cursors for one expression can differ in their parent, so the nodes are compared.
        nodes = {argument.data[1] for argument in given}
        others = (c for c in children_of(cursor) if _is_expression(c) and c.data[1] not in nodes)
        head = next(others, None)
        if head is not None and _is_remnant(head):
            return ir.Opaque(type_, (self.expression(head), *arguments))
        while head is not None and kind_of(head) in _WRAPPERS and (inner := children_of(head)):
            head = inner[0]
        call = ir.Call(type_, "", tuple(arguments), line=cursors.line_of(cursor))
        if callee is not None and kind_of(callee) == K.CONSTRUCTOR:
            if arguments and (callee.is_copy_constructor() or callee.is_move_constructor()):
                return arguments[0]
            return replace(self._signed(call, callee), constructs=True)
        if head is None:
            return ir.Braces(type_, call.arguments)
        direct = kind_of(head) in (K.DECL_REF_EXPR, K.MEMBER_REF_EXPR)
        named = cursors.referenced(head) if direct else None
        if named is not None and kind_of(named) in cursors.FUNCTIONS:
            return self._resolved(call, named, head)
        return self._unresolved(call, head)

    def _signed(self, call: ir.Call, callee: Cursor) -> ir.Call:
        keys = (self._unit.key(callee),) if self._unit.is_users(callee) else ()
        parameters = tuple(map(self._types.of, cursors.arguments_of(callee)))
        return replace(call, keys=keys, parameters=parameters, **_declared(callee))

    def _resolved(self, call: ir.Call, callee: Cursor, head: Cursor) -> ir.Expression:
        if self._types(callee.result_type).reference:
            call = replace(call, type=replace(call.type, reference=True))
        if cursors.is_lambda_call(callee) and call.arguments:
            return ir.Call(
                call.type, "", call.arguments[1:], target=call.arguments[0], line=call.line
            )
        call = self._signed(call, callee)
        if call.name == "std::get" and cursors.is_number_argument(callee, 0):
            call = replace(call, index=callee.get_template_argument_value(0))
        if callee.is_static_method():
            call = replace(call, owner=self._types(callee.semantic_parent.type))
        is_method = callee.kind != K.FUNCTION_DECL and not callee.is_static_method()
        if is_method and head.kind == K.MEMBER_REF_EXPR:
            return replace(call, receiver=self._object(head))
        symbol = callee.spelling.removeprefix("operator")
        if symbol != callee.spelling and not (symbol[0].isalnum() or symbol[0] in "_ "):
            if symbol == "()" and (not call.keys or call.arguments[0].type.category == "function"):
                target, *rest = call.arguments
                return ir.Call(call.type, "", tuple(rest), target=target, line=call.line)
            if not call.keys or (symbol == "=" and callee.is_default_method()):
                return ir.Operation(call.type, symbol, call.arguments, overloaded=True)
        if is_method and call.arguments:
            return replace(call, receiver=call.arguments[0], arguments=call.arguments[1:])
        return call

    def _unresolved(self, call: ir.Call, head: Cursor) -> ir.Expression:
        """A call of a function pointer, or one that depends on a template's parameters."""
        references = _of_kind(children_of(head), K.OVERLOADED_DECL_REF)
        if head.kind == K.DECL_REF_EXPR and references:
            options = cursors.overloads_of(references[0])
            keys = tuple(self._unit.key(one) for one in options if self._unit.is_users(one))
            name = cursors.qualified_name(options[0]) if options else references[0].spelling
            return replace(call, name=name, keys=keys)
        target = self.expression(head)
        if isinstance(target, ir.Member) and not target.owner:
            return replace(call, name=target.name, receiver=target.base)
        declared = tuple(map(self._types, cursors.parameters_of(head.type)))
        return replace(call, target=target, parameters=declared)


@cursors.remembered
def _name_and_owner(field: Cursor) -> tuple[str, str]:
    return field.spelling, cursors.owner_name(field.semantic_parent)


@cursors.remembered
def _declared(callee: Cursor) -> dict[str, Any]:
    """What each ``ir.Call`` of it records."""
    return {
        "name": cursors.qualified_name(callee),
        "const": callee.is_const_method(),
        "virtual": callee.is_virtual_method(),
        "declared_at": cursors.line_of(callee),
    }


def _is_expression(cursor: Cursor) -> bool:
    return bool(100 <= cursor._kind_id < 200)


def _of_kind(found: list[Cursor], kind: K) -> list[Cursor]:
    return [cursor for cursor in found if kind_of(cursor) == kind]


def _is_remnant(cursor: Cursor) -> bool:
    """Whether it may be what clang kept of an expression with an error."""
    is_unexposed = cursor._kind_id == K.UNEXPOSED_EXPR.value
    return bool(is_unexposed and cursor.type._kind_id == TypeKind.DEPENDENT.value)


def _is_default(cursor: Cursor) -> bool:
    return bool(kind_of(cursor) == K.UNEXPOSED_EXPR and cursor.extent.start.file is None)


def _number(cursor: Cursor, type_: ir.Type) -> ir.Expression:
    value = cursors.constant_of(cursor) if type_.category in ("bool", "int", "float") else None
    if value is None:
        return ir.Opaque(type_)
    return ir.Constant(type_, bool(value) if type_.category == "bool" else value)


def _string(cursor: Cursor, type_: ir.Type) -> ir.Expression:
    try:
        return ir.Constant(type_, ast.literal_eval("b" + cursor.spelling).decode())
    except (SyntaxError, ValueError):
        return ir.Opaque(type_)


def _converted(value: ir.Expression, type_: ir.Type) -> ir.Expression:
    """Keeps the implicit conversions that change a number."""
    before, after = value.type.category, type_.category
    if before != after and {before, after} <= {"bool", "int", "float"}:
        return ir.Operation(type_, "cast", (value,))
    return value
