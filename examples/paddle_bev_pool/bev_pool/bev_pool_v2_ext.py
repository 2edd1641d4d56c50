"""The functions of the extension bev_pool.bev_pool_v2_ext."""
