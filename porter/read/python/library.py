"""``torch.ops.<namespace>`` and ``torch.library.register_autograd`` as ordinary Python."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from porter.model.source import Binding, Origin
from porter.read.python.loading import Relinker


@dataclass(frozen=True)
class Registration:
    """An operator with a gradient, which becomes the autograd function ``name`` of ``file``."""

    file: Relinker
    name: str


def declare_functions(files: Iterable[Relinker]) -> dict[tuple[str, str], Registration]:
    """Replaces each ``register_autograd`` call by a class at the end of its file."""
    found = {}
    for file in files:
        for statement in file.source.tree.body:
            call = statement.value if isinstance(statement, ast.Expr) else None
            if not isinstance(call, ast.Call):
                continue
            if file.source.qualified(call.func) != "torch.library.register_autograd":
                continue
            given = dict(zip(("op", "backward"), call.args, strict=False))
            given.update({k.arg: k.value for k in call.keywords if k.arg})
            binding = _operator(file, given.get("op"))
            if binding is None or "backward" not in given:
                continue
            name = "".join(part.capitalize() for part in binding.name.split("_")) + "Function"
            while name in file.source.globals or not name.isidentifier():
                name = f"_{name}"
            file.edits.statement(statement, [], comments=True)
            file.edits.appended += _function_class(file, name, binding, given)
            found[binding.module, binding.name] = Registration(file, name)
    return found


def _operator(file: Relinker, node: ast.expr | None) -> Binding | None:
    if isinstance(node, ast.Constant):
        text = "torch.ops." + str(node.value).replace("::", ".")
    else:
        text = file.source.qualified(node) if node else ""
    module, _, name = text.removesuffix(".default").rpartition(".")
    return file.linker.functions.get(module, {}).get(name)


def _function_class(
    file: Relinker, name: str, binding: Binding, given: Mapping[str, ast.expr]
) -> str:
    module = file.alias(file.origin(binding.module))
    torch = file.alias(Origin("external", "torch"), "torch")
    names = [parameter.name for parameter in binding.parameters]
    signature = [
        p.name if p.default is None else f"{p.name}={p.default}" for p in binding.parameters
    ]
    count = len(binding.results)
    grads = "grad" if count == 1 else ", ".join(f"grad_{index}" for index in range(count))
    output = "output_" if "output" in names else "output"
    lines = [
        f"\n\nclass {name}({torch}.autograd.Function):",
        "    @staticmethod",
        f"    def forward(ctx, {', '.join(signature)}):",
        f"        {output} = {module}.{binding.name}({', '.join(names)})",
    ]
    if "setup_context" in given:
        inputs = ", ".join(names) + "," * (len(names) == 1)
        lines.append(f"        {ast.unparse(given['setup_context'])}(ctx, ({inputs}), {output})")
    lines += [
        f"        return {output}\n",
        "    @staticmethod",
        f"    def backward(ctx, {grads}):",
        f"        return {ast.unparse(given['backward'])}(ctx, {grads})\n",
    ]
    return "\n".join(lines)


def redirect_operators(file: Relinker, functions: Mapping[tuple[str, str], Registration]) -> None:
    """Points each use of ``torch.ops.<namespace>`` at the port's module."""
    for node in file.source.nodes:  # outer nodes come first
        if not isinstance(node, ast.Attribute):
            continue
        parts = file.source.qualified(node).split(".")
        module = ".".join(parts[:3])
        if parts[:2] != ["torch", "ops"] or module not in file.layout.extensions:
            continue
        if parts[4:] not in ([], ["default"]) or file.edits.touched(node):
            continue
        registration = functions.get((module, parts[3])) if parts[3:] else None
        if registration is None:
            text = ".".join([file.alias(file.origin(module)), *parts[3:4]])
        elif registration.file is file:
            text = f"{registration.name}.apply"
        else:
            owner = file.layout.original(registration.file.source.path)
            text = f"{file.alias(Origin('wrapper', owner, registration.name))}.apply"
        file.edits.expression(node, text)
    for statement in file.source.tree.body:  # name = torch.ops.<namespace>
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            module = file.source.qualified(statement.value)
            if module.startswith("torch.ops.") and module in file.layout.extensions:
                file.origins[statement.targets[0].id] = file.origin(module)
