"""Fills the replacement patterns of C++ rules.

A field is ``{self}``, ``{template}``, ``{args}``, an argument's position such as ``{0}``, or the
arguments from a position on, such as ``{2+}``. A spec, as in ``{0:index}``, picks a plainer Paddle
spelling where the text allows one; if it does not, the rule's next pattern is tried.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

_FIELD = re.compile(r"(, )?\{(self|template|args|\d+\+?)(?::(\w+))?\}")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])'|//[^\n]*|/\*.*?\*/|.""", re.DOTALL)
_NAME = r"[A-Za-z_]\w*(?:(?:\.|->|::)\w+)*"
_CONSTANT_DTYPE = r"paddle::DataType::\w+"
_LEADING = re.compile(r"(?:\s|\\\n)*")


def split_arguments(text: str, angles: bool = False) -> list[str]:
    """Splits at the commas outside brackets, literals and comments, keeping all whitespace."""
    opening, closing = ("([{<", ")]}>") if angles else ("([{", ")]}")
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        if token == "," and depth == 0:
            parts.append("")
            continue
        if len(token) == 1:
            depth += (token in opening) - (token in closing)
        parts[-1] += token
    return parts if text.strip() else []


def _matching(pattern: str, result: str = r"\g<0>") -> Callable[[str], str | None]:
    def apply(text: str) -> str | None:
        match = re.fullmatch(pattern, text, re.DOTALL)
        return match.expand(result) if match else None

    return apply


def _options(text: str) -> str | None:
    """The dtype and place arguments of a Paddle factory."""
    if match := re.fullmatch(
        rf"port::options\(({_NAME})\)(?:\.dtype\(({_CONSTANT_DTYPE})\))?", text
    ):
        return f"{match[2] or match[1] + '.dtype()'}, {match[1]}.place()"
    return None


def _dtype(text: str) -> str:
    if match := re.fullmatch(rf"port::options\(({_NAME})\)", text):
        return f"{match[1]}.dtype()"
    plain = re.fullmatch(rf"{_NAME}\.dtype\(\)|{_CONSTANT_DTYPE}", text)
    return text if plain else f"port::dtype({text})"


def _dims(text: str) -> str | None:
    """The storage behind a tensor's sizes or strides, which outlives the expression."""
    if text.endswith(".shape()"):
        return text.removesuffix("shape()") + "dims()"
    match = re.fullmatch(r"port::strides\((.*)\)", text, re.DOTALL)
    return f"({match[1]}).strides()" if match else None


def _body(text: str) -> str | None:
    """A dispatch lambda for Paddle's macros, which drop its result and name the type data_t."""
    head = re.match(r"\(?\s*\[[&=]\]\s*(?:\(\s*\)\s*)?\{", text)
    if not head or re.search(r"\breturn\s*[^;\s]|\bdata_t\b", text):
        return None
    rest = text[head.end() :]
    gap = re.match(r"[ \t]*\\?\n[ \t]*", rest)
    return f"{head[0]}{gap[0] if gap else ' '}using scalar_t = data_t;{rest}"


_SPECS: dict[str, Callable[[str], str | None]] = {
    "index": _matching(r"\d+"),
    "name": _matching(_NAME),
    "list": _matching(rf"\{{.+\}}|{_NAME}\.shape\(\)"),
    "tensor": _matching(rf"port::options\(({_NAME})\)|({_NAME})\.place\(\)", r"\1\2"),
    "options": _options,
    "dtype": _dtype,
    "dims": _dims,
    "body": _body,
}


def check_pattern(pattern: str) -> None:
    for match in _FIELD.finditer(pattern):
        if match[3] and match[3] not in _SPECS:
            raise ValueError(f"the spec {match[3]!r} is not one of {', '.join(_SPECS)}")


def _field(name: str, receiver: str | None, args: Sequence[str], template: str) -> str | None:
    if name == "self":
        return receiver
    if name == "template":
        return template or None
    if name == "args" or name.endswith("+"):
        return ",".join(_separated(args[0 if name == "args" else int(name[:-1]) :]))
    return args[int(name)] if int(name) < len(args) else None


def _separated(args: Sequence[str]) -> list[str]:
    return [a if not i or a[:1].isspace() else " " + a for i, a in enumerate(args)]


def fill(pattern: str, receiver: str | None, args: Sequence[str], template: str) -> str | None:
    """The filled pattern, or None if it does not apply. Line breaks before arguments survive."""
    pieces, position = [], 0
    for match in _FIELD.finditer(pattern):
        comma, name, spec = match.groups()
        raw = _field(name, receiver, args, template)
        if raw is None:
            return None
        text = _LEADING.sub("", raw, count=1)
        gap = raw[: len(raw) - len(text)]
        if "//" not in text.rstrip().rpartition("\n")[2] and not text.rstrip().endswith("\\"):
            text = text.rstrip()
        value = _SPECS[spec](text) if spec else text
        if value is None:
            return None
        pieces.append(pattern[position : match.start()])
        position = match.end()
        if value:
            pieces += ["," if comma else "", gap if "\n" in gap else " " if comma else "", value]
    return "".join(pieces) + pattern[position:]
