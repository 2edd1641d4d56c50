"""The parameters of a ``forward``: their types, so far as known, and place in the operator."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Choice,
    Const,
    Ints,
    NotLowerable,
    Open,
    Retype,
    Scalar,
    Storage,
    Tensor,
    Value,
)
from porter.model.operator import Attribute, Input


@dataclass
class Typing:
    """What the attempts so far have shown. Python declares no types, so uses decide them."""

    names: list[str]
    tensors: set[str]  # they get a gradient or have methods called, so are tensors where in doubt
    numeric: set[str]  # a default, an annotation or a caller says that they are numbers
    kinds: dict[str, str] = field(default_factory=dict)
    guessed: set[str] = field(default_factory=set)
    optional: set[str] = field(default_factory=set)

    def learn(self, lesson: Retype) -> None:
        before = (dict(self.kinds), set(self.guessed), set(self.optional))
        for name in lesson.parameters:
            if lesson.kind == "optional":
                self.optional.add(name)
            elif name in self.kinds and name not in self.guessed:
                continue
            else:
                doubt = lesson.guess or lesson.kind == "ints"
                tensor = doubt and name in self.tensors - self.numeric
                self.kinds[name] = "tensor" if tensor else lesson.kind
                self.guessed.discard(name)
                self.guessed.update([name] * (lesson.guess and not tensor))
        if before == (self.kinds, self.guessed, self.optional):
            raise NotLowerable(f"`{min(lesson.parameters)}` is used as values of different types")


def read_typing(
    forward: ast.FunctionDef, skip: int, backward: ast.FunctionDef | None, calls: list[list[bool]]
) -> Typing:
    """``calls`` says, for each known call of ``apply``, which arguments are surely numbers."""
    signature = forward.args
    if signature.vararg or signature.kwarg or signature.kwonlyargs:
        raise NotLowerable("`forward` takes a variable number of arguments")
    names = [argument.arg for argument in signature.posonlyargs + signature.args][skip:]
    typing = Typing(names, set(), numeric_parameters(forward))
    for argument in signature.posonlyargs + signature.args:
        if argument.annotation and re.fullmatch(
            r"(\w+\.)*\w*Tensor", ast.unparse(argument.annotation)
        ):
            typing.tensors.add(argument.arg)
    for call in calls:
        typing.numeric |= {name for name, number in zip(names, call, strict=False) if number}
    for name, default in zip(names[::-1], signature.defaults[::-1], strict=False):
        if _is_none(default):
            typing.optional.add(name)
    for node in ast.walk(forward):
        if isinstance(node, ast.Attribute) and not hasattr([], node.attr) and node.attr != "numel":
            owner = node.value.value if isinstance(node.value, ast.Subscript) else node.value
            typing.tensors.add(getattr(owner, "id", ""))
    for node in ast.walk(backward) if backward else ():
        if isinstance(node, ast.Return) and node.value:
            slots = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
            pairs = zip(names, slots, strict=False)
            typing.tensors |= {name for name, slot in pairs if not _is_none(slot)}
    return typing


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_number(node: ast.expr) -> bool:
    """Whether an expression is made of nothing but number literals."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)]
    return all(
        isinstance(part, ast.BinOp | ast.UnaryOp)
        or (isinstance(part, ast.Constant) and isinstance(part.value, int | float))
        for part in parts
    )


def numeric_parameters(function: ast.FunctionDef) -> set[str]:
    arguments = function.args.posonlyargs + function.args.args
    defaults = zip(arguments[::-1], function.args.defaults[::-1], strict=False)
    return {argument.arg for argument, default in defaults if is_number(default)} | {
        argument.arg
        for argument in arguments
        if getattr(argument.annotation, "id", "") in ("int", "float", "bool")
    }


@dataclass
class Signature:
    values: list[Value] = field(default_factory=list)
    inputs: list[Input] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)


def declare(trace: Trace, typing: Typing) -> Signature:
    signature = Signature()
    for name in typing.names:
        kind = typing.kinds.get(name)
        optional = name in typing.optional
        code = trace.names.fresh(name)
        value = _value(name, code, kind, name in typing.guessed) if kind else Open(name, optional)
        trace.needs[name] = Const(False) if kind else Open(name)
        if isinstance(value, Tensor):
            signature.inputs.append(Input(code, name, optional))
            trace.inputs[name] = value
            needs = trace.names.fresh(f"{code}_needed")
            signature.attributes.append(Attribute(needs, name, "bool", "needs_grad"))
            trace.needs[name] = _flag(needs)
        elif kind == "tensors":
            signature.inputs.append(Input(code, name, is_list=True))
        elif kind:
            encoding = "double" if kind == "float" else kind
            signature.attributes.append(Attribute(code, name, encoding, optional=optional))  # type: ignore[arg-type]
        if optional:
            given = trace.names.fresh(f"has_{code}")
            signature.attributes.append(Attribute(given, name, "bool", "given"))
            value = Choice(_flag(given), value, NONE)
        else:
            trace.parameters[code] = name
        signature.values.append(value)
    trace.autocast = _flag(trace.names.fresh("in_autocast"))
    signature.attributes.append(Attribute(trace.autocast.code, "", "bool", "autocast"))
    return signature


def _flag(code: str) -> Scalar:
    return Scalar("bool", code, f"${{{code}}}")


def _value(name: str, code: str, kind: str, guessed: bool) -> Value:
    if kind == "tensor":
        shape, dtype = f"${{{code}.shape}}", f"${{{code}.dtype}}"
        return Tensor(code, shape, dtype, (Storage(name),), dense=True, repeatable=True)
    if kind in ("ints", "int_or_ints"):
        return Ints(code, f"${{{code}}}", or_int=kind == "int_or_ints")
    return Scalar(kind, code, f"${{{code}}}", guessed=frozenset([name] * guessed))  # type: ignore[arg-type]
