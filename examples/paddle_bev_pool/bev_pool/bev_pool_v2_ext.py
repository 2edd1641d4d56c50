"""The functions of the extension bev_pool.bev_pool_v2_ext."""

# These run only as parts of native operators: bev_pool_v2_forward, bev_pool_v2_backward.
