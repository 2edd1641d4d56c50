"""For each C++ row, the OpInfo samples that exercise it and the torch function that it means."""

import functools
import operator
import random
import re
from dataclasses import replace

import numpy as np

from tests.opinfo import samples
from tests.opinfo.samples import Array, Constant

DTYPES = (*samples.DTYPES, "float16", "int8")
OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod", "==": "eq", "!=": "ne",
    "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "&": "and", "|": "or", "^": "xor",
    "+=": "iadd", "-=": "isub", "*=": "imul", "/=": "itruediv", "&=": "iand", "|=": "ior",
    "^=": "ixor", "~": "invert", "[]": "getitem",
}  # fmt: skip
# The OpInfo whose samples a row takes, where that has another name.
BORROWED = {
    **{name: f"nn.functional.{name}" for name in ("relu", "elu", "leaky_relu", "silu", "gelu")},
    **{name: f"nn.functional.{name}" for name in ("softplus", "hardtanh", "linear", "one_hot")},
    "log_sigmoid": "nn.functional.logsigmoid", "pad": "nn.functional.pad",
    "inverse": "linalg.inv", "det": "linalg.det", "linalg_cross": "linalg.cross",
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    "index": "__getitem__", "getitem": "select",
    **dict.fromkeys(("copy", "type_as", "is_same_size"), "add"),
    **dict.fromkeys(("detach", "cpu", "numel", "dim", "is_floating_point"), "clone"),
    **dict.fromkeys(("unique_dim", "_unique"), "unique"),
    "truediv": "true_divide", "mod": "remainder", "invert": "bitwise_not", "zero": "zero_",
    "resize": "resize_", "resize_as": "resize_as_", "toType": "to", "rand": "randn",
    "nonzero_numpy": "nonzero", "size": "unsqueeze",
}  # fmt: skip
UNSPECIFIED = ("empty", "new_empty", "rand", "bernoulli", "resize")  # prefixes: values do not count
UNSPECIFIED += ("multinomial", "uniform_", "normal_")
COUNTS = ("bincount", "repeat_interleave", "one_hot")  # their elements say how much memory to take

_NAN, _INF = float("nan"), float("inf")
_SPECIAL = [_NAN, _INF, -_INF, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0]
_EXTREME = [1e30, -1e30, 1e-30, -1e-30, 1e-9, 2e-9, 1e7, -3e7, 6.2831855, 88.0, -100.0, 0.1, 2.5]
_NUMBERS = (2, -3, 0, True, 0.1, -2.5, 6.2831855, 300, 2**53 + 1, 1e-9, _INF, _NAN)


def python_name(op):
    if op.kind != "operator":
        return op.name
    symbol = op.name.removeprefix("operator")
    return "neg" if symbol == "-" and len(op.parameters) == 1 else OPERATORS.get(symbol, "")


def source(op):
    """The name of the row's OpInfo, or None if it has none."""
    name = python_name(op)
    name = name[1:] if op.kind == "operator" and op.writes else name.removesuffix("_")
    name = name.removesuffix("_out")
    name = BORROWED.get(name, name)
    return name if name in samples.operators() else None


def reference(op):
    """The row in torch's Python. It leaves its arguments as they are."""
    import torch

    name = python_name(op)
    special = {
        "index": lambda x, indices: x[indices],
        "toType": torch.Tensor.to,
        "nonzero_numpy": torch.where,
        "mm_out": lambda out, a, b: a @ b,
        "matmul_out": lambda out, a, b: a @ b,
        "kthvalue": _kth_of_sorted,
        "topk": _first_of_sorted,
        "sort": functools.partial(_stably, torch.sort),
        "argsort": functools.partial(_stably, torch.argsort),
        "_unique": lambda x: torch.unique(x, return_inverse=True),
        "unique_dim": lambda x, dim: torch.unique(x, True, True, True, dim),
    }
    if op.derived:
        plain = name.removesuffix("_out")
        function = getattr(torch, plain, None) or getattr(torch.ops.aten, plain)
        return lambda out, *args, **kwargs: function(*args, **kwargs, out=out.clone())
    if op.kind == "operator":
        function = getattr(operator, f"__{name}__")
        if op.parameters[0].type == "Scalar" and name in ("sub", "mod", "truediv"):
            # torch's C++ fills a tensor like the other operand, and works on that in place.
            in_place = getattr(operator, f"__i{name}__")
            return lambda number, x: in_place(torch.empty_like(x).fill_(number), x)
    else:
        places = (torch.Tensor if op.owner else torch, torch.ops.aten)
        function = special.get(name) or next(getattr(p, name) for p in places if hasattr(p, name))
    if op.writes or op.resizes:
        return lambda x, *args, **kwargs: function(x.clone(), *args, **kwargs)
    return function


def _stably(sort, x, dim=-1, descending=False, stable=True):
    """torch leaves the order of equal elements open unless it is asked for this one."""
    return sort(x, stable=True, dim=dim, descending=descending)


def _first_of_sorted(x, k, dim=-1, largest=True, sorted=True):
    """torch leaves open which of several equal elements topk takes, and a port takes the first."""
    if not x.ndim:
        return x.topk(k, dim, largest, sorted)
    return tuple(
        part.narrow(dim, 0, k) for part in x.sort(stable=True, dim=dim, descending=largest)
    )


def _kth_of_sorted(x, k, dim=-1, keepdim=False):
    """As for topk, a port counts equal elements from the first."""
    if not x.ndim:
        return x.kthvalue(k, dim, keepdim)
    parts = (part.narrow(dim, k - 1, 1) for part in x.sort(stable=True, dim=dim))
    return tuple(part if keepdim else part.squeeze(dim) for part in parts)


@functools.cache
def _given(name):
    return list(samples.inputs(name, DTYPES, reference=6))


def candidates(op):
    """Calls that the row may accept: OpInfo's, and those with a number in place of a tensor."""
    seen = set()
    for sample in _given(source(op)):
        sample = _adapted(op, sample)
        for each in (sample, *_with_numbers(op, sample)):
            text = repr((each.dtype, each.args, each.kwargs))
            if text not in seen:
                seen.add(text)
                yield each


def _adapted(op, sample):
    """The sample with its arguments as the row's function takes them."""
    args, kwargs = sample.args, {k: v for k, v in sample.kwargs.items() if v is not None}
    if op.name in (
        "index_add",
        "index_add_",
        "nonzero",
        "nonzero_numpy",
        "to",
    ):  # their rows lack these
        kwargs = {k: kwargs[k] for k in kwargs.keys() - {"alpha", "as_tuple", "memory_format"}}
    elif op.name == "where":
        args = (args[1], args[0], args[2]) if len(op.parameters) == 3 else args[:1]
    elif op.name in ("_unique", "unique_dim"):
        args, kwargs = args[:1] + ((kwargs["dim"],) if "dim" in kwargs else ()), {}
    elif op.name == "movedim" and len(args) == 3 and isinstance(args[1], tuple | list):
        args = (args[0], *(each[0] for each in args[1:] if each))
    elif op.name.endswith("_out") and isinstance(args[0], Array):
        args = (Array(np.zeros(0, args[0].dtype), args[0].dtype), *args)
    elif op.name == "fill_":
        args, kwargs = (*args, *kwargs.values()), {}
    elif op.name == "toType":
        args, kwargs = (args[0], Constant("float64")), {}
    elif op.name == "searchsorted" and "side" in kwargs:
        kwargs["right"] = kwargs.pop("side") == "right"
    elif op.name == "operator[]":
        is_tensor = op.parameters[1].type == "Tensor"
        args = (args[0], Array(np.array(args[2]), "int64") if is_tensor else args[2])
    elif op.name == "index":
        args = (args[0], args[1] if isinstance(args[1], tuple) else (args[1],))
    elif op.name == "sum_to_size" and isinstance(args[-1], int):
        args = (args[0], args[1:])
    elif op.name == "eye" and args[1:] in ((), (None,), args[:1]):
        args = args[:1]
    while args and args[-1] is None:
        args = args[:-1]
    return replace(sample, args=args, kwargs=kwargs)


def _with_numbers(op, sample):
    types = [each.type for each in op.operands]
    places = [i for i, type_ in enumerate(types[:3]) if type_ in ("Scalar", "optional<Scalar>")]
    tensors = [i for i in places if i < len(sample.args) and isinstance(sample.args[i], Array)]
    rng = random.Random(repr(sample.args))
    # How torch rounds this one for float16 or in linspace depends on the processor.
    rounds = sample.dtype == "float16" or op.name == "linspace"
    numbers = [x for x in _NUMBERS if not rounds or x != 2**53 + 1]
    for _ in range(2 * bool(tensors)):
        args = [rng.choice(numbers) if i in tensors else x for i, x in enumerate(sample.args)]
        yield replace(sample, args=tuple(args))


def awkward(op, sample, rng):
    """The sample with values that OpInfo seldom has, with no elements, and with strides."""
    tensors = [x for x in samples.leaves(sample.args) if x.dtype == sample.dtype]
    casts = samples.leaves((sample.args, sample.kwargs), Constant) or op.name in ("to", "type_as")
    if not tensors or op.name in COUNTS or op.name.startswith(UNSPECIFIED):
        return

    def changed(change, among):
        args = samples.mapped(lambda x: change(x) if x in among else x, sample.args)
        return replace(sample, args=args)

    def filled(pool):
        def change(x):
            with np.errstate(over="ignore"):
                values = np.array(rng.choices(pool, k=x.values.size)).astype(x.dtype)
            return Array(values.reshape(x.values.shape), x.dtype, strided=rng.random() < 0.5)

        takes_indices = any("index" in each.name or "indices" in each.name for each in op.operands)
        if op.name == "searchsorted":
            return changed(change, tensors[1:])
        return changed(change, tensors[:1] if takes_indices or op.name == "bucketize" else tensors)

    def emptied(x):
        return replace(x, values=x.values[:0]) if x.values.ndim else x

    yield changed(emptied, tensors)
    if op.name == "as_strided":  # it reads the gaps too, which each side fills in its own way
        return
    yield changed(lambda x: replace(x, strided=bool(x.values.ndim)), tensors)
    if "float" in sample.dtype and not casts:  # NaN has no defined value as an integer
        yield filled(_SPECIAL[1:] if "unique" in op.name else _SPECIAL)  # NaNs come in any order
        # A sum of huge numbers depends on its order.
        sums = op.subject.startswith("Reductions") or "_add" in op.name or "put" in op.name
        # Where a quotient overflows, torch's vectorised remainder is NaN and its plain one is not.
        divides = re.search("mod|remainder|div", python_name(op))
        yield filled([1e-9, 2e-9, 3e-9] if sums else _EXTREME[2:] if divides else _EXTREME)
        yield filled([-200.0, 0.0, 100.0, 1.0] if "softmax" in op.name else [0.0, 1.0, 1.0, 2.0])
    elif "int" in sample.dtype:
        limits = np.iinfo(sample.dtype)
        large = [2**53 + 1, 2**53, -(2**53) - 1] if limits.bits == 64 else [limits.max // 3]
        yield filled([limits.max, limits.min + 1, 1, 2, 3, 7, *large, *[-2, -5] * bool(limits.min)])
