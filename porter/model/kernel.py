"""What an operator computes: a list of typed steps, each with its line in the original."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from porter.model.dtype import DType
from porter.model.op import Op, Type
from porter.model.source import Binding, Parameter


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type


@dataclass(frozen=True)
class Constant:
    value: bool | int | float | str | DType | None  # None leaves an argument out
    type: Type


@dataclass(frozen=True)
class Call:
    """With a ``Parameter``, the optional that it takes: of nothing, a value, or a flag and one."""

    op: Op | Binding | Parameter
    operands: tuple[Expression, ...]
    type: Type


Expression = Variable | Constant | Call


@dataclass(frozen=True)
class Step:
    """By itself, it evaluates a value for its effect."""

    value: Expression | None
    line: int = 0
    replay: bool = False  # cheap, and a function of the operator's inputs alone


@dataclass(frozen=True, kw_only=True)
class Assign(Step):
    target: Variable
    declares: bool = True  # with no value, the sides of a branch will assign it


@dataclass(frozen=True, kw_only=True)
class Check(Step):
    """Raises unless the value holds; with no value, always."""

    message: str


@dataclass(frozen=True, kw_only=True)
class Branch(Step):
    then: Block
    otherwise: Block


@dataclass(frozen=True, kw_only=True)
class Comment(Step):
    text: str


Block = tuple[Step, ...]


@dataclass(frozen=True)
class Kernel:
    parameters: tuple[Variable, ...]
    steps: Block
    results: tuple[Expression, ...]

    def expressions(self) -> Iterator[Expression]:
        return parts(*(step.value for step in walk(self.steps)), *self.results)

    def rewritten(self, change: Callable[[Expression], Expression]) -> Kernel:
        """With ``change`` applied to every expression, inner ones first, and to every name."""

        def name(variable: Variable) -> Variable:
            return new if isinstance(new := change(variable), Variable) else variable

        def step(old: Step) -> Step:
            if isinstance(old, Branch):
                then, otherwise = (tuple(map(step, side)) for side in (old.then, old.otherwise))
                old = replace(old, then=then, otherwise=otherwise)
            elif isinstance(old, Assign):
                old = replace(old, target=name(old.target))
            return replace(old, value=old.value and rewritten(old.value, change))

        results = tuple(rewritten(result, change) for result in self.results)
        return Kernel(tuple(map(name, self.parameters)), tuple(map(step, self.steps)), results)

    def __str__(self) -> str:
        head = ", ".join(f"{each.name}: {each.type}" for each in self.parameters)
        lines = [*_lines(self.steps), f"return {', '.join(map(_show, self.results))}"]
        return "\n    ".join([f"kernel({head}):", *lines])


def walk(block: Block) -> Iterator[Step]:
    for step in block:
        yield step
        if isinstance(step, Branch):
            yield from walk(step.then + step.otherwise)


def parts(*expressions: Expression | None) -> Iterator[Expression]:
    for expression in filter(None, expressions):
        yield expression
        if isinstance(expression, Call):
            yield from parts(*expression.operands)


def variables(*expressions: Expression | None) -> set[Variable]:
    return {part for part in parts(*expressions) if isinstance(part, Variable)}


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    if isinstance(expression, Call):
        operands = tuple(rewritten(operand, change) for operand in expression.operands)
        expression = replace(expression, operands=operands)
    return change(expression)


def operands_of(name: str, expression: Expression | None) -> tuple[Expression, ...]:
    """Its operands if it calls the operation of that name, and else none."""
    if isinstance(expression, Call) and isinstance(expression.op, Op):
        return expression.operands if expression.op.name == name else ()
    return ()


def has_code(block: Block) -> bool:
    return any(not isinstance(step, Comment) for step in block)


def _show(expression: Expression | None) -> str:
    if isinstance(expression, Call):
        name, operands = expression.op.name, list(map(_show, expression.operands))
        if name.startswith("operator") and len(operands) == 2:
            return f"({operands[0]} {name.removeprefix('operator')} {operands[1]})"
        return f"{name}({', '.join(operands)})"
    if isinstance(expression, Constant):
        return getattr(expression.value, "python", repr(expression.value))
    return expression.name if expression else "nothing"


def _lines(block: Block) -> Iterator[str]:
    for step in block:
        text = _show(step.value)
        if isinstance(step, Assign):
            head = step.target.name + f": {step.target.type}" * step.declares
            text = f"{head} = {text}" if step.value else head
        elif isinstance(step, Check):
            text = f"check {text}, {step.message!r}"
        elif isinstance(step, Comment):
            text = f"# {step.text}"
        elif isinstance(step, Branch):
            text = f"if {text}:"
        yield f"{text}  @{step.line}" if step.line else text
        if isinstance(step, Branch):
            yield from (f"    {line}" for line in _lines(step.then))
            yield from ["else:"] * bool(step.otherwise)
            yield from (f"    {line}" for line in _lines(step.otherwise))
