"""Writes a C++ function of the autograd layer as a Python function."""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile

from porter.analyze.cpp_autograd import numbers
from porter.analyze.cpp_autograd.expressions import ExpressionWriter
from porter.analyze.cpp_autograd.terms import ANY_LENGTH, is_list, listed
from porter.analyze.library import never_returns
from porter.model import ir
from porter.model.source import Parameter

_INDENT = " " * 4
_IN_PLACE = {"+=": "add_", "-=": "sub_", "*=": "mul_", "/=": "div_"}
_AUTOGRAD_OFF = ("NoGradGuard", "AutoDispatchBelow", "AutoNonVariableTypeMode")


class FunctionWriter(ExpressionWriter):
    _unlists = False  # forward returns its tensors one by one, where C++ lists them

    def bound(self, name: str, parameters: Sequence[Parameter], first: Sequence[str] = ()) -> str:
        for variable, parameter in zip(self.function.parameters, parameters, strict=False):
            self.names[variable.name] = parameter.name
        signature = [p.name + (f"={p.default}" if p.default else "") for p in parameters]
        reals = [
            f"{p.name} = {self.single(p.name) if p.type == 'float' else f'float({p.name})'}"
            for p in parameters
            if p.type in ("float", "double") and not p.optional
        ]
        return self._define(name, signature, [*first, *reals])

    def differentiable(self, name: str, parameters: Sequence[Parameter]) -> str:
        """As ``bound``, but it calls the operator unless a gradient is wanted."""
        tests = {
            "tensor": "{0}.requires_grad",
            "tensors": "any(each.requires_grad for each in {0})",
        }
        if any(part.record for p in parameters for part in p.cpp_type.parts()):
            raise self.refuse("it takes an object")
        wanted = " or ".join(
            (f"{p.name} is not None and " * p.optional) + tests[p.kind].format(p.name)
            if p.kind in tests
            else self._helper("_holds_trainable", p.name)
            for p in parameters
            if p.cpp_type.holds_tensors
        )
        shortcut = (
            _tidy(f"wants_gradient = torch.is_grad_enabled() and ({wanted})"),
            "if not wants_gradient:",
            f"{_INDENT}return _native.{name}({', '.join(p.name for p in parameters)})",
        )
        return self.bound(name, parameters, shortcut)

    def helper(self, name: str) -> str:
        for parameter in self.function.parameters:
            if parameter.type.reference and parameter.name in _assigned(self.function.body):
                raise self.refuse(f"`{self.function.name}` assigns to a reference parameter")
        return self._define(name, [self.name(each) for each in self.function.parameters])

    def listed_results(self) -> int | None:
        """The length of the list that forward returns; None if it returns a tensor."""
        if not is_list(self.function.result):
            return None
        returned = [n.value for n in self.function.nodes if isinstance(n, ir.Return)]
        lengths = {len(value and listed(value) or ()) for value in returned}
        return lengths.pop() if len(lengths) == 1 and 0 not in lengths else ANY_LENGTH

    def forward(self) -> str:
        self._unlists = True
        if any(p.type.handle and is_list(p.type) for p in self.function.parameters):
            raise self.refuse("forward takes a list of tensors")
        typed = [(self.name(each), _annotation(each.type)) for each in self.function.parameters]
        return self._static("forward", [": ".join(filter(None, pair)) for pair in typed])

    def backward(self, forward: FunctionWriter) -> str:
        self._unlists = True
        context, gradients = self.function.parameters
        inputs = forward.function.parameters[1:]
        self.tensor_positions = [i for i, each in enumerate(inputs) if each.type.handle]
        if any(each.type.base_name == "optional" for each in inputs):
            # An absent tensor is not counted, so only the positions before it are fixed.
            first = next(i for i, each in enumerate(inputs) if each.type.base_name == "optional")
            self.tensor_positions = [i for i in self.tensor_positions if i <= first]
        self.numbers.saver = forward.numbers
        self.positions = _saved_inputs(forward.function, self.function)
        count = forward.listed_results() or 1
        if count == ANY_LENGTH:
            given = self.name(gradients)
            listing = [f"{given} = list({given})"]
            return self._static("backward", [self.name(context), f"*{given}"], listing)
        stems = ["grad_output"] if count == 1 else [f"grad_output_{i}" for i in range(count)]
        names = [self.name(ir.Variable(ir.UNKNOWN, stem + "!")) for stem in stems]
        self.items[gradients.name] = names
        return self._static("backward", [self.name(context), *names])

    def _static(self, name: str, signature: Sequence[str], first: Sequence[str] = ()) -> str:
        return textwrap.indent("@staticmethod\n" + self._define(name, signature, first), _INDENT)

    def _define(self, name: str, signature: Sequence[str], first: Sequence[str] = ()) -> str:
        edited = _edited_lists(self.function.body)
        lists = [
            self.name(p)
            for p in self.function.parameters
            if p.name in edited and not p.type.reference
        ]
        if edited & set(self.items):
            raise self.refuse("it changes the list of gradients that it is given")
        try:
            body = self._suite(self._without_iterators(self.function.body))
        except SyntaxError:
            raise self.refuse("it assigns to something that Python cannot") from None
        if len(listed := ", ".join(signature)) > 70:
            listed = "".join(f"\n{_INDENT}{each}," for each in signature) + "\n"
        first = [*first, *(f"{each} = list({each})" for each in lists)]
        return "\n".join([f"def {name}({listed}):", *(_INDENT + line for line in first), *body])

    def _without_iterators(self, body: ir.Block) -> ir.Block:
        """An iterator that only hands out a list's items, one to a statement, becomes indices."""
        for node in body:
            match node:
                case ir.Declare(iterator, ir.Call() as call) if call.base_name == "begin":
                    items = call.receiver or call.arguments[0]
                    values = (each.value for each in body if isinstance(each, ir.Declare))
                    steps = [value for value in values if _advances(value, iterator)]
                    uses = sum(each == iterator for each in ir.walk(body))
                    is_fixed = isinstance(items, ir.Variable) and items.name not in _assigned(body)
                    if is_fixed and uses == len(steps) + (iterator in ir.parts(node)):
                        self.steps |= {
                            id(s): f"{self.text(items)}[{i}]" for i, s in enumerate(steps)
                        }
                        body = tuple(each for each in body if each is not node)
        return body

    def _switch(self, switch: ir.Switch) -> ir.Block:
        """As a chain of conditions. A case also runs those that it falls into."""
        if any(isinstance(node, ir.Call) for node in ir.walk([switch.value])):
            held = ir.Variable(switch.value.type, f"choice_{len(self.names)}!")
            return ir.Declare(held, switch.value), *self._switch(ir.Switch(held, switch.cases))
        branches = {}
        for position, (label, _) in enumerate(switch.cases):
            following = [node for _, block in switch.cases[position:] for node in block]
            branches[label] = tuple(takewhile(lambda node: node != ir.Jump("break"), following))
        if any(node == ir.Jump("break") for block in branches.values() for node in ir.walk(block)):
            raise self.refuse("it leaves a switch from within a branch")
        chain = branches.pop(None, ())
        for label, block in reversed(branches.items()):
            assert label is not None
            test = ir.Operation(ir.Type("bool", "bool"), "==", (switch.value, label))
            chain = (ir.If(test, block, chain),)
        return chain

    def _suite(self, block: ir.Block) -> list[str]:
        lines: list[str] = []
        nodes = list(block)
        while nodes:
            node = nodes.pop(0)
            following = nodes[0] if nodes else None
            if isinstance(following, ir.Loop) and (counted := self._range(node, following)):
                lines += [counted, *self._suite(following.body)]
                nodes.pop(0)
            else:
                lines += self._statement(node)
        return [_INDENT + line for line in lines or ["pass"]]

    def _range(self, first: ir.Node, loop: ir.Loop) -> str | None:
        """The head of a loop that counts up to a bound which its body leaves alone."""
        match first, loop.condition, loop.step:
            case (
                ir.Declare(counter, start),
                ir.Operation(operator="<", operands=(tested, end)),
                (ir.Operation(operator="++" | "x++", operands=(stepped,)),),
            ) if start and counter == tested == stepped:
                read = {node.name for node in ir.walk([end]) if isinstance(node, ir.Variable)}
                uses = [n for n in self.function.nodes if n == counter]
                inside = [n for n in ir.walk([loop]) if n == counter]
                if len(uses) == len(inside) and not _assigned(loop.body) & {counter.name, *read}:
                    low, high = self.numbers.bounds(start).low, self.numbers.bounds(end).high
                    self.numbers.counters[counter.name] = numbers.Bounds(low, high)
                    bounds = [_tidy(self.converted(start, counter.type)), _tidy(self.text(end))]
                    span = ", ".join(bounds).removeprefix("0, ")
                    return f"for {self.name(counter)} in range({span}):"
        return None

    def _statement(self, node: ir.Node) -> Iterator[str]:
        match node:
            case ir.Declare(variable) if variable.type.base_name == "TypedOperatorHandle":
                pass
            case ir.Declare(variable, value, static=False):
                yield from self._declare(variable, value)
            case ir.Unpack(variables, value):
                yield _tidy(f"{', '.join(map(self.name, variables))}, = {self.text(value)}")
            case ir.If(condition, then, otherwise):
                yield f"if {_tidy(self.text(condition))}:"
                yield from self._suite(then)
                yield from ["else:", *self._suite(otherwise)] if otherwise else []
            case ir.Loop(ir.Constant(value=0), body, body_first=True) if not _jumps(body):
                yield from (line.removeprefix(_INDENT) for line in self._suite(body))
            case ir.Loop(condition, body, step, False) if condition and not _jumps(body):
                yield f"while {_tidy(self.text(condition))}:"
                yield from self._suite(body + step)
            case ir.ForEach((variable,), items, body) if variable.name not in _assigned(body):
                yield f"for {self.name(variable)} in {_tidy(self.text(items))}:"
                yield from self._suite(body)
            case ir.Return(value):
                if value and self._unlists and (tensors := listed(value)):
                    yield _tidy(f"return {self.joined(tensors)}")
                elif value and self._unlists and is_list(value.type):
                    yield _tidy(f"return tuple({self.text(value)})")
                elif value:
                    yield _tidy(f"return {self.converted(value, self.function.result)}")
                else:
                    yield "return"
            case ir.Switch():
                yield from (line.removeprefix(_INDENT) for line in self._suite(self._switch(node)))
            case ir.Jump("throw") | ir.Opaque(parts=(ir.Jump("throw"),)):
                message = json.dumps(f"{self.function.name} threw an exception")
                yield f"raise RuntimeError({message})"
            case ir.Jump("break" | "continue" as kind):
                yield kind
            case ir.Call() if never_returns(node):
                yield f"raise RuntimeError({self._message(node.arguments)})"
            case ir.Call(receiver=tensor, arguments=(indices, value)) if (
                tensor and node.base_name == "index_put_" and (places := listed(indices))
            ):
                yield _tidy(f"{self.indexed(tensor, places)} = {self.text(value)}")
            case ir.Call(keys=()) if node.base_name == "reserve" or _is_silent(node):
                pass
            case ir.Operation(operator=symbol) if symbol in ir.ASSIGNMENTS | ir.INCREMENTS:
                yield _tidy(self._assignment(node))
            case ir.Call() | ir.Operation():
                yield _tidy(self.text(node))
            case _:
                raise self.refuse("it has a statement with no Python form, such as a goto")

    def _declare(self, variable: ir.Variable, value: ir.Expression | None) -> Iterator[str]:
        name = self.name(variable)
        turns_off = variable.type.base_name.startswith(_AUTOGRAD_OFF)
        if turns_off or variable.type.base_name.endswith("Guard"):  # an operator picks its device
            if turns_off and self._recorded:
                raise self.refuse("it turns autograd off")
        elif variable.type.reference and variable.name in _assigned(self.function.body):
            raise self.refuse(f"it assigns through the reference `{name}`")
        elif variable.type.base_name == "TensorOptions" and value:
            if variable.name in _assigned(self.function.body):
                raise self.refuse(f"it changes the options `{name}`")
            self.items[variable.name] = names = [f"{name}_dtype", f"{name}_device"]
            yield from (
                _tidy(f"{a} = {b}") for a, b in zip(names, self.options(value), strict=True)
            )
        elif value and variable.type.name == "float" and self._is_only_passed_on(variable):
            yield _tidy(f"{name} = {self.text(value)}")
        elif value:
            yield _tidy(f"{name} = {self._copy(value, variable.type)}")

    def _is_only_passed_on(self, number: ir.Variable) -> bool:
        """Whether only C++ functions that take a float get it, which round it themselves."""
        nodes = list(self.function.nodes)
        passed = [
            self._scope.function(call, self._recorded).startswith("_native.")
            for call in nodes
            if isinstance(call, ir.Call) and call.keys and not (call.receiver or call.constructs)
            for argument, declared in zip(call.arguments, call.parameters, strict=False)
            if argument == number and declared.name == "float"
        ]
        return sum(passed) == nodes.count(number)

    def _copy(self, value: ir.Expression, type_: ir.Type) -> str:
        """C++ copies a list where Python would share it."""
        text = self.converted(value, type_)
        shared = isinstance(value, ir.Variable) and is_list(type_) and not type_.reference
        return f"list({text})" if shared else text

    def _assignment(self, operation: ir.Operation) -> str:
        symbol, (target, *rest) = operation.operator, operation.operands
        if isinstance(target, ir.Call) and target.name == "std::tie":
            names = ["_" if isinstance(x, ir.Global) else self.text(x) for x in target.arguments]
            return f"{', '.join(names)}, = {self.text(rest[0])}"
        if symbol in _IN_PLACE and target.type.category == "tensor" and self._runs_as_python:
            # Python's `t[i] += 1` would also assign the changed view to itself.
            return f"{self.text(target)}.{_IN_PLACE[symbol]}({self.text(rest[0])})"
        if symbol != "=" and target.type.category == "tensor":
            return f"{self.text(target)} {symbol} {self.text(rest[0])}"
        if symbol != "=":
            amount = rest[0] if rest else ir.Constant(target.type, 1)
            if amount.type.category == "float" and target.type.category != "float":
                raise self.refuse(f"it applies `{symbol}` to an integer and a float")
            mixed = [amount.type] * (symbol not in ("<<=", ">>="))
            type_ = numbers.common_type(target.type, *mixed)
            type_ = type_ if target.type.category in ("bool", "int", "float") else target.type
            rest = [ir.Operation(type_, symbol.strip("x")[:-1], (target, amount))]
        if isinstance(target, ir.Call) and target.type.category == "tensor":
            if not target.type.reference:
                return f"{self.text(target)}[...] = {self.text(rest[0])}"
            raise self.refuse(f"it assigns to the result of `{target.name}`")
        return f"{self.text(target)} = {self._copy(rest[0], target.type)}"

    def _message(self, parts: Sequence[ir.Expression]) -> str:
        literals = [part.value for part in parts if isinstance(part, ir.Constant)]
        if len(literals) == len(parts):
            return json.dumps("".join(map(str, literals)) or "A check failed.")
        return " + ".join(
            self.text(part)
            if isinstance(getattr(part, "value", 0), str)
            else f"str({self.text(part)})"
            for part in parts
        )


def _annotation(type_: ir.Type) -> str:
    """Says a parameter's C++ type in Python, which is where lowering looks for it."""
    inner = _annotation(type_.arguments[0]) if type_.arguments else ""
    if type_.base_name == "optional" or is_list(type_):
        inner = inner.removeprefix("torch.").strip('"')
        return inner and (f'"list[{inner}]"' if is_list(type_) else f'"{inner} | None"')
    if type_.category in ("bool", "int", "float") and not type_.name.startswith("at::"):
        return type_.category
    return {"Tensor": "torch.Tensor", "Scalar": "float", "basic_string": "str"}.get(
        type_.base_name, ""
    )


def _tidy(statement: str) -> str:
    """Without needless brackets."""
    tree = ast.parse(statement)
    text = ast.unparse(tree)
    strings = [n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)]
    plain = not any(isinstance(each, str) and set(each) & set("'\"") for each in strings)
    text = text.replace("'", '"') if plain else text
    (node,) = tree.body
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple) and node.value.elts[1:]:
        return "return " + text.removeprefix("return ")[1:-1]
    return text


def _advances(value: ir.Expression | None, iterator: ir.Variable) -> bool:
    match value:
        case ir.Operation(_, "*", (ir.Operation(_, "x++" | "++", (stepped, *rest)) as step,)):
            return stepped == iterator and (step.operator == "x++" or bool(rest))
    return False


def _is_silent(call: ir.Call) -> bool:
    """What torch logs for its own statistics."""
    return call.name == "at::detail::note" and not call.arguments


def _jumps(block: ir.Block) -> bool:
    return any(isinstance(node, ir.Jump) for node in ir.walk(block))


def _assigned(block: ir.Block) -> set[str]:
    """The variables that are given a new value, or whose lists grow or shrink."""
    targets: list[ir.Expression] = []
    for node in ir.walk(block):
        if isinstance(node, ir.Operation) and node.operator in ir.ASSIGNMENTS | ir.INCREMENTS:
            first = node.operands[0]
            targets += first.arguments if isinstance(first, ir.Call) else [first]
        elif isinstance(node, ir.Call) and node.receiver and node.base_name.endswith("_back"):
            targets.append(node.receiver)
    return {target.name for target in targets if isinstance(target, ir.Variable)}


def _edited_lists(block: ir.Block) -> set[str]:
    lists: list[ir.Expression | None] = []
    for node in ir.walk(block):
        match node:
            case ir.Operation(_, symbol, (ir.Operation(_, "[]", (base, _)), *_)) if (
                symbol in ir.ASSIGNMENTS | ir.INCREMENTS
            ):
                lists.append(base)
            case ir.Call(receiver=receiver) if node.base_name.endswith("_back"):
                lists.append(receiver)
    return {each.name for each in lists if isinstance(each, ir.Variable) and is_list(each.type)}


def _saved_inputs(forward: ir.Function, backward: ir.Function) -> dict[str, int]:
    """The variables of backward that are inputs of forward, with the position of each."""
    saves = [n for n in forward.nodes if getattr(n, "base_name", "") == "save_for_backward"]
    saved = (
        listed(saves[0].arguments[0]) if len(saves) == 1 and isinstance(saves[0], ir.Call) else ()
    )
    inputs: list[ir.Expression] = list(forward.parameters[1:])
    changed = _assigned(backward.body)
    lists, positions = set(), {}
    for node in backward.nodes:
        match node:
            case ir.Declare(variable, ir.Call() as call) if call.base_name == "get_saved_variables":
                lists.add(variable)
            case ir.Declare(variable, ir.Operation(operator="[]", operands=(base, index))) if (
                base in lists and isinstance(index, ir.Constant) and variable.name not in changed
            ):
                for place, item in enumerate(saved or ()):
                    if place == index.value and item in inputs:
                        positions[variable.name] = inputs.index(item)
    return positions
