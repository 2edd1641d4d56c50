"""Builds one operator, with its gradient, from a subclass of ``autograd.Function``."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from porter.diagnostics import Location
from porter.lower import coerce
from porter.lower.check import check
from porter.lower.classes import is_built_upon, require_plain
from porter.lower.expressions import CONSTANT_OUTPUTS
from porter.lower.gradient import GradientBuilder
from porter.lower.parameters import Typing, numeric_positions, read_typing
from porter.lower.passes.narrow import narrow
from porter.lower.passes.unread import unread
from porter.lower.precision import autocasts, cast_inputs
from porter.lower.primitives import call
from porter.lower.saving import Saved
from porter.lower.scopes import Scopes, methods_of
from porter.lower.signature import declare
from porter.lower.statements import Interpreter
from porter.lower.strides import tells_strides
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
from porter.model import formula
from porter.model.dtype import is_whole
from porter.model.kernel import Block, Check, Expression, Kernel
from porter.model.operator import Argument, Gradient, Operator
from porter.model.source import Wrapper
from porter.rules.cpp.table import CppRules

_HARMLESS = ("once_differentiable", "custom_fwd", "custom_bwd", "no_grad")
_CLONE = "change a clone of it instead"


def lower(
    scopes: Scopes, rules: CppRules, module: Wrapper, node: ast.ClassDef, types: Mapping[str, str]
) -> Operator:
    """The operator, still to be named. Raises NotLowerable with the reason and the line."""
    require_plain(scopes, module, node)
    typing = read_typing(methods_of(node), types, numeric_positions(scopes, node.name))
    while True:
        try:
            return _Attempt(scopes, rules, module, node, typing).operator()
        except Retype as lesson:
            typing.learn(lesson)
        except Raised as error:
            raise NotLowerable(f"it always raises: {error}") from None
        except RecursionError:
            raise NotLowerable("it is nested too deeply") from None


class _Attempt:
    """One pass over forward and backward, with the parameter types suggested so far."""

    def __init__(
        self, scopes: Scopes, rules: CppRules, module: Wrapper, node: ast.ClassDef, typing: Typing
    ) -> None:
        self.scopes, self.module, self.node = scopes, module, node
        self.methods, self.typing = methods_of(node), typing
        self.trace = Trace(typing.kinds, typing.tentative)
        self.interpreter = Interpreter(self.trace, Tensors(self.trace, rules), scopes, module)
        self.signature = declare(self.trace, typing)
        self.saved = Saved(self.trace)
        self.trace.path.context[CONSTANT_OUTPUTS] = Seq(())

    def _call(self, name: str, args: list[Value]) -> Value:
        for decorator in self.methods[name].decorator_list:
            dotted = self.scopes.dotted(self.module, decorator)
            is_torchs = dotted.startswith("torch.") and dotted.rpartition(".")[2] in _HARMLESS
            if not is_torchs and dotted != "staticmethod":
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
            self.trace.path.resolve(m) == NONE or isinstance(m, Choice) for m in members
        ):
            raise NotLowerable("`forward` can return None")
        if isinstance(result, Seq) and result.form != "tuple":
            raise NotLowerable("`forward` returns a list, which has no gradient", "return a tuple")
        tensors = [coerce.as_tensor(self.trace, member) for member in members]
        constant = self._constant_outputs(tensors)
        returned = [self.saved.output(tensor, constant=tensor in constant) for tensor in tensors]
        in_forward = len(self.interpreter.module_variables)
        self._refuse_writes("forward", list(self.trace.inputs.values()))
        if not self.trace.inputs:
            raise NotLowerable("`forward` takes no tensor")
        forward = tuple(self.trace.block)
        names = ", ".join(tensor.code.name for tensor in returned)
        shape = f"({names}{',' * (len(returned) == 1)})" if isinstance(result, Seq) else names
        gradient, differentiable = self._gradient(forward, returned)
        guards = {name: self.typing.guards(self.trace, name) for name in self.typing.names}
        for binding in self.trace.bindings:
            if any(parameter.kept for parameter in binding.parameters):
                raise NotLowerable(
                    f"`{binding.name}` keeps a tensor", "pass it to each call instead"
                )
        if not self.trace.bindings:
            raise NotLowerable("it calls no function of the extension", "move its work into one")
        operator = self._assemble(forward, shape, gradient, differentiable, guards)
        read = self.interpreter.module_variables
        dtypes = [part for tensor in tensors for part in formula.walk(tensor.dtype)]
        operator = replace(
            operator,
            variables=tuple(
                replace(each, in_backward=each in read[in_forward:]) for each in dict.fromkeys(read)
            ),
            eager_only=any(late and late in dtypes for late in self.trace.late_dtypes),
            dense_only=tells_strides(self.scopes, self.node)
            and any(each.encoding in ("int", "ints") for each in operator.attributes),
            built_upon=is_built_upon(self.scopes, self.node),
            autocasts=autocasts(operator, self.methods.get("backward")),
            has_effects=any(binding.changes_state for binding in operator.bindings),
        )
        return replace(operator, keeps_bindings=operator.keeps_bindings or operator.keeps_class)

    def _constant_outputs(self, outputs: list[Tensor]) -> tuple[Value, ...]:
        """torch tells outputs apart by their identity, so that must be certain."""
        marked = self.trace.path.resolve(self.trace.path.context.pop(CONSTANT_OUTPUTS))
        if not isinstance(marked, Seq):
            raise NotLowerable("a branch decides which results have a gradient")
        known = [*outputs, *(each for each in marked.items if each not in outputs)]
        for one, other in itertools.combinations(known, 2):
            assert isinstance(one, Tensor) and isinstance(other, Tensor)
            may_be_same = one.twinned and other.twinned and set(one.storage) & set(other.storage)
            if one is other or (may_be_same and not is_whole(one.dtype)):
                raise NotLowerable("two results may be one tensor", "return a clone for one")
        return marked.items

    def _refuse_writes(self, where: str, tensors: list[Tensor]) -> None:
        for storage in (storage for tensor in tensors for storage in tensor.storage):
            if storage.owner and (storage.written or storage.reshaped):
                raise NotLowerable(f"`{where}` changes `{storage.owner}` in place", _CLONE)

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
        names = [each.arg for each in backward.args.args[1:]]
        kept = [*trace.inputs.values(), *self.saved.received.values()]
        builder = GradientBuilder(trace, visible, names, kept)
        self.interpreter.in_backward = True
        try:
            result = trace.present(self._call("backward", [Context(), *builder.incoming]))
        except Raised as error:
            trace.bindings = called
            return self._refusal(str(error))
        self._refuse_writes("backward", [*trace.inputs.values(), *returned])
        slots = result.items if isinstance(result, Seq) else (result,)
        for slot in zip(self.typing.names, self.signature.values, slots, strict=False):
            builder.give(*slot)
        once = any("once_differentiable" in ast.unparse(each) for each in backward.decorator_list)
        if builder.results and not trace.bindings and not once:
            raise NotLowerable(
                "its `backward` is torch code, which can be differentiated again",
                "mark `backward` with `@once_differentiable`, if no second derivative is needed",
            )
        trace.bindings = called | trace.bindings
        if not builder.results:
            return None, set()
        operands = [each.name for each in self.signature.inputs]
        operands += [output.name for output, _ in self.saved.outputs]
        return builder.build(forward, operands, self.signature.variables), {
            each.name for each in builder.results
        }

    def _refusal(self, message: str) -> tuple[Gradient, set[str]]:
        """A gradient that raises, as torch's does. Without one, Paddle would cut the graph."""
        inputs = tuple(each.name for each in self.signature.inputs)
        outputs = [output.name for output, _ in self.saved.outputs if output.differentiable]
        incoming = tuple((name, self.trace.names.fresh(f"{name}_grad")) for name in outputs)
        body = Kernel((), (Check(None, message=message),), ())
        return Gradient(body, inputs, incoming, raises=True), set(inputs)

    def _assemble(
        self,
        forward: Block,
        result: str,
        gradient: Gradient | None,
        differentiable: set[str],
        guards: Mapping[str, tuple[str, ...]],
    ) -> Operator:
        needed = gradient.inputs if gradient else ()
        outputs = [(o, code) for o, code in self.saved.outputs if not o.hidden or o.name in needed]
        inputs = [
            replace(i, differentiable=i.name in differentiable) for i in self.signature.inputs
        ]
        trace, typing = self.trace, self.typing
        body = trace.kernel(
            self.signature.variables, forward, [self._output(code) for _, code in outputs]
        )
        kernels = list(map(check, narrow([body, *([gradient.body] if gradient else [])])))
        if gradient:
            idle = unread(kernels[1])
            unneeded = tuple(name for name in needed if name in idle)
            gradient = replace(gradient, body=kernels[1], unread=unneeded)
        formulas = [each for output, _ in outputs for each in (output.shape, output.dtype)]
        used: dict[str, Any] = {name.name: "" for each in formulas for name in formula.inputs(each)}
        used |= {each.name: each.type for kernel in kernels for each in kernel.parameters}
        # A manifest calls every number a float.
        kinds = {name: "float" if kind == "number" else kind for name, kind in typing.kinds.items()}
        # Models exported while such a function was a PyLayer call its bindings.
        untold = trace.scaled - typing.numeric - set(typing.annotated if self.module.path else ())
        return Operator(
            name="",
            python_name="",
            function=self.node.name,
            module=self.module.name,
            location=Location(self.module.location.file, self.node.lineno),
            arguments=tuple(
                Argument(
                    name, kinds.get(name, "unused"), name in typing.optional, guards=guards[name]
                )
                for name in self.typing.names
            ),
            inputs=tuple(inputs),
            attributes=tuple(
                replace(a, encoding=used[a.name] or a.encoding)
                for a in self.signature.attributes
                if a.name in used
            ),
            outputs=tuple(
                replace(o, differentiable=o.differentiable and bool(gradient)) for o, _ in outputs
            ),
            body=kernels[0],
            result=result,
            bindings=tuple(self.trace.bindings),
            gradient=gradient,
            amp_dtype=cast_inputs(self.scopes, self.module, self.methods["forward"]),
            keeps_bindings=bool(untold),
            stems=trace.names.stems,
        )

    def _output(self, code: Expression) -> Expression:
        if code in self.trace.fresh:
            return code
        inputs = call("tensors", *(tensor.code for tensor in self.trace.inputs.values()))
        return call("output", code, *[inputs] * (code not in self.trace.allocated))
