import numpy as np

from porter import Case


def cases(rng):
    a = rng.standard_normal((2, 23, 3), dtype="float32")
    b = rng.standard_normal((2, 17, 3), dtype="float32")
    for device in (None, "cpu"):
        yield Case("knn_points", (a, b), grad=(0, 1), device=device, name="nearest")
    for version in range(4):
        keywords = {"K": 3, "version": version, "return_nn": True}
        yield Case("knn_points", (a, b), keywords, grad=(0, 1), name=f"version {version}")
    lengths = (np.array([23, 11]), np.array([2, 17]))
    yield Case("knn_points", (a, b, *lengths, 4), grad=(0, 1), name="padded clouds")
    floats = {"rtol": 1e-5, "atol": 1e-6}  # its backward adds floats atomically, for doubles too
    yield Case("ChamferDistance", (a, b), {"bidirectional": True}, grad=(0, 1), init=(), **floats)
    yield Case("knn_check_version", (2, 3, 4))
    yield Case("knn_check_version", (3, 64, 64))
