"""Reads the ``build.toml`` of kernel-builder, and stands in for what it generates."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError, tomllib
from porter.read.project.setup.inline import Text
from porter.read.project.setup.recipes import Recipe
from porter.read.python.layout import identifier
from porter.read.text import read_source
from porter.read.tree import UNITS
from porter.resources import render

FILE_NAME = "build.toml"


def hub_recipes(path: Path) -> tuple[Recipe, Recipe | None, list[str]] | None:
    """The builds with and without CUDA, and the back ends that neither stands for.

    None if the file describes no torch extension.
    """
    try:
        table = tomllib.loads(read_source(path))
        if "torch" not in table or not table.get("kernel"):
            return None
        groups: dict[str, list[dict[str, Any]]] = {}
        for kernel in table["kernel"].values():
            groups.setdefault(kernel.get("backend", "cuda"), []).append(kernel)
        # One set of flags serves all host files of a port.
        is_uniform = len({str(each.get("cxx-flags")) for each in groups.get("cpu", ())}) == 1
        kept = [name for name in ("cuda", "cpu") if name in groups]
        kept = kept if is_uniform else kept[:1]
        recipes = [_recipe(path, table, name, groups[name]) for name in kept]
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
        raise PorterError(
            f"{path} is not a build file of kernel-builder: {error!r}.",
            "Correct it, or describe the build in an [[extension]] table in porter.toml.",
        ) from None
    if not recipes:
        return None
    cpu = recipes[-1] if kept[-1] == "cpu" else None
    return recipes[0], cpu, sorted(groups.keys() - {*kept, "rocm"})


def _recipe(
    path: Path, table: dict[str, Any], backend: str, kernels: list[dict[str, Any]]
) -> Recipe:
    folder, name = path.parent, identifier(table.get("general", table["torch"])["name"])

    def listed(key: str) -> list[str]:
        items = [item for group in (table["torch"], *kernels) for item in group.get(key, ())]
        return list(dict.fromkeys(items))

    sources = [folder / each for each in listed("src") if Path(each).suffix in UNITS]
    includes = [folder / each for each in ("torch-ext", *listed("include"))]
    defines = [f"{backend.upper()}_KERNEL"]
    recipe = Recipe(f"{name}._{name}", (path, 0), sources, includes, defines, kind="hubExtension")
    recipe.add_flags(listed("cxx-flags"), listed("cuda-flags"), folder)
    for place, template in (("registration.h", "registration.h"), (f"{name}/_ops.py", "ops.py")):
        if not (target := folder / "torch-ext" / place).exists():
            text = render(f"hub/{template}.j2", namespace=f"_{name}")
            recipe.generated[target] = Text(text, ((path, 0),))
    return recipe
