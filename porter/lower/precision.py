"""What automatic mixed precision does to an autograd function."""

from __future__ import annotations

import ast

from porter.lower.scopes import Scopes
from porter.lower.values import NotLowerable
from porter.model.dtype import DTYPES
from porter.model.kernel import Call, Kernel
from porter.model.op import Op
from porter.model.operator import Operator
from porter.model.source import Wrapper
from porter.rules.python.table import autocast_types


def cast_inputs(scopes: Scopes, module: Wrapper, forward: ast.FunctionDef) -> str | None:
    """The type that ``custom_fwd`` casts the floating inputs to."""
    for decorator in forward.decorator_list:
        for keyword in getattr(decorator, "keywords", ()):
            if keyword.arg == "device_type" or ast.unparse(keyword.value) == "None":
                continue
            origin, _, name = scopes.dotted(module, keyword.value).rpartition(".")
            if keyword.arg != "cast_inputs" or origin != "torch" or name not in DTYPES:
                raise NotLowerable(
                    f"`{ast.unparse(keyword)}` may be any type", "name a type of torch there"
                )
            return DTYPES[name].python
    return None


def autocasts(operator: Operator, backward: ast.FunctionDef | None) -> bool:
    """Whether torch computes something under mixed precision that the operator does not."""
    decorators = backward.decorator_list if backward else ()
    restores = any("custom_bwd" in ast.unparse(each) for each in decorators)
    kernels = [operator.body]
    if gradient := operator.gradient:
        flags = {each.name for each in operator.attributes if each.role == "autocast"}
        if not restores and any(each.name in flags for each in gradient.body.parameters):
            return True  # the operator knows only what held during forward
        kernels += [gradient.body] * restores
    return not operator.amp_dtype and any(map(_has_cast_operation, kernels))


def _has_cast_operation(kernel: Kernel) -> bool:
    ops = (part.op for part in kernel.expressions() if isinstance(part, Call))
    names = {op.name for op in ops if isinstance(op, Op) and op.subject != "primitives"}
    return any(name.rpartition("::")[2] in autocast_types() for name in names)
