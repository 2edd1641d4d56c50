"""Renders ``port_ops.cc``: each operator's kernels, inference functions and registration."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from porter.emit.cpp.formulas import ATOM, print_formula
from porter.emit.cpp.helpers.choose import includes
from porter.emit.cpp.kernel import print_steps, print_value
from porter.emit.cpp.naming import readable
from porter.emit.cpp.prototypes import declarations, print_signature
from porter.emit.cpp.words import qualified_names
from porter.emit.layout import wrap_cpp
from porter.model import formula
from porter.model.dtype import DType
from porter.model.kernel import Kernel
from porter.model.names import Names, cpp_comment, cpp_string
from porter.model.operator import Attribute, Input, Operator
from porter.model.source import Binding
from porter.model.tokens import Tokens
from porter.resources import TEMPLATES, render

GLUE_FILE = "port_ops.cc"
_ENDINGS = ("Kernel", "Forward", "Backward", "InferShape", "InferDtype")
_TENSOR = "const paddle::Tensor&"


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
    "uint64": _Encoding("int64_t", "port::Dim({raw})"),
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


_Function = dict[str, list[str]]  # what the template needs of a C++ function


def emit_glue(package: str, operators: Sequence[Operator], *, cuda: bool, cpu: bool) -> str:
    """``cuda`` and ``cpu`` say which builds the port has."""
    bindings = dict.fromkeys(binding for operator in operators for binding in operator.bindings)
    taken = {each.name.split("::")[0] for binding in bindings for each in binding.implementations}
    texts = [
        (_exchange if op.entries else _operator)(op, _stem(op, taken), cuda, cpu)
        for op in operators
    ]
    names = qualified_names(Tokens("\n".join(texts)))
    borrows = any(operator.borrows for operator in operators)
    used = {name[1] for name in names if name[0] == "glue" and name[1:]}
    helpers = _helpers(used | {"lent"} if borrows else used)
    names |= qualified_names(Tokens("\n".join(helpers))) | {("paddle", "Tensor")}
    text = render(
        "glue/port_ops.cc.j2",
        package=package,
        headers=includes(names),
        declarations=declarations(bindings, guarded=cpu),
        helpers=helpers,
        prepares=any(operator.prepares_inputs for operator in operators),
        gradients=any(operator.gradient for operator in operators),
        borrows=borrows,
        unwatches=any(op.gradient and op.gradient.unread for op in operators),
        exchanges=any(operator.entries for operator in operators),
        operators=texts,
    )
    return "".join(f"{piece}\n" for line in text.splitlines() for piece in wrap_cpp(line))


def _helpers(used: set[str]) -> list[str]:
    paragraphs = (TEMPLATES / "glue" / "python.h").read_text(encoding="utf-8").strip().split("\n\n")
    defined = re.compile(r"^(?:struct (\w+)|(?!//|template)\S.*?(\w+)\()", re.MULTILINE)
    return [p for p in paragraphs if (m := defined.search(p)) and (m[1] or m[2]) in used]


def _stem(operator: Operator, taken: set[str]) -> str:
    """The start of its functions' names, none of which is ``taken``. They then are."""
    stem = operator.python_name.title().replace("_", "")
    while taken & (names := {stem + ending for ending in _ENDINGS}):
        stem += "Op"
    taken |= names
    return stem


def _operator(operator: Operator, stem: str, cuda: bool, cpu: bool) -> str:
    tensors = [(_parameter("paddle::Tensor", each), each.name) for each in operator.inputs]
    parts = {"forward": _kernel(tensors, operator.attributes, operator.body, operator.stems)}
    if gradient := operator.gradient:
        names = [*gradient.inputs, *(name for _, name in gradient.incoming)]
        used = {each.name for each in gradient.body.parameters}
        attributes = [each for each in operator.attributes if each.name in used]
        received = [(_TENSOR, name) for name in names]
        parts["backward"] = _kernel(received, attributes, gradient.body, operator.stems)
    parts |= {"shapes": _inference(operator, True), "dtypes": _inference(operator, False)}
    title = f"{operator.function.removeprefix('_cpp_')}, from {operator.location.file}"
    return render(
        "glue/operator.cc.j2",
        op=operator,
        stem=stem,
        heading=cpp_comment(title),
        cuda=cuda,
        cpu=cpu,
        **parts,
    )


def _exchange(operator: Operator, stem: str, cuda: bool, cpu: bool) -> str:
    heading = cpp_comment(f"{operator.function}, from {operator.location.file}")
    entries = [(cpp_comment(e.binding.title), _serving(e.binding)) for e in operator.entries]
    return render(
        "glue/exchange.cc.j2",
        op=operator,
        stem=stem,
        heading=heading,
        entries=entries,
        cuda=cuda,
        cpu=cpu,
    )


def _serving(binding: Binding) -> str:
    """Only the original's functions go by their full names, by which ``verify`` finds them."""
    calls = {
        each.device: f"{'::' * bool(each.key)}{each.name}(exchange)"
        if each.serves
        else f"exchange.serve<{print_signature(binding)}>(::{each.name})"
        for each in binding.implementations
    }
    gpu, cpu = calls.get("gpu", calls.get("any")), calls.get("cpu", calls.get("any"))
    has_device = any(each.cpp_type.holds_tensors for each in binding.parameters)
    if gpu == cpu or (len(calls) == 1 and not has_device):
        return next(iter(calls.values()))
    missing = f"glue::no_kernel<void>({cpp_string(binding.name)})"
    return f"glue::any_on_gpu(tensors) ? {gpu or missing} : {cpu or missing}"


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
    stems: Mapping[str, str],
) -> _Function:
    taken = [*(name for _, name in tensors), *(each.name for each in attributes)]
    kernel, renamed = readable(kernel, stems, taken)
    tensors = [(kind, renamed.get(name, name)) for kind, name in tensors]
    used = {each.name for each in kernel.parameters}
    read = [each for each in attributes if each.name in used]
    decodings = [_ENCODINGS[a.encoding].decoding.format(name=a.name, raw=_raw(a)) for a in read]
    return {
        "parameters": _parameters([*tensors, *_typed(attributes)], used | set(map(_raw, read))),
        "body": [*filter(None, decodings), *print_steps(kernel.steps)],
        "results": list(map(print_value, kernel.results)),
        "attributes": [f'"{a.name}: {_ENCODINGS[a.encoding].declared}"' for a in attributes],
    }


def _inference(operator: Operator, shapes: bool) -> _Function:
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
        if isinstance(shape, formula.Input) and attributes[shape.name].encoding == "ints":
            used.add(raw := _raw(attributes[shape.name]))
            return f"std::vector<int64_t>({raw}.begin(), {raw}.end())"
        return print_formula(shape or formula.Items((None,)), name, ATOM) + ".sizes()"

    outputs = operator.outputs if operator.infers_shapes else ()
    results = [
        sizes(o.shape) if shapes else print_formula(o.dtype or DType.FLOAT32, name) for o in outputs
    ]
    body = [f"const auto {n} = port::Shape::of({given[n]});" for n in given if n in wrapped]
    message = f"{operator.function} cannot be part of a static graph: its result's shape is unknown"
    body += [f"PD_THROW({cpp_string(message)});"] * (not outputs)
    kind = "std::vector<int64_t>" if shapes else "paddle::DataType"
    typed = [(_parameter(kind, each), given[each.name]) for each in operator.inputs]
    while typed and typed[-1][1] not in used:  # Paddle passes only as many as a function takes
        typed.pop()
    typed += _typed(operator.attributes) if used - set(given.values()) else []
    return {"parameters": _parameters(typed, used), "body": body, "results": results}


def _parameter(kind: str, tensor: Input) -> str:
    """The type in which a function takes an input, its shape or its dtype."""
    kind = f"std::vector<{kind}>" if tensor.is_list else kind
    return kind if kind == "paddle::DataType" else f"const {kind}&"
