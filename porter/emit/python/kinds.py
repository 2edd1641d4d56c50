"""What an expression is known to hold, so that code on plain values is left alone.

Only literals, annotations and the results of known functions count. A default value or the name of
a parameter says nothing, because a caller may pass a tensor all the same.
"""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Literal

import libcst as cst

from porter.model.source import Origin

Kind = Literal["number", "sizes", "plain", "foreign", "tensor", "unknown"]
"""``sizes`` is a tuple of numbers. ``foreign`` is another library's object, such as a NumPy array,
which is no tensor but can be an operand of one. ``plain`` is any other thing that is no tensor.
"""
NO_TENSOR = ("number", "sizes", "plain", "foreign")

_NUMBER_CALLS = {"len", "int", "float", "bool"}
_PLAIN_CALLS = {"str", "repr", "list", "tuple", "dict", "set", "sorted", "super", "type", "open"}
_NUMBER_MEMBERS = {"dim", "ndim", "ndimension", "numel", "nelement", "item", "element_size"}
_PLAIN_MEMBERS = {"device", "dtype", "tolist", "format", "join", "lower", "upper"}
_TYPES: dict[str, Kind] = {
    **dict.fromkeys(("int", "float", "bool"), "number"),
    **dict.fromkeys(("str", "list", "tuple", "dict", "List", "Tuple", "Dict"), "plain"),
    "ndarray": "foreign",
    "Tensor": "tensor",
}
_SIZE_METHODS = {"view", "reshape", "expand", "new_zeros", "new_empty", "new_ones"}
_SIZE_CALLS = {"range", "torch.zeros", "torch.empty", "torch.ones"}
_TENSOR_METHODS = {"contiguous", "float", "double", "long", "unsqueeze", "clone", "permute"}
_NO_TENSOR_FUNCTIONS = (  # how their names begin
    "max", "min", "sort", "topk", "split", "chunk", "where", "nonzero", "is_", "mesh", "un", "get_",
    "are_", "load", "compile", "aminmax", "cummax", "cummin", "median", "kthvalue", "std_mean",
    "var_mean", "svd", "tensor_split", "atleast", "broadcast_shapes", "broadcast_tensors", "numel",
    "result_type", "promote_types", "initial_seed",
)  # fmt: skip
_PLAIN_TORCH = {"torch.finfo", "torch.iinfo", "torch.device"}
_LITERALS = (cst.BaseString, cst.BaseDict, cst.BaseSet, cst.BaseComp, cst.Lambda)
_LAYOUT_FIELD = re.compile(r"whitespace|lines|^(header|footer|[lr]par|comma|dot|semicolon)$")


def dotted(node: cst.CSTNode | None) -> str:
    """``a.b.c`` for a chain of attributes on a name; else empty."""
    if isinstance(node, cst.Attribute):
        owner = dotted(node.value)
        return f"{owner}.{node.attr.value}" if owner else ""
    return node.value if isinstance(node, cst.Name) else ""


@functools.cache
def _fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    return tuple(f.name for f in dataclasses.fields(kind) if not _LAYOUT_FIELD.search(f.name))


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    """Without spaces and punctuation. libcst's own list costs a copy of the node."""
    found: list[cst.CSTNode] = []
    for name in _fields(type(node)):
        value = getattr(node, name)
        if isinstance(value, tuple | list):
            found += value
        elif hasattr(value, "visit"):
            found.append(value)
    return found


def walk(node: cst.CSTNode, nested: bool = True) -> Iterator[cst.CSTNode]:
    """What lies below a node; without ``nested``, not inside functions and classes."""
    pending = children(node)[::-1]
    while pending:
        yield (child := pending.pop())
        if nested or not isinstance(child, cst.FunctionDef | cst.ClassDef | cst.Lambda):
            pending += children(child)[::-1]


class Scope:
    """A module, class or function: every value that each of its names is given."""

    def __init__(
        self, node: cst.CSTNode, parent: Scope | None, imports: Mapping[str, Origin]
    ) -> None:
        self.node, self.parent, self.imports = node, parent, imports
        self.values: dict[str, list[tuple[Scope, cst.BaseExpression, bool] | Kind]] = {}
        self.shared: set[str] = set()  # declared global or nonlocal
        self.cleared: set[str] = set()  # set to None somewhere, which ``values`` leaves out
        self._kinds: dict[tuple[Scope, str], Kind] = parent._kinds if parent else {}
        self._rebound: set[str] = parent._rebound if parent else set()  # by an inner function
        self._functions: dict[cst.CSTNode, Scope] = {}
        self.is_function = isinstance(node, cst.FunctionDef | cst.Lambda)
        nodes = list(walk(node, nested=False))
        owners = {dotted(n.value) for n in nodes if isinstance(n, cst.Attribute)}
        for child in nodes:
            if isinstance(child, cst.Param):
                self.values[child.name.value] = [self._parameter(child)]
            elif isinstance(child, cst.Assign):
                for target in child.targets:
                    self._bind(target.target, child.value, False)
            elif isinstance(child, cst.AnnAssign | cst.AugAssign | cst.NamedExpr) and child.value:
                self._bind(child.target, child.value, False)
            elif isinstance(child, cst.For | cst.CompFor):
                self._bind(child.target, child.iter, True)
            elif isinstance(child, cst.WithItem | cst.ExceptHandler):
                alias = child.asname if isinstance(child, cst.WithItem) else child.name
                self.values.setdefault(dotted(alias and alias.name), []).append("unknown")
            elif isinstance(child, cst.Global | cst.Nonlocal):
                self.shared.update(item.name.value for item in child.names)
            elif isinstance(child, cst.FunctionDef | cst.ClassDef):
                self.values.setdefault(child.name.value, []).append("plain")
        for name in set(_used_as_sizes(nodes)) - owners:
            if self.is_function and len(self.values.get(name, ())) == 1:
                self.values[name] = ["number"]
        for child in () if parent else walk(node):
            if isinstance(child, cst.Global | cst.Nonlocal):
                self._rebound.update(item.name.value for item in child.names)
        for child in nodes:  # methods fill in their class's ``self.x`` and ``ctx.x``
            if isinstance(node, cst.ClassDef) and isinstance(child, cst.FunctionDef):
                self.enter(child)

    def enter(self, node: cst.CSTNode) -> Scope:
        if node not in self._functions:
            self._functions[node] = Scope(node, self, self.imports)
        return self._functions[node]

    def _parameter(self, parameter: cst.Param) -> Kind:
        name = parameter.name.value
        owner = self.parent.node if self.parent else None
        bases = [dotted(base.value) for base in getattr(owner, "bases", ())]
        if name == "self" and any(base.rpartition(".")[2] == "Tensor" for base in bases):
            return "unknown"
        if parameter.star in ("*", "**") or name in ("self", "cls", "ctx"):
            return "plain"
        note = parameter.annotation.annotation if parameter.annotation else None
        if isinstance(note, cst.Subscript):
            inner = note.slice[0].slice
            optional = dotted(note.value).endswith("Optional") and isinstance(inner, cst.Index)
            note = inner.value if optional and isinstance(inner, cst.Index) else note.value
        return _TYPES.get(dotted(note).rpartition(".")[2], "unknown")

    def _bind(self, target: cst.BaseExpression, value: cst.BaseExpression, element: bool) -> None:
        if isinstance(target, cst.Tuple | cst.List):
            paired = isinstance(value, cst.Tuple) and len(value.elements) == len(target.elements)
            for index, part in enumerate(target.elements):
                if paired and not element and isinstance(value, cst.Tuple):
                    self._bind(part.value, value.elements[index].value, False)
                elif element or isinstance(part, cst.StarredElement):
                    self._bind(part.value, cst.Ellipsis(), False)
                else:
                    self._bind(part.value, value, True)
        elif dotted(value) == "None":
            self.cleared.add(dotted(target))
        elif name := dotted(target):
            owner = self.parent if name.startswith(("self.", "ctx.")) and self.parent else self
            owner.values.setdefault(name, []).append((self, value, element))

    def _owner(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope:
            visible = scope is self or "." in name or not isinstance(scope.node, cst.ClassDef)
            if visible and name in scope.values and name not in scope.shared:
                return scope
            scope = scope.parent
        return None

    def is_local(self, name: str) -> bool:
        return self.is_function and self._owner(name) is self

    def is_builtin(self, node: cst.Name) -> bool:
        return node.value not in self.imports and self._owner(node.value) is None

    def origin(self, node: cst.CSTNode) -> Origin | None:
        """What a dotted expression refers to, if it starts with an imported name."""
        head, dot, rest = dotted(node).partition(".")
        origin, owner = self.imports.get(head), self._owner(head)
        if origin is None or (owner and owner.parent):
            return None
        if origin.kind == "external":
            return Origin("external", origin.module + dot + rest)
        return origin

    def qualified(self, node: cst.CSTNode) -> str:
        origin = self.origin(node)
        return origin.module if origin and origin.kind == "external" else ""

    def _variable(self, name: str) -> Kind:
        owner = self._owner(name)
        if owner is None:
            return "number" if name in ("True", "False") else "unknown"
        if name in self._rebound:
            return "unknown"
        key = owner, name
        if key not in self._kinds:
            # Start from the first value, so that ``n = n + 1`` sees it, until nothing changes.
            self._kinds[key], settled = "unknown", len(self._kinds) + 1
            first = _held(owner.values[name][0])
            kinds, before = {first}, None
            while kinds != before:
                while len(self._kinds) > settled:  # what rested on the earlier assumption
                    self._kinds.popitem()
                self._kinds[key], before = _join(kinds), set(kinds)
                if self._kinds[key] != "unknown":
                    kinds.update(map(_held, owner.values[name][1:]))
        return self._kinds[key]

    def sources(self, node: cst.BaseExpression) -> list[cst.BaseExpression]:
        """The expressions that are assigned to a variable."""
        owner = self._owner(dotted(node))
        entries = owner.values[dotted(node)] if owner else []
        return [entry[1] for entry in entries if not isinstance(entry, str)]

    def only_value(self, node: cst.BaseExpression) -> cst.BaseExpression | None:
        """The value of a variable that is assigned once."""
        name = node.value if isinstance(node, cst.Name) else ""
        owner = self._owner(name) if name not in ("", *self._rebound, *self.imports) else None
        match owner.values[name] if owner and name not in owner.cleared else []:
            case [(_, value, False)]:
                return value
        return None

    def kind(self, node: cst.BaseExpression) -> Kind:
        if isinstance(node, cst.BaseNumber):
            return "number"
        if isinstance(node, _LITERALS) or dotted(node) == "None":
            return "plain"
        if isinstance(node, cst.Tuple | cst.List):
            kinds = {self.kind(part.value) for part in node.elements}
            return "sizes" if kinds == {"number"} and isinstance(node, cst.Tuple) else "plain"
        if origin := self.origin(node):
            if origin.module in ("math.pi", "math.e", "math.inf", "numpy.pi", "numpy.inf"):
                return "number"
            if origin.kind == "external":
                return "plain" if origin.module.startswith("torch.") else "foreign"
            return "unknown" if origin.attribute or isinstance(node, cst.Attribute) else "plain"
        if isinstance(node, cst.Attribute) and (kind := _member(node.attr.value)):
            return kind
        if name := dotted(node):
            return self._variable(name)
        if isinstance(node, cst.Subscript):
            kind = self.kind(node.value)
            sliced = isinstance(node.slice[0].slice, cst.Slice)
            return kind if sliced and kind != "number" else _element(kind)
        if isinstance(node, cst.UnaryOperation):
            return "number" if isinstance(node.operator, cst.Not) else self.kind(node.expression)
        if isinstance(node, cst.IfExp):
            return _join({self.kind(node.body), self.kind(node.orelse)})
        if isinstance(node, cst.BinaryOperation):
            kinds = {self.kind(node.left), self.kind(node.right)}
            order: tuple[Kind, ...] = ("tensor", "plain", "sizes", "unknown", "foreign", "number")
            kind = next(kind for kind in order if kind in kinds)
            return "plain" if kind == "sizes" and not kinds <= {"sizes", "number"} else kind
        return self._call(node) if isinstance(node, cst.Call) else "unknown"

    def _call(self, node: cst.Call) -> Kind:
        name, full = dotted(node.func), self.qualified(node.func)
        if full.startswith("math.") or name in _NUMBER_CALLS:
            return "number"
        if name == "range" or full.endswith(("._pair", "._triple", "._single", "torch.Size")):
            return "sizes"
        if name in _PLAIN_CALLS or full in _PLAIN_TORCH or full.startswith(("os.", "re.")):
            return "plain"
        if full.startswith("numpy."):
            return "foreign"
        if name in ("min", "max", "abs", "round") and node.args:
            kinds = {self.kind(argument.value) for argument in node.args}
            return "number" if kinds <= {"number", "sizes"} else "unknown"
        if full.startswith("torch.") and full.count(".") == 1:
            other = full[6:].startswith(_NO_TENSOR_FUNCTIONS) or full[6].isupper()
            return "unknown" if other and not full.endswith("Tensor") else "tensor"
        if isinstance(node.func, cst.Attribute):
            method = node.func.attr.value
            if method in ("size", "stride"):
                return "number" if node.args else "sizes"
            if method.startswith("new_") or method in _TENSOR_METHODS:
                return "tensor"
            if method == "numpy":
                return "foreign"
            return _member(method) or "unknown"
        return "unknown"


def _used_as_sizes(nodes: list[cst.CSTNode]) -> Iterator[str]:
    """The names that go into a size, a range or a slice, and so hold whole numbers."""
    pending: list[cst.CSTNode | None] = []
    for node in nodes:
        if isinstance(node, cst.Slice):
            pending += [node.lower, node.upper, node.step]
        elif isinstance(node, cst.Call):
            method = node.func.attr.value if isinstance(node.func, cst.Attribute) else ""
            if method in _SIZE_METHODS or dotted(node.func) in _SIZE_CALLS:
                first = dotted(node.func).startswith(("torch.reshape", "np.", "numpy."))
                pending += [a.value for a in node.args[first:] if not a.keyword]
    while pending:
        part = pending.pop()
        if isinstance(part, cst.Name):
            yield part.value
        elif isinstance(part, cst.BinaryOperation):
            pending += [part.left, part.right]
        elif isinstance(part, cst.Tuple | cst.List):
            pending += [element.value for element in part.elements]


def _held(entry: tuple[Scope, cst.BaseExpression, bool] | Kind) -> Kind:
    if isinstance(entry, str):
        return entry
    scope, value, element = entry
    return _element(scope.kind(value)) if element else scope.kind(value)


def _member(name: str) -> Kind | None:
    if name in _NUMBER_MEMBERS:
        return "number"
    return "sizes" if name == "shape" else "plain" if name in _PLAIN_MEMBERS else None


def _element(kind: Kind) -> Kind:
    # A "number" that is indexed is a pair of numbers, such as a stride.
    return "number" if kind in ("sizes", "number") else "tensor" if kind == "tensor" else "unknown"


def _join(kinds: set[Kind]) -> Kind:
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds == {"number", "sizes"}:
        return "number"
    if kinds & {"tensor", "unknown"}:
        return "unknown"
    return "foreign" if kinds & {"foreign", "number"} else "plain"
