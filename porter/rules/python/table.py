"""How torch's Python names map to Paddle. The rows are data, in the files beside this one."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError, tomllib
from porter.model.schema import Flag, Table, Text

GAP = "# (removed by porter)"
"""Stands for a removed line of a wrapper, so that later lines keep their numbers."""
TORCH_VERSION = "2.13.0"
"""What a wrapper is told when it asks. The C++ declarations and ``_compat`` say the same."""


@dataclass(frozen=True)
class Rule:
    """One shipped row, or a ``[[python]]`` table of ``porter.toml``.

    ``torch`` holds dotted names: ``torch.cat``, or ``Tensor.view`` for a method or attribute. A
    bare name stands for the function and the method together. ``paddle`` is the replacement: a
    name, which gets the same arguments with a method's receiver first; or an expression in which
    ``{0}``, ``{1}`` ... are positional arguments and ``{args}`` the rest; or ``same``.
    """

    torch: tuple[str, ...]
    paddle: str
    sample: str = ""
    attribute: bool = False  # read, not called
    ignored: str = ""  # what is lost by replacing the name with something that does nothing
    differs: str = ""  # how the replacement departs from torch


@dataclass(frozen=True)
class PythonRules:
    rows: tuple[Rule, ...]
    names: Mapping[str, Rule]  # by dotted name
    members: Mapping[str, Rule]  # by the name of a tensor's method or attribute
    torch_only: frozenset[str]  # tensor methods without a row, and unlike those of other objects
    modules: frozenset[str]  # of torch, that hold some of the names


def load_python_rules(config: Mapping[str, Any] | None = None) -> PythonRules:
    table = _shipped()
    rows = (*_shipped_rows(), *map(_rule, (config or {}).get("python", ())))
    names, members = {}, {}
    for rule in rows:
        for name in rule.torch:
            if name.startswith("Tensor."):
                members[name.removeprefix("Tensor.")] = rule
            else:
                names[name] = rule
    owners = {name.rsplit(".", up)[0] for name in names for up in range(1, name.count(".") + 1)}
    modules = frozenset(name for name in owners - set(names) if name.startswith("torch"))
    torch_only = frozenset(table["torch_only"].split()) - set(members)
    return PythonRules(rows, names, members, torch_only, modules)


@functools.cache
def _shipped() -> dict[str, Any]:
    return _read(Path(__file__).with_name("rows.toml"))


@functools.cache
def _shipped_rows() -> tuple[Rule, ...]:
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    return tuple(_rule(row) for path in paths for row in _read(path)["python"])


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def torch_has(name: str) -> bool | None:
    """For a name without a row; ``None`` if that is not known."""
    absent, present = (_shipped()[kind].split() for kind in ("absent", "present"))
    return name in present if name in (*absent, *present) else None


def autocast_types() -> dict[str, str | None]:
    """What mixed precision casts each operation's inputs to. None is its own, narrow type."""
    narrow, wide = (_shipped()[f"autocast_{kind}"].split() for kind in ("narrow", "float32"))
    return {**dict.fromkeys(narrow), **dict.fromkeys(wide, "float32")}


class _Row(Table):
    torch: Text
    paddle: Text = ""
    sample: Text = ""
    attribute: Flag = False
    ignored: Text = ""
    differs: Text = ""


def _rule(row: Mapping[str, Any]) -> Rule:
    try:
        _Row.checked(row)
        names: list[str] = []
        for name in row["torch"].split():
            if not all(part.isidentifier() for part in name.split(".")):
                raise ValueError(f"`{name}` is not a dotted name")
            name = re.sub(r"^F\.", "torch.nn.functional.", re.sub(r"^nn\.", "torch.nn.", name))
            name = name.replace("torch.Tensor.", "Tensor.")
            names += [name] if "." in name else [f"torch.{name}", f"Tensor.{name}"]
        if not names:
            raise ValueError("`torch` is missing")
        paddle = row.get("paddle", f"_compat.{names[0].rpartition('.')[2]}")
        ast.parse(re.sub(r"\{(\d+|args)\}", "x", paddle), mode="eval")
    except (ValueError, SyntaxError) as error:
        raise PorterError(
            f"The [[python]] rule for `{row.get('torch', '')}` is invalid: {error}.",
            'A rule needs `torch = "torch.name"` and `paddle = "an expression"`.',
        ) from None
    rest = {key: row[key] for key in ("sample", "attribute", "ignored", "differs") if key in row}
    return Rule(tuple(names), paddle, **rest)


def import_line(
    importer: str, is_package: bool, module: str, attribute: str | None, local: str
) -> str:
    """A relative import, in the port's module ``importer``, of another of its modules."""
    here = importer.split(".") if is_package else importer.split(".")[:-1]
    target = module.split(".")
    if attribute is None:
        if len(target) == 1:
            return f"import {module}" if local == module else f"import {module} as {local}"
        attribute = target.pop()
    shared = 0
    while shared < min(len(here), len(target)) and here[shared] == target[shared]:
        shared += 1
    source = "." * (len(here) - shared + 1) + ".".join(target[shared:])
    return f"from {source} import {attribute}" + ("" if local == attribute else f" as {local}")
