import numpy as np

from porter import Case


def cases(rng):
    index = rng.integers(5, size=12)
    pointers = np.array([0, 3, 3, 8, 12])
    for device, dtype in ((None, "float32"), ("cpu", "float64")):
        src = rng.standard_normal((12, 3)).astype(dtype)
        options = {"grad": (0,), "device": device}
        for reduce in ("sum", "mul", "mean", "min", "max"):
            yield Case(f"scatter_{reduce}", (src, index, 0, None, 6), **options)
        for reduce in ("sum", "mean"):  # the wrappers of these names use torch's own operators
            args = (src, index, 0, None, 6)
            yield Case(f"torch.ops.torch_scatter.scatter_{reduce}", args, **options)
        for reduce in ("sum", "mean", "min", "max"):
            yield Case(f"segment_{reduce}_csr", (src, pointers), **options)
            yield Case(f"segment_{reduce}_coo", (src, np.sort(index), None, 6), **options)
        yield Case("gather_csr", (src[:4], pointers), **options)
        yield Case("gather_coo", (src[:5], np.sort(index)), **options)
    yield Case("cuda_version")
