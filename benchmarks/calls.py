"""Where the time of a short call goes: ``python -m benchmarks.calls``.

Both versions of the tanh example run in this process, with their kernels on the CPU. With 40
elements the kernel costs almost nothing, so what is left is the host's share of a GPU call.
"""

from __future__ import annotations

import importlib
import sys
import timeit
import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.
from collections.abc import Callable

import paddle
import torch

import porter
from benchmarks.measure import ROOT
from porter.build.original import build_original
from porter.model.manifest import read_manifest

PORT = ROOT / "examples" / "paddle_tanh"
Step = Callable[[], object]


def microseconds(steps: dict[str, Step]) -> dict[str, float]:
    """The best of 100 rounds, in each of which every step takes its turn."""
    rounds = [
        {name: timeit.timeit(step, number=200) * 5000 for name, step in steps.items()}
        for _ in range(100)
    ]
    return {name: min(times[name] for times in rounds) for name in steps}


def main() -> None:
    manifest = read_manifest(PORT)
    sys.path.insert(0, str(build_original(PORT, manifest, "emulated").path))
    original = importlib.import_module("custom_ops").tanh_op
    del sys.path[0], sys.modules["custom_ops"]
    port = porter.load(PORT, device="cpu").tanh_op
    (name,) = [key for key in paddle.base.framework.OpProtoHolder.instance().op_proto_map
               if key.startswith(manifest.operators[0].name) and "_grad" not in key]  # fmt: skip
    run = getattr(paddle._C_ops, "_run_custom_op", None) or paddle.base.core.eager._run_custom_op

    a, a_seed = torch.randn(40, requires_grad=True), torch.randn(40)
    b, b_seed = paddle.to_tensor(a.detach().numpy(), stop_gradient=False), paddle.randn([40])
    functions = {
        "The port": port,
        "Its operator alone": lambda x: run(name, x)[0],
        "`paddle.tanh`": paddle.tanh,
    }
    forward: dict[str, Step] = {"The original": lambda: original(a)}
    both: dict[str, Step] = {
        "The original": lambda: torch.autograd.grad([original(a)], [a], [a_seed])
    }
    for label, function in functions.items():
        forward[label] = lambda f=function: f(b)  # type: ignore[misc]
        both[label] = lambda f=function: paddle.grad([f(b)], [b], [b_seed])  # type: ignore[misc]
    first, second = microseconds(forward), microseconds(both)
    print("| Call | Forward | Ratio | With backward | Ratio |\n|---|---|---|---|---|")
    for label in first:
        cells = (f"{t[label]:.1f} µs | {t[label] / t['The original']:.2f}" for t in (first, second))
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
