"""The functions and constants of Python, ``math`` and ``torch`` that are not rows of the table."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from porter.lower import coerce, numbers, sequences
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
    Tensor,
    Value,
    literal,
)
from porter.model.dtype import DTYPES
from porter.model.source import Origin
from porter.rules.python.table import TORCH_VERSION

_CONSTANTS = {
    "numpy.pi": math.pi,
    "numpy.inf": math.inf,
    "torch.__version__": TORCH_VERSION,
    "torch.inf": math.inf,
    "torch.pi": math.pi,
    "math.pi": math.pi,
    "math.e": math.e,
    "math.inf": math.inf,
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
    if module == "builtins" and name in _BUILTINS and args and not keywords:
        return _BUILTINS[name](tensors, args)
    if dotted in ("builtins.tuple", "builtins.list"):
        return Seq(())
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
    if dotted in ("torch.autograd.Variable", "torch.Size") and len(args) == 1:
        return args[0]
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
    value = trace.resolve(value)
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
    if (
        isinstance(value, Scalar)
        and value.type == "int_or_ints"
        and (sequence or kind == "builtins.int")
    ):
        for name, _ in value.given:  # an attribute does not tell 3 from (3,)
            trace.asked[name].add("int[2]")
        return negate(is_single(value)) if sequence else is_single(value)
    if isinstance(value, Scalar) and value.type == "int" and value.code not in trace.parameters:
        return Const(kind == "builtins.int")
    raise NotLowerable(f"it asks whether a value is a `{kind.rpartition('.')[2]}`")


def _isinstance(tensors: Tensors, args: Args) -> Value:
    trace, found = tensors.trace, coerce.truth(tensors.trace, Const(False))
    kinds = args[-1].items if isinstance(args[-1], Seq) else args[-1:]
    names = [kind.origin.module if isinstance(kind, Global) else "" for kind in kinds]
    for name in names:
        flag = coerce.truth(trace, _is_instance(trace, args[0], name))
        found = found if flag == found else numbers.connect(trace, "||", found, flag)
    value = args[0].then if isinstance(args[0], Choice) else args[0]
    if isinstance(value, Scalar) and len(asked := {*names} & {*_SEQUENCES}) == 1:
        for name, _ in value.given:  # nor does it tell a list from a tuple
            trace.asked[name].add("int or " + min(asked).removeprefix("builtins."))
    return coerce.flag_value(found)


def _len(tensors: Tensors, args: Args) -> Value:
    value = tensors.trace.present(args[0])
    if isinstance(value, Tensor):
        return tensors.method(value, "size", [Const(0)], {})
    if isinstance(value, Seq):
        return Const(len(value.items))
    ints = coerce.as_ints(tensors.trace, value)
    return tensors.method(ints.shape_of, "dim", [], {}) if ints.shape_of else compute("len", ints)


def _range(tensors: Tensors, args: Args) -> Value:
    bounds = [arg.value for arg in args if isinstance(arg, Const) and isinstance(arg.value, int)]
    if len(bounds) == len(args) <= 3 and 0 not in bounds[2:]:
        if len(range(*bounds)) > _LONGEST_RANGE:
            raise NotLowerable("a loop is too long to unroll")
        return Seq(tuple(map(Const, range(*bounds))))
    if len(args) > 2:
        raise NotLowerable("a range has a step and run-time bounds")
    start, stop = (coerce.as_int(tensors.trace, arg) for arg in [Const(0), *args][-2:])
    return compute("range", start, stop)


def _extreme(name: str) -> Callable[[Tensors, Args], Value]:
    def call(tensors: Tensors, args: Args) -> Value:
        members = args if args[1:] else coerce.as_items(tensors.trace, args[0])
        if not members:
            raise NotLowerable(f"`{name}` is given nothing")
        given = [coerce.as_number(tensors.trace, member) for member in members]
        return numbers.reduce(tensors.trace, name, given)

    return call


def _cast(kind: str) -> Callable[[Tensors, Args], Value]:
    def call(tensors: Tensors, args: Args) -> Value:
        trace, value = tensors.trace, tensors.trace.present(args[0])
        if isinstance(value, Const) and value.value in ("inf", "-inf", "nan") and kind == "double":
            return Const(float(value.value))
        if args[1:]:
            raise NotLowerable("`int` is given a base")
        if isinstance(value, Tensor):
            return coerce.read(trace, "item", value, kind)
        number, real = coerce.as_number(trace, value), coerce.as_double(trace, value)
        trace.prove(real)
        if kind == "int" and number.type != "int":
            return compute("to_int", number)
        return replace(number if kind == "int" else real, given=frozenset())

    return call


def _quantifier(symbol: str) -> Callable[[Tensors, Args], Value]:
    def call(tensors: Tensors, args: Args) -> Value:
        flag: bool | Scalar = symbol == "&&"
        for member in coerce.as_items(tensors.trace, args[0]):
            flag = numbers.connect(tensors.trace, symbol, flag, coerce.truth(tensors.trace, member))
        return coerce.flag_value(flag)

    return call


def _listed(tensors: Tensors, args: Args) -> Value:
    value = tensors.trace.present(args[0])
    return Seq(value.items) if isinstance(value, Seq) else coerce.as_ints(tensors.trace, value)


def _zip(tensors: Tensors, args: Args) -> Value:
    columns = [coerce.as_items(tensors.trace, arg) for arg in args]
    return Seq(tuple(map(Seq, zip(*columns, strict=False))))


def _enumerate(tensors: Tensors, args: Args) -> Value:
    if args[1:]:
        raise NotLowerable("`enumerate` is given a start")
    members = enumerate(coerce.as_items(tensors.trace, args[0]))
    return Seq(tuple(Seq((Const(position), member)) for position, member in members))


_BUILTINS: dict[str, Callable[[Tensors, Args], Value]] = {
    "all": _quantifier("&&"),
    "any": _quantifier("||"),
    "bool": lambda tensors, args: coerce.flag_value(coerce.truth(tensors.trace, args[0])),
    "enumerate": _enumerate,
    "float": _cast("double"),
    "int": _cast("int"),
    "isinstance": _isinstance,
    "len": _len,
    "list": _listed,
    "max": _extreme("max"),
    "min": _extreme("min"),
    "range": _range,
    "tuple": _listed,
    "zip": _zip,
}
