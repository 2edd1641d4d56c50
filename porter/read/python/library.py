"""``torch.ops.<namespace>`` and ``torch.library.register_autograd`` as ordinary Python."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from porter.model.names import snake_case
from porter.model.source import Binding, Origin
from porter.read.python.defined import redirect_defined
from porter.read.python.loading import Relinker
from porter.read.python.source import bound, dotted, same_scope

_LOOKUPS = {"torch.ops": "", "torch._C._jit_get_operation": "._find"}


@dataclass(frozen=True)
class Registration:
    """An operator with a gradient, which becomes the autograd function ``name`` of ``file``."""

    file: Relinker
    name: str
    indirect: bool = False  # ``name`` is a function that calls it

    def callable(self, name: str) -> str:
        return name if self.indirect else f"{name}.apply"


def declare_functions(files: Iterable[Relinker]) -> dict[tuple[str, str], Registration]:
    """Replaces each ``register_autograd`` call by a class at the end of its file."""
    found, files = {}, list(files)
    redirect_defined(files)
    for file in files:
        taken = set(file.source.globals)
        for statement in same_scope(file.source.tree):
            if not isinstance(statement, ast.Expr):
                continue
            if not isinstance(call := statement.value, ast.Call):
                continue
            if file.source.qualified(call.func) != "torch.library.register_autograd":
                continue
            given = dict(zip(("op", "backward"), call.args, strict=False))
            given.update({k.arg: k.value for k in call.keywords if k.arg})
            binding = _operator(file, given.get("op"))
            if binding is None or "backward" not in given:
                continue
            if any(each.kind == "tensors" for each in binding.parameters):
                continue  # an autograd function gives the members of a list no gradient
            name = "".join(part.capitalize() for part in binding.name.split("_")) + "Function"
            name = _fresh(name, taken)
            certain = statement in file.source.tree.body
            hooks, lines = _hooks(file, given, snake_case(name).strip("_"), taken, certain)
            file.edits.statement(statement, lines, comments=True)
            member = f"{file.alias(file.origin(binding.module))}.{binding.name}"
            plain = _fresh(f"_plain_{binding.name}", taken)
            file.edits.appended += f"\n\n{plain} = {member}\n"
            file.edits.appended += _function_class(file, name, binding, plain, hooks)
            if indirect := binding.returns == "list" or not certain:
                caller = _fresh(f"_{snake_case(name).strip('_')}", taken)
                result = f"{name}.apply(*args, **kwargs)"
                file.edits.appended += f"\n\ndef {caller}(*args, **kwargs):\n"
                file.edits.appended += (
                    f'    if "{hooks["backward"]}" not in globals():  # it was not registered\n'
                    f"        return {plain}(*args, **kwargs)\n"
                ) * (not certain)
                result = f"list({result})" if binding.returns == "list" else result
                file.edits.appended += f"    return {result}\n"
                name = caller
            found[binding.module, binding.name] = registration = Registration(file, name, indirect)
            # Whoever looks the operator up, by whatever way, gets its gradient too.
            file.edits.appended += f"\n\n{member} = {registration.callable(name)}\n"
    return found


def _fresh(name: str, taken: set[str]) -> str:
    while name in taken or name[0].isdigit():
        name = f"{name}_" if name.startswith("_") else f"_{name}"  # a class would mangle two
    taken.add(name)
    return name


def _hooks(
    file: Relinker, given: Mapping[str, ast.expr], stem: str, taken: set[str], certain: bool
) -> tuple[dict[str, str], list[str]]:
    """Names that still mean the registered functions at the file's end, and lines to set them."""
    stores = [name for statement in file.source.tree.body for name in bound(statement)]
    names, lines = {}, []
    for role in ("backward", "setup_context"):
        text = ast.unparse(given[role]) if role in given else "None"
        if text != "None":
            lasts = certain and dotted(given[role]) and stores.count(text.partition(".")[0]) == 1
            names[role] = text if lasts else _fresh(f"_{stem}_{role}", taken)
            lines += [f"{names[role]} = {text}"] * (not lasts)
    return names, lines


def _operator(file: Relinker, node: ast.expr | None) -> Binding | None:
    if isinstance(node, ast.Constant):
        text = "torch.ops." + str(node.value).replace("::", ".")
    else:
        text = file.source.qualified(node) if node else ""
    module, _, name = text.removesuffix(".default").rpartition(".")
    return file.linker.functions.get(module, {}).get(name)


def _function_class(
    file: Relinker, name: str, binding: Binding, plain: str, hooks: Mapping[str, str]
) -> str:
    torch = file.alias(Origin("external", "torch"), "torch")
    names = [parameter.name for parameter in binding.parameters]
    signature = [
        p.name if p.default is None else f"{p.name}={p.default}" for p in binding.parameters
    ]
    count, lists = len(binding.results), binding.returns == "list"
    grads = "grad" if count == 1 else ", ".join(f"grad_{index}" for index in range(count))
    output = "output_" if "output" in names else "output"
    lines = [
        f"\n\nclass {name}({torch}.autograd.Function):",
        "    @staticmethod",
        f"    def forward(ctx, {', '.join(signature)}):",
        f"        {output} = {plain}({', '.join(names)})",
    ]
    if "setup_context" in hooks:
        inputs = ", ".join(names) + "," * (len(names) == 1)
        lines.append(f"        {hooks['setup_context']}(ctx, ({inputs}), {output})")
    result, passed = (f"tuple({output})", f"[{grads}]") if lists else (output, grads)
    lines += [
        f"        return {result}\n",
        "    @staticmethod",
        f"    def backward(ctx, {grads}):",
        f"        return {hooks['backward']}(ctx, {passed})\n",
    ]
    return "\n".join(lines)


def redirect_operators(file: Relinker, functions: Mapping[tuple[str, str], Registration]) -> None:
    """Points each use of ``torch.ops.<namespace>`` at the port's module."""
    aliases = {}
    for statement in file.source.tree.body:  # name = torch.ops.<namespace>
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            module = file.source.qualified(statement.value)
            if module.startswith("torch.ops.") and module in file.layout.extensions:
                aliases[statement.targets[0].id] = module
    on_import = set(same_scope(file.source.tree))
    for node in file.source.nodes:  # outer nodes come first
        if not isinstance(node, ast.Attribute):
            continue
        head, dot, rest = (dotted(node) or "").partition(".")
        full = aliases[head] + dot + rest if head in aliases else file.source.qualified(node)
        parts = full.split(".")
        module = ".".join(parts[:3])
        if parts[:2] != ["torch", "ops"] or module not in file.layout.extensions:
            continue
        if parts[4:] not in ([], ["default"]) or file.edits.touched(node):
            continue
        registration = functions.get((module, parts[3])) if parts[3:] else None
        if registration is None:
            owner = head if head in aliases else file.alias(file.origin(module))
            text = ".".join([owner, *parts[3:4]])
        elif registration.file is file:
            text = registration.callable(registration.name)
            if node in on_import:  # the class stands further down
                text = f"(lambda *args, **kwargs: {text}(*args, **kwargs))"
        else:
            owner = file.layout.original(registration.file.source.path)
            text = registration.callable(file.alias(Origin("wrapper", owner, registration.name)))
        file.edits.expression(node, text)
    file.origins.update({name: file.origin(module) for name, module in aliases.items()})
    _redirect_lookups(file)


def _redirect_lookups(file: Relinker) -> None:
    """Gives the port's namespaces to code that finds them by a name which it computes."""
    owners = {node.value for node in file.source.nodes if isinstance(node, ast.Attribute)}
    modules = [name for name in file.layout.extensions if name.startswith("torch.ops.")]
    for node in file.source.nodes if modules else ():
        if not isinstance(node, ast.Attribute) or node in owners or file.edits.touched(node):
            continue
        if (member := _LOOKUPS.get(file.source.qualified(node))) is not None:
            pairs = (f"{m.rpartition('.')[2]}={file.alias(file.origin(m))}" for m in modules)
            file.edits.expression(node, f"_compat.Namespaces({', '.join(pairs)}){member}")
