"""The module variables that a function reads. Anyone may set them, so each call checks them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import Any

from porter.lower.values import (
    Const,
    Definition,
    Global,
    Method,
    NotLowerable,
    Scalar,
    Seq,
    Table,
    Value,
)
from porter.model.kernel import Constant
from porter.model.operator import ModuleVariable
from porter.model.source import Wrapper

PASS_IT = "pass that value to `apply` as an argument"
_PURE: dict[str, Callable[..., Any]] = {
    **{f"builtins.{each.__name__}": each for each in (abs, float, int, max, min, round)},
    **{
        f"{module}.{name}": getattr(math, name)
        for module in ("math", "numpy")
        for name in ("sqrt", "exp", "log", "log2", "sin", "cos", "tan")
    },
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "floor", "pow", "fabs")},
}


def folded(function: str, args: list[Value]) -> Const | None:
    """The result of arithmetic on constants."""
    if function in _PURE and all(isinstance(arg, Const) for arg in args):
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            return Const(_PURE[function](*(arg.value for arg in args)))  # type: ignore[union-attr]
    return None


def watched(module: Wrapper, name: str, value: Value) -> list[ModuleVariable]:
    """What a call must check, which is nothing for another name of a function or a module."""

    def plain(part: Value) -> Any:
        match part:
            case Const(constant) | Scalar(Constant(constant)) if constant == constant:
                return constant
            case Seq(items, "tuple" | "list" | "set" as form):
                return {"tuple": tuple, "list": list, "set": set}[form](map(plain, items))
            case Table(items):
                return {key: plain(item) for key, item in items}
            case Global() | Definition() | Method(Global()):
                return ...
        raise NotLowerable(f"a call cannot check that the global `{name}` is unchanged", PASS_IT)

    expected = plain(value)
    return [] if expected is ... else [ModuleVariable(module.port_name, name, expected)]
