"""The types of a ``forward``'s parameters, which Python does not declare.

Uses suggest a type for each, and lowering tries that one. It then stands if it is known: from
``porter.toml``, from an annotation, or because the original fails on any other. Else the port
guards it on each call, and runs the function as a PyLayer where the guard fails.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from porter.lower.scopes import Scopes
from porter.lower.trace import Trace
from porter.lower.values import NotLowerable, Retype, Untyped
from porter.model.op import SCHEMA_TYPES, Type

_COVERS: dict[Type, tuple[Type, ...]] = {  # the annotations all of whose values a type carries
    "int": ("bool",),
    "number": ("bool", "int"),
    "int_or_ints": ("int", "ints"),
}
WORDS = {kind: word for word, kind in reversed(SCHEMA_TYPES.items())}
_CONTAINERS = {"List", "list", "Tuple", "tuple", "Sequence"}


@dataclass
class Typing:
    names: list[str]
    kinds: dict[str, Type] = field(default_factory=dict)  # of this attempt
    optional: set[str] = field(default_factory=set)
    declared: set[str] = field(default_factory=set)  # their kinds are given
    tentative: set[str] = field(default_factory=set)  # flags and numbers that a use may retype
    annotated: dict[str, ast.expr] = field(default_factory=dict)
    tensors: set[str] = field(default_factory=set)  # tried as tensors where the uses leave doubt
    numeric: set[str] = field(default_factory=set)  # a default or a caller gives them numbers

    def learn(self, lesson: Retype) -> None:
        before = (dict(self.kinds), set(self.optional))
        for name in lesson.parameters:
            is_list = (self.kinds.get(name), lesson.kind) == ("ints", "tensor")
            if lesson.kind == "optional":
                self.optional.add(name)
            elif (
                name not in self.kinds
                or name in self.tentative
                or (is_list and name not in self.declared)
            ):
                doubt = lesson.kind in ("bool", "number", "ints")
                is_number = name in self.numeric or self.annotation(name) in (
                    "bool",
                    "int",
                    "number",
                )
                kind = "tensor" if doubt and name in self.tensors and not is_number else lesson.kind
                self.kinds[name] = kind
                self.tentative.discard(name)
                self.tentative.update([name] * (kind in ("bool", "number")))
        if before == (self.kinds, self.optional):
            raise NotLowerable(f"`{min(lesson.parameters)}` is used as values of different types")

    def annotation(self, name: str) -> Type | None:
        words = set(re.findall(r"\w+", ast.unparse(self.annotated.get(name, ast.Name("")))))
        if words & {"Optional", "None"} and name not in self.optional:
            return None
        words -= {"Optional", "None", "Union", "typing", "torch"}
        if words & _CONTAINERS or words == {"Size"}:
            lists: dict[str, Type] = {"int": "ints", "Size": "ints", "float": "doubles"}
            return lists.get(" ".join(words - _CONTAINERS))
        if words and words <= {"bool", "int", "float"}:
            return "number" if "float" in words else "int" if "int" in words else "bool"
        is_tensor = words and all(word.endswith("Tensor") for word in words)
        return "tensor" if is_tensor else "string" if words == {"str"} else None

    def guards(self, trace: Trace, name: str) -> tuple[str, ...]:
        """What each call must check of a parameter, in the words of torch's schemas."""
        kind = self.kinds.get(name)
        if kind is None or name in self.declared:
            return ()
        parts = [part for part in trace.parts if part[0] == name] or [(name, None)]
        known = kind == "bool" or all(map(trace.path.proves, parts))  # any value has a truth
        known = known or self.annotation(name) in (kind, *_COVERS.get(kind, ()))
        if not known and name in trace.scaled - self.numeric:
            raise Untyped(name, "float")
        words = sorted(trace.asked[name]) or [WORDS[kind]] * (not known)
        return tuple(word + "?" * (name in self.optional) for word in words)


def read_typing(
    methods: Mapping[str, ast.FunctionDef], declared: Mapping[str, str], numeric: Iterable[int]
) -> Typing:
    """``numeric`` are the positions at which some call of ``apply`` passes a number."""
    forward, signature = methods["forward"], methods["forward"].args
    if signature.vararg or signature.kwarg or signature.kwonlyargs:
        raise NotLowerable("`forward` takes a variable number of arguments")
    arguments = parameters_of(methods)
    names = [argument.arg for argument in arguments]
    typing = Typing(names, annotated={a.arg: a.annotation for a in arguments if a.annotation})
    for name, word in ((name, declared[name]) for name in names if name in declared):
        typing.kinds[name] = SCHEMA_TYPES[word.removesuffix("?")]
        typing.declared.add(name)
        typing.optional.update([name] * word.endswith("?"))
    typing.numeric = {name for position, name in enumerate(names) if position in numeric}
    for name, default in zip(names[::-1], signature.defaults[::-1], strict=False):
        typing.optional.update([name] * _is_none(default))
        typing.numeric.update([name] * _is_number(default))
    typing.tensors = {name for name in names if typing.annotation(name) == "tensor"}
    for node in ast.walk(forward):
        if isinstance(node, ast.Attribute) and not hasattr([], node.attr) and node.attr != "numel":
            owner = node.value.value if isinstance(node.value, ast.Subscript) else node.value
            typing.tensors.add(getattr(owner, "id", ""))
    for node in ast.walk(methods["backward"]) if "backward" in methods else ():
        if isinstance(node, ast.Return) and node.value:
            slots = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
            pairs = zip(names, slots, strict=False)
            typing.tensors |= {name for name, slot in pairs if not _is_none(slot)}
    return typing


def parameters_of(methods: Mapping[str, ast.FunctionDef]) -> list[ast.arg]:
    signature = methods["forward"].args
    return (signature.posonlyargs + signature.args)["setup_context" not in methods :]


def numeric_positions(scopes: Scopes, name: str) -> set[int]:
    """Where the calls of a class's ``apply`` pass what is surely a number."""
    found: set[int] = set()
    for use in scopes.uses[name]:
        call, caller = scopes.parent(use), scopes.function_around(use)
        if not (
            caller and isinstance(call, ast.Call) and ast.unparse(call.func) == f"{name}.apply"
        ):
            continue
        arguments = caller.args.posonlyargs + caller.args.args
        defaults = zip(arguments[::-1], caller.args.defaults[::-1], strict=False)
        numbers = {argument.arg for argument, default in defaults if _is_number(default)}
        numbers |= {
            a.arg for a in arguments if getattr(a.annotation, "id", "") in ("int", "float", "bool")
        }
        given = enumerate(call.args)
        found |= {i for i, a in given if _is_number(a) or getattr(a, "id", "") in numbers}
    return found


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _is_number(node: ast.expr) -> bool:
    """Whether an expression is made of nothing but number literals."""
    return all(
        isinstance(part, ast.BinOp | ast.UnaryOp)
        or (isinstance(part, ast.Constant) and isinstance(part.value, int | float))
        for part in ast.walk(node)
        if isinstance(part, ast.expr)
    )
