"""Cases for `porter verify`. PORTER_LARGE=1 adds one of the size that BEVDet trains with."""

import os

import numpy as np

from porter import Case


def arguments(rng, batch, cameras, bins, height, width, channels, grid, kept=0.7):
    """Random inputs in which a share `kept` of the frustum's points fall inside `grid`."""
    depth = rng.random((batch, cameras, bins, height, width), dtype="float32")
    feat = rng.standard_normal((batch, cameras, height, width, channels), dtype="float32")

    ranks_depth = np.flatnonzero(rng.random(depth.size) < kept)
    sample, camera, _, row, column = np.unravel_index(ranks_depth, depth.shape)
    ranks_feat = np.ravel_multi_index((sample, camera, row, column), feat.shape[:4])
    cells = int(np.prod(grid))
    ranks_bev = sample * cells + rng.integers(cells, size=len(sample))

    order = np.argsort(ranks_bev, kind="stable")
    ranks = [rank[order].astype("int32") for rank in (ranks_depth, ranks_feat, ranks_bev)]
    _, starts, lengths = np.unique(ranks[2], return_index=True, return_counts=True)
    shape = (batch, *grid, channels)
    return (depth, feat, *ranks, shape, starts.astype("int32"), lengths.astype("int32"))


def cases(rng):
    inputs = {
        "batch of 2": arguments(rng, 2, 3, 7, 4, 6, 8, grid=(2, 9, 10)),
        "crowded cells": arguments(rng, 3, 2, 5, 3, 5, 5, grid=(1, 2, 3)),
        "no points": arguments(rng, 2, 1, 3, 2, 2, 4, grid=(1, 4, 4), kept=0.0),
    }
    if os.environ.get("PORTER_LARGE") == "1":
        inputs["realistic"] = arguments(rng, 8, 6, 59, 16, 44, 64, grid=(1, 128, 128))
    for name, args in inputs.items():
        yield Case("bev_pool_v2", args=args, grad=(0, 1), name=name)
