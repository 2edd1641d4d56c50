"""Plainer forms of some operations, for operands whose dtype and layout are known.

torch's operations take any dtype, rank and strides, and their helpers are long for that reason.
Where lowering knows more, Paddle's own operator means the same, and the port stays short.
"""

from __future__ import annotations

from collections.abc import Mapping

from porter.lower.primitives import call
from porter.lower.sequences import END
from porter.lower.trace import Trace
from porter.lower.values import Operand, Scalar, Tensor
from porter.model.dtype import DType
from porter.model.formula import Items
from porter.model.kernel import Call, Constant, Expression, operands_of

_INTEGERS = (DType.INT32, DType.INT64)
_COMMON = (*_INTEGERS, DType.FLOAT32, DType.FLOAT64)  # every operator of Paddle's takes these
_ARITHMETIC = {"add": "plus", "sub": "minus", "mul": "times", "eq": "match", "ne": "differ"}
_CONTENTS = {"empty": "allocate", "zeros": "zeros", "ones": "filled", "full": "filled"}
_FRESH = ("allocate", "zeros")


def direct(name: str, given: Mapping[str, Operand]) -> Call | None:
    """What stands for the operation with these arguments. Its result is dense."""
    if not all(value.dense for value in given.values() if isinstance(value, Tensor)):
        return None
    if (content := name.removeprefix("new_").removesuffix("_like")) in _CONTENTS:
        return _creation(content, given)
    source, others = given.get("self"), {key: given[key].code for key in given if key != "self"}
    if not isinstance(source, Tensor):
        return None
    second = given.get("other") or given.get("src")
    is_pair = isinstance(second, Tensor) and second.dtype == source.dtype
    if name == "to" and list(others) == ["dtype"] and _constant(others["dtype"]) in _COMMON:
        return call("cast", source.code, others["dtype"])
    if name in _ARITHMETIC and is_pair and len(others) == 1 and source.dtype in _INTEGERS:
        return call(_ARITHMETIC[name], source.code, others["other"])
    if name == "copy_" and is_pair and source.dtype in (*_COMMON, DType.BOOL):
        return call("overwrite", source.code, others["src"])
    if name == "argsort" and not others and source.dtype is DType.INT32:
        return call("order_of", source.code)
    if name == "slice" and (_constant(others.get("dim")), _constant(others.get("step"))) in (
        (0, None),
        (0, 1),
    ):
        return _rows(source, others)
    return None


def is_fresh(code: Expression) -> bool:
    """Whether its result can be an operator's output as it is."""
    return any(operands_of(name, code)[2:] for name in _FRESH)


def picked(trace: Trace, tensor: Tensor, index: Tensor) -> Call | None:
    """``tensor[index]``."""
    is_plain = index.code in trace.positions and not any(each.written for each in index.storage)
    if is_plain and index.dense and tensor.dense and tensor.dtype in _COMMON:
        return call("take_rows", tensor.code, index.code)
    return None


def true_positions(trace: Trace, mask: Tensor) -> Tensor | None:
    """``torch.where(mask)[0]``, for a mask of one dimension."""
    if not mask.dense or mask.dtype is not DType.BOOL:
        return None
    found = trace.tensor(call("where_true", mask.code), Items((None,)), DType.INT64, dense=True)
    trace.positions.add(found.code)
    trace.allocated.add(found.code)
    return found


def _constant(code: Expression | None) -> object:
    return code.value if isinstance(code, Constant) else code


def _rows(source: Tensor, others: Mapping[str, Expression]) -> Call | None:
    if not {"start", "end"} <= set(others):
        return None
    stop = [others["end"]] * (_constant(others["end"]) != END)
    return call("rows", source.code, others["start"], *stop)


def _creation(content: str, given: Mapping[str, Operand]) -> Call | None:
    like, options = given.get("self"), given.get("options")
    if set(given) - {"self", "size", "options", "fill_value"}:
        return None
    dtype: Expression | None = None
    place: Expression | None = None
    code = options.code if options else None
    if parts := operands_of("with_device", code):
        code, place = parts
    if parts := operands_of("with_dtype", code):
        code, dtype = parts
    if code and code != call("options"):
        return None
    known = _constant(dtype)
    if isinstance(like, Tensor):
        known = known or like.dtype
        dtype, place = dtype or call("dtype", like.code), place or call("device", like.code)
    if not (dtype and place):
        return None
    size = given["size"].code if "size" in given else call("shape", given["self"].code)
    if content in ("empty", "zeros"):
        return call(_CONTENTS[content], size, dtype, place)
    value = given.get("fill_value", Scalar(Constant(1, "int"))).code
    fits = known is DType.INT32 or (known is DType.BOOL and content == "ones")
    return call("filled", size, value, dtype, place) if fits and value.type == "int" else None
