"""Cases for `porter verify`. PORTER_LARGE=1 adds one of 16 million elements."""

import os

import numpy as np

from porter import Case


def cases(rng):
    inputs = {
        "float32": rng.standard_normal((4, 10), dtype="float32"),
        "float64": rng.standard_normal((3, 5, 41)),
        "saturated": np.array([-30, -5, -1e-6, 0, 1e-6, 5, 30], dtype="float32"),
        "empty": np.zeros((0, 3), dtype="float32"),
    }
    if os.environ.get("PORTER_LARGE") == "1":
        inputs["large"] = rng.standard_normal((4096, 4096), dtype="float32")
    for name, x in inputs.items():
        reference = "paddle.tanh" if x.size else None
        yield Case("tanh_op", args=(x,), grad=(0,), name=name, reference=reference)
