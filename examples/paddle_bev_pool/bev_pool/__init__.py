import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.

from .bev_pool import bev_pool_v2

__all__ = ["bev_pool_v2"]
