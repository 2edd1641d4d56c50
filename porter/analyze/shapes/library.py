"""The values of calls into torch, whose rows carry formulas, and into the standard containers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from porter.analyze.shapes import values as v
from porter.analyze.shapes.values import Value
from porter.model import ir
from porter.rules.cpp.table import Rule

_NAME = re.compile(r"\$\{(\w+)(?:\.(\w+))?\}")
_QUERY = re.compile(r"(\$\{[\w.]+\})(?:\[(\$\{\w+\})\]|\.(rank|numel)\(\))?")
_HELPER = re.compile(r"port::shape::(\w+)\(((?:(?:\$\{[\w.]+\}|-?\d+)(?:, )?)+)\)")
_WITH = re.compile(r"(\$\{\w+\.shape\})\.with\((\$\{\w+\}), (.*)\)")
_PROMOTION = re.compile(r"port::shape::result_type\((\S+), (\S+), (\S+), (\S+)\)")
_LISTS = frozenset({"vector", "ArrayRef", "initializer_list", "array"})
_WRAPPERS = frozenset({"Scalar", "TensorIndex", "basic_string", "function", "__normal_iterator"})
_WHOLE_SLICE = (("start", v.ABSENT), ("stop", v.ABSENT), ("step", v.ABSENT))
_NUMBER_TYPES = {"bool": "BOOL", "int": "INT64", "float": "FLOAT32"}
_WHOLE_TYPE = re.compile(r"paddle::DataType::(BOOL|U?INT\d+)")
_NO_GRADIENT = re.compile(r"_like$|^new_|^detach")  # operations
_NO_GRADIENT_TO = re.compile(r"index|indices|mask|condition|the_template")  # parameters
_identities = itertools.count()


def new_tensor(shape: Value, dtype: Value, tracked: bool) -> v.Tensor:
    return v.Tensor(shape, dtype, frozenset({next(_identities)}), tracked)


class RuleCall:
    """Evaluates a row's formulas for one call."""

    def __init__(
        self, rule: Rule, operands: Sequence[ir.Expression], values: Sequence[Value]
    ) -> None:
        self._rule = rule
        receiver = [("self", rule.owner)] if rule.kind == "method" else []
        self._types = dict(receiver + [(p.name, p.type) for p in rule.parameters])
        self._values: dict[str, Value] = dict.fromkeys(self._types)
        self._values.update((p.name, _default(p.default, p.type)) for p in rule.parameters)
        self._values.update(zip(self._types, values, strict=False))
        self._operands = dict(zip(self._types, operands, strict=False))

    def result(self, type_: ir.Type) -> Value:
        rule, first = self._rule, v.present(next(iter(self._values.values()), None))
        if rule.value:
            if type_.base_name == "ScalarType":
                return self._dtype(rule.value)
            return self._size(rule.value, is_list=type_.category == "record")
        if type_.base_name == "TensorOptions" or rule.owner == "TensorOptions":
            return self._options(type_, first)
        if rule.name.endswith(("ceil_div", "ATenCeilDiv")):
            divisor = list(self._values.values())[1]
            return v.binary("/", v.binary("-", v.binary("+", first, divisor), 1), divisor)
        if rule.name == "defined":
            given = self._values["self"]
            return given.given if isinstance(given, v.Maybe) else 1 if given else None
        if rule.owner == "ArrayRef":
            return container_query(rule.name, first, list(self._values.values())[1:], None)
        pairs = list(itertools.zip_longest(rule.shape, rule.dtype)) or [(None, None)]
        tensors = [self._tensor(self._shape(shape), self._dtype(dtype)) for shape, dtype in pairs]
        if type_.category != "tensor":
            return v.Items(tuple(tensors)) if type_.base_name in ("tuple", "pair") else None
        tensor = tensors[0]
        if isinstance(first, v.Tensor) and (rule.resizes or "self" in rule.writes):
            return replace(tensor, identities=first.identities)
        if isinstance(first, v.Tensor) and rule.view and rule.shape == ("${self.shape}",):
            # contiguous() and to() return the very object when they have nothing to do.
            return replace(tensor, identities=tensor.identities | first.identities)
        return tensor

    def _tensor(self, shape: Value, dtype: Value) -> v.Tensor:
        sources = [
            value for name, value in self._values.items() if not _NO_GRADIENT_TO.fullmatch(name)
        ]
        if self._rule.name in ("to", "type_as", "view_as", "expand_as", "reshape_as"):
            sources = sources[:1]
        whole = isinstance(dtype, v.DType) and _WHOLE_TYPE.fullmatch(dtype.text)
        tracked = not whole and not _NO_GRADIENT.search(self._rule.name)
        return new_tensor(shape, dtype, tracked and any(map(v.is_tracked, sources)))

    def _indexed(self) -> Value:
        """``t.index({...})`` with numbers and slices, or with tensors whose dtypes are fixed."""
        tensor, indices = map(v.present, self._values.values())
        items = indices.items if isinstance(indices, v.Items) else (None,)
        if isinstance(tensor, v.Tensor) and all(
            isinstance(item, int | v.Count | v.Record) for item in items
        ):
            return _subscripted(tensor.shape, items)
        shapes = [v.shape_text(_aspect(each, "shape")) for each in (tensor, *items)]
        dtypes = [v.dtype_text(_aspect(item, "dtype")) or "" for item in items]
        if None in shapes or not all(map(_WHOLE_TYPE.fullmatch, dtypes)):
            return None
        listed = ", ".join(filter(None, shapes[1:]))
        return v.sizes(f"port::shape::index({shapes[0]}, {{{listed}}}, {{{', '.join(dtypes)}}})")

    def _options(self, type_: ir.Type, first: Value) -> Value:
        name, owner = self._rule.name, self._rule.owner
        if type_.base_name != "TensorOptions":
            is_dtype = type_.base_name == "ScalarType" and isinstance(first, v.Options)
            return getattr(first, "dtype", None) if is_dtype else None
        if owner == "Tensor":
            return v.Options(first.dtype if isinstance(first, v.Tensor) else None, True)
        kinds = [key for key, kind in self._types.items() if kind == "ScalarType"]
        if kinds or name == "dtype":
            return v.Options(self._values[kinds[0]] if kinds else None, True)
        return first if owner else v.Options()

    def _shape(self, formula: str | None) -> Value:
        if not formula:
            is_index = (self._rule.owner, self._rule.name) == ("Tensor", "index")
            return self._indexed() if is_index else None
        if formula == "port::Shape::unknown(1)":
            return v.Items((None,))
        if changed := _WITH.fullmatch(formula):
            shape, axis = self._named(changed[1]), self._named(changed[2])
            if isinstance(shape, v.Items) and isinstance(axis, int) and shape.items:
                size = self._size(changed[3], is_list=False)
                return v.with_part(shape, axis % len(shape.items), size)
        if helper := _HELPER.fullmatch(formula):
            texts = helper[2].split(", ")
            values = [self._named(x) if x.startswith("$") else int(x) for x in texts]
            if (shape := _rearranged(helper[1], values[0], values[1:])) is not None:
                return shape
            rank_from = {"reshape": -1, "expand": -1, "slice": 0, "transpose": 0}.get(helper[1])
            if rank_from is not None and (text := self._fill(formula)):
                return v.sizes(text, v.rank(values[rank_from]))
        return self._size(formula, is_list=True)

    def _size(self, formula: str, *, is_list: bool) -> Value:
        if query := _QUERY.fullmatch(formula):  # worked out here, so that known ranks stay known
            value = self._named(query[1])
            if query[2]:
                return v.part(value, self._named(query[2]))
            return {"rank": v.rank, "numel": v.product}[query[3]](value) if query[3] else value
        listed = re.fullmatch(r"port::Shape\{((?:\$\{\w+\}(?:, )?)*)\}", formula)
        if listed:
            return v.Items(tuple(self._named(name[0]) for name in _NAME.finditer(listed[1])))
        text = self._fill(formula)
        if text is None or text == v.UNKNOWN_DIM:
            return None
        if not _is_atom(text):
            text = f"({text})"
        return v.sizes(text) if is_list else v.count(text)

    def _dtype(self, formula: str | None) -> Value:
        if not formula:
            return None
        for name in _NAME.finditer(formula):
            if name[2] == "shape":  # promotion asks only which are 0-dim; InferDtype sees no shapes
                is_scalar = self._named(name[0]) == v.Items(())
                formula = formula.replace(
                    name[0], "port::Shape{}" if is_scalar else "port::Shape{1}"
                )
        text = self._fill(formula)
        if text and (both := _PROMOTION.fullmatch(formula)):
            first, second = self._named(both[1]), self._named(both[3])
            if isinstance(first, v.DType) and isinstance(second, v.DType):
                if first == second:
                    return first
                if both[2] == both[4]:
                    text = f"port::shape::promote({first.text}, {second.text})"
        return v.DType(text) if text else None

    def _fill(self, formula: str) -> str | None:
        texts = {name[0]: self._text(name) for name in _NAME.finditer(formula)}
        if None in texts.values():
            return None
        return _NAME.sub(lambda name: texts[name[0]] or "", formula)

    def _text(self, name: re.Match[str]) -> str | None:
        value, declared = self._named(name[0]), self._types.get(name[1], "")
        if name[2] == "dtype" or "ScalarType" in declared and not name[2]:
            render = v.dtype_text
        elif name[2] == "shape" or ("IntArrayRef" in declared and not name[2]):
            render = v.shape_text
        elif "optional" in declared and not name[2] and self._values[name[1]] == v.ABSENT:
            return "std::nullopt"
        elif isinstance(value, float):
            return repr(value)
        else:
            return v.operand_text(value)
        if declared != "TensorList":
            return render(value)
        texts = [render(item) for item in value.items] if isinstance(value, v.Items) else [None]
        return None if None in texts else "{" + ", ".join(filter(None, texts)) + "}"

    def _named(self, placeholder: str) -> Value:
        name, _, aspect = placeholder[2:-1].partition(".")
        given, declared = self._values.get(name), self._types.get(name, "")
        if aspect == "given":
            return given.given if isinstance(given, v.Maybe) else None if given is None else 1
        value = v.present(given)
        if isinstance(value, v.Options) and aspect == "dtype":
            return value.dtype if value.has_dtype else self._dtype(self._rule.default_dtype)
        if isinstance(given, v.Maybe) and given.given != 1 and "optional" in declared:
            absent = given.given == 0 and aspect == "" and "ScalarType" in declared
            return self._dtype(self._rule.default_dtype) if absent else None
        if not aspect:
            return value
        if declared == "Scalar":
            return v.Items(()) if aspect == "shape" else _number_type(self._operands.get(name))
        if declared == "TensorList" and isinstance(value, v.Items):
            return v.Items(tuple(_aspect(v.present(item), aspect) for item in value.items))
        return _aspect(value, aspect)


def _aspect(tensor: Value, aspect: str) -> Value:
    if not isinstance(tensor, v.Tensor):
        return None
    return tensor.shape if aspect == "shape" else tensor.dtype


def _default(text: str | None, declared: str) -> Value:
    if text in ("{}", "nullopt", "std::nullopt"):
        empty: dict[str, Value] = {"TensorOptions": v.Options(), "IntArrayRef": v.Items(())}
        return v.ABSENT if "optional" in declared else empty.get(declared)
    if text in ("true", "false"):
        return int(text == "true")
    return int(text) if text and re.fullmatch(r"-?\d+", text) else None


def _number_type(operand: ir.Expression | None) -> Value:
    while isinstance(operand, ir.Call) and operand.constructs and operand.arguments:
        operand = operand.arguments[0]
    name = _NUMBER_TYPES.get(operand.type.category) if operand else None
    return v.DType(f"paddle::DataType::{name}") if name else None


def _rearranged(helper: str, shape: Value, given: Sequence[Value]) -> Value:
    """What a helper of ``port::shape`` gives, where that can be written out size by size."""
    wanted = given[0] if given else None
    if helper == "broadcast":
        return shape if wanted in (shape, v.Items(())) else None
    if helper in ("reshape", "expand") and isinstance(wanted, v.Sizes):
        return wanted if re.fullmatch(r"\$\{\w+\.shape\}", wanted.text) else None
    if helper in ("reshape", "expand") and isinstance(wanted, v.Items):
        others = v.Items(tuple(size for size in wanted.items if size != -1))
        if all(map(_is_size, others.items)) and (helper == "reshape" or others == wanted):
            missing = v.binary("/", v.product(shape), v.product(others))
            return v.Items(tuple(missing if size == -1 else size for size in wanted.items))
    if not isinstance(shape, v.Items):
        return None
    sizes = list(shape.items)
    count = len(sizes) + (helper == "unsqueeze")
    numbers = wanted.items if isinstance(wanted, v.Items) else given
    axes = [axis % count for axis in numbers if isinstance(axis, int) and -count <= axis < count]
    if not axes or len(axes) != len(numbers):
        return None
    if helper == "permute":
        sizes = [sizes[axis] for axis in axes]
    elif helper == "transpose":
        sizes[axes[0]], sizes[axes[1]] = sizes[axes[1]], sizes[axes[0]]
    elif helper == "unsqueeze" and len(axes) == 1:
        sizes.insert(axes[0], 1)
    elif helper == "select":
        del sizes[axes[0]]
    else:
        return None
    return v.Items(tuple(sizes))


def _subscripted(shape: Value, indices: Sequence[Value]) -> Value:
    text, axis = v.shape_text(shape), 0
    for index in indices if text else ():
        if isinstance(index, v.Record):
            start, stop, step = (v.part(index, name) for name in ("start", "stop", "step"))
            ends = ["std::nullopt" if end == v.ABSENT else _bound(end) for end in (start, stop)]
            if index.fields != _WHOLE_SLICE:
                stride = "1" if step == v.ABSENT else _bound(step)
                text = f"port::shape::slice({text}, {axis}, {', '.join(ends)}, {stride})"
            axis += 1
        else:
            text = f"port::shape::select({text}, {axis})"
    return v.sizes(text) if text else None


def _bound(value: Value) -> str:
    return v.dim_text(value.value if isinstance(value, v.Maybe) and value.given == 1 else None)


def _is_size(value: Value) -> bool:
    """False where it may be the -1 that asks ``view`` to work a size out."""
    if isinstance(value, v.Count):
        return not _NAME.fullmatch(value.text) and "pick(" not in value.text
    return value is None or (isinstance(value, int) and value >= 0)


def _is_atom(text: str) -> bool:
    while (flat := re.sub(r"\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]", "", text)) != text:
        text = flat
    return " " not in text


def construct(call: ir.Call, values: Sequence[Value]) -> Value:
    """A new object of one of the libraries' classes."""
    name = call.type.base_name
    first = values[0] if values else None
    given = call.arguments[0].type if values else ir.UNKNOWN
    if call.type.category == "tensor":
        return first if values else v.ABSENT
    if name == "optional":
        if not values or given.base_name == "nullopt_t":
            return v.ABSENT
        return first if given.base_name == "optional" else v.Maybe(1, first)
    if name == "Slice":
        bounds = [*values, v.ABSENT, v.ABSENT, v.ABSENT]
        return v.Record(tuple(zip(("start", "stop", "step"), bounds, strict=False)))
    if name == "TensorOptions":
        return v.Options(first, True) if given.base_name == "ScalarType" else v.Options()
    if name in ("tuple", "pair"):
        converts = len(values) == 1 and given.base_name in ("tuple", "pair")
        return first if converts else v.Items(tuple(values)) if values else None
    if name in _LISTS:
        return _new_list(call, values)
    return first if name in _WRAPPERS else None


def _new_list(call: ir.Call, values: Sequence[Value]) -> Value:
    if not values:
        return None if call.type.base_name == "array" else v.Items(())
    first, given = values[0], call.arguments[0].type
    if given.base_name in _LISTS or given.category == "array":
        return first if len(values) == 1 else None
    if isinstance(first, v.Position) and len(values) == 2:
        last = values[1]
        end = last.index if isinstance(last, v.Position) else v.binary("+", first.index, last)
        return v.between(first.items, first.index, end)
    if call.type.base_name == "ArrayRef":
        return v.Items((first,)) if len(values) == 1 else None
    if isinstance(first, int) and 0 <= first <= 64:
        element = call.type.arguments[0].category
        zeros: dict[str, Value] = {"int": 0, "tensor": v.ABSENT}
        fill = values[1] if len(values) > 1 else zeros.get(element)
        return v.Items((fill,) * first)
    return None


def container_query(
    name: str, items: Value, values: Sequence[Value], place: v.Place | None
) -> Value:
    """The result of a method that leaves its container or optional as it is."""
    if name in ("begin", "cbegin", "data", "end", "cend"):
        index = v.rank(items) if name.endswith("end") else 0
        return v.Position(items, index, None if name[0] == "c" else place)
    if isinstance(items, v.Maybe):
        if name == "value_or":
            return v.pick(items.given, items.value, values[0])
        return {"has_value": items.given, "operator bool": items.given, "value": items.value}.get(
            name
        )
    if name == "slice" and values:
        whole = len(values) < 2 or values[1] == -1
        end = v.rank(items) if whole else v.binary("+", values[0], values[1])
        return v.between(items, values[0], end)
    if name in ("size", "empty"):
        return v.rank(items) if name == "size" else v.binary("==", v.rank(items), 0)
    if name in ("at", "front", "back"):
        return v.part(items, values[0] if values else 0 if name == "front" else -1)
    return items if name == "vec" else None


def container_update(name: str, items: Value, values: Sequence[Value]) -> Value:
    """A container after a method that may change it."""
    first = values[0] if values else None
    if name in ("reserve", "shrink_to_fit"):
        return items
    if name in ("push_back", "emplace_back") and len(values) == 1:
        return v.joined(items, v.Items((first,)))
    if name == "pop_back":
        return v.between(items, 0, v.binary("-", v.rank(items), 1))
    if name == "clear":
        return v.Items(())
    if not isinstance(first, v.Position) or name not in ("insert", "erase"):
        return None
    before, rest = v.between(items, 0, first.index), first.index
    last = values[-1]
    if name == "erase":
        ranged = len(values) == 2 and isinstance(last, v.Position)
        rest = getattr(last, "index", None) if ranged else v.binary("+", rest, 1)
    elif len(values) == 2:
        before = v.joined(before, last if isinstance(last, v.Items) else v.Items((last,)))
    elif isinstance(values[1], v.Position) and isinstance(last, v.Position):
        before = v.joined(before, v.between(last.items, values[1].index, last.index))
    else:
        return None
    return v.joined(before, v.between(items, rest, v.rank(items)))
