"""Which values a C++ number can have, so that Python wraps or rounds only where C++ might."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from porter.model import ir


class Bounds(NamedTuple):
    low: int
    high: int

    def within(self, other: Bounds) -> bool:
        return other.low <= self.low and self.high <= other.high

    @property
    def bits(self) -> int:
        return (self.high - self.low).bit_length()


_BITS = {"char": 8, "short": 16, "int": 32, "long": 64, "long long": 64}
_SIZE = Bounds(0, 2**31 - 1)
_SIZES = frozenset({"size", "numel", "dim", "ndimension", "stride", "element_size"})
INT, LONG = ir.Type("int", "int"), ir.Type("int", "long")
MODULAR = frozenset({"+", "-", "*", "<<", "~", "&", "|", "^"})  # may wrap before or after


def limits(type_: ir.Type) -> Bounds | None:
    """None for what is not a built-in integer."""
    bits = _BITS.get(type_.name.removeprefix("unsigned ").removeprefix("signed "))
    if type_.category != "int" or not bits:
        return None
    low = 0 if type_.name.startswith("unsigned") else -(2 ** (bits - 1))
    return Bounds(low, low + 2**bits - 1)


def common_type(*types: ir.Type) -> ir.Type:
    """The type in which C++ computes with numbers of these types."""
    if reals := [each for each in types if each.category == "float"]:
        return min(reals, key=lambda each: each.name == "float")
    return max((INT, *types), key=lambda each: (limits(each) or Bounds(0, 0)).high)


def constant(type_: ir.Type, value: object) -> object:
    """The compiler reports a large unsigned constant as a negative one."""
    span = limits(type_)
    return value % 2**span.bits if span and not span.low and isinstance(value, int) else value


def saved_key(expression: ir.Expression) -> str | None:
    """The ``key`` of ``ctx->saved_data["key"]``."""
    match expression:
        case ir.Operation(operator="[]", operands=(ir.Member(name="saved_data"), index)):
            texts = (node.value for node in ir.walk([index]) if isinstance(node, ir.Constant))
            return next((text for text in texts if isinstance(text, str)), None)
    return None


class Numbers:
    """For one function."""

    def __init__(self, function: ir.Function) -> None:
        self.saver: Numbers | None = None  # for a backward, those of its forward
        self.counters: dict[str, Bounds] = {}
        self._saved: dict[str, list[ir.Expression]] = defaultdict(list)
        self._values: dict[str, ir.Expression] = {}  # of the variables that never change
        changed = set()
        for node in function.nodes:
            match node:
                case ir.Declare(variable, value) if value and not variable.type.reference:
                    self._values[variable.name] = value
                case ir.Operation(_, symbol, (target, *rest)) if (
                    symbol in ir.ASSIGNMENTS | ir.INCREMENTS
                ):
                    changed |= {x.name for x in ir.walk([target]) if isinstance(x, ir.Variable)}
                    if key := saved_key(target):
                        self._saved[key] += rest
        self._values = {name: x for name, x in self._values.items() if name not in changed}
        self._known: dict[int, tuple[ir.Expression, Bounds]] = {}

    def bounds(self, number: ir.Expression) -> Bounds:
        if id(number) not in self._known:
            span = limits(number.type) or Bounds(-(2**63), 2**63 - 1)
            exact = Bounds(0, 1) if number.type.category == "bool" else self.unwrapped(number)
            self._known[id(number)] = number, exact if exact and exact.within(span) else span
        return self._known[id(number)][1]

    def unwrapped(self, number: ir.Expression) -> Bounds | None:
        """The bounds before the value is fitted into its type."""
        match number:
            case ir.Constant(value=int(value)) | ir.Global(value=int(value)):
                return Bounds(value, value)
            case ir.Variable(name=name) if name in self._values:
                return self.bounds(self._values[name])
            case ir.Variable(name=name):
                return self.counters.get(name)
            case ir.Call(keys=()) if number.base_name in _SIZES:
                return _SIZE
            case ir.Operation(operator="[]", operands=(base, _)) if self._is_shape(base):
                return _SIZE
            case ir.Operation(operator="cast", operands=(inner,)) if inner.type.category != "float":
                return self.bounds(inner)
            case ir.Braces(items=(inner,)):
                return self.bounds(inner)
            case ir.Operation(operator="?:", operands=(_, *options)):
                return _hull([self.bounds(option) for option in options])
            case ir.Operation(operator=symbol, operands=operands, overloaded=False):
                return _computed(symbol, [self.bounds(operand) for operand in operands])
            case ir.Call() if self.saver and (saved := self._read(number)):
                return _hull([self.saver.bounds(each) for each in saved])
        return None

    def is_single(self, number: ir.Expression) -> bool:
        """Whether a C++ float holds it exactly."""
        if number.type.category in ("bool", "int"):
            return self.bounds(number).within(Bounds(-(2**24), 2**24))
        if self.saver and (saved := self._read(number)):
            return all(map(self.saver.is_single, saved))
        if isinstance(number, ir.Constant) and isinstance(number.value, float):
            if not math.isfinite(number.value):
                return True
            numerator, denominator = number.value.as_integer_ratio()
            return number.type.name == "float" or max(abs(numerator), denominator) <= 2**24
        return number.type.name == "float"

    def _read(self, number: ir.Expression) -> list[ir.Expression]:
        """What forward may have saved where this reads."""
        key = isinstance(number, ir.Call) and number.receiver and saved_key(number.receiver)
        return self.saver._saved[key] if self.saver and key else []

    def _is_shape(self, items: ir.Expression) -> bool:
        if isinstance(items, ir.Variable) and items.name in self._values:
            return self._is_shape(self._values[items.name])
        if not isinstance(items, ir.Call) or items.keys:
            return False
        if self.saver and (saved := self._read(items)):
            return all(map(self.saver._is_shape, saved))
        if items.base_name == "vec" and items.receiver:
            return self._is_shape(items.receiver)
        return items.base_name in ("sizes", "strides")


def _hull(spans: list[Bounds]) -> Bounds:
    return Bounds(min(span.low for span in spans), max(span.high for span in spans))


def _computed(symbol: str, spans: list[Bounds]) -> Bounds | None:
    a, b = spans[0], spans[-1]
    if len(spans) == 1:
        negated = {"-": Bounds(-a.high, -a.low), "~": Bounds(~a.high, ~a.low), "+": a}
        return negated.get(symbol)
    if symbol in ("+", "-"):
        low, high = b if symbol == "+" else (-b.high, -b.low)
        return Bounds(a.low + low, a.high + high)
    if symbol in ("*", "<<"):
        factors = b if symbol == "*" else (1, 2 ** min(max(b.high, 0), 64))
        return _hull([Bounds(x * y, x * y) for x in a for y in factors])
    if symbol == "&" and max(a.low, b.low) >= 0:
        return Bounds(0, min(span.high for span in spans if span.low >= 0))
    if min(a.low, b.low) < 0:
        return None
    if symbol in ("|", "^"):
        return Bounds(0, 2 ** max(a.high, b.high).bit_length() - 1)
    shrunk = {
        "/": a.high // max(b.low, 1),
        "%": min(a.high, b.high),
        ">>": a.high >> min(b.low, 64),
    }
    return Bounds(0, shrunk[symbol]) if symbol in shrunk else None
