"""What replaces its namesake in a port that writes to no tensor, and so need not follow views."""

import paddle

from .core import _dense_copy, _is_empty, _method


def _view(x, function, certain=True, dense=True):
    return function(x)


@_method
def contiguous(x, memory_format=None):
    is_dense = not paddle.in_dynamic_mode() or _is_empty(x) or x.is_contiguous()
    return x if is_dense else _dense_copy(x)
