"""C++ expressions over tensors, numbers and lists, as torch-flavoured Python text."""

from __future__ import annotations

import json
from collections.abc import Sequence

from porter.analyze.cpp_autograd import numbers
from porter.analyze.cpp_autograd.terms import (
    ANY_LENGTH,
    Scope,
    Untranslatable,
    has_undefined,
    identifier,
    is_apply,
    is_dispatch,
    is_list,
    listed,
)
from porter.diagnostics import Location
from porter.model import ir
from porter.model.dtype import DType
from porter.model.op import Op

_OPERATORS = {"&&": "and", "||": "or", "!": "not"} | {
    symbol: symbol for symbol in (*"+-*/%&|^~<>", "<<", ">>", "==", "!=", "<=", ">=")
}
# Methods whose Python is not a call of the same name; {0} is the receiver.
_METHODS = {
    **dict.fromkeys(("dtype", "scalar_type", "scalarType"), "{0}.dtype"),
    **{name: "{0}." + name for name in ("device", "is_cuda", "requires_grad")},
    **dict.fromkeys(("defined", "has_value", "operator bool"), "({0} is not None)"),
    **dict.fromkeys(("toInt", "toBool", "toDouble", "toTensor", "toStringRef", "value"), "{0}"),
    **dict.fromkeys(("toSymInt", "toScalar", "toScalarType", "toDevice", "toOptional"), "{0}"),
    **dict.fromkeys(("toIntList", "toIntVector", "toSymIntVector", "toList", "vec"), "list({0})"),
    **dict.fromkeys(
        ("toDoubleVector", "toDoubleList", "toTensorVector", "toTensorList"), "list({0})"
    ),
    "is_cpu": "(not {0}.is_cuda)",
    **dict.fromkeys(("sizes", "sym_sizes"), "{0}.shape"),
    "sym_size": "{0}.size({1})",
    "isNone": "({0} is None)",
    "get_saved_variables": "{0}.saved_tensors",
    "value_or": "({1} if {0} is None else {0})",
    "toType": "{0}.to({1})",
}
_LIST_METHODS = {
    "size": "len({0})",
    "empty": "(len({0}) == 0)",
    "at": "{0}[{1}]",
    "front": "{0}[0]",
    "back": "{0}[-1]",
    "push_back": "{0}.append({1})",
    "emplace_back": "{0}.append({1})",
    "pop_back": "{0}.pop()",
}
_UNDEFINED = {"numel": "0", "dim": "1", "sizes": "[0]", "is_cuda": "False", "is_cpu": "False"}
_MATH = frozenset({
    "ceil", "cos", "exp", "fabs", "floor", "fmod", "log", "log2", "log10", "pow", "sin", "sqrt",
    "tan", "tanh", "trunc",
})  # fmt: skip
_ELEMENTS = {"float": "float32", "double": "float64", "int": "int32", "long": "int64"}
_ZEROS = {"tensor": "None", "bool": "False", "int": "0", "float": "0.0"}
_KEYWORD_ONLY = frozenset({
    "rounding_mode", "dtype", "alpha", "beta", "stable", "sparse_grad", "approximate", "out_int32",
    "right", "indexing",
})  # fmt: skip


class ExpressionWriter:
    """Results are bracketed freely; the statement that holds them is tidied as a whole."""

    def __init__(
        self, function: ir.Function, scope: Scope, recorded: bool, runs_as_python: bool
    ) -> None:
        self.function = function
        self.names: dict[str, str] = {}  # of the variables
        self.items: dict[str, list[str]] = {}  # of lists whose items Python has one by one
        self.positions: dict[str, int] = {}  # of forward's inputs, for variables in backward
        self.tensor_positions: list[int] = []  # of forward's tensors among its inputs
        self.steps: dict[int, str] = {}  # what each ``*iterator++`` gives, by its identity
        self.line = function.location.line
        self.numbers = numbers.Numbers(function)
        self._scope = scope
        self._recorded = recorded
        self._runs_as_python = runs_as_python  # no operator will be made of it

    def refuse(self, reason: str) -> Untranslatable:
        return Untranslatable(reason, Location(self.function.location.file, self.line))

    def name(self, variable: ir.Variable) -> str:
        if variable.name not in self.names:
            name = identifier(variable.name.rstrip("!"))  # "!" marks one that C++ lacks
            while name in self.names.values():
                name += "_"
            self.names[variable.name] = name
        return self.names[variable.name]

    def text(self, expression: ir.Expression) -> str:
        match expression:
            case ir.Constant(type_, value) if not type_.name.startswith("at::"):
                return json.dumps(value) if isinstance(value, str) else _number(type_, value)
            case ir.Variable(name=name) if name != ir.THIS.name:
                known = self.items.get(name)
                return f"[{', '.join(known)}]" if known else self.name(expression)
            case ir.Global():
                return self._global(expression)
            case ir.Member(base=base, name="first" | "second" as name) if not base.type.fields:
                return f"{self.text(base)}[{int(name == 'second')}]"
            case ir.Braces(type_, items) if is_list(type_) or type_.category in ("array", "void"):
                return f"[{self._elements(items, type_)}]"
            case ir.Braces(type_, (item,)) if type_.category in ("bool", "int", "float"):
                return self.converted(item, type_)
            case ir.Operation(type_, symbol) if symbol in numbers.MODULAR and _is_unsigned(type_):
                return self.converted(expression, type_)
            case ir.Operation(type_, "+" | "-" | "*" | "/", (_, _)) if type_.name == "float":
                return self.single(self._operation(expression))
            case ir.Operation():
                return self._operation(expression)
            case ir.Call():
                self.line = expression.line or self.line
                return self._call(expression)
        raise self.refuse("it has a struct, a lambda or another expression with no Python form")

    def joined(self, expressions: Sequence[ir.Expression]) -> str:
        return ", ".join(map(self.text, expressions))

    def indexed(self, tensor: ir.Expression, indices: Sequence[ir.Expression]) -> str:
        texts = ["..." if text == '"..."' else text for text in map(self.text, indices)]
        return f"{self.text(tensor)}[{', '.join(texts)}]"

    def converted(
        self, value: ir.Expression, type_: ir.Type, kinds: Sequence[str] = ("int", "float")
    ) -> str:
        """C++ converts a number to the type that receives it. Python has to be told."""
        before, after = value.type.category, type_.category
        if before == after and (span := numbers.limits(type_)) and numbers.limits(value.type):
            return self._fitted(value, span)
        converts = before != after and after in kinds and (before in kinds or "bool" in kinds)
        converts = converts or (after == "bool" and before in kinds)
        text = f"{after}({self.text(value)})" if converts else self.text(value)
        rounds = type_.name == "float" and before in ("int", "float")
        return self.single(text) if rounds and not self.numbers.is_single(value) else text

    def single(self, text: str) -> str:
        return self._helper("_single" if self._recorded else "_rounded", text)

    def _helper(self, name: str, *arguments: object) -> str:
        return f"{self._scope.helper(name)}({', '.join(map(str, arguments))})"

    def _fitted(self, value: ir.Expression, span: numbers.Bounds) -> str:
        """An integer as a type with these limits holds it."""
        own = numbers.limits(value.type)
        bounds: numbers.Bounds | None
        match value:
            case ir.Operation(type_, symbol) if (
                symbol in numbers.MODULAR and _is_unsigned(type_) and own and own.bits >= span.bits
            ):  # wrapping once is enough
                text, bounds = self._operation(value), self.numbers.unwrapped(value)
                if span.bits < 64 and bounds and bounds.bits > 63:  # too large for an operator
                    text = self._helper("_unsigned", text, 64)
            case _:
                text, bounds = self.text(value), self.numbers.bounds(value)
        if bounds and bounds.within(span):
            return text
        return self._helper("_signed" if span.low else "_unsigned", text, span.bits)

    def _elements(self, items: Sequence[ir.Expression], type_: ir.Type) -> str:
        element = type_.arguments[0] if type_.arguments else ir.UNKNOWN
        return ", ".join(self.converted(item, element) for item in items)

    def _global(self, variable: ir.Global) -> str:
        if variable.type.base_name == "nullopt_t":
            return "None"
        if variable.type.base_name == "EllipsisIndexType":
            return "..."
        if isinstance(dtype := self._scope.library.constant(variable.name), DType):
            return f"torch.{dtype.python}"
        is_device = variable.type.base_name == "DeviceType" and variable.library
        if is_device and variable.name.endswith(("CPU", "CUDA")):
            return '"cuda"' if variable.name.endswith("CUDA") else '"cpu"'
        if variable.value is None or variable.type.name.startswith("at::"):
            raise self.refuse(f"it uses the global `{variable.name}`")
        return _number(variable.type, variable.value)

    def _operation(self, operation: ir.Operation) -> str:
        symbol, operands = operation.operator, operation.operands
        first = operands[0]
        if id(operation) in self.steps:
            return self.steps[id(operation)]
        if symbol == "[]":
            return self._subscript(first, operands[1])
        if symbol in ("*", "->") and len(operands) == 1:
            wraps = first.type.base_name == "optional" or isinstance(first, ir.Operation)
            if wraps or operation.type.base_name == "AutogradContext":
                return self.text(first)
            raise self.refuse("it reads through a pointer")
        if symbol == "cast":
            return self.converted(first, operation.type, ("bool", "int", "float"))
        if symbol == "?:":
            then, otherwise = (self.converted(x, operation.type) for x in operands[1:])
            return f"({then} if {self.text(first)} else {otherwise})"
        texts = [self.text(operand) for operand in operands]
        mixes = symbol not in (*numbers.MODULAR, ">>") and len(operands) == 2
        if mixes and all(numbers.limits(operand.type) for operand in operands):
            common = numbers.common_type(*(operand.type for operand in operands))
            texts = [self.converted(operand, common) for operand in operands]
        if symbol not in _OPERATORS or (symbol == "&" and len(texts) == 1):
            raise self.refuse(f"it uses `{symbol.strip('x')}` within an expression")
        if len(texts) == 1:
            return f"({_OPERATORS[symbol]} {texts[0]})"
        if symbol in ("-", "%") and first.type.base_name == "Scalar":
            texts[0] = f"torch.full_like({texts[1]}, {texts[0]})"  # C++ keeps the tensor's dtype
        if all(is_list(operand.type) for operand in operands):
            texts = [f"list({text})" for text in texts]
        if symbol in ("/", "%") and operation.type.category == "int":
            if _is_unsigned(operation.type) or min(map(self.numbers.bounds, operands)).low >= 0:
                return f"({texts[0]} {'//' if symbol == '/' else '%'} {texts[1]})"
            fits_double = max(map(abs, self.numbers.bounds(first))) < 2**53
            quotient = (
                f"int({' / '.join(texts)})" if fits_double else self._helper("_quotient", *texts)
            )
            return quotient if symbol == "/" else f"({texts[0]} - {quotient} * {texts[1]})"
        return f"({texts[0]} {_OPERATORS[symbol]} {texts[1]})"

    def _subscript(self, base: ir.Expression, index: ir.Expression) -> str:
        if isinstance(base, ir.Member) and base.name == "saved_data":
            key = json.loads(text) if (text := self.text(index)).startswith('"') else None
            if key is None:
                raise self.refuse("a key of saved_data is not a literal")
            return f"{self.text(base.base)}.saved_{identifier(key)}".replace(
                ".saved_tensors", ".saved_tensors_"
            )
        if base.type.category == "pointer" or "Accessor" in base.type.name:
            raise self.refuse("it reads through a pointer")
        position = self.text(index).strip("()")
        if isinstance(base, ir.Variable) and position.isdigit():
            known = self.items.get(base.name, [])
            if int(position) < len(known):
                return known[int(position)]
        if isinstance(base, ir.Call) and is_apply(base) and position == "0":
            text, count = self._apply(base)
            return text if count == 1 else f"{text}[0]"
        return f"{self.text(base)}[{self.text(index)}]"

    def _apply(self, call: ir.Call) -> tuple[str, int | None]:
        name, count, forward = self._scope.autograd_class(call.owner.arguments[0].name)
        declared = [parameter.type for parameter in forward.parameters[1:]]
        return f"{name}.apply({', '.join(map(self.converted, call.arguments, declared))})", count

    def _call(self, call: ir.Call) -> str:
        name, arguments = call.base_name, call.arguments
        if is_apply(call):
            text, count = self._apply(call)
            return f"[{text}]" if count == 1 else f"list({text})" if count == ANY_LENGTH else text
        if is_dispatch(call):
            function = self._scope.operator(self._operator_name(call), self._recorded)
            return f"{function}({self.joined(arguments)})"
        if call.target or (call.keys and (call.receiver or call.constructs)):
            raise self.refuse("it uses an object of a class, or a function pointer")
        if call.keys:
            function = self._scope.function(call, self._recorded)
            declared = [*call.parameters, *(x.type for x in arguments)]
            if function.startswith("_native."):  # C++ narrows the numbers itself
                return f"{function}({self.joined(arguments)})"
            return f"{function}({', '.join(map(self.converted, arguments, declared))})"
        if call.constructs:
            return self._construct(call)
        if call.receiver:
            return self._method(call, call.receiver)
        if name == "any_variable_requires_grad" and (items := listed(arguments[0])):
            return "(" + " or ".join(map(self._needs_gradient, items)) + ")"
        if rule := self._scope.library.rule(call):
            if name == "irange":
                return f"range({self.joined(arguments)})"
            if rule.name == "tensor" and len(arguments) == 1:
                return f"torch.tensor({self.text(arguments[0])}, dtype={self._element_type(call)})"
            return self._torch_call(rule, "", self._arguments(rule, arguments))
        if name in _MATH and all(x.type.category in ("int", "float") for x in arguments):
            text = f"{self._scope.helper('math')}.{name}({self.joined(arguments)})"
            text = f"float({text})" if name in ("floor", "ceil", "trunc") else text
            return self.single(text) if call.type.name == "float" else text
        if name in ("make_tuple", "make_pair"):
            return f"({self.joined(arguments)},)"
        if name in ("move", "forward", "make_optional") and len(arguments) == 1:
            return self.text(arguments[0])
        if name in ("min", "max", "abs"):
            return f"{name}({self.joined(arguments)})"
        if call.index is not None:
            return f"{self.text(arguments[0])}[{call.index}]"
        raise self.refuse(f"it calls `{call.name}`")

    def _operator_name(self, call: ir.Call) -> str:
        declared = (node for node in self.function.nodes if isinstance(node, ir.Declare))
        handle = next((n.value for n in declared if n.variable == call.receiver), call.receiver)
        match [node.value for node in ir.walk([handle]) if isinstance(node, ir.Constant)]:
            case [str(name), ""] | ["", str(name)]:
                return name
        raise self.refuse("it does not name the operator that it calls, or names an overload")

    def _needs_gradient(self, tensor: ir.Expression) -> str:
        if isinstance(tensor, ir.Variable) and tensor.name in self.positions:
            context = self.name(self.function.parameters[0])
            return f"{context}.needs_input_grad[{self.positions[tensor.name]}]"
        return f"{self.text(tensor)}.requires_grad"

    def _construct(self, call: ir.Call) -> str:
        name, arguments = call.type.base_name, call.arguments
        if is_list(call.type):
            if (items := listed(call)) is not None:
                return f"[{self._elements(items, call.type)}]"
            if len(arguments) == 1 and is_list(arguments[0].type):
                return self.text(arguments[0])
            if name == "ArrayRef":
                return f"[{self._elements(arguments, call.type)}]"
            element = call.type.arguments[0]
            if arguments[0].type.category == "int" and element.category in _ZEROS:
                first = self._elements(arguments[1:], call.type) or _ZEROS[element.category]
                return f"([{first}] * {self.text(arguments[0])})"
        elif name in ("tuple", "pair") and len(arguments) > 1:
            return f"({self.joined(arguments)})"
        elif name in ("Tensor", "optional", "Scalar", "basic_string", "basic_string_view"):
            return self.text(arguments[0]) if arguments else '""' if "string" in name else "None"
        elif name == "Slice":
            bounds = [*map(self.text, arguments), "None", "None"]
            return f"slice({', '.join(bounds[: max(len(arguments), 2)])})"
        elif name in ("tuple", "pair", "Device", "TensorIndex") and len(arguments) == 1:
            return self.text(arguments[0])
        raise self.refuse(f"it constructs a `{call.type.name}`")

    def _method(self, call: ir.Call, receiver: ir.Expression) -> str:
        name, arguments = call.base_name, call.arguments
        if receiver.type.base_name == "AutogradContext" and arguments:
            return self._context_method(call, self.text(receiver))
        if name == "at" and isinstance(receiver, ir.Member) and receiver.name == "saved_data":
            return self._subscript(receiver, arguments[0])
        if (receiver.type.base_name, name) == ("Device", "type"):
            return f"{self.text(receiver)}.type"
        if receiver.type.base_name in ("Device", "TensorOptions") and not arguments:
            tensor = receiver.receiver if isinstance(receiver, ir.Call) else None
            if tensor and tensor.type.category == "tensor" and name in _METHODS:
                return _METHODS[name].format(self.text(tensor))  # x.device().is_cuda()
            raise self.refuse(f"it calls `{call.name}`")
        if (receiver.type.base_name, name) == ("SavedValue", "get"):
            return self.text(receiver)
        if name == "requires_grad":
            return self._needs_gradient(receiver)
        pattern = (_LIST_METHODS.get(name) if is_list(receiver.type) else None) or _METHODS.get(
            name
        )
        if name in _UNDEFINED and self._may_be_undefined(receiver):
            own = self.text(receiver)
            given = pattern.format(own) if pattern else f"{own}.{name}()"
            return f"({_UNDEFINED[name]} if {own} is None else {given})"
        if pattern:
            return pattern.format(self.text(receiver), *map(self.text, arguments))
        rule = self._scope.library.rule(call)
        if not rule or receiver.type.category != "tensor" or call.type.category == "pointer":
            raise self.refuse(f"it calls `{call.name}`")
        if name == "data":
            return f"{self.text(receiver)}.detach()"
        if name == "index" and (items := listed(arguments[0])):
            return self.indexed(receiver, items)
        if name == "item" and call.type.category in ("bool", "int", "float"):
            number = f"{call.type.category}({self.text(receiver)}.item())"
            return self.single(number) if call.type.name == "float" and self._recorded else number
        if call.type.base_name == "TensorOptions" or "Accessor" in call.type.name:
            raise self.refuse(f"it keeps the result of `{name}`")
        return self._torch_call(rule, self.text(receiver), self._arguments(rule, arguments))

    def _torch_call(self, rule: Op, receiver: str, arguments: Sequence[str]) -> str:
        """Code that is only ever run as Python must keep to what the Python rules offer."""

        def form(name: str, tensor: str, arguments: Sequence[str]) -> str | None:
            if not self._runs_as_python or self._scope.has_python_rule(rule, name):
                return f"{tensor or 'torch'}.{name}({', '.join(arguments)})"
            given = filter(None, (tensor, *arguments))
            return self._helper(f"_{name}", *given) if self._scope.has_helper(f"_{name}") else None

        name = rule.name.rpartition("::")[2]
        if text := form(name, receiver, arguments):
            return text
        if rule.writes == ("self",):
            target, *rest = [receiver, *arguments] if receiver else arguments
            given = ("_old", rest) if receiver else ("", ["_old", *rest])
            if text := form(name.removesuffix("_"), *given):
                return self._helper("_replace", target, f"lambda _old: {text}")
        raise self.refuse(f"it calls `{name}`, which has no Python rule")

    def _element_type(self, call: ir.Call) -> str:
        """The dtype that ``at::tensor`` takes from its values."""
        (element, *_) = call.parameters[0].arguments
        if element.name not in _ELEMENTS:
            raise self.refuse(f"it makes a tensor of `{element.name}`")
        return f"torch.{_ELEMENTS[element.name]}"

    def _may_be_undefined(self, tensor: ir.Expression) -> bool:
        """In Python such a tensor is None, which has no methods."""
        if not isinstance(tensor, ir.Variable) or tensor.type.category != "tensor":
            return False
        declarations = (n for n in self.function.nodes if isinstance(n, ir.Declare))
        values = [node.value for node in declarations if node.variable == tensor]
        return (self._recorded and self._scope.makes_undefined) or has_undefined(values)

    def _context_method(self, call: ir.Call, context: str) -> str:
        name, (argument,) = call.base_name, call.arguments
        if name == "needs_input_grad":  # C++ counts only the tensors
            index = self.text(argument).strip("()")
            if not index.isdigit() or int(index) >= len(self.tensor_positions):
                raise self.refuse("the position given to needs_input_grad is not a literal")
            return f"{context}.needs_input_grad[{self.tensor_positions[int(index)]}]"
        if not is_list(argument.type):
            return f"{context}.{name}({self.text(argument)})"
        items = listed(argument)
        spread = "*" + self.text(argument) if items is None else self.joined(items)
        return f"{context}.{name}({spread})"

    def _arguments(self, rule: Op, arguments: Sequence[ir.Expression]) -> list[str]:
        texts, by_name = [], False
        for parameter, argument in zip(rule.parameters, arguments, strict=False):
            if isinstance(argument, ir.Global) and "ChannelsLast" in argument.name:
                raise self.refuse("it uses a channels-last format")
            if parameter.type == "TensorOptions":
                options = self._options(argument)
                texts += [f"{key}={value}" for key, value in options.items()]
            elif parameter.type != "MemoryFormat" and not _is_default(parameter.default, argument):
                is_keyword = parameter.name in _KEYWORD_ONLY and (bool(texts) or rule.name != "to")
                is_keyword |= parameter.name == "value" and rule.name.startswith("addc")
                by_name = by_name or is_keyword
                declared = numbers.LONG if parameter.type == "int64_t" else argument.type
                texts.append(f"{parameter.name}=" * by_name + self.converted(argument, declared))
                continue
            by_name = True
        return texts

    def _options(self, options: ir.Expression) -> dict[str, str]:
        """Options as keyword arguments."""
        if options.type.base_name in ("ScalarType", "Device", "DeviceType"):
            return {
                "dtype" if options.type.base_name == "ScalarType" else "device": self.text(options)
            }
        if isinstance(options, ir.Variable) and options.name in self.items:
            return dict(zip(("dtype", "device"), self.items[options.name], strict=True))
        if isinstance(options, ir.Operation) and options.operator == "cast":
            return self._options(options.operands[0])
        if not isinstance(options, ir.Call) or options.keys:
            raise self.refuse("it passes tensor options around")
        if options.receiver and options.receiver.type.category == "tensor":
            tensor = self.text(options.receiver)
            return {"dtype": f"{tensor}.dtype", "device": f"{tensor}.device"}
        if not (
            options.constructs or (options.base_name in ("dtype", "device") and options.arguments)
        ):
            raise self.refuse(f"it sets the option `{options.base_name}`")
        earlier = self._options(options.receiver) if options.receiver else {}
        return earlier | (self._options(options.arguments[0]) if options.arguments else {})

    def options(self, expression: ir.Expression) -> tuple[str, str]:
        given = self._options(expression)
        return given.get("dtype", "None"), given.get("device", "None")


def _is_default(default: str | None, argument: ir.Expression) -> bool:
    """Python takes some of these only by keyword, so they are best left out."""
    return isinstance(argument, ir.Constant) and argument.value is False and default == "false"


def _number(type_: ir.Type, value: object) -> str:
    text = repr(numbers.constant(type_, value))
    return f'float("{text}")' if text.lstrip("-") in ("inf", "nan") else f"({text})"


def _is_unsigned(type_: ir.Type) -> bool:
    span = numbers.limits(type_)
    return span is not None and span.low == 0
