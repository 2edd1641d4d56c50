"""What both frameworks train on: the same images, geometry, target and first weights."""

import numpy as np

STEPS, RATE, MOMENTUM = 30, 0.1, 0.9
BATCH, CAMERAS, BINS, HEIGHT, WIDTH, CHANNELS = 2, 2, 6, 4, 6, 8
GRID = (BATCH, 1, 6, 6, CHANNELS)
LAYERS = {"depth": (3, BINS), "feat": (3, CHANNELS), "head": (CHANNELS, 2)}  # channels in and out

_rng = np.random.RandomState(0)


def _normal(*shape: int, scale: float = 1) -> np.ndarray:
    return (scale * _rng.standard_normal(shape)).astype("float32")


def _geometry() -> list[np.ndarray]:
    """The ranks and intervals that put each point of each frustum into a random cell."""
    frustums = (BATCH, CAMERAS, BINS, HEIGHT, WIDTH)
    by_depth = np.arange(np.prod(frustums))
    sample, camera, _, row, column = np.unravel_index(by_depth, frustums)
    by_feat = np.ravel_multi_index((sample, camera, row, column), (BATCH, CAMERAS, HEIGHT, WIDTH))
    cells = GRID[2] * GRID[3]
    by_cell = sample * cells + _rng.randint(cells, size=by_depth.size)
    order = np.argsort(by_cell, kind="stable")
    _, starts, lengths = np.unique(by_cell[order], return_index=True, return_counts=True)
    arrays = by_depth[order], by_feat[order], by_cell[order], starts, lengths
    return [array.astype("int32") for array in arrays]


IMAGES = _normal(BATCH * CAMERAS, 3, HEIGHT, WIDTH)
TARGET = _normal(BATCH, 2, GRID[2], GRID[3])
GEOMETRY = _geometry()
WEIGHTS = {f"{name}.weight": _normal(o, i, 3, 3, scale=0.1) for name, (i, o) in LAYERS.items()}
