import numpy as np

from porter import Case


def from_left(x, gamma):
    result = x.copy()
    for column in range(1, x.shape[1]):
        result[:, column] += gamma * result[:, column - 1]
    return result


def from_right(x, gamma):
    return np.flip(from_left(np.flip(x, 1), gamma), 1)


def cases(rng):
    for side, reference in (("left", from_left), ("right", from_right)):
        function = f"discounted_cumsum_{side}"
        for device in (None, "cpu"):
            x = rng.standard_normal((3, 37), dtype="float32")
            gamma = rng.uniform(0.5, 0.99, 3).astype("float32")
            yield Case(function, (x, gamma), grad=(0, 1), device=device, reference=reference)
        yield Case(function, (rng.standard_normal((2, 8)), 0.9), grad=(0,), name="one gamma")
