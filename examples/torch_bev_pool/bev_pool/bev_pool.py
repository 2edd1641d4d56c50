"""BEVPoolv2 (arXiv 2211.17111): lifts image features into a bird's-eye-view grid."""

import torch

from . import bev_pool_v2_ext


class BevPoolV2(torch.autograd.Function):
    """Sums depth-weighted features into grid cells, with the channels last."""

    @staticmethod
    def forward(
        ctx,
        depth,
        feat,
        ranks_depth,
        ranks_feat,
        ranks_bev,
        bev_feat_shape,
        interval_starts,
        interval_lengths,
    ):
        depth = depth.contiguous().float()
        feat = feat.contiguous().float()
        ranks_depth = ranks_depth.contiguous().int()
        ranks_feat = ranks_feat.contiguous().int()
        ranks_bev = ranks_bev.contiguous().int()
        interval_starts = interval_starts.contiguous().int()
        interval_lengths = interval_lengths.contiguous().int()

        # Cells that no point falls into stay zero.
        out = feat.new_zeros(bev_feat_shape)
        bev_pool_v2_ext.bev_pool_v2_forward(
            depth, feat, out, ranks_depth, ranks_feat, ranks_bev, interval_lengths, interval_starts
        )
        ctx.save_for_backward(depth, feat, ranks_depth, ranks_feat, ranks_bev)
        return out

    @staticmethod
    def backward(ctx, out_grad):
        depth, feat, ranks_depth, ranks_feat, ranks_bev = ctx.saved_tensors

        # One thread sums a feature row's gradient, so the points are regrouped by feature row.
        order = ranks_feat.argsort()
        ranks_depth = ranks_depth[order]
        ranks_feat = ranks_feat[order]
        ranks_bev = ranks_bev[order]

        points = ranks_feat.shape[0]
        is_first = torch.ones(points, dtype=torch.bool, device=ranks_feat.device)
        is_first[1:] = ranks_feat[1:] != ranks_feat[:-1]
        starts = torch.where(is_first)[0].int()
        ends = torch.full_like(starts, points)
        ends[:-1] = starts[1:]
        lengths = ends - starts

        depth_grad = torch.zeros_like(depth)
        feat_grad = torch.zeros_like(feat)
        bev_pool_v2_ext.bev_pool_v2_backward(
            out_grad.contiguous(),
            depth_grad,
            feat_grad,
            depth,
            feat,
            ranks_depth,
            ranks_feat,
            ranks_bev,
            lengths,
            starts,
        )
        return depth_grad, feat_grad, None, None, None, None, None, None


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
    return pooled.permute(0, 4, 1, 2, 3).contiguous()
