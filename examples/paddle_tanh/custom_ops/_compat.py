"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import sys

import paddle


def is_gpu(x):
    if isinstance(x, paddle.Tensor) and paddle.in_dynamic_mode():
        return x.place.is_gpu_place()
    return paddle.get_device().startswith("gpu")


def gpu_place(index=None):
    if index is None:
        current = paddle.get_device()
        index = int(current.partition(":")[2]) if current.startswith("gpu:") else 0
    return paddle.CUDAPlace(index)


def gpu_available():
    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


def cuda_version():
    return paddle.version.cuda() if paddle.is_compiled_with_cuda() else None


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
paddle.base.core.eval_frame_skip_file_prefix((__file__,))
