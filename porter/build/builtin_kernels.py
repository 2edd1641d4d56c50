"""Detects a Paddle wheel whose own kernels cannot run on this GPU, and works around it.

Such a wheel raises nothing: ``paddle.ones`` gives zeros. Once its GPU kernels are unregistered,
Paddle runs each built-in operator on the CPU and copies the result back.
"""

from __future__ import annotations

import subprocess
from pathlib import Path

from porter.build import builder, staging
from porter.build.frameworks import Framework, find_gpu
from porter.diagnostics import PorterError
from porter.resources import TEMPLATES, render

LIBRARY = "builtins_on_cpu.so"
_TRIAL = """
import zlib
import paddle
paddle.set_device("gpu")
paddle.to_tensor([1.0]).numpy()
try:
    right = (paddle.ones([3]) * 7).numpy().tolist() == [7, 7, 7]
except (OSError, RuntimeError, SystemError):
    right = False
print("kernels", "run" if right else "fail")
"""


def kernels_run(paddle: Framework) -> bool:
    def attempt(target: Path) -> None:
        done = subprocess.run([paddle.python, "-c", _TRIAL], capture_output=True, text=True)
        if "kernels " not in done.stdout:
            cause = done.stderr.strip().splitlines()[-1:] or [f"status {done.returncode}"]
            raise PorterError(
                f"Paddle {paddle.version} cannot use the GPU: {cause[0]}",
                "Install the paddlepaddle-gpu wheel for your CUDA version, or use --device cpu.",
            )
        target.write_text(str("kernels run" in done.stdout))

    key = builder.digest(paddle.identity, find_gpu())
    return builder.cached(f"probes/{key}", attempt).read_text() == "True"


def fallback_library(framework: Framework, progress: staging.Progress) -> Path | None:
    if not framework.with_cuda or kernels_run(framework):
        return None
    paddle = builder.Paddle.at(framework.root)
    command = (*builder.compiler(), "-fPIC", "-O1", "-w", *paddle.compile_flags())
    unit = builder.Unit("builtins_on_cpu.cc", command)
    progress("Paddle has no kernels for this GPU")
    compiled = builder.compile_unit(TEMPLATES / "package", unit, paddle.identity, lambda _: ())
    return builder.link([compiled], paddle.link_flags())


def loader() -> str:
    """Python that unregisters the kernels when a staged port is imported."""
    return render("package/staged_fallback.py.j2", library=LIBRARY)


def note(paddle: Framework) -> str:
    gpu = find_gpu()
    return (
        f"Paddle {paddle.version} has no kernels for {gpu.name if gpu else 'this GPU'}: its "
        "built-in operators ran on the CPU, and the port's own kernels on the GPU."
    )
