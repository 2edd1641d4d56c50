"""Gives each autograd function its form in the port."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import libcst as cst

from porter.emit.python.kinds import dotted
from porter.emit.python.rewrite import Report, code
from porter.model.operator import Operator

_AUTOGRAD_METHODS = ("forward", "backward", "setup_context", "jvp", "vmap")


def shape_classes(
    module: cst.Module, lowered: Mapping[str, Operator], report: Report
) -> cst.Module:
    """A lowered class only calls its operator, and every class loses its ONNX ``symbolic``.

    Whatever stays is the same node as before, so its position can still be looked up.
    """
    body: list[cst.CSTNode] = []
    for node in module.body:
        is_class = isinstance(node, cst.ClassDef)
        body += _shaped(node, lowered.get(node.name.value), report) if is_class else [node]  # type: ignore[arg-type,union-attr]
    return module.with_changes(body=body)


def _shaped(node: cst.ClassDef, operator: Operator | None, report: Report) -> list[cst.ClassDef]:
    """The class. Where its operator has guards, the PyLayer behind them follows it."""
    methods = {s.name.value: s for s in node.body.body if isinstance(s, cst.FunctionDef)}
    if "forward" not in methods:
        return [node]
    dropped = set(_AUTOGRAD_METHODS if operator else ())
    if "symbolic" in methods and methods["symbolic"].decorators:
        effect = "the port exports with paddle.jit.save"
        report("P505", methods["symbolic"].name, name="symbolic", effect=effect)
        dropped.add("symbolic")
    general = f"_{node.name.value.lstrip('_')}ForOtherTypes"
    body: list[cst.CSTNode] = []
    for statement in node.body.body:
        name = statement.name.value if isinstance(statement, cst.FunctionDef) else ""
        if operator and name == "forward":
            body.append(_apply(methods[name], operator, general, "setup_context" not in methods))
        elif name not in dropped:
            body.append(statement)
    shaped = _with_body(node, body)
    if operator is None:
        return [shaped]
    bare = cst.MaybeSentinel.DEFAULT
    shaped = shaped.with_changes(bases=(), lpar=bare, rpar=bare)
    layer = _with_body(
        node, [method for name, method in methods.items() if name in _AUTOGRAD_METHODS]
    )
    layer = layer.with_changes(
        name=cst.Name(general), decorators=(), leading_lines=[cst.EmptyLine()] * 2
    )
    return [shaped, layer] if operator.guarded else [shaped]


def _with_body(node: cst.ClassDef, body: list[Any]) -> cst.ClassDef:
    if isinstance(body[0], cst.FunctionDef) and body[0] is not node.body.body[0]:
        comments = [line for line in body[0].leading_lines if line.comment]
        body[0] = body[0].with_changes(leading_lines=comments)
    return node.with_changes(body=node.body.with_changes(body=body))


def _apply(
    forward: cst.FunctionDef, operator: Operator, general: str, has_context: bool
) -> cst.FunctionDef:
    parameters, function = forward.params, operator.python_name
    named = list(parameters.params[has_context:])
    arguments = [parameter.name.value for parameter in named]
    if isinstance(parameters.star_arg, cst.Param):
        arguments.append(f"*{parameters.star_arg.name.value}")
    arguments += [parameter.name.value for parameter in parameters.kwonly_params]
    joined = _laid_out(arguments, 76 - len(function))
    body = [cst.parse_statement(f"return _ops.{function}({joined})")]
    if tests := [
        f'_compat.has_type({a.name}, "{word}")' for a in operator.guarded for word in a.guards
    ]:
        test = " and ".join(tests)
        test = test if len(test) <= 80 else "\n    " + "\n    and ".join(tests) + "\n"
        test = f"({test})" if tests[1:] else test
        call = _laid_out(arguments, 70 - len(general)).replace("\n", "\n    ")
        body.insert(0, cst.parse_statement(f"if not {test}:\n    return {general}.apply({call})"))
    if forward.get_docstring() is not None and isinstance(forward.body, cst.IndentedBlock):
        body.insert(0, forward.body.body[0])  # type: ignore[arg-type]
    texts = [code(p.with_changes(comma=cst.MaybeSentinel.DEFAULT)).strip() for p in named]
    if named and arguments == [p.name.value for p in named] and "#" not in code(parameters):
        header = cst.parse_statement(f"def apply({_laid_out(texts, 80)}): pass")
        header = cst.ensure_type(header, cst.FunctionDef)
        forward = forward.with_changes(whitespace_before_params=header.whitespace_before_params)
        named = list(header.params.params)
    static = [d for d in forward.decorators if dotted(d.decorator) == "staticmethod"]
    return forward.with_changes(
        name=cst.Name("apply"),
        params=parameters.with_changes(params=named),
        decorators=static or [cst.Decorator(cst.Name("staticmethod"))],
        body=cst.IndentedBlock(body),
    )


def _laid_out(items: list[str], room: int) -> str:
    joined = ", ".join(items)
    return joined if len(joined) <= room else "".join(f"\n    {item}," for item in items) + "\n"
