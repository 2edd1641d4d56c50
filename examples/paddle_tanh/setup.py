"""Installs custom_ops, with its operators compiled for the Paddle that the installer can see.

pip's isolated builds see none. The operators then compile on the first import.
"""

import importlib.util
import shutil
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

PACKAGE = "custom_ops"
HAS_PADDLE = importlib.util.find_spec("paddle") is not None


def load_builder(folder):
    """Loads ``_build.py`` alone; importing the package would import Paddle."""
    spec = importlib.util.spec_from_file_location("_build", folder / "_build.py")
    builder = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(builder)
    return builder


class BuildOperators(build_py):
    def run(self):
        folder = Path(self.build_lib, PACKAGE).resolve()
        shutil.rmtree(folder, ignore_errors=True)
        super().run()
        if HAS_PADDLE and not getattr(self, "editable_mode", False):
            builder = load_builder(folder)
            try:
                library = builder.library_path()
            except builder.BuildError as error:
                sys.exit(str(error))
            shutil.copy(library, builder.prebuilt_path(builder.installed_paddle()))


class PlatformDistribution(Distribution):
    def has_ext_modules(self):
        return HAS_PADDLE


setup(cmdclass={"build_py": BuildOperators}, distclass=PlatformDistribution, zip_safe=False)
