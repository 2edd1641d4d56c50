"""What a build script makes: declarations of extensions, functions, classes and instances."""

from __future__ import annotations

import ast
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from porter.read.project.setup.values import UNKNOWN

Scope = ChainMap[str, Any]
Place = tuple[Path, int]

_SETUP = ("name", "sources", "include_dirs", "define_macros")
_FLAGS = ("extra_cflags", "extra_cuda_cflags", "extra_ldflags", "extra_include_paths")
_INLINE = ("name", "cpp_sources", "cuda_sources", "functions")
DECLARATIONS = {
    "torch.utils.cpp_extension.CUDAExtension": _SETUP,
    "torch.utils.cpp_extension.CppExtension": _SETUP,
    "torch.utils.cpp_extension.load": ("name", "sources", *_FLAGS),
    "torch.utils.cpp_extension.load_inline": (*_INLINE, *_FLAGS),
    "setuptools.Extension": _SETUP,
    "setuptools.extension.Extension": _SETUP,
    "distutils.core.Extension": _SETUP,
    "distutils.extension.Extension": _SETUP,
}
"""The functions that declare an extension, with their positional parameters."""


@dataclass(eq=False)
class Declaration:
    """A call of ``CUDAExtension``, ``load`` or the like; ``kind`` is that name."""

    kind: str
    arguments: dict[str, Any]
    place: Place
    given: dict[str, Any] = field(default_factory=dict)  # to the function that makes the call


@dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Any]
    called: bool = False
    owner: Class | None = None

    def is_a(self, decorator: str) -> bool:
        decorators = getattr(self.node, "decorator_list", ())
        return any(ast.unparse(each).endswith(decorator) for each in decorators)


@dataclass(eq=False)
class Class:
    members: dict[str, Any]  # the inherited ones too
    inherited: dict[str, Any]


@dataclass(eq=False)
class Instance:
    kind: Class
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Bound:
    function: Function
    receiver: Class | Instance


def member(owner: Class | Instance, name: str) -> Any:
    kind = owner.kind if isinstance(owner, Instance) else owner
    if isinstance(owner, Instance) and name in owner.attributes:
        return owner.attributes[name]
    found = kind.members.get(name, UNKNOWN)
    if not isinstance(found, Function) or found.is_a("staticmethod"):
        return found
    if found.is_a("classmethod"):
        return Bound(found, kind)
    return found if owner is kind else Bound(found, owner)
