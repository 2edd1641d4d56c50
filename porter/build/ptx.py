"""Rewrites inline PTX: a plain instruction into a call of ``ptx.h``, the rest into a throw."""

from __future__ import annotations

import contextlib
import re

from porter.build.tokens import Tokens

_PTX = re.compile(r"(^|[;{])\s*(@\S+\s+)?([a-z]\w*\.[a-zA-Z]|(trap|exit)\s*;|\.reg\b)")
_PTX_CONSTRAINT = re.compile(r'"[=+]?[fhl]"')
_FLOATS = r"b?f16|b?f16x2|f32|f64"
_HINTS = r"(\.(nc|ca|cg|cs|lu|wb|wt|L[12]::\w+))*"
_SPACE = r"(\.(global|(?P<shared>shared)(::cta)?))?"
_INSTRUCTIONS = [
    rf"(?P<name>add|sub|mul|fma|min|max|neg|abs)(\.rn)?(\.ftz)?\.(?P<type>{_FLOATS})",
    rf"(?P<name>ex2|lg2|tanh|rcp|rsqrt|sqrt|sin|cos|div)\.approx(\.ftz)?\.(?P<type>{_FLOATS})",
    r"(?P<name>cvt)(\.rn)?\.(?P<type>b?f16|b?f16x2|f32)\.(?P<source>b?f16|f32)",
    r"(?P<name>lop3|prmt|bfe)\.(?P<type>[bu]32)",
    r"(?P<name>mov)\.(?P<type>[bsuf](16|32|64))",
    rf"(?P<name>ld|st){_SPACE}{_HINTS}(\.v(?P<count>[248]))?\.(?P<type>[bu](8|16)|[bsuf](32|64))",
    r"(?P<name>cp)\.async\.c[ag]\.(?P<shared>shared)(::cta)?\.global(\.L2::\d+B)?",
]
_NO_EFFECT = re.compile(r"|(membar|fence|prefetch|griddepcontrol|cp\.async\.(commit|wait)_)[^;]*;")
_OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")
_RUNTIME = "::cuda_on_cpu::ptx::"


class _Unknown(Exception):
    pass


def rewrite(tokens: Tokens, index: int) -> None:
    """``index`` is at the keyword ``asm``. The host's own assembly is left alone."""
    opener = index + 1 + ("volatile" in tokens[index + 1])
    if tokens[opener] != "(" or not tokens[closer := tokens.partner(opener)]:
        return
    end = next(i for i in range(opener, closer + 1) if tokens[i] in (":", "::") or i == closer)
    parts = tokens.words[opener + 1 : end]
    code = re.sub(r"\\[nt]", " ", "".join(part[1:-1] for part in parts if part[0] == '"')).strip()
    if not _PTX.search(code) and not any(map(_PTX_CONSTRAINT.fullmatch, tokens.words[end:closer])):
        return
    name = "CUDA_ON_CPU_PTX"  # which drops what follows, as arguments
    if all(part[0] == '"' for part in parts) and "#" not in tokens.words[end:closer]:
        values = [
            tokens.text(at, tokens.partner(at) + 1)
            for at in range(end, closer)
            if tokens[at] == "(" and tokens[at - 1].startswith('"')
        ]
        with contextlib.suppress(_Unknown):
            name = f"{_call(code, values)} CUDA_ON_CPU_DROP"
    tokens.output[index:opener] = [name, *[""] * (opener - index - 1)]


def _call(code: str, values: list[str]) -> str:
    if code.startswith("{") and code.endswith("}"):
        code = code[1:-1].strip()
    if _NO_EFFECT.fullmatch(code):
        return "void()"
    whole = re.fullmatch(r"(\S+)\s+([^;]*);", code)
    found = whole and next(filter(None, (re.fullmatch(e, whole[1]) for e in _INSTRUCTIONS)), None)
    if not whole or not found:
        raise _Unknown
    fields = found.groupdict()
    types = [_RUNTIME + fields[key] for key in ("type", "source") if fields.get(key)]
    types += [fields["count"]] if fields.get("count") else []
    operands = [_operand(text.strip(), values) for text in _OPERAND.findall(whole[2])]
    if fields.get("shared"):
        at = int(fields["name"] == "ld")
        operands[at : at + 1] = [f"__cvta_shared_to_generic({each})" for each in operands[at:][:1]]
    return f"({_RUNTIME}{fields['name']}<{', '.join(types)}>({', '.join(operands)}))"


def _operand(text: str, values: list[str]) -> str:
    if text.startswith("{"):
        items = (_operand(item.strip(), values) for item in text[1:-1].split(","))
        return f"::std::forward_as_tuple({', '.join(items)})"
    if address := re.fullmatch(r"\[\s*(%\d+)\s*(?:\+\s*(%?\w+)\s*)?\]", text):
        base, offset = (_operand(part or "0", values) for part in address.groups())
        return f"({_RUNTIME}as<size_t>({base}) + {offset})"
    if re.fullmatch(r"%\d+", text) and int(text[1:]) < len(values):
        return values[int(text[1:])]
    if re.fullmatch(r"%%?(laneid|lanemask_(lt|le|gt|ge))", text):
        return f"{_RUNTIME}{text.lstrip('%')}()"
    if re.fullmatch(r"0[fF][\da-fA-F]{8}", text):
        return f"0x{text[2:]}u"
    if re.fullmatch(r"-?\d+|0x[\da-fA-F]+", text):
        return f"{text}ll"
    raise _Unknown
