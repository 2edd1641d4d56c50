"""One row of the C++ table, and how it is read from TOML.

A row names its torch side with exactly one of these keys:

``method``    ``"int64_t size(int64_t dim)"``; of ``Tensor``, unless the name has a class before it
``function``  ``"Tensor zeros(IntArrayRef size, TensorOptions options = {})"``
``both``      a method of ``Tensor`` that is also a function taking the tensor first
``operator``  ``"Tensor operator+(Tensor self, Tensor other)"``
``type``, ``constant``  a name; ``declare`` is its C++ declaration, if the skeleton has none
``macro``     ``"TORCH_CHECK(condition, ...)"``; ``declare`` is its body

With ``names``, a row stands for one rule per name, which replaces each ``@``. Where ``names`` is
a table, ``@@`` stands for the value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from porter.rules.cpp.render import check_pattern, fill, split_arguments

RuleKind = Literal["method", "function", "operator", "type", "constant", "macro"]

_KINDS = ("method", "function", "both", "operator", "type", "constant", "macro")
_TEXTS = ("declare", "value", "default_dtype", "sample", "note")
_LISTS = ("paddle", "shape", "dtype", "writes")
_FLAGS = ("view", "resizes", "cuda")
_NAMESPACE = re.compile(r"^(::)?(at|torch|c10)::")
_SIGNATURE = re.compile(
    r"(?:template\s*<(?P<template>.*?)>\s+)?(?P<result>[^()]+?[\s*&])"
    r"(?P<name>operator[^\s(]+|[\w:]+)\((?P<parameters>.*)\)",
    re.DOTALL,
)


@dataclass(frozen=True)
class RuleParameter:
    name: str
    type: str
    default: str | None = None


@dataclass(frozen=True)
class Rule:
    kind: RuleKind
    name: str  # without at::, torch:: or c10::
    paddle: tuple[str, ...]  # patterns; the first that applies is used
    owner: str = ""  # a method's class
    result: str = ""
    parameters: tuple[RuleParameter, ...] = ()
    template: str = ""  # the template parameter list
    declare: str = ""
    shape: tuple[str | None, ...] = ()  # a formula for each result
    dtype: tuple[str | None, ...] = ()
    default_dtype: str = ""  # stands for ${options.dtype} when the options name none
    value: str = ""  # the formula of a result that is not a tensor
    view: bool = False  # the result may share memory with ``self``
    writes: tuple[str, ...] = ()  # the parameters whose elements change
    resizes: bool = False  # ``self`` takes the result's shape
    cuda: bool = False  # exists only in a build with CUDA
    sample: str = ""
    note: str = ""
    subject: str = ""  # the heading that the docs list it under
    self_first: bool = False  # a function whose first argument is the patterns' {self}

    def accepts(self, count: int) -> bool:
        """Whether a call can have this many arguments."""
        fixed = [p for p in self.parameters if p.name != "..."]
        required = sum(p.default is None for p in fixed)
        return count >= required and (count <= len(fixed) or len(fixed) < len(self.parameters))

    def render(
        self, args: Sequence[str] = (), receiver: str | None = None, template: str = ""
    ) -> str | None:
        """The Paddle text of one use, from texts that are already rewritten."""
        if self.self_first and args:
            receiver, args = args[0], args[1:]
        for pattern in self.paddle:
            text = fill(pattern, receiver, args, template)
            if text is not None:
                return text
        return None


def plain_name(name: str) -> str:
    return _NAMESPACE.sub("", name)


def read_row(row: Mapping[str, Any], subject: str) -> Iterator[Rule]:
    """The rules of one row. Raises ValueError for a malformed one."""
    unknown = set(row) - {*_KINDS, *_TEXTS, *_LISTS, *_FLAGS, "names"}
    if unknown:
        raise ValueError(f"it has the unknown key {min(unknown)!r}")
    keys = [key for key in _KINDS if key in row]
    if len(keys) != 1:
        raise ValueError(f"it needs exactly one of the keys {', '.join(_KINDS)}")
    for name, value in _names(row.get("names", ["@"])).items():
        fields = _fields(row, name, value)
        torch = _text(row[keys[0]], keys[0], name, value).strip()
        yield from _rules(keys[0], torch, {**fields, "subject": subject})


def _names(names: object) -> Mapping[str, str]:
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: name for name in names}
    if isinstance(names, dict) and all(isinstance(value, str) for value in names.values()):
        return names
    raise ValueError("'names' must be a list or a table of strings")


def _text(text: object, key: str, name: str, value: str) -> str:
    if not isinstance(text, str):
        raise ValueError(f"{key!r} must be text")
    return text.replace("@@", value).replace("@", name)


def _fields(row: Mapping[str, Any], name: str, value: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, given in row.items():
        if key in _TEXTS:
            fields[key] = _text(given, key, name, value)
        elif key in _LISTS:
            items = given if isinstance(given, list) else [given]
            fields[key] = tuple(_text(item, key, name, value) for item in items)
        elif key in _FLAGS:
            if not isinstance(given, bool):
                raise ValueError(f"{key!r} must be true or false")
            fields[key] = given
    for key in ("shape", "dtype"):
        fields[key] = tuple(formula or None for formula in fields.get(key, ()))
    for pattern in fields.get("paddle", ()):
        check_pattern(pattern)
    return fields


def _rules(key: str, torch: str, fields: dict[str, Any]) -> Iterator[Rule]:
    if key in ("type", "constant", "macro"):
        match = re.fullmatch(r"([\w:]+)(?:\((.*)\))?", torch)
        if not match or not fields.get("paddle"):
            raise ValueError(f"a {key} needs a name and a 'paddle' replacement")
        names = split_arguments(match[2] or "")
        parameters = tuple(RuleParameter(name.strip(), "") for name in names)
        yield Rule(cast(RuleKind, key), plain_name(match[1]), parameters=parameters, **fields)
        return
    match = _SIGNATURE.fullmatch(torch)
    if not match:
        raise ValueError(f"{torch!r} is not a signature such as 'Tensor exp(Tensor self)'")
    name, owner = plain_name(match["name"]), ""
    is_method = key in ("method", "both")
    if is_method:
        owner, _, name = name.rpartition("::")
    helper = "port::" + name.rpartition("::")[2] + ("<{template}>" if match["template"] else "")
    fields.setdefault("paddle", (helper + ("({self}, {args})" if is_method else "({args})"),))
    rule = Rule(
        "method" if is_method else cast(RuleKind, key),
        name,
        owner=(owner or "Tensor") if is_method else "",
        result=match["result"].strip(),
        parameters=tuple(map(_parameter, split_arguments(match["parameters"], angles=True))),
        template=match["template"] or "",
        **fields,
    )
    yield rule
    if key == "both":
        parameters = (RuleParameter("self", "Tensor"), *rule.parameters)
        yield replace(rule, kind="function", owner="", parameters=parameters, self_first=True)


def _parameter(text: str) -> RuleParameter:
    declaration, _, default = text.partition("=")
    match = re.fullmatch(r"(.*[\s*&])(\w+)", declaration.strip())
    if not match:
        raise ValueError(f"the parameter {text.strip()!r} needs a type and a name")
    kind = re.sub(r"^const\s+(.*?)\s*&$", r"\1", match[1].strip())
    return RuleParameter(match[2], plain_name(kind), default.strip() or None)
