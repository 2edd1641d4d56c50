import numpy as np

from porter import Case


def boxes(rng, count):
    """Rows of x1, y1, x2, y2 and an angle."""
    corner = rng.uniform(0, 8, (count, 2))
    opposite = corner + rng.uniform(1, 4, (count, 2))
    return np.hstack([corner, opposite, rng.uniform(-3, 3, (count, 1))]).astype("float32")


def cases(rng):
    a, b = boxes(rng, 70), boxes(rng, 19)
    scores = rng.permutation(70).astype("float32")
    yield Case("boxes_iou_bev", (a, b))
    yield Case("boxes_overlap_bev_gpu", (a, b, np.zeros((70, 19), "float32")))
    yield Case("nms_gpu", (a, scores, 0.2))
    yield Case("nms_gpu", (a, scores, 0.1, 40, 5), name="capped")
    yield Case("nms_normal_gpu", (a, scores, 0.3))
