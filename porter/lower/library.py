"""The functions and constants of Python, ``math`` and ``torch`` that are not rows of the table."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from porter.lower import coerce, numbers, sequences
from porter.lower.direct import true_positions
from porter.lower.primitives import compute, is_single, negate
from porter.lower.tensors import Tensors, legacy_sizes, typed_tensor_options
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Choice,
    Const,
    Global,
    Method,
    NotLowerable,
    Open,
    Retype,
    Scalar,
    Seq,
    Table,
    Tensor,
    Value,
    freeze,
    literal,
)
from porter.model.dtype import DTYPES
from porter.model.source import Origin
from porter.rules.python.table import TORCH_VERSION

_CONSTANTS: dict[str, object] = {"torch.__version__": TORCH_VERSION}
_CONSTANTS |= {
    f"{m}.{n}": getattr(math, n) for m in ("math", "numpy", "torch") for n in ("pi", "e", "inf")
}
_TUPLES = {"_single": 1, "_pair": 2, "_triple": 3, "_quadruple": 4}
_MATH = ("sqrt", "exp", "log", "log2", "sin", "cos", "tan", "pow", "fabs")
_SEQUENCES = ("builtins.tuple", "builtins.list")
_LONGEST_RANGE = 64
Args = list[Value]


def constant(dotted: str) -> Value | None:
    module, _, name = dotted.rpartition(".")
    if module == "torch" and name in DTYPES:
        return literal(DTYPES[name])
    return Const(_CONSTANTS[dotted]) if dotted in _CONSTANTS else None


def device_attribute(place: Scalar, name: str) -> Value:
    if name == "index":
        return compute("get_device", place)
    if name != "type":
        raise NotLowerable(f"`device.{name}` has no C++ form")
    return Choice(compute("is_cuda", place), Const("cuda"), Const("cpu"))


def takes_sizes(function: Value) -> bool:
    """Whether ``f(*shape)`` means the same as ``f(shape)``."""
    if isinstance(function, Method):
        return function.name.startswith(("new", "view", "reshape", "expand", "permute", "repeat"))
    name = function.origin.module if isinstance(function, Global) else ""
    return name.endswith(("torch.zeros", "torch.ones", "torch.empty", "Tensor"))


def call(tensors: Tensors, dotted: str, args: Args, keywords: dict[str, Value]) -> Value:
    trace = tensors.trace
    module, _, name = dotted.rpartition(".")
    if module == "builtins" and not keywords:
        return _builtin(tensors, name, args)
    if dotted in ("math.prod", "numpy.prod") and len(args) == 1 and not keywords:
        return sequences.product(trace, trace.present(args[0]))
    if module in ("math", "numpy") and not keywords:
        return _math(trace, module, name, args)
    if dotted == "torch.is_autocast_enabled":
        return trace.autocast
    if dotted in ("torch.onnx.is_in_onnx_export", "torch.jit.is_tracing", "torch.jit.is_scripting"):
        return Const(False)
    if module == "torch.nn.modules.utils" and name in _TUPLES and len(args) == 1:
        return _repeated(trace, args[0], _TUPLES[name])
    if dotted == "torch.Size" and len(args) == 1 and isinstance(args[0], Seq):
        return Seq(args[0].items, "size")
    if dotted == "torch.Size" and len(args) == 1:
        return replace(coerce.as_ints(trace, args[0], demanded=True), form="size")
    if dotted == "torch.autograd.Variable" and len(args) == 1:
        return tensors.method(coerce.as_tensor(trace, args[0]), "detach", [], {})
    if dotted == "torch.is_tensor" and len(args) == 1:
        return _is_instance(trace, args[0], "torch.Tensor")
    if dotted == "torch.device" and len(args) == 1:
        return coerce.as_type(trace, args[0], "place")
    if options := typed_tensor_options(Global(Origin("external", dotted))):
        return tensors.call("empty", legacy_sizes(args), options | keywords)
    if dotted in ("torch.cuda.set_device", "torch.cuda.empty_cache"):
        return NONE  # Paddle manages its memory, and runs an operator where its inputs are
    if dotted == "torch.tensor" and len(args) == 1 and not isinstance(args[0], Seq | Tensor):
        return tensors.call("full", [Seq(()), args[0]], keywords)
    if dotted == "torch.where" and len(args) == 1:
        return _positions(tensors, coerce.as_tensor(trace, args[0]))
    if module == "torch":
        return tensors.call(name, args, keywords)
    raise NotLowerable(f"`{dotted.removeprefix('builtins.')}` has no C++ form")


def _positions(tensors: Tensors, mask: Tensor) -> Value:
    rank = tensors.rank(mask)
    if rank is None:
        raise NotLowerable("`torch.where` takes one tensor of unknown rank")
    if rank == 1 and (vector := true_positions(tensors.trace, mask)):
        return Seq((vector,))
    found = tensors.call("nonzero", [mask], {})
    return Seq(tuple(tensors.call("select", [found, Const(1), Const(i)], {}) for i in range(rank)))


def _math(trace: Trace, module: str, name: str, args: Args) -> Value:
    rounds = name in ("ceil", "floor")
    if not (rounds or name in _MATH) or len(args) != 1 + (name == "pow"):
        raise NotLowerable(f"`{module}.{name}` has no C++ form")
    given = [coerce.as_double(trace, arg) for arg in args]
    for number in given if module == "math" else ():
        trace.prove(number)
    result = compute(name, *given)
    return compute("to_int", result) if rounds and module == "math" else result


def _repeated(trace: Trace, value: Value, count: int) -> Value:
    value = trace.present(value)
    if isinstance(value, Open):
        raise Retype("int_or_ints", value.name)
    if isinstance(value, Seq) or (isinstance(value, Scalar) and value.type == "ints"):
        return value
    if not isinstance(value, Scalar) or value.type != "int_or_ints":
        return Seq((value,) * count)
    full = compute("operator==", compute("len", value), count)
    trace.check(compute("operator||", is_single(value), full), f"expected 1 or {count} values")
    full = replace(compute("repeated", value, count), given=value.given)
    full = trace.named(getattr(value.code, "name", "values"), full)
    return Seq(tuple(coerce.item(trace, full, literal(position)) for position in range(count)))


def _is_instance(trace: Trace, value: Value, kind: str) -> Value:
    sequence = kind in _SEQUENCES or kind.endswith(("Sequence", "Iterable"))
    value = trace.path.resolve(value)
    if isinstance(value, Choice):
        return trace.each(value, lambda side: _is_instance(trace, side, kind))
    if isinstance(value, Open) and (sequence or kind in ("builtins.int", "torch.Tensor")):
        raise Retype("tensor" if kind == "torch.Tensor" else "int_or_ints", value.name)
    if isinstance(value, Tensor) and value in trace.inputs.values():
        if kind != "torch.Tensor":
            raise NotLowerable("it takes a tensor or something else in the same place")
        trace.prove(value)
        return replace(compute("defined", value), formula=1)
    if isinstance(value, Tensor) or value == NONE:
        return Const(kind == "torch.Tensor" and value != NONE)
    either = sequence or kind == "builtins.int"
    if isinstance(value, Scalar) and value.type == "int_or_ints" and either:
        trace.ask(value, "int[2]")
        return negate(is_single(value)) if sequence else is_single(value)
    if isinstance(value, Scalar) and value.type == "int" and value.code not in trace.parameters:
        return Const(kind == "builtins.int")
    raise NotLowerable(f"it asks whether a value is a `{kind.rpartition('.')[2]}`")


def _isinstance(trace: Trace, value: Value, classes: Value) -> Value:
    kinds = classes.items if isinstance(classes, Seq) else [classes]
    names = [kind.origin.module if isinstance(kind, Global) else "" for kind in kinds]
    flags = [coerce.truth(trace, _is_instance(trace, value, name)) for name in names]
    value = value.then if isinstance(value, Choice) else value
    if isinstance(value, Scalar) and len(asked := {*names} & {*_SEQUENCES}) == 1:
        trace.ask(value, "int or " + min(asked).removeprefix("builtins."))
    return numbers.connect(trace, "||", *dict.fromkeys(flags))


def _range(trace: Trace, args: Args) -> Value:
    bounds = [arg.value for arg in args if isinstance(arg, Const) and isinstance(arg.value, int)]
    if len(bounds) == len(args) <= 3 and 0 not in bounds[2:]:
        if len(range(*bounds)[: _LONGEST_RANGE + 1]) > _LONGEST_RANGE:
            raise NotLowerable("a loop is too long to unroll")
        return Seq(tuple(map(Const, range(*bounds))), None)
    if len(args) > 2:
        raise NotLowerable("a range has a step and run-time bounds")
    return compute("range", *(coerce.as_int(trace, arg) for arg in [Const(0), *args][-2:]))


def _builtin(tensors: Tensors, name: str, args: Args) -> Value:
    trace = tensors.trace
    tests = name in ("bool", "isinstance")  # these take None too
    match name, args if tests else list(map(trace.present, args)):
        case "bool", [value]:
            return coerce.flag_value(coerce.truth(trace, value))
        case "isinstance", [value, classes]:
            return _isinstance(trace, value, classes)
        case "all" | "any", [members]:
            flags = [coerce.truth(trace, member) for member in coerce.as_items(trace, members)]
            return numbers.connect(trace, "&&" if name == "all" else "||", *flags)
        case "min" | "max", [first, *rest] if (
            given := rest and args or coerce.as_items(trace, first)
        ):
            return numbers.reduce(trace, name, [coerce.as_number(trace, each) for each in given])
        case "float", [Const("inf" | "-inf" | "nan" as text)]:
            return Const(float(text))
        case "int" | "float", [Tensor() as tensor]:
            return coerce.read(trace, "item", tensor, name.replace("float", "double"))
        case "int" | "float", [value]:
            number, real = coerce.as_number(trace, value), coerce.as_double(trace, value)
            trace.prove(real)
            whole = number if number.type == "int" else compute("to_int", number)
            return replace(whole if name == "int" else real, given=frozenset())
        case "len", [Tensor() as tensor]:
            return tensors.method(tensor, "size", [Const(0)], {})
        case "len", [Scalar(shape_of=Tensor() as tensor)]:
            return tensors.method(tensor, "dim", [], {})
        case "len", [value]:
            return (
                Const(len(coerce.as_items(trace, value)))
                if isinstance(value, Seq | Table)
                else compute("len", coerce.as_ints(trace, value))
            )
        case "list" | "tuple", [] | [Seq()] as given:
            items = coerce.as_items(trace, given[0]) if given else ()
            return trace.sequence(items, "list" if name == "list" else "tuple")
        case "list" | "tuple", [value]:
            return replace(coerce.as_ints(trace, value), form="list" if name == "list" else "tuple")
        case "range", [_, *_]:
            return _range(trace, args)
        case "zip", _:
            return _iterator(args, zip(*(coerce.as_items(trace, x) for x in args), strict=False))
        case "enumerate", [members]:
            items = coerce.as_items(trace, members)
            return _iterator(args, ((Const(i), member) for i, member in enumerate(items)))
    raise NotLowerable(f"`{name}` has no C++ form")


def _iterator(sources: Args, rows: Iterable[tuple[Value, ...]]) -> Seq:
    freeze(Seq(tuple(sources)))  # it would see their later changes
    return Seq(tuple(map(Seq, rows)), "iterator")
