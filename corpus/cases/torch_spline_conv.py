import numpy as np

from porter import Case


def cases(rng):
    kernel_size, is_open = np.array([4, 5]), np.array([1, 0], "uint8")
    for device, dtype in ((None, "float32"), ("cpu", "float64")):
        pseudo = rng.random((11, 2)).astype(dtype)
        for degree in (1, 2, 3):
            args = (pseudo, kernel_size, is_open, degree)
            yield Case("spline_basis", args, grad=(0,), device=device, name=f"degree {degree}")
        x, weight, basis, root, bias = (
            rng.standard_normal(shape).astype(dtype)
            for shape in ((11, 3), (20, 3, 4), (11, 4), (3, 4), 4)
        )
        args = (x, weight, basis, rng.integers(20, size=(11, 4)))
        yield Case("spline_weighting", args, grad=(0, 1, 2), device=device)
        edges = rng.integers(6, size=(2, 11))
        args = (x[:6], edges, pseudo, weight, kernel_size, is_open, 1, True, root, bias)
        yield Case("spline_conv", args, grad=(0, 2, 3, 8, 9), device=device)
    yield Case("cuda_version")
