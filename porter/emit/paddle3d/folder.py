"""The files of a port's folder in ``paddle3d/ops``."""

from __future__ import annotations

from collections.abc import Mapping

from porter.emit.layout import wrap_python
from porter.emit.python.glue import keyword_only
from porter.model.manifest import Manifest, Offer
from porter.resources import render


def emit_folder(name: str, manifest: Manifest, files: Mapping[str, str]) -> dict[str, str]:
    """``files`` are those of the standalone port. A named one keeps what its calls need."""
    package = manifest.package
    if not manifest.offers:
        return {**files, "__init__.py": render("paddle3d/__init__.py.j2", package=package)}
    if manifest.is_flat:
        csrc = f"{package}/csrc/"
        kept = {path[len(csrc) :]: text for path, text in files.items() if path.startswith(csrc)}
        return kept | {"__init__.py": render("paddle3d/flat.py.j2", name=name)}
    kept = {path: text for path, text in files.items() if path.startswith(f"{package}/")}
    if "_build.library_path" not in kept[f"{package}/_runtime.py"]:  # which Paddle3D cannot tell
        kept[f"{package}/_build.py"] = render("paddle3d/build.py.j2", name=name)
    functions = [_function(offer, manifest) for offer in manifest.offers]
    kept[f"{package}/_entry.py"] = render("paddle3d/offers.py.j2", name=name, functions=functions)
    return kept | {"__init__.py": render("paddle3d/lazy.py.j2", name=name, package=package)}


def _function(offer: Offer, manifest: Manifest) -> dict[str, str]:
    holder = offer.function.partition(".")[0]
    port_name = next(each.port_name for each in manifest.modules if each.name == offer.module)
    lines = [
        f"def {offer.name}({', '.join(keyword_only(offer.signature))}):",
        f"    return _{offer.function}({', '.join(offer.parameters)})",
    ]
    return {
        "imports": f"from .{port_name.partition('.')[2]} import {holder} as _{holder}",
        "text": "\n".join(piece for line in lines for piece in wrap_python(line)),
    }
