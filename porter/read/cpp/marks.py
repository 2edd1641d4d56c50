"""Records which tokens the compiler resolved to torch's API, across all units."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind

from porter.model.op import Op
from porter.read.cpp import cursors
from porter.read.cpp.cursors import kind_of
from porter.read.cpp.operands import Operand, Operands, leaves_undefined
from porter.read.cpp.parse import BINDINGS_HEADER, RULES_HEADER, file_name, spelled
from porter.read.cpp.sources import Sources
from porter.rules.cpp.row import plain_name
from porter.rules.cpp.table import CppRules

Place = tuple[str, int]  # a file, and an offset in it

_CALLABLE = ("method", "function", "operator")
_MEMBERS = (*cursors.FUNCTIONS, CursorKind.FIELD_DECL, CursorKind.TYPE_ALIAS_DECL)


@dataclass
class Mark:
    """A token that must be rewritten. In a macro or a template it has several uses."""

    name: str  # qualified, without at::; empty for a token that only starts an operand
    rules: list[Op] = field(default_factory=list)  # for a call or an operator
    uses: set[Place] = field(default_factory=set)  # where the compiler met it
    operands: set[Operand] = field(default_factory=set)  # those that start here
    unsure: bool = False  # the project makes undefined tensors, so this use may meet one


@dataclass(frozen=True)
class _Meaning:
    name: str
    rule: Op | None = None
    is_torch: bool = False


class Marks:
    def __init__(self, sources: Sources, rules: CppRules) -> None:
        self.torch: dict[str, dict[int, Mark]] = defaultdict(dict)  # by file, then offset
        self.other: dict[str, set[int]] = defaultdict(set)  # a torch name that means something else
        self.shadowed: dict[str, set[str]] = defaultdict(set)  # such names, by file
        self.pasted: list[Mark] = []  # made by ## in a macro
        self._sources = sources
        self._rules = rules
        self._rows = rules.declarations().rows
        self._names = {rule.name.rpartition("::")[2] for rule in rules.rules}
        self._meanings: dict[int, tuple[Cursor, _Meaning | None]] = {}
        self._plain: set[tuple[int, int]] = set()  # kinds of use of declarations that tell nothing
        self._operands = Operands(sources, rules)
        self._unsure = False

    def start_unit(self) -> None:
        self._meanings.clear()
        self._plain.clear()

    def observe(self, reference: Cursor, target: Cursor | None) -> None:
        if target is None:
            return
        node = (reference._kind_id, target.data[0])
        if node in self._plain:
            return
        if not self._unsure and leaves_undefined(reference, target):
            self._unsure = True
            for mark in (mark for marks in self.torch.values() for mark in marks.values()):
                mark.unsure = True
        if kind_of(reference) == CursorKind.CALL_EXPR:
            if file_name(target.location) == RULES_HEADER:
                self._observe_call(reference, target)
            else:
                self._plain.add(node)
            return
        if kind_of(target) == CursorKind.OVERLOADED_DECL_REF:
            return  # that cursor is observed in its own right
        if kind_of(target) == CursorKind.PARM_DECL and target.spelling not in self._names:
            return
        known = self._meanings.get(target.hash)
        if known is None or known[0] != target:
            known = self._meanings[target.hash] = (target, self._meaning(target))
        meaning = known[1]
        if meaning is None:
            self._plain.add(node)
            return
        if reference.kind == CursorKind.OVERLOADED_DECL_REF and not self._is_settled(reference):
            return
        path, offset = spelled(reference.location, reference._tu)
        use = (file_name(reference.location), reference.location.offset)
        if path not in self._sources.files:
            if meaning.is_torch and not path:
                self.pasted.append(Mark(meaning.name, uses={use}))
        elif not meaning.is_torch:
            self.other[path].add(offset)
            if reference.kind != CursorKind.MEMBER_REF_EXPR:
                self.shadowed[path].add(meaning.name)
        elif self._is_written(path, offset, target.spelling):
            mark = self._mark(path, offset)
            mark.name = mark.name or meaning.name
            mark.uses.add(use)
            if meaning.rule and meaning.rule not in mark.rules:
                mark.rules.append(meaning.rule)

    def is_met(self, path: str, offset: int) -> bool:
        return offset in self.torch[path] or offset in self.other[path]

    def _observe_call(self, call: Cursor, callee: Cursor) -> None:
        for operand in self._operands.of(call, callee, self._rows.get(callee.location.line)):
            self._mark(operand.path, operand.start).operands.add(operand)

    def _mark(self, path: str, offset: int) -> Mark:
        return self.torch[path].setdefault(offset, Mark("", unsure=self._unsure))

    def _is_written(self, path: str, offset: int, name: str) -> bool:
        """False for a type that the token only stands for, such as a template's parameter."""
        tokens = self._sources.tokens(path)
        return name.startswith("operator") or tokens[tokens.at(offset)].text == name

    def _is_settled(self, reference: Cursor) -> bool:
        """Whether a call that awaits instantiation can only be torch's."""
        meanings = [self._meaning(overload) for overload in cursors.overloads_of(reference)]
        return all(
            meaning
            and meaning.rule
            and meaning.rule.kind == "function"
            and "Tensor" not in (parameter.type for parameter in meaning.rule.parameters)
            for meaning in meanings
        )

    def _meaning(self, target: Cursor) -> _Meaning | None:
        """None for what is neither torch's nor named like it."""
        path = file_name(target.location)
        if path not in (RULES_HEADER, BINDINGS_HEADER):
            name = target.spelling
            is_alike = name in self._names and not name.startswith("operator")
            return _Meaning(name) if is_alike else None
        name = plain_name(cursors.qualified_name(target))
        if name.startswith("std::"):
            return None  # an overload for one of torch's number types
        rule = self._rows.get(target.location.line) if path == RULES_HEADER else None
        if kind_of(target) in (CursorKind.UNEXPOSED_DECL, CursorKind.USING_DECLARATION):
            rule = next(iter(self._rules.find(target.spelling, "function")), None)  # a global one
        if rule and rule.kind in _CALLABLE:
            return _Meaning(name, rule, True)
        parent = target.semantic_parent
        is_member = kind_of(parent) in cursors.RECORDS | cursors.CLASS_TEMPLATES
        if kind_of(target) in _MEMBERS and (is_member or "operator" in name):
            return _Meaning(target.spelling) if target.spelling in self._names else None
        return _Meaning(name, None, True)
