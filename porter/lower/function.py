"""Builds one operator, with its gradient, from a subclass of ``autograd.Function``."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from porter.diagnostics import Location
from porter.lower import code, coerce
from porter.lower.code import Block
from porter.lower.gradient import GradientBuilder
from porter.lower.saving import Saved
from porter.lower.scopes import Scopes
from porter.lower.signature import (
    Signature,
    Typing,
    declare,
    is_number,
    numeric_parameters,
    read_typing,
)
from porter.lower.statements import Interpreter
from porter.lower.tensors import Tensors
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Choice,
    Context,
    Definition,
    NotLowerable,
    Raised,
    Retype,
    Seq,
    Tensor,
    Value,
)
from porter.model.names import Names, cpp_string
from porter.model.operator import Argument, Attribute, Gradient, Input, Operator
from porter.model.source import Wrapper
from porter.rules.cpp.table import CppRules

_HARMLESS = ("staticmethod", "once_differentiable", "custom_fwd", "custom_bwd", "no_grad")
_AMP_DTYPES = {"float": "float32", "half": "float16", "double": "float64"}


def lower(scopes: Scopes, rules: CppRules, module: Wrapper, node: ast.ClassDef) -> Operator:
    """The operator, still to be named. Raises NotLowerable with the reason and the line."""
    methods = {member.name: member for member in node.body if isinstance(member, ast.FunctionDef)}
    if "forward" not in methods or len(node.bases) > 1:
        raise NotLowerable("it inherits its `forward`")
    skip = int("setup_context" not in methods)
    typing = read_typing(methods["forward"], skip, methods.get("backward"), _calls(scopes, node))
    while True:
        try:
            return _Attempt(scopes, rules, module, node, methods, typing).operator()
        except Retype as lesson:
            typing.learn(lesson)
        except Raised as error:
            raise NotLowerable(f"it always raises: {error.message}") from None
        except RecursionError:
            raise NotLowerable("it is nested too deeply") from None
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Code that would fail in Python too, such as min() of nothing. A PyLayer keeps that.
            raise NotLowerable(f"porter could not follow it ({error!r:.80})") from error


def _calls(scopes: Scopes, node: ast.ClassDef) -> list[list[bool]]:
    calls = []
    for tree in scopes.trees.values():
        for caller in (inner for inner in ast.walk(tree) if isinstance(inner, ast.FunctionDef)):
            numbers = numeric_parameters(caller)
            for call in ast.walk(caller):
                if isinstance(call, ast.Call) and ast.unparse(call.func) == f"{node.name}.apply":
                    calls.append(
                        [is_number(a) or getattr(a, "id", "") in numbers for a in call.args]
                    )
    return calls


class _Attempt:
    """One pass over forward and backward, with the parameter types known so far."""

    def __init__(
        self,
        scopes: Scopes,
        rules: CppRules,
        module: Wrapper,
        node: ast.ClassDef,
        methods: dict[str, ast.FunctionDef],
        typing: Typing,
    ) -> None:
        self.scopes, self.module, self.node = scopes, module, node
        self.methods, self.typing = methods, typing
        self.trace = Trace(Names(), typing.kinds)
        self.interpreter = Interpreter(self.trace, Tensors(self.trace, rules), scopes, module)
        self.signature: Signature = declare(self.trace, typing)
        self.saved = Saved(self.trace)

    def _call(self, name: str, args: list[Value]) -> Value:
        for decorator in self.methods[name].decorator_list:
            if self.scopes.dotted(self.module, decorator).rpartition(".")[2] not in _HARMLESS:
                raise NotLowerable(f"`{name}` is under `@{ast.unparse(decorator)}`")
        return self.interpreter.invoke(Definition(self.methods[name], self.module), args, {})

    def operator(self) -> Operator:
        values = self.signature.values
        if "setup_context" in self.methods:
            result = self._call("forward", values)
            self._call("setup_context", [Context(), Seq(tuple(values)), result])
        else:
            result = self._call("forward", [Context(), *values])
        result = self.trace.present(result)
        members = result.items if isinstance(result, Seq) else (result,)
        if not members or any(
            self.trace.resolve(m) == NONE or isinstance(m, Choice) for m in members
        ):
            raise NotLowerable("`forward` can return None")
        returned = [self.saved.output(coerce.as_tensor(self.trace, member)) for member in members]
        self._refuse_writes("forward", list(self.trace.inputs.values()))
        if not self.trace.inputs:
            raise NotLowerable("`forward` takes no tensor")
        forward = self.trace.block
        names = ", ".join(tensor.code for tensor in returned)
        shape = f"({names}{',' * (len(returned) == 1)})" if isinstance(result, Seq) else names
        gradient, differentiable = self._gradient(forward, returned)
        unsure = self.trace.scaled.intersection(self.typing.names) - self.typing.numeric
        if unsure:
            raise NotLowerable(f"`{min(unsure)}` may be a number or a tensor; annotate it")
        if not self.trace.bindings:
            raise NotLowerable("it calls no function of the extension")
        return self._assemble(forward, shape, gradient, differentiable)

    def _refuse_writes(self, where: str, tensors: list[Tensor]) -> None:
        for storage in (storage for tensor in tensors for storage in tensor.storage):
            if storage.owner and (storage.written or storage.reshaped):
                raise NotLowerable(f"`{where}` changes `{storage.owner}` in place")

    def _gradient(self, forward: Block, returned: list[Tensor]) -> tuple[Gradient | None, set[str]]:
        trace, visible = self.trace, [output for output, _ in self.saved.outputs]
        if not any(output.differentiable for output in visible):
            return None, set()
        backward = self.methods.get("backward")
        if backward is None:
            return self._refusal(f"{self.node.name} has no backward")
        context = trace.path.context
        context.update({name: self.saved.carry(name, value) for name, value in context.items()})
        trace.block, called, trace.bindings = [], trace.bindings, {}
        builder = GradientBuilder(trace, visible, [each.arg for each in backward.args.args[1:]])
        try:
            result = trace.present(self._call("backward", [Context(), *builder.incoming]))
        except Raised as error:
            trace.bindings = called
            return self._refusal(error.message)
        self._refuse_writes("backward", [*trace.inputs.values(), *returned])
        slots = result.items if isinstance(result, Seq) else (result,)
        for slot in zip(self.typing.names, self.signature.values, slots, strict=False):
            builder.give(*slot)
        once = any("once_differentiable" in ast.unparse(each) for each in backward.decorator_list)
        if builder.results and not trace.bindings and not once:
            raise NotLowerable("its `backward` is torch code, which can be differentiated again")
        trace.bindings = called | trace.bindings
        if not builder.results:
            return None, set()
        operands = [each.name for each in self.signature.inputs]
        operands += [output.name for output, _ in self.saved.outputs]
        return builder.build(forward, operands), set(builder.results)

    def _refusal(self, message: str) -> tuple[Gradient, set[str]]:
        """A gradient that raises, as torch's does. Without one, Paddle would cut the graph."""
        inputs = tuple(each.name for each in self.signature.inputs)
        outputs = [output.name for output, _ in self.saved.outputs if output.differentiable]
        incoming = tuple((name, self.trace.names.fresh(f"{name}_grad")) for name in outputs)
        body = (f"PD_THROW({cpp_string(message)});",)
        return Gradient(body, inputs, incoming, raises=True), set(inputs)

    def _assemble(
        self, forward: Block, result: str, gradient: Gradient | None, differentiable: set[str]
    ) -> Operator:
        needed = gradient.inputs if gradient else ()
        outputs = [(o, text) for o, text in self.saved.outputs if not o.hidden or o.name in needed]
        inputs = [
            replace(i, differentiable=i.name in differentiable) for i in self.signature.inputs
        ]
        results = [self._output(text, inputs) for _, text in outputs]
        body = self.trace.finished(self.trace.pruned(forward, results), results)
        text = [*body, *(gradient.body if gradient else ())]
        formulas = " ".join(f"{o.shape} {o.dtype}" for o, _ in outputs)
        used = code.identifiers(text) | set(re.findall(r"\$\{(\w+)", formulas))
        kinds = self.typing.kinds
        return Operator(
            name="",
            python_name="",
            function=self.node.name,
            module=self.module.name,
            location=Location(self.module.location.file, self.node.lineno),
            arguments=tuple(
                Argument(name, kinds.get(name, "unused"), name in self.typing.optional)
                for name in self.typing.names
            ),
            inputs=tuple(inputs),
            attributes=tuple(
                self._narrowed(a, text) for a in self.signature.attributes if a.name in used
            ),
            outputs=tuple(
                replace(o, differentiable=o.differentiable and bool(gradient)) for o, _ in outputs
            ),
            body=body,
            result=result,
            bindings=tuple(self.trace.bindings),
            gradient=gradient,
            amp_dtype=self._amp_dtype(),
        )

    def _output(self, text: str, inputs: list[Input]) -> str:
        if text in self.trace.allocated:
            return f"port::output({text})"
        return f"port::output({text}, {{{', '.join(each.name for each in inputs)}}})"

    def _narrowed(self, attribute: Attribute, lines: list[str]) -> Attribute:
        """A number that is only ever passed as a C++ float can travel as one."""
        uses = sum(code.count(line, attribute.name) for line in lines)
        if attribute.encoding == "double" and uses == self.trace.narrowed.count(attribute.name):
            return replace(attribute, encoding="float")
        return attribute

    def _amp_dtype(self) -> str | None:
        for decorator in self.methods["forward"].decorator_list:
            for keyword in getattr(decorator, "keywords", ()):
                if keyword.arg == "cast_inputs" and isinstance(keyword.value, ast.Attribute):
                    return _AMP_DTYPES.get(keyword.value.attr, keyword.value.attr)
        return None
