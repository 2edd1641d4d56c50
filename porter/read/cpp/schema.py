"""Parameter names and defaults, from an operator schema or from ``py::arg``."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterator

from porter.model.tokens import Tokens

_WORDS = {"true": "True", "false": "False", "nullopt": "None", "nullptr": "None", "none()": "None"}


def python_name(name: str, position: int) -> str:
    if not name.isidentifier():
        return f"arg{position}"
    return f"{name}_" if keyword.iskeyword(name) else name


def schema_parameters(schema: str) -> Iterator[tuple[str, str | None, int]]:
    """Of each parameter in ``name(Tensor x, int[2] n=1) -> ...``: its name, its default's text, and
    the length of its list if that is given."""
    tokens = Tokens(schema)
    opening = next((i for i, token in enumerate(tokens.items) if token.text == "("), len(tokens))
    for first, last in tokens.split(opening):
        sized = re.match(r"\w+\[(\d+)\]", tokens.source(first, last))
        count = int(sized[1]) if sized else 0
        equals = next((i for i in range(first, last) if tokens[i].text == "="), None)
        if equals is not None:
            default = tokens.source(equals + 1, last)
            is_single = count and default[0] != "[" and default != "None"
            default = f"[{', '.join([default] * count)}]" if is_single else default
            yield tokens[equals - 1].text, default, count
        elif tokens[last].text != "*":
            yield tokens[last].text, None, count


def python_literal(text: str) -> str | None:
    """A C++ or schema literal as Python spells it; None for anything else."""
    text = re.sub(r"^(::)?(\w+::)+", "", text.strip())
    text = re.sub(r"^vector<[^>]*>\s*\(?\{?(.*?)\}?\)?$", r"[\1]", text, flags=re.DOTALL)
    text = re.sub(r"^(?:make_)?(?:tuple|pair)(?:<[^>]*>)?\s*[({](.+)[)}]$", r"(\1,)", text)
    text = re.sub(r"^(?:optional<.*>|Tensor)\s*(\(\)|\{\})$", "None", text)
    text = re.sub(r"^string\s*\((.*)\)$", lambda match: match[1] or '""', text)
    if not text.endswith(('"', "'")):
        text = re.sub(r"(?<=[\d.])[fFuUlL]+\b", "", text)
    try:
        return repr(ast.literal_eval(_WORDS.get(text, text)))
    except (ValueError, SyntaxError):
        return None
