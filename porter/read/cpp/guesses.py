"""Finds a tensor's methods in code that clang gave no types to, such as a branch of an ``#if``."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from porter.model.op import Op
from porter.model.tokens import Tokens
from porter.rules.cpp.table import CppRules

_LONGEST_FUNCTION = 5000  # tokens
_AFTER_DECLARED = (",", ")", "=", ";", "(", "{", ":")
_NO_TYPES = ("return", "else")


class Guesses:
    def __init__(
        self, tokens: Tokens, rules: CppRules, resolve: Callable[[Sequence[str]], list[str]]
    ) -> None:
        """``resolve`` gives the torch names that a qualified name may stand for."""
        self._tokens = tokens
        self._rules = rules
        self._resolve = resolve

    def method(self, index: int, own_members: Collection[str] = ()) -> list[Op]:
        """Only where the text shows a tensor, or no other class is likely to offer the name."""
        tokens, name = self._tokens, self._tokens[index].text
        rules = self._rules.find(name, "method", "Tensor")
        dot = index - 1 - (tokens[index - 1].text == "template")
        if rules and tokens[dot].text == "." and self.is_tensor(dot - 1):
            return rules
        if name in own_members:
            return []
        if name in ("is_cuda", "is_cpu") and tokens[index - 2].text == ")":
            owner = {"device": "Device", "type": "TensorOptions"}.get(tokens[index - 4].text)
            return self._rules.find(name, "method", owner or "Tensor")
        if "_" in name or name in ("numel", "contiguous", "accessor", "options"):
            return rules
        if name in ("device", "type"):
            return rules if tokens[index + 4].text in ("is_cuda", "is_cpu") else []
        return rules if name == "data" and tokens[index + 1].text == "<" else []

    def is_tensor(self, last: int) -> bool:
        """Whether the variable or the call that ends at this token is declared to be one."""
        tokens = self._tokens
        if tokens[last].text != ")":
            is_plain = tokens[last].kind == "name" and tokens[last - 1].text not in (
                ".",
                "->",
                "::",
            )
            in_macro = tokens[last].directive >= 0 and not tokens.is_pragma(last)
            return is_plain and not in_macro and self._is_declared(last)
        name = tokens.partner.get(last, last) - 1
        if tokens[name - 1].text == ".":
            rules = self._rules.find(tokens[name].text, "method", "Tensor")
            return _give_tensors(rules) and self.is_tensor(name - 2)
        found = (self._rules.find(each, "function") for each in self._meanings(name))
        return any(map(_give_tensors, found))

    def _is_declared(self, index: int) -> bool:
        """By the nearest declaration of its name above it."""
        tokens = self._tokens
        for at in range(index - 1, max(index - _LONGEST_FUNCTION, 0), -1):
            if tokens[at].text == "}" and tokens.text[tokens[at].start - 1] == "\n":
                break  # the end of the function before
            if tokens[at].text == tokens[index].text and tokens[at + 1].text in _AFTER_DECLARED:
                type_ = at - 1 - (tokens[at - 1].text == "&")
                word = tokens[type_]
                if word.text == "auto" and tokens[at + 1].text == "=":
                    last = tokens.right_operand(at + 1)
                    is_whole = last < index and tokens.postfix_start(last) == at + 2
                    return is_whole and self.is_tensor(last)
                if word.text in (">", ")") or (word.kind == "name" and word.text not in _NO_TYPES):
                    return "Tensor" in self._meanings(type_)
        return False

    def _meanings(self, last: int) -> list[str]:
        tokens = self._tokens
        if tokens[last].kind != "name":
            return []
        parts = (tokens[index] for index in range(tokens.name_start(last), last + 1))
        return self._resolve([part.text for part in parts if part.kind == "name"])


def _give_tensors(rules: Sequence[Op]) -> bool:
    return {rule.returns for rule in rules} == {("tensor",)}
