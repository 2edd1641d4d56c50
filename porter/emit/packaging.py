"""The files that build and install a port."""

from __future__ import annotations

from importlib import resources

from porter.model.manifest import Manifest
from porter.resources import render


def emit_packaging(manifest: Manifest) -> dict[str, str]:
    package = manifest.package
    builder = resources.files("porter").joinpath("build/builder.py").read_text(encoding="utf-8")
    # Distribution names are ASCII, and begin and end with a letter or digit.
    distribution = package.encode("ascii", "ignore").decode().strip("_").replace("_", "-")
    files = {
        "pyproject.toml": render(
            "package/pyproject.toml.j2", package=package, distribution=distribution or "custom"
        )
    }
    if manifest.extensions:
        files[f"{package}/_build.py"] = builder
        files["setup.py"] = render("package/setup.py.j2", package=package)
    return files
