"""Turns the torch names of one file into Paddle's, keeping everything around them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from porter.emit.cpp.patterns import Code, render
from porter.emit.cpp.sites import Render, Site, Splicer, arguments, fixed
from porter.emit.cpp.streams import stream_sites
from porter.model.op import Op
from porter.model.tokens import Tokens
from porter.read.cpp.context import NAMESPACES, Context, Rewritten
from porter.read.cpp.guesses import Guesses
from porter.read.cpp.marks import Mark
from porter.read.cpp.operands import Operand
from porter.rules.cpp.table import CppRules

_VERSION = {  # as in templates/parse/bindings.h
    "TORCH_VERSION": '"2.13.0"',
    "TORCH_VERSION_MAJOR": "2",
    "TORCH_VERSION_MINOR": "13",
    "TORCH_VERSION_PATCH": "0",
}
_DECLARERS = ("typename", "class", "struct", "enum", "using", "namespace", "define", "union")


def rewrite(tokens: Tokens, rules: CppRules, context: Context) -> Rewritten:
    finder = _Finder(tokens, rules, context)
    sites = list(finder.find())
    operands = [
        _operand(tokens, rules, x) for mark in context.marks.values() for x in mark.operands
    ]
    splicer = Splicer(tokens, [*operands, *sites, *stream_sites(tokens)])
    edits = tuple(edit for edit, _ in splicer.edits(0, len(tokens.text)))
    named = {index for site in sites for index in site.names}
    # An argument that a replacement drops takes its names with it.
    done = {i for site in splicer.done for i in range(site.first, site.last + 1) if i in named}
    done -= {index for site in splicer.failed for index in site.names}
    return Rewritten(edits, [mark for index, mark in finder.marks.items() if index not in done])


def _operand(tokens: Tokens, rules: CppRules, operand: Operand) -> Site:
    """Writes out a conversion that torch's type makes by itself."""
    rows = rules.find(operand.element, "type") if operand.element.startswith("at::") else []
    element = rows[0].paddle[0] if rows else re.sub("^long$", "int64_t", operand.element)
    helpers = {
        "list": f"port::listed<{element}>",
        "device": "port::Device",
        "message": "port::shown",
    }
    helper = helpers[operand.use]

    def replacement(text: Render) -> Code:
        return Code(f"{helper}({text(operand.start, operand.end).text})")

    return Site(tokens.at(operand.start), tokens.at(operand.end) - 1, range(0), replacement)


class _Finder:
    def __init__(self, tokens: Tokens, rules: CppRules, context: Context) -> None:
        self._tokens = tokens
        self._rules = rules
        macros = (rule for rule in rules.rules if rule.kind == "macro")
        self._macros = {rule.name: rule for rule in macros if rule.name not in context.own_macros}
        self._words = {word for rule in rules.rules for word in rule.name.split("::")}
        self._context = context
        self._guesses = Guesses(tokens, rules, context.resolve)
        self.marks = {tokens.at(at): mark for at, mark in context.marks.items() if mark.name}
        self._unsure = any(mark.unsure for mark in context.marks.values())

    def find(self) -> Iterator[Site]:
        tokens = self._tokens
        skip_to = 0
        for index, token in enumerate(tokens.items):
            if index < skip_to or (token.kind != "name" and index not in self.marks):
                continue
            if (
                token.directive < 0
                or tokens.is_pragma(index)
                or (tokens[token.directive + 1].text == "define" and index > token.directive + 2)
            ):
                site = self._site(index)
            else:
                site = self._condition(index)
            if site:
                skip_to = site.names.stop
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
                return fixed(index - 2, after + 1, "")
        if before in ("ifdef", "ifndef"):
            return fixed(index - 1, index, f"if {int(before == 'ifdef')}")
        if before == "defined":
            return fixed(index - 1, index, "1")
        if before == "(" and tokens[index - 2].text == "defined":
            return fixed(index - 2, index + 1, "1")
        is_read = before not in ("define", "undef") and name in _VERSION
        return fixed(index, index, _VERSION[name]) if is_read else None

    def _site(self, index: int) -> Site | None:
        tokens, mark = self._tokens, self.marks.get(index)
        token, before = tokens[index], tokens[index - 1].text
        if token.text in _VERSION:
            return fixed(index, index, _VERSION[token.text])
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
        return fixed(index, last, "")

    def _name(self, index: int) -> Site | None:
        """A type, constant or function, from the start of its qualified name."""
        tokens = self._tokens
        parts = [index]
        while tokens[parts[-1] + 1].text == "::" and tokens[parts[-1] + 2].kind == "name":
            parts.append(parts[-1] + 2)
        first = index - (tokens[index - 1].text == "::")
        words = [tokens[part].text for part in parts]
        if words[0] in NAMESPACES and words[1:] == ["k"] and tokens[parts[-1] + 1].text == "##":
            return fixed(first, parts[-1], "port::k")
        if words[0] in NAMESPACES and len(words) > 1 and self._is_macro_parameter(parts[-1]):
            return fixed(first, parts[-1], words[-1])
        for count in range(len(parts), 0, -1):
            last = parts[count - 1]
            mark = self.marks.get(last)
            if mark and mark.rules:
                return self._call(first, last, mark.rules)
            for name in [mark.name] if mark else self._context.resolve(words[:count]):
                for rule in self._rules.find(name):
                    if rule.kind in ("type", "constant") and (mark or self._is_use(index, last)):
                        return fixed(first, last, render(rule))
                own = self._rules.find(f"api::{name}", "function") if words[0] == "torch" else []
                functions = own or self._rules.find(name, "function")
                if functions and count > 1 and tokens[last].start not in self._context.other:
                    return self._call(first, last, functions, guess=True)
        return None

    def _is_macro_parameter(self, index: int) -> bool:
        """Its argument is rewritten where it is written, with the namespace that it needs."""
        tokens = self._tokens
        opening = tokens[index].directive + 3
        if opening < 3 or tokens[opening].start > tokens[opening - 1].end:
            return False
        listed = (tokens[first].text for first, _ in tokens.split(opening))
        return tokens[index].text in listed and tokens[index + 1].text != "##"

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

        def receiver(text: Render) -> Code:
            code = text(tokens[first].start, tokens[dot - 1].end)
            if tokens[dot].text != "->":
                return code
            forms = {"bare": f"*{code.text}", "arrow": f"{code.text}->"} if first == dot - 1 else {}
            return Code(f"(*{code.text})", forms)

        return self._call(first, index, rules, receiver, guess=mark is None)

    def _guess_method(self, index: int) -> list[Op]:
        is_other = self._tokens[index].start in self._context.other
        return [] if is_other else self._guesses.method(index, self._context.own_members)

    def _call(
        self,
        first: int,
        name: int,
        rules: Sequence[Op],
        receiver: Callable[[Render], Code] | None = None,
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

        def replacement(text: Render) -> Code | None:
            template = (
                text(tokens[name + 1].end, tokens[opening - 1].start).text if is_templated else ""
            )
            target = receiver(text) if receiver else None
            given = arguments(tokens, opening, text)
            if self._unsure:
                target, given = target and _unsure(target), list(map(_unsure, given))
            code = _agreed([render(rule, given, target, template) for rule in rules])
            if code and "dims" in code.forms and self._is_referred_into(first, last):
                return Code(f"port::span({code.forms['dims']})")
            return code

        last, names = tokens.partner[opening], range(name if receiver else first, name + 1)
        return Site(first, last, names, replacement)

    def _is_referred_into(self, first: int, last: int) -> bool:
        """Whether a reference or a pointer to an element of this list may outlive the statement."""
        tokens = self._tokens
        after = tokens[last + 1].text, tokens[last + 2].text
        if after[0] != "[" and after not in ((".", "at"), (".", "front"), (".", "back")):
            return False
        for index in range(first - 1, -1, -1):
            text = tokens[index].text
            if text in (";", "}") or tokens[index].directive != tokens[first].directive:
                break
            declares = (
                tokens[index + 2].text in ("=", "(", "{") and tokens[index + 1].kind == "name"
            )
            if (text == "&" and index == first - 1) or (text in ("&", "&&") and declares):
                return tokens[index + 2].text != "(" or index + 3 >= first
            if text == "{" and index < first - 1:
                break
        return False

    def _macro(self, index: int, rule: Op) -> Site | None:
        tokens = self._tokens
        if not rule.parameters:
            return fixed(index, index, render(rule))
        last = tokens.partner.get(index + 1)
        if tokens[index + 1].text != "(" or last is None:  # another macro is defined as this one
            alias = re.fullmatch(r"([\w:]+)\(.*\)", rule.paddle[-1])
            return fixed(index, index, alias[1]) if alias else None
        if rule.declare.startswith("if") and not self._has_semicolon(last):
            rule = replace(rule, paddle=rule.paddle[-1:])
        return Site(
            index,
            last,
            range(index, index + 1),
            lambda text: render(rule, arguments(tokens, index + 1, text)),
        )

    def _has_semicolon(self, last: int) -> bool:
        directive = self._tokens[last].directive
        if self._tokens[last + 1].directive == directive or directive < 0:
            return self._tokens[last + 1].text == ";"
        return self._tokens[directive + 2].text not in self._context.unterminated

    def _operator(self, index: int, rules: Collection[Op]) -> Site | None:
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

        def replacement(text: Render) -> Code | None:
            given = [text(tokens[a].start, tokens[b].end) for a, b in operands]
            gap = tokens.text[tokens[index].end : tokens[index + 1].start]
            if "\n" in gap and len(given) == 2:
                given[1] = replace(
                    given[1],
                    text=gap.lstrip() + given[1].text,
                    before=gap.removesuffix(gap.lstrip()),
                )
            return _agreed([render(rule, given) for rule in rules])

        return Site(first, last, range(index, index + 1), replacement)


def _unsure(code: Code) -> Code:
    return replace(code, forms={**code.forms, "unsure": code.forms.get("bare", code.text)})


def _agreed(codes: list[Code | None]) -> Code | None:
    """In a template, one use may stand for several rows."""
    return codes[0] if len({code and code.text for code in codes}) == 1 else None
