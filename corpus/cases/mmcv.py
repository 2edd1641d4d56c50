import itertools

import numpy as np

from porter import Case


class Inputs:
    def __init__(self, rng):
        self.rng = rng

    def normal(self, *shape):
        return self.rng.standard_normal(shape, dtype="float32")

    def uniform(self, low, high, *shape):
        return self.rng.uniform(low, high, shape).astype("float32")

    def indices(self, high, *shape):
        return self.rng.integers(high, size=shape).astype("int32")

    def scores(self, count):
        return (self.rng.permutation(count).astype("float32") + 1) / count

    def boxes(self, count):
        corner = self.uniform(0, 4, count, 2)
        return np.hstack([corner, corner + self.uniform(1, 4, count, 2)])

    def rotated(self, count):
        centre, size = self.uniform(2, 6, count, 2), self.uniform(1, 4, count, 2)
        return np.hstack([centre, size, self.uniform(-1.5, 1.5, count, 1)])

    def boxes3d(self, count):
        centre, size = self.uniform(0, 4, count, 3), self.uniform(1, 4, count, 3)
        return np.hstack([centre, size, self.normal(count, 1)])

    def quadrilaterals(self, count):
        square = np.float32([0, 0, 3, 0, 3, 3, 0, 3])
        return square + np.tile(self.uniform(0, 4, count, 2), 4) + self.uniform(0, 1, count, 8)

    def in_batch(self, rows):
        return np.hstack([self.indices(2, len(rows), 1).astype("float32"), rows])


def regions(make):
    x = make.normal(2, 4, 8, 9)
    rois, turned = make.in_batch(make.boxes(5)), make.in_batch(make.rotated(5))
    for device in (None, "cpu"):
        for mode in ("avg", "max"):
            args = (x, rois, (2, 3), 0.9, 2, mode, True)
            yield Case("RoIAlignFunction.apply", args, grad=(0,), device=device, name=mode)
    yield Case("RoIAlignRotatedFunction.apply", (x, turned, 2, 1.0, 2, True, False), grad=(0,))
    yield Case("RiRoIAlignRotatedFunction.apply", (x, turned, 2, 1.0, 2, 4, False), grad=(0,))
    yield Case("RoIPoolFunction.apply", (x, rois, (2, 2), 1.0), grad=(0,))
    yield Case("PrRoIPoolFunction.apply", (x, rois, (2, 2), 1.0), grad=(0, 1))
    args = (x, rois, make.normal(5, 2, 2, 2), (2, 2), 1.0, 2, 0.1)
    yield Case("DeformRoIPoolFunction.apply", args, grad=(0, 2))
    curves = make.in_batch(make.uniform(0, 7, 3, 16))
    yield Case("BezierAlignFunction.apply", (x, curves, (2, 3), 1.0, 1, False), grad=(0,))
    yield Case("BorderAlignFunction.apply", (x, make.boxes(144).reshape(2, 72, 4), 2), grad=(0,))
    best = make.rotated(144).reshape(2, 8, 9, 5)
    yield Case("RotatedFeatureAlignFunction.apply", (x, best, 1.0, 5), grad=(0,))


def boxes(make):
    plain, scores = make.boxes(70), make.scores(70)
    for device in (None, "cpu"):
        yield Case("NMSop.apply", (plain, scores, 0.4, 0, 0.0, -1), device=device)
        yield Case("box_iou_rotated", (make.rotated(7), make.rotated(5)), device=device)
    yield Case("bbox_overlaps", (plain, make.boxes(5)))
    yield Case("box_iou_quadri", (make.quadrilaterals(7), make.quadrilaterals(5)))
    yield Case("nms_match", (np.hstack([plain, scores[:, None]])[:20], 0.2), device="cpu")
    yield Case("soft_nms", (plain, scores), device="cpu")
    yield Case("nms_rotated", (make.rotated(70), scores, 0.3))
    yield Case("nms_quadri", (make.quadrilaterals(70), scores, 0.3))
    yield Case("boxes_overlap_bev", (make.boxes3d(7), make.boxes3d(5)))
    yield Case("nms3d", (make.boxes3d(70), scores, 0.2))
    yield Case("nms3d_normal", (make.boxes3d(70), scores, 0.2))
    point_sets, polygons = make.uniform(0, 7, 4, 18), make.quadrilaterals(4)
    yield Case("convex_iou", (point_sets, polygons))
    yield Case("convex_giou", (point_sets, polygons))
    yield Case("min_area_polygons", (point_sets,))
    yield Case("points_in_polygons", (make.uniform(0, 7, 30, 2), polygons))
    yield Case("diff_iou_rotated_2d", (make.rotated(6)[None], make.rotated(6)[None]), grad=(0, 1))


def points(make):
    xyz, centres = make.uniform(0, 4, 2, 40, 3), make.uniform(0, 4, 2, 6, 3)
    features, flat = make.normal(2, 4, 40), xyz.reshape(80, 3)
    counts = (np.int32([40, 40]), np.int32([6, 6]))
    yield Case("BallQuery.apply", (0.0, 1.5, 5, xyz, centres))
    stacked = (0.0, 1.5, 5, flat, centres.reshape(12, 3), *counts)
    yield Case("BallQuery.apply", stacked, name="stacked")
    yield Case("KNN.apply", (3, xyz, centres, False))
    yield Case("ThreeNN.apply", (xyz, centres))
    args = (features, make.indices(40, 2, 7, 3), make.uniform(0, 1, 2, 7, 3))
    yield Case("ThreeInterpolate.apply", args, grad=(0,))
    yield Case("FurthestPointSampling.apply", (xyz, 6))
    distances = ((xyz[:, None] - xyz[:, :, None]) ** 2).sum(-1)
    yield Case("FurthestPointSamplingWithDist.apply", (distances, 6))
    yield Case("GatherPoints.apply", (features, make.indices(40, 2, 6)), grad=(0,))
    yield Case("GroupingOperation.apply", (features, make.indices(40, 2, 6, 5)), grad=(0,))
    stacked = (make.normal(80, 4), make.indices(40, 12, 5), *counts)
    yield Case("GroupingOperation.apply", stacked, grad=(0,), name="stacked")
    banks = (make.normal(2, 40, 3, 5), make.normal(2, 40, 3, 5))
    args = (make.normal(2, 6, 4, 3), *banks, make.indices(40, 2, 6, 4).astype("int64"), "sum")
    yield Case("AssignScoreWithK.apply", args, grad=(0, 1, 2))
    # The original leaves its buffers unless both counts are the same multiple of 4.
    clouds = (make.normal(2, 8, 2), make.normal(2, 8, 2))
    yield Case("ChamferDistanceFunction.apply", clouds, grad=(0, 1))

    cuboids = make.boxes3d(6).reshape(2, 3, 7)
    yield Case("points_in_boxes_part", (xyz, cuboids))
    yield Case("points_in_boxes_all", (xyz, cuboids))
    yield Case("points_in_boxes_cpu", (xyz, cuboids), device="cpu")
    yield Case("RoIPointPool3dFunction.apply", (xyz, make.normal(2, 40, 4), cuboids, 8))
    for mode in (0, 1):
        args = (cuboids[0], flat, make.normal(80, 4), 2, 16, mode)
        yield Case("RoIAwarePool3dFunction.apply", args, grad=(2,), name=f"mode {mode}")
    grid = ([1.0, 1.0, 2.0], [0.0, 0.0, 0.0, 4.0, 4.0, 4.0])
    for device in (None, "cpu"):
        yield Case("voxelization", (flat, *grid, 4, 20), device=device)
        yield Case("voxelization", (flat, *grid, -1, -1), device=device, name="dynamic")
    yield Case("dynamic_scatter", (make.normal(80, 4), make.indices(3, 80, 3), "max"), grad=(0,))


def convolutions(make):
    x, weight, bias = make.normal(2, 4, 5, 6), make.normal(6, 2, 3, 3), make.normal(6)
    offset, mask = make.normal(2, 18, 5, 6), make.uniform(0, 1, 2, 9, 5, 6)
    args = (x, offset, weight, 1, 1, 1, 2, 1, False, 2)
    yield Case("DeformConv2dFunction.apply", args, grad=(0, 1, 2))
    args = (x, offset, mask, weight, bias, 1, 1, 1, 2, 1)
    yield Case("ModulatedDeformConv2dFunction.apply", args, grad=range(5))
    chosen = make.indices(2, 1, 5, 6).astype("float32")
    yield Case("MaskedConv2dFunction.apply", (x[:1], chosen, make.normal(6, 4, 3, 3), bias, 1, 1))
    for function in ("CARAFEFunction.apply", "CARAFENaiveFunction.apply"):
        args = (make.normal(1, 4, 3, 3), make.uniform(0, 1, 1, 9, 6, 6), 3, 1, 2)
        yield Case(function, args, grad=(0, 1))
    args = (x, make.normal(2, 4, 5, 6), 1, 1, 1, 0, 1, 1)
    yield Case("CorrelationFunction.apply", args, grad=(0, 1))
    rotations = np.stack([make.rng.permutation(9) + 1 for _ in range(4)], 1).astype("int32")
    args = (make.normal(2, 3, 1, 3, 3), rotations.reshape(1, 3, 3, 4))
    yield Case("ActiveRotatedFilterFunction.apply", args, grad=(0,))
    yield Case("PSAMaskFunction.apply", (make.normal(2, 9, 4, 4), 0, (3, 3)), grad=(0,))
    shifts = make.indices(3, 2, 2) - 1
    yield Case("TINShiftFunction.apply", (make.normal(2, 4, 4, 5), shifts), grad=(0,))
    levels = (np.array([[6, 4], [3, 2]]), np.array([0, 24]))
    samples = (make.uniform(0, 1, 2, 3, 2, 2, 2, 2), make.uniform(0, 1, 2, 3, 2, 2, 2))
    args = (make.normal(2, 30, 2, 4), *levels, *samples, 2)
    yield Case("MultiScaleDeformableAttnFunction.apply", args, grad=(0, 3, 4))
    yield Case("fused_bias_leakyrelu", (x, make.normal(4)), grad=(0, 1))
    yield Case("FusedBiasLeakyReLUFunctionBackward.apply", (x, -x, 0.2, 1.5), grad=(0,))
    yield Case("bias_act", (x, make.normal(4), 1, "lrelu"), grad=(0, 1))
    yield Case("upfirdn2d", (x, make.normal(4, 4), 2, 1, 1), grad=(0,))
    args = (x, make.normal(4), make.normal(4), make.normal(4), 2, 2, 3)
    yield Case("filtered_lrelu", args, grad=(0, 3))
    args = (x, make.normal(3, 3), make.normal(3, 3), make.normal(4), 3, 3, 2)
    yield Case("filtered_lrelu", args, grad=(0, 3), name="no fused kernel")


def neighbours(sites, reach):
    """For each offset of a window, the pairs of sites that it joins, and how many there are."""
    offsets = list(itertools.product(reach, repeat=sites.shape[1] - 1))
    pairs = np.full((len(offsets), 2, len(sites)), -1, "int32")
    for row, offset in zip(pairs, offsets, strict=True):
        found = np.nonzero((sites[:, None] == sites[None] + (0, *offset)).all(-1))
        row[:, : len(found[0])] = found
    return pairs, (pairs[:, 0] >= 0).sum(1).astype("int32")


def sparse(make):
    def sites(rank):
        cells = make.rng.choice(2 * 4**rank, 14, replace=False)
        return np.stack(np.unravel_index(cells, (2, *[4] * rank)), 1).astype("int32")

    for rank in (2, 3, 4):
        args = (sites(rank), 2, [4] * rank, 3)
        yield Case("get_indice_pairs", args, {"subm": True, "padding": 1})
        yield Case("get_indice_pairs", args, {"stride": 2, "padding": 1}, name=f"strided {rank}")
        if rank < 4:
            grid = np.full(2 * 4**rank, -1, "int32")
            yield Case("get_indice_pairs", args, {"subm": True, "grid": grid}, name=f"grid {rank}")
    pairs, counts = neighbours(sites(2), (-1, 0, 1))
    features, filters = make.normal(14, 4), make.normal(3, 3, 4, 5)
    for function in ("SparseConv", "SparseInverseConv", "SubMConv"):
        yield Case(f"{function}Function.apply", (features, filters, pairs, counts, 14), grad=(0, 1))
    yield Case("SparseMaxPoolFunction.apply", (features, pairs, counts, 14), grad=(0,))
    args = (features, filters, make.normal(5), pairs, counts, 14, 0, 1)
    yield Case("fused_indice_conv_forward", args)  # its wrapper misspells `dtype`


def text_regions(make):
    labels = np.zeros((6, 7), "int32")
    labels[1:3, 1:3], labels[4, 4:6] = 1, 2
    masks = np.stack([make.uniform(0, 1, 6, 7) < 0.8, labels > 0]).astype("uint8")
    yield Case("contour_expand", (masks, labels, 1, 3), device="cpu")
    args = (make.uniform(0, 1, 6, 7), masks[0] > 0, make.normal(6, 7, 2), labels, masks[1], 3, 1.5)
    yield Case("pixel_group", args, device="cpu")


def normalisation(make):
    state = (make.normal(4), make.uniform(1, 2, 4), make.normal(4), make.normal(4))
    args = (make.normal(3, 4, 2, 5), *state, 0.1, 1e-5, 0, 1, "default")
    yield Case("SyncBatchNormFunction.apply", args, grad=(0, 3, 4))


def build_information(make):
    yield Case("get_compiler_version", ())
    yield Case("get_compiling_cuda_version", ())


def losses(make):
    args = (make.normal(7, 4), make.indices(4, 7).astype("int64"), 2.0, 0.25, None, "mean")
    yield Case("SigmoidFocalLossFunction.apply", args, grad=(0,))
    yield Case("SoftmaxFocalLossFunction.apply", args, grad=(0,))


def cases(rng):
    groups = (regions, boxes, points, convolutions, sparse, text_regions, normalisation, losses)
    for group in (*groups, build_information):
        yield from group(Inputs(rng))
