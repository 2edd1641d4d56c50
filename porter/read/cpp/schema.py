"""Parameter names and defaults, from an operator schema or from ``py::arg``."""

from __future__ import annotations

import ast
import keyword
import re

from porter.model.tokens import Tokens

_WORDS = {"true": "True", "false": "False", "nullopt": "None", "nullptr": "None", "none()": "None"}


def python_name(name: str, position: int) -> str:
    if not name.isidentifier():
        return f"arg{position}"
    return f"{name}_" if keyword.iskeyword(name) else name


def schema_parameters(schema: str) -> list[tuple[str, str | None]]:
    """The name and the default's text of each parameter in ``name(Tensor x, int n=1) -> ...``."""
    tokens = Tokens(schema)
    opening = next((i for i, token in enumerate(tokens.items) if token.text == "("), len(tokens))
    parameters: list[tuple[str, str | None]] = []
    for first, last in tokens.split(opening):
        equals = next((i for i in range(first, last) if tokens[i].text == "="), None)
        if equals is not None:
            parameters.append((tokens[equals - 1].text, tokens.source(equals + 1, last)))
        elif tokens[last].text != "*":
            parameters.append((tokens[last].text, None))
    return parameters


def python_literal(text: str) -> str | None:
    """A C++ or schema literal as Python spells it; None for anything else."""
    text = re.sub(r"^(::)?(\w+::)+", "", text.strip())
    text = re.sub(r"^vector<[^>]*>\s*\(?\{?(.*?)\}?\)?$", r"[\1]", text, flags=re.DOTALL)
    text = re.sub(r"^(?:make_)?(?:tuple|pair)(?:<[^>]*>)?\s*[({](.+)[)}]$", r"(\1,)", text)
    text = re.sub(r"^optional<.*>\s*(\(\)|\{\})$", "None", text)
    text = re.sub(r"^string\s*\((.*)\)$", lambda match: match[1] or '""', text)
    if not text.endswith(('"', "'")):
        text = re.sub(r"(?<=[\d.])[fFuUlL]+\b", "", text)
    try:
        return repr(ast.literal_eval(_WORDS.get(text, text)))
    except (ValueError, SyntaxError):
        return None
