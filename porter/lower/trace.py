"""The state of one lowering: the steps so far, variables, and what the current path has shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from porter.lower.check import check
from porter.lower.passes.inline import inline
from porter.lower.passes.prune import prune
from porter.lower.primitives import call, compute, is_single, negate
from porter.lower.values import (
    NONE,
    NUMBERS,
    Choice,
    Const,
    Form,
    Frame,
    Identity,
    NotLowerable,
    Operand,
    Part,
    Raised,
    Scalar,
    Seq,
    Tensor,
    Value,
    freeze,
    literal,
    map_operands,
    members_of,
    type_of,
)
from porter.model.formula import Formula, apply, walk, without
from porter.model.kernel import (
    Assign,
    Block,
    Branch,
    Check,
    Constant,
    Expression,
    Kernel,
    Step,
    Variable,
    operands_of,
    variables,
)
from porter.model.names import Names
from porter.model.op import Type
from porter.model.source import Binding


@dataclass
class Path:
    """Everything that the two sides of a branch can change."""

    variables: dict[str, Value] = field(default_factory=dict)
    context: dict[str, Value] = field(default_factory=dict)
    flags: dict[Expression, bool] = field(default_factory=dict)
    ranks: dict[Variable, int] = field(default_factory=dict)
    proved: set[Part] = field(default_factory=set)  # the original fails here on any other type

    def copy(self) -> Path:
        return Path(**{name: value.copy() for name, value in vars(self).items()})

    def known(self, flag: Scalar) -> bool | None:
        inner = operands_of("not", flag.code)
        answer = self.flags.get(inner[0] if inner else flag.code)
        return None if answer is None else answer != bool(inner)

    def resolve(self, value: Any) -> Value:
        """Decides the choices that this path has settled."""
        while isinstance(value, Choice) and (holds := self.known(value.condition)) is not None:
            value = value.then if holds else value.otherwise
        return value

    def proves(self, part: Part) -> bool:
        return part in self.proved or (part[0], None) in self.proved


@dataclass
class _Side:
    block: list[Step]
    path: Path
    value: Value
    raised: str | None = None


class Trace:
    def __init__(self, kinds: Mapping[str, Type], tentative: Collection[str] = ()) -> None:
        self.names = Names()
        self.kinds = kinds  # of the parameters, in this attempt
        self.tentative = tentative  # the flags and numbers that a later use may retype
        self.autocast = literal(False)  # whether the call is under automatic mixed precision
        self.block: list[Step] = []
        self.path = Path()
        self.frame = Frame(None)
        self.line = 0
        self.depth = 0  # of branches around the current statement
        self.bindings: dict[Binding, None] = {}  # those called, in order
        self.parameters: dict[Expression, str] = {}  # those taken as never None
        self.presence: dict[Expression, str] = {}  # the flags that say whether the others are given
        self.inputs: dict[str, Tensor] = {}  # by parameter
        self.needs: dict[str, Value] = {}  # by parameter: whether it needs a gradient
        self.renames: dict[str, str] = {}  # temporary -> the Python variable that took it
        self.allocated: set[Expression] = set()  # tensors that surely share no input's memory
        self.fresh: set[Expression] = set()  # those of them that were made as outputs must be
        self.positions: set[Expression] = set()  # index tensors that were made without negatives
        self.temporaries: set[Variable] = set()  # variables that no Python name has held yet
        self.parts: set[Part] = set()  # the elements and slices of parameters that are read
        self.asked: dict[str, set[str]] = defaultdict(set)  # types that parameters are tested for
        self.scaled: set[str] = set()  # tentative numbers that stand where a tensor could
        self.late_dtypes: list[Formula] = []  # chosen by what InferDtype cannot see

    def sequence(self, items: Iterable[Value], form: Form | None) -> Seq:
        """A new tuple or list."""
        return Seq(tuple(items), form, Identity(self.frame) if form == "list" else None)

    def held(self) -> Iterator[Value]:
        """All that a variable or ``ctx`` holds, in this call and in those that wait for it."""
        scopes, frame = [self.path.variables, self.path.context], self.frame
        while frame := frame.caller:  # type: ignore[assignment]
            scopes.append(frame.variables or {})
        return (part for scope in scopes for value in scope.values() for part in members_of(value))

    def do(self, code: Expression) -> None:
        self.block.append(Step(code, self.line))

    def let(self, name: str, code: Expression, replay: bool = False) -> Variable:
        variable = Variable(self.names.fresh(name), code.type)
        self.block.append(Assign(code, self.line, replay, target=variable))
        return variable

    def tensor(
        self, code: Expression, shape: Formula = None, dtype: Formula = None, **facts: Any
    ) -> Tensor:
        """Stores a tensor in a new variable."""
        variable = self.let("tmp", code, facts.get("repeatable", False))
        self.temporaries.add(variable)
        return Tensor(variable, shape, dtype, **facts)

    def kernel(self, given: Iterable[Variable], steps: Block, results: list[Expression]) -> Kernel:
        """Runs the passes, and the checker after each."""

        def rename(part: Expression) -> Expression:
            name = isinstance(part, Variable) and self.renames.get(part.name)
            return Variable(name, part.type) if name else part

        kernel = check(prune(check(Kernel(tuple(given), steps, tuple(results)))))
        return check(check(inline(kernel, self.temporaries)).rewritten(rename))

    def prove(self, value: Operand) -> None:
        """Notes a use that the original allows only for a value of this type."""
        loose = type_of(value) in ("double", "number", "doubles")  # it proves no integer
        reals = {name for name, kind in self.kinds.items() if kind in ("number", "doubles")}
        self.path.proved |= {part for part in value.given if not loose or part[0] in reals}

    def ask(self, value: Scalar, word: str) -> None:
        """Notes a test for a type. An attribute does not tell True from 1, or 3 from (3,)."""
        for name, _ in value.given:
            self.asked[name].add(word)

    def part(self, whole: Scalar, part: Scalar) -> Scalar:
        """Notes an element or a slice of a list."""
        given = frozenset((name, part.code) for name, _ in whole.given)
        self.parts |= given
        return replace(part, given=given)

    def doubts(self, value: Value) -> list[str]:
        """The tentative parameters that give the value its type."""
        given = getattr(value, "given", ()) if type_of(value) in ("bool", "number") else ()
        return sorted({name for name, _ in given if name in self.tentative})

    def write(self, tensor: Tensor) -> None:
        for storage in () if tensor.hollow else tensor.storage:
            storage.written = True

    def reshape(self, tensor: Tensor, shape: Formula) -> None:
        """Records a change of shape in place."""
        held = [each for each in self.held() if isinstance(each, Scalar)]
        sizes = [each.shape_of.code if each.shape_of else each.code for each in held]
        if tensor.twinned or tensor.code in variables(*sizes):
            raise NotLowerable("a shape changes in place while another name depends on it")
        for flag in [flag for flag in self.path.flags if tensor.code in variables(flag)]:
            del self.path.flags[flag]
        if self.depth and shape != tensor.shape:
            shape = None  # it happens on one side of a branch only
        tensor.shape, tensor.dims, tensor.repeatable = shape, None, False
        self.path.ranks.pop(tensor.code, None)
        self.fresh.discard(tensor.code)
        for storage in tensor.storage:
            storage.reshaped = True

    def needs_gradient(self, tensor: Tensor) -> Value:
        for name, parameter in self.inputs.items():
            if parameter is tensor:
                return self.needs[name]
        raise NotLowerable("`requires_grad` is read from a tensor that is not an argument")

    def named(self, name: str, value: Any) -> Any:
        """Gives a value the name of the Python variable that receives it."""
        if isinstance(value, Seq) and value.form == "iterator":
            raise NotLowerable(f"`{name}` holds an iterator, which can be read only once")
        if isinstance(value, Operand) and value.code in self.temporaries:
            assert isinstance(value.code, Variable)
            self.temporaries.remove(value.code)
            self.renames[value.code.name] = self.names.fresh(name)
        elif isinstance(value, Scalar) and not _is_plain(value.code):
            return replace(value, code=self.let(name, value.code, value.replay), members=None)
        return value

    def assume(self, flag: Scalar, holds: bool) -> None:
        inner = operands_of("not", flag.code)
        code = inner[0] if inner else flag.code
        self.path.flags[code] = holds != bool(inner)
        if flag.rank and flag.rank[2] == holds:
            self.path.ranks[flag.rank[0]] = flag.rank[1]
        if code in self.presence and not self.path.flags[code]:
            self.path.proved.add((self.presence[code], None))
        self.path.proved |= self._strings(code) if self.path.flags[code] else set()

    def _strings(self, flag: Expression) -> set[Part]:
        """The parameters that equal a string if the flag holds."""
        if either := operands_of("operator||", flag):
            return self._strings(either[0]) & self._strings(either[1])
        equal = [each for each in operands_of("operator==", flag) if each.type == "string"]
        names = [self.parameters[each] for each in equal if each in self.parameters]
        return {(name, None) for name in names if len(names) == 1}

    def check(self, flag: Scalar, message: str) -> None:
        if not self.path.known(flag):
            self.block.append(Check(flag.code, self.line, message=message))
            self.assume(flag, True)

    def present(self, value: Value) -> Value:
        """A value that is about to be used, so that it may not be None."""
        value = self.path.resolve(value)
        while isinstance(value, Choice) and NONE in (value.then, value.otherwise):
            flag = negate(value.condition) if value.then == NONE else value.condition
            self.check(flag, "a value that is needed here is None")
            value = self.path.resolve(value)
        return value

    def each(self, value: Value, use: Callable[[Value], Value]) -> Value:
        """Applies ``use`` to whichever side of a choice holds at run time."""
        value = self.path.resolve(value)
        if not isinstance(value, Choice):
            return use(value)
        then, otherwise = value.then, value.otherwise
        return self.fork(
            value.condition, lambda: self.each(then, use), lambda: self.each(otherwise, use)
        )

    def fork(
        self, flag: Scalar, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """Follows both sides of a condition, and joins their variables and results."""
        if (holds := self.path.known(flag)) is not None:
            return then() if holds else otherwise()
        outer, start, line = self.block, self.path, self.line
        sides = [self._follow(start, flag, True, then), self._follow(start, flag, False, otherwise)]
        self.block, self.path, self.line = outer, start, line
        for failed, alive, guard in zip(sides, sides[::-1], (negate(flag), flag), strict=True):
            if failed.raised is not None:
                self.check(guard, failed.raised)
                self.block += alive.block
                self.path = alive.path
                if alive.raised is not None:
                    raise Raised(alive.raised)
                return alive.value
        tested = operands_of("defined", [*operands_of("not", flag.code), flag.code][0])
        if tested and flag.formula is not None:  # the answer to isinstance, which is constant here
            raise NotLowerable("it takes a tensor or something else in the same place")
        return _Join(self, flag, *sides).finish()

    def _follow(self, start: Path, flag: Scalar, holds: bool, run: Callable[[], Value]) -> _Side:
        self.block, self.path = [], start.copy()
        self.assume(flag, holds)
        self.depth += 1
        try:
            value = run()
        except Raised as error:
            return _Side(self.block, self.path, NONE, str(error))
        finally:
            self.depth -= 1
        return _Side(self.block, self.path, value)


def _is_plain(code: Expression) -> bool:
    """Whether it is as good as a name."""
    if inner := operands_of("not", code) or operands_of("to_double", code):
        return isinstance(inner[0], Variable) and inner[0].type != "int"
    return isinstance(code, Variable) or (isinstance(code, Constant) and code.type == "bool")


class _Join:
    """Merges the two sides of a branch, moving what they define into the enclosing scope."""

    def __init__(self, trace: Trace, flag: Scalar, then: _Side, otherwise: _Side) -> None:
        self.trace, self.flag, self.sides = trace, flag, (then, otherwise)
        self.inline = not then.block and not otherwise.block
        steps = then.block + otherwise.block
        self.locals = {step.target for step in steps if isinstance(step, Assign) and step.declares}
        self.done: dict[tuple[int, int], Value] = {}
        self.alive: list[object] = []  # keeps the ids in ``done`` from being reused

    def finish(self) -> Value:
        then, otherwise = self.sides
        trace, path = self.trace, self.trace.path
        for joined, left, right in (
            (path.variables, then.path.variables, otherwise.path.variables),
            (path.context, then.path.context, otherwise.path.context),
        ):
            for name in {**left, **right}:
                if left.get(name) is not right.get(name) or joined.get(name) is not left[name]:
                    joined[name] = self.merge(name, left.get(name), right.get(name))
        either = then.path.proved | otherwise.path.proved
        path.proved = {p for p in either if then.path.proves(p) and otherwise.path.proves(p)}
        path.flags = dict(then.path.flags.items() & otherwise.path.flags.items())
        path.ranks = {code: n for code, n in path.ranks.items() if self._keeps_rank(code)}
        value = self.merge("result", then.value, otherwise.value)
        if then.block or otherwise.block:
            sides = {"then": tuple(then.block), "otherwise": tuple(otherwise.block)}
            trace.block.append(Branch(self.flag.code, trace.line, self.flag.replay, **sides))
        return value

    def _keeps_rank(self, code: Variable) -> bool:
        return all(side.path.ranks.get(code) == self.trace.path.ranks[code] for side in self.sides)

    def merge(self, name: str, left: Value | None, right: Value | None) -> Any:
        """None stands for a side that has no such value."""
        left, right = self.sides[0].path.resolve(left), self.sides[1].path.resolve(right)
        key = (id(left), id(right))
        if key not in self.done:
            self.alive += [left, right]
            self.done[key] = self._merge(name, left, right)
        return self.done[key]

    def _merge(self, name: str, left: Any, right: Any) -> Value:
        given = [value for value in (left, right) if value is not None]
        first, last = given[0], given[-1]
        if _identities(first) != _identities(last):  # a change of either might show in the result
            freeze(Seq((first, last)))
        if first == last and not self._is_local(first):
            return first
        if isinstance(first, Tensor) and isinstance(last, Tensor):
            return self._tensors(name, left, right)
        if isinstance(first, Seq) and isinstance(last, Seq) and len(first.items) == len(last.items):
            columns = [v.items if v else (None,) * len(first.items) for v in (left, right)]
            items = tuple(self.merge(name, a, b) for a, b in zip(*columns, strict=True))
            return Seq(items, first.form if first.form == last.form else None, first.identity)
        lists = all(isinstance(value, Scalar) and "ints" in value.type for value in given)
        scalars = list(map(_as_scalar, (left, right), self.sides, (lists, lists)))
        types = {"ints"} if lists else {scalar.type for scalar in scalars if scalar}
        if "number" in types and types <= set(NUMBERS):
            types, scalars = {"number"}, [each and as_dynamic(each) for each in scalars]
        texts = all(isinstance(v, Const) and isinstance(v.value, str) for v in given)
        if sum(map(bool, scalars)) == len(given) and len(types) == 1 and not texts:
            return self._plain(name, types.pop(), scalars)
        if len(given) == 2:
            return Choice(self.flag, self.merge(name, left, None), self.merge(name, None, right))
        sided = (lambda part: (part, None)) if left is not None else (lambda part: (None, part))
        hoisted: Value = map_operands(first, lambda part: self.merge(name, *sided(part)))
        return hoisted

    def _is_local(self, value: Value) -> bool:
        """Whether the value names a variable of one of the branches."""
        found = [part.code for part in members_of(value) if isinstance(part, Operand)]
        return bool(self.locals & variables(*found))

    def _hoist(self, name: str, type: Type, values: Iterable[Any], replay: bool) -> Variable:
        trace, line = self.trace, self.trace.line
        target = Variable(trace.names.fresh(name), type)
        trace.temporaries.update([target] * (name == "result"))
        trace.block.append(Assign(None, line, replay, target=target))
        for side, value in zip(self.sides, values, strict=True):
            if value is not None:
                side.block.append(Assign(value.code, line, replay, target=target, declares=False))
        return target

    def _tensors(self, name: str, left: Tensor | None, right: Tensor | None) -> Tensor:
        given = [tensor for tensor in (left, right) if tensor]
        first, last = given[0], given[-1]
        replay = self.flag.replay and first.replay and last.replay
        dtype = apply("pick", self.flag.formula, first.dtype, last.dtype)
        if first.dtype != last.dtype and None in walk(without("shape", self.flag.formula)):
            self.trace.late_dtypes.append(dtype)
        for tensor in given:
            tensor.twinned |= tensor.code not in self.locals
        return Tensor(
            self._hoist(name, "tensor", (left, right), replay),
            apply("pick", self.flag.formula, first.shape, last.shape),
            dtype,
            tuple(dict.fromkeys(first.storage + last.storage)),
            dense=first.dense and last.dense,
            repeatable=replay,
            maybe_unset=len(given) == 1 or first.maybe_unset or last.maybe_unset,
            twinned=first.twinned or last.twinned,
            given=first.given | last.given,
        )

    def _plain(self, name: str, type: Any, sides: list[Scalar | None]) -> Scalar:
        given = [value for value in sides if value]
        first, last = given[0], given[-1]
        replay = self.flag.replay and first.replay and last.replay
        code: Expression
        if self.inline and len(given) == 2 and type in NUMBERS:
            code = call("operator?", self.flag.code, first.code, last.code, type=type)
        else:
            code = self._hoist(name, type, sides, replay)
        formula = apply("pick", self.flag.formula, first.formula, last.formula)
        form = first.form if first.form == last.form else None
        return Scalar(code, formula, replay, first.given | last.given, form=form)


def _identities(value: Value) -> list[Identity]:
    return [each.identity for each in members_of(value) if isinstance(each, Seq) and each.identity]


def as_dynamic(number: Scalar) -> Scalar:
    """A flag, an integer or a double as a ``number``."""
    converted = replace(compute("to_number", number), given=number.given)
    return number if number.type == "number" else converted


def _as_scalar(value: Value | None, side: _Side, as_list: bool) -> Scalar | None:
    if isinstance(value, Const):
        return literal(value.value) if type_of(value) else None
    if not isinstance(value, Scalar):
        return None
    single = not as_list and value.type == "int_or_ints" and side.path.known(is_single(value))
    return replace(compute("at", value, 0), given=value.given) if single else value
