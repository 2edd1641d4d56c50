"""Renders ``port_ops.cc``: each operator's kernels, inference functions and registration."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from porter.emit.cpp.formulas import ATOM, print_formula
from porter.emit.cpp.helpers import includes
from porter.emit.cpp.kernel import print_steps, print_value
from porter.emit.cpp.prototypes import declarations
from porter.emit.cpp.words import qualified_names
from porter.emit.layout import wrap_cpp
from porter.model import formula
from porter.model.dtype import DType
from porter.model.kernel import Kernel
from porter.model.names import Names, cpp_comment, cpp_string
from porter.model.operator import Attribute, Input, Operator
from porter.model.tokens import Tokens
from porter.resources import TEMPLATES, render

GLUE_FILE = "port_ops.cc"
_TENSOR = "const paddle::Tensor&"
_CHECK_LAUNCH = "  port::check_launch();"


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
        "std::string", "glue::number({raw}).dtype()", "const double {name} = port::exact({raw});"
    ),
    "number": _Encoding(
        "std::string", "glue::number({raw}).dtype()", "const auto {name} = glue::number({raw});"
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
    launch_check = [_CHECK_LAUNCH] if cuda else []
    if cuda and cpu:
        launch_check = ["#ifdef PADDLE_WITH_CUDA", _CHECK_LAUNCH, "#endif"]
    texts = [_operator(operator, launch_check) for operator in operators]
    names = qualified_names(Tokens("\n".join(texts)))
    helpers = _helpers({name[1] for name in names if name[0] == "glue" and name[1:]})
    bindings = dict.fromkeys(binding for operator in operators for binding in operator.bindings)
    text = render(
        "glue/port_ops.cc.j2",
        package=package,
        headers=includes(
            names | qualified_names(Tokens("\n".join(helpers))) | {("paddle", "Tensor")}
        ),
        declarations=declarations(bindings, guarded=cpu),
        helpers=helpers,
        gradients=any(operator.gradient for operator in operators),
        operators=texts,
    )
    return "".join(f"{piece}\n" for line in text.splitlines() for piece in wrap_cpp(line))


def _helpers(used: set[str]) -> list[str]:
    paragraphs = (TEMPLATES / "glue" / "python.h").read_text(encoding="utf-8").strip().split("\n\n")
    defined = re.compile(r"^(?:struct (\w+)|(?!//|template)\S.*?(\w+)\()", re.MULTILINE)
    return [p for p in paragraphs if (m := defined.search(p)) and (m[1] or m[2]) in used]


def _operator(operator: Operator, launch_check: list[str]) -> str:
    tensors = [
        ("const std::vector<paddle::Tensor>&" if each.is_list else _TENSOR, each.name)
        for each in operator.inputs
    ]
    forward = _kernel(tensors, operator.attributes, operator.body, launch_check)
    forward.inputs = [
        f'paddle::Vec("{each.name}")' if each.is_list else f'"{each.name}"'
        for each in operator.inputs
    ]
    forward.outputs = [f'"{output.name}"' for output in operator.outputs]
    backward = second = None
    if gradient := operator.gradient:
        used = {each.name for each in gradient.body.parameters}
        names = [*gradient.inputs, *(name for _, name in gradient.incoming)]
        attributes = [each for each in operator.attributes if each.name in used]
        backward = _kernel(
            [(_TENSOR, name) for name in names], attributes, gradient.body, launch_check
        )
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


def _parameters(typed: Iterable[tuple[str, str]], used: set[str]) -> list[str]:
    return [f"{kind} {name}" if name in used else f"{kind} /*{name}*/" for kind, name in typed]


def _typed(attributes: Iterable[Attribute]) -> list[tuple[str, str]]:
    return [(_ENCODINGS[each.encoding].parameter, _raw(each)) for each in attributes]


def _kernel(
    tensors: list[tuple[str, str]],
    attributes: Sequence[Attribute],
    kernel: Kernel,
    launch_check: list[str],
) -> _Part:
    used = {each.name for each in kernel.parameters}
    read = [each for each in attributes if each.name in used]
    decodings = [_ENCODINGS[a.encoding].decoding.format(name=a.name, raw=_raw(a)) for a in read]
    body = [f"  {line}" for line in (*filter(None, decodings), *print_steps(kernel.steps))]
    if kernel.results:
        body += [*launch_check, f"  return {{{', '.join(map(print_value, kernel.results))}}};"]
    declared = [f'"{each.name}: {_ENCODINGS[each.encoding].declared}"' for each in attributes]
    parameters = _parameters([*tensors, *_typed(attributes)], used | set(map(_raw, read)))
    return _Part(parameters, body, attributes=declared)


def _inference(operator: Operator, shapes: bool) -> _Part:
    attributes = {each.name: each for each in operator.attributes}
    names = Names([*attributes, *(each.name for each in operator.inputs)])
    suffix = "shape" if shapes else "dtype"
    given = {each.name: names.fresh(f"{each.name}_{suffix}") for each in operator.inputs}
    used: set[str] = set()
    wrapped: set[str] = set()  # the shapes that are computed with

    def name(source: formula.Input, as_given: bool = False) -> str:
        attribute = attributes.get(source.name)
        used.add(_raw(attribute) if attribute else given[source.name])
        if attribute:
            return _ENCODINGS[attribute.encoding].in_formulas.format(raw=_raw(attribute))
        wrapped.update([source.name] * (shapes and not as_given))
        return source.name if shapes and not as_given else given[source.name]

    def sizes(shape: formula.Formula) -> str:
        if isinstance(shape, formula.Input) and shape.aspect:
            return name(shape, as_given=True)
        return print_formula(shape or formula.Items((None,)), name, ATOM) + ".sizes()"

    if operator.infers_shapes:
        results = [
            sizes(out.shape) if shapes else print_formula(out.dtype or DType.FLOAT32, name)
            for out in operator.outputs
        ]
        body = [f"  const auto {n} = port::Shape::of({given[n]});" for n in given if n in wrapped]
        body.append(f"  return {{{', '.join(results)}}};")
    else:
        message = "cannot be part of a static graph: its result's shape is unknown"
        body = [f"  PD_THROW({cpp_string(f'{operator.function} {message}')});"]
    typed = [(_inferred_type(each, shapes), given[each.name]) for each in operator.inputs]
    typed += _typed(operator.attributes) if used - set(given.values()) else []
    return _Part(_parameters(typed, used), body)


def _inferred_type(tensor: Input, shapes: bool) -> str:
    kind = "std::vector<int64_t>" if shapes else "paddle::DataType"
    kind = f"std::vector<{kind}>" if tensor.is_list else kind
    return f"const {kind}&" if "<" in kind else kind
