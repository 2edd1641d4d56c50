"""Builds a port and imports it into this process."""

from __future__ import annotations

import atexit
import importlib
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
import types
from pathlib import Path

from porter.build import builder
from porter.build.frameworks import Mode, choose_mode, probe
from porter.model.manifest import Manifest, read_manifest

_lock = threading.Lock()


def load(out: str | os.PathLike[str], device: str = "cpu") -> types.ModuleType:
    """A module with the public names of the port in ``out``, as its files are now.

    With ``device="cpu"`` the port's CUDA kernels run on the CPU, on CPU tensors; ``"host"`` takes
    the port's own CPU code instead, where it has both. ``"gpu"`` and ``"auto"`` are as for
    ``verify``. Any number of ports, or versions of one, can be loaded side by side.
    """
    from porter.build.port import build_port  # `import porter` should be quick

    port = Path(out)
    manifest = read_manifest(port)
    mode: Mode = "host" if device == "host" else choose_mode(device, probe("paddle"))
    with _lock:
        for name, value in manifest.environment.items():
            os.environ.setdefault(name, value)
        built = build_port(port, manifest, mode)
        alias = f"{manifest.package}_{builder.digest(built.path)[:8]}"
        if alias not in sys.modules:
            if _names_are_taken(manifest):
                built = build_port(port, manifest, mode, suffix=f"_v{alias[-8:]}")
            _import_as(alias, built.path / manifest.package)
            if manifest.target == "paddle3d" and port.resolve().name not in sys.modules:
                _install(port.resolve().name, manifest)
        return _public_names(alias, manifest)


def _names_are_taken(manifest: Manifest) -> bool:
    importlib.import_module("zlib")  # Paddle 2.6 can crash if it loads before zlib does
    known = importlib.import_module("paddle").base.framework.OpProtoHolder.instance().op_proto_map
    return any(operator.name in known for operator in manifest.operators)


def _import_as(alias: str, folder: Path) -> None:
    spec = importlib.util.spec_from_file_location(alias, folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[alias] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[alias])
        importlib.import_module(f"{alias}._build").load_library()
    except BaseException:
        for name in [name for name in sys.modules if name.partition(".")[0] == alias]:
            del sys.modules[name]
        raise


def _install(name: str, manifest: Manifest) -> None:
    """Paddle3D's loader compiles nothing if it can import the entry's name."""
    utilities = importlib.import_module("paddle.utils.cpp_extension.extension_utils")
    operators = [each.name for each in manifest.operators]
    folder = tempfile.mkdtemp(prefix="porter-")  # to_static reads the module's file
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    sys.modules[name] = utilities._generate_python_module(name, operators, folder)


def _public_names(alias: str, manifest: Manifest) -> types.ModuleType:
    """A wrapper's name wins over a binding's, and a package's over that of a module inside it."""
    names: dict[str, object] = {}
    for entry in sorted(manifest.modules, key=lambda m: (not m.path, m.port_name.count("."))):
        module = importlib.import_module(alias + entry.port_name.removeprefix(manifest.package))
        for name in entry.public:
            if hasattr(module, name) and isinstance(names.get(name, module), types.ModuleType):
                names[name] = getattr(module, name)
    result = types.ModuleType(manifest.package, sys.modules[alias].__doc__)
    vars(result).update(vars(sys.modules[alias]) | names | {"__all__": sorted(names)})
    return result
