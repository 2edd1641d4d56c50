"""The place of each parameter in the operator: an input, or an attribute."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from porter.lower.parameters import Typing
from porter.lower.trace import Trace
from porter.lower.values import NONE, Choice, Const, Open, Scalar, Storage, Tensor, Value
from porter.model import formula
from porter.model.kernel import Variable
from porter.model.op import SORTS
from porter.model.operator import Attribute, Input


@dataclass
class Signature:
    values: list[Value] = field(default_factory=list)
    inputs: list[Input] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)  # for all of those


def declare(trace: Trace, typing: Typing) -> Signature:
    signature = Signature()

    def flag(stem: str, argument: str, role: Any) -> Scalar:
        code = Variable(trace.names.fresh(stem), "bool")
        signature.attributes.append(Attribute(code.name, argument, "bool", role))
        signature.variables.append(code)
        return Scalar(code, formula.Input(code.name, "flag"))

    for name in typing.names:
        kind: Any = typing.kinds.get(name)
        optional, given = name in typing.optional, frozenset([(name, None)])
        code = Variable(trace.names.fresh(name), kind or "other")
        signature.variables.append(code)
        shape, dtype = (formula.Input(code.name, each, each) for each in ("shape", "dtype"))  # type: ignore[arg-type]
        value: Value = Open(name, optional)
        trace.needs[name] = Const(False) if kind else Open(name)
        if kind == "tensor":
            value = Tensor(
                code, shape, dtype, (Storage(name),), dense=True, repeatable=True, given=given
            )
            signature.inputs.append(Input(code.name, name, optional))
            trace.inputs[name] = value
            trace.needs[name] = flag(f"{code.name}_needed", name, "needs_grad")
        elif kind == "tensors":
            value = Scalar(code)
            signature.inputs.append(Input(code.name, name, is_list=True))
        elif kind:
            known = formula.Input(code.name, SORTS[kind]) if kind in SORTS else None
            value = Scalar(code, dtype if kind == "number" else known, given=given)
            signature.attributes.append(Attribute(code.name, name, kind, optional=optional))
        if optional:
            value = Choice(flag(f"has_{code.name}", name, "given"), value, NONE)
            trace.presence[value.condition.code] = name
        else:
            trace.parameters[code] = name
        signature.values.append(value)
    trace.autocast = flag("in_autocast", "", "autocast")
    return signature
