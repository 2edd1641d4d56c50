"""BEVPoolv2 (arXiv 2211.17111): lifts image features into a bird's-eye-view grid."""

from . import _compat, _ops, _runtime


class BevPoolV2(_runtime.Native):
    """Sums depth-weighted features into grid cells, with the channels last."""

    @staticmethod
    def apply(
        depth,
        feat,
        ranks_depth,
        ranks_feat,
        ranks_bev,
        bev_feat_shape,
        interval_starts,
        interval_lengths,
    ):
        return _ops.bev_pool_v2(
            depth,
            feat,
            ranks_depth,
            ranks_feat,
            ranks_bev,
            bev_feat_shape,
            interval_starts,
            interval_lengths,
        )


def bev_pool_v2(
    depth,
    feat,
    ranks_depth,
    ranks_feat,
    ranks_bev,
    bev_feat_shape,
    interval_starts,
    interval_lengths,
):
    """Adds ``depth.flat[ranks_depth[p]] * feat_row[ranks_feat[p]]`` to cell ``ranks_bev[p]``.

    Args:
        depth: Depth scores, ``[B, N, D, H, W]``.
        feat: Image features, ``[B, N, H, W, C]``.
        ranks_depth: Each point's element of ``depth``; no element occurs twice.
        ranks_feat: Each point's row of ``feat``.
        ranks_bev: Each point's grid cell, in ascending order.
        bev_feat_shape: ``(B, Z, Y, X, C)``.
        interval_starts: Where each run of equal ``ranks_bev`` starts.
        interval_lengths: How many points each run holds.

    Returns:
        The pooled features, ``[B, C, Z, Y, X]``.
    """
    pooled = BevPoolV2.apply(
        depth,
        feat,
        ranks_depth,
        ranks_feat,
        ranks_bev,
        bev_feat_shape,
        interval_starts,
        interval_lengths,
    )
    return _compat.contiguous(_compat.permute(pooled, 0, 4, 1, 2, 3))
