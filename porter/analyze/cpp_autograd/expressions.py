"""C++ expressions over tensors, numbers and lists, as torch-flavoured Python text."""

from __future__ import annotations

import json
import keyword
import re
from collections.abc import Sequence
from typing import Protocol

from porter.analyze.library import Library
from porter.diagnostics import Location
from porter.model import ir
from porter.model.dtype import DType
from porter.model.op import Op

_USED_NAMES = frozenset(
    {"torch", "abs", "len", "list", "max", "min", "range", "slice", "str", "tuple", *keyword.kwlist}
)
_OPERATORS = {"&&": "and", "||": "or", "!": "not"} | {
    symbol: symbol for symbol in (*"+-*/%&|^~<>", "<<", ">>", "==", "!=", "<=", ">=")
}
# Methods whose Python is not a call of the same name; {0} is the receiver.
_METHODS = {
    **dict.fromkeys(("dtype", "scalar_type", "scalarType"), "{0}.dtype"),
    **{name: "{0}." + name for name in ("device", "is_cuda", "requires_grad")},
    **dict.fromkeys(("defined", "has_value", "operator bool"), "({0} is not None)"),
    **dict.fromkeys(("toInt", "toBool", "toDouble", "toTensor", "toStringRef", "value"), "{0}"),
    **dict.fromkeys(("toIntList", "toIntVector", "vec"), "list({0})"),
    "is_cpu": "(not {0}.is_cuda)",
    "sizes": "{0}.shape",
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
_LISTS = frozenset({"vector", "ArrayRef", "initializer_list", "array"})
_KEYWORD_ONLY = frozenset({"rounding_mode", "dtype", "alpha", "beta", "stable", "sparse_grad"})


class Untranslatable(Exception):
    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.location = location


class Scope(Protocol):
    """The module that the text goes into."""

    library: Library

    def autograd_class(self, name: str) -> tuple[str, int | None, ir.Function]: ...

    def function(self, call: ir.Call, recorded: bool) -> str: ...


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name + "_" if name in _USED_NAMES else name


def is_apply(call: ir.Call) -> bool:
    return call.name.endswith("autograd::Function::apply")


def is_list(type_: ir.Type) -> bool:
    return type_.base_name in _LISTS


def listed(expression: ir.Expression) -> Sequence[ir.Expression] | None:
    """The items of a list that is written out."""
    if isinstance(expression, ir.Braces):
        return expression.items
    if isinstance(expression, ir.Operation) and expression.operator == "cast":
        return listed(expression.operands[0])
    if isinstance(expression, ir.Call) and expression.constructs and is_list(expression.type):
        return listed(expression.arguments[0]) if expression.arguments else ()
    return None


class ExpressionWriter:
    """Results are bracketed freely; the statement that holds them is tidied as a whole."""

    def __init__(self, function: ir.Function, scope: Scope, recorded: bool) -> None:
        self.function = function
        self.names: dict[str, str] = {}  # of the variables
        self.items: dict[str, list[str]] = {}  # of lists whose items Python has one by one
        self.positions: dict[str, int] = {}  # of forward's inputs, for variables in backward
        self.tensor_positions: list[int] = []  # of forward's tensors among its inputs
        self.line = function.location.line
        self._scope = scope
        self._recorded = recorded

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
                return json.dumps(value) if isinstance(value, str) else f"({value!r})"
            case ir.Variable(name=name) if name != ir.THIS.name:
                known = self.items.get(name)
                return f"[{', '.join(known)}]" if known else self.name(expression)
            case ir.Global():
                return self._global(expression)
            case ir.Member(base=base, name="first" | "second" as name) if not base.type.fields:
                return f"{self.text(base)}[{int(name == 'second')}]"
            case ir.Braces(type_, items) if is_list(type_) or type_.category in ("array", "void"):
                return f"[{self.joined(items)}]"
            case ir.Operation():
                return self._operation(expression)
            case ir.Call():
                self.line = expression.line or self.line
                return self._call(expression)
        raise self.refuse("it has a struct, a lambda or another expression with no Python form")

    def joined(self, expressions: Sequence[ir.Expression]) -> str:
        return ", ".join(map(self.text, expressions))

    def converted(
        self, value: ir.Expression, type_: ir.Type, kinds: Sequence[str] = ("int", "float")
    ) -> str:
        """C++ converts a number to the type that receives it. Python has to be told."""
        before, after = value.type.category, type_.category
        converts = before != after and after in kinds and (before in kinds or "bool" in kinds)
        return f"{after}({self.text(value)})" if converts else self.text(value)

    def _global(self, variable: ir.Global) -> str:
        if variable.type.base_name == "nullopt_t":
            return "None"
        if variable.type.base_name == "EllipsisIndexType":
            return "..."
        if isinstance(dtype := self._scope.library.constant(variable.name), DType):
            return f"torch.{dtype.python}"
        if variable.type.base_name == "DeviceType" and variable.library:
            return '"cuda"' if variable.name.endswith("CUDA") else '"cpu"'
        if variable.value is None or variable.type.name.startswith("at::"):
            raise self.refuse(f"it uses the global `{variable.name}`")
        return f"({variable.value!r})"

    def _operation(self, operation: ir.Operation) -> str:
        symbol, operands = operation.operator, operation.operands
        first = operands[0]
        if symbol == "[]":
            return self._subscript(first, operands[1])
        if symbol in ("*", "->") and len(operands) == 1:
            wraps = first.type.base_name == "optional" or isinstance(first, ir.Operation)
            if wraps or operation.type.base_name == "AutogradContext":
                return self.text(first)
            raise self.refuse("it reads through a pointer")
        if symbol == "cast":
            return self.converted(first, operation.type, ("bool", "int", "float"))
        texts = [self.text(operand) for operand in operands]
        if symbol == "?:":
            return f"({texts[1]} if {texts[0]} else {texts[2]})"
        if symbol not in _OPERATORS or (symbol == "&" and len(texts) == 1):
            raise self.refuse(f"it uses `{symbol.strip('x')}` within an expression")
        if len(texts) == 1:
            return f"({_OPERATORS[symbol]} {texts[0]})"
        if symbol in ("-", "%") and operands[1].type.category == "tensor" and _is_real(first):
            texts[0] = f"torch.full_like({texts[1]}, {texts[0]})"  # C++ keeps the tensor's dtype
        if all(is_list(operand.type) for operand in operands):
            texts = [f"list({text})" for text in texts]
        if symbol in ("/", "%") and operation.type.category == "int":
            if all(map(_is_natural, operands)):
                return f"({texts[0]} {'//' if symbol == '/' else '%'} {texts[1]})"
            quotient = f"int({texts[0]} / {texts[1]})"  # C++ rounds towards zero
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
            return f"[{text}]" if count == 1 else text
        if call.target or (call.keys and (call.receiver or call.constructs)):
            raise self.refuse("it uses an object of a class, or a function pointer")
        if call.keys:
            given = map(self.converted, arguments, [*call.parameters, *(x.type for x in arguments)])
            return f"{self._scope.function(call, self._recorded)}({', '.join(given)})"
        if call.constructs:
            return self._construct(call)
        if call.receiver:
            return self._method(call, call.receiver)
        if name == "any_variable_requires_grad" and (items := listed(arguments[0])):
            return "(" + " or ".join(map(self._needs_gradient, items)) + ")"
        if rule := self._scope.library.rule(call):
            return f"torch.{name}({self._arguments(rule, arguments)})"
        if name in ("make_tuple", "make_pair"):
            return f"({self.joined(arguments)},)"
        if name in ("move", "forward", "make_optional") and len(arguments) == 1:
            return self.text(arguments[0])
        if name in ("min", "max", "abs"):
            return f"{name}({self.joined(arguments)})"
        if call.index is not None:
            return f"{self.text(arguments[0])}[{call.index}]"
        raise self.refuse(f"it calls `{call.name}`")

    def _needs_gradient(self, tensor: ir.Expression) -> str:
        if isinstance(tensor, ir.Variable) and tensor.name in self.positions:
            context = self.name(self.function.parameters[0])
            return f"{context}.needs_input_grad[{self.positions[tensor.name]}]"
        return f"{self.text(tensor)}.requires_grad"

    def _construct(self, call: ir.Call) -> str:
        name, arguments = call.type.base_name, call.arguments
        if is_list(call.type):
            if (items := listed(call)) is not None:
                return f"[{self.joined(items)}]"
            if len(arguments) == 1 and is_list(arguments[0].type):
                return self.text(arguments[0])
            if name == "ArrayRef":
                return f"[{self.joined(arguments)}]"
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
        if receiver.type.base_name in ("Device", "TensorOptions") and not arguments:
            tensor = receiver.receiver if isinstance(receiver, ir.Call) else None
            if tensor and tensor.type.category == "tensor" and name in _METHODS:
                return _METHODS[name].format(self.text(tensor))  # x.device().is_cuda()
            raise self.refuse(f"it calls `{call.name}`")
        if name == "requires_grad":
            return self._needs_gradient(receiver)
        pattern = (_LIST_METHODS.get(name) if is_list(receiver.type) else None) or _METHODS.get(
            name
        )
        if pattern:
            return pattern.format(self.text(receiver), *map(self.text, arguments))
        rule = self._scope.library.rule(call)
        if not rule or receiver.type.category != "tensor" or call.type.category == "pointer":
            raise self.refuse(f"it calls `{call.name}`")
        if name == "index" and (items := listed(arguments[0])):
            return f"{self.text(receiver)}[{self.joined(items)}]"
        if name == "item" and call.type.category in ("bool", "int", "float"):
            return f"{call.type.category}({self.text(receiver)}.item())"
        if call.type.base_name == "TensorOptions" or "Accessor" in call.type.name:
            raise self.refuse(f"it keeps the result of `{name}`")
        return f"{self.text(receiver)}.{name}({self._arguments(rule, arguments)})"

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

    def _arguments(self, rule: Op, arguments: Sequence[ir.Expression]) -> str:
        texts, by_name = [], False
        for parameter, argument in zip(rule.parameters, arguments, strict=False):
            if parameter.type == "TensorOptions":
                options = self._options(argument)
                texts += [f"{key}={value}" for key, value in options.items()]
            elif parameter.type != "MemoryFormat" and not _is_default(parameter.default, argument):
                by_name = by_name or (bool(texts) and parameter.name in _KEYWORD_ONLY)
                texts.append(f"{parameter.name}=" * by_name + self.text(argument))
                continue
            by_name = True
        return ", ".join(texts)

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


def _is_real(number: ir.Expression) -> bool:
    made = isinstance(number, ir.Call) and number.constructs and number.arguments
    return _is_real(made[0]) if made else number.type.category == "float"


def _is_natural(number: ir.Expression) -> bool:
    if isinstance(number, ir.Constant):
        return isinstance(number.value, int) and number.value >= 0
    return isinstance(number, ir.Call) and number.base_name in ("size", "numel", "dim")
