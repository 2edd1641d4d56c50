"""Gives each autograd function its form in the port."""

from __future__ import annotations

from collections.abc import Mapping

import libcst as cst

from porter.emit.python.kinds import dotted
from porter.emit.python.rewrite import Report, code

_AUTOGRAD_METHODS = ("forward", "backward", "setup_context", "jvp", "vmap")


def shape_classes(module: cst.Module, lowered: Mapping[str, str], report: Report) -> cst.Module:
    """A lowered class only calls its operator, and every class loses its ONNX ``symbolic``.

    Whatever stays is the same node as before, so its position can still be looked up.
    """
    body = [
        _shaped(node, lowered.get(node.name.value), report)
        if isinstance(node, cst.ClassDef)
        else node
        for node in module.body
    ]
    return module.with_changes(body=body)


def _shaped(node: cst.ClassDef, function: str | None, report: Report) -> cst.ClassDef:
    methods = {s.name.value: s for s in node.body.body if isinstance(s, cst.FunctionDef)}
    if "forward" not in methods:
        return node
    dropped = set(_AUTOGRAD_METHODS if function else ())
    if "symbolic" in methods and methods["symbolic"].decorators:
        effect = "the port exports with paddle.jit.save"
        report("P505", methods["symbolic"].name, name="symbolic", effect=effect)
        dropped.add("symbolic")
    body: list[cst.CSTNode] = []
    for statement in node.body.body:
        name = statement.name.value if isinstance(statement, cst.FunctionDef) else ""
        if function and name == "forward":
            body.append(_apply(methods[name], function, "setup_context" not in methods))
        elif name not in dropped:
            body.append(statement)
    if isinstance(body[0], cst.FunctionDef) and body[0] is not node.body.body[0]:
        comments = [line for line in body[0].leading_lines if line.comment]
        body[0] = body[0].with_changes(leading_lines=comments)
    node = node.with_changes(body=node.body.with_changes(body=body))
    bare = cst.MaybeSentinel.DEFAULT
    return node.with_changes(bases=(), lpar=bare, rpar=bare) if function else node


def _apply(forward: cst.FunctionDef, function: str, has_context: bool) -> cst.FunctionDef:
    parameters = forward.params
    named = list(parameters.params[has_context:])
    arguments = [parameter.name.value for parameter in named]
    if isinstance(parameters.star_arg, cst.Param):
        arguments.append(f"*{parameters.star_arg.name.value}")
    arguments += [parameter.name.value for parameter in parameters.kwonly_params]
    joined = _laid_out(arguments, 76 - len(function))
    body = [cst.parse_statement(f"return _ops.{function}({joined})")]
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
