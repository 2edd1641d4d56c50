"""The state of one lowering: the code so far, variables, and what the current path has shown."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from porter.lower.code import (
    Block,
    Branch,
    Line,
    bare,
    declares,
    identifiers,
    inlined,
    layout,
    negated,
    prune,
    renamed,
)
from porter.lower.values import (
    CPP_TYPES,
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Ints,
    NotLowerable,
    Raised,
    Scalar,
    Seq,
    Storage,
    Tensor,
    Value,
    literal,
)
from porter.model.names import Names, cpp_string
from porter.model.operator import CHECK_LAUNCH
from porter.model.source import Binding

_NUMBERS = ("bool", "int", "float")


@dataclass
class Path:
    """Everything that the two sides of a branch can change."""

    variables: dict[str, Value] = field(default_factory=dict)
    context: dict[str, Value] = field(default_factory=dict)
    flags: dict[str, bool] = field(default_factory=dict)  # by C++ expression
    ranks: dict[str, int] = field(default_factory=dict)  # by tensor variable

    def copy(self) -> Path:
        return Path(dict(self.variables), dict(self.context), dict(self.flags), dict(self.ranks))


@dataclass
class _Side:
    block: Block
    path: Path
    value: Value
    raised: str | None = None


def negate(flag: Scalar) -> Scalar:
    rank = flag.rank and (flag.rank[0], flag.rank[1], not flag.rank[2])
    formula = flag.formula and negated(flag.formula)
    return replace(flag, code=negated(flag.code), formula=formula, rank=rank)


def is_single(ints: Ints) -> Scalar:
    """Whether a parameter that takes one integer or several was given one."""
    formula = ints.formula and f"({ints.formula}.rank() == 1)"
    return Scalar("bool", f"({ints.code}.size() == 1)", formula, ints.replay)


def pick(
    condition: Scalar, then: str | None, otherwise: str | None, dtype: bool = False
) -> str | None:
    """The formula of a value that depends on a condition."""
    if then == otherwise or then is None or otherwise is None:
        return then if then == otherwise else None
    flag = condition.formula or UNKNOWN
    if (".shape}" if dtype else ".dtype}") in flag:  # InferDtype sees no shapes, and vice versa
        flag = UNKNOWN
    return f"port::shape::pick({flag}, {then}, {otherwise})"


class Trace:
    def __init__(self, names: Names, kinds: Mapping[str, str]) -> None:
        self.names = names
        self.kinds = kinds  # what earlier attempts have learned, by parameter or guessed value
        self.autocast = literal(False)  # whether the call is under automatic mixed precision
        self.block: Block = []
        self.path = Path()
        self.bindings: dict[Binding, None] = {}  # those called, in order
        self.parameters: dict[str, str] = {}  # C++ name -> parameter, of those taken as never None
        self.inputs: dict[str, Tensor] = {}  # by parameter
        self.needs: dict[str, Value] = {}  # by parameter: whether it needs a gradient
        self.renames: dict[str, str] = {}  # temporary -> the Python variable that took it
        self.allocated: set[str] = set()  # tensor variables that surely share no input's memory
        self.type_tests: set[str] = set()  # flags that only guard an error, never a branch
        self.temporaries: set[str] = set()  # variables that no Python name has held yet
        self.depth = 0  # of branches around the current statement
        self.narrowed: list[str] = []  # the code of each number that was passed as a C++ float
        self.scaled: set[str] = set()  # guessed parameters that met a tensor in arithmetic

    def emit(self, text: str) -> None:
        self.block.append(Line(text))

    def tensor(self, code: str, value: Tensor, pure: bool = True) -> Tensor:
        """Stores a tensor expression in a new variable, which ``value`` then stands for."""
        value.code = self.names.fresh("tmp")
        self.temporaries.add(value.code)
        defines = value.code if pure else None
        self.block.append(Line(f"auto {value.code} = {code};", defines, value.repeatable))
        return value

    def pruned(self, block: Block, results: list[str]) -> list[str]:
        """The lines that the results need."""
        block = prune(block, identifiers(results))
        return layout(inlined(block, self.temporaries, results))

    def finished(self, lines: list[str], results: list[str]) -> tuple[str, ...]:
        """The body of a kernel function."""
        lines = [*lines, CHECK_LAUNCH, f"return {{{', '.join(results)}}};"]
        return tuple(renamed(line, self.renames) for line in lines)

    def unpack(self, code: str, tensors: list[Tensor], pure: bool) -> tuple[Tensor, ...]:
        """Stores an expression that gives a tuple of tensors."""
        whole = self.names.fresh("results")
        self.block.append(Line(f"auto {whole} = {code};", whole if pure else None))
        return tuple(self.tensor(f"std::get<{i}>({whole})", t) for i, t in enumerate(tensors))

    def write(self, tensor: Tensor) -> None:
        for storage in () if tensor.hollow else tensor.storage:
            storage.written = True

    def reshape(self, tensor: Tensor, shape: str | None) -> None:
        """Records a change of shape in place."""
        if self.depth and shape != tensor.shape:
            shape = None  # it happens on one side of a branch only
        tensor.shape, tensor.dims, tensor.repeatable = shape, None, False
        self.path.ranks.pop(tensor.code, None)
        for storage in tensor.storage:
            storage.reshaped = True

    def needs_gradient(self, tensor: Tensor) -> Value:
        for name, parameter in self.inputs.items():
            if parameter is tensor:
                return self.needs[name]
        raise NotLowerable("`requires_grad` is read from a tensor that is not an argument")

    def named(self, name: str, value: Value) -> Value:
        """Gives a value the name of the Python variable that receives it."""
        if isinstance(value, Tensor | Scalar | Ints) and value.code in self.temporaries:
            self.temporaries.remove(value.code)
            self.renames[value.code] = self.names.fresh(name)
        elif isinstance(value, Scalar | Ints) and not value.code.lstrip("!").isidentifier():
            variable = self.names.fresh(name)
            kind = CPP_TYPES[value.kind if isinstance(value, Scalar) else "ints"]
            text = f"const {kind} {variable} = {bare(value.code)};"
            self.block.append(Line(text, variable, value.replay))
            return replace(value, code=variable)
        return value

    def known(self, flag: Scalar) -> bool | None:
        inverted = flag.code.startswith("!")
        answer = self.path.flags.get(flag.code.removeprefix("!"))
        return None if answer is None else answer != inverted

    def assume(self, flag: Scalar, holds: bool) -> None:
        self.path.flags[flag.code.removeprefix("!")] = holds != flag.code.startswith("!")
        if flag.rank and flag.rank[2] == holds:
            self.path.ranks[flag.rank[0]] = flag.rank[1]

    def check(self, flag: Scalar, message: str) -> None:
        if not self.known(flag):
            self.emit(f"PD_CHECK({bare(flag.code)}, {cpp_string(message)});")
            self.assume(flag, True)

    def resolve(self, value: Value) -> Value:
        """Decides the choices that the current path has settled."""
        while isinstance(value, Choice) and (holds := self.known(value.condition)) is not None:
            value = value.then if holds else value.otherwise
        return value

    def present(self, value: Value) -> Value:
        """A value that is about to be used, so that it may not be None."""
        value = self.resolve(value)
        while isinstance(value, Choice) and NONE in (value.then, value.otherwise):
            flag = negate(value.condition) if value.then == NONE else value.condition
            self.check(flag, "a value that is needed here is None")
            value = self.resolve(value)
        return value

    def each(self, value: Value, use: Callable[[Value], Value]) -> Value:
        """Applies ``use`` to whichever side of a choice holds at run time."""
        value = self.resolve(value)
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
        if (holds := self.known(flag)) is not None:
            return then() if holds else otherwise()
        outer, start = self.block, self.path
        sides = [self._follow(start, flag, True, then), self._follow(start, flag, False, otherwise)]
        self.block, self.path = outer, start
        for failed, alive, guard in (
            (sides[0], sides[1], negate(flag)),
            (sides[1], sides[0], flag),
        ):
            if failed.raised is not None:
                self.check(guard, failed.raised)
                self.block += alive.block
                self.path = alive.path
                if alive.raised is not None:
                    raise Raised(alive.raised)
                return alive.value
        if flag.code.lstrip("!") in self.type_tests:
            raise NotLowerable("it takes a tensor or something else in the same place")
        return _Join(self, flag, *sides).finish()

    def _follow(self, start: Path, flag: Scalar, holds: bool, run: Callable[[], Value]) -> _Side:
        self.block, self.path = [], start.copy()
        self.assume(flag, holds)
        self.depth += 1
        try:
            value = run()
        except Raised as error:
            return _Side(self.block, self.path, NONE, error.message)
        finally:
            self.depth -= 1
        return _Side(self.block, self.path, value)


class _Join:
    """Merges the two sides of a branch, moving what they define into the enclosing scope."""

    def __init__(self, trace: Trace, flag: Scalar, then: _Side, otherwise: _Side) -> None:
        self.trace, self.flag, self.sides = trace, flag, (then, otherwise)
        self.inline = not then.block and not otherwise.block
        self.done: dict[tuple[int, int], Value] = {}
        self.alive: list[object] = []  # keeps the ids in ``done`` from being reused

    def finish(self) -> Value:
        then, otherwise = self.sides
        path = self.trace.path
        for joined, left, right in (
            (path.variables, then.path.variables, otherwise.path.variables),
            (path.context, then.path.context, otherwise.path.context),
        ):
            for name in {**left, **right}:
                if left.get(name) is not right.get(name) or joined.get(name) is not left[name]:
                    joined[name] = self.merge(name, left.get(name), right.get(name))
        value = self.merge("result", then.value, otherwise.value)
        self.trace.block.append(
            Branch(self.flag.code, self.flag.replay, then.block, otherwise.block)
        )
        if self.inline and not then.block and not otherwise.block:
            self.trace.block.pop()
        return value

    def merge(self, name: str, left: Value | None, right: Value | None) -> Value:
        """None stands for a side that has no such value."""
        left, right = self._settled(left, True), self._settled(right, False)
        key = (id(left), id(right))
        if key not in self.done:
            self.alive += [left, right]
            self.done[key] = self._merge(name, left, right)
        return self.done[key]

    def _settled(self, value: Value | None, side: bool) -> Value | None:
        flags = self.sides[not side].path.flags
        while isinstance(value, Choice):
            code = value.condition.code
            holds = flags.get(code.removeprefix("!"))
            if holds is None:
                break
            value = value.then if holds != code.startswith("!") else value.otherwise
        return value

    def _merge(self, name: str, left: Value | None, right: Value | None) -> Value:
        given = [value for value in (left, right) if value is not None]
        first = given[0]
        same = all(type(getattr(v, "value", 0)) is type(getattr(first, "value", 0)) for v in given)
        if same and all(v == first for v in given) and not any(map(self._is_local, given)):
            return first
        if all(isinstance(value, Tensor) for value in given):
            return self._tensors(name, left, right)  # type: ignore[arg-type]
        if all(isinstance(v, Seq) and len(v.items) == len(first.items) for v in given):  # type: ignore[union-attr]
            count = len(first.items)  # type: ignore[union-attr]
            columns = [v.items if isinstance(v, Seq) else (None,) * count for v in (left, right)]
            return Seq(tuple(self.merge(name, a, b) for a, b in zip(*columns, strict=True)))
        if all(isinstance(value, Ints) for value in given):
            return self._plain(name, "ints", left, right)  # type: ignore[arg-type]
        scalars = [_as_scalar(value) for value in (left, right)]
        for side, value in enumerate((left, right)):
            if isinstance(value, Ints) and self.sides[side].path.flags.get(is_single(value).code):
                formula = value.formula and f"{value.formula}[0]"
                scalars[side] = Scalar("int", f"{value.code}.at(0)", formula, value.replay)
        kinds = {scalar.kind for scalar in scalars if scalar}
        texts = all(isinstance(v, Const) and isinstance(v.value, str) for v in given)
        if sum(map(bool, scalars)) == len(given) and len(kinds) == 1 and not texts:
            return self._plain(name, kinds.pop(), *scalars)
        if len(given) == 2:
            return Choice(self.flag, self.merge(name, left, None), self.merge(name, None, right))
        if isinstance(first, Choice):
            parts = [
                self.merge(name, *((part, None) if left is not None else (None, part)))
                for part in (first.condition, first.then, first.otherwise)
            ]
            return Choice(*parts)  # type: ignore[arg-type]
        if not self._is_local(first):
            return first
        raise NotLowerable(f"`{name}` is set in a branch to something that C++ cannot hold")

    def _is_local(self, value: Value) -> bool:
        """Whether the value's code names a variable of one of the branches."""
        if isinstance(value, Seq):
            return any(map(self._is_local, value.items))
        if isinstance(value, Choice):
            return any(map(self._is_local, (value.condition, value.then, value.otherwise)))
        if isinstance(value, Tensor | Scalar | Ints):
            return any(declares(side.block, value.code) for side in self.sides)
        return False

    def _hoist(self, name: str, kind: str, codes: list[str | None], replay: bool) -> str:
        variable = self.trace.names.fresh(name)
        if name == "result":
            self.trace.temporaries.add(variable)
        empty = "{}" if kind in _NUMBERS or kind == "dtype" else ""
        self.trace.block.append(Line(f"{CPP_TYPES[kind]} {variable}{empty};", variable, replay))
        for side, code in zip(self.sides, codes, strict=True):
            if code is not None:
                side.block.append(Line(f"{variable} = {bare(code)};", variable, replay))
        return variable

    def _tensors(self, name: str, left: Tensor | None, right: Tensor | None) -> Tensor:
        given = [tensor for tensor in (left, right) if tensor]
        first, last = given[0], given[-1]
        replay = self.flag.replay and all(tensor.replay for tensor in given)
        code = self._hoist(name, "tensor", [t.code if t else None for t in (left, right)], replay)
        storage: tuple[Storage, ...] = tuple(dict.fromkeys(first.storage + last.storage))
        return Tensor(
            code,
            pick(self.flag, first.shape, last.shape),
            pick(self.flag, first.dtype, last.dtype, dtype=True),
            storage,
            dense=first.dense and last.dense,
            repeatable=replay,
            maybe_unset=len(given) == 1 or first.maybe_unset or last.maybe_unset,
            non_differentiable=first.non_differentiable and last.non_differentiable,
        )

    def _plain(
        self, name: str, kind: str, left: Scalar | Ints | None, right: Scalar | Ints | None
    ) -> Value:
        given = [value for value in (left, right) if value]
        first, last = given[0], given[-1]
        replay = self.flag.replay and first.replay and last.replay
        if self.inline and len(given) == 2 and kind in _NUMBERS:
            code = f"({self.flag.code} ? {first.code} : {last.code})"
        else:
            code = self._hoist(name, kind, [v.code if v else None for v in (left, right)], replay)
        formula = None
        if kind in ("bool", "int", "ints", "dtype"):
            formula = pick(self.flag, first.formula, last.formula, kind == "dtype")
        if isinstance(first, Scalar) and isinstance(last, Scalar):
            return Scalar(first.kind, code, formula, replay, first.guessed | last.guessed)
        return Ints(code, formula, replay)


def _as_scalar(value: Value | None) -> Scalar | None:
    if isinstance(value, Const) and isinstance(value.value, bool | int | float | str):
        return literal(value.value)
    return value if isinstance(value, Scalar) else None
