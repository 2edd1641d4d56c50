"""The operators to which ``porter.toml`` gives a name, or an order of arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

from porter.diagnostics import PorterError
from porter.lower.parameters import parameters_of
from porter.lower.scopes import Scopes, methods_of
from porter.model.manifest import Offer
from porter.model.names import snake_case
from porter.model.operator import Operator

Settings = Mapping[str, Mapping[str, Any]]  # the tables under [operators]
_Defaults = dict[str, str | None]  # the parameters, in the original's order


def wanted(settings: Settings) -> Settings:
    return {name: own for name, own in settings.items() if own.keys() & {"name", "arguments"}}


def offered(
    operators: Sequence[Operator], settings: Settings, scopes: Scopes
) -> tuple[list[Operator], tuple[Offer, ...]]:
    result = list(operators)
    offers: list[Offer] = []
    for key, own in wanted(settings).items():
        found = list(_candidates(key, scopes))
        if found[1:]:
            raise _refusal(key, "stands for several functions", "Use --only to take one of them.")
        for module, function, defaults in found:
            index = next((i for i, op in enumerate(result) if op.function == key), None)
            operator = None if index is None else result[index]
            order = _order(key, own, defaults, operator)
            name = own.get("name", operator.name if operator else snake_case(key))
            _check_name(key, name, [*offers, *(op for op in result if op is not operator)])
            if index is not None:
                result[index] = operator = _reordered(replace(result[index], name=name), order)
            signature = tuple(p if defaults[p] is None else f"{p}={defaults[p]}" for p in order)
            is_bare = operator is not None and operator.is_bare
            offers.append(Offer(name, module, function, tuple(defaults), signature, is_bare))
    return result, tuple(offers)


def _candidates(key: str, scopes: Scopes) -> Iterator[tuple[str, str, _Defaults]]:
    for module, node in scopes.classes():
        if node.name == key:
            yield module.name, f"{key}.apply", _defaults(key, methods_of(node))
    for binding in scopes.bindings.values():
        if binding.name == key and binding.role != "function":
            raise _refusal(key, "is no function", "Leave out `name` and `arguments`.")
        if binding.name == key:
            yield binding.module, key, {each.name: each.default for each in binding.parameters}


def _defaults(key: str, methods: Mapping[str, ast.FunctionDef]) -> _Defaults:
    """A default that is no literal belongs to the wrapper's module, so the argument is required."""
    if "forward" not in methods or methods["forward"].args.vararg:
        raise _refusal(key, "does not list its parameters", "Leave out `name` and `arguments`.")
    names = [each.arg for each in parameters_of(methods)]
    given = zip(reversed(names), reversed(methods["forward"].args.defaults), strict=False)
    literals = {
        name: ast.unparse(value)
        for name, value in given
        if not any(isinstance(part, ast.Name) for part in ast.walk(value))
    }
    return {name: literals.get(name) for name in names}


def _order(
    key: str, own: Mapping[str, Any], defaults: _Defaults, operator: Operator | None
) -> list[str]:
    """Unless the user says otherwise, tensors come first, as in every operator of Paddle's."""
    tensors = {each.argument for each in operator.inputs} if operator else set()
    order = own.get("arguments", sorted(defaults, key=lambda name: name not in tensors))
    if sorted(order) != sorted(defaults):
        remedy = f"Its parameters are {', '.join(defaults)}."
        raise _refusal(key, "must have each parameter once in `arguments`", remedy)
    return order


def _check_name(key: str, name: str, others: Sequence[Offer | Operator]) -> None:
    built_in = resources.files("porter").joinpath("rules/paddle_operators.txt").read_text("utf-8")
    if name in built_in.partition("\n")[2].split():
        raise _refusal(key, f"is named {name}, as an operator of Paddle's is", "Change `name`.")
    if any(each.name == name for each in others):
        raise _refusal(key, f"is named {name}, as another operator is", "Change `name`.")


def _reordered(operator: Operator, order: Sequence[str]) -> Operator:
    places: dict[str | None, int] = {name: place for place, name in enumerate(order)}
    inputs = sorted(operator.inputs, key=lambda each: places.get(each.argument, len(order)))
    attributes = sorted(operator.attributes, key=lambda a: places.get(a.argument, len(order)))
    if gradient := operator.gradient:
        trained = [each for each in operator.inputs if each.differentiable]
        of = dict(zip(trained, gradient.body.results, strict=False))
        body = replace(gradient.body, results=tuple(of[each] for each in inputs if each in of))
        gradient = replace(gradient, body=body)
    return replace(
        operator,
        inputs=tuple(inputs),
        attributes=tuple(attributes),
        gradient=gradient,
        order=tuple(order),
    )


def _refusal(key: str, problem: str, remedy: str) -> PorterError:
    return PorterError(f"porter.toml: [operators.{key}] {problem}.", remedy)
