"""Views a value as the type that a use demands. Parameters get their types from these demands."""

from __future__ import annotations

from dataclasses import replace

from porter.lower.code import bare
from porter.lower.trace import Trace, is_single, negate
from porter.lower.values import (
    NONE,
    Choice,
    Const,
    Ints,
    NotLowerable,
    Open,
    Retype,
    Scalar,
    Seq,
    Table,
    Tensor,
    Value,
    describe,
    literal,
    shape_formula,
)


def refuse(value: Value, kind: str) -> Exception:
    """What to raise when ``value`` is not of the ``kind`` that is needed."""
    if isinstance(value, Open):
        return Retype(frozenset([value.name]), kind)
    if isinstance(value, Scalar) and value.guessed:
        return Retype(value.guessed, kind)
    if isinstance(value, Choice):
        for side in (value.then, value.otherwise):
            if isinstance(lesson := refuse(side, kind), Retype):
                return lesson
    return NotLowerable(f"{describe(value)} is used where {kind} is expected")


def as_tensor(trace: Trace, value: Value) -> Tensor:
    value = trace.present(value)
    if not isinstance(value, Tensor):
        raise refuse(value, "tensor")
    return value


def as_number(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if isinstance(value, Open):
        raise Retype(frozenset([value.name]), "float", guess=True)
    if isinstance(value, Choice):
        return as_number(trace, _widened(trace, value))
    if isinstance(value, Const) and isinstance(value.value, bool | int | float):
        return literal(value.value)
    if isinstance(value, Ints) and value.or_int:
        trace.check(is_single(value), "expected one integer")
        return item(value, literal(0))
    if isinstance(value, Scalar) and value.kind == "bool" and value.guessed:
        raise Retype(value.guessed, "float", guess=True)
    if isinstance(value, Scalar) and value.kind in ("bool", "int", "float"):
        return value
    raise NotLowerable(f"{describe(value)} is used as a number")


def _widened(trace: Trace, choice: Choice) -> Value:
    def widen(value: Value) -> Value:
        number = as_number(trace, value)
        return Scalar("float", f"double({number.code})", None, number.replay)

    return trace.each(choice, widen)


def as_int(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if isinstance(lesson := refuse(value, "int"), Retype):
        raise lesson
    if isinstance(value, Tensor):  # Python takes a tensor of one integer as an index
        read = Scalar("int", f"port::item<int64_t>({value.code})", None, replay=False)
        value = trace.named("position", read)
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: as_int(trace, side))
    number = as_number(trace, value)
    if number.kind == "float":
        raise refuse(number, "int")
    return number


def as_string(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return literal(value.value)
    if isinstance(value, Scalar) and value.kind == "string":
        return value
    raise refuse(value, "string")


def as_ints(trace: Trace, value: Value) -> Ints:
    value = trace.present(value)
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: as_ints(trace, side))
    if isinstance(value, Seq):
        dims = tuple(as_int(trace, member) for member in value.items)
        code = "std::vector<int64_t>{" + ", ".join(bare(dim.code) for dim in dims) + "}"
        return Ints(code, shape_formula(dims), all(dim.replay for dim in dims))
    if not isinstance(value, Ints):
        raise refuse(value, "ints")
    return value


def as_items(trace: Trace, value: Value, count: int | None = None) -> tuple[Value, ...]:
    """The members of a sequence. ``count`` is how many the code expects, if it says."""
    value = trace.present(value)
    if isinstance(value, Table):
        value = Seq(tuple(Const(key) for key, _ in value.items))
    if isinstance(value, Seq):
        if count not in (None, len(value.items)):
            raise NotLowerable(f"{len(value.items)} values are unpacked into {count} names")
        return value.items
    ints = as_ints(trace, value)
    if count is None:
        raise NotLowerable("a sequence whose length is known only at run time is iterated")
    rank = (ints.shape_of.code, count, True) if ints.shape_of else None
    same = Scalar("bool", f"({length(ints).code} == {count})", rank=rank)
    trace.check(same, f"expected {count} {'dimensions' if rank else 'values'}")
    return tuple(item(ints, literal(position)) for position in range(count))


def item(ints: Ints, position: Scalar) -> Scalar:
    direct = position.code.isdigit()
    code = (
        f"{ints.code}.at({position.code})" if direct else f"glue::at({ints.code}, {position.code})"
    )
    formula = None
    if ints.formula and position.code.lstrip("-").isdigit():
        formula = f"{ints.formula}[{position.code}]"
    return Scalar("int", code, formula, ints.replay and position.replay)


def length(ints: Ints) -> Scalar:
    formula = ints.formula and f"port::Dim({ints.formula}.rank())"
    return Scalar("int", f"int64_t({ints.code}.size())", formula, ints.replay)


def truth(trace: Trace, value: Value) -> bool | Scalar:
    """Python's ``bool(value)``, as a constant where that is known."""
    value = trace.resolve(value)
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: flag_value(truth(trace, side)))
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Seq | Table):
        return bool(value.items)
    if isinstance(value, Open):
        raise Retype(frozenset([value.name]), "bool", guess=True)
    if isinstance(value, Tensor):
        read = Scalar("bool", f"port::item<bool>({value.code})", None, replay=False)
        value = trace.named("holds", read)  # now, since the tensor may change later
    if isinstance(value, Ints) and not value.or_int:
        value = length(value)
    if isinstance(value, Scalar) and value.kind == "bool":
        known = trace.known(value)
        return replace(value, guessed=frozenset()) if known is None else known
    if isinstance(value, Scalar) and value.kind in ("int", "float"):
        formula = f"({value.formula} != 0)" if value.formula and value.kind == "int" else None
        return Scalar("bool", f"({value.code} != 0)", formula, value.replay)
    raise NotLowerable(f"the truth of {describe(value)} is tested")


def flag_value(flag: bool | Scalar) -> Value:
    return Const(flag) if isinstance(flag, bool) else flag


def as_flag(trace: Trace, value: Value) -> Scalar:
    flag = truth(trace, value)
    return literal(flag) if isinstance(flag, bool) else flag


def is_none(trace: Trace, value: Value) -> Value:
    if isinstance(value, Open) and not value.optional:
        raise Retype(frozenset([value.name]), "optional")
    value = trace.resolve(value)
    if isinstance(value, Choice):
        sides = [is_none(trace, side) for side in (value.then, value.otherwise)]
        if sides == [Const(True), Const(False)]:
            return value.condition
        if sides == [Const(False), Const(True)]:
            return negate(value.condition)
        return trace.each(value, lambda side: is_none(trace, side))
    name = trace.parameters.get(getattr(value, "code", ""))
    if name is not None:
        raise Retype(frozenset([name]), "optional")
    return Const(value == NONE)
