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
from typing import Any

import paddle
import torch

import porter
from benchmarks.measure import ROOT
from porter.build.original import build_original
from porter.model.manifest import read_manifest

PORT = ROOT / "examples" / "paddle_tanh"
Step = Callable[[], object]


def microseconds(steps: dict[str, Step]) -> dict[str, float]:
    """The best of 25 rounds, in each of which every step takes its turn."""
    rounds = [
        {name: timeit.timeit(step, number=500) * 2000 for name, step in steps.items()}
        for _ in range(25)
    ]
    return {name: min(times[name] for times in rounds) for name in steps}


def copies_seed(function: Callable[[Any], Any]) -> bool:
    """Whether backward gets a copy of the gradient that ``paddle.grad`` was given."""
    x, seed, seen = paddle.to_tensor([1.0], stop_gradient=False), paddle.ones([1]), []
    y = function(x)
    y.register_hook(lambda grad: seen.append(grad.data_ptr()))
    paddle.grad([y], [x], [seed])
    return bool(seen[0] != seed.data_ptr())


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
    print("| Call | Forward | With backward | Ratio |\n|---|---|---|---|")
    for label in first:
        ratio = second[label] / second["The original"]
        print(f"| {label} | {first[label]:.1f} µs | {second[label]:.1f} µs | {ratio:.2f} |")
    for label, function in functions.items():
        print(f"{label}: paddle.grad copies the given gradient: {copies_seed(function)}")


if __name__ == "__main__":
    main()
