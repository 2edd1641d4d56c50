"""Prints a kernel as C++ statements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from porter.emit.cpp.formulas import print_constant
from porter.emit.cpp.patterns import Code, render
from porter.emit.cpp.prototypes import print_type
from porter.model.formula import Absent
from porter.model.kernel import (
    Assign,
    Block,
    Branch,
    Call,
    Check,
    Comment,
    Constant,
    Expression,
    Variable,
    has_code,
)
from porter.model.names import cpp_comment, cpp_string
from porter.model.op import Op
from porter.model.source import Binding, Parameter

CPP_TYPES = {
    "bool": "bool", "int": "int64_t", "float": "float", "double": "double",
    "number": "port::Scalar", "string": "std::string", "dtype": "paddle::DataType",
    "place": "paddle::Place", "ints": "std::vector<int64_t>", "doubles": "std::vector<double>",
    "tensor": "paddle::Tensor",
}  # fmt: skip


def print_steps(block: Block) -> Iterator[str]:
    for step in block:
        value = print_value(step.value) if step.value else ""
        match step:
            case Comment(text=text):
                yield cpp_comment(text)
            case Assign(target=Variable(name, kind), declares=True):
                declared = CPP_TYPES.get(kind, "auto")
                if not value:
                    yield f"{declared} {name}{'{}' * (kind != 'tensor')};"
                else:
                    fixed = kind in CPP_TYPES and kind != "tensor"
                    yield f"{f'const {declared}' if fixed else 'auto'} {name} = {value};"
            case Assign(target=target):
                yield f"{target.name} = {value};"
            case Check(message=message):
                start = f"PD_CHECK({value}, " if value else "PD_THROW("
                yield f"{start}{cpp_string(message)});"
            case Branch(value=condition, then=then, otherwise=otherwise) if condition:
                if not has_code(then):
                    value, then, otherwise = f"!{_code(condition).text}", otherwise, ()
                yield from [f"if ({value}) {{", *(f"  {line}" for line in print_steps(then))]
                if has_code(otherwise):
                    yield from ["} else {", *(f"  {line}" for line in print_steps(otherwise))]
                yield "}"
            case _:
                yield f"{value};"


def print_value(expression: Expression) -> str:
    code = _code(expression)
    return code.forms.get("bare", code.text)


def _code(expression: Expression) -> Code:
    match expression:
        case Variable(name, kind):
            return Code(name, dict.fromkeys(["name", *["dtype"] * (kind == "dtype")], name))
        case Constant(value, kind):
            is_index = kind == "int" and isinstance(value, int) and value >= 0
            specs = ["index"] * is_index + ["name", "dtype", "constant"] * (kind == "dtype")
            specs += ["constant"] * (kind in ("int", "double") and value != 0)
            return Code(text := print_constant(value), dict.fromkeys(specs, text))
        case Call(Parameter() as parameter, operands):
            declared = print_type(replace(parameter.cpp_type, const=False, reference=""))
            text = f"{declared}({_argument(parameter, operands[-1]) if operands else ''})"
            return (
                _bracketed(f"{_code(operands[0]).text} ? {text} : std::nullopt")
                if operands[1:]
                else Code(text)
            )
        case Call(Binding() as binding, operands):
            return _bound(binding, operands)
    op, args = expression.op, [_code(operand) for operand in expression.operands]
    assert isinstance(op, Op)
    for position, (wanted, operand) in enumerate(
        zip(op.operands, expression.operands, strict=False)
    ):
        if operand.type == "void" and wanted.default:
            args[position] = Code("{}" if wanted.value is Absent.VALUE else wanted.default)
        elif op.subject != "primitives" and "braces" in args[position].forms:
            args[position] = replace(args[position], text=args[position].forms["braces"])
    code = render(op, args[1:], args[0]) if op.owner else render(op, args)
    assert code is not None, f"no pattern of {op.name} applies"
    return _bracketed(code.text) if (op.subject, op.kind) == ("primitives", "operator") else code


def _bracketed(text: str) -> Code:
    return Code(f"({text})", {"bare": text})


def _bound(binding: Binding, operands: tuple[Expression, ...]) -> Code:
    pairs = list(zip(binding.parameters, operands, strict=True))
    arguments = ", ".join(print_value(x) if p.optional else _argument(p, x) for p, x in pairs)
    calls = {each.device: f"::{each.name}({arguments})" for each in binding.implementations}
    gpu, cpu = calls.get("gpu", calls.get("any")), calls.get("cpu", calls.get("any"))
    tensors = [(p, x) for p, x in pairs if p.cpp_type.holds_tensors]
    if not tensors or gpu == cpu:
        return Code(next(iter(calls.values())))
    missing = f"glue::no_kernel<{print_type(binding.cpp_result)}>({cpp_string(binding.name)})"
    on_gpu = f"glue::any_on_gpu({', '.join(print_value(x) for _, x in tensors)})"
    if [(p.kind, p.optional) for p, _ in tensors] == [("tensor", False)]:
        on_gpu = f"{_code(tensors[0][1]).text}.is_gpu()"
    return _bracketed(f"{on_gpu} ? {gpu or missing} : {cpu or missing}")


def _argument(parameter: Parameter, operand: Expression) -> str:
    text, declared = print_value(operand), parameter.cpp_type
    if (
        parameter.kind == "tensor"
        and declared.reference
        and not (declared.const or declared.optional)
    ):
        return f"glue::handle(paddle::Tensor({text}))"
    if parameter.kind in ("ints", "doubles"):
        (element,) = (declared.arguments[0] if declared.optional else declared).arguments
        if element.name != "long":
            return (
                f"glue::Converted<{'int64_t' if parameter.kind == 'ints' else 'double'}>{{{text}}}"
            )
    return text
