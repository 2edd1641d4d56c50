"""Views a value as the type that a use demands. The demands suggest types for the parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from porter.lower.primitives import compute, is_single, listed, negate, to_double
from porter.lower.trace import Trace, as_dynamic
from porter.lower.values import (
    NONE,
    NUMBERS,
    Choice,
    Const,
    NotLowerable,
    Open,
    Operand,
    Retype,
    Scalar,
    Seq,
    Table,
    Tensor,
    Value,
    describe,
    literal,
    type_of,
)
from porter.model.op import Type


def refuse(trace: Trace, value: Value, kind: Type) -> Exception:
    """What to raise when ``value`` is not of the ``kind`` that is needed."""
    if names := [value.name] if isinstance(value, Open) else trace.doubts(value):
        return Retype(kind, *names)
    for side in (value.then, value.otherwise) if isinstance(value, Choice) else ():
        if isinstance(lesson := refuse(trace, side, kind), Retype):
            return lesson
    return NotLowerable(f"{describe(value)} is used where {kind} is expected")


def as_type(trace: Trace, value: Value, kind: Type) -> Operand:
    """The value as an argument for a parameter of that type."""
    if kind in _CONVERTERS:
        return _CONVERTERS[kind](trace, value)
    value = trace.present(value)
    if kind == "place" and value in (Const("cpu"), Const("cuda")):
        return compute("cpu" if value == Const("cpu") else "cuda")
    if isinstance(value, Scalar | Const) and type_of(value) == kind:
        return literal(value.value) if isinstance(value, Const) else value
    if kind in ("tensors", "doubles") and not (kind == "doubles" and isinstance(value, Open)):
        member: Type = "tensor" if kind == "tensors" else "double"
        return listed(kind, [as_type(trace, each, member) for each in as_items(trace, value)])
    if kind in ("dtype", "place"):
        what = "dtype" if kind == "dtype" else "device"
        raise NotLowerable(f"a {what} is not known from a tensor or a constant")
    raise refuse(trace, value, kind)


def as_tensor(trace: Trace, value: Value) -> Tensor:
    value = trace.present(value)
    if not isinstance(value, Tensor):
        raise refuse(trace, value, "tensor")
    return value


def as_number(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if isinstance(value, Open) or (type_of(value) == "bool" and trace.doubts(value)):
        raise refuse(trace, value, "number")
    if isinstance(value, Choice):
        return as_number(trace, trace.each(value, lambda side: as_dynamic(as_number(trace, side))))
    if isinstance(value, Const) and type_of(value) in NUMBERS:
        return literal(value.value)
    if isinstance(value, Scalar) and value.type == "int_or_ints":
        trace.check(is_single(value), "expected one integer")
        return item(trace, value, literal(0))
    if isinstance(value, Scalar) and value.type in NUMBERS:
        return value
    raise NotLowerable(f"{describe(value)} is used as a number")


def as_double(trace: Trace, value: Value) -> Scalar:
    number = as_number(trace, value)
    return Scalar(to_double(number.code), None, number.replay, number.given)


def as_int(trace: Trace, value: Value, demanded: bool = True) -> Scalar:
    value = trace.present(value)
    if isinstance(lesson := refuse(trace, value, "int"), Retype):
        raise lesson
    if isinstance(value, Tensor) and demanded:  # Python takes a tensor of one integer as an index
        value = read(trace, "position", value, "int")
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: as_int(trace, side, demanded))
    number = as_number(trace, value)
    if number.type == "double" or (number.type == "number" and not demanded):
        raise refuse(trace, number, "int")
    return compute("whole", number) if number.type == "number" else number


def read(trace: Trace, name: str, tensor: Tensor, kind: str) -> Scalar:
    """A tensor's one element, read now, since the tensor may change later."""
    value: Scalar = trace.named(name, replace(compute(f"read_{kind}", tensor), replay=False))
    return value


def as_ints(trace: Trace, value: Value, demanded: bool = False) -> Scalar:
    """``demanded`` says that the original too raises if a member turns out to be a float."""
    value = trace.present(value)
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: as_ints(trace, side, demanded))
    if isinstance(value, Seq):
        members = [as_int(trace, member, demanded) for member in as_items(trace, value)]
        return replace(listed("ints", members), form=value.form)
    if not isinstance(value, Scalar) or value.type not in ("ints", "int_or_ints"):
        raise refuse(trace, value, "ints")
    return value


def as_items(trace: Trace, value: Value, count: int | None = None) -> tuple[Value, ...]:
    """The members of a sequence. ``count`` is how many the code expects, if it says."""
    value = trace.present(value)
    if isinstance(value, Table):
        value = Seq(tuple(Const(key) for key, _ in value.items))
    if isinstance(value, Seq):
        if value.form == "set":
            raise NotLowerable("a set is iterated")
        if count not in (None, len(value.items)):
            raise NotLowerable(f"{len(value.items)} values are unpacked into {count} names")
        return value.items
    ints = as_ints(trace, value)
    if count is None:
        raise NotLowerable("a sequence whose length is known only at run time is iterated")
    rank = (ints.shape_of.code, count, True) if ints.shape_of else None
    same = replace(compute("operator==", compute("len", ints), count), rank=rank)
    trace.check(same, f"expected {count} {'dimensions' if rank else 'values'}")
    return tuple(item(trace, ints, literal(position)) for position in range(count))


def item(trace: Trace, ints: Scalar, position: Scalar) -> Scalar:
    return trace.part(ints, compute("at", ints, position))


def truth(trace: Trace, value: Value) -> bool | Scalar:
    """Python's ``bool(value)``, as a constant where that is known."""
    value = trace.path.resolve(value)
    if isinstance(value, Choice):
        value = trace.each(value, lambda side: flag_value(truth(trace, side)))
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Table) or (isinstance(value, Seq) and value.form != "iterator"):
        return bool(value.items)
    if isinstance(value, Open):
        raise Retype("bool", value.name)
    if isinstance(value, Tensor):
        value = read(trace, "holds", value, "bool")
    if isinstance(value, Scalar) and value.type == "ints":
        value = compute("len", value)
    if isinstance(value, Scalar) and value.type == "bool":
        known = trace.path.known(value)
        return replace(value, given=frozenset()) if known is None else known
    if isinstance(value, Scalar) and value.type in NUMBERS:
        return compute("operator!=", as_static(trace, value), 0)
    raise NotLowerable(f"the truth of {describe(value)} is tested")


def as_static(trace: Trace, number: Scalar) -> Scalar:
    """A number in a type that C++'s own operators take."""
    return as_double(trace, number) if number.type == "number" else number


def flag_value(flag: bool | Scalar) -> Value:
    return Const(flag) if isinstance(flag, bool) else flag


def as_flag(trace: Trace, value: Value) -> Scalar:
    flag = truth(trace, value)
    return literal(flag) if isinstance(flag, bool) else flag


def is_none(trace: Trace, value: Value) -> Value:
    if isinstance(value, Open) and not value.optional:
        raise Retype("optional", value.name)
    value = trace.path.resolve(value)
    if isinstance(value, Choice):
        sides = [is_none(trace, side) for side in (value.then, value.otherwise)]
        if sides in ([Const(True), Const(False)], [Const(False), Const(True)]):
            return value.condition if sides[0] == Const(True) else negate(value.condition)
        return trace.each(value, lambda side: is_none(trace, side))
    if isinstance(value, Operand) and value.code in trace.parameters:
        raise Retype("optional", trace.parameters[value.code])
    return Const(value == NONE)


_CONVERTERS: dict[Type, Callable[[Trace, Value], Operand]] = {
    "tensor": as_tensor, "bool": as_flag, "int": as_int, "float": as_double, "double": as_double,
    "number": as_number, "ints": partial(as_ints, demanded=True),
}  # fmt: skip
