"""Installs bev_pool, with its operators compiled for the Paddle that the installer can see.

pip's isolated builds see none. The operators then compile on the first import.
"""

import importlib.util
import runpy
import shutil
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HAS_PADDLE = importlib.util.find_spec("paddle") is not None


class BuildOperators(build_py):
    def run(self):
        folder = Path(self.build_lib, "bev_pool").resolve()
        shutil.rmtree(folder, ignore_errors=True)
        super().run()
        if HAS_PADDLE and not getattr(self, "editable_mode", False):
            driver = runpy.run_path(str(folder / "_build.py"))  # the package would import Paddle
            try:
                shutil.copy(driver["library_path"](), driver["prebuilt_path"]())
            except driver["BuildError"] as error:
                sys.exit(str(error))


class PlatformDistribution(Distribution):
    def has_ext_modules(self):
        return HAS_PADDLE


setup(cmdclass={"build_py": BuildOperators}, distclass=PlatformDistribution, zip_safe=False)
