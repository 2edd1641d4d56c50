"""Fills the Paddle patterns of rows.

A field is ``{self}``, ``{template}``, ``{args}``, an argument's position such as ``{0}``, or the
arguments from a position on, such as ``{2+}``. A spec, as in ``{0:index}``, asks the argument for
another of its forms; if it has none, the row's next pattern is tried.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from porter.model.dtype import DType
from porter.model.op import FIELD, Op


@dataclass(frozen=True)
class Code:
    """Printed C++. Whoever prints it says what other spellings it has, so nobody reads it again.

    Besides the specs, ``bare`` is without outer brackets, and ``arrow`` stands for it with a dot.
    """

    text: str
    forms: Mapping[str, str] = field(default_factory=dict)
    before: str = ""  # the white space around it in the original
    after: str = ""


def render(
    op: Op, args: Sequence[Code] = (), receiver: Code | None = None, template: str = ""
) -> Code | None:
    """One use of the operation, or None if no pattern applies."""
    if op.self_first and args:
        receiver, args = args[0], args[1:]
    fields = {str(position): code for position, code in enumerate(args)}
    fields |= {f"{start}+": _joined(args[start:]) for start in range(len(op.parameters) + 2)}
    fields |= {"args": fields["0+"]} | ({"self": receiver} if receiver else {})
    fields |= {"template": Code(template)} if template else {}
    for pattern in op.paddle:
        if (text := _fill(pattern, fields)) is not None:
            forms = dict(fields[pattern[1:-1]].forms) if pattern[1:-1] in fields else {}
            forms |= {spec: form for spec, p in op.offers.items() if (form := _fill(p, fields))}
            if op.kind == "constant":
                specs = ["name", *["constant", "dtype"] * isinstance(op.value, DType)]
                forms = dict.fromkeys(specs, text)
            return Code(text, forms)
    return None


def _joined(args: Sequence[Code]) -> Code:
    if len(args) < 2:
        return args[0] if args else Code("")
    texts = [(c.before or " ") * bool(i) + c.forms.get("bare", c.text) for i, c in enumerate(args)]
    text = "".join(f"{text}{code.after}," for text, code in zip(texts[:-1], args, strict=False))
    return replace(args[0], text=text + texts[-1], forms={})


def _fill(pattern: str, fields: Mapping[str, Code]) -> str | None:
    """Line breaks before arguments survive."""
    pieces, position = [], 0
    for match in FIELD.finditer(pattern):
        comma, name, spec = match.groups()
        code, start, end = fields.get(name), match.start(), match.end()
        if code is None:
            return None
        text = code.forms.get(spec) if spec else code.text
        if spec == "held":
            text = code.forms.get("dims", code.forms.get("name"))
        if spec == "dtype":
            text = text or f"port::dtype({code.text})"
        elif text is None:
            return None
        elif not spec and pattern.startswith(".", end) and "arrow" in code.forms:
            text, end = code.forms["arrow"], end + 1
        elif not spec and (comma or pattern.endswith(("(", "{"), 0, start)):
            text = code.forms.get("bare", text) if pattern.startswith(tuple(",)}"), end) else text
        pieces.append(pattern[position:start])
        position = end
        if text:
            gap = code.before if "\n" in code.before else " " if comma else ""
            pieces += ["," if comma else "", gap, text]
    return "".join(pieces) + pattern[position:]
