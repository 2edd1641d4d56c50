"""One function for each operator in csrc/port_ops.cc."""

from . import _compat, _runtime


@_compat.whole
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
    """The operator for BevPoolV2."""
    [out] = _runtime.call(
        "bev_pool_v2_op",
        {
            "depth": depth,
            "feat": feat,
            "ranks_depth": ranks_depth,
            "ranks_feat": ranks_feat,
            "ranks_bev": ranks_bev,
            "interval_starts": interval_starts,
            "interval_lengths": interval_lengths,
        },
        {"bev_feat_shape": _runtime.integers(bev_feat_shape)},
        ["out"],
        differentiable=["depth", "feat"],
    )
    return out
