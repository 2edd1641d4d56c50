"""graclus, random_walk and neighbor_sampler draw random numbers, so they have no cases."""

import numpy as np

from porter import Case


def cases(rng):
    x, y = rng.random((20, 3), dtype="float32"), rng.random((8, 3), dtype="float32")
    batch_x, batch_y = np.repeat([0, 1], 10), np.repeat([0, 1], 4)
    for device in (None, "cpu"):
        yield Case("fps", (x, batch_x, 0.5, False), device=device)
        yield Case("grid_cluster", (x, np.full(3, 0.3, "float32")), device=device)
        yield Case("knn", (x, y, 3, batch_x, batch_y), device=device)
        yield Case("radius", (x, y, 0.5, batch_x, batch_y), device=device)
    yield Case("knn_graph", (x, 2, batch_x))
    yield Case("nearest", (x, y, batch_x, batch_y))
    yield Case("cuda_version")
