"""Renders ``port_ops.cc``: each operator's kernels, inference functions and registration."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from porter.emit.cpp.helpers import includes
from porter.emit.layout import wrap_cpp
from porter.lower.code import identifiers
from porter.model.names import Names, cpp_comment, cpp_string
from porter.model.operator import CHECK_LAUNCH, Attribute, Input, Operator
from porter.model.source import Binding, Implementation
from porter.resources import TEMPLATES, render

GLUE_FILE = "port_ops.cc"
_TENSOR = "const paddle::Tensor&"
_FIELD = re.compile(r"\$\{(\w+)(\.\w+)?\}")


@dataclass(frozen=True)
class _Encoding:
    declared: str  # in Attrs
    in_formulas: str = "{raw}"
    decoding: str = ""  # the statement that gives a kernel its value

    @property
    def parameter(self) -> str:
        return f"const {self.declared}&" if "::" in self.declared else self.declared


_INTS = _Encoding(
    "std::vector<int>",
    "port::Shape::values({raw})",
    "const std::vector<int64_t> {name}({raw}.begin(), {raw}.end());",
)
_ENCODINGS = {
    "bool": _Encoding("bool", "port::Dim({raw})"),
    "int": _Encoding("int64_t", "port::Dim({raw})"),
    "float": _Encoding("float"),
    "string": _Encoding("std::string"),
    "double": _Encoding(
        "std::string", "port::exact({raw})", "const double {name} = port::exact({raw});"
    ),
    "doubles": _Encoding("std::vector<std::string>", "", "const auto {name} = glue::exact({raw});"),
    "ints": _INTS,
    "int_or_ints": _INTS,
}


@dataclass
class _Part:
    """A C++ function, and the operands that its registration lists."""

    parameters: list[str]
    body: list[str]
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)


def emit_glue(package: str, operators: Sequence[Operator], *, cuda: bool, cpu: bool) -> str:
    """``cuda`` and ``cpu`` say which builds the port has."""
    launch_check = [CHECK_LAUNCH] if cuda else []
    if cuda and cpu:
        launch_check = ["#ifdef PADDLE_WITH_CUDA", CHECK_LAUNCH, "#endif"]
    texts = [_operator(operator, launch_check) for operator in operators]
    helpers = _helpers("\n".join(texts))
    bindings = dict.fromkeys(binding for operator in operators for binding in operator.bindings)
    text = render(
        "glue/port_ops.cc.j2",
        package=package,
        headers=includes("\n".join([*texts, *helpers, "paddle::"])),
        declarations=_declarations(bindings, guarded=cpu),
        helpers=helpers,
        gradients=any(operator.gradient for operator in operators),
        operators=texts,
    )
    return "".join(f"{piece}\n" for line in text.splitlines() for piece in wrap_cpp(line))


def _helpers(text: str) -> list[str]:
    used = set(re.findall(r"\bglue::(\w+)", text))
    paragraphs = (TEMPLATES / "glue" / "python.h").read_text(encoding="utf-8").strip().split("\n\n")
    defined = re.compile(r"^(?:struct (\w+)|(?!//|template)\S.*?(\w+)\()", re.MULTILINE)
    return [p for p in paragraphs if (m := defined.search(p)) and (m[1] or m[2]) in used]


def _declarations(bindings: Iterable[Binding], guarded: bool) -> list[str]:
    """Prototypes. A build without CUDA gets throwing bodies for what it lacks."""
    targets = {
        each.name + str(_types(b)): (b, each) for b in bindings for each in b.implementations
    }
    always = [
        _prototype(b, each, ";")
        for b, each in targets.values()
        if not (guarded and each.needs_cuda)
    ]
    lacking = [(b, each) for b, each in targets.values() if guarded and each.needs_cuda]
    if not lacking:
        return always
    return [
        *always,
        "#ifdef PADDLE_WITH_CUDA",
        *(_prototype(b, each, ";") for b, each in lacking),
        "#else",
        *(
            _prototype(
                b, each, f' {{\n  PD_THROW("{b.name} needs a build with CUDA");\n}}', "inline "
            )
            for b, each in lacking
        ),
        "#endif",
    ]


def _types(binding: Binding) -> list[str]:
    return [parameter.cpp_type for parameter in binding.parameters]


def _prototype(binding: Binding, target: Implementation, end: str, prefix: str = "") -> str:
    namespace, _, name = target.name.removeprefix("::").rpartition("::")
    text = f"{prefix}{binding.cpp_result} {name}({', '.join(_types(binding))}){end}"
    return f"namespace {namespace} {{\n{text}\n}}" if namespace else text


def _operator(operator: Operator, launch_check: list[str]) -> str:
    def checked(lines: Sequence[str]) -> list[str]:
        return [new for line in lines for new in (launch_check if line == CHECK_LAUNCH else [line])]

    tensors = [
        ("const std::vector<paddle::Tensor>&" if each.is_list else _TENSOR, each.name)
        for each in operator.inputs
    ]
    forward = _kernel(tensors, operator.attributes, checked(operator.body))
    forward.inputs = [
        f'paddle::Vec("{each.name}")' if each.is_list else f'"{each.name}"'
        for each in operator.inputs
    ]
    forward.outputs = [f'"{output.name}"' for output in operator.outputs]
    backward = second = None
    if gradient := operator.gradient:
        used = identifiers(gradient.body)
        names = [*gradient.inputs, *(name for _, name in gradient.incoming)]
        attributes = [each for each in operator.attributes if each.name in used]
        backward = _kernel([(_TENSOR, name) for name in names], attributes, checked(gradient.body))
        incoming = [f'paddle::Grad("{output}")' for output, _ in gradient.incoming]
        backward.inputs = [*(f'"{name}"' for name in gradient.inputs), *incoming]
        backward.outputs = [
            f'paddle::Grad("{i.name}")' for i in operator.inputs if i.differentiable
        ]
        second = _Part([], [])
        second.inputs = [f"paddle::Grad({name})" for name in backward.outputs]
        second.outputs = [*backward.outputs, *(f"paddle::Grad({name})" for name in incoming)]
    source = operator.location.file
    return render(
        "glue/operator.cc.j2",
        name=operator.name,
        heading=cpp_comment(f"{operator.function.removeprefix('_cpp_')}, from {source}"),
        stem=operator.python_name.title().replace("_", ""),
        kernel="Forward" if operator.gradient else "Kernel",
        forward=forward,
        backward=backward,
        second=second,
        shapes=_inference(operator, shapes=True),
        dtypes=_inference(operator, shapes=False),
    )


def _raw(attribute: Attribute) -> str:
    return f"{attribute.name}Attr" if _ENCODINGS[attribute.encoding].decoding else attribute.name


def _parameters(typed: Iterable[tuple[str, str]], body: Sequence[str]) -> list[str]:
    used = identifiers(body)
    return [f"{kind} {name}" if name in used else f"{kind} /*{name}*/" for kind, name in typed]


def _typed(attributes: Iterable[Attribute]) -> list[tuple[str, str]]:
    return [(_ENCODINGS[each.encoding].parameter, _raw(each)) for each in attributes]


def _kernel(
    tensors: list[tuple[str, str]], attributes: Sequence[Attribute], body: list[str]
) -> _Part:
    used = identifiers(body)
    decodings = [
        _ENCODINGS[each.encoding].decoding.format(name=each.name, raw=_raw(each))
        for each in attributes
        if each.name in used
    ]
    body = [*filter(None, decodings), *body]
    declared = [f'"{each.name}: {_ENCODINGS[each.encoding].declared}"' for each in attributes]
    return _Part(_parameters([*tensors, *_typed(attributes)], body), body, attributes=declared)


def _inference(operator: Operator, shapes: bool) -> _Part:
    attributes = {each.name: each for each in operator.attributes}
    named: set[str] = set()
    names = Names([*attributes, *(each.name for each in operator.inputs)])
    suffix = "shape" if shapes else "dtype"
    given = {each.name: names.fresh(f"{each.name}_{suffix}") for each in operator.inputs}

    def fill(match: re.Match[str]) -> str:
        name, part = match[1], match[2]
        named.add(name)
        if name in attributes:
            encoding = _ENCODINGS[attributes[name].encoding]
            return encoding.in_formulas.format(raw=_raw(attributes[name]))
        return name if part == ".shape" else given[name]

    if not operator.infers_shapes:
        message = (
            f"{operator.function} cannot be part of a static graph: its result's shape is unknown"
        )
        body = [f"PD_THROW({cpp_string(message)});"]
    elif shapes:
        formulas = [_FIELD.sub(fill, out.shape or "port::Shape{-1}") for out in operator.outputs]
        results = [given.get(formula, f"{formula}.sizes()") for formula in formulas]
        used = identifiers(results)
        body = [
            f"const auto {each.name} = port::Shape::of({given[each.name]});"
            for each in operator.inputs
            if each.name in used
        ]
        body.append(f"return {{{', '.join(results)}}};")
    else:
        fallback = "paddle::DataType::FLOAT32"
        results = [_FIELD.sub(fill, out.dtype or fallback) for out in operator.outputs]
        body = [f"return {{{', '.join(results)}}};"]
    typed = [(_inferred_type(each, shapes), given[each.name]) for each in operator.inputs]
    typed += _typed(operator.attributes) if named & set(attributes) else []
    return _Part(_parameters(typed, body), body)


def _inferred_type(tensor: Input, shapes: bool) -> str:
    kind = "std::vector<int64_t>" if shapes else "paddle::DataType"
    kind = f"std::vector<{kind}>" if tensor.is_list else kind
    return f"const {kind}&" if "<" in kind else kind
