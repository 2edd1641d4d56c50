"""Turns the torch names of one file into Paddle's, keeping everything around them."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from porter.model.native import Edit
from porter.model.tokens import Tokens
from porter.read.cpp.context import NAMESPACES, Context
from porter.read.cpp.marks import Mark
from porter.rules.cpp.table import CppRules, Rule

Render = Callable[[int, int], str]
"""The rewritten text between two offsets."""

_VERSION = {"TORCH_VERSION_MAJOR": "2", "TORCH_VERSION_MINOR": "4", "TORCH_VERSION_PATCH": "0"}
_DECLARERS = ("typename", "class", "struct", "enum", "using", "namespace", "define", "union")


@dataclass(frozen=True)
class Site:
    """Tokens that are replaced as a whole. Sites nest as the expressions do."""

    first: int
    last: int
    names: range  # the tokens that it accounts for
    render: Callable[[Render], str | None]


class Rewriter:
    def __init__(
        self, tokens: Tokens, rules: CppRules, context: Context, extra: Sequence[Site] = ()
    ) -> None:
        self._tokens = tokens
        self._rules = rules
        self._macros = {rule.name: rule for rule in rules.rules if rule.kind == "macro"}
        self._words = {word for rule in rules.rules for word in rule.name.split("::")}
        self._context = context
        self._marks = {tokens.at(offset): mark for offset, mark in context.marks.items()}
        self._named: set[int] = set()
        self._done: set[int] = set()
        self._failed: set[int] = set()
        self.ambiguous: list[Mark] = [
            mark for offset, mark in context.marks.items() if mark.rules and offset in context.other
        ]
        self._sites = sorted([*self._find(), *extra], key=lambda site: (site.first, -site.last))
        self._starts = [tokens[site.first].start for site in self._sites]
        self.edits = tuple(self._edits(0, len(tokens.text), -1))

    def text(self, start: int, end: int, within: int = -1) -> str:
        pieces = []
        for edit in self._edits(start, end, within):
            pieces += [self._tokens.text[start : edit.start], edit.text]
            start = edit.end
        return "".join(pieces) + self._tokens.text[start:end]

    def unported(self) -> list[Mark]:
        """The torch names that are still in the text."""
        return [m for i, m in self._marks.items() if i not in self._done or i in self._failed]

    def _edits(self, start: int, end: int, within: int) -> Iterator[Edit]:
        index = max(bisect.bisect_left(self._starts, start), within + 1)
        reached = start
        while index < len(self._sites) and self._starts[index] < end:
            site = self._sites[index]
            stop = self._tokens[site.last].end
            if self._starts[index] >= reached and stop <= end:
                text = site.render(functools.partial(self.text, within=index))
                (self._failed if text is None else self._done).update(site.names)
                if text is not None:
                    # An argument that the replacement drops takes its names with it.
                    inner = range(site.first, site.last + 1)
                    self._done.update(i for i in inner if i in self._named)
                    yield Edit(self._starts[index], stop, text)
                    reached = stop
            index += 1

    def _find(self) -> Iterator[Site]:
        tokens = self._tokens
        skip_to = 0
        for index, token in enumerate(tokens.items):
            if index < skip_to or (token.kind != "name" and index not in self._marks):
                continue
            if token.directive < 0 or (
                tokens[token.directive + 1].text == "define" and index > token.directive + 2
            ):
                site = self._site(index)
            else:
                site = self._condition(index)
            if site:
                skip_to = site.names.stop
                self._named.update(site.names)
                yield site

    def _condition(self, index: int) -> Site | None:
        """Makes the preprocessor take the same branches in the port, where torch is absent."""
        tokens = self._tokens
        name, before = tokens[index].text, tokens[index - 1].text
        if name not in _VERSION and name not in self._macros:
            return None
        if before == "ifndef" and tokens.source(index + 2, index + 3).split() == ["define", name]:
            after = tokens.directives[index + 1] + 1
            if tokens[after + 1].text == "endif":  # a fallback for other versions of torch
                return _fixed(index - 2, after + 1, "")
        if before in ("ifdef", "ifndef"):
            return _fixed(index - 1, index, f"if {int(before == 'ifdef')}")
        if before == "defined":
            return _fixed(index - 1, index, "1")
        if before == "(" and tokens[index - 2].text == "defined":
            return _fixed(index - 2, index + 1, "1")
        is_read = before not in ("define", "undef") and name in _VERSION
        return _fixed(index, index, _VERSION[name]) if is_read else None

    def _site(self, index: int) -> Site | None:
        tokens, mark = self._tokens, self._marks.get(index)
        token, before = tokens[index], tokens[index - 1].text
        if token.text in _VERSION:
            return _fixed(index, index, _VERSION[token.text])
        if token.kind != "name":
            return self._operator(index, mark.rules) if mark and mark.rules else None
        if before in (".", "->") or (
            before == "template" and tokens[index - 2].text in (".", "->")
        ):
            return self._method(index, mark)
        if token.text in ("using", "namespace") or self._is_lock(index):
            return self._statement(index)
        if before == "::" and tokens.name_start(index) != index - 1:
            return None
        if token.text in self._macros:
            return self._macro(index, self._macros[token.text])
        is_qualified = tokens[index + 1].text == "::"
        return self._name(index) if mark or is_qualified or token.text in self._words else None

    def _is_lock(self, index: int) -> bool:
        return self._tokens[index + 2].text in ("gil_scoped_release", "gil_scoped_acquire")

    def _statement(self, index: int) -> Site | None:
        """Drops ``using`` of a torch name, as each use is written out, and Python's lock."""
        tokens = self._tokens
        last = next((i for i in range(index, index + 14) if tokens[i].text == ";"), index)
        words = "|".join([*NAMESPACES, "py", "pybind11"])
        pattern = rf"(using (namespace )?|namespace \w+ = )?(:: )?({words})( :: \w+)*( \w+)? ;"
        if not re.fullmatch(pattern, " ".join(tokens[i].text for i in range(index, last + 1))):
            return None
        return _fixed(index, last, "")

    def _name(self, index: int) -> Site | None:
        """A type, constant or function, from the start of its qualified name."""
        tokens = self._tokens
        parts = [index]
        while tokens[parts[-1] + 1].text == "::" and tokens[parts[-1] + 2].kind == "name":
            parts.append(parts[-1] + 2)
        first = index - (tokens[index - 1].text == "::")
        words = [tokens[part].text for part in parts]
        if words[0] in NAMESPACES and words[1:] == ["k"] and tokens[parts[-1] + 1].text == "##":
            return _fixed(first, parts[-1], "port::k")
        for count in range(len(parts), 0, -1):
            last = parts[count - 1]
            mark = self._marks.get(last)
            if mark and mark.rules:
                return self._call(first, last, mark.rules)
            for name in [mark.name] if mark else self._context.resolve(words[:count]):
                for rule in self._rules.find(name):
                    if rule.kind in ("type", "constant") and (mark or self._is_use(index, last)):
                        return _fixed(first, last, rule.render())
                functions = self._rules.find(name, "function")
                if functions and count > 1 and tokens[last].start not in self._context.other:
                    return self._call(first, last, functions, guess=True)
        return None

    def _is_use(self, first: int, last: int) -> bool:
        tokens = self._tokens
        if first < last:
            return True
        joined = "##" in (tokens[first - 1].text, tokens[last + 1].text)
        return not joined and tokens[first - 1].text not in _DECLARERS

    def _method(self, index: int, mark: Mark | None) -> Site | None:
        tokens = self._tokens
        dot = index - 1 - (tokens[index - 1].text == "template")
        rules = mark.rules if mark else self._guess_method(index)
        if not rules:
            return None
        first = tokens.postfix_start(dot - 1)

        def receiver(render: Render) -> str:
            text = render(tokens[first].start, tokens[dot - 1].end)
            return f"(*{text})" if tokens[dot].text == "->" else text

        return self._call(first, index, rules, receiver, guess=mark is None)

    def _guess_method(self, index: int) -> list[Rule]:
        """For code that no unit compiles: only what no other class is likely to offer."""
        token = self._tokens[index]
        if token.start in self._context.other or token.text in self._context.own_members:
            return []
        rules = self._rules.find(token.text, "method", "Tensor")
        if token.text in ("is_cuda", "is_cpu") and self._tokens[index - 2].text == ")":
            owner = {"device": "Device", "type": "TensorOptions"}.get(self._tokens[index - 4].text)
            rules = self._rules.find(token.text, "method", owner or "Tensor")
        if "_" in token.text or token.text in ("numel", "contiguous", "accessor", "options"):
            return rules
        follows = self._tokens[index + 1].text, self._tokens[index + 4].text
        if token.text in ("device", "type"):
            return rules if follows[1] in ("is_cuda", "is_cpu") else []
        return rules if token.text == "data" and follows[0] == "<" else []

    def _call(
        self,
        first: int,
        name: int,
        rules: Sequence[Rule],
        receiver: Callable[[Render], str] | None = None,
        guess: bool = False,
    ) -> Site | None:
        tokens = self._tokens
        opening = name + 1
        if tokens[opening].text == "<":
            opening = tokens.partner.get(opening, opening) + 1
        if tokens[opening].text != "(" or opening not in tokens.partner:
            return None
        is_templated = opening > name + 1
        if guess:
            count = len(tokens.split(opening))
            fitting = [rule for rule in rules if rule.accepts(count)]
            rules = sorted(fitting, key=lambda rule: bool(rule.template) != is_templated)[:1]

        def render(text: Render) -> str | None:
            template = text(tokens[name + 1].end, tokens[opening - 1].start) if is_templated else ""
            target = receiver(text) if receiver else None
            given = arguments(tokens, opening, text)
            texts = {rule.render(given, target, template) for rule in rules}
            result = texts.pop() if len(texts) == 1 else None
            return _plain_dereference(result, target) if result and target else result

        names = range(name if receiver else first, name + 1)
        return Site(first, tokens.partner[opening], names, render)

    def _macro(self, index: int, rule: Rule) -> Site | None:
        tokens = self._tokens
        if not rule.parameters:
            return _fixed(index, index, rule.render())
        last = tokens.partner.get(index + 1)
        if tokens[index + 1].text != "(" or last is None:  # another macro is defined as this one
            alias = re.fullmatch(r"([\w:]+)\(.*\)", rule.paddle[-1])
            return _fixed(index, index, alias[1]) if alias else None
        if rule.declare.startswith("if") and not self._has_semicolon(last):
            rule = Rule(rule.kind, rule.name, rule.paddle[-1:])
        return Site(
            index,
            last,
            range(index, index + 1),
            lambda text: rule.render(arguments(tokens, index + 1, text)),
        )

    def _has_semicolon(self, last: int) -> bool:
        directive = self._tokens[last].directive
        if self._tokens[last + 1].directive == directive or directive < 0:
            return self._tokens[last + 1].text == ";"
        return self._tokens[directive + 2].text not in self._context.unterminated

    def _operator(self, index: int, rules: Collection[Rule]) -> Site | None:
        tokens = self._tokens
        mark = tokens[index].text
        symbol = next(iter(rules)).name.removeprefix("operator")
        if mark not in ("[]" if symbol == "[]" else [symbol]):
            return None
        if symbol == "[]":
            opening, last = sorted((index, tokens.partner.get(index, index)))
            first = tokens.postfix_start(opening - 1)
            operands = [(first, opening - 1), (opening + 1, last - 1)]
        elif len(next(iter(rules)).parameters) == 1:
            first, last = index, tokens.right_operand(index, unary=True)
            operands = [(index + 1, last)]
        else:
            first, last = tokens.left_operand(index), tokens.right_operand(index)
            operands = [(first, index - 1), (index + 1, last)]

        def render(text: Render) -> str | None:
            given = [text(tokens[a].start, tokens[b].end) for a, b in operands]
            gap = tokens.text[tokens[index].end : tokens[index + 1].start]
            if "\n" in gap and len(given) == 2:
                given[1] = gap + given[1]
            texts = {rule.render(given) for rule in rules}
            return texts.pop() if len(texts) == 1 else None

        return Site(first, last, range(index, index + 1), render)


def arguments(tokens: Tokens, opening: int, text: Render) -> list[str]:
    """The rewritten arguments of a call, with the white space and comments around each."""
    return [text(tokens[a - 1].end, tokens[b + 1].start) for a, b in tokens.split(opening)]


def _plain_dereference(text: str, receiver: str) -> str:
    """``(*p).f()`` becomes ``p->f()``, and ``f((*p))`` becomes ``f(*p)``."""
    pointer = re.fullmatch(r"\(\*(\w+)\)", receiver)
    if not pointer:
        return text
    text = text.replace(f"{receiver}.", f"{pointer[1]}->")
    return re.sub(rf"(?<=\(){re.escape(receiver)}(?=[,)])", f"*{pointer[1]}", text)


def _fixed(first: int, last: int, replacement: str | None) -> Site:
    return Site(first, last, range(first, last + 1), lambda _: replacement)
